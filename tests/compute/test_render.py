import numpy as np
import pytest
import trimesh
from scipy import ndimage
from scipy.spatial.transform import Rotation

from alignbase.compute.render import VIEWS, render_views
from alignbase.ingest.meshes.mesh_files import read_mesh
from tests.ingest.meshes.shapes import L_FACES, L_VERTICES, chair, obj, write

SIZE = 96


@pytest.fixture
def draw(tmp_path):
    def draw(vertices, faces, **settings):
        return np.array(
            render_views(read_mesh(write(tmp_path / "a.obj", obj(vertices, faces))), SIZE, **settings)
        )

    return draw


def test_the_views_are_the_papers():
    assert [(15, turn) for turn in (0, 90, 180, 270)] + [(35, turn) for turn in (45, 135, 225, 315)] == list(
        VIEWS
    )


def test_pictures_match_ray_casting(draw):
    vertices, faces = chair()
    points = np.array(vertices, dtype=float) - (0.5, 0.75, 0.5)
    mesh = trimesh.Trimesh(points / np.linalg.norm(points, axis=1).max(), faces, process=False)
    across = (np.arange(SIZE) + 0.5 - SIZE / 2) / (SIZE / 2) * np.tan(np.radians(15))
    rays = np.stack(np.broadcast_arrays(across[None], -across[:, None], -1), axis=-1).reshape(-1, 3)
    for picture, (elevation, azimuth) in zip(draw(vertices, faces), VIEWS, strict=True):
        camera = Rotation.from_euler("xy", [-elevation, azimuth], degrees=True)
        origin = camera.apply([0, 0, 4])
        places, ray, face = mesh.ray.intersects_location(
            np.tile(origin, (len(rays), 1)), camera.apply(rays), multiple_hits=False
        )
        normals = camera.inv().apply(mesh.face_normals[face])
        normals *= -np.sign((normals * rays[ray]).sum(axis=1, keepdims=True))
        light = 0.24 + np.maximum(normals @ np.array([[-0.4, 0.6, 0.69], [0.8, 0.1, 0.59]]).T, 0) @ [
            0.55,
            0.15,
        ]
        expected = np.full(SIZE * SIZE, 255.0)
        expected[ray] = 225 * light * 4 / -camera.inv().apply(places - origin)[:, 2]
        expected = expected.reshape(SIZE, SIZE)
        smooth = ndimage.maximum_filter(expected, 3) - ndimage.minimum_filter(expected, 3) < 4
        assert (smooth & (expected < 255)).mean() > 0.15
        assert np.abs(picture - expected)[smooth].max() < 2


def test_edges_are_anti_aliased_and_the_object_fits(draw):
    face_on = draw([(0, 0, 0), (3, 1, 0), (1, 3, 0)], [[0, 1, 2]])[0]
    assert len(np.unique(face_on[(face_on > 180) & (face_on < 255)])) >= 4
    ball = trimesh.creation.icosphere(2)
    pictures = draw(ball.vertices, ball.faces)
    assert (pictures[:, [0, -1]] == 255).all() and (pictures[:, :, [0, -1]] == 255).all()
    assert (pictures[:, 20:-20, 20:-20] < 250).all()


def test_doubled_reversed_and_shuffled_faces_give_the_same_picture(draw):
    vertices, faces = chair()
    vertices = np.array(vertices) + np.random.default_rng(0).normal(0, 0.05, (len(vertices), 3))  # bent quads
    doubled = [face[::-1] for face in faces[::-1]] + faces
    with_own_vertices = faces + [[corner + len(vertices) for corner in face[::-1]] for face in faces]
    single = draw(vertices, faces)
    np.testing.assert_array_equal(draw(vertices, doubled), single)
    np.testing.assert_array_equal(draw(vertices, doubled[: len(faces)]), single)
    np.testing.assert_array_equal(draw(np.vstack([vertices, vertices]), with_own_vertices), single)


def test_size_place_and_stray_vertices_do_not_matter(draw):
    vertices, faces = chair()
    moved = [*(np.array(vertices) * 1024 + (4096, -512, 64)), (1e6, 0, 0)]
    np.testing.assert_array_equal(draw(moved, faces), draw(vertices, faces))


@pytest.mark.parametrize(
    ("settings", "turn"),
    [
        ({"up": "+z", "front": "-y"}, lambda x, y, z: (x, -z, y)),
        ({"front": "-z"}, lambda x, y, z: (-x, y, -z)),
    ],
)
def test_up_and_front_undo_a_collections_convention(draw, settings, turn):
    vertices, faces = chair()
    turned, upright = [turn(*vertex) for vertex in vertices], draw(vertices, faces).astype(int)
    assert np.abs(draw(turned, faces, **settings) - upright).mean() < 0.02
    assert np.abs(draw(turned, faces) - upright).mean() > 3


def test_the_notch_of_an_l_stays_white(draw):
    front = draw(L_VERTICES, L_FACES)[0]
    assert front[40, 56] == 255
    assert (front[[40, 56, 56], [40, 40, 56]] < 255).all()


def test_no_cracks_open_between_faces(draw):
    square = [(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0), (0, 0, 0)]
    inside = draw(square, [[corner, (corner + 1) % 4, 4] for corner in range(4)])[0, 24:-24, 24:-24]
    assert (ndimage.maximum_filter(inside, 3) - ndimage.minimum_filter(inside, 3)).max() <= 1
