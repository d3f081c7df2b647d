"""The models and targets that a study names as controls, or as parts of one fit."""

from collections.abc import Iterator, Sequence

from alignbase.compute.sources.pairings import Pairings
from alignbase.compute.sources.source import Source
from alignbase.compute.sources.targets import Target
from alignbase.errors import InputError, listing
from alignbase.ingest.labels import absent
from alignbase.ingest.study.claims import Predictor
from alignbase.labelled.dependence import Confounds
from alignbase.labelled.items import positions


def _model_name(pairings: Pairings, predictor: Predictor) -> str | None:
    return predictor.model or (predictor.name if predictor.name in pairings.context.spec.models else None)


def _source(pairings: Pairings, target: Target, predictor: Predictor, shown: str | None) -> Source | None:
    """Find a predictor's arrays, on the target's items. Return None if its model has no results."""
    where = f"Target {target.spec.name!r}: {str(predictor)!r}"
    is_series = target.source.offers("time_series")
    if model := _model_name(pairings, predictor):
        usable = target.models if is_series else [source for source in pairings.models if not source.events]
        found = [source for source in usable if source.labels["model"] == model]
        has_gap = any(name == model for name, _ in pairings.context.models.gaps)
        if not (found or has_gap) and any(source.labels["model"] == model for source in pairings.models):
            raise InputError(f"{where} is not a model of what this target's participants were shown.")
        key, wanted, preferred = "input", predictor.input, shown
    else:
        others = [each.source for each in pairings.targets if each is not target]
        found = [each for each in others if each.labels["target"] == (predictor.target or predictor.name)]
        key, wanted, preferred = "condition", predictor.condition, target.source.labels["condition"]
    choices = {each.labels[key]: each for each in found}
    # With an input missing, the one that is left might not be the one that was meant.
    is_whole = choices and not any(name == model for name, _ in pairings.context.models.gaps)
    source = choices.get(wanted or preferred or "") or (
        found[0] if is_whole and len(found) == 1 and not wanted else None
    )
    if source is None:
        if is_whole:
            example = f'{{ {"model" if model else "target"} = "…", {key} = "…" }}'
            raise InputError(f"{where} has the {key}s {listing(choices)}. Name one, as in {example}.")
        return None
    if not model and (is_series or source.offers("time_series")):
        raise InputError(f"{where} is a target, and a time series is only fitted from models.")
    if source.offers("movies"):
        raise InputError(f"{where} changes over time. Give it a `window`, to use its mean.")
    if not is_series and (lacking := absent(target.source.stored.items, source.stored.items)):
        raise InputError(f"{where} lacks the items {listing(lacking)}. Leave them out with `subset`.")
    if (predictor.layer or 0) > len(source.stored.names):
        raise InputError(f"{where} has only {len(source.stored.names)} layers.")
    own = source.stored.dependence.held
    own = own and own.of_items(positions(source.stored.items, target.source.stored.items))
    return source.cut(
        items=target.source.stored.items,
        layer=predictor.layer or source.stored.layer,
        dependence=target.design.dependence.for_rdms(is_target=False),
        own_confounds=Confounds() if own == target.design.dependence.held else own,
    )


def predictor_sources(
    pairings: Pairings, target: Target, predictors: Sequence[Predictor], shown: str | None = None
) -> list[Source]:
    """Return all of the predictors' arrays or, if any are missing, none."""
    found = [_source(pairings, target, each, shown) for each in predictors]
    return list(filter(None, found)) if all(found) else []


def control_sets(pairings: Pairings, target: Target, model: Source) -> Iterator[tuple[str, list[Source]]]:
    """Yield the name and the arrays of each set of a target's controls, without the model itself."""
    name, shown = model.labels["model"], model.labels["input"]

    def is_itself(each: Predictor) -> bool:
        return _model_name(pairings, each) == name and each.input in (None, shown) and not each.layer

    sets = ([each for each in controls if not is_itself(each)] for controls in target.spec.controls)
    for controls in {frozenset(each): each for each in sets}.values():
        if sources := predictor_sources(pairings, target, controls, shown):
            yield ", ".join(map(str, controls)), sources
