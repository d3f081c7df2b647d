from pathlib import Path

import numpy as np
import pytest

from alignbase.compute.models.region_files import RegionFile
from alignbase.errors import ModelError
from tests.tiny_models import write_regions


def test_every_layout_gives_the_same_regions(tmp_path):
    expected = np.load(write_regions(tmp_path / "r.npz", ["dog", "cat"]))
    rows = [
        line.split("\t")
        for line in write_regions(tmp_path / "six.tsv", ["dog", "cat"]).read_text().splitlines()
    ]
    ten = [
        [name, height, width, "", "", "", "", count, f"b'{boxes}'", f"b'{features}'"]
        for name, width, height, count, boxes, features in rows
    ]
    (tmp_path / "ten.tsv").write_text("\ufeff" + "\r\n\r\n".join(map("\t".join, ten)), encoding="utf-8")
    for name in ("r.npz", "six.tsv", "ten.tsv"):
        for entry in ("dog", "cat"):
            regions = RegionFile(tmp_path / name).read(entry)
            assert np.array_equal(regions.features, expected[f"{entry}/features"])
            assert np.allclose(regions.boxes, expected[f"{entry}/boxes"])


def test_pictures_match_the_longest_end_of_their_path(tmp_path):
    file = RegionFile(write_regions(tmp_path / "r.npz", ["dog/1", "cat/1.jpg", "1"]))
    pictures = [Path("/x/dog/1.jpg"), Path("/x/cat/1.jpg"), Path("/x/cow/1.jpg")]
    assert file.match(pictures) == dict(zip(pictures, ["dog/1", "cat/1.jpg", "1"], strict=True))
    with pytest.raises(ModelError, match="both match"):
        file.match([*pictures, Path("/x/pig/1.jpg")])
    with pytest.raises(ModelError, match=r"no region features for '2\.jpg'"):
        file.match([Path("/x/dog/2.jpg")])


def test_a_missing_noise_entry_is_explained(tmp_path):
    with pytest.raises(ModelError, match="random noise"):
        RegionFile(write_regions(tmp_path / "r.npz", ["dog"], noise=False)).match([None])


@pytest.mark.parametrize(
    ("features", "boxes", "cause"),
    [
        (np.ones((2, 3)), np.full((2, 4), 200), "fractions"),
        (np.ones((2, 3)), np.ones((3, 4)), "do not go with"),
        (np.full((2, 3), np.nan), np.ones((2, 4)), "not numbers"),
        (np.array([{}]), np.ones((1, 4)), "pickle"),
    ],
)
def test_bad_entries_are_refused(tmp_path, features, boxes, cause):
    np.savez(tmp_path / "r.npz", **{"dog/features": features, "dog/boxes": boxes})
    with pytest.raises(ModelError, match=f"'dog'.*{cause}"):
        RegionFile(tmp_path / "r.npz").read("dog")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("r.npz", "", "cannot be read"),
        ("r.npz", "text", "cannot be read"),
        ("r.pkl", "", "must be a .npz or .tsv"),
        ("r.tsv", "a\t1\t1\t1\tx\tx\n" * 2, "two rows for 'a'"),
        ("r.tsv", "a,1,1,1,x,x", "line 1 should have 6 or 10 tab-separated columns"),
        ("r.tsv", "a\tinf\t1\t1\tx\tx", "inf by 1.0 pixels"),
    ],
)
def test_other_files_are_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(ModelError, match=f"{name}.*{cause}"):
        RegionFile(tmp_path / name).read("a")
