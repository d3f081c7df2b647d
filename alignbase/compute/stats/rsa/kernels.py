"""Measures between embeddings: centred kernel alignment (CKA), mutual nearest neighbours and Procrustes.

Each compares items × items matrices, so they are resampled as RDMs are. The centring and the neighbours stay
those of the whole set of items.

References
----------
Kornblith, Norouzi, Lee and Hinton (2019). Similarity of neural network representations revisited. ICML.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.layer_scores import LayerScores
from alignbase.compute.stats.numerics.parallel import Advance, no_progress
from alignbase.compute.stats.rsa.bootstrap import GroupScorer
from alignbase.compute.stats.rsa.layer_pairs import Between, all_layer_pairs
from alignbase.compute.stats.rsa.pairs import PairIndex, PairVectors
from alignbase.compute.stats.rsa.procrustes import ProcrustesScorer, procrustes_similarities, square_root
from alignbase.compute.stats.rsa.scoring import TargetScorer
from alignbase.compute.stats.rsa.similarity import COSINE, OVERLAP, Similarity
from alignbase.compute.stats.rsa.standardising import similarities
from alignbase.labelled.arrays import Embeddings, require_same_items
from alignbase.labelled.distances import Distance, compute_rdms, degenerate_reason


def _upper_triangle(n_items: int) -> np.ndarray:
    return ~np.tri(n_items, dtype=bool)


def _with_diagonal(n_items: int) -> np.ndarray:
    return ~np.tri(n_items, k=-1, dtype=bool)


def _off_diagonal(n_items: int) -> np.ndarray:
    return ~np.eye(n_items, dtype=bool)


@dataclass(frozen=True)
class Kernel:
    """How embeddings become an items × items matrix, and how two of those are compared.

    The measures are usually defined on inner products. Distances give the same, with exact ties.

    Attributes
    ----------
    name : str
        What a message calls it.
    matrix : callable
        Turns the square matrix of the items' distances into the kernel.
    entries : callable
        Marks the entries that are compared, given the number of items.
    distance : str
        The distance between embeddings.
    similarity : Similarity
        How two kernels' entries are compared.
    min_items : int
        The fewest items that it is defined for.
    group_scorer, between : type, callable
        For a score that is more than that similarity: its bootstrap, and its value for two stacks of kernels.
    """

    name: str
    matrix: Callable[[np.ndarray], np.ndarray]
    entries: Callable[[int], np.ndarray]
    distance: Distance = "euclidean"
    similarity: Similarity = COSINE
    min_items: int = 4
    group_scorer: type[GroupScorer] = GroupScorer
    between: Between | None = None

    def score(
        self, models: Sequence[Embeddings], target: Embeddings, design: Design, advance: Advance = no_progress
    ) -> list[LayerScores]:
        """Score every layer of several models against a target's responses.

        Participants share no features, so the group's score is the mean of theirs.

        Parameters
        ----------
        models : sequence of Embeddings
            For each layer of each model, a matrix of shape (n_items, n_features).
        target : Embeddings
            Such a matrix for each participant, with the same items in the same order.
        design : Design
            The target's design, which deals the permutations and the draws.
        advance : callable
            Called with each share of the work as it is finished. The shares add up to 1.

        Returns
        -------
        list of LayerScores
            One for each model.
        """
        require_same_items(target, *models)
        people = self.vectors(target)
        problems = zip(people.names, people.reasons, strict=True)
        unusable = next((f"in the target's {name!r}, {reason}" for name, reason in problems if reason), None)
        pair_index = PairIndex.from_mask(self.entries(len(target.items))).under(design)
        scorer = TargetScorer(self.similarity, pair_index, people, design, False, self.group_scorer)
        return scorer.score(list(map(self.vectors, models)), unusable, advance)

    def layer_pairs(self, a: Embeddings, b: Embeddings) -> np.ndarray:
        """Score each layer of one model against each layer of another, shape (n_layers_a, n_layers_b)."""
        require_same_items(a, b)
        between = self.between or partial(similarities, self.similarity)
        return all_layer_pairs(lambda _: between, self.vectors(a), self.vectors(b))

    def vectors(self, embeddings: Embeddings) -> PairVectors:
        """Turn each layer or participant into the `entries` of its kernel, shape (n_layers, n_entries)."""
        n_items = len(embeddings.items)
        entries = self.entries(n_items)
        rdms = compute_rdms(embeddings, self.distance)
        values = np.zeros((len(rdms.names), entries.sum()))
        reasons: list[str | None] = []
        for row, distances in enumerate(rdms.values):
            if n_items < self.min_items:
                reasons.append(f"{self.name} needs at least {self.min_items} items")
            elif reason := degenerate_reason(distances):
                reasons.append(reason)
            else:
                values[row] = self.matrix(rdms.square(row))[entries]
                is_constant = np.abs(values[row]).max() < 1e-9
                reasons.append("constant: nothing is left after centring" if is_constant else None)
        return PairVectors(rdms.names, values, reasons)


def _linear_kernel(distances: np.ndarray) -> np.ndarray:
    """Return −D², which equals the inner products once it is centred, up to a factor."""
    return -np.square(distances / distances.max())


def _centred(distances: np.ndarray) -> np.ndarray:
    kernel = _linear_kernel(distances)
    size = len(kernel)
    sums = kernel.sum(axis=1)
    return kernel + (sums.sum() / size**2 - np.add.outer(sums, sums) / size)


def _u_centred(distances: np.ndarray) -> np.ndarray:
    """Centre the kernel as the unbiased estimate of HSIC does."""
    kernel = _linear_kernel(distances)
    size = len(kernel)
    sums = kernel.sum(axis=1)
    return kernel - np.add.outer(sums, sums) / (size - 2) + sums.sum() / ((size - 1) * (size - 2))


def _for_one_triangle(kernel: np.ndarray) -> np.ndarray:
    """Only one triangle is kept, so each entry off the diagonal counts twice as much as one on it."""
    kernel[np.diag_indices(len(kernel))] /= np.sqrt(2)
    return kernel


def _neighbours(count: int, distances: np.ndarray) -> np.ndarray:
    """Mark each item's nearest neighbours with 1. Items tied for the last places share them equally."""
    np.fill_diagonal(distances, np.inf)
    last = np.partition(distances, count - 1, axis=1)[:, [count - 1]]
    is_inside = distances < last
    is_tied = distances == last
    places_left = count - is_inside.sum(axis=1, keepdims=True)
    return is_inside + is_tied * places_left / is_tied.sum(axis=1, keepdims=True)


CKA = Kernel("cka", lambda distances: _for_one_triangle(_centred(distances)), _with_diagonal)
DEBIASED_CKA = Kernel("cka-debiased", _u_centred, _upper_triangle)
PROCRUSTES = Kernel(
    "procrustes",
    lambda distances: _for_one_triangle(square_root(_centred(distances))),
    _with_diagonal,
    group_scorer=ProcrustesScorer,
    between=procrustes_similarities,
)


def mutual_neighbours(neighbours: int) -> Kernel:
    """Return the kernel that marks each item's nearest `neighbours`, by cosine distance."""
    return Kernel(
        "mutual-knn", partial(_neighbours, neighbours), _off_diagonal, "cosine", OVERLAP, neighbours + 2
    )
