import numpy as np
from PIL import Image
from scipy.signal import fftconvolve
from scipy.spatial.distance import pdist

from alignbase.labelled.items import Stimulus
from tests.compute.models.support import assert_close, marked, named_layers, shown


def test_pixels(tmp_path):
    values = np.random.default_rng(0).integers(0, 256, (16, 16, 3), dtype=np.uint8)
    Image.fromarray(values).save(tmp_path / "a.png")
    assert_close(
        named_layers("pixels", shown([tmp_path / "a.png"]), image_size=16)["pixels"], [values.ravel() / 255]
    )


def test_centred_pixels_give_the_correlation_distance_under_cosine(tmp_path):
    values = np.random.default_rng(0).integers(100, 256, (4, 16, 16, 3), dtype=np.uint8)
    values[3] = 77
    paths = [tmp_path / f"{number}.png" for number in range(4)]
    for path, picture in zip(paths, values, strict=True):
        Image.fromarray(picture).save(path)
    found = named_layers("pixels", shown(paths), image_size=16)
    assert list(found) == ["pixels", "grey", "centred pixels", "centred grey"]
    assert_close(found["grey"], (values @ [0.299, 0.587, 0.114]).reshape(4, -1) / 255, 0.003)
    for form in ("pixels", "grey"):
        assert_close(pdist(found[f"centred {form}"][:3], "cosine"), pdist(found[form][:3], "correlation"))
        assert not found[f"centred {form}"][3].any()


def test_word_length_counts_the_targets_letters():
    stimuli = [
        marked("an [otter] swam"),
        Stimulus("cafe", "cafe\u0301"),
        marked("[ox]", "x"),
        marked("[oxen]", "x"),
    ]
    assert named_layers("word-length", stimuli)["characters"].tolist() == [[5], [4], [3]]


def test_gabor_energy_equals_a_convolution_in_space(tmp_path):
    values = np.random.default_rng(0).integers(0, 256, (128, 128), dtype=np.uint8)
    Image.fromarray(values).save(tmp_path / "a.png")
    Image.new("L", (50, 70), 200).save(tmp_path / "blank.png")
    found = named_layers("gabor", shown([tmp_path / "a.png", tmp_path / "blank.png"]))
    assert list(found) == ["32 cycles", "16 cycles", "8 cycles", "4 cycles", "all scales"]
    (y, x), wavelength, angle = np.mgrid[-30:31, -30:31], 8, np.pi / 8
    envelope = np.exp(-(x**2 + y**2) / (2 * (0.56 * wavelength) ** 2))
    wave = np.exp(2j * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / wavelength)
    kernel = envelope * (wave - np.average(wave, weights=envelope)) / envelope.sum()
    energy = np.abs(fftconvolve(np.pad(values / 255, 30, mode="symmetric"), kernel, "valid"))
    assert_close(
        found["16 cycles"][0].reshape(8, 8, 8)[1], energy.reshape(8, 16, 8, 16).mean(axis=(1, 3)), 1e-4
    )
    assert not found["all scales"][1].any()
