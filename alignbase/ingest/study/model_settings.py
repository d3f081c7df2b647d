"""What a study file can say about how a model is loaded and read."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from alignbase.errors import listing
from alignbase.ingest.study.fields import OR_ONE, Name

Family = Literal["language", "contrastive", "vl-encoder", "generative", "vision", "speech", "baseline"]
Pooling = Literal["target", "all", "first", "last"]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
BASELINES = ("pixels", "gabor", "word-length", "word-rate", "position", "loudness")
# Stands in a study's settings for an object that was given in Python.
FROM_PYTHON = "<python>"


def grid_size(pooling: str | None) -> int | None:
    """Return the cells on a side of a pooling such as "4x4"."""
    return int(found[1]) if (found := re.fullmatch(r"([1-9]\d?)[x×]\1", pooling or "")) else None


def keeps_positions(pooling: str | None) -> bool:
    return pooling == "flatten" or grid_size(pooling) is not None


def known_pooling(pooling: str, named: Sequence[str]) -> str:
    """Return the one spelling of a pooling that is among the `named` ones, or keeps positions."""
    if pooling not in named and not keeps_positions(pooling):
        raise ValueError(f"must be {listing(named)}, 'flatten' or a grid such as '4x4', not {pooling!r}")
    return pooling.replace("×", "x")


class ModelSettings(BaseModel):
    """None leaves a setting to the registry entry, or else to its default.

    `regions` is a path. `id`, `weights`, `tokenizer` and `detector` may each name a folder or a hub
    repository, so they stay text. Paths are taken relative to the study file when the model is resolved.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str | None = Field(
        None,
        min_length=1,
        description="Hub id, folder, registry name, baseline, or a name in open_clip, timm or torchvision",
    )
    module: str | None = Field(None, description="FILE.py:NAME of what makes the user's own torch.nn.Module")
    preprocess: str | None = Field(
        None, description="FILE.py:NAME of the function that turns a stimulus into its input, or imagenet"
    )
    arguments: dict[str, JsonValue] | None = Field(None, description="Keywords for what makes the network")
    weights_key: Name | None = Field(None, description="The key or prefix of a checkpoint's state dict")
    untrained: bool | None = Field(None, description="Use random weights, with no branch shut")
    seed: Seed | None = Field(None, description="Of untrained weights and of `project`. Default: the study's")
    weights: str | None = Field(
        None,
        min_length=1,
        description="Hub id, folder or state dict to load in place of those that `id` names",
    )
    revision: str | None = Field(None, min_length=1, description="Hub branch, tag or commit. Default: main")
    family: Family | None = Field(None, description="How the model is read. Default: found from its config")
    dtype: Literal["float32", "bfloat16", "float16"] | None = Field(
        None, description="Precision of the weights and the arithmetic. Default: float32, on every device"
    )
    quantize: Literal["nf4", "nf4-double", "none"] | None = Field(
        None, description="4-bit weights through bitsandbytes; nf4-double also quantises their scales"
    )
    device_map: Literal["auto", "balanced", "sequential"] | None = Field(
        None, description="Spread the model over the GPUs and the CPU, as Accelerate does"
    )
    batch_size: int | None = Field(
        None, ge=1, description="Most stimuli in one forward pass. Default: about 1,024 tokens, or 8 pictures"
    )
    tokenizer: str | None = Field(
        None, min_length=1, description="Hub id or folder of the tokenizer, for weights that come without one"
    )
    layers: Annotated[tuple[Name, ...], OR_ONE, Field(min_length=1)] | None = Field(
        None, description="Names or patterns of the modules to read. Default: the hidden states, or blocks"
    )
    pooling: str | None = Field(
        None,
        description="Tokens to average: the target word's, all with special ones, first or last; or flatten, "
        "or a grid such as 4x4. Default: the target word's, or a sentence-transformers model's own pooling",
    )
    project: int | None = Field(None, ge=2, description="Project wider layers onto this many random features")
    image_size: int | None = Field(None, ge=16, le=1024, description="The side of a baseline's pictures")
    sample_rate: int | None = Field(None, ge=1000, le=384_000, description="In Hz, for a `module` that hears")
    context_seconds: float | None = Field(
        None,
        ge=0,
        le=30,
        description="How much is heard on each side of a span, or heard or seen before a timeline's frame",
    )
    context: int | None = Field(
        None, ge=0, description="The tokens before each word of a timeline. Default: 64"
    )
    stride: int | None = Field(
        None,
        ge=1,
        description="The new tokens in each window of a timeline. Default: half the context, if causal",
    )
    lookahead: int | None = Field(
        None, ge=0, description="The later tokens that a masked model may see. Default: 0"
    )
    lookahead_seconds: float | None = Field(
        None, ge=0, le=30, description="The most that a speech model may hear after a frame. Default: 0"
    )
    surprisal: bool | None = Field(None, description="Give each word's surprisal, in place of the layers")
    step: float | None = Field(
        None, ge=0.001, le=30, description="The seconds between the frames of a sound or film"
    )
    lone_word_pooling: Pooling | None = Field(
        None, description="Replaces `pooling` where the target is the whole text, as for a word shown alone"
    )
    prompt: str | None = Field(None, description="What surrounds a text, marked {text}. Default: nothing")
    leading_space: bool | None = Field(
        None, description="Whether GPT-2's kind of tokenizer gets a space before a lone word. Default: true"
    )
    image_prompt: str | None = Field(
        None,
        description="A generative model's input, with {image} and {text}. Default: the picture first",
    )
    image_splitting: bool | None = Field(
        None, description="Whether IDEFICS and SmolVLM cut a picture into tiles. Default: as the weights say"
    )
    instruction: str | None = Field(None, description="The system message of Qwen3-VL-Embedding")
    regions: Path | None = Field(None, description="Region features for LXMERT or VisualBERT: .npz or .tsv")
    detector: str | None = Field(
        None, min_length=1, description="Hub id or folder of a DETR model that makes the region features"
    )

    @field_validator("pooling")
    @classmethod
    def _is_known(cls, pooling: str | None) -> str | None:
        return None if pooling is None else known_pooling(pooling, get_args(Pooling))

    @field_validator("prompt")
    @classmethod
    def _has_text(cls, prompt: str | None) -> str | None:
        if prompt is not None and (prompt.count("{text}"), prompt.count("{image}")) != (1, 0):
            raise ValueError("must hold {text} once; a prompt with {image} goes under image_prompt")
        return prompt

    @field_validator("image_prompt")
    @classmethod
    def _has_text_and_image(cls, prompt: str | None) -> str | None:
        if prompt is not None and (prompt.count("{text}"), prompt.count("{image}")) != (1, 1):
            raise ValueError("must hold {text} once and {image} once")
        return prompt

    @field_validator("instruction")
    @classmethod
    def _ends_in_punctuation(cls, instruction: str | None) -> str | None:
        """As Qwen3-VL-Embedding's own script makes it."""
        instruction = instruction and instruction.strip()
        return (
            f"{instruction}."
            if instruction and unicodedata.category(instruction[-1])[0] != "P"
            else instruction
        )

    @model_validator(mode="after")
    def _consistent(self) -> "ModelSettings":
        if self.regions is not None and self.detector is not None:
            raise ValueError("give regions or detector, not both")
        if self.module and self.untrained and self.weights:
            raise ValueError("an `untrained` module takes no `weights`")
        if self.seed is not None and not (self.untrained or self.project):
            raise ValueError("`seed` is for `untrained` or `project`. A trained model's goes in its `tags`")
        return self
