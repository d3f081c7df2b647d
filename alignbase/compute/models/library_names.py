"""What "timm:NAME.TAG" and "torchvision:NAME/WEIGHTS" stand for, according to the installed libraries."""

import difflib
import json
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from alignbase.errors import ModelError, listing


def timm_recipe(name: str) -> tuple[dict[str, Any], str]:
    """Return the network's full name and preprocessing, and the hub repository of its weights or else ""."""
    import timm

    architecture, _, tag = name.partition(".")
    if not timm.is_model(architecture):
        raise _unknown("timm has no network", architecture, timm.list_models())
    if not (tags := [each.partition(".")[2] for each in timm.list_pretrained(f"{architecture}.*")]):
        raise ModelError(f"timm has no weights, and so no preprocessing, for {name}. Give it as a `module`.")
    if tag and tag not in tags:
        raise ModelError(f"timm has no weights {tag!r} for {architecture}. It has {listing(tags, 40)}.")
    config = timm.get_pretrained_cfg(name)
    repository = config.hf_hub_id if config.hf_hub_id and not config.hf_hub_filename else ""
    preprocess = timm.data.resolve_data_config(pretrained_cfg=config.to_dict())
    recipe = {"name": f"{architecture}.{config.tag}", "preprocess": preprocess}
    return json.loads(json.dumps(recipe)), repository


def torchvision_recipe(name: str) -> tuple[dict[str, Any], str]:
    """Return the network's name, weights and preprocessing, and their file's name, which ends in its hash."""
    from torchvision import models

    architecture, _, tag = name.partition("/")
    if architecture not in (known := models.list_models(module=models)):
        raise _unknown("torchvision has no classifier", architecture, known)
    tags = models.get_model_weights(architecture).__members__
    if (weights := tags.get(tag.upper() or "DEFAULT")) is None:
        raise ModelError(f"torchvision has no weights {tag!r} for {architecture}. It has {listing(tags)}.")
    steps = weights.transforms()
    preprocess = {key: getattr(steps, key) for key in ("resize_size", "crop_size", "mean", "std")}
    preprocess["interpolation"] = steps.interpolation.value
    return {"name": architecture, "tag": weights.name, "preprocess": preprocess}, PurePosixPath(
        weights.url
    ).name


def _unknown(message: str, name: str, known: Iterable[str]) -> ModelError:
    return ModelError(
        f"{message} {name!r}. Near it: {listing(difflib.get_close_matches(name, list(known), 6, 0))}."
    )
