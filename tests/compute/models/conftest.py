import shutil

import numpy as np
import pytest
from PIL import Image

from tests.tiny_models import build


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny checkpoint, built once. Tests that change one use `own_copy`."""
    root = tmp_path_factory.mktemp("tiny")

    def folder(architecture):
        return (
            root / architecture
            if (root / architecture).exists()
            else build(architecture, root / architecture)
        )

    return folder


@pytest.fixture
def own_copy(tiny, tmp_path):
    return lambda architecture: shutil.copytree(tiny(architecture), tmp_path / architecture)


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """Three pictures of different sizes."""
    folder = tmp_path_factory.mktemp("pictures")
    random = np.random.default_rng(0)
    paths = [folder / f"picture_{number}.png" for number in range(3)]
    for path, size in zip(paths, [(48, 48), (96, 40), (40, 70)], strict=True):
        Image.fromarray(random.integers(0, 256, (4, 4, 3), dtype=np.uint8)).resize(size).save(path)
    return paths
