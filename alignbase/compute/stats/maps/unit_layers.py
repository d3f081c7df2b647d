"""Layers that are ranked or scaled once, for scores against the RDMs of many places or times."""

from collections.abc import Iterator, Sequence

import numpy as np

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.maps.missing_pairs import DrawnItems, PermutedModel
from alignbase.compute.stats.numerics.stacks import consecutive
from alignbase.compute.stats.rsa.controls import predictors
from alignbase.compute.stats.rsa.pairs import PairIndex
from alignbase.compute.stats.rsa.residuals import NOTHING_LEFT, remove_bin_means
from alignbase.compute.stats.rsa.similarity import Similarity
from alignbase.compute.stats.rsa.unit_ranks import unit_ranks
from alignbase.compute.stats.rsa.whitening import Whitening
from alignbase.labelled.arrays import RDMs
from alignbase.labelled.distances import SAME_DISTANCE, degenerate_reason
from alignbase.labelled.items import PERMUTABLE_SHARE

_PERMUTED_BYTES = 16 * 2**20


class UnitLayers:
    """The layers of some models, as unit vectors whose products with an RDM's `units` are their scores.

    Parameters
    ----------
    similarity : Similarity
        Spearman's or, without controls, any that is an inner product of the values.
    layers : ndarray, shape (n_layers, n_pairs)
    controls : ndarray, shape (n_controls, n_pairs)
        Their ranks are regressed out of both sides.
    known : ndarray of bool, shape (n_pairs,)
        The pairs that all sides have.
    design : Design
        Deals the permutations.
    """

    def __init__(
        self,
        similarity: Similarity,
        layers: np.ndarray,
        controls: np.ndarray,
        known: np.ndarray,
        design: Design,
    ) -> None:
        self.similarity = similarity
        self.known = known
        self._given = layers, controls
        self._untested = design.with_resampling(permutations=0)
        self.pair_index = PairIndex.condensed(design.items.size).under(design).select(known)
        self.orders = design.permutations(self.pair_index.has_item)
        self._whiten = Whitening(similarity, self.pair_index)
        control_ranks = np.nan_to_num(unit_ranks(controls[:, known]))
        basis, lengths, _ = np.linalg.svd(control_ranks.T, full_matrices=False)
        self._control_basis = basis[:, np.square(lengths) > NOTHING_LEFT]
        self.has_controls = bool(self._control_basis.size)
        self.layers = self.units(layers)
        self.layers[[degenerate_reason(layer[known]) is not None for layer in layers]] = np.nan
        # What is tested leaves out the layers' curved relations with the controls, and a cosine's means.
        self._tested_layers = self.layers
        if self.has_controls:
            self._tested_layers = self.layers.copy()
            remove_bin_means(self._tested_layers, controls[:, known])
        elif not similarity.is_centred:
            self._tested_layers = self.layers - self.layers.mean(axis=1, keepdims=True)
        self._null = None
        if self.is_tested and not self.pair_index.is_complete:
            self._null = self._null_with_missing_pairs(design)

    def _null_with_missing_pairs(self, design: Design) -> PermutedModel | DrawnItems:
        every_pair = PairIndex.condensed(design.items.size).under(design)
        has_item = self.pair_index.has_item
        reached = has_item[every_pair.first] & has_item[every_pair.second] & every_pair.is_compared
        layers, controls = self._given
        is_scored = ~np.isnan(self.layers[:, 0])
        in_model = reached & ~np.isnan(layers[is_scored]).any(axis=0) & ~np.isnan(controls).any(axis=0)
        if in_model.sum() < PERMUTABLE_SHARE * reached.sum():
            return DrawnItems(self._tested_layers, self.pair_index, design)
        whole = UnitLayers(self.similarity, layers, controls, in_model, self._untested)
        return PermutedModel(
            whole._tested_layers, whole.pair_index, self.pair_index, self.orders, self.has_controls
        )

    def on(self, own: np.ndarray) -> "UnitLayers":
        """Prepare the layers on the pairs that one participant has, shape (n_pairs,), for scores alone."""
        if own[self.known].all():
            return self
        return UnitLayers(self.similarity, *self._given, self.known & own, self._untested)

    @property
    def tests_its_scores(self) -> bool:
        """Whether the two results of `scores` are the same."""
        return self._tested_layers is self.layers

    @property
    def is_tested(self) -> bool:
        return len(self.orders) > 1

    def units(self, rdms: np.ndarray) -> np.ndarray:
        """Rank or whiten RDMs of shape (n_rdms, n_pairs), regress the controls out, and scale them to 1."""
        rdms = rdms if self.known.all() else rdms[:, self.known]
        units = unit_ranks(rdms) if self.similarity.ranks else self._unit_values(rdms)
        if self.has_controls:
            units -= units @ self._control_basis @ self._control_basis.T
            share_left = np.einsum("ij,ij->i", units, units)
            units /= np.sqrt(np.where(share_left > NOTHING_LEFT, share_left, np.nan))[:, None]
        return units

    def _unit_values(self, rdms: np.ndarray) -> np.ndarray:
        if rdms.shape[1] <= 2:
            return np.full(rdms.shape, np.nan)
        least = rdms.min(axis=1)
        most = rdms.max(axis=1)
        varies = most - least > SAME_DISTANCE * np.maximum(-least, most)
        values = self._whiten(rdms - rdms.mean(axis=1, keepdims=True) if self.similarity.centres else rdms)
        return values / np.where(varies, np.sqrt(np.vecdot(values, values)), np.nan)[:, None]

    def scores(self, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Score the layers against RDMs' `units`.

        Returns
        -------
        scores : ndarray, shape (n_rdms, n_layers)
            They are partial correlations if there are controls.
        tested : ndarray, shape (n_rdms, n_layers)
            The same without what a curved relation with the controls, or the RDMs' means, explain.
        """
        scores = np.clip(units @ self.layers.T, -1, 1)
        return scores, scores if self.tests_its_scores else np.clip(units @ self._tested_layers.T, -1, 1)

    def test_statistics(self, units: np.ndarray, scores: np.ndarray, tested: np.ndarray) -> np.ndarray:
        """Turn the result of `scores` into what is set against `permuted_maxima`, shape (n_rdms, n_layers).

        Two RDMs that resemble a control leave residuals that vary together on the same items, which
        permuting breaks up. So a partial score is divided by the ratio of its standard error under
        resampled items to that under permuted ones, where that is above 1.
        """
        if self._null:
            return self._null.statistics(units, scores)
        statistics = np.minimum(scores, tested)
        if not (self.has_controls and self.is_tested):
            return statistics
        layers = self._tested_layers
        n_pairs = units.shape[1]
        mean_product = tested / n_pairs
        resampled_variance = np.square(units) @ np.square(layers).T - n_pairs * np.square(mean_product)
        rdm_effects = np.zeros(len(units))
        layer_effects = np.zeros(len(layers))
        for pairs in self.pair_index.pairs_by_item:
            of_rdms = units[:, pairs]
            of_layers = layers[:, pairs]
            resampled_variance += np.square(of_rdms @ of_layers.T - len(pairs) * mean_product)
            rdm_effects += np.square(of_rdms.sum(axis=1)) / max(len(pairs) - 1, 1)
            layer_effects += np.square(of_layers.sum(axis=1)) / max(len(pairs) - 1, 1)
        # Permuting keeps apart the sums of squares that whole items explain and the rest (Mantel 1967).
        rdm_rest = (np.square(units).sum(axis=1) - rdm_effects).clip(0)
        layer_rest = (np.square(layers).sum(axis=1) - layer_effects).clip(0)
        n_items = len(self.pair_index.pairs_by_item)
        permuted_variance = np.outer(rdm_effects, layer_effects) / (n_items - 1)
        permuted_variance += np.outer(rdm_rest, layer_rest) / max(n_pairs - n_items, 1)
        return statistics / np.sqrt(np.maximum(resampled_variance / np.maximum(permuted_variance, 1e-30), 1))

    def permuted_maxima(self, units: np.ndarray) -> np.ndarray:
        """Find each layer's highest score on these RDMs under each order, shape (n_orders, n_layers)."""
        maxima = np.full((len(self.orders), len(self.layers)), -np.inf)
        targets = np.ascontiguousarray(units[~np.isnan(units[:, :1]).any(axis=1)].T, dtype=np.float32)
        if not (self.is_tested and targets.size):
            return maxima
        layers = np.nan_to_num(self._tested_layers).astype(np.float32)
        n_pairs = len(targets)
        # A pair that is not known moves to a last column of zeros.
        padded = np.pad(layers, ((0, 0), (0, 1)))
        pair_numbers = self.pair_index.square(np.arange(n_pairs), elsewhere=n_pairs)
        step = max(_PERMUTED_BYTES // layers.nbytes, 1)
        for start in range(0, len(self.orders), step):
            block = slice(start, start + step)
            if self._null:
                permuted = self._null.layers(block)
            else:
                moved = self.pair_index.permute(pair_numbers, self.orders[block])
                permuted = padded.take(moved.astype(np.intp), axis=1)
            scores = permuted.reshape(-1, n_pairs) @ targets
            maxima[block] = scores.max(axis=1).reshape(len(layers), -1).T
        if self._null:
            maxima[0] = np.inf  # the true order, or the first draw in its place, reaches every statistic
        return np.where(np.isnan(self.layers[:, 0]), -np.inf, maxima)


def unit_layers_of(
    similarity: Similarity,
    models: Sequence[RDMs],
    controls: Sequence[RDMs],
    known: np.ndarray,
    design: Design,
) -> Iterator[tuple[UnitLayers, dict[int, slice]]]:
    """Yield the `UnitLayers` of each set of models that have the same pairs, and each one's rows."""
    held = np.vstack([np.empty((0, len(known))), *map(predictors, controls)])
    alike: dict[bytes, list[int]] = {}
    for number, model in enumerate(models):
        defined = [layer for layer in model.values if not np.isnan(layer).all()]
        shared = known & ~np.isnan(np.vstack([held, *defined])).any(axis=0)
        alike.setdefault(shared.tobytes(), []).append(number)
    for mask, numbers in alike.items():
        rows = dict(zip(numbers, consecutive(len(models[number].names) for number in numbers), strict=True))
        layers = np.vstack([models[number].values for number in numbers])
        yield UnitLayers(similarity, layers, held, np.frombuffer(mask, dtype=bool), design), rows
