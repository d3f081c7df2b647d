"""What the methods paragraph says of preprocessing is what the libraries do."""

import pytest
from torchvision.models import ResNet50_Weights

from alignbase.compute.models.library_names import timm_recipe, torchvision_recipe
from alignbase.report.preparation import preparation

PICTURES, TEXTS = {"texts": 0, "pictures": 5}, {"texts": 5, "pictures": 0}
NORMALISED = "normalised (means 0.485, 0.456, 0.406; standard deviations 0.229, 0.224, 0.225)"


def words(shown, family="vision", **details):
    return " | ".join(preparation({"family": family, **details}, shown))


@pytest.mark.parametrize("weights", ResNet50_Weights)
def test_torchvisions_steps_are_those_of_the_weights(weights):
    steps, (recipe, _) = weights.transforms(), torchvision_recipe(f"resnet50/{weights.name}")
    text = words(PICTURES, recipe=recipe)
    assert f"resized to {steps.resize_size[0]} pixels on the shorter side (bilinear)" in text
    assert "central 224 × 224" in text and NORMALISED in text
    is_first = weights is ResNet50_Weights.IMAGENET1K_V1
    assert (text == words(PICTURES, source_sha256="a", preprocess="imagenet")) == is_first


def test_timms_steps_are_those_of_the_tag():
    text = words(PICTURES, recipe=timm_recipe("resnet18.a1_in1k")[0])
    assert "224 × 224 pixels (bicubic, keeping 95%" in text and NORMALISED in text


@pytest.mark.parametrize(
    ("shown", "details", "expected"),
    [
        (TEXTS, {"family": "language"}, ""),
        (PICTURES, {"family": "baseline"}, ""),
        (TEXTS, {"leading_space": True}, "any word shown alone was tokenised with a space before it"),
        (
            TEXTS,
            {"prompt": "a {text}", "image_prompt": "{image}{text}"},
            "each text was set in the prompt “a {text}”",
        ),
        (
            PICTURES,
            {"source_sha256": "a", "preprocess": "net.py:f"},
            "stimuli were prepared by our own function net.py:f",
        ),
        (PICTURES, {"family": "vl-encoder"}, "pictures entered as region features, read from a file"),
        (
            {"texts": 0, "pictures": 0, "sounds": 5, "spans": 5},
            {"source_sha256": "a", "sample_rate": 8000, "context_seconds": 0.5},
            "each sound was mixed to one channel and resampled to 8,000 Hz, and a marked span was heard with "
            "up to 0.5 s on each side",
        ),
    ],
)
def test_only_what_bears_on_the_input_is_said(shown, details, expected):
    assert words(shown, **details) == expected
