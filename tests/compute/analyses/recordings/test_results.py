"""Searchlights and time courses against brute force, the planted effects, and real data's references."""

import html
import re
from itertools import permutations, product

import mne
import nibabel
import numpy as np
import polars as pl
import pytest
from nilearn.masking import apply_mask
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata, spearmanr, ttest_1samp

import alignbase
from alignbase.compute import stats
from alignbase.compute.stats.inference.max_statistic import sign_flip_p
from alignbase.compute.stats.maps.searchlight import Spheres
from alignbase.labelled.arrays import RDMMovies
from alignbase.labelled.crossnobis import Dissimilarity
from alignbase.labelled.grids import Grid
from tests.compute.stats.support import World, numbered, sized_design
from tests.figures.test_figures import cut_off
from tests.ingest.brain.made_up import (
    AFFINE,
    BASE,
    BETAS,
    CENTRE,
    EPOCHS,
    ITEMS,
    MASK,
    MODELS,
    PEAK,
    PLACES,
    RADIUS,
    TABLES,
    save_image,
)
from tests.lab import Lab

LAYER, CONTROL = pdist(MODELS["good"][1]), pdist(MODELS["poor"][0])
GOOD = {"model": "good", "target": "brain"}


def by_run(values, table):
    return (
        values[table.sort_values(["run", "item"]).index]
        .reshape(-1, len(ITEMS), *values.shape[1:])
        .astype(float)
    )


def crossnobis(runs):
    first, second = np.triu_indices(runs.shape[1], 1)
    return np.mean(
        [((a[first] - a[second]) * (b[first] - b[second])).mean(axis=1) for a, b in permutations(runs, 2)],
        axis=0,
    )


def partial(a, b, control):
    inverse = np.linalg.inv(np.corrcoef(rankdata([a, b, control], axis=1)))
    return -inverse[0, 1] / np.sqrt(inverse[0, 0] * inverse[1, 1])


@pytest.mark.parametrize("voxel", [(3, 2, 3), (0, 0, 0), (7, 5, 1)])
def test_a_sphere_is_the_masks_voxels_within_the_radius(results, voxel):
    sphere = MASK & (np.linalg.norm(PLACES - PLACES[voxel], axis=-1) <= RADIUS)
    rdms = [crossnobis(by_run(betas[sphere].T, table)) for betas, table in zip(BETAS, TABLES, strict=True)]
    plain = [spearmanr(each, LAYER).statistic for each in rdms]
    assert results.brain_map(**GOOD).get_fdata()[voxel] == pytest.approx(np.mean(plain), abs=1e-6)
    assert results.brain_map(**GOOD, participant="sub-06").get_fdata()[voxel] == pytest.approx(
        plain[5], abs=1e-6
    )
    controlled = np.mean([partial(each, LAYER, CONTROL) for each in rdms])
    assert results.brain_map(**GOOD, controls="poor").get_fdata()[voxel] == pytest.approx(
        controlled, abs=1e-6
    )


def test_the_searchlight_finds_the_planted_place_and_no_other(results):
    peaks = results.query("searchlight-peaks").filter(pl.col("controls").is_null())
    (found,) = peaks.filter(pl.col("p") < 0.05).to_dicts()
    assert (found["model"], found["layer"], found["is_best"], found["p_participants"]) == (
        "good",
        2,
        True,
        pytest.approx(1 / 64),
    )
    assert np.linalg.norm([found[axis] for axis in "xyz"] - CENTRE) <= 3
    significant = results.sql("SELECT x, y, z FROM searchlight_maps WHERE controls IS NULL AND p < 0.05")
    assert len(significant) == found["n_significant"] > 10
    assert np.linalg.norm(significant.to_numpy() - CENTRE, axis=1).max() <= 2 * RADIUS


def test_exported_maps_lie_on_their_input(lab, results):
    lab("export", "map", "--model", "good", "--output", "rho.nii.gz")
    lab("export", "map", "--model", "good", "--measure", "encoding", "--layer", 1, "--output", "r.nii")
    rho, r = (apply_mask(lab.folder / name, lab.folder / "mask.nii") for name in ("rho.nii.gz", "r.nii"))
    rows = results.sql(
        "FROM searchlight_maps WHERE model = 'good' AND layer = 2 AND controls IS NULL ORDER BY voxel"
    )
    assert rho == pytest.approx(rows["rho"].to_numpy(), abs=1e-6)
    assert r == pytest.approx(
        results.channel_scores(**GOOD, layer=1)["r"].to_numpy().reshape(6, -1).mean(axis=0), abs=1e-6
    )
    image = nibabel.load(lab.folder / "rho.nii.gz")
    assert np.array_equal(image.affine, AFFINE) and np.array_equal(np.isnan(image.get_fdata()), ~MASK)
    assert "Choose one by model" in lab.fails("export", "map", "--output", "a.nii")
    assert "has the values 'rho', 'p'" in lab.fails(
        "export", "map", "--model", "good", "--value", "t", "-o", "a.nii"
    )


