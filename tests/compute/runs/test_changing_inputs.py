"""A file that is replaced between its hashing and its reading must leave no result behind."""

import shutil

import numpy as np
import pytest
from PIL import Image

from alignbase.compute.engine.execute import LocalExecutor
from tests.lab import ITEMS, Lab, noisy
from tests.tiny_models import build

pytestmark = pytest.mark.slow


def save_picture(path, seed):
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (32, 32, 3), dtype=np.uint8)).save(path)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A lab with every kind of file, and for each kind another that could take its place."""
    lab = Lab.create(tmp_path_factory.mktemp("sources"))
    build("vit", lab.folder / "vit")
    build("vit", lab.folder / "other/vit", seed=1)
    for folder in ("pictures", "other/pictures", "other/brain"):
        (lab.folder / folder).mkdir()
    for seed, item in enumerate(ITEMS):
        save_picture(lab.folder / f"pictures/{item}.png", seed)
    save_picture(lab.folder / "other/pictures/dog.png", 99)
    lab.save("voxels.npy", noisy([1], seed=5)[0])
    lab.save("other/voxels.npy", noisy([1], seed=6)[0])
    lab.save("other/good.npy", noisy([1, 1, 1], seed=7))
    lab.save("other/brain/p1.npy", lab.load("brain/p1.npy") ** 2)
    lab.extend('[[targets]]\nname = "V1"\nresponses = "voxels.npy"\nitems = "items.txt"')
    lab.extend('[inputs.picture]\nfile = "pictures"\n[models.ViT]\nid = "vit"')
    return lab


@pytest.fixture(scope="module")
def undisturbed(sources, tmp_path_factory):
    lab = sources.copy(tmp_path_factory.mktemp("undisturbed") / "lab")
    lab.run()
    return lab.digest()


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("brain/p1.npy", "Reading target IT"),
        ("voxels.npy", "Reading target V1"),
        ("good.npy", "Reading good"),
        ("pictures/dog.png", "Running ViT"),
        ("vit/model.safetensors", "Running ViT"),
    ],
)
def test_a_replaced_file_stops_the_run_and_poisons_nothing(
    sources, undisturbed, tmp_path, monkeypatch, name, task
):
    lab, run = sources.copy(tmp_path / "lab"), LocalExecutor.run

    def replace_and_run(self, tasks, workspace):
        if tasks[0].label.startswith(task):
            shutil.copy(lab.folder / "other" / name, lab.folder / name)
        return run(self, tasks, workspace)

    with monkeypatch.context() as patch:
        patch.setattr(LocalExecutor, "run", replace_and_run)
        assert f"{name} changed while the study ran" in lab.run(status=1).stderr
    shutil.copy(sources.folder / name, lab.folder / name)
    lab.run()
    assert lab.digest() == undisturbed


def test_a_file_that_is_swapped_and_put_back_is_noticed(unrun, monkeypatch):
    load = np.load

    def load_another(*arguments, **options):
        path = unrun.folder / "brain/p1.npy"
        path.rename(path.with_name("kept"))
        path.with_name("kept").rename(path)
        return load(*arguments, **options)

    monkeypatch.setattr(np, "load", load_another)
    assert "p1.npy changed while the study ran" in unrun.run(status=1).stderr
