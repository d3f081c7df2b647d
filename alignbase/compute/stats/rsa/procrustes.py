"""Procrustes similarity: how well one set of centred vectors fits another after the best rotation.

It is ‖XᵀY‖* / (‖X‖ ‖Y‖), the cosine of the angular Procrustes distance (Williams, Kunz, Kornblith and
Linderman 2021). It depends on X only through its kernel, so the kernel's square root stands for X here.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.scheme import Draws
from alignbase.compute.stats.numerics.parallel import Advance, no_progress
from alignbase.compute.stats.rsa.bootstrap import GroupDraws, GroupScorer, row_means

# Eigenvalues below this share of the largest are the rounding of the distances.
_ROUNDING = 1e-11


def square_root(kernel: np.ndarray) -> np.ndarray:
    """Compute the symmetric square root of a centred kernel.

    Parameters
    ----------
    kernel : ndarray, shape (n_items, n_items)

    Returns
    -------
    ndarray, shape (n_items, n_items)
    """
    values, vectors = np.linalg.eigh(kernel)
    return (vectors * np.sqrt(np.where(values > _ROUNDING * values[-1], values, 0))) @ vectors.T


def _coordinates(triangle: np.ndarray) -> np.ndarray:
    """Turn a square root, as `Kernel.vectors` packs it, into items × its rank, with a norm of 1."""
    size = math.isqrt(2 * len(triangle))
    root = np.zeros((size, size))
    root[np.triu_indices(size)] = triangle
    root[np.diag_indices(size)] *= np.sqrt(2)
    values, vectors = np.linalg.eigh(root, UPLO="U")
    kept = values > _ROUNDING * values[-1]
    return vectors[:, kept] * values[kept] / np.linalg.norm(values[kept])


def procrustes_similarities(
    layers: np.ndarray, targets: np.ndarray, order: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Score each layer against each target.

    Parameters
    ----------
    layers, targets : ndarray, shape (n_layers or n_targets, n_entries)
        From `Kernel.vectors`.
    order : ndarray of shape (n_items,), optional
        A permutation of the targets' items.

    Returns
    -------
    ndarray, shape (n_layers, n_targets)
    """
    others = [_coordinates(target)[order] for target in targets]
    norms = [[np.linalg.norm(x.T @ y, "nuc") for y in others] for x in map(_coordinates, layers)]
    return np.minimum(norms, 1)


@dataclass(frozen=True, eq=False)
class _ItemTerms:
    """Each item's part in the fit, (n_items, n_layers, n_participants), and in both sides' squared norms."""

    fit: np.ndarray
    layer_norms: np.ndarray
    participant_norms: np.ndarray


@dataclass(frozen=True, eq=False)
class ProcrustesScorer(GroupScorer):
    """A `GroupScorer` for Procrustes similarity.

    Draws keep the rotation that is best for all items. Being best, it has no first-order effect on the score.
    Rotating for each permutation would take hours, so that test takes the cosine of the square roots, which
    is the fit without any rotation.
    """

    @cached_property
    def by_participant(self) -> np.ndarray:
        return self._scores(np.ones((1, self.pair_index.n_items)))[0]

    def baseline(self, order: np.ndarray, permuted: np.ndarray) -> np.ndarray:
        return row_means(procrustes_similarities(self.layers, self.people, order))

    def on_items(self, item_counts: np.ndarray) -> np.ndarray:
        return self._scores(item_counts).mean(axis=-1)

    def bootstrap(self, design: Design, advance: Advance = no_progress, with_mean: bool = True) -> GroupDraws:
        on_drawn_items = self._scores(design.item_counts)
        shares = self._shares(design.participant_counts)[:, None]
        draws: Draws = {
            "items": on_drawn_items.mean(axis=-1),
            "participants": (self.by_participant * shares).sum(axis=-1),
            "both": (on_drawn_items * shares).sum(axis=-1),
        }
        advance(1)
        return GroupDraws(group=draws, participant_mean=draws)

    @cached_property
    def _terms(self) -> _ItemTerms:
        layers = list(map(_coordinates, self.layers))
        people = list(map(_coordinates, self.people))
        fit = np.empty((self.pair_index.n_items, len(layers), len(people)))
        for layer, person in np.ndindex(fit.shape[1:]):
            left, values, right = np.linalg.svd(layers[layer].T @ people[person], full_matrices=False)
            kept = values > _ROUNDING
            fit[:, layer, person] = np.einsum(
                "ij,ij->i", layers[layer] @ left[:, kept], people[person] @ right[kept].T
            )
        return _ItemTerms(
            fit,
            layer_norms=np.array([np.square(layer).sum(axis=1) for layer in layers]).T,
            participant_norms=np.array([np.square(person).sum(axis=1) for person in people]).T,
        )

    def _scores(self, item_counts: np.ndarray) -> np.ndarray:
        """Score draws of items, shape (n_draws, n_layers, n_participants)."""
        fit = np.einsum("di,ilp->dlp", item_counts, self._terms.fit)
        layer_norms = np.einsum("di,il->dl", item_counts, self._terms.layer_norms)
        participant_norms = np.einsum("di,ip->dp", item_counts, self._terms.participant_norms)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.minimum(fit / np.sqrt(layer_norms[:, :, None] * participant_norms[:, None]), 1)
