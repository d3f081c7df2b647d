"""Six people, in a scanner and with EEG. Shape holds at one place and 0.1 s, Meaning at another and 0.4 s.

Shape's first layer, which is not its best, holds at a third place.
"""

import nibabel
import numpy as np

from tests.lab import Lab

ITEMS = [f"thing{number:02d}" for number in range(30)]
PEOPLE = ["anna", "bjorn", "chiara", "dmitri", "esther", "farid"]
EXCLUDED = "gwendolyn"
VOXEL_MM, GRID = 4, (16, 3, 3)
# The x of each planted block's first voxel.
SHAPE_AT, OUTLINE_AT, MEANING_AT = 0, 7, 14
STUDY = f"""\
name = "planted"
[participants]
file = "people/participants.tsv"
[inference]
permutations = 199
bootstrap = 200
measures = ["pearson"]
[models.Shape]
embeddings = "models/shape.npz"
[models.Meaning]
embeddings = "models/meaning.npz"
[models.Size]
embeddings = "models/size.npz"
[[targets]]
name = "brain"
responses = "people/*_betas.nii"
items = "items.txt"
searchlight_mm = 5
distance = "euclidean"
controls = ["Size"]
exclude_participants = ["{EXCLUDED}"]
[[targets]]
name = "EEG"
responses = "people/*_eeg.npz"
axes = ["item", "channel", "time"]
times = [0, 0.5]
controls = ["Size"]
exclude_participants = ["{EXCLUDED}"]
[encoding]
banded = ["Shape", "Meaning"]
[[contrasts]]
name = "Shape predicts better"
measure = "encoding"
a = {{ model = "Shape", target = "brain" }}
b = {{ model = "Meaning", target = "brain" }}
[[contrasts]]
name = "Two against the rest"
a = {{ model = "Shape", target = "brain", participants = {{ participant_id = ["anna", "bjorn"] }} }}
b = {{ model = "Shape", target = "brain", participants = {{ group = "control" }} }}
[[trends]]
name = "With age"
of = {{ model = "Shape", target = "brain" }}
with = "age"
[robustness]
distance = ["cosine", "euclidean"]
"""


def create(folder):
    random = np.random.default_rng(0)
    outline, shape, meaning, size, unrelated = random.normal(size=(5, len(ITEMS), 3))
    for name in ("models", "people"):
        (folder / name).mkdir()
    for name, layers in {"shape": [outline, shape], "meaning": [meaning, unrelated], "size": [size]}.items():
        np.savez(folder / f"models/{name}.npz", layers=layers, items=ITEMS)
    for person in (*PEOPLE, EXCLUDED):
        betas = random.normal(size=(*GRID, len(ITEMS)))
        for x, source, strength in (
            (SHAPE_AT, shape, 2),
            (OUTLINE_AT, outline, 0.6),
            (MEANING_AT, meaning, 0.6),
        ):
            betas[x : x + 2] += strength * random.normal(size=(2, 3, 3, 3)) @ source.T
        image = nibabel.Nifti1Image(np.float32(betas), np.diag([VOXEL_MM] * 3 + [1]))
        image.to_filename(folder / f"people/{person}_betas.nii")
        epochs = random.normal(size=(len(ITEMS), 12, 11))
        epochs[..., 1:4] += (shape @ random.normal(size=(3, 12)))[..., None] * [0.6, 1.5, 0.6]
        epochs[..., 7:10] += (meaning @ random.normal(size=(3, 12)))[..., None] * [0.4, 0.7, 0.4]
        np.savez(folder / f"people/{person}_eeg.npz", responses=epochs, items=ITEMS)
    lab = Lab(folder)
    rows = (
        f"{name}\t{20 + 7 * n}\t{'patient' if n < 2 else 'control'}\n"
        for n, name in enumerate([*PEOPLE, EXCLUDED])
    )
    lab.write("people/participants.tsv", "participant_id\tage\tgroup\n" + "".join(rows))
    lab.write("items.txt", "\n".join(ITEMS))
    lab.write("study.toml", STUDY)
    return lab
