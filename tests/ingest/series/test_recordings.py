"""Continuous recordings of every format give the same samples, or a message that names the cause."""

import json

import h5py
import mne
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel import cifti2, gifti
from nilearn import signal
from scipy.io import savemat
from scipy.stats import zscore

from alignbase.compute.runs.options import RunOptions
from alignbase.compute.runs.pipeline import load_study, open_context
from alignbase.compute.sources.targets import prepare_sources
from alignbase.errors import InputError
from alignbase.ingest.study.series_settings import SeriesSettings
from tests.lab import Lab

# Two participants, 200 samples of 2 s, and 8 channels.
SCANS = (1000 + 20 * np.random.default_rng(0).normal(size=(2, 200, 8))).astype(np.float32)
HALVES = np.hstack([zscore(half, axis=1) for half in np.split(SCANS, 2, axis=1)])
STORY = "onset\n" + "\n".join(map(str, range(0, 400, 5)))
TWO_STORIES = "onset,run\n" + "\n".join(
    f"{time},{run}" for run in ("pie", "art") for time in range(0, 200, 5)
)


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    lab.write("story.csv", STORY)
    lab.save("both.npy", SCANS)
    return lab


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(part)}" for key, part in value.items()) + "}"
    return json.dumps(value)


def read_all(lab, time_series, top="", timeline="story.csv", **keys):
    target = toml({"name": "T", "time_series": time_series, "delays": 2} | keys)
    study = f'name = "s"\n{top}\ninputs.story.timeline = "{timeline}"\n'
    study += f'models.Rate.id = "word-rate"\ntargets = [{target}]'
    lab.write("study.toml", study)
    with open_context(
        lab.warehouse, load_study(lab.folder / "study.toml"), RunOptions(quiet=True)
    ) as context:
        _, targets = prepare_sources(context)
        return {own.spec.name: own.source.stored.load(context.scheduler.workspace.store) for own in targets}


def read(lab, time_series, **keys):
    return read_all(lab, time_series, **keys)["T"]


def assert_samples(series, expected, interval=2):
    assert series.clock.interval == pytest.approx(interval) and len(series.names) == len(expected)
    np.testing.assert_allclose(series.values, np.hstack(expected).T, atol=2e-4)


def volume(path, samples, step=2, unit="sec"):
    image = nib.Nifti1Image(samples.T.reshape(2, 2, 2, -1), np.eye(4))
    image.header.set_zooms((1, 1, 1, step))
    image.header.set_xyzt_units("mm", unit)
    image.to_filename(path)


def dense(path, samples):
    vertices = cifti2.BrainModelAxis.from_mask(np.ones(8), "CortexLeft")
    cifti2.Cifti2Image(samples, (cifti2.SeriesAxis(0, 2, len(samples)), vertices)).to_filename(path)


def surfaces(path, samples):
    for side, half in zip("LR", np.hsplit(samples, 2), strict=True):
        arrays = [gifti.GiftiDataArray(row, meta={"TimeStep": "2000.000000"}) for row in half]
        gifti.GiftiImage(darrays=arrays).to_filename(str(path).replace(".", f"_hemi-{side}.", 1))


def raw(samples, rate=0.5, first=0):
    return mne.io.RawArray(samples.T * 1e-6, mne.create_info(8, rate, "eeg"), first, verbose="error")


def hdf5(path, samples):
    with h5py.File(path, "w") as file:
        file["data"] = samples


def timed_table(path, samples):
    pd.DataFrame(samples, pd.Index(2.0 * np.arange(200), name="time"), list("abcdefgh")).to_csv(
        path, sep="\t"
    )


