import numpy as np
import pytest
import torch
import transformers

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
    resolved,
    vectors,
)
from tests.tiny_models import write_regions

HEADER = "<|start_header_id|>user<|end_header_id|>\n\n"
FULL_PRECISION = {"dtype": "float32", "quantize": "none"}


@pytest.mark.parametrize("architecture", ["vit", "dinov2", "resnet"])
def test_vision_models_equal_a_manual_forward_pass(tiny, pictures, architecture):
    network = transformers.AutoModel.from_pretrained(tiny(architecture))
    processor = transformers.AutoImageProcessor.from_pretrained(tiny(architecture))
    with opened(tiny(architecture), batch_size=2) as encoder:
        ours = layers(encoder, [Stimulus(path.name, image=path) for path in pictures])
    for row, path in enumerate(pictures):
        states = network(
            **processor(picture(path), return_tensors="pt"), output_hidden_states=True
        ).hidden_states
        for layer, state in zip(ours, states, strict=True):
            assert_close(layer[row], state[0].mean(dim=(1, 2) if architecture == "resnet" else 0))


def test_the_first_class_token_is_exactly_constant(tiny, pictures):
    stimuli = [Stimulus(item, image=pictures[number % 3]) for number, item in enumerate("aaaaaaab")]
    ours = encode(tiny("vit"), stimuli, pooling="first")
    assert np.array_equal(ours[0, 0], ours[0, 1])
    assert not np.allclose(ours[1, 0], ours[1, 1])


def test_a_masked_autoencoder_sees_the_whole_picture(tiny, pictures, tmp_path):
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    transformers.ViTMAEModel(transformers.ViTMAEConfig(**sizes, image_size=32, patch_size=8)).save_pretrained(
        tmp_path
    )
    transformers.AutoImageProcessor.from_pretrained(tiny("vit")).save_pretrained(tmp_path)
    stimuli = [Stimulus("a", image=pictures[0])]
    assert np.array_equal(encode(tmp_path, stimuli), encode(tmp_path, stimuli))
    assert np.array_equal(
        encode(tmp_path, stimuli, pooling="last"), encode(tmp_path, stimuli, pooling="last")
    )


def test_an_unreadable_picture_names_its_item(tiny, tmp_path):
    (tmp_path / "broken.png").write_text("not a picture")
    with pytest.raises(InputError, match=r"'cat'.*broken\.png"):
        encode(tiny("vit"), [Stimulus("cat", image=tmp_path / "broken.png")])


def generative_forward(folder, text, path, pieces, **options):
    network = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    processor = transformers.AutoProcessor.from_pretrained(folder, **options)
    inputs = processor(text=text, images=picture(path) if path else None, return_tensors="pt")
    states = network(**inputs, output_hidden_states=True).hidden_states
    return mean_states(states, positions_of(processor.tokenizer, inputs.input_ids, pieces))


@pytest.mark.parametrize(
    ("architecture", "prompt", "space"),
    [
        ("idefics2", "<image>\n{}", "▁"),
        ("idefics3", "<|im_start|>user\n<image>{}<|im_end|>\n", "Ġ"),
        ("llava_next", "<image>\n{}", "Ġ"),
        ("qwen3_vl", "<|im_start|>user\n<|vision_start|><|image_pad|><|vision_end|>{}<|im_end|>\n", "Ġ"),
    ],
)
def test_generative_models_find_the_word_after_the_picture(tiny, pictures, architecture, prompt, space):
    shown = [*pictures, None]
    stimuli = [marked("the party [seafood], art", str(path), path) for path in shown]
    ours = encode(tiny(architecture), stimuli)
    for row, path in enumerate(shown):
        text = prompt.format(stimuli[0].text) if path else stimuli[0].text
        pieces = [f"{space}sea", "f", "o", "o", "d"]
        assert_close(ours[:, row], generative_forward(tiny(architecture), text, path, pieces))
    assert not np.allclose(ours[-1, 0], ours[-1, 1], atol=1e-3)


def test_the_papers_idefics2_has_the_word_before_the_picture(tiny, pictures):
    stimuli = [Stimulus(path.name, "dog", image=path) for path in pictures[:2]]
    ours = encode("IDEFICS2", stimuli, weights=str(tiny("idefics2")), **FULL_PRECISION)
    expected = generative_forward(
        tiny("idefics2"), "dog<image>", pictures[0], ["▁dog"], do_image_splitting=False
    )
    assert_close(ours[:, 0], expected)
    assert_close(ours[:, 1], expected)


@pytest.mark.parametrize("splitting", [True, False])
def test_a_space_that_the_processor_inserts_does_not_move_the_word(tiny, pictures, splitting):
    stimuli = [Stimulus("dog", "dog", image=pictures[1])]
    ours = encode(tiny("idefics2"), stimuli, image_prompt="{image}{text}", image_splitting=splitting)
    expected = generative_forward(
        tiny("idefics2"), "<image>dog", pictures[1], ["▁dog"], do_image_splitting=splitting
    )
    assert_close(ours[:, 0], expected)


def test_the_papers_llava_has_a_user_header(tiny, pictures):
    folder, pieces = tiny("llava_next"), ["d", "o", "g"]
    stimuli = [Stimulus("seen", "dog", image=pictures[1]), Stimulus("read", "dog")]
    ours = encode("LLaVA", stimuli, weights=str(folder), **FULL_PRECISION)
    assert_close(ours[:, 0], generative_forward(folder, f"{HEADER}<image>\ndog", pictures[1], pieces))
    assert_close(ours[:, 1], generative_forward(folder, f"{HEADER}dog", None, pieces))


