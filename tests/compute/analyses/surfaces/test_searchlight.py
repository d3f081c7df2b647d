"""Searchlights, maps and figures on a mesh, against SciPy, mne-rsa, nibabel and nilearn."""

import nibabel as nib
import numpy as np
import pytest
from nibabel import cifti2
from nilearn.surface import SurfaceImage, load_surf_data
from scipy.sparse.csgraph import floyd_warshall
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

import alignbase
from tests.figures.test_figures import cut_off
from tests.fixtures.surfaces import (
    FACING,
    ITEMS,
    PLANTED,
    RADIUS_MM,
    RESPONSES,
    ROW,
    SHAPE,
    SIZE,
    THALAMUS_AFFINE,
    brain_models,
    save_surface,
    save_values,
    sheet,
    surface_lab,
    write_study,
)
from tests.report.reading import words

pytestmark = pytest.mark.xdist_group("surfaces")
MODEL = pdist(SHAPE[1], "cosine")


def patches(stretch=1):
    """Mark each vertex's neighbours in a hemisphere, by the shortest paths between all of them."""
    coordinates, faces = sheet("L", stretch)
    is_edge = np.zeros((SIZE, SIZE), bool)
    is_edge[faces, np.roll(faces, 1, axis=1)] = True
    return floyd_warshall(squareform(pdist(coordinates)) * is_edge, directed=False) <= RADIUS_MM


def brute_force(values, members):
    return np.array([spearmanr(MODEL, pdist(values[:, own], "correlation")).statistic for own in members])


def shape_map(lab, column="rho", where="hemisphere = 'L' AND vertex IS NOT NULL"):
    query = f"FROM searchlight_maps WHERE model = 'Shape' AND layer = 2 AND {where} ORDER BY vertex"
    return alignbase.open(lab.warehouse.path).sql(query)[column].to_numpy()


@pytest.fixture(scope="module")
def folds(tmp_path_factory):
    lab = surface_lab(tmp_path_factory.mktemp("folds"))
    write_study(lab, "[encoding]\nfolds = 4", atlas='"areas.dlabel.nii"', regions='["L1", "R8"]')
    lab.run()
    return lab


def test_scores_equal_brute_force_along_the_mesh_and_mne_rsas(folds):
    import mne_rsa

    left = RESPONSES[..., :SIZE]
    np.testing.assert_allclose(
        shape_map(folds), np.mean([brute_force(own, patches()) for own in left], 0), atol=1e-5
    )
    same = mne_rsa.searchlight(left[0].shape, spatial_radius=list(map(np.flatnonzero, patches())))
    theirs = np.mean([mne_rsa.rsa_array(own, MODEL, same) for own in left], axis=0)
    np.testing.assert_allclose(shape_map(folds), theirs, atol=1e-5)


def test_an_effect_crosses_neither_the_sulcus_nor_the_midline(folds):
    p = shape_map(folds, "p")
    assert (p[(ROW == 2) | (ROW == 3)] < 0.05).all() and (p[FACING] > 0.05).all()
    assert (shape_map(folds, "p", "hemisphere = 'R'") > 0.05).all()
    (peak,) = (row for row in folds.rows("query", "searchlight-peaks", "--model", "Shape") if row["is_best"])
    assert (peak["layer"], peak["hemisphere"], peak["space"]) == (2, "L", "own mesh") and PLANTED[
        peak["vertex"]
    ]
    assert peak["region"] == f"L{ROW[peak['vertex']] // 2}"
    assert [peak[axis] for axis in "xyz"] == sheet("L")[0][peak["vertex"]].tolist()


def test_maps_are_read_back_by_nibabel_and_nilearn(folds):
    choice = "--model", "Shape", "--target", "cortex"
    for name in ("map.func.gii", "map.dscalar.nii"):
        folds("export", "map", *choice, "--output", name)
    assert nib.load(folds.folder / "map.R.func.gii").meta["AnatomicalStructurePrimary"] == "CortexRight"
    np.testing.assert_allclose(load_surf_data(folds.folder / "map.L.func.gii"), shape_map(folds), atol=1e-6)
    dense = nib.load(folds.folder / "map.dscalar.nii")
    assert dense.header.get_axis(1) == brain_models()
    np.testing.assert_allclose(dense.get_fdata()[0, :SIZE], shape_map(folds), atol=1e-6)
    assert "must end in .func.gii or .dscalar.nii" in folds.fails("export", "map", *choice, "-o", "map.nii")

    results = alignbase.open(folds.warehouse.path)
    image = results.brain_map(model="Shape", target="cortex", measure="encoding", participant="sub-2")
    assert isinstance(image, SurfaceImage)
    rows = results.channel_scores(model="Shape", target="cortex").filter(participant="sub-2", structure="R")
    np.testing.assert_allclose(image.data.parts["right"][rows["vertex"]], rows["r"], atol=1e-6)
    layers = results.brain_map(model="Shape", target="cortex", value="best_layer").data.parts["left"]
    assert (layers[PLANTED] == 2).all() and (layers[~PLANTED] == 1).any()


