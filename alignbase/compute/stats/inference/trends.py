"""Spearman's correlation of a quantity with the scores of people, or of models, and its tests.

Spearman's own test takes the scores to be independent. They are not where they come from the same items: a
sample of items can favour the young, or the large models, as a whole. So the variance of ρ is that of
Spearman's test plus what the draws move in all scores together along the quantity.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.stats import rankdata

from alignbase.compute.stats.inference.contrasts import GroupMember, Member, joint_scheme
from alignbase.compute.stats.inference.estimates import NO_ERROR, SMALLEST_P, Estimates
from alignbase.compute.stats.inference.resampling import Over
from alignbase.compute.stats.inference.selection_bias import Debiased
from alignbase.compute.stats.inference.welch import satterthwaite
from alignbase.compute.stats.numerics.frames import Frames, to_frame
from alignbase.labelled.significance import ALPHA

# Spearman's ρ of fewer points has no interval.
_MIN_POINTS = 4
# Up to so many points, Spearman's test counts all of their orders.
_EXACT_UP_TO = 8
_TIE = 1e-9


def trend_over_participants(members: Sequence[GroupMember], amounts: np.ndarray) -> Frames:
    """Correlate people's own scores with an amount, such as their age.

    A member's layer is the best for all the people together. That pick does not know who has which amount,
    so it cannot make a trend. Every test is about new people, since any given few are in some order.

    Parameters
    ----------
    members : sequence of GroupMember
        A person's score is the mean over these. Those who lack a score in any are left out.
    amounts : ndarray, shape (n_people,)
        Each person's, by their number. NaN leaves them out.

    Returns
    -------
    dict of DataFrame
        "trend" is a row of the table `planned_trends`. "points" has each `point`, its `amount` and `score`.
    """
    known = np.flatnonzero(~np.isnan(amounts)).tolist()
    people = [person for person in known if all(person in member.people for member in members)]
    members = [member.among(people) for member in members] if people else []
    if not members or not all(len(member.positions) for member in members):
        return _no_trend("a model has no layer with a score")
    scores = np.mean([member.own_values("score") for member in members], axis=0)
    ranks = _Ranks(amounts[people], scores)
    if ranks.reason:
        return _no_trend(ranks.reason)
    scheme = joint_scheme(members)
    tests = {}
    if scheme.n_draws:
        by_kind: dict[Over, _Test] = {"participants": ranks.test()}
        if scheme.over != "participants":
            own = Estimates.mean([member.own_estimates(scheme) for member in members])
            by_kind["both"] = ranks.test(ranks.shared_variance([own]))
        tests = ranks.columns(by_kind, "both" if "both" in by_kind else "participants")
    return ranks.frames(people, tests)


def trend_over_models(models: Sequence[Sequence[Member]], amounts: np.ndarray) -> Frames:
    """Correlate models' best scores with an amount, such as their size.

    The scores are `Debiased`, since a model with more layers would have more luck in the pick.

    Parameters
    ----------
    models : sequence of sequence of Member
        Each model on each target. Its score is the mean over those. One that lacks a score is left out.
    amounts : ndarray, shape (n_models,)
        Each model's.

    Returns
    -------
    dict of DataFrame
        As from `trend_over_participants`. Every test is about new models as well.
    """
    kept = [place for place, model in enumerate(models) if all(len(member.positions) for member in model)]
    if not kept:
        return _no_trend("no model has a layer with a score")
    if len({member.scores.chance for place in kept for member in models[place]}) > 1:
        return _no_trend("the models have different chance levels")
    scheme = joint_scheme([member for place in kept for member in models[place]])
    best = {}
    for kind in scheme.kinds if scheme.n_draws else ():
        layers = [
            [member.estimates("score", scheme).over(kind) for member in models[place]] for place in kept
        ]
        best[kind] = Debiased.joined([Debiased.mean(list(map(Debiased.of, model))) for model in layers])
    scores = np.array([np.mean([member.value("score") for member in models[place]]) for place in kept])
    ranks = _Ranks(amounts[kept], best[scheme.over].picked_once.values if best else scores)
    if ranks.reason:
        return _no_trend(ranks.reason)
    tests = {
        kind: ranks.test(ranks.shared_variance([debiased.picked_once, debiased.picked_anew]))
        for kind, debiased in best.items()
    }
    return ranks.frames(kept, ranks.columns(tests, scheme.over) if tests else {})


def _no_trend(reason: str) -> Frames:
    points = to_frame(point=np.empty(0, int), amount=np.empty(0), score=np.empty(0))
    return {"trend": to_frame(reason=[reason]), "points": points}


@dataclass(frozen=True)
class _SharedVariance:
    """The part of ρ's variance in the draws that the points' scatter does not show."""

    variance: float
    dof: float


@dataclass(frozen=True)
class _Test:
    """A two-sided p, and the variance of ρ after Fisher's transformation."""

    p: float
    variance: float