@pytest.mark.slow
def test_participants_on_other_grids_get_maps_of_their_own(lab, results):
    moved = AFFINE + 5 * np.eye(4, k=3)
    for number, betas in enumerate(BETAS[:2], 1):
        save_image(
            lab.folder / f"own/sub-{number:02d}.nii", betas * MASK[..., None], [AFFINE, moved][number - 1]
        )
    keys = 'responses = "own/*.nii"\ntrials = "sub-*/trials.csv"\ndistance = "crossnobis"\nsearchlight_mm = 4'
    lab.write("study.toml", f'{BASE}[[targets]]\nname = "brain"\n{keys}')
    assert "grids or meshes differ" in lab.run().stderr
    assert "no group map" in lab.fails("export", "map", "--model", "good", "--output", "a.nii")
    own = alignbase.open(lab.warehouse.path).brain_map(**GOOD, participant="sub-02", layer=2)
    expected = results.brain_map(**GOOD, participant="sub-02").get_fdata()
    assert np.array_equal(own.affine, moved) and own.get_fdata() == pytest.approx(
        expected, abs=1e-6, nan_ok=True
    )
    lab("report", "--study", "lab", "--output", "a.html")
    page = (lab.folder / "a.html").read_text(encoding="utf-8")
    assert "sub-02" not in page and "but not over participants" in page and " of 2 participants" in page


def test_regions_are_targets_that_a_contrast_can_name(lab):
    keys = 'responses = "sub-*/betas.nii.gz"\ntrials = "sub-*/trials.csv"\n'
    keys += 'atlas = "atlas.nii"\natlas_labels = "atlas.tsv"\nregions = ["Hot", "Cold"]'
    sides = 'a = { model = "good", target = "Hot" }\nb = { model = "good", target = "Cold" }'
    lab.write(
        "study.toml",
        f'{BASE}[[targets]]\nname = "A"\n{keys}\n[[contrasts]]\nname = "c"\n{sides}',
    )
    lab.edit("bootstrap = 100", 'bootstrap = 100\nmeasures = ["cka"]')
    lab.run()
    assert lab.sql("SELECT significant, difference > 0, paired_participants FROM contrasts") == [
        (True, True, 6)
    ]
    assert lab.sql("SELECT target, mean_rho > 0.5 FROM target_reliability") == [
        ("Cold", False),
        ("Hot", True),
    ]
    assert lab.sql("SELECT count(*) FROM measure_best_layer WHERE measure = 'cka'") == [(4,)]


def test_each_time_point_has_the_scores_intervals_and_ceilings_of_a_plain_target(results):
    means = np.array(
        [by_run(values, table).mean(axis=0)[..., 17] for values, table in zip(EPOCHS, TABLES, strict=True)]
    )
    models = {name: alignbase.as_embeddings(values, ITEMS) for name, values in MODELS.items()}
    target = alignbase.as_embeddings(means, ITEMS)
    expected = alignbase.score(
        models["good"], target, distance="euclidean", permutations=0, bootstrap=100, controls=[models["poor"]]
    )
    rows = results.query("time-courses", model="good").filter(time=PEAK)
    plain, controlled = rows.filter(pl.col("controls").is_null()), rows.filter(controls="poor")
    columns = ["ci_low", "ci_high", "participant_mean"]
    assert plain["rho", *columns].to_numpy() == pytest.approx(
        expected.layers["score", *columns].to_numpy(), abs=1e-6
    )
    assert plain["ceiling_lower", "ceiling_upper"].row(0) == pytest.approx(
        expected.ceiling["lower", "upper"].row(0)
    )
    assert controlled["rho"].to_numpy() == pytest.approx(expected.controlled["score"].to_numpy())
    fit = alignbase.encode(models["good"], target, folds=4, bootstrap=100, device="cpu")
    rows = results.query("time-courses", model="good", measure="encoding").filter(time=PEAK)
    assert rows["score", "ci_low"].to_numpy() == pytest.approx(fit.layers["r", "ci_low"].to_numpy(), abs=1e-5)
    channels = results.channel_scores(model="good", target="EEG").filter(time=PEAK)
    assert channels["r"].to_numpy() == pytest.approx(fit.channels.filter(layer=2)["r"].to_numpy(), abs=1e-5)


