"""Size limits, errors that name the file, and short names for files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from alignbase.errors import AlignbaseError, InputError, listing

MAX_ARRAY_BYTES = 16 * 10**9
MAX_PARSED_BYTES = 2 * 10**9
MAX_TABLE_BYTES = 250 * 10**6
# Deflate, as in gzip and zip, packs no tighter.
_MAX_DEFLATION = 1032


def size_in_words(size: int) -> str:
    for unit, name in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if size >= unit:
            return f"{size / unit:,.1f} {name}"
    return f"{size} bytes"


def check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{path} holds {size_in_words(size)}, and the limit for such a file is {size_in_words(limit)}."
        )


def check_claim(path: Path, claimed: int, stored: int, is_deflated: bool = False) -> None:
    """Refuse a header that claims more bytes than the `stored` ones can hold, before memory is set aside."""
    if claimed > stored * (_MAX_DEFLATION if is_deflated else 1):
        raise InputError(
            f"{path} is cut short or damaged: its header claims {size_in_words(claimed)}, and it has "
            f"{size_in_words(stored)}."
        )


@contextmanager
def reading(path: Path, kind: str, limit: int | None = None) -> Iterator[None]:
    """Refuse a missing or oversized file, and name the file in whatever its parser raises."""
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a file." if path.is_dir() else f"{path} does not exist.")
    if limit is not None:
        check_size(path, path.stat().st_size, limit)
    try:
        yield
    except (AlignbaseError, MemoryError, ImportError):
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: 'CSV UTF-8').") from error
    except Exception as error:  # parsers of damaged files raise every type there is
        raise InputError(f"{path} cannot be read as {kind}: {error}") from error


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Return a key that sorts layer_2 before layer_10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], name


def in_series(names: list[str]) -> list[str]:
    """Sort names by number if they differ only in their numbers. Leave any others in their order."""
    return (
        sorted(names, key=natural_key) if len({re.sub(r"\d+", "0", name) for name in names}) == 1 else names
    )


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """Name each file by its stem, or else by the nearest parts of its path that set it apart."""
    stems = [path.stem for path in paths]
    if len(set(stems)) == len(paths):
        return stems
    backwards = [path.absolute().parts[:0:-1] for path in paths]
    names = [""] * len(paths)
    for depth in range(max(map(len, backwards))):
        parts = [parts[depth] if depth < len(parts) else "" for parts in backwards]
        if len(set(parts)) == len(paths) and all(parts):
            return parts
        if len(set(parts)) > 1:
            names = [f"{part}/{name}".strip("/") for part, name in zip(parts, names, strict=True)]
        if len(set(names)) == len(paths):
            return names
    repeated = {str(path) for path, name in zip(paths, names, strict=True) if names.count(name) > 1}
    raise InputError(f"The same file is given twice: {listing(sorted(repeated))}.")
