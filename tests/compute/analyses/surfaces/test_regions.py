"""An atlas of many regions: one correction, one figure and one paragraph."""

from itertools import permutations

import numpy as np
import pytest
from nibabel import cifti2
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr, zscore

import alignbase
from alignbase.compute import stats
from alignbase.ingest.brain.images import open_image
from alignbase.ingest.brain.meshes import MeshFiles
from alignbase.ingest.brain.templates import template_files, template_named
from alignbase.report.findings import findings
from alignbase.report.pictures import pictures
from alignbase.report.run import current_runs
from tests.compute.stats.support import World, reordered
from tests.fixtures.surfaces import ITEMS, RESPONSES, SHAPE, surface_lab, write_study
from tests.report.reading import words
from tests.schema.test_quality import failing

pytestmark = pytest.mark.xdist_group("regions")


@pytest.fixture(scope="module")
def areas(tmp_path_factory):
    lab = surface_lab(tmp_path_factory.mktemp("areas"))
    write_study(lab, atlas='"areas.dlabel.nii"', searchlight_mm=None, controls='["Meaning"]')
    lab.run()
    return lab


def test_the_correction_equals_brute_force_over_all_orders():
    world = World(5)
    model = world.rdms(0.5, 2)
    targets = [world.rdms(noise) for noise in (0.2, 1, 3)]
    resampling = stats.Resampling(1000, 0, 0)
    measure = alignbase.measures.declared_measures()["spearman"]
    scores = [measure.score([model], own, stats.Design.of(own, resampling))[0] for own in targets]
    found = stats.correct_over_regions([stats.RegionTests.of(own, stats.score_tables(own)) for own in scores])
    orders = [[reordered(layer, list(order)) for layer in model.values] for order in permutations(range(5))]
    null = np.array(
        [
            [[spearmanr(layer, own.values[0]).statistic for layer in layers] for own in targets]
            for layers in orders
        ]
    )
    for column, statistics in (("p", null), ("p_best", null.max(axis=2, keepdims=True).repeat(2, axis=2))):
        z = zscore(statistics)
        np.testing.assert_allclose(
            found[column], (z.max(axis=1, keepdims=True) >= z[0] - 1e-9).mean(axis=0).ravel()
        )


def test_p_is_corrected_and_the_plain_one_is_kept(areas, tmp_path):
    rows = {row["target"]: row for row in areas.rows("query", "best-layer", "--model", "Shape")}
    assert {name for name, row in rows.items() if row["p"] < 0.05} == {"L0", "L1", "L2"}
    assert all(row["p"] >= row["p_uncorrected"] for row in rows.values())
    assert np.median([row["p"] for row in rows.values()]) > 0.9
    alone = areas.copy(tmp_path / "alone")
    write_study(alone, atlas='"areas.dlabel.nii"', searchlight_mm=None, regions='["R4"]')
    alone.run()
    (row,) = alone.rows("query", "best-layer", "--model", "Shape")
    assert row["p"] == row["p_uncorrected"] == rows["R4"]["p_uncorrected"]


def test_a_missing_correction_fails_its_check(areas, tmp_path):
    lab = areas.copy(tmp_path / "lab")
    lab.change("DELETE FROM region_tests WHERE target = 'L4'")
    assert failing(lab) == {"regions_are_corrected"}


def test_comparisons_and_controls_allow_for_the_regions(areas):
    assert areas.sql("SELECT DISTINCT n_tests FROM model_comparisons WHERE study = 'folds'") == [(20,)]
    for p, plain in areas.sql("SELECT p, p_uncorrected FROM controlled_scores"):
        assert p == pytest.approx(min(20 * plain, 1))


def test_the_report_has_one_figure_and_one_paragraph(areas):
    with areas.warehouse.read() as connection:
        (run,) = current_runs(areas.warehouse, connection, ["folds"])
        (paragraph,) = [text for text in findings(run) if "L1" in text]
        assert [figure["chart"].name for figure in pictures(run, follows_paper=False)] == ["regions"]
    assert "In the 20 regions of cortex" in paragraph and "significant in 3 regions (L1," in paragraph
    methods = areas("methods").stdout
    assert "L7" not in methods and "maximum of the standardised statistic" in " ".join(methods.split())
    assert "Of 20 regions, these are the 6" in words(alignbase.open(areas.warehouse.path).plot("best-layer"))


def test_findings_tell_the_regions_partitions_and_variants(areas, tmp_path):
    lab = areas.copy(tmp_path / "more")
    write_study(lab, atlas='"areas.dlabel.nii"', searchlight_mm=None, partition='["Shape", "Meaning"]')
    lab.extend('[robustness]\ndistance = ["cosine", "euclidean"]')
    lab.run()
    ((holding, total),) = lab.sql("SELECT count_if(holds_in_all), count(*) FROM robust_conclusions")
    ((most, region),) = lab.sql(
        "SELECT max(variance), arg_max(target, variance) FROM variance_partitions "
        "WHERE part = 'unique to Shape'"
    )
    with lab.warehouse.read() as connection:
        text = " ".join(findings(*current_runs(lab.warehouse, connection, ["folds"])))
    assert f"every variant supports {holding} of {total} conclusions" in text
    assert f"{most:.1%} is unique to Shape (in {region})" in text
    assert "The variants' tests are not corrected over the regions of cortex." in text


