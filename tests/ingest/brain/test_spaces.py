"""A mask or an atlas must be of the responses' own grid, mesh and hemisphere. Equal sizes do not do."""

import json

import h5py
import nibabel
import numpy as np
import pytest
from nibabel import cifti2

from alignbase.errors import InputError
from tests.ingest.brain import formats
from tests.ingest.brain.formats import cortex, holds
from tests.ingest.brain.made_up import AFFINE, ATLAS, BASE, BETAS, ITEMS, MASK, save_image

TRIALS = 'trials = "sub-01/trials.csv"\n'
VALUES = BETAS[0][MASK].T[:, :24]
WHOLE = np.ones(12, dtype=bool)
NO_WALL = np.arange(12) >= 2
LABELS = {0: "???", 1: "V1"}


@pytest.mark.parametrize("order", ["txyz", "tzyx", "zyxt", "ytxz"])
def test_the_spatial_axes_are_named_where_their_sizes_leave_a_doubt(files, read, order):
    betas = BETAS[0][:6]
    mask = np.indices(betas.shape[:3])[0] < 2
    save_image(files.folder / "roi.nii", mask)
    with h5py.File(files.folder / "betas.hdf5", "w") as file:
        file["betas"] = np.einsum(f"xyzt->{order}", betas)
    keys = f'responses = "betas.hdf5"\n{TRIALS}mask = "roi.nii"\naxes = '
    with pytest.raises(InputError, match=r"both forwards and backwards|Name its three spatial axes"):
        read(keys + json.dumps(["trial" if axis == "t" else "channel" for axis in order]))
    assert holds(
        read(keys + json.dumps(["trial" if axis == "t" else axis for axis in order])), [betas[mask].T]
    )


def test_axes_that_only_fit_backwards_are_told_so(files, read):
    np.save(files.folder / "betas.npy", BETAS[0].T)
    keys = f'responses = "betas.npy"\n{TRIALS}mask = "mask.nii"\n'
    remedy = 'axes = ["trial", "z", "y", "x"]'
    with pytest.raises(InputError) as error:
        read(keys + 'axes = ["trial", "channel", "channel", "channel"]')
    assert remedy in str(error.value)
    assert holds(read(keys + remedy), [BETAS[0][MASK].T])
    with pytest.raises(InputError, match="'x', 'y' and 'z' go together"):
        read(keys + 'axes = ["trial", "x", "channel", "channel"]')


@pytest.mark.parametrize("unit", ["mm", "micron", "meter"])
def test_masks_of_any_type_and_unit(files, read, unit):
    scale = {"mm": 1, "micron": 1000, "meter": 0.001}[unit]
    mask = nibabel.Nifti1Image(MASK.astype(np.int64), np.diag([scale] * 3 + [1]) @ AFFINE, dtype=np.int64)
    mask.header.set_xyzt_units(unit)
    nibabel.save(mask, files.folder / "roi.nii")
    keys = f'responses = "sub-01/betas.nii.gz"\n{TRIALS}mask = "roi.nii"\n'
    for resampling in ("", "resample_masks = true"):
        assert holds(read(keys + resampling), [BETAS[0][MASK].T])


def test_cifti_is_matched_by_vertex_on_one_mesh(files, read):
    formats.save_cifti(files.folder / "b.dscalar.nii", VALUES[:, :20], cortex(NO_WALL, NO_WALL))
    keys = f'responses = "b.dscalar.nii"\n{TRIALS}atlas = "a.dlabel.nii"'
    atlas = files.folder / "a.dlabel.nii"
    formats.save_cifti(atlas, [np.arange(24) % 12 < 5], cortex(WHOLE, WHOLE), labels=LABELS)
    assert holds(read(keys)["V1"], [VALUES[:, [0, 1, 2, 10, 11, 12]]])
    with atlas.open("r+b") as stream:  # pixdim, as in the HCP's atlases
        stream.seek(104)
        stream.write(bytes(64))
    assert holds(read(keys)["V1"], [VALUES[:, [0, 1, 2, 10, 11, 12]]])
    formats.save_cifti(atlas, [np.ones(12)], cortex(NO_WALL[:8], NO_WALL[:8]), labels=LABELS)
    with pytest.raises(InputError, match=r"left mesh of 8 vertices.* left mesh of 12 vertices"):
        read(keys)


def test_ciftis_voxels_must_be_of_one_grid(files, read):
    def thalamus(affine):
        return cifti2.BrainModelAxis.from_mask(np.ones((2, 2, 2)), "thalamus_left", affine)

    formats.save_cifti(files.folder / "b.dscalar.nii", VALUES[:, :20], cortex(WHOLE) + thalamus(AFFINE))
    keys = f'responses = "b.dscalar.nii"\n{TRIALS}mask = "m.dscalar.nii"'
    formats.save_cifti(files.folder / "m.dscalar.nii", [np.arange(8) < 3], thalamus(AFFINE))
    assert holds(read(keys), [VALUES[:, 12:15]])
    formats.save_cifti(files.folder / "m.dscalar.nii", [np.arange(8) < 3], thalamus(np.eye(4)))
    with pytest.raises(InputError, match="another grid or mesh"):
        read(keys)


