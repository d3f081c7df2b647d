"""The views of a study with every kind of claim, against SciPy and against arrays in memory."""

import duckdb
import numpy as np
import polars as pl
import pytest
from scipy import stats as scipy_stats
from scipy.spatial.distance import pdist

import alignbase
from tests.compute.analyses.claims.made_up import ANIMATE, ITEMS, MODELS, REGIONS
from tests.compute.stats.rsa.test_controls import plain_partial

OPTIONS = {"bootstrap": 60}


def mean_rdm(people, distance="cosine"):
    return np.mean([pdist(each, distance) for each in people], axis=0)


def scores_of(layers, people, distance="cosine"):
    return [scipy_stats.spearmanr(pdist(each, distance), mean_rdm(people, distance))[0] for each in layers]


def holm(p):
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(np.asarray(p)[order] * np.arange(len(p), 0, -1))
    return corrected.clip(max=1)


def arrays(name):
    return alignbase.as_embeddings((MODELS | REGIONS)[name], ITEMS)


def test_a_subset_scores_its_items_and_its_participants(results):
    rows = results.query("layers", model="deep", target="animals")
    people = np.delete(REGIONS["IT"], 1, axis=0)[:, ANIMATE == 1]
    assert rows["rho"].to_list() == pytest.approx(scores_of(MODELS["deep"][:, ANIMATE == 1], people))
    target = results.query("targets", target="animals").select(
        "n_participants", "subset", "n_excluded", "left_out"
    )
    assert (rows["n_items"][0], target.row(0)) == (15, (5, "animate = 1", 1, None))
    assert "constant" in results.query("layers", model="Animacy", target="animals")["reason"].item()


def test_all_three_p_are_corrected_and_equal_a_run_that_resamples_one_kind(results):
    rows = results.query("compare", study="claims", target="IT")
    for name in ("p", "p_items", "p_participants"):
        raw = rows[f"{name}_uncorrected"]
        np.testing.assert_allclose(rows[name], holm(raw))
        fdr = results.query("compare", study="claims", target="IT", correction="fdr")[name]
        np.testing.assert_allclose(fdr, scipy_stats.false_discovery_control(raw))
    (pair,) = rows.filter(model_a="deep", model_b="poor").to_dicts()
    for over, name in (("both", "p"), ("items", "p_items"), ("participants", "p_participants")):
        alone = alignbase.compare(arrays("deep"), arrays("poor"), arrays("IT"), resample=over, **OPTIONS)
        assert alone["p"].item() == pytest.approx(pair[f"{name}_uncorrected"], rel=1e-3)


def test_leaders_are_those_that_no_rival_is_ahead_of(results):
    rows = results.query("compare", study="claims", target="IT").to_dicts()
    for leader in results.query("leaders", target="IT").to_dicts():
        ahead = [
            (
                row["model_b"] if row["model_a"] == leader["model"] else row["model_a"],
                row["p_uncorrected"] / 2,
            )
            for row in rows
            if leader["model"] == row["model_a" if row["adjusted_difference"] < 0 else "model_b"]
        ]
        beaten_by = {rival for rival, p in ahead if p < 0.05 / 3}
        assert set(filter(None, (leader["beaten_by"] or "").split(", "))) == beaten_by
        assert leader["could_be_best"] == (not beaten_by)
    verdicts = dict(results.query("leaders", target="IT").select("model", "could_be_best").rows())
    assert (verdicts["deep"], verdicts["poor"]) == (True, False)


def test_contrasts_find_what_was_planted_and_are_corrected_among_themselves(results):
    rows = results.query("contrasts")
    depth, tags, layers, subset = rows.to_dicts()
    np.testing.assert_allclose(rows["p"], holm(rows["p_uncorrected"]))
    on_it = {name: max(scores_of(each, REGIONS["IT"])) for name, each in MODELS.items()}
    assert (tags["value_a"], tags["value_b"]) == pytest.approx(
        ((on_it["deep"] + on_it["loud"]) / 2, on_it["poor"])
    )
    assert [layers["value_b"], layers["value_a"]] == pytest.approx(
        scores_of(MODELS["deep"][::2], REGIONS["V1"])
    )
    assert depth["significant"] and depth["ci_low"] > 0 and layers["significant"] and layers["ci_high"] < 0
    assert (depth["paired_participants"], subset["paired_participants"], subset["n_items"]) == (6, 5, 15)


