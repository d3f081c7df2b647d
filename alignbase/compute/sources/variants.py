"""A study's models and targets once more, under each combination of the choices in `[robustness]`."""

from dataclasses import replace
from itertools import product
from typing import Any, get_args

from alignbase.compute.models import PinnedModel
from alignbase.compute.models.families import IMAGE
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.models import StudyModels
from alignbase.compute.sources.pairings import Pairings
from alignbase.compute.sources.targets import prepare_sources
from alignbase.errors import InputError
from alignbase.ingest.study.model_settings import Pooling, grid_size, keeps_positions
from alignbase.schema.rows import RunRows

_TOKEN_POOLINGS = get_args(Pooling)
_POOLING_NAMES = {
    "target": "target tokens",
    "all": "all tokens",
    "first": "first token",
    "last": "last token",
    "flatten": "flattened",
}


def variants_of(
    pairings: Pairings, measure: str, uses_distance: bool
) -> list[tuple[dict[str, Any], Pairings]]:
    """Return the labels and the pairings of each variant under one measure.

    All read the same files and share every extraction, except that each pooling of a model needs its own.
    """
    spec, found = pairings.context.spec.robustness, []
    assert spec is not None
    lists: Any = spec.distance if uses_distance else (), spec.standardize, spec.pooling
    for distance, standardize, pooling in product(*(dict.fromkeys(each or [None]) for each in lists)):
        choices = {"distance": distance, "standardize": standardize, "pooling": pooling}
        if (key := (distance, standardize, pooling)) not in pairings.variants:
            context = _varied(pairings.context, **choices)
            pairings.variants[key] = Pairings(context, *prepare_sources(context))
        words = [
            distance,
            {True: "z-scored", False: "as is", None: None}[standardize],
            pooling and _pooling_name(pooling),
            measure if spec.measures else None,
        ]
        found.append((choices | {"variant": ", ".join(filter(None, words))}, pairings.variants[key]))
    return found


def _varied(context: RunContext, distance: Any, standardize: Any, pooling: Any) -> RunContext:
    """Return a context whose study has these choices, and whose rows and messages go nowhere."""
    spec, models, pinned = context.spec, context.models, dict(context.models.pinned)
    chosen = {
        key: value
        for key, value in {"distance": distance, "standardize": standardize}.items()
        if value is not None
    }
    changes: dict[str, Any] = chosen | {
        "models": {
            name: each if each.has_own_distance else each.model_copy(update=chosen)
            for name, each in spec.models.items()
        }
    }
    if pooling in _TOKEN_POOLINGS or keeps_positions(pooling):
        pinned |= _repooled(models, pooling)
    elif pooling:
        changes["targets"] = tuple(each.model_copy(update={"pooling": pooling}) for each in spec.targets)
    spec = spec.model_copy(update=changes)
    failed = {name: cause for (name, shown), cause in models.failures.items() if shown is None}
    varied = replace(models, spec=spec, pinned=pinned, gaps={}, given_up={**models.given_up, **failed})
    return replace(context, spec=spec, models=varied, rows=RunRows(), say=lambda _: None, admit=None)


def _repooled(models: StudyModels, pooling: str) -> dict[str, PinnedModel]:
    """Return the models that can take this pooling, set to it. Only pictures have positions to keep."""
    repooled = {}
    for name, model in models.pinned.items():
        if model.family != "baseline" and (model.reads(IMAGE) or not keeps_positions(pooling)):
            settings = model.settings.model_copy(update={"pooling": pooling})
            repooled[name] = replace(model, settings=settings, sentence=None)
    if keeps_positions(pooling) and not repooled and not models.gaps:
        raise InputError(
            f"[robustness] has the pooling {pooling!r}, and the study runs no network that reads pictures. "
            "Remove it from the list."
        )
    return repooled


def _pooling_name(pooling: str) -> str:
    if side := grid_size(pooling):
        return f"{side} × {side} grid"
    return _POOLING_NAMES.get(pooling, f"{pooling} RDMs")
