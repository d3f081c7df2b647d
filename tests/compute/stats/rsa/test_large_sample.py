"""Large-sample inference against SciPy, against resampling, and against moving one item."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.spatial.distance import pdist
from scipy.stats import pearsonr, rankdata, spearmanr

from alignbase.compute import stats
from alignbase.compute.stats.numerics.parallel import no_progress
from alignbase.compute.stats.rsa.large_sample import group
from alignbase.compute.stats.rsa.large_sample.influence import CentredRDM, ComparedPairs, centred_ranks
from alignbase.compute.stats.rsa.large_sample.null import RDMParts, null_scores
from alignbase.compute.stats.rsa.pairs import PairIndex
from alignbase.compute.stats.rsa.permutation import permuted_scores
from alignbase.compute.stats.rsa.similarity import PEARSON, SPEARMAN
from alignbase.ingest.arrays.rdms import read_rdms
from alignbase.labelled.arrays import RDMs
from alignbase.studies import BUILT_IN
from benchmarks.calibration import OTHER_SIZES, rejection_rates
from tests.compute.stats.support import ceiling_of, everything_in, layer_scores, scored, sized_design

SIZE = 120
PAIRS = ComparedPairs.of(SIZE)
LARGE = stats.Resampling(200, 100, 0, large_from=4)
RESAMPLED = replace(LARGE, large_from=10**6)
SCIPY = {"spearman": spearmanr, "pearson": pearsonr}
SIMILARITIES = {"spearman": SPEARMAN, "pearson": PEARSON}


def made_up(count, noise, seed, axis="layer"):
    signal, random = np.random.default_rng(0).normal(size=(SIZE, 4)), np.random.default_rng(seed)
    values = np.array([pdist(signal + noise * random.normal(size=signal.shape)) for _ in range(count)])
    return RDMs(list(map(str, range(SIZE))), list(map(str, range(count))), values, axis)


@pytest.mark.parametrize("measure", SCIPY)
def test_scores_and_ceilings_are_exact_and_each_layer_without_one_says_why(measure):
    model, people = made_up(4, 1, 1), made_up(5, 1, 2, "participant")
    model.values[1], model.values[2], model.values[3], people.values[4] = (
        model.values[1].round(),
        1,
        np.nan,
        3,
    )
    large, resampled = (scored(model, people, measure, x) for x in (LARGE, RESAMPLED))
    expected = [SCIPY[measure](row, people.values.mean(axis=0)).statistic for row in model.values[:2]]
    assert large["scores"]["score"][:2].to_list() == pytest.approx(expected, abs=1e-7)
    exact = ["score", "baseline", "participant_mean", "n_pairs", "reason"]
    assert_frame_equal(large["scores"][exact], resampled["scores"][exact], abs_tol=1e-7)
    assert_frame_equal(large["participant_scores"], resampled["participant_scores"], abs_tol=1e-7)
    assert large["best_layers"]["large_sample"][0] and "large_sample" not in resampled["best_layers"]
    assert large["best_layers"]["held_out"][0] == pytest.approx(
        resampled["best_layers"]["held_out"][0], abs=0.015
    )
    assert_frame_equal(
        *(ceiling_of(people, measure, x) for x in (LARGE, RESAMPLED)),
        abs_tol=1e-7,
        check_dtypes=False,
    )


@pytest.mark.parametrize(("measure", "decimals"), [("spearman", 9), ("spearman", 0), ("pearson", 9)])
def test_an_items_influence_is_the_change_from_counting_it_twice_and_not_at_all(measure, decimals):
    a, b = made_up(2, 1, 1).values.round(decimals)
    similarity = SIMILARITIES[measure]
    _, influence = CentredRDM.of(similarity, a, PAIRS).correlation(CentredRDM.of(similarity, b, PAIRS))
    first, second = np.triu_indices(SIZE, 1)
    for item in range(8):
        has = (first == item) | (second == item)
        twice, never = (SCIPY[measure](a.repeat(n), b.repeat(n)).statistic for n in (1 + has, 1 - has))
        assert influence[item] == pytest.approx((twice - never) / 2, abs=0.02 * influence.std())


def test_ranks_are_exact_where_an_outlier_rounds_all_else_together():
    values = np.random.default_rng(0).normal(size=1000).round(2)
    for outlier in (0, 1e15, -1e300):
        values[0] = outlier
        assert centred_ranks(values) * 1000 + 500.5 == pytest.approx(rankdata(values), abs=1e-3)


@pytest.mark.parametrize("share", [0.5, 0.45, 0.1, None])
def test_the_null_has_the_tail_of_real_permutations(share):
    random = np.random.default_rng(0)
    means = (np.arange(SIZE)[:, None] < SIZE * share) if share else random.lognormal(0, 0.3, (SIZE, 1))
    *layers, target = (pdist(means + 0.2 * random.normal(size=(SIZE, 3))) for _ in range(3))
    design = sized_design(LARGE, SIZE)
    orders = design.shuffles("test", 8000)
    pairs = PairIndex.condensed(SIZE)
    real, _ = permuted_scores(SPEARMAN, pairs, np.array(layers), target[None], orders, no_progress)
    *parts, of_target = (RDMParts.of(CentredRDM.of(SPEARMAN, x, PAIRS)) for x in (*layers, target))
    drawn = null_scores(parts, of_target, design.with_resampling(permutations=20_000))
    assert drawn.std(axis=0) == pytest.approx(real.std(axis=0), rel=0.06)
    for chance in (0.05, 0.01):
        assert (real.max(axis=1) > np.quantile(drawn.max(axis=1), 1 - chance)).mean() == pytest.approx(
            chance, rel=0.35
        )


@pytest.mark.parametrize(("shared", "poisson"), [(1, 0.395), (2, 0.091), (3, 0.0146)])
def test_rdms_of_twins_have_the_null_of_a_count(shared, poisson):
    """Under permutation, the twins that both sides share are about Poisson, with a mean of a half."""
    twins = np.arange(SIZE) // 2
    other = np.concatenate([twins[: 2 * shared], np.roll(twins[2 * shared :], 1)])
    model, target = (made_up(1, 1, 1).with_values(pdist(x[:, None], "hamming")[None]) for x in (twins, other))
    tables = scored(model, target, "spearman", replace(LARGE, permutations=20_000, bootstrap=0))
    assert tables["scores"]["p"][0] == pytest.approx(poisson, rel=0.2)


def test_intervals_over_participants_ignore_the_unit_of_ratings_and_count_one_who_is_constant():
    model, people = made_up(1, 1, 1), made_up(5, 0.5, 2, "participant")
    ratings, over = np.digitize(people.values, [2, 3.5]) + 1.0, replace(LARGE, over="participants")

    def width(values):
        target = people.with_values(values, people.names[: len(values)])
        row = scored(model, target, "spearman", over)["scores"].row(0, named=True)
        return row["ci_high"] - row["ci_low"]

    assert width(ratings / 10) == pytest.approx(width(ratings), rel=0.02)
    assert width(np.array([ratings[0], np.ones_like(ratings[0])])) > 1


def test_results_depend_neither_on_threads_nor_on_other_models(monkeypatch):
    people, model, gappy = made_up(3, 2, 2, "participant"), made_up(2, 1, 1), made_up(1, 1, 3)
    gappy.values[0, 0] = np.nan
    monkeypatch.setattr(group, "THREADS", 1)
    (alone,) = layer_scores([model], people, "spearman", LARGE)
    monkeypatch.setattr(group, "THREADS", 3)
    resampled, beside = layer_scores([gappy, model], people, "spearman", LARGE)
    assert everything_in(alone) == everything_in(beside)
    # The two methods use the same draws, so their models can be compared.
    assert beside.is_large_sample and not resampled.is_large_sample
    whole = layer_scores([gappy, model], people, "spearman", RESAMPLED)
    mixed, same = (stats.compare_models([a], [b])["se_items"][0] for a, b in ((resampled, beside), whole))
    assert mixed == pytest.approx(same, rel=0.1)


def test_all_pairs_at_once_equal_each_pair_alone():
    models = [made_up(count, 1, seed) for seed, count in enumerate((3, 1, 2, 1))]
    models[1].values[:] = 1
    scores = layer_scores(models, made_up(3, 2, 9, "participant"), "spearman", LARGE)
    together = stats.compare_all([[model] for model in scores])
    alone = [stats.compare_models([scores[a]], [scores[b]]) for a, b in together["first", "second"].rows()]
    assert together["difference"].null_count() == 3
    assert pl.concat(alone, how="diagonal_relaxed").equals(together.drop("first", "second"))


def test_intervals_are_within_a_tenth_of_the_bootstraps_on_real_rdms(real_data):
    words = (real_data / "pereira/stimuli_180concepts.txt").read_text().split()
    glove = np.loadtxt(real_data / "pereira/vectors_180concepts.GV42B300.txt")
    pictures, folder = (BUILT_IN / "images92_items.txt").read_text().split(), real_data / "images92"
    judged = read_rdms([folder / "92_behavRDMs.mat"], items=pictures)
    animate = pl.read_csv(BUILT_IN / "images92_categories.csv")["animate"].to_numpy()
    of_words = RDMs(words, ["GloVe"], pdist(glove, "cosine")[None])
    of_pictures = RDMs(
        pictures, ["people", "animacy"], np.array([judged.values.mean(axis=0), pdist(animate[:, None])])
    )
    for model, pattern in (
        (of_words, "pereira/languageLH/*.npy"),
        (of_words, "pereira/visual/*.npy"),
        (of_pictures, "images92/fmri_IT_RDMs.npz"),
        (of_pictures, "images92/fmri_EVC_RDMs.npz"),
    ):
        target = read_rdms(sorted(real_data.glob(pattern)), items=model.items)
        large, resampled = (
            scored(model, target, "spearman", replace(x, permutations=0, bootstrap=1000))["scores"]
            for x in (LARGE, RESAMPLED)
        )
        for prefix in ("", "participant_"):
            ours, theirs = (x[f"{prefix}ci_high"] - x[f"{prefix}ci_low"] for x in (large, resampled))
            assert ours.to_list() == pytest.approx(theirs.to_list(), rel=0.1)


def test_a_small_calibration():
    (null, size), (effect, _) = OTHER_SIZES["large_participants_differ"], OTHER_SIZES["large_power"]
    rates = rejection_rates(null, 20, **size)["1 layer against 1"]
    assert rates["default"] <= 0.15
    assert rejection_rates(effect, 5, **size)["good against fair"]["default"] >= 0.6
