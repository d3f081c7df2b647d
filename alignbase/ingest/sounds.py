"""Sounds, and the sound of films, as one channel."""

from pathlib import Path

import numpy as np

from alignbase.errors import InputError
from alignbase.extras import require
from alignbase.ingest.files import reading
from alignbase.ingest.films import read_soundtrack
from alignbase.labelled.items import is_film


def sound_seconds(path: Path) -> float:
    if is_film(path):
        samples, rate = read_soundtrack(path)
        return len(samples) / rate
    require("films", f"Reading {path.name}")
    import soundfile

    with reading(path, "a sound"):
        return float(soundfile.info(path).duration)


def read_samples(path: Path, start: float, stop: float) -> tuple[np.ndarray, int]:
    """Return the mean of the channels between two times in seconds, and the file's sampling rate."""
    if is_film(path):
        samples, rate = read_soundtrack(path)
        samples = samples[round(start * rate) : round(stop * rate)]
    else:
        import soundfile

        with reading(path, "a sound"), soundfile.SoundFile(path) as file:
            rate = file.samplerate
            first = round(start * rate)
            early = file.seek(max(first - rate // 2, 0))  # MP3 decodes wrongly just after a seek
            samples = file.read(round(stop * rate) - early, "float32", always_2d=True)[first - early :].mean(
                axis=1
            )
    if not len(samples) or not np.isfinite(samples).all():
        raise InputError(f"{path} has no samples, or some that are not numbers.")
    return samples, rate


def read_sound(path: Path, rate: int, start: float, stop: float) -> np.ndarray:
    """Return `read_samples` at a model's rate, resampled with a low-pass filter."""
    from scipy.signal import resample_poly

    samples, own_rate = read_samples(path, start, stop)
    return resample_poly(samples, rate, own_rate).astype(np.float32)
