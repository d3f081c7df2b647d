"""Timelines as labs save them, and the vectors that go with them."""

import numpy as np
import pandas as pd
import pytest
from praatio import textgrid

from alignbase.errors import InputError
from alignbase.ingest.films import film_facts, read_frame
from alignbase.ingest.series.event_vectors import read_event_vectors
from alignbase.ingest.series.stories import story_in
from alignbase.ingest.series.timelines import read_timeline
from alignbase.ingest.sounds import read_samples
from alignbase.ingest.tables.stimuli import read_stimuli
from tests.films import SOUND_RATE, write_film

SPOKEN = [(0.5, 1.0, "None"), (1.0, 1.25, "sp"), (1.25, 2.0, "café"), (2.0, 2.5, "{LG}"), (3.0, 3.5, "nan")]


def assert_spoken(timeline):
    events = timeline.events
    assert events.texts == ("None", "café", "nan")
    assert (events.onset.tolist(), events.offset.tolist()) == ([0.5, 1.25, 3], [1, 2, 3.5])


def write_grid(path, tiers, form="long_textgrid"):
    grid = textgrid.Textgrid()
    for name, entries in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, entries, 0, 4))
    grid.save(str(path), form, True)
    return path


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_textgrid_gives_its_words_without_pauses(tmp_path, form, encoding):
    path = write_grid(tmp_path / "a.TextGrid", {"phones": [(0, 1, "N")], "A - words": SPOKEN}, form)
    path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    assert_spoken(read_timeline([path]))
    assert read_timeline([path], tier="phones").events.texts == ("n",)
    assert "sp" in read_timeline([path], pauses=["{lg}"]).events.texts


def test_a_tier_is_not_guessed(tmp_path):
    path = write_grid(tmp_path / "a.TextGrid", {"Ann": SPOKEN, "Bo": SPOKEN})
    with pytest.raises(InputError, match=r"tiers 'Ann', 'Bo'\. Set `tier`"):
        read_timeline([path])


@pytest.mark.parametrize(
    ("name", "headings", "options", "columns"),
    [
        ("a.csv", ["onset", "offset", "text"], {}, None),
        ("a.csv", ["Start", "End", "Word"], {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}, None),
        ("a.tsv", ["onset", "duration", "trial_type"], {"sep": "\t"}, {"text": "trial_type"}),
        (
            "a.xlsx",
            ["From (s) ", "To (s)", "Said"],
            {},
            {"onset": "From (s)", "offset": "To (s)", "text": "Said"},
        ),
    ],
)
def test_a_table_gives_the_same_events(tmp_path, name, headings, options, columns):
    table = pd.DataFrame(SPOKEN, columns=headings)
    if "duration" in headings:
        table["duration"] -= table["onset"]
    (table.to_excel if name.endswith("xlsx") else table.to_csv)(tmp_path / name, **options)
    assert_spoken(read_timeline([tmp_path / name], columns))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            "onset,text\n1,a\n3,b\n2,c",
            r"line 4: the onset 2 is before the last one, 3\. .* add a column `run`",
        ),
        ("onset,offset,text\n1,2,a\n3,0.5,b", "line 3: it ends at 0.5, before it begins at 3"),
        ("onset,offset,duration\n1,2,1\n3,4,2", "line 3: the onset and the duration do not add up"),
        ("onset,text\n1,a\nn/a,b", "line 3: the onset is missing"),
        ("onset,text\n1,a\n00:02,b", "line 3: the onset is '00:02'"),
        (
            "onset,duration,text\n" + "\n".join(f"{300 * n},300,w{n}" for n in range(200)),
            "line 2: .* milliseconds",
        ),
        ("onset,text\n1700000000,a", "line 2: .* over a day"),
        ("time,text\n1,a", "no column 'onset'"),
        ("onset,text\n1,sp", "nothing but pauses"),
    ],
)
def test_wrong_times_are_named_by_their_row(tmp_path, rows, message):
    (tmp_path / "a.csv").write_text(rows)
    with pytest.raises(InputError, match=message):
        read_timeline([tmp_path / "a.csv"])


def test_several_participants_events_are_no_runs(tmp_path):
    paths = [tmp_path / f"sub-0{number}_events.tsv" for number in (1, 2)]
    with pytest.raises(InputError, match="different participants"):
        read_timeline(paths)


