"""What every measure gives: a model's scores on a target, with their draws and the design that dealt them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

import numpy as np
import polars as pl

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.scheme import BootstrapScheme, Drawn, Draws


@dataclass(frozen=True, eq=False)
class PermutedScores:
    """The layers' scores under each order of the items.

    Attributes
    ----------
    scores : ndarray, shape (n_orders, n_layers)
        The true order comes first.
    rounding : ndarray, shape (n_layers,)
        The rounding error within which scores are tied.
    """

    scores: np.ndarray
    rounding: np.ndarray


@dataclass(frozen=True, eq=False)
class ParticipantScores:
    """The layers' scores against single participants.

    Attributes
    ----------
    scores : ndarray, shape (n_participants, n_layers)
        NaN for a participant who cannot be scored.
    mean : ndarray, shape (n_layers,)
        The mean over those who can.
    draws : dict of ndarray, each of shape (n_draws, n_layers)
        That mean in the design's draws. Empty if it is to have no interval.
    """

    scores: np.ndarray
    mean: np.ndarray
    draws: Draws = field(default_factory=dict)


@dataclass(eq=False)
class LayerScores:
    """One model's scores on one target. Tables, comparisons and contrasts take these, and score nothing.

    Attributes
    ----------
    design : Design
        The design that dealt the draws and the permutations.
    values : ndarray, shape (n_layers,)
        NaN where a layer has no score.
    draws : dict of ndarray, each of shape (n_draws, n_layers)
        The scores in each set of `design.scheme.drawn`. NaN where a draw leaves a score undefined.
    n_items : int
        The number of items that were compared.
    reasons : sequence of str or None, optional
        Why each layer has no score.
    permuted : PermutedScores, optional
        Without these, the test against chance takes the draws of items.
    participants : ParticipantScores, optional
    n_pairs : ndarray, shape (n_layers,), optional
        The pairs of items that each layer and the target both have.
    baseline : ndarray, shape (n_layers,), optional
        The scores with the items shuffled once.
    held_out : float
        The score, on some items, of the layer that is best on others.
    bounds : tuple of float
        The least and the largest possible score.
    chance : float
        The score of an unrelated model, for a test without permutations.
    knows_chance : bool
        False where only permutations tell that score, so that there is no test without them.
    n_choices : int, optional
        For an accuracy, the number of choices. No test is then surer than the binomial one.
    has_paper_test : bool
        Whether the concept paper's tests apply.
    is_large_sample : bool
        Whether large-sample methods made the draws.
    detrended : LayerScores, optional
        The same without slow drifts. A layer is above chance only if it is so here too.
    gain : LayerScores, optional
        For fitted weights: these scores less those of the plain model on the same pairs.
    """

    design: Design
    values: np.ndarray
    draws: Draws
    n_items: int
    reasons: Sequence[str | None] = ()
    permuted: PermutedScores | None = None
    participants: ParticipantScores | None = None
    n_pairs: np.ndarray | None = None
    baseline: np.ndarray | None = None
    held_out: float = np.nan
    bounds: tuple[float, float] = (-1, 1)
    chance: float = 0
    knows_chance: bool = True
    n_choices: int | None = None
    has_paper_test: bool = False
    is_large_sample: bool = False
    detrended: "LayerScores | None" = None
    gain: "LayerScores | None" = None

    def __post_init__(self) -> None:
        # Rounded as in the store, so that a test is the same before and after.
        self.draws = {name: drawn.astype(np.float32) for name, drawn in self.draws.items() if len(drawn)}

    @property
    def scored(self) -> np.ndarray:
        """The positions of the layers that have a score."""
        return np.flatnonzero(~np.isnan(self.values))

    @property
    def best(self) -> int:
        """The position of the best layer. Some layer must have a score."""
        return int(np.nanargmax(self.values))

    def estimates(self, layers: np.ndarray, scheme: BootstrapScheme | None = None) -> Estimates:
        """Return some layers' scores with their bootstrap errors.

        Parameters
        ----------
        layers : ndarray of int
            The layers' positions.
        scheme : BootstrapScheme, optional
            By default the design's. That of a contrast may draw what this target has only one of, such as
            participants, and its scores are then the same in all those draws.

        Returns
        -------
        Estimates
        """
        own = {name: drawn[:, layers] for name, drawn in self.draws.items()}
        constant = np.zeros((self.design.n_draws, len(layers)))
        missing: Draws = dict.fromkeys(get_args(Drawn), constant)
        missing["both"] = own.get("items", constant)
        return Estimates.of(self.values[layers], missing | own, scheme or self.design.scheme)

    def to_frame(self) -> pl.DataFrame:
        """Lay out for the store what comparisons and contrasts need, with a row for each layer."""
        columns: dict[str, object] = {
            "value": self.values,
            "n_pairs": self.n_pairs,
            "n_items": self.n_items,
            "chance": self.chance,
            "has_paper_test": self.has_paper_test,
            "design": self.design.to_json(),
        }
        for name, drawn in self.draws.items():
            columns[name] = np.ascontiguousarray(drawn.T)
        return pl.DataFrame(columns)

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> "LayerScores":
        """Read a result of `to_frame`."""
        return cls(
            design=Design.from_json(frame["design"][0]),
            values=frame["value"].to_numpy(),
            draws={name: frame[name].to_numpy().T for name in get_args(Drawn) if name in frame.columns},
            n_items=frame["n_items"][0],
            n_pairs=frame["n_pairs"].to_numpy() if frame["n_pairs"].count() else None,
            chance=frame["chance"][0],
            has_paper_test=frame["has_paper_test"][0],
        )
