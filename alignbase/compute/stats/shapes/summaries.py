"""The audit's analyses across axes. Each yields (subject, statistic, value), named as in the paper."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from alignbase.compute.stats.shapes.across_axes import (
    Row,
    Value,
    correlation,
    mann_whitney,
    mean,
    missing_reason,
    partial_correlation,
    spearman,
    subject_name,
)
from alignbase.ingest.tables.vocabulary import PROMPTS, TIERS, Vocabulary


@dataclass(frozen=True, eq=False)
class AuditResults:
    """The `CategoryResults` of all categories, joined. `axes` has the bipolar prompts and the controls."""

    encoders: Sequence[str]
    vocabulary: Vocabulary
    convergence: pl.DataFrame
    axes: pl.DataFrame
    pairs: pl.DataFrame
    cosines: pl.DataFrame
    core_intervals: Mapping[str, tuple[float, float]]


def _tiers(results: AuditResults) -> Iterator[Row]:
    """Yield each tier's mean convergence."""
    for tier in TIERS:
        axes = results.axes.filter(tier=tier)
        yield tier, "convergence", mean(axes)
        yield tier, "corrected_convergence", mean(axes, "corrected")
        yield tier, "instances", axes["rho"].count()


def _tier_tests(results: AuditResults) -> Iterator[Row]:
    """Test each tier's convergence against each lower tier's."""
    for higher, lower in combinations(TIERS, 2):
        first, second = results.axes.filter(tier=higher), results.axes.filter(tier=lower)
        yield from mann_whitney(f"{higher} vs {lower}", first, second, ks=True)


def _categories(results: AuditResults) -> Iterator[Row]:
    """Yield each category's convergence, on the shared core and by tier."""
    for category, bounds in results.core_intervals.items():
        axes = results.axes.filter(category=category)
        name = subject_name(category)
        core = mean(axes.filter("shared_core"))
        yield name, "shared_core_convergence", core
        for side, bound in zip(("low", "high"), bounds, strict=True):
            lack = core if isinstance(core, str) else "no bootstrap draws"
            yield name, f"shared_core_ci_{side}", lack if np.isnan(bound) else bound
        for tier in TIERS:
            yield name, f"{tier}_convergence", mean(axes.filter(tier=tier))
    means = _affective_means(results)
    yield from _extremes(means, "rho", "full_vocabulary_convergence")
    yield from spearman("shared core vs full vocabulary", means, "core", "rho", "categories")


def _axes(results: AuditResults) -> Iterator[Row]:
    """Yield each axis's mean convergence over the categories."""
    for (axis,), instances in results.axes.filter(pl.col("tier").is_in(TIERS)).group_by("axis"):
        yield str(axis), "convergence", mean(instances)
        yield str(axis), "instances", instances["rho"].count()


def _reliability(results: AuditResults) -> Iterator[Row]:
    """Relate the affective axes' convergence to their split-half reliability."""
    affective = results.axes.filter(tier="affective")
    means = _affective_means(results)
    groups = {subject_name(name): affective.filter(category=name) for name in results.vocabulary}
    for name, group in (groups | {"mean": affective}).items():
        yield name, "split_half", mean(group, "reliability")
        yield name, "convergence", mean(group)
        yield name, "corrected_convergence", mean(group, "corrected")
    yield from _extremes(means, "corrected", "corrected_convergence")
    for name, column in (("raw", "rho"), ("corrected", "corrected")):
        yield from spearman(f"reliability vs {name}", means, "reliability", column, "categories")
        yield from spearman(f"reliability vs {name} over axes", affective, "reliability", column)


def _subspace(results: AuditResults) -> Iterator[Row]:
    """Correlate convergence with subspace alignment."""
    for tier in (*TIERS, "random"):
        group = results.axes.filter(tier=tier)
        yield from spearman(tier, group, "alignment", "rho")
        yield tier, "convergence", mean(group)
        yield tier, "controlled_spearman", partial_correlation(group, "alignment", "corrected", "spread")
        within = [correlation(group.filter(category=name), "alignment", "rho") for name in results.vocabulary]
        found = [value for value in within if not isinstance(value, str)]
        yield f"{tier} median", "within_category_spearman", float(np.median(found)) if found else within[0]
    for category in results.vocabulary:
        group = results.axes.filter(pl.col("tier").is_in(TIERS), category=category)
        yield subject_name(category), "within_category_spearman", correlation(group, "alignment", "rho")


def _orthogonality(results: AuditResults) -> Iterator[Row]:
    """Yield the absolute cosines of affective axes with each other and with geometric ones."""
    tiers = results.axes.select("category", "axis", "tier")
    cosines = (
        results.cosines.join(tiers, on=["category", "axis"], maintain_order="left")
        .join(
            tiers.rename({"axis": "other", "tier": "other_tier"}),
            on=["category", "other"],
            maintain_order="left",
        )
        .filter(other_tier="affective")
        .with_columns(pl.col("cosine").abs())
    )
    within = cosines.filter(pl.col("axis") < pl.col("other"), tier="affective")
    between = cosines.filter(tier="geometric")
    for statistic, group in (("affective_within", within), ("affective_geometric", between)):
        per_category = group.group_by("encoder", "category", maintain_order=True).agg(pl.col("cosine").mean())
        for encoder in results.encoders:
            yield subject_name(encoder), statistic, mean(per_category.filter(encoder=encoder), "cosine")
    # A bipolar direction is the same in every category, so each pair of axes counts once.
    distinct = between.unique(["axis", "other", "encoder"], maintain_order=True)
    ranked = distinct.group_by("axis", "other").agg(mean=pl.col("cosine").mean(), max=pl.col("cosine").max())
    for axis, other, average, highest in ranked.iter_rows():
        yield f"{axis} vs {other}", "mean_abs_cosine", average
        yield f"{axis} vs {other}", "max_abs_cosine", highest


