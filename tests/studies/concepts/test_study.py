"""The shipped `concepts` study from its files to every view, against SciPy on the same vectors."""

import json
import re
from collections import defaultdict
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest
import torch
import transformers
from scipy import stats
from scipy.spatial.distance import pdist

from alignbase.schema.views import read_views
from tests.compute.models.support import assert_close, picture
from tests.pereira_files import atlas_columns
from tests.studies.concepts.made_up import (
    CONDITIONS,
    LANGUAGE_MODELS,
    MODELS,
    NETWORKS,
    SENTENCES,
    VLMS,
    WORDS,
)

pytestmark = pytest.mark.slow

PAIRS = len(WORDS) * (len(WORDS) - 1) // 2
COUNTERPARTS = {
    "ALIGN": "BERT",
    "LXMERT": "BERT",
    "VisualBERT": "BERT",
    "IDEFICS2": "Mistral",
    "LLaVA": "Llama3",
}
FAMILIES = {
    "contrastive": ("CLIP", "ALIGN"),
    "generative": ("IDEFICS2", "LLaVA"),
    "language": (*LANGUAGE_MODELS, "GloVe"),
    "vl-encoder": ("LXMERT", "VisualBERT"),
}
EXPERIMENTS = [("main", "sentence"), ("main", "picture"), ("word only", "picture")]
SMALL, LARGE = ("CLIP", "ALIGN", "LXMERT", "VisualBERT", "BERT"), ("LLaVA", "IDEFICS2", "Llama3", "Mistral")
TABLES = [
    (condition, network, models)
    for condition, models in (("sentence", SMALL), ("sentence", LARGE), ("picture", SMALL[2:] + LARGE))
    for network in NETWORKS
]


def shown(model, condition, experiment="main"):
    """What the paper gives a model."""
    reads = model in VLMS or (condition == "sentence" and model != "GloVe")
    return condition if reads and experiment == "main" else "word"


def difference_p(first, second):
    return 2 * stats.norm.sf(abs(np.arctanh(first) - np.arctanh(second)) / np.sqrt(1.06 / (PAIRS - 3)))


def close(expected):
    return pytest.approx(expected, rel=1e-5, abs=1e-9)


class Reference:
    """The paper's method in SciPy, from the stored vectors and the made-up responses."""

    def __init__(self, place):
        rows = place.command("sql", "SELECT * FROM embeddings ORDER BY layer", "--format", "json").stdout
        by_word = defaultdict(lambda: defaultdict(list))
        for row in json.loads(rows):
            by_word[row["model"], row["input"]][row["item"].lower()].append(row["vector"])
        self.vectors = {
            key: np.stack([words[word] for word in WORDS], axis=1) for key, words in by_word.items()
        }
        self.brains = {
            (condition, network): np.mean(
                [pdist(person[:, atlas_columns(network)], "cosine") for person in people], axis=0
            )
            for condition, people in place.data.responses.items()
            for network in NETWORKS
        }
        self.layers = cache(self._layers)

    def rdm(self, model, seen, layer):
        return pdist(self.vectors[model, seen][layer - 1], "cosine")

    def _layers(self, model, seen, condition, network):
        """rho and p for each layer."""
        layers = range(1, len(self.vectors[model, seen]) + 1)
        return [stats.spearmanr(self.rdm(model, seen, n), self.brains[condition, network]) for n in layers]

    def best(self, model, seen, condition, network):
        """The layer and its rho."""
        scores = [rho for rho, _ in self.layers(model, seen, condition, network)]
        return int(np.argmax(scores)) + 1, max(scores)

    def compare(self, first, second, experiment, condition, network):
        """The difference of two models' best scores, and the paper's p."""
        a, b = (self.best(m, shown(m, condition, experiment), condition, network)[1] for m in (first, second))
        return a - b, difference_p(a, b)


@pytest.fixture(scope="module")
def reference(finished):
    return Reference(finished)


@pytest.fixture(scope="module")
def rows(finished):
    def rows(view, *keys):
        found = finished.sql(f"SELECT * FROM {view} WHERE source = 'computed'")
        keyed = {tuple(row[key] for key in keys): row for row in found}
        assert len(keyed) == len(found)
        return keyed

    return rows


