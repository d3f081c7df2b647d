import numpy as np
import pytest
from rsatoolbox.inference import boot_noise_ceiling
from rsatoolbox.rdm import RDMs as PeerRDMs

from alignbase.compute.stats import Resampling
from tests.compute.stats.support import PEER_NAMES, RDM_MEASURES, SCORES_ONLY, World, ceiling_of, rdms, scored

pytestmark = pytest.mark.filterwarnings("ignore:Noise ceiling for tau")
TESTED = Resampling(permutations=199, bootstrap=0, seed=0)


def ceiling(target, measure="spearman", resampling=TESTED):
    return ceiling_of(target, measure, resampling).row(0, named=True)


def assert_equals_rsatoolbox(target, measure, values):
    row = ceiling(target, measure, SCORES_ONLY)
    expected = boot_noise_ceiling(PeerRDMs(values), PEER_NAMES[measure])
    assert (row["lower"], row["upper"]) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("measure", RDM_MEASURES)
def test_real_ceilings_equal_rsatoolbox(real, measure):
    assert_equals_rsatoolbox(real[1], measure, real[1].values)


@pytest.mark.parametrize("measure", RDM_MEASURES)
def test_ties_and_holes_equal_rsatoolbox_on_the_shared_pairs(measure):
    target = rdms(World(14).rdms(1, 1, 2, 2).values.round())
    target.values[0, :3] = target.values[2, 50] = np.nan
    assert_equals_rsatoolbox(target, measure, target.values + 0 * target.values.sum(axis=0))


@pytest.mark.parametrize("measure", ["spearman", "pearson", "rho-a", "cosine"])
def test_the_upper_ceiling_bounds_the_mean_of_scores_but_not_the_group_score(measure):
    target = World(20).rdms(1, 2, 2, 3)
    scores = scored(rdms(target.values.mean(axis=0)), target, measure)["scores"]
    assert scores["participant_mean"][0] <= ceiling(target, measure)["upper"] < scores["score"][0]


@pytest.mark.parametrize("holes", [0, 40])
def test_a_target_without_shared_signal_is_flagged(holes):
    alike, strangers = World(20).rdms(*[1] * 6), rdms(*(World(20, seed).rdms(1).values for seed in range(6)))
    alike.values[0, :holes] = strangers.values[0, :holes] = np.nan
    assert (ceiling(alike)["p"], ceiling(alike)["reliable"]) == (1 / 200, True)
    assert ceiling(strangers)["reliable"] is False


def test_few_permutations_do_not_make_a_clear_signal_unreliable():
    assert ceiling(World(20).rdms(*[1] * 6), resampling=Resampling(9, 0, 0))["reliable"] is True


def test_one_usable_participant_has_no_ceiling():
    row = ceiling(rdms(World(10).rdms(1).values, np.ones(45)))
    assert row == {"n_participants": 1}
