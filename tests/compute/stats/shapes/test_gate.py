"""The gate's rules and error rate, and the recovery of planted structure in six encoders."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

from alignbase.compute.stats.shapes.analysis import analyse
from alignbase.compute.stats.shapes.category import (
    AuditOptions,
    Category,
    EncoderEmbeddings,
    measure_category,
)
from alignbase.compute.stats.shapes.gate import add_substitutes, add_verdicts
from alignbase.ingest.tables.vocabulary import read_vocabulary
from tests.compute.analyses.shapes.planted import TIER_STRENGTH, PlantedWorld, planted_substitutes

SIX = {name: 110 + 4 * number for number, name in enumerate("ABCDEF")}
VOCABULARY = read_vocabulary(None, ["chair", "lamp", "table"])


def axes(rows, category="chair"):
    frame = pl.DataFrame(rows, schema=["axis", "tier", "rho", "ci_low"], orient="row")
    return frame.with_columns(
        category=pl.lit(category), prompt=pl.lit("bipolar"), reason=pl.lit(None, pl.String)
    )


def controls(values, margin=0.05):
    return [
        (f"control {n}", "irrelevant", float(value), float(value) - margin) for n, value in enumerate(values)
    ]


def figures(tables, analysis):
    rows = tables["audit_summaries"].filter(analysis=analysis).iter_rows(named=True)
    return {(row["subject"], row["statistic"]): row["reason"] or row["value"] for row in rows}


@pytest.mark.parametrize(
    ("rho", "low", "p", "gate", "paper"),
    [
        (0.50, 0.40, 1 / 21, "expose", "expose"),
        (0.38, 0.30, 2 / 21, "provisional", "expose"),  # level with the highest control
        (0.25, 0.20, 8 / 21, "provisional", "expose"),
        (0.50, 0.10, 1 / 21, "provisional", "provisional"),
        (0.15, 0.10, 13 / 21, "withhold", "withhold"),
    ],
)
def test_both_rules(rho, low, p, gate, paper):
    row = add_verdicts(axes([("a-b", "affective", rho, low), *controls(np.arange(20) / 50)])).row(
        0, named=True
    )
    assert (row["gate"], row["gate_paper"]) == (gate, paper)
    assert [row[name] for name in ("p", "null_median", "null_mean", "null_max")] == pytest.approx(
        [p, 0.19, 0.19, 0.38]
    )


def test_disagreement_is_never_exposed_even_among_worse_controls():
    assert (
        add_verdicts(axes([("a-b", "affective", -0.1, -0.2), *controls([-0.5] * 20)]))["gate"][0]
        == "withhold"
    )


def test_the_default_null_is_the_categorys_and_the_papers_is_the_studys():
    rows = [("a-b", "affective", 0.3, 0.25)]
    judged = add_verdicts(
        pl.concat([axes(rows + controls([0.1] * 20)), axes(rows + controls([0.7] * 20), "lamp")])
    )
    assert judged.filter(axis="a-b").select("gate", "gate_paper").rows() == [
        ("expose", "withhold"),
        ("withhold", "withhold"),
    ]


def test_too_few_controls_give_a_reason_and_no_verdict():
    row = add_verdicts(axes([("a-b", "affective", 0.9, 0.8), *controls([0.1] * 18)])).row(0, named=True)
    assert (row["gate"], row["reason"]) == (None, "too few irrelevant pairs: 18, and a verdict needs 19")


def test_fresh_axes_that_are_just_like_the_controls_are_rarely_exposed():
    rng, frames = np.random.default_rng(0), []
    for category in range(1000):
        *null, fresh = rng.uniform(0, 0.3) + rng.gamma(2, 0.05, 21)  # skewed, and differing by category
        frames.append(axes([("a-b", "affective", fresh, fresh - 0.03), *controls(null, 0.03)], str(category)))
    judged = (
        add_verdicts(pl.concat(frames))
        .group_by("tier")
        .agg((pl.col("gate", "gate_paper") == "expose").mean())
    )
    rates = judged.rows_by_key("tier", unique=True)
    assert 0.03 < rates["affective"][0] < 0.065 and rates["irrelevant"][0] <= 0.05
    assert rates["affective"][1] > 0.25


@pytest.mark.parametrize(
    ("near", "far", "expected"),
    [
        ((0.5, 0.6), (0, 0), ("near", 0.5, 0.6)),
        ((-0.5, -0.6), (0, 0), ("near", -0.5, -0.6)),
        ((0.5, 0.6), (0.3, 0.7), ("far", 0.3, 0.7)),
        ((0.5, -0.6), (0, 0), None),  # the meaning points one way and the order the other
        ((0.5, 0.4), (0, 0), None),  # a control orders the objects as much like another candidate
        ((0.2, 0.6), (0, 0), None),  # or is as close to it
        ((0.5, 0.1), (0.1, 0.6), None),
    ],
)
def test_a_substitute_is_exposed_close_in_meaning_and_orders_alike(near, far, expected):
    rows = [(name, "affective", 0.0, -0.1) for name in ("weak", "also weak")]
    rows += [(name, "affective", 0.8, 0.7) for name in ("near", "far")]
    similarity = np.zeros((2, 24, 24))
    similarity[:, 0, 1:4] = np.transpose([(0.9, 0.9), near, far])
    similarity[:, 2, 3], similarity[:, 4, 3] = 0.9, (-0.2, -0.4)
    suggested = add_substitutes(
        add_verdicts(axes(rows + controls([0.1] * 20))), {"chair": similarity + similarity.swapaxes(1, 2)}
    )
    found = suggested.drop_nulls("substitute").select(
        "axis", "substitute", "substitute_cosine", "substitute_rho"
    )
    assert found.rows() == ([("weak", *expected)] if expected else [])


@pytest.mark.parametrize("directions", [2, 20])
def test_substitutes_are_rarely_offered_by_chance_however_few_ways_objects_vary(directions):
    rows = planted_substitutes(40, objects=40, directions=directions, alike=0.5)
    for kind in ("random", "unrelated"):
        assert rows.filter(kind=kind).height > 150 and rows.filter(kind=kind)["offered"].mean() <= 0.06
    assert not rows.filter(kind="opposite")["planted"].any()


def test_true_substitutes_are_found_with_their_poles():
    rows = planted_substitutes(40, objects=40, directions=20, alike=0.55)
    for kind, sign in (("same", 1), ("swapped", -1)):
        assert rows.filter(kind=kind)["planted"].mean() > 0.8
        assert (sign * rows.filter(kind=kind, planted=True)["substitute_rho"] > 0).all()


def test_the_order_of_two_axes_is_compared_as_scipy_does():
    chair = PlantedWorld(VOCABULARY, SIX).category("chair", 30)
    measured = measure_category(chair, VOCABULARY, AuditOptions(bootstrap=0))
    scores = measured.frames["projections"]
    each = [
        spearmanr(part.pivot("axis", index="object", values="score").drop("object").to_numpy()).statistic
        for part in scores.partition_by("encoder")
    ]
    shown = scores["axis"].n_unique()
    np.testing.assert_allclose(measured.similarity[1, :shown, :shown], np.mean(each, axis=0), atol=1e-12)


def test_planted_structure_in_six_encoders_is_recovered():
    def strength(category, axis, encoder):
        if (category, axis.name) == ("lamp", "luxurious-cheap"):
            return 0
        return TIER_STRENGTH[axis.tier] * (0.4 if encoder == "F" else 1) * (0.6 if category == "table" else 1)

    world = PlantedWorld(VOCABULARY, SIX, strength=strength, view_noise=2)
    tables = analyse(
        (world.category(name, 300) for name in VOCABULARY), VOCABULARY, AuditOptions(bootstrap=100)
    )
    bipolar = tables["audit_convergence"].filter(prompt="bipolar")
    assert bipolar.filter(pl.col("gate") != "expose", pl.col("tier") != "irrelevant").select(
        "category", "axis"
    ).rows() == [("lamp", "luxurious-cheap")]

    # Of 15 pairs, 5 include the weak encoder; Spearman's ρ of a bivariate normal is 6/π · asin(r/2).
    planted = np.mean([6 / np.pi * np.arcsin(0.6 * share / 2) for share in [1] * 10 + [0.4**0.5] * 5])
    reliability = figures(tables, "reliability")
    assert reliability["chair", "corrected_convergence"] == pytest.approx(planted, abs=0.03)
    assert reliability["chair", "convergence"] < planted - 0.04
    assert reliability["table", "convergence"] < reliability["chair", "convergence"] - 0.1

    assert figures(tables, "tiers")["irrelevant", "convergence"] == pytest.approx(0, abs=0.01)
    assert figures(tables, "tier_tests")["affective vs irrelevant", "common_language"] > 0.95
    assert figures(tables, "specificity")["own vs foreign", "common_language"] == 1
    assert figures(tables, "held_out")["overall", "spearman"] > 0.6
    assert figures(tables, "subspace")["affective", "spearman"] > 0.5
    assert figures(tables, "subspace")["random", "convergence"] == pytest.approx(0, abs=0.02)
    dropped = {
        name: value for (name, _), value in figures(tables, "encoder_pairs").items() if "without" in name
    }
    assert max(dropped, key=dropped.get) == "without F"


@pytest.mark.parametrize(
    ("encoders", "objects", "reason"),
    [
        (2, 3, "too few objects: 3, and a verdict needs 10"),
        (2, 0, "too few objects: 0, and a verdict needs 10"),
        (1, 12, "too few encoders: 1, and agreement needs 2"),
    ],
)
def test_what_is_lacking_is_said_in_place_of_a_number(encoders, objects, reason):
    world = PlantedWorld(VOCABULARY, dict(list(SIX.items())[:encoders]))
    tables = analyse(
        [world.category(name, objects) for name in VOCABULARY], VOCABULARY, AuditOptions(bootstrap=10)
    )
    assert tables["audit_convergence"].select("rho", "gate", "gate_paper", "reason").unique().rows() == [
        (None, None, None, reason)
    ]
    assert figures(tables, "tier_tests")["affective vs irrelevant", "common_language"] == reason
    assert figures(tables, "held_out")["overall", "spearman"].startswith(f"too few encoders: {encoders}")
    for frame in tables.values():
        assert not any(frame[name].is_nan().any() for name, kind in frame.schema.items() if kind.is_float())


def test_a_small_category_does_not_change_the_others():
    world = PlantedWorld(VOCABULARY, {"A": 110, "B": 110})
    chair, lamp, table = (
        world.category(name, size) for name, size in zip(VOCABULARY, (30, 3, 3), strict=True)
    )
    together = analyse([lamp, table, chair], VOCABULARY, AuditOptions(bootstrap=50))["audit_convergence"]
    alone = analyse([chair], {"chair": VOCABULARY["chair"]}, AuditOptions(bootstrap=50))["audit_convergence"]
    columns = ["axis", "rho", "ci_low", "gate", "gate_paper"]
    assert together.filter(category="chair").select(columns).equals(alone.select(columns))


def test_poles_that_an_encoder_cannot_tell_apart_give_no_score():
    vocabulary = {"chair": VOCABULARY["chair"]}
    chair = PlantedWorld(vocabulary, {"A": 110, "B": 110}).category("chair", 20)
    texts = chair.encoders["B"].texts
    blind = replace(chair.encoders["B"], texts=texts | {"plush": texts["rigid"] + 1e-7})
    tables = analyse(
        [replace(chair, encoders=chair.encoders | {"B": blind})], vocabulary, AuditOptions(bootstrap=10)
    )
    unscored = tables["audit_convergence"].filter(pl.col("rho").is_null()).select("axis", "prompt", "reason")
    assert unscored.rows() == [("plush-rigid", "bipolar", "every object has the same score in B")]


def test_one_view_gives_convergence_but_no_reliability_and_names_cannot_clash_with_aggregates():
    vocabulary = read_vocabulary(None, ["mean"])
    found = PlantedWorld(vocabulary, {"A": 110, "B": 110}).category("mean", 20)
    encoders = {
        name: EncoderEmbeddings(encoded.views[:, :1], encoded.texts)
        for name, encoded in found.encoders.items()
    }
    tables = analyse([Category("mean", found.objects, encoders)], vocabulary, AuditOptions(bootstrap=10))
    reliability = figures(tables, "reliability")
    assert reliability["mean", "split_half"] == "too few views: reliability needs 2"
    assert reliability["'mean'", "convergence"] == reliability["mean", "convergence"] > 0.2
