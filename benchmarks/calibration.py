"""How often each test rejects at 0.05, in made-up studies where the truth is known.

    python benchmarks/calibration.py [SCENARIO ...] [--studies 1000] [--measure M] [--data DIR]

Each study draws new items, participants and models. The exit status is 1 if p, p_items or p_participants
rejects a true null in more than 7% of studies, or if a good model beats a fair one in under 55%. A method in
brackets tests another null, which is false there.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from alignbase.compute import stats
from alignbase.labelled.items import LARGE_FROM
from alignbase.measures import optional_measures

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks.simulation import (
    claims,
    designs,
    encoding,
    fitted,
    judgements,
    large_samples,
    missing_pairs,
    people,
    raters,
    recordings,
    scores,
    sparse_claims,
    stories,
    surfaces,
    triplet_claims,
    unique_variance,
)
from benchmarks.simulation.study import Outcomes, Study

ALPHA, LIMIT, LEAST_POWER = 0.05, 0.07, 0.55
CHECKED = ("default", "items", "participants")
Scenario = Callable[[Study], Outcomes]

NULLS = (
    *(scores.no_effect, scores.equally_good, scores.equal_peaks, scores.participants_differ),
    *(scores.equal_on_these_items, scores.through_counterpart, scores.partial_coverage, scores.missing_pairs),
    *(claims.equal_targets, claims.nothing_beyond_controls, claims.part_coverage),
    *(encoding.encoding_no_effect, encoding.encoding_fixed_split, encoding.encoding_related_items),
    *(encoding.encoding_equally_good, encoding.encoding_coverage),
    *(
        judgements.few_triplets,
        judgements.many_triplets,
        judgements.triplets_with_hubs,
        judgements.rated_axes,
    ),
    *(triplet_claims.few_triplets_with_controls, triplet_claims.many_triplets_with_controls),
    *(triplet_claims.few_triplet_contrasts, triplet_claims.many_triplet_contrasts),
)
POWERS = (scores.power, claims.power_of_claims, claims.planned_power, encoding.encoding_power)
POWERS += (recordings.searchlight_power, recordings.time_power)
POWERS += (judgements.sparse_power, judgements.triplet_power, judgements.rated_axes_power)
POWERS += (triplet_claims.triplet_claims_power, sparse_claims.sparse_claims_power)
PAIR_LIST = {"n_items": 100, "n_participants": 1}
WORDS = {"n_items": 200, "n_participants": 1}
SMALL = {"n_items": 24, "n_participants": 6}
LARGE = {"n_items": LARGE_FROM, "n_participants": 8}
POWERS += (large_samples.large_power,)
OTHER_SIZES = {
    "large_no_effect": (large_samples.large_no_effect, LARGE),
    "large_categories": (large_samples.large_categories, LARGE),
    "large_equally_good": (large_samples.large_equally_good, LARGE),
    "large_participants_differ": (large_samples.large_participants_differ, LARGE),
    "large_3_participants_differ": (large_samples.large_participants_differ, LARGE | {"n_participants": 3}),
    "large_power": (large_samples.large_power, LARGE),
    "5_participants": (scores.deep_against_flat, {"n_participants": 5}),
    "5_participants_differ": (scores.participants_differ, {"n_participants": 5}),
    "crossnobis_no_signal": (recordings.crossnobis_no_signal, {}),
    "searchlight_no_effect": (recordings.searchlight_no_effect, SMALL),
    "searchlight_one_participant": (recordings.searchlight_no_effect, SMALL | {"n_participants": 1}),
    "time_no_effect": (recordings.time_no_effect, SMALL),
    "close_controls": (recordings.close_controls, SMALL),
    "sparse_pairs": (judgements.sparse_pairs, WORDS),
    "sparse_pairs_by_participant": (judgements.sparse_pairs, {"n_items": 100, "n_participants": 8}),
    "sparse_pairs_with_hubs": (judgements.sparse_pairs_with_hubs, {"n_items": 60, "n_participants": 1}),
    "chosen_pairs": (judgements.chosen_pairs, WORDS),
    "sparse_power": (judgements.sparse_power, WORDS),
    "sparse_contrasts": (sparse_claims.sparse_contrasts, PAIR_LIST),
    "sparse_contrasts_by_participant": (sparse_claims.sparse_contrasts, {"n_items": 60, "n_participants": 8}),
    "sparse_controls": (sparse_claims.sparse_controls, PAIR_LIST),
    "sparse_controls_by_participant": (sparse_claims.sparse_controls, {"n_items": 60, "n_participants": 8}),
    "sparse_claims_power": (sparse_claims.sparse_claims_power, PAIR_LIST),
    "180_items": (scores.deep_against_flat, {"n_items": 180}),
    "encoding_one_participant": (encoding.encoding_no_effect, {"n_items": 180, "n_participants": 1}),
    "encoding_power_one_participant": (encoding.encoding_power, {"n_items": 180, "n_participants": 1}),
}
NULLS += raters.NULLS
POWERS += raters.POWERS + missing_pairs.POWERS
OTHER_SIZES |= missing_pairs.SIZED
OTHER_SIZES |= people.SCENARIOS
POWERS += people.POWERS
SIZED_POWERS = surfaces.POWERS | fitted.POWERS | unique_variance.POWERS
OTHER_SIZES |= surfaces.NULLS | fitted.NULLS | unique_variance.NULLS | SIZED_POWERS


def rejection_rates(
    scenario: Scenario,
    studies: int,
    n_items: int = 40,
    n_participants: int = 12,
    measure: str = "spearman",
    draws: int = 199,
) -> dict[str, dict[str, float]]:
    """The share of studies in which each method of each test rejects, and the "mean" of its score."""
    rejected: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(studies):
        resampling = stats.Resampling(draws, draws, seed)
        study = Study(np.random.default_rng(seed), n_items, n_participants, measure, resampling)
        for test, method, p in scenario(study):
            if p is not None:
                rejected[test][method].append(p if method == "mean" else p <= ALPHA)
    return {test: {method: np.mean(each) for method, each in by.items()} for test, by in rejected.items()}


def main() -> int:
    scenarios = {each.__name__: (each, {}) for each in (*NULLS, *POWERS)} | OTHER_SIZES
    powers = designs.POWERS | stories.POWERS
    scenarios |= {name: (scenario, {}) for name, scenario in (designs.NULLS | stories.NULLS | powers).items()}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "scenarios", nargs="*", help=f"{', '.join(scenarios)}, or with --data shuffled_fmri and alice_*"
    )
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--items", type=int, default=40)
    parser.add_argument("--participants", type=int, default=12)
    parser.add_argument("--measure", default="spearman", choices=list(optional_measures()))
    parser.add_argument("--data", type=Path, help="a folder that holds pereira/ and alice/")
    options = parser.parse_args()
    if options.data:
        scenarios["shuffled_fmri"] = scores.shuffled_fmri(options.data), {}
        alice_nulls, alice_powers = stories.on_alice(options.data)
        powers |= alice_powers
        scenarios |= {name: (scenario, {}) for name, scenario in (alice_nulls | alice_powers).items()}
    if unknown := set(options.scenarios) - set(scenarios):
        parser.error(f"unknown scenario {unknown.pop()!r}; choose from {', '.join(scenarios)}")
    failed = False
    for name in options.scenarios or scenarios:
        scenario, size = scenarios[name]
        size = {"n_items": options.items, "n_participants": options.participants} | size
        print(f"{name}: {options.measure}, {options.studies:,} studies")
        for test, by in rejection_rates(scenario, options.studies, measure=options.measure, **size).items():
            shown = (f"{method} {x:{'.4f' if method == 'mean' else '6.1%'}}" for method, x in by.items())
            print(f"  {test:50}", "  ".join(shown), flush=True)
            is_null = scenario not in POWERS and name not in (*powers, *SIZED_POWERS)
            failed |= is_null and any(by.get(method, 0) > LIMIT for method in CHECKED)
            failed |= test == "good against fair, 12 each" and by["default"] < LEAST_POWER
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
