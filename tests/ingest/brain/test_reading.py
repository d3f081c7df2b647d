"""The same responses, saved as different programs leave them."""

import shutil

import nibabel
import numpy as np
import pytest
import scipy.io
from nibabel import cifti2
from rsatoolbox.data import TemporalDataset
from rsatoolbox.rdm import calc_rdm_movie
from scipy.spatial.distance import pdist, squareform

from alignbase.errors import InputError
from tests.ingest.brain.formats import cells, holds, save_gifti
from tests.ingest.brain.made_up import (
    AFFINE,
    ATLAS,
    BETAS,
    EPOCHS,
    ITEMS,
    MASK,
    SHAPE,
    TABLES,
    TIMES,
    epochs_of,
    save_image,
)

IMAGES = 'responses = "sub-*/betas.nii.gz"\ntrials = "sub-*/trials.csv"\n'
MASKED = IMAGES + 'mask = "mask.nii"\n'


def voxels(mask=MASK, people=slice(None)):
    return [each[mask].T for each in BETAS[people]]


def test_a_4d_file_gives_the_masks_voxels_in_millimetres(read):
    found = read(MASKED)
    assert holds(found, voxels()) and found.names == tuple(f"sub-{n:02d}" for n in range(1, 7))
    places = np.column_stack([found.arrays[0][axis] for axis in "xyz"])
    assert np.array_equal(places, nibabel.affines.apply_affine(AFFINE, np.argwhere(MASK)))


@pytest.mark.parametrize("suffix", [".nii", ".img"])
def test_spms_file_for_each_trial_with_nuisance_betas_and_nan_outside(files, read, suffix):
    for number in range(2):
        folder, betas = files.folder / f"spm/S{number + 9}", np.where(MASK[..., None], BETAS[number], np.nan)
        for trial, volume in enumerate([*np.moveaxis(betas, -1, 0), np.ones(SHAPE)], 1):
            save_image(folder / f"beta_{trial}{suffix}", volume)
        (folder / "trials.csv").write_text(TABLES[number].to_csv(index=False) + "n/a,4\n")
    keys = f'responses = "spm/*/beta_*{suffix}"\ntrials = "spm/*/trials.csv"\n'
    assert holds(read(keys), voxels(people=slice(2)))
    assert read(keys + 'exclude_participants = ["S9"]').names == ("S10",)


def test_a_column_names_each_trials_file_whatever_their_order(files, read):
    table = TABLES[0].assign(file=TABLES[0]["item"] + "_r" + TABLES[0]["run"].astype(str))
    for name, volume in zip(
        [*table["file"], "motion"], np.moveaxis(BETAS[0], -1, 0)[[*range(64), 0]], strict=True
    ):
        save_image(files.folder / f"copes/{name}.nii.gz", volume * MASK)
    keys = 'responses = "copes/*.nii.gz"\ntrials = "t.csv"\n'
    TABLES[0].to_csv(files.folder / "t.csv", index=False)
    with pytest.raises(InputError, match="not a numbered series"):
        read(keys)
    table.rename(columns={"item": "trial_type"}).to_csv(files.folder / "t.csv", index=False)
    assert holds(read(keys + 'columns = { item = "trial_type" }'), voxels(people=slice(1)))


def test_a_file_and_a_table_for_each_run_are_paired_by_their_labels(files, read):
    for number in (0, 1):
        for run, rows in TABLES[number].groupby("run"):
            save_image(
                files.folder / f"bids/sub-{number + 9}_run-{run}_betas.nii", BETAS[number][..., rows.index]
            )
            rows[["item"]].to_csv(
                files.folder / f"events_run{run:02d}_Subject{number + 9:03d}.csv", index=False
            )
    keys = 'responses = "bids/*.nii"\ntrials = "events_*.csv"\nmask = "mask.nii"'
    assert holds(read(keys), voxels(people=slice(2)))
    (files.folder / "events_run02_Subject010.csv").unlink()
    with pytest.raises(InputError, match="tables are of 'run 1', 'run 3', 'run 4'"):
        read(keys)


