import copy

import numpy as np
import open_clip
import pytest
import torch
import transformers
from torch.nn.functional import normalize

from alignbase.compute.models import openclip_tags
from alignbase.errors import InputError, ModelError
from alignbase.labelled.items import Stimulus
from tests.compute.models.support import (
    assert_close,
    encode,
    layers,
    marked,
    mean_states,
    opened,
    picture,
    positions_of,
    vectors,
)
from tests.tiny_models import OPEN_CLIP_CONFIG

TWO_TOWERS = ["clip", "align", "siglip", "siglip2", "siglip2_naflex", "flava"]
TEXTS = ["Soft", "a very long and rather ornate chair in the sea", "Soft", "hard"]


def parts(folder):
    classes = (transformers.AutoModel, transformers.AutoTokenizer, transformers.AutoImageProcessor)
    return [auto.from_pretrained(folder) for auto in classes]


def text_inputs(architecture, tokenizer, texts):
    if architecture.startswith("siglip"):
        padded = tokenizer([text.lower() for text in texts], padding="max_length", max_length=160)
        return {"input_ids": torch.tensor(padded.input_ids)}
    return tokenizer(texts, padding=True, return_tensors="pt")


def joint_embeddings(folder, architecture, texts, images):
    """Unit vectors for texts and for pictures, as in the model's contrastive loss."""
    network, tokenizer, processor = parts(folder)
    words = text_inputs(architecture, tokenizer, texts)
    pixels = processor(images=images, return_tensors="pt")
    if architecture == "flava":
        text = network.text_projection(network.text_model(**words).last_hidden_state[:, 0])
        image = network.image_projection(network.image_model(**pixels).last_hidden_state[:, 0])
        return normalize(text), normalize(image)
    output = network(**words, **pixels)
    return output.text_embeds, output.image_embeds


def unit(matrix):
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


@pytest.mark.parametrize("architecture", TWO_TOWERS)
def test_joint_embeddings_and_their_sum_equal_the_models_own(tiny, pictures, architecture):
    images = [picture(path) for path in pictures]
    text, image = joint_embeddings(tiny(architecture), architecture, TEXTS, images)
    with opened(tiny(architecture), batch_size=2) as encoder:
        assert_close(unit(encoder.embed_texts(TEXTS)), text)
        assert_close(unit(encoder.embed_images(images)), image)
        assert_close(encoder.embed_texts(["Soft"]), encoder.embed_texts(TEXTS)[:1])
        assert not np.allclose(np.linalg.norm(encoder.embed_texts(TEXTS), axis=1), 1)
        both = [Stimulus(str(row), TEXTS[row], image=path) for row, path in enumerate(pictures)]
        assert_close(vectors(encoder, both), (text[:3] + image)[None])


@pytest.mark.parametrize(
    ("architecture", "pieces"),
    [
        ("clip", ["art</w>"]),
        ("align", ["art"]),
        ("flava", ["art"]),
        ("siglip2", ["▁art"]),
        ("siglip2_naflex", ["▁art"]),
        ("siglip", None),
    ],
)
def test_text_layers_equal_a_manual_forward_pass(tiny, architecture, pieces):
    network, tokenizer, _ = parts(tiny(architecture))
    stimulus = marked("The party, the [Art], and a dog")
    inputs = text_inputs(architecture, tokenizer, [stimulus.text])
    if pieces:
        positions = positions_of(tokenizer, inputs["input_ids"], pieces)
    else:
        positions = list(
            range(len(tokenizer.tokenize("the party the")), len(tokenizer.tokenize("the party the art")))
        )
        assert tokenizer.decode(inputs["input_ids"][0, positions]) == "art"
    states = network.text_model(**inputs, output_hidden_states=True).hidden_states
    ours = encode(tiny(architecture), [stimulus, marked("a [dog] " + "in the sea " * 4)])
    assert_close(ours[:, 0], mean_states(states, positions))


