"""Writers of small files in the formats of other programs. Rows are maps or trials throughout."""

import nibabel
import numpy as np
import scipy.io
from nibabel import cifti2, freesurfer, gifti

from tests.ingest.brain.made_up import AFFINE, TABLES, TIMES

COLOUR = (0, 0, 0, 1)


def holds(found, expected, tables=TABLES):
    """Whether each participant's trials have these values, items and runs. Trials are stored by item."""
    assert len(found.arrays) == len(expected)
    for array, values, table in zip(found.arrays, expected, tables, strict=False):
        order = np.argsort(table["item"].to_numpy(), stable=True)
        assert array["item"].to_numpy().tolist() == table["item"].to_numpy()[order].tolist()
        if "run" in table:
            runs = table["run"].to_numpy()[order]
            assert np.array_equal(np.unique(array["run"], return_inverse=True)[1], runs - 1)
        np.testing.assert_allclose(array, values[order], rtol=1e-6)
    return True


def cells(parts, shape=(1, -1)):
    holder = np.empty(len(parts), dtype=object)
    for position, part in enumerate(parts):
        holder[position] = part
    return holder.reshape(shape)


def save_gifti(path, rows, labels=None, structure=None):
    table = gifti.GiftiLabelTable()
    for key, name in (labels or {}).items():
        table.labels.append(gifti.GiftiLabel(key))
        table.labels[-1].label = name
    arrays = [gifti.GiftiDataArray(row.astype(np.int32 if labels else np.float32)) for row in rows]
    meta = gifti.GiftiMetaData({"AnatomicalStructurePrimary": structure} if structure else {})
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(gifti.GiftiImage(darrays=arrays, labeltable=table, meta=meta), path)


def save_mgh(path, rows):
    values = np.float32(rows).T[:, None, None]
    nibabel.save(nibabel.MGHImage(values if len(rows) > 1 else values[..., 0], np.eye(4)), path)


def save_annot(path, positions, names):
    colours = np.array([[10 * number + 5, 5, 25, 0] for number in range(len(names))])
    freesurfer.write_annot(path, np.asarray(positions), colours, names)


def cortex(left, right=None):
    """Make the channels of a CIFTI file from a mask of each hemisphere's mesh."""
    axis = cifti2.BrainModelAxis.from_mask(np.asarray(left), "cortex_left")
    return (
        axis if right is None else axis + cifti2.BrainModelAxis.from_mask(np.asarray(right), "cortex_right")
    )


def save_cifti(path, rows, places, names=None, labels=None):
    if labels:
        maps = cifti2.LabelAxis(["atlas"], {key: (name, COLOUR) for key, name in labels.items()})
    else:
        maps = cifti2.ScalarAxis(names or [""] * len(rows))
    nibabel.save(cifti2.Cifti2Image(np.float32(rows), (maps, places)), path)


def save_afni(path, volumes, factors, labels):
    """Write x × y × z × n whole numbers, each volume of which AFNI multiplies by its factor."""
    count = volumes.shape[3]
    attributes = {
        "DATASET_RANK": [3, count],
        "DATASET_DIMENSIONS": list(volumes.shape[:3]),
        "BRICK_TYPES": [1] * count,
        "BRICK_FLOAT_FACS": list(map(float, factors)),
        "DELTA": [2.0, 3.0, 3.5],
        "IJK_TO_DICOM_REAL": (np.diag([-1, -1, 1, 1]) @ AFFINE)[:3].ravel().tolist(),
        "BYTEORDER_STRING": "LSB_FIRST",
        "TEMPLATE_SPACE": "MNI",
        "BRICK_LABS": "~".join(labels),
    }
    blocks = []
    for name, value in attributes.items():
        kind = "string" if isinstance(value, str) else "float" if isinstance(value[0], float) else "integer"
        text = f"'{value}~" if kind == "string" else " ".join(map(str, value))
        blocks.append(f"type = {kind}-attribute\nname = {name}\ncount = {len(value)}\n{text}")
    path.write_text("\n" + "\n\n".join(blocks) + "\n")
    path.with_suffix(".BRIK").write_bytes(volumes.astype("<i2").tobytes(order="F"))


def save_eeglab(path, volts, items, two_files=False):
    data = np.float32(1e6 * volts).transpose(1, 2, 0)
    n_channels, n_times, n_trials = data.shape
    if two_files:
        path.with_suffix(".fdt").write_bytes(data.tobytes(order="F"))

    def structs(**fields):
        return np.rec.fromarrays([cells(list(values))[0] for values in fields.values()], names=list(fields))

    eeg = {
        "data": path.with_suffix(".fdt").name if two_files else data,
        "nbchan": n_channels,
        "pnts": n_times,
        "trials": n_trials,
        "srate": 100.0,
        "xmin": TIMES[0],
        "xmax": TIMES[-1],
        "chanlocs": structs(labels=[f"E{n}" for n in range(n_channels)], type=["EEG"] * n_channels),
        "event": structs(type=items, latency=6.0 + n_times * np.arange(n_trials)),
        "epoch": structs(eventtype=items, event=np.arange(1, n_trials + 1)),
    }
    scipy.io.savemat(path, {"EEG": eeg}, appendmat=False)


def save_fieldtrip(path, trials, trialinfo, name="data"):
    struct = {
        "trial": cells(list(trials)),
        "time": cells([TIMES] * len(trials)),
        "label": cells([f"E{n}" for n in range(trials.shape[1])], (-1, 1)),
        "fsample": 100.0,
        "trialinfo": np.asarray(trialinfo, dtype=float),
    }
    scipy.io.savemat(path, {name: struct})
