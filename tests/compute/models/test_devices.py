"""Float32 stays float32 whatever the user's code has switched on, and MPS is used from one thread."""

import threading
from dataclasses import replace

import numpy as np
import pytest
import torch

from alignbase.compute import stats
from alignbase.compute.models.devices import full_precision
from alignbase.compute.stats.encoding import cross_validation
from alignbase.compute.stats.encoding.layers import fit_layers
from alignbase.labelled.folds import make_folds
from tests.compute.models.support import named_layers, shown

NETWORK = """
import torch

torch.set_float32_matmul_precision("medium")
torch.backends.cudnn.allow_tf32 = True

class Switches(torch.nn.Module):
    def forward(self, pictures):
        switches = [torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32]
        return torch.tensor([switches] * len(pictures)).float()
"""


@pytest.fixture(autouse=True)
def _switches_as_they_were():
    with full_precision():
        yield


def fit_on(device):
    random = np.random.default_rng(0)
    fitting = stats.Fitting(make_folds([f"item {number}" for number in range(30)]), device=device)
    fit_layers([stats.Features(random.normal(size=(30, 4)))], [random.normal(size=(30, 5))], fitting)


def test_tf32_from_a_networks_file_reaches_neither_its_vectors_nor_the_caller(tmp_path, pictures):
    (tmp_path / "net.py").write_text(NETWORK)
    module = f"{tmp_path / 'net.py'}:Switches"
    found = named_layers(None, shown(pictures), module=module, preprocess="imagenet", trust=True)
    assert found["output"].tolist() == [[0, 0]] * 3
    assert torch.get_float32_matmul_precision() == "highest"


def test_an_encoding_model_multiplies_without_the_callers_tf32_and_then_restores_it():
    torch.backends.cuda.matmul.allow_tf32 = True
    seen = set()

    def put(array):
        seen.add(torch.backends.cuda.matmul.allow_tf32)
        return torch.from_numpy(array)

    fit_on(replace(stats.Device.of_torch("cpu"), put=put))
    assert seen == {False}
    assert torch.backends.cuda.matmul.allow_tf32


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs PyTorch 2.9")
def test_the_newer_switches_are_reset_and_restored_too():
    operations = [torch.backends.cuda.matmul, torch.backends.cudnn.conv]
    for operation in operations:
        operation.fp32_precision = "tf32"
    with full_precision():
        assert [operation.fp32_precision for operation in operations] == ["ieee", "ieee"]
    assert [operation.fp32_precision for operation in operations] == ["tf32", "tf32"]


@pytest.mark.parametrize(("name", "is_shared"), [("mps", False), ("mps:0", False), ("cuda:0", True)])
def test_only_the_calling_thread_uses_mps(monkeypatch, name, is_shared):
    monkeypatch.setattr(cross_validation, "THREADS", 4)
    threads = set()

    def put(array):
        threads.add(threading.get_ident())
        return torch.from_numpy(array)

    fit_on(replace(stats.Device.of_torch(name), put=put))
    assert (threads != {threading.get_ident()}) == is_shared
