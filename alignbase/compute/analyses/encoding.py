"""Encoding models. One job fits a model to a target, and its measures read what that stored."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AliasChoices, Field, model_validator

from alignbase.compute import stats
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import Given
from alignbase.compute.engine.cost import DOUBLE_OPERATIONS_A_SECOND, GB, Cost
from alignbase.compute.engine.job import Outputs
from alignbase.compute.models.memory import usable_cores
from alignbase.compute.sources.needs import Need
from alignbase.compute.sources.pairings import Pairings, pairing_case
from alignbase.compute.sources.source import Source
from alignbase.compute.sources.targets import Target
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.numerics.parallel import Advance
from alignbase.ingest.study.claims import Predictor, PredictorSets
from alignbase.ingest.study.fields import OR_ONE, refuse
from alignbase.ingest.study.fold_settings import FoldSettings
from alignbase.ingest.study.sections import Section
from alignbase.ingest.study.spec import StudySpec
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.crossnobis import WITH_NOISE
from alignbase.labelled.distances import Distance
from alignbase.labelled.fold_frames import folds_frame
from alignbase.labelled.folds import Folds
from alignbase.labelled.forms import Form
from alignbase.measures.encoding import HELD_OUT_R, IDENTIFICATION, PREDICTED_RSA

MAX_BANDS = 10
MAX_PENALTIES = 100
Penalties = Annotated[
    tuple[Annotated[float, Field(gt=0, allow_inf_nan=False)], ...], OR_ONE, Field(max_length=MAX_PENALTIES)
]


class EncodingSettings(FoldSettings):
    penalty: Penalties = Field(
        (),
        validation_alias=AliasChoices("penalty", "penalties"),
        description="A fixed ridge penalty, or a list to choose from. Default: fitted for each channel.",
    )
    standardize: bool | None = Field(None, description="Z-score the features. Default: as each model says.")
    banded: PredictorSets = Field((), description="Models to fit together, for each one's unique variance.")

    @model_validator(mode="after")
    def _some_bands(self) -> Self:
        if any(len(set(bands)) < len(bands) or not 2 <= len(bands) <= MAX_BANDS for bands in self.banded):
            raise ValueError(f"`banded` takes 2 to {MAX_BANDS} different models")
        return self


ENCODING: Section[EncodingSettings | None] = Section("encoding", EncodingSettings | None, None)


def _check(study: StudySpec) -> None:
    settings = ENCODING.of(study)
    if not settings:
        return
    names_column = settings.split or (isinstance(settings.folds, str) and settings.folds != "run")
    if names_column and any(target.time_series for target in study.targets):
        raise ValueError(
            'time series take no column as `folds` or `split`. Give a number, "run", or `test_runs`'
        )
    if study.has_only_time_series:
        refuse(settings, {"groups"}, "time series, whose units are stretches of time")
        refuse(study.inference, {"groups"}, "time series, whose units are stretches of time")
        refuse(study.inference, {"permutations", "large_sample"}, "time series, whose tests use `bootstrap`")
    else:
        check_fold_columns(study, ENCODING.name, settings)


def check_fold_columns(study: StudySpec, section: str, settings: FoldSettings) -> None:
    if settings.columns and not study.items:
        raise ValueError(
            f"`[{section}]` names the column {settings.columns[0]!r}: add `[items]` with its `file`"
        )


def _needs(study: StudySpec) -> Iterator[Need]:
    if not (settings := ENCODING.of(study)):
        return
    yield Need(
        "[encoding]",
        "`responses` or `time_series`",
        lambda target: bool(target.spec.responses or target.spec.time_series),
        takes_vectors=True,
    )
    for key in sorted({"gap", "test_runs"} & settings.model_fields_set):
        yield Need.of_form(f"`{key}`", "time_series")


def banded_sets(study: StudySpec, target: TargetSpec) -> list[tuple[Predictor, ...]]:
    """List the sets of models that are fitted together on a target."""
    settings = ENCODING.of(study)
    return list(dict.fromkeys([*settings.banded, *target.partition])) if settings else []


def predicted_targets(pairings: Pairings, form: Form) -> list[Target]:
    """Return the targets whose responses are to be predicted, and come in this form."""
    return [target for target in pairings.targets_with(form) if target.folds and ENCODING.of(pairings.study)]


def is_z_scored_in_folds(study: StudySpec, model: Source, asked: bool | None) -> bool:
    """Whether each fold z-scores a model's vectors on its training items. `asked` is a section's own wish."""
    if asked is not None:
        return asked
    # Several columns come scaled by all of the items, which z-scoring undoes.
    spec = study.models[model.labels["model"]]
    return study.is_standardized(spec) or len(spec.columns) > 1


def is_z_scored_for_encoding(study: StudySpec, model: Source) -> bool:
    settings = ENCODING.of(study)
    return is_z_scored_in_folds(study, model, settings.standardize if settings else None)


def fit_arguments(pairings: Pairings, form: Form) -> Iterator[tuple[Source, Target, dict[str, Any]]]:
    """Yield each model that has vectors with each target that it is to predict, and a fit's arguments."""
    settings = ENCODING.of(pairings.study)
    for target in predicted_targets(pairings, form):
        assert settings is not None
        for model in target.models:
            if model.offers("embeddings"):
                arguments = {
                    "model": target.fitted_vectors(model),
                    "target": target.fitted_responses(form),
                    "folds": target.folds,
                    "standardize": Given(is_z_scored_for_encoding(pairings.study, model)),
                    "penalties": Given(list(settings.penalty)),
                }
                yield model, target, arguments


