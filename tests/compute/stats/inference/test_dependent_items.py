"""Draws and permutations of items that depend on each other, against brute force."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

from alignbase.compute import stats
from alignbase.compute.stats.rsa.similarity import PEARSON, SPEARMAN
from alignbase.labelled.arrays import RDMs
from alignbase.labelled.dependence import Confounds, Dependence, merged, stretches
from alignbase.labelled.triplets import Triplets

EQUAL = np.arange(36) % 12
UNEQUAL = np.repeat(np.arange(12), [1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5])


def grouped(groups, people=1, large_from=500, **keys):
    rng = np.random.default_rng(0)
    items = list(map(str, range(len(groups))))
    signal = rng.normal(size=(len(groups), 6))
    model, target = (
        RDMs(
            items,
            list(map(str, range(count))),
            np.array([pdist(signal + rng.normal(size=signal.shape)) for _ in range(count)]),
        )
        for count in (2, people)
    )
    dependence = Dependence(tuple(groups.tolist()), **keys)
    design = stats.Design.of(
        target, stats.Resampling(30, 200, 0, large_from=large_from), dependence=dependence
    )
    return model, target.with_values(dependence.adjusted(target.values)), design


@pytest.mark.parametrize("groups", [EQUAL, UNEQUAL])
def test_a_draw_is_the_score_on_the_drawn_groups(groups):
    model, target, design = grouped(groups)
    (scores,) = stats.score_rdms(SPEARMAN, [model], target, design)
    for draw, counts in enumerate(design.unit_counts[:5].astype(int)):
        drawn = np.repeat(np.arange(len(groups)), counts[groups])
        first, second = np.nonzero(np.triu(groups[drawn, None] != groups[drawn]))
        sides = (rdms.square(0)[drawn[first], drawn[second]] for rdms in (model, target))
        assert scores.draws["items"][draw, 0] == pytest.approx(spearmanr(*sides).statistic, abs=1e-5)


def test_a_permuted_score_is_that_of_the_swapped_groups():
    model, target, design = grouped(EQUAL)
    (scores,) = stats.score_rdms(SPEARMAN, [model], target, design)
    for order, found in zip(design.permutations(), scores.permuted.scores[:, 0], strict=True):
        assert sorted(order) == list(range(36))
        assert len(set(zip(EQUAL, EQUAL[order], strict=True))) == 12
        moved = squareform(target.square(0)[np.ix_(order, order)], checks=False)
        assert found == pytest.approx(
            spearmanr(model.values[0], moved, nan_policy="omit").statistic, abs=1e-5
        )


def test_unequal_groups_trade_places_whole_and_with_those_of_about_their_size():
    orders = grouped(UNEQUAL)[2].permutations()
    for order in orders:
        moves = set(zip(UNEQUAL, UNEQUAL[order], strict=True))
        assert len(moves) == len({source for _, source in moves}) == 12
    assert len(np.unique(orders, axis=0)) == len(orders)
    groups = np.repeat(np.arange(16), np.repeat([1, 2, 9, 10], 4))
    is_large = groups >= 8
    assert (is_large[grouped(groups)[2].permutations()] == is_large).all()


@pytest.mark.parametrize("similarity", [SPEARMAN, PEARSON])
def test_large_sample_methods_with_groups_agree_with_resampling(similarity):
    groups = np.repeat(np.arange(40), [3, 5] * 20)
    found = []
    for large_from in (500, 100):
        model, target, design = grouped(groups, people=4, large_from=large_from)
        (scores,) = stats.score_rdms(similarity, [model], target, design)
        found.append((scores, stats.noise_ceiling(similarity, target, design)))
    (resampled, ceiling), (large, large_ceiling) = found
    assert large.is_large_sample and not resampled.is_large_sample
    assert large.values == pytest.approx(resampled.values, abs=1e-6)
    assert large.n_pairs.tolist() == resampled.n_pairs.tolist()
    assert large.permuted.scores == pytest.approx(resampled.permuted.scores, abs=1e-5)
    assert np.corrcoef(large.draws["items"][:, 0], resampled.draws["items"][:, 0])[0, 1] > 0.95
    assert large.draws["items"].std(axis=0) == pytest.approx(resampled.draws["items"].std(axis=0), rel=0.1)
    assert large_ceiling["lower", "upper"].row(0) == pytest.approx(ceiling["lower", "upper"].row(0), abs=1e-6)


def design_under(dependence, size=30):
    target = RDMs(list(map(str, range(size))), ["1"], pdist(np.arange(size)[:, None])[None])
    return stats.Design.of(target, stats.Resampling(200, 20, 0), dependence=dependence)


def test_items_stay_in_their_stratum_and_unpaired_ones_in_their_place():
    strata = np.arange(30) % 3
    among = np.arange(30) > 3
    orders = design_under(Dependence(strata=tuple(strata.tolist()))).permutations(among)
    assert (strata[orders] == strata).all()
    assert (orders[:, :4] == np.arange(4)).all()
    assert (np.sort(orders) == np.arange(30)).all()
    assert len(np.unique(orders[:, 10])) == 9


def test_items_in_order_keep_their_neighbours_and_are_drawn_in_stretches():
    places = np.random.default_rng(0).permutation(40)
    design = design_under(Dependence(order=tuple(places.tolist())), 40)
    in_time = np.argsort(places)
    steps = np.diff(places[design.permutations()[:, in_time]]) % 40
    assert set(map(tuple, steps)) == {(1,) * 39, (39,) * 39}
    counts = design.item_counts[:, in_time]
    assert (counts[:, ::2] == counts[:, 1::2]).all()
    assert design.scheme.n_items == 20


def test_a_design_is_the_same_after_the_store():
    order = tuple(range(30))
    design = design_under(
        Dependence(tuple(item // 2 for item in order), order=order, held=Confounds(order=order))
    )
    again = stats.Design.from_json(design.to_json())
    assert again == design
    assert (again.item_counts == design.item_counts).all()


def test_two_targets_draw_the_groups_that_they_share_alike():
    names = [f"passage {item // 3}" for item in range(36)]
    designs = []
    for items in (range(0, 30), range(7, 36)):
        target = RDMs(list(map(str, items)), ["1"], pdist(np.array(items)[:, None])[None])
        groups = tuple(item // 3 - items[0] // 3 for item in items)
        own = [names[item] for item in items]
        designs.append(stats.Design.of(target, stats.Resampling(0, 20, 0), None, Dependence(groups), own))
    first, second = stats.paired_designs(designs, [["1"], ["1"]])
    assert (first.item_counts[:, 7:] == second.item_counts[:, :23]).all()


def test_a_list_of_pairs_within_groups_keeps_them():
    groups = np.arange(48) // 6
    model, target, design = grouped(groups, compares_within=True)
    (scores,) = stats.score_rdms(SPEARMAN, [model], target, design)
    is_within = pdist(groups[:, None]) == 0
    assert scores.values[0] == pytest.approx(
        spearmanr(model.values[0, is_within], target.values[0, is_within]).statistic
    )
    assert (groups[design.permutations()] == groups).all()
    order = design.permutations()[1]
    moved = squareform(model.square(0)[np.ix_(order, order)])
    expected = spearmanr(moved[is_within], target.values[0, is_within]).statistic
    assert scores.permuted.scores[1, 0] == pytest.approx(expected, abs=1e-5)


def test_triplets_with_one_pair_from_a_group_are_left_out():
    triplets = Triplets(tuple("abcde"), np.array([[0, 1, 2], [0, 1, 3], [3, 0, 2], [0, 3, 4]]), "reference")
    assert triplets.without_mixed(np.array([0, 0, 0, 1, 2])).members.tolist() == [[0, 1, 2], [0, 3, 4]]


def test_groupings_are_joined_through_each_other_and_stretches_keep_groups_whole():
    assert merged([np.array([0, 0, 1, 2, 3]), np.array([0, 1, 1, 2, 0])]).tolist() == [0, 0, 0, 1, 0]
    assert stretches(np.array([5, 4, 3, 2, 1, 0]), np.array([0, 1, 1, 2, 3, 3]), 2).tolist() == [
        1,
        1,
        1,
        0,
        0,
        0,
    ]
