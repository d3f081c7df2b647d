"""Choosing layers by name, pooling them, and the networks of timm and torchvision."""

import http.server
import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from safetensors.torch import save_file

from alignbase.compute.models.listing import list_layers
from alignbase.errors import ModelError
from alignbase.hashing import hash_file
from alignbase.labelled.items import Stimulus
from tests.compute.models.support import assert_close, marked, named_layers, picture, resolved, shown


def inputs_of(folder, pictures):
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    return processor(images=list(map(picture, pictures)), return_tensors="pt").pixel_values


@pytest.mark.parametrize("pooling", [None, "flatten", "2x2"])
@torch.no_grad()
def test_the_blocks_of_a_resnet(tiny, pictures, pooling):
    found = named_layers(tiny("resnet"), shown(pictures), layers="encoder.stages.*.layers.*", pooling=pooling)
    network = transformers.AutoModel.from_pretrained(tiny("resnet"))
    state, names = network.embedder(inputs_of(tiny("resnet"), pictures)), []
    for s, stage in enumerate(network.encoder.stages):
        for b, block in enumerate(stage.layers):
            state, half = block(state), block(state).shape[-1] // 2
            cells = state.unflatten(2, (2, half)).unflatten(4, (2, half)).mean(dim=(3, 5))
            expected = {None: state.mean(dim=(2, 3)), "flatten": state, "2x2": cells}[pooling]
            names.append(f"encoder.stages.{s}.layers.{b}")
            assert_close(found[names[-1]], expected.flatten(1))
    assert list(found) == names


@torch.no_grad()
def test_a_grid_of_patches_leaves_out_the_class_token(tiny, pictures):
    found = named_layers(tiny("vit"), shown(pictures), pooling="2x2")
    network = transformers.AutoModel.from_pretrained(tiny("vit"))
    patches = network(inputs_of(tiny("vit"), pictures), output_hidden_states=True).hidden_states[1][:, 1:]
    cells = patches.reshape(3, 2, 2, 2, 2, 32).mean(dim=(2, 4)).permute(0, 3, 1, 2)
    assert_close(found["block 1"], cells.flatten(1))


@pytest.mark.parametrize(
    ("architecture", "pattern", "kind"),
    [
        ("bert", "encoder.layer.*", "text"),
        ("gpt2", "h.0", "text"),
        ("clip", "*_model.encoder.layers.*", "text"),
        ("clip", "*_model.encoder.layers.*", "image"),
        ("open_clip", "**transformer.resblocks.*", "text"),
        ("open_clip", "**transformer.resblocks.*", "image"),
        ("qwen3_vl", "language_model.layers.0", "image"),
        ("idefics3", "text_model.layers.0", "both"),
        ("visual_bert", "encoder.layer.*", "text"),
    ],
)
def test_a_named_block_equals_its_hidden_state(tiny, pictures, architecture, pattern, kind):
    stimuli = {
        "text": [marked("the [art] was in"), marked("a [dog]")],
        "image": shown(pictures),
        "both": [Stimulus("dog", "dog", image=pictures[0])],
    }[kind]
    options = {"tokenizer": str(tiny("bert"))} if architecture == "visual_bert" else {}
    options |= {"family": "contrastive"} if architecture == "qwen3_vl" else {}
    default = named_layers(tiny(architecture), stimuli, **options)
    chosen = named_layers(tiny(architecture), stimuli, layers=pattern, **options)
    assert next(iter(chosen)).endswith(".0")
    assert_close(next(iter(chosen.values())), default["block 1"])


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("encoder.layers.0", "no layer 'encoder.layers.0'. Near it: 'encoder.layer.0'"),
        ("encoder.layer", r"Near it: 'encoder.layer.\*'"),
        ("intermediate", "Near it: 'encoder.layer.0.intermediate', 'encoder.layer.1.intermediate'"),
        ("encoder.layer.0#2", "not called, or not so often"),
        ("pooler", "'pooler' does not have one state for each token"),
    ],
)
def test_a_wrong_layer_says_why(tiny, pattern, message):
    with pytest.raises(ModelError, match=message):
        named_layers(tiny("bert"), [marked("a [dog]")], layers=["embeddings", pattern])