def _fits(pairings: Pairings) -> Iterator[Case]:
    study = pairings.study
    for model, target, arguments in fit_arguments(pairings, "trials"):
        distance = study.distance_of(target.spec)
        arguments["distance"] = Given("euclidean" if distance in WITH_NOISE else distance)
        arguments["standardize_patterns"] = Given(study.is_standardized(target.spec))
        yield pairing_case(model, target, arguments)


def fitting_cost(step: str, target: TargetLoad, study: StudySpec, widths: list[int]) -> Cost:
    """Estimate the ridge regressions from feature spaces of these widths to all channels, at all times."""
    settings = ENCODING.of(study)
    assert settings is not None
    n_folds = 1 if settings.split else settings.folds if isinstance(settings.folds, int) else 5
    n_items = target.n_items
    n_responses = target.n_channels * (target.n_times or 1)
    ranks = [min(n_items, width) for width in widths]
    decomposing = (
        sum(n_items * rank * (width + 10 * rank) for width, rank in zip(widths, ranks, strict=True))
        / DOUBLE_OPERATIONS_A_SECOND
    )
    # Each response is scored once, and multiplied with each eigenvector in float32.
    predicting = sum(n_items * n_responses * (1e-8 + 1.5e-11 * rank) for rank in ranks)
    # Each participant at each time is at least one block, whose overhead no thread shares.
    overhead = 2e-4 * len(widths) * target.n_participants * (target.n_times or 1)
    return Cost(
        step,
        seconds=n_folds * ((decomposing + predicting) / usable_cores() + overhead),
        memory=0.4 * GB + 40 * n_items * max(ranks, default=0) + 4 * target.n_values / target.n_participants,
        disk=30 * n_responses * len(widths),
        remedy="Take fewer items, or `project` the layers.",
    )


def _cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    if ENCODING.of(study) and target.n_values and not target.n_delays:
        widths = [width for model in target.models for width in model.widths if width]
        yield fitting_cost(f"encoding {target.name}", target, study, widths)


@analysis(
    "encoding",
    version=5,
    title="Encoding",
    tables=["encoding_fits"],
    cases=_fits,
    section=ENCODING,
    check=_check,
    needs=_needs,
    cost=_cost,
    heavy=True,
)
def encoding(
    model: Embeddings,
    target: Embeddings,
    folds: Folds,
    standardize: bool,
    penalties: list[float],
    distance: Distance,
    standardize_patterns: bool,
    device: str,
    advance: Advance,
) -> Outputs:
    """`distance` and `standardize_patterns` are the target's, for RDMs of the predictions."""
    fitting = stats.Fitting(folds, penalties, distance, standardize_patterns, stats.Device.named(device))
    layers = [stats.Features(values, standardize) for values in model.values]
    held_out, frames = stats.encode_layers(layers, target, fitting, advance)
    return frames | {
        HELD_OUT_R.name: held_out.r.to_frame(),
        PREDICTED_RSA.name: held_out.rsa.to_frame(),
        IDENTIFICATION.name: held_out.identification.to_frame(),
        "folds": folds_frame(folds, target.items),
    }
