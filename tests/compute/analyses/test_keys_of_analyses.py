"""Each key that asks for an analysis changes the results on each kind of target, or is refused."""

from itertools import combinations, permutations

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import pdist

from alignbase.compute.runs.options import RunOptions
from alignbase.compute.runs.pipeline import compute, declared_sections, load_study, open_context
from alignbase.errors import InputError
from alignbase.ingest.study.spec import Inference
from alignbase.ingest.study.study_file import study_keys
from alignbase.schema.tables import metadata
from tests.lab import ITEMS, Lab, noisy

TARGETS = {
    "rdms": 'rdms = "brain/p*.npy"\nitems = "items.txt"',
    "pairs": 'rdms = "pairs.csv"',
    "responses": 'responses = "sub-*.npy"\nitems = "items.txt"',
    "time": 'responses = "eeg-*.npy"\nitems = "items.txt"\n'
    'axes = ["item", "channel", "time"]\ntimes = [0, 1]',
    "triplets": 'triplets = "triplets.csv"',
    "model": 'model = "third"',
}
EVERY = set(TARGETS)
WITH_RDMS = {"rdms", "pairs", "responses", "model"}
CONTRAST = '[[contrasts]]\nname = "c"\na.model = "good"\nb.model = "poor"\n'
PEOPLE = '[participants]\nfile = "people.tsv"\n'
# Where a line goes, the line, and the kinds of target on which it has an effect.
KEYS = [
    ("top", 'distance = "euclidean"', EVERY),
    ("top", "standardize = true", EVERY),
    ("inference", 'measures = "pearson"', WITH_RDMS | {"time"}),
    ("inference", 'measures = "cka"', {"responses", "model"}),
    ("inference", "neighbours = 3", set()),
    ("inference", 'resample = "participants"', {"rdms", "responses", "time"}),
    ("inference", 'groups = "set"\n[items]\nfile = "sets.csv"', EVERY),
    ("model", 'counterpart = "poor"', WITH_RDMS),
    ("target", 'controls = ["poor"]', EVERY),
    ("target", 'partition = ["good", "poor"]', WITH_RDMS),
    ("target", "searchlight_mm = 6", set()),
    ("end", CONTRAST, EVERY - {"time"}),
    ("end", CONTRAST + 'measure = "pearson"', WITH_RDMS),
    ("end", CONTRAST + 'measure = "cka"', {"responses", "model"}),
    ("end", CONTRAST + 'measure = "triplets"', {"triplets"}),
    ("end", CONTRAST + 'measure = "encoding"', set()),
    ("end", PEOPLE + CONTRAST + "a.participants.age = [20, 30]", {"rdms", "responses"}),
    ("end", PEOPLE + '[[trends]]\nname = "t"\nof.model = "good"\nwith = "age"', {"rdms", "responses"}),
    ("end", PEOPLE, set()),
    ("end", '[robustness]\ndistance = ["cosine", "euclidean"]', EVERY - {"time"}),
    ("end", "[robustness]\nstandardize = [false, true]", EVERY - {"time"}),
    ("end", '[robustness]\nmeasures = ["spearman", "pearson"]', WITH_RDMS),
    ("end", '[robustness]\npooling = ["raw", "normalised"]', {"rdms", "responses"}),
    ("end", '[robustness]\npooling = ["first", "last"]', set()),
    ("end", "[encoding]\nfolds = 2", {"responses", "time"}),
    ("end", "[decoding]\nfolds = 2", {"responses", "time"}),
    ("end", "[encoding]\ngap = 10", set()),
    ("end", '[encoding]\ntest_runs = "a"', set()),
    ("end", '[encoding]\nfolds = 2\nbanded = ["good", "poor"]', {"responses"}),
]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("keys"))
    lab.write("people.tsv", "participant_id\tage\n1\t20\n2\t30\n3\t45\n4\t40\n")
    lab.write("sets.csv", "item,set\n" + "".join(f"{item},{row // 2}\n" for row, item in enumerate(ITEMS)))
    lab.save("third.npy", noisy([1], seed=4))
    for number, responses in enumerate(noisy([0.5] * 4, seed=5), 1):
        lab.save(f"sub-{number}.npy", responses)
        lab.save(f"eeg-{number}.npy", np.dstack([responses, responses[:, ::-1] ** 2]))
    distance = dict(zip(combinations(ITEMS, 2), pdist(noisy([0.5], seed=6)[0]), strict=True))
    rated = [f"{a},{b},{value}" for (a, b), value in distance.items()][::3]
    lab.write("pairs.csv", "\n".join(["first,second,dissimilarity", *rated]))
    distance |= {(b, a): value for (a, b), value in distance.items()}
    choices = [",".join(x) for x in permutations(ITEMS, 3) if distance[x[0], x[1]] < distance[x[0], x[2]]]
    lab.write("triplets.csv", "\n".join(["head,close,far", *choices[::5]]))
    return lab