FORMATS = {
    ".nii.gz": (volume, {}),
    "_ms.nii": (lambda path, samples: volume(path, samples, 2000, "msec"), {}),
    "_bare.nii": (lambda path, samples: volume(path, samples, 1, "unknown"), {"interval": 2}),
    ".dtseries.nii": (dense, {}),
    ".func.gii": (surfaces, {}),
    "_raw.fif": (lambda path, samples: raw(samples).save(path, fmt="double", verbose="error"), {}),
    ".npy": (np.save, {"interval": 2}),
    ".h5": (hdf5, {"interval": 2}),
    ".txt": (np.savetxt, {"interval": 2}),
    ".csv": (lambda path, samples: pd.DataFrame(samples).to_csv(path), {"interval": 2}),
    "_plain.csv": (lambda path, samples: pd.DataFrame(samples).to_csv(path, index=False), {"interval": 2}),
    ".tsv": (timed_table, {}),
    ".mat": (
        lambda path, samples: savemat(path, {"rdata": samples.T, "kept": np.ones(8)}),
        {"interval": 2, "key": "rdata", "axes": ["channel", "time"]},
    ),
}


@pytest.mark.parametrize("ending", FORMATS)
def test_every_format_gives_the_same_samples(lab, ending):
    write, keys = FORMATS[ending]
    for number, samples in enumerate(SCANS, 1):
        write(lab.folder / f"sub-{number}{ending}", samples)
    assert_samples(read(lab, "sub-*", **keys), zscore(SCANS, axis=1))
    if "interval" in keys:
        with pytest.raises(InputError, match="Set `interval`"):
            read(lab, "sub-*", **{key: value for key, value in keys.items() if key != "interval"})


def test_a_mask_and_an_atlas_choose_the_voxels(lab):
    for number, samples in enumerate(SCANS, 1):
        volume(lab.folder / f"sub-{number}.nii", samples)
    labels = np.int16([0, 1, 1, 0, 2, 0, 0, 0]).reshape(2, 2, 2)
    nib.Nifti1Image(labels, np.eye(4)).to_filename(lab.folder / "atlas.nii")
    nib.Nifti1Image(np.int16(labels == 1), np.eye(4)).to_filename(lab.folder / "mask.nii")
    regions = read_all(lab, "sub-*", atlas="atlas.nii")
    assert_samples(regions["2"], zscore(SCANS[..., [4]], axis=1))
    for series in (regions["1"], read(lab, "sub-*", mask="mask.nii")):
        assert_samples(series, zscore(SCANS[..., 1:3], axis=1))


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (["sub-{}_task-pie_bold.npy", "sub-{}_task-art_bold.npy"], {}),
        (["pie/S{}.npy", "art/S{}.npy"], {}),
        (["S{}_run2.npy", "S{}_run1.npy"], {"runs": ["art", "pie"]}),
    ],
)
def test_runs_go_with_their_stories_by_name(lab, names, keys):
    lab.write("story.csv", TWO_STORIES)
    (lab.folder / "both.npy").unlink()
    for number, samples in enumerate(SCANS, 1):
        for name, half in zip(names, np.split(samples, 2), strict=True):
            (lab.folder / name).parent.mkdir(exist_ok=True)
            lab.save(name.format(number), half)
    series = read(lab, "**/*.npy", interval=2, **keys)
    assert [run.story for run in series.clock.runs] == ["pie", "art"]
    assert_samples(series, HALVES)
    if keys:
        with pytest.raises(InputError, match="not named after one of the timeline's runs"):
            read(lab, "*.npy", interval=2)


STACK = {"interval": 2, "axes": ["participant", "time", "channel"]}


def test_one_file_holds_several_participants_and_runs(lab):
    assert read(lab, "both.npy", **STACK, run_lengths=[100, 100], start=[0, 200]).clock.time[-1] == 398
    with pytest.raises(InputError, match=r"both begin at 0 s .* repeats = true.* `start`"):
        read(lab, "both.npy", **STACK, run_lengths=[100, 100])
    lab.write("story.csv", TWO_STORIES)
    assert_samples(read(lab, "both.npy", **STACK, run_lengths=[100, 100]), HALVES)
    with pytest.raises(InputError, match="`run_lengths`"):
        read(lab, "both.npy", **STACK)


