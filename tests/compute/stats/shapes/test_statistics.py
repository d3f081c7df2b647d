"""Every statistic against a plain SciPy version, written with loops, on three made-up encoders."""

from collections import defaultdict
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cosine

from alignbase.compute.stats.shapes import agreement, geometry
from alignbase.compute.stats.shapes.analysis import analyse
from alignbase.compute.stats.shapes.category import AuditOptions, random_generator
from alignbase.ingest.tables.vocabulary import PROMPTS, TIERS, read_vocabulary
from tests.compute.analyses.shapes.planted import PlantedWorld

ENCODERS = ["one", "two", "three"]
PAIRS = list(combinations(ENCODERS, 2))
VOCABULARY = read_vocabulary(None, ["chair", "lamp", "sofa", "table"])
OPTIONS = AuditOptions(seed=3, bootstrap=40, components=5)
WORLD = PlantedWorld(VOCABULARY, dict(zip(ENCODERS, (110, 120, 130), strict=True)), view_noise=3)
CATEGORIES = {
    name: WORLD.category(name, size) for name, size in zip(VOCABULARY, (61, 57, 59, 140), strict=True)
}
INSTANCES = [(name, axis) for name, axes in VOCABULARY.items() for axis in axes]
close = lambda value: pytest.approx(value, abs=1e-9)  # noqa: E731


@pytest.fixture(scope="module")
def tables():
    return analyse(CATEGORIES.values(), VOCABULARY, OPTIONS)


def unit(vector):
    return vector / np.linalg.norm(vector)


def spearman(x, y):
    return stats.spearmanr(x, y).statistic


@cache
def objects(name, encoder, views=tuple(range(8))):
    embedded = CATEGORIES[name].encoders[encoder].views.astype(float)
    return np.array([unit(np.mean([unit(row[view]) for view in views], axis=0)) for row in embedded])


@cache
def direction(name, axis, encoder, prompt="bipolar"):
    texts = WORLD.texts[encoder]
    if isinstance(axis, int):
        size = (axis + 1, len(texts["tall"]))
        return unit(random_generator(OPTIONS.seed, "random axes", name, encoder).normal(size=size)[axis])
    if prompt == "single-pole":
        return unit(texts[axis.positive])
    form = f"a {{}} {name}" if prompt == "template" else "{}"
    return unit(unit(texts[form.format(axis.positive)]) - unit(texts[form.format(axis.negative)]))


def score(name, axis, encoder, prompt="bipolar"):
    return objects(name, encoder) @ direction(name, axis, encoder, prompt)


@cache
def pair_rho(name, axis, pair, prompt="bipolar"):
    return spearman(*(score(name, axis, encoder, prompt) for encoder in pair))


def rho(name, axis, prompt="bipolar", pairs=PAIRS):
    return np.mean([pair_rho(name, axis, pair, prompt) for pair in pairs])


@cache
def draws(name, axis, prompt="bipolar"):
    size = len(CATEGORIES[name].objects)
    counts = random_generator(OPTIONS.seed, "bootstrap", name).multinomial(
        size, [1 / size] * size, OPTIONS.bootstrap
    )
    scores = np.column_stack([score(name, axis, encoder, prompt) for encoder in ENCODERS])
    return [spearman(np.repeat(scores, row, axis=0), None)[np.triu_indices(3, 1)].mean() for row in counts]


@cache
def split_half(name, axis, encoder):
    halves = ((0, 2, 4, 6), (1, 3, 5, 7))
    return spearman(*(objects(name, encoder, half) @ direction(name, axis, encoder) for half in halves))


def reliabilities(name, axis):
    return {e: 2 * r / (1 + r) if (r := split_half(name, axis, e)) > 0 else 0 for e in ENCODERS}


def reliability(name, axis):
    return np.mean(list(reliabilities(name, axis).values()))


def corrected(name, axis):
    r = reliabilities(name, axis)
    usable = [pair_rho(name, axis, (a, b)) / np.sqrt(r[a] * r[b]) for a, b in PAIRS if r[a] and r[b]]
    return np.mean(usable) if usable else None


