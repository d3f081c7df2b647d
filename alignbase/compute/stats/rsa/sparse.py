"""Inference on a few of all pairs, such as SimLex's 999 pairs of 1,028 words."""

import numpy as np
from scipy import special

from alignbase.compute.stats.inference.scheme import effective_dof
from alignbase.compute.stats.rsa.pairs import PairIndex


def positive_mean_p(values: np.ndarray, pair_index: PairIndex) -> float:
    """Test whether values on pairs have a mean above 0, allowing for the units that pairs share.

    Parameters
    ----------
    values : ndarray, shape (n_pairs,)
        A value for each pair.
    pair_index : PairIndex
        The items of each pair.

    Returns
    -------
    float
        The one-sided p of Student's t, with the dyadic cluster-robust variance.

    References
    ----------
    Aronow, Samii and Assenova (2015). Cluster-robust variance estimation for dyadic data.
    """
    errors = values - values.mean()
    by_unit = np.bincount(pair_index.units, pair_index.sum_by_item(errors))
    degrees = np.bincount(pair_index.units, pair_index.degrees)
    of_single_pairs = np.square(errors).sum()
    variance = max(np.square(by_unit).sum() - of_single_pairs, of_single_pairs, np.finfo(float).tiny)
    return float(special.stdtr(effective_dof(degrees), -values.sum() / np.sqrt(variance)))
