import codecs

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from alignbase.errors import InputError
from alignbase.ingest.meshes import mesh_files
from alignbase.ingest.meshes.mesh_files import read_mesh
from tests.ingest.meshes.shapes import L_FACES, L_VERTICES, WRITERS, chair, obj, off, ply, write

TRIANGLE = [(0, 0, 0), (1, 0, 0), (0, 1, 0)]


def area(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).area


def assert_same(first, second):
    np.testing.assert_array_equal(first.vertices, second.vertices)
    np.testing.assert_array_equal(first.faces, second.faces)


@pytest.fixture
def read(tmp_path):
    return lambda name, content: read_mesh(write(tmp_path / name, content))


@pytest.mark.parametrize("name", WRITERS)
def test_an_l_shaped_face_keeps_its_outline_among_triangles_and_quads(read, name):
    others = [(0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1), (0, 0, 2)]
    assert area(read(name, WRITERS[name](L_VERTICES, L_FACES))) == pytest.approx(3)
    mixed = WRITERS[name](L_VERTICES + others, [[6, 7, 10], [6, 7, 8, 9], *L_FACES])
    assert area(read(name, mixed)) == pytest.approx(4.5)


@pytest.mark.parametrize("turn", range(4))
def test_a_dart_shaped_quad_keeps_its_outline(read, turn):
    dart = np.roll([(0, 0), (2, 1), (4, 0), (2, 3)], turn, axis=0)
    for points in (np.c_[dart, np.zeros(4)], np.c_[np.zeros(4), dart[:, ::-1]]):
        assert area(read("a.obj", obj(points, [[0, 1, 2, 3]]))) == pytest.approx(4)


@given(st.lists(st.floats(0.2, 3), min_size=4, max_size=12), st.integers(0, 99))
def test_a_star_in_any_plane_keeps_its_area(tmp_path_factory, radii, seed):
    step, radii = 2 * np.pi / len(radii), np.array(radii)
    flat = radii[:, None] * np.array([(np.cos(n * step), np.sin(n * step), 0) for n in range(len(radii))])
    points = flat @ np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0]
    path = write(tmp_path_factory.getbasetemp() / "star.obj", obj(points, [range(len(radii))]))
    assert area(read_mesh(path)) == pytest.approx((radii * np.roll(radii, 1)).sum() * np.sin(step) / 2)


@pytest.mark.parametrize("name", WRITERS)
def test_every_polygon_format_gives_the_same_mesh(read, name):
    assert_same(read(name, WRITERS[name](*chair())), read("clean.obj", obj(*chair())))


@pytest.mark.parametrize(("name", "kind"), [("a.STL", "stl"), ("a.stl", "stl_ascii"), ("a.glb", "glb")])
def test_triangle_formats_give_the_same_mesh(read, name, kind):
    clean = read("clean.obj", obj(*chair()))
    content = trimesh.Trimesh(clean.vertices, clean.faces).export(file_type=kind)
    assert_same(read(name, content.encode() if isinstance(content, str) else content), clean)


def test_nested_and_repeated_node_transforms_are_applied(read):
    scene, shift = trimesh.Scene(), trimesh.transformations.translation_matrix
    scene.add_geometry(
        trimesh.creation.box(), node_name="parent", geom_name="box", transform=shift([10, 0, 0])
    )
    scene.graph.update("child", "parent", matrix=shift([0, 5, 0]) @ np.diag([2, 2, 2, 1]), geometry="box")
    mesh = read("a.glb", scene.export(file_type="glb"))
    assert area(mesh) == pytest.approx(6 + 24)
    np.testing.assert_allclose(
        [mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)], [[9, -0.5, -1], [11, 6, 1]]
    )


