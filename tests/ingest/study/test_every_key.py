"""Each key and column that a study gives for its files changes what is read, or is refused."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial.distance import pdist, squareform

from alignbase.compute.runs.options import RunOptions
from alignbase.compute.runs.pipeline import load_study, open_context
from alignbase.compute.sources.targets import prepare_sources
from alignbase.errors import InputError
from alignbase.ingest.images import read_image
from alignbase.ingest.study.array_settings import ArrayFiles
from alignbase.ingest.study.claims import ItemsSpec
from alignbase.ingest.study.input_spec import InputSpec
from alignbase.ingest.study.recording_settings import RecordingSettings
from alignbase.ingest.study.series_settings import SeriesSettings
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.ingest.tables.stimuli import COLUMNS, read_stimuli
from tests.lab import ITEMS, Lab, noisy

# Each value differs from what the files hold or imply, so that it must show if it is used.
FILE_KEYS = {
    "items": "others.txt",
    "key": "other",
    "axes": ["feature", "item"],
    "values": "similarity",
    "order": "lower",
    "missing": 3,
    "standardize": True,
}
TARGET_KEYS = FILE_KEYS | {
    "axes": ["run", "item", "item"],
    "condition": "other",
    "task": "reference",
    "columns": {"participant": "spare"},
    "distance": "euclidean",
    "made_with": "a ruler",
    "pooling": "normalised",
    "allow_identical": True,
    "input": "other",
    "layer": 1,
    "inputs": "other",
    "subset": {"item": ITEMS[:8]},
    "exclude_participants": "nobody",
    "times": [0, 1],
    "crop": [0, 1],
    "window": [0, 1],
    "smooth": 1,
    "decimate": 2,
    "interval": 2,
    "delays": 2,
}
TARGETS = [
    {"rdms": "square.csv"},
    {"rdms": "condensed.npy", "items": "items.txt"},
    {"rdms": "labelled.npz"},
    {"rdms": "pairs.csv"},
    {"triplets": "triplets.csv"},
    {"triplets": "triplets.npy", "items": "items.txt", "task": "odd-one-out"},
]
MODELS = [
    *(target for target in TARGETS if "rdms" in target),
    {"embeddings": "features.csv"},
    {"embeddings": "features.npy", "items": "items.txt"},
    {"embeddings": "vectors.txt"},
    {"embeddings": "each/*.npy"},
    {"columns": "size"},
]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("keys"))
    features = noisy([1], seed=1)[0]
    features[0, 0] = FILE_KEYS["missing"]
    pairs = pdist(features).round()
    lab.write("items.txt", "\n".join(ITEMS))
    lab.write("others.txt", "\n".join(["other", *ITEMS[1:]]))
    lab.save("condensed.npy", pairs)
    lab.save("features.npy", features)
    np.savez(lab.folder / "labelled.npz", rdm=squareform(pairs), items=ITEMS)
    pd.DataFrame(squareform(pairs), ITEMS, ITEMS).to_csv(lab.folder / "square.csv")
    pd.DataFrame(features, ITEMS).to_csv(lab.folder / "features.csv")
    pd.DataFrame(features, ITEMS).to_csv(lab.folder / "vectors.txt", sep=" ", header=False)
    (lab.folder / "each").mkdir()
    for item, vector in zip(ITEMS, features, strict=True):
        lab.save(f"each/{item}.npy", vector)
    listed = pd.DataFrame(combinations(ITEMS, 2), columns=["word1", "word2"])
    listed.assign(distance=pairs, spare=listed.index % 2).to_csv(lab.folder / "pairs.csv", index=False)
    lab.save("triplets.npy", list(combinations(range(len(ITEMS)), 3)))
    shown = pd.DataFrame(combinations(ITEMS, 3), columns=["left", "middle", "right"])
    shown.assign(odd=shown.index % 3 + 1, spare=shown.index % 2).to_csv(
        lab.folder / "triplets.csv", index=False
    )
    facts = {"item": ITEMS, "size": pairs[: len(ITEMS)], "reversed": ITEMS[::-1]}
    pd.DataFrame(facts).to_csv(lab.folder / "facts.csv", index=False)
    return lab


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(part)}" for key, part in value.items()) + "}"
    return json.dumps(value)


def read(lab, model, target, **tables):
    """What a study reads from its files."""
    if "columns" in model:
        tables.setdefault("items", {"file": "facts.csv"})
    study = [f"{name} = {toml(table)}" for name, table in tables.items()]
    study += ['name = "keys"', f"models.M = {toml(model)}", f"targets = [{toml({'name': 'T'} | target)}]"]
    lab.write("study.toml", "\n".join(study))
    with open_context(
        lab.warehouse, load_study(lab.folder / "study.toml"), RunOptions(quiet=True)
    ) as context:
        models, targets = prepare_sources(context)
        for source in models:
            source.request("rdms").resolve()
        rows = context.rows.table
        tasks = [target.source.stored.task for target in targets if target.source.offers("triplets")]
        return [tasks, rows("arrays")["artifact"].to_list(), rows("items").rows(), rows("targets").rows()]


def ignored(keys, read_with):
    """The keys with which a study reads just what it reads without them."""
    plain = read_with({})
    found = []
    for key, value in keys.items():
        try:
            if read_with({key: value}) == plain:
                found.append(key)
        except InputError:
            continue
    return found


def test_these_tests_know_every_key():
    sources = {"name", "rdms", "responses", "triplets", "model"}
    # The designs' tests try `serial`, and those of time series their keys.
    of_analyses = {"controls", "partition", "serial", "trained_on", "time_unit"}
    assert set(ArrayFiles.model_fields) - sources == set(FILE_KEYS)
    assert set(TargetSpec.model_fields) <= {
        *TARGET_KEYS,
        *RecordingSettings.model_fields,
        *SeriesSettings.model_fields,
        *sources,
        *of_analyses,
    }
    assert set(ItemsSpec.model_fields) == {"file", "column", "categorical", "continuous", "missing"}
    assert set(InputSpec.model_fields) == {
        "file",
        "target",
        "columns",
        "timeline",
        "tier",
        "pauses",
        "resampling",
    }


@pytest.mark.parametrize("target", TARGETS, ids=toml)
def test_no_key_of_a_target_is_ignored(lab, target):
    assert ignored(TARGET_KEYS, lambda key: read(lab, {"embeddings": "features.csv"}, target | key)) == []


@pytest.mark.parametrize("model", MODELS, ids=toml)
def test_no_key_of_a_models_files_is_ignored(lab, model):
    keys = FILE_KEYS | {"distance": "correlation" if "embeddings" in model else "cosine"}
    assert ignored(keys, lambda key: read(lab, model | key, TARGETS[0])) == []


def test_no_key_of_the_facts_is_ignored(lab):
    keys = {"column": "reversed", "categorical": "size", "continuous": "reversed", "missing": {"other": 3}}
    facts = {"file": "facts.csv"}
    assert ignored(keys, lambda key: read(lab, {"columns": "size"}, TARGETS[0], items=facts | key)) == []
    with pytest.raises(InputError, match="no column 'word'"):
        read(lab, {"columns": "size"}, TARGETS[0], items=facts | {"column": "word"})


@pytest.mark.parametrize("target", [TARGETS[0], *TARGETS[3:]], ids=toml)
def test_no_entry_of_a_targets_columns_is_ignored(lab, target):
    roles = ("first", "second", "third", "value", "reference", "near", "far", "odd", "choice", "participant")
    columns = dict.fromkeys(roles, "spare")
    model = {"embeddings": "features.csv"}
    assert (
        ignored(columns, lambda entry: read(lab, model, target | ({"columns": entry} if entry else {}))) == []
    )


@pytest.mark.parametrize("shown", ["text", "image", "audio"])
@pytest.mark.parametrize("is_named", [False, True])
def test_no_column_of_stimuli_is_ignored(tmp_path, shown, is_named):
    cells = {"text": "An otter", "image": "a.png", "audio": "a.wav", "word": "otter"}
    cells |= {"start": 3, "end": 8, "onset": 1, "offset": 2}
    assert set(cells) == set(COLUMNS) - {"item", "film"}
    (tmp_path / "a.png").touch()
    (tmp_path / "a.wav").touch()

    def read_with(extra):
        prefix = "my_" if is_named else ""
        row = {"item": "a", shown: cells[shown]} | {prefix + name: cell for name, cell in extra.items()}
        pd.DataFrame([row]).to_csv(tmp_path / "a.csv", index=False)
        return read_stimuli(tmp_path / "a.csv", {name: f"my_{name}" for name in extra if is_named})

    # `audio` alone makes a table of sounds, which may have their transcripts beside them.
    beside = ["word"] if shown == "audio" else []
    others = {name: cell for name, cell in cells.items() if name != shown}
    assert ignored(others, read_with) == ([] if is_named else beside)


def test_sounds_beside_texts_are_heard_by_some_input_or_set_aside(lab):
    (lab.folder / "art.wav").touch()
    lab.write("said.csv", "item,text,audio\n" + "".join(f"{item},{item},art.wav\n" for item in ITEMS))
    model = MODELS[0] | {"inputs": "read"}
    shown = {"read": {"file": "said.csv"}}
    with pytest.raises(InputError, match=r'set audio = "" in `columns`\. To hear the sounds'):
        read(lab, model, TARGETS[0], inputs=shown)
    assert read(lab, model, TARGETS[0], inputs={"read": {"file": "said.csv", "columns": {"audio": ""}}})
    shown["heard"] = {"file": "said.csv", "columns": {"audio": "audio", "onset": ""}}
    assert read(lab, model, TARGETS[0], inputs=shown)


def test_a_folder_holds_pictures_or_sounds(tmp_path):
    for name in ("a.png", "b.png", "a.wav"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"both pictures \(a.png\) and sounds \(a.wav\)"):
        read_stimuli(tmp_path)


def test_facts_that_nothing_uses_are_refused(lab):
    with pytest.raises(InputError, match=r"`\[items\]` has no effect"):
        read(lab, MODELS[0], TARGETS[0], items={"file": "facts.csv"})


@pytest.mark.parametrize("key", ["pooling", "allow_identical"])
@pytest.mark.parametrize("target", [TARGETS[0], TARGETS[3], {"responses": "features.csv"}], ids=toml)
def test_one_participant_is_not_pooled(lab, target, key):
    with pytest.raises(InputError, match=f"one RDM, so `{key}` has no effect"):
        read(lab, MODELS[0], target | {key: TARGET_KEYS[key]})


def test_times_beside_texts_can_be_set_aside(tmp_path):
    (path := tmp_path / "a.csv").write_text("item,text,onset,offset\na,otter,1,2\n")
    with pytest.raises(InputError, match='set onset = "", offset = ""'):
        read_stimuli(path)
    assert read_stimuli(path, {"onset": "", "offset": ""})[0].text == "otter"


FRAMES = [Image.new("RGB", (8, 8), colour) for colour in ("red", "blue")]


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "tiff"])
def test_a_picture_of_several_frames_is_refused(lab, suffix):
    path = lab.folder / f"moving.{suffix}"
    FRAMES[0].save(path, save_all=True, append_images=FRAMES[1:])
    with pytest.raises(InputError, match="several frames"):
        read_image(path)
    lab.write("shown.csv", f"item,image\nart,{path.name}\n")
    with pytest.raises(InputError, match="several frames"):
        read(lab, MODELS[0], TARGETS[0], inputs={"shown": {"file": "shown.csv"}})


def test_a_preview_behind_a_picture_is_no_frame(tmp_path):
    FRAMES[0].save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=FRAMES[1:])
    preview = FRAMES[1].resize((2, 2))
    preview.encoderinfo = {"tiffinfo": {254: 1}}
    FRAMES[0].save(tmp_path / "a.tiff", save_all=True, append_images=[preview])
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(read_image(path), FRAMES[0], atol=2)