def test_masks_are_paired_by_label_and_a_missing_one_is_named(files, read):
    masks = [MASK & (np.indices(SHAPE)[0] != number) for number in range(7)]
    for number, mask in enumerate(masks):
        save_image(files.folder / f"roi/{'zyxwvut'[number]}_subj{number}.nii", mask)
    assert holds(
        read(IMAGES + 'mask = "roi/*.nii"'), [x[mask].T for x, mask in zip(BETAS, masks[1:], strict=True)]
    )
    (files.folder / "roi/w_subj3.nii").unlink()
    with pytest.raises(InputError, match="`mask` has no file for the participant 'sub-03'"):
        read(IMAGES + 'mask = "roi/*.nii"')
    with pytest.raises(InputError, match="`mask` has no file for the participant 'sub-02'"):
        read(IMAGES + 'mask = "roi/y*.nii"')


def test_folders_named_for_people_are_paired_too(files, read):
    for name, number in (("ben", 0), ("anna", 1)):
        save_image(files.folder / f"data/{name}/betas.nii", BETAS[number])
        TABLES[number].to_csv(files.folder / f"log_{name}.csv", index=False)
    found = read(
        'responses = "data/*/betas.nii"\ntrials = ["log_ben.csv", "log_anna.csv"]\nmask = "mask.nii"'
    )
    assert found.names == ("anna", "ben") and holds(found, voxels()[1::-1], TABLES[1::-1])


def test_a_mask_that_is_only_flipped_fits_and_one_on_another_grid_needs_a_key(files, read):
    nibabel.save(
        nibabel.as_closest_canonical(nibabel.load(files.folder / "mask.nii")), files.folder / "ras.nii"
    )
    assert holds(read(IMAGES + 'mask = "ras.nii"'), voxels())
    finer = AFFINE @ nibabel.affines.from_matvec(np.eye(3) / 3, [-1 / 3] * 3)
    save_image(files.folder / "fine.nii", np.kron(MASK, np.ones((3, 3, 3))), finer)
    save_image(files.folder / "moved.nii", MASK, AFFINE + np.eye(4, k=3))
    for name in ("fine", "moved"):
        with pytest.raises(InputError, match=r"is on another grid.*9 × 7 × 6 voxels of 2 × 3 × 3\.5 mm"):
            read(IMAGES + f'mask = "{name}.nii"')
    assert holds(read(IMAGES + 'mask = "fine.nii"\nresample_masks = true'), voxels())


def test_voxels_without_values_are_dropped_from_a_mask(files, read):
    betas, kept = BETAS[0].copy(), MASK.copy()
    betas[0, 0, 0], betas[0, 0, 1, :16], betas[0, 0, 2], kept[0, 0, :3] = np.nan, np.nan, 0, False
    save_image(files.folder / "sub-01/betas.nii.gz", betas)
    assert holds(read(MASKED), [BETAS[0][kept].T, *voxels()[1:]])


def test_each_region_of_an_atlas_is_a_target(read):
    keys = MASKED + 'atlas = "atlas.nii"\n'
    assert list(read(keys)) == ["10", "20"]
    found = read(keys := keys + 'atlas_labels = "atlas.tsv"\n')
    assert list(found) == ["Hot", "Cold"] and holds(found["Cold"], voxels(MASK & (ATLAS == 20)))
    (both,) = read(keys + 'regions = { Both = ["Hot", "Cold"] }').values()
    assert holds(both, voxels(MASK & (ATLAS > 0)))
    with pytest.raises(InputError, match="the region 'Outside' has no voxel with values in 'sub-01'"):
        read(keys + 'regions = ["Hot", "Outside"]')
    with pytest.raises(InputError, match="no region 'Warm'"):
        read(keys + 'regions = ["Warm"]')


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (IMAGES + 'mask = "empty.nii"', "is empty: no voxel"),
        (IMAGES + 'mask = "atlas.nii"', "3 values besides 0"),
        (IMAGES + 'mask = "sub-01/betas.nii.gz"', "holds 64 maps"),
        (
            'responses = "sub-*/betas.nii.gz"\ntrials = "sub-01/trials.csv"',
            r"has 48 trials, but .*trials.csv has 64 rows",
        ),
        (
            'responses = "sub-02/betas.nii.gz"\ntrials = "sub-01/trials.csv"',
            "no file for the participant 'sub-02'",
        ),
        ('responses = "sub-*/betas.nii.gz"', "Set `trials`"),
        ('responses = "sub-*/*"', "mix images, epochs or arrays"),
        ('responses = "broken.nii"\ntrials = "one.csv"', "cannot be read as a brain image"),
        (
            'responses = "sub-01/betas.nii.gz"\ntrials = "one.csv"\ndistance = "crossnobis"',
            "there is only one run",
        ),
        (MASKED + 'noise = "diagonal"', "`noise` has no effect"),
        (MASKED + "window = [0, 1]", "no time axis"),
        ('responses = "sub-*/task-epo.fif"\nsearchlight_mm = 4', "a searchlight needs volumes"),
        ('responses = "sub-*/task-epo.fif"\nwindow = [100, 200]', "times from -0.05 to 0.24"),
        ('responses = "sub-*/task-epo.fif"\ncrop = [0, 200]', "in the same unit"),
    ],
)
def test_what_cannot_be_read_is_explained(files, read, keys, message):
    save_image(files.folder / "empty.nii", np.zeros(SHAPE))
    files.write("broken.nii", "not an image")
    TABLES[0].assign(run=1).to_csv(files.folder / "one.csv", index=False)
    with pytest.raises(InputError, match=message):
        read(keys)