def test_findings_tell_the_regions_time_courses_and_that_those_are_uncorrected(tmp_path):
    lab = surface_lab(tmp_path)
    for person, planted in enumerate([*RESPONSES] * 3, 1):
        epochs = np.random.default_rng(person).normal(size=(*planted.shape, 3))
        epochs[..., 1] += planted
        lab.save(f"meg-{person}.npy", epochs)
    over_time = {"responses": '"meg-*.npy"', "axes": '["item", "channel", "time"]', "times": "[0.1, 0.3]"}
    write_study(lab, atlas='"areas.dlabel.nii"', searchlight_mm=None, mesh=None, **over_time)
    lab.run()
    found = lab.sql("SELECT DISTINCT target FROM time_courses WHERE model = 'Shape' AND p < 0.05")
    with lab.warehouse.read() as connection:
        text = " ".join(findings(*current_runs(lab.warehouse, connection, ["folds"])))
    assert "Over time in the 20 regions of cortex, by Spearman's ρ: Shape is highest in L1 at 0.2 s" in text
    assert f"and significant at some time in {len(found)} regions (L1, " in text
    ahead = lab.sql("SELECT DISTINCT target FROM time_leads WHERE model_a = 'Shape' AND test = 'p'")
    assert ("L1",) in ahead and f"Shape is ahead of Meaning at some time in {len(ahead)} region" in text
    assert "The tests over time are not corrected over the regions of cortex." in text
    assert "were not corrected over the regions of cortex" in " ".join(lab("methods").stdout.split())

    def told_after(*changes):
        for change in changes:
            lab.change(change)
        with lab.warehouse.read() as connection:
            return " ".join(findings(*current_runs(lab.warehouse, connection, ["folds"])))

    text = told_after("UPDATE time_scores SET p = 1", "UPDATE course_comparisons SET p = 1, p_items = 1")
    assert "but not significant in any region at any time" in text
    assert "with these participants, no difference was detected." in text
    assert "For new participants, with these items, Shape is ahead of Meaning" in text
    # As with `permutations = 0`, only the leads are tested.
    text = told_after("UPDATE time_scores SET p = NULL", "UPDATE peak_times SET p = NULL")
    assert "not corrected over the regions of cortex" in text and "fits nowhere" not in text


def test_without_a_mesh_the_regions_are_ranked(areas, tmp_path):
    lab = areas.copy(tmp_path / "bare")
    write_study(lab, atlas='"areas.dlabel.nii"', searchlight_mm=None, mesh=None)
    lab.run()
    assert "Regions, from the highest score" in words(alignbase.open(lab.warehouse.path).plot("regions"))


@pytest.mark.parametrize(("name", "size"), [("fsaverage5", 10_242), ("fs_LR 32k", 32_492), ("fsLR", 32_492)])
def test_templates_have_their_left_on_the_left_and_their_sulci_inside(name, size):
    template = template_named(name)
    cortex = MeshFiles(template_files(template, offline=True), template).cortex
    assert cortex.sizes == {"L": size, "R": size}
    left = cortex.hemispheres["L"]
    assert left.coordinates[:, 0].mean() < -20 and left.inflated is not None
    outwards = np.linalg.norm(left.coordinates - left.coordinates.mean(axis=0), axis=1)
    assert np.corrcoef(left.depth, outwards)[0, 1] < -0.1


def test_glassers_areas_go_from_arrays_without_the_medial_wall_to_a_map(real_data, tmp_path):
    path = real_data / "atlases/glasser.32k_fs_LR.dlabel.nii"
    atlas = open_image(path)
    in_v1 = next(atlas.rows()) == {name: number for number, name in atlas.regions.items()}["R_V1_ROI"]
    random = np.random.default_rng(0)
    values = random.normal(size=(len(ITEMS), 59_412)).astype(np.float32)
    values[:, in_v1] += SHAPE[1] @ random.normal(size=(5, in_v1.sum()))
    lab = surface_lab(tmp_path)
    for side, own in zip(("lh", "rh"), np.hsplit(values, [29_696]), strict=True):
        lab.save(f"{side}_betas.npy", own)
    keys = {
        "responses": '"?h_betas.npy"',
        "mesh": '"fs_LR 32k"',
        "atlas": f'"{path}"',
        "searchlight_mm": None,
    }
    write_study(lab, "[encoding]\nfolds = 4", regions='["R_V1_ROI", "L_V1_ROI"]', **keys)
    lab.run()
    rows = {row["target"]: row for row in lab.rows("query", "best-layer", "--model", "Shape")}
    expected = spearmanr(pdist(SHAPE[1], "cosine"), pdist(values[:, in_v1], "correlation")).statistic
    assert rows["R_V1_ROI"]["rho"] == pytest.approx(expected, abs=1e-5) and rows["L_V1_ROI"]["p"] > 0.05
    lab("export", "map", "--model", "Shape", "--target", "R_V1_ROI", "--output", "v1.dscalar.nii")
    right = atlas.space.structures["R"]
    vertices = cifti2.load(tmp_path / "v1.dscalar.nii").header.get_axis(1).vertex
    assert vertices.tolist() == right.places[in_v1[right.columns]].tolist()