def results(lab, kind, **lines):
    models = "".join(
        f'[models.{name}]\nembeddings = "{name}.npy"\nitems = "items.txt"\n'
        for name in ("third", "poor", "good")
    )
    lab.write(
        "keys.toml",
        f'name = "keys"\n{lines.get("top", "")}\n'
        f"[inference]\npermutations = 10\nbootstrap = 10\n{lines.get('inference', '')}\n"
        f"{models}{lines.get('model', '')}\n"
        f'[[targets]]\nname = "T"\n{TARGETS[kind]}\n{lines.get("target", "")}\n{lines.get("end", "")}',
    )
    with open_context(lab.warehouse, load_study(lab.folder / "keys.toml"), RunOptions(quiet=True)) as context:
        tables = compute(context)
    # A row that only says why there is no result is no effect.
    return {
        name: (table.filter(pl.col("reason").is_null()) if "reason" in table.columns else table).rows()
        for name, table in ((name, table.drop("job_key", strict=False)) for name, table in tables.items())
        if metadata.tables[name].info["results"] and name not in ("studies", "runs", "models", "targets")
    }


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.slow
def test_a_key_is_used_or_refused(lab, kind):
    plain = results(lab, kind)
    for place, line, used_on in KEYS:
        if kind in used_on:
            assert results(lab, kind, **{place: line}) != plain, line
        else:
            with pytest.raises(InputError, match=r"no effect|is for targets with|needs"):
                results(lab, kind, **{place: line})


def test_every_key_of_an_analysis_is_tried():
    """The others name data, or say how many draws to make and how."""
    others = {"name", "description", "seed", "shared_items", "items", "inputs", "models", "targets", "audit"}
    others |= {"inference", "permutations", "bootstrap", "large_sample"}
    keys = {*study_keys(declared_sections()).model_fields, *Inference.model_fields} - others
    assert [key for key in keys if not any(key in line for _, line, _ in KEYS)] == []


def test_a_unit_of_time_needs_times(lab):
    with pytest.raises(InputError, match="`time_unit`"):
        results(lab, "responses", target='time_unit = "ms"')


def test_a_distance_is_refused_where_every_rdm_is_ready_made(lab):
    study = 'name = "ready"\n{}\n[models.m]\nrdms = "brain/p1.npy"\nitems = "items.txt"\n{}'
    for top, end in (('distance = "euclidean"', ""), ("", "[robustness]\nstandardize = [false, true]")):
        lab.write("ready.toml", study.format(top, end))
        with pytest.raises(InputError, match="no effect"):
            load_study(lab.folder / "ready.toml")


def test_a_key_that_suits_some_targets_says_which_it_leaves_out(lab):
    lab.edit("bootstrap = 100", 'bootstrap = 10\nmeasures = "rho-a"')
    lab.extend(f'[[targets]]\nname = "EEG"\n{TARGETS["time"]}')
    assert "The measure rho-a leaves out 'EEG'" in lab.run().stderr
