"""What follows from the bootstrap draws of scores over time: intervals, latencies and comparisons."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.influence import LinearScores
from alignbase.compute.stats.inference.max_statistic import max_t, simultaneous_p_above, simultaneous_test
from alignbase.compute.stats.inference.resampling import Over
from alignbase.compute.stats.inference.scheme import BootstrapScheme
from alignbase.compute.stats.inference.selection_bias import Debiased
from alignbase.compute.stats.numerics.frames import Frames, to_frame
from alignbase.labelled.significance import ALPHA

NO_SCORE = "the layer or the target does not vary over the items here, beyond any controls"


@dataclass(frozen=True, eq=False)
class Course:
    """One model's scores on one target, over time.

    Attributes
    ----------
    design : Design
        The design that dealt the draws.
    times : ndarray, shape (n_times,)
    scores : ndarray, shape (n_times, n_layers)
        NaN where there is none.
    own_scores : ndarray, shape (n_participants, n_times, n_layers)
        Each participant's.
    estimates : sequence of Estimates
        The scores with their errors, one for each time. Empty without a bootstrap.
    chance : float
        The chance level of an accuracy, or else 0.
    """

    design: Design
    times: np.ndarray
    scores: np.ndarray
    own_scores: np.ndarray
    estimates: Sequence[Estimates] = ()
    chance: float = 0

    def frames(self, n_items: int, **columns: np.ndarray) -> Frames:
        """Make the rows of "time_scores", "peak_times" and "participant_courses", and the frame "best".

        `compare_courses` takes that. `columns` have the shape of `scores`, and `p` is among them.
        """
        if self.estimates:
            ends = [layers.interval() for layers in self.estimates]
            low, high = np.clip(ends, 0 if self.chance else -1, 1).swapaxes(0, 1)
            columns |= {"ci_low": low, "ci_high": high}
        if self.chance:
            columns["chance"] = np.full(self.scores.shape, self.chance)
        has_score = ~np.isnan(self.scores)
        time, layer = np.indices(self.scores.shape)
        rows = to_frame(
            layer=layer.ravel() + 1,
            time=self.times[time.ravel()],
            score=self.scores.ravel(),
            **{name: np.where(has_score, values, np.nan).ravel() for name, values in columns.items()},
        ).with_columns(reason=pl.when(pl.col("score").is_null()).then(pl.lit(NO_SCORE)))

        scored = np.flatnonzero(has_score.any(axis=0))
        peak_times = np.nan_to_num(self.scores[:, scored], nan=-np.inf).argmax(axis=0)
        peaks = rows[np.ravel_multi_index((peak_times, scored), self.scores.shape)]
        peaks = peaks.select("layer", "time", "score", "p").hstack(self._latencies(scored, peak_times))
        peaks = peaks.with_columns(n_items=pl.lit(n_items, pl.Int64))
        return {
            "time_scores": rows,
            "peak_times": peaks,
            "participant_courses": self._participant_rows(),
            "best": self._best(),
        }

    def _participant_rows(self) -> pl.DataFrame:
        person, time, layer = np.nonzero(~np.isnan(self.own_scores) & ~np.isnan(self.scores))
        score = self.own_scores[person, time, layer].astype(np.float64)
        return to_frame(layer=layer + 1, participant=person + 1, time=self.times[time], score=score)

    def _latencies(self, layers: np.ndarray, peak_times: np.ndarray) -> pl.DataFrame:
        """Give the 95% percentile interval of the time of each layer's highest score."""
        if not (self.estimates and len(layers)):
            return to_frame(time_low=np.full(len(layers), np.nan), time_high=np.full(len(layers), np.nan))
        draws = np.array([at.values[layers, None] + at.main_errors[layers] for at in self.estimates])
        drawn_peaks = self.times[np.nan_to_num(draws, nan=-np.inf).argmax(axis=0)]
        low, high = np.quantile(drawn_peaks, [ALPHA / 2, 1 - ALPHA / 2], axis=1, method="inverted_cdf")
        observed = self.times[peak_times]
        return to_frame(time_low=np.minimum(low, observed), time_high=np.maximum(high, observed))

    def _best(self) -> pl.DataFrame:
        """Keep the best score at each time, `Debiased` under each kind of bootstrap, and the design."""
        rows = []
        for time, layers in zip(self.times, self.estimates, strict=False):
            scored = np.flatnonzero(~np.isnan(layers.values))
            for kind in layers.scheme.kinds if len(scored) else ():
                best = Debiased.of(layers[scored].over(kind))
                rows.append(
                    {
                        "time": time,
                        "kind": kind,
                        "score": layers.values[scored].max(),
                        "debiased": best.picked_once.values[0],
                        "picked_once": pl.Series(best.picked_once.errors.ravel(), dtype=pl.Float32),
                        "picked_anew": pl.Series(best.picked_anew.errors.ravel(), dtype=pl.Float32),
                    }
                )
        best_rows = pl.DataFrame(rows) if rows else pl.DataFrame(schema={"time": pl.Float64})
        return best_rows.with_columns(
            design=pl.repeat(self.design.to_json(), len(rows)),
            chance=pl.repeat(float(self.chance), len(rows)),
        )