def test_every_view_is_filled_and_the_checks_pass(finished):
    views = [name for name in read_views() if name.startswith("concepts_")]
    assert {f"concepts_table_{n}" for n in range(1, 12)} | {f"concepts_figure_{n}" for n in range(3, 8)} < {
        *views
    }
    [run] = finished.sql("SELECT run_id FROM current_runs WHERE source = 'computed'")
    for view in (name for name in views if not name.endswith(("_departures", "_paper_settings"))):
        where = {
            "concepts_pairings": f"run_id = {run['run_id']}",
            "concepts_paper_vs_run": "computed IS NOT NULL",
        }
        assert finished.sql(f"FROM {view} WHERE {where.get(view, 'source = $$computed$$')} LIMIT 1"), view
    assert finished.sql("FROM study_failures") == []
    assert finished.command("validate").exit_code == 0


def test_the_study_has_the_papers_models(finished):
    columns = "SELECT model, family, counterpart FROM study_models WHERE source = '{}' ORDER BY position"
    assert finished.sql(columns.format("computed")) == finished.sql(columns.format("published"))


@torch.no_grad()
def test_each_item_has_the_vectors_of_its_own_stimuli(finished, reference):
    row, word = 5, WORDS[5]
    assert_close(reference.vectors["GloVe", "word"][0], finished.data.glove)

    tokenizer = transformers.AutoTokenizer.from_pretrained(finished.snapshots["BERT"])
    bert = transformers.AutoModel.from_pretrained(finished.snapshots["BERT"], dtype=torch.bfloat16)

    def states(text):
        return torch.cat(
            bert(**tokenizer(text, return_tensors="pt"), output_hidden_states=True).hidden_states
        )

    assert_close(reference.vectors["BERT", "word"][:, row], states(word).float().mean(dim=1), 0.02)
    in_sentences = []
    for frame in SENTENCES:
        start = 1 + len(tokenizer.tokenize(frame.partition("{")[0]))
        in_sentences.append(states(frame.format(word))[:, start : start + len(tokenizer.tokenize(word))])
    expected = torch.cat(in_sentences, dim=1).float().mean(dim=1)
    assert_close(reference.vectors["BERT", "sentence"][:, row], expected, 0.02)

    folder, images = finished.snapshots["CLIP"], [picture(path) for path in finished.data.pictures(word)]
    output = transformers.AutoModel.from_pretrained(folder)(
        **transformers.AutoTokenizer.from_pretrained(folder)(word, return_tensors="pt"),
        **transformers.AutoImageProcessor.from_pretrained(folder)(images, return_tensors="pt"),
    )
    assert_close(
        reference.vectors["CLIP", "picture"][:, row], output.text_embeds + output.image_embeds.mean(0)
    )


def test_table_1_names_the_atlases(rows):
    assert set(rows("concepts_table_1", "network", "regions")) == {
        (name, f"atlas {name}") for name in NETWORKS
    }


def test_tables_3_to_11(rows, reference):
    asterisks = []
    for number, (condition, network, models) in enumerate(TABLES, 3):
        table = rows(f"concepts_table_{number}", "layer")
        for model in models:
            pairing = (model, shown(model, condition), condition, network)
            scores, (best_layer, best) = reference.layers(*pairing), reference.best(*pairing)
            cells = []
            for rho, p in scores:
                asterisks.append(difference_p(rho, best) < 0.05 / (len(scores) - 1))
                cells.append(f"{round(rho, 2)} ({round(p, 2)}){'*' if asterisks[-1] else ''}")
            assert [row[model] for row in table.values()] == cells + [None] * (len(table) - len(cells))
            assert [row["layer"] for row in table.values() if model in row["bold"].split(", ")] == [
                best_layer
            ]
    assert any(asterisks)


