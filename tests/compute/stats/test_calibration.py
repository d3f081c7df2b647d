"""A small, seeded run of benchmarks/calibration.py."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import binom

from alignbase.compute import stats
from benchmarks import calibration
from benchmarks.simulation import (
    claims,
    designs,
    encoding,
    fitted,
    judgements,
    missing_pairs,
    raters,
    recordings,
    scores,
    sparse_claims,
    stories,
    surfaces,
    triplet_claims,
    unique_variance,
)
from benchmarks.simulation.experiments import Truth

pytestmark = pytest.mark.slow


def rates(scenario, studies, **options):
    return calibration.rejection_rates(scenario, studies, draws=99, **options)


def most(studies):
    """A test that is exactly right stays at or under this in 99 of 100 such runs."""
    return binom.ppf(0.99, studies, calibration.ALPHA) / studies


def too_often(found, studies):
    checked = ((test, method, rate) for test, by in found.items() for method, rate in by.items())
    return [each for each in checked if each[1] in calibration.CHECKED and each[2] > most(studies)]


@pytest.mark.parametrize(
    ("scenario", "misleading"),
    [
        (scores.no_effect, [("score", "paper"), ("best layer", "paper")]),
        (scores.equally_good, [("1 layer against 1", "paper"), ("12 layers against 1", "percentile")]),
        (scores.participants_differ, [("1 layer against 1", "paper")]),
        (scores.missing_pairs, [("score", "paper")]),
    ],
)
def test_default_tests_hold_their_level_where_simpler_ones_do_not(scenario, misleading):
    found = rates(scenario, 80)
    assert too_often(found, 80) == []
    assert all(found[test][method] > most(80) for test, method in misleading)


@pytest.mark.parametrize(
    ("scenario", "options"),
    [
        (scores.through_counterpart, {}),
        (scores.partial_coverage, {}),
        (scores.equal_peaks, {"n_participants": 5}),
        (scores.equal_on_these_items, {}),
        (scores.deep_against_flat, {"measure": "procrustes"}),
        (claims.equal_targets, {}),
        (claims.nothing_beyond_controls, {}),
        (claims.part_coverage, {}),
        (judgements.sparse_pairs, {"n_items": 60, "n_participants": 1}),
        (judgements.few_triplets, {}),
        (judgements.rated_axes, {}),
        (triplet_claims.few_triplets_with_controls, {}),
        (triplet_claims.many_triplets_with_controls, {}),
        (triplet_claims.few_triplet_contrasts, {}),
        (sparse_claims.sparse_contrasts, {"n_items": 60, "n_participants": 1}),
        (sparse_claims.sparse_controls, {"n_items": 60, "n_participants": 1}),
        (recordings.searchlight_no_effect, calibration.SMALL),
        (recordings.time_no_effect, calibration.SMALL),
        (encoding.encoding_no_effect, {"n_participants": 4}),
        (encoding.encoding_fixed_split, {"n_participants": 4}),
        (encoding.encoding_equally_good, {"n_participants": 4}),
    ],
)
def test_other_tests_hold_their_level_and_intervals_cover_the_truth(scenario, options):
    assert too_often(rates(scenario, 25, **options), 25) == []


@pytest.mark.parametrize("kind", ["triplets", "pairs"])
def test_raters_tastes_mislead_the_test_over_items_alone_and_a_crowd_keeps_its_power(kind):
    scenarios = {scenario.__name__: scenario for scenario in (*raters.NULLS, *raters.POWERS)}
    found = rates(scenarios[f"{kind}_3_raters_strong"], 30)
    assert too_often(found, 30) == [] and found["1 layer against 1"]["(items)"] > most(30)
    assert rates(scenarios[f"{kind}_crowd_power"], 20)["the better model"]["default"] > 0.4


@pytest.mark.parametrize("name", ["most_pairs_lacking", "uneven_searchlight", "time_sparse_model"])
def test_missing_pairs_leave_tests_their_level_and_their_power(name):
    null, size = missing_pairs.SIZED[name]
    assert too_often(rates(null, 25, **size), 25) == []
    effect, size = missing_pairs.SIZED[f"{name}_power"]
    assert next(iter(rates(effect, 20, **size).values()))["default"] > 0.3


def test_default_tests_find_real_effects():
    found = rates(scores.power, 40)
    clear = ["score", "best layer", "any layer against the best", "partial score", "score against none left"]
    clear += [f"good against poor, {layers} each" for layers in (1, 12)]
    assert {test: found[test]["default"] for test in clear if found[test]["default"] < 0.6} == {}
    assert found["good against fair, 12 each"]["default"] >= binom.ppf(0.01, 40, calibration.LEAST_POWER) / 40


def test_contrasts_and_controls_find_real_effects():
    assert {
        test: by["default"] for test, by in rates(claims.power_of_claims, 10).items() if by["default"] < 0.6
    } == {}


@pytest.mark.parametrize(
    ("scenario", "options"), [(judgements.sparse_power, calibration.WORDS), (judgements.triplet_power, {})]
)
def test_sparse_pairs_and_triplets_tell_a_good_model_from_a_fair_one(scenario, options):
    assert rates(scenario, 8, **options)["good against fair"]["default"] > 0.6


@pytest.mark.parametrize(
    ("scenario", "options"),
    [(triplet_claims.triplet_claims_power, {}), (sparse_claims.sparse_claims_power, calibration.PAIR_LIST)],
)
def test_contrasts_and_controls_find_real_effects_in_triplets_and_sparse_pairs(scenario, options):
    found = rates(scenario, 8, **options)
    assert {test: by["default"] for test, by in found.items() if by["default"] < 0.6} == {}


def test_a_planned_study_has_the_power_that_its_pilot_lacked():
    found = rates(claims.planned_power, 12)
    assert found["the pilot"]["default"] < 0.6 < found["more items and participants"]["default"]


def test_related_items_mislead_an_encoding_model_unless_they_are_grouped():
    found = rates(encoding.encoding_related_items, 40, n_participants=4)
    assert too_often(found, 40) == [] and abs(found["a layer"]["mean"]) < 0.05
    assert found["a layer, without `groups`"]["(ungrouped)"] > 0.9


def test_encoding_models_find_real_effects():
    found = rates(encoding.encoding_power, 8, n_items=120, n_participants=6)
    assert {test: by["default"] for test, by in found.items() if by["default"] < 0.5} == {}


def test_crossnobis_averages_zero_unless_the_noise_is_of_the_runs_multiplied():
    means = {test: by["mean"] for test, by in rates(recordings.crossnobis_no_signal, 100).items()}
    assert means.pop("shrinkage noise, from all runs") > 0.1
    assert max(map(abs, means.values())) < 0.03


@pytest.mark.parametrize("scenario", [recordings.searchlight_power, recordings.time_power])
def test_planted_effects_are_found_in_their_place_and_time(scenario):
    assert {test: by["default"] for test, by in rates(scenario, 8).items() if by["default"] < 0.5} == {}


def test_close_copies_of_a_control_are_not_found_beyond_it():
    found = rates(recordings.close_controls, 100, n_items=24)
    assert found["nothing beyond the control"]["default"] <= 0.07
    assert found["a signal beyond it"]["power"] > 0.9


@pytest.mark.parametrize(
    "name", ["nested_runs_strong", "unequal_counts_cosine", "rows_drifting", "passages_strong"]
)
def test_designs_hold_their_level_where_independent_items_do_not(name):
    assert too_often(rates(designs.NULLS[name], 30), 30) == []
    make, _ = designs.EXPERIMENTS[name]
    assert rates(partial(designs.as_independent, make), 10)["RSA"]["independent"] > 0.5


def test_a_design_keeps_the_power_to_find_a_true_effect():
    make, effect = designs.EXPERIMENTS["passages"]
    for seed in range(5):
        made = make(np.random.default_rng(seed), Truth(2 * effect))
        (scores,) = designs.Analysed(made, stats.Resampling(99, 0, seed)).scores(1)
        assert stats.score_tables(scores)["best_layers"]["p"][0] < 0.05


def test_smooth_features_do_not_predict_a_story_unless_it_follows_them():
    assert too_often(rates(stories.NULLS["story"], 30), 30) == []
    assert too_often(rates(stories.NULLS["story_equally_good"], 12), 12) == []
    assert rates(stories.POWERS["story_power"], 5)["a layer"]["default"] == 1


@pytest.mark.parametrize("name", surfaces.NULLS)
def test_vertices_and_regions_hold_their_family_wise_level_and_find_an_effect(name):
    null, size = surfaces.NULLS[name]
    assert too_often(rates(null, 15, **size), 15) == []
    effect, size = surfaces.POWERS[f"{name}_power"]
    assert next(iter(rates(effect, 8, **size).values()))["default"] > 0.3


@pytest.mark.parametrize(
    ("simulations", "null", "power"),
    [
        (fitted, "fitted_rsa_null", "fitted_rsa_power"),
        (fitted, "decoding_groups", "decoding_power"),
        (fitted, "transfer_from_noise", "transfer_power"),
        (fitted, "across_runs_null", "across_runs_power"),
        (unique_variance, "unique_redundant", "unique_power_120_items"),
    ],
)
def test_fits_hold_their_level_and_find_an_effect(simulations, null, power):
    scenario, size = simulations.NULLS[null]
    assert too_often(rates(scenario, 10, **size), 10) == []
    scenario, size = simulations.POWERS[power]
    assert min(by["default"] for by in rates(scenario, 3, **size).values()) > 0.3


def test_a_transfer_of_one_feature_is_always_found():
    scenario, size = fitted.POWERS["transfer_of_one_feature"]
    assert rates(scenario, 12, **size)["encoding"]["default"] == 1
