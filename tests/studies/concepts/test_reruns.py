"""The `concepts` study run again: what is kept, what is recomputed, and what a failed model costs."""

import re
import shutil
import weakref

import pytest
from PIL import Image

from alignbase.compute.models import loading
from tests.compute.models.support import edit_weights
from tests.studies.concepts.conftest import FEWER_DRAWS
from tests.studies.concepts.made_up import LANGUAGE_MODELS, MODELS, VLMS, WORDS

pytestmark = pytest.mark.slow


def models_in(place, view):
    return {row["model"] for row in place.sql(f"SELECT model FROM {view} WHERE source = 'computed'")}


def extractions(place):
    found = place.sql("FROM current_runs JOIN arrays USING (run_id) WHERE kind = 'embeddings'")
    return {(row["model"], row["input"]): row["job_key"] for row in found}


def test_only_what_a_change_bears_on_is_to_be_recomputed(own_copy):
    place = own_copy

    def planned(**changes):
        plan = place.run("--dry-run", **changes).output
        return {model: int(jobs) for model, jobs in re.findall(r"Running (\w+) +(\d+) job", plan)}

    assert "0 jobs computed" in place.run().output
    assert planned() == {}
    assert planned(BERT='lone_word_pooling = "first"') == {"BERT": 1}
    retrained = shutil.copytree(place.snapshots["Mistral"], place.folder / "retrained")
    edit_weights(retrained, lambda weights: {name: -value for name, value in weights.items()})
    assert planned(Mistral='weights = "retrained"') == {"Mistral": 2}

    with Image.open(path := place.data.pictures(WORDS[3])[0]) as image:
        image.rotate(180).save(path)
    assert planned() == dict.fromkeys(VLMS, 1)
    sentences = place.data.folder / "pereira/screen_sentences.csv"
    sentences.write_text(sentences.read_text().replace("in the sea", "in the art", 1))
    assert planned() == dict.fromkeys(VLMS, 2) | dict.fromkeys(LANGUAGE_MODELS, 1)


def test_changed_models_run_one_at_a_time_and_are_marked_as_changed(own_copy, monkeypatch):
    place, before = own_copy, extractions(own_copy)
    networks, alive, load = [], [], loading.Loader.network

    def watched(*arguments, **options):
        alive.append(sum(network() is not None for network in networks))
        networks.append(weakref.ref(network := load(*arguments, **options)))
        return network

    monkeypatch.setattr(loading.Loader, "network", watched)
    changes = {
        "CLIP": 'lone_word_pooling = "last"',
        "IDEFICS2": 'image_prompt = "{image}{text}"',
        "BERT": 'lone_word_pooling = "first"',
        "GloVe": 'distance = "euclidean"',
    }
    assert place.run(**changes).exit_code == 0
    assert alive == [0, 0, 0]
    changed = {key for key, job in extractions(place).items() if job != before[key]}
    assert changed == {("CLIP", "word"), ("CLIP", "picture"), ("IDEFICS2", "picture"), ("BERT", "word")}
    rows = place.sql("FROM paper_vs_run WHERE analysis = 'model pairs'")
    noted = {row["subject"]: row["setup_differences"].split("; ")[1:] for row in rows}
    assert noted["picture, visual, BERT vs GloVe"] == [
        "BERT with pooling = first (paper: all)",
        "GloVe with distance = euclidean (paper: cosine)",
    ]
    assert noted["picture, visual, IDEFICS2 vs Mistral"] == [
        "IDEFICS2 with image_prompt = {image}{text} (paper: {text}{image})",
        "IDEFICS2 with quantize = none (paper: nf4-double)",
    ]
    assert noted["sentence, visual, BERT vs LLaVA"] == ["LLaVA with quantize = none (paper: nf4)"]


def test_every_setting_that_moves_a_score_is_set_against_the_paper(own_copy):
    place = own_copy
    with (place.data.folder / "pereira/screen_sentences.csv").open(encoding="utf-8") as paper:
        (place.folder / "fewer.csv").write_text("".join(list(paper)[:-1]), encoding="utf-8")
    text = (place.folder / "concepts.toml").read_text()
    inputs = text[: text.index("[models.")].replace("data:pereira/screen_sentences.csv", "fewer.csv")
    models = (
        '[models.BERT]\nid = "BERT"\npooling = "last"\nproject = 4\nuntrained = true\ndistance = "cosine"\n'
        'inputs = ["sentence"]\n'
    )
    target = "[[targets]]" + text.split("[[targets]]")[3].replace(', "word"', "") + 'pooling = "normalised"\n'
    study = 'distance = "euclidean"\nstandardize = true\n' + inputs.replace('"concepts"', '"mine"', 1)
    (place.folder / "mine.toml").write_text(study + models + target + FEWER_DRAWS)
    with place._offline():
        result = place.command("run", place.folder / "mine.toml", "--data", place.data.folder, "--offline")
    assert result.exit_code == 0, result.output
    (row,) = place.sql("SELECT DISTINCT setup_differences FROM paper_vs_run WHERE study = 'mine'")
    assert row["setup_differences"].split("; ") == [
        "brain RDMs by euclidean distance",
        "z-scored voxels",
        f"{len(WORDS)} items, not 180",
        "the target's own pooling",
        "other sentence stimuli than the paper's file",
        "BERT with pooling = last (paper: target)",
        "BERT with project = 4 (paper: none)",
        "BERT with standardize = true (paper: none)",
        "BERT with untrained = true (paper: none)",
    ]


def test_failed_models_are_named_with_remedies_and_the_others_are_kept(own_copy, monkeypatch):
    place = own_copy
    (place.data.folder / "pereira/regions.npz").unlink()
    shutil.rmtree(place.snapshots["Llama3"].parents[1])

    def exhausted(*arguments, **options):
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(loading.Loader, "network", exhausted)
    result = place.run(Mistral='dtype = "float32"', Llama3='revision = "other"')
    assert result.exit_code == 1
    assert re.findall(r"Running (\w+)", result.output) == ["Mistral"]
    for message in (
        r"LXMERT failed: .*Visual Genome.*regions = ",
        r"VisualBERT failed: .*Visual Genome.*regions = ",
        r"Mistral failed: .*ran out of memory.*batch_size",
        r"Llama3 failed: .*not in the cache.*`weights`",
    ):
        assert re.search(message, result.output)

    kept = set(MODELS) - {"LXMERT", "Mistral", "Llama3"}
    assert models_in(place, "concepts_figure_3") == models_in(place, "concepts_figure_6") == kept
    # VisualBERT's word alone must not pass for its word with the picture.
    assert models_in(place, "concepts_figure_4") == kept - {"VisualBERT"}
    assert models_in(place, "concepts_figure_7") == set(VLMS) - {"LXMERT", "VisualBERT"}
    assert models_in(place, "concepts_figure_5") == {"ALIGN", "VisualBERT"}
