"""No block of an untrained network is an identity."""

import copy

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from transformers.models.gemma.modeling_gemma import GemmaRMSNorm

from alignbase.compute.models import pinned_model
from alignbase.compute.models.untrained import open_residual_branches
from tests.compute.models.support import named_layers, resolved, shown

CONVNEXT = {"depths": [1, 1, 1, 1], "dims": [8, 8, 8, 8]}


def changed_by_opening(network):
    before = copy.deepcopy(network.state_dict())
    open_residual_branches(network)
    return [name for name, weight in network.state_dict().items() if not torch.equal(weight, before[name])]


@pytest.mark.parametrize(
    ("name", "shut", "opened"),
    [
        ("timm:test_resnet", {}, {"zero_init_last": False}),
        ("timm:convnext_atto", CONVNEXT, CONVNEXT | {"ls_init_value": 1.0}),
    ],
)
def test_a_network_is_as_its_library_makes_it_without_the_zeros(pictures, name, shut, opened):
    found = named_layers(name, shown(pictures[:1]), untrained=True, arguments=shut)
    expected = named_layers(name, shown(pictures[:1]), untrained=True, arguments=opened)
    assert all(np.array_equal(found[layer], expected[layer]) for layer in expected)
    assert len({vectors.tobytes() for vectors in found.values()}) >= len(found) - 1  # but for a global pool


def test_gains_become_one_and_layers_of_zeros_random():
    block = torchvision.models.convnext.CNBlock(4, layer_scale=1e-6, stochastic_depth_prob=0)
    torch.nn.init.zeros_(block.block[5].weight)
    assert changed_by_opening(block) == ["layer_scale", "block.5.weight"]
    assert (block.layer_scale == 1).all()
    assert block.block[5].weight.std() > 0.05


def test_zeros_that_are_added_stay():
    network = timm.create_model("test_vit")
    torch.nn.init.zeros_(network.cls_token)
    torch.nn.init.constant_(network.head.bias, 0.01)
    assert changed_by_opening(torch.nn.ModuleList([network, GemmaRMSNorm(4)])) == []


def test_small_constants_that_are_no_gains_stay():
    network = torch.nn.Sequential(torch.nn.PReLU(init=0.01), torch.nn.Conv2d(1, 1, 11))
    torch.nn.init.constant_(network[1].weight, 1 / 121)
    network.temperature = torch.nn.Parameter(torch.tensor(0.01))
    assert changed_by_opening(network) == []


@pytest.mark.parametrize("architecture", sorted(pinned_model._NO_SHUT_BRANCHES))
def test_the_architectures_that_keep_their_keys_keep_their_weights(tiny, architecture):
    network = transformers.AutoModel.from_config(transformers.AutoConfig.from_pretrained(tiny(architecture)))
    assert changed_by_opening(network) == []
    assert "initialisation" not in resolved(tiny(architecture), untrained=True).identity(None)


def test_any_other_untrained_model_gets_a_new_key(tiny):
    assert resolved(tiny("dinov2"), untrained=True).identity(None)["initialisation"] == 2
    assert "initialisation" not in resolved(tiny("dinov2")).identity(None)
