import json

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from alignbase.compute.models.text import TOKENS_PER_BATCH, length_batches
from alignbase.errors import InputError
from alignbase.labelled.items import Stimulus
from tests.compute.models.support import (
    assert_close,
    edit_json,
    encode,
    marked,
    mean_states,
    opened,
    positions_of,
    resolved,
    vectors,
)

LANGUAGE = ["bert", "gpt2", "llama", "mistral", "t5"]
SHORT = marked("the [dog] is")
LONG = marked("the party was in the sea and the [art] of a dog is to the user a sea of food and more")

# The target first, before a comma, in pieces, and beside a word that holds it.
CASES = ["[art] is food", "the [art], and a dog", "the [seafood] is", "the party [art] is"]
OWN_TOKENS = {
    "bert": [["art"], ["art"], ["sea", "##food"], ["art"]],
    "gpt2": [["a", "r", "t"], ["Ġart"], ["Ġsea", "f", "o", "o", "d"], ["Ġart"]],
    "llama": [["a", "r", "t"], ["Ġart"], ["Ġsea", "f", "o", "o", "d"], ["Ġart"]],
    "mistral": [["▁art"], ["▁art"], ["▁sea", "f", "o", "o", "d"], ["▁art"]],
    "t5": [["▁art"], ["▁art"], ["▁sea", "f", "o", "o", "d"], ["▁art"]],
}


def forward(folder, text):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    network = transformers.AutoModel.from_pretrained(folder)
    network = network.encoder if network.config.is_encoder_decoder else network
    inputs = tokenizer(text, return_tensors="pt")
    return tokenizer, inputs.input_ids, network(**inputs, output_hidden_states=True).hidden_states


@pytest.mark.parametrize("architecture", LANGUAGE)
def test_target_words_equal_a_manual_forward_pass(tiny, architecture):
    stimuli = [marked(case) for case in CASES]
    ours = encode(tiny(architecture), stimuli)
    for row, (stimulus, pieces) in enumerate(zip(stimuli, OWN_TOKENS[architecture], strict=True)):
        tokenizer, ids, states = forward(tiny(architecture), stimulus.text)
        assert_close(ours[:, row], mean_states(states, positions_of(tokenizer, ids, pieces)))


@pytest.mark.parametrize(
    ("text", "settings", "read", "first"),
    [
        ("dog", {}, " dog", 0),
        ("sea food", {}, " sea food", 0),
        ("dog", {"prompt": " {text}"}, " dog", 0),
        ("dog", {"prompt": "a {text}"}, "a dog", 1),
        ("dog", {"prompt": ":{text}"}, ":dog", 1),
        ("dog", {"leading_space": False}, "dog", 0),
        ("the dog is food", {}, "the dog is food", 0),
        ("the dog.", {}, "the dog.", 0),
        ("猫", {}, "猫", 0),
    ],
)
def test_a_lone_word_gets_one_leading_space(tiny, text, settings, read, first):
    _, _, states = forward(tiny("gpt2"), read)
    ours = encode(tiny("gpt2"), [Stimulus("item", text)], **settings)
    assert_close(ours[:, 0], mean_states(states, slice(first, None)))


@pytest.mark.parametrize("architecture", [*LANGUAGE, "idefics3", "clip", "siglip2"])
def test_only_inputs_that_get_a_space_have_it_in_their_key(tiny, architecture):
    model = resolved(tiny(architecture))
    is_spaced = "leading_space" in model.identity([Stimulus("dog", "dog")])
    assert is_spaced == (architecture in ("gpt2", "llama", "idefics3"))
    assert "leading_space" not in model.identity([SHORT, marked("[art] is")])


def test_a_tokenizer_of_merges_alone_gets_the_space(tiny, own_copy):
    folder = own_copy("gpt2")
    transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer.model.save(str(folder))
    (folder / "tokenizer.json").unlink()
    _, _, states = forward(tiny("gpt2"), " dog")
    assert_close(encode(folder, [Stimulus("dog", "dog")])[:, 0], mean_states(states, [0]))


