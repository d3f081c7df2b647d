"""Encoding models of continuous recordings, with features that are smooth in time and otherwise random."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import alignbase
from alignbase.compute import stats
from alignbase.compute.series_in_memory import prepare_series
from alignbase.compute.stats.encoding.layers import false_discoveries
from alignbase.compute.stats.series.layers import fit_layer, held_out_scores
from benchmarks.simulation.study import Outcomes, Study

INTERVAL = 2.0
DELAYS = (2, 4, 6, 8)
FEATURES = 10
LAYERS = 3
# Each participant's samples, shape (n_participants, n_samples, n_channels), and the lengths of the runs.
Scans = Callable[[np.random.Generator], tuple[np.ndarray, list[int]]]


@cache
def _alice(data: Path) -> np.ndarray:
    people = map(np.loadtxt, sorted(data.glob("alice/10mm/s*-timecourses.txt")))
    return np.array([scans for scans in people if scans.any()])


def alice(data: Path, _: np.random.Generator) -> tuple[np.ndarray, list[int]]:
    return _alice(data), [_alice(data).shape[1]]


def made_up(lengths: list[int], n_people: int, rng: np.random.Generator) -> tuple[np.ndarray, list[int]]:
    """Everyone shares a response to the story. Noise is AR(1), and each run has an offset and a drift."""
    runs = []
    for length in lengths:
        shared = gaussian_filter1d(rng.normal(size=(1, length, 4)), 1.5, axis=1)
        noise = lfilter([1], [1, -0.6], rng.normal(size=(n_people, length, 4)), axis=1)
        drift = 0.05 * rng.normal(size=(n_people, length, 4)).cumsum(axis=1)
        runs.append(2 * shared + noise + drift + 3 * rng.normal(size=(n_people, 1, 4)))
    return np.concatenate(runs, axis=1), lengths


def _smooth(rng: np.random.Generator, n_samples: int, seconds: float) -> np.ndarray:
    """Filter white noise with a Gaussian whose standard deviation is `seconds`."""
    margin = int(4 * seconds / INTERVAL) + 1
    noise = rng.normal(size=(n_samples + 2 * margin, FEATURES))
    values = gaussian_filter1d(noise, seconds / INTERVAL, axis=0)[margin:-margin]
    return values / values.std()


class Story:
    """One study's recording, and its models' features, of which each has a vector for every sample."""

    def __init__(self, scans: Scans, seconds: float, study: Study) -> None:
        self.study = study
        self.scans, self.lengths = scans(study.rng)
        self.features = partial(_smooth, study.rng, sum(self.lengths), seconds)
        self.runs = np.repeat(np.arange(len(self.lengths)), self.lengths)
        self.times = INTERVAL * np.concatenate(list(map(np.arange, self.lengths)))

    def plant(self, features: np.ndarray, share: float) -> None:
        """Make this share of every channel's variance follow the features, 4 s later."""
        signal = np.roll(features, 2, axis=0) @ self.study.rng.normal(size=(FEATURES, self.scans.shape[2]))
        spread = np.mean(
            [run.std(axis=1, keepdims=True) for run in np.split(self.scans, np.cumsum(self.lengths)[:-1], 1)],
            axis=0,
        )
        self.scans = self.scans + spread * signal / signal.std(axis=0) * np.sqrt(share / (1 - share))

    def layers(self, features: np.ndarray, count: int = LAYERS) -> list[np.ndarray]:
        return [features + 0.7 * self.features() for _ in range(count)]

    def prepare(self, *models: list[np.ndarray]) -> list[list[stats.Features]]:
        self.target = alignbase.as_time_series(
            list(self.scans), INTERVAL, run_lengths=self.lengths, runs=range(len(self.lengths))
        )
        events = [alignbase.as_events(layers, self.times, runs=self.runs) for layers in models]
        prepared = prepare_series(events, self.target, DELAYS)
        self.folds = prepared.folds
        self.design = stats.Design.of_series(
            len(self.scans), self.study.resampling, self.folds
        ).for_held_out()
        return list(map(list, prepared.bands))

    def scores(self, layers: list[stats.Features]) -> tuple[stats.LayerScores, np.ndarray]:
        """Return the layers' scores, and the p of the first participant's channels."""
        fits = [fit_layer(layer, self.target, self.folds) for layer in layers]
        scores = held_out_scores(fits, self.target).layer_scores(self.design)
        return scores, np.array([fit.channels["p"][self.target.owner == 0] for fit in fits])


