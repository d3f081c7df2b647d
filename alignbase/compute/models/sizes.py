"""How large a model is, and how much work a stimulus is for it, from its config. Nothing is loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from alignbase.compute.models.baselines import CELLS, CYCLES, IMAGE_SIZE, ORIENTATIONS
from alignbase.compute.models.pinned_model import PinnedModel
from alignbase.errors import ModelError
from alignbase.ingest.study.model_settings import grid_size
from alignbase.labelled.items import Stimulus
from alignbase.labelled.timeline import DEFAULT_CONTEXT

# A network whose config tells nothing is taken to be like ResNet-50, as are the maps of any without patches.
_PARAMETERS, _OPERATIONS_A_PARAMETER, _BLOCKS, _CHANNELS, _POSITIONS = 25e6, 320, 16, 900, 380
_SOUND_FRAMES, _WHISPER_FRAMES, _SIGLIP_TOKENS = 250, 1500, 64


@dataclass(frozen=True)
class ModelSize:
    """`operations` are floating-point ones, over the given stimuli. `widths` has each layer's features."""

    parameters: float
    operations: float
    widths: Sequence[int]


def model_size(model: PinnedModel, stimuli: Sequence[Stimulus]) -> ModelSize:
    """Estimate a model's size. Without stimuli, its layers are those for text if it reads any."""
    if model.family == "baseline":
        side = model.settings.image_size or IMAGE_SIZE
        widths = {
            "pixels": [3 * side**2, side**2] * 2,
            "gabor": [ORIENTATIONS * CELLS**2] * (len(CYCLES) + 1),
            "position": [2],
        }
        return ModelSize(0, len(stimuli) * 2e9 * (model.id == "gabor"), widths.get(model.id, [1]))
    config = _config(model)
    text, vision = (_Tower.of(config.get(f"{name}_config") or config) for name in ("text", "vision"))
    frames = config.get("num_frames") or config.get("frames_per_clip") or 1
    pictures = sum(frames if each.film else each.image is not None for each in stimuli)
    if not (text and vision):
        parameters = model.state_file.stat().st_size / 4 if model.state_file else _PARAMETERS
        stages = len(config.get("depths") or ()) + 1 if config and not model.settings.layers else _BLOCKS
        operations = len(stimuli) * parameters * _OPERATIONS_A_PARAMETER
        return ModelSize(parameters, operations, _widths(model, stages, _CHANNELS, _POSITIONS))
    tokens = _tokens_read(model, config, stimuli) + pictures * vision.patches * (model.family == "generative")
    parameters = text.parameters + text.embeddings + vision.parameters * ("vision_config" in config)
    operations = 2 * (text.parameters * tokens + vision.parameters * vision.patches * pictures)
    own = vision if model.family == "vision" or (pictures and model.family == "contrastive") else text
    return ModelSize(parameters, operations, _widths(model, own.layers + 1, own.width, own.patches))


@dataclass(frozen=True)
class _Tower:
    layers: int
    width: int
    parameters: int
    embeddings: int
    patches: int

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "_Tower | None":
        def first(*names: str, default: int = 0) -> int:
            return next((config[name] for name in names if type(config.get(name)) is int), default)

        # A config leaves out what is its architecture's default, which for most is BERT's size.
        is_known = str(config.get("model_type")).startswith(("siglip", "clip"))
        layers = first(
            "encoder_layers",
            "num_hidden_layers",
            "n_layer",
            "num_layers",
            "n_layers",
            "l_layers",
            default=12 * is_known,
        )
        if not layers or not (
            width := first("hidden_size", "n_embd", "d_model", "dim", default=768 * is_known)
        ):
            return None
        inner = first("intermediate_size", "encoder_ffn_dim", "d_ff", default=4 * width)
        is_gated = config.get("hidden_act") == "silu"
        patches = (first("image_size", default=224) // first("patch_size", default=16)) ** 2
        if config.get("model_type") == "dinov2":  # its processor crops to less than its config says
            patches = 256
        parameters = layers * width * (4 * width + (2 + is_gated) * inner)
        return cls(layers, width, parameters, first("vocab_size") * width, patches)


def _config(model: PinnedModel) -> Mapping[str, Any]:
    try:
        return {} if model.source or model.recipe else model.weights.config()
    except ModelError:
        return {}


def _tokens_read(model: PinnedModel, config: Mapping[str, Any], stimuli: Sequence[Stimulus]) -> float:
    """Count running text's tokens once in each window that holds them, and shared windows of sound once."""
    settings = model.settings
    if stimuli and stimuli[0].window:
        windows = {(stimulus.audio, stimulus.window) for stimulus in stimuli}
        seconds = sum(window[1] - window[0] for _, window in windows if window)
        return len(windows) * _WHISPER_FRAMES if model.architecture == "whisper" else 80 * seconds
    if not (stimuli and stimuli[0].story):
        return sum(_tokens(model, stimulus) for stimulus in stimuli)
    tokens = sum(1.2 * len((stimulus.text or "").split()) for stimulus in stimuli)
    context = DEFAULT_CONTEXT if settings.context is None else settings.context
    is_causal = any(name.endswith(("CausalLM", "LMHeadModel")) for name in config.get("architectures") or ())
    n_windows = min(tokens / (settings.stride or context // 2 * is_causal or 1), len(stimuli))
    return tokens + n_windows * (context + (settings.lookahead or 0) + 2)


def _tokens(model: PinnedModel, stimulus: Stimulus) -> float:
    if stimulus.audio:
        return _WHISPER_FRAMES if model.architecture == "whisper" else _SOUND_FRAMES
    if stimulus.text is None:
        return 0
    return _SIGLIP_TOKENS if model.architecture.startswith("siglip") else len(stimulus.text) / 5 + 2


def _widths(model: PinnedModel, layers: int, width: int, positions: int) -> list[int]:
    settings = model.settings
    if settings.surprisal:
        return [1]
    if settings.layers and not any("*" in each for each in settings.layers):
        layers = len(settings.layers)
    width *= positions if settings.pooling == "flatten" else (grid_size(settings.pooling) or 1) ** 2
    return [min(width, settings.project or width)] * layers
