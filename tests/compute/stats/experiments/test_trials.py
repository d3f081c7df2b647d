"""What tables of trials are taken to show."""

import numpy as np
import pytest
import xarray as xr
from scipy.spatial.distance import pdist

from alignbase.compute import stats
from alignbase.compute.stats.experiments.rows import first_order
from alignbase.errors import InputError
from alignbase.labelled.copies import find_copies


def experiment(*people, seed=0):
    """Each participant is a list of runs, each of which lists its items. Responses are white noise."""
    rng = np.random.default_rng(seed)
    arrays = []
    for runs in people:
        items = [f"i{item:03}" for run in runs for item in run]
        labels = [str(number) for number, run in enumerate(runs) for _ in run]
        coords = {"item": ("trial", items), "run": ("trial", labels)}
        arrays.append(xr.DataArray(rng.normal(size=(len(items), 20)), coords, ("trial", "channel")))
    return stats.Experiment.of(list(map(stats.Rows.of_responses, arrays)))


def choice(made):
    return stats.choose(stats.Evidence(made.items, made))


def dealt(rng, items, repeats, size):
    """Shuffle all items anew for each repeat, and cut them into runs."""
    return [run for _ in range(repeats) for run in rng.permutation(items).reshape(-1, size)]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "make",
    [
        lambda rng: [dealt(rng, 48, 3, 12)],
        lambda rng: [dealt(rng, 48, 3, 12)] * 4,
        lambda rng: [dealt(rng, 48, 1, 12) for _ in range(2)],
        lambda rng: [dealt(rng, 48, 1, 12) for _ in range(8)],
        lambda rng: [[*dealt(rng, 40, 5, 40), rng.permutation(40)[:25]]],
        lambda rng: [[np.arange(30)] * 6],
    ],
    ids=["random runs", "one table for all", "two lists", "eight lists", "a run cut short", "sorted betas"],
)
def test_shuffled_or_sorted_trials_bias_nothing(make, seed):
    made = experiment(*make(np.random.default_rng(seed)), seed=seed)
    assert made.biases(None) == []
    assert not choice(made).confounds