def test_glmsingles_array_takes_its_grid_from_the_mask(files, read):
    scipy.io.savemat(files.folder / "TYPED.mat", {"modelmd": BETAS[0], "R2": np.ones(SHAPE)})
    keys = 'responses = "TYPED.mat"\nkey = "modelmd"\naxes = ["channel", "channel", "channel", "trial"]\n'
    keys += 'trials = "sub-01/trials.csv"\nmask = "mask.nii"'
    assert holds(found := read(keys), voxels(people=slice(1))) and found.arrays[0]["x"][0] == 10
    scipy.io.savemat(files.folder / "TYPED.mat", {"modelmd": BETAS[0].swapaxes(0, 1)})
    with pytest.raises(InputError, match="is 7 × 9 × 6 × 64, but"):
        read(keys)


def test_cell_arrays_take_their_labels_from_variables_or_from_tables(files, read):
    items, runs = (
        cells([table[name].to_numpy(object if name == "item" else float) for table in TABLES])
        for name in ("item", "run")
    )
    scipy.io.savemat(files.folder / "all.mat", {"Y": cells(voxels()), "cond": items, "part": runs})
    assert holds(read('responses = "all.mat"\ncolumns = { item = "cond", run = "part" }'), voxels())
    assert holds(read('responses = "all.mat"\nkey = "Y"\ntrials = "sub-*/trials.csv"'), voxels())


def test_runs_come_from_an_axis_or_a_variable_as_well(files, read):
    expected = read(MASKED + 'distance = "crossnobis"', rdms=True).values[0]
    values, table = voxels()[0], TABLES[0]
    stack = values[table.sort_values(["run", "item"]).index].reshape(4, 16, -1)
    np.savez(files.folder / "axis.npz", betas=np.vstack([stack, np.nan * stack[:1]]), items=ITEMS)
    np.savez(files.folder / "variable.npz", betas=values, items=table["item"].tolist(), runs=table["run"])
    for name, axes in (("axis", '"run", "item"'), ("variable", '"trial"')):
        keys = f'responses = "{name}.npz"\naxes = [{axes}, "channel"]\ndistance = "crossnobis"'
        assert read(keys, rdms=True).values[0] == pytest.approx(expected)
    table[::-1].to_csv(files.folder / "reversed.csv", index=False)
    np.savez(files.folder / "labelled.npz", betas=values, items=table["item"].tolist())
    with pytest.raises(InputError, match="in another order"):
        read('responses = "labelled.npz"\ntrials = "reversed.csv"')


def test_repeats_are_averaged_before_other_distances(read):
    means = [
        each.T[np.argsort(table["item"].to_numpy())].reshape(16, -1, MASK.sum()).mean(axis=1)
        for each, table in zip((x[MASK] for x in BETAS), TABLES, strict=True)
    ]
    assert read(MASKED, rdms=True).values == pytest.approx(np.array(list(map(pdist, means))), rel=1e-4)


