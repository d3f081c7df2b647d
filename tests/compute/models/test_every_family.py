"""One small untrained network of every family in timm, torchvision and transformers, against its own account.

That account is timm's `feature_info` and `forward_intermediates`, and the sizes that the modules declare.
"""

from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

import pytest
import timm
import torch
import torchvision
import transformers

from alignbase.compute.models import load
from alignbase.compute.models.state_names import timm_stages
from tests.compute.models.support import assert_close, picture, resolved, shown

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

SIDE = 128
SMALL_IN_TIMM = """
    beit_base_patch16_224 eca_botnext26ts_256 test_byobnet cait_xxs24_224 coat_tiny convit_tiny
    convmixer_768_32 convnext_atto cpubone_nano crossvit_9_240 csatv2 cspresnext50 cspnext_tiny davit_tiny
    deepseek_vit_412m deit_tiny_patch16_224 densenet121 dla46_c dpn68 edgenext_x_small efficientformer_l1
    efficientformerv2_s0 efficientnet_lite0 efficientvim_m1 efficientvit_b0 efficientvit_m0 emo2_1m
    vit_tiny_patch16_dinov3_qkvb fasternet_t0 fastvit_mci0 focalnet_tiny_srf gemma4_vit_167m ghostnet_100
    hardcorenas_b hgnetv2_b0 hiera_tiny_224 sam2_hiera_tiny hrnet_w18_small iformer_t inception_next_atto
    inception_resnet_v2 inception_v3 inception_v4 lcnetv2_small levit_128s lowformer_b0 mambaout_femto
    maxvit_pico_rw_256 poolformer_s12 gmlp_s16_224 mobilenetv3_small_050 mobilenetv5_300m mobilevit_xxs
    mvitv2_tiny naflexvit_base_patch16_parfac_gap nasnetalarge nest_tiny_jx nextvit_small test_nfnet
    pit_ti_224 pnasnet5large pvt_v2_b0 qwen3_vit_88m rdnet_tiny regnetx_002 repghostnet_050 repvit_m1
    res2next50 resnest14d resnet18 resnetv2_18 rexnet_100 selecsls60 sequencer2d_s shvit_s1 skresnet18
    starnet_s1 swiftformer_s swin_tiny_patch4_window7_224 swinv2_tiny_window8_256 swinv2_cr_tiny_ns_224
    tiny_vit_5m_224 tinynext_t tnt_s_legacy_patch16_224 tresnet_m twins_svt_small vgg11 visformer_tiny
    test_vit vit_tiny_r_s16_p8_224 vit_relpos_medium_patch16_rpn_224 samvit_base_patch16 vitamin_small_224
    volo_d1_224 ese_vovnet19b_dw xception41p xcit_nano_12_p8_224 gcvit_xxtiny legacy_seresnet18
    legacy_xception
""".split()  # noqa: SIM905
TWO_BLOCKS = {"beit", "cait", "deepseek_vit", "gemma4_vit", "naflexvit", "qwen3_vit", "tnt", "vitamin"}
TWO_BLOCKS |= {"vision_transformer_relpos", "vision_transformer_sam", "xcit"}
OTHER_ARGUMENTS = {"mobilenetv5": {"channel_multiplier": 0.25}, "vgg": {"mlp_ratio": 0.05}}
OTHER_SIDES = {"crossvit": 240, "deepseek_vit": 126, "efficientformer": 224}
WITHOUT_GRID = {"hiera"}
# Their feature maps are not the first output of the modules that `feature_info` names.
OTHER_OUTPUTS = {"crossvit", "hrnet", "tnt"}
# Their own random weights let a branch or the whole signal fade, though nothing is set to 0.
FAINT_BRANCHES = {"csatv2", "mobilenet_v1", "tinynext", "xception"}

SMALL_IN_TORCHVISION = """
    alexnet convnext_tiny densenet121 efficientnet_b0 googlenet inception_v3 maxvit_t mnasnet0_5
    mobilenet_v2 mobilenet_v3_small regnet_x_400mf resnet18 shufflenet_v2_x0_5 squeezenet1_1 swin_t
    swin_v2_t vgg11 vit_b_32
""".split()  # noqa: SIM905

WITH_EMBEDDINGS = """
    beit bit convnext convnextv2 data2vec-vision deit dinov2 dinov2_with_registers dinov3_vit focalnet
    hgnet_v2 hiera ijepa levit regnet resnet siglip_vision_model swiftformer swin swinv2 vit vit_mae
    vit_msn vitdet yolos
""".split()  # noqa: SIM905
WITHOUT_EMBEDDINGS = """
    cvt glpn mobilenet_v1 mobilenet_v2 mobilevit mobilevitv2 poolformer pvt pvt_v2 segformer
""".split()  # noqa: SIM905


def timm_families():
    """Each family's small network or, for a family that is newer than the list, its first."""
    for family in timm.list_modules():
        names = [name.partition(".")[0] for name in timm.list_models(module=family, pretrained=True)]
        if names:
            yield pytest.param(family, next((name for name in names if name in SMALL_IN_TIMM), names[0]))


