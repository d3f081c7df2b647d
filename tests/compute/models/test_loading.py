import json
import weakref
from dataclasses import replace
from importlib.util import find_spec
from types import SimpleNamespace

import bitsandbytes
import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file
from transformers.integrations import hub_kernels

from alignbase.compute.models import device_name, load, loading, memory
from alignbase.errors import ModelError
from alignbase.labelled.items import Stimulus
from tests.compute.models.support import (
    assert_close,
    edit_json,
    edit_weights,
    encode,
    marked,
    opened,
    picture,
    resolved,
    vectors,
)
from tests.tiny_models import REGISTRY_ARCHITECTURES, SIZE, build

WORD = [marked("the [dog] is")]


def without(part):
    def change(weights):
        kept = {name: value for name, value in weights.items() if part not in name}
        assert len(kept) < len(weights)
        return kept

    return change


@pytest.mark.parametrize(
    ("architecture", "part"),
    [
        ("bert", "layer.1.attention.self.query.weight"),
        ("bert", "layer.1.attention.self.key.bias"),
        ("bert", "layer.1.output.dense.bias"),
        ("bert", "position_embeddings"),
        ("llama", "layers.1.self_attn.k_proj"),
        ("llama", "model.norm"),
        ("gpt2", "h.1.attn.c_attn.bias"),
        ("clip", "text_model.encoder.layers.1.self_attn.q_proj"),
        ("idefics3", "text_model.layers.0.self_attn.q_proj"),
        ("t5", "encoder.block.0.layer.0.SelfAttention.relative_attention_bias"),
    ],
)
def test_a_missing_weight_in_use_is_an_error(own_copy, architecture, part):
    folder = own_copy(architecture)
    edit_weights(folder, without(part))
    with pytest.raises(ModelError, match="lacks weights that are in use"):
        encode(folder, WORD)


def test_missing_weights_matter_only_where_they_are_used(tiny, own_copy, pictures):
    folder = own_copy("clip")
    edit_weights(folder, without("visual_projection"))
    with opened(folder) as encoder:
        assert_close(vectors(encoder, WORD), encode(tiny("clip"), WORD))
        with pytest.raises(ModelError, match=r"visual_projection\.weight"):
            encoder.embed_images([picture(pictures[0])])


def test_an_encoder_saved_without_its_decoder_is_read(tiny, own_copy):
    folder = own_copy("t5")
    edit_weights(folder, without("decoder."))
    assert_close(encode(folder, WORD), encode(tiny("t5"), WORD))


def test_open_clip_refuses_missing_weights(own_copy):
    folder = own_copy("open_clip")
    edit_weights(folder, without("ln_final"), "open_clip_model.safetensors")
    with pytest.raises(ModelError, match="ln_final"):
        encode(folder, WORD)


def test_weights_of_another_shape_are_an_error(own_copy):
    folder = own_copy("bert")
    edit_json(folder / "config.json", intermediate_size=64)
    with pytest.raises(ModelError, match="shapes"):
        encode(folder, WORD)


def test_overflow_in_half_precision_is_an_error(own_copy):
    folder = own_copy("gpt2")
    edit_weights(folder, lambda weights: {name: value * 1e3 for name, value in weights.items()})
    with pytest.raises(ModelError, match=r'not finite in float16\. Set dtype = "float32"'):
        encode(folder, WORD, dtype="float16")


def test_missing_files_are_named(tiny, own_copy):
    folder = own_copy("bert")
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(ModelError, match="without a tokenizer"):
        encode(folder, WORD)
    assert_close(encode(folder, WORD, tokenizer=str(tiny("bert"))), encode(tiny("bert"), WORD))
    (folder / "model.safetensors").unlink()
    with pytest.raises(ModelError, match="no safetensors or PyTorch weights"):
        encode(folder, WORD)


def as_pickle(folder, name="pytorch_model.bin"):
    torch.save(load_file(folder / "model.safetensors"), folder / name)
    (folder / "model.safetensors").unlink()
    return folder


def test_a_pickle_needs_the_flag_or_the_registrys_word(tiny, own_copy):
    folder, expected = as_pickle(own_copy("bert")), encode(tiny("bert"), WORD)
    for source, settings in ((folder, {}), ("BERT", {"weights": str(folder)})):
        with pytest.raises(ModelError, match=r"pickle.*--trust-model-code"):
            encode(source, WORD, **settings)
    assert_close(encode(folder, WORD, trust=True), expected)
    with load(replace(resolved(folder), listed_weights=True), device="cpu") as encoder:
        assert_close(vectors(encoder, WORD), expected)


