"""The tests of Bavaresco et al. They treat the pairs of an RDM as independent, so p is too small."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from alignbase.labelled.distances import SAME_DISTANCE, degenerate_reason


def paper_score_p(r: ArrayLike, n_pairs: ArrayLike) -> np.ndarray:
    """Compute the two-sided p of Spearman correlations, as `scipy.stats.spearmanr` does.

    Parameters
    ----------
    r : array-like
        The correlations.
    n_pairs : array-like
        The number of pairs behind each.

    Returns
    -------
    ndarray
        p, in the shape that the arguments broadcast to.

    References
    ----------
    Bavaresco, de Heer Kloots, Pezzelle and Fernández. Modelling multimodal integration in human concept
    processing with vision-language models.
    """
    r = np.asarray(r, dtype=np.float64)
    dof = np.asarray(n_pairs) - 2.0
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * special.stdtr(dof, -np.abs(r) * np.sqrt(dof / ((1 + r) * (1 - r))))


def paper_difference_p(r1: ArrayLike, r2: ArrayLike, n_pairs: ArrayLike) -> np.ndarray:
    """Test the difference of two correlations with z = |atanh r₁ − atanh r₂| / √(1.06 / (n − 3)).

    Parameters
    ----------
    r1, r2 : array-like
        The Spearman correlations.
    n_pairs : array-like
        The number of pairs, n.

    Returns
    -------
    ndarray
        The two-sided, uncorrected p, in the shape that the arguments broadcast to.

    References
    ----------
    Bavaresco, de Heer Kloots, Pezzelle and Fernández. Modelling multimodal integration in human concept
    processing with vision-language models.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = np.where(np.equal(r1, r2), 0, np.abs(np.arctanh(r1) - np.arctanh(r2)))
        return 2 * special.ndtr(-distance * np.sqrt((np.asarray(n_pairs) - 3) / 1.06))


def paper_residual(values: np.ndarray, predictor: np.ndarray) -> np.ndarray | None:
    """Regress a counterpart's distances out of a model's, by least squares.

    The residual's Spearman score is not a partial correlation: any predictor, even noise, breaks the model's
    ties.

    Parameters
    ----------
    values, predictor : ndarray, shape (n_pairs,)
        The model's RDM and the counterpart's.

    Returns
    -------
    ndarray of shape (n_pairs,), or None
        The residual, or None if it is only rounding error.

    References
    ----------
    Bavaresco, de Heer Kloots, Pezzelle and Fernández. Modelling multimodal integration in human concept
    processing with vision-language models.
    """
    centred = values - values.mean()
    predictor = predictor - predictor.mean()
    residual = centred - predictor * ((centred * predictor).sum() / np.square(predictor).sum())
    is_rounding = np.ptp(residual) <= SAME_DISTANCE * np.abs(values).max()
    return None if is_rounding or degenerate_reason(residual) else residual