@pytest.mark.parametrize("name", ["searchlight", "encoding-map", "layer-map", "model-map", "regions"])
def test_figures_say_their_space(folds, name):
    figure = alignbase.open(folds.warehouse.path).plot(name)
    assert "on the study's own mesh" in words(figure) and cut_off(figure) == []


def test_methods_tell_of_the_surface(folds):
    methods = " ".join(folds("methods").stdout.split())
    assert "within 4.5 mm of each vertex, by the shortest path along the edges" in methods
    assert "sphere" not in methods


def _freesurfer(lab):
    for number, side in enumerate("LR"):
        coordinates, faces = sheet(side)
        for name, shift in (("white", -0.25), ("pial", 0.25), ("inflated", coordinates)):
            nib.freesurfer.write_geometry(lab.folder / f"{side.lower()}h.{name}", coordinates + shift, faces)
        nib.freesurfer.write_morph_data(lab.folder / f"{side.lower()}h.sulc", ROW.astype(np.float32))
        for person, values in enumerate(RESPONSES, 1):
            volume = np.hsplit(values, 2)[number].T[:, None, None]
            nib.save(nib.MGHImage(volume, np.eye(4)), lab.folder / f"sub-{person}_{side.lower()}h.mgh")
    return {"responses": '"sub-*.mgh"', "mesh": '["?h.white", "?h.pial", "?h.inflated", "?h.sulc"]'}


def _arrays(lab):
    for person, values in enumerate(RESPONSES, 1):
        np.savez(lab.folder / f"sub-{person}.npz", lh=values[:, :SIZE], rh=values[:, SIZE:])
    return {"responses": '"sub-*.npz"', "key": '["*"]'}


def _one_array(lab):
    lab.save("all.npy", RESPONSES)
    return {"responses": '"all.npy"', "axes": '["participant", "item", "channel"]'}


def _right_first(lab):
    left, right = (models for *_, models in brain_models().iter_structures())
    mask = cifti2.Cifti2Image(np.ones((1, 2 * SIZE)), (cifti2.ScalarAxis(["mask"]), right + left))
    mask.to_filename(lab.folder / "mask.dscalar.nii")
    for person, values in enumerate(RESPONSES, 1):
        lab.save(f"sub-{person}.npy", np.roll(values, SIZE, axis=1))
    return {"responses": '"sub-*.npy"', "mask": '"mask.dscalar.nii"'}


@pytest.mark.parametrize("write", [_freesurfer, _arrays, _one_array, _right_first])
def test_every_format_gives_the_same_map(folds, tmp_path, write):
    lab = surface_lab(tmp_path)
    write_study(lab, **write(lab))
    lab.run()
    np.testing.assert_allclose(shape_map(lab), shape_map(folds), atol=1e-6)


def test_cifti_lacks_the_medial_wall_and_has_spheres_below_the_cortex(tmp_path):
    lab = surface_lab(tmp_path)
    kept = np.flatnonzero(ROW != 5)
    thalamus = np.random.default_rng(1).normal(size=(len(ITEMS), 27)).astype(np.float32)
    values = np.hstack([RESPONSES[0][:, kept], RESPONSES[0][:, SIZE + kept], thalamus])
    axes = cifti2.ScalarAxis(ITEMS), brain_models(kept, thalamus=True)
    cifti2.Cifti2Image(values, axes).to_filename(tmp_path / "betas.dscalar.nii")
    write_study(lab, responses='"betas.dscalar.nii"', items=None)
    lab.run()
    on_surface = brute_force(RESPONSES[0][:, kept], patches()[np.ix_(kept, kept)])
    in_volume = brute_force(
        thalamus, squareform(pdist(2 * np.indices((3, 3, 3)).reshape(3, -1).T)) <= RADIUS_MM
    )
    lab("export", "map", "--model", "Shape", "--output", "map.dscalar.nii")
    dense = nib.load(tmp_path / "map.dscalar.nii")
    assert dense.header.get_axis(1) == axes[1]
    np.testing.assert_allclose(dense.get_fdata()[0, : len(kept)], on_surface, atol=1e-5)
    np.testing.assert_allclose(dense.get_fdata()[0, -27:], in_volume, atol=1e-5)
    volume = alignbase.open(lab.warehouse.path).brain_map(model="Shape", subcortex=True)
    np.testing.assert_allclose(volume.get_fdata().ravel(), in_volume, atol=1e-5)
    np.testing.assert_array_equal(volume.affine, THALAMUS_AFFINE)
    assert (
        "subcortical voxels are left out"
        in lab("export", "map", "--model", "Shape", "-o", "m.func.gii").stderr
    )