@pytest.mark.parametrize(
    ("stories", "name", "expected"),
    [
        (["pieman_words", "tunnel_words"], "sub-01/func/sub-01_task-tunnel_run-1_bold.nii.gz", 1),
        (["pieman", "piemanpni"], "S2_PiemanPNI.npy", 1),
        (["story", "story_2"], "sub-1_story_2.npy", 1),
        (["2", "1"], "sub-02_run-01_bold.nii", 1),
        (["part1", "part2", "part12"], "s1_part02.mat", 1),
        (["task-film_run-1_events", "task-film_run-2_events"], "sub-1_task-film_run-02_bold.nii", 1),
        (["1", "2"], "sub-01_bold.nii", None),
        (["pieman", "tunnel"], "sub-01_run-1.nii", None),
        (["pieman", "tunnel"], "pieman/sub-01_tunnel.nii", None),
    ],
)
def test_a_file_goes_with_the_story_that_it_names(stories, name, expected):
    mention = story_in(name, stories)
    assert (mention and mention.story) == expected


def test_vectors_follow_the_events_in_any_layout(tmp_path):
    (tmp_path / "a.csv").write_text(
        "run,onset,text,f\nb,1,cat,5\nb,2,sp,0\nb,3,dog,6\na,1,Cat.,7\na,2,gnu,8\n"
    )
    timeline = read_timeline([tmp_path / "a.csv"])
    values = np.float32([[1, 2], [3, 4], [1, 2], [0, 0]])
    np.save(tmp_path / "plain.npy", values)
    np.save(tmp_path / "pauses.npy", np.insert(values, 1, np.nan, axis=0))
    np.save(tmp_path / "turned.npy", values.T)
    np.save(tmp_path / "of_a.npy", values[2:])
    np.save(tmp_path / "of_b.npy", values[:2])
    pd.DataFrame(values).to_csv(tmp_path / "pandas.csv")
    (tmp_path / "glove.txt").write_text("dog 3 4\ncat 1 2\n")

    def read(*names, **options):
        return read_event_vectors(
            [tmp_path / name for name in names], timeline.events, timeline.is_event, **options
        )

    found = [read(name) for name in ("plain.npy", "pauses.npy", "pandas.csv", "glove.txt")]
    for vectors in (*found, read("of_a.npy", "of_b.npy"), read("turned.npy", axes=["feature", "item"])):
        np.testing.assert_array_equal(vectors.values, [values])
    assert read("plain.npy", "pauses.npy").names == ("plain", "pauses")
    assert read("a.csv", key=["f"]).values[0].ravel().tolist() == [5, 6, 7, 8]
    with pytest.raises(InputError, match="is 2 × 4, but the timeline has 4 events and 1 pauses"):
        read("turned.npy")


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4")])
def test_a_frame_is_the_one_on_the_screen_in_any_order(tmp_path, name, codec):
    brightness = 3 * np.arange(80)
    path = write_film(tmp_path / name, brightness, codec=codec)
    assert film_facts(path).seconds == pytest.approx(8) and not film_facts(path).has_sound
    for number in (0, 1, 30, 29, 79, 3, 3, 64):
        for time in (number / 10, number / 10 + 0.09):
            assert np.mean(read_frame(path, time)) == pytest.approx(brightness[number], abs=1.45)


def test_a_soundtrack_keeps_the_films_clock(tmp_path):
    time = np.arange(3 * SOUND_RATE) / SOUND_RATE
    path = write_film(tmp_path / "a.mp4", [0] * 30, 0.5 * np.sin(2000 * time) * (time >= 1.5))
    samples, rate = read_samples(path, 1, 2)
    assert np.argmax(np.abs(samples) > 0.2) / rate == pytest.approx(0.5, abs=0.003)


def test_a_playlist_is_not_followed(tmp_path):
    write_film(tmp_path / "real.mp4", [0] * 5)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    with pytest.raises(InputError, match="cannot be read as a film"):
        film_facts(tmp_path / "list.mp4")


def test_clips_are_items_in_a_folder_or_a_table(tmp_path):
    write_film(tmp_path / "a.mp4", [0] * 20)
    assert [(clip.item, clip.seconds) for clip in read_stimuli(tmp_path)] == [("a", (0, 2))]
    (tmp_path / "clips.csv").write_text("item,film,onset,offset\nend,a.mp4,1.5,2\n")
    assert read_stimuli(tmp_path / "clips.csv")[0].seconds == (1.5, 2)
    (tmp_path / "clips.csv").write_text("item,film,onset,offset\nend,a.mp4,1500,2000\n")
    with pytest.raises(InputError, match="past the end"):
        read_stimuli(tmp_path / "clips.csv")
