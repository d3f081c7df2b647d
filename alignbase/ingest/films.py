"""Films, through PyAV: frames as a player shows them, and sound. Times count from the first frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from alignbase.errors import InputError
from alignbase.extras import require
from alignbase.ingest.files import reading

# Playlists and the like can name other files or addresses, so only containers are opened.
_OPTIONS = {"format_whitelist": "mov,mp4,matroska,webm,avi,mpeg,ogg,asf", "protocol_whitelist": "file"}
_ROUNDING_SECONDS = 1e-4
# Decoding on is quicker than seeking to a frame that is no further ahead than this.
_DECODED_AHEAD_SECONDS = 5


@dataclass(frozen=True)
class FilmFacts:
    seconds: float
    has_sound: bool


def _open(path: Path) -> Any:
    require("films", f"Reading {path.name}")
    import av

    container = av.open(f"file:{path}", options=_OPTIONS)
    if not container.streams.video:
        container.close()
        raise InputError(f"{path} has no pictures. Save a sound as .wav or .flac.")
    return container


def _first_time(container: Any) -> float:
    video = container.streams.video[0]
    return float((video.start_time or 0) * video.time_base)


def film_facts(path: Path) -> FilmFacts:
    with reading(path, "a film"), _open(path) as container:
        video = container.streams.video[0]
        # Matroska states no duration for a stream, and a header's may count the sound too.
        ends = (
            packet.pts + (packet.duration or 0) for packet in container.demux(video) if packet.pts is not None
        )
        end = max(ends, default=None) if video.duration is None else (video.start_time or 0) + video.duration
        if not end:
            raise InputError(f"{path} has no frames with times.")
        return FilmFacts(float(end * video.time_base) - _first_time(container), bool(container.streams.audio))


class _FrameReader:
    """Keeps its place, since frames are mostly asked for in order."""

    def __init__(self, path: Path) -> None:
        self._container = _open(path)
        self._video = self._container.streams.video[0]
        self._frames: Iterator[Any] = iter(())
        self._shown: Any = None
        self._next: Any = None

    def at(self, seconds: float) -> Image.Image:
        time = _first_time(self._container) + seconds + _ROUNDING_SECONDS
        if self._shown is None or not 0 <= time - self._shown.time <= _DECODED_AHEAD_SECONDS:
            self._seek(time)
        while self._next is not None and self._next.time <= time:
            self._shown = self._next
            self._next = next(self._frames, None)
        picture = self._shown.to_image()
        if self._video.sample_aspect_ratio not in (None, 0, 1):
            picture = picture.resize((round(picture.width * self._video.sample_aspect_ratio), picture.height))
        return picture.rotate(self._shown.rotation, expand=True)

    def _seek(self, time: float) -> None:
        """Some containers land after the time that is asked for, so go further back until one does not."""
        for earlier in (0, 2, 20, time):
            self._container.seek(int(max(time - earlier, 0) / self._video.time_base), stream=self._video)
            self._frames = self._container.decode(self._video)
            self._shown = next(self._frames, None)
            if self._shown is not None and self._shown.time <= time:
                break
        self._next = next(self._frames, None)


@lru_cache(maxsize=1)
def _reader(path: Path, modified: int) -> _FrameReader:
    return _FrameReader(path)


def read_frame(path: Path, seconds: float) -> Image.Image:
    """Return the frame that is on the screen at this time, upright and with square pixels."""
    with reading(path, "a film"):
        return _reader(path, path.stat().st_mtime_ns).at(seconds)


@lru_cache(maxsize=1)
def _soundtrack(path: Path, modified: int) -> tuple[np.ndarray, int]:
    import av

    with _open(path) as container:
        if not container.streams.audio:
            raise InputError(f"{path} has no sound.")
        stream = container.streams.audio[0]
        as_floats = av.AudioResampler("fltp")
        parts = []
        lead = None
        for frame in container.decode(stream):
            if lead is None:
                lead = round(((frame.time or 0) - _first_time(container)) * stream.rate)
            parts += [part.to_ndarray().mean(axis=0) for part in as_floats.resample(frame)]
        silence = np.zeros(max(lead or 0, 0), np.float32)
        return np.concatenate([silence, *parts])[max(-(lead or 0), 0) :], stream.rate


def read_soundtrack(path: Path) -> tuple[np.ndarray, int]:
    """Return the mean of the channels of a film's first soundtrack, from its first frame on, and its rate."""
    with reading(path, "a film"):
        return _soundtrack(path, path.stat().st_mtime_ns)