def test_an_image_token_in_a_text_is_refused(tiny, pictures):
    with pytest.raises(InputError, match="control token"):
        encode(tiny("idefics3"), [marked("an <image> of a [dog]", image=pictures[0])])


def region_forward(folder, text, features=None, boxes=None, positions=None):
    network = transformers.AutoModel.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer(text, return_tensors="pt")
    features, boxes = (None if array is None else torch.tensor(array)[None] for array in (features, boxes))
    if network.config.model_type == "lxmert":
        output = network(**inputs, visual_feats=features, visual_pos=boxes, output_hidden_states=True)
        states = output.language_hidden_states
    else:
        states = network(**inputs, visual_embeds=features, output_hidden_states=True).hidden_states
    return mean_states(states, positions or positions_of(tokenizer, inputs.input_ids, ["dog"]))


@pytest.mark.parametrize("suffix", [".npz", ".tsv"])
@pytest.mark.parametrize("architecture", ["lxmert", "visual_bert"])
def test_region_encoders_equal_a_manual_forward_pass(tiny, pictures, tmp_path, architecture, suffix):
    names = [pictures[0].name, pictures[1].stem]
    given = np.load(write_regions(tmp_path / "given.npz", names))
    stimuli = [
        marked("the [dog] is", "first", pictures[0]),
        marked("a [dog] was", "alone"),
        marked("a [dog] is in the sea", "second", pictures[1]),
    ]
    ours = encode(tiny(architecture), stimuli, regions=write_regions(tmp_path / f"regions{suffix}", names))
    for row, entry in enumerate([names[0], "noise" if architecture == "lxmert" else None, names[1]]):
        regions = (given[f"{entry}/features"], given[f"{entry}/boxes"]) if entry else ()
        assert_close(ours[:, row], region_forward(tiny(architecture), stimuli[row].text, *regions))


@pytest.mark.parametrize("architecture", ["lxmert", "visual_bert"])
def test_a_picture_reaches_the_first_layer_only_if_its_regions_are_pooled(
    tiny, pictures, tmp_path, architecture
):
    path = write_regions(tmp_path / "regions.npz", [path.name for path in pictures])
    stimuli = [Stimulus(path.name, "dog", image=path) for path in pictures]
    word, whole = (
        encode(tiny(architecture), stimuli, regions=path, pooling=each) for each in ("target", "all")
    )
    regions = [np.load(path)[f"{pictures[1].name}/{part}"] for part in ("features", "boxes")]
    assert_close(whole[:, 1], region_forward(tiny(architecture), "dog", *regions, positions=slice(None)))
    assert_close(word[0, 0], word[0, 1])
    assert np.allclose(whole[0, 0], whole[0, 1], atol=1e-4) == (architecture == "lxmert")


def test_no_detector_is_used_unless_it_is_named(tiny, pictures):
    word, seen = Stimulus("dog", "dog"), Stimulus("dog", "dog", image=pictures[0])
    assert encode(tiny("visual_bert"), [word]).shape == (3, 1, 32)
    for architecture, stimulus in (("lxmert", word), ("visual_bert", seen)):
        with pytest.raises(ModelError, match=r"Visual Genome.*regions =.*detector ="):
            resolved(tiny(architecture)).identity([stimulus])
        with pytest.raises(ModelError, match="Visual Genome"):
            encode(tiny(architecture), [stimulus])


def test_a_named_detector_is_run_and_recorded(tiny, pictures):
    with opened(tiny("lxmert"), detector=str(tiny("detr"))) as encoder:
        regions = encoder.detector.detect(picture(pictures[1]))
        ours = vectors(encoder, [Stimulus(path.name, "dog", image=path) for path in pictures])
        assert encoder.model.details["detector"] == "detr"
    assert (regions.features.shape, regions.boxes.shape) == ((36, 16), (36, 4))
    assert (regions.boxes[:, :2] <= regions.boxes[:, 2:]).all()
    assert_close(ours[:, 1], region_forward(tiny("lxmert"), "dog", regions.features, regions.boxes))
    assert not np.allclose(ours[-1, 0], ours[-1, 1], atol=1e-4)


def test_lxmerts_noise_picture_follows_the_seed(tiny):
    first, again, other = (
        encode(tiny("lxmert"), [Stimulus("dog", "dog")], detector=str(tiny("detr")), study_seed=seed)
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_features_of_another_size_are_refused(tiny, tmp_path):
    np.savez(tmp_path / "r.npz", **{"noise/features": np.ones((2, 7)), "noise/boxes": np.ones((2, 4))})
    with pytest.raises(ModelError, match=r"7 features.*takes 16"):
        encode(tiny("lxmert"), [Stimulus("dog", "dog")], regions=tmp_path / "r.npz")


def test_a_lone_word_after_a_picture_gets_its_space(tiny, pictures):
    stimuli = [Stimulus("dog", "dog", image=pictures[0])]
    spaced = encode(tiny("idefics3"), stimuli)
    assert_close(spaced, encode(tiny("idefics3"), stimuli, prompt=" {text}"))
    assert not np.allclose(spaced, encode(tiny("idefics3"), stimuli, leading_space=False))
