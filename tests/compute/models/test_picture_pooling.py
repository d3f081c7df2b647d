"""A picture's vector is pooled over positions, wherever a layer keeps its features."""

import numpy as np
import pytest
import timm
import torch
import transformers
from torch import nn

from alignbase.compute.models import load, resolve_model
from alignbase.errors import ModelError
from alignbase.ingest.study.model_settings import FROM_PYTHON, ModelSettings
from tests.compute.models.support import assert_close, edit_json, named_layers, picture, resolved, shown

SIDE = 8


class Step(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, states):
        return self.function(states)


def prepare(image):
    return torch.from_numpy(np.array(image.resize((SIDE, SIDE)))).permute(2, 0, 1) / 255


def after_a_convolution(function, pictures, channels=SIDE, **settings):
    """Return the layers of a convolution and `function`, and its maps, whose sizes are equal by default."""
    network = nn.Sequential(nn.Conv2d(3, channels, 1), Step(function))
    found = layers_of(network, pictures, **settings)
    return found, network[0](pixels_of(pictures)).detach()


def pixels_of(pictures):
    return torch.stack([prepare(picture(path)) for path in pictures])


def layers_of(network, pictures, **settings):
    given = ModelSettings(module=FROM_PYTHON, preprocess=FROM_PYTHON, **settings)
    model = resolve_model(
        given, pictures[0].parent, seed=0, objects={"module": network, "preprocess": prepare}
    )
    with load(model, device="cpu") as encoder:
        found = encoder.encode(shown(pictures), lambda count: None)
    return dict(zip(found.names, found.values, strict=True))


def as_tokens(maps):
    return maps.flatten(2).transpose(1, 2)


def with_class_token(maps, is_first=True):
    parts = [maps.new_full((len(maps), 1, maps.shape[1]), 9), as_tokens(maps)]
    return torch.cat(parts if is_first else parts[::-1], dim=1)


def as_windows(maps):
    """Pictures × windows × channels × rows × columns."""
    return maps.unflatten(3, (2, 4)).unflatten(2, (2, 4)).permute(0, 2, 4, 1, 3, 5).flatten(1, 2)


WITH_A_GRID = {
    "channels first": lambda maps: maps + 0,
    "channels last": lambda maps: maps.permute(0, 2, 3, 1).contiguous(),
    "tokens": as_tokens,
    "unfolded": lambda maps: nn.functional.unfold(maps, 1).transpose(1, 2),
    "tokens last": lambda maps: maps.flatten(2),
    "batch second": lambda maps: maps.flatten(2).permute(2, 0, 1),
}
WITHOUT_A_GRID = {
    "windows as pictures": lambda maps: as_windows(maps).flatten(0, 1),
    "windows of tokens": lambda maps: as_windows(maps).flatten(3).transpose(2, 3),
    "five axes": as_windows,
}


@pytest.mark.parametrize("layout", [*WITH_A_GRID, *WITHOUT_A_GRID])
@pytest.mark.parametrize("channels", [SIDE, 5])
def test_the_mean_is_over_positions(pictures, layout, channels):
    found, maps = after_a_convolution((WITH_A_GRID | WITHOUT_A_GRID)[layout], pictures, channels)
    assert_close(found["1"], maps.mean(dim=(2, 3)))