def held_out_course(
    by_time: Iterable[LinearScores],
    times: np.ndarray,
    n_items: int,
    design: Design,
    chance: float = 0,
    **columns: np.ndarray,
) -> Frames:
    """Test a fitted model's scores over time, by the maximum t statistic over times and layers.

    Parameters
    ----------
    by_time : iterable of LinearScores
        One for each of `times`.
    times : ndarray, shape (n_times,)
    n_items : int
    design : Design
        The target's `Design.for_held_out`, which deals the draws.
    chance : float
    **columns : ndarray, shape (n_times, n_layers)
        Further columns of "time_scores".

    Returns
    -------
    dict of DataFrame
        Those of `Course.frames`.
    """
    over_items = replace(design.scheme, over="items")
    own_scores = []
    estimates = []
    tested = []
    for at_time in by_time:
        own_scores.append(at_time.scores)
        if design.n_draws:
            draws = at_time.draws(design)
            estimates.append(Estimates.of(at_time.mean, draws, design.scheme))
            tested.append(Estimates.of(at_time.mean - chance, draws, over_items))
    scores = np.mean(own_scores, axis=1)
    p = np.full(scores.shape, np.nan)
    is_scored = ~np.isnan(scores)
    if design.n_draws and is_scored.any():
        family = Estimates.joined(tested)[is_scored.ravel()]
        p[is_scored] = simultaneous_p_above(
            family.values / family.standard_error(), max_t(family), over_items
        )
    course = Course(design, times, scores, np.stack(own_scores, axis=1), estimates, chance)
    return course.frames(n_items, p=p, **columns)


def _debiased(best: pl.DataFrame, kind: Over, joint: BootstrapScheme) -> Debiased:
    """Read one kind of bootstrap from a frame "best", with a value for each time."""
    scheme = replace(Design.from_json(best["design"][0]).scheme, over=kind)
    rows = best.filter(kind=kind)

    def estimates(column: str) -> Estimates:
        flat = np.array([errors.to_numpy() for errors in rows[column]], dtype=np.float64)
        errors = flat.reshape(len(rows), len(scheme.drawn), scheme.n_draws).swapaxes(0, 1)
        return Estimates(rows["debiased"].to_numpy(), errors, scheme).under(replace(joint, over=kind))

    return Debiased(estimates("picked_once"), estimates("picked_anew"))


def compare_courses(a: pl.DataFrame, b: pl.DataFrame) -> pl.DataFrame:
    """Test one model's best layer against another's at each time, by the maximum t statistic over time.

    Parameters
    ----------
    a, b : DataFrame
        The frame "best" of each, under one design.

    Returns
    -------
    DataFrame
        Rows of the table `course_comparisons`, for `a` less `b`. Intervals hold for all times at once.
        Accuracies with different chance levels are not compared.
    """
    first = a.filter(pl.col("time").is_in(b["time"].implode()))
    second = b.filter(pl.col("time").is_in(a["time"].implode()))
    if first.is_empty() or first["chance"][0] != second["chance"][0]:
        return first.select("time").clear()
    scheme = BootstrapScheme.joint([Design.from_json(best["design"][0]).scheme for best in (first, second)])
    columns: dict[str, object] = {
        "time": first.filter(kind=scheme.over)["time"],
        "difference": first.filter(kind=scheme.over)["score"] - second.filter(kind=scheme.over)["score"],
    }
    for kind in scheme.kinds:
        differences = (_debiased(first, kind, scheme) - _debiased(second, kind, scheme)).cautious()
        test = simultaneous_test(differences, max_t(differences))
        if kind != "both":
            columns[f"p_{kind}"] = test.p
        if kind == scheme.over:
            low, high = np.clip([test.low, test.high], -2, 2)
            columns |= {
                "adjusted_difference": differences.values,
                "p": test.p,
                "ci_low": low,
                "ci_high": high,
            }
    return to_frame(**columns)
