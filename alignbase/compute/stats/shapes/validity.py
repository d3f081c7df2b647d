"""How well encoders' orders of objects match people's, and whether convergence predicts that."""

import numpy as np
import polars as pl
from scipy.stats import rankdata

from alignbase.compute.stats.behaviour.ratings import bradley_terry, split_half_reliability
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.resampling import Resampling
from alignbase.compute.stats.inference.units import Units
from alignbase.compute.stats.numerics.frames import Frames, to_frame
from alignbase.compute.stats.numerics.parallel import map_loop_blocks
from alignbase.compute.stats.rsa.similarity import SPEARMAN
from alignbase.compute.stats.rsa.standardising import SortedRDMs, standardise
from alignbase.compute.stats.rsa.weighted import weighted_scores
from alignbase.compute.stats.shapes.category import MIN_OBJECTS

MIN_AXES = 5
_AXIS = ["category", "axis"]


def validate_axes(
    ratings: pl.DataFrame, projections: pl.DataFrame, convergence: pl.DataFrame, resampling: Resampling
) -> Frames:
    """Correlate each encoder's scores, and their consensus, with people's on each rated axis.

    Parameters
    ----------
    ratings : DataFrame
        `category`, `axis`, `object` and `participant`, with either `rating` or the `other` object that it
        was chosen over.
    projections, convergence : DataFrame
        The audit's tables of those names.
    resampling : Resampling
        The permutations and the bootstrap, both of objects.

    Returns
    -------
    dict of DataFrame
        The tables "audit_validity", in which the consensus has no `encoder`, and "audit_validity_trend".
    """
    by_axis = projections.partition_by(_AXIS, as_dict=True)
    rows = []
    for key, judged in ratings.sort(ratings.columns).group_by(_AXIS, maintain_order=True):
        found = _one_axis(judged, by_axis.get(key, projections.clear()), resampling)
        rows.append(found.with_columns(category=pl.lit(key[0]), axis=pl.lit(key[1])))
    validity = pl.concat(rows, how="diagonal_relaxed")
    converging = convergence.filter(prompt="bipolar").select(*_AXIS, convergence="rho")
    axes = validity.filter(pl.col("encoder").is_null()).join(converging, on=_AXIS, maintain_order="left")
    return {"audit_validity": validity, "audit_validity_trend": convergence_trend(axes, resampling)}


def _one_axis(judged: pl.DataFrame, projections: pl.DataFrame, resampling: Resampling) -> pl.DataFrame:
    objects, people, reliability = _people(judged, resampling)
    percentiles = {
        name: dict(rows.select("object", "percentile").iter_rows())
        for (name,), rows in projections.drop_nulls("percentile").group_by("encoder", maintain_order=True)
    }
    facts = {
        "encoder": pl.Series([*percentiles, None], dtype=pl.String),
        "objects": len(objects),
        "judgements": len(judged),
        "reliability": reliability,
    }
    reasons = {
        f"fewer than {MIN_OBJECTS} of the audit's objects were rated": len(objects) < MIN_OBJECTS,
        "no encoder has scores on this axis": not percentiles,
        "people gave all objects the same score": not np.ptp(people),
    }
    for reason in (reason for reason, holds in reasons.items() if holds):
        return to_frame(**facts, rho=np.nan, reason=reason)
    scores = np.array([[by_object[name] for name in objects] for by_object in percentiles.values()])
    columns = rank_tests(np.vstack([scores, scores.mean(axis=0).round(9)]), people, resampling)
    constant = pl.when(pl.col("rho").is_null()).then(pl.lit("the rated objects all have the same score"))
    return to_frame(**facts, **columns).with_columns(reason=constant)


