"""Pictures, read as a person sees them."""

from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageCms, ImageOps, ImageSequence, TiffImagePlugin

from alignbase.errors import InputError
from alignbase.ingest.films import read_frame
from alignbase.labelled.items import Stimulus

# Pillow's other readers include one that runs Ghostscript.
_FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")
_FAULTS = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)
# TIFF's tag NewSubfileType, and its bits for a page that only serves another.
_SUBFILE_TYPE = 254
_PREVIEW_OR_MASK = 0b101


def read_image(source: Path | BinaryIO) -> Image.Image:
    """An upright 8-bit sRGB picture, with white behind whatever is transparent."""
    name = source if isinstance(source, Path) else "The picture"
    try:
        with Image.open(source, formats=_FORMATS) as stored:
            _check_still(name, stored)
            # Pillow widens 16-bit PGM to mode I, which otherwise has no fixed white.
            sixteen_bit = stored.mode.startswith("I;16") or (stored.mode, stored.format) == ("I", "PPM")
            image = ImageOps.exif_transpose(stored)
        profile = image.info.get("icc_profile")
        if sixteen_bit or image.mode in ("I", "F"):
            image = _eight_bit(image, 65535 if sixteen_bit else 1)
        alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
        canvas = Image.new("RGB", image.size, "white")
        canvas.paste(_srgb(image, profile), mask=alpha)
        return canvas
    except Image.UnidentifiedImageError:
        raise InputError(f"{name} is not a picture in one of these formats: {', '.join(_FORMATS)}") from None
    except _FAULTS as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}") from error


def check_still(path: Path) -> None:
    """Refuse a file of several frames, without decoding it. Other faults show when it is read."""
    with suppress(*_FAULTS), Image.open(path, formats=_FORMATS) as stored:
        _check_still(path, stored)


def _check_still(name: Path | str, stored: Image.Image) -> None:
    # A camera's MPO is a JPEG with previews or a depth map behind it.
    if stored.format == "MPO" or not getattr(stored, "is_animated", False):
        return
    if isinstance(stored, TiffImagePlugin.TiffImageFile):
        kinds = [page.tag_v2.get(_SUBFILE_TYPE, 0) for page in ImageSequence.Iterator(stored)]  # type: ignore[attr-defined]
        stored.seek(0)
        if all(kind & _PREVIEW_OR_MASK for kind in kinds[1:]):
            return
    raise InputError(
        f"{name} has several frames or pages, and a model sees one picture. Save the one that you mean. To "
        "average over frames, save each as a picture and give them all the same item."
    )


def picture_of(stimulus: Stimulus) -> Image.Image:
    assert stimulus.image is not None
    try:
        if stimulus.seconds:
            return read_frame(stimulus.image, sum(stimulus.seconds) / 2)
        return read_image(stimulus.image)
    except InputError as error:
        raise InputError(f"Item {stimulus.item!r}: {error}") from error


def _eight_bit(image: Image.Image, white: int) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit picture white."""
    values = np.asarray(image)
    if not 0 <= values.min() <= values.max() <= white:
        raise ValueError(
            "its 32-bit values lie outside 0 to 1, so white is unknown. Save it with 8 or 16 bits"
        )
    grey = Image.fromarray(np.rint(values * np.float32(255 / white)).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def _srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("1", "L", "LA") else "RGBA")
    colours = image.convert({"1": "L", "L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB"))
    if profile:
        try:
            converted = ImageCms.profileToProfile(
                colours, BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
            return converted or colours
        except ImageCms.PyCMSError:
            pass  # viewers, too, ignore a profile that does not fit the picture
    return colours.convert("RGB")
