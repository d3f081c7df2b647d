"""One layer's encoding model, to take along: its held-out predictions, its weights, and new predictions."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from alignbase.compute import stats
from alignbase.compute.models.memory import memory_limit
from alignbase.errors import InputError
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.fit_inputs import FitInputs
from alignbase.labelled.series import Clock, RecordedRun, TimeSeries
from alignbase.labelled.timeline import EventVectors

ALL_ITEMS = "all"


class EncodingFit:
    """The ridge regressions from one layer to every channel. Each part is computed when it is first used.

    All participants' channels lie along the axis `channel`. Its coordinate `participant` says whose each is.
    For a held-out row, `predicted = features @ weights[fold] + intercepts[fold]`.
    """

    def __init__(self, inputs: FitInputs) -> None:
        self._inputs = inputs

    def __repr__(self) -> str:
        sizes = " × ".join(
            f"{size:,} {dim}s" for dim, size in (self._feature_axes | self._channel_axes).items()
        )
        return f"<EncodingFit: layer {self.layer}, {sizes}>"

    @property
    def layer(self) -> int:
        """The layer, counted from 1."""
        return self._inputs.layer

    @cached_property
    def predictions(self) -> xr.Dataset:
        """Each held-out row's `predicted` and `measured` responses, its `features` and its `fold`."""
        folds = self._inputs.folds
        rows = np.flatnonzero(folds.fold >= 0)
        predicted, measured = self._empty("predictions", 2, len(rows))
        features = np.empty((len(rows), self._inputs.features.shape[1]), np.float32)
        for number, split in enumerate(folds.splits):
            places = np.searchsorted(rows, split.test)
            features[places] = self._fits.held_out_features(split)
            for solution in self._fits.solve(number)[1]:
                predicted[places, solution.columns] = solution.predicted
                measured[places, solution.columns] = solution.measured
        row, labels = self._row_labels(rows)
        variables = {
            "predicted": self._by_channel(predicted, {row: len(rows)}),
            "measured": self._by_channel(measured, {row: len(rows)}),
            "features": (
                (row, *self._feature_axes),
                features.reshape(len(rows), *self._feature_axes.values()),
            ),
        }
        return xr.Dataset(variables, labels | self._coordinates | {"fold": (row, folds.fold[rows] + 1)})

    @cached_property
    def weights(self) -> xr.Dataset:
        """The `weights`, `intercepts` and `penalty` of each `fold`, and last those of the fit to "all" rows.

        They are in the units of the features and of the responses, with any z-scoring folded in.
        """
        n_fits = len(self._fits.splits)
        weights = self._empty("weights", n_fits, self._inputs.features.shape[1])
        intercepts, penalties = np.empty((2, n_fits, weights.shape[-1]))
        for number in range(n_fits):
            for solution, own, offsets in self._fits.weights(number):
                weights[number, :, solution.columns] = own
                intercepts[number, solution.columns] = offsets
                penalties[number, solution.columns] = solution.penalties
        variables = {
            "weights": self._by_channel(weights, {"fold": n_fits} | self._feature_axes),
            "intercepts": self._by_channel(intercepts, {"fold": n_fits}),
            "penalty": self._by_channel(penalties, {"fold": n_fits}),
        }
        return xr.Dataset(variables, self._coordinates | {"fold": [*map(str, range(1, n_fits)), ALL_ITEMS]})

    def predict(self, stimuli: Embeddings | EventVectors | ArrayLike) -> xr.DataArray:
        """Predict the responses to new stimuli, by the fit to all items.

        Parameters
        ----------
        stimuli : Embeddings, EventVectors or array_like of shape (n_stimuli, n_features)
            The same model's vectors: of all of its layers, or of this one alone. A time series takes
            `EventVectors`, and is predicted from 0 s of each run until the last delay after its last event.

        Returns
        -------
        xarray.DataArray, shape (n_stimuli or n_samples, n_channels[, n_times])
        """
        if isinstance(self._inputs.responses, TimeSeries):
            features, row, labels = self._delayed(stimuli, self._inputs.responses.clock.interval)
        else:
            features = self._vectors(stimuli)
            row = "item"
            labels = {"item": list(stimuli.items)} if isinstance(stimuli, Embeddings) else {}
        weights, intercepts = self._of_all_items
        dims, values = self._by_channel(features @ weights + intercepts, {row: len(features)})
        coordinates = {name: own for name, own in self._coordinates.items() if name not in self._feature_axes}
        return xr.DataArray(values, labels | coordinates, dims, name="predicted")

    @cached_property
    def _fits(self) -> "stats.RidgeFits":
        return stats.RidgeFits(self._inputs)

    @cached_property
    def _of_all_items(self) -> tuple[np.ndarray, np.ndarray]:
        (weights,) = self._empty("weights", 1, self._inputs.features.shape[1])
        intercepts = np.empty(weights.shape[1])
        for solution, own, offsets in self._fits.weights(-1):
            weights[:, solution.columns] = own
            intercepts[solution.columns] = offsets
        return weights, intercepts

    def _empty(self, what: str, count: int, n_rows: int) -> np.ndarray:
        shape = count, n_rows, math.prod(self._channel_axes.values())
        if (size := 4 * math.prod(shape)) > memory_limit() / 2:
            raise InputError(
                f"These {what} take {size / 1e9:.0f} GB, over half of this machine's memory. Choose one "
                "participant."
            )
        return np.empty(shape, np.float32)

    def _vectors(self, stimuli: Any) -> np.ndarray:
        inputs = self._inputs
        if isinstance(stimuli, Embeddings | EventVectors):
            if len(stimuli.names) not in (1, inputs.n_layers):
                raise InputError(
                    f"The model has {inputs.n_layers} layers, and these vectors {len(stimuli.names)}."
                )
            if isinstance(stimuli, Embeddings):
                stimuli.require_matrices("A prediction")
            stimuli = stimuli.values[0 if len(stimuli.names) == 1 else self.layer - 1]
        vectors = np.asarray(stimuli, np.float64)
        width = self._feature_axes["feature"]
        if vectors.ndim != 2 or vectors.shape[1] != width or not np.isfinite(vectors).all():
            raise InputError(
                f"Layer {self.layer} needs a row of {width:,} finite features for each stimulus, and the "
                f"shape of these is {vectors.shape}."
            )
        return vectors

    def _delayed(self, stimuli: Any, interval: float) -> tuple[np.ndarray, str, dict[str, Any]]:
        from alignbase.labelled.delays import delay_weights, delayed

        if not isinstance(stimuli, EventVectors):
            raise InputError(
                "A time series needs vectors with times: wrap the features in alignbase.as_events."
            )
        events = stimuli.events
        ends = events.ends + max(*self._inputs.delays, 0)
        runs = (
            RecordedRun(story, 0, int(end // interval) + 1)
            for story, end in zip(events.stories, ends, strict=True)
        )
        clock = Clock(interval, tuple(runs))
        weights = delay_weights(events, clock, self._inputs.delays, self._inputs.resampling)
        return delayed(self._vectors(stimuli), weights), "sample", _sample_labels(clock, slice(None))

    def _row_labels(self, rows: np.ndarray) -> tuple[str, dict[str, Any]]:
        target = self._inputs.responses
        if isinstance(target, TimeSeries):
            return "sample", _sample_labels(target.clock, rows)
        return "item", {"item": [target.items[row] for row in rows]}

    def _by_channel(self, values: np.ndarray, leading: dict[str, int]) -> tuple[tuple[str, ...], np.ndarray]:
        sizes = leading | self._channel_axes
        return tuple(sizes), values.reshape(*sizes.values())

    @property
    def _feature_axes(self) -> dict[str, int]:
        width = self._inputs.features.shape[1]
        n_delays = len(self._inputs.delays)
        return {"delay": n_delays, "feature": width // n_delays} if n_delays else {"feature": width}

    @property
    def _channel_axes(self) -> dict[str, int]:
        return {
            dim: len(self._coordinates[dim][1]) for dim in ("channel", "time") if dim in self._coordinates
        }

    @cached_property
    def _coordinates(self) -> dict[str, tuple[str, Any]]:
        target = self._inputs.responses
        coordinates: dict[str, tuple[str, Any]] = {
            "feature": ("feature", np.arange(self._feature_axes["feature"]) + 1)
        }
        if isinstance(target, TimeSeries):
            channels = target.channels
            owner = target.owner
            coordinates["delay"] = "delay", np.array(self._inputs.delays, float)
        else:
            channels = stats.channel_identities(target)
            owner = np.repeat(np.arange(len(target.names)), [array.shape[1] for array in target.arrays])
            if "time" in target.dims:
                coordinates["time"] = "time", target.arrays[0]["time"].to_numpy()
        for name in ("channel", "x", "y", "z"):
            if channels[name].count():
                coordinates[name] = "channel", channels[name].to_numpy()
        return coordinates | {"participant": ("channel", np.array(target.names, dtype=object)[owner])}


def _sample_labels(clock: Clock, rows: np.ndarray | slice) -> dict[str, Any]:
    numbers = np.arange(len(clock)) + 1
    return {
        "sample": numbers[rows],
        "run": ("sample", clock.story[rows]),
        "seconds": ("sample", clock.time[rows]),
    }
