"""Files and keys that once put a recording off its timeline, or scored what was no signal."""

import mne
import numpy as np
import pandas as pd
import pytest
from scipy.stats import zscore

import alignbase
from alignbase.errors import InputError
from alignbase.ingest.series.event_vectors import read_event_vectors
from alignbase.ingest.series.formats import SeriesPart, series_parts
from alignbase.ingest.series.timelines import read_timeline
from tests.ingest.series.test_recordings import HALVES, SCANS, TWO_STORIES, assert_samples, lab, read

__all__ = ["lab"]
ONE = zscore(SCANS[:1], axis=1)


def save_stories(lab, scans=SCANS[0]):
    lab.write("story.csv", TWO_STORIES)
    lab.save("sub-1_task-pie.npy", scans[:100])
    lab.save("sub-1_task-art.npy", scans[100:])


def test_a_channel_that_one_run_lacks_is_left_out(lab):
    scans = SCANS[0].copy()
    scans[100:, 2] = np.nan
    scans[:100, 5] = 0
    save_stories(lab, scans)
    assert_samples(read(lab, "sub-1_*.npy", interval=2), np.delete(HALVES[:1], [2, 5], axis=2))


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("headings", [range(1001, 1009), range(1, 9)])
def test_an_atlas_s_numbers_are_a_header(lab, headings, index):
    pd.DataFrame(SCANS[0], columns=headings).to_csv(lab.folder / "sub-1.csv", index=index)
    assert_samples(read(lab, "sub-1.csv", interval=2), ONE)


@pytest.mark.parametrize("heading", ["Time [s]", "time_sec", "timepoint", "X"])
def test_a_column_that_counts_is_no_channel(lab, heading):
    table = pd.DataFrame(SCANS[0], columns=list("abcdefgh"))
    table.insert(0, heading, 2 * np.arange(200))
    table.to_csv(lab.folder / "sub-1.csv", index=False)
    assert_samples(read(lab, "sub-1.csv", interval=2), ONE)


def test_times_that_begin_later_need_a_start(lab):
    pd.DataFrame({"time": 2 * np.arange(1, 201), "a": SCANS[0, :, 0]}).to_csv(
        lab.folder / "1.csv", index=False
    )
    with pytest.raises(InputError, match=r"begin at 2.*Set `start`"):
        read(lab, "1.csv")
    assert read(lab, "1.csv", start=2).clock.time[0] == 2


def test_the_mean_of_several_samples_stands_at_their_middle(lab):
    series = read(lab, "both.npy", axes=["participant", "time", "channel"], interval=2, decimate=4)
    assert series.clock.time[:2].tolist() == [3, 11]


def test_a_recording_with_a_stretch_cut_out_is_refused(lab):
    raw = mne.io.RawArray(SCANS[0].T, mne.create_info(8, 0.5, "eeg"), verbose=False)
    raw.set_annotations(mne.Annotations([0, 100], 0, "boundary")).save(
        lab.folder / "1_raw.fif", verbose=False
    )
    with pytest.raises(InputError, match="cut or joined before its sample 51"):
        read(lab, "1_raw.fif")


def test_brainvision_s_parts_are_those_that_its_header_names(tmp_path):
    (tmp_path / "sub-1.vhdr").write_bytes(
        b"[Common Infos]\r\nDataFile=rec01.eeg\r\nMarkerFile=rec01.vmrk\r\n"
    )
    parts = [tmp_path / "rec01.eeg", tmp_path / "rec01.vmrk"]
    for part in parts:
        part.touch()
    assert series_parts(tmp_path / "sub-1.vhdr") == parts
    assert SeriesPart(None, marks={"Stimulus/S  1": [5], "Stimulus/S 11": [9]}).samples_of("S 1") == [5]


