"""Every test on experiments whose items are not independent, with the design chosen as in a run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
import xarray as xr

from alignbase.compute import stats
from alignbase.compute.stats.encoding.layers import false_discoveries, fit_layers
from alignbase.compute.stats.rsa.similarity import SPEARMAN
from alignbase.labelled.arrays import Embeddings, RDMMovies, RDMs
from alignbase.labelled.copies import find_copies
from alignbase.labelled.crossnobis import Dissimilarity, response_rdms
from alignbase.labelled.distances import compute_rdms
from alignbase.labelled.grids import Grid
from alignbase.labelled.items import LARGE_FROM
from alignbase.labelled.trials import averaged
from benchmarks.simulation import experiments
from benchmarks.simulation.experiments import CHANNELS, Experiment, Maker, Truth
from benchmarks.simulation.study import Outcomes, Study

GRID = Grid((4, 4, 2), np.eye(4), 0)
NULL_STUDIES = 200


@dataclass(frozen=True, eq=False)
class Analysed:
    """An experiment under the design that a run would choose, or else with its items taken as independent."""

    made: Experiment
    resampling: stats.Resampling
    is_plain: bool = False

    @cached_property
    def experiment(self) -> stats.Experiment:
        return stats.Experiment.of(list(map(stats.Rows.of_responses, self.made.target.arrays)))

    @cached_property
    def method(self) -> Dissimilarity:
        may_switch = not (self.is_plain or self.made.distance) and self.experiment.biases(self.made.serial)
        is_crossed = may_switch and self.experiment.can_cross_validate
        return Dissimilarity("crossnobis" if is_crossed else self.made.distance or "cosine")

    @cached_property
    def plain_models(self) -> list[RDMs]:
        return [compute_rdms(model, "cosine") for model in (self.made.model, self.made.rival)]

    @cached_property
    def evidence(self) -> stats.Evidence:
        made = self.made
        items = made.target.items
        if self.is_plain:
            return stats.Evidence(items)
        groups = made.groups
        if isinstance(made.folds, list) and stats.hold_related_items(made.folds, [self.means]):
            groups = made.folds
        found = (find_copies(model.values, len(items)) for model in self.plain_models)
        copies = [(first, item) for own in found for item, first in enumerate(own) if first != item]
        is_crossed = self.method.distance == "crossnobis"
        are_folds = groups is made.folds
        return stats.Evidence(
            items, self.experiment, made.serial, is_crossed, groups, copies, groups_are_folds=are_folds
        )

    @cached_property
    def choice(self) -> stats.Choice:
        return stats.choose(self.evidence)

    @property
    def stops(self) -> bool:
        layers = {str(number): model.values for number, model in enumerate(self.plain_models)}
        return stats.serial_model(self.evidence, self.choice, layers) is not None

    @cached_property
    def means(self) -> Embeddings:
        return averaged(self.made.target)

    @cached_property
    def models(self) -> list[RDMs]:
        of_models = self.choice.dependence.for_rdms(is_target=False)
        return [model.with_values(of_models.adjusted(model.values)) for model in self.plain_models]

    @cached_property
    def target(self) -> RDMs:
        return self._rdms(self.made.target.arrays)

    def _rdms(self, arrays: list[xr.DataArray]) -> RDMs:
        target = self.made.target
        values = np.vstack([response_rdms(array, target.items, self.method) for array in arrays])
        return RDMs(target.items, target.names, self.choice.dependence.adjusted(values), "participant")

    @property
    def movies(self) -> RDMMovies:
        """Each half of the channels stands for one time."""
        halves = np.split(np.arange(CHANNELS), 2)
        times = [self._rdms([array[:, half] for array in self.made.target.arrays]).values for half in halves]
        return RDMMovies(self.target.items, self.target.names, np.arange(2.0), np.stack(times, axis=1))

    @property
    def volumes(self) -> Embeddings:
        target = self.made.target
        arrays = [array.assign_coords(channel=np.arange(CHANNELS)) for array in target.arrays]
        return Embeddings(target.items, target.names, arrays, "participant")

    @cached_property
    def design(self) -> stats.Design:
        items = self.evidence.items
        folds = self.choice.folds(items, self.made.folds, self.evidence.groups, seed=self.resampling.seed)
        return stats.Design.of(self.means, self.resampling, folds, self.choice.dependence)

    def scores(self, count: int = 2) -> list[stats.LayerScores]:
        return stats.score_rdms(SPEARMAN, self.models[:count], self.target, self.design)

    def fit(self, model: Embeddings, distance: str | None = "cosine"):
        fitting = stats.Fitting(self.design.folds, distance=distance)
        return fit_layers(list(map(stats.Features, model.values)), self.means.values, fitting)


def _best(scores: stats.LayerScores) -> dict:
    return stats.score_tables(scores)["best_layers"].row(0, named=True)


def _tests_of(name: str, model: stats.LayerScores, rival: stats.LayerScores) -> Outcomes:
    best = _best(model)
    yield f"{name}, the best layer", "default", best["p"]
    yield f"{name}, its interval misses 0", "default", float(best["ci_low"] <= 0 <= best["ci_high"])
    row = stats.compare_models([model], [rival]).row(0, named=True)
    yield f"{name}, model against model", "default", row["p"]


def every_test(make: Maker, study: Study) -> Outcomes:
    """Only items are resampled. With so few participants, resampling those too would hide any fault."""
    run = Analysed(make(study.rng, Truth()), replace(study.resampling, over="items"))
    yield "the run stops", "mean", float(stops := run.stops)
    if stops:
        yield from ((f"{name}, the best layer", "default", 1) for name in ("RSA", "encoding"))
        return
    design = run.design
    yield "the scores change", "mean", float(bool(run.choice.confounds or design.dependence.groups))
    yield from _tests_of("RSA", *run.scores())
    if len(run.target.items) >= LARGE_FROM:
        return
    model, rival = run.models
    (controlled,) = stats.controlled_scores([model], [rival], run.target, design)
    yield "RSA, beyond a control", "default", controlled["p_best"].min()
    parts = stats.partition_variance([model, rival], ["model", "rival"], run.target, design)
    yield "RSA, unique variance", "default", float(parts["ci_low"][0] <= 0)

    untimed = design.with_resampling(bootstrap=0)
    searchlight = stats.Searchlight(GRID, 1.5, run.method)
    (maps,) = stats.searchlight_maps([model], [], run.volumes, searchlight, untimed)
    yield "searchlight, any voxel", "default", maps["map"]["p"].min()
    for name, controls in (("", []), (", beyond a control", [rival])):
        (course,) = stats.score_over_time([model], controls, run.movies, untimed)
        yield f"time course, any time{name}", "default", course["time_scores"]["p"].min()

    held_out = design.for_held_out()
    fits = [run.fit(vectors) for vectors in (run.made.model, run.made.rival)]
    yield from _tests_of("encoding", *(fit.r.layer_scores(held_out) for fit in fits))
    yield "encoding, any channel", "default", false_discoveries(fits[0].channels[0].p).min()
    if not design.folds.hide_groups:
        yield "encoding, predicted RDMs", "default", _best(fits[0].rsa.layer_scores(held_out))["p"]


def as_independent(make: Maker, study: Study) -> Outcomes:
    """What the same studies give without their design."""
    run = Analysed(make(study.rng, Truth()), replace(study.resampling, bootstrap=0), is_plain=True)
    yield "RSA", "independent", _best(*run.scores(1))["p"]


def slow_tests(make: Maker, study: Study) -> Outcomes:
    """Banded ridge, and the test over time for new participants."""
    run = Analysed(make(study.rng, Truth(participants=8)), replace(study.resampling, over="items"))
    (course,) = stats.score_over_time(run.models[:1], [], run.movies, run.design.with_resampling(bootstrap=0))
    yield "time course, any time", "participants", course["time_scores"]["p_participants"].min()
    layer, control = ([stats.Features(model.values[0])] for model in (run.made.model, run.made.rival))
    fitting = stats.Fitting(run.design.folds)
    unique = stats.beyond_controls(layer, [control], run.means, fitting, run.design.for_held_out())
    yield "encoding, beyond a control", "default", unique["p"][0]


def _statistics(made: Experiment, resampling: stats.Resampling) -> dict[str, list[float]]:
    """The best layer's scores with and without the chosen design."""
    untested = stats.Resampling(0, 0, resampling.seed)
    runs = [Analysed(made, untested, is_plain) for is_plain in (False, True)]
    found = {"RSA": [run.scores(1)[0].values.max() for run in runs]}
    if len(made.target.items) < LARGE_FROM:
        found["encoding"] = [run.fit(made.model, None).r.linear.mean.max() for run in runs]
    return found