def test_sets_with_runs_of_their_own_are_found_despite_lost_trials_and_other_run_numbers():
    rng = np.random.default_rng(0)

    def person():
        runs = [rng.permutation(12) + 12 * own for own in rng.permutation(np.arange(16) % 4)]
        return [run[: 11 + (number % 2)] for number, run in enumerate(runs)]

    assert experiment(person(), person(), person()).run_sets.tolist() == (np.arange(48) // 12).tolist()


def test_items_that_are_in_every_run_are_a_set_beside_the_others():
    rng = np.random.default_rng(0)
    runs = [rng.permutation([*range(10 * own, 10 * own + 10), *range(30, 36)]) for own in [0, 1, 2] * 3]
    assert experiment(runs).run_sets.tolist() == np.minimum(np.arange(36) // 10, 3).tolist()


def test_one_list_cannot_show_that_it_was_shuffled_and_short_runs_become_groups():
    long, short = (choice(experiment(list(np.arange(48).reshape(-1, size)))) for size in (12, 3))
    assert (long.dependence.held.names, long.dependence.groups) == (["the runs"], ())
    assert (short.dependence.held.names, max(short.dependence.groups)) == ([], 15)
    assert experiment([[item] for item in range(20)]).run_sets is None


def test_one_list_is_still_one_with_a_few_items_that_are_in_every_run():
    runs = [[*range(12 * own, 12 * own + 12), 48, 49, 50, 51] for own in range(4)]
    assert experiment(runs).run_sets.tolist() == (np.arange(52) // 12).tolist()


@pytest.mark.parametrize("n_people", [2, 3, 4, 8])
def test_sessions_are_held_constant_however_their_items_were_dealt_to_their_runs(n_people):
    rng = np.random.default_rng(0)
    sessions = np.arange(48) // 24
    people = [
        [run for own in (0, 1) for run in dealt(rng, np.flatnonzero(sessions == own), 1, 12)]
        for _ in range(n_people)
    ]
    held = choice(experiment(*people)).dependence.held.run_sets
    assert len(set(zip(held, sessions, strict=True))) == len(set(held))


def test_one_odd_participant_does_not_hide_the_runs_and_the_order_of_the_others():
    listed = list(np.arange(48).reshape(4, 12))
    made = experiment(dealt(np.random.default_rng(0), 48, 1, 12), listed, listed, listed)
    assert made.run_sets.tolist() == (np.arange(48) // 12).tolist()
    assert made.order.tolist() == list(range(48))


def test_the_order_is_that_of_most_participants_and_not_of_the_first():
    rng = np.random.default_rng(0)
    people = [[np.arange(30)] * n_runs for n_runs in (3, 4, 5)]
    assert experiment(dealt(rng, 30, 4, 30), *people).order.tolist() == list(range(30))


def test_a_few_items_with_far_fewer_trials_are_permuted_by_themselves():
    rng = np.random.default_rng(0)
    counts = np.where(np.arange(80) < 3, 2, 6)
    dependence = choice(experiment([rng.permutation(np.repeat(np.arange(80), counts))])).dependence
    assert (dependence.held.names, dependence.strata) == ([], (0,) * 3 + (1,) * 77)


def test_numbers_of_trials_are_judged_on_the_items_that_are_scored():
    rng = np.random.default_rng(0)
    made = experiment([rng.permutation(np.repeat(np.arange(200), np.where(np.arange(200) < 8, 2, 6)))])
    assert made.biases(None) == []
    assert stats.choose(stats.Evidence(made.items[:16], made)).confounds.names == ["the number of trials"]


def test_a_few_items_with_all_different_counts_cannot_hold_them_constant():
    made = experiment([np.repeat(np.arange(5), [2, 4, 8, 16, 32])])
    with pytest.raises(InputError, match="leaves too little"):
        choice(made)


def test_an_item_that_the_first_run_lost_stands_where_a_later_run_has_it():
    items = np.array([0, 1, 3, 4, 0, 1, 2, 3, 4, 5, 6])
    assert first_order(items, np.repeat([0, 1, 2], [4, 5, 2])).tolist() == [0, 1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    "features",
    [
        lambda rng: rng.normal(size=(60, 20)),
        lambda rng: np.eye(30)[np.arange(60) // 2],
        lambda rng: rng.integers(2, size=(60, 8)),
        lambda rng: rng.normal(size=(60, 1)).round(1),
        lambda rng: rng.normal(size=(6, 50))[np.arange(60) // 10],
    ],
    ids=["distinct", "pairs of one category", "yes or no", "one rating", "a vector for each category"],
)
def test_items_that_merely_share_their_facts_are_no_copies(features):
    assert (find_copies([pdist(features(np.random.default_rng(0)))], 60) == np.arange(60)).all()


def test_copies_must_be_so_in_every_layer():
    first, second = np.random.default_rng(0).normal(size=(2, 60, 20))
    first[[7, 9, 20]] = first[[3, 3, 11]]
    second[[7, 9]] = second[3]
    originals = find_copies(map(pdist, (np.ones((60, 2)), first, second)), 60)
    assert {item: own for item, own in enumerate(originals) if item != own} == {7: 3, 9: 3}


@pytest.mark.parametrize("distance", ["cosine", "euclidean"])
@pytest.mark.parametrize("n_features", [6, 10])
def test_exact_copies_are_found_in_few_dimensions_too(n_features, distance):
    vectors = np.tile(np.random.default_rng(0).normal(size=(30, n_features)), (2, 1))
    assert find_copies([pdist(vectors, distance).clip(0)], 60).tolist() == [*range(30)] * 2


def test_one_participant_s_nested_runs_count_among_many_who_have_none():
    rng = np.random.default_rng(0)
    nested = dealt(rng, np.arange(20), 3, 20) + dealt(rng, np.arange(20, 40), 3, 20)
    made = experiment(nested, *(dealt(rng, 40, 3, 40) for _ in range(9)))
    assert choice(made).confounds.run_sets == (0,) * 20 + (1,) * 20


def test_a_few_participants_unequal_counts_are_not_averaged_away():
    rng = np.random.default_rng(0)
    counts = [[8] * 40] * 9 + [[4] * 20 + [12] * 20] * 3
    made = experiment(*([rng.permutation(np.repeat(np.arange(40), own))] for own in counts))
    assert choice(made).confounds.count_levels == (0,) * 20 + (1,) * 20


def test_two_groups_are_too_few():
    with pytest.raises(InputError, match=r"2 groups.*Name smaller `groups`"):
        stats.choose(stats.Evidence(tuple("abcdef"), groups=[0, 0, 0, 1, 1, 1]))
