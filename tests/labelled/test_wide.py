import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import zscore

from alignbase.labelled import distances, wide
from alignbase.labelled.arrays import Embeddings


@pytest.mark.parametrize("distance", ["cosine", "correlation", "euclidean"])
def test_a_matrix_in_a_file_gives_scipys_distances_and_stays_there(tmp_path, monkeypatch, distance):
    for module, name, size in (
        (wide, "SPILLED_BYTES", 9),
        (wide, "FEATURE_BLOCK", 7),
        (distances, "WIDE_VALUES", 9),
    ):
        monkeypatch.setattr(module, name, size)
    monkeypatch.setattr(wide, "_BYTES_AT_ONCE", 500)
    values = np.random.default_rng(0).normal(3, size=(9, 50)).astype(np.float32)
    matrix = wide.allocate(values.shape, values.dtype, tmp_path)
    matrix[:] = values
    cut = distances.standardized(Embeddings(list("abcdefghi"), ["1"], [matrix])).select(list("hbdca"))
    assert wide.spill_folder(cut.values[0]) == tmp_path and not list(tmp_path.iterdir())
    expected = pdist(zscore(values.astype(float))[[7, 1, 3, 2, 0]], distance)
    assert distances.compute_rdms(cut, distance).values[0] == pytest.approx(expected)


def test_a_flat_feature_is_standardized_to_zero_however_many_the_items():
    values = np.c_[np.arange(20_000.0), np.full(20_000, 100.3)]
    found = distances.standardized(Embeddings(list(map(str, range(20_000))), ["1"], [values])).values[0]
    assert found[:, 0].std() == pytest.approx(1)
    assert not found[:, 1].any()