def test_the_planted_time_is_found_with_one_job_for_all_times(finished_lab, results):
    peaks = results.query("time-peaks").filter("is_best", pl.col("controls").is_null())
    assert peaks.select("model", pl.col("p") < 0.05).rows() == [("good", True), ("poor", False)] * 2
    for row in peaks.filter(model="good").to_dicts():
        assert row["layer"] == 2 and PEAK - 0.04 < row["time_low"] <= PEAK <= row["time_high"] < PEAK + 0.04
    times = results.query("time-comparisons", measure="spearman").filter(pl.col("p_items") < 0.05)["time"]
    assert PEAK in times and (times - PEAK).abs().max() < 0.07
    assert finished_lab.sql("SELECT count(*) FROM jobs WHERE kind LIKE 'time-%'") == [(8,)]


def test_the_corrected_p_equals_a_full_enumeration():
    world = World(5)
    model, frames = world.rdms(0.3, 2), world.rdms(0.2, 1, 3, 3).values
    movies = RDMMovies(numbered(5), ["1"], np.arange(4.0), frames[None])
    (found,) = stats.score_over_time(
        [model], [], movies, stats.Design.of(movies, stats.Resampling(1000, 0, 0))
    )

    def scores(order):
        layers = [squareform(squareform(each)[np.ix_(order, order)]) for each in model.values]
        return np.array([spearmanr(*each).statistic for each in product(frames, layers)])

    highest = np.array([scores(order).max() for order in permutations(range(5))])
    expected = [(highest >= each - 1e-9).mean() for each in scores(range(5))]
    assert found["time_scores"]["p"].to_list() == pytest.approx(expected)
    single = np.random.default_rng(0).normal(0.5, 1, size=(6, 4, 2))
    flipped = [
        ttest_1samp(np.reshape(signs, (6, 1, 1)) * single, 0).statistic.max()
        for signs in product((1, -1), repeat=6)
    ]
    expected = (np.array(flipped) >= ttest_1samp(single, 0).statistic[..., None] - 1e-9).mean(axis=-1)
    assert sign_flip_p(single, sized_design(stats.Resampling(1000, 0, 0), 5, 6)) == pytest.approx(expected)


def test_a_flat_time_point_a_flat_layer_and_missing_pairs():
    world = World(12)
    model, frames = world.rdms(1, 1), world.rdms(*[1] * 6).values.reshape(2, 3, -1)
    frames[:, 0], model.values[1], frames[0, :, :9] = 0, 1, np.nan
    movies = RDMMovies(numbered(12), "ab", np.arange(3.0), frames)
    (found,) = stats.score_over_time(
        [model], [], movies, stats.Design.of(movies, stats.Resampling(99, 20, 0))
    )
    rows = found["time_scores"]
    assert rows["reason"].is_null().to_list() == [False, False, True, False, True, False]
    assert rows["score"][2] == pytest.approx(
        spearmanr(model.values[0, 9:], frames[:, 1, 9:].mean(axis=0)).statistic
    )
    assert len(found["peak_times"]) == 1 and len(stats.compare_courses(found["best"], found["best"])) == 2


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("name", "filters"),
    [
        ("searchlight", {}),
        ("encoding-map", {}),
        ("time-courses", {}),
        ("time-courses", {"measure": "encoding"}),
    ],
)
def test_nothing_is_cut_off(results, name, filters):
    assert cut_off(results.plot(name, **filters)) == []


def test_a_time_course_is_drawn_at_the_views_numbers(results):
    rows = results.query("time-courses", model="good").filter("is_best", pl.col("controls").is_null())
    top, below, _ = results.plot("time-courses", model="good").axes
    lines = [line.get_xydata().tolist() for line in (*top.lines, *below.lines)]
    assert all(rows["time", name].to_numpy().tolist() in lines for name in ("rho", "participant_mean"))
    assert rows.filter(pl.col("p") < 0.05)["time"].to_list() in [[x for x, _ in line] for line in lines]


@pytest.mark.slow
def test_the_report_words_the_results_and_names_no_participant(results, tmp_path):
    results.report(tmp_path / "a.html", study="lab")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    text = html.unescape(
        " ".join(re.findall(r"<li>(.*?)</li>", page) + re.findall(r'class="methods">(.*?)</p>', page))
    )
    expected = [
        "In the searchlight of brain, by Spearman's ρ: good is significant",
        "In the searchlight of brain, by Spearman's ρ, given poor",
        "Over time on EEG, by Spearman's ρ: good is significant",
        "a sphere of radius 4 mm",
        "by crossnobis distance",
        "in 200 permutations",
    ]
    assert [each for each in expected if each not in text] == [] and "sub-0" not in page