@dataclass(frozen=True, eq=False)
class _Ranks:
    """The points of a trend."""

    amounts: np.ndarray
    scores: np.ndarray

    @property
    def n(self) -> int:
        return len(self.scores)

    @property
    def reason(self) -> str | None:
        if self.n < _MIN_POINTS:
            return f"only {self.n} have a score, and {_MIN_POINTS} are needed"
        if np.ptp(self.amounts) == 0:
            return "all who have a score have the same amount"
        return "the scores are all the same" if np.ptp(self.scores) < _TIE else None

    @property
    def rho(self) -> float:
        return float(np.clip(_unit_ranks(self.amounts) @ _unit_ranks(self.scores), -1, 1))

    def shared_variance(self, candidates: Sequence[Estimates]) -> _SharedVariance:
        """Turn the scores' errors into those of ρ. Of several sets of errors, the largest counts.

        Ranking each draw anew would understate them, since ρ cannot pass 1. So ranks are taken to rise with
        the scores at their median slope.
        """
        direction = _unit_ranks(self.amounts)
        first, second = np.triu_indices(self.n, 1)
        ranks = _unit_ranks(self.scores)
        steps = self.scores[first] - self.scores[second]
        is_step = np.abs(steps) > _TIE / self.n
        slope = np.median((ranks[first] - ranks[second])[is_step] / steps[is_step])
        found = []
        for estimates in candidates:
            scheme = estimates.scheme
            errors = slope * (estimates.errors - estimates.errors.mean(axis=1, keepdims=True))
            along = np.square(np.einsum("p,spd->sd", direction, errors)).sum(axis=-1) / (scheme.n_draws - 1)
            total = np.square(errors).sum(axis=(1, 2)) / (scheme.n_draws - 1)
            scatter = scheme.variance(np.maximum(total - along, 0) / (self.n - 2))
            found.append(_SharedVariance(max(float(scheme.variance(along) - scatter), 0), scheme.dof))
        return max(found, key=lambda shared: shared.variance)

    def test(self, shared: _SharedVariance | None = None) -> _Test:
        """Test ρ for new points, and for whatever else the draws behind `shared` resample."""
        rho = self.rho
        scatter = (1 - rho**2) / (self.n - 2)
        if self.n <= _EXACT_UP_TO:
            orders = np.array(list(itertools.permutations(_unit_ranks(self.scores))))
            p = float(np.mean(np.abs(orders @ _unit_ranks(self.amounts)) >= abs(rho) - _TIE))
        else:
            p = max(_p(rho, scatter, self.n - 2), 2 / math.factorial(min(self.n, 20)))
        # Bonett and Wright (2000). Sample size requirements for estimating Pearson, Kendall and Spearman
        # correlations. Psychometrika.
        variance = (1 + rho**2 / 2) / (self.n - 3)
        if shared is None:
            return _Test(p, variance)
        dof = satterthwaite([scatter, shared.variance], [self.n - 2, shared.dof])
        return _Test(max(p, _p(rho, scatter + shared.variance, dof)), variance + shared.variance)

    def columns(self, tests: Mapping[Over, _Test], main: Over) -> dict[str, float]:
        """Return each kind's p, and the `main` one with its 95% interval."""
        columns = {f"p_{kind}": test.p for kind, test in tests.items() if kind != "both"}
        low, high = self._interval(tests[main])
        return columns | {"p": tests[main].p, "ci_low": low, "ci_high": high}

    def _interval(self, test: _Test) -> tuple[float, float]:
        """Use Fisher's z. Where that and the test disagree about 0, the test's own error takes its place."""
        rho = self.rho
        # A perfect order counts as halfway to the next that there is.
        largest = 1 - 6 / (self.n**3 - self.n)
        z = np.arctanh(np.clip(rho, -largest, largest))
        critical = special.ndtri(1 - ALPHA / 2)
        error = np.sqrt(test.variance)
        if (abs(z) > critical * error) != (test.p < ALPHA):
            error = abs(z) / max(-special.ndtri(test.p / 2), NO_ERROR)
        return min(np.tanh(z - critical * error), rho), max(np.tanh(z + critical * error), rho)

    def frames(self, points: Sequence[int], tests: dict[str, float]) -> Frames:
        return {
            "trend": to_frame(rho=[self.rho], n=self.n, **tests),
            "points": to_frame(point=np.array(points), amount=self.amounts, score=self.scores),
        }


def _unit_ranks(values: np.ndarray) -> np.ndarray:
    centred = rankdata(values) - (len(values) + 1) / 2
    return centred / np.linalg.norm(centred)


def _p(rho: float, variance: float, dof: float) -> float:
    t = abs(rho) / max(np.sqrt(variance), NO_ERROR)
    return float(np.clip(2 * special.stdtr(dof, -t), SMALLEST_P, 1))
