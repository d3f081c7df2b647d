"""Why RDMs cannot be scored."""

import numpy as np

from alignbase.compute.stats.rsa.pairs import PairVectors
from alignbase.labelled.distances import degenerate_reason


def target_reason(target: PairVectors) -> str | None:
    """Say why nothing can be scored against a target's mean RDM.

    Parameters
    ----------
    target : PairVectors
        The participants' RDMs. Their mean has the pairs that all of them have.

    Returns
    -------
    str or None
        None if the mean can be used.
    """
    for name, values, reason in zip(target.names, target.values, target.reasons, strict=True):
        if np.isnan(values).all() or np.isinf(values).any():
            return f"in the target's {name!r}, {reason}"
    reason = degenerate_reason(target.values.mean(axis=0))
    if reason and np.isfinite(target.values).all(axis=0).sum() < 3 <= target.values.shape[1]:
        return "the target's participants have fewer than 3 pairs in common"
    return reason and f"in the target, {reason}"


def shared_reason(layer: np.ndarray, target: np.ndarray) -> str | None:
    """Say why two RDMs cannot be compared on the pairs that both have.

    Parameters
    ----------
    layer, target : ndarray, shape (n_shared_pairs,)
        The two RDMs.

    Returns
    -------
    str or None
        None if they can be compared.
    """
    if len(layer) < 3:
        return "the model and the target have fewer than 3 pairs in common"
    reason = degenerate_reason(layer) or degenerate_reason(target)
    return reason and f"on the pairs that the model and the target share, {reason}"
