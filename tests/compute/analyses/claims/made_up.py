"""A study that uses every kind of claim, on made-up regions with known structure."""

import numpy as np

from tests.lab import Lab

ITEMS = [f"thing{number:02d}" for number in range(30)]
ANIMATE = np.arange(30) % 2
_RNG = np.random.default_rng(0)
_EARLY, _LATE = (
    _RNG.normal(size=(2, 30, 8)) + np.array([0, 2])[:, None, None] * ANIMATE[:, None] * np.eye(8)[0]
)


def _noisy(signals, noise):
    return np.array([signal + noise * _RNG.normal(size=(30, 8)) for signal in signals])


SIZE = _RNG.uniform(1, 9, 30).round(2)
# One feature of `loud` is noise, 30 times as large as the others. Z-scored, it is the best model.
MODELS = {
    "deep": _noisy([_EARLY, (_EARLY + _LATE) / 1.4, _LATE], 0.8),
    "poor": _noisy([_LATE / 4] * 2, 1),
    "loud": np.dstack([_noisy([_LATE], 0.1), 30 * _RNG.normal(size=(1, 30, 1))]),
}
REGIONS = {"V1": _noisy([_EARLY] * 6, 1), "IT": _noisy([_LATE] * 6, 1)}
BASE = """\
name = "claims"
[inference]
permutations = 99
bootstrap = 60
[items]
file = "facts.csv"
[models.deep]
embeddings = "deep.npz"
tags = { seed = 1, trained = true }
[models.poor]
embeddings = "poor.npz"
tags = { seed = 2, trained = false }
[models.loud]
embeddings = "loud.npz"
tags = { seed = 2, trained = true }
[models.Animacy]
columns = "animate"
[[targets]]
name = "V1"
responses = "sub-*_V1.npz"
[[targets]]
name = "IT"
responses = "sub-*_IT.npz"
"""
CLAIMS = """\
controls = [["Animacy"], ["Animacy", "V1", { model = "deep", layer = 3 }]]
partition = ["deep", "Animacy", "poor"]
[[targets]]
name = "animals"
responses = "sub-*_IT.npz"
subset = { animate = 1 }
exclude_participants = ["sub-02"]
[[contrasts]]
name = "IT is deeper <b>"
statistic = "depth"
a = { model = "deep", target = "IT" }
b = { model = "deep", target = "V1" }
[[contrasts]]
name = "Training helps"
a = { tags = { trained = true }, target = "IT" }
b = { tags = { trained = false }, target = "IT" }
[[contrasts]]
name = "Late layers fit V1"
a = { model = "deep", target = "V1", layers = "late" }
b = { model = "deep", target = "V1", layers = "early" }
[[contrasts]]
name = "All items over animals"
a = { model = "deep", target = "IT", layer = 3 }
b = { model = "deep", target = "animals", layer = 3 }
[robustness]
distance = ["cosine", "euclidean"]
standardize = [false, true]
"""


def create(folder):
    lab = Lab(folder)
    for name, layers in MODELS.items():
        np.savez(folder / f"{name}.npz", layers=layers, items=ITEMS)
    for region, people in REGIONS.items():
        for number, responses in enumerate(people, 1):
            np.savez(folder / f"sub-{number:02d}_{region}.npz", responses=responses, items=ITEMS)
    rows = [*zip(ITEMS, ANIMATE, SIZE, strict=True), ("unshown", 1, 2.5)]
    lab.write("facts.csv", "item,animate,size\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows))
    lab.write("study.toml", BASE + CLAIMS)
    return lab
