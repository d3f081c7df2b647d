"""Decoding a model's vectors, or the items' classes, from a target's responses, also over time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self

import polars as pl
from pydantic import AliasChoices, Field, model_validator

from alignbase.compute import stats
from alignbase.compute.analyses.encoding import ENCODING, Penalties, check_fold_columns, is_z_scored_in_folds
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import Given, GivenRecord, Hashed
from alignbase.compute.engine.cost import DOUBLE_OPERATIONS_A_SECOND, GB, Cost
from alignbase.compute.engine.job import Input, Outputs
from alignbase.compute.models.memory import usable_cores
from alignbase.compute.sources.designs import GivenDesign
from alignbase.compute.sources.facts import StudyFacts
from alignbase.compute.sources.needs import Need
from alignbase.compute.sources.pairings import Pairings, pairing_case
from alignbase.compute.sources.source import Source
from alignbase.compute.sources.targets import Target
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.numerics.parallel import Advance
from alignbase.errors import InputError, listing
from alignbase.hashing import hash_value
from alignbase.ingest.study.fields import refuse
from alignbase.ingest.study.fold_settings import FoldSettings
from alignbase.ingest.study.sections import Section
from alignbase.ingest.study.spec import StudySpec
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.folds import Folds
from alignbase.labelled.forms import Form
from alignbase.labelled.transfer import own_items
from alignbase.measures.decoding import CLASSIFICATION, DECODING
from alignbase.measures.measure import Measure

_VERSION = 2


class DecodingSettings(FoldSettings):
    across: Literal["items", "runs"] = Field(
        "items", description="What is held out: items, or for classification each run of the trials."
    )
    penalty: Penalties = Field(
        (),
        validation_alias=AliasChoices("penalty", "penalties"),
        description="A fixed ridge penalty, or a list to choose from. Default: fitted for each layer.",
    )
    standardize: bool | None = Field(
        None, description="Z-score the channels and the features. Default: as each target and model says."
    )

    @property
    def holds_out_runs(self) -> bool:
        return self.across == "runs"

    @model_validator(mode="after")
    def _of_items(self) -> Self:
        refuse(self, {"gap", "test_runs"}, "decoding, which takes no time series")
        if self.holds_out_runs:
            refuse(self, {"folds", "split"}, 'across = "runs", where each run is a fold')
        return self


SECTION: Section[DecodingSettings | None] = Section("decoding", DecodingSettings | None, None)


def _check(study: StudySpec) -> None:
    if not (settings := SECTION.of(study)):
        return
    check_fold_columns(study, SECTION.name, settings)
    if settings.holds_out_runs and ENCODING.of(study):
        raise ValueError(
            '[encoding] holds out items, and [decoding] has across = "runs". Make them two studies'
        )
    if settings.holds_out_runs and not any(model.columns for model in study.models.values()):
        raise ValueError(
            'across = "runs" is for classification: add a model of a categorical column of [items]'
        )


def _needs(study: StudySpec) -> Iterator[Need]:
    if SECTION.of(study):
        yield Need(
            "[decoding]", "`responses`", lambda target: bool(target.spec.responses), takes_vectors=True
        )


def _classes(
    pairings: Pairings, facts: StudyFacts, model: Source, target: Target, holds_out_runs: bool
) -> list[str] | None:
    """Name the class of each row, or give None for a model whose vectors are to be decoded."""
    columns = pairings.study.models[model.labels["model"]].columns
    if not (classes := columns and facts.classes(target.fitted_items, columns)):
        return None
    assert target.design.folds is not None
    own = classes[: len(target.source.stored.items)]
    if len(set(own)) < 2:  # as in a subset, where RSA has no score either
        return classes
    where = f"Classifying {model} on {target.source}"
    if target.transfer and (lone := set(own) ^ set(classes[len(own) :] or own)):
        raise InputError(
            f"{where}: only one side of `trained_on` has {listing(sorted(lone))}. Take a `subset`."
        )
    if fault := _class_order_fault(target, classes, holds_out_runs):
        raise InputError(
            f"{where}: {fault}, so a drift would be decoded as the classes. If the rows "
            "were only sorted, or you have removed such drift, give the target `serial = false`."
        )
    if holds_out_runs:
        return classes
    assert target.folds is not None
    try:
        stats.check_classes(classes, target.folds.value)
        return classes
    except InputError as error:
        if not (alone := stats.untrainable_classes(own, target.design.folds)):
            raise InputError(f"{where}: {error}.") from error
    pairings.context.say(
        f"  {where} would leave nothing of {listing(alone)} to train on, since each is one item or group. "
        "Its vectors are decoded instead"
    )
    return None


def _class_order_fault(target: Target, classes: Sequence[str], holds_out_runs: bool) -> str | None:
    """A drift passes for the classes only if it follows them in the training and in the tested runs alike."""
    of_items = dict(zip(target.fitted_items, classes, strict=True))
    faults = [
        stats.class_order_fault(
            side.experiment,
            {item: of_items[item] for item in side.stored.items},
            target.spec.serial,
            holds_out_runs,
        )
        if side.experiment
        else None
        for side in [target.source, *([target.transfer.source] if target.transfer else [])]
    ]
    return faults[0] if all(faults) else None


def _cases(measure: Measure, form: Form, pairings: Pairings) -> Iterator[Case]:
    """Yield the models that are decoded under this measure."""
    study = pairings.study
    if not (settings := SECTION.of(study)):
        return
    facts = StudyFacts(pairings.context)
    for model, target in pairings.pairs("embeddings", form):
        if not target.folds:
            continue
        classes = _known_classes(pairings, facts, model, target, settings.holds_out_runs)
        if bool(classes) != (measure is CLASSIFICATION) or (settings.holds_out_runs and not classes):
            continue
        z_scores = (
            study.is_standardized(target.spec) if settings.standardize is None else settings.standardize
        )
        arguments: dict[str, Any] = {
            "target": target.fitted_responses(form),
            "folds": target.folds,
            "settings": GivenRecord(stats.DecoderSettings(list(settings.penalty), z_scores)),
        }
        names = sorted(set(classes or ()))
        if classes:
            numbers = list(map(names.index, classes))
            arguments["classes"] = Hashed(numbers, Input(hash_value(numbers), file=facts.file))
            arguments["across_runs"] = Given(settings.holds_out_runs)
            if settings.holds_out_runs and (experiment := target.source.experiment):
                own = dict(zip(target.source.stored.items, classes, strict=False))
                arguments["n_blocks"] = Given(stats.count_blocks(experiment, own))
        else:
            arguments["model"] = target.fitted_vectors(model)
            arguments["standardize_model"] = Given(is_z_scored_in_folds(study, model, settings.standardize))
        case = pairing_case(model, target, arguments)
        yield Case(case.labels, arguments, case.layers, case.participants, partial(_named, measure, names))


def _known_classes(
    pairings: Pairings, facts: StudyFacts, model: Source, target: Target, holds_out_runs: bool
) -> list[str] | None:
    """Call `_classes` once for each pairing, so that it says nothing twice."""
    key = "classes", *model.labels.values(), *target.labels.values()
    if key not in pairings.known:
        pairings.known[key] = _classes(pairings, facts, model, target, holds_out_runs)
        if holds_out_runs and not pairings.known[key]:
            pairings.context.say(
                f"  Decoding across runs leaves out {model}: it is for categorical `columns`"
            )
    return pairings.known[key]


def _named(measure: Measure, classes: Sequence[str], rows: pl.DataFrame) -> pl.DataFrame:
    if "true_class" not in rows.columns:
        return rows.with_columns(measure=pl.lit(measure.name))
    return rows.with_columns(
        pl.Series(side, classes).gather(rows[side]) for side in ("true_class", "predicted_class")
    )


def _tasks(
    target: Embeddings,
    folds: Folds,
    model: Embeddings | None = None,
    standardize_model: bool = False,
    classes: Sequence[int] = (),
    across_runs: bool = False,
    n_blocks: int | None = None,
) -> list["stats.DecodingTask"]:
    if model:
        layers = [stats.Features(values, standardize_model) for values in model.values]
        return stats.vector_tasks(layers, target, folds)
    if across_runs:
        return stats.class_tasks_across_runs(classes, target, len(own_items(target)), n_blocks)
    return stats.class_tasks(classes, target, folds)


def _cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    if not (SECTION.of(study) and target.n_values and not target.n_delays):
        return
    n_items = target.n_items
    n_times = target.n_times or 1
    n_channels = target.n_channels / target.n_participants
    rank = min(n_items, n_channels)
    columns = [min(2 * n_items, width) for model in target.models for width in model.widths if width]
    decomposing = len(target.models) * n_items * rank * (n_channels + 10 * rank) / DOUBLE_OPERATIONS_A_SECOND
    testing_times = n_times + 1 if target.outline.spec.trained_on else 1
    a_layer = [3e-4 + 3e-11 * n_items * width * (rank + testing_times * n_items / 10) for width in columns]
    n_cells = len(columns) * n_times * (testing_times + target.n_participants)
    yield Cost(
        f"decoding {target.name}",
        seconds=5 * target.n_participants * n_times * (decomposing + sum(a_layer)) / usable_cores(),
        memory=0.3 * GB
        + 8 * target.n_values
        + 20 * n_items * target.deepest * max(columns, default=0)
        + 400 * n_cells,
        disk=30 * n_cells,
        remedy="Take fewer items or layers, or `decimate` the times.",
    )


def _decode(
    measure: Measure,
    target: Embeddings,
    folds: Folds,
    settings: "stats.DecoderSettings",
    advance: Advance,
    **decoded: Any,
) -> Outputs:
    held_out, frames = stats.decode(_tasks(target, folds, **decoded), settings, folds, len(own_items(target)))
    advance(1)
    return frames | {measure.name: held_out.to_frame()}


analysis(
    DECODING.name,
    version=_VERSION,
    title="Decoding",
    tables=["decoding_fits"],
    cases=partial(_cases, DECODING, "trials"),
    section=SECTION,
    check=_check,
    needs=_needs,
    cost=_cost,
    heavy=True,
)(partial(_decode, DECODING))
analysis(
    CLASSIFICATION.name,
    version=_VERSION,
    title="Classification",
    tables=["decoding_fits", "confusions"],
    cases=partial(_cases, CLASSIFICATION, "trials"),
    heavy=True,
)(partial(_decode, CLASSIFICATION))


def _timed_cases(pairings: Pairings, only_trained_on: bool = False) -> Iterator[Case]:
    targets: Mapping[tuple[str, str], Target] = {
        (target.labels["condition"], target.labels["target"]): target for target in pairings.targets
    }
    for measure in (DECODING, CLASSIFICATION):
        for case in _cases(measure, "epochs", pairings):
            target = targets[case.labels["condition"], case.labels["target"]]
            if target.transfer or not only_trained_on:
                design = GivenDesign(target.design.for_held_out().with_resampling(permutations=0))
                labels = {**case.labels, "controls": "", "measure": measure.name}
                yield Case(labels, {**case.arguments, "design": design}, case.layers, case.participants)


@analysis(
    "time-decoding",
    version=_VERSION,
    title="Decoding over time",
    tables=["time_scores", "peak_times", "participant_courses"],
    cases=_timed_cases,
    heavy=True,
)
def over_time(
    target: Embeddings,
    folds: Folds,
    settings: "stats.DecoderSettings",
    design: Design,
    advance: Advance,
    **decoded: Any,
) -> Outputs:
    times = target.arrays[0]["time"].to_numpy()
    tasks = _tasks(target, folds, **decoded)
    return stats.decode_over_time(tasks, settings, times, len(own_items(target)), design, advance)


@analysis(
    "decoding-generalization",
    version=_VERSION,
    title="Decoding across time",
    tables=["generalization_cells"],
    cases=partial(_timed_cases, only_trained_on=True),
    heavy=True,
)
def across_time(
    target: Embeddings,
    folds: Folds,
    settings: "stats.DecoderSettings",
    design: Design,
    advance: Advance,
    **decoded: Any,
) -> Outputs:
    times = target.arrays[0]["time"].to_numpy()
    cells = stats.decode_across_time(_tasks(target, folds, **decoded), settings, times, design, advance)
    return {"generalization_cells": cells}
