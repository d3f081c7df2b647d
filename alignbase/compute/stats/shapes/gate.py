"""Verdicts on axes: the default rule, the paper's, and substitutes for weak axes.

A verdict says that models agree with each other. It does not say that people would agree with them.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from alignbase.ingest.tables.vocabulary import MIN_CONTROLS

_RHO = pl.col("rho")
_LOW = pl.col("ci_low")
_IS_CONTROL = pl.col("tier") == "irrelevant"
_IS_EXPOSED = pl.col("gate") == "expose"
_SIMILARITIES = ("substitute_cosine", "substitute_rho")


def add_verdicts(convergence: pl.DataFrame) -> pl.DataFrame:
    """Decide whether to expose each axis, by the default rule and by the paper's.

    `gate` ranks an axis among its category's other irrelevant axes under the same prompt, with p = (1 + those
    at least as high) / (1 + their number). An axis that is just like them is thus exposed at most 5% of the
    time. `gate_paper` compares it with the mean of the whole irrelevant tier.

    Parameters
    ----------
    convergence : DataFrame
        A row for each `category`, `prompt` and `axis`, with its `tier`, `rho`, `ci_low` and `reason`.

    Returns
    -------
    DataFrame
        The same rows, with both verdicts and the values that the axis was compared to.

    References
    ----------
    Bux, Rios, Scholtes and Menzel. arXiv 2608.25876.
    """
    key = ["category", "prompt", "axis"]
    scored = convergence.drop_nulls("rho")
    controls = scored.filter(_IS_CONTROL).select("category", "prompt", control="axis", control_rho="rho")
    nulls = (
        scored.join(controls, on=["category", "prompt"])
        .filter(pl.col("axis") != pl.col("control"))
        .group_by(key)
        .agg(
            controls=pl.len().cast(pl.Int64),
            null_median=pl.col("control_rho").median(),
            null_max=pl.col("control_rho").max(),
            # With few objects many axes tie, and rounding must not break a tie.
            p=((pl.col("control_rho") >= _RHO - 1e-12).sum() + 1) / (pl.len() + 1),
        )
    )
    judged = convergence.join(nulls, on=key, how="left", maintain_order="left").with_columns(
        pl.col("controls").fill_null(0), null_mean=_RHO.filter(_IS_CONTROL).mean().over("prompt")
    )
    floor = pl.max_horizontal("null_median", 0)
    mean = pl.col("null_mean")
    enough = pl.col("controls") >= MIN_CONTROLS
    return judged.with_columns(
        gate=pl.when(enough & _LOW.is_not_null()).then(
            _verdict(floor, (pl.col("p") <= 0.05) & (floor < _LOW))
        ),
        gate_paper=pl.when(mean.is_not_null() & _LOW.is_not_null()).then(_verdict(mean, mean < _LOW)),
        reason=pl.coalesce(
            "reason",
            pl.when(_LOW.is_null()).then(pl.lit("no bootstrap draws, and a verdict needs an interval")),
            pl.when(~enough).then(
                pl.format(f"too few irrelevant pairs: {{}}, and a verdict needs {MIN_CONTROLS}", "controls")
            ),
        ),
    )


def _verdict(floor: pl.Expr, passes: pl.Expr) -> pl.Expr:
    return (
        pl.when(floor >= _RHO)
        .then(pl.lit("withhold"))
        .when(passes)
        .then(pl.lit("expose"))
        .otherwise(pl.lit("provisional"))
    )


def add_substitutes(judged: pl.DataFrame, similarity: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """Find for each weak axis an exposed one that is close in meaning and orders the objects alike.

    Both similarities must be beyond chance and have the same sign, which is negative if the poles swap. Of
    several such candidates in the category, the one that orders the objects most alike wins.

    Parameters
    ----------
    judged : DataFrame
        The result of `add_verdicts`.
    similarity : mapping of str to ndarray of shape (2, n_axes, n_axes)
        Each category's `CategoryResults.similarity`, in the order of its bipolar rows.

    Returns
    -------
    DataFrame
        The same rows, with `substitute`, `substitute_cosine` and `substitute_rho`.
    """
    found = []
    for category, (cosine, rho) in similarity.items():
        axes = judged.filter(category=category, prompt="bipolar")
        controls, exposed, weak = (
            axes.select(pl.arg_where(condition & pl.col("gate").is_not_null())).to_series().to_numpy()
            for condition in (_IS_CONTROL, ~_IS_CONTROL & _IS_EXPOSED, ~_IS_CONTROL & ~_IS_EXPOSED)
        )
        close, alike = (_beyond_chance(matrix[:, exposed], weak, controls) for matrix in (cosine, rho))
        for axis, passed in zip(weak.tolist(), close & alike, strict=True):
            candidates = exposed[passed & (cosine[axis, exposed] * rho[axis, exposed] > 0)]
            if len(candidates):
                best = int(candidates[np.abs(rho[axis, candidates]).argmax()])
                names = axes["axis"][axis], "bipolar", axes["axis"][best]
                found.append((category, *names, cosine[axis, best], rho[axis, best]))
    key = ["category", "axis", "prompt"]
    schema = dict.fromkeys([*key, "substitute"], pl.String) | dict.fromkeys(_SIMILARITIES, pl.Float64)
    return judged.join(pl.DataFrame(found, schema, orient="row"), on=key, how="left", maintain_order="left")


def _beyond_chance(matches: np.ndarray, weak: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """From axes × candidates, mark the weak axes' matches that beat the controls' best ones at p ≤ 0.05.

    Each control takes the weak axis's place and picks among the same candidates, which allows for the pick.
    Shuffling objects would be the wrong null: where they vary in few directions, any two axes correlate.
    """
    chance = np.sort(np.abs(matches[controls]).max(axis=1, initial=0))
    as_good = len(chance) - np.searchsorted(chance, np.abs(matches[weak]) - 1e-12)
    return (1 + as_good) / (1 + len(chance)) <= 0.05
