"""Five people see the same things as drawings and as photos, with a scanner and with EEG."""

import numpy as np

from tests.lab import Lab

SIZE, PEOPLE = 36, 5
ITEMS = [f"thing{number:02d}" for number in range(SIZE)]
FOLD = np.arange(SIZE) % 3
TIMES = np.arange(6) / 10
KINDS = np.arange(SIZE) // 12
_RNG = np.random.default_rng(0)
MEANING = _RNG.normal(size=(SIZE, 3)) + 1.5 * np.eye(3)[KINDS]
# The meaning is in three of a layer's 20 features.
MODELS = {
    "deep": np.array(
        [
            np.hstack([MEANING + noise * _RNG.normal(size=(SIZE, 3)), _RNG.normal(size=(SIZE, 17))])
            for noise in (3, 0.1)
        ]
    ),
    "noise": _RNG.normal(size=(1, SIZE, 20)),
}
_WEIGHTS = _RNG.normal(size=(PEOPLE, 2, 3, 12))
DRAWINGS, PHOTOS = (
    offset + MEANING @ _WEIGHTS[:, 0] + _RNG.normal(size=(PEOPLE, SIZE, 12)) for offset in (0, 10)
)
# One code lasts from 0.2 to 0.3 s, and another follows at 0.5 s.
EEG = _RNG.normal(size=(PEOPLE, SIZE, 12, len(TIMES)))
EEG[..., 2:4] += (MEANING @ _WEIGHTS[:, 0])[..., None]
EEG[..., 5] += MEANING @ _WEIGHTS[:, 1]
PENALTY = 10
BASE = f"""\
name = "fits"
[items]
file = "facts.csv"
[encoding]
folds = "fold"
penalty = {PENALTY}
[models.deep]
embeddings = "deep.npz"
[[targets]]
name = "drawings"
responses = "sub-*_drawings.npz"
[[targets]]
name = "photos"
responses = "sub-*_photos.npz"
trained_on = "drawings"
"""
MORE = f"""\
[[targets]]
name = "EEG"
responses = "sub-*_eeg.npz"
axes = ["item", "channel", "time"]
trained_on = "EEG"
[models.noise]
embeddings = "noise.npz"
[models.Kind]
columns = "kind"
[decoding]
penalty = {PENALTY}
[inference]
permutations = 99
bootstrap = 200
measures = ["pearson", "whitened-pearson", "reweighted", "layer-mixture"]
[[contrasts]]
name = "deep is decoded better"
measure = "decoding"
a = {{ model = "deep", target = "drawings" }}
b = {{ model = "noise", target = "drawings" }}
"""


def create(folder):
    lab = Lab(folder)
    for name, layers in MODELS.items():
        np.savez(folder / f"{name}.npz", layers=layers, items=ITEMS)
    for person in range(PEOPLE):
        start = folder / f"sub-{person + 1:02d}"
        np.savez(f"{start}_drawings.npz", responses=DRAWINGS[person], items=ITEMS)
        np.savez(f"{start}_photos.npz", responses=PHOTOS[person], items=ITEMS)
        np.savez(f"{start}_eeg.npz", responses=EEG[person], items=ITEMS, times=TIMES)
    rows = (f"{item},{FOLD[n]},{['animal', 'plant', 'tool'][KINDS[n]]}\n" for n, item in enumerate(ITEMS))
    lab.write("facts.csv", "item,fold,kind\n" + "".join(rows))
    lab.write("study.toml", BASE + MORE)
    return lab
