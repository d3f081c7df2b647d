"""A model pinned to exact files and settings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from alignbase.compute.models import checkpoints
from alignbase.compute.models.checkpoints import Checkpoint
from alignbase.compute.models.families import IMAGE, OPEN_CLIP, SENTENCE, SURPRISAL, TIMM, Method, method_for
from alignbase.compute.models.leading_space import lacks_space
from alignbase.compute.models.region_files import RegionFile
from alignbase.compute.models.user_code import UserCode
from alignbase.errors import InputError, ModelError
from alignbase.hashing import hash_file, hash_value
from alignbase.ingest.study.model_settings import Family, ModelSettings, keeps_positions
from alignbase.labelled.items import Stimulus, StimulusKind

_IN_KEY = {"layers", "project", "arguments", "weights_key", "image_size", "sample_rate", "context_seconds"}
_IN_KEY |= {"context", "stride", "lookahead", "lookahead_seconds", "step"}
# Version 2 of the picture layers, or of the initialisation, gives these the vectors that version 1 did.
_CLASS_TOKEN_FIRST = {"clip", "dinov2", "flava", "vit"}
_PLAIN_PICTURE_LAYERS = {*_CLASS_TOKEN_FIRST, "align", "qwen3_vl", "resnet", "siglip", "siglip2"}
_NO_SHUT_BRANCHES = {
    "clip",
    "resnet",
    "siglip",
    "vit",
    "bert",
    "gpt2",
    "llama",
    "mistral",
    "wav2vec2",
    "whisper",
}


@dataclass(frozen=True)
class PinnedModel:
    """Enough to key a job without loading anything, and to load the same model in another process."""

    id: str
    family: Family
    architecture: str
    settings: ModelSettings
    weights: Checkpoint
    seed: int
    registry_name: str | None = None
    counterpart: str | None = None
    tokenizer: Checkpoint | None = None
    detector: Checkpoint | None = None
    regions: Path | None = None
    regions_hash: str | None = None
    open_clip: dict[str, Any] | None = None
    sentence: dict[str, Any] | None = None
    """How a sentence-transformers model pools, unless the study sets `pooling`."""
    listed_weights: bool = False
    """Whether alignbase's own registry, and not just a study file, names these very weights."""
    recipe: dict[str, Any] | None = None
    """A timm or torchvision network's name and preprocessing."""
    state_file: Path | None = None
    code: UserCode | None = None
    objects: Mapping[str, Any] = field(default_factory=dict)
    """The `module` and `preprocess` that were given in Python."""
    source: str | None = None
    """The hash of `code` and `objects`."""
    joins_spaces: bool | None = None
    """Whether the tokenizer is of GPT-2's kind. None where that is not known, or of no account."""

    @property
    def revision(self) -> str:
        """The hub commit, or `sha256:` and the hash of local files."""
        return self.weights.revision

    @property
    def local_files(self) -> dict[Path, str]:
        """The hash of each file of the user's own that loading reads."""
        files = {self.regions: self.regions_hash} if self.regions and self.regions_hash else {}
        for checkpoint in filter(None, (self.weights, self.tokenizer, self.detector)):
            files |= checkpoint.hashes
        return files | dict(self.code.hashes if self.code else {})

    @property
    def dtype(self) -> str:
        return self.settings.dtype or "float32"

    @property
    def quantize(self) -> str | None:
        return None if self.settings.quantize == "none" else self.settings.quantize

    @property
    def method(self) -> Method:
        if self.settings.surprisal and self.family == "language" and not self.source:
            return method_for(self.family, SURPRISAL)
        return method_for(self.family, SENTENCE if self.sentence else self.architecture)

    @property
    def adds_space(self) -> bool:
        """Whether a lone word gets a space before it."""
        is_wanted = "leading_space" in self.method.settings and self.settings.leading_space is not False
        return is_wanted and bool(self.joins_spaces)

    @property
    def has_joint_space(self) -> bool:
        """Whether the encoder has `embed_images` and `embed_texts`."""
        return self.family == "contrastive"

    @property
    def weight_formats(self) -> tuple[str, ...]:
        if self.settings.untrained:
            return ()
        is_open_clip = self.architecture == OPEN_CLIP
        return checkpoints.OPEN_CLIP_WEIGHTS if is_open_clip else checkpoints.TRANSFORMERS_WEIGHTS

    @property
    def details(self) -> dict[str, Any]:
        """The settings in force, as JSON without paths."""
        sources = {"id", "weights", "tokenizer", "detector", "regions", "batch_size", "device_map"}
        sources |= {"module", "preprocess"}
        details = self.settings.model_dump(mode="json", exclude=sources) | {
            "registry": self.registry_name,
            "weights": self.weights.name,
            "family": self.family,
            "architecture": self.architecture,
            "dtype": self.dtype,
            "quantize": self.quantize,
            "pooling": "own" if self.sentence else self.settings.pooling or "target",
            "sentence": self.sentence,
            "joins_spaces": self.joins_spaces,
            "leading_space": self.adds_space or None,
            "opened_branches": self._opens_branches or None,
            "method_version": self.method.version if self.method.version > 1 else None,
            "regions_sha256": self.regions_hash,
            "seed": self.used_seed,
            "recipe": self.recipe,
            "source_sha256": self.source,
            "preprocess": self.settings.preprocess and Path(self.settings.preprocess).name,
        }
        for role, checkpoint in (("tokenizer", self.tokenizer), ("detector", self.detector)):
            if checkpoint:
                details |= {role: checkpoint.name, f"{role}_revision": checkpoint.revision}
        return {key: value for key, value in details.items() if value is not None}

    @property
    def used_seed(self) -> int | None:
        return self.seed if self.settings.untrained or self.settings.project else None

    def reads(self, kind: StimulusKind) -> bool:
        return kind in self.method.reads

    def needs_regions(self, stimulus: Stimulus) -> bool:
        return self.family == "vl-encoder" and (stimulus.image is not None or self.architecture == "lxmert")

    def identity(self, stimuli: Sequence[Stimulus] | None) -> dict[str, Any]:
        """Everything besides the stimuli that decides their vectors. None stands for joint embeddings.

        Raises ModelError if the stimuli need region features that the model has not been given.
        """
        settings = self.settings
        identity: dict[str, Any] = {
            "method": f"{self.method.module}/{self.method.version}",
            "revision": self.revision,
            "tokenizer": self.tokenizer.revision if self.tokenizer else None,
            "open_clip": self.open_clip,
            "sentence": self.sentence,
            "dtype": self.dtype,
            "quantize": self.quantize,
            "instruction": settings.instruction,
            "recipe": self.recipe,
            "source": self.source,
            "seed": self.used_seed,
            "untrained": settings.untrained or None,
            **settings.model_dump(mode="json", include=_IN_KEY),
        }
        if self._opens_branches:
            identity["initialisation"] = 2
        if stimuli is not None:
            pooling = identity["pooling"] = settings.pooling or "target"
            if self.family == "baseline":
                return {key: value for key, value in identity.items() if value is not None}
            if keeps_positions(pooling) and all(stimulus.text is not None for stimulus in stimuli):
                pooling = identity["pooling"] = "target"
            if any(stimulus.text is not None for stimulus in stimuli):
                identity["prompt"] = settings.prompt
            if self.adds_space and any(lacks_space(stimulus, settings) for stimulus in stimuli):
                identity["leading_space"] = True
            if (settings.lone_word_pooling != pooling or self.sentence) and any(map(is_lone_word, stimuli)):
                identity["lone_word_pooling"] = settings.lone_word_pooling
            if any(stimulus.image is not None for stimulus in stimuli):
                identity |= {
                    "image_prompt": settings.image_prompt,
                    "image_splitting": settings.image_splitting,
                }
            if any(stimulus.kind == IMAGE for stimulus in stimuli) and not self._has_plain_picture_layers:
                identity["picture_layers"] = 2
            identity |= {} if self.source else self.vocabulary_check(stimuli)
            if any(map(self.needs_regions, stimuli)):
                identity["regions"] = self._region_identity(list(filter(self.needs_regions, stimuli)))
        return {key: value for key, value in identity.items() if value is not None}

    @property
    def _opens_branches(self) -> bool:
        return bool(self.settings.untrained) and self.architecture not in _NO_SHUT_BRANCHES

    @property
    def _has_plain_picture_layers(self) -> bool:
        if self.settings.layers:
            return self.architecture == "resnet"
        if self.settings.pooling == "first":
            return self.architecture in _CLASS_TOKEN_FIRST
        return self.architecture in _PLAIN_PICTURE_LAYERS

    def vocabulary_check(self, stimuli: Sequence[Stimulus]) -> dict[str, int]:
        """A key's part for texts in which version 1 of the check could have missed an unknown word."""
        targets = [each.text[slice(*each.span or (None,))] for each in stimuli if each.text is not None]
        doubtful = [target for target in targets if not re.search("[A-Za-z0-9]", target)]
        if doubtful and (source := self.tokenizer or self.weights).has("tokenizer.json"):
            tokenizer = source.read("tokenizer.json")
            pieces = tokenizer.get("model", {})
            spells_bytes = pieces.get("byte_fallback") or "ByteLevel" in str(tokenizer.get("decoder"))
            is_wordpiece = pieces.get("continuing_subword_prefix") == "##"
            if spells_bytes or (is_wordpiece and not self.has_joint_space and "".join(doubtful).isalnum()):
                return {}
        return {"vocabulary_check": 2} if doubtful else {}

    def download_bytes(self) -> int | None:
        """How much `load` would download: 0 if all is cached, None if the hub does not say."""
        if (
            self.source
            or self.state_file
            or self.family == "baseline"
            or (self.recipe and self.settings.untrained)
        ):
            return 0
        if self.recipe and self.architecture != TIMM:
            import torch

            return 0 if Path(torch.hub.get_dir(), "checkpoints", self.revision).is_file() else None
        wanted = (
            (self.weights, self.weight_formats),
            (self.detector, checkpoints.TRANSFORMERS_WEIGHTS),
            (self.tokenizer, ()),
        )
        total = 0
        for checkpoint, formats in wanted:
            if checkpoint is None or checkpoint.folder:
                continue
            try:
                files = checkpoint.files()
                weights = checkpoint.weight_files(files, formats)
                if formats and not weights:
                    return None
                total += checkpoint.sizes(checkpoints.small_files(files) + weights, missing_only=True)
            except ModelError:
                return None
        return total

    def require_regions(self) -> None:
        if self.regions is None and self.detector is None:
            raise ModelError(
                f"{self.id} needs region features. It was trained on those of a Visual Genome Faster R-CNN: "
                'give a file of them as regions = "FILE". Or set detector = "facebook/detr-resnet-50" to use '
                "another detector's, which will not reproduce published scores."
            )

    def _region_identity(self, stimuli: Sequence[Stimulus]) -> dict[str, Any]:
        self.require_regions()
        pictures = {stimulus.image for stimulus in stimuli}
        if self.regions is None:
            assert self.detector is not None
            return {"detector": self.detector.revision, "seed": self.seed if None in pictures else None}
        # A picture's file name picks its entry, so the same bytes under another name may get other features.
        entries = RegionFile(self.regions).match(pictures)
        try:
            pairs = sorted(
                (hash_file(picture) if picture else "", entry) for picture, entry in entries.items()
            )
        except OSError as error:
            raise InputError(f"{error.filename} cannot be read: {error.strerror}") from error
        return {"file": self.regions_hash, "entries": hash_value(pairs)}


def is_lone_word(stimulus: Stimulus) -> bool:
    """Whether the target is the whole text, marked or not."""
    if stimulus.text is None or stimulus.span is None:
        return stimulus.text is not None
    return stimulus.text[slice(*stimulus.span)].strip() == stimulus.text.strip()
