"""Measure the report of a made-up warehouse as large as both papers' studies together.

    python -m benchmarks.report [FOLDER]

The warehouse and the report stay in FOLDER, if one is given, and a warehouse that is there is used again.
"""

import io
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from playwright.sync_api import sync_playwright
from scipy.spatial.distance import pdist

from alignbase.compute import render
from alignbase.compute.runs.options import RunOptions
from alignbase.compute.runs.pipeline import compute, load_study, open_context
from alignbase.hashing import hash_file
from alignbase.ingest.meshes.mesh_files import read_mesh
from alignbase.report import write_report
from alignbase.schema.artifacts import artifact_path
from alignbase.schema.initialize import prepare
from alignbase.schema.rows import insert_run
from alignbase.schema.warehouse import Warehouse
from alignbase.studies import BUILT_IN
from benchmarks.audit import FEATURES, OBJECTS, VOCABULARY
from tests.compute.analyses.shapes.planted import PlantedWorld, write_precomputed
from tests.report.browsing import launch

PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
INPUTS = ("sentence", "picture", "word")
MODELS = {
    "CLIP": ("contrastive", 13, None),
    "ALIGN": ("contrastive", 13, "BERT"),
    "LXMERT": ("vl-encoder", 14, "BERT"),
    "VisualBERT": ("vl-encoder", 13, "BERT"),
    "IDEFICS2": ("generative", 33, "Mistral"),
    "LLaVA": ("generative", 33, "Llama3"),
    "Mistral": ("language", 33, None),
    "Llama3": ("language", 33, None),
    "BERT": ("language", 13, None),
    "GloVe": ("language", 1, None),
}


def write_concepts(folder):
    rng, items = np.random.default_rng(0), [f"word {number}" for number in range(180)]
    truth = rng.normal(size=(len(items), 8))
    (folder / "items.txt").write_text("\n".join(items))
    text = 'name = "concepts"\n[inference]\npermutations = 20\nbootstrap = 10\nresample = "participants"\n'
    text += "".join(f'[inputs.{shown}]\nfile = "items.txt"\n' for shown in INPUTS)
    for model, (family, layers, counterpart) in MODELS.items():
        noise = 1.5 + np.cos(np.linspace(0, rng.uniform(2, 6), layers))[:, None, None] * rng.uniform(0.2, 0.7)
        np.savez(folder / model, items=items, layers=truth + noise * rng.normal(size=(layers, *truth.shape)))
        text += (
            f'[models.{model}]\nembeddings = "{model}.npz"\nfamily = "{family}"\ninputs = {list(INPUTS)}\n'
        )
        text += f'counterpart = "{counterpart}"\n' if counterpart else ""
    for condition in INPUTS[:2]:
        for target in ("languageLH", "languageRH", "visual"):
            people = [pdist(truth + 3 * rng.normal(size=truth.shape), "cosine") for _ in range(16)]
            np.savez(folder / f"{target}-{condition}", items=items, rdms=people)
            text += f'[[targets]]\nname = "{target}"\ncondition = "{condition}"\n'
            text += f'rdms = "{target}-{condition}.npz"\n'
    return text


def write_shapes(folder):
    world = PlantedWorld(VOCABULARY, dict.fromkeys(FEATURES, 160))
    models = write_precomputed(folder, [world.category(*category) for category in OBJECTS.items()])
    return f'name = "shapes"\n[inference]\nbootstrap = 50\n[audit]\n{models}'


def store_pictures(warehouse, count):
    """Real renders, each stretched in its own way, so that they compress as real thumbnails do."""
    rng, draft = np.random.default_rng(0), warehouse.path.with_name("views.parquet")
    meshes = sorted((BUILT_IN / "meshes").glob("*/*.ply"))
    renders = [Image.fromarray(render.render_views(read_mesh(path), 512, "+y", "+z")[4]) for path in meshes]
    for number in range(count):
        left, top, right, bottom = rng.uniform(0, 40, 4)
        picture = renders[number % len(renders)].resize((512, 512), 0, (left, top, 512 - right, 512 - bottom))
        picture.save(stream := io.BytesIO(), "PNG", compress_level=1)
        pl.DataFrame({"view": range(1, 9), "png": [stream.getvalue()] * 8}).write_parquet(draft)
        path = artifact_path(warehouse.artifacts, sha256 := hash_file(draft))
        path.parent.mkdir(exist_ok=True)
        draft.replace(path)
        yield sha256


def build(warehouse):
    folder = warehouse.path.parent
    prepare(warehouse)
    for write in (write_concepts, write_shapes):
        (folder / "study.toml").write_text(write(folder))
        with open_context(warehouse, load_study(folder / "study.toml"), RunOptions(quiet=True)) as context:
            tables = compute(context)
        if objects := tables["audit_objects"].height:
            views = pl.Series(list(store_pictures(warehouse, objects)))
            tables["audit_objects"] = tables["audit_objects"].with_columns(views=views)
        with warehouse.write() as connection:
            insert_run(connection, tables)


def timed(name, action):
    started = time.perf_counter()
    action()
    print(f"{name}: {time.perf_counter() - started:.2f} s")


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    warehouse, report = Warehouse(folder / "warehouse.duckdb"), folder / "report.html"
    if not warehouse.exists():
        build(warehouse)
    with warehouse.read() as connection:
        for what, query in {
            "layer scores": "rsa_scores WHERE source = 'computed'",
            "objects": "objects",
            "projections": "object_projections",
        }.items():
            print(f"{connection.sql(f'SELECT count(*) FROM {query}').fetchone()[0]:,} {what}")
    timed("writing", lambda: write_report(warehouse, report))
    print(f"size: {report.stat().st_size / 1e6:.1f} MB")
    with sync_playwright() as playwright:
        page = launch(playwright).new_page()

        def until_painted(name, action):
            timed(name, lambda: (action(), page.evaluate(PAINTED)))

        until_painted("loading", lambda: page.goto(report.absolute().as_uri()))
        page.locator(".objects").focus()
        until_painted("another category", lambda: page.select_option("[name=category]", index=3))
        until_painted("sorting its objects", lambda: page.select_option("[name=sort]", index=2))
        table = page.locator("[data-source=computed] [data-title='Every layer']")
        table.locator("> summary").click()
        until_painted("sorting every layer's score", table.get_by_role("button", name="rho").click)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else temporary))
