"""Scenarios for raters with their own tastes, who choose among triplets or rate pairs.

A rater weighs two spaces in their own way, has a third one that is theirs alone, and uses the scale with
their own offset and gain. Each model is a noisy copy of one of the two spaces.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import t, zscore

from alignbase.compute import stats
from alignbase.labelled.arrays import RDMs, pair_places
from alignbase.labelled.raters import Raters, Ratings
from alignbase.labelled.triplets import Triplets
from benchmarks.simulation.study import Outcomes, Study, contrast_row, three_tests

# The standard deviation of raters' leanings, where each of the two spaces has a weight of 1.
WEAK = 0.1
STRONG = 0.8
# A crowd's raters share this many spaces of their own, which saves time.
OWN_SPACES = 10


@dataclass(frozen=True)
class Panel:
    """Who judges what.

    Attributes
    ----------
    of_pairs : bool
        Whether they rate pairs, or else choose among triplets.
    n_raters, n_judgements : int
        In all. Some raters give several times as many as others.
    tastes : float
        The standard deviation of their leanings.
    effect : float
        The mean leaning, where the first model is to be the better.
    """

    of_pairs: bool
    n_raters: int
    n_judgements: int
    tastes: float
    effect: float

    def leanings(self, study: Study, mean: float = 0) -> np.ndarray:
        return study.rng.normal(mean, self.tastes, self.n_raters)

    def judge(
        self, study: Study, common: np.ndarray, leaning: np.ndarray, leanings: np.ndarray
    ) -> RDMs | Triplets:
        """Make a target. A rater's distances are `common` plus `leaning` times their entry in `leanings`."""
        rng = study.rng
        shares = rng.lognormal(0, 0.5 if self.n_raters > 10 else 0.2, self.n_raters)
        rater = rng.choice(self.n_raters, self.n_judgements, p=shares / shares.sum())
        own = np.array([_distances(study.features()) for _ in range(min(self.n_raters, OWN_SPACES))])
        own_weights = rng.choice([-0.7, 0.7], self.n_raters)
        shown = rng.random((self.n_judgements, study.n_items)).argpartition(range(3))[:, :3]

        def felt(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            pair = pair_places(first, second, study.n_items)
            tastes = leanings[rater] * leaning[pair] + own_weights[rater] * own[rater % len(own), pair]
            return common[pair] + tastes + rng.normal(size=len(pair))

        items = tuple(map(str, range(study.n_items)))
        raters = Raters(tuple(map(str, range(self.n_raters))), rater)
        reference, first, second = shown.T
        if not self.of_pairs:
            is_second = felt(reference, second) < felt(reference, first)
            shown[is_second] = shown[is_second][:, [0, 2, 1]]
            return Triplets(items, shown, "reference", raters).select(items)
        offsets, gains = rng.normal([[0], [1]], [[0.5], [0.2]], (2, self.n_raters))
        values = offsets[rater] + gains[rater] * felt(reference, first)
        pair = pair_places(reference, first, study.n_items)
        _, once = np.unique(pair * self.n_raters + rater, return_index=True)
        with np.errstate(invalid="ignore"):
            means = np.bincount(pair[once], values[once], len(common)) / np.bincount(
                pair[once], None, len(common)
            )
        ratings = Ratings(raters.of_rows(once), shown[once, :2].T, values[once])
        return RDMs(items, ["mean"], means[None], "participant", ratings)


def _distances(space: np.ndarray) -> np.ndarray:
    return zscore(pdist(space))


def _prepared(study: Study, panel: Panel) -> Study:
    measure = study.measure if panel.of_pairs else "triplets"
    return replace(study, measure=measure, resampling=replace(study.resampling, permutations=0))


def _copy(study: Study, space: np.ndarray, layers: int = 1) -> RDMs:
    return study.labelled([space + study.features() / 3 for _ in range(layers)])


def _welch_p(row: dict, study: Study, panel: Panel) -> float:
    """The same t with Satterthwaite's degrees of freedom, as in Clark's (1973) quasi-F."""
    share = (row["se_participants"] / row["se"]) ** 2
    dof = 1 / (share**2 / (panel.n_raters - 1) + (1 - share) ** 2 / (study.n_items - 1))
    return 2 * t.sf(abs(row["adjusted_difference"]) / row["se"], dof)


def _two_models(
    name: str, study: Study, panel: Panel, scores: list[stats.LayerScores], valid: str
) -> Outcomes:
    row = stats.compare_models(scores[:1], scores[1:]).row(0, named=True)
    yield from three_tests(name, row, valid)
    yield name, "Welch", _welch_p(row, study, panel)


def _beyond_control(study: Study, model: RDMs, control: RDMs, target: RDMs | Triplets) -> dict:
    controlled = stats.controlled_choices if study.measure == "triplets" else stats.controlled_scores
    return controlled([model], [control], target, study.design(target))[0].row(0, named=True)


def equal_models(study: Study, panel: Panel) -> Outcomes:
    """The models are equally good in the populations of items and raters. Then, also on these very items."""
    study = _prepared(study, panel)
    spaces = study.features(), study.features()
    first, second = map(_distances, spaces)
    leanings = panel.leanings(study)
    target = panel.judge(study, first + second, first - second, leanings)
    a, b = (_copy(study, space) for space in spaces)
    *flat, deep = study.score([a, b, _copy(study, spaces[1], 3)], target)
    yield from _two_models("1 layer against 1", study, panel, flat, "p")
    yield "1 layer against 3", "default", stats.compare_models(flat[:1], [deep])["p"][0]

    again = panel.judge(study, first + second, first - second, leanings + panel.leanings(study) / 2)
    paired = study.score_paired(a, [target, again], [target.raters.names, again.raters.names])
    yield from three_tests("two targets of the same raters", contrast_row(*paired), "p p_participants")

    row = _beyond_control(study, b, study.labelled(spaces[:1]), panel.judge(study, first, second, leanings))
    yield "a layer beyond the control", "default", row["p"]
    yield "its interval misses 0", "default", float(row["ci_low"] <= 0 <= row["ci_high"])

    # With the items in reverse order, the two spaces and the two models change places.
    vectors = spaces[0] + study.features() / 3
    mirrored = _distances(spaces[0][::-1])
    target = panel.judge(study, first + mirrored, first - mirrored, leanings)
    scores = study.score([study.labelled([vectors]), study.labelled([vectors[::-1]])], target)
    yield from _two_models("equal on these items", study, panel, scores, "p p_participants")


def better_model(study: Study, panel: Panel) -> Outcomes:
    """On average, raters lean to the first model."""
    study = _prepared(study, panel)
    spaces = study.features(), study.features()
    first, second = map(_distances, spaces)
    target = panel.judge(study, first + second, first - second, panel.leanings(study, panel.effect))
    scores = study.score([_copy(study, space) for space in spaces], target)
    yield from _two_models("the better model", study, panel, scores, "p")
    yield "the better model", "mean", scores[0].values[0] - scores[1].values[0]


def _panels() -> dict[str, Panel]:
    panels = {}
    for name, of_pairs, size in (("triplets", False, 1500), ("pairs", True, 450)):
        panels |= {
            f"{name}_3_raters_weak": Panel(of_pairs, 3, size, WEAK, 0.5),
            f"{name}_3_raters_strong": Panel(of_pairs, 3, size, STRONG, 2),
            f"{name}_10_raters": Panel(of_pairs, 10, size, STRONG, 0.8),
            f"{name}_crowd": Panel(of_pairs, 1000, 3000, STRONG, 0.2),
        }
    return panels


def scenario(
    name: str, function: Callable[..., Outcomes], **arguments: object
) -> Callable[[Study], Outcomes]:
    """Fix a function's arguments, and give it the name by which it is asked for."""
    fixed = partial(function, **arguments)
    fixed.__name__ = name
    return fixed


NULLS = tuple(scenario(name, equal_models, panel=panel) for name, panel in _panels().items())
POWERS = tuple(scenario(f"{name}_power", better_model, panel=panel) for name, panel in _panels().items())
