"""Writes MATLAB's version 7.3 layout: HDF5 behind a 512-byte header, with every array transposed."""

import h5py
import numpy as np


def save_mat73(path, variables):
    """Lists become cells, and dicts structs."""

    def put(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for field, child in value.items():
                put(node, field, child)
        elif isinstance(value, list):
            store = group.file.require_group("#refs#")
            references = [
                put(store, f"{group.name}{name}{n}".replace("/", "_"), child).ref
                for n, child in enumerate(value)
            ]
            node, kind = (
                group.create_dataset(name, data=np.array(references)[:, None], dtype=h5py.ref_dtype),
                "cell",
            )
        elif isinstance(value, str):
            node, kind = (
                group.create_dataset(name, data=np.frombuffer(value.encode("utf-16-le"), "<u2")[:, None]),
                "char",
            )
        else:
            node, kind = group.create_dataset(name, data=np.atleast_2d(value).T), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
