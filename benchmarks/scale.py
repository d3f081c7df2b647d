"""Whole runs at the size of THINGS, NSD and a model zoo, and the built-in studies, each beside its estimate.

    python benchmarks/scale.py [CASE ...]

The data of `CASES` are made up. The built-in studies need their data and models downloaded. The
exit status is 1 if a goal is missed, or an estimate is off by more than a factor of 2.
On one core, as under `taskset -c 0`, times are processor times, which other work disturbs less.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from alignbase.compute.models.memory import usable_cores

ESTIMATE = """\
import json, sys
from alignbase.compute.runs import dry_run, options, pipeline
from alignbase.schema.warehouse import Warehouse
study = pipeline.load_study(sys.argv[1])
found = dry_run.estimate_study(Warehouse("warehouse.duckdb"), study, options.RunOptions())
print(json.dumps([found.seconds, found.memory, found.disk]))
"""
BUILT_IN = ("demo-words", "demo-fmri", "images92", "images92-regions", "concepts-lite", "shapes-lite")


def made_up(
    folder: Path,
    items: int,
    layers: int = 13,
    people: int = 8,
    models: int = 1,
    channels: int = 500,
    more: str = "",
    target: str = 'responses = "sub-*.npy"\nitems = "items.txt"',
    width: int | None = None,
) -> None:
    random = np.random.default_rng(0)
    signal = random.standard_normal((items, 20), np.float32)

    def noisy(width: int, noise: float) -> np.ndarray:
        mixed = signal @ random.standard_normal((20, width), np.float32)
        return mixed + noise * random.standard_normal((items, width), np.float32)

    (folder / "items.txt").write_text("\n".join(f"item{number}" for number in range(items)))
    study = f'name = "scale"\n{more}\n[[targets]]\nname = "IT"\n{target}\n'
    for person in range(people):
        np.save(folder / f"sub-{person}.npy", noisy(channels, 20))
    for model in range(models):
        width = width or (768 if models == 1 else 64)
        noise = random.uniform(5, 20)
        np.save(folder / f"m{model}.npy", [noisy(width, noise * random.uniform(1, 2)) for _ in range(layers)])
        study += f'[models.m{model}]\nembeddings = "m{model}.npy"\nitems = "items.txt"\n'
        study += f'tags.sweep = "group {int(noise // 3)}"\n'
    (folder / "study.toml").write_text(study)


def volumes(folder: Path, items: int, side: int, people: int) -> None:
    import nibabel

    made_up(
        folder, items, people=0, target='responses = "sub-*.nii"\nitems = "items.txt"\nsearchlight_mm = 6'
    )
    random = np.random.default_rng(1)
    for person in range(people):
        betas = random.standard_normal((side, side, side, items), np.float32)
        nibabel.save(nibabel.Nifti1Image(betas, np.diag([3.0, 3, 3, 1])), folder / f"sub-{person}.nii")


def epochs(folder: Path, items: int, times: int, people: int, more: str = "") -> None:
    keys = 'responses = "sub-*.npy"\nitems = "items.txt"\naxes = ["item", "channel", "time"]\ntimes = [0, 1]'
    made_up(folder, items, people=0, models=2, more=more, target=keys, width=768)
    random = np.random.default_rng(1)
    for person in range(people):
        np.save(folder / f"sub-{person}.npy", random.standard_normal((items, 64, times), np.float32))


def triplets(folder: Path, items: int, choices: int, keys: str = "") -> None:
    made_up(folder, items, people=0, models=2, target=f'triplets = "triplets.csv"\n{keys}', width=768)
    shown = np.random.default_rng(1).integers(items, size=(choices, 3))
    np.savetxt(folder / "triplets.csv", shown, "item%d", ",", header="head,close,far", comments="")


_NO_GOAL = (np.inf,) * 3
# How each is made, and its goals in seconds, bytes of memory and files.
CASES: dict[str, tuple[Callable[[Path], None], tuple[float, float, float]]] = {
    "things": (partial(made_up, items=1854), (60, 8e9, np.inf)),
    "nsd": (partial(made_up, items=10_000), (900, 8e9, np.inf)),
    "limit": (partial(made_up, items=20_000, layers=1, people=2), _NO_GOAL),
    "zoo": (partial(made_up, items=30, models=300), (90, np.inf, 5000)),
    "voxels": (
        partial(made_up, items=180, channels=200_000, more='inference.measures = ["cka"]'),
        _NO_GOAL,
    ),
    "encoding": (
        partial(made_up, items=600, layers=6, people=2, channels=10_000, more="[encoding]"),
        _NO_GOAL,
    ),
    "encoding-few-items": (
        partial(made_up, items=180, people=4, channels=10_000, more="[encoding]"),
        _NO_GOAL,
    ),
    "banded": (
        partial(
            made_up,
            items=400,
            layers=2,
            people=2,
            channels=5000,
            models=2,
            width=768,
            more='encoding.banded = ["m0", "m1"]',
        ),
        _NO_GOAL,
    ),
    "searchlight": (partial(volumes, items=92, side=20, people=4), _NO_GOAL),
    "searchlight-few-items": (partial(volumes, items=24, side=32, people=8), _NO_GOAL),
    "time": (partial(epochs, items=92, times=30, people=8), _NO_GOAL),
    "time-few-items": (partial(epochs, items=30, times=100, people=4), _NO_GOAL),
    "time-encoding": (partial(epochs, items=100, times=20, people=4, more="[encoding]"), _NO_GOAL),
    "triplets": (partial(triplets, items=1854, choices=1_500_000), _NO_GOAL),
    "triplets-controls": (partial(triplets, items=300, choices=500_000, keys='controls = ["m1"]'), _NO_GOAL),
}


def measured(folder: Path, *arguments: str) -> tuple[float, float]:
    """Run a command of alignbase, and return its seconds and its peak memory."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "alignbase", *arguments], cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"alignbase {arguments[0]} failed.")
    seconds = usage.ru_utime + usage.ru_stime if usable_cores() == 1 else time.perf_counter() - started
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def run_case(name: str, folder: Path) -> bool:
    make, goals = CASES.get(name, (None, _NO_GOAL))
    study = "study.toml" if make else name
    if make:
        make(folder)
    estimates = json.loads(subprocess.check_output([sys.executable, "-c", ESTIMATE, study], cwd=folder))
    seconds, memory = measured(folder, "run", study)
    sizes = [path.stat().st_size for path in (folder / "warehouse.artifacts").rglob("*") if path.is_file()]
    disk = sum(sizes) + (folder / "warehouse.duckdb").stat().st_size
    ratios = np.divide(estimates, [seconds, memory, disk])
    print(
        f"{name}: {seconds:.0f} s, {memory / 1e9:.2f} GB of memory, {disk / 1e9:.3f} GB in "
        f"{len(sizes):,} files; estimates at {', '.join(f'{each:.2f}' for each in ratios)} times these",
        flush=True,
    )
    is_met = np.less([seconds, memory, len(sizes)], goals).all() and (np.abs(np.log2(ratios)) <= 1).all()
    if name == "zoo":
        seconds, memory = measured(folder, "report", "--study", "scale", "--output", "report.html")
        print(f"its report: {seconds:.0f} s, {memory / 1e9:.2f} GB of memory", flush=True)
        is_met &= memory < 1e9
    return bool(is_met)


def main() -> int:
    met = []
    for name in sys.argv[1:] or (*CASES, *BUILT_IN):
        with tempfile.TemporaryDirectory() as folder:
            met.append(run_case(name, Path(folder)))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