@pytest.mark.slow
def test_a_run_verifies_and_keeps_its_results_without_a_models_artifacts(lab):
    lab("verify", "study.toml")
    views = "searchlight_peaks", "time_courses", "time_comparisons"
    before = [lab.sql(f"SELECT * EXCLUDE (run_id) FROM {view}") for view in views]
    lab.warehouse.artifacts.rename(lab.folder / "elsewhere")
    lab.run("--only", "poor")
    assert [lab.sql(f"SELECT * EXCLUDE (run_id) FROM {view}") for view in views] == before


def test_the_quality_checks_catch_damage(lab):
    lab.change("DELETE FROM time_scores WHERE time = 0 AND layer = 2; UPDATE map_peaks SET rank = 2")
    message = lab.fails("validate")
    assert "peaks_top_their_courses" in message and "map_peaks_are_ranked" in message


def _run(folder, model, target):
    lab = Lab(folder)
    lab.write(
        "study.toml", f'name = "real"\n[inference]\nbootstrap = 0\n{model}\n[[targets]]\nname = "T"\n{target}'
    )
    lab.run()
    return alignbase.open(lab.warehouse.path)


def test_crossnobis_on_the_fingers_matches_its_reference(real_data, tmp_path):
    file = real_data / "fingers" / "data_recipe_finger7T.mat"
    (tmp_path / "fingers.txt").write_text("1\n2\n3\n4\n5")
    model = f'[models.M]\nrdms = "{file}"\nkey = ["Model", "Muscle*"]\nitems = "fingers.txt"'
    keys = f'responses = "{file}"\nkey = "Y"\n'
    keys += 'columns = { item = "condVec", run = "partVec" }\ndistance = "crossnobis"'
    expected = np.loadtxt(file.with_name("reference_crossnobis.csv"), delimiter=",", skiprows=1)
    assert _run(tmp_path, model, keys).rdms(target="T").values == pytest.approx(expected, abs=1e-9)


def test_the_haxby_searchlight_matches_its_reference(real_data, tmp_path):
    folder = real_data / "haxby" / "slice"
    reference, features = (
        np.load(folder / "reference_searchlight.npz"),
        np.random.default_rng(0).normal(size=(8, 5)),
    )
    np.savez(tmp_path / "m.npz", features=features, items=reference["items"])
    keys = f'responses = "{folder}/betas.nii.gz"\nmask = "{folder}/mask.nii.gz"\n'
    keys += f'trials = "{folder.parent}/betas_labels.csv"'
    results = _run(
        tmp_path, '[models.M]\nembeddings = "m.npz"', keys + '\ndistance = "crossnobis"\nsearchlight_mm = 8'
    )
    expected = [spearmanr(each, pdist(features, "cosine")).statistic for each in reference["rdms"]]
    assert results.brain_map().get_fdata()[*reference["ijk"].T] == pytest.approx(expected, abs=1e-6)
    mask = nibabel.load(folder / "mask.nii.gz")
    searchlight = stats.Searchlight(Grid(mask.shape, mask.affine, space=0), 8, Dissimilarity("crossnobis"))
    spheres = Spheres(results.embeddings(target="T").arrays[0], reference["items"].tolist(), searchlight)
    assert np.vstack(list(spheres.rdms(spheres.channels))) == pytest.approx(reference["rdms"], abs=1e-5)


def test_the_eeg_time_course_is_mne_rsas_from_either_file(real_data, tmp_path):
    import mne_rsa  # `make` installs it, and the dev extra does not

    folder = real_data / "eeg"
    epochs = mne.read_epochs(folder / "subject04-epo.fif", verbose="error")
    strength = pdist(epochs.metadata[["FAS"]])
    each_time = mne_rsa.searchlight(epochs.get_data().shape, temporal_radius=0)
    expected = mne_rsa.rsa_array(epochs.get_data(), strength, each_time).ravel()
    model = f'[items]\nfile = "{folder}/trials.csv"\n[models.M]\ncolumns = "FAS"'
    for keys in (
        f'responses = "{folder}/subject04-epo.fif"\ntrials = "{folder}/trials.csv"',
        f'responses = "{folder}/epochs.npz"\naxes = ["item", "channel", "time"]',
    ):
        (tmp_path / "warehouse.duckdb").unlink(missing_ok=True)
        rows = _run(tmp_path, model, keys + '\ndistance = "correlation"').query("time-courses")
        assert rows["rho"].to_numpy() == pytest.approx(expected, abs=1e-5)
