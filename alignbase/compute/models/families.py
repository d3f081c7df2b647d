"""Which encoder reads which model. A new family is one file, and one entry here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from alignbase.errors import ModelError, listing
from alignbase.ingest.study.model_settings import BASELINES, Family
from alignbase.labelled.items import StimulusKind
from alignbase.labelled.timeline import VIDEO_NETWORKS

OPEN_CLIP, SENTENCE, TIMM, TORCHVISION, MODULE = (
    "open_clip",
    "sentence-transformers",
    "timm",
    "torchvision",
    "module",
)
TEXT: StimulusKind = "text alone"
IMAGE: StimulusKind = "a picture alone"
BOTH: StimulusKind = "text with a picture"
SOUND: StimulusKind = "a sound"
WORDS: StimulusKind = "running text"
FILM: StimulusKind = "a film"
TIMELINE: StimulusKind = "a timeline"
SURPRISAL = "surprisal"
_NETWORK = ("layers", "pooling", "untrained", "dtype", "batch_size", "weights")
_HUB = (*_NETWORK, "revision", "quantize", "device_map")
_TEXT = (*_HUB, "prompt", "lone_word_pooling")
_STATE_DICT = (*_NETWORK, "arguments", "weights_key")
_MODULE = (*_STATE_DICT, "preprocess")


@dataclass(frozen=True)
class Method:
    """An encoder class, described without importing it, with the optional `settings` that it has a use for.

    Raise `version` whenever a change to the encoder changes its vectors, so that stored ones are not reused.
    """

    module: str
    encoder: str
    version: int
    reads: tuple[StimulusKind, ...]
    settings: tuple[str, ...] = ()


# A surprisal has no layers to choose or pool, and a clip's tokens are always averaged.
_WHOLE = tuple(name for name in _HUB if name not in ("layers", "pooling"))
_VIDEO = Method("video", "VideoEncoder", 1, (FILM,), (*_WHOLE, "layers", "context_seconds"))
_JOINT = (TEXT, IMAGE, BOTH)
_METHODS: dict[tuple[Family, str | None], Method] = {
    ("language", None): Method(
        "language", "LanguageEncoder", 1, (TEXT, WORDS), (*_TEXT, "tokenizer", "leading_space")
    ),
    ("language", SENTENCE): Method("sentence", "SentenceEncoder", 1, (TEXT, WORDS), (*_TEXT, "tokenizer")),
    ("language", SURPRISAL): Method("surprisal", "SurprisalEncoder", 1, (WORDS,), (*_WHOLE, "tokenizer")),
    **{("vision", name): _VIDEO for name in VIDEO_NETWORKS},
    ("language", MODULE): Method("modules", "TextModuleEncoder", 2, (TEXT,), _MODULE),
    ("vision", None): Method("vision", "VisionEncoder", 1, (IMAGE,), _HUB),
    ("vision", TIMM): Method("libraries", "TimmEncoder", 2, (IMAGE,), (*_STATE_DICT, "revision")),
    ("vision", TORCHVISION): Method("libraries", "TorchvisionEncoder", 2, (IMAGE,), _STATE_DICT),
    ("vision", MODULE): Method("modules", "PictureModuleEncoder", 2, (IMAGE,), _MODULE),
    ("speech", None): Method("speech", "SpeechEncoder", 1, (SOUND,), (*_HUB, "context_seconds")),
    ("speech", MODULE): Method(
        "modules", "SoundModuleEncoder", 2, (SOUND,), (*_MODULE, "context_seconds", "sample_rate")
    ),
    ("contrastive", None): Method("contrastive", "TwoTowerEncoder", 1, _JOINT, (*_TEXT, "tokenizer")),
    ("contrastive", OPEN_CLIP): Method("openclip", "OpenClipEncoder", 1, _JOINT, _TEXT),
    ("contrastive", "qwen3_vl"): Method("qwen", "QwenEncoder", 1, _JOINT, (*_TEXT, "instruction")),
    ("vl-encoder", None): Method(
        "vl_encoder", "RegionEncoder", 1, (TEXT, BOTH), (*_TEXT, "tokenizer", "regions", "detector")
    ),
    ("generative", None): Method(
        "generative",
        "GenerativeEncoder",
        1,
        (TEXT, BOTH),
        (*_TEXT, "image_prompt", "image_splitting", "leading_space"),
    ),
    ("baseline", "pixels"): Method("baselines", "pixels", 2, (IMAGE,), ("image_size",)),
    ("baseline", "gabor"): Method("baselines", "gabor_energy", 1, (IMAGE,), ("image_size",)),
    ("baseline", "word-length"): Method("baselines", "word_length", 1, (TEXT, BOTH)),
    ("baseline", "word-rate"): Method("timeline_baselines", "word_rate", 1, (TIMELINE,)),
    ("baseline", "position"): Method("timeline_baselines", "position", 1, (TIMELINE,)),
    ("baseline", "loudness"): Method("timeline_baselines", "loudness", 1, (TIMELINE,)),
}
_FIXED = (TIMM, TORCHVISION, MODULE, *BASELINES)
FAMILY_SETTINGS = frozenset(name for method in _METHODS.values() for name in method.settings)


def method_for(family: Family, architecture: str) -> Method:
    only = [own for own, each in _METHODS if each == architecture and architecture in _FIXED]
    if only and family not in only:
        raise ModelError(f"The `family` of a {architecture} model is {listing(only)}, not {family!r}.")
    if not (method := _METHODS.get((family, architecture)) or _METHODS.get((family, None))):
        raise ModelError(f"The baselines are {listing(BASELINES)}, and `untrained` models. Remove `family`.")
    return method


def classify(config: Mapping[str, Any]) -> tuple[Family, str]:
    """The family and architecture that a config.json or open_clip_config.json describes."""
    if "model_cfg" in config:
        return "contrastive", OPEN_CLIP
    architecture = str(config.get("model_type", ""))
    if architecture in ("lxmert", "visual_bert"):
        return "vl-encoder", architecture
    if architecture in ("whisper", "wav2vec2-bert") or ("conv_stride" in config and "conv_dim" in config):
        return "speech", architecture
    if "vision_config" in config or architecture in ("clip", "siglip", "siglip2", "align", "flava"):
        classes = tuple(config.get("architectures") or ())
        generates = any(name.endswith(("ForConditionalGeneration", "ForCausalLM")) for name in classes)
        has_image_token = "image_token_id" in config or "image_token_index" in config
        return ("generative" if generates or has_image_token else "contrastive"), architecture
    sees = config.keys() & {"image_size", "num_channels", "patch_size", "pretrained_cfg"}
    has_words = "vocab_size" in config and architecture != "beit"  # BEiT's vocabulary is of patches
    if architecture.endswith("vision_model") or (sees and not has_words):
        return "vision", architecture
    return "language", architecture
