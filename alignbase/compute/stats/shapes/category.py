"""The audit's measurements within one category of objects. Later steps need no embeddings."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import polars as pl

from alignbase.compute.stats.numerics.frames import long_frame
from alignbase.compute.stats.shapes import agreement, geometry
from alignbase.hashing import hash_value
from alignbase.ingest.tables.vocabulary import PROMPTS, Axis, Vocabulary

MIN_OBJECTS = 10


@dataclass(frozen=True, eq=False)
class EncoderEmbeddings:
    """One encoder's embeddings of a category.

    Attributes
    ----------
    views : ndarray, shape (n_objects, n_views, n_features)
        The embeddings of the rendered views.
    texts : mapping of str to ndarray of shape (n_features,)
        The embedding of each prompt.
    """

    views: np.ndarray
    texts: Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Category:
    """A category's objects, and each encoder's embeddings of them in that order."""

    name: str
    objects: Sequence[str]
    encoders: Mapping[str, EncoderEmbeddings]


@dataclass(frozen=True)
class AuditOptions:
    """The seed, the number of bootstrap draws, and the principal components in subspace alignment."""

    seed: int = 0
    bootstrap: int = 1000
    components: int = 20


@dataclass(frozen=True, eq=False)
class CategoryResults:
    """What `measure_category` found.

    Attributes
    ----------
    frames : dict of str to DataFrame
        The category's rows of the result tables.
    cosines : DataFrame
        The cosine between each two axes' text directions, in each encoder.
    similarity : ndarray, shape (2, n_axes, n_axes)
        That cosine, then Spearman's ρ between the axes' scores, each averaged over the encoders.
    core_interval : tuple of float
        The bootstrap interval of the mean convergence of the shared-core axes.
    """

    frames: dict[str, pl.DataFrame]
    cosines: pl.DataFrame
    similarity: np.ndarray
    core_interval: tuple[float, float]


def random_generator(seed: int, *purpose: str) -> np.random.Generator:
    """Start a random stream that does not depend on what else the study holds.

    Parameters
    ----------
    seed : int
        The study's seed.
    *purpose : str
        Words that name the stream.

    Returns
    -------
    numpy.random.Generator
    """
    return np.random.default_rng(int(hash_value([seed, *purpose]), 16))


def foreign_axes(vocabulary: Vocabulary, category: str) -> list[Axis]:
    """List the affective axes that are specific to other categories, as controls for this one.

    Parameters
    ----------
    vocabulary : dict of str to tuple of Axis
        Each category's pairs of adjectives.
    category : str
        The category's name.

    Returns
    -------
    list of Axis
        Those that it does not have in either direction, with the tier "foreign".
    """
    own = vocabulary[category]
    foreign: dict[frozenset[str], Axis] = {}
    taken = {axis.poles for axis in own} | {axis.name for axis in own}
    for other in sorted(vocabulary):
        for axis in vocabulary[other]:
            if (
                axis.tier == "affective"
                and not axis.shared_core
                and taken.isdisjoint((axis.poles, axis.name))
            ):
                foreign.setdefault(axis.poles, replace(axis, tier="foreign"))
    return list(foreign.values())


def measure_category(category: Category, vocabulary: Vocabulary, options: AuditOptions) -> CategoryResults:
    """Project a category's objects onto its axes, and measure how far the encoders agree on their order.

    Foreign and random axes are measured too, as controls.

    Parameters
    ----------
    category : Category
        The embeddings of its objects and of the prompts.
    vocabulary : dict of str to tuple of Axis
        Each category's pairs of adjectives.
    options : AuditOptions
        The seed, and the numbers of draws and of components.

    Returns
    -------
    CategoryResults

    References
    ----------
    Bux, Rios, Scholtes and Menzel. arXiv 2608.25876.
    """
    own = vocabulary[category.name]
    encoders = list(category.encoders)
    foreign = foreign_axes(vocabulary, category.name)
    random = [Axis("random", str(n + 1), "random") for n in range(sum(a.tier == "affective" for a in own))]
    instances = [(axis, prompt) for prompt in PROMPTS for axis in own] + [(a, "bipolar") for a in foreign]
    prompts = [axis.texts(prompt, category.name) for axis, prompt in instances]
    instances += [(axis, "bipolar") for axis in random]

    # Too few objects leave every score at zero: constant, so that nothing is derived from them.
    scores = np.zeros((3, len(instances), len(encoders), max(len(category.objects), 1)))
    alignment = np.full((len(instances), len(encoders)), np.nan)
    cosines = np.empty((len(own), len(own), len(encoders)))
    for place, (encoder, encoded) in enumerate(category.encoders.items()):
        worded = geometry.directions(encoded.texts, prompts)
        noise = random_generator(options.seed, "random axes", category.name, encoder)
        axes = np.vstack([worded, geometry.normalise(noise.normal(size=(len(random), worded.shape[1])))])
        defined = np.where(worded[: len(own)].any(axis=1, keepdims=True), worded[: len(own)], np.nan)
        cosines[:, :, place] = np.clip(defined @ defined.T, -1, 1)
        if len(category.objects) >= MIN_OBJECTS:
            objects = geometry.object_vectors(encoded.views)
            scores[:, :, place] = np.clip(axes @ objects.transpose(0, 2, 1), -1, 1)
            alignment[:, place] = geometry.subspace_alignment(objects[0], axes, options.components)

    pairs = agreement.pair_correlations(scores[0])
    split_half, reliability = agreement.split_half(scores[1], scores[2])
    measures = pl.DataFrame([{"axis": a.name, "prompt": prompt, **asdict(a)} for a, prompt in instances])
    measures = measures.with_columns(
        objects=len(category.objects),
        encoders=len(encoders),
        rho=_mean(pairs),
        reliability=_mean(reliability),
        corrected=agreement.disattenuate(pairs, reliability),
        alignment=_mean(alignment),
        spread=_mean(np.where(agreement.is_constant(scores[0]), np.nan, scores[0].std(axis=-1))),
        reason=pl.Series(
            [
                _no_score_reason(category, *axis)
                for axis in zip(scores[0], prompts + [()] * len(random), strict=True)
            ],
            dtype=pl.String,
        ),
    ).fill_nan(None)

    draws = _bootstrap(category.name, scores[0, : len(PROMPTS) * len(own)], options)
    bounds = np.array([agreement.interval(row) for row in draws])
    convergence = measures.head(len(draws)).drop("reliability", "corrected", "alignment", "spread")
    convergence = convergence.with_columns(
        ci_low=bounds[:, 0], ci_high=bounds[:, 1], degenerate_draws=np.isnan(draws).sum(axis=1)
    ).with_columns(degenerate_draws=pl.when(pl.col("rho").is_not_null()).then("degenerate_draws"))

    names = [axis.name for axis in own]
    count = len(own)
    first, second = np.triu_indices(len(encoders), 1)
    square = np.full((count, len(encoders), len(encoders)), np.nan)
    square[:, first, second] = pairs[:count]
    frames = {
        "convergence": convergence.fill_nan(None),
        "diagnostics": _diagnostics(category, measures),
        "encoder_pairs": long_frame(
            {"axis": names, "encoder_a": encoders, "encoder_b": encoders}, rho=square
        ).drop_nulls(),
        "reliability": long_frame(
            {"axis": names, "encoder": encoders},
            split_half=split_half[:count],
            reliability=reliability[:count],
        ).drop_nulls(),
        **_per_object(category, own, scores[0]),
    }
    core = [place for place, axis in enumerate(own) if axis.shared_core and not np.isnan(pairs[place]).any()]
    ranks = agreement.standard_ranks(scores[0, :count]).reshape(count, -1)
    label = pl.lit(category.name).alias("category")
    return CategoryResults(
        {name: frame.select(label, pl.all()) for name, frame in frames.items()},
        long_frame({"axis": names, "other": names, "encoder": encoders}, cosine=cosines)
        .drop_nulls()
        .with_columns(label),
        np.clip([cosines.mean(axis=2), ranks @ ranks.T / len(encoders)], -1, 1),
        agreement.interval(_mean(draws[core].T)),
    )


def _mean(values: np.ndarray) -> np.ndarray:
    """Average each row. An empty row gives NaN."""
    return values.mean(axis=1) if values.shape[1] else np.full(len(values), np.nan)


def _no_score_reason(category: Category, scores: np.ndarray, texts: Sequence[str]) -> str | None:
    """Say why an axis has no convergence, if it has none."""
    if len(category.encoders) < 2:
        return f"too few encoders: {len(category.encoders)}, and agreement needs 2"
    if len(category.objects) < MIN_OBJECTS:
        return f"too few objects: {len(category.objects)}, and a verdict needs {MIN_OBJECTS}"
    for name, encoded in category.encoders.items():
        if missing := [text for text in texts if text not in encoded.texts]:
            return f"{name} has no embedding of {missing[0]!r}"
    flat = [name for name, same in zip(category.encoders, agreement.is_constant(scores), strict=True) if same]
    return f"every object has the same score in {', '.join(flat)}" if flat else None


def _bootstrap(category: str, scores: np.ndarray, options: AuditOptions) -> np.ndarray:
    """Resample objects, with the same draws for all axes so that means over axes have intervals too."""
    _, encoders, objects = scores.shape
    if encoders < 2:
        return np.full((len(scores), options.bootstrap), np.nan)
    rng = random_generator(options.seed, "bootstrap", category)
    counts = rng.multinomial(objects, np.full(objects, 1 / objects), size=options.bootstrap)
    return agreement.bootstrap_convergence(scores, counts)


def _diagnostics(category: Category, measures: pl.DataFrame) -> pl.DataFrame:
    one_view = any(encoded.views.shape[1] < 2 for encoded in category.encoders.values())
    unreliable = (
        "too few views: reliability needs 2" if one_view else "no two encoders have a positive reliability"
    )
    return measures.filter(prompt="bipolar").select(
        "axis",
        "tier",
        "rho",
        "reliability",
        "corrected",
        "alignment",
        "spread",
        reason=pl.coalesce("reason", pl.when(pl.col("corrected").is_null()).then(pl.lit(unreliable))),
    )


def _per_object(category: Category, own: Sequence[Axis], scores: np.ndarray) -> dict[str, pl.DataFrame]:
    """Make the frames with a row for each object. Irrelevant axes are left out, to save space."""
    shown = [place for place, axis in enumerate(own) if axis.tier != "irrelevant"]
    axes = [own[place].name for place in shown]
    objects = list(category.objects)
    scores, places = (
        scores[shown, :, : len(objects)],
        agreement.percentiles(scores[shown])[:, :, : len(objects)],
    )
    agreed = (
        agreement.object_agreement(places)
        if places.shape[1] > 1
        else np.full((len(axes), len(objects)), np.nan)
    )
    labels = {"axis": axes, "encoder": list(category.encoders), "object": objects}
    return {
        "projections": long_frame(labels, score=scores, percentile=places).drop_nulls(),
        "agreement": long_frame({"axis": axes, "object": objects}, agreement=agreed).drop_nulls(),
    }