@pytest.mark.parametrize(
    "text",
    [
        "[Art] is",
        "a  party's [art], too",
        "«the» (!) [seafood].",
        "party art [party] art",
        "the ['art'] is",
        "İİ [art] is",
    ],
)
@pytest.mark.parametrize("architecture", ["siglip", "siglip2"])
def test_siglip_finds_the_target_though_it_changes_the_text(tiny, architecture, text):
    stimulus = marked(text)
    with opened(tiny(architecture)) as encoder:
        tokens = encoder.reader.read(stimulus)
        found = encoder.reader.tokenizer.decode([tokens.ids[position] for position in tokens.pooled])
        before = encoder.reader.tokenizer.decode(tokens.ids[: tokens.pooled[0]])
    assert found.strip(" '") == stimulus.text[slice(*stimulus.span)].lower().strip("'")
    assert before.count("art") == stimulus.text[: stimulus.span[0]].count("art")


def test_a_target_that_siglip_drops_is_an_error(tiny):
    with pytest.raises(InputError, match="no token"):
        encode(tiny("siglip"), [marked("the dog [!] is")])


@pytest.mark.parametrize("architecture", TWO_TOWERS)
def test_image_layers_equal_a_manual_forward_pass(tiny, pictures, architecture):
    network, _, processor = parts(tiny(architecture))
    inputs = processor(images=[picture(pictures[1])], return_tensors="pt")
    states = network.get_image_features(**inputs, output_hidden_states=True).hidden_states
    if architecture == "siglip2_naflex":
        real = int(inputs.pixel_attention_mask.sum())
        assert real < states[0].shape[1]
        states = [state[:, :real] for state in states]
    with opened(tiny(architecture)) as encoder:
        *blocks, joint = layers(encoder, [Stimulus(path.name, image=path) for path in pictures])
        assert_close(joint, encoder.embed_images([picture(path) for path in pictures]))
    for ours, state in zip(blocks, states, strict=True):
        assert_close(ours[1], state[0].mean(dim=(1, 2) if architecture == "align" else 0))


def test_kinds_of_stimuli_with_different_layers_cannot_be_mixed(tiny, pictures):
    with pytest.raises(InputError, match=r"'a' and 'b'.*separate inputs"):
        encode(tiny("clip"), [Stimulus("a", "dog"), Stimulus("b", "dog", image=pictures[0])])


@pytest.mark.parametrize("architecture", ["clip", "siglip", "open_clip"])
def test_a_text_too_long_for_the_joint_space_is_refused(tiny, architecture):
    with opened(tiny(architecture)) as encoder, pytest.raises(InputError, match="truncation"):
        encoder.embed_texts(["dog " * 200])


def test_other_families_have_no_joint_space(tiny):
    with opened(tiny("bert")) as encoder, pytest.raises(ModelError, match="contrastive"):
        encoder.embed_texts(["dog"])


def test_qwen_embeds_the_last_token_of_its_conversation(tiny, pictures):
    network = transformers.AutoModel.from_pretrained(tiny("qwen3_vl"))
    processor = transformers.AutoProcessor.from_pretrained(tiny("qwen3_vl"))

    def forward(content, **images):
        text = (
            "<|im_start|>system\nRepresent the user's input.<|im_end|>\n"
            f"<|im_start|>user\n{content}<|im_end|>\n<|im_start|>assistant\n"
        )
        inputs = processor(text=[text], **images, return_tensors="pt")
        return inputs.input_ids, network(**inputs, output_hidden_states=True)

    image = picture(pictures[1]).resize((128, 96))
    _, seen = forward("<|vision_start|><|image_pad|><|vision_end|>", images=[image], do_resize=False)
    ids, read = forward("a dog")
    with opened("Qwen", weights=str(tiny("qwen3_vl"))) as encoder:
        assert_close(encoder.embed_images([picture(pictures[0]), image])[1], seen.last_hidden_state[0, -1])
        assert_close(encoder.embed_texts([TEXTS[1], "a dog"])[1], read.last_hidden_state[0, -1])
        expected = mean_states(read.hidden_states, positions_of(processor.tokenizer, ids, ["Ġdog"]))
        assert_close(vectors(encoder, [marked("a [dog]")])[:, 0], expected)
        image_layers = vectors(encoder, [Stimulus(path.name, image=path) for path in pictures])
        assert not np.allclose(image_layers[0, 0], image_layers[0, 1], atol=1e-3)


