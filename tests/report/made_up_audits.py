"""Made-up audits of precomputed embeddings, in many settings, stored without the quality checks' seconds."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from alignbase.compute.runs.options import RunOptions
from alignbase.compute.runs.pipeline import compute, open_context
from alignbase.ingest.study.study_file import read_study
from alignbase.ingest.tables.vocabulary import read_vocabulary
from alignbase.report import pictures, sections, write_report
from alignbase.schema.initialize import prepare
from alignbase.schema.rows import insert_run
from alignbase.schema.warehouse import Warehouse
from tests.compute.analyses.shapes.planted import PlantedWorld, write_precomputed

NEW, OLD, SOFT = "חדש", "ישן", "רך"
# The weak pair has a word in common with the strong one, which makes that its substitute.
STRONG, WEAK, CHAIRS_ONLY = f"{NEW}-{OLD}", f"{SOFT}-{NEW}", "plush-rigid"
PAIRS = f"positive,negative,category\n{NEW},{OLD},\n{SOFT},{NEW},\ncosy,stark,\nplush,rigid,chair\n"
LONG = "living_room_collection_{}_armchair_with_footrest_variant_{}_final_export"


def strength(category, axis, encoder):
    named = {STRONG: 0.99, WEAK: 0, "cosy-stark": 0, "tall-short": 0.3, "wide-narrow": 0.15}
    return named.get(axis.name, 0 if axis.tier == "irrelevant" else 0.85)


def long_name(number):
    """Names that differ only far from both ends, and whose order as text is not that of their numbers."""
    return LONG.format("oak" if number < 140 else "Café", number % 140 + 1)


def store_audit(warehouse, name, sizes, *, encoders="AB", inference="bootstrap = 50", audit="", change=None):
    """Store an audit of `sizes[category]` objects. `change(folder, categories)` may alter its input."""
    folder = warehouse.path.parent / f"study {len(list(warehouse.path.parent.glob('study *')))}"
    folder.mkdir()
    (folder / "pairs.csv").write_text(PAIRS, encoding="utf-8")
    vocabulary = read_vocabulary(folder / "pairs.csv", list(sizes))
    world = PlantedWorld(vocabulary, dict.fromkeys(encoders, 130), views=2, strength=strength)
    categories = [world.category(*size) for size in sizes.items()]
    categories = (change and change(folder, categories)) or categories
    text = f'name = "{name}"\n[inference]\n{inference}\n[audit]\nvocabulary = "pairs.csv"\n{audit}\n'
    (folder / "audit.toml").write_text(text + write_precomputed(folder, categories), encoding="utf-8")
    with open_context(warehouse, read_study(folder / "audit.toml"), RunOptions(quiet=True)) as context:
        tables = compute(context)
    with warehouse.write() as connection:
        insert_run(connection, tables)


def _long_names(folder, categories):
    return [replace(categories[0], objects=list(map(long_name, range(280)))), *categories[1:]]


def _ratings(folder, categories):
    """Six raters guess at six axes, and one axis has too few rated objects."""
    rng, lines = np.random.default_rng(0), ["category,object,axis,rating,participant"]
    axes = dict.fromkeys(("cosy-stark", STRONG, "tall-short", "thin-thick", "boxy-curvy", "wide-narrow"))
    for category in categories:
        for axis, most in (axes | {"simple-complex": 4}).items():
            for name in category.objects[:most]:
                lines += [f"{category.name},{name},{axis},{rng.integers(7)},{rater}" for rater in "uvwxyz"]
    (folder / "people.csv").write_text("\n".join(lines), encoding="utf-8")


def _choices(folder, categories):
    names = categories[0].objects
    lines = [f"chair,cosy,{one},{other}" for one, other in pairwise(names)]
    (folder / "people.csv").write_text("\n".join(["category,axis,chosen,other", *lines]))


def _synonyms(folder, categories):
    """One encoder cannot tell the poles of two controls apart, nor those of an affective pair."""
    texts = categories[0].encoders["A"].texts
    texts |= {"sweet": texts["sour"], "wet": texts["dry"], "cosy": texts["stark"]}


def _deaf(folder, categories):
    texts = categories[0].encoders["A"].texts
    texts["cosy"] = texts["stark"]
    _ratings(folder, categories)


def _twins(folder, categories):
    """The last category is a copy of the first, and a control of an affective pair, so their results tie."""
    for encoded in categories[0].encoders.values():
        encoded.texts.update(sweet=encoded.texts["cosy"], sour=encoded.texts["stark"])
    return [*categories[:-1], replace(categories[0], name=categories[-1].name)]


_RATED = 'ratings = "people.csv"'
SETTINGS = {
    "many": {"sizes": {"chair": 280, "stool": 3, "table": 30}, "change": _long_names},
    "no draws": {
        "sizes": {"chair": 12, "table": 12},
        "inference": "bootstrap = 0\npermutations = 0",
        "audit": _RATED,
        "change": _choices,
    },
    "one encoder": {"sizes": {"chair": 12}, "encoders": "A", "audit": _RATED, "change": _ratings},
    "one category": {
        "sizes": {"chair": 40},
        "encoders": "ABC",
        "audit": f"{_RATED}\nobjects_per_category = 30",
        "change": _deaf,
    },
    "few objects": {"sizes": {"chair": 3, "table": 4}},
    "few controls": {"sizes": {"chair": 12}, "change": _synonyms},
    "twins": {"sizes": {"chair": 10, "sofa": 10, "table": 10}, "change": _twins},
}


@cache
def _shared(folder):
    folder.mkdir()
    prepare(warehouse := Warehouse(folder / "warehouse.duckdb"))
    return warehouse, set()


def warehouse_with(tmp_path_factory, *names):
    """The one warehouse of these audits, to which each is added when a test first asks for it."""
    warehouse, stored = _shared(tmp_path_factory.getbasetemp() / "audits")
    for name in names:
        if name not in stored:
            store_audit(warehouse, name, **SETTINGS[name])
            stored.add(name)
    return warehouse


def write_bare_report(warehouse, path, *studies):
    """Write a report without figures and tables of results, which take most of the time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pictures, "declared_charts", dict)
        patch.setattr(sections, "read_views", dict)
        write_report(warehouse, path, studies)
    return path
