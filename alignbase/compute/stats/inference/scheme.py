"""How bootstrap draws become a variance and its degrees of freedom."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from alignbase.compute.stats.inference.resampling import Over

# A set of draws is named for what it resamples. "pairs" gives each rated pair a random weight, and
# "cells" gives one to each participant's judgements of each item.
Drawn = Literal["pairs", "cells", "items", "participants", "both"]
# For each set, the values in every draw, with the draws along the first axis.
Draws = dict[Drawn, np.ndarray]


@dataclass(frozen=True)
class BootstrapScheme:
    """The part of a `Design` that a variance depends on.

    Attributes
    ----------
    over : str
        What is resampled: "items", "participants" or "both".
    n_items, n_participants : int
        The number of independent units of each kind.
    n_draws : int
        The number of bootstrap draws.
    sparse_dof : int
        0, unless the target is a sparse RDM or triplets. It is then its items' `effective_dof`.
    rater_dof : int
        0, unless the participants are raters whose judgements are pooled. It is then their `effective_dof`.
    """

    over: Over
    n_items: int
    n_participants: int
    n_draws: int
    sparse_dof: int = 0
    rater_dof: int = 0

    @classmethod
    def joint(cls, schemes: Sequence["BootstrapScheme"]) -> "BootstrapScheme":
        """Return the scheme for a statistic of several targets, which is as cautious as any of theirs."""
        groups = [scheme for scheme in schemes if scheme.n_participants > 1]
        return cls(
            over=(groups or schemes)[0].over,
            n_items=min(scheme.n_items for scheme in schemes),
            n_participants=min((scheme.n_participants for scheme in groups), default=1),
            n_draws=schemes[0].n_draws,
            sparse_dof=min((scheme.sparse_dof for scheme in schemes if scheme.sparse_dof), default=0),
            rater_dof=min((scheme.rater_dof for scheme in schemes if scheme.rater_dof), default=0),
        )

    @property
    def kinds(self) -> tuple[Over, ...]:
        """The kinds of bootstrap. Resampling both units also needs draws of each by itself."""
        return get_args(Over) if self.over == "both" else (self.over,)

    @property
    def draws_pairs(self) -> bool:
        """Whether pairs are drawn too, to measure the noise that resampling items counts more than once."""
        return bool(self.sparse_dof) and self.over != "participants"

    @property
    def draws_cells(self) -> bool:
        """Whether cells are drawn too, to measure what the draws of items and of participants both hold."""
        return self.draws_pairs and self.over == "both"

    @property
    def drawn(self) -> tuple[Drawn, ...]:
        """The sets of draws that `variance` takes. The last is the one over `over`."""
        if self.draws_cells:
            return ("pairs", "cells", *self.kinds)
        return ("pairs", *self.kinds) if self.draws_pairs else self.kinds

    @property
    def dof(self) -> int:
        """The degrees of freedom of the variance: the fewest resampled units or draws, less 1."""
        sizes = [self.n_draws]
        if self.over != "participants":
            sizes.append(min(self.sparse_dof + 1, self.n_items) if self.sparse_dof else self.n_items)
        if self.over != "items":
            sizes.append(
                min(self.rater_dof + 1, self.n_participants) if self.rater_dof else self.n_participants
            )
        return min(sizes) - 1

    def variance(self, raw: np.ndarray) -> np.ndarray:
        """Correct bootstrap variances for small samples, and for resampling two units at once.

        Parameters
        ----------
        raw : ndarray, shape (n_sets, ...)
            The variance of the errors in each set of `drawn`.

        Returns
        -------
        ndarray, shape (...)

        References
        ----------
        Schütt et al. (2023), as implemented by rsatoolbox's `extract_variances`.
        """
        over = dict(zip(self.drawn, raw, strict=True))
        item_factor = self.n_items / (self.n_items - 1)
        participant_factor = self._participant_factor
        of_participants = participant_factor * over.get("participants", 0)
        if self.draws_pairs:
            # Noise in single pairs is counted three times, and among few pairs it is most of the variance.
            # The excess is itself uncertain, so a tenth of it stays. Centring costs up to three items.
            without_excess = np.maximum(over["items"] - 0.9 * over["pairs"], 0.4 * over["items"])
            of_items = (1 + 3 / self.sparse_dof) * without_excess
            if not self.draws_cells:
                return of_items
            # Both variances hold that of the cells, whose draws also count single judgements three times.
            in_both = np.maximum(over["cells"] - over["pairs"], over["cells"] / 3)
            return np.maximum(of_items + of_participants - in_both, np.maximum(of_items, of_participants))
        if self.over == "participants":
            return of_participants
        of_items = item_factor * over["items"]
        if self.over == "items":
            return of_items
        if self.rater_dof:  # their interaction with the items is not drawn
            return of_items + of_participants
        # Resampling both at once counts their interaction three times.
        interaction = over["both"] - over["items"] - over["participants"]
        corrected = of_items + of_participants - item_factor * participant_factor * interaction
        return np.minimum(np.maximum(corrected, np.maximum(of_items, of_participants)), over["both"])

    def participant_share(self, raw: np.ndarray) -> np.ndarray:
        """Return how much of `variance` was estimated from the participants, from 0 to 1."""
        of_participants = self._participant_factor * raw[self.drawn.index("participants")]
        return of_participants / np.maximum(self.variance(raw), np.finfo(float).tiny)

    @property
    def _participant_factor(self) -> float:
        return self.n_participants / max(self.n_participants - 1, 1)


def effective_dof(degrees: np.ndarray) -> int:
    """Compute Satterthwaite's degrees of freedom for a variance over units that count unequally.

    Parameters
    ----------
    degrees : ndarray, shape (n_items,)
        The number of pairs or triplets that each item is in, or that each rater judged.

    Returns
    -------
    int
        The number of items less 1 if all count alike, and about the number of hubs if a few are in most.
    """
    variances = np.square(degrees.astype(np.float64))
    return max(round(variances.sum() ** 2 / np.square(variances).sum()) - 1, 1)
