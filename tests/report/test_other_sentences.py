"""Findings and Methods of contrasts, controls, robustness, encoding, pair lists and time courses."""

from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import alignbase
from alignbase.report.findings import cautions, findings
from alignbase.report.run import current_runs
from tests.lab import ITEMS, Lab, noisy
from tests.report.test_prose import study

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("other prose"),
    pytest.mark.filterwarnings("ignore:.* for (flat|zero)"),
]

TWO = {"good": "good", "poor": "poor"}
READY = {"ready": 'rdms = "truth.npy"'}
FACTS = '[items]\nfile = "facts.csv"'
V1, CASE = 'name = "V1"\nresponses = "responses.npy"', 'name = "case"\nrdms = "brain/p1.npy"'
CLAIMS = """
[[contrasts]]
name = "group"
a = { model = "good", target = "V1" }
b = { model = "good", target = "case" }
[encoding]
folds = 3
[robustness]
measures = ["spearman", "cka"]
distance = ["cosine", "euclidean"]
"""
EEG = 'name = "EEG"\nresponses = "eeg.npy"\naxes = ["participant", "item", "channel", "time"]'
STUDIES = {
    "claims": study("claims", TWO | READY | {"copy": "poor"}, [V1 + '\ncontrols = ["poor"]', CASE]) + CLAIMS,
    "cut": study(
        "cut",
        TWO | {"flat": "flat"},
        [V1 + '\nsubset = { half = "second" }\ncontrols = ["flat"]'],
        top=FACTS,
    ),
    "peer": study(
        "peer",
        {"good": 'embeddings = "good.npy"\ndistance = "euclidean"\nstandardize = true', "poor": "poor"},
        ['name = "T"\nmodel = "good"'],
    ),
    "rated": study("rated", TWO, ['name = "R"\nrdms = "raters.csv"\npooling = "normalised"', V1]),
    "listed": study("listed", {"good": "good", "P": 'rdms = "pairs.csv"'}, [V1]),
    "timed": study("timed", {"good": "good", "poor": "junk", "zero": "zero"}, [EEG + '\ncontrols = ["poor"]'])
    + "[encoding]\nfolds = 3\npenalty = 10",
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab, rng = Lab.create(tmp_path_factory.mktemp("prose") / "lab"), np.random.default_rng(0)
    truth, flat = squareform(pdist(noisy([0], seed=0)[0], "cosine")), noisy([1], seed=7)
    flat[:, 6:] = flat[:, 6:7]  # It cannot tell the items of the subset apart.
    lab.save("truth.npy", truth)
    lab.save("flat.npy", flat)
    lab.save("junk.npy", np.random.default_rng(5).normal(size=(1, len(ITEMS), 6)))
    lab.save("zero.npy", np.ones((1, len(ITEMS), 6)))
    lab.save("responses.npy", noisy([0.3] * 4, seed=9))
    lab.save(
        "eeg.npy",
        np.stack([noisy([noise] * 4, seed=noise) for noise in (9, 0, 8)], axis=-1)
        + 0.1 * rng.normal(size=(4, len(ITEMS), 6, 3)),
    )
    halves = (f"{item},{'first' if at < 6 else 'second'}\n" for at, item in enumerate(ITEMS))
    lab.write("facts.csv", "item,half\n" + "".join(halves))
    pairs = [
        f"{ITEMS[a]},{ITEMS[b]},{truth[a, b] + 1}" for a, b in combinations(range(len(ITEMS)), 2) if b - a < 4
    ]
    lab.write("pairs.csv", "\n".join(["word1,word2,distance", *pairs]))
    rated = (f"r{rater},{pair}" for rater in range(6) for pair in rng.choice(pairs, 24, replace=False))
    lab.write("raters.csv", "\n".join(["participant,word1,word2,distance", *rated]))
    for name, text in STUDIES.items():
        lab.write(f"{name}.toml", text)
        lab("run", f"{name}.toml", status=int(name == "cut"))  # where flat has no score
    return lab


@pytest.fixture(scope="module")
def said(lab):
    results = alignbase.open(lab.warehouse.path)
    with lab.warehouse.read() as connection:
        texts = {
            x.study: [*cautions(x), *findings(x)]
            for x in current_runs(lab.warehouse, connection, list(STUDIES))
        }
    return {name: " ".join([*text, results.methods(name)]) for name, text in texts.items()}


def test_a_contrast_with_a_single_rdm_gives_the_p_of_its_verdict(lab, said):
    ((p, p_items),) = lab.sql("SELECT p, p_items FROM contrasts")
    assert p > p_items + 0.002
    assert f"p = {p:.3f} for new items, and new participants where a target has several" in said["claims"]
    assert "participants that the sides share" not in said["claims"]


def test_a_variant_that_cannot_score_a_model_counts_neither_way(lab, said):
    rows = lab.sql(
        "SELECT conclusion, n_holding, n_tested, n_variants FROM robust_conclusions "
        "WHERE target = 'V1' AND kind = 'highest'"
    )
    assert ("ready scores highest", 1, 2, 3) in rows and ("good scores highest", 1, 2, 3) in rows
    assert (
        "On case, those variants that could test them support “ready scores highest” (2 of 2)"
        in said["claims"]
    )


def test_variants_that_repeat_one_computation_are_named(said):
    assert said["claims"].count("No variant changes the score of ready.") == 1
    assert "The RDMs of ready and case took no other distance" in said["claims"]


def test_controls_that_leave_or_remove_nothing_are_named(said):
    assert "given poor, there is no score for copy: the controls explain all" in said["claims"]
    assert "nothing was removed" not in said["claims"]
    assert "nothing was removed" in said["cut"] and "need the missing" not in said["cut"]


def test_a_missing_control_is_named(tmp_path):
    unrun = Lab.create(tmp_path / "lab")
    unrun.edit('rdms = "brain/p*.npy"', 'rdms = "brain/p*.npy"\ncontrols = ["poor"]')
    unrun.run("--only", "good")
    with unrun.warehouse.read() as connection:
        (run,) = current_runs(unrun.warehouse, connection, ["small"])
        assert "where they need the missing poor." in " ".join(cautions(run))


def test_targets_with_one_noise_covariance_share_a_sentence(tmp_path):
    lab = Lab.create(tmp_path / "lab")
    lab.save("trials.npy", np.vstack(noisy([0.5] * 4, seed=4)))
    lab.write("trials.csv", "item,run\n" + "".join(f"{item},{run}\n" for run in range(4) for item in ITEMS))
    for name, noise, more in (
        ("V1", "identity", ""),
        ("V2", "diagonal", ""),
        ("V3", "identity", 'condition = "words"'),
        ("V3", "diagonal", 'condition = "pictures"'),
    ):
        lab.extend(
            f'[[targets]]\nname = "{name}"\nresponses = "trials.npy"\ntrials = "trials.csv"\n'
            f'distance = "crossnobis"\nnoise = "{noise}"\n{more}'
        )
    lab.run()
    text = " ".join(lab("methods").stdout.split())
    assert "For V1 and V3 (words condition), the crossnobis distance" in text
    assert text.count("weighed all channels") == 1
    diagonal = "a diagonal noise covariance was estimated from the runs other than"
    assert f"of V2 and V3 (pictures condition), {diagonal}" in text


def test_methods_say_how_several_columns_were_weighed(tmp_path):
    lab = Lab.create(tmp_path / "lab")
    rows = (f"{item},{'abc'[at % 3]},{at**2}\n" for at, item in enumerate(ITEMS))
    lab.write("facts.csv", "item,kind,size\n" + "".join(rows))
    both = 'columns = ["kind", "size"]'
    lab.extend(
        f'{FACTS}\n[models.Both]\n{both}\n[models.Size]\ncolumns = "size"\n'
        f'[models.Raw]\n{both}\ndistance = "euclidean"\n[models.Scored]\n{both}\nstandardize = true'
    )
    lab.run()
    text = " ".join(lab("methods").stdout.split())
    assert "The variables of Both were scaled so that a change of category, or of two standard" in text


def test_a_subset_does_not_make_rows_into_trials(said):
    assert "4 participants (6 channels)." in said["cut"] and "trials" not in said["cut"]


def test_a_model_that_is_only_a_target_is_described(said):
    assert "The target T (precomputed condition) was layer 3 of good (precomputed)." in said["peer"]
    assert "those of good were computed by Euclidean distance" in said["peer"]
    assert "Each feature of good was first z-scored" in said["peer"]


def test_averaged_raters_are_resampled_as_participants(said):
    assert "Each participant's ratings of R were z-scored" in said["rated"]
    assert "raters of R were resampled as participants" in said["rated"]
    assert "For R, with under half" in said["rated"]


def test_a_model_that_lacks_pairs_is_not_taken_for_a_sparse_target(said):
    assert "36 for P" in said["listed"] and "91 for good" in said["listed"]
    assert "For the model P, with under half" in said["listed"]


def test_time_courses_alone_get_their_controls_fits_and_gaps(lab, said):
    expected = [
        "On EEG, there is no score for zero",
        "ranks of the controls' RDMs",
        "3 random folds",
        "fixed at 10",
    ]
    assert [each for each in expected if each not in said["timed"]] == []
    assert "No target was set against" not in said["timed"]
    ((time,),) = lab.sql("SELECT time FROM time_comparisons WHERE significant AND measure = 'spearman'")
    assert "Model against model over time on EEG, by Spearman's ρ." in said["timed"]
    assert f"good is ahead of poor at time {time:g}" in said["timed"]


def test_a_table_says_what_its_intervals_and_scores_are(lab):
    chosen = "--study", "claims", "--format", "markdown"
    printed = lab(
        "query", "compare", *chosen, "--columns", "target,model_a,model_b,difference,ci_low,ci_high,p"
    )
    assert "of the adjusted difference" in printed.stderr and "the interval has none" in printed.stderr
    head = lab("query", "robustness", *chosen).stdout.partition("\n")[0]
    assert "Score" in head and "ρ" not in head
    assert "variant" in lab("query", "robustness", *chosen, "--columns", "model,rho").stderr