@pytest.mark.parametrize("suffix", ["label", "npy"])
def test_arrays_without_the_medial_wall_take_their_vertices_from_the_mask(tmp_path, suffix):
    lab = surface_lab(tmp_path)
    kept = np.flatnonzero(ROW != 5)
    lab.save("lh.cortex.npy", ROW != 5)
    lab.write(
        "lh.cortex.label", f"#!ascii\n{len(kept)}\n" + "".join(f"{vertex} 0 0 0 0\n" for vertex in kept[::-1])
    )
    lab.save("lh_betas.npy", RESPONSES[0][:, kept])
    write_study(lab, responses='"lh_betas.npy"')
    assert "has 114 channels" in lab.run(status=1).stderr
    write_study(lab, responses='"lh_betas.npy"', mask=f'"lh.cortex.{suffix}"')
    lab.run()
    assert shape_map(lab, "vertex").tolist() == kept.tolist()
    np.testing.assert_allclose(
        shape_map(lab), brute_force(RESPONSES[0][:, kept], patches()[np.ix_(kept, kept)]), atol=1e-5
    )


def test_each_participant_has_their_own_folds(tmp_path):
    lab = surface_lab(tmp_path)
    for person in (1, 2):
        for side in "LR":
            save_surface(
                tmp_path / f"sub-{person}_hemi-{side}_pial.surf.gii", *sheet(side, stretch=1 / person)
            )
    write_study(lab, mesh='"sub-*_pial.surf.gii"')
    lab.run()
    own = [brute_force(RESPONSES[person - 1, :, :SIZE], patches(1 / person)) for person in (1, 2)]
    np.testing.assert_allclose(shape_map(lab), np.mean(own, axis=0), atol=1e-5)


def test_a_time_series_has_a_map(tmp_path):
    lab = surface_lab(tmp_path)
    random = np.random.default_rng(0)
    features = random.normal(size=(150, 3))
    scans = random.normal(size=(150, SIZE)) + features[:, :1] * PLANTED
    lab.save("features.npy", features)
    lab.write("story.csv", "onset\n" + "\n".join(map(str, range(0, 300, 2))))
    save_values(tmp_path / "bold_hemi-L.func.gii", scans)
    lab.write(
        "study.toml",
        'name = "story"\ninputs.story.timeline = "story.csv"\nmodels.M.embeddings = "features.npy"\n'
        '[[targets]]\nname = "cortex"\ntime_series = "bold_*.gii"\ninterval = 2\ndelays = 0\n'
        'mesh = "hemi-L_*.surf.gii"',
    )
    lab.run()
    lab("export", "map", "--output", "r.func.gii")
    r = load_surf_data(tmp_path / "r.func.gii")
    assert r[PLANTED].min() > 0.3 > r[~PLANTED].max()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"mesh": '"fsaverage5"'},
            "120 vertices, but the mesh fsaverage5 has a left mesh of 10,242",
        ),
        ({"mesh": '"fsaverage9"'}, "`mesh` is one of"),
        ({"mesh": '"fsaverage6"'}, "downloads are off"),
        ({"mesh": '"lh.inflated"'}, "is inflated, which distorts distances"),
        ({"mesh": '"lh.blown.surf.gii"'}, "is inflated, which distorts distances"),
        ({"mesh": '"hemi-L_midthickness.surf.gii"'}, "has a right mesh of 120 vertices, but"),
        ({"mesh": '"sub-1_hemi-*.func.gii"'}, "holds no surface's shape"),
        ({"mesh": None}, "vertices and their `mesh`"),
        ({"responses": '"volume.nii"'}, "no vertices for a `mesh`"),
    ],
)
def test_a_mesh_that_does_not_fit_is_refused(tmp_path, monkeypatch, keys, message):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("NILEARN_DATA", raising=False)
    lab = surface_lab(tmp_path)
    nib.freesurfer.write_geometry(tmp_path / "lh.inflated", *sheet("L"))
    save_surface(tmp_path / "lh.blown.surf.gii", *sheet("L"), GeometricType="VeryInflated")
    nib.save(nib.Nifti1Image(RESPONSES[0].T.reshape(4, 6, 10, -1), np.eye(4)), tmp_path / "volume.nii")
    write_study(lab, **keys)
    assert message in " ".join(lab.run("--offline", status=1).stderr.split())