@pytest.mark.parametrize(
    ("figure", "experiment", "condition"), [(3, *EXPERIMENTS[0]), (4, *EXPERIMENTS[1]), (6, *EXPERIMENTS[2])]
)
def test_figures_of_best_layers(rows, reference, figure, experiment, condition):
    bars = rows(f"concepts_figure_{figure}", "target", "model")
    assert list(bars) == list(product(NETWORKS, MODELS))
    for (network, model), bar in bars.items():
        seen = shown(model, condition, experiment)
        assert (bar["layer"], bar["rho"]) == close(reference.best(model, seen, condition, network))
        assert (bar["input"], model in FAMILIES[bar["family"]]) == (seen, True)
        assert None not in bar.values()


def test_figure_5_regresses_out_the_counterpart(rows, reference):
    bars = rows("concepts_figure_5", "target", "model")
    assert set(bars) == set(product(NETWORKS, COUNTERPARTS))
    for (network, model), bar in bars.items():
        names = (model, COUNTERPARTS[model])
        (own_layer, rho), (other_layer, _) = (
            reference.best(m, "sentence", "sentence", network) for m in names
        )
        own, other = map(reference.rdm, names, ["sentence"] * 2, (own_layer, other_layer))
        line = stats.linregress(other, own)
        partial, p = stats.spearmanr(own - line.slope * other, reference.brains["sentence", network])
        assert (bar["condition"], bar["counterpart"]) == ("sentence", names[1])
        assert (bar["rho"], bar["partial_rho_paper"], bar["partial_p_paper"]) == close((rho, partial, p))
        assert bar["p_paper"] == close(difference_p(rho, partial))
        assert bar["significant_paper"] == (bar["p_paper"] < 0.05 / len(COUNTERPARTS))
        inverse = np.linalg.inv(
            stats.spearmanr([own, reference.brains["sentence", network], other], axis=1)[0]
        )
        spearman = -inverse[0, 1] / np.sqrt(inverse[0, 0] * inverse[1, 1])
        assert (bar["partial_rho"], bar["difference"]) == close((spearman, rho - spearman))
        assert bar["partial_ci_low"] < spearman < bar["partial_ci_high"]


def test_figure_7_sets_the_picture_against_the_word_alone(rows, reference):
    bars = rows("concepts_figure_7", "target", "model")
    assert list(bars) == list(product(NETWORKS, VLMS))
    for (network, model), bar in bars.items():
        seen, read = (reference.best(model, given, "picture", network) for given in ("picture", "word"))
        assert (bar["layer_picture"], bar["rho_picture"], bar["layer_word"], bar["rho_word"]) == close(
            seen + read
        )
        assert (bar["difference"], bar["p_paper"]) == close(
            (seen[1] - read[1], difference_p(seen[1], read[1]))
        )
        assert None not in bar.values()


def test_table_2(rows, reference):
    table = rows("concepts_table_2", "model_a", "model_b")
    assert list(table) == list(combinations(MODELS, 2))
    for (pair, row), network, condition in product(table.items(), NETWORKS, CONDITIONS):
        assert row[f"{network}_{condition}"] == close(reference.compare(*pair, "main", condition, network)[1])


def test_the_papers_verdicts_allow_for_45_pairs_in_each_experiment(rows, reference):
    main = rows("concepts_pair_cells", "condition", "target", "model_a", "model_b")
    words = rows("concepts_word_pairs", "target", "model_a", "model_b")
    tests = {("main", *key): row for key, row in main.items()}
    tests |= {("word only", "picture", *key): row for key, row in words.items()}
    assert len(tests) == len(EXPERIMENTS) * len(NETWORKS) * 45
    for (experiment, condition, network, *pair), row in tests.items():
        difference, p = reference.compare(*pair, experiment, condition, network)
        assert (row["difference"], row["p_paper"]) == close((difference, p))
        assert row["significant_paper"] == (p < 0.05 / 45)
    # The study compares more pairs than the paper does. These tests would turn if those were counted.
    assert any(0.05 / 120 < row["p_paper"] < 0.05 / 45 for row in tests.values())


