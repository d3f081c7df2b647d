"""A study of two training sets, with checkpoints and seeds, an untrained control and a one-layer baseline."""

from itertools import product

STUDY = """\
name = "swept"

[inference]
permutations = 20
bootstrap = 20

[[targets]]
name = "IT"
rdms = "brain/p*.npy"
items = "items.txt"

[[targets]]
name = "V1"
rdms = "brain/v*.npy"
items = "items.txt"
"""
TAGS = {
    f"{data}{seed}/epoch{step}": {
        "sweep": f"{data}{seed}",
        "checkpoint": f"epoch{step}",
        "step": step,
        "data": data,
        "seed": seed,
    }
    for data, seeds in (("faces", (1, 2, 3)), ("objects", (1, 2)))
    for seed, step in product(seeds, (2, 10))
}
TAGS |= {f"Untrained/seed {seed}": {"sweep": "Untrained", "untrained": True, "seed": seed} for seed in (1, 2)}
TAGS["Pixels"] = {}
MODELS = list(TAGS)