def test_stories_are_not_paired_by_an_order_that_nobody_gave(lab):
    save_stories(lab)
    with pytest.raises(InputError, match="named after 'art', but `runs` gives it 'pie'"):
        read(lab, "sub-1_*.npy", interval=2, runs=["pie", "art"])
    with pytest.raises(InputError, match="`start` could follow"):
        read(lab, "sub-1_*.npy", interval=2, start=[4, -2])
    runs = read(lab, "sub-1_*.npy", interval=2, start={"pie": 4, "art": -2}).clock.runs
    assert [(run.story, run.start) for run in runs] == [("pie", 4), ("art", -2)]


def test_a_pattern_of_timelines_gives_no_order(lab):
    for story in ("pie", "art"):
        lab.write(f"task-{story}_events.csv", "onset\n" + "\n".join(map(str, range(0, 200, 5))))
    lab.save("sub-1.npy", SCANS[0])
    keys = {"timeline": "task-*.csv", "interval": 2, "run_lengths": [100, 100]}
    with pytest.raises(InputError, match="List them in that order in `runs`"):
        read(lab, "sub-1.npy", **keys)
    assert_samples(read(lab, "sub-1.npy", runs=["pie", "art"], **keys), np.roll(HALVES[:1], 100, axis=1))


def test_a_crop_does_not_hide_a_wrong_interval(lab):
    lab.save("sub-1.npy", SCANS[0])
    with pytest.raises(InputError, match="lies beyond the recording"):
        read(lab, "sub-1.npy", interval=1, crop=[10, 390])


@pytest.mark.parametrize(("second", "message"), [(SCANS[0] * 2, "is a copy"), (SCANS[1, :80], "cut short")])
def test_a_repeat_is_whole_and_no_copy(lab, second, message):
    lab.save("sub-1_run-1.npy", SCANS[0])
    lab.save("sub-1_run-2.npy", second)
    with pytest.raises(InputError, match=message):
        read(lab, "sub-1_run-*.npy", interval=2, repeats=True)


def test_a_table_of_vectors_must_follow_its_own_onsets(tmp_path):
    table = pd.DataFrame({"onset": np.arange(0, 60, 2.0), "a": np.arange(30) % 7})
    table.to_csv(tmp_path / "words.csv", index=False)
    table.sort_values("a").to_csv(tmp_path / "sorted.csv", index=False)
    table.assign(onset=1000 * table["onset"]).to_csv(tmp_path / "in_ms.csv", index=False)
    timeline = read_timeline([tmp_path / "words.csv"])
    found = read_event_vectors([tmp_path / "in_ms.csv"], timeline.events, timeline.is_event, ["a"])
    assert found.values[0][:, 0].tolist() == table["a"].tolist()
    with pytest.raises(InputError, match="do not follow the timeline's"):
        read_event_vectors([tmp_path / "sorted.csv"], timeline.events, timeline.is_event, ["a"])


def test_transcripts_as_r_and_aligners_write_them(tmp_path):
    path = tmp_path / "words.csv"
    path.write_text("onset,word,run\n1,ONE,pie\n2,NA,pie\n3,[laughter],PIE\n4,DAY,Pie\n")
    events = read_timeline([path]).events
    assert (events.texts, events.stories) == (("one", "day"), ("pie",))
    path.write_text("onset,word,text\n1,One,One day\n2,day,One day\n")
    with pytest.raises(InputError, match="both `text` and `word`"):
        read_timeline([path])
    assert read_timeline([path], {"text": "word"}).events.texts == ("One", "day")


def test_python_matches_columns_by_name_and_takes_the_run_0():
    first = pd.DataFrame(SCANS[0], columns=list("abcdefgh"))
    second = (first + SCANS[1])[list("hgfedcba")]
    scans = alignbase.as_time_series([first, second], 2, run_lengths=[100, 100], runs=[0, 1])
    words = alignbase.as_events(SCANS[1], np.tile(2 * np.arange(100), 2), runs=np.repeat([0, 1], 100))
    fits = [alignbase.encode(words, scans, delays=[2], test_runs=given, bootstrap=0) for given in (0, [0])]
    assert fits[0].channels.equals(fits[1].channels)
    assert fits[0].channels["ceiling"].min() > 0.5
