"""The user's own network, from a file or from Python."""

import runpy
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import torch

from alignbase.compute.models.fingerprint import fingerprint
from alignbase.errors import ModelError
from alignbase.labelled.items import Stimulus
from tests.compute.models.support import assert_close, marked, named_layers, picture, resolved, shown

BLOCKS = "GAIN = 2.0\n"
NET = """\
import numpy as np
import torch
from torch import nn

import own_blocks


class Net(nn.Module):
    def __init__(self, width=3):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, width, 3), nn.BatchNorm2d(width)
        self.relu, self.drop = nn.ReLU(inplace=True), nn.Dropout(0.5)
        self.attention = nn.MultiheadAttention(width, 1)
        self.unused = nn.Linear(2, 2)

    def forward(self, pixels):
        maps = self.relu(self.norm(self.conv(pixels)))
        tokens = self.drop(maps).flatten(2).permute(2, 0, 1)
        tokens = self.attention(tokens, tokens, tokens)[0]
        return {"labels": pixels.long(), "scores": self.relu(own_blocks.GAIN * tokens.mean(0) + 0.5)}


def prepare(image):
    return torch.from_numpy(np.array(image.resize((5, 3)))).permute(2, 0, 1) / 255 - 0.5
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "net.py").write_text(NET)
    (tmp_path / "own_blocks.py").write_text(BLOCKS)
    with chdir(tmp_path):
        yield tmp_path


@pytest.fixture
def own(folder, monkeypatch):
    """The file's names, as a notebook would import them, and a network with saved weights."""
    with monkeypatch.context() as patch:
        patch.syspath_prepend(folder)
        names = runpy.run_path("net.py")
    torch.manual_seed(0)
    network = names["Net"]().eval()
    network.norm.running_mean.normal_(std=0.1)
    torch.save(network.state_dict(), "net.pt")
    yield network, names["prepare"]
    del sys.modules["own_blocks"]


def read(pictures, **settings):
    usual = {"module": "net.py:Net", "preprocess": "net.py:prepare", "weights": "net.pt", "trust": True}
    return named_layers(None, shown(pictures), **usual | settings)


@torch.no_grad()
def test_hooks_survive_what_networks_do(own, pictures):
    network, prepare = own
    found = read(pictures, layers=["conv", "norm", "relu", "attention", "output"], pooling="flatten")
    assert list(found) == ["conv", "norm", "relu", "attention", "relu#2", "output"]
    pixels = torch.stack([prepare(picture(path)) for path in pictures])
    normed = network.norm(network.conv(pixels))
    assert normed.min() < 0
    assert_close(found["norm"], normed.flatten(1))
    assert_close(found["relu"], normed.relu().flatten(1))
    # Its batch is second, and there are as many tokens as pictures and as features.
    tokens = normed.relu().flatten(2).permute(2, 0, 1)
    assert tokens.shape == (3, 3, 3)
    assert_close(found["attention"], network.attention(tokens, tokens, tokens)[0].transpose(0, 1).flatten(1))
    assert_close(found["relu#2"], network(pixels)["scores"])
    assert_close(found["output"], found["relu#2"])
    assert list(read(pictures)) == ["conv", "norm", "relu", "attention", "relu#2"]
    assert list(read(pictures, layers="relu#2")) == ["relu#2"]


def test_batch_statistics_do_not_mix_pictures(own, folder, pictures):
    (folder / "net.py").write_text(
        NET.replace("BatchNorm2d(width)", "BatchNorm2d(width, track_running_stats=False)")
    )
    settings = {"weights": None, "untrained": True, "layers": "relu#1", "pooling": "flatten"}
    assert_close(read(pictures, **settings)["relu"][:1], read(pictures[:1], **settings)["relu"])


def test_its_source_and_weights_are_in_the_key(own, folder, pictures):
    def key():
        model = resolved(None, module="net.py:Net", preprocess="net.py:prepare", weights="net.pt")
        return str(model.identity(shown(pictures)))

    keys, before = [key()], read(pictures, layers="output")["output"]
    (folder / "unrelated.py").write_text("")
    assert key() == keys[0]
    (folder / "own_blocks.py").write_text("GAIN = 0.0\n")
    keys.append(key())
    # The notebook's stale import is neither used nor replaced.
    assert np.all(read(pictures, layers="output")["output"] == 0.5) and not np.all(before == 0.5)
    assert sys.modules["own_blocks"].GAIN == 2
    (folder / "net.py").write_text(NET + "\n# changed")
    keys.append(key())
    torch.save(type(own[0])().state_dict(), "net.pt")
    assert len({*keys, key()}) == 4


