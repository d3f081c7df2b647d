"""Public data: from the user's folder, else from the cache, else downloaded into the cache."""

import csv
import os
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from filelock import FileLock

from alignbase.errors import DataUnavailableError, InputError
from alignbase.hashing import hash_file, hash_value
from alignbase.ingest.downloads.archives import unpack
from alignbase.ingest.files import natural_key, size_in_words

SOURCES = Path(__file__).parents[2] / "studies" / "sources.csv"
_LONG_DOWNLOAD_BYTES = 20_000_000


@dataclass(frozen=True)
class Download:
    """Where one path of the data folder comes from. `size` is the bytes to download, where known.

    With a `member`, `url` is an archive that holds it. If that is a pattern, `path` is a folder.
    """

    path: str
    url: str
    size: int | None = None
    sha256: str | None = None
    member: str | None = None

    @property
    def is_folder(self) -> bool:
        return "*" in (self.member or "")


def read_registry(path: Path) -> list[Download]:
    with path.open(encoding="utf-8", newline="") as stream:
        return [
            Download(
                row["path"],
                row["url"],
                int(row["size"] or 0) or None,
                row["sha256"] or None,
                row["member"] or None,
            )
            for row in csv.DictReader(stream)
        ]


def default_cache() -> Path:
    import pooch

    return Path(os.environ.get("ALIGNBASE_CACHE") or pooch.os_cache("alignbase")).expanduser()


