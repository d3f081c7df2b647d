"""For every kind of file, each key about reading `responses` changes what is read, or is refused."""

import nibabel
import numpy as np
import pytest

from alignbase.errors import InputError
from alignbase.ingest.study.recording_settings import TIME_KEYS, RecordingSettings
from tests.ingest.brain import formats
from tests.ingest.brain.formats import cortex
from tests.ingest.brain.made_up import (
    AFFINE,
    ATLAS,
    BETAS,
    EPOCHS,
    ITEMS,
    MASK,
    TABLES,
    epochs_of,
    save_image,
)
from tests.pereira_files import write_participant

TABLE = TABLES[0]
OTHER_ITEMS = [f"other{row}" for row in range(64)]
VALUES = BETAS[0][MASK].T[:, :12]
TRIALS = {"trials": '"sub-01/trials.csv"'}
ON_VOLUMES = {"mask": '"mask.nii"', "atlas": '"atlas.mgz"'}
ON_SURFACES = {"mask": '"mask.gii"', "atlas": '"atlas.annot"'}
LABELS = {"trials", "items"}
ANATOMY = {"mask", "atlas", "atlas_labels", "regions"}
VOLUME = {*LABELS, *ANATOMY, "resample_masks", "searchlight_mm"}
SENSORS = {*LABELS, "channels", *TIME_KEYS} - {"times"}

# Each kind's file and keys, the masks that fit it, and the further keys that it must use.
KINDS = {
    "NIfTI": ("sub-01/betas.nii.gz", TRIALS, ON_VOLUMES, VOLUME),
    "MGH volume": ("betas.mgz", TRIALS, ON_VOLUMES, VOLUME),
    "AFNI": ("betas+tlrc.HEAD", TRIALS, ON_VOLUMES, VOLUME),
    "MGH surface": ("betas.mgh", TRIALS, ON_SURFACES, LABELS | ANATOMY),
    "GIFTI": ("betas.gii", TRIALS, ON_SURFACES, LABELS | ANATOMY),
    "CIFTI": ("betas.dscalar.nii", TRIALS, ON_SURFACES, LABELS | ANATOMY),
    "MNE": ("a-epo.fif", {}, ON_SURFACES, SENSORS | {"columns"}),
    "EEGLAB": ("a.set", {}, ON_SURFACES, SENSORS),
    "FieldTrip": ("fieldtrip.mat", {}, ON_SURFACES, SENSORS),
    "array": ("betas.npy", TRIALS, ON_SURFACES, LABELS | ANATOMY),
    "table": ("betas.csv", TRIALS, ON_SURFACES, LABELS | ANATOMY),
    "labelled array": ("labelled.npz", {"key": '"betas"'}, ON_SURFACES, {"key", "columns", *ANATOMY}),
    "array of volumes": (
        "volumes.npy",
        {**TRIALS, "axes": '["x", "y", "z", "trial"]'},
        ON_VOLUMES,
        VOLUME - {"resample_masks"},
    ),
    "array with time": (
        "timed.npz",
        {"axes": '["trial", "channel", "time"]'},
        {},
        {"trials", "axes", *TIME_KEYS},
    ),
    "Pereira": ("pereira.mat", {"atlas": '"visual"'}, {"atlas": '"languageLH"'}, {"atlas"}),
}


def changes(anatomy):
    """Give for each key what it needs beside it, and a value that must change the responses."""
    mask = {"mask": anatomy.get("mask", '"mask.nii"')}
    atlas = {"atlas": anatomy.get("atlas", '"atlas.mgz"')}
    return {
        "trials": ({}, '"other.csv"'),
        "items": ({}, '"other.txt"'),
        "columns": ({}, '{ item = "word" }'),
        "key": ({}, '"second"'),
        "axes": ({}, '["trial", "time", "channel"]'),
        "channels": ({}, '["E1", "E2"]'),
        "mask": ({}, mask["mask"]),
        "atlas": ({}, atlas["atlas"]),
        "atlas_labels": (atlas, '"names.csv"'),
        "regions": (atlas, '{ Some = "10" }'),
        "resample_masks": (mask if "gii" in mask["mask"] else {"mask": '"shifted.nii"'}, "true"),
        "mesh": ({}, '"fsaverage5"'),  # which fits none of them
        "searchlight_mm": (mask, "4"),
        "times": ({}, "[5, 6]"),
        "crop": ({}, "[0, 0.1]"),
        "window": ({}, "[0, 0.1]"),
        "smooth": ({}, "0.04"),
        "decimate": ({}, "2"),
    }


