"""GLB features that move vertices, each against positions worked out by hand."""

import json
import struct

import numpy as np
import pytest

from alignbase.errors import InputError
from alignbase.ingest.meshes import mesh_files
from alignbase.ingest.meshes.mesh_files import read_mesh
from tests.ingest.meshes.shapes import write

TRIANGLE = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0)], "f4")
QUARTER_TURN = [0, 0, 0.5**0.5, 0.5**0.5]  # about z: x becomes y


class Glb:
    """One triangle on node 0, for a test to add to."""

    def __init__(self, points=TRIANGLE, **accessor):
        self.binary, self.node = b"", {"mesh": 0}
        self.gltf = {"asset": {"version": "2.0"}, "bufferViews": [], "accessors": []}
        self.part = {"attributes": {"POSITION": self.add(points, **accessor)}}
        self.mesh = {"primitives": [self.part]}
        self.gltf |= {"meshes": [self.mesh], "nodes": [self.node], "scenes": [{"nodes": [0]}]}

    def view(self, values):
        self.gltf["bufferViews"].append(
            {"buffer": 0, "byteOffset": len(self.binary), "byteLength": values.nbytes}
        )
        self.binary += values.tobytes() + bytes(-values.nbytes % 4)
        return {"bufferView": len(self.gltf["bufferViews"]) - 1}

    def add(self, values, **more):
        component = {"uint8": 5121, "int16": 5122, "float32": 5126}[values.dtype.name]
        kind = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}[values[0].size]
        described = {"componentType": component, "type": kind, "count": len(values)}
        self.gltf["accessors"].append(self.view(values) | described | more)
        return len(self.gltf["accessors"]) - 1

    def sparse(self, row, point):
        indices = self.view(np.array([row], "u1")) | {"componentType": 5121}
        return {"count": 1, "indices": indices, "values": self.view(np.array(point, "f4"))}

    def rig(self, *weights, bind=True):
        """Joint 0 lifts by 1 along z. Joint 1, its child, was bound at x = 1 and has turned there."""
        self.node |= {"skin": 0, "translation": [50, 50, 50]}
        self.gltf["nodes"] += [
            {"translation": [0, 0, 1], "children": [2]},
            {"translation": [1, 0, 0], "rotation": QUARTER_TURN},
        ]
        self.gltf["scenes"][0]["nodes"].append(1)
        self.gltf["skins"] = [{"joints": [1, 2]}]
        if bind:
            matrices = np.array([np.eye(4), np.eye(4)], "f4")
            matrices[1, 3, 0] = -1  # stored by columns
            self.gltf["skins"][0]["inverseBindMatrices"] = self.add(matrices)
        for number, values in enumerate(weights):
            self.part["attributes"] |= {
                f"JOINTS_{number}": self.add(np.array([[0, 1, 0, 0]] * 3, "u1")),
                f"WEIGHTS_{number}": self.add(
                    np.pad(values, [(0, 0), (0, 2)]), normalized=values.dtype == "u1"
                ),
            }
        return self

    def morph(self, weights):
        shifts = [np.array(rows, "f4") for rows in ([[0, 0, 2]] * 3, [[0, 0, 0], [4, 0, 0], [0, 0, 0]])]
        self.part["targets"] = [{"POSITION": self.add(shift)} for shift in shifts]
        self.mesh["weights"] = weights
        return self

    def __bytes__(self):
        text = json.dumps(self.gltf | {"buffers": [{"byteLength": len(self.binary)}]}).encode()
        text += b" " * (-len(text) % 4)
        body = struct.pack("<I4s", len(text), b"JSON") + text
        body += struct.pack("<I4s", len(self.binary), b"BIN") + self.binary
        return struct.pack("<4sII", b"glTF", 2, len(body) + 12) + body


@pytest.fixture
def corners(tmp_path):
    def corners(glb):
        return set(map(tuple, read_mesh(write(tmp_path / "a.glb", bytes(glb))).vertices.round(6).tolist()))

    return corners


BLEND = np.array([(1, 0), (0, 1), (0.2, 0.8)], "f4")


@pytest.mark.parametrize(
    "weights",
    [[BLEND], [(BLEND * 255).round().astype("u1")], [BLEND * np.float32([1, 0]), BLEND * np.float32([0, 1])]],
    ids=["floats", "bytes", "two sets"],
)
def test_a_skin_is_placed_by_its_joints_alone(corners, weights):
    assert corners(Glb().rig(*weights)) == {(0, 0, 1), (1, 0, 1), (0, -0.6, 1)}


