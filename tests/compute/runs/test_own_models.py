"""A study of the user's own network, its checkpoints and baselines, from a file and from Python."""

import runpy

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr, zscore

import alignbase
from alignbase.compute.runs.pipeline import load_study
from alignbase.errors import InputError
from alignbase.labelled import wide
from tests.lab import ITEMS, Lab

NET = """\
import numpy as np, torch
def make(): return torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU(inplace=True))
def prepare(image): return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255
"""
STUDY = """\
name = "own"
inference = { permutations = 50, bootstrap = 20 }
inputs.picture.file = "pictures"
targets = [{ name = "IT", rdms = "brain/p*.npy", items = "items.txt" }]
[models.Mine]
module = "net.py:make"
preprocess = "net.py:prepare"
weights = "checkpoints/*.pt"
pooling = "flatten"
standardize = true
[models.Untrained]
module = "net.py:make"
preprocess = "net.py:prepare"
untrained = true
seeds = [1, 2]
[models.Pixels]
id = "pixels"
image_size = 16
[models.Broken]
module = "net.py:prepare"
untrained = true
"""
PIXELS = np.random.default_rng(0).integers(0, 256, (len(ITEMS), 16, 16, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("own"))
    lab.write("study.toml", STUDY)
    lab.write("net.py", NET)
    code = runpy.run_path(lab.folder / "net.py")
    for folder in ("pictures", "checkpoints"):
        (lab.folder / folder).mkdir()
    for item, values in zip(ITEMS, PIXELS, strict=True):
        Image.fromarray(values).save(lab.folder / f"pictures/{item}.png")
    for epoch in (10, 2):
        torch.manual_seed(epoch)
        torch.save((network := code["make"]()).state_dict(), lab.folder / f"checkpoints/epoch{epoch}.pt")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wide, "SPILLED_BYTES", 1000)
        lab.message = lab.run("--trust-model-code", status=1).stderr
    return lab, network, code["prepare"]


def test_every_model_is_scored_but_the_one_that_fails(own):
    lab, network, prepare = own
    assert "Broken" in lab.message and "prepare() missing 1 required positional argument" in lab.message
    rows = {(row["model"], row["layer_name"]): row for row in lab.rows("query", "layers", "--study", "own")}
    assert [model for model, layer in rows if layer in ("1", "pixels")] == [
        *("Mine/epoch2", "Mine/epoch10", "Untrained/seed 1", "Untrained/seed 2", "Pixels")
    ]
    brain = np.mean([lab.load(f"brain/p{number}.npy") for number in range(1, 5)], axis=0)
    maps = network[0](torch.stack(list(map(prepare, PIXELS)))).flatten(1).detach().numpy()
    for key, vectors in {
        ("Mine/epoch2", "0"): zscore(maps),
        ("Pixels", "pixels"): PIXELS.reshape(14, -1),
    }.items():
        assert rows[key]["rho"] == pytest.approx(spearmanr(pdist(vectors, "cosine"), brain).statistic)
    assert rows["Untrained/seed 1", "1"]["family"] == rows["Pixels", "pixels"]["family"] == "baseline"
    assert lab.sql("SELECT tag, value FROM model_tags WHERE model = 'Mine/epoch10' ORDER BY tag") == [
        ("epoch", "10"),
        ("sweep", "Mine"),
    ]
    listed = lab.rows("layers", "Mine", "--study", "study.toml", "--trust-model-code")
    assert [(row["layer"], row["shape"]) for row in listed[:1]] == [("0", "1 × 4 × 254 × 254")]


def test_objects_from_python_are_stored_like_any_other_model(own, tmp_path):
    lab, network, prepare = own[0].copy(tmp_path / "lab"), *own[1:]
    results, study = alignbase.open(lab.warehouse.path), lab.folder / "study.toml"
    vectors = alignbase.as_embeddings(PIXELS.reshape(14, -1)[::-1], ITEMS[::-1])
    live = {"module": network, "preprocess": prepare, "pooling": "flatten", "standardize": True}
    models = {"Live": live, "Array": vectors}
    results.run(study, models=models, only=["Live", "Pixels"], quiet=True)
    assert network.training
    scores = dict(results.query("best-layer", study="own")["model", "rho"].rows())
    pixels = results.query("layers", study="own", model="Pixels").filter(layer_name="pixels")["rho"].item()
    assert (scores["Live"], scores["Array"]) == pytest.approx((scores["Mine/epoch2"], pixels))
    assert "Live" in results.query("model-comparisons", study="own")["model_b"]

    def planned():
        return results.run(study, models=models, only="Live", dry_run=True, quiet=True)["what"].to_list()

    assert "Running Live" not in planned()
    network[0].bias.data += 1
    assert "Running Live" in planned()
    network[0].bias.data -= 1
    for wrong, message in (({"A": network}, "dict of settings"), ({"Pixels": vectors}, "another name")):
        with pytest.raises(InputError, match=message):
            results.run(study, models=wrong)