def write_every_kind(files):
    folder = files.folder
    nibabel.save(nibabel.MGHImage(BETAS[0], AFFINE), folder / "betas.mgz")
    nibabel.save(nibabel.MGHImage(ATLAS.astype(np.int32), AFFINE), folder / "atlas.mgz")
    save_image(folder / "shifted.nii", MASK, AFFINE + np.eye(4, k=3) / 2)
    formats.save_afni(folder / "betas+tlrc.HEAD", 10 * BETAS[0], [1] * 64, [f"#{n}" for n in range(64)])
    formats.save_mgh(folder / "betas.mgh", VALUES)
    formats.save_gifti(folder / "betas.gii", VALUES)
    formats.save_cifti(folder / "betas.dscalar.nii", VALUES, cortex([1] * 12))
    formats.save_gifti(folder / "mask.gii", [np.arange(12) < 6])
    formats.save_annot(folder / "atlas.annot", np.arange(12) // 4, ["unknown", "10", "20"])
    epochs_of(EPOCHS[0], TABLE.assign(word=OTHER_ITEMS)).save(folder / "a-epo.fif", verbose="error")
    formats.save_eeglab(folder / "a.set", EPOCHS[0], TABLE["item"].tolist())
    formats.save_fieldtrip(folder / "fieldtrip.mat", EPOCHS[0], 101 + np.arange(64)[:, None] % 16)
    np.save(folder / "betas.npy", VALUES)
    np.save(folder / "volumes.npy", BETAS[0])
    np.savetxt(folder / "betas.csv", VALUES, delimiter=",")
    arrays = {"betas": VALUES[:16], "second": VALUES[16:32], "items": ITEMS, "word": OTHER_ITEMS[:16]}
    np.savez(folder / "labelled.npz", **arrays)
    times = np.arange(10) / 50
    np.savez(folder / "timed.npz", data=EPOCHS[0][..., :10], items=TABLE["item"].tolist(), times=times)
    write_participant(folder / "pereira.mat", ITEMS, 0)
    files.write("other.txt", "\n".join(OTHER_ITEMS))
    files.write("other.csv", "\n".join(["item", *OTHER_ITEMS]))
    files.write("names.csv", "index,name\n1,One\n10,Ten\n")


def test_every_key_is_tried():
    # The noise is estimated from what was read, whatever the file.
    reading = set(RecordingSettings.model_fields) - {"noise", "noise_runs"}
    assert changes({}).keys() == reading | {"items", "columns", "key", "axes"}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_a_key_is_used_or_refused(files, read, kind):
    write_every_kind(files)
    name, base, anatomy, expected = KINDS[kind]

    def outcome(keys):
        if "items" in keys:
            keys = {key: value for key, value in keys.items() if key != "trials"}
        try:
            found = read("\n".join([f'responses = "{name}"', *(f"{k} = {v}" for k, v in keys.items())]))
        except InputError:
            return None
        targets = found if isinstance(found, dict) else {"": found}
        return {target: responses.arrays[0].to_dict() for target, responses in targets.items()}

    plain = outcome(base)
    assert plain
    used = set()
    for key, (beside, value) in changes(anatomy).items():
        if (changed := outcome(base | beside | {key: value})) is None:
            continue
        used.add(key)
        if key == "searchlight_mm":  # which reads the same voxels, and needs their places
            assert "x" in changed[""]["coords"]
        else:
            assert changed != (outcome(base | beside) if beside else plain), f"`{key}` is ignored"
    assert used == expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('responses = "betas.mgz"\nitems = "other.txt"\natlas = "atlas.vmp"', r"must be an image: .*\.annot"),
        ('responses = "a-epo.fif"\ncolumns = { file = "word" }', "only a table of `trials` has"),
        ('responses = "a-epo.fif"\ncolumns = { item = "word" }\nitems = "other.txt"', "Give one of them"),
        ('responses = "a-epo.fif"\nkey = "data"', "`key` has no effect on .* read as epochs"),
    ],
)
def test_a_refusal_names_its_cause(files, read, keys, message):
    write_every_kind(files)
    with pytest.raises(InputError, match=message):
        read(keys)
