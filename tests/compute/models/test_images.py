from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageCms

from alignbase.errors import InputError
from alignbase.ingest.images import read_image

GREY = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)
SEEN_GREY = np.dstack([GREY] * 3)
COLOUR = np.dstack([GREY, GREY[::-1], 255 - GREY])


def saved(image, format="PNG", **options):
    stream = BytesIO()
    image.save(stream, format, **options)
    seen = read_image(stream)
    assert seen.mode == "RGB"
    return np.asarray(seen)


def test_grey_and_colour():
    assert np.array_equal(saved(Image.fromarray(GREY)), SEEN_GREY)
    assert np.array_equal(saved(Image.fromarray(COLOUR)), COLOUR)
    assert np.array_equal(saved(Image.fromarray(GREY > 100)), (SEEN_GREY > 100) * 255)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
def test_sixteen_bit_grey_is_scaled_and_not_clipped(format):
    assert np.array_equal(saved(Image.fromarray(GREY.astype(np.uint16) * 257), format), SEEN_GREY)


def test_floating_point_grey_runs_from_zero_to_one():
    assert np.array_equal(saved(Image.fromarray(GREY / np.float32(255)), "TIFF"), SEEN_GREY)
    with pytest.raises(InputError, match="white is unknown"):
        saved(Image.fromarray(GREY * np.float32(9)), "TIFF")


def test_palette_and_cmyk():
    assert np.array_equal(saved(Image.fromarray(COLOUR).quantize(), "GIF"), COLOUR)
    assert np.array_equal(saved(Image.fromarray(COLOUR).convert("CMYK"), "TIFF"), COLOUR)
    red = saved(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG")
    assert np.abs(red - np.array([255, 0, 0])).max() <= 2


def test_what_is_transparent_is_white():
    alpha = np.where(GREY == 0, 0, 255).astype(np.uint8)
    on_white = np.where(alpha[..., None], SEEN_GREY, 255)
    assert np.array_equal(saved(Image.fromarray(np.dstack([SEEN_GREY, alpha]))), on_white)
    assert np.array_equal(saved(Image.fromarray(np.dstack([GREY, alpha]))), on_white)
    assert np.array_equal(saved(Image.fromarray(GREY).convert("P"), transparency=0), on_white)
    assert np.array_equal(saved(Image.fromarray(GREY), transparency=0), on_white)
    assert np.array_equal(saved(Image.fromarray(GREY.astype(np.uint16) * 257), transparency=0), on_white)
    assert saved(Image.new("RGBA", (1, 1), (255, 0, 0, 128))).tolist() == [[[255, 127, 127]]]


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_exif_rotation_is_applied(format):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    assert np.array_equal(saved(Image.fromarray(np.rot90(COLOUR)), format, exif=exif), COLOUR)


def test_a_colour_profile_is_applied():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    red = Image.new("RGB", (1, 1), (255, 0, 0))
    assert saved(red, icc_profile=swapped).tolist() == [[[0, 0, 255]]]
    assert saved(red, icc_profile=b"damaged").tolist() == [[[255, 0, 0]]]


def test_missing_foreign_and_cut_off_files_are_named(tmp_path):
    (tmp_path / "page.png").write_text("<html>")
    Image.effect_noise((64, 64), 50).save(tmp_path / "cut.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "cut.png").read_bytes()[:500])
    for name in ("absent.png", "page.png", "cut.png"):
        with pytest.raises(InputError, match=name):
            read_image(tmp_path / name)
