"""Small meshes, written in every format by code that shares nothing with the readers."""

import struct

import numpy as np

# An L that starts beside its notch, so that a fan of triangles would cover the notch. Its area is 3.
L_VERTICES = [(2, 1, 0), (1, 1, 0), (1, 2, 0), (0, 2, 0), (0, 0, 0), (2, 0, 0)]
L_FACES = [[0, 1, 2, 3, 4, 5]]
BOX_FACES = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]


def box(low, high):
    return [(x, y, z) for x in (low[0], high[0]) for y in (low[1], high[1]) for z in (low[2], high[2])]


def chair(width=1.0, seat=0.5, back=1.5):
    """A seat, a back at -z and one arm at +x: no two views are alike."""
    parts = [
        box((0, 0, 0), (width, seat, 1)),
        box((0, seat, 0), (width, back, 0.25)),
        box((width - 0.25, seat, 0.25), (width, seat + 0.25, 1)),
    ]
    faces = [[8 * number + corner for corner in face] for number in range(3) for face in BOX_FACES]
    return [vertex for part in parts for vertex in part], faces


def _line(*values):
    return " ".join(map(str, values)) + "\n"


def obj(vertices, faces):
    lines = [_line("v", *vertex) for vertex in vertices] + [
        _line("f", *(c + 1 for c in face)) for face in faces
    ]
    return "".join(lines).encode()


def _text_body(vertices, faces):
    return "".join(
        [_line(*vertex) for vertex in vertices] + [_line(len(face), *face) for face in faces]
    ).encode()


def off(vertices, faces):
    return f"OFF\n{len(vertices)} {len(faces)} 0\n".encode() + _text_body(vertices, faces)


def ply(vertices, faces, layout="ascii"):
    header = (
        f"ply\nformat {layout} 1.0\ncomment made up\nelement vertex {len(vertices)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    ).encode()
    if layout == "ascii":
        return header + _text_body(vertices, faces)
    order = "<" if "little" in layout else ">"
    rows = [struct.pack(f"{order}B{len(face)}i", len(face), *face) for face in faces]
    return header + np.array(vertices, dtype=order + "f4").tobytes() + b"".join(rows)


WRITERS = {
    "a.obj": obj,
    "a.OBJ": obj,
    "a.off": off,
    "text.ply": ply,
    "little.ply": lambda *mesh: ply(*mesh, "binary_little_endian"),
    "big.ply": lambda *mesh: ply(*mesh, "binary_big_endian"),
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def write_chairs(folder, count, seed=0):
    rng = np.random.default_rng(seed)
    for number in range(count):
        width, seat, back = rng.uniform((0.6, 0.2, 1.2), (3, 0.9, 3)).round(3)
        write(folder / f"{number}.obj", obj(*chair(width, seat, back)))
