"""The sizes of what a run has yet to do, known once its files are read and before any model runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from alignbase.compute.models import PinnedModel
from alignbase.compute.models.sizes import model_size
from alignbase.compute.sources.needs import TargetOutline
from alignbase.labelled.items import Stimulus


@dataclass(frozen=True)
class ModelLoad:
    """A model on one input. It has either `stored_widths`, or a `model` that is to run on its `stimuli`.

    If it `is_timed`, its items are the events of a timeline.
    """

    name: str
    n_items: int
    stored_widths: Sequence[int] = ()
    model: PinnedModel | None = None
    stimuli: Sequence[Stimulus] = ()
    is_timed: bool = False

    @cached_property
    def widths(self) -> Sequence[int]:
        """Each layer's number of features, or 0 for a ready-made RDM."""
        return model_size(self.model, self.stimuli).widths if self.model else self.stored_widths


@dataclass(frozen=True)
class TargetLoad:
    """A target, with those of its `n_models` that are yet to be scored. Sizes are 0 where they do not apply.

    `n_pairs` counts the pairs that have values, or else the triplets. `n_values` counts its responses, and
    `n_channels` the channels of all its participants. The items of a time series are its samples.
    """

    outline: TargetOutline
    n_items: int
    n_pairs: int
    models: Sequence[ModelLoad]
    n_models: int
    n_values: int = 0
    n_channels: int = 0
    n_times: int = 0
    n_delays: int = 0
    is_new: bool = True

    @property
    def name(self) -> str:
        return self.outline.spec.name

    @property
    def n_participants(self) -> int:
        return self.outline.n_participants

    @property
    def n_possible_pairs(self) -> int:
        return math.comb(self.n_items, 2)

    @property
    def widths(self) -> list[int]:
        """The mean number of responses behind an item's vector, once for each RDM that is made of them."""
        n_rdms = self.n_participants * (self.n_times or 1)
        return [self.n_values // (self.n_items * n_rdms)] * n_rdms

    @property
    def depths(self) -> list[int]:
        """Each model's number of layers."""
        return [len(model.widths) for model in self.models]

    @property
    def n_layers(self) -> int:
        return sum(self.depths)

    @property
    def deepest(self) -> int:
        return max(self.depths, default=0)


@dataclass(frozen=True)
class Workload:
    """`models` are those that are new. An audit also has `n_meshes` to render, and its encoders' views."""

    models: Sequence[ModelLoad] = ()
    targets: Sequence[TargetLoad] = field(default=())
    n_meshes: int = 0
    bytes_read: int = 0