@cache
def principal(name, encoder):
    _, singular, components = np.linalg.svd(objects(name, encoder) - objects(name, encoder).mean(axis=0))
    return (singular**2 / (singular**2).sum())[:5], components[:5]


def alignment(name, axis):
    parts = [(*principal(name, e), direction(name, axis, e)) for e in ENCODERS]
    return np.mean([ratios @ (components @ vector) ** 2 for ratios, components, vector in parts])


def spread(name, axis):
    return np.mean([score(name, axis, encoder).std() for encoder in ENCODERS])


def of(tier, category=None):
    if tier == "random":
        return [
            (name, n)
            for name in VOCABULARY
            if category in (None, name)
            for n in range(len(of("affective", name)))
        ]
    return [
        (name, axis) for name, axis in INSTANCES if tier in (None, axis.tier) and category in (None, name)
    ]


def each(function, instances, **options):
    return [function(*instance, **options) for instance in instances]


def mean(values):
    return np.mean([value for value in values if value is not None])


def correlated(x, y):
    return dict(zip(("spearman", "p"), stats.spearmanr(np.round(x, 12), np.round(y, 12)), strict=True))


def mann_whitney(higher, lower):
    first, second = each(rho, higher), each(rho, lower)
    wins = np.mean([(a > b) + (a == b) / 2 for a, b in product(first, second)])
    return {"common_language": wins, "p": stats.mannwhitneyu(first, second, alternative="greater").pvalue}


def expect_tiers():
    for tier in TIERS:
        means = {
            "convergence": mean(each(rho, of(tier))),
            "corrected_convergence": mean(each(corrected, of(tier))),
        }
        yield tier, means | {"instances": len(of(tier))}


def expect_tier_tests():
    for higher, lower in (
        ("affective", "irrelevant"),
        ("geometric", "irrelevant"),
        ("geometric", "affective"),
    ):
        ks = stats.ks_2samp(each(rho, of(higher)), each(rho, of(lower)))
        yield f"{higher} vs {lower}", mann_whitney(of(higher), of(lower)) | {"ks": ks[0], "ks_p": ks[1]}


def expect_categories():
    cores, fulls = [], []
    for name in VOCABULARY:
        core = [instance for instance in of("affective", name) if instance[1].shared_core]
        low, high = np.percentile(np.mean(each(draws, core), axis=0), [2.5, 97.5])
        cores.append(mean(each(rho, core)))
        fulls.append(mean(each(rho, of("affective", name))))
        yield (
            name,
            {"shared_core_convergence": cores[-1], "shared_core_ci_low": low, "shared_core_ci_high": high},
        )
        yield name, {f"{tier}_convergence": mean(each(rho, of(tier, name))) for tier in TIERS}
    yield "min", {"full_vocabulary_convergence": min(fulls)}
    yield "max", {"full_vocabulary_convergence": max(fulls)}
    yield "shared core vs full vocabulary", correlated(cores, fulls)


def expect_axes():
    for axis in {axis for _, axis in INSTANCES}:
        values = each(rho, [instance for instance in INSTANCES if instance[1] == axis])
        yield axis.name, {"convergence": mean(values), "instances": len(values)}


def expect_reliability():
    measures = {"split_half": reliability, "convergence": rho, "corrected_convergence": corrected}
    by_category = {
        key: [mean(each(f, of("affective", name))) for name in VOCABULARY] for key, f in measures.items()
    }
    for key, function in measures.items():
        yield from ((name, {key: value}) for name, value in zip(VOCABULARY, by_category[key], strict=True))
        yield "mean", {key: mean(each(function, of("affective")))}
    yield "min", {"corrected_convergence": min(by_category["corrected_convergence"])}
    yield "max", {"corrected_convergence": max(by_category["corrected_convergence"])}
    for name, key in (("raw", "convergence"), ("corrected", "corrected_convergence")):
        yield f"reliability vs {name}", correlated(by_category["split_half"], by_category[key])
        valued = [instance for instance in of("affective") if measures[key](*instance) is not None]
        yield (
            f"reliability vs {name} over axes",
            correlated(each(reliability, valued), each(measures[key], valued)),
        )


