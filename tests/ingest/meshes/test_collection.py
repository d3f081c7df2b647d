import csv
from pathlib import Path

import pytest
from pydantic import ValidationError

import alignbase
from alignbase.errors import InputError
from alignbase.ingest.meshes.collection import find_collection
from alignbase.ingest.study.audit_settings import AuditSettings
from tests.ingest.meshes.shapes import write


@pytest.fixture
def find(tmp_path):
    def find(*files, seed=0, **settings):
        for file in files:
            write(tmp_path / "root" / file, b"")
        source = {} if "views" in settings else {"meshes": "root"}
        return find_collection(AuditSettings(**source, **settings), tmp_path / "root", seed)

    return find


def names(collection):
    return {category: [shape.name for shape in shapes] for category, shapes in collection.shapes.items()}


def test_category_folders_with_the_usual_clutter(find):
    clutter = [
        "Chair/a.mtl",
        "Chair/._a.obj",
        "__MACOSX/Chair/a.obj",
        "notes/x.txt",
        "README.md",
        "Chair/a.blend",
    ]
    found = find(
        "Chair/a.obj", "Chair/train/b.OFF", "Chair/test/b.off", "Chair/v1.2.stl", "lamp/c.glb", *clutter
    )
    assert names(found) == {"chair": ["a", "test/b", "train/b", "v1.2"], "lamp": ["c"]}
    assert (found.up, found.front) == ("+y", "+z")
    assert find(up="+z").front == "-y"


def test_the_papers_categories_may_be_plural(find):
    found = find("Chairs/a.obj", "bookshelves/b.obj", "glass/c.obj")
    assert names(found) == {"bookshelf": ["b"], "chair": ["a"], "glass": ["c"]}
    assert list(find(categories=["chairs"]).shapes) == ["chair"]


def test_a_shapenet_root(find):
    files = [
        f"{folder}/models/model_normalized.obj" for folder in ("03001627/aa", "03001627/bb", "02958343/cc")
    ]
    found = find(*files, "03001627/dd/images/texture0.jpg", "taxonomy.json")
    assert names(found) == {"car": ["cc"], "chair": ["aa", "bb", "dd"]}
    assert found.front == "-z"
    assert list(find(categories=["02958343"]).shapes) == ["car"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ("+z", "-y")),
        ({"up": "+y"}, ("+y", "+z")),
        ({"front": "+y"}, ("+z", "+y")),
        ({"up": "+y", "front": "-z"}, ("+y", "-z")),
    ],
)
def test_modelnet_has_z_up_unless_the_study_says_otherwise(find, settings, expected):
    found = find("table/train/table_0001.off", "night_stand/test/night_stand_0201.off", **settings)
    assert (found.up, found.front) == expected


def test_linked_folders_are_followed_but_not_in_circles(find, tmp_path):
    write(tmp_path / "elsewhere/b.obj", b"")
    find("chair/a.obj")
    (tmp_path / "root/chair/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "root/chair/loop").symlink_to(tmp_path / "root/chair")
    assert names(find()) == {"chair": ["a", "more/b"]}


def test_a_sample_follows_the_seed_and_barely_moves_when_a_file_is_added(find):
    first = names(find(*(f"chair/{n}.obj" for n in range(60)), objects_per_category=20))["chair"]
    assert len(first) == 20
    again = find(objects_per_category=20)
    assert names(again)["chair"] == first
    assert sorted([*first, *(shape.name for shape in again.unsampled)]) == sorted(map(str, range(60)))
    assert len(set(names(find(objects_per_category=20, seed=1))["chair"]) - set(first)) > 5
    assert len(set(names(find("chair/new.obj", objects_per_category=20))["chair"]) - set(first)) <= 1


def test_a_mesh_in_another_format_is_a_problem_rather_than_ignored(find):
    assert [shape.problem for shape in find("chair/a.obj", "chair/b.fbx").shapes["chair"]] == [
        None,
        ".fbx files are not read; export it as OBJ, OFF, PLY, STL or GLB",
    ]


def test_an_object_with_a_view_missing_is_a_problem(find):
    files = [f"chair/{name}/{view}.png" for name in "abc" for view in range(4)][:-1]
    problems = [shape.problem for shape in find(*files, views="root").shapes["chair"]]
    assert problems == [None, None, "it has 3 views, and most objects have 4"]


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ([], {}, "no such folder"),
        (["a.obj"], {}, "Expected category/object.obj"),
        (["chair/a.obj"], {"categories": ["chiar"]}, "no category 'chiar'. It has: 'chair'"),
        (["chair/a.obj", "lamp/a.txt"], {"categories": ["chair", "lamp"]}, "lamp: found no meshes"),
        (["chair/a.obj", "chair/a.stl"], {}, "would be the same object"),
        (["chair/a.obj", "03001627/b/models/model_normalized.obj"], {}, "are the same category"),
        (["lamp/a.obj", "03001627/b/models/model_normalized.obj"], {}, "Set `front`"),
        (["lamp/a.obj", "lamp/train/lamp_0001.off"], {"objects_per_category": 1}, "Set `up`"),
        (["lamp/train/lamp_0001.off"], {"front": "+z"}, "right angle to up, here .z"),
        (["lamp/a.obj"], {"front": "-y"}, "right angle to up, here .y"),
        (["chair/a_1.png"], {"views": "root"}, "a folder of its own"),
    ],
)
def test_a_wrong_layout_names_its_cause(find, files, settings, message):
    with pytest.raises(InputError, match=message):
        find(*files, **settings)


@pytest.mark.parametrize("settings", [{"meshes": "a", "views": "b"}, {"up": "+z", "front": "-z"}])
def test_settings_that_contradict_each_other(settings):
    with pytest.raises(ValidationError):
        AuditSettings(**settings)


def test_the_shipped_meshes_are_small_and_credited():
    folder = Path(alignbase.__file__).parent / "studies/meshes"
    credits = list(csv.DictReader((folder / "CREDITS.csv").read_text(encoding="utf-8").splitlines()))
    assert {row["file"] for row in credits} == {
        path.relative_to(folder).as_posix() for path in folder.rglob("*.ply")
    }
    for row in credits:
        assert row["creator"] and (folder / "LICENCES" / f"{row['source'].split('.sh3f')[0]}.txt").is_file()
    assert sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) < 3_000_000
