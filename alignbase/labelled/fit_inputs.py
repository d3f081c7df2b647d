"""All that one layer's encoding model was fitted from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.folds import Folds
from alignbase.labelled.series import TimeSeries


@dataclass(frozen=True, eq=False)
class FitInputs:
    """A layer's features and the responses, row by row, with the settings of their fit.

    Attributes
    ----------
    layer : int
        Counted from 1, among the model's `n_layers`.
    features : ndarray, shape (n_rows, n_features)
        For a time series the rows are its samples, and the features come delay by delay.
    responses : Embeddings or TimeSeries
        Items of a target that was trained on come after the tested ones, as in `stacked`.
    folds : Folds
    standardize : bool
    penalties : sequence of float
    delays : sequence of float
        For a time series, in seconds.
    resampling : str, optional
        How its events became samples.
    """

    layer: int
    n_layers: int
    features: np.ndarray
    responses: Embeddings | TimeSeries
    folds: Folds
    standardize: bool
    penalties: Sequence[float]
    delays: Sequence[float] = ()
    resampling: Any = None
