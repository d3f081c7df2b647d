"""Checkpoints as training runs leave them: without a head, with two encoders, or with wrappers' names."""

import argparse
import runpy
from collections import defaultdict, deque
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import torch

from alignbase.errors import ModelError
from tests.compute.models.support import assert_close, named_layers, picture, shown

NET = """\
import numpy as np
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, classes=4, depth=2):
        super().__init__()
        self.side = nn.Conv2d(3, 2, 1)
        self.body = nn.Sequential(*(nn.Conv2d(3, 3, 1) for _ in range(depth)))
        self.fc = nn.Linear(3, classes) if classes else nn.Identity()
        self.spikes = nn.ReLU()

    def forward(self, pixels):
        self.side(pixels)
        return self.spikes((self.fc(self.body(pixels).mean((2, 3))) > 0).float())

def prepare(image):
    return torch.from_numpy(np.array(image.resize((4, 4)))).permute(2, 0, 1) / 255
"""


@pytest.fixture
def code(tmp_path):
    (tmp_path / "net.py").write_text(NET)
    with chdir(tmp_path):
        yield runpy.run_path("net.py")


@pytest.fixture
def state(code):
    return code["Net"]().state_dict()


@pytest.fixture
def body(code, state, pictures):
    network = code["Net"]()
    network.load_state_dict(state)
    return network.body(torch.stack([code["prepare"](picture(path)) for path in pictures])).mean((2, 3))


@pytest.fixture
def read(pictures):
    def layers_from(content, layers="body", **settings):
        torch.save(content, "last.ckpt")
        files = {"module": "net.py:Net", "preprocess": "net.py:prepare", "weights": "last.ckpt"}
        return named_layers(None, shown(pictures), trust=True, layers=layers, **files, **settings)

    return layers_from


def behind(prefix, state):
    return {prefix + name: weight for name, weight in state.items()}


def without(part, state):
    return {name: weight for name, weight in state.items() if not name.startswith(part)}


@pytest.mark.parametrize(
    ("change", "arguments"),
    [
        (lambda state: without("fc", state), {}),
        (lambda state: without("fc", state) | {"fc.0.weight": torch.ones(9, 3)}, {}),
        (dict, {"classes": 10}),
        (dict, {"classes": 0}),
    ],
    ids=["no head", "a projection head", "other classes", "no head in the network"],
)
def test_a_head_that_does_not_fit_stops_only_the_layers_that_need_it(read, state, body, change, arguments):
    assert_close(read(change(state), arguments=arguments)["body"], body)
    # A threshold lies between the head and these, which NaN would not pass.
    for layers in ("spikes", "output", None):
        with pytest.raises(ModelError, match=r"'fc\..* Layer '\w+' depends on that.* `layers`"):
            read(change(state), layers=layers, arguments=arguments)


def test_a_branch_that_runs_earlier_may_be_missing_but_no_weight_in_use(read, state, body):
    assert_close(read(without("side", state))["body"], body)
    with pytest.raises(ModelError, match=r"lacks 'body\.0\.bias'\. Layer 'body' depends on that"):
        read(without("body.0.bias", state))


def test_the_weights_of_a_deeper_network_are_refused(read, state):
    with pytest.raises(ModelError, match=r"has no place in it for 'body\.1\.weight'"):
        read(state, arguments={"depth": 1})


@pytest.mark.parametrize("key", ["encoder_q", "encoder_q.", "module.encoder_q", "state_dict.encoder_q"])
def test_weights_key_chooses_between_two_encoders(code, read, state, body, key):
    other = without("fc", code["Net"]().state_dict())
    both = behind("module.encoder_k.", other) | behind("module.encoder_q.", state)
    content = {"epoch": 1, "state_dict": both | {"module.queue": torch.ones(3)}}
    assert_close(read(content, weights_key=key)["body"], body)
    for unclear in (None, "state_dict", "encoder"):
        with pytest.raises(ModelError, match=r"'state_dict\.encoder_q', 'state_dict\.encoder_k'"):
            read(content, weights_key=unclear)


def test_a_single_encoder_is_found_beside_its_projector_and_under_nested_keys(read, state, body):
    student = behind("backbone.", state) | {"projector.weight": torch.ones(2)}
    assert_close(read({"run": {"student": student}})["body"], body)


@pytest.mark.parametrize("wrapper", ["_orig_mod", "module", "module._orig_mod"])
def test_a_wrapper_within_the_names(read, state, body, wrapper):
    wrapped = {name.replace("body.", f"body.{wrapper}."): weight for name, weight in state.items()}
    assert_close(read(wrapped, layers=["body", "fc"])["body"], body)


@pytest.mark.parametrize(
    "names",
    [
        ("projection_head.0.weight", "prototypes.weight"),
        ("mask_token", "decoder_blocks.0.norm1.weight"),
        ("criterion.weight", "n_averaged", "body.0.total_ops"),
    ],
    ids=["SwAV", "MAE", "a loss and counters"],
)
def test_what_served_only_the_training_is_passed_over(read, state, body, names):
    surplus = dict.fromkeys(names, torch.ones(2))
    assert_close(read(behind("module.", without("fc", state) | surplus))["body"], body)
    assert list(read(state | surplus, layers="fc")) == ["fc"]


@pytest.mark.parametrize(
    "name", ["reg_token", "normalize.mean", "body.fc.weight", "multihead_attn.in_proj_bias"]
)
def test_a_surplus_weight_that_may_have_shaped_the_layers_is_refused(read, state, name):
    with pytest.raises(ModelError, match=f"has no place in it for '{name}'"):
        read(state | {name: torch.ones(2)})


class AttributeDict(dict):
    """As Lightning keeps its hyperparameters."""


class Log:
    """Opens its file again when it is unpickled."""

    def __reduce__(self):
        return open, ("log.txt", "w")


def test_other_objects_beside_the_weights_are_not_built(read, state, body):
    others = {
        "best": np.float64(0.5),
        "random": np.random.get_state(),
        "args": argparse.Namespace(out=Path("runs"), milestones=range(3)),
        "hyper_parameters": AttributeDict(lr=0.1, decay=0),
        "history": defaultdict(list, loss=deque([1.0, 0.5])),
        "log": Log(),
    }
    assert_close(read({"state_dict": state} | others)["body"], body)
    assert not Path("log.txt").exists()


def test_weights_in_a_list_or_beside_an_epoch(read, state, body):
    assert_close(read([state, {"epoch": 1}])["body"], body)
    assert_close(read(state | {"epoch": 1})["body"], body)


def test_a_pickled_network_is_refused_with_its_remedy(code, read):
    with pytest.raises(ModelError, match=r"a pickled network is not read\. Save just the weights"):
        read(torch.nn.Linear(2, 2))


def test_a_bare_backbone_fills_the_one_part_that_it_fits(code, read, state, body):
    backbone = {name.removeprefix("body."): weight for name, weight in state.items() if "body" in name}
    assert_close(read(behind("module.", backbone) | {"prototypes.weight": torch.ones(2)})["body"], body)
    with pytest.raises(ModelError, match="Layer 'fc' depends on that"):
        read(backbone, layers="fc")
    with pytest.raises(ModelError, match="does not fit the network"):  # `side` and `fc` have these names too
        read(torch.nn.Conv2d(3, 2, 1).state_dict(), layers="side")