def test_a_package_with_relative_imports(own, folder, pictures):
    (folder / "models").mkdir()
    (folder / "models/net.py").write_text(NET.replace("import own_blocks", "from . import own_blocks"))
    (folder / "models/own_blocks.py").write_text("GAIN = 0.0\n")
    assert np.all(read(pictures, module="models/net.py:Net", layers="output")["output"] == 0.5)
    assert folder / "models/own_blocks.py" in resolved(None, module="models/net.py:Net").local_files


def test_files_beside_the_model_come_first_and_others_through_sys_path(own, folder, pictures):
    (folder / "mine").mkdir()
    (folder / "mine/net.py").write_text(NET)
    (folder / "mine/own_blocks.py").write_text("GAIN = 0.0\n")
    assert np.all(read(pictures, module="mine/net.py:Net", layers="output")["output"] == 0.5)
    (folder / "mine/own_extra.py").write_text("")
    (folder / "net.py").write_text(NET + "\nimport sys\nsys.path.append('mine')\nimport own_extra")
    assert "conv" in read(pictures)
    assert folder / "mine/own_extra.py" in resolved(None, module="net.py:Net").local_files


def test_untrained_weights_from_numpy_follow_the_seed_and_complex_buffers_stay_whole(own, folder, pictures):
    drawn = "self.conv.bias.data = torch.tensor(np.random.normal(size=3)).float()"
    code = NET.replace(
        "self.unused =", f"{drawn}; self.register_buffer('turn', torch.tensor(1j)); self.unused ="
    )
    (folder / "net.py").write_text(code.replace("self.conv(pixels)", "self.conv((pixels * self.turn).abs())"))
    one, again = (read(pictures, weights=None, untrained=True, seed=1)["conv"] for _ in range(2))
    assert np.array_equal(one, again) and not np.allclose(one[0], one[1])


@pytest.mark.parametrize("prefix", ["", "module.", "model._orig_mod."])
def test_a_training_runs_checkpoint(own, pictures, prefix):
    expected, state = read(pictures), {prefix + name: x for name, x in own[0].state_dict().items()}
    torch.save({"epoch": 3, "state_dict": state, "optimizer": {"state": {}}}, "run.ckpt")
    assert np.array_equal(read(pictures, weights="run.ckpt")["attention"], expected["attention"])
    torch.save({"model": {name: x * 0 for name, x in state.items()}, "ema": state}, "run.ckpt")
    with pytest.raises(ModelError, match=r"state dicts 'model', 'ema'\. Choose one with `weights_key`"):
        read(pictures, weights="run.ckpt")
    assert np.array_equal(read(pictures, weights="run.ckpt", weights_key="ema")["conv"], expected["conv"])


@pytest.mark.parametrize(
    ("old", "new", "settings", "message"),
    [
        ("", "", {"trust": False}, "runs code of its own. .* --trust-model-code"),
        ("", "", {"preprocess": None}, "needs the preprocessing"),
        ("", "", {"weights": None}, "needs `weights`, or else untrained"),
        ("", "", {"weights": "net.py"}, "net.py is damaged, or holds objects"),
        ("", "", {"module": "net.py:Nett"}, "has no attribute 'Nett'"),
        ("", "", {"module": "net.py"}, "a file and a name in it"),
        ("", "", {"layers": "unused"}, "No layer 'unused' gives numbers"),
        (
            "",
            "",
            {"arguments": {"width": 4}},
            r"other shapes for 'conv.weight \(3 × 3 × 3 × 3 for 4 × 3 × 3 × 3\)'",
        ),
        (
            "self.unused",
            "self.other",
            {},
            "lacks 'other.weight', 'other.bias', and has no place in it for 'unused",
        ),
        ("import own_blocks", "import own_blocks\nraise SystemExit(2)", {}, "net.py, line 6: SystemExit"),
        ("maps = self", "maps = 1 / 0 + self", {}, "net.py, line 17: ZeroDivisionError"),
        ("def prepare", "def (", {}, "net.py is not valid Python: .*line 23"),
        ("self.drop(maps)", "nn.functional.dropout(maps)", {}, "'attention' gives other numbers each time"),
        (
            "super()",
            "torch.manual_seed(0); super()",
            {"weights": None, "untrained": True},
            "same weights under",
        ),
    ],
)
def test_a_failure_names_its_cause(own, folder, pictures, old, new, settings, message):
    (folder / "net.py").write_text(NET.replace(old, new))
    with pytest.raises(ModelError, match=message):
        read(pictures, **settings)


def test_an_import_that_cannot_be_followed_is_refused(own, folder, pictures):
    Path("net.py").write_text(NET + "\n__import__('own_' + 'settings')\n")
    Path("own_settings.py").write_text("")
    with pytest.raises(ModelError, match=r"own_settings\.py is imported by a computed name"):
        read(pictures)