def test_a_skin_without_bind_matrices(corners):
    assert corners(Glb().rig(BLEND, bind=False)) == {(0, 0, 1), (1, 1, 1), (0, 0.2, 1)}


def test_morph_weights_come_from_the_node_or_else_the_mesh(corners):
    glb = Glb().morph([0.5, 0.25])
    assert corners(glb) == {(0, 0, 1), (2, 0, 1), (0, 1, 1)}
    glb.node |= {"weights": [0, 1], "scale": [2, 1, 1], "rotation": QUARTER_TURN}
    assert corners(glb) == {(0, 0, 0), (0, 10, 0), (-1, 0, 0)}


def test_morphing_comes_before_skinning(corners):
    assert corners(Glb().morph([0, 1]).rig(BLEND)) == {(0, 0, 1), (1, 4, 1), (0, -0.6, 1)}


def test_sparse_values_replace_stored_ones_or_zeros(corners):
    glb = Glb().morph([1, 0])
    base, shift, _ = glb.gltf["accessors"]
    del shift["bufferView"]
    base["sparse"], shift["sparse"] = glb.sparse(1, (3, 0, 0)), glb.sparse(2, (0, 0, 7))
    assert corners(glb) == {(0, 0, 0), (3, 0, 0), (0, 1, 7)}
    glb.mesh["weights"] = [0, 0]
    assert corners(glb) == {(0, 0, 0), (3, 0, 0), (0, 1, 0)}


def test_quantised_positions_in_a_strip(corners):
    glb = Glb(np.array([(0, 0, 0), (32767, 0, 0), (0, -32768, 0), (0, 0, 32767)], "i2"), normalized=True)
    glb.gltf["extensionsRequired"] = ["KHR_mesh_quantization"]
    glb.part["mode"] = 5
    assert corners(glb) == {(0, 0, 0), (1, 0, 0), (0, -1, 0), (0, 0, 1)}


def test_a_camera_carries_its_children_and_a_hidden_node_hides_its_own(corners):
    glb = Glb()
    glb.gltf["cameras"] = [{"type": "perspective", "perspective": {"yfov": 1, "znear": 1, "aspectRatio": 1}}]
    glb.gltf["nodes"] += [{"camera": 0, "translation": [0, 0, 3], "children": [2]}, {"mesh": 0}]
    glb.gltf["scenes"][0]["nodes"].append(1)
    assert corners(glb) == {(x, y, z) for x, y, _ in TRIANGLE.tolist() for z in (0, 3)}
    glb.gltf["nodes"][1] = {"translation": [0, 0, 3], "children": [2]}
    glb.gltf["nodes"][1]["extensions"] = {"KHR_node_visibility": {"visible": False}}
    assert corners(glb) == {(0, 0, 0), (1, 0, 0), (0, 1, 0)}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda gltf: gltf.update(extensionsRequired=["ACME_displacement"]), "uses ACME_displacement"),
        (lambda gltf: gltf["skins"][0].update(joints=[1, 9]), "not a valid GLB"),
        (lambda gltf: gltf["nodes"][2].update(children=[2]), "two parents"),
        (lambda gltf: gltf["accessors"][0].update(count=10**12), "shorter than its header"),
        (lambda gltf: gltf["accessors"][-1].pop("bufferView"), "no weights"),
    ],
)
def test_what_cannot_be_posed_is_refused(corners, spoil, cause):
    glb = Glb().rig(BLEND)
    spoil(glb.gltf)
    with pytest.raises(InputError, match=cause):
        corners(glb)


def test_posing_a_plain_file_gives_what_trimesh_reads(real_data, monkeypatch):
    samples = sorted((real_data / "mesh_formats").glob("*.glb"))
    theirs = [read_mesh(path) for path in samples]
    monkeypatch.setattr(mesh_files, "needs_posing", lambda gltf: True)
    assert len(samples) >= 3
    for path, expected in zip(samples, theirs, strict=True):
        ours = read_mesh(path)
        assert len(ours.faces) == len(expected.faces)
        np.testing.assert_allclose(
            *(np.sort(m.vertices[m.faces].mean(1), 0) for m in (ours, expected)), atol=1e-4
        )
