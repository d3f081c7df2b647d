"""Correcting a model's tests over the regions of an atlas, by the maximum statistic.

Each test's null is standardised first, so that a region whose scores vary more does not set the threshold for
all. Neighbouring regions are alike under the same permutation or draw, so they cost less than Bonferroni's
correction would.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import special

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.estimates import NO_ERROR, mirrored
from alignbase.compute.stats.inference.layer_scores import LayerScores
from alignbase.compute.stats.inference.max_statistic import corrected_p
from alignbase.compute.stats.numerics.frames import Frames, to_frame
from alignbase.labelled.items import FEWER_PERMUTATIONS


@dataclass(frozen=True, eq=False)
class RegionTests:
    """One model's tests on one region: a test for each layer, and last that of the best layer.

    Attributes
    ----------
    p : ndarray, shape (n_tests,)
        Uncorrected, and NaN where there is no test.
    z : ndarray, shape (n_tests,)
        The observed statistics, in the units of `null`.
    null : ndarray, shape (n_tests, n_draws)
        The statistics under each permutation or bootstrap draw, with a mean of 0 and a variance of 1.
    design : Design
        Regions with equal designs have the same permutations and draws.
    is_permuted : bool
        Whether the null is that of permutations, with the true order first.
    is_joint : bool
        False for a large-sample null, which does not keep the likeness of two regions.
    """

    p: np.ndarray
    z: np.ndarray
    null: np.ndarray
    design: Design
    is_permuted: bool
    is_joint: bool

    @classmethod
    def of(cls, scores: LayerScores, tables: Frames) -> "RegionTests | None":
        """Take the tests of `score_tables`, or give None if it made none."""
        if "p" not in tables["best_layers"].columns:
            return None
        design = scores.design
        p = np.append(tables["scores"]["p"].to_numpy(), tables["best_layers"]["p"].to_numpy()).astype(float)
        if scores.permuted:
            permuted = scores.permuted.scores[_some_orders(len(scores.permuted.scores), design)].T
            null = _standardised(np.vstack([permuted, permuted[scores.scored].max(axis=0)]))
            return cls(p, null[:, 0], null, design, is_permuted=True, is_joint=not scores.is_large_sample)
        every_layer = scores.estimates(np.arange(len(scores.values)), replace(design.scheme, over="items"))
        errors = _standardised(mirrored(every_layer.main_errors))
        null = _standardised(np.vstack([errors, errors[scores.scored].max(axis=0)]))
        # Going through p keeps what it allows for: few degrees of freedom, and slow drifts.
        return cls(p, -special.ndtri(p), null, design, is_permuted=False, is_joint=True)

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "p": self.p,
                "z": self.z.astype(np.float32),
                "null": np.ascontiguousarray(self.null, np.float32),
                "design": self.design.to_json(),
                "is_permuted": self.is_permuted,
                "is_joint": self.is_joint,
            }
        )

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> "RegionTests":
        arrays = (frame[name].to_numpy() for name in ("p", "z", "null"))
        p, z, null = arrays
        return cls(
            p, z, null, Design.from_json(frame["design"][0]), frame["is_permuted"][0], frame["is_joint"][0]
        )


def _some_orders(n_orders: int, design: Design) -> np.ndarray:
    """Pick the true order and as many others as a map takes, since hundreds of regions are stored."""
    count = min(n_orders - 1, FEWER_PERMUTATIONS)
    return np.append(0, 1 + design.stream("regions").choice(n_orders - 1, count, replace=False))


def _standardised(null: np.ndarray) -> np.ndarray:
    return (null - null.mean(axis=1, keepdims=True)) / np.maximum(null.std(axis=1, keepdims=True), NO_ERROR)


def correct_over_regions(regions: Sequence[RegionTests]) -> pl.DataFrame:
    """Correct each layer's test, and the best layer's, over the regions.

    Parameters
    ----------
    regions : sequence of RegionTests
        Those of one model under one measure.

    Returns
    -------
    DataFrame
        A row for each `region`, from 0, and each `layer`, from 1. `p` is corrected over the regions, and
        `p_best` over the regions and the layers. Neither is below the uncorrected one.
    """
    own = np.array([region.p for region in regions])
    maxima = np.full((own.shape[1], 1), -np.inf)
    for region, null in zip(regions, _nulls(regions), strict=True):
        maxima = np.fmax(maxima, np.where(np.isnan(region.p)[:, None], np.nan, null))
    z = np.array([region.z for region in regions])
    p = np.column_stack([corrected_p(*test) for test in zip(z.T, maxima, strict=True)])
    if not any(region.is_permuted for region in regions):
        p = np.minimum(p, own * len(regions))  # which resolves what is beyond all draws
    p = np.maximum(p, own)
    n_layers = own.shape[1] - 1
    return to_frame(
        region=np.arange(len(regions)).repeat(n_layers),
        layer=np.tile(np.arange(1, n_layers + 1), len(regions)),
        p=p[:, :-1].ravel(),
        p_best=p[:, -1].repeat(n_layers),
    )


def _nulls(regions: Sequence[RegionTests]) -> list[np.ndarray]:
    """Line up the regions' nulls. Those that were not dealt together count as independent."""
    first = regions[0]
    if all(
        own.is_joint and (own.design, own.is_permuted) == (first.design, first.is_permuted) for own in regions
    ):
        return [region.null for region in regions]
    stream = first.design.stream("independent regions")
    return [
        np.column_stack([own.z, own.null[:, stream.integers(own.null.shape[1], size=FEWER_PERMUTATIONS)]])
        for own in regions
    ]