@pytest.mark.parametrize(
    ("files", "table", "expected"),
    [
        (["a/e1.pt", "b/e1.pt"], 'weights = "*/e1.pt"', {"a": {"checkpoint": "a"}, "b": {"checkpoint": "b"}}),
        (
            ["seed1/epoch_5.pt", "seed1/epoch_10.pt", "seed2/epoch_5.pt"],
            'weights = "seed*/*.pt"',
            {f"seed{s}/epoch_{e}": {"seed": s, "epoch": e} for s, e in ((1, 5), (1, 10), (2, 5))},
        ),
        (
            ["checkpoint-500/config.json", "checkpoint-1000/config.json"],
            'weights = "checkpoint-*"',
            {"checkpoint-500": {"step": 500}, "checkpoint-1000": {"step": 1000}},
        ),
        (["lr0.1/x", "lr0.2/x"], 'weights = "lr*"', {"lr0.1": {"lr": 0.1}, "lr0.2": {"lr": 0.2}}),
        (
            [],
            'revisions = ["step500k", "step1M"]',
            {"step500k": {"step": 500_000}, "step1M": {"step": 10**6}},
        ),
        ([], 'revisions = ["v1.1", "v1.10"]', {x: {"checkpoint": x} for x in ("v1.1", "v1.10")}),
        (
            [],
            'revisions = ["ep1-loss0.5", "ep2-loss0.4"]',
            {"ep1-loss0.5": {"ep": 1}, "ep2-loss0.4": {"ep": 2}},
        ),
        ([], 'revisions = ["step0", "step8"]', {"step0": {"step": 0}, "step8": {"step": 8}}),
    ],
)
def test_a_sweep_names_and_tags_its_models(tmp_path, files, table, expected):
    for file in (tmp_path / name for name in files):
        file.parent.mkdir(exist_ok=True)
        file.touch()
    (tmp_path / "s.toml").write_text(f'name = "s"\ninputs.a.file = "."\n[models.M]\nid = "x"\n{table}')
    found = {name: each.tags for name, each in load_study(tmp_path / "s.toml").spec.models.items()}
    assert list(found.items()) == [(f"M/{name}", {"sweep": "M"} | tags) for name, tags in expected.items()]


def test_robustness_crosses_a_pictures_grids(own, tmp_path):
    lab, network, prepare = own[0].copy(tmp_path / "lab"), *own[1:]
    study = STUDY.partition("[models.Mine]")[0] + '[robustness]\npooling = ["all", "2×2", "flatten"]\n'
    lab.write("grids.toml", study.replace('"own"', '"grids"') + '[models.Pixels]\nid = "pixels"')
    results = alignbase.open(lab.warehouse.path)
    with pytest.raises(InputError, match="'2x2', and the study runs no network that reads pictures"):
        results.run(lab.folder / "grids.toml", quiet=True)
    models = {"Live": {"module": network, "preprocess": prepare, "layers": "0"}}
    results.run(lab.folder / "grids.toml", models=models, quiet=True)

    maps = network[0](torch.stack(list(map(prepare, PIXELS)))).detach().numpy()
    vectors = {
        "all tokens": maps.mean(axis=(2, 3)),
        "2 × 2 grid": maps.reshape(14, 4, 2, 7, 2, 7).mean(axis=(3, 5)).reshape(14, -1),
        "flattened": maps.reshape(14, -1),
    }
    brain = np.mean([lab.load(f"brain/p{number}.npy") for number in range(1, 5)], axis=0)
    expected = {name: spearmanr(pdist(rows, "cosine"), brain).statistic for name, rows in vectors.items()}
    found = results.query("robustness", study="grids", model="Live")
    assert dict(found["variant", "rho"].rows()) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("file", "part"), [("checkpoints/epoch2.pt", "checkpoint epoch2.pt"), ("net.py", "code")]
)
def test_the_revisions_of_a_run_include_its_local_files(own, tmp_path, file, part):
    lab = own[0].copy(tmp_path / "lab")
    run_id = lab.sql("SELECT run_id FROM current_runs WHERE study = 'own'")[0][0]
    options = ("--trust-model-code", "--only", "Mine", "--revisions-of", run_id)
    lab.run(*options)
    with (lab.folder / file).open("ab") as stream:
        stream.write(b"\n")
    assert f"its {part} is not the one that run {run_id} recorded" in lab.run(*options, status=1).stderr


def test_pixels_are_a_level_line_beside_networks(own):
    results = alignbase.open(own[0].warehouse.path)
    figure = results.plot("layers", study="own", model=["Mine/epoch2", "Untrained/seed 1", "Pixels"])
    lines = {line.get_label(): line.get_ydata() for axes in figure.axes for line in axes.lines}
    best = results.query("best-layer", study="own", model="Pixels")["rho"].item()
    assert list(lines["Pixels (best layer)"]) == pytest.approx([best, best])
    assert "Pixels" not in lines and "Untrained/seed 1" in lines
