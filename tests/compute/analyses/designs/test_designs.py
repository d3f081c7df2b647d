"""Whole studies whose items are not independent, against SciPy, rsatoolbox and scikit-learn."""

import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import rsatoolbox
from scipy.signal import detrend, lfilter
from scipy.spatial.distance import pdist
from scipy.stats import pearsonr, spearmanr
from sklearn.linear_model import Ridge

import alignbase
from alignbase.compute import stats
from alignbase.errors import InputError
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.trials import averaged
from benchmarks.simulation import experiments
from tests.lab import Lab

ENCODING = "[encoding]\npenalty = 10"


def made_by(maker, *arguments, effect=0.6, seed=0, **options):
    return maker(np.random.default_rng(seed), experiments.Truth(effect), *arguments, **options)


def study(folder, made, target="", top="", inference="", sections=""):
    """Write an experiment as its user would. The column `kind` has its groups, and `fold` its folds."""
    lab = Lab(folder)
    items = made.target.items
    lab.write("items.txt", "\n".join(items))
    lab.save("model.npy", np.array(made.model.values))
    lab.save("rival.npy", made.rival.values[0])
    for number, values in enumerate(made.target.values, 1):
        lab.save(f"sub-{number}.npy", values)
    first = made.target.arrays[0]
    rows = 'items = "items.txt"'
    if "trial" in first.dims:
        rows = 'trials = "trials.csv"'
        trials = zip(first["item"].to_numpy(), first["run"].to_numpy(), strict=True)
        lab.write("trials.csv", "item,run\n" + "".join(f"{item},{int(run) + 1}\n" for item, run in trials))
    kinds = made.groups if made.groups is not None else range(len(items))
    folds = made.folds if isinstance(made.folds, list) else np.arange(len(items)) % 5
    facts = zip(items, kinds, folds, strict=True)
    lab.write(
        "facts.csv", "item,kind,fold\n" + "".join(f"{item},k{kind},{fold}\n" for item, kind, fold in facts)
    )
    uses_facts = any(column in inference + sections for column in ('"kind"', '"fold"'))
    table = '[items]\nfile = "facts.csv"' if uses_facts else ""
    lab.write(
        "study.toml",
        f"""name = "made"\n{top}
{table}
[inference]\npermutations = 199\nbootstrap = 100\n{inference}
[models.Model]\nembeddings = "model.npy"\nitems = "items.txt"
[models.Rival]\nembeddings = "rival.npy"\nitems = "items.txt"
[[targets]]\nname = "brain"\nresponses = "sub-*.npy"\n{rows}\n{target}
{sections}
""",
    )
    return lab


def design(lab):
    (row,) = lab.rows("query", "designs")
    return row


def first_layer(lab, view="rsa_scores", column="rho"):
    return lab.sql(f"SELECT {column} FROM {view} WHERE model = 'Model' AND layer = 1")[0][0]


def plain_rdms(made):
    mean = np.mean([pdist(values, "cosine") for values in averaged(made.target).values], axis=0)
    return pdist(made.model.values[0], "cosine"), mean


def without_class_means(rdm, classes):
    indicators = (classes[:, None] == np.unique(classes)).astype(float)
    return rdm - indicators @ np.linalg.lstsq(indicators, rdm, rcond=None)[0]


def ridge_r(made, splits, sets=None, prepared=lambda values: values):
    """The mean r over folds, channels and participants, with an intercept for each set."""
    scores = []
    for responses in averaged(made.target).values:
        for train, test in splits:
            x, y = made.model.values[0].copy(), responses.copy()
            for own in np.unique(sets) if sets is not None else ():
                for values in (x, y):
                    is_own = sets == own
                    values[is_own] -= values[is_own & train if train[is_own].any() else is_own].mean(axis=0)
            predicted = Ridge(10).fit(x[train], y[train]).predict(x[test])
            scores.append(pearsonr(prepared(predicted), prepared(y[test])).statistic.mean())
    return np.mean(scores)


