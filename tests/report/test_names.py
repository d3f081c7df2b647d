import numpy as np
import pytest

from alignbase.report.names import isolated, short_names


def test_only_a_name_with_right_to_left_letters_is_isolated():
    assert [isolated(name) for name in ("cosy 2", "Модель", "椅子")] == ["cosy 2", "Модель", "椅子"]
    for name in ("חדש", "حديث", "a\N{RIGHT-TO-LEFT OVERRIDE}b"):
        assert isolated(name) == f"\u2068{name}\u2069"


def test_a_long_name_keeps_the_words_that_tell_it_from_others():
    pattern = "living_room_collection_{}_armchair_with_footrest_{}"
    names = [pattern.format(wood, number) for wood in ("oak", "elm") for number in (1, 12)]
    assert short_names([*names, "living_room_collection"]) == [
        "living_room_collection_oak_…1",
        "living_room_collection_oak_…12",
        "living_room_collection_elm_…1",
        "living_room_collection_elm_…12",
        "living_room_collection",
    ]
    assert short_names(names[:2]) == ["living_…1", "living_…12"]
    assert short_names([]) == []


@pytest.mark.parametrize("seed", range(5))
def test_short_names_are_as_distinct_as_the_names(seed):
    rng, parts = np.random.default_rng(seed), ["a", "b", "_", "/", " ", "a_long_part_that_many_share_"]
    names = list({"".join(rng.choice(parts, rng.integers(1, 8))) for _ in range(500)})
    short = short_names(names)
    assert len(set(short)) == len(names) and short != names