def expect_subspace():
    for tier in (*TIERS, "random"):
        yield tier, correlated(each(alignment, of(tier)), each(rho, of(tier)))
        valued = [instance for instance in of(tier) if corrected(*instance) is not None]
        x, y, control = (
            stats.rankdata(each(function, valued)) for function in (alignment, corrected, spread)
        )
        residuals = [ranks - stats.linregress(control, ranks).slope * control for ranks in (x, y)]
        yield (
            tier,
            {"convergence": mean(each(rho, of(tier))), "controlled_spearman": stats.pearsonr(*residuals)[0]},
        )
        within = [spearman(each(alignment, of(tier, name)), each(rho, of(tier, name))) for name in VOCABULARY]
        yield f"{tier} median", {"within_category_spearman": np.median(within)}
    for name in VOCABULARY:
        yield (
            name,
            {
                "within_category_spearman": spearman(
                    each(alignment, of(None, name)), each(rho, of(None, name))
                )
            },
        )


def expect_orthogonality():
    def overlap(first, second, encoder):
        return abs(1 - cosine(direction(*first, encoder), direction(*second, encoder)))

    for encoder in ENCODERS:
        within = [mean(overlap(*p, encoder) for p in combinations(of("affective", n), 2)) for n in VOCABULARY]
        between = [
            mean(overlap(*p, encoder) for p in product(of("geometric", n), of("affective", n)))
            for n in VOCABULARY
        ]
        yield encoder, {"affective_within": mean(within), "affective_geometric": mean(between)}
    for name in VOCABULARY:
        for first, second in product(of("geometric", name), of("affective", name)):
            values = [overlap(first, second, encoder) for encoder in ENCODERS]
            yield (
                f"{first[1].name} vs {second[1].name}",
                {"mean_abs_cosine": mean(values), "max_abs_cosine": max(values)},
            )


def expect_held_out():
    others, held = [], []
    for encoder in ENCODERS:
        others.append(each(rho, INSTANCES, pairs=[pair for pair in PAIRS if encoder not in pair]))
        held.append(each(rho, INSTANCES, pairs=[pair for pair in PAIRS if encoder in pair]))
        yield encoder, correlated(others[-1], held[-1])
    yield "overall", correlated(np.ravel(others), np.ravel(held))


def expect_specificity():
    def abroad(instances):
        return [
            (name, axis)
            for axis in {a for _, a in instances}
            for name in VOCABULARY
            if axis not in VOCABULARY[name]
        ]

    own = [instance for instance in of("affective") if not instance[1].shared_core]
    yield "own", {"convergence": mean(each(rho, own))}
    yield "foreign", {"convergence": mean(each(rho, abroad(own)))}
    yield "own vs foreign", mann_whitney(own, abroad(own))
    for name in VOCABULARY:
        here = [instance for instance in own if instance[0] == name]
        yield (
            name,
            {"own_convergence": mean(each(rho, here)), "foreign_convergence": mean(each(rho, abroad(here)))},
        )
        yield name, mann_whitney(here, abroad(here))


def expect_prompts():
    for prompt in PROMPTS:
        means = {tier: mean(each(rho, of(tier), prompt=prompt)) for tier in TIERS}
        yield prompt, means | {"gap": means["affective"] - means["irrelevant"]}


def expect_encoder_pairs():
    for pair in PAIRS:
        yield " vs ".join(pair), {"affective_agreement": mean(each(rho, of("affective"), pairs=[pair]))}
    for encoder in ENCODERS:
        rest = [pair for pair in PAIRS if encoder not in pair]
        yield f"without {encoder}", {"affective_convergence": mean(each(rho, of("affective"), pairs=rest))}


EXPECTED = {
    name.removeprefix("expect_"): value
    for name, value in dict(globals()).items()
    if name.startswith("expect_")
}


