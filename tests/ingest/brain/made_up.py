"""A lab's brain images and epochs, with an effect at a known place and time."""

import mne
import nibabel
import numpy as np
import pandas as pd

from tests.lab import Lab

ITEMS = [f"thing{number:02d}" for number in range(16)]
RUNS, PEOPLE, SHAPE = 4, 6, (9, 7, 6)
# Voxels are no cubes, and x runs from right to left.
AFFINE = np.array([[-2, 0, 0, 10], [0, 3, 0, -12], [0, 0, 3.5, -7], [0, 0, 0, 1.0]])
PLACES = nibabel.affines.apply_affine(AFFINE, np.moveaxis(np.indices(SHAPE), 0, -1))
CENTRE, RADIUS, TIMES, PEAK = np.array([4, -6, 3.5]), 4, np.arange(-5, 25) / 100, 0.12
MASK = np.ones(SHAPE, dtype=bool)
MASK[-1], MASK[:, -1, :2] = False, False
ATLAS = np.where(np.linalg.norm(PLACES - CENTRE, axis=-1) <= 6, 10, np.where(PLACES[..., 1] >= 3, 20, 0))
ATLAS[-1] = 30
_RNG = np.random.default_rng(0)
SIGNAL = _RNG.normal(size=(len(ITEMS), 3))
MODELS = {
    "good": np.array([_RNG.normal(size=SIGNAL.shape), SIGNAL + 0.1 * _RNG.normal(size=SIGNAL.shape)]),
    "poor": _RNG.normal(size=(1, *SIGNAL.shape)),
}


def _participant(number):
    """Trials come in an order of the participant's own, and the last participant has a run less."""
    shown = np.concatenate([_RNG.permutation(len(ITEMS)) for _ in range(RUNS - (number == PEOPLE))])
    table = pd.DataFrame({"item": np.array(ITEMS)[shown], "run": np.arange(len(shown)) // len(ITEMS) + 1})
    is_inside = np.linalg.norm(PLACES - CENTRE, axis=-1, keepdims=True) <= RADIUS
    betas = is_inside * (_RNG.normal(size=(*SHAPE, 3)) @ SIGNAL[shown].T) + _RNG.normal(
        size=(*SHAPE, len(shown))
    )
    course = np.exp(-np.square((TIMES - PEAK) / 0.03))
    epochs = (SIGNAL[shown] @ _RNG.normal(size=(3, 10)))[..., None] * course + _RNG.normal(
        size=(len(shown), 10, 30)
    )
    return table, (100 + betas).astype(np.float32), 1e-6 * epochs


TABLES, BETAS, EPOCHS = zip(*map(_participant, range(1, PEOPLE + 1)), strict=True)
BASE = """\
name = "lab"
distance = "euclidean"
[inference]
permutations = 200
bootstrap = 100
[models.good]
embeddings = "good.npz"
[models.poor]
embeddings = "poor.npz"
"""
TARGETS = """\
[encoding]
folds = 4
[[targets]]
name = "brain"
responses = "sub-*/betas.nii.gz"
trials = "sub-*/trials.csv"
mask = "mask.nii"
distance = "crossnobis"
searchlight_mm = 4
controls = ["poor"]
[[targets]]
name = "EEG"
responses = "sub-*/task-epo.fif"
controls = ["poor"]
"""


def save_image(path, values, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(np.asarray(values, dtype=np.float32), affine), path)


def epochs_of(values, table=None, start=TIMES[0], kinds="eeg", **options):
    info = mne.create_info([f"E{number}" for number in range(values.shape[1])], 100, kinds)
    return mne.EpochsArray(values, info, tmin=start, metadata=table, verbose="error", **options)


def create(folder):
    lab = Lab(folder)
    for name, layers in MODELS.items():
        np.savez(folder / f"{name}.npz", layers=layers, items=ITEMS)
    for number, (table, betas, epochs) in enumerate(zip(TABLES, BETAS, EPOCHS, strict=True), 1):
        own = folder / f"sub-{number:02d}"
        save_image(own / "betas.nii.gz", betas)
        table.to_csv(own / "trials.csv", index=False)
        epochs_of(epochs, table).save(own / "task-epo.fif", fmt="double", verbose="error")
    save_image(folder / "mask.nii", MASK)
    save_image(folder / "atlas.nii", ATLAS)
    lab.write("atlas.tsv", "index\tname\n10\tHot\n20\tCold\n30\tOutside\n")
    lab.write("study.toml", BASE + TARGETS)
    return lab
