"""Hemispheres, runs and regions are no participants."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy.spatial.distance import pdist, squareform

from alignbase.errors import InputError
from alignbase.ingest.brain.marks import check_people
from alignbase.ingest.tables.triplet_tables import read_triplets
from tests.ingest.brain import formats
from tests.ingest.brain.formats import cells, holds
from tests.ingest.brain.made_up import BETAS, ITEMS, MASK, TABLES, save_image

PATTERNS = np.random.default_rng(1).normal(size=(2, 2, 16, 12))
JOINED = np.concatenate([PATTERNS[:, 0], PATTERNS[:, 1]], axis=-1)
RDMS = np.array([[squareform(pdist(part)) for part in person] for person in PATTERNS])
LISTED = 'items = "items.txt"\n'


@pytest.fixture(autouse=True)
def items(request):
    if "files" in request.fixturenames:
        request.getfixturevalue("files").write("items.txt", "\n".join(ITEMS))


def save(files, template, parts, values=PATTERNS):
    for person, own in enumerate(values, 1):
        for part, array in zip(parts, own, strict=True):
            path = files.folder / "data" / template.format(person, part)
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, array)
    return '"data/**/*.npy"\n' + LISTED


@pytest.mark.parametrize(
    ("template", "sides"),
    [
        ("subj0{}/{}_betas.npy", ("lh", "rh")),
        ("{1}/S{0}.npy", ("left", "right")),
        ("sub-0{}_hemi-{}.npy", "LR"),
        ("P{}_language{}.npy", ("LH", "RH")),
        ("P{}/{}Hemisphere.npy", ("Left", "Right")),
        ("P{}/{}V1.npy", ("lh", "rh")),
        ("P{}_hem{}.npy", "LR"),
        ("P{}_cortex_{}.npy", "lr"),
    ],
)
def test_arrays_of_hemispheres_are_joined(files, read, template, sides):
    found = read("responses = " + save(files, template, sides))
    assert np.array_equal(found.values, JOINED)
    assert found.arrays[0]["channel"][[0, 23]].to_numpy().tolist() == ["L:0", "R:11"]


def test_hemispheres_are_joined_as_variables_as_stacks_and_by_label(files, read):
    np.savez(files.folder / "a.npz", lh=PATTERNS[0, 0], rh=PATTERNS[0, 1], items=ITEMS)
    assert np.array_equal(read('responses = "a.npz"\nkey = "*"').values, JOINED[:1])
    np.savez(files.folder / "lh.npz", betas=PATTERNS[:, 0], items=ITEMS)
    np.savez(files.folder / "rh.npz", betas=PATTERNS[:, 1, ::-1], items=ITEMS[::-1])
    assert np.array_equal(read('responses = "?h.npz"').values, JOINED)


@pytest.mark.parametrize("template", ["sub-0{}/cortex{}.gii", "S{}_{}.func.gii", "{1}/person{0}.gii"])
def test_a_gifti_header_gives_the_side(files, read, template):
    for person, own in enumerate(PATTERNS, 1):
        for word, structure, rows in zip("ba", ("CortexLeft", "CortexRight"), own, strict=True):
            formats.save_gifti(
                files.folder / "data" / template.format(person, word), rows, structure=structure
            )
    np.testing.assert_allclose(read(f'responses = "data/**/*.gii"\n{LISTED}').values, JOINED, rtol=1e-6)


def test_volumes_of_a_left_and_a_right_hand_are_trials(files, read):
    table = TABLES[0].assign(file=[f"{('left', 'right')[row % 2]}_{row}" for row in range(64)])
    for row, name in enumerate(table["file"]):
        save_image(files.folder / f"hands/{name}.nii", BETAS[0][..., row] * MASK)
    table.to_csv(files.folder / "t.csv")
    assert holds(read('responses = "hands/*.nii"\ntrials = "t.csv"'), [BETAS[0][MASK].T])


@pytest.mark.parametrize("template", ["sub-0{}_run-{}.npy", "session{1}/S{0}.npy"])
def test_arrays_of_runs_are_one_persons(files, read, template):
    keys = "responses = " + save(files, template, "12")
    means = [pdist(person.mean(axis=0)) for person in PATTERNS]
    assert read(keys, rdms=True).values == pytest.approx(np.array(means), rel=1e-5)
    differences = PATTERNS[:, :, 0] - PATTERNS[:, :, 1]
    crossnobis = read(keys + 'distance = "crossnobis"', rdms=True).values[:, 0]
    assert crossnobis == pytest.approx(differences.prod(axis=1).mean(axis=1), rel=1e-5)


@pytest.mark.parametrize(
    ("kind", "template", "parts", "message"),
    [
        ("responses", "sub-0{}_{}.npy", ("front", "back"), "not named as runs"),
        ("responses", "{1}/sub-0{0}.npy", ("V1", "IT"), "named as regions"),
        ("responses", "S{}_{}.npy", ("front", "back"), "named for the same one"),
        ("responses", "{1}/S{0}.npy", ("odd", "even"), "named as runs or sessions"),
        ("rdms", "{1}/P{0}.npy", ("languageLH", "visual"), "named as regions"),
        ("rdms", "subj0{}/{}_rdm.npy", ("lh", "rh"), "named as hemispheres"),
        ("rdms", "sub-0{}_ses-{}.npy", "12", "named as runs or sessions"),
        ("rdms", "sub-0{}_{}.npy", ("front", "back"), "named for the same one"),
        ("rdms", "ann{}_{}ms.npy", ("100", "200"), "named as parts, conditions or times"),
        ("rdms", "ann{}_task-{}.npy", ("see", "imagine"), "named as parts, conditions or times"),
    ],
)
def test_other_parts_of_one_person_are_refused(files, read, kind, template, parts, message):
    with pytest.raises(InputError, match=message):
        read(f"{kind} = " + save(files, template, parts, RDMS if kind == "rdms" else PATTERNS), rdms=True)


def test_the_files_in_one_participants_folder_are_no_people(files, read):
    keys = "rdms = " + save(files, "sub-0{}/{}.npy", ("front", "back"), RDMS[:1])
    with pytest.raises(InputError, match="sub-01 is named for one"):
        read(keys, rdms=True)
    assert len(read(keys + 'axes = ["participant", "item", "item"]', rdms=True).values) == 2


@pytest.mark.parametrize(("name", "message"), [("group_avg", "named as a mean"), ("all", "is the mean")])
def test_the_mean_of_the_group_is_no_participant(files, read, name, message):
    people = RDMS.reshape(4, 16, 16)
    mean = people.mean(axis=0) if name == "all" else np.median(people, axis=0)
    keys = "rdms = " + save(files, "{1}.npy", ("p1", "p2", "p3", "p4", name), [[*people, mean]])
    with pytest.raises(InputError, match=message):
        read(keys, rdms=True)
    found = read(keys + f'exclude_participants = "{name}"', rdms=True)
    assert found.values == pytest.approx(np.array(list(map(squareform, people))))


@pytest.mark.parametrize(("variable", "names"), [("roi", ["front", "back"]), ("results", ["V1", "IT"])])
def test_a_struct_array_of_regions_is_no_group(files, read, variable, names):
    struct = np.array(list(zip(names, RDMS[0], strict=True)), dtype=[("name", "O"), ("rdm", "O")])
    scipy.io.savemat(files.folder / "a.mat", {variable: struct})
    with pytest.raises(InputError, match="are not participants"):
        read(f'rdms = "a.mat"\n{LISTED}', rdms=True)
    found = read(f'rdms = "a.mat"\n{LISTED}key = ["{variable}", "rdm", "{names[1]}"]', rdms=True)
    assert found.values[0] == pytest.approx(squareform(RDMS[0, 1]))


@pytest.mark.parametrize("template", ["sub-0{}_ses-{}.csv", "P0{}/block{}.csv"])
def test_sessions_of_judgements_are_one_raters(files, read, template):
    pairs = pd.DataFrame(combinations(ITEMS, 2), columns=["a", "b"])
    choices = pd.DataFrame(combinations(ITEMS[:5], 3), columns=["a", "b", "odd"])
    ratings = np.array([list(map(squareform, person)) for person in RDMS])
    for person, session in np.ndindex(2, 2):
        for folder, table in (("pairs", pairs.assign(distance=ratings[person, session])), ("odd", choices)):
            path = files.folder / folder / template.format(person + 1, session + 1)
            path.parent.mkdir(parents=True, exist_ok=True)
            table.to_csv(path, index=False)
    keys = 'rdms = "pairs/**/*.csv"\n'
    assert read(keys, rdms=True).values == pytest.approx(ratings.mean(axis=1))
    assert read(keys + "exclude_participants = 1", rdms=True).values[0] == pytest.approx(
        ratings[1].mean(axis=0)
    )
    assert read_triplets(sorted(files.folder.glob("odd/**/*.csv"))).participants.n_unique() == 2


def test_variables_of_runs_and_hemispheres_are_one_persons(files, read):
    parts = {
        f"{side}_run{run + 1}": PATTERNS[run, at] for run in (0, 1) for at, side in enumerate(("lh", "rh"))
    }
    np.savez(files.folder / "a.npz", **parts, items=ITEMS)
    table = pd.DataFrame({"item": ITEMS * 2, "run": np.repeat([1, 2], 16)})
    assert holds(read('responses = "a.npz"'), [np.vstack(JOINED)], [table])


def test_variables_of_runs_need_the_axis(files, read):
    np.savez(files.folder / "a.npz", run1=RDMS[0, 0], run2=RDMS[0, 1], items=ITEMS)
    with pytest.raises(InputError, match='begin `axes` with "run"'):
        read('rdms = "a.npz"', rdms=True)
    found = read('rdms = "a.npz"\naxes = ["run", "item", "item"]', rdms=True)
    assert found.values[0] == pytest.approx(squareform(RDMS[0].mean(axis=0)))


@pytest.mark.parametrize("stack", [cells(list(RDMS[0])), RDMS[0]])
def test_a_list_of_regions_names_a_cell_array_or_a_stack(files, read, stack):
    results = {"roi_names": cells(["front", "back"]), "other": {"output": stack}}
    scipy.io.savemat(files.folder / "a.mat", {"results": results})
    keys = f'rdms = "a.mat"\n{LISTED}key = ["results", "other", "output"'
    with pytest.raises(InputError, match="each of its 'roi_names', 'front', 'back'"):
        read(keys + "]", rdms=True)
    assert read(keys + ', "back"]', rdms=True).values[0] == pytest.approx(squareform(RDMS[0, 1]))
    assert len(read(keys + ']\naxes = ["participant", "item", "item"]', rdms=True).values) == 2


def test_cells_of_regions_with_a_table_of_trials(files, read):
    scipy.io.savemat(
        files.folder / "a.mat", {"Y": cells(list(PATTERNS[0])), "rois": cells(["front", "back"])}
    )
    files.write("t.csv", "\n".join(["item", *ITEMS]))
    with pytest.raises(InputError, match="each of its 'rois'"):
        read('responses = "a.mat"\ntrials = "t.csv"')
    found = read('responses = "a.mat"\ntrials = "t.csv"\nkey = ["Y", "back"]')
    assert np.array_equal(found.values, PATTERNS[0, 1:])


@pytest.mark.parametrize("by_row", [False, True])
def test_a_table_of_cells_gives_one_regions_participants(files, read, by_row):
    people = [*RDMS, RDMS[0] + RDMS[1]]
    table = cells([rdm for person in people for rdm in person], (3, 2))
    scipy.io.savemat(
        files.folder / "a.mat", {"D": table.T if by_row else table, "rois": cells(["front", "back"])}
    )
    with pytest.raises(InputError, match="Add one of these to `key`: 'front', 'back'"):
        read(f'rdms = "a.mat"\n{LISTED}key = "D"', rdms=True)
    found = read(f'rdms = "a.mat"\n{LISTED}key = ["D", "back"]', rdms=True)
    assert found.values == pytest.approx(np.array([squareform(person[1]) for person in people]))


@pytest.mark.parametrize(
    "names",
    [
        ["LH", "RH", "AB"],
        ["MT", "LO", "AB", "CD", "EF"],
        ["sub-LH", "sub-RH"],
        ["sub-V1", "sub-V2"],
        ["sub-01_ses-1_lh_V1", "sub-02_ses-2_rh_V1"],
        ["patients/sub-01", "controls/sub-01"],
        ["s1_anna", "s1_ben"],
        ["hIT | BE | Session: 1", "hIT | KO | Session: 1"],
    ],
)
def test_people_with_such_names_stay_people(names):
    assert check_people("T", names) is None
