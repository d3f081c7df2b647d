import numpy as np
import pytest

from alignbase.figures import layers
from alignbase.report.findings import findings
from alignbase.report.methods import methods
from alignbase.report.run import current_runs
from tests.figures.test_figures import cut_off
from tests.lab import Lab
from tests.report.reading import panels, words
from tests.report.test_planted import assert_all_is_counted_and_shown

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
CHARTS = {
    "photos": ["reweighting", "layer-weights", "decoding-layers", "confusions", "participant-layers"],
    "EEG": ["time-generalization", "participant-courses"],
}


@pytest.mark.parametrize(("name", "target"), [(name, target) for target in CHARTS for name in CHARTS[target]])
@pytest.mark.slow
def test_nothing_is_cut_off(results, name, target):
    assert cut_off(results.plot(name, target=target)) == []


def test_reweighting_and_the_mixture_are_told_apart(results):
    text = words(results.plot("reweighting", target="photos"))
    assert text.count("Reweighted features") == text.count("A mixture of layers") == 1


def test_planning_names_each_measure(results):
    text = words(results.plot("planning", target="photos"))
    assert "By Spearman's ρ" in text and "By Pearson's r" in text


def test_marks_stand_at_the_views_numbers(results):
    pairing = {"model": "deep", "target": "photos"}
    (panel,) = panels(results.plot("decoding-layers", **pairing))
    assert set(panel.points()) == set(results.query("decoding-scores", **pairing)["layer", "accuracy"].rows())
    (panel,) = panels(results.plot("layer-weights", **pairing))
    assert [bar.get_height() for bar in panel.bars()] == results.query("layer-weights", **pairing)[
        "weight"
    ].to_list()
    asked = {"model": "deep", "measure": "encoding"}
    (mesh,) = results.plot("time-generalization", **asked).axes[0].collections[:1]
    cells = results.query("time-generalization", **asked).filter("is_best")
    np.testing.assert_allclose(mesh.get_array().ravel(), cells["score"])


@pytest.mark.slow
def test_the_report_tells_and_shows_every_significant_fit(fitted):
    with fitted.warehouse.read() as connection:
        (run,) = current_runs(fitted.warehouse, connection, ["fits"])
        assert {"fitted_rsa_scores", "time_generalization"} <= assert_all_is_counted_and_shown(run)
        text = " ".join([*findings(run), methods(run)])
    expected = [
        "From photos, trained on drawings, the balanced accuracy for the 3 classes of Kind is",
        "On photos, trained on drawings, by the identification accuracy",
        "On photos, by Pearson",
        "without reweighting (a significant gain",
        "trained at 0.2 s and tested at 0.2 s",
        "Kind (the stimulus variable kind)",
        "held out in 5 random folds, dealt 5 times",
    ]
    assert [own for own in expected if own not in text] == []


def test_decoding_across_runs_claims_nothing_of_new_items(tmp_path):
    lab = Lab(tmp_path)
    random = np.random.default_rng(0)
    patterns = random.normal(size=(12, 20))  # one for each item, and none for its kind
    for person in range(3):
        lab.save(f"sub-{person}.npy", np.tile(patterns, (6, 1)) + random.normal(size=(72, 20)) / 2)
    lab.write("trials.csv", "item,run\n" + "".join(f"thing{n % 12},{n // 12}\n" for n in range(72)))
    lab.write("facts.csv", "item,kind\n" + "".join(f"thing{n},{'abc'[n % 3]}\n" for n in range(12)))
    lab.write(
        "study.toml",
        'name = "runs"\n[items]\nfile = "facts.csv"\n[models.Kind]\ncolumns = "kind"\n'
        '[decoding]\nacross = "runs"\n'
        '[[targets]]\nname = "VT"\nresponses = "sub-*.npy"\ntrials = "trials.csv"\nserial = false\n'
        "[inference]\npermutations = 19\nbootstrap = 100\n",
    )
    lab.run()
    with lab.warehouse.read() as connection:
        scope, *others = findings(*current_runs(lab.warehouse, connection, ["runs"]))
    assert "say nothing of new items" in scope
    assert any(
        "From VT, in held-out runs of the same items, the balanced accuracy" in text for text in others
    )


def test_layers_can_be_drawn_under_their_ceiling(results):
    asked = {"model": "deep", "target": "photos"}
    (panel,) = panels(results.plot("layers", ceiling=True, **asked))
    means = results.query("measure-scores", measure="spearman", **asked)
    assert set(panel.points()) == set(means["layer", "participant_mean"].rows())
    (band,) = (patch for patch in panel.axes.patches if patch.get_label() == "Noise ceiling")
    ceiling = results.query("ceilings", target="photos", measure="spearman").row(0, named=True)
    assert (band.get_y(), band.get_y() + band.get_height()) == pytest.approx(
        (ceiling["lower"], ceiling["upper"])
    )


def test_intervals_can_be_drawn_for_any_number_of_curves(results, monkeypatch):
    monkeypatch.setattr(layers, "MAX_BANDS", 0)
    without, asked = (results.plot("layers", target="photos", intervals=own).axes[0] for own in (False, True))
    assert (len(without.collections), len(asked.collections)) == (0, 1)