def test_controlled_scores_equal_a_plain_regression_and_spare_a_model_itself(results):
    rows, animacy = results.query("controlled-scores"), pdist(ANIMATE[:, None])
    everything = "Animacy, V1, deep (layer 3)"
    held = {
        "Animacy": [animacy],
        everything: [animacy, mean_rdm(REGIONS["V1"]), pdist(MODELS["deep"][2], "cosine")],
    }
    for name, controls in held.items():
        expected = [
            plain_partial(pdist(each, "cosine"), mean_rdm(REGIONS["IT"]), controls) for each in MODELS["poor"]
        ]
        assert rows.filter(model="poor", controls=name)["rho"].to_list() == pytest.approx(expected)
    assert rows.filter(model="Animacy")["controls"].to_list() == ["V1, deep (layer 3)"]
    assert "explain all" in rows.filter(model="deep", controls=everything, layer=3)["reason"].item()
    controls = [alignbase.as_rdms(animacy, ITEMS)]
    in_memory = alignbase.score(
        arrays("deep"), arrays("IT"), controls=controls, permutations=0, **OPTIONS
    ).controlled
    np.testing.assert_allclose(in_memory["p"], rows.filter(model="deep", controls="Animacy")["p"])


def test_a_partition_equals_the_one_in_memory(results):
    rows = results.query("variance-partitions")
    models = {
        "deep": arrays("deep"),
        "Animacy": alignbase.as_rdms(pdist(ANIMATE[:, None]), ITEMS),
        "poor": arrays("poor"),
    }
    expected = alignbase.partition_variance(models, arrays("IT"), **OPTIONS)
    assert rows["part"].equals(expected["part"])
    np.testing.assert_allclose(
        rows.select("variance", "ci_low"), expected.select("variance", "ci_low"), atol=1e-9
    )
    assert rows["ci_low"][0] > 0 > rows["ci_low"][2]


def test_each_variant_equals_scipy_and_the_leader_changes(results):
    rows = results.query("robustness", target="IT")
    for row in rows.filter(pl.col("model") != "Animacy").to_dicts():
        sides = MODELS[row["model"]], REGIONS["IT"]
        sides = [scipy_stats.zscore(each, axis=1) if row["standardize"] else each for each in sides]
        assert row["rho"] == pytest.approx(max(scores_of(*sides, row["distance"])))
    assert dict(rows.filter(rank=1).select("variant", "model").rows()) == {
        "cosine, as is": "deep",
        "cosine, z-scored": "loud",
        "euclidean, as is": "deep",
        "euclidean, z-scored": "loud",
    }
    columns = "model", "layer", "rho", "ci_low", "p"
    assert (
        rows.filter(variant="cosine, as is")
        .select(columns)
        .equals(results.query("best-layer", study="claims", target="IT").select(columns))
    )


def test_conclusions_say_in_which_variants_they_hold(results):
    rows = results.query("conclusions").filter(pl.col("target").fill_null("IT") == "IT")
    found = {row["conclusion"]: row for row in rows.to_dicts()}
    assert (found["deep scores highest"]["n_holding"], found["deep scores highest"]["fails_in"]) == (
        2,
        "cosine, z-scored; euclidean, z-scored",
    )
    robust = {name for name, row in found.items() if row["holds_in_all"]}
    assert {"IT is deeper <b>", "Late layers fit V1 (reversed)", "deep is related to the target"} <= robust
    assert 0 < found["loud beats poor"]["n_holding"] <= 2
    assert not {"poor scores highest", "Late layers fit V1", "poor beats deep", "deep beats deep"} & set(
        found
    )


def test_a_plan_for_the_resolvable_difference_is_the_study_itself(claims, results):
    filters = "--target", "IT", "--model", "deep", "--model", "poor"
    (now,) = results.query("planning", target="IT").filter(comparison="deep against poor")["resolvable"]
    (plan,) = claims.rows("plan", "--difference", now * 1.0001, *filters)
    assert (plan["items"], plan["participants"], plan["power_now"]) == (30, 6, pytest.approx(0.8, abs=1e-3))
    assert results.plan(now / 2, target="IT", model=["deep", "poor"])["participants"].item() > 12
    assert "must be above 0" in claims.fails("plan", "--difference", 0)


@pytest.mark.parametrize(
    "name", ["leaders", "contrasts", "controlled-scores", "variance-partitions", "robustness", "planning"]
)
def test_lineage_reaches_the_files(claims, name):
    traced = claims("lineage", name, "--study", "claims", "--format", "csv").stdout
    assert "deep.npz" in traced and "sub-01_IT.npz" in traced


def test_the_quality_checks_catch_damage(lab):
    with duckdb.connect(lab.warehouse.path) as connection:
        connection.execute("DELETE FROM controlled_layers WHERE layer = 2")
        connection.execute("DELETE FROM variance_parts WHERE position = 1")
        connection.execute("DELETE FROM variant_scores WHERE model = 'Animacy' AND standardize")
        connection.execute("UPDATE planned_contrasts SET p = 0.5")
    message = lab.fails("validate")
    checks = "controls_cover_layers", "partitions_are_whole", "variants_cover_models", "intervals_match_tests"
    assert [check for check in checks if check not in message] == []
