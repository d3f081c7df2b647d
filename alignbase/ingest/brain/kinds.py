"""The kinds of files that `responses` can be. Each declares the keys that it takes, and refuses the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from alignbase.errors import InputError
from alignbase.ingest.arrays.array_files import PICKLES, SUFFIXES
from alignbase.ingest.brain.epochs import FIF_SUFFIXES, epoch_parts, fieldtrip_variable, read_epochs
from alignbase.ingest.brain.images import IMAGE_SUFFIXES, image_parts, is_image
from alignbase.ingest.brain.layout import Layout, Recording
from alignbase.ingest.brain.trial_arrays import read_arrays
from alignbase.ingest.brain.trials import Trials
from alignbase.ingest.brain.volumes import read_images
from alignbase.ingest.tables.long_tables import TABLE_SUFFIXES
from alignbase.ingest.timing import Timing


@dataclass(frozen=True)
class Kind:
    """`keys` are spelled as `Layout.keys` does. `read` takes one hemisphere's files, and their table."""

    name: str
    keys: tuple[str, ...]
    read: Callable[[Sequence[Path], Trials | None, Layout], list[Recording]]

    def check_keys(self, path: Path, layout: Layout) -> None:
        for role in ("file", "order"):
            if role in layout.columns and not layout.tables:
                raise InputError(f"`columns` sets `{role}`, which only a table of `trials` has.")
        if layout.items and layout.columns.get("item"):
            raise InputError("`items` and the `item` of `columns` both label the rows. Give one of them.")
        # With a mask or trials too, it was hardly meant as one of Pereira's networks.
        is_misplaced = "network" not in self.keys or layout.tables or layout.anatomy.masks
        if layout.network and is_misplaced:
            formats = ", ".join(IMAGE_SUFFIXES)
            raise InputError(f"`atlas` is {layout.network!r}, but here it must be an image: {formats}.")
        for key in layout.keys:
            if key not in self.keys:
                subject = "Without `trials`, `columns`" if key == "columns" else f"`{key}`"
                cause = ""
                if key in _TIME:
                    cause = ", with times of their own" if "window" in self.keys else ", with no time axis"
                raise InputError(
                    f"{subject} has no effect on {path}, which is read as {self.name}{cause}. Leave it out."
                )


_TIME = tuple(field.name for field in fields(Timing))
_SPANS = tuple(key for key in _TIME if key != "times")
IMAGES = Kind("a brain image", ("trials", "items", "mask", "atlas", "mesh"), read_images)
EPOCHS = Kind("epochs", ("trials", "items", "columns", "channels", *_SPANS), read_epochs)
FIELDTRIP = Kind("FieldTrip's epochs", ("key", *EPOCHS.keys), read_epochs)
ARRAYS = Kind(
    "an array",
    ("trials", "items", "columns", "key", "axes", "missing", "mask", "atlas", "mesh", *_TIME),
    read_arrays,
)
PEREIRA = Kind("one of Pereira's files (its `atlas` is no image)", ("items", "axes", "network"), read_arrays)


def family_of(path: Path) -> Kind:
    """Tell images, MNE's epochs and arrays apart by a file's name alone."""
    name = path.name.lower()
    if is_image(path):
        return IMAGES
    if name.endswith(FIF_SUFFIXES):
        return EPOCHS
    if name.endswith((*SUFFIXES, *TABLE_SUFFIXES, *PICKLES)):  # the reader says why a pickle is refused
        return ARRAYS
    formats = ", ".join((*IMAGE_SUFFIXES, *FIF_SUFFIXES, *SUFFIXES, *TABLE_SUFFIXES))
    raise InputError(f"{path} is not in a format that alignbase reads as `responses`: {formats}.")


def kind_of(path: Path, layout: Layout) -> Kind:
    """EEGLAB's and FieldTrip's files are epochs, unless `key` or `axes` asks for the array inside."""
    if (family := family_of(path)) is not ARRAYS:
        return family
    suffix = path.suffix.lower()
    if suffix == ".set" and not (layout.key or layout.axes):
        return EPOCHS
    if layout.network:
        return PEREIRA
    if suffix == ".mat" and not layout.axes and fieldtrip_variable(path, layout.key):
        return FIELDTRIP
    return ARRAYS


def other_parts(path: Path) -> list[Path]:
    """List the files that are opened with this one, such as an image's header."""
    return image_parts(path) + epoch_parts(path)


def without_parts(paths: Sequence[Path]) -> list[Path]:
    """Leave one path for each recording, where a pattern has matched its other parts too."""
    headers = {path for path in paths if path.suffix.lower() in (".hdr", ".head")}
    parts = {part for path in paths if path not in headers for part in other_parts(path)}
    return [path for path in paths if path not in parts]