@contextmanager
def small_timm_network(family, name, **settings):
    arguments = {"depth": 2} if family in TWO_BLOCKS else OTHER_ARGUMENTS.get(family, {})
    side = OTHER_SIDES.get(family, SIDE)
    if timm.get_pretrained_cfg(name).fixed_input_size:
        arguments = arguments | {"img_size": side}
    model = resolved(f"timm:{name}", untrained=True, arguments=arguments, **settings)
    preprocess = model.recipe["preprocess"] | {"input_size": [3, side, side]}
    model = replace(model, recipe=model.recipe | {"preprocess": preprocess})
    with load(model, device="cpu") as encoder:
        yield encoder


def vectors_by_layer(encoder, path):
    encoder.can_batch = False  # saves four passes
    found = encoder.encode(shown([path]), lambda count: None)
    return dict(zip(found.names, found.values, strict=True))


def check_widths(network, found):
    sizes = ("in_channels", "out_channels", "in_features", "out_features", "num_features")
    declared = [getattr(module, size, None) for module in network.modules() for size in sizes]
    assert {name: x.shape[1] for name, x in found.items() if x.shape[1] not in declared} == {}


def copies(encoder, path):
    """Name the default layers that have parts and weights of their own, yet hardly change their input."""
    inputs = encoder.prepare(picture(path))
    with torch.inference_mode():
        states = encoder.hooks.run(lambda: encoder.forward(inputs))
    found = []
    for (_, before), (name, after) in pairwise(states.items()):
        module = encoder.hooks.modules.get(name.partition("#")[0], encoder.network)
        is_block = list(module.children()) and list(module.parameters())
        if is_block and before.shape == after.shape and (after - before).norm() <= 3e-4 * before.norm():
            found.append(name)
    return found


@pytest.mark.parametrize(("family", "name"), list(timm_families()))
def test_timm(family, name, pictures):
    with small_timm_network(family, name) as encoder:
        network = encoder.network
        found = vectors_by_layer(encoder, pictures[0])
        check_widths(network, found)
        assert family in FAINT_BRANCHES or copies(encoder, pictures[0]) == []
        maps = feature_maps(network, encoder.transform(picture(pictures[0]))[None])
    check_the_stem_is_named(network, maps)
    # `feature_info` also has names that are no module's, or that of a whole list.
    modules = dict(network.named_modules())
    own = {
        entry["module"]: own_map
        for entry, own_map in zip(network.feature_info, maps, strict=False)
        if entry["module"] and not isinstance(modules.get(entry["module"]), torch.nn.ModuleList | None)
    }
    if not own or family in OTHER_OUTPUTS:
        return
    pooling = "all" if family in WITHOUT_GRID else "2x2"
    with small_timm_network(family, name, layers=list(own), pooling=pooling) as encoder:
        found = vectors_by_layer(encoder, pictures[0])
    for layer, own_map in own.items():
        expected = torch.nn.functional.adaptive_avg_pool2d(own_map, 1 if pooling == "all" else 2)
        assert_close(found[layer], expected.flatten(1), tolerance=1e-3)


@torch.inference_mode()
def feature_maps(network, pixels):
    if hasattr(network, "forward_intermediates"):
        return network.forward_intermediates(pixels, intermediates_only=True)
    return timm.models.FeatureHookNet(network, range(len(network.feature_info)), no_rewrite=True)(pixels)


def check_the_stem_is_named(network, maps):
    """Where a module is called the first stage, it is what "stage 1" means."""
    names = [entry["module"] for entry in network.feature_info]
    for first_stage in {"layer1", "body.layer1", "stages.0", "stage1", "s1", "level1"} & set(names):
        assert timm_stages(network, maps)["stage 1"] is maps[names.index(first_stage)]


def test_the_list_has_every_family_of_torchvision():
    def family(name):
        return torchvision.models.get_model_builder(name).__module__

    every = torchvision.models.list_models(module=torchvision.models)
    assert set(map(family, SMALL_IN_TORCHVISION)) == set(map(family, every))


@pytest.mark.parametrize("name", SMALL_IN_TORCHVISION)
def test_torchvision(name, pictures):
    with load(resolved(f"torchvision:{name}", untrained=True), device="cpu") as encoder:
        check_widths(encoder.network, vectors_by_layer(encoder, pictures[0]))
        assert copies(encoder, pictures[0]) == []


@pytest.mark.parametrize("family", WITH_EMBEDDINGS + WITHOUT_EMBEDDINGS)
def test_transformers(family, tmp_path, pictures):
    config = transformers.AutoConfig.for_model(family)
    if "num_hidden_layers" in config.to_dict():
        config = transformers.AutoConfig.for_model(family, num_hidden_layers=2)
    config.save_pretrained(tmp_path)
    side = getattr(config, "image_size", 224)
    side = side if isinstance(side, int) else 224
    transformers.ViTImageProcessor(size={"height": side, "width": side}).save_pretrained(tmp_path)
    with load(resolved(tmp_path, untrained=True), device="cpu") as encoder:
        found = vectors_by_layer(encoder, pictures[0])
        check_widths(encoder.network, found)
        assert family in FAINT_BRANCHES or copies(encoder, pictures[0]) == []
    assert next(iter(found)) == ("embeddings" if family in WITH_EMBEDDINGS else "block 1")