def _people(judged: pl.DataFrame, resampling: Resampling) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the objects, people's score for each, and the reliability of mean ratings."""
    if "other" in judged.columns:
        objects, places = np.unique(judged["object", "other"].to_numpy().astype(str), return_inverse=True)
        return objects, bradley_terry(places[:, 0], places[:, 1], len(objects)), np.nan
    (objects, unit), (_, rater) = (
        np.unique(judged[name].to_numpy().astype(str), return_inverse=True)
        for name in ("object", "participant")
    )
    value = judged["rating"].to_numpy()
    means = np.bincount(unit, value) / np.bincount(unit)
    means = (means / (np.abs(value).max() or 1)).round(12)  # so that equal means tie
    return objects, means, split_half_reliability(unit, rater, value, resampling.stream("raters", 0))


def rank_tests(scores: np.ndarray, people: np.ndarray, resampling: Resampling) -> dict[str, np.ndarray]:
    """Compute Spearman's ρ with people's scores, its permutation test and its bootstrap interval.

    Parameters
    ----------
    scores : ndarray, shape (n_rows, n_objects)
    people : ndarray, shape (n_objects,)
    resampling : Resampling
        The numbers of permutations and of draws, and their seed.

    Returns
    -------
    dict of ndarray, each of shape (n_rows,)
        `rho`, the one-sided `p`, `ci_low` and `ci_high`. NaN for a constant row.
    """
    design = Design(resampling, items=Units(len(people)), participants=Units(1))
    units = standardise(SPEARMAN, scores)
    (truth,) = standardise(SPEARMAN, people[None])
    rho = np.clip((units * truth).sum(axis=1), -1, 1)
    columns = {"rho": rho}
    if design.n_permutations:
        orders = design.permutations()
        null = map_loop_blocks(
            lambda block: np.einsum("on,rn->or", truth[orders[block]], units), len(orders), len(people)
        )
        columns["p"] = np.where(np.isnan(rho), np.nan, (null >= rho - 1e-12).mean(axis=0))
    if design.n_draws:
        ranked = SortedRDMs.of(SPEARMAN, scores)
        target = SortedRDMs.of(SPEARMAN, people[None])
        draws = weighted_scores(
            SPEARMAN, ranked, design.item_counts.T, target, np.ones((1, 1, design.n_draws))
        )
        # Near ±1 the errors are skewed, which Fisher's z evens out.
        z = Estimates.of(_fisher_z(rho), {"items": _fisher_z(draws[:, 0])}, design.scheme)
        low, high = np.tanh(z.interval())
        columns |= {"ci_low": np.minimum(low, rho), "ci_high": np.maximum(high, rho)}
    return columns


def _fisher_z(correlations: np.ndarray) -> np.ndarray:
    return np.arctanh(np.clip(correlations, -0.999999, 0.999999))


def convergence_trend(axes: pl.DataFrame, resampling: Resampling) -> pl.DataFrame:
    """Test whether the consensus matches people better on axes that converge more than others of a category.

    Both are ranked and centred within each category. An axis that several categories have counts once.

    Parameters
    ----------
    axes : DataFrame
        `category`, `axis`, `convergence` and the consensus's `rho` with people.
    resampling : Resampling
        The permutations and the bootstrap, both of axes.

    Returns
    -------
    DataFrame
        One row of the table `audit_validity_trend`.
    """
    places: dict[str, list[np.ndarray]] = {}
    for _, rows in axes.drop_nulls(["convergence", "rho"]).group_by("category", maintain_order=True):
        ranks = rankdata(rows["convergence", "rho"].to_numpy(), axis=0) / (len(rows) + 1) - 0.5
        for axis, place in zip(rows["axis"], ranks, strict=True) if len(rows) > 1 else ():
            places.setdefault(axis, []).append(place)
    if len(places) < MIN_AXES:
        return to_frame(axes=len(places), reason=f"it needs {MIN_AXES} rated axes, and two in a category")
    # Means over more categories would vary less, and so not be exchangeable with the others.
    first, second = (
        np.array([np.sum(ranks, axis=0) / np.sqrt(len(ranks)) for ranks in places.values()]).round(12).T
    )
    if not (np.ptp(first) and np.ptp(second)):
        return to_frame(axes=len(places), reason="the axes do not differ")
    return to_frame(axes=len(places), **rank_tests(first[None], second, resampling))