@pytest.mark.parametrize("analysis", EXPECTED)
def test_every_summary_figure(tables, analysis):
    assert set(tables["audit_summaries"]["analysis"]) == set(EXPECTED)
    rows = tables["audit_summaries"].filter(analysis=analysis).select("subject", "statistic", "value").rows()
    expected = {
        (name, key): value for name, figures in EXPECTED[analysis]() for key, value in figures.items()
    }
    assert len(rows) == len(expected)
    assert {(name, key): value for name, key, value in rows} == pytest.approx(expected, rel=1e-7, abs=1e-13)


def test_convergence_and_its_intervals(tables):
    rows = tables["audit_convergence"].rows_by_key(["category", "axis", "prompt"], named=True, unique=True)
    assert len(rows) == 3 * len(INSTANCES)
    for (name, axis), prompt in product(INSTANCES, PROMPTS):
        assert rows[name, axis.name, prompt]["rho"] == close(rho(name, axis, prompt))
    for (name, axis), prompt in product(INSTANCES[::9], PROMPTS):
        row = rows[name, axis.name, prompt]
        assert [row["ci_low"], row["ci_high"]] == close(np.percentile(draws(name, axis, prompt), [2.5, 97.5]))


def test_rows_for_each_axis_encoder_and_pair(tables):
    found = {
        table: tables[f"audit_{table}"].rows_by_key(["category", "axis", *key], named=True, unique=True)
        for table, key in (
            ("diagnostics", []),
            ("reliability", ["encoder"]),
            ("encoder_pairs", ["encoder_a", "encoder_b"]),
        )
    }
    assert tables["audit_reliability"]["split_half"].min() < 0, "the data should reach the rule for r ≤ 0"
    for name, axis in INSTANCES:
        for function in (rho, reliability, corrected, alignment, spread):
            assert found["diagnostics"][name, axis.name][function.__name__] == close(function(name, axis))
        for encoder, pair in zip(ENCODERS, PAIRS, strict=True):
            row = found["reliability"][name, axis.name, encoder]
            assert row["split_half"] == close(split_half(name, axis, encoder))
            assert row["reliability"] == close(reliabilities(name, axis)[encoder])
            assert found["encoder_pairs"][name, axis.name, *pair]["rho"] == close(pair_rho(name, axis, pair))


def test_rows_for_each_object(tables):
    for name, axis in of("affective")[::5] + of("geometric")[::5]:
        places, labels = defaultdict(list), CATEGORIES[name].objects
        for encoder in ENCODERS:
            rows, scores = (
                tables["audit_projections"].filter(category=name, axis=axis.name, encoder=encoder),
                score(name, axis, encoder),
            )
            places[encoder] = np.array([(scores < value).sum() / (len(scores) - 1) for value in scores])
            assert rows["object"].to_list() == labels
            assert rows["score"].to_numpy() == close(scores)
            assert rows["percentile"].to_numpy() == close(100 * places[encoder])
        rows = tables["audit_agreement"].filter(category=name, axis=axis.name)
        assert rows["object"].to_list() == labels
        assert rows["agreement"].to_numpy() == close(
            1 - np.mean([abs(places[a] - places[b]) for a, b in PAIRS], axis=0)
        )


@pytest.mark.filterwarnings("ignore::scipy.stats.ConstantInputWarning")
def test_bootstrap_draws_with_ties_and_degenerate_draws():
    rng = np.random.default_rng(0)
    scores, counts = rng.integers(0, 3, (4, 2, 6)).astype(float), rng.multinomial(6, [1 / 6] * 6, 70)
    expected = [[spearman(*np.repeat(axis, row, axis=1)) for row in counts] for axis in scores]
    assert np.isnan(expected).any()
    np.testing.assert_allclose(agreement.bootstrap_convergence(scores, counts), expected, atol=1e-12)


def test_the_length_of_an_embedding_does_not_matter():
    views = np.random.default_rng(0).normal(size=(5, 8, 16))
    scaled = views * np.random.default_rng(1).uniform(0.1, 30, (5, 8, 1))
    np.testing.assert_allclose(geometry.object_vectors(scaled), geometry.object_vectors(views), atol=1e-12)
