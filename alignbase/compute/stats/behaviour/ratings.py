"""One score for each thing that people rated or chose between, and how well their ratings agree."""

import numpy as np

SPLITS = 32
_MAX_STEPS = 1000


def split_half_reliability(
    unit: np.ndarray, rater: np.ndarray, value: np.ndarray, stream: np.random.Generator
) -> float:
    """Estimate the reliability of mean ratings, from random halves of the raters.

    Parameters
    ----------
    unit, rater : ndarray of int, shape (n_ratings,)
        What was rated, such as a pair, and by whom. A rater need not rate everything.
    value : ndarray, shape (n_ratings,)
        The ratings.
    stream : numpy.random.Generator
        For the splits.

    Returns
    -------
    float
        Spearman's r between the halves' means, averaged over splits, as 2r / (1 + r) and at least 0.
        NaN if the halves share under half of the units, or under 4.
    """
    from scipy.stats import spearmanr

    n_units = unit.max(initial=0) + 1
    n_raters = rater.max(initial=0) + 1
    correlations = []
    for _ in range(SPLITS):
        half = (stream.permutation(n_raters) % 2)[rater]
        slot = unit + n_units * half
        sums = np.bincount(slot, value, 2 * n_units).reshape(2, n_units)
        counts = np.bincount(slot, minlength=2 * n_units).reshape(2, n_units)
        in_both = counts.all(axis=0)
        means = sums[:, in_both] / counts[:, in_both]
        if in_both.sum() >= max(counts.any(axis=0).sum() / 2, 4) and np.ptp(means, axis=1).all():
            correlations.append(spearmanr(*means).statistic)
    r = np.clip(np.mean(correlations), 0, 1) if correlations else np.nan
    return float(2 * r / (1 + r))


def bradley_terry(chosen: np.ndarray, other: np.ndarray, n_objects: int) -> np.ndarray:
    """Fit a score to each object from pairwise choices.

    Each object also wins and loses half a choice against one of score 0, so that every score is finite.

    Parameters
    ----------
    chosen, other : ndarray of int, shape (n_choices,)
        The object that was chosen, and the one that was not.
    n_objects : int
        The number of objects.

    Returns
    -------
    ndarray, shape (n_objects,)
        Log odds, rounded so that equal records tie.

    References
    ----------
    Bradley and Terry (1952). Rank analysis of incomplete block designs. Biometrika.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    def loss(scores: np.ndarray) -> tuple[float, np.ndarray]:
        behind = scores[other] - scores[chosen]
        surprise = expit(behind)
        slope = np.bincount(other, surprise, n_objects) - np.bincount(chosen, surprise, n_objects)
        prior = np.logaddexp(0, scores) - scores / 2
        return np.logaddexp(0, behind).sum() + prior.sum(), slope + expit(scores) - 0.5

    options = {"maxiter": _MAX_STEPS, "ftol": 1e-15, "gtol": 1e-9}
    return minimize(loss, np.zeros(n_objects), jac=True, method="L-BFGS-B", options=options).x.round(5)
