"""A table's rows are paired with trials by what the files say, before their position."""

import mne
import nibabel
import numpy as np
import pandas as pd
import pytest
import scipy.io

from alignbase.errors import InputError
from tests.ingest.brain import formats
from tests.ingest.brain.formats import cortex, holds
from tests.ingest.brain.made_up import AFFINE, BETAS, EPOCHS, ITEMS, MASK, TABLES, epochs_of, save_image

TABLE = TABLES[0]
VALUES = BETAS[0][MASK].T
FIRST_RUN = TABLE[["item"]][:16]


def save_betas(files, names, table):
    for row, name in enumerate(names):
        save_image(files.folder / "glm" / f"{name}.nii", BETAS[0][..., row] * MASK)
    table.to_csv(files.folder / "t.csv", index=False)
    return 'responses = "glm/**/*.nii"\ntrials = "t.csv"\n'


@pytest.mark.parametrize("template", ["beta_{}", "sub-01_{}_tstat", "sub-01/{}/beta"])
def test_files_named_after_their_items_go_by_name(files, read, template):
    events = pd.concat([pd.DataFrame({"item": ["n/a"]}), FIRST_RUN])
    keys = save_betas(files, map(template.format, FIRST_RUN["item"]), events)
    assert holds(read(keys), [VALUES[:16]], [FIRST_RUN])


def test_names_without_numbers_and_names_within_names(files, read):
    table = pd.DataFrame({"item": ["ice cream.jpg", "ice.jpg", "otter.jpg", "cream.jpg"]})
    keys = save_betas(files, ["ice_task_Ice_Cream", "task_ice", "task_otter", "task_cream"], table)
    assert holds(read(keys), [VALUES[:4]], [table])


def test_repeats_go_by_name_and_run_and_are_refused_without_one(files, read):
    keys = save_betas(files, [f"{item}_run-{run}" for item, run in TABLE.to_numpy()], TABLE)
    assert holds(read(keys), [VALUES])
    for path in (files.folder / "glm").iterdir():
        path.rename(path.with_name(path.name.replace("run-", "take")))
    with pytest.raises(InputError, match="names its trials in another order"):
        read(keys)


def test_numbers_in_names_count_estimates_or_are_in_doubt(files, read):
    table = pd.DataFrame({"item": [str(ITEMS.index(item) + 1) for item in FIRST_RUN["item"]]})
    keys = save_betas(files, [f"beta_{row:04d}" for row in range(1, 17)], table)
    assert holds(read(keys), [VALUES[:16]], [table])
    for path in (files.folder / "glm").iterdir():
        path.rename(path.with_name(path.name.replace("beta_", "stim_")))
    with pytest.raises(InputError, match="name the files in a column `file`"):
        read(keys)
    table.assign(file=[f"stim_{row:04d}" for row in range(1, 17)]).to_csv(files.folder / "t.csv")
    assert holds(read(keys), [VALUES[:16]], [table])


def test_numbered_files_may_not_contradict_numbered_items(files, read):
    keys = save_betas(files, [f"image{row:03d}" for row in range(16)], FIRST_RUN)
    with pytest.raises(InputError, match="name the files in a column `file`"):
        read(keys)


@pytest.mark.parametrize(("heading", "template"), [("filename", "glm\\{}.nii"), ("Beta", "{}")])
def test_a_column_of_the_files_names_counts_under_any_heading(files, read, heading, template):
    names = [f"beta_{row:04d}" for row in range(1, 65)]
    table = TABLE.assign(**{heading: list(map(template.format, names))})
    assert holds(read(save_betas(files, names, table.sort_values(["item", "run"]))), [VALUES])


@pytest.mark.parametrize(("heading", "numbers"), [("volume", range(64)), ("Trial_Nr", [*range(1, 17)] * 4)])
def test_a_sorted_table_is_in_doubt_until_its_order_is_named(files, read, heading, numbers):
    table = TABLE.assign(**{heading: numbers})
    keys = 'responses = "sub-01/betas.nii.gz"\nmask = "mask.nii"\ntrials = "t.csv"\n'
    table.to_csv(files.folder / "t.csv")
    assert holds(read(keys), [VALUES])
    table = table.sort_values(["item", "run"], ascending=False)
    table.to_csv(files.folder / "t.csv")
    with pytest.raises(InputError, match=f'set order = "{heading}"'):
        read(keys)
    assert holds(read(keys + f'columns = {{ order = "{heading}" }}'), [VALUES])
    assert holds(read(keys + 'columns = { order = "" }'), [VALUES], [table])


@pytest.mark.parametrize("nested", [False, True])
def test_any_list_of_the_items_beside_an_array_outranks_position(files, read, nested):
    labels = {"trial_type": formats.cells(list(FIRST_RUN["item"]))}
    scipy.io.savemat(
        files.folder / "a.mat", {"samples": VALUES[:16], **({"sa": labels} if nested else labels)}
    )
    files.write("t.csv", "\n".join(["item", *ITEMS]))
    with pytest.raises(InputError, match="names its trials in another order"):
        read('responses = "a.mat"\ntrials = "t.csv"')
    found = read('responses = "a.mat"\nitems = "t.csv"')
    assert np.array_equal(found.select(FIRST_RUN["item"].tolist()).values[0], VALUES[:16])


