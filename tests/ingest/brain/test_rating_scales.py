"""People's ratings of each item on several scales, given as `responses`."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from alignbase.errors import InputError
from tests.ingest.brain.made_up import ITEMS

RATINGS = np.random.default_rng(0).integers(1, 8, (32, 10)).astype(float)
CODED = RATINGS.copy()
CODED[2, 3] = -99


@pytest.mark.parametrize("name", ["a.csv", "a.npz"])
def test_an_item_with_a_code_stops_the_run_or_is_left_out(files, read, name):
    pd.DataFrame(CODED[:16], ITEMS).to_csv(files.folder / "a.csv")
    np.savez(files.folder / "a.npz", ratings=CODED[:16], items=ITEMS)
    keys = f'responses = "{name}"\n'
    with pytest.raises(InputError, match="set missing = -99"):
        read(keys)
    found = read(keys + "missing = -99", rdms=True)
    assert list(found.items) == ITEMS[:2] + ITEMS[3:]
    assert found.values[0] == pytest.approx(pdist(np.delete(RATINGS[:16], 2, axis=0)))
    assert read(keys + "missing = []", rdms=True).values[0] == pytest.approx(pdist(CODED[:16]))


def test_a_trial_with_a_code_leaves_its_item_the_other_trials(files, read):
    pd.DataFrame(CODED).add_prefix("scale").replace(-99, "skipped").to_csv(
        files.folder / "a.csv", index=False
    )
    files.save("a.npy", CODED)
    files.write("t.csv", "\n".join(["item", *ITEMS, *ITEMS]))
    with pytest.raises(InputError, match="set missing = -99"):
        read('responses = "a.npy"\ntrials = "t.csv"')
    means = (RATINGS[:16] + RATINGS[16:]) / 2
    means[2] = RATINGS[18]
    for name in ("a.csv", "a.npy"):
        found = read(f'responses = "{name}"\ntrials = "t.csv"\nmissing = [-99, "skipped"]', rdms=True)
        assert found.values[0] == pytest.approx(pdist(means))


def test_an_image_has_no_answers(read):
    with pytest.raises(InputError, match="`missing` has no effect"):
        read('responses = "sub-01/betas.nii.gz"\ntrials = "sub-01/trials.csv"\nmissing = -99')
