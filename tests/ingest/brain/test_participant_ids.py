import pytest

from alignbase.errors import InputError
from alignbase.ingest.brain.participant_ids import match_ids

BIDS = ["sub-03", "sub-01", "sub-02", "sub-10"]


@pytest.mark.parametrize(
    ("names", "ids", "rows"),
    [
        (["sub-01", "sub-10"], BIDS, [1, 3]),
        (["sub-02_V1", "sub-03_V1"], BIDS, [2, 0]),
        (["sub-02_V1", "sub-03_V1"], ["1", "2", "3"], [1, 2]),
        (["sub-02_ses-1_run-3"], BIDS, [2]),
        (["participant_01_visual", "participant_10_visual"], BIDS, [1, 3]),
        (["01", "10"], BIDS, [1, 3]),
        (["S2", "S3"], BIDS, [2, 0]),
        (["IT_02", "IT_03"], BIDS, [2, 0]),
        (["sub-01", "sub-02"], ["P02", "P01"], [1, 0]),
        (["M01_IT", "P01_IT"], ["sub-P01", "sub-M01"], [1, 0]),
        (["sub-control01", "sub-patient01"], ["patient01", "control01"], [1, 0]),
        (["sub-01", "sub-01b"], ["sub-01b", "sub-01"], [1, 0]),
        (["ana_rdm", "ana_maria_rdm"], ["Ana Maria", "Ana"], [1, 0]),
        (["rdms/1", "rdms/2", "rdms/3"], BIDS[:3], [1, 2, 0]),
        (["old/1", "old/2", "young/1"], ["young1", "old1", "old2"], [1, 2, 0]),
    ],
)
def test_names_find_their_ids(names, ids, rows):
    assert match_ids(names, ids, ignored=["it"]) == rows


@pytest.mark.parametrize(
    ("names", "ids", "message"),
    [
        (["sub-01_V1", "sub-04_V1"], BIDS, "no row for 'sub-04_V1'"),
        (["sub-04_V1", "sub-05_V1"], ["1", "2"], "no row for"),
        (["patient01", "patient02"], BIDS, "no row for"),
        (["01", "02"], ["P01", "M01", "P02"], "no row for"),
        (["sub-01", "sub-02"], ["sub-1", "sub-01", "sub-02"], "could be 'sub-1', 'sub-01'"),
        (["sub-01_a", "sub-01_b"], BIDS, "both 'sub-01_a' and 'sub-01_b'"),
        (["rdms/1", "rdms/2", "rdms/3"], BIDS, "stack without names"),
        (["old/1", "young/1"], ["1", "2"], "both 'old/1' and 'young/1'"),
    ],
)
def test_doubtful_names_are_refused(names, ids, message):
    with pytest.raises(InputError, match=message):
        match_ids(names, ids)


def test_a_stack_keeps_its_numbers_when_someone_is_excluded():
    assert match_ids(["rdms/1", "rdms/3"], BIDS[:3], n_excluded=1) == [1, 0]
