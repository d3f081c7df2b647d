"""Sums of shares can round to just over 1, which the range checks would refuse along with the whole run."""

import numpy as np
import pytest

from alignbase.schema.rows import RunRows
from tests.lab import Lab

STUDY = """\
name = "perfect"
[items]
file = "facts.csv"
[models.exact]
embeddings = "exact.npz"
[models.Kind]
columns = "kind"
[[targets]]
name = "region"
responses = "sub-*_region.npz"
[[targets]]
name = "EEG"
responses = "sub-*_eeg.npz"
axes = ["item", "channel", "time"]
trained_on = "EEG"
[encoding]
folds = 2
[decoding]
[inference]
permutations = 19
bootstrap = 100
measures = ["pearson", "cosine", "whitened-cosine", "whitened-pearson", "reweighted", "layer-mixture", "cka"]
"""


def test_only_rounding_is_put_on_a_bound():
    rows = RunRows()
    for score in (1 + 1e-7, 1.001, -1 - 1e-7, 1 - 1e-7, np.nan, None):
        rows.add("scores", score=score)
    np.testing.assert_array_equal(rows.table("scores")["score"], [1, 1.001, -1, 1 - 1e-7, np.nan, np.nan])


def test_a_model_that_is_the_target_scores_one(tmp_path):
    size = 42
    lab = Lab(tmp_path)
    items = [f"thing{number:03d}" for number in range(size)]
    kinds = np.arange(size) % 3
    vectors = np.random.default_rng(size).normal(size=(size, 5)) + 8 * np.eye(5)[kinds]
    np.savez(tmp_path / "exact.npz", layers=vectors[None], items=items)
    np.savez(tmp_path / "sub-1_region.npz", responses=vectors, items=items)
    np.savez(tmp_path / "sub-1_eeg.npz", responses=np.dstack([vectors] * 2), items=items)
    lab.write(
        "facts.csv", "item,kind\n" + "".join(f"{a},kind{b}\n" for a, b in zip(items, kinds, strict=True))
    )
    lab.write("study.toml", STUDY)
    lab.run()
    scores = dict(lab.sql("SELECT measure, max(score) FROM measure_scores GROUP BY ALL"))
    assert {"identification", "decoding", "encoding", "reweighted"} <= scores.keys()
    assert scores == pytest.approx(dict.fromkeys(scores, 1), abs=1e-3)
