"""From a study's settings to a pinned model. Nothing here downloads weights."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from alignbase.compute.models import openclip_tags
from alignbase.compute.models.checkpoints import Checkpoint, locate, pin
from alignbase.compute.models.families import (
    FAMILY_SETTINGS,
    IMAGE,
    OPEN_CLIP,
    SOUND,
    SURPRISAL,
    TIMELINE,
    TIMM,
    TORCHVISION,
    classify,
)
from alignbase.compute.models.leading_space import joins_spaces
from alignbase.compute.models.pinned_model import PinnedModel
from alignbase.compute.models.resolve_networks import pin_library_network, pin_module
from alignbase.compute.models.sentence_modules import MODULES, module_paths, sentence_recipe
from alignbase.errors import ModelError, listing
from alignbase.extras import require
from alignbase.hashing import hash_file
from alignbase.ingest.study.model_settings import BASELINES, Family, ModelSettings, keeps_positions

_VISUALBERT_TOKENIZER = "google-bert/bert-base-uncased"  # its own repositories hold none


@cache
def registry() -> Mapping[str, Mapping[str, Any]]:
    """The models that a study can name, each with its settings and counterpart."""
    return tomllib.loads(files("alignbase").joinpath("studies/models.toml").read_text("utf-8"))


def resolve_model(
    settings: ModelSettings,
    base: Path,
    *,
    seed: int,
    known_revision: str | None = None,
    prefer_known: bool = False,
    known_details: Mapping[str, Any] | None = None,
    objects: Mapping[str, Any] | None = None,
) -> PinnedModel:
    """Merge in the registry entry, pin the files and find the family. Relative paths start at `base`.

    `known_revision` and `known_details` are what an earlier run recorded for this model. They stand in when
    neither the hub nor the cache can answer, and are used without asking the hub if `prefer_known`.
    `objects` has the `module` and `preprocess` that were given in Python.
    """
    name = settings.module or settings.id or settings.weights
    if name is None:
        raise ModelError(f"A model needs an `id`: a hub id, a folder, or one of {_names()}.")
    seed = seed if settings.seed is None else settings.seed
    if name in BASELINES and not (base / name / "config.json").is_file():
        model = PinnedModel(name, settings.family or "baseline", name, settings, Checkpoint(name, name), seed)
    else:
        require("models", f"Running {name}")
        if settings.module:
            model = pin_module(settings, base, seed, objects or {})
        elif name.startswith((f"{TIMM}:", f"{TORCHVISION}:")):
            model = pin_library_network(settings, base, seed, known_revision, prefer_known)
        else:
            model = _pin_checkpoint(name, settings, base, seed, known_revision, prefer_known, known_details)
    _refuse_idle_settings(model)
    return model


def _pin_checkpoint(
    name: str,
    settings: ModelSettings,
    base: Path,
    seed: int,
    known_revision: str | None,
    prefer_known: bool,
    known_details: Mapping[str, Any] | None,
) -> PinnedModel:
    entry = dict(registry().get(name, {}))
    if entry and settings.weights is None and (base / name / "config.json").is_file():
        raise ModelError(
            f'{name} is both a built-in model and a folder. Write id = "./{name}" for the folder, or add '
            f'weights = "{entry["weights"]}" for the built-in one.'
        )
    counterpart = entry.pop("counterpart", None)
    given = {key: getattr(settings, key) for key in ModelSettings.model_fields}
    merged = ModelSettings(**entry | {key: value for key, value in given.items() if value is not None})

    open_clip, repository = openclip_tags.look_up(name) if name.startswith("open_clip:") else (None, None)
    source = merged.weights or repository or name
    known = dict(known_details or {})
    if (
        known.get("weights", source) not in (source, Path(source).name)
        or known.get("revision") != merged.revision
    ):
        known, known_revision = {}, None  # they were recorded for other weights
    pinning: dict[str, Any] = {
        "revision": merged.revision,
        "known": known_revision,
        "prefer_known": prefer_known,
    }
    try:
        weights = pin(source, **pinning) if source == repository else locate(source, base, **pinning)
    except ModelError as error:
        if "/" in source or merged.weights:
            raise
        raise ModelError(f"{error} The built-in names are {_names()}.") from error

    listed = next(
        (row for row in registry().values() if row["weights"] == source and not weights.folder), None
    )
    # What was recorded stands in for files that are not at hand.
    recorded = known if not weights.hashes and weights.revision == known_revision else {}
    family = merged.family or (listed["family"] if listed else None)
    sentence, is_plain = None, bool(merged.pooling or merged.layers or merged.untrained)
    if open_clip:
        family, architecture = family or "contrastive", OPEN_CLIP
    elif {"family", "architecture"} <= recorded.keys() and not weights.has_config():
        family, architecture = family or recorded["family"], recorded["architecture"]
        sentence = None if is_plain else recorded.get("sentence")
    else:
        found, architecture = classify(weights.config())
        family = family or (_qwen_family(weights) if architecture == "qwen3_vl" else found)
        if family == "language" and not is_plain and not listed:
            # A run of these weights has left their list of modules in the cache, if they have one.
            has_modules = weights.has(MODULES, ask_hub=not (recorded and prefer_known))
            sentence = recorded.get("sentence") or (sentence_recipe(weights) if has_modules else None)

    def companion(role: str, wanted: str | None) -> Checkpoint | None:
        earlier = known.get(f"{role}_revision") if known.get(role) == wanted else None
        return locate(wanted, base, known=earlier, prefer_known=prefer_known) if wanted else None

    has_tokenizer = weights.folder is not None and (weights.folder / "tokenizer_config.json").is_file()
    borrowed = _VISUALBERT_TOKENIZER if architecture == "visual_bert" and not has_tokenizer else None
    regions = (base / merged.regions.expanduser()).resolve() if merged.regions else None
    if regions and not regions.is_file():
        raise ModelError(f"The region features of {name}, {regions}, do not exist.")
    tokenizer = companion("tokenizer", merged.tokenizer or borrowed)
    joins = None
    if family in ("language", "generative") and merged.leading_space is not False:
        joins = _joins_spaces(weights, tokenizer, recorded, prefer_known)
    return PinnedModel(
        id=name if open_clip else weights.name,
        family=family,
        architecture=architecture,
        settings=merged,
        weights=weights,
        seed=seed,
        registry_name=name if entry else None,
        counterpart=counterpart,
        tokenizer=tokenizer,
        detector=companion("detector", merged.detector),
        regions=regions,
        regions_hash=hash_file(regions) if regions else None,
        open_clip=open_clip,
        sentence=sentence,
        joins_spaces=joins,
        # Anyone can add a revision to a repository, as a pull request.
        listed_weights=listed is not None and merged.revision is None,
    )


def _joins_spaces(
    weights: Checkpoint, tokenizer: Checkpoint | None, recorded: Mapping[str, Any], prefer_known: bool
) -> bool | None:
    """Take the answer that is `recorded` for this very tokenizer, or else try its files."""
    if "joins_spaces" in recorded and recorded.get("tokenizer_revision") == (
        tokenizer and tokenizer.revision
    ):
        return recorded["joins_spaces"]
    try:
        return joins_spaces(tokenizer or weights)
    except ModelError:
        if prefer_known:  # stored results outlast the access to their model
            return None
        raise


def _names() -> str:
    return listing([*registry(), *BASELINES], limit=100)


def _qwen_family(weights: Checkpoint) -> Family:
    """Qwen3-VL-Embedding has the config of the generative Qwen3-VL. Only the files beside it differ."""
    pools = weights.has(MODULES) and any(kind == "Pooling" for kind, _ in module_paths(weights))
    if pools or weights.has("scripts/qwen3_vl_embedding.py"):
        return "contrastive"
    has_head = "Qwen3VLForConditionalGeneration" in (weights.config().get("architectures") or ())
    if has_head and "embed" not in weights.name.lower():
        return "generative"
    raise ModelError(
        f'{weights.name} could be Qwen3-VL-Embedding or Qwen3-VL. Set family = "contrastive" for the first, '
        'or "generative" for the second.'
    )


def _refuse_idle_settings(model: PinnedModel) -> None:
    """A setting that is recorded but has no effect would misdescribe the result."""
    idle = [
        name
        for name in sorted(FAMILY_SETTINGS - set(model.method.settings))
        if getattr(model.settings, name) is not None
    ]
    if model.architecture == OPEN_CLIP or model.settings.untrained:
        idle += ["quantize"] * bool(model.quantize) + ["device_map"] * bool(model.settings.device_map)
    idle += ["weights_key"] * bool(model.settings.weights_key and not model.state_file)
    idle += ["surprisal"] * bool(model.settings.surprisal and model.method.module != SURPRISAL)
    idle += ["project"] * bool(model.settings.project and (model.reads(TIMELINE) or model.settings.surprisal))
    if keeps_positions(model.settings.pooling) and not (model.reads(IMAGE) or model.reads(SOUND)):
        raise ModelError(
            f"Texts differ in length, so a {model.family} model has no pooling {model.settings.pooling!r}."
        )
    if idle:
        raise ModelError(
            f"{model.id} is a {model.family} model that has no use for {listing(dict.fromkeys(idle))}."
        )