def test_an_atlas_of_any_surface_format_fits_responses_of_any_other(files, read):
    formats.save_cifti(files.folder / "b.dscalar.nii", VALUES, cortex(WHOLE, WHOLE))
    formats.save_cifti(
        files.folder / "a.dlabel.nii", [np.arange(20) >= 16], cortex(NO_WALL, NO_WALL), labels=LABELS
    )
    for side, half in zip(("lh", "rh"), np.hsplit(VALUES, 2), strict=True):
        formats.save_gifti(files.folder / f"{side}.b.func.gii", half)
        np.save(files.folder / f"{side}_b.npy", half)
        formats.save_annot(
            files.folder / f"{side}.a.annot", np.arange(12) // 8 * (side == "rh"), ["unknown", "V1"]
        )
    pairs = [("?h.b.func.gii", "a.dlabel.nii"), ("b.dscalar.nii", "?h.a.annot"), ("?h_b.npy", "?h.a.annot")]
    for responses, atlas in [*pairs, ("?h_b.npy", "rh.a.annot"), ("rh_b.npy", "?h.a.annot")]:
        found = read(f'responses = "{responses}"\n{TRIALS}atlas = "{atlas}"\nregions = ["V1"]')
        assert holds(found["V1"], [VALUES[:, 20:]])


@pytest.mark.parametrize("responses", ["b.func.gii", "rh.b.mgh", "rh_b.npy", "b.dscalar.nii"])
def test_a_left_mask_does_not_fit_the_right_hemisphere(files, read, responses):
    half = VALUES[:, :12]
    formats.save_gifti(files.folder / "b.func.gii", half, structure="CortexRight")
    formats.save_mgh(files.folder / "rh.b.mgh", half)
    np.save(files.folder / "rh_b.npy", half)
    formats.save_cifti(
        files.folder / "b.dscalar.nii", half, cifti2.BrainModelAxis.from_mask(WHOLE, "cortex_right")
    )
    keys = f'responses = "{responses}"\n{TRIALS}mask = "roi.gii"'
    formats.save_gifti(files.folder / "roi.gii", [NO_WALL], structure="CortexLeft")
    with pytest.raises(InputError, match=r"it has a left mesh of 12 vertices, and they have a right mesh"):
        read(keys)
    for structure in ("CortexRight", None):
        formats.save_gifti(files.folder / "roi.gii", [NO_WALL], structure=structure)
        assert holds(read(keys), [half[:, 2:]])


def test_a_side_that_is_unknown_or_in_doubt_is_refused(files, read):
    for side, half in zip(("lh", "rh"), np.hsplit(VALUES, 2), strict=True):
        formats.save_gifti(files.folder / f"{side}.b.gii", half)
    formats.save_gifti(files.folder / "roi.gii", [NO_WALL])
    with pytest.raises(InputError, match=r"roi\.gii does not say which hemisphere"):
        read(f'responses = "?h.b.gii"\n{TRIALS}mask = "roi.gii"')
    formats.save_gifti(files.folder / "lh.b.gii", VALUES, structure="CortexRight")
    with pytest.raises(InputError, match="both the left and the right hemisphere"):
        read(f'responses = "?h.b.gii"\n{TRIALS}')


def test_exported_channels_can_be_painted_on_their_mesh(files):
    values = VALUES.copy()
    values[:, 3] = 0
    for side, half in zip(("lh", "rh"), np.hsplit(values, 2), strict=True):
        formats.save_gifti(files.folder / f"{side}.b.gii", half)
    target = f'[encoding]\nfolds = 4\n[[targets]]\nname = "T"\nresponses = "?h.b.gii"\n{TRIALS}'
    files.write("study.toml", BASE + target)
    files.run()
    files("export", "channels", "--model", "good", "--output", "channels.json")
    rows = json.loads((files.folder / "channels.json").read_text())
    expected = [(side, vertex) for side in "LR" for vertex in range(12) if (side, vertex) != ("L", 3)]
    assert [(row["structure"], row["vertex"]) for row in rows] == expected
    assert [row["channel"] for row in rows] == [f"{side}:{vertex}" for side, vertex in expected]


def test_arrays_of_hemispheres_take_an_atlas_of_both(files, read):
    values = np.random.default_rng(0).normal(size=(2, 16, 6))
    for side, own in zip(("lh", "rh"), values, strict=True):
        np.savez(files.folder / f"{side}.npz", betas=own, items=ITEMS)
    places = cortex([1, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1])
    formats.save_cifti(files.folder / "a.dlabel.nii", [[0, 1, 1, 0, 0, 0, 1, 1]], places, labels={1: "V1"})
    found = read('responses = "?h.npz"\natlas = "a.dlabel.nii"')["V1"]
    assert np.array_equal(found.values[0], np.hstack([values[0][:, 1:3], values[1][:, 4:]]))


def test_a_lookup_table_of_freesurfer_names_the_regions(files, read):
    files.write(
        "lut.txt", "#No. Name: R G B A\n0 Unknown 0 0 0 0\n\n10  Area 1  9 8 7 0\n20\tArea 2\t7\t8\t9\t0\n"
    )
    found = read(f'responses = "sub-01/betas.nii.gz"\n{TRIALS}atlas = "atlas.nii"\natlas_labels = "lut.txt"')
    assert list(found) == ["Area 1", "Area 2"]
    assert holds(found["Area 2"], [BETAS[0][ATLAS == 20].T])
