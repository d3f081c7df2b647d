"""Pinning networks that a state dict fills: timm's, torchvision's and the user's own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from alignbase.compute.models.checkpoints import Checkpoint, pin
from alignbase.compute.models.families import MODULE, TIMM
from alignbase.compute.models.library_names import timm_recipe, torchvision_recipe
from alignbase.compute.models.pinned_model import PinnedModel
from alignbase.compute.models.user_code import UserCode
from alignbase.errors import ModelError
from alignbase.hashing import hash_file, hash_value
from alignbase.ingest.study.model_settings import FROM_PYTHON, ModelSettings


def pin_library_network(
    settings: ModelSettings, base: Path, seed: int, known_revision: str | None, prefer_known: bool
) -> PinnedModel:
    library, _, name = str(settings.id).partition(":")
    recipe, source = timm_recipe(name) if library == TIMM else torchvision_recipe(name)
    full_name = f"{library}:{'/'.join(filter(None, [recipe['name'], recipe.get('tag')]))}"
    weights = _state_file(settings, base)
    if settings.untrained:
        weights = Checkpoint(full_name, "untrained")
    elif settings.arguments and not weights:
        raise ModelError(
            f"`arguments` change {full_name}, so it needs `weights` of your own, or `untrained`."
        )
    elif not weights and library == TIMM:
        if not source:
            raise ModelError(
                f"{full_name} is not on the hub in timm's own format. Save the state dict of "
                f'timm.create_model("{recipe["name"]}", pretrained=True), and name that file under `weights`.'
            )
        weights = pin(source, revision=settings.revision, known=known_revision, prefer_known=prefer_known)
    weights = weights or Checkpoint(full_name, source)
    family, file = settings.family or "vision", next(iter(weights.hashes), None)
    return PinnedModel(full_name, family, library, settings, weights, seed, recipe=recipe, state_file=file)


def pin_module(settings: ModelSettings, base: Path, seed: int, objects: Mapping[str, Any]) -> PinnedModel:
    given = {"module": settings.module, "preprocess": settings.preprocess}
    references = {
        key: text for key, text in given.items() if text and text != "imagenet" and key not in objects
    }
    code = UserCode.find(references, base, (settings.arguments or {}).values()) if references else None
    source = [code and code.sha256, settings.preprocess == "imagenet"]
    name = Path(str(settings.module)).name
    if objects:
        from alignbase.compute.models.fingerprint import fingerprint

        source.append(fingerprint(dict(objects)))
    if settings.module == FROM_PYTHON:
        name = getattr(objects["module"], "__name__", type(objects["module"]).__name__)
        if not (hasattr(objects["module"], "state_dict") and not isinstance(objects["module"], type)):
            if not (settings.weights or settings.untrained):
                raise ModelError(
                    f"{name} makes a network. Give the network itself, `weights` or `untrained`."
                )
        elif settings.arguments:
            raise ModelError(f"{name} is made already, so it has no use for `arguments`.")
    weights = _state_file(settings, base) or Checkpoint(name, f"sha256:{hash_value(source)}")
    family, file = (
        settings.family or ("speech" if settings.sample_rate else "vision"),
        next(iter(weights.hashes), None),
    )
    return PinnedModel(
        name,
        family,
        MODULE,
        settings,
        weights,
        seed,
        state_file=file,
        code=code,
        objects=objects,
        source=hash_value(source),
    )


def _state_file(settings: ModelSettings, base: Path) -> Checkpoint | None:
    if settings.weights is None:
        return None
    if not (path := (base / Path(settings.weights).expanduser()).resolve()).is_file():
        raise ModelError(f"`weights` must name a file with a state dict here, and {path} is none.")
    sha256 = hash_file(path)
    return Checkpoint(path.name, f"sha256:{sha256}", hashes={path: sha256})
