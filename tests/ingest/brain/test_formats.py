"""The formats of FreeSurfer, AFNI, EEGLAB, FieldTrip and CoSMoMVPA, and what reading an image may cost."""

import gzip
import struct
import tracemalloc

import nibabel
import numpy as np
import pytest
import scipy.io

from alignbase.errors import InputError
from alignbase.ingest.arrays.array_files import open_tree
from alignbase.ingest.brain.images import IMAGE_SUFFIXES, open_image
from alignbase.ingest.brain.layout import Layout
from alignbase.ingest.brain.recordings import read_recordings
from tests.ingest.brain import formats
from tests.ingest.brain.formats import cells, cortex, holds
from tests.ingest.brain.made_up import AFFINE, ATLAS, BETAS, EPOCHS, ITEMS, MASK, SHAPE, TABLES, TIMES

TRIALS = 'trials = "sub-01/trials.csv"\n'
TABLE = TABLES[0]
VALUES = BETAS[0][MASK].T


def test_freesurfers_volumes_and_atlases(files, read):
    nibabel.save(nibabel.MGHImage(BETAS[0], AFFINE), files.folder / "betas.mgz")
    nibabel.save(nibabel.MGHImage(ATLAS.astype(np.int32), AFFINE), files.folder / "aseg.mgz")
    for responses in ("betas.mgz", "sub-01/betas.nii.gz"):
        found = read(f'responses = "{responses}"\n{TRIALS}atlas = "aseg.mgz"')
        assert list(found) == ["10", "20", "30"]
        assert holds(found["20"], [BETAS[0][ATLAS == 20].T])


def test_freesurfers_surfaces_take_annotations(files, read):
    for side, half in (("lh", VALUES[:, :10]), ("rh", VALUES[:, 10:20])):
        formats.save_mgh(files.folder / f"{side}.betas.mgh", half)
        positions = [0, 0, 0, -1, 1, 1, 2, 2, 2, 2]
        formats.save_annot(files.folder / f"{side}.aparc.annot", positions, ["V1", "unknown", "V2"])
    keys = f'responses = "?h.betas.mgh"\n{TRIALS}'
    assert holds(read(keys), [VALUES[:, :20]])
    found = read(keys + 'atlas = "?h.aparc.annot"')
    assert sorted(found) == ["L V1", "L V2", "R V1", "R V2"]
    assert holds(found["R V2"], [VALUES[:, 16:20]])
    both = read(keys + 'atlas = "?h.aparc.annot"\nregions = ["V1"]')["V1"]
    assert holds(both, [VALUES[:, [0, 1, 2, 10, 11, 12]]])


@pytest.mark.parametrize("name", ["stats+tlrc.HEAD", "stats+tlrc.BRIK", "stats+tlrc.*"])
def test_afnis_volumes_have_their_own_factors_and_names(files, read, name):
    whole = np.rint(10 * BETAS[0][..., :16])
    factors = np.arange(1, 17) / 4
    table = TABLE[["item"]][:16]
    formats.save_afni(files.folder / "stats+tlrc.HEAD", whole, factors, table["item"].tolist())
    keys = f'responses = "{name}"\nmask = "mask.nii"'
    assert holds(read(keys), [(whole * factors)[MASK].T], [table])
    formats.save_afni(files.folder / "stats+tlrc.HEAD", whole + 1, factors, table["item"].tolist())
    assert holds(read(keys), [((whole + 1) * factors)[MASK].T], [table])


@pytest.mark.parametrize("two_files", [False, True])
def test_eeglabs_epochs(files, read, two_files):
    formats.save_eeglab(files.folder / "a.set", EPOCHS[0], TABLE["item"].tolist(), two_files)
    found = read('responses = "a.*"')
    assert holds(found, EPOCHS[:1], [TABLE[["item"]]])
    assert found.arrays[0]["time"].to_numpy().tolist() == TIMES.tolist()
    assert holds(read(f'responses = "a.set"\n{TRIALS}channels = ["E2", "E4"]'), [EPOCHS[0][:, [2, 4]]])
    as_array = 'responses = "a.set"\nkey = ["EEG", "data"]\naxes = ["channel", "time", "trial"]\n'
    assert holds(read(as_array + TRIALS), [1e6 * EPOCHS[0]])