def test_each_model_against_its_counterpart(rows, reference):
    tests = rows("concepts_counterparts", "experiment", "condition", "target", "model")
    assert set(tests) == {(*run, *rest) for run in EXPERIMENTS for rest in product(NETWORKS, COUNTERPARTS)}
    general = rows("counterpart_comparisons", "condition", "target", "model", "input")
    for (experiment, condition, network, model), row in tests.items():
        difference, p = reference.compare(model, COUNTERPARTS[model], experiment, condition, network)
        for found in (row, general[condition, network, model, shown(model, condition, experiment)]):
            assert (found["difference"], found["p_paper"]) == close((difference, p))
            assert found["counterpart_input"] == shown(COUNTERPARTS[model], condition, experiment)
        assert row["significant_paper"] == (p < 0.05 / 45)


def test_families_by_their_members(rows, reference):
    counts = rows("concepts_families", "experiment", "condition", "target", "family_a", "family_b")
    assert len(counts) == len(EXPERIMENTS) * len(NETWORKS) * 6
    for (*where, first, second), row in counts.items():
        tests = [reference.compare(*pair, *where) for pair in product(FAMILIES[first], FAMILIES[second])]
        signs = [np.sign(difference) for difference, p in tests if p < 0.05 / 45]
        found = [row[column] for column in ("pairs", "higher_paper", "lower_paper", "undecided_paper")]
        assert found == [len(tests), signs.count(1), signs.count(-1), 0]
    assert all(any(row[column] for row in counts.values()) for column in ("higher_paper", "lower_paper"))


def test_families_by_their_means(rows, reference):
    def mean(family, seen, *where):
        members = [model for model in FAMILIES[family] if (model, seen) in reference.vectors]
        return np.mean([reference.best(model, seen, *where)[1] for model in members])

    tests = rows("family_comparisons", "condition", "target", "family_a", "input_a", "family_b", "input_b")
    assert ("picture", "visual", "vl-encoder", "picture", "language", "word") in tests
    assert ("sentence", "visual", "contrastive", "sentence", "generative", "sentence") in tests
    for key, row in tests.items():
        assert row["difference"] == close(mean(*key[2:4], *key[:2]) - mean(*key[4:], *key[:2]))


def test_each_published_number_stands_beside_its_computed_twin(finished, reference):
    found = finished.sql("FROM paper_vs_run WHERE paper = 'concepts'")
    twins = {(row["analysis"], row["subject"], row["statistic"]): row for row in found}
    assert len(twins) == len(found) == 2 * 1110 + 2 * 48 + 270 + 3 * 15
    # Only the layers that the tiny models lack have no twin.
    assert {row["analysis"] for row in found if row["computed"] is None} == {"layers"}
    expected = {
        ("layers", "picture, visual, BERT, layer 2", "rho"): (
            0.08,
            reference.layers("BERT", "word", "picture", "visual")[1][0],
        ),
        ("best layers", "sentence, languageLH, CLIP", "layer"): (
            13,
            reference.best("CLIP", "sentence", "sentence", "languageLH")[0],
        ),
        ("model pairs", "picture, languageRH, ALIGN vs CLIP", "p_paper"): (
            0.976,
            reference.compare("CLIP", "ALIGN", "main", "picture", "languageRH")[1],
        ),
        ("partial", "sentence, visual, LLaVA vs Llama3", "rho"): (
            0.06,
            reference.best("LLaVA", "sentence", "sentence", "visual")[1],
        ),
    }
    for key, (paper, run) in expected.items():
        assert [twins[key][column] for column in ("published", "computed", "difference")] == close(
            [paper, run, run - paper]
        )
    size = f"{len(WORDS)} items, not 180"
    assert [twins[key]["setup_differences"] for key in expected] == [size] * 3 + [
        f"{size}; LLaVA with quantize = none (paper: nf4)"
    ]


def test_the_papers_own_settings_differ_from_the_paper_in_nothing(finished):
    """This study only leaves out the 4-bit weights."""
    rows = finished.sql("FROM concepts_model_departures")
    assert {re.sub(r" \(.*", "", row["departure"]) for row in rows} == {
        f"{model} with quantize = none" for model in ("IDEFICS2", "LLaVA")
    }
