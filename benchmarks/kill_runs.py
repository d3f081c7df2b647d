"""Kill a command at random moments. Each time the warehouse must validate, show the old results or the new
ones, and reach the digest of an undisturbed command when it is given again.

Usage: python -m benchmarks.kill_runs [--kills 300] [run | merge | migrate ...]

The commands share the kills. Every third is aimed at the commit, which a uniform draw would seldom hit.
The study has a tiny BERT, and every kind of analysis but the shape audit, which the migrated warehouse holds.
"""

import argparse
import multiprocessing
import random
import shutil
import tarfile
import tempfile
import time
from collections import Counter
from pathlib import Path

import nibabel
import numpy as np

from tests.lab import ITEMS, Lab, noisy

# Imported once and forked, so that kills land in the run and not in Python's start-up.
PRELOADED = [
    *("great_expectations", "scipy.stats", "alembic.command", "dask.array", "nilearn.masking", "tests.lab"),
    *("alignbase.compute.runs.runner", "alignbase.compute.models.loading"),
    *("transformers.models.bert.modeling_bert", "transformers.models.auto.tokenization_auto"),
]


ANALYSES = """
[[targets]]
name = "volumes"
responses = "sub-*.nii"
items = "items.txt"
inputs = ["word"]
searchlight_mm = 2
controls = ["poor"]

[[targets]]
name = "epochs"
responses = "epochs-*.npy"
items = "items.txt"
inputs = ["sentence"]
axes = ["item", "channel", "time"]

[[targets]]
name = "choices"
triplets = "triplets.csv"
inputs = ["word"]

[[targets]]
name = "large"
responses = "many-*.npy"
items = "many.txt"
inputs = ["many"]

[models.many]
embeddings = "many-0.npy"
items = "many.txt"
inputs = ["many"]

[encoding]
folds = 2

[robustness]
distance = ["cosine", "euclidean"]

[[contrasts]]
name = "good over poor"
a = { model = "good", target = "IT" }
b = { model = "poor", target = "IT" }
"""


def add_every_analysis(lab):
    random = np.random.default_rng(0)
    lab.save("poor.npy", noisy([3, 4], seed=20))
    lab.add_bert()
    lab.edit('condition = "picture"', 'condition = "picture"\ninputs = ["word", "sentence"]')
    lab.write("many.txt", "\n".join(f"item{number}" for number in range(500)))
    triplets = (",".join(random.choice(ITEMS, 3, replace=False)) for _ in range(200))
    lab.write("triplets.csv", "\n".join(["head,close,far", *triplets]))
    for person in range(2):
        volumes = random.normal(size=(3, 3, 2, len(ITEMS)))
        nibabel.save(nibabel.Nifti1Image(volumes, np.eye(4)), lab.folder / f"sub-{person}.nii")
        lab.save(f"epochs-{person}.npy", random.normal(size=(len(ITEMS), 5, 3)))
        lab.save(f"many-{person}.npy", random.normal(size=(500, 4)))
    lab.extend(ANALYSES)


def prepare(command, folder):
    """Return the lab as it is before the command, and the command's arguments."""
    if command == "migrate":
        with tarfile.open(Path(__file__).parents[1] / "tests/schema/released/0001.tar.xz") as archive:
            archive.extractall(folder / "before", filter="data")
        return Lab(folder / "before"), ["migrate"]
    before = Lab.create(folder / "before")
    before.run()
    if command == "run":
        add_every_analysis(before)
        return before, ["run", "study.toml"]
    colleague = Lab.create(folder / "colleague")
    for seed in (8, 9):
        colleague.add_model(f"theirs {seed}", seed)
        colleague.run()
    return before, ["merge", colleague.warehouse.path, "--rename", "small", "theirs"]


def call(folder, arguments, started):
    from alignbase.compute.sources import extraction

    extraction.TEXTS_PER_PART = 2
    started.set()
    Lab(folder)(*arguments)


def start(processes, lab, arguments):
    started = processes.Event()
    process = processes.Process(target=call, args=(lab.folder, arguments, started))
    process.start()
    assert started.wait(600)
    return process


def wait_for_commit(process, lab):
    draft = lab.warehouse.scratch / "draft.duckdb"
    while process.is_alive() and not draft.exists():
        time.sleep(0.001)
    return draft


def state(lab):
    return lab.digest(), lab.sql("SELECT count(*) FROM runs"), lab.warehouse.is_outdated()


def kill(processes, command, folder, kills):
    """Count where the kills landed. Raises if anything was lost or changed."""
    before, arguments = prepare(command, folder)
    undisturbed = before.copy(folder / "undisturbed")
    process, began = start(processes, undisturbed, arguments), time.monotonic()
    draft, commit_began = wait_for_commit(process, undisturbed), time.monotonic()
    while draft.exists():
        time.sleep(0.001)
    all_seconds, commit_seconds = time.monotonic() - began, time.monotonic() - commit_began
    process.join()
    old, new = state(before), state(undisturbed)
    assert process.exitcode == 0 and old != new

    landed, draw = Counter(), random.Random(0)
    while landed.total() < kills:
        lab, at_commit = before.copy(folder / "killed"), landed.total() % 3 == 0
        process = start(processes, lab, arguments)
        if at_commit:
            wait_for_commit(process, lab)
        process.join(draw.uniform(0, commit_seconds if at_commit else all_seconds))
        process.kill()
        process.join()
        if process.exitcode:  # else it finished first
            assert process.exitcode < 0, "the command failed by itself"
            lab("validate", "--all-runs")
            found = state(lab)
            assert found in (old, new)
            in_commit = (lab.warehouse.scratch / "draft.duckdb").exists()
            landed["after the commit" if found == new else "in the commit" if in_commit else "before it"] += 1
            start(processes, lab, arguments).join()
            assert state(lab) == new
        shutil.rmtree(lab.folder)
    return landed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", default=["run", "merge", "migrate"])
    parser.add_argument("--kills", type=int, default=300)
    options, forking = parser.parse_args(), multiprocessing.get_context("forkserver")
    forking.set_forkserver_preload(PRELOADED)
    for name in options.commands:
        with tempfile.TemporaryDirectory() as scratch:
            counts = kill(forking, name, Path(scratch), options.kills // len(options.commands))
        print(f"{name}: {counts.total()} kills, all validated and finished later: {dict(counts)}", flush=True)
