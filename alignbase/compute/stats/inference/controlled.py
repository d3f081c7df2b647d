"""From a model's partial correlations, given some controls, to the rows of their table."""

import numpy as np
import polars as pl

from alignbase.compute.stats.inference.layer_scores import LayerScores
from alignbase.compute.stats.inference.selection_bias import p_beyond_controls
from alignbase.compute.stats.numerics.frames import to_frame


def controlled_table(partial: LayerScores, plain: np.ndarray, curvature: np.ndarray) -> pl.DataFrame:
    """Give each layer's partial correlation its interval and its one-sided test.

    Parameters
    ----------
    partial : LayerScores
        One model's partial correlations.
    plain : ndarray, shape (n_layers,)
        Its correlations without the controls.
    curvature : ndarray, shape (n_layers,)
        The part of each partial correlation that a curved relation with the controls explains. The test is
        for a value above that, and above 0.

    Returns
    -------
    DataFrame
        The model's rows of the table `controlled_layers`.
    """
    scored = partial.scored
    tests = {name: np.full(len(plain), np.nan) for name in ("ci_low", "ci_high", "p", "p_best")}
    if partial.draws and len(scored):
        layers = partial.estimates(scored)
        tests["ci_low"][scored], tests["ci_high"][scored] = np.clip(layers.interval(), -1, 1)
        tested = layers.less(np.maximum(curvature[scored], 0))
        tests["p"][scored], tests["p_best"][scored] = p_beyond_controls(tested, layers.best)
    return to_frame(
        layer=np.arange(len(plain)) + 1,
        n_pairs=partial.n_pairs,
        reason=pl.Series(partial.reasons, dtype=pl.String),
        plain_score=plain,
        score=partial.values,
        **tests,
    )
