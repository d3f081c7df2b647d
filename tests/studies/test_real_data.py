import csv
from pathlib import Path

import pytest

from tests.lab import Lab

pytestmark = pytest.mark.slow


@pytest.mark.real_weights
def test_concepts_lite_matches_an_independent_scipy_computation(real_data, tmp_path):
    """The expected scores come from one text at a time through BERT, then `pdist` and `spearmanr`."""
    lab = Lab(tmp_path)
    lab("run", "concepts-lite", "--only", "BERT,GloVe", "--data", real_data, "--offline")
    with (Path(__file__).parent / "reference_rsa.csv").open() as file:
        expected = {
            (row["model"], row["input"], row["target"], int(row["layer"])): float(row["rho"])
            for row in csv.DictReader(file)
        }
    found = dict(
        lab.sql("SELECT (model, input, target, layer), rho FROM rsa_scores WHERE source = 'computed'")
    )
    assert len(expected) == 54
    assert found == pytest.approx(expected, abs=0.001)