@pytest.mark.parametrize(("kind", "read"), [("GemmaTokenizer", " dog"), ("LlamaTokenizer", "dog")])
def test_a_sentencepiece_file_alone_gets_the_space_if_it_needs_one(own_copy, kind, read):
    sentencepiece = pytest.importorskip("sentencepiece")
    folder = own_copy("llama")
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": kind}))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a dog and the food of the dog"] * 9),
        model_prefix=folder / "tokenizer",
        model_type="bpe",
        vocab_size=30,
        add_dummy_prefix=kind == "LlamaTokenizer",
        minloglevel=2,
    )
    tokenizer, ids, states = forward(folder, read)
    expected = mean_states(states, positions_of(tokenizer, ids, ["▁dog"]))
    assert_close(encode(folder, [Stimulus("dog", "dog")])[:, 0], expected)
    assert resolved(folder).adds_space == (read == " dog")


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("architecture", LANGUAGE)
def test_a_sentence_is_the_same_alone_and_batched(own_copy, architecture, side):
    folder = own_copy(architecture)  # the decoders among them have no pad token
    edit_json(folder / "tokenizer_config.json", padding_side=side)
    with opened(folder) as encoder:
        together = vectors(encoder, [LONG, SHORT])
        assert_close(together[:, :1], vectors(encoder, [LONG]))
        assert_close(together[:, 1:], vectors(encoder, [SHORT]))


def test_items_are_averaged_in_first_seen_order(tiny):
    texts = ["the [dog] is", "[art] is", "a [dog]", "in the [sea]", "[dog] food"]
    items = ["dog", "art", "Dog ", "sea", "dog"]
    counted = []
    with opened(tiny("bert"), batch_size=2) as encoder:
        single = vectors(encoder, [marked(text) for text in texts])
        result = encoder.encode(list(map(marked, texts, items)), counted.append)
    assert result.items == ("dog", "art", "sea")
    assert result.names == ("embeddings", "block 1", "block 2")
    assert (sum(counted), max(counted)) == (5, 2)
    assert result.values[0].dtype == np.float32
    assert_close(np.stack(result.values)[:, 0], single[:, [0, 2, 4]].mean(axis=1))
    assert_close(np.stack(result.values)[:, 1:], single[:, [1, 3]])


@pytest.mark.parametrize("architecture", ["bert", "mistral"])
@pytest.mark.parametrize(("pooling", "positions"), [("all", slice(None)), ("first", [0]), ("last", [-1])])
def test_other_poolings(tiny, architecture, pooling, positions):
    _, _, states = forward(tiny(architecture), SHORT.text)
    ours = encode(tiny(architecture), [SHORT, LONG], pooling=pooling)
    assert_close(ours[:, 0], mean_states(states, positions))


def test_a_lone_word_can_be_pooled_differently_from_sentences(tiny):
    stimuli = [Stimulus("bare", "dog"), Stimulus("spanned", "dog", (0, 3)), SHORT]
    default = encode(tiny("bert"), stimuli)
    paper = encode(tiny("bert"), stimuli, lone_word_pooling="all")
    _, _, states = forward(tiny("bert"), "dog")
    for row in (0, 1):
        assert_close(default[:, row], mean_states(states, [1]))
        assert_close(paper[:, row], mean_states(states, [0, 1, 2]))
    assert_close(paper[:, 2], default[:, 2])


def test_a_prompt_surrounds_the_text_and_is_not_pooled(tiny):
    prompted = encode(tiny("gpt2"), [Stimulus("dog", "dog")], prompt="a {thing}: the {text} is")
    assert_close(prompted, encode(tiny("gpt2"), [marked("a {thing}: the [dog] is")]))


def test_a_span_that_includes_spaces_takes_no_neighbour(tiny):
    ours = encode(tiny("gpt2"), [marked("the[ dog ]is"), SHORT])
    assert_close(ours[:, 0], ours[:, 1])


@pytest.mark.parametrize(
    ("stimulus", "cause"),
    [
        (Stimulus("odd", "the  dog", (3, 5)), "no token"),
        (Stimulus("odd", ""), "no token"),
        (Stimulus("odd", "the \u200b dog", (4, 5)), "no token"),
        (Stimulus("odd", "the 犬", (4, 5)), "no token"),
        (Stimulus("odd", "dog", (2, 9)), "outside"),
        (Stimulus("odd", "a [SEP] dog", (8, 11)), "control token"),
        (marked("the " * 510 + "[dog]", "odd"), "truncation"),
        (marked("the " * 509 + "[seafood]", "odd"), "truncation"),
        (Stimulus("odd", "the " * 600), "truncation"),
        (Stimulus("odd"), "cannot read"),
    ],
)
def test_a_bad_stimulus_is_named(tiny, stimulus, cause):
    with pytest.raises(InputError, match=f"'odd'.*{cause}"):
        encode(tiny("bert"), [SHORT, stimulus])


