"""RSA in the neighbourhood of every channel of a `Space` (Kriegeskorte, Goebel and Bandettini 2006)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl
import xarray as xr
from scipy.spatial import KDTree

from alignbase.compute.stats.inference.design import Design, with_fewer_permutations
from alignbase.compute.stats.inference.max_statistic import corrected_p, sign_flip_p
from alignbase.compute.stats.maps.unit_layers import UnitLayers, unit_layers_of
from alignbase.compute.stats.numerics.frames import Frames, to_frame
from alignbase.compute.stats.numerics.parallel import THREADS, Advance, mapping, no_progress
from alignbase.compute.stats.rsa.similarity import SPEARMAN, Similarity
from alignbase.errors import InputError
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.labelled.crossnobis import Dissimilarity, TrialDistances
from alignbase.labelled.dependence import Dependence
from alignbase.labelled.raters import share_few_pairs
from alignbase.labelled.significance import ALPHA
from alignbase.labelled.spaces import Neighbours, Space

MAX_PEAKS = 10
BLOCK_BYTES = 32 * 2**20
SPHERE_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Searchlight:
    """The `space` of the channels, the `radius` in millimetres, and the distance within a neighbourhood.

    `own_spaces` has one for each participant, where their surfaces share a mesh but not its folds.
    """

    space: Space
    radius: float
    method: Dissimilarity
    own_spaces: Sequence[Space] = ()

    def of_participant(self, number: int) -> "Searchlight":
        return replace(self, space=self.own_spaces[number], own_spaces=()) if self.own_spaces else self

    def places(self, channels: np.ndarray) -> np.ndarray:
        """Return the channels' mean coordinates over the participants, shape (3, n_channels)."""
        return np.mean([space.places(channels) for space in self.own_spaces or [self.space]], axis=0)


