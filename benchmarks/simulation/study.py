"""A made-up study. In every RDM some items lie far from all others, as in real fMRI data."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from alignbase.compute import stats
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.measures import declared_measures

FEATURES = 8
LAYERS = 12
MEASURE_OPTIONS = {"neighbours": 5}

# A test's name, the method and its p. "default" is the column p, and "items" is p_items.
Outcomes = Iterator[tuple[str, str, float | None]]


@dataclass(frozen=True)
class Study:
    rng: np.random.Generator
    n_items: int
    n_participants: int
    measure: str
    resampling: stats.Resampling

    @property
    def takes_rdms(self) -> bool:
        return declared_measures()[self.measure].model == "rdms"

    def features(self) -> np.ndarray:
        return self.rng.normal(size=(self.n_items, FEATURES))

    def remoteness(self) -> np.ndarray:
        """A factor on each item's vector: a few items end up far from all others."""
        return self.rng.lognormal(0, 0.3, size=(self.n_items, 1))

    def labelled(self, matrices: list[np.ndarray]) -> Embeddings | RDMs:
        items, names = (tuple(map(str, range(size))) for size in (self.n_items, len(matrices)))
        if self.takes_rdms:
            return RDMs(items, names, np.array(list(map(pdist, matrices))))
        return Embeddings(items, names, matrices)

    def model(
        self, signal: np.ndarray | float, layers: int, far: np.ndarray | float = 1
    ) -> Embeddings | RDMs:
        """Equally good layers, which share half of their noise."""
        noise, remote = self.features(), self.remoteness()
        return self.labelled(
            [
                far * np.sqrt(remote * self.remoteness()) * (signal + (noise + self.features()) / np.sqrt(2))
                for _ in range(layers)
            ]
        )

    def smooth_model(
        self, signal: np.ndarray, strengths: Sequence[float], far: np.ndarray | float = 1, memory: float = 0.9
    ) -> Embeddings | RDMs:
        """Layers with these shares of the signal, whose noise changes little from one to the next.

        A layer of strength 1 is as good as one of `model`.
        """
        noise, remote, layers = self.features(), np.log(self.remoteness()), []
        for strength in strengths:
            noise = memory * noise + np.sqrt(1 - memory**2) * self.features()
            remote = memory * remote + np.sqrt(1 - memory**2) * np.log(self.remoteness())
            layers.append(far * np.exp(remote / np.sqrt(2)) * (strength * signal + noise))
        return self.labelled(layers)

    def target(self, signals: list[np.ndarray], far: np.ndarray) -> Embeddings | RDMs:
        return self.labelled([far * (signal + 1.5 * self.features()) for signal in signals])

    def design(self, target: Any) -> stats.Design:
        return declared_measures()[self.measure].design_for(stats.Design.of(target, self.resampling))

    def score(self, models: list, target: Any, design: stats.Design | None = None) -> list[stats.LayerScores]:
        measure = declared_measures()[self.measure]
        options = {name: MEASURE_OPTIONS[name] for name in measure.options}
        return measure.score(models, target, design or self.design(target), **options)

    def score_paired(
        self, model: Embeddings | RDMs, targets: list, people: Sequence[Sequence[Hashable]]
    ) -> list[stats.LayerScores]:
        """Score one model on each target of a contrast, which needs no permutations."""
        designs = [self.design(target).with_resampling(permutations=0) for target in targets]
        return [
            self.score([model.select(target.items)], target, design)[0]
            for target, design in zip(targets, stats.paired_designs(designs, people), strict=True)
        ]

    def reliability_test(self, target: RDMs) -> Outcomes:
        ceiling = declared_measures()[self.measure].ceiling(target, self.design(target))
        yield "reliable target", "default", ceiling["p"][0]

    def compare(
        self, name: str, a: list[stats.LayerScores], b: list[stats.LayerScores], valid: str = "p p_items"
    ) -> Outcomes:
        """`valid` names the columns whose null is the one that holds. The others are shown beside them."""
        row = stats.compare_models(a, b).row(0, named=True)
        yield from three_tests(name, row, valid)
        yield name, "paper", row.get("p_paper")
        difference = np.mean([_repicked(model) for model in a], 0) - np.mean(
            [_repicked(model) for model in b], 0
        )
        yield name, "percentile", 2 * min((difference <= 0).mean(), (difference >= 0).mean())

    def leader_p(self, model: stats.LayerScores, rivals: list[stats.LayerScores]) -> float:
        """The p by which the view `leaders` rules a model out."""
        rows = [stats.compare_models([model], [rival]).row(0, named=True) for rival in rivals]
        one_sided = (row["p"] / 2 if row["adjusted_difference"] < 0 else 1 - row["p"] / 2 for row in rows)
        return len(rivals) * min(one_sided)

    def partial(self, model: RDMs, counterpart: RDMs, target: RDMs, columns: dict[str, str]) -> Outcomes:
        if self.measure == "spearman":
            row = partial_row(model, counterpart, target, self.resampling)
            for name, column in columns.items():
                yield name, "default", row[column]
                yield name, "paper", row["p_paper" if column == "p" else "partial_p_paper"]


def three_tests(name: str, row: dict, valid: str = "p p_items") -> Outcomes:
    for column, method in (("p", "default"), ("p_items", "items"), ("p_participants", "participants")):
        yield name, method if column in valid.split() else f"({method})", row.get(column)


def contrast_row(a: stats.LayerScores, b: stats.LayerScores, statistic: str = "score") -> dict:
    """Contrast all layers of one side with all of the other."""
    sides = ([stats.Member(scores, range(1, len(scores.values) + 1))] for scores in (a, b))
    return stats.contrast(*sides, statistic).row(0, named=True)


def hill(layers: int, peak: float = 0.5) -> np.ndarray:
    """Strengths that rise smoothly to 1 at a relative depth, and fall again."""
    depth = np.linspace(0, 1, layers)
    return 1 - 0.7 * np.square(depth - depth[round(peak * (layers - 1))])


def partial_row(model: RDMs, counterpart: RDMs, target: RDMs, resampling: stats.Resampling) -> dict:
    """A partial score with the tests of its difference. What was not computed is None."""
    (frames,) = stats.partial_scores([(model, counterpart)], target, stats.Design.of(target, resampling))
    test, paper = frames["comparisons"].to_dicts()
    row = frames["partial_scores"].row(0, named=True) | test | {"p_paper": paper.get("p_paper")}
    return defaultdict(lambda: None, row)


def _repicked(model: stats.LayerScores) -> np.ndarray:
    """The textbook bootstrap of a best score: over items, with the best layer picked again in each draw."""
    return np.nan_to_num(model.draws["items"][:, model.scored]).max(axis=1)
