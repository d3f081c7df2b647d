"""Building each target's design, once, and handing it to jobs."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from alignbase.compute.engine.arguments import Argument
from alignbase.compute.engine.job import NOT_HERE, Input
from alignbase.compute.engine.store import Store
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.source import Source
from alignbase.compute.stats.inference.design import Design, Observations
from alignbase.compute.stats.inference.resampling import DEFAULT_OVER, Resampling
from alignbase.hashing import hash_value
from alignbase.ingest.study.spec import StudySpec
from alignbase.labelled.folds import Folds
from alignbase.labelled.forms import Form
from alignbase.labelled.items import LARGE_FROM, MAX_ITEMS
from alignbase.labelled.raters import Raters

# The forms that can lack pairs of items.
_OF_PAIRS: tuple[Form, ...] = ("rdms", "movies", "triplets")


def resampling_of(study: StudySpec) -> Resampling:
    asked = study.inference
    large_from = LARGE_FROM if asked.large_sample else MAX_ITEMS + 1
    over = asked.resample or DEFAULT_OVER
    return Resampling(asked.permutations, asked.bootstrap, study.seed, over, large_from=large_from)


def design_of(context: RunContext, target: Source, folds: Folds | None) -> Design:
    """Work out the design of a target, on the items that are to be scored."""
    observations = _StoredObservations(target, context.scheduler.workspace.store)
    return Design.of(observations, resampling_of(context.spec), folds)


@dataclass(frozen=True)
class _StoredObservations:
    """A target's data, which are loaded only if they may be sparse."""

    source: Source
    store: Store

    @property
    def items(self) -> tuple[str, ...]:
        return self.source.stored.items

    @property
    def names(self) -> tuple[str, ...]:
        return self.source.stored.names

    @property
    def raters(self) -> Raters | None:
        return self._loaded and self._loaded.raters

    def sparse_degrees(self) -> np.ndarray | None:
        return self._loaded and self._loaded.sparse_degrees()

    @cached_property
    def _loaded(self) -> Observations | None:
        stored = self.source.request(next(filter(self.source.offers, _OF_PAIRS))).resolve()
        if stored is None or stored.is_complete or stored.parts[0].sha256 == NOT_HERE:
            return None
        return stored.load(self.store)


@dataclass(frozen=True, eq=False)
class GivenDesign(Argument):
    """A design as a job's argument. Its folds are left out, since only a fit depends on them."""

    design: Design

    def parameters(self, role: str) -> dict[str, Any]:
        return {"resampling": asdict(self.design.resampling)}

    def inputs(self, role: str) -> dict[str, Input]:
        return {role: Input(hash_value(self.design.to_json()))}

    def load(self, store: Store) -> Design:
        # A copy, so that its draws are freed with the job.
        return replace(self.design, folds=None)
