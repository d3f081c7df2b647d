"""sentence-transformers models, against that library's formulas on a manual forward pass."""

import json

import pytest
import torch
import transformers
from safetensors.torch import load_file

from alignbase.errors import InputError, ModelError
from alignbase.labelled.items import Stimulus
from tests.compute.models.support import assert_close, edit_weights, encode, layers, marked, opened, resolved
from tests.tiny_models import add_sentence_modules

TEXTS = [Stimulus("short", "the dog"), Stimulus("long", "the party was in the sea")]
MEAN = {"pooling_mode": "mean"}
FORMULAS = {
    "cls_token": lambda states: states[0],
    "max_tokens": lambda states: states.max(dim=0).values,
    "mean_tokens": lambda states: states.mean(dim=0),
    "mean_sqrt_len_tokens": lambda states: states.sum(dim=0) / 2,
    "weightedmean_tokens": lambda states: torch.tensor([0.1, 0.2, 0.3, 0.4]) @ states,
    "lasttoken": lambda states: states[3],
}


def forward(folder, text="the dog"):
    """Each layer's tokens × features."""
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    output = transformers.AutoModel.from_pretrained(folder)(**inputs, output_hidden_states=True)
    return [states[0] for states in output.hidden_states]


def first_vectors(folder, stimuli=TEXTS, **settings):
    with opened(folder, **settings) as encoder:
        return [layer[0] for layer in layers(encoder, stimuli)]


@pytest.mark.parametrize("mode", FORMULAS)
def test_every_layer_is_pooled_in_the_models_own_way(own_copy, mode):
    folder = add_sentence_modules(own_copy("bert"), {f"pooling_mode_{mode}": True})
    pooled = [FORMULAS[mode](states) for states in forward(folder)]
    assert_close(first_vectors(folder), torch.stack([*pooled, pooled[-1] / pooled[-1].norm()]))


def test_several_modes_are_concatenated(own_copy):
    folder = add_sentence_modules(own_copy("bert"), {"pooling_mode": ["mean", "cls"]}, more=())
    last = forward(folder)[-1]
    assert_close(first_vectors(folder)[-1], torch.cat([last.mean(dim=0), last[0]]))


def test_dense_weights_are_applied_keyed_and_never_an_untrusted_pickle(own_copy):
    folder = add_sentence_modules(own_copy("bert"), MEAN, dense=8)
    dense = load_file(folder / "2_Dense/model.safetensors")
    expected = torch.tanh(dense["linear.weight"] @ forward(folder)[-1].mean(dim=0) + dense["linear.bias"])
    assert_close(first_vectors(folder)[-1], expected / expected.norm())

    torch.save(dense, folder / "2_Dense/pytorch_model.bin")
    before = resolved(folder).identity(TEXTS)
    edit_weights(folder / "2_Dense", lambda weights: {name: -value for name, value in weights.items()})
    assert resolved(folder).identity(TEXTS) != before
    (folder / "2_Dense/model.safetensors").unlink()
    with pytest.raises(ModelError, match=r"pickle.*--trust-model-code"):
        first_vectors(folder)
    assert_close(first_vectors(folder, trust=True)[-1], expected / expected.norm())


def test_a_marked_word_keeps_its_tokens_and_gains_the_sentence_vector(own_copy):
    folder = add_sentence_modules(own_copy("bert"), MEAN, more=())
    states = forward(folder)
    expected = torch.stack([*(layer[2] for layer in states), states[-1].mean(dim=0)])
    assert_close(first_vectors(folder, [marked("the [dog]"), *TEXTS]), expected)


@pytest.mark.parametrize(("included", "start"), [(True, 0), (False, 3)])
def test_the_models_default_prompt_comes_first(own_copy, included, start):
    folder = add_sentence_modules(own_copy("bert"), MEAN | {"include_prompt": included}, more=())
    config = {"prompts": {"query": "art: "}, "default_prompt_name": "query", "truncate_dim": 5}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(config))
    assert_close(first_vectors(folder)[-1], forward(folder, "art: the dog")[-1][start:, :5].mean(dim=0))


def test_the_models_own_case_and_length_limit_hold(own_copy):
    folder = add_sentence_modules(own_copy("gpt2"), MEAN, more=())
    (folder / "sentence_bert_config.json").write_text('{"do_lower_case": true, "max_seq_length": 6}')
    assert_close(first_vectors(folder, [Stimulus("dog", "The DOG")])[-1], forward(folder)[-1].mean(dim=0))
    with pytest.raises(InputError, match="truncation"):
        first_vectors(folder, [marked("[a] dog was in the sea of food")])


def test_the_pooling_key_reads_it_as_a_plain_model_and_only_then_reuses_such_vectors(tiny, own_copy):
    folder = add_sentence_modules(own_copy("bert"), MEAN, more=("LayerNorm",))
    with pytest.raises(ModelError, match=r"'LayerNorm'.*Set pooling"):
        resolved(folder)
    assert_close(encode(folder, TEXTS, pooling="target"), encode(tiny("bert"), TEXTS))
    folder = add_sentence_modules(own_copy("gpt2"), MEAN)
    assert resolved(folder, pooling="target").identity(TEXTS)["method"] == "language/1"
    assert resolved(folder).identity(TEXTS)["method"] != "language/1"