@cache
def _critical_values(make: Maker) -> dict[str, np.ndarray]:
    """What each score must exceed in 5% of studies without an effect, which only a simulation can know."""
    seeds = range(10**6, 10**6 + NULL_STUDIES)
    null = [
        _statistics(make(np.random.default_rng(seed), Truth()), stats.Resampling(0, 0, seed))
        for seed in seeds
    ]
    return {name: np.quantile([own[name] for own in null], 0.95, axis=0) for name in null[0]}


def power(make: Maker, effect: float, study: Study) -> Outcomes:
    """The default tests beside two that know their true null: on the design's score, and on the plain one."""
    made = make(study.rng, Truth(effect))
    run = Analysed(made, study.resampling)
    for name, scores in _statistics(made, study.resampling).items():
        if name == "RSA":
            p = _best(
                stats.score_rdms(
                    SPEARMAN, run.models[:1], run.target, run.design.with_resampling(bootstrap=0)
                )[0]
            )["p"]
        else:
            p = _best(run.fit(made.model, None).r.layer_scores(run.design.for_held_out()))["p"]
        yield name, "default", p
        for method, is_above in zip(
            ("known null", "known null, plain"), scores > _critical_values(make)[name], strict=True
        ):
            yield name, method, float(not is_above)


UNEQUAL = [2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 6, 7, 8, 10, 14]
CATEGORIES = list(range(16, 36))
# Each experiment, and the effect at which its power is measured.
EXPERIMENTS: dict[str, tuple[Maker, float | None]] = {
    "clean": (partial(experiments.clean, lost=0), 0.125),
    "clean_with_lost_trials": (partial(experiments.clean, lost=0.08), 0.13),
    "nested_runs": (partial(experiments.nested, offset=0.3), 0.21),
    "nested_runs_strong": (partial(experiments.nested, offset=1, repeats=1), 0.4),
    "one_order": (partial(experiments.one_order, memory=0.3), 0.18),
    "one_order_strong": (partial(experiments.one_order, memory=0.6), 0.21),
    "one_order_cosine": (partial(experiments.one_order, memory=0.3, distance="cosine"), None),
    "unequal_counts": (partial(experiments.unequal_counts, fewer=4), 0.16),
    "unequal_counts_strong": (partial(experiments.unequal_counts, fewer=2), 0.21),
    "unequal_counts_cosine": (partial(experiments.unequal_counts, fewer=2, distance="cosine"), None),
    "nearly_equal_counts": (partial(experiments.unequal_counts, fewer=5), None),
    "rows_in_order": (partial(experiments.in_order, memory=0.5, noise_memory=0.3), 0.33),
    "rows_in_order_strong": (partial(experiments.in_order, memory=0.9, noise_memory=0.7), 0.48),
    "rows_drifting": (partial(experiments.in_order, memory=0.98, noise_memory=0.95), None),
    "rows_unasked": (partial(experiments.in_order, memory=0.5, noise_memory=0.3, serial=None), None),
    "rows_unasked_weak": (partial(experiments.in_order, memory=0.3, noise_memory=0.1, serial=None), None),
    "copies": (partial(experiments.copies, count=3, change=0), 0.28),
    "copies_strong": (partial(experiments.copies, count=6, change=0.15), 0.28),
    "passages": (partial(experiments.related, sizes=[4] * 15, share=0.3), 0.34),
    "passages_strong": (partial(experiments.related, sizes=UNEQUAL, share=0.7), 0.55),
    "categories_as_folds": (partial(experiments.categories_as_folds, share=0.3), 0.24),
    "categories_as_folds_strong": (partial(experiments.categories_as_folds, share=0.6), 0.33),
    "many_in_categories": (partial(experiments.related, sizes=[25] * 20, share=0.2), 0.115),
    "many_in_categories_strong": (partial(experiments.related, sizes=CATEGORIES, share=0.5), 0.2),
}
Scenario = Callable[[Study], Outcomes]
NULLS: dict[str, Scenario] = {name: partial(every_test, make) for name, (make, _) in EXPERIMENTS.items()}
NULLS |= {
    f"{name}_slow": partial(slow_tests, EXPERIMENTS[name][0])
    for name in ("nested_runs_strong", "one_order_cosine", "unequal_counts_cosine", "rows_in_order_strong")
}
NULLS |= {f"{name}_plain": partial(as_independent, make) for name, (make, _) in EXPERIMENTS.items()}
POWERS: dict[str, Scenario] = {
    f"{name}_power": partial(power, make, effect) for name, (make, effect) in EXPERIMENTS.items() if effect
}