class DataSource:
    """Finds data by its path in the layout that docs/data.md describes."""

    def __init__(
        self,
        folder: Path | None = None,
        offline: bool = False,
        *,
        registry: Sequence[Download] | None = None,
        cache: Path | None = None,
    ) -> None:
        if folder is not None and not folder.is_dir():
            raise InputError(f"The data folder {folder} does not exist.")
        self.folder, self.offline = folder, offline
        self.registry = read_registry(SOURCES) if registry is None else list(registry)
        self.cache = cache or default_cache()

    def pending(self, pattern: str) -> list[Download]:
        """What `fetch` would download, each address once. Uses no network."""
        missing = [entry for entry in self._entries(_parts(pattern)) if self._at_hand(entry) is None]
        return list({entry.url: entry for entry in missing}.values())

    def fetch(self, pattern: str) -> list[Path]:
        """Everything that a path or glob names, in natural order. A folder comes with all its files."""
        parts = _parts(pattern)
        entries = self._entries(parts)
        for entry in (missing := self.pending(pattern)):
            if self.offline:
                raise self._unavailable(entry, "downloads are off (--offline)", len(missing))
            self._download(entry, len(missing))

        found = {
            path.relative_to(self.folder).parts: path for path in _glob(self.folder, parts) if self.folder
        }
        groups: dict[tuple[str, ...], list[Download]] = {}
        for entry in entries:
            groups.setdefault(_parts(entry.path)[: len(parts)], []).append(entry)
        for name, group in groups.items():
            root = self._gather(group)
            if len(name) == len(parts):
                found[name] = root.joinpath(*name)
            elif any(character in pattern for character in "*?["):
                found |= {path.relative_to(root).parts: path for path in _glob(root, parts)}
            else:  # the caller says which of an archive's files are missing, all at once
                found[parts] = root.joinpath(*parts)
        if not found:
            place = f"is not in {self.folder} and " if self.folder else ""
            raise DataUnavailableError(f"{pattern} {place}has no known download. Supply it with --data DIR.")
        return [found[name] for name in sorted(found, key=lambda name: natural_key("/".join(name)))]

    def _entries(self, parts: tuple[str, ...]) -> list[Download]:
        """Those that the pattern names, those in a folder that it names, and the folder that it lies in."""
        entries = []
        for entry in self.registry:
            own = entry.path.split("/")
            if (len(own) >= len(parts) or entry.is_folder) and all(map(fnmatchcase, own, parts)):
                entries.append(entry)
        return entries

    def _at_hand(self, entry: Download) -> Path | None:
        """The root that holds an entry. A damaged file in the cache is absent, and the user's is an error."""
        for root in (self.folder, self.cache):
            if root is None:
                continue
            path = root / entry.path
            if not (path.is_dir() and any(path.iterdir()) if entry.is_folder else path.is_file()):
                continue
            # An archive's checksum says nothing of its members.
            if entry.member or entry.sha256 is None or (found := hash_file(path)) == entry.sha256:
                return root
            if root == self.folder:
                raise self._not_as_published(entry, path, found)
        return None

    def _not_as_published(self, entry: Download, path: Path, sha256: str) -> InputError:
        twin = next((other.path for other in self.registry if other.sha256 == sha256), None)
        cause = f"holds the data of {twin}" if twin else "is not the published file: its SHA-256 differs"
        return InputError(
            f"{path} {cause}. Replace it with {entry.url}, or remove it so that it is downloaded. To use "
            "a file of your own, name it in the study by its path, without `data:`."
        )

    def _gather(self, entries: Sequence[Download]) -> Path:
        """One root that has all these entries, though some may be in the user's folder and some cached."""
        roots = [self._at_hand(entry) or self.cache for entry in entries]
        if len(set(roots)) == 1:
            return roots[0]
        # Not into the cache's own places, where the user's copies would outlive --data.
        merged = self.cache / "merged"
        for entry, root in zip(entries, roots, strict=True):
            (merged / entry.path).parent.mkdir(parents=True, exist_ok=True)
            if entry.is_folder:
                shutil.copytree(root / entry.path, merged / entry.path, dirs_exist_ok=True)
            else:
                shutil.copyfile(root / entry.path, merged / entry.path)
        return merged

    def _download(self, entry: Download, missing: int) -> None:
        import requests

        try:
            self.cache.mkdir(parents=True, exist_ok=True)
            with (
                FileLock(self.cache / "download.lock"),
                tempfile.TemporaryDirectory(dir=self.cache, prefix="partial-") as scratch,
            ):
                if self._at_hand(entry) is None:  # another process may have got it meanwhile
                    self._retrieve(entry, Path(scratch))
        except requests.HTTPError as error:
            status = getattr(error.response, "status_code", "an error")
            raise self._unavailable(
                entry, f"{urlsplit(entry.url).hostname} answered {status}", missing
            ) from error
        except requests.RequestException as error:
            reason = f"the connection to {urlsplit(entry.url).hostname} failed"
            raise self._unavailable(entry, reason, missing) from error
        except (
            DataUnavailableError,
            OSError,
            EOFError,
            tarfile.TarError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise self._unavailable(entry, f"the download is unusable: {error}", missing) from error

    def _retrieve(self, entry: Download, scratch: Path) -> None:
        from alignbase.ingest.downloads.transfer import download

        is_long = not entry.size or entry.size >= _LONG_DOWNLOAD_BYTES
        stated = size_in_words(entry.size) if entry.size else "size unknown"
        print(f"Downloading {entry.path} ({stated})", file=sys.stderr)
        partial = self.cache / f"partial-{hash_value(entry.url)}"
        download(entry.url, partial, progress=is_long and sys.stderr.isatty())
        partial.replace(scratch / "download")
        if entry.sha256 and hash_file(scratch / "download") != entry.sha256:
            raise DataUnavailableError("its SHA-256 is not the expected one")
        ready = {entry: scratch / "download"}
        if entry.member:
            siblings = (other for other in self.registry if other.url == entry.url)
            ready = {other: scratch / str(number) for number, other in enumerate(siblings)}
            unpack(scratch / "download", {other.member or "": path for other, path in ready.items()})
        for other, path in ready.items():
            (self.cache / other.path).parent.mkdir(parents=True, exist_ok=True)
            path.replace(self.cache / other.path)

    def _unavailable(self, entry: Download, reason: str, missing: int) -> DataUnavailableError:
        others = f" (and {missing - 1} more)" if missing > 1 else ""
        remedy = f"Add it to {self.folder}" if self.folder else "Supply it with --data DIR or ALIGNBASE_DATA"
        return DataUnavailableError(f"Cannot get {entry.path}{others}: {reason}. {remedy}; see docs/data.md.")


def _parts(pattern: str) -> tuple[str, ...]:
    path = PurePosixPath(pattern.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts or "**" in pattern:
        raise InputError(f"{pattern!r} must be a path inside the data folder, without '..' or '**'.")
    return path.parts


def _glob(root: Path | None, parts: tuple[str, ...]) -> list[Path]:
    return [path for path in root.glob("/".join(parts)) if not path.name.startswith(".")] if root else []
