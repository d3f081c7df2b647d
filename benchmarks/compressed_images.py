"""Compare the processor time of a whole run on a .nii.gz with that on the .nii, at 600 and 6,000 volumes.

Usage: python -m benchmarks.compressed_images
"""

import resource
import tempfile

import numpy as np

from tests.ingest.brain.made_up import save_image
from tests.lab import COMMAND, Lab

SHAPE = (16, 16, 16)
N_ITEMS = 60
STUDY = """\
name = "volumes"
[inference]
permutations = 100
bootstrap = 50
[models.random]
embeddings = "model.npz"
[[targets]]
name = "brain"
responses = "betas{suffix}"
trials = "trials.csv"
"""


def seconds(n_volumes, suffix):
    random = np.random.default_rng(0)
    items = [f"item{number}" for number in range(N_ITEMS)]
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(folder)
        np.savez(lab.folder / "model.npz", vectors=random.normal(size=(N_ITEMS, 8)), items=items)
        save_image(lab.folder / f"betas{suffix}", random.normal(size=(*SHAPE, n_volumes)))
        lab.write("trials.csv", "\n".join(["item", *items * (n_volumes // N_ITEMS)]))
        lab.write("study.toml", STUDY.format(suffix=suffix))
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        lab.shell(*COMMAND, "run", "study.toml")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


if __name__ == "__main__":
    seconds(N_ITEMS, ".nii")  # the first run compiles
    for n_volumes in (600, 6000):
        plain = seconds(n_volumes, ".nii")
        compressed = seconds(n_volumes, ".nii.gz")
        ratio = compressed / plain
        print(f"{n_volumes:,} volumes: .nii {plain:.1f} s, .nii.gz {compressed:.1f} s, ratio {ratio:.2f}")
