"""Responses that are a known linear function of some features, and a study of them."""

import numpy as np

from tests.lab import Lab

SIZE, REPEATS = 60, 3
ITEMS = [f"thing{number:02d}" for number in range(SIZE)]
_RNG = np.random.default_rng(0)
SHAPE, COLOUR = _RNG.normal(size=(2, SIZE, 4))


def _mixed(sources, columns, noise):
    weights = _RNG.normal(size=(sources.shape[1], columns)) / np.sqrt(sources.shape[1])
    return sources @ weights + noise * _RNG.normal(size=(len(sources), columns))


MODELS = {
    "deep": np.array(
        [_mixed(SHAPE, 12, 2), _mixed(np.hstack([SHAPE, COLOUR]), 12, 0.1), _mixed(SHAPE, 12, 1)]
    ),
    "shape": _mixed(SHAPE, 80, 0.1)[None],
    "noise": _RNG.normal(size=(2, SIZE, 12)),
}
# Each participant has another number of channels. The first one's last channel is constant.
IT = [5 + _mixed(np.hstack([SHAPE, COLOUR]), count, 0.7) for count in (20, 24, 22, 21, 20, 23)]
IT[0][:, -1] = 3
V1_TRUTH = [_mixed(SHAPE, 15, 0) for _ in IT]
V1 = [np.tile(each, (REPEATS, 1)) + 2.5 * _RNG.normal(size=(REPEATS * SIZE, 15)) for each in V1_TRUTH]
BASE = """\
name = "fits"
[inference]
permutations = 20
bootstrap = 200
[models.deep]
embeddings = "deep.npz"
[models.shape]
embeddings = "shape.npz"
[models.noise]
embeddings = "noise.npz"
[[targets]]
name = "IT"
responses = "sub-*_IT.npz"
"""
FACTS = '\n[items]\nfile = "facts.csv"'
MORE = """\
controls = ["shape"]
[[targets]]
name = "V1"
responses = "sub-*_V1.npz"
axes = ["trial", "channel"]
[[contrasts]]
name = "IT is better predicted"
measure = "encoding"
a = { model = "deep", target = "IT" }
b = { model = "deep", target = "V1" }
[encoding]
banded = ["shape", { model = "deep", layer = 2 }, "noise"]
"""


def create(folder):
    lab = Lab(folder)
    for name, layers in MODELS.items():
        np.savez(folder / f"{name}.npz", layers=layers, items=ITEMS)
    for number, (means, trials) in enumerate(zip(IT, V1, strict=True), 1):
        np.savez(folder / f"sub-{number:02d}_IT.npz", responses=means, items=ITEMS)
        np.savez(folder / f"sub-{number:02d}_V1.npz", responses=trials, items=ITEMS * REPEATS)
    rows = (
        f"{item},{n % 4},story {n // 5},{'test' if n >= 45 else 'train'}\n" for n, item in enumerate(ITEMS)
    )
    lab.write("facts.csv", "item,fold,story,part\n" + "".join(rows))
    lab.write("study.toml", BASE + MORE)
    return lab