class Spheres:
    """One participant's channels, and the RDMs of the neighbourhoods among them.

    Parameters
    ----------
    array : DataArray, shape (n_items or n_trials, n_channels)
    items : sequence of str
    searchlight : Searchlight
    """

    def __init__(self, array: xr.DataArray, items: Sequence[str], searchlight: Searchlight) -> None:
        self.channels = searchlight.space.numbers(array["channel"].to_numpy())
        self.distances = TrialDistances(array, items, searchlight.method)
        self._neighbours = searchlight.space.neighbours_among(self.channels)
        self._responses = array.to_numpy()
        self._radius = searchlight.radius

    def rdms(self, centres: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the RDMs around these channels, a few at a time, each of shape (n_spheres, n_pairs)."""
        members = self._neighbours(centres, self._radius)
        sizes = np.array(list(map(len, members)))
        used, positions = np.unique(np.concatenate(members), return_inverse=True)
        # Smaller spheres are filled up with a last pattern of zeros.
        patterns = np.pad(self.distances.prepare(self._responses[:, used]), ((0, 1), (0, 0)))
        rows = np.full((len(centres), sizes.max()), len(used))
        rows[np.arange(sizes.max()) < sizes[:, None]] = positions
        sphere_bytes = 8 * max(rows.shape[1] * patterns.shape[1], 2 * len(self.distances.missing))
        step = max(SPHERE_BYTES // sphere_bytes, 1)
        for start in range(0, len(centres), step):
            block = slice(start, start + step)
            yield self.distances.distances(patterns[rows[block, : sizes[block].max()]], sizes[block])


@dataclass(frozen=True, eq=False)
class _SphereScores:
    """The results of `UnitLayers` in some spheres, with the layers along the last axis.

    Attributes
    ----------
    scores, tested : ndarray, shape (n_participants, n_spheres, n_layers)
    statistics : ndarray, shape (n_spheres, n_layers)
        The group's test statistics.
    maxima : ndarray, shape (n_orders, n_layers)
        The group's highest score over these spheres under each permutation.
    """

    scores: np.ndarray
    tested: np.ndarray
    statistics: np.ndarray
    maxima: np.ndarray


def searchlight_maps(
    models: Sequence[RDMs],
    controls: Sequence[RDMs],
    target: Embeddings,
    searchlight: Searchlight,
    design: Design,
    advance: Advance = no_progress,
    similarity: Similarity = SPEARMAN,
) -> list[Frames]:
    """Score every layer in the neighbourhood of each channel that all participants have.

    Parameters
    ----------
    models, controls : sequence of RDMs
        On the target's items. With controls, scores are partial Spearman correlations.
    target : Embeddings
        Each participant's channels, in one space.
    searchlight : Searchlight
    design : Design
        The target's design, which deals the permutations.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.
    similarity : Similarity
        As `UnitLayers` takes it.

    Returns
    -------
    list of dict of DataFrame
        For each model, "map" has the mean of the participants' scores for each layer and channel, whose
        number is `voxel`, with `p` from permuting items and `p_participants` from flipping signs. Both are
        corrected over channels and layers.
        "participant_maps" has the single scores, and "map_peaks" the rows of that table.
    """
    design = with_fewer_permutations(design)
    people = [
        Spheres(array, target.items, searchlight.of_participant(number))
        for number, array in enumerate(target.arrays)
    ]
    centres = reduce(np.intersect1d, (person.channels for person in people))
    if not len(centres):
        raise InputError("The participants' masks share no voxel or vertex, so there is no group map.")
    # In the order of a k-d tree, a block's centres lie close together, and share most of their neighbours.
    centres = centres[KDTree(searchlight.space.places(centres).T).indices]
    is_compared = design.dependence.is_compared(*np.triu_indices(len(target.items), 1))
    own_pairs = np.array([is_compared & ~person.distances.missing for person in people])
    known = own_pairs.sum(axis=0) >= (1 if share_few_pairs(own_pairs) else len(people))
    block_size = max(min(BLOCK_BYTES // (8 * len(known)), len(centres) // 8), 64)
    blocks = np.split(centres, range(block_size, len(centres), block_size))
    by_number = centres.argsort()
    frames = {}
    for prepared, rows_by_model in unit_layers_of(similarity, models, controls, known, design):
        scores = []
        tested = []
        statistics = []
        maxima = np.full((len(prepared.orders), len(prepared.layers)), -np.inf)
        on_own_pairs = list(zip(people, map(prepared.on, own_pairs), strict=True))
        with mapping(THREADS) as in_parallel:
            for part in in_parallel(partial(_score_block, prepared, on_own_pairs, design.dependence), blocks):
                scores.append(part.scores)
                tested.append(part.tested)
                statistics.append(part.statistics)
                np.maximum(maxima, part.maxima, out=maxima)
                advance(len(part.statistics) / len(centres) * len(rows_by_model) / len(models))
        for number, rows in rows_by_model.items():
            own = _SphereScores(
                np.concatenate([part[..., rows] for part in scores], axis=1)[:, by_number],
                np.concatenate([part[..., rows] for part in tested], axis=1)[:, by_number],
                np.concatenate([part[:, rows] for part in statistics])[by_number],
                maxima[:, rows],
            )
            frames[number] = _frames(own, centres[by_number], searchlight, design)
    return [frames[number] for number in range(len(models))]


def _score_block(
    prepared: UnitLayers,
    people: Sequence[tuple[Spheres, UnitLayers]],
    dependence: Dependence,
    centres: np.ndarray,
) -> _SphereScores:
    shape = (len(people), len(centres), len(prepared.layers))
    scores = np.empty(shape, np.float32)
    tested = scores if prepared.tests_its_scores else np.empty(shape, np.float32)
    # A mean of correlations is the product with the mean of the unit vectors, so orders are tried only once.
    mean_units = np.zeros((len(centres), prepared.layers.shape[1]), np.float32)
    for number, (person, own) in enumerate(people):
        start = 0
        pairs = slice(None) if own is prepared else own.known[prepared.known]
        # On a share of the pairs, the layers' unit vectors have that share of their sum of squares.
        weight = np.sqrt(prepared.known.sum() / max(own.known.sum(), 1)) if own is not prepared else 1
        for rdms in person.rdms(centres):
            units = own.units(dependence.adjusted(rdms))
            spheres = slice(start, start + len(units))
            start = spheres.stop
            scores[number, spheres], tested[number, spheres] = own.scores(units)
            if prepared.is_tested:
                mean_units[spheres, pairs] += units / (len(people) / weight)
    means = scores.mean(axis=0, dtype=np.float64), tested.mean(axis=0, dtype=np.float64)
    if any(own is not prepared for _, own in people):
        means = prepared.scores(mean_units)  # scaled as under the permutations, and not on anyone's own pairs
    statistics = prepared.test_statistics(mean_units, *means)
    return _SphereScores(scores, tested, statistics, prepared.permuted_maxima(mean_units))


def _frames(found: _SphereScores, centres: np.ndarray, searchlight: Searchlight, design: Design) -> Frames:
    n_people, n_spheres, n_layers = found.scores.shape
    layers = np.arange(1, n_layers + 1, dtype=np.int16)
    values = {
        "rho": found.scores.mean(axis=0, dtype=np.float64),
        "p": corrected_p(found.statistics, found.maxima.max(axis=1)),
        "p_participants": sign_flip_p(found.tested, design),
    }
    places = dict(zip("xyz", searchlight.places(centres), strict=True))
    described = searchlight.space.describe(centres)
    maps = [
        to_frame(
            voxel=centres,
            **places,
            layer=np.full(n_spheres, layer),
            **{name: by_layer[:, layer - 1] for name, by_layer in values.items()},
        ).hstack(described)
        for layer in layers
    ]
    neighbours = searchlight.space.neighbours_among(centres)
    peaks = pl.concat(
        [_peaks(one_layer, neighbours, searchlight.radius) for one_layer in maps], how="diagonal_relaxed"
    )
    # One participant's own map is the group's.
    n_single = n_people if n_people > 1 else 0
    participant_maps = to_frame(
        position=np.arange(1, n_single + 1, dtype=np.int16).repeat(n_layers * n_spheres),
        layer=np.tile(layers.repeat(n_spheres), n_single),
        voxel=np.tile(centres.astype(np.int32), n_single * n_layers),
        rho=found.scores[:n_single].transpose(0, 2, 1).ravel(),
    )
    return {
        "map": pl.concat(maps),
        "participant_maps": participant_maps,
        "map_peaks": peaks.with_columns(n_items=pl.lit(design.items.size, pl.Int64)),
    }


def _peaks(one_layer: pl.DataFrame, neighbours: Neighbours, radius: float) -> pl.DataFrame:
    """List the highest voxel, then the significant local maxima whose spheres overlap no earlier one's.

    Where a test is significant at none of those, its highest significant voxel is listed too.
    """
    channels, rho, p = (one_layer[name].to_numpy() for name in ("voxel", "rho", "p"))
    counts: dict[str, Any] = {
        "n_spheres": np.count_nonzero(~np.isnan(rho)),
        "n_significant": None if np.isnan(p).all() else (p < ALPHA).sum(),
    }
    if not counts["n_spheres"]:
        reason = "the layer's RDM or every sphere's is constant, undefined or explained by the controls"
        unscored = to_frame(layer=one_layer["layer"][0], rank=1, reason=reason, **counts)
        return unscored.with_columns(voxel=pl.lit(None, pl.Int64))

    def around(row: int, distance: float) -> Sequence[int]:
        return neighbours(channels[[row]], distance)[0]

    peaks: list[int] = []
    is_covered = np.zeros(len(rho), dtype=bool)
    descending = np.argsort(-rho, stable=True)
    for row in (descending[0], *descending[1:][p[descending[1:]] < ALPHA]):
        if is_covered[row]:
            continue
        near = np.asarray(around(row, radius))
        is_covered[near[rho[near] < rho[row]]] = True  # none of those is a local maximum
        if (rho[near] > rho[row]).any():
            continue
        peaks.append(row)
        is_covered[around(row, 2 * radius)] = True
        if len(peaks) == MAX_PEAKS:
            break
    # A test's statistic can peak elsewhere than the score does.
    for test in (p, one_layer["p_participants"].to_numpy()):
        if (test < ALPHA).any() and not (test[peaks] < ALPHA).any():
            peaks.append(descending[test[descending] < ALPHA][0])
    peaks.sort(key=lambda row: -rho[row])
    return one_layer[peaks].with_row_index("rank", 1).with_columns(**counts)
