import numpy as np
import pytest
from scipy.io import loadmat
from scipy.spatial.distance import pdist, squareform

from tests.compute.stats.support import rdms


def _condensed(squares):
    return rdms(*(squareform(square, checks=False) for square in squares))


@pytest.fixture(scope="session")
def concepts(real_data):
    """GloVe, GloVe rounded into many ties, and one participant's language network; 16 visual networks."""
    language, visual = (
        _condensed(map(np.load, sorted(real_data.glob(f"pereira/{network}/*.npy"))))
        for network in ("languageLH", "visual")
    )
    glove = pdist(np.loadtxt(real_data / "pereira/vectors_180concepts.GV42B300.txt"), "cosine")
    return rdms(glove, glove.round(1), language.values[0]), visual


@pytest.fixture(scope="session")
def images(real_data):
    """Two 0/1 category models and monkey IT; the IT of 15 participants."""
    models = loadmat(real_data / "images92/92_modelRDMs.mat", squeeze_me=True)["Models"]
    with np.load(real_data / "images92/fmri_IT_RDMs.npz") as archive:
        return _condensed(model["RDM"] for model in models[:3]), _condensed(archive["Net_RDM"])


@pytest.fixture(params=["concepts", "images"])
def real(request):
    return request.getfixturevalue(request.param)