def test_gifti_hemispheres_are_joined_and_take_their_own_atlases(files, read):
    values = voxels()[0][:, :20]
    for side, half in zip("LR", np.hsplit(values, 2), strict=True):
        save_gifti(files.folder / f"hemi-{side}_betas.func.gii", half)
        save_gifti(
            files.folder / f"{side.lower()}h.aparc.label.gii", [np.arange(10) // 5], {0: "unknown", 1: "V1"}
        )
    keys = 'responses = "*.func.gii"\ntrials = "sub-01/trials.csv"\n'
    assert holds(found := read(keys), [values]) and found.arrays[0]["channel"][
        [0, 19]
    ].to_numpy().tolist() == ["L:0", "R:9"]
    regions = read(keys + 'atlas = "*.label.gii"')
    assert list(regions) == ["L V1", "R V1"] and holds(regions["R V1"], [values[:, 15:]])


def test_cifti_names_its_channels_and_its_maps(files, read):
    cortex = cifti2.BrainModelAxis.from_mask(np.arange(12) > 1, "cortex_left")
    places = cortex + cifti2.BrainModelAxis.from_mask(np.ones((2, 1, 1)), "thalamus_left", AFFINE)
    values = voxels()[0][:16, :12]
    maps = cifti2.ScalarAxis(TABLES[0]["item"][:16].tolist())
    nibabel.save(cifti2.Cifti2Image(values, (maps, places)), files.folder / "betas.dscalar.nii")
    names = cifti2.LabelAxis(["atlas"], {0: ("???", (0, 0, 0, 0)), 7: ("V1", (1, 0, 0, 1))})
    nibabel.save(
        cifti2.Cifti2Image(np.float32([7 * (np.arange(10) < 4)]), (names, cortex)),
        files.folder / "a.dlabel.nii",
    )
    found, order = read('responses = "betas.dscalar.nii"'), np.argsort(TABLES[0]["item"][:16].to_numpy())
    assert np.array_equal(found.values[0], values[order])
    assert found.arrays[0]["channel"][[0, 11]].to_numpy().tolist() == ["CORTEX_LEFT:2", "THALAMUS_LEFT:1_0_0"]
    (region,) = read('responses = "betas.dscalar.nii"\natlas = "a.dlabel.nii"').values()
    assert np.array_equal(region.values[0], values[order, :4])


def test_epochs_bring_their_metadata_sensors_and_times(read):
    found = read('responses = "sub-*/task-epo.fif"')
    assert holds(found, EPOCHS) and found.arrays[0]["time"].to_numpy().tolist() == TIMES.tolist()
    assert holds(
        read('responses = "sub-*/task-epo.fif"\nchannels = ["E3", "E1"]'), [x[:, [1, 3]] for x in EPOCHS]
    )


def test_dropped_epochs_bad_channels_and_mixed_sensors(files, read):
    epochs = epochs_of(EPOCHS[0], kinds=["eeg"] * 6 + ["mag"] * 3 + ["eog"]).drop([2, 40], verbose="error")
    epochs.info["bads"] = ["E0"]
    epochs.save(files.folder / "a-epo.fif", verbose="error")
    keys = 'responses = "a-epo.fif"\ntrials = "sub-01/trials.csv"\n'
    with pytest.raises(InputError, match="whose units differ"):
        read(keys)
    kept = np.delete(np.arange(64), [2, 40])
    assert holds(read(keys + 'channels = "eeg"'), [EPOCHS[0][kept, 1:6]], [TABLES[0].loc[kept].reset_index()])


def test_event_names_label_a_file_for_each_run(files, read):
    for run, rows in TABLES[0].groupby("run"):
        events = np.column_stack(
            [np.arange(16), np.zeros(16, int), [ITEMS.index(x) + 1 for x in rows["item"]]]
        )
        epochs = epochs_of(
            EPOCHS[0][rows.index], events=events, event_id=dict(zip(ITEMS, range(1, 17), strict=True))
        )
        epochs.save(files.folder / f"run{run}-epo.fif", verbose="error")
    assert holds(read('responses = "run*-epo.fif"'), EPOCHS[:1])


def test_epochs_with_different_times_are_refused_until_they_are_cropped(files, read):
    shorter = epochs_of(EPOCHS[1][..., 3:], TABLES[1], TIMES[3])
    shorter.save(files.folder / "sub-02/task-epo.fif", overwrite=True, verbose="error")
    with pytest.raises(
        InputError, match=r"'sub-01' has 30 time points from -0.05 to 0.24, but .*'sub-02' has 27"
    ):
        read('responses = "sub-*/task-epo.fif"')
    assert holds(read('responses = "sub-*/task-epo.fif"\ncrop = [0, 0.2]'), [x[..., 5:26] for x in EPOCHS])


def test_windows_smoothing_and_decimation(read):
    keys = 'responses = "sub-*/task-epo.fif"\n'
    assert holds(read(keys + "window = [0.1, 0.14]"), [x[..., 15:20].mean(axis=-1) for x in EPOCHS])
    found = read(keys + "decimate = 4")
    assert holds(found, [x[..., :28].reshape(-1, 10, 7, 4).mean(axis=-1) for x in EPOCHS])
    assert found.arrays[0]["time"][:2].to_numpy().tolist() == [-0.035, 0.005]
    assert holds(
        read(keys + "smooth = 0.02\ncrop = [0, 0.01]"),
        [(x[..., 4:6] + x[..., 5:7] + x[..., 6:8]) / 3 for x in EPOCHS],
    )


def test_rdm_movies_from_arrays_and_from_rsatoolbox(files, read):
    expected = read('responses = "sub-*/task-epo.fif"', rdms=True)
    np.savez(files.folder / "movies.npz", rdms=expected.values, items=ITEMS, times=TIMES)
    found = read('rdms = "movies.npz"\naxes = ["participant", "time", "pair"]\ndecimate = 1', rdms=True)
    assert np.array_equal(found.values, expected.values) and np.array_equal(found.times, TIMES)
    files.write("items.txt", "\n".join(ITEMS[::-1]))
    for number, movie in enumerate(expected.values):
        np.save(files.folder / f"m{number}.npy", np.dstack([squareform(each)[::-1, ::-1] for each in movie]))
    keys = 'rdms = "m?.npy"\nitems = "items.txt"\naxes = ["item", "item", "time"]\ntimes = [-0.05, 0.24]\n'
    assert read(keys, rdms=True).values == pytest.approx(expected.values)
    assert read(keys + "window = [0, 0.01]", rdms=True).values == pytest.approx(
        expected.values[:, 5:7].mean(axis=1)
    )
    data = TemporalDataset(
        1e6 * EPOCHS[0],
        obs_descriptors={"item": TABLES[0]["item"].to_numpy(str)},
        time_descriptors={"time": TIMES},
    )
    calc_rdm_movie(data, "euclidean", "item").save(files.folder / "movie.h5")
    found = read('rdms = "movie.h5"', rdms=True)
    assert found.values[0] == pytest.approx(np.square(1e6 * expected.values[0]) / 10) and np.array_equal(
        found.times, TIMES
    )


@pytest.mark.parametrize("missing", ["", "NaN", "n/a", "#DIV/0!"])
def test_a_trial_without_a_run_is_no_run_of_its_own(files, read, missing):
    TABLES[0].astype(str).assign(run=[missing, *TABLES[0]["run"][1:]]).to_csv(
        files.folder / "sub-01/trials.csv"
    )
    with pytest.raises(InputError, match="has no run for trial '1'"):
        read(MASKED)


def _save_runs(folder, number, tables=True):
    for run, rows in TABLES[number].groupby("run"):
        save_image(folder / f"run{run}.nii", BETAS[number][..., rows.index] * MASK[..., None])
        if tables:
            rows[["item"]].to_csv(folder / f"run{run}.csv", index=False)


def test_one_persons_tables_serve_nobody_else(files, read):
    _save_runs(files.folder / "S01", 0)
    _save_runs(files.folder / "S02", 1, tables=False)
    with pytest.raises(InputError, match="`trials` has no file for the participant"):
        read('responses = "S*/run*.nii"\ntrials = "S*/run*.csv"')
    with pytest.raises(InputError, match="are of different runs"):
        read('responses = "S01/run2*.nii"\ntrials = "S01/run1*.csv"')
    save_image(files.folder / "sub-02/ses-1/func/glm/b.nii", BETAS[1])
    with pytest.raises(InputError, match="no file for the participant 'sub-02'"):
        read('responses = "sub-*/ses-1/func/glm/b.nii"\ntrials = "sub-01/*.csv"')
    for name in ("V1", "V2"):
        save_image(files.folder / f"masks/{name}.nii", MASK)
    with pytest.raises(InputError, match="`mask` has no file"):
        read('responses = "sub-0[12]/betas.nii.gz"\ntrials = "sub-*/trials.csv"\nmask = "masks/V*.nii"')


@pytest.mark.parametrize(
    "names",
    [("controls/sub-01", "controls/sub-02", "patients/sub-01"), ("sub-con_01", "sub-con_02", "sub-pat_01")],
)
def test_people_of_two_groups_with_one_number_stay_apart(files, read, names):
    for name, betas, table in zip(names, BETAS, TABLES, strict=False):
        save_image(files.folder / "data" / name / "betas.nii", betas * MASK[..., None])
        table.to_csv(files.folder / "data" / name / "trials.csv", index=False)
    found = read('responses = "data/**/betas.nii"\ntrials = "data/**/trials.csv"')
    assert found.names == names and holds(found, voxels()[:3])


def test_a_table_must_follow_its_files_runs_and_lengths(files, read):
    _save_runs(files.folder / "one", 0, tables=False)
    keys, table = 'responses = "one/run*.nii"\ntrials = "t.csv"', TABLES[0]
    table.to_csv(files.folder / "t.csv", index=False)
    assert holds(read(keys), voxels()[:1])
    table[::-1].to_csv(files.folder / "t.csv", index=False)
    with pytest.raises(InputError, match="has '4' as the run of trial 1"):
        read(keys)
    table.assign(file=np.repeat(["run1", "run2", "run3", "run4"], [15, 17, 16, 16])).to_csv(
        files.folder / "t.csv"
    )
    with pytest.raises(InputError, match="as the file of trial 16"):
        read(keys)


def test_fsls_copes_go_by_run_then_number_or_by_their_written_paths(files, read):
    table, names = TABLES[0], [f"run{row // 16 + 1}.feat/stats/cope{row % 16 + 1}.nii" for row in range(64)]
    for row, name in enumerate(names):
        for path in (f"fsl/{name}", f"flat/cond{row % 16 + 1}_run{row // 16 + 1}.nii"):
            save_image(files.folder / path, BETAS[0][..., row] * MASK)
    for rows in (table, table.assign(file=names)):
        rows.to_csv(files.folder / "t.csv", index=False)
        assert holds(read('responses = "fsl/*/stats/cope*.nii"\ntrials = "t.csv"'), voxels()[:1])
    with pytest.raises(InputError, match="not a numbered series"):
        read('responses = "flat/*.nii"\ntrials = "sub-01/trials.csv"')


def test_names_that_count_from_0_are_not_shifted_onto_an_atlas(files, read):
    save_image(files.folder / "atlas.nii", ATLAS // 10)
    files.write("atlas.tsv", "index\tname\n0\tHot\n1\tCold\n2\tOutside\n")
    with pytest.raises(InputError, match="numbers its regions from 0"):
        read(IMAGES + 'atlas = "atlas.nii"\natlas_labels = "atlas.tsv"')


def test_blocks_and_split_files_of_epochs_are_one_persons_and_count_once(files, read):
    for run, rows in TABLES[0].groupby("run"):
        epochs_of(EPOCHS[0][rows.index], rows[["item"]]).save(
            files.folder / f"sub-01/block{run}-epo.fif", verbose="error"
        )
    assert holds(read('responses = "sub-01/block*-epo.fif"'), EPOCHS[:1])
    with pytest.raises(InputError, match="are not named as runs"):
        shutil.copy(files.folder / "sub-02/task-epo.fif", files.folder / "sub-02/clean-epo.fif")
        read('responses = "sub-02/*-epo.fif"')
    long = np.tile(EPOCHS[0], (1, 1, 40))
    epochs_of(long, TABLES[0]).save(files.folder / "a_epo.fif", "2MB", split_naming="bids", verbose="error")
    assert len(list(files.folder.glob("a_split*"))) > 1 and holds(read('responses = "a_*epo.fif"'), [long])