def test_spms_headers_name_their_conditions(files, read):
    regressors = [*(f"{item}*bf(1)" for item in FIRST_RUN["item"]), "constant"]
    for row, regressor in enumerate(regressors):
        image = nibabel.Nifti1Image(BETAS[0][..., row] * MASK, AFFINE)
        image.header["descrip"] = f"spm_spm:beta ({row + 1:04d}) - Sn(1) {regressor}"
        nibabel.save(image, files.folder / f"beta_{row + 1:04d}.nii")
    assert holds(read('responses = "beta_*.nii"'), [VALUES[:16]], [FIRST_RUN])
    files.write("t.csv", "\n".join(["item", *ITEMS, "n/a"]))
    with pytest.raises(InputError, match="names its trials in another order"):
        read('responses = "beta_*.nii"\ntrials = "t.csv"')


def test_maps_named_after_their_items_go_by_name(files, read):
    names = [f"{item}#0_Coef" for item in FIRST_RUN["item"]]
    formats.save_cifti(files.folder / "b.dscalar.nii", VALUES[:16, :9], cortex([1] * 9), names)
    files.write("t.csv", "\n".join(["item", *ITEMS]))
    assert holds(read('responses = "b.dscalar.nii"\ntrials = "t.csv"'), [VALUES[:16, :9]], [FIRST_RUN])


def test_a_log_may_have_all_events_or_those_that_were_cut_or_those_that_were_kept(files, read):
    signal = np.concatenate([EPOCHS[0], np.zeros_like(EPOCHS[0])], axis=-1)
    raw = mne.io.RawArray(np.hstack(signal), epochs_of(EPOCHS[0]).info, verbose="error")
    events = np.column_stack([30 * np.arange(128), np.zeros(128, int), np.arange(128) % 2 + 1])
    epochs = mne.Epochs(raw, events, {"picture": 1}, 0, 0.29, baseline=None, preload=True, verbose="error")
    epochs.drop([2, 40], verbose="error").save(files.folder / "a-epo.fif", fmt="double", verbose="error")
    kept = np.delete(np.arange(64), [2, 40])
    with_presses = TABLE.loc[np.arange(128) // 2].assign(
        item=lambda rows: rows["item"].where(events[:, 2] == 1)
    )
    keys = 'responses = "a-epo.fif"\ntrials = "t.csv"'
    for log in (with_presses, TABLE, TABLE.loc[kept]):
        log.to_csv(files.folder / "t.csv", index=False)
        assert holds(read(keys), [EPOCHS[0][kept]], [TABLE.loc[kept]])
    TABLE[1:].to_csv(files.folder / "t.csv", index=False)
    with pytest.raises(InputError, match="each of the 64 that were cut, or for each of the 128 events"):
        read(keys)


def test_one_log_with_dropped_epochs_serves_a_file_for_each_run(files, read):
    for run, rows in TABLE.groupby("run"):
        epochs = epochs_of(EPOCHS[0][rows.index]).drop([3], verbose="error")
        epochs.save(files.folder / f"run{run}-epo.fif", fmt="double", verbose="error")
    kept = np.arange(64) % 16 != 3
    assert holds(
        read('responses = "run*-epo.fif"\ntrials = "sub-01/trials.csv"'), [EPOCHS[0][kept]], [TABLE[kept]]
    )


@pytest.mark.filterwarnings("ignore:.*chronologically")
def test_epochs_that_were_sorted_or_shuffled(files, read):
    def found(order, log, metadata=None):
        epochs = epochs_of(EPOCHS[0], metadata)[order]
        epochs.save(files.folder / "a-epo.fif", fmt="double", overwrite=True, verbose="error")
        log.to_csv(files.folder / "t.csv", index=False)
        return holds(
            read('responses = "a-epo.fif"\ntrials = "t.csv"'), [EPOCHS[0][order]], [TABLE.loc[order]]
        )

    by_item = np.argsort(TABLE["item"].to_numpy(), stable=True)
    shuffled = np.random.default_rng(0).permutation(64)
    assert found(by_item, TABLE)
    assert found(by_item[1:], TABLE)
    assert found(by_item[1:], TABLE.drop(by_item[0]))
    assert found(shuffled, TABLE, TABLE)
    assert found(shuffled, TABLE.loc[shuffled], TABLE)
    for order, log in ((shuffled, TABLE), (by_item, TABLE.loc[by_item])):
        with pytest.raises(InputError, match="could be in either"):
            found(order, log)


@pytest.mark.parametrize("in_metadata", [False, True])
def test_epochs_that_were_joined_by_condition_may_not_contradict_the_log(files, read, in_metadata):
    events = np.column_stack([np.arange(64) * 50, np.zeros(64, int), list(map(ITEMS.index, TABLE["item"]))])
    described = TABLE.rename(columns={"item": "stimulus"})
    epochs = epochs_of(EPOCHS[0], described) if in_metadata else epochs_of(EPOCHS[0], events=events)
    joined = mne.concatenate_epochs([epochs[events[:, 2] == code] for code in range(16)], verbose="error")
    joined.reset_drop_log_selection()
    joined.save(files.folder / "a-epo.fif", fmt="double", verbose="error")
    with pytest.raises(InputError, match="have the items in another order"):
        read('responses = "a-epo.fif"\ntrials = "sub-01/trials.csv"')
    order = np.argsort(events[:, 2], stable=True)
    TABLE.loc[order].to_csv(files.folder / "t.csv", index=False)
    assert holds(read('responses = "a-epo.fif"\ntrials = "t.csv"'), [EPOCHS[0][order]], [TABLE.loc[order]])


def test_a_table_may_not_contradict_the_epochs_own_items(files, read):
    TABLE[::-1].to_csv(files.folder / "t.csv", index=False)
    with pytest.raises(InputError, match="names its trials in another order"):
        read('responses = "sub-01/task-epo.fif"\ntrials = "t.csv"')
