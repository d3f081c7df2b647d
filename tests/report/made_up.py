"""Made-up studies, with names that are markup, TeX, SQL or in other scripts."""

import json

import numpy as np
from PIL import Image
from scipy.spatial.distance import pdist

from alignbase.ingest.tables.vocabulary import read_vocabulary
from tests.compute.analyses.shapes.planted import TIER_STRENGTH, PlantedWorld, write_precomputed

SCRIPT = "</script><script>window.broken = 1</script>"
IMAGE = '<img src=x onerror="window.broken = 1">'
STUDY = "it's <b>mine</b>"
AUDIT = "<i>shapes</i>"
SPARSE = "sparse"
MODELS = {"$x^$": 4, SCRIPT: 3, "_a": 1, "Модель": 2}
TARGETS = ("'; DROP TABLE runs; --", "noise")
ITEMS = [f"item {number:02}" for number in range(19)] + ["$\\frac$"]
ENCODERS = ("$x^$", IMAGE, "_a")
CATEGORIES = ("chair", "<u>lamp")
WEAK_AXIS, STRONG_AXIS = "<s>dear-$cheap$", "$cheap$-plush"


def write_alignment(folder):
    """Each later model is noisier, and the last one fails. One target is noise."""
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(len(ITEMS), 4))
    text = f"name = {json.dumps(STUDY)}\ndescription = {json.dumps(IMAGE)}\n"
    text += "[inference]\npermutations = 99\nbootstrap = 200\n"
    (folder / "items.txt").write_text("\n".join(ITEMS))
    text += "".join(f'[inputs.{shown}]\nfile = "items.txt"\n' for shown in ("sentence", "picture", "word"))
    for number, (model, layers) in enumerate(MODELS.items()):
        noise = rng.uniform(0.2, 0.6, size=(layers, 1, 1)) * (1 + 3 * number)
        np.savez(
            folder / f"m{number}.npz",
            items=ITEMS,
            layers=truth + noise * rng.normal(size=(layers, *truth.shape)),
        )
        text += f"[models.{json.dumps(model)}]\nembeddings = {json.dumps(str(folder / f'm{number}.npz'))}\n"
        if number < 2:
            text += (
                f'family = "{("generative", "language")[number]}"\ninputs = ["sentence", "picture", "word"]\n'
            )
        else:
            text += 'inputs = ["word"]\n'
        text += f"counterpart = {json.dumps(SCRIPT)}\n" if number == 0 else ""
    text += f"[models.Gone]\nid = '{folder / 'no such' / 'weights'}'\n"
    for number, (target, condition) in enumerate(
        [(TARGETS[0], "picture"), (TARGETS[1], "picture"), ("visual", "picture"), ("visual", "sentence")]
    ):
        signal = truth * (target != "noise")
        people = [pdist(signal + 0.6 * rng.normal(size=truth.shape), "cosine") for _ in range(12)]
        np.savez(folder / f"t{number}.npz", items=ITEMS, rdms=people)
        text += (
            f'[[targets]]\nname = {json.dumps(target)}\ncondition = "{condition}"\nrdms = "t{number}.npz"\n'
        )
        text += f'inputs = ["{condition}", "word"]\n'
    (folder / "alignment.toml").write_text(text)
    return folder / "alignment.toml"


def write_sparse(folder):
    """No resampling, a constant layer, a model that lacks an item, a single RDM and a model as targets."""
    rng = np.random.default_rng(1)
    whole, flat, short = rng.normal(size=(len(ITEMS), 4)) + 0.5 * rng.normal(size=(3, 3, len(ITEMS), 4))
    flat[1] = 1
    text = f'name = "{SPARSE}"\nshared_items = true\n'
    text += '[inference]\npermutations = 0\nbootstrap = 0\nmeasures = ["pearson"]\n'
    for name, layers, start in (("whole", whole, 0), ("flat", flat, 0), ("short", short, 1)):
        np.savez(folder / f"{name}.npz", items=ITEMS[start:], layers=layers[:, start:])
        text += f'[models.{name}]\nembeddings = "{name}.npz"\n'
    np.savez(folder / "brain.npz", items=ITEMS, rdms=[pdist(whole.mean(axis=0))])
    text += '[[targets]]\nname = "brain"\nrdms = "brain.npz"\n'
    text += '[[targets]]\nname = "peer"\nmodel = "whole"\nlayer = 1\n'
    (folder / "sparse.toml").write_text(text)
    return folder / "sparse.toml"


def write_audit(folder, *, objects=24, pictures=True):
    """The encoders share nothing on `WEAK_AXIS`, which has a word in common with `STRONG_AXIS`."""
    (folder / "pairs.csv").write_text("positive,negative\n<s>dear,$cheap$\n$cheap$,plush\nmodern,old\n")
    vocabulary = read_vocabulary(folder / "pairs.csv", list(CATEGORIES))

    def strength(category, axis, encoder):
        return {WEAK_AXIS: 0.0, STRONG_AXIS: 0.99}.get(axis.name, min(1.2 * TIER_STRENGTH[axis.tier], 0.95))

    world = PlantedWorld(vocabulary, dict.fromkeys(ENCODERS, 80), views=2, strength=strength)
    categories = [world.category(name, objects) for name in CATEGORIES]
    for category in categories if pictures else ():
        for name in category.objects:
            (folder / "views" / category.name / name).mkdir(parents=True)
            Image.new("RGB", (40, 30), shade_of(name)).save(folder / "views" / category.name / name / "0.png")
    text = f'name = {json.dumps(AUDIT)}\n[inference]\nbootstrap = 50\n[audit]\nvocabulary = "pairs.csv"\n'
    text += 'views = "views"\n' * pictures + write_precomputed(folder, categories)
    (folder / "audit.toml").write_text(text)
    return folder / "audit.toml"


def shade_of(name):
    """Each object's picture is of one colour, which tells whose it is."""
    category, number = name.split()
    return 10 * int(number), 200 * CATEGORIES.index(category), 100