def test_negative_indices_count_back_from_their_own_line(read):
    content = (
        b"o a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf -3 -2 -1\no b\nv 0 0 1\nv 4 0 1\nv 0 4 1\nf -3/1/1 -2//1 -1/1\n"
    )
    assert area(read("a.obj", content)) == pytest.approx(0.5 + 8)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("fused.off", b"OFF3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n"),
        (
            "colours.off",
            b"# note\nCOFF\n\n3 1 3\n0 0 0 9 9 9 1\n1 0 0 9 9 9 1 # x\n0 1 0 9 9 9 1\n3 0 1 2 .5 .5 .5",
        ),
        ("no_mtl.obj", b"mtllib gone.mtl\nusemtl wood\n" + obj(TRIANGLE, [[0, 1, 2]])),
        ("windows.obj", codecs.BOM_UTF8 + obj(TRIANGLE, [[0, 1, 2]]).replace(b"\n", b"\r\n")),
        (
            "latin.obj",
            b"# St\xfchle in C:\\2024\\\nv\t0 0 0\n v 1 0 0 1\nv 0 1 0 .5 .5 .5\nl 1 2\nf 1 2 \\\n 3",
        ),
        ("stray.obj", obj([*TRIANGLE, (90, 90, 90)], [[0, 1, 2], [0, 0, 3]])),
        ("windows.ply", ply(TRIANGLE, [[0, 1, 2]]).replace(b"\n", b"\r\n")),
        ("wordy.ply", ply(TRIANGLE, [[0, 1, 2]]).replace(b"1 0 0\n", b"1 0 0 255 255\n")),
    ],
)
def test_files_as_exporters_write_them(read, name, content):
    assert_same(read(name, content), read("clean.obj", obj(TRIANGLE, [[0, 1, 2]])))


def glb_with(old, new):
    content = trimesh.creation.box().export(file_type="glb")
    length = int.from_bytes(content[12:16], "little")
    description = content[20 : 20 + length].replace(old, new)
    return (
        content[:12] + len(description).to_bytes(4, "little") + b"JSON" + description + content[20 + length :]
    )


BAD = {
    "points.obj": (obj(TRIANGLE, []), "points but no faces"),
    "points.ply": (ply(TRIANGLE, []), "points but no faces"),
    "point.obj": (obj([(1, 1, 1)] * 3, [[0, 1, 2]]), "zero extent"),
    "line.obj": (obj([(0, 0, 0), (1, 0, 0), (2, 0, 0)], [[0, 1, 2]]), "zero area"),
    "nan.obj": (obj([*TRIANGLE[:2], ("nan", 0, 0)], [[0, 1, 2]]), "not a finite number"),
    "beyond.obj": (obj(TRIANGLE, [[0, 1, 3]]), "does not exist"),
    "zero.obj": (obj(TRIANGLE, [[-1, 0, 1]]), "does not exist"),
    "commas.obj": (b"v 0,5 0 0\n", "0,5"),
    "empty.stl": (b"", "empty"),
    "cut.off": (off(*chair())[:-14], "shorter than its header"),
    "huge.off": (b"OFF 9999999999 1 0\n0 0 0\n", "shorter than its header"),
    "cut.ply": (ply(*chair(), "binary_little_endian")[:-9], "shorter than its header"),
    "long.ply": (ply(*chair(), "binary_little_endian") + b"more", "longer than its header"),
    "cut.stl": (trimesh.creation.box().export(file_type="stl")[:-30], "STL|no faces"),
    "page.ply": (b"<html>", "no PLY header"),
    "page.glb": (b"<html>", "no GLB header"),
    "fans.glb": (glb_with(b'"mode":4', b'"mode":6'), "triangle fans"),
    "draco.glb": (glb_with(b'"asset"', b'"extensionsUsed":["KHR_draco_mesh_compression"],"asset"'), "draco"),
}


@pytest.mark.parametrize("name", BAD)
def test_an_unusable_file_is_named_with_the_cause(read, name):
    content, cause = BAD[name]
    with pytest.raises(InputError, match=f"{name}: .*({cause})"):
        read(name, content)


def test_an_oversized_file_is_refused(read, monkeypatch):
    monkeypatch.setattr(mesh_files, "MAX_MESH_BYTES", 10)
    with pytest.raises(InputError, match="larger than"):
        read("a.obj", obj(*chair()))


def test_format_samples_match_trimesh(real_data):
    ill_defined = {"points_ascii.ply", "polygonfaces.obj"}
    samples = [path for path in (real_data / "mesh_formats").iterdir() if path.name not in ill_defined]
    assert len(samples) >= 15
    for path in samples:
        mesh, theirs = read_mesh(path), trimesh.load_scene(path, skip_materials=True).to_mesh()
        np.testing.assert_allclose(
            [mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)], theirs.bounds, atol=1e-5
        )
        if path.name not in ("two_objects.obj", "no_indices_3storybuilding.glb"):  # these repeat faces
            assert area(mesh) == pytest.approx(theirs.area, rel=0.01), path.name
