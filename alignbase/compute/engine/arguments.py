"""Handles on stored arrays and tables, from which a job gets its key and then its arguments."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import numpy as np
import polars as pl

from alignbase.compute.engine.job import Finished, Input, Outputs
from alignbase.compute.engine.store import Store
from alignbase.hashing import hash_value
from alignbase.labelled.arrays import Embeddings, RDMMovies, RDMs, Stack
from alignbase.labelled.dependence import Confounds, Dependence
from alignbase.labelled.distances import standardized
from alignbase.labelled.forms import Form
from alignbase.labelled.items import item_key
from alignbase.labelled.parquet import movies_from, read_layers, read_rdms_file
from alignbase.labelled.transfer import stacked
from alignbase.labelled.trials import averaged
from alignbase.labelled.triplets import Triplets

ArrayType = type[Embeddings] | type[RDMs] | type[RDMMovies] | type[Triplets]


class Argument(ABC):
    """What a job is given. Its `parameters` and `inputs` cover everything that `load` depends on."""

    def parameters(self, role: str) -> dict[str, Any]:
        """Return its short settings, as JSON."""
        return {}

    def inputs(self, role: str) -> dict[str, Input]:
        """Return its content, by hashes."""
        return {}

    @property
    def rdm_bytes(self) -> int:
        """The memory that it adds to a batch."""
        return 0

    @abstractmethod
    def load(self, store: Store) -> Any: ...


@dataclass(frozen=True)
class StoredArrays(Argument):
    """Embeddings or RDMs in the store, cut to `items` and, if given, to one `layer`.

    `parts` are Parquet files. `hashes` has each RDM's hash, which is the same whatever file it was read from.
    With `standardize`, embeddings are z-scored over all of their items before they are cut. With
    `average`, each item's trials become their mean. RDMs are `is_complete` if none lacks a pair. They are
    `adjusted` by their `dependence` once they are cut. A target that is another's control first holds its
    `own_confounds` constant. `copies` pairs a model's items that are one stimulus.
    `raters` are those whose judgements are pooled in them.
    """

    type: ArrayType
    parts: tuple[Input, ...]
    axis: Stack
    all_names: tuple[str, ...]
    items: tuple[str, ...]
    extra_dims: tuple[str, ...] = ()
    hashes: tuple[str, ...] = ()
    layer: int | None = None
    standardize: bool = False
    average: bool = False
    is_complete: bool = False
    raters: tuple[str, ...] = ()
    dependence: Dependence = field(default_factory=Dependence)
    copies: tuple[tuple[str, str], ...] = ()
    own_confounds: Confounds = field(default_factory=Confounds)

    def __str__(self) -> str:
        stack = f"{len(self.names):,} {self.axis}{'s' * (len(self.names) > 1)}"
        return " × ".join([stack, f"{len(self.items):,} items", *(f"{dim}s" for dim in self.extra_dims)])

    @property
    def names(self) -> tuple[str, ...]:
        return self.all_names[self.layer - 1 : self.layer] if self.layer else self.all_names

    @property
    def forms(self) -> set[Form]:
        """The forms in which they can be loaded."""
        if self.type is Embeddings:
            return {"epochs"} if "time" in self.extra_dims else {"embeddings", "trials", "channels"}
        return {"movies"} if self.type is RDMMovies else {"rdms"}

    @property
    def rdm_bytes(self) -> int:
        return 4 * len(self.names) * len(self.items) ** 2

    def inputs(self, role: str) -> dict[str, Input]:
        content = [Input(hash_value(self.hashes), self.parts[0].made_by)] if self.hashes else self.parts
        inputs = {f"{role} {number}" if number > 1 else role: part for number, part in enumerate(content, 1)}
        inputs |= {f"z-scoring of the {role}": Input(hash_value(True))} if self.standardize else {}
        if self.type is not Embeddings and self.dependence != Dependence():
            inputs[f"design of the {role}"] = Input(hash_value(asdict(self.dependence)))
        if self.type is not Embeddings and self.own_confounds:
            inputs[f"confounds of the {role}"] = Input(hash_value(asdict(self.own_confounds)))
        return inputs | {
            f"items of the {role}": Input(hash_value([list(map(item_key, self.items)), self.layer]))
        }

    def load(self, store: Store) -> Any:
        """Load the arrays, with layers or participants numbered from 1 so that names affect no result."""
        numbers = [str(number) for number in range(1, len(self.names) + 1)]
        if self.type is RDMMovies:
            movies = movies_from(store.read(self.parts[0].sha256)).select(self.items)
            return RDMMovies(self.items, numbers, movies.times, self._adjusted(movies.values))
        if self.type is RDMs:
            rdms = read_rdms_file(store.path(self.parts[0].sha256), self.axis, self.layer, store.folder)
            return RDMs(self.items, numbers, self._adjusted(rdms.select(self.items).values), self.axis)
        arrays = [array for part in self.load_parts(store) for array in part.arrays]
        return Embeddings(self.items, numbers, arrays, self.axis)

    def _adjusted(self, rdms: np.ndarray) -> np.ndarray:
        # A copy, so that its classes of pairs are freed again.
        return replace(self.dependence).adjusted(Dependence(held=self.own_confounds).adjusted(rdms))

    def load_parts(self, store: Store) -> Iterator[Embeddings]:
        """Yield the embeddings of one layer or participant at a time."""
        for file in self.parts:
            for part in read_layers(store.path(file.sha256), self.axis, self.layer, store.folder):
                part = averaged(part) if self.average else part
                yield (standardized(part) if self.standardize else part).select(self.items)


@dataclass(frozen=True, kw_only=True)
class StackedArrays(StoredArrays):
    """Embeddings that are loaded with those of a `trained` target's items after them, as in `stacked`."""

    trained: StoredArrays
    pairing: tuple[int, ...] | None

    @classmethod
    def of(cls, own: StoredArrays, trained: StoredArrays, pairing: tuple[int, ...] | None) -> "StackedArrays":
        return cls(
            **{entry.name: getattr(own, entry.name) for entry in fields(own)},
            trained=trained,
            pairing=pairing,
        )

    def parameters(self, role: str) -> dict[str, Any]:
        return {"pairing": self.pairing} if self.pairing else {}

    def inputs(self, role: str) -> dict[str, Input]:
        return super().inputs(role) | self.trained.inputs(f"trained {role}")

    def load(self, store: Store) -> Any:
        return stacked(super().load(store), self.trained.load(store), self.pairing)


