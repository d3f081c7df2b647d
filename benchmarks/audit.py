"""Time every analysis of the shape audit at the paper's size, on made-up embeddings.

    python -m benchmarks.audit [run | analyses | substitutes]

`run` times a whole `alignbase run` from precomputed files: reading, analyses, quality checks and storing.
`analyses` times the statistics, beside a SciPy loop over a sample of as many bootstrap draws. The default is
both. `substitutes` times nothing: it counts how often the gate offers false and true substitutes.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import spearmanr

from alignbase.compute.stats.shapes.analysis import analyse
from alignbase.compute.stats.shapes.category import AuditOptions, Category
from alignbase.ingest.meshes.collection import SHAPENET_SYNSETS
from alignbase.ingest.tables.vocabulary import read_vocabulary
from tests.compute.analyses.shapes.planted import PlantedWorld, planted_substitutes, write_precomputed

FEATURES = {"CLIP": 768, "OpenCLIP": 1024, "SigLIP2": 1152, "ALIGN": 640, "FLAVA": 768, "Qwen": 2048}
OBJECTS = dict.fromkeys(SHAPENET_SYNSETS.values(), 500) | {"bottle": 498, "bookshelf": 452}
VOCABULARY = read_vocabulary(None, list(OBJECTS))
DRAWS = 1000


def analyses() -> None:
    world, making = PlantedWorld(VOCABULARY, FEATURES), 0.0

    def categories() -> Iterator[Category]:
        nonlocal making
        for name, size in OBJECTS.items():
            started = time.perf_counter()
            category = world.category(name, size)
            making += time.perf_counter() - started
            yield category

    started = time.perf_counter()
    tables = analyse(categories(), VOCABULARY, AuditOptions(bootstrap=DRAWS))
    ours, intervals = time.perf_counter() - started - making, tables["audit_convergence"]["ci_low"].count()

    rng, sample = np.random.default_rng(0), 2000
    scores = rng.normal(size=(500, len(FEATURES)))
    started = time.perf_counter()
    for _ in range(sample):
        spearmanr(scores[rng.integers(500, size=500)])
    peer = (time.perf_counter() - started) / sample * intervals * DRAWS
    print(f"{sum(OBJECTS.values()):,} objects × 8 views × {len(FEATURES)} encoders, {intervals:,} intervals")
    print(f"all analyses: {ours:.1f} s, {gigabytes(resource.getrusage(resource.RUSAGE_SELF)):.2f} GB")
    print(f"a spearmanr loop, bootstrap alone: {peer:.0f} s (from {sample:,} draws), {peer / ours:.0f}×")


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        # A child's peak memory starts from its parent's, so the files are made in a process of their own.
        subprocess.run([sys.executable, "-m", "benchmarks.audit", "write", name], check=True)
        database = Path(name) / "warehouse.duckdb"
        command = [sys.executable, "-m", "alignbase", "--db", str(database), "run", f"{name}/study.toml"]
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("the run failed")
        seconds, size = time.perf_counter() - started, database.stat().st_size / 1e6
        print(
            f"alignbase run: {seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU), "
            f"{gigabytes(usage):.2f} GB; the database is {size:.1f} MB"
        )


def write(name: str) -> None:
    world = PlantedWorld(VOCABULARY, FEATURES)
    models = write_precomputed(Path(name), [world.category(*category) for category in OBJECTS.items()])
    (Path(name) / "study.toml").write_text(f'name = "benchmark"\n[audit]\n{models}')


def substitutes() -> None:
    for objects, directions, alike in ((40, 20, 0.55), (40, 2, 0.8)):
        rows = planted_substitutes(200, objects=objects, directions=directions, alike=alike)
        print(f"{objects} objects, {directions} shared directions, true substitutes correlate at {alike}")
        print(rows.group_by("kind").agg(pl.len(), pl.col("offered", "planted").mean()).sort("kind"))


def both() -> None:
    run()
    analyses()


def gigabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


if __name__ == "__main__":
    step, *arguments = sys.argv[1:] or ["both"]
    steps = {"both": both, "analyses": analyses, "run": run, "write": write, "substitutes": substitutes}
    steps[step](*arguments)
