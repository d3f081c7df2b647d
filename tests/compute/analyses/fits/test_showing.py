import numpy as np
import pytest

from tests.figures.test_figures import cut_off
from tests.report.reading import panels

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
CHARTS = {
    "photos": ["reweighting", "layer-weights", "decoding-layers", "confusions", "participant-layers"],
    "EEG": ["time-generalization", "participant-courses"],
}


@pytest.mark.parametrize(("name", "target"), [(name, target) for target in CHARTS for name in CHARTS[target]])
def test_nothing_is_cut_off(results, name, target):
    assert cut_off(results.plot(name, target=target)) == []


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