@pytest.mark.parametrize("pooling", ["target", "all", "last"])
@pytest.mark.parametrize("architecture", ["t5", "bert"])
def test_a_word_mark_or_punctuation_does_not_make_a_word_known(tiny, architecture, pooling):
    with opened(tiny(architecture), pooling=pooling) as encoder:
        for text in ("[茶壶]", "the [茶壶] is", "[茶壶 灯笼]", "[茶壶!]"):
            with pytest.raises(InputError, match=r"'odd'.*no token"):
                vectors(encoder, [SHORT, marked(text, "odd")])
        assert vectors(encoder, [marked("the [dog] is 茶壶"), marked("a [!]")]).shape == (3, 2, 32)


@pytest.mark.parametrize("architecture", ["align", "siglip"])
def test_a_prompt_does_not_hide_an_unknown_word_beside_a_picture(tiny, pictures, architecture):
    with pytest.raises(InputError, match=r"'odd'.*no token"):
        encode(tiny(architecture), [Stimulus("odd", "茶壶", image=pictures[0])], prompt="a {text}")


@pytest.mark.parametrize(
    ("architecture", "word", "kept"),
    [
        ("t5", "café", True),
        ("t5", "茶壶", False),
        ("bert", "茶壶", True),
        ("bert", "茶壶!", False),
        ("gpt2", "茶壶!", True),
        ("mistral", "茶壶!", True),
    ],
)
def test_stored_vectors_are_kept_unless_an_unknown_word_could_be_among_them(tiny, architecture, word, kept):
    model = resolved(tiny(architecture))
    released = {"method": "language/1", "revision": model.revision, "dtype": "float32", "pooling": "target"}
    assert (model.identity([SHORT, Stimulus(word, word)]) == released) == kept


def test_text_past_the_limit_is_cut_when_the_target_is_not(tiny):
    fits = "the " * 509 + "[dog]"
    ours = encode(tiny("bert"), [marked(fits + " and more"), marked(fits)])
    assert_close(ours[:, 0], ours[:, 1])


def test_dropout_is_off(tiny):
    assert transformers.AutoConfig.from_pretrained(tiny("bert")).hidden_dropout_prob > 0
    assert np.array_equal(encode(tiny("bert"), [LONG]), encode(tiny("bert"), [LONG]))


def test_a_decoder_skips_what_follows_the_target(tiny):
    widths = []
    with opened(tiny("gpt2")) as encoder:
        encoder.network.wte.register_forward_hook(lambda _, inputs, __: widths.append(inputs[0].shape[1]))
        vectors(encoder, [marked("[a] " + "dog " * 50)])
    assert widths[-1] == 1


def test_a_decoder_made_two_way_sees_what_follows(own_copy):
    folder = own_copy("llama")
    edit_json(folder / "config.json", is_causal=False)
    ours = encode(folder, [marked("the [dog] is"), marked("the [dog] was in the sea")])
    tokenizer, ids, states = forward(folder, "the dog is")
    assert_close(ours[:, 0], mean_states(states, positions_of(tokenizer, ids, ["Ġdog"])))
    assert not np.allclose(ours[-1, 0], ours[-1, 1], atol=1e-3)


def test_precision_is_float32_whatever_the_checkpoint_has(own_copy):
    folder = own_copy("llama")
    transformers.AutoModel.from_pretrained(folder, dtype=torch.bfloat16).save_pretrained(folder)
    with opened(folder) as encoder:
        assert encoder.network.dtype == torch.float32
        exact = vectors(encoder, [LONG])
    rough = encode(folder, [LONG], dtype="bfloat16")
    assert rough.dtype == np.float32
    assert not np.array_equal(rough, exact)
    assert_close(rough, exact, tolerance=0.05)


@given(st.lists(st.integers(1, 1500), max_size=300), st.booleans())
def test_batches_hold_every_text_once_within_the_token_budget(lengths, mixed):
    batches = list(length_batches(lengths, None, mixed=mixed))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        sizes = [lengths[index] for index in batch]
        assert len(batch) == 1 or max(sizes) * len(batch) <= TOKENS_PER_BATCH
        assert mixed or len(set(sizes)) == 1