@pytest.mark.parametrize(("typed", "sent"), [(" Find the shape ", "Find the shape."), ("Which?", "Which?")])
def test_qwens_instruction_ends_in_punctuation(tiny, typed, sent):
    with opened("Qwen", weights=str(tiny("qwen3_vl")), instruction=typed) as encoder:
        text = encoder.processor.tokenizer.decode(encoder.whole_text_ids("a dog"))
        assert text.startswith(f"<|im_start|>system\n{sent}<|im_end|>")
        assert encoder.model.identity(None)["instruction"] == sent


def test_open_clip_equals_its_own_forward_pass(tiny, pictures):
    name = f"local-dir:{tiny('open_clip')}"
    network, _, transform = open_clip.create_model_and_transforms(name)
    tokenizer = open_clip.get_tokenizer(name)
    images = [picture(path) for path in pictures]
    pixels = torch.stack([transform(image) for image in images])
    stimulus = marked("The party's [Argumentatively], art")
    ids = tokenizer([stimulus.text])
    assert [tokenizer.decoder[token] for token in ids[0, 4:7].tolist()] == ["argu", "ment", "atively</w>"]
    blocks = network.eval().forward_intermediates(text=ids)["text_intermediates"]
    states = [network.token_embedding(ids) + network.positional_embedding, *blocks]
    seen = network.visual.forward_intermediates(pixels, output_fmt="NLC", output_extra_tokens=True)
    with opened(tiny("open_clip")) as encoder:
        assert_close(encoder.embed_images(images), network.encode_image(pixels))
        assert_close(encoder.embed_texts(TEXTS), network.encode_text(tokenizer(TEXTS)))
        assert_close(vectors(encoder, [stimulus])[:, 0], mean_states(states, [4, 5, 6]))
    with opened(tiny("open_clip"), pooling="first") as encoder:
        ours = layers(encoder, [Stimulus(path.name, image=path) for path in pictures])
    assert len(ours) == 4
    assert_close(ours[2], seen["image_intermediates_prefix"][1][:, 0])


@pytest.mark.parametrize(("tag", "quick_gelu"), [("openai", True), ("laion2b_s34b_b79k", False)])
def test_open_clip_weights_get_the_activation_they_were_trained_with(tiny, monkeypatch, tag, quick_gelu):
    monkeypatch.setattr(open_clip.factory, "get_model_config", lambda name: copy.deepcopy(OPEN_CLIP_CONFIG))
    ids = open_clip.tokenize(TEXTS)
    expected = {}
    for quick in (True, False):
        network = open_clip.create_model(f"local-dir:{tiny('open_clip')}", force_quick_gelu=quick)
        expected[quick] = network.eval().encode_text(ids).detach().numpy()
    with opened(f"open_clip:ViT-B-32/{tag}", weights=str(tiny("open_clip"))) as encoder:
        ours = encoder.embed_texts(TEXTS)
    assert_close(ours, expected[quick_gelu])
    assert not np.allclose(ours, expected[not quick_gelu], atol=1e-3)


def test_open_clip_weights_get_their_own_preprocessing(tiny, monkeypatch):
    monkeypatch.setattr(open_clip.factory, "get_model_config", lambda name: copy.deepcopy(OPEN_CLIP_CONFIG))
    with opened("open_clip:ViT-L-14/laion2b_s32b_b82k", weights=str(tiny("open_clip"))) as encoder:
        assert list(encoder.transform.transforms[-1].mean) == [0.5, 0.5, 0.5]


def test_open_clip_names_lead_to_its_own_repositories():
    _, repository = openclip_tags.look_up("open_clip:ViT-B-32/openai")
    assert f"{repository}/" == open_clip.get_pretrained_cfg("ViT-B-32", "openai")["hf_hub"]
    with pytest.raises(ModelError, match="laion2b_s34b_b79k"):
        openclip_tags.look_up("open_clip:ViT-B-32/opnai")
    with pytest.raises(ModelError, match="ViT-L-14"):
        openclip_tags.look_up("open_clip:ViT-Z/openai")