def _comparison(name: str, first: stats.LayerScores, second: stats.LayerScores) -> Outcomes:
    row = stats.compare_models([first], [second]).row(0, named=True)
    yield name, "default", row["p"]
    yield name, "items", row["p_items"]


def no_effect(scans: Scans, seconds: float, study: Study) -> Outcomes:
    story = Story(scans, seconds, study)
    bands = story.prepare(story.layers(story.features()), [story.features()], [story.features()])
    (deep, channels), (one, _), (other, _) = map(story.scores, bands)
    tables = stats.score_tables(deep)
    yield "a layer", "mean", one.values[0]
    yield "a layer", "default", stats.score_tables(one)["scores"]["p"][0]
    yield f"the best of {LAYERS} layers", "default", tables["best_layers"]["p"][0]
    yield from _comparison("model against model", one, other)
    yield from _comparison(f"{LAYERS} layers against 1", deep, one)
    yield "one channel", "default", channels[0, 0]
    yield "any of a participant's channels", "default", false_discoveries(channels).min()


def nothing_unique(scans: Scans, seconds: float, study: Study) -> Outcomes:
    story = Story(scans, seconds, study)
    (layer,), control = story.prepare([story.features()], [_smooth(study.rng, len(story.times), 2)])
    unique = stats.series_beyond_controls([layer], 1, [control], story.target, story.folds, story.design)
    yield "beyond a control", "mean", unique["unique_r2"][0]
    yield "beyond a control", "default", unique["p"][0]


def equally_good(scans: Scans, seconds: float, study: Study) -> Outcomes:
    """Two models share as much with the recording, and neither adds anything to its true features."""
    story = Story(scans, seconds, study)
    true = story.features()
    story.plant(true, 0.05)
    first, second, control = story.prepare(story.layers(true, 1), story.layers(true, 1), [true])
    yield from _comparison("model against model", story.scores(first)[0], story.scores(second)[0])
    unique = stats.series_beyond_controls(first, 1, [control], story.target, story.folds, story.design)
    yield "beyond a control", "default", unique["p"][0]


def power(scans: Scans, seconds: float, share: float, study: Study) -> Outcomes:
    story = Story(scans, seconds, study)
    true = story.features()
    story.plant(true, share)
    good, unrelated = story.prepare([true], [story.features()])
    scores, channels = story.scores(good)
    yield "a layer", "mean", scores.values[0]
    yield "a layer", "default", stats.score_tables(scores)["scores"]["p"][0]
    yield from _comparison("against an unrelated model", scores, story.scores(unrelated)[0])
    yield "one channel", "default", channels[0, 0]
    unique = stats.series_beyond_controls(good, 1, [unrelated], story.target, story.folds, story.design)
    yield "beyond a control", "default", unique["p"][0]


Scenario = Callable[[Study], Outcomes]
_ONE_RUN = partial(made_up, [360], 8)
_RUNS = partial(made_up, [90, 140, 60, 200, 110, 120], 8)
NULLS: dict[str, Scenario] = {
    "story": partial(no_effect, _ONE_RUN, 3),
    "story_slow": partial(no_effect, _ONE_RUN, 30),
    "story_in_runs": partial(no_effect, _RUNS, 3),
    "story_in_two_runs": partial(no_effect, partial(made_up, [170, 230], 1), 3),
    "story_equally_good": partial(equally_good, _ONE_RUN, 3),
}
POWERS: dict[str, Scenario] = {"story_power": partial(power, _ONE_RUN, 3, 0.1)}


def on_alice(data: Path) -> tuple[dict[str, Scenario], dict[str, Scenario]]:
    """Return the nulls and the powers on real scans."""
    scans = partial(alice, data)
    nulls = {f"alice_{seconds}_s": partial(no_effect, scans, seconds) for seconds in (1, 3, 10, 30, 100)}
    nulls |= {f"alice_unique_{seconds}_s": partial(nothing_unique, scans, seconds) for seconds in (3, 100)}
    powers = {f"alice_power_{percent}": partial(power, scans, 3, percent / 100) for percent in (2, 5)}
    return nulls | {"alice_equally_good": partial(equally_good, scans, 3)}, dict(powers)
