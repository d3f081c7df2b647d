import platform

import pytest
import torch
from transformers.pytorch_utils import Conv1D

from alignbase.compute.models.onednn import use_onednn
from tests.compute.models.support import marked, opened, vectors


@pytest.mark.parametrize(
    "shape", [(5, 8), (2, 3, 8), (2, 1, 3, 8), (2, 1, 2, 1, 3, 8), (8,), (1, 8)], ids=str
)
@pytest.mark.parametrize(
    "make", [lambda: torch.nn.Linear(8, 6), lambda: torch.nn.Linear(8, 6, bias=False), lambda: Conv1D(6, 8)]
)
@torch.inference_mode()
def test_a_layer_keeps_its_weights_and_its_outputs(make, shape):
    layer, random = make(), torch.Generator().manual_seed(0)
    inputs = torch.randn(*shape[:-1], 16, generator=random)[..., ::2]  # not contiguous
    weight, expected = layer.weight.clone(), layer(inputs)
    torch.testing.assert_close(use_onednn(layer)(inputs), expected)
    assert torch.equal(layer.weight, weight)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="oneDNN is used on x86 only")
@pytest.mark.parametrize("architecture", ["bert", "gpt2", "open_clip"])
def test_a_loaded_model_multiplies_through_onednn(tiny, architecture):
    with opened(tiny(architecture)) as encoder, torch.profiler.profile() as profile:
        vectors(encoder, [marked("the [dog] is")])
    assert "aten::mkldnn_linear" in {event.name for event in profile.events()}


def test_a_layer_may_get_no_rows():
    assert use_onednn(torch.nn.Linear(8, 6))(torch.empty(0, 8)).shape == (0, 6)


def test_other_precisions_and_kinds_of_layer_are_left_alone():
    class Doubling(torch.nn.Linear):
        def forward(self, inputs):
            return 2 * super().forward(inputs)

    layers = use_onednn(torch.nn.Sequential(Doubling(8, 8), torch.nn.Linear(8, 8, dtype=torch.float16)))
    assert [type(layer) for layer in layers] == [Doubling, torch.nn.Linear]
