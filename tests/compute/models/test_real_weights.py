import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image

from alignbase.labelled.items import Stimulus
from tests.compute.models.support import (
    assert_close,
    marked,
    mean_states,
    named_layers,
    opened,
    picture,
    positions_of,
    shown,
    vectors,
)

pytestmark = [pytest.mark.slow, pytest.mark.real_weights]
SENTENCES = ["[Art] is long.", "The party's [art], again.", "She spoke [argumentatively] to him."]


@pytest.fixture
def colours(tmp_path):
    paths = [tmp_path / "red.png", tmp_path / "blue.png"]
    for path in paths:
        Image.new("RGB", (300, 200), path.stem).save(path)
    return paths


def assert_targets_are_found(reader):
    for stimulus in map(marked, SENTENCES):
        tokens = reader.read(stimulus)
        found = reader.tokenizer.decode([tokens.ids[position] for position in tokens.pooled])
        assert found.strip().lower() == stimulus.text[slice(*stimulus.span)].lower()


@pytest.mark.parametrize(
    ("model_id", "piece"), [("google-bert/bert-base-uncased", "art"), ("openai-community/gpt2", "Ġart")]
)
def test_language_models(model_id, piece):
    stimuli = [marked(sentence) for sentence in SENTENCES]
    with opened(model_id) as encoder:
        assert_targets_are_found(encoder.reader)
        ours = vectors(encoder, stimuli)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_id)
    inputs = tokenizer(stimuli[1].text, return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(model_id)(
        **inputs, output_hidden_states=True
    ).hidden_states
    assert len(states) == 13
    assert_close(ours[:, 1], mean_states(states, positions_of(tokenizer, inputs.input_ids, [piece])))


@pytest.mark.parametrize("model_id", ["google/siglip-base-patch16-224", "google/siglip2-base-patch16-224"])
@torch.no_grad()
def test_siglip(model_id, colours):
    texts, images = ["A RED square", "a blue square"], [picture(path) for path in colours]
    with opened(model_id) as encoder:
        assert_targets_are_found(encoder.reader)
        words = encoder.embed_texts(texts)
        ours = vectors(encoder, [Stimulus(path.stem, texts[0], image=path) for path in colours])[0]
        inputs = transformers.AutoProcessor.from_pretrained(model_id)(
            text=[text.lower() for text in texts],
            images=images,
            padding="max_length",
            max_length=64,
            return_tensors="pt",
        )
    output = transformers.AutoModel.from_pretrained(model_id)(**inputs)
    assert_close(words / np.linalg.norm(words, axis=1, keepdims=True), output.text_embeds)
    assert_close(ours, output.image_embeds + output.text_embeds[0])
    assert output.logits_per_image.argmax(dim=1).tolist() == [0, 1]
    assert np.linalg.norm(ours[0] - ours[1]) > 0.1


@torch.no_grad()
def test_smolvlm(colours):
    model_id = "HuggingFaceTB/SmolVLM-256M-Instruct"
    with opened(model_id, image_splitting=False) as encoder:
        assert_targets_are_found(encoder.reader)
        ours = vectors(encoder, [Stimulus(path.stem, "colour", image=path) for path in colours])
        processor = transformers.AutoProcessor.from_pretrained(model_id, do_image_splitting=False)
        inputs = processor(
            text="<|im_start|>User:<image> colour", images=picture(colours[0]), return_tensors="pt"
        )
    network = transformers.AutoModel.from_pretrained(model_id, dtype=torch.float32)
    states = network(**inputs, output_hidden_states=True).hidden_states
    positions = positions_of(processor.tokenizer, inputs.input_ids, processor.tokenizer.tokenize(" colour"))
    assert_close(ours[:, 0], mean_states(states, positions), tolerance=1e-4)
    assert np.array_equal(ours[0, 0], ours[0, 1])
    assert np.linalg.norm(ours[-1, 0] - ours[-1, 1]) > 0.05 * np.linalg.norm(ours[-1, 0])


@torch.no_grad()
def test_the_blocks_of_resnet_50(pictures):
    model_id = "microsoft/resnet-50"
    found = named_layers(model_id, shown(pictures[:2]), layers="encoder.stages.*.layers.*", pooling="flatten")
    network = transformers.AutoModel.from_pretrained(model_id)
    processor = transformers.AutoImageProcessor.from_pretrained(model_id)
    state = network.embedder(processor(list(map(picture, pictures[:2])), return_tensors="pt").pixel_values)
    blocks = [block for stage in network.encoder.stages for block in stage.layers]
    assert len(blocks) == 16
    for ours, block in zip(found.values(), blocks, strict=True):
        assert_close(ours, (state := block(state)).flatten(1), 1e-4)


@torch.no_grad()
def test_a_timm_network(pictures):
    found = named_layers("timm:resnet18", shown(pictures))
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    pixels = torch.stack([transform(picture(path)) for path in pictures])
    assert list(found)[3:6] == ["maxpool", "layer1.0", "layer1.1"]
    assert_close(found["layer4.1"], network.forward_features(pixels).mean(dim=(2, 3)), 1e-4)
    assert_close(found["fc"], network(pixels), 1e-4)