def _held_out(results: AuditResults) -> Iterator[Row]:
    """Correlate each encoder's agreement with the others with their agreement among themselves."""
    if lack := _no_held_out_reason(results):
        for name in (*map(subject_name, results.encoders), "overall"):
            yield from ((name, "spearman", lack), (name, "p", lack))
        return
    pooled = []
    for encoder in results.encoders:
        rho = pl.col("rho")
        has_it = _includes(encoder)
        pooled.append(
            results.pairs.group_by("category", "axis", maintain_order=True).agg(
                others=rho.filter(~has_it).mean(), held_out=rho.filter(has_it).mean()
            )
        )
        yield from spearman(subject_name(encoder), pooled[-1], "others", "held_out")
    yield from spearman("overall", pl.concat(pooled), "others", "held_out")


def _specificity(results: AuditResults) -> Iterator[Row]:
    """Compare affective axes in their own category with the same axes in others."""
    own = results.axes.filter(tier="affective", shared_core=False)
    foreign = results.axes.filter(tier="foreign")
    yield "own", "convergence", mean(own)
    yield "foreign", "convergence", mean(foreign)
    yield from mann_whitney("own vs foreign", own, foreign)
    for category, vocabulary in results.vocabulary.items():
        specific = [axis for axis in vocabulary if axis.tier == "affective" and not axis.shared_core]
        either_way = [axis.name for axis in specific] + [f"{a.negative}-{a.positive}" for a in specific]
        here = own.filter(category=category)
        elsewhere = foreign.filter(pl.col("axis").is_in(either_way))
        yield subject_name(category), "own_convergence", mean(here)
        yield subject_name(category), "foreign_convergence", mean(elsewhere)
        yield from mann_whitney(subject_name(category), here, elsewhere)


def _prompts(results: AuditResults) -> Iterator[Row]:
    """Yield each tier's mean convergence under each kind of prompt."""
    for prompt in PROMPTS:
        means = {tier: mean(results.convergence.filter(prompt=prompt, tier=tier)) for tier in TIERS}
        yield from ((prompt, tier, value) for tier, value in means.items())
        yield prompt, "gap", _difference(means["affective"], means["irrelevant"])


def _encoder_pairs(results: AuditResults) -> Iterator[Row]:
    """Yield the affective agreement of each pair of encoders, and convergence without each encoder."""
    pairs = results.pairs.filter(tier="affective")
    lack = None if len(pairs) else missing_reason(results.axes.filter(tier="affective"))
    for first, second in combinations(results.encoders, 2):
        yield (
            f"{first} vs {second}",
            "affective_agreement",
            lack or mean(pairs.filter(encoder_a=first, encoder_b=second)),
        )
    for encoder in results.encoders:
        rest = pairs.filter(~_includes(encoder))
        yield (
            f"without {encoder}",
            "affective_convergence",
            _no_held_out_reason(results) or lack or mean(rest),
        )


# Each function's name, without the underscore, fills the column `analysis`.
ANALYSES = (
    _tiers,
    _tier_tests,
    _categories,
    _axes,
    _reliability,
    _subspace,
    _orthogonality,
    _held_out,
    _specificity,
    _prompts,
    _encoder_pairs,
)


def summarise(results: AuditResults) -> pl.DataFrame:
    """Run every analysis across axes.

    Parameters
    ----------
    results : AuditResults
        The results of all categories.

    Returns
    -------
    DataFrame
        The rows of the table `audit_summaries`, with a `reason` wherever there is no `value`.

    References
    ----------
    Bux, Rios, Scholtes and Menzel. arXiv 2608.25876.
    """
    rows = [
        (
            analysis.__name__[1:],
            name,
            statistic,
            *((None, value) if isinstance(value, str) else (value, None)),
        )
        for analysis in ANALYSES
        for name, statistic, value in analysis(results)
    ]
    text = dict.fromkeys(("analysis", "subject", "statistic"), pl.String)
    frame = pl.DataFrame(rows, schema={**text, "value": pl.Float64, "reason": pl.String}, orient="row")
    return frame.sort(*text)


def _affective_means(results: AuditResults) -> pl.DataFrame:
    return (
        results.axes.filter(tier="affective")
        .group_by("category", maintain_order=True)
        .agg(
            pl.col("rho", "reliability", "corrected").mean(),
            pl.col("reason").drop_nulls().first(),
            core=pl.col("rho").filter("shared_core").mean(),
        )
    )


def _extremes(means: pl.DataFrame, column: str, statistic: str) -> Iterator[Row]:
    values = means[column].drop_nulls().to_list()
    yield "min", statistic, min(values, default=missing_reason(means))
    yield "max", statistic, max(values, default=missing_reason(means))


def _difference(first: Value, second: Value) -> Value:
    if isinstance(first, str):
        return first
    return second if isinstance(second, str) else first - second


def _includes(encoder: str) -> pl.Expr:
    return (pl.col("encoder_a") == encoder) | (pl.col("encoder_b") == encoder)


def _no_held_out_reason(results: AuditResults) -> str | None:
    if len(results.encoders) < 3:
        return f"too few encoders: {len(results.encoders)}, and leaving one out needs 3"
    return None if len(results.pairs) else missing_reason(results.axes)
