"""A contrast of two models equals their comparison, under every measure and design."""

from dataclasses import replace

import pytest

from alignbase.compute import stats
from alignbase.compute.stats.encoding.layers import fit_layers
from alignbase.labelled.folds import make_folds
from alignbase.measures import declared_measures
from tests.compute.stats.support import World, options_of, random_triplets, thinned

N_ITEMS = 24
GROUPS = [item // 2 for item in range(N_ITEMS)]
SPLIT = ["train"] * 14 + ["test"] * 10
FOLDS = {
    "folds": {"folds": 3},
    "groups": {"folds": 3, "groups": GROUPS},
    "split": {"split": SPLIT},
    "split groups": {"split": SPLIT, "groups": GROUPS},
}
ALWAYS_THERE = {"difference", "adjusted_difference", "se", "p", "ci_low", "ci_high", "resolvable"}


def layouts(measure):
    if measure.fitted_by == "decoding" or measure.name == "identification":
        return ["groups"]
    if measure.fitted_by:
        return list(FOLDS)
    if measure.target == "triplets":
        return ["reference", "odd-one-out"]
    if measure.target == "embeddings":
        return ["complete"]
    return ["complete", "sparse", "large"] if measure.has_large_sample_methods else ["complete", "sparse"]


CASES = [
    (name, layout, n_participants, over)
    for name, measure in declared_measures().items()
    for layout in layouts(measure)
    for n_participants in ((1,) if measure.target == "triplets" else (1, 4))
    for over in ("items", "participants", "both")
]


def made_up(measure, layout, n_participants, seed):
    """Two models of random depths and qualities as the measure takes them, a target, and any folds."""
    world = World(N_ITEMS, seed)
    noises = [world.rng.uniform(0.5, 2, world.rng.integers(1, 5)) for _ in range(2)]
    make = world.rdms if measure.model == "rdms" else world.embeddings
    models = [make(*by_layer) for by_layer in noises]
    if measure.target == "triplets":
        return models, random_triplets(N_ITEMS, 300, layout, seed), None
    target = (world.rdms if measure.target == "rdms" else world.embeddings)(*[1] * n_participants)
    if layout == "sparse":
        target = thinned(target, world.rng.random(target.values.shape[1]) < 0.3)
    if not measure.fitted_by:
        return models, target, None
    fitting = stats.Fitting(make_folds(target.items, **FOLDS[layout], seed=seed), distance="cosine")
    if measure.name == "classification":
        tasks = [
            stats.class_tasks((world.signal[:, n] > 0).astype(int), target, fitting.folds) for n in (0, 1)
        ]
    else:
        tasks = [stats.vector_tasks(stats.band(model), target, fitting.folds) for model in models]
    if measure.fitted_by == "decoding":
        outputs = [stats.decode(own, stats.DecoderSettings(), fitting.folds, N_ITEMS)[0] for own in tasks]
    else:
        field = {"encoding": "r", "encoding-rsa": "rsa"}.get(measure.name, measure.name)
        outputs = [getattr(fit_layers(stats.band(model), target.values, fitting), field) for model in models]
    return [output.to_frame() for output in outputs], target, fitting.folds


@pytest.mark.parametrize(("name", "layout", "n_participants", "over"), CASES)
def test_a_contrast_of_two_models_equals_their_comparison(name, layout, n_participants, over):
    measure = declared_measures()[name]
    seed = CASES.index((name, layout, n_participants, over))
    models, target, folds = made_up(measure, layout, n_participants, seed)
    # There are enough draws for `pair_share`.
    resampling = stats.Resampling(9, N_ITEMS + 50, seed, over)
    if layout == "large":
        resampling = replace(resampling, large_from=N_ITEMS)
    design = measure.design_for(stats.Design.of(target, resampling, folds))
    a, b = measure.score(models, target, design, **options_of(measure))
    assert a.is_large_sample == (layout == "large")
    assert bool(design.sparse_dof) == (layout == "sparse" or measure.target == "triplets")
    compared = stats.compare_models([a], [b]).row(0, named=True)

    # As in a study, each side of the contrast is scored by itself, without permutations, and stored.
    sides = []
    designs = stats.paired_designs([design.with_resampling(permutations=0)] * 2, [target.names] * 2)
    for model, paired in zip(models, designs, strict=True):
        (scores,) = measure.score([model], target, paired, **options_of(measure))
        stored = stats.LayerScores.from_frame(scores.to_frame())
        sides.append([stats.Member(stored, range(1, len(stored.values) + 1))])
    contrasted = stats.contrast(*sides).row(0, named=True)

    compared.pop("p_paper", None)
    assert {column for column, value in compared.items() if value is not None} >= ALWAYS_THERE
    assert {column: contrasted[column] for column in compared} == pytest.approx(compared, rel=1e-9)