@pytest.mark.parametrize(
    "function", [*WITH_A_GRID.values(), with_class_token, lambda maps: with_class_token(maps, is_first=False)]
)
def test_a_grid_has_the_pictures_cells(pictures, function):
    found, maps = after_a_convolution(function, pictures, pooling="2x2")
    assert_close(found["1"], nn.functional.avg_pool2d(maps, SIDE // 2).flatten(1))


@pytest.mark.parametrize("layout", WITHOUT_A_GRID)
def test_windows_are_not_taken_for_a_grid(pictures, layout):
    with pytest.raises(ModelError, match="'1' is cut into windows"):
        after_a_convolution(WITHOUT_A_GRID[layout], pictures, pooling="2x2", layers="1")
    assert list(after_a_convolution(WITHOUT_A_GRID[layout], pictures, pooling="2x2")[0]) == ["0"]


@pytest.mark.parametrize("kind", ["linear", "convolution"])
@torch.no_grad()
def test_a_branch_that_mixes_tokens_leaves_the_features_where_they_are(pictures, kind):
    weights = torch.randn(SIDE**2, SIDE**2)

    def mixer(maps):
        if kind == "linear":
            return nn.functional.linear(maps.flatten(2), weights).transpose(1, 2) + as_tokens(maps)
        return nn.functional.conv1d(as_tokens(maps), weights[..., None]) + as_tokens(maps)

    found, maps = after_a_convolution(mixer, pictures, channels=SIDE**2)
    assert_close(found["1"], mixer(maps).mean(dim=1))


def test_what_numpy_computed_goes_by_its_shape(pictures):
    found, maps = after_a_convolution(lambda maps: torch.from_numpy(maps.numpy() + 1), pictures, channels=5)
    assert_close(found["1"], maps.mean(dim=(2, 3)) + 1)


def test_a_layer_without_one_axis_of_features_is_left_out_or_refused(pictures):
    def heads(maps):
        return as_tokens(maps).unflatten(2, (2, 4))

    assert list(after_a_convolution(heads, pictures)[0]) == ["0"]
    with pytest.raises(ModelError, match=r'no single axis of features.* pooling = "flatten"'):
        after_a_convolution(heads, pictures, layers="1")
    found, maps = after_a_convolution(heads, pictures, layers="1", pooling="flatten")
    assert_close(found["1"], heads(maps).flatten(1))


def test_the_first_token_must_be_a_class_token(tiny, pictures):
    found, _ = after_a_convolution(with_class_token, pictures, pooling="first")
    assert list(found) == ["1"]
    assert (found["1"] == 9).all()
    for function in (as_tokens, lambda maps: with_class_token(maps, is_first=False)):
        with pytest.raises(ModelError, match="has no class token"):
            after_a_convolution(function, pictures, pooling="first")
    with pytest.raises(ModelError, match="has no class token"):
        named_layers(tiny("siglip"), shown(pictures), pooling="first")


def test_the_blocks_of_nest_have_their_widths(pictures):
    found = named_layers("timm:nest_tiny_jx", shown(pictures[:1]), untrained=True, layers="**encoder.0")
    assert [vectors.shape[1] for vectors in found.values()] == [96, 192, 384]


def test_a_network_for_one_size_is_tried_on_that_size(tmp_path, pictures):
    (tmp_path / "net.py").write_text(
        "from torch.nn import *\n"
        "from torchvision.transforms import ToTensor\n"
        "def make(): return Sequential(Flatten(), Linear(3 * 48 * 48, 2)), ToTensor()"
    )
    module = f"{tmp_path / 'net.py'}:make"
    assert named_layers(None, shown(pictures[:1]), module=module, untrained=True, trust=True)["1"].shape == (
        1,
        2,
    )


def test_a_block_that_is_a_module_dict_is_a_layer(pictures):
    arguments = {"growth_rate": 4, "block_config": [2, 2]}
    found = named_layers("timm:densenet121", shown(pictures[:1]), untrained=True, arguments=arguments)
    assert found["features.denseblock1"].shape == (1, 16)


@torch.no_grad()
def test_hidden_states_without_an_embedding_output_count_from_one(tmp_path, pictures):
    config = transformers.PoolFormerConfig(depths=[1, 1, 1, 1], hidden_sizes=[4, 6, 8, 10])
    network = transformers.PoolFormerModel(config).eval()
    processor = transformers.ViTImageProcessor(size={"height": 64, "width": 64})
    network.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    found = named_layers(tmp_path, shown(pictures[:1]))
    assert list(found) == ["block 1", "block 2", "block 3", "block 4"]
    pixels = processor(picture(pictures[0]), return_tensors="pt").pixel_values
    first_block = network.encoder.block[0][0](network.encoder.patch_embeddings[0](pixels))[0]
    assert_close(found["block 1"], first_block.mean(dim=(2, 3)))


def test_a_timm_repositorys_stem_is_not_its_first_stage(tmp_path, pictures):
    timm.models._hub.save_for_hf(timm.create_model("test_resnet"), tmp_path, safe_serialization=True)
    edit_json(tmp_path / "config.json", model_args={})
    found = named_layers(tmp_path, shown(pictures[:1]))
    assert list(found) == ["stem", "stage 1", "stage 2", "stage 3", "stage 4"]
    layer1 = named_layers(tmp_path, shown(pictures[:1]), layers="timm_model.layer1")
    assert_close(found["stage 1"], layer1["timm_model.layer1"])


def test_only_models_whose_picture_layers_may_have_changed_get_a_new_key(tiny, pictures):
    def is_new(architecture, **settings):
        return "picture_layers" in resolved(tiny(architecture), **settings).identity(shown(pictures))

    assert is_new("open_clip") and is_new("siglip", pooling="first") and is_new("vit", layers="embeddings")
    assert not is_new("siglip") and not is_new("vit", pooling="first")


class ChannelsLast(nn.Module):
    def forward(self, maps):
        return maps.permute(0, 2, 3, 1).contiguous()


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("is_traced", [False, True])
def test_features_are_followed_through_torchscript(pictures, is_traced):
    pixels = pixels_of(pictures)
    plain = nn.Sequential(nn.Conv2d(3, SIDE, 1), nn.ReLU(), ChannelsLast())
    script = torch.jit.trace(plain, pixels) if is_traced else torch.jit.script(plain)
    expected = plain(pixels).mean(dim=(1, 2))
    whole = layers_of(script, pictures)
    assert list(whole) == ["output"]
    assert_close(whole["output"], expected)
    as_a_part = layers_of(nn.Sequential(script, nn.Linear(SIDE, 2)), pictures)
    assert list(as_a_part) == ["0", "1"]
    assert_close(as_a_part["0"], expected)


@pytest.mark.parametrize("equation", ["bcn,dc->bnd", "...cn,dc->...nd"])
def test_einsum_with_weights_writes_new_features(pictures, equation):
    weight = torch.arange(5.0 * SIDE**2).reshape(5, -1).sin()
    found, maps = after_a_convolution(
        lambda maps: torch.einsum(equation, maps.flatten(2), weight), pictures, channels=SIDE**2
    )
    assert_close(found["1"], maps.mean(dim=(2, 3)) @ weight.T, tolerance=1e-4)
