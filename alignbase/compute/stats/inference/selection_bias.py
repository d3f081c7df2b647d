"""A model's best score without the selection bias that comes from picking its best layer.

The method is data fission. A draw's errors are added to the scores to pick a layer, and subtracted from them
to score it. The pick and the score are then independent. The mean over draws estimates the true score of the
layer that one would pick from such data, which is a little under that of the truly best layer.

References
----------
Leiner, Duan, Wasserman and Ramdas (2023). Data fission: splitting a single data point. JASA.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from alignbase.compute.stats.inference.estimates import NO_ERROR, Estimates, centred, mirrored
from alignbase.compute.stats.numerics import loops

# The draws that pick a layer within each draw. Only the spread of their mean is used.
NESTED_DRAWS = 64


@dataclass(frozen=True, eq=False)
class Debiased:
    """Best scores without selection bias, each with two sets of errors.

    Either set can be too small, so the larger is taken by `cautious`, after any averaging or subtracting.

    Attributes
    ----------
    picked_once : Estimates
        With the errors of the best layer. They fail where two models' best layers are alike.
    picked_anew : Estimates
        With the errors of picking again in each draw. They fail where many layers are about as good.
    """

    picked_once: Estimates
    picked_anew: Estimates

    @classmethod
    def of(cls, layers: Estimates) -> "Debiased":
        """Estimate the best score of one model, from its layers' scores of shape (n_layers,)."""
        if len(layers) == 1:
            return cls(layers, layers)
        value, noise = _fission(layers)
        nested = mirrored(noise[:, :NESTED_DRAWS])
        anew = np.array(
            [loops.split_best(layers.values[:, None] + errors, nested) for errors in layers.errors]
        )
        picked_once = replace(layers[[layers.best]], values=np.array([value]))
        return cls(picked_once, replace(picked_once, errors=centred(anew[:, None])))

    @classmethod
    def mean(cls, parts: Sequence["Debiased"]) -> "Debiased":
        return cls(
            Estimates.mean([part.picked_once for part in parts]),
            Estimates.mean([part.picked_anew for part in parts]),
        )

    @classmethod
    def joined(cls, parts: Sequence["Debiased"]) -> "Debiased":
        return cls(
            Estimates.joined([part.picked_once for part in parts]),
            Estimates.joined([part.picked_anew for part in parts]),
        )

    def __getitem__(self, rows: np.ndarray | slice | list[int]) -> "Debiased":
        return Debiased(self.picked_once[rows], self.picked_anew[rows])

    def __sub__(self, other: "Debiased") -> "Debiased":
        return Debiased(self.picked_once - other.picked_once, self.picked_anew - other.picked_anew)

    def cautious(self) -> Estimates:
        """Give each value the set of errors with the larger standard error."""
        is_anew_larger = self.picked_anew.standard_error() > self.picked_once.standard_error()
        errors = np.where(is_anew_larger[:, None], self.picked_anew.errors, self.picked_once.errors)
        return replace(self.picked_once, errors=errors)


def _fission(layers: Estimates) -> tuple[float, np.ndarray]:
    """Return the debiased best score, and the errors scaled to their corrected variance."""
    raw = layers.main_errors
    noise = raw * (layers.standard_error() / np.maximum(raw.std(axis=-1), NO_ERROR))[:, None]
    errors = mirrored(noise)
    scores = layers.values[:, None]
    picks = (scores + errors).argmax(axis=0)
    value = np.take_along_axis(scores - errors, picks[None], axis=0).mean()
    return min(value, scores.max()), noise


def best_interval(layers: Estimates) -> tuple[float, float, float]:
    """Estimate the best layer's score without selection bias, and compute its 95% interval.

    Parameters
    ----------
    layers : Estimates
        One model's scores, shape (n_layers,).

    Returns
    -------
    adjusted, low, high : float
        The interval lies around `adjusted`, and is stretched if it would not reach the best score.
    """
    adjusted, _ = _fission(layers)
    (low,), (high,) = replace(layers[[layers.best]], values=np.array([adjusted])).interval()
    return adjusted, low, max(high, layers.values.max())


def p_beyond_controls(layers: Estimates, reported_best: int) -> tuple[np.ndarray, np.ndarray]:
    """Test whether what each layer adds to some controls is above 0.

    Parameters
    ----------
    layers : Estimates
        One model's values, shape (n_layers,).
    reported_best : int
        The position of the layer that is reported as the best.

    Returns
    -------
    p : ndarray, shape (n_layers,)
        Each layer's one-sided, uncorrected p.
    p_best : ndarray, shape (n_layers,)
        The p without selection bias at `reported_best`, and NaN elsewhere.
    """
    p = layers.p_above()
    (debiased,) = Debiased.of(layers).cautious().p_above()
    p_best = np.full(len(layers), np.nan)
    p_best[reported_best] = max(debiased, p[reported_best])
    return p, p_best
