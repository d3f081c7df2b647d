"""Delays and folds in time, against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alignbase.errors import InputError
from alignbase.labelled.delays import default_resampler, delay_weights, delayed
from alignbase.labelled.series import Clock, RecordedRun
from alignbase.labelled.time_folds import make_time_folds
from alignbase.labelled.timeline import Events

CLOCK = Clock(1.5, (RecordedRun("b", 4, 12), RecordedRun("a", 0, 9)))


def two_stories():
    random = np.random.default_rng(0)
    onset = np.concatenate([np.sort(random.uniform(0, 22, 30)) for _ in range(2)])
    return Events(("a", "b"), np.repeat([0, 1], 30), onset, onset + random.uniform(0, 4, 60))


def lanczos(time, onset, offset):
    x = (time - (onset + offset) / 2) / 1.5
    return np.sinc(x) * np.sinc(x / 3) * (abs(x) < 3)


def overlap(time, onset, offset):
    return max(min(offset, time + 0.75) - max(onset, time - 0.75), 0) / 1.5


def impulse(time, onset, _):
    return -0.75 <= onset - time < 0.75


@pytest.mark.parametrize(("name", "weight"), [("lanczos", lanczos), ("overlap", overlap), ("onset", impulse)])
def test_a_sample_takes_the_events_of_its_own_story_at_each_delay(name, weight):
    events = two_stories()
    delays = [-1, 0, 2, 4.5]
    for delay, found in zip(delays, delay_weights(events, CLOCK, delays, name), strict=True):
        expected = [
            [
                weight(time - delay, onset, offset) * (events.stories[own] == story)
                for own, onset, offset in zip(events.story, events.onset, events.offset, strict=True)
            ]
            for story, time in zip(CLOCK.story, CLOCK.time, strict=True)
        ]
        np.testing.assert_allclose(found.toarray(), expected, atol=1e-5)


@pytest.mark.parametrize("duration", [0, 0.1])
def test_a_vector_for_each_sample_is_only_shifted(duration):
    clock = Clock(0.1, (RecordedRun("a", 0, 50),))
    events = Events(("a",), np.zeros(50, int), clock.time, clock.time + duration)
    values = np.random.default_rng(0).normal(size=(50, 2))
    found = delayed(values, delay_weights(events, clock, [0.3], default_resampler(events, 0.1)))
    np.testing.assert_allclose(found, np.vstack([np.zeros((3, 2)), values[:-3]]), atol=1e-6)


def test_the_default_suits_words_in_scans_words_in_eeg_and_long_segments():
    onset = np.arange(10.0)
    words = Events(("a",), np.zeros(10, int), onset, onset + 0.3, ("word",) * 10)
    scenes = Events(("a",), np.zeros(10, int), 5 * onset, 5 * onset + 5, ("two words",) * 10)
    assert [default_resampler(*given) for given in ((words, 2), (words, 0.01), (scenes, 2))] == [
        "lanczos",
        "onset",
        "overlap",
    ]
    np.testing.assert_allclose(scenes.words().onset[:3], [0, 2.5, 5])


@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.integers(0, 150), st.integers(100, 200)), min_size=1, max_size=7
    ),
    st.integers(0, 6),
    st.integers(2, 7),
)
def test_no_fit_trains_within_the_gap_of_what_it_serves(runs, gap, count):
    """Runs may overlap in a story's time, as the parts of a film often do."""
    clock = Clock(2.0, tuple(RecordedRun(story, 2.0 * start, size) for story, start, size in runs))
    try:
        folds = make_time_folds(clock, gap, count)
    except InputError:
        return
    is_near = (clock.story[:, None] == clock.story) & (np.abs(clock.time[:, None] - clock.time) <= 2 * gap)
    for fold, split in enumerate(folds.splits):
        assert np.array_equal(split.test, np.flatnonzero(folds.fold == fold))
        assert np.array_equal(split.train, np.flatnonzero(~is_near[split.test].any(axis=0)))
        assert (np.diff(split.test) == 1).all() and len(set(folds.group[split.test])) >= 2
    for fit in folds.inner_fits:
        for rows, served in fit.validations:
            validated = fit.split.test[rows]
            assert not is_near[np.ix_(np.isin(folds.fold, served), [*fit.split.train, *validated])].any()
            assert not is_near[np.ix_(validated, fit.split.train)].any()
    assert {fold for fit in folds.inner_fits for _, served in fit.validations for fold in served} == set(
        range(count)
    )


def test_whole_runs_are_held_out_where_they_can_be_dealt_evenly():
    clock = Clock(
        2.0, tuple(RecordedRun(str(n), 0, size) for n, size in enumerate([90, 110, 100, 80, 60, 70]))
    )
    assert make_time_folds(clock, 5).are_whole_runs and len(make_time_folds(clock, 5, "run")) == 6
    assert not make_time_folds(Clock(2.0, clock.runs[:2]), 5).are_whole_runs
    assert set(clock.story[make_time_folds(clock, 5, test_runs=["1", "4"]).split(0).test]) == {"1", "4"}
    with pytest.raises(InputError, match=r"holds out 18 of the 90 samples\. With a gap of 20 s it needs 20"):
        make_time_folds(Clock(2.0, clock.runs[:1]), 10)


def test_frames_and_words_have_one_lag_and_a_volumes_features_stay_with_it():
    clock = Clock(2.0, (RecordedRun("a", 0, 40),))

    def weights(step, resampler):
        onsets = np.arange(0, 80, step)
        events = Events(("a",), np.zeros(len(onsets), int), onsets, onsets + step)
        return delay_weights(events, clock, [4], resampler)[0].toarray(), onsets + step / 2

    for resampler in ("lanczos", "overlap"):
        found, middles = weights(0.1, resampler)
        assert np.average(middles, weights=found[20]) == pytest.approx(40 - 4, abs=0.01)
    np.testing.assert_array_equal(weights(2.0, "overlap")[0], np.eye(40, k=-2))