@pytest.mark.parametrize("lost", [0, 0.08])
def test_a_shuffled_experiment_keeps_its_plain_scores(tmp_path, lost):
    made = made_by(experiments.clean, lost)
    lab = study(tmp_path, made)
    assert "48 items, taken as independent." in lab.run().stderr
    assert first_layer(lab) == pytest.approx(spearmanr(*plain_rdms(made)).statistic)
    row = design(lab)
    assert (row["unit"], row["n_units"], row["held_constant"], row["reason"]) == ("item", 48, None, None)
    assert "The items were taken to be independent." in " ".join(lab("methods").stdout.split())


def test_items_nested_in_runs_have_the_runs_held_constant(tmp_path):
    made = made_by(experiments.nested, 0.5)
    lab = study(tmp_path, made, sections=ENCODING + '\nfolds = "fold"')
    said = lab.run().stderr
    assert "The items fall into 4 sets with runs of their own. The RDMs hold constant the runs." in said
    sets = np.arange(48) // 12
    first, second = np.triu_indices(48, 1)
    residuals = (without_class_means(rdm, 4 * sets[first] + sets[second]) for rdm in plain_rdms(made))
    assert first_layer(lab) == pytest.approx(spearmanr(*residuals).statistic)
    folds = np.arange(48) % 5
    splits = [(folds != fold, folds == fold) for fold in range(5)]
    assert first_layer(lab, "encoding_scores", "r") == pytest.approx(ridge_r(made, splits, sets), abs=1e-5)
    methods = " ".join(lab("methods").stdout.split())
    assert "To hold constant the runs in brain" in methods
    assert "each set of runs had an intercept of its own" in methods
    assert "taken to be independent" in methods


