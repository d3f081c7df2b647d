"""One participant's images as trials × channels, within a mask or an atlas."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from alignbase.errors import InputError
from alignbase.ingest.brain.images import BrainImage, open_image
from alignbase.ingest.brain.layout import Layout, Recording, where_of
from alignbase.ingest.brain.regions import Anatomy
from alignbase.ingest.brain.row_names import following_names
from alignbase.ingest.brain.trials import Trials
from alignbase.ingest.files import MAX_ARRAY_BYTES, check_size


def read_images(paths: Sequence[Path], trials: Trials | None, layout: Layout) -> list[Recording]:
    """Read the rows of the files in turn. Only one volume at a time is in memory whole."""
    where = where_of(paths)
    first = open_image(paths[0])

    def images() -> Iterator[BrainImage]:
        yield first
        for image in map(open_image, paths[1:]):
            if not image.matches(first):
                raise InputError(
                    f"{image.path} has {image.space}, but {first.path} has {first.space}. One participant "
                    "needs one grid, or the same vertices of one mesh."
                )
            yield image

    columns, regions = channels_to_read(first, images(), layout.anatomy)
    rows: list[np.ndarray] = []
    names: list[str] = []
    counts = []
    for image in images():
        check_size(image.path, 8 * len(columns) * (len(rows) + image.n_rows), MAX_ARRAY_BYTES)
        counts.append(image.n_rows)
        names += image.row_names or []
        for row in image.rows():
            rows.append(row[columns].astype(np.result_type(row.dtype.newbyteorder("="), np.float32)))
    if len(names) != len(rows):
        names = []
    if trials:
        trials = following_names(trials, paths, counts, names)
    elif names:
        trials = Trials(where, names)
    else:
        raise InputError(
            f"{where} does not say what its volumes are. Set `trials` to a table of their items."
        )
    array = xr.DataArray(np.array(rows), first.coordinates(columns), ("trial", "channel"))
    return [
        Recording(
            where, trials.label(array, where), grid=first.grid, regions=regions, subcortex=first.subcortex
        )
    ]


def channels_to_read(
    first: BrainImage, images: Iterable[BrainImage], anatomy: Anatomy
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the columns in the mask or atlas or else those with values, and each region's channels."""
    columns, regions = anatomy.of(first)
    if anatomy.limits_channels:
        return columns, regions
    has_values = np.zeros(first.n_channels, dtype=bool)
    for row in (row for image in images for row in image.rows()):
        has_values |= np.isfinite(row) & (row != 0)
    return np.flatnonzero(has_values), regions