@dataclass(frozen=True)
class Several(Argument):
    """Arguments that are loaded as one list."""

    members: tuple[StoredArrays, ...]

    def inputs(self, role: str) -> dict[str, Input]:
        inputs: dict[str, Input] = {}
        for number, member in enumerate(self.members, 1):
            inputs |= member.inputs(f"{role} ({member.axis}s) {number}")
        return inputs

    def load(self, store: Store) -> list[Any]:
        return [member.load(store) for member in self.members]


@dataclass(frozen=True, eq=False)
class Given(Argument):
    """A value of one case's own. It is JSON, and joins the job's parameters."""

    value: Any

    def parameters(self, role: str) -> dict[str, Any]:
        return {role: self.value}

    def load(self, _: Store) -> Any:
        return self.value


@dataclass(frozen=True, eq=False)
class GivenRecord(Given):
    """A dataclass, each of whose fields joins the job's parameters."""

    def parameters(self, role: str) -> dict[str, Any]:
        return asdict(self.value)


@dataclass(frozen=True, eq=False)
class Hashed(Argument):
    """A value that is too long for the job's parameters, and enters its key by the hash in `content`."""

    value: Any
    content: Input

    def inputs(self, role: str) -> dict[str, Input]:
        return {role: self.content}

    def load(self, _: Store) -> Any:
        return self.value


@dataclass(frozen=True)
class StoredTables(Argument):
    """The named outputs of other analyses' jobs, loaded as one dictionary for each job."""

    jobs: Sequence[Finished]
    names: Sequence[str]

    def inputs(self, role: str) -> dict[str, Input]:
        numbered = enumerate(self.jobs, 1)
        return {f"{role} {n} {name}": finished.input(name) for n, finished in numbered for name in self.names}

    def load(self, store: Store) -> list[Outputs]:
        return [{name: store.read(finished.sha256(name)) for name in self.names} for finished in self.jobs]


@dataclass(frozen=True)
class StoredFrame(Argument):
    """One output of another analysis's job."""

    job: Finished
    name: str

    def inputs(self, role: str) -> dict[str, Input]:
        return {role: self.job.input(self.name)}

    def load(self, store: Store) -> pl.DataFrame:
        return store.read(self.job.sha256(self.name))