def test_a_copied_set_file_does_not_read_anothers_values(files, read):
    formats.save_eeglab(files.folder / "a.set", EPOCHS[0], TABLE["item"].tolist(), two_files=True)
    (files.folder / "b.set").write_bytes((files.folder / "a.set").read_bytes())
    with pytest.raises(InputError, match=r"must be called b\.fdt"):
        read('responses = "b.set"')
    (files.folder / "a.fdt").rename(files.folder / "b.fdt")
    assert holds(read(f'responses = "b.set"\n{TRIALS}'), EPOCHS[:1])


def test_fieldtrips_epochs(files, read):
    numbered = TABLE.assign(item=[str(ITEMS.index(item) + 11) for item in TABLE["item"]])
    formats.save_fieldtrip(files.folder / "ft.mat", EPOCHS[0], numbered[["run", "item"]], "clean")
    as_array = 'key = ["clean", "trial"]\naxes = ["trial", "channel", "time"]\n'
    for keys in ("", 'key = "clean"\n', 'key = ["clean", "trial"]', as_array):
        found = read(f'responses = "ft.mat"\n{TRIALS}{keys}')
        assert holds(found, EPOCHS[:1])
        assert found.arrays[0]["time"].to_numpy().tolist() == TIMES.tolist()
        assert found.arrays[0]["channel"][3] == "E3"
    columns = 'columns = { item = "trialinfo2", run = "trialinfo1" }'
    assert holds(read(f'responses = "ft.mat"\n{columns}'), EPOCHS[:1], [numbered])


@pytest.mark.parametrize("names", [('"labels"', '["sa", "chunks"]'), ('"sa.labels"', '"sa/chunks"')])
@pytest.mark.parametrize("is_nested", [False, True])
def test_cosmomvpas_attributes_label_the_samples(files, read, names, is_nested):
    attributes = {"labels": cells(TABLE["item"].tolist(), (-1, 1)), "chunks": TABLE[["run"]].to_numpy()}
    dataset = {"samples": VALUES, "sa": attributes, "fa": {"i": np.arange(VALUES.shape[1])}}
    scipy.io.savemat(files.folder / "ds.mat", {"ds": dataset} if is_nested else dataset)
    key = '["ds", "samples"]' if is_nested else '"samples"'
    keys = f'responses = "ds.mat"\nkey = {key}\ncolumns = {{ item = {names[0]}, run = {names[1]} }}'
    assert holds(read(keys), [VALUES])


def test_one_of_several_label_lists_is_chosen(files, read):
    table = TABLE[["item"]][:16]
    lists = {"stim_shown": cells(table["item"].tolist()), "stim_sorted": cells(ITEMS)}
    scipy.io.savemat(files.folder / "a.mat", {"betas": VALUES[:16], **lists})
    with pytest.raises(InputError, match=r"could be labelled by any of .* columns = "):
        read('responses = "a.mat"')
    table.to_csv(files.folder / "t.csv", index=False)
    for keys in ('columns = { item = "stim_shown" }', 'trials = "t.csv"'):
        for key in ("", 'key = "betas"\n'):
            assert holds(read(f'responses = "a.mat"\n{key}{keys}'), [VALUES[:16]], [table])
    others = {"labels": cells(["animal", "tool"]), "stimuli": lists["stim_shown"]}
    scipy.io.savemat(files.folder / "a.mat", {"betas": VALUES[:16], **others})
    assert holds(read('responses = "a.mat"'), [VALUES[:16]], [table])


def test_a_message_lists_every_format(files, read):
    files.write("betas.vmp", "")
    for keys in ('responses = "betas.vmp"', f'responses = "sub-01/betas.nii.gz"\n{TRIALS}mask = "betas.vmp"'):
        with pytest.raises(InputError) as error:
            read(keys)
        assert all(suffix in str(error.value) for suffix in IMAGE_SUFFIXES)
    with pytest.raises(InputError, match=r"\.fif, .*\.set, .*\.csv"):
        read('responses = "betas.vmp"')