def test_sets_of_runs_that_a_split_holds_out_whole_lose_their_own_offsets():
    made = made_by(experiments.nested, 2)
    is_tested = np.arange(48) >= 24
    split = np.where(is_tested, "test", "train")
    found = alignbase.encode(made.model, made.target, split=split, penalty=10).layers["r"][0]
    assert found == pytest.approx(ridge_r(made, [(~is_tested, is_tested)], np.arange(48) // 12), abs=1e-5)


def test_runs_are_held_constant_among_the_pairs_between_groups(tmp_path):
    made = made_by(experiments.nested, 0.5)
    sets = np.arange(48) // 12
    groups = np.arange(48) // 4
    first, second = np.triu_indices(48, 1)
    apart = groups[first] != groups[second]
    classes = (4 * sets[first] + sets[second])[apart]
    residuals = (without_class_means(rdm[apart], classes) for rdm in plain_rdms(made))
    study(tmp_path, replace(made, groups=groups), inference='groups = "kind"').run()
    assert first_layer(Lab(tmp_path)) == pytest.approx(spearmanr(*residuals).statistic)


@pytest.mark.parametrize(("size", "inference"), [(4, ""), (24, 'groups = "kind"')])
def test_crossnobis_compares_within_groups_that_share_no_runs(tmp_path, size, inference):
    made = made_by(experiments.related, [size] * (48 // size), 0)
    lab = study(tmp_path, made, target='distance = "crossnobis"', inference=inference)
    rng = np.random.default_rng(0)
    trials = [
        f"{item},{2 * (row // size) + run}" for run in (1, 2) for row, item in enumerate(made.target.items)
    ]
    lab.write("trials.csv", "\n".join(["item,run", *trials]))
    lab.edit('"sub-*.npy"\nitems = "items.txt"', '"sub-*.npy"\ntrials = "trials.csv"')
    first, second = np.triu_indices(48, 1)
    products = []
    for number, values in enumerate(made.target.values, 1):
        runs = values + rng.normal(size=(2, *values.shape))
        lab.save(f"sub-{number}.npy", np.vstack(runs))
        products.append((runs[:, first] - runs[:, second]).prod(axis=0).mean(axis=1))
    lab.run()
    within = first // size == second // size
    expected = spearmanr(plain_rdms(made)[0][within], np.mean(products, axis=0)[within]).statistic
    assert first_layer(lab) == pytest.approx(expected)


def test_the_run_says_that_serial_changes_nothing_in_shuffled_trials(tmp_path):
    lab = study(tmp_path, made_by(experiments.clean, 0), target="serial = true")
    assert "share no order, so `serial` changes nothing" in lab.run().stderr


def test_groups_that_are_scattered_along_rows_in_order_stop_if_the_model_follows_the_order():
    made = made_by(experiments.in_order, 0.6, 0.6, effect=0)
    options = {"serial": True, "permutations": 0, "bootstrap": 0}
    scattered = np.random.default_rng(0).permutation(60) % 20
    with pytest.raises(InputError, match="the items of a group to lie together"):
        alignbase.score(made.model, made.target, groups=scattered, **options)
    assert alignbase.score(made.rival, made.target, groups=scattered, **options).layers.height == 1
    assert alignbase.score(made.model, made.target, groups=np.arange(60) // 3, **options).layers.height == 3


def test_one_order_that_no_permutation_can_keep_needs_cross_validated_distances(tmp_path):
    made = replace(made_by(experiments.one_order, 0.6), groups=np.arange(48) % 12)
    lab = study(tmp_path, made, target='distance = "cosine"', inference='groups = "kind"')
    assert 'give the target `distance = "crossnobis"`' in lab.fails("run", "study.toml")
    lab.edit('"cosine"', '"crossnobis"')
    lab.run()
    assert design(lab)["n_units"] == 12


def test_too_few_rows_in_order_are_not_told_to_add_serial():
    made = made_by(experiments.in_order, 0.8, 0.8, effect=0)
    model, target = (side.select(side.items[:19]) for side in (made.model, made.target))
    with pytest.raises(InputError, match="one needs 20 items and there are 19"):
        alignbase.score(model, target)


@pytest.mark.parametrize(
    ("made", "reason", "unit"),
    [
        (made_by(experiments.unequal_counts, 2), "the items have from 2 to 6 trials", "item"),
        (made_by(experiments.one_order, 0.3), "the runs repeat one order", "stretch"),
    ],
)
def test_biased_distances_are_cross_validated_by_default(tmp_path, made, reason, unit):
    lab = study(tmp_path, made)
    assert "so its distances are cross-validated" in lab.run().stderr
    row = design(lab)
    assert (row["distance"], row["unit"], row["held_constant"]) == ("crossnobis", unit, None)
    assert reason in row["reason"]
    assert "so its distances were cross-validated over runs" in " ".join(lab("methods").stdout.split())


def test_the_chosen_distance_is_rsatoolboxs_crossnobis(tmp_path):
    made = made_by(experiments.one_order, 0.3)
    lab = study(tmp_path, made)
    lab.run()
    rdms = []
    for array in made.target.arrays:
        labels = {"item": array["item"].to_numpy(), "run": array["run"].to_numpy()}
        data = rsatoolbox.data.Dataset(array.to_numpy(), obs_descriptors=labels)
        rdms.append(
            rsatoolbox.rdm.calc_rdm(data, "crossnobis", "item", cv_descriptor="run").dissimilarities[0]
        )
    assert first_layer(lab) == pytest.approx(spearmanr(plain_rdms(made)[0], np.mean(rdms, 0)).statistic)


def test_a_distance_that_the_study_names_is_kept_with_the_counts_held_constant(tmp_path):
    made = made_by(experiments.unequal_counts, 2)
    lab = study(tmp_path, made, top='distance = "cosine"')
    lab.run()
    assert design(lab)["distance"] == "cosine"
    first, second = np.triu_indices(48, 1)
    residuals = (without_class_means(rdm, first % 2 + second % 2) for rdm in plain_rdms(made))
    assert first_layer(lab) == pytest.approx(spearmanr(*residuals).statistic)


def test_conditions_that_are_only_sorted_alike_in_each_run_are_left_as_they_are(tmp_path):
    made = made_by(experiments.one_order, 0)
    lab = study(tmp_path, made)
    lab.run()
    assert first_layer(lab) == pytest.approx(spearmanr(*plain_rdms(made)).statistic)


def test_a_measure_of_vectors_is_refused_where_it_would_be_biased(tmp_path):
    lab = study(tmp_path, made_by(experiments.nested, 0.5), inference='measures = ["cka"]')
    assert "cka compares the items' mean responses, and cannot hold constant the runs" in lab.fails(
        "run", "study.toml"
    )


def test_a_model_that_is_the_runs_gets_no_score_and_the_cause(tmp_path):
    made = made_by(experiments.nested, 0.5)
    lab = study(tmp_path, made)
    lab.save("rival.npy", np.eye(4)[np.arange(48) // 12])
    assert "holds constant the runs, which may be all that it tells" in lab.fails("run", "study.toml")


@pytest.fixture(scope="module")
def passages(tmp_path_factory):
    made = made_by(experiments.related, [2, 3, 3, 4, 4, 4, 5, 5, 5, 6, 6, 7, 8], 0.5)
    lab = study(
        tmp_path_factory.mktemp("passages"),
        made,
        target='controls = ["Rival"]\npartition = ["Model", "Rival"]',
        inference='groups = "kind"\nmeasures = ["cka-debiased", "tau-a"]',
        sections=ENCODING + '\n[[contrasts]]\nname = "c"\na = { model = "Model" }\nb = { model = "Rival" }',
    )
    lab.run()
    return made, lab


def test_groups_are_compared_with_each_other_and_not_within(passages):
    made, lab = passages
    first, second = np.triu_indices(len(made.groups), 1)
    apart = made.groups[first] != made.groups[second]
    assert first_layer(lab) == pytest.approx(spearmanr(*(rdm[apart] for rdm in plain_rdms(made))).statistic)
    assert first_layer(lab, column="n_pairs") == apart.sum()
    assert first_layer(lab, "controlled_scores", "n_pairs") == apart.sum()
    row = design(lab)
    assert (row["unit"], row["n_units"], row["n_held_out_units"], row["grouped_by"]) == (
        "group",
        13,
        13,
        "kind",
    )
    methods = " ".join(lab("methods").stdout.split())
    assert "were resampled as 13 groups by kind" in methods
    assert "bootstrap draws over both groups of items and participants" in methods
    assert "taken to be independent" not in methods


def test_a_contrast_equals_the_comparison_and_a_plan_counts_groups(passages):
    _, lab = passages
    assert lab.sql("SELECT p, se FROM contrasts") == lab.sql(
        "SELECT p, se FROM comparisons WHERE measure = 'spearman' AND se IS NOT NULL"
    )
    assert lab.sql("SELECT DISTINCT n_units FROM planning") == [(13,)]


def test_python_gives_the_numbers_of_the_study(passages):
    made, lab = passages
    found = alignbase.score(made.model, made.target, groups=made.groups, permutations=199, bootstrap=100)
    stored = lab.sql("SELECT rho, p, ci_low FROM best_layer WHERE model = 'Model'")[0]
    assert found.best.select("score", "p", "ci_low").row(0) == pytest.approx(stored)


def test_groups_under_encoding_hold_for_every_test(passages, tmp_path):
    made, given = passages
    lab = study(tmp_path, made, sections=ENCODING + '\ngroups = "kind"')
    lab.run()
    for view in ("best_layer", "encoding_best_layer"):
        query = f"SELECT model, p, ci_low FROM {view} ORDER BY model"
        assert lab.sql(query) == given.sql(query)


def test_folds_are_groups_only_if_they_hold_out_related_items(tmp_path):
    made = made_by(experiments.categories_as_folds, 0.4, effect=0)
    lab = study(tmp_path, made, sections=ENCODING + '\nfolds = "fold"')
    lab.run()
    assert (design(lab)["grouped_by"], design(lab)["n_units"]) == ("fold", 5)
    assert lab.sql("SELECT DISTINCT measure FROM measure_scores WHERE measure LIKE 'enc%'") == [("encoding",)]
    study(
        tmp_path, replace(made, folds=5), target="serial = false", sections=ENCODING + '\nfolds = "fold"'
    ).run()
    assert (design(lab)["grouped_by"], design(lab)["n_units"]) == (None, 120)


@pytest.mark.parametrize("change", [0, 0.15])
def test_copies_are_one_unit_and_are_never_trained_on_each_other(tmp_path, change):
    made = made_by(experiments.copies, 4, change)
    lab = study(tmp_path, made, sections=ENCODING + '\nfolds = "fold"')
    assert "Copies of one stimulus are one group" in lab.run().stderr
    assert (design(lab)["n_units"], design(lab)["n_copies"]) == (56, 8)
    features = made.model.values[0]
    is_copy = np.linalg.norm(features[:, None] - features, axis=2) < 2
    folds = np.arange(60) % 5
    splits = [(~is_copy[folds == fold].any(axis=0), folds == fold) for fold in range(5)]
    assert first_layer(lab, "encoding_scores", "r") == pytest.approx(ridge_r(made, splits), abs=1e-5)


def test_copies_are_still_known_without_the_artifacts(tmp_path):
    lab = study(tmp_path, made_by(experiments.copies, 4, 0))
    lab.run()
    before = lab.sql("SELECT model, rho, p FROM best_layer ORDER BY model")
    shutil.rmtree(lab.warehouse.artifacts)
    lab.run("--only", "Rival")
    assert design(lab)["n_copies"] == 8
    assert lab.sql("SELECT model, rho, p FROM best_layer ORDER BY model") == before


@pytest.mark.parametrize("level", [0, 0.1, 100.3])
def test_a_flat_channel_hides_neither_the_rows_order_nor_related_folds(level):
    def with_flat_channel(target):
        people = [np.c_[values, np.full(len(values), level)] for values in target.values]
        return Embeddings(target.items, target.names, people, "participant")

    made = made_by(experiments.in_order, 0.6, 0.4, effect=0)
    with pytest.raises(InputError, match="serial=True"):
        alignbase.encode(made.model, with_flat_channel(made.target))
    made = made_by(experiments.categories_as_folds, 0.4, effect=0)
    assert stats.hold_related_items(made.folds, [with_flat_channel(made.target)])


def test_rows_in_order_stop_the_run_until_the_study_says_what_they_are(tmp_path):
    made = made_by(experiments.in_order, 0.6, 0.4, effect=0)
    lab = study(tmp_path, made, sections=ENCODING)
    assert "add `serial = true` to the target" in lab.fails("run", "study.toml")
    assert not lab.warehouse.exists()
    with pytest.raises(InputError, match="serial=True"):
        alignbase.encode(made.model, made.target)

    study(tmp_path, made, target="serial = false", sections=ENCODING).run()
    assert first_layer(lab) == pytest.approx(spearmanr(*plain_rdms(made)).statistic)

    study(tmp_path, made, target="serial = true", sections=ENCODING).run()
    row = design(lab)
    assert (row["unit"], row["n_units"], row["n_folds"], row["held_constant"]) == (
        "stretch",
        20,
        5,
        "the lag",
    )
    rows = np.arange(60)
    ends = [(start, start + 12) for start in range(0, 60, 12)]
    splits = [((rows < a - row["gap"]) | (rows >= b + row["gap"]), (rows >= a) & (rows < b)) for a, b in ends]
    r = first_layer(lab, "encoding_scores", "r")
    assert r == pytest.approx(ridge_r(made, splits, prepared=partial(detrend, axis=0)), abs=1e-5)
    assert alignbase.encode(made.model, made.target, serial=True, penalty=10).layers["r"][0] == pytest.approx(
        r
    )
    assert "in 5 contiguous folds, without training on the" in " ".join(lab("methods").stdout.split())


def test_the_lag_is_taken_out_of_the_target_alone(tmp_path):
    made = made_by(experiments.in_order, 0.9, 0.7)
    lab = study(tmp_path, made, target="serial = true")
    lab.run()
    model, target = plain_rdms(made)
    classes = np.log(pdist(np.arange(60)[:, None])) // np.log(1.25)
    assert first_layer(lab) == pytest.approx(spearmanr(model, without_class_means(target, classes)).statistic)


def test_the_order_is_that_of_the_file_and_not_of_the_labels(tmp_path):
    made = made_by(experiments.in_order, 0.6, 0.4, effect=0)
    lab = study(tmp_path, made)
    lab.write("items.txt", "\n".join(np.random.default_rng(0).permutation(made.target.items)))
    assert "serial = true" in lab.fails("run", "study.toml")


def test_ready_made_rdms_in_order_are_asked_too(tmp_path):
    made = made_by(experiments.in_order, 0.6, 0.4, effect=0)
    lab = study(tmp_path, made)
    for number, values in enumerate(made.target.values, 1):
        lab.save(f"sub-{number}.npy", pdist(values))
    lab.edit("responses =", "rdms =")
    assert "serial = true" in lab.fails("run", "study.toml")


@pytest.mark.parametrize("size", [6, 8, 12])
def test_items_that_are_sorted_by_category_are_not_taken_for_a_series(size):
    stopped = 0
    for seed in range(20):
        made = made_by(experiments.related, [size] * (48 // size), 0.6, effect=1, seed=seed)
        try:
            alignbase.score(made.model, made.target, permutations=0, bootstrap=0)
        except InputError:
            stopped += 1
    assert stopped <= 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inference": 'groups = "none"'}, "add `[items]` with its `file`"),
        ({"inference": 'groups = "kind"', "sections": '[encoding]\ngroups = "fold"'}, "different `groups`"),
        ({"target": "serial = true", "inference": 'groups = "fold"'}, "`serial` needs 20 items or groups"),
        ({"target": "serial = true", "sections": '[encoding]\nfolds = "fold"'}, "Give `folds` as a number"),
    ],
)
def test_a_design_that_cannot_be_tested_is_refused_with_its_cause(tmp_path, change, message):
    assert message in study(tmp_path, made_by(experiments.in_order, 0.6, 0.4), **change).fails(
        "run", "study.toml"
    )


def test_a_model_of_scenes_is_asked_about_against_rows_that_drift():
    rng = np.random.default_rng(0)
    items = [f"i{row:03}" for row in range(160)]
    target = alignbase.as_embeddings(lfilter([1], [1, -0.7], rng.normal(size=(160, 20)), axis=0), items)
    scenes = alignbase.as_embeddings(rng.normal(size=(20, 30))[np.arange(160) // 8], items)
    with pytest.raises(InputError, match="serial"):
        alignbase.encode(scenes, target)


def test_a_target_keeps_its_own_design_as_a_control(tmp_path):
    nested = made_by(experiments.nested, 0.5)
    clean = made_by(experiments.clean, 0, seed=1)
    other = '[[targets]]\nname = "other"\nrdms = "other.npy"\nitems = "items.txt"\ncontrols = ["brain"]'
    lab = study(tmp_path, nested, sections=other)
    model, control = plain_rdms(nested)
    lab.save("other.npy", target := plain_rdms(clean)[1] + model)
    lab.run()
    first, second = np.triu_indices(48, 1)
    control = without_class_means(control, 4 * (first // 12) + second // 12)
    precision = np.linalg.inv(spearmanr([model, target, control], axis=1).statistic)
    expected = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    assert first_layer(lab, "controlled_scores") == pytest.approx(expected)