def test_texts_are_not_flattened(tiny):
    with pytest.raises(ModelError, match="Texts differ in length"):
        resolved(tiny("bert"), pooling="flatten")
    words = [marked("a [dog]")]
    plain, flattened = (resolved(tiny("clip"), pooling=each) for each in (None, "flatten"))
    assert plain.identity(words) == flattened.identity(words)
    assert_close(*(named_layers(tiny("clip"), words, pooling=each)["block 1"] for each in (None, "flatten")))


def test_layers_are_listed_with_their_shapes(tiny):
    rows = list_layers(resolved(tiny("clip")), ["*.encoder.layers.1.mlp.fc1"], trust=False)
    assert [row[:3] for row in rows[1:]] == [
        ("vision_model.encoder.layers.1.mlp.fc1", "Linear", "1 × 17 × 48")
    ]
    assert (rows[0][0], rows[0][4]) == ("text_model.encoder.layers.1.mlp.fc1", "a word")
    names = [row[0] for row in list_layers(resolved("torchvision:resnet18"), ["layer1.0.*"], trust=False)]
    assert [name.removeprefix("layer1.0.") for name in names] == [
        "conv1",
        "bn1",
        "relu",
        "conv2",
        "bn2",
        "relu#2",
    ]


@pytest.mark.parametrize("architecture", ["resnet", "open_clip"])
def test_an_untrained_twin_follows_its_seed_and_needs_no_weights(own_copy, pictures, architecture):
    folder = own_copy(architecture)
    trained = named_layers(folder, shown(pictures))
    next(folder.glob("*.safetensors")).unlink()
    state = torch.get_rng_state()
    one, again, two = (named_layers(folder, shown(pictures), untrained=True, seed=seed) for seed in (1, 1, 2))
    assert torch.equal(state, torch.get_rng_state())
    for name in trained:
        assert np.array_equal(one[name], again[name])
        assert not np.allclose(one[name], two[name]) and not np.allclose(one[name], trained[name])


def test_a_projection_is_seeded_on_record_and_keeps_inner_products(tiny, pictures):
    settings = {"layers": "embeddings", "pooling": "flatten"}
    whole = named_layers(tiny("vit"), shown(pictures), **settings)["embeddings"]
    one, again, two = (
        named_layers(tiny("vit"), shown(pictures), **settings, project=256, seed=seed)["embeddings"]
        for seed in (1, 1, 2)
    )
    assert (whole.shape, one.shape) == ((3, 544), (3, 256))
    assert np.array_equal(one, again) and not np.allclose(one, two)
    assert_close(one @ one.T, whole @ whole.T, tolerance=3 * (2 / 256) ** 0.5)
    model = resolved(tiny("vit"), study_seed=7, project=256)
    assert (model.details["project"], model.details["seed"], model.identity([])["seed"]) == (256, 7, 7)


@torch.no_grad()
def test_a_timm_network_with_its_own_weights_and_channels_last(tmp_path, pictures):
    arguments = {"embed_dim": 8, "depths": [2, 2], "num_heads": [1, 2]}
    network = timm.create_model("swin_tiny_patch4_window7_224", **arguments).eval()
    save_file(network.state_dict(), tmp_path / "swin.safetensors")
    settings = {"weights": str(tmp_path / "swin.safetensors"), "arguments": arguments}
    load = partial(named_layers, "timm:swin_tiny_patch4_window7_224", shown(pictures), **settings)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    pixels = torch.stack([transform(picture(path)) for path in pictures])
    found = load()
    assert list(found)[:3] == ["patch_embed", "layers.0.blocks.0", "layers.0.blocks.1"]
    assert_close(found["norm"], network.forward_features(pixels).mean(dim=(1, 2)))
    assert_close(found["head"], network(pixels))
    with pytest.raises(ModelError, match="cut into windows"):
        load(layers="layers.0.blocks.0.attn", pooling="2x2")
    # Attention sees each picture as 64 windows, which must not pass for pictures.
    block, seen = network.layers[0].blocks[0], []
    block.attn.register_forward_hook(lambda *call: seen.append(call[2]))
    network(pixels)
    assert_close(
        load(layers="layers.0.blocks.0.attn")["layers.0.blocks.0.attn"], seen[0].reshape(3, -1, 8).mean(1)
    )