def test_a_pickle_behind_a_safetensors_index_needs_the_flag(tiny, own_copy):
    folder = as_pickle(own_copy("bert"), "shard.bin")
    (folder / "model-00001-of-00001.safetensors").touch()
    index = {
        "metadata": {},
        "weight_map": dict.fromkeys(load_file(tiny("bert") / "model.safetensors"), "shard.bin"),
    }
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(ModelError, match=r"pickle.*--trust-model-code"):
        encode(folder, WORD)


def test_a_models_own_code_runs_only_with_the_flag(tiny, own_copy, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    folder, ran = own_copy("bert"), tmp_path / "ran"
    (folder / "own.py").write_text(
        f"from transformers import BertConfig, BertModel\nopen({str(ran)!r}, 'w').close()\n"
        "class OwnConfig(BertConfig):\n    model_type = 'own'\n"
        "class OwnModel(BertModel):\n    config_class = OwnConfig\n"
    )
    classes = {"AutoConfig": "own.OwnConfig", "AutoModel": "own.OwnModel"}
    edit_json(folder / "config.json", model_type="own", auto_map=classes)
    with pytest.raises(ModelError, match="--trust-model-code"):
        encode(folder, WORD)
    assert not ran.exists()
    assert_close(encode(folder, WORD, trust=True), encode(tiny("bert"), WORD))
    assert ran.exists()


def test_a_kernel_named_in_a_config_counts_as_code():
    assert loading._CODE_IN_CONFIG.search(json.dumps({"attn_implementation": "someone/kernel"}))
    assert not loading._CODE_IN_CONFIG.search(json.dumps({"attn_implementation": "sdpa", "name": "a/b"}))


@pytest.mark.parametrize(
    "exhaust",
    [lambda *_: torch.empty(2**60, dtype=torch.uint8), lambda *_: np.empty(2**60, dtype=np.uint8)],
    ids=["torch", "numpy"],
)
def test_running_out_of_memory_names_the_remedy(tiny, exhaust):
    with opened(tiny("bert")) as encoder:
        encoder.network.register_forward_pre_hook(exhaust)
        with pytest.raises(ModelError, match=r"bert ran out of memory.*batch_size"):
            vectors(encoder, WORD)


def test_a_model_larger_than_memory_is_refused_before_loading(tiny, monkeypatch):
    size = (tiny("bert") / "model.safetensors").stat().st_size
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(total=0.75 * size))
    with pytest.raises(ModelError, match=r"needs about.*bfloat16"):
        encode(tiny("bert"), WORD)
    assert encode(tiny("bert"), WORD, dtype="bfloat16").shape == (3, 1, 32)


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"memory.max": 500}, 500),
        ("0::/slurm/job/step", {"slurm/job/step/memory.max": "max", "slurm/job/memory.max": 700}, 700),
        ("0::/user", {"user/memory.max": "max", "other/memory.max": 5}, 1000),
        ("5:cpu:/x\n4:memory:/slurm/job\n0::/", {"memory/slurm/job/memory.limit_in_bytes": 300}, 300),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": 400}, 400),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, 1000),
        (None, {}, 1000),
    ],
)
def test_a_control_group_limits_the_memory(tmp_path, monkeypatch, groups, files, expected):
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(total=1000))
    files = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in (files | {"proc/self/cgroup": groups} if groups else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert memory.memory_limit(tmp_path) == expected


@pytest.mark.parametrize("trust", [False, True])
def test_no_layer_is_swapped_for_a_kernel_from_the_hub(tiny, pictures, monkeypatch, trust):
    """On a GPU, transformers fetches the kernels when this method is told to use them."""
    asked = []
    monkeypatch.setattr(
        transformers.PreTrainedModel, "set_use_kernels", lambda _, wanted, *__, **___: asked.append(wanted)
    )
    encode(tiny("llama"), WORD, trust=trust)
    encode(tiny("lxmert"), WORD, trust=trust, detector=str(tiny("detr")))
    assert asked == [False] * 3


def test_an_architecture_fetches_its_own_kernel_only_with_the_flag(tiny, monkeypatch):
    pytest.importorskip("kernels", reason="older transformers do not bring it")
    monkeypatch.setattr(hub_kernels, "get_kernel_hub", lambda name, **_: f"code of {name}")
    with opened(tiny("bert")), pytest.raises(ModelError, match="--trust-model-code"):
        hub_kernels.get_kernel("lab/kernel")
    with opened(tiny("bert"), trust=True):
        assert hub_kernels.get_kernel("lab/kernel") == "code of lab/kernel"


def test_four_bit_weights_name_the_package_they_need(tiny, monkeypatch):
    monkeypatch.setattr(
        loading, "find_spec", lambda name: None if name == "bitsandbytes" else find_spec(name)
    )
    with pytest.raises(ModelError, match="pip install bitsandbytes"):
        encode("LLaVA", WORD, weights=str(tiny("llava_next")))


@pytest.mark.parametrize("name", ["IDEFICS2", "LLaVA"])
def test_the_papers_four_bit_models_stay_near_full_precision(tmp_path, pictures, monkeypatch, name):
    for size in ("hidden_size", "intermediate_size"):
        monkeypatch.setitem(SIZE, size, 64)  # its CPU kernels take weights in blocks of 64
    folder = str(build(REGISTRY_ARCHITECTURES[name], tmp_path))
    stimuli = [*WORD, Stimulus("seen", "dog", image=pictures[1])]
    with opened(name, weights=folder) as encoder:
        layers = [each for each in encoder.network.modules() if isinstance(each, torch.nn.Linear)]
        assert all(isinstance(layer, bitsandbytes.nn.Linear4bit) for layer in layers)
        rough = vectors(encoder, stimuli)
    exact = encode(name, stimuli, weights=folder, quantize="none", dtype="float32")
    error = np.linalg.norm(rough - exact, axis=2) / np.linalg.norm(exact, axis=2)
    assert 0.01 < error.max() < 0.4


def test_the_device_is_named_as_it_is_used(tiny):
    with load(resolved(tiny("bert"))) as encoder:
        assert device_name("auto").partition(" ")[0] == str(encoder.network.device)
    assert device_name("cpu") == "cpu"
    with pytest.raises(ModelError, match="abacus"):
        device_name("abacus")


@pytest.mark.parametrize("device", ["cuda:99", "abacus"])
def test_an_absent_device_is_named(tiny, device):
    with pytest.raises(ModelError, match=device), load(resolved(tiny("bert")), device=device):
        pass


@pytest.mark.parametrize("architecture", ["bert", "clip", "idefics3", "open_clip"])
def test_the_network_is_freed_on_exit(tiny, architecture):
    with opened(tiny(architecture)) as encoder:
        vectors(encoder, WORD)
        network = weakref.ref(encoder.network)
    assert network() is None


def test_the_callers_own_errors_pass_through(tiny):
    def full_disk(count):
        raise OSError("no space")

    with pytest.raises(OSError, match="no space"), opened(tiny("bert")) as encoder:
        encoder.encode(WORD, full_disk)


def test_token_states_do_not_pile_up(tiny):
    outputs, alive = [], []

    def watch(module, inputs, output):
        outputs.append(weakref.ref(output))
        alive.append(sum(reference() is not None for reference in outputs))

    with opened(tiny("bert"), batch_size=2) as encoder:
        encoder.network.embeddings.register_forward_hook(watch)
        vectors(encoder, [Stimulus(str(number), "the dog") for number in range(40)])
    assert len(outputs) >= 20
    assert max(alive) <= 2


def test_loading_prints_nothing(tiny, capfd):
    folder = tiny("bert")
    capfd.readouterr()
    encode(folder, WORD)
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(
    not (torch.cuda.is_available() or torch.backends.mps.is_available()), reason="needs a GPU"
)
@pytest.mark.parametrize("architecture", ["bert", "llama", "siglip", "idefics3", "open_clip"])
def test_a_gpu_gives_the_cpus_vectors(tiny, pictures, architecture):
    model = resolved(tiny(architecture))
    stimuli = [marked("the [dog] is", image=pictures[0] if model.reads(True, True) else None)]
    with load(model) as encoder:
        assert encoder.loader.device.type != "cpu"
        assert_close(vectors(encoder, stimuli), encode(tiny(architecture), stimuli), tolerance=1e-3)
