"""What the report, the figures and the plan say of claims on triplets, beside claims on RDMs."""

import numpy as np
import pytest
from matplotlib.text import Text
from scipy.spatial.distance import pdist, squareform

import alignbase
from alignbase.report.findings import findings
from alignbase.report.run import current_runs
from tests.lab import Lab

pytestmark = pytest.mark.xdist_group("claims on triplets")

ITEMS = np.array([f"w{number}" for number in range(24)])
STUDY = """\
name = "both"
inference = { permutations = 19, bootstrap = 99 }
robustness = { distance = ["cosine", "euclidean"], measures = ["spearman", "pearson"] }
models.good.embeddings = "good.npz"
models.poor.embeddings = "poor.npz"
targets = [
    { name = "choices", triplets = "choices.csv", controls = ["poor"] },
    { name = "brain", responses = "sub-*.npz", controls = ["poor"] },
]
contrasts = [
    { name = "T", a = { model = "good", target = "choices" }, b = { model = "poor", target = "choices" } },
    { name = "B", a = { model = "good", target = "brain" }, b = { model = "poor", target = "brain" } },
]
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("claims"))
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(len(ITEMS), 6))
    noises = {"good": [0.2, 0.2, 0.2], "poor": [9, 9]} | {f"sub-{person}": [0.3] for person in range(5)}
    for name, by_layer in noises.items():
        layers = [truth + noise * rng.normal(size=truth.shape) for noise in by_layer]
        np.savez(lab.folder / f"{name}.npz", items=ITEMS, layers=np.squeeze(layers))
    apart = squareform(pdist(truth, "cosine"))
    shown = rng.random((1500, len(ITEMS))).argsort()[:, :3]
    rows = (ITEMS[[head, *sorted(others, key=apart[head].__getitem__)]] for head, *others in shown)
    lab.write("choices.csv", "\n".join(["head,close,far", *map(",".join, rows)]))
    lab.write("study.toml", STUDY)
    lab.run()
    return lab


def test_findings_count_each_contrast_s_own_variants_and_say_whom_it_is_about(lab):
    with lab.warehouse.read() as connection:
        (run,) = current_runs(lab.warehouse, connection, ["both"])
        sentences = list(findings(run))
    assert "Of the contrasts, both variants support “T”." in sentences
    assert "Of the contrasts, all 4 variants support “B”." in sentences
    (on_triplets,) = [text for text in sentences if text.startswith("The contrast “T” holds")]
    assert "with these participants" in on_triplets
    assert "new participants" not in on_triplets


def test_methods_describe_the_controls_and_variants_of_each_kind_of_target(lab):
    text = alignbase.open(lab.warehouse.path).methods("both")
    assert "out of each layer's and the target's" in text
    assert "On triplets, a controlled score is the partial correlation" in text
    assert "by accuracy on triplets were computed again in 2 variants" in text
    assert "by representational similarity analysis were computed again in 4 variants" in text


@pytest.mark.parametrize(
    ("target", "label"), [("choices", "Correlation with choices"), ("brain", "Spearman's ρ")]
)
def test_the_figure_of_controls_names_its_correlation(lab, target, label):
    figure = alignbase.open(lab.warehouse.path).plot("controls", study="both", target=target)
    assert label in [axes.get_ylabel() for axes in figure.axes]


def test_a_plan_takes_triplets_to_grow_in_step_with_their_items(lab):
    shares = dict(lab.sql("SELECT measure, max(pair_share) FROM planning GROUP BY ALL"))
    assert shares["triplets"] == 0
    assert shares["spearman"] > 0


def test_the_figure_of_contrasts_does_not_claim_new_participants_for_triplets(lab):
    figure = alignbase.open(lab.warehouse.path).plot("contrasts", study="both", measure="triplets")
    notes = " ".join(text.get_text() for text in figure.findobj(Text)).replace("\n", " ")
    assert "The p-values are about new items, with these participants." in notes