@torch.no_grad()
def test_torchvision_weights_are_downloaded_and_bring_their_preprocessing(tmp_path, pictures, monkeypatch):
    weights, network = (
        torchvision.models.SqueezeNet1_1_Weights.DEFAULT,
        torchvision.models.squeezenet1_1().eval(),
    )
    torch.save(network.state_dict(), tmp_path / "weights")
    file = (tmp_path / "weights").rename(tmp_path / f"net-{hash_file(tmp_path / 'weights')[:8]}.pth")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            address = f"http://127.0.0.1:{server.server_port}"
            monkeypatch.setattr(weights, "_value_", replace(weights.value, url=f"{address}/none-00.pth"))
            with pytest.raises(ModelError, match=r"could not be downloaded .* under `weights`"):
                named_layers("torchvision:squeezenet1_1", shown(pictures))
            monkeypatch.setattr(weights, "_value_", replace(weights.value, url=f"{address}/{file.name}"))
            found = named_layers("torchvision:squeezenet1_1", shown(pictures), pooling="flatten")
        finally:
            server.shutdown()
    model = resolved("torchvision:squeezenet1_1")
    assert (model.id, model.revision) == ("torchvision:squeezenet1_1/IMAGENET1K_V1", file.name)
    assert model.download_bytes() == 0
    pixels = torch.stack([weights.transforms()(picture(path)) for path in pictures])
    # The ReLU that follows works in place.
    assert_close(found["features.0"], network.features[0](pixels).flatten(1))
    assert found["features.0"].min() < 0
    assert_close(found["classifier.3"], network(pixels))


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("timm:resnet5O", {}, "timm has no network 'resnet5O'. Near it: .*'resnet50'"),
        ("timm:resnet50.mine", {}, "no weights 'mine' for resnet50. It has .*'a1_in1k'"),
        ("torchvision:alexnett", {}, "Near it: 'alexnet'"),
        ("torchvision:alexnet/V9", {}, "It has 'IMAGENET1K_V1'"),
        ("torchvision:alexnet", {"arguments": {"num_classes": 3}}, "needs `weights` of your own"),
        ("torchvision:alexnet", {"quantize": "nf4"}, "has no use for 'quantize'"),
        ("torchvision:alexnet", {"family": "language"}, "is 'vision', not 'language'"),
        ("pixels", {"layers": "a"}, "has no use for 'layers'"),
    ],
)
def test_wrong_names_and_idle_settings(name, settings, message):
    with pytest.raises(ModelError, match=message):
        resolved(name, **settings)


@torch.no_grad()
def test_a_local_copy_of_googlenet_gets_the_input_that_its_weights_were_trained_on(tmp_path, pictures):
    network = torchvision.models.googlenet(transform_input=True, init_weights=False).eval()
    torch.save(network.state_dict(), tmp_path / "net.pth")
    found = named_layers(
        "torchvision:googlenet", shown(pictures[:1]), weights=str(tmp_path / "net.pth"), layers="conv1"
    )
    pixels = torchvision.models.GoogLeNet_Weights.DEFAULT.transforms()(picture(pictures[0]))[None]
    assert_close(found["conv1"], network.conv1(network._transform_input(pixels)).mean(dim=(2, 3)))
