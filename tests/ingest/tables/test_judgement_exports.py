"""Judgements as PsychoPy, jsPsych, R, pandas and NumPy write them."""

import numpy as np
import pandas as pd
import pytest
import scipy.io

from alignbase.errors import InputError
from alignbase.ingest.tables.pair_lists import read_pair_lists
from alignbase.ingest.tables.triplet_tables import read_triplets
from tests.ingest.tables.test_judgements import CHOICES, ITEMS, PAIRS, choices, condensed, lines

ODD = {"task": "odd-one-out"}
# The item left over stands at the left, in the middle and at the right in turn.
BY_PLACE = ("{c},{a},{b},%s", "{a},{c},{b},%s", "{a},{b},{c},%s")


def written(tmp_path, text):
    path = tmp_path / "people.csv"
    path.write_text(text, encoding="utf-8")
    return path


def answered(*answers):
    return choices(*(form % answer for form, answer in zip(BY_PLACE, answers, strict=True)))


def members(read):
    return list(map(tuple, read.triplets.select(ITEMS).members))


@pytest.mark.parametrize(
    "columns", [{}, {"participant": ""}, {"choice": "response"}, {"first": "left"}, {"third": "right"}]
)
@pytest.mark.parametrize("answers", ["012", "123", ("1.0", "2.0", "3.0"), ("left", "Middle", "right")])
def test_answers_count_from_left_to_right_whatever_columns_names(tmp_path, columns, answers):
    path = written(tmp_path, "left,middle,right,response\n" + answered(*answers))
    assert members(read_triplets([path], columns=columns, **ODD)) == CHOICES


@pytest.mark.parametrize(
    "header",
    ["left,centre,right", "first,second,third", "image1,image2,image3", "stim_left,stim_mid,stim_right"],
)
def test_headings_order_the_options_and_not_the_file(tmp_path, header):
    path = written(tmp_path, f"{header},response\n" + answered(*"123"))
    pd.read_csv(path, keep_default_na=False).iloc[:, [2, 3, 0, 1]].to_csv(path, index=False)
    assert members(read_triplets([path], **ODD)) == CHOICES


def test_a_reference_between_its_options_must_be_named(tmp_path):
    path = written(tmp_path, "left,middle,right,response\n" + choices("{b},{a},{c},0", "{c},{a},{b},1"))
    with pytest.raises(InputError, match='reference = "middle"'):
        read_triplets([path], task="reference")
    assert members(read_triplets([path], columns={"reference": "middle"})) == CHOICES


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("a,b,c,odd,response\n" + choices("{a},{b},{c},{a},{c}"), {}),
        ("a,b,odd,response\n" + choices("{c},{b},{a},{c}"), {"third": "odd"}),
        ("target,positive,negative,response\n" + choices("{a},{c},{b},{b}"), {"first": "positive"}),
    ],
)
def test_an_expected_answer_is_not_taken_for_the_given_one(tmp_path, text, columns):
    path = written(tmp_path, text)
    task = "reference" if "target" in text else "odd-one-out"
    with pytest.raises(InputError, match="answers could be under"):
        read_triplets([path], task=task)
    assert members(read_triplets([path], task=task, columns={"choice": ""})) != CHOICES
    columns = columns | {"choice": "response"} | ({"second": "negative"} if task == "reference" else {})
    assert members(read_triplets([path], task=task, columns=columns)) == CHOICES


@pytest.mark.parametrize("blank", ["", "NA", "null", "None"])
def test_screens_between_triplets_are_left_out_and_counted(tmp_path, blank):
    screens = f"{blank},{blank},{blank},space,\n" * 40
    timeouts = f"ant,bee,yak,{blank},p1\n" * 10
    trials = answered(*"123").replace("\n", ",p1\n")
    path = written(tmp_path, "L,M,R,key_resp.keys,participant\n" + screens + trials + timeouts)
    columns = {"first": "L", "second": "M", "third": "R", "choice": "key_resp.keys"}
    read = read_triplets([path], columns=columns, **ODD)
    assert (members(read), read.n_left_out) == (CHOICES, 50)


@pytest.mark.parametrize("blank", ["", "NA", "null", "undefined"])
@pytest.mark.parametrize("columns", [{"value": "response"}, {"first": "word1", "value": "response"}])
def test_screens_between_pairs_are_left_out_and_counted(tmp_path, blank, columns):
    screens = f'survey-text,5,"{{""age"":30}}",{blank},{blank}\n' * 40
    trials = lines("html-keyboard-response,9,null,{a},{b}\nhtml-slider-response,{n},{v},{a},{b}")
    path = written(tmp_path, "trial_type,rt,response,word1,word2\n" + screens + trials)
    read = read_pair_lists([path], values="dissimilarity", columns=columns)
    np.testing.assert_array_equal(read.rdms().values, [condensed()])
    assert read.n_unanswered == 46


def test_a_button_press_on_another_screen_is_no_rating(tmp_path):
    trials = lines("html-button-response,0,{a},{b}\nhtml-slider-response,{v},{a},{b}")
    with pytest.raises(InputError, match="screens of the types"):
        read_pair_lists([written(tmp_path, "trial_type,distance,word1,word2\n" + trials)])


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npy", np.save),
        ("a.npy", lambda path, rows: np.save(path, rows.T.astype(np.uint8))),
        ("a.npy", lambda path, rows: np.save(path, np.vstack([rows, [1, 2, np.nan]]))),
        ("a.npz", lambda path, rows: np.savez(path, triplets=rows)),
        ("a.mat", lambda path, rows: scipy.io.savemat(path, {"triplets": rows.astype(float)})),
        ("a.txt", np.savetxt),
        ("a.csv", lambda path, rows: np.savetxt(path, rows, "%.1f", ",")),
        ("a.txt", lambda path, rows: np.savetxt(path, rows, header="From the second session")),
        ("a.txt", lambda path, rows: np.savetxt(path, rows[:, ::-1], header="odd i j")),
        ("a.txt", lambda path, rows: np.savetxt(path, rows[:, ::-1], "%d", header="odd,first,second")),
    ],
)
def test_triplets_as_numpy_and_matlab_save_them(tmp_path, name, save, start):
    save(tmp_path / name, np.array(CHOICES) + start)
    assert members(read_triplets([tmp_path / name], items=ITEMS, **ODD)) == CHOICES


def test_an_archive_of_triplets_may_list_its_items(tmp_path):
    np.savez(tmp_path / "a.npz", train=CHOICES, test=CHOICES[:4], items=ITEMS)
    assert members(read_triplets([tmp_path / "a.npz"], key=["train"], **ODD)) == CHOICES
    with pytest.raises(InputError, match="Set `key`"):
        read_triplets([tmp_path / "a.npz"], **ODD)


def test_pairs_as_savetxt_writes_them(tmp_path):
    np.savetxt(tmp_path / "a.txt", PAIRS, header="i j distance")
    np.testing.assert_array_equal(
        read_pair_lists([tmp_path / "a.txt"], items=ITEMS).rdms().values, [condensed()]
    )


def test_an_empty_first_column_is_a_margin(tmp_path):
    read = read_pair_lists([written(tmp_path, lines(",{a},{b},{v}"))], values="dissimilarity")
    np.testing.assert_array_equal(read.rdms().values, [condensed()])
    assert members(read_triplets([written(tmp_path, choices(",{a},{b},{c}"))], **ODD)) == CHOICES