def test_eeg_runs_begin_at_their_triggers(lab):
    lab.write("story.csv", "onset,run\n" + "\n".join(f"{time},{run}" for run in "ab" for time in (0, 5, 9.9)))
    for number, (order, lead) in enumerate([([0, 1], 30), ([1, 0], 55)]):
        halves = np.split(SCANS[number], 2)
        pause = np.full((lead, 8), 5000)
        recording = raw(np.vstack([pause, halves[order[0]], pause, halves[order[1]], pause]), 10, first=123)
        marks = np.array(["S 1", "S 2"])[order]
        recording.set_annotations(mne.Annotations([lead / 10, (2 * lead + 100) / 10], 0, marks))
        recording.save(lab.folder / f"sub-{number}_raw.fif", fmt="double", verbose="error")
    assert_samples(read(lab, "*.fif", trigger={"a": "S 1", "b": "S 2"}, delays=0.1), HALVES, 0.1)
    with pytest.raises(InputError, match=r"no trigger 'S 3'\. It has 'S 1', 'S 2'"):
        read(lab, "*.fif", trigger="S 3")


def test_drifts_are_removed_as_by_nilearn(lab):
    options = {"detrend": False, "standardize": None, "filter": "cosine", "high_pass": 1 / 128, "t_r": 2}
    expected = [zscore(signal.clean(np.float64(samples), **options)) for samples in SCANS]
    assert_samples(read(lab, "both.npy", **STACK, high_pass=1 / 128), expected)
    with pytest.raises(InputError, match="`high_pass` is in Hz"):
        read(lab, "both.npy", **STACK, high_pass=128)


def test_samples_are_cropped_averaged_and_censored(lab):
    assert_samples(read(lab, "both.npy", **STACK, crop=[20, 300]), zscore(SCANS[:, 10:150], axis=1))
    assert_samples(
        read(lab, "both.npy", **STACK, decimate=2), zscore(SCANS[:, ::2] + SCANS[:, 1::2], axis=1), 4
    )
    scans = SCANS.copy()
    scans[0, 7] = np.nan
    lab.save("both.npy", scans)
    assert_samples(read(lab, "both.npy", **STACK), np.nan_to_num(zscore(scans, axis=1, nan_policy="omit")))
    scans[0, 9, 2] = np.nan
    lab.save("both.npy", scans)
    with pytest.raises(InputError, match="channel 3 is missing or infinite in sample 10"):
        read(lab, "both.npy", **STACK)


@pytest.mark.parametrize(
    ("third", "message"),
    [
        (np.zeros((200, 8)), "participant 's33' has no signal: .* all zeros"),
        (SCANS[1].round(3), "'s2', 's33' have identical data"),
        (SCANS[1, :150, ::-1], "150 samples for 's33', and 200 for 's1'"),
    ],
)
def test_a_participant_who_cannot_count_is_named(lab, third, message):
    for name, samples in zip(("s1", "s2", "s33"), (*SCANS, third), strict=True):
        lab.save(f"{name}.npy", samples)
    with pytest.raises(InputError, match=message):
        read(lab, "s*.npy", interval=2)
    assert_samples(read(lab, "s*.npy", interval=2, exclude_participants="s33"), zscore(SCANS, axis=1))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"interval": 1}, "line 45: the time 215 lies beyond the recording, which has 200 samples of 1 s"),
        ({"interval": 3}, "line 81: the timeline ends at 395, but the recording has 200 samples of 3 s"),
        ({"start": -200}, "line 45: the time 215 lies beyond"),
        ({"axes": ["participant", "channel", "time"]}, "lies beyond the recording, which has 8 samples"),
    ],
)
def test_a_recording_that_does_not_fit_its_timeline_is_refused(lab, keys, message):
    with pytest.raises(InputError, match=message):
        read(lab, "both.npy", **STACK | keys)


def test_a_key_that_would_have_no_effect_is_refused(lab):
    unused = {
        "runs": "story",
        "trigger": "S 1",
        "repeats": True,
        "channels": "eeg",
        "key": "a",
        "window": [0, 1],
    }
    unused |= {"distance": "cosine", "serial": True, "searchlight_mm": 6, "trials": "story.csv", "missing": 0}
    for key, value in unused.items():
        with pytest.raises(InputError, match=f"`{key}` has no effect"):
            read(lab, "both.npy", **STACK, **{key: value})
    # The others change the samples in the tests above.
    assert set(SeriesSettings.model_fields) - set(unused) == {
        *("time_series", "delays", "interval", "start", "run_lengths", "high_pass")
    }
