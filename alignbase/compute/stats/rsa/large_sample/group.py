"""A group of participants with many items: each layer's scores and draws, and the noise ceiling."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from alignbase.compute.compilation import compiled
from alignbase.compute.stats.inference.design import Design, with_fewer_permutations
from alignbase.compute.stats.inference.layer_scores import LayerScores
from alignbase.compute.stats.inference.scheme import Draws
from alignbase.compute.stats.numerics.loops import ordered_matmul
from alignbase.compute.stats.numerics.parallel import THREADS, Advance, mapping, no_progress
from alignbase.compute.stats.rsa.bootstrap import GroupDraws
from alignbase.compute.stats.rsa.large_sample.influence import CentredRDM, ComparedPairs
from alignbase.compute.stats.rsa.large_sample.null import RDMParts, null_scores
from alignbase.compute.stats.rsa.large_sample.restricted import restricted_scores
from alignbase.compute.stats.rsa.similarity import Similarity
from alignbase.compute.stats.rsa.stacked_scores import StackedScores
from alignbase.labelled.arrays import RDMs
from alignbase.labelled.distances import KEPT_BITS, degenerate_reason
from alignbase.labelled.wide import each_row, release, spill_folder

# Ranking takes about 24 bytes a pair, on each thread.
_BYTES_A_PAIR = 24
_BYTES_AT_ONCE = 4 * 10**9
_ROUNDING = 1e-9
_FLOAT32_ROUNDING = 1e-6
_PREPARED: WeakKeyDictionary[RDMs, "LargeGroup"] = WeakKeyDictionary()


def is_large(similarity: Similarity, rdms: RDMs, design: Design, may_be_empty: bool = False) -> bool:
    """Whether large-sample methods suit these RDMs: they have enough items, and all pairs that count."""
    has_enough = design.items.size >= design.resampling.large_from
    if not (similarity.has_large_sample_methods and has_enough) or design.dependence.compares_within:
        return False
    if rdms.ratings:
        return False
    pairs = ComparedPairs.of(design.items.size, design.dependence.groups)
    allowed = {pairs.count, 0} if may_be_empty else {pairs.count}
    return all(np.count_nonzero(np.isfinite(row[pairs.kept])) in allowed for row in each_row(rdms.values))


def _in_threads(
    work: Callable[[Any], Any], parts: Sequence[Any], n_pairs: int, advance: Advance = no_progress
) -> list[Any]:
    """Apply a function that ranks an RDM to each part, on as many threads as a budget of memory allows."""
    with mapping(max(min(THREADS, _BYTES_AT_ONCE // (_BYTES_A_PAIR * n_pairs)), 1)) as in_parallel:
        results = []
        for result in in_parallel(work, parts):
            results.append(result)
            advance(1 / len(parts))
    return results


@dataclass(frozen=True, eq=False)
class _Targets:
    """What each layer is correlated with. `without_one` has the mean RDM without each participant."""

    pooled: CentredRDM
    shuffled: CentredRDM
    singles: Sequence[CentredRDM | None]
    without_one: Sequence[CentredRDM | None]
    jackknife_scale: float


@dataclass(frozen=True, eq=False)
class _ExtraCounts:
    """How much more than once the items and participants count in each draw, and the items in each half."""

    items: np.ndarray
    participants: np.ndarray
    halves: np.ndarray


class LargeGroup:
    """Participants' complete RDMs, prepared once for all layers.

    A draw of items moves a score by the sum of their influence values. A draw of participants moves the score
    against their mean RDM by the jackknife's pseudo-values. The draws are the design's, so they can be paired
    with any model's.

    Parameters
    ----------
    similarity : Similarity
        Spearman's or Pearson's.
    people : RDMs
        Shape (n_participants, n_pairs).
    design : Design
        Deals the draws.
    """

    def __init__(self, similarity: Similarity, people: RDMs, design: Design) -> None:
        self.similarity = similarity
        self.design = design
        self.values = np.ascontiguousarray(people.values, dtype=np.float64)
        self.n_items = len(people.items)
        self.n_people = len(people.names)
        self.pairs = ComparedPairs.of(self.n_items, design.dependence.groups)
        self.n_pairs = self.pairs.count
        self._is_restricted = design.dependence.restricts_permutations
        self._permuting = with_fewer_permutations(design) if self._is_restricted else design
        self._total = _sum(each_row(self.values))
        self.singles = self._centred(lambda person: self.values[person], range(self.n_people))
        self.scorable = np.array([single is not None for single in self.singles])

    @classmethod
    def of(cls, similarity: Similarity, people: RDMs, design: Design) -> "LargeGroup":
        """Prepare a group, once for all batches of models if its RDMs are a job's own, in a file."""
        group = _PREPARED.get(people)
        if group is None or (group.similarity, group.design) != (similarity, design):
            group = cls(similarity, people, design)
            if spill_folder(people.values):
                _PREPARED[people] = group
        return group

    def score(self, model: RDMs, advance: Advance) -> LayerScores:
        """Score a model, each of whose layers has all of its pairs or none."""
        unusable = (reason := degenerate_reason(self._total)) and f"in the target, {reason}"
        kept = self.pairs.kept
        reasons = [degenerate_reason(layer[kept]) or unusable for layer in each_row(model.values)]
        rows = [row for row, reason in enumerate(reasons) if reason is None]
        results = StackedScores(self.design, reasons, self._permuting.n_orders, self.n_people)
        results.n_pairs[:] = [
            0 if np.isnan(layer[: self.n_items]).all() else self.n_pairs for layer in model.values
        ]
        if rows:
            # The targets and the counts are prepared here, so that the threads do not each do it.
            fill = partial(self._fill, model, results, self._targets, self._extra_counts)
            parts = _in_threads(fill, rows, self.n_pairs, advance)
            results.permuted[0] = results.values
            results.rounding[:] = _ROUNDING
            if self.design.n_permutations and self._is_restricted:
                results.permuted[:, rows] = restricted_scores(parts, self._targets.pooled, self._permuting)
                results.rounding[:] = _FLOAT32_ROUNDING
            elif self.design.n_permutations:
                results.permuted[1:, rows] = null_scores(parts, self._target_parts, self.design)
        return replace(results.of_model(slice(None)), is_large_sample=True)

    def _fill(
        self, model: RDMs, results: StackedScores, targets: _Targets, counts: _ExtraCounts, row: int
    ) -> RDMParts | CentredRDM:
        """Score one layer, and return what its permutation test needs."""
        distances = np.ascontiguousarray(model.values[row], np.float64)
        spill = spill_folder(model.values) if self._is_restricted else None
        layer = CentredRDM.of(self.similarity, distances, self.pairs, spill)

        def terms(others: Sequence[CentredRDM | None]) -> np.ndarray:
            """Give a column for each target: the score, and below it each item's influence value."""
            nothing = np.zeros(1 + self.n_items)
            return np.column_stack([np.append(*layer.correlation(rdm)) if rdm else nothing for rdm in others])

        pooled = terms([targets.pooled])
        pseudo_values = np.zeros((1 + self.n_items, self.n_people))
        if targets.without_one:
            without_one = terms(targets.without_one)
            pseudo_values = (without_one.mean(axis=1, keepdims=True) - without_one) * targets.jackknife_scale
        singles = terms(targets.singles)
        mean = singles[:, self.scorable].mean(axis=1, keepdims=True)
        deviations = np.where(self.scorable, (singles - mean) / self.scorable.sum(), 0)

        results.values[row] = pooled[0, 0]
        results.baseline[row], _ = layer.correlation(targets.shuffled)
        results.by_participant[self.scorable, row] = singles[0, self.scorable]
        results.participant_mean[row] = mean[0, 0]
        results.halves[:, row] = pooled[0, 0] + ordered_matmul(pooled[1:].copy(), counts.halves)[:, 0]
        draws = GroupDraws(self._draws(pooled, pseudo_values, counts), self._draws(mean, deviations, counts))
        results.fill_draws([row], draws)
        return layer if self._is_restricted else RDMParts.of(layer)

    def _draws(self, of_group: np.ndarray, of_people: np.ndarray, counts: _ExtraCounts) -> Draws:
        """Draw a score from its terms, and from how much each participant moves those.

        Both have the score in the first row and the items' influence values below.
        """
        score = of_group[0, 0]
        by_items = ordered_matmul(np.hstack([of_group[1:], of_people[1:]]), counts.items)
        items = by_items[:, 0]
        participants = (counts.participants * of_people[0]).sum(axis=1)
        interaction = (counts.participants * by_items[:, 1:]).sum(axis=1)
        # The variance over both is capped at that of these draws, which so carry the small-sample correction.
        both = items + participants * np.sqrt(self.n_people / max(self.n_people - 1, 1)) + interaction
        errors: Draws = {"items": items, "participants": participants, "both": both}
        return {name: score + error[:, None] for name, error in errors.items()}

    def ceiling(self) -> dict[str, float]:
        """Return the `lower` and `upper` noise ceilings and, with permutations, the `p` of any agreement.

        That is the test between two pools, of every other participant and of the rest.
        """
        people = list(filter(None, self.singles))
        if len(people) < 2:
            return {"n_participants": len(people)}

        def unit(person: CentredRDM) -> np.ndarray:
            # As the ranks were before they were scaled, so that their sums tie exactly.
            scale = 2 * self.n_pairs if self.similarity.ranks else 1
            values = np.multiply(person.values, scale, dtype=np.float64)
            release(person.values)
            return np.rint(values, out=values) if self.similarity.ranks else values

        def against_others(person: CentredRDM) -> float:
            others = self._one(total - unit(person))
            return person.correlation(others)[0] if others else 0

        total = _sum(map(unit, people))
        lower = np.mean(_in_threads(against_others, people, self.n_pairs))
        pool = self._one(total)
        upper = np.mean([person.correlation(pool)[0] if pool else 0 for person in people])
        columns = {"n_participants": len(people), "lower": float(lower), "upper": float(upper)}
        if self.design.n_permutations:
            a, b = self._centred(lambda first: _sum(map(unit, people[first::2])), range(2))
            columns["p"] = 1
            if a and b and self._is_restricted:
                scores = restricted_scores([a], b, self._permuting)
                columns["p"] = (scores >= scores[0] - _FLOAT32_ROUNDING).mean()
            elif a and b:
                null = null_scores([RDMParts.of(a)], RDMParts.of(b), self.design)
                columns["p"] = (1 + (null >= a.correlation(b)[0]).sum()) / (1 + len(null))
        return columns

    def _one(self, distances: np.ndarray) -> CentredRDM | None:
        if degenerate_reason(distances[self.pairs.kept]):
            return None
        return CentredRDM.of(self.similarity, distances, self.pairs, spill_folder(self.values))

    def _centred(self, distances: Callable[[int], np.ndarray], numbers: range) -> list[CentredRDM | None]:
        return _in_threads(lambda number: self._one(distances(number)), numbers, self.n_pairs)

    @cached_property
    def _targets(self) -> _Targets:
        pooled = self._one(self._total / self.n_people) if self.n_people > 1 else self.singles[0]
        assert pooled is not None
        order = self.design.derangement().astype(np.int64)
        shuffled = CentredRDM(
            _reordered(pooled.values, order, np.empty_like(pooled.values)),
            pooled.bins[order],
            pooled.variance,
            pooled.variance_influence[order],
            self.pairs,
        )
        draws_people = self.design.n_draws and self.design.scheme.over != "items"
        without_one = self._means_without_one() if draws_people else []
        # A mean of fewer participants is noisier, which shrinks the scores against it and their spread.
        likeness = np.mean([mean.correlation(pooled)[0] for mean in without_one if mean] or [1])
        jackknife_scale = (self.n_people - 1) / self.n_people / max(likeness, np.sqrt(0.5))
        return _Targets(pooled, shuffled, self.singles, without_one, jackknife_scale)

    @cached_property
    def _target_parts(self) -> RDMParts:
        return RDMParts.of(self._targets.pooled)

    def _means_without_one(self) -> list[CentredRDM | None]:
        """Return the mean RDM without each participant, or None where that does not vary."""
        _, exponent = np.frexp(max(np.nanmax(self._total), -np.nanmin(self._total)))
        scale = 2.0 ** (KEPT_BITS - 2 - exponent)

        def without(person: int) -> np.ndarray:
            # Rounded, since the subtraction leaves noise that would split the ties of discrete ratings.
            others = self._total - self.values[person]
            release(self.values)
            return np.rint(np.multiply(others, scale, out=others), out=others)

        return self._centred(without, range(self.n_people))

    @cached_property
    def _extra_counts(self) -> _ExtraCounts:
        return _ExtraCounts(
            items=self.design.item_counts - 1,
            participants=self.design.participant_counts.astype(np.float64) - 1,
            halves=2 * self.design.split_halves() - 1,
        )


def _sum(rows: Iterable[np.ndarray]) -> np.ndarray:
    remaining = iter(rows)
    total = np.array(next(remaining), dtype=np.float64)
    for row in remaining:
        total += row
    return total


@compiled
def _reordered(condensed: np.ndarray, order: np.ndarray, out: np.ndarray) -> np.ndarray:
    size = len(order)
    pair = 0
    for first in range(size):
        for second in range(first + 1, size):
            low, high = min(order[first], order[second]), max(order[first], order[second])
            out[pair] = condensed[low * (2 * size - low - 3) // 2 + high - 1] if low < high else 0
            pair += 1
    return out