def test_real_files_read_as_their_own_libraries_read_them(real_data):
    import mne

    if not (folder := real_data / "formats").is_dir():
        pytest.skip("needs samples from MNE's and nibabel's test data")

    def read(name, count):
        layout = Layout(items=[f"trial {number}" for number in range(count)])
        return read_recordings([folder / name], [""], layout)[0].array

    eeglab = mne.read_epochs_eeglab(folder / "eeglab_epochs.set", verbose="error")
    assert np.array_equal(read("eeglab_epochs.set", 4), eeglab.get_data())
    struct = scipy.io.loadmat(folder / "fieldtrip_epochs.mat", simplify_cells=True)["data"]
    is_on_head = np.char.startswith(struct["label"].astype(str), "M")
    assert np.array_equal(read("fieldtrip_epochs.mat", 12), np.stack(struct["trial"])[:, is_on_head])
    volumes = nibabel.load(folder / "example4d+orig.HEAD").get_fdata()
    assert np.array_equal(read("example4d+orig.HEAD", 3), volumes[volumes.any(axis=3)].T)
    glasser = open_image(real_data / "atlases/glasser.32k_fs_LR.dlabel.nii")
    assert np.unique(next(glasser.rows())).tolist() == list(range(1, 361))


@pytest.mark.parametrize("suffix", [".nii.gz", ".mgz"])
def test_a_compressed_image_is_unpacked_a_few_times_however_long(tmp_path, monkeypatch, suffix):
    values = np.random.default_rng(0).normal(size=(*SHAPE, 300)).astype(np.float32)
    nibabel.save(nibabel.Nifti1Image(values, AFFINE), path := tmp_path / f"a{suffix}")
    sizes = []
    unpack = gzip._GzipReader.read

    def counted(self, size=-1):
        sizes.append(len(data := unpack(self, size)))
        return data

    monkeypatch.setattr(gzip._GzipReader, "read", counted)
    (found,) = read_recordings([path], [""], Layout(items=[str(row % 10) for row in range(300)]))
    assert np.array_equal(found.array, values.reshape(-1, 300).T)
    assert values.nbytes < sum(sizes) < 4 * values.nbytes


def _lying_files(folder):
    """Write small files whose headers claim gigabytes."""
    header = nibabel.Nifti1Header()
    header.set_data_shape((620, 620, 620, 64))
    header["vox_offset"] = 352
    nifti = header.binaryblock.ljust(4096, b"\0")
    mgh = struct.pack(">6i", 1, 620, 620, 620, 64, 3).ljust(4096, b"\0")
    header["magic"] = b"ni1"
    contents = {
        "a.nii": nifti,
        "a.nii.gz": gzip.compress(nifti),
        "a.mgh": mgh,
        "a.mgz": gzip.compress(mgh),
        "a.hdr": header.binaryblock,
        "a.img": bytes(4096),
        "a.annot": struct.pack(">i", 10**9).ljust(4096, b"\0"),
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    formats.save_afni(afni := folder / "a+tlrc.HEAD", np.ones((2, 3, 4, 2)), [1, 1], ["a", "b"])
    afni.write_text(afni.read_text().replace("2 3 4", "620 620 620"))
    formats.save_cifti(cifti := folder / "a.dscalar.nii", np.ones((2, 4)), cortex([1] * 4))
    cifti.write_bytes(cifti.read_bytes().replace(struct.pack("<2q", 2, 4), struct.pack("<2q", 2, 10**9), 1))
    return [afni, cifti, *(folder / name for name in contents)]


def test_a_header_that_claims_more_than_its_file_holds_is_refused_at_once(tmp_path):
    paths = _lying_files(tmp_path)
    with (tmp_path / "a.npy").open("wb") as stream:
        np.lib.format.write_array_header_1_0(
            stream, {"descr": "<f8", "fortran_order": False, "shape": (10**9,)}
        )
    tracemalloc.start()
    try:
        for path in paths:
            with pytest.raises(InputError, match="cut short or damaged: its header claims"):
                open_image(path)
        with pytest.raises(InputError, match="cut short or damaged"):
            open_tree(tmp_path / "a.npy").load(tmp_path / "a.npy")
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