@torch.no_grad()
def test_a_module_that_reads_text(folder):
    code = (
        "from torch.nn import *\n"
        "def make(): return Sequential(Embedding(256, 4), GRU(4, 5, batch_first=True)), to_bytes\n"
        "def to_bytes(text): return list(text.encode())"
    )
    Path("reader.py").write_text(code)
    network, prepare = runpy.run_path("reader.py")["make"]()
    torch.save(network.state_dict(), "reader.pt")
    settings = {"module": "reader.py:make", "weights": "reader.pt", "family": "language", "trust": True}
    found = named_layers(None, [Stimulus("a", "otter"), Stimulus("b", "ox")], **settings, pooling="last")
    assert_close(found["1"][1], network(torch.tensor([prepare("ox")]))[1][0, 0])
    with pytest.raises(ModelError, match="reads whole texts only"):
        named_layers(None, [marked("an [ox]")], **settings)


READER = """\
import torch
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.conv = nn.Embedding(256, 4), nn.Conv1d(4, 6, 1)
        self.relu, self.lstm = nn.ReLU(), nn.LSTM(4, 2)
    def forward(self, ids, attention_mask=None):
        states = self.embed(ids)
        return self.relu(self.conv(states.transpose(1, 2)))
def plain(text): return list(text.encode())
def padded(text):
    return {"ids": [plain(text.ljust(9))[:9]], "attention_mask": [[at < len(text) for at in range(9)]]}
def unmasked(text): return plain(text.ljust(9))[:9]
"""


@torch.no_grad()
def test_a_text_is_pooled_over_its_own_tokens_wherever_their_axis_is(folder):
    def read_text(preprocess, code=READER):
        Path("reader.py").write_text(code)
        settings = {"module": "reader.py:Net", "weights": "reader.pt", "family": "language", "trust": True}
        return named_layers(None, [Stimulus("a", "otter")], **settings, preprocess=f"reader.py:{preprocess}")

    exec(READER, names := {})
    torch.save((network := names["Net"]()).state_dict(), "reader.pt")
    expected = network(torch.tensor([list(b"otter")])).mean(dim=2)
    for preprocess in ("plain", "padded"):
        assert_close(read_text(preprocess)["relu"], expected)
    with pytest.raises(ModelError, match="cannot be told from its padding"):
        read_text("unmasked")
    with pytest.raises(ModelError, match="LSTM takes the tokens first"):
        read_text("plain", READER.replace("self.embed(ids)", "self.lstm(self.embed(ids))[0]"))


TRANSFORMER = """\
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(256, 8)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2)
    def forward(self, ids):
        return self.encoder(self.embed(ids), src_key_padding_mask=ids == 0)
def padded(text):
    ids = list(text.encode().ljust(8, bytes(1)))[:8]
    return {"ids": [ids], "attention_mask": [[code > 0 for code in ids]]}
"""


@torch.no_grad()
def test_a_transformer_encoder_with_as_much_padding_as_it_has_features(folder):
    Path("reader.py").write_text(TRANSFORMER)
    network = runpy.run_path("reader.py")["Net"]().eval()
    torch.save(network.state_dict(), "reader.pt")
    files = {"module": "reader.py:Net", "preprocess": "reader.py:padded", "weights": "reader.pt"}
    found = named_layers(None, [Stimulus("a", "otter")], **files, family="language", trust=True)
    unpadded = network.encoder(network.embed(torch.tensor([list(b"otter")])))
    assert_close(found["encoder.layers.1"], unpadded.mean(dim=1))


NOTEBOOK = """\
import torch
SCALE = 2
def helper(x): return x * SCALE
class Net(torch.nn.Linear):
    def forward(self, x): return helper(super().forward(x)).relu() + self.shift
torch.manual_seed(0)
net = Net(2, 2)
net.shift = 1
net.inner = torch.nn.Softsign()
torch.nn.Softsign.patched = lambda self, x: x.relu_()
given = {"module": net, "preprocess": lambda image, size=4: image.resize((size, size))}
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 2", "SCALE = 3"),
        ("x.relu_()", "x.tanh()"),
        ("x * SCALE", "x + SCALE"),
        (".relu()", ".tanh()"),
        ("seed(0)", "seed(1)"),
        ("shift = 1", "shift = 2"),
        ("size=4", "size=5"),
    ],
)
def test_any_edit_in_a_notebook_changes_the_fingerprint(old, new, monkeypatch):
    monkeypatch.setattr(torch.nn.Softsign, "patched", None, raising=False)

    def of(code):
        exec(code, names := {"__name__": "__main__"})
        return fingerprint(names["given"])

    assert of(NOTEBOOK) == of("\n\n" + NOTEBOOK) != of(NOTEBOOK.replace(old, new))
