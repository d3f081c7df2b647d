"""Noise ceilings, and the permutation test of whether participants agree at all."""

import numpy as np
import polars as pl

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.numerics.frames import to_frame
from alignbase.compute.stats.numerics.parallel import map_loop_blocks
from alignbase.compute.stats.rsa.large_sample.group import LargeGroup, is_large
from alignbase.compute.stats.rsa.pairs import PairIndex
from alignbase.compute.stats.rsa.similarity import PEARSON, RHO_A, SPEARMAN, Similarity
from alignbase.compute.stats.rsa.sparse import positive_mean_p
from alignbase.compute.stats.rsa.standardising import standardise
from alignbase.compute.stats.rsa.unscorable import shared_reason
from alignbase.compute.stats.rsa.whitening import Whitening
from alignbase.labelled.arrays import RDMs
from alignbase.labelled.distances import degenerate_reason
from alignbase.labelled.significance import ALPHA

# Each permutation gathers every participant's RDM, and only a verdict at 0.05 is wanted.
# With too few, no p could reach it and every target would be called unreliable.
MIN_PERMUTATIONS = 199
MAX_PERMUTATIONS = 1000


def noise_ceiling(similarity: Similarity, target: RDMs, design: Design) -> pl.DataFrame:
    """Bound the mean per-participant score that the true model would reach.

    Parameters
    ----------
    similarity : Similarity
    target : RDMs
        One RDM for each participant, shape (n_participants, n_pairs).
    design : Design
        Deals the permutations.

    Returns
    -------
    DataFrame
        One row of the table `ceilings`. `upper` scores each participant against the pool of all, and `lower`
        against the pool of the others; both need two participants. With permutations, `p` and `reliable` say
        whether the participants share any signal.

    References
    ----------
    Nili et al. (2014), as implemented by rsatoolbox's `boot_noise_ceiling`.
    """
    if design.n_permutations:
        count = min(max(design.n_permutations, MIN_PERMUTATIONS), MAX_PERMUTATIONS)
        design = design.with_resampling(permutations=count)
    if target.pooled is not target:
        columns = _ceiling_on_own_pairs(similarity, target, design)
    elif is_large(similarity, target, design):
        columns = LargeGroup(similarity, target, design).ceiling()
    else:
        columns = _ceiling(similarity, target, design)
    verdict = {"reliable": columns["p"] <= ALPHA} if "p" in columns else {}
    return to_frame(**columns, **verdict)


def _ceiling(similarity: Similarity, target: RDMs, design: Design) -> dict[str, float]:
    shared = ~np.isnan(target.values).any(axis=0)
    people = np.array(
        [rdm for rdm in target.values[:, shared] if degenerate_reason(rdm) is None], dtype=float
    )
    if len(people) < 2:
        return {"n_participants": len(people)}
    # Distances are ranked or scaled before they are pooled, so that no participant outweighs another.
    if similarity.ranks:
        n_pairs = people.shape[1]
        units = np.rint(standardise(RHO_A, people) * np.sqrt((n_pairs**3 - n_pairs) / 3))  # twice the ranks
    else:
        units = standardise(similarity, people)
    pool = units.sum(axis=0)
    whiten = Whitening(similarity, PairIndex.condensed(design.items.size).select(shared))
    against_others = [
        whiten.similarities(rdm[None], (pool - unit)[None]) for rdm, unit in zip(people, units, strict=True)
    ]
    columns = {
        "n_participants": len(people),
        "lower": np.nan_to_num(against_others).mean(),
        "upper": np.nan_to_num(whiten.similarities(people, pool[None])).mean(),
    }
    if design.n_permutations:
        centred = standardise(SPEARMAN if similarity.ranks else PEARSON, whiten(people))
        columns["p"] = _agreement_p(centred, shared, design)
    return columns


def _ceiling_on_own_pairs(similarity: Similarity, target: RDMs, design: Design) -> dict[str, float]:
    """Set each participant against the pool of those who have their pairs, where all share only few."""
    people = np.array([rdm for rdm in target.values if degenerate_reason(rdm) is None], dtype=float)
    if len(people) < 2:
        return {"n_participants": len(people)}
    is_known = ~np.isnan(people)
    every_pair = PairIndex.condensed(design.items.size).under(design)

    def scaled(how: Similarity) -> np.ndarray:
        """Give each participant's pairs a mean square of 1, and those that they lack a 0."""
        units = np.zeros_like(people)
        for unit, rdm, own in zip(units, people, is_known, strict=True):
            unit[own] = standardise(how, rdm[None, own])[0] * np.sqrt(own.sum())
        return units

    def against(rdm: np.ndarray, total: np.ndarray, n_having: np.ndarray) -> float:
        shared = ~np.isnan(rdm) & (n_having > 0)
        pool = total[shared] / n_having[shared]
        if shared_reason(rdm[shared], pool):
            return np.nan
        return Whitening(similarity, every_pair.select(shared)).similarities(rdm[None, shared], pool[None])[
            0, 0
        ]

    units = scaled(SPEARMAN if similarity.ranks else similarity)
    total = units.sum(axis=0)
    n_having = is_known.sum(axis=0)
    lower = np.array(
        [against(rdm, total - unit, n_having - 1) for rdm, unit in zip(people, units, strict=True)]
    )
    if np.isnan(lower).all():
        return {"n_participants": len(people)}
    upper = np.mean([against(rdm, total, n_having) for rdm in people])
    columns = {"n_participants": len(people), "lower": np.nanmean(lower), "upper": upper}
    if design.n_permutations:
        centred = scaled(SPEARMAN if similarity.ranks else PEARSON)[:, n_having > 1]
        in_several = every_pair.select(n_having > 1)
        columns["p"] = positive_mean_p(
            np.square(centred.sum(axis=0)) - np.square(centred).sum(axis=0), in_several
        )
    return columns


def _agreement_p(units: np.ndarray, shared: np.ndarray, design: Design) -> float:
    """Test the summed correlation between participants by reordering each one's items independently."""
    every_pair = PairIndex.condensed(design.items.size).under(design)
    present = every_pair.select(shared)
    if present.is_sparse:  # reordered, two participants would share almost no pair
        return positive_mean_p(np.square(units.sum(axis=0)) - np.square(units).sum(axis=0), present)
    squares = [present.square(unit) for unit in units]
    is_present = present.square(np.ones(units.shape[1]))
    true_order = np.arange(design.items.size, dtype=np.uint16)
    orders = []
    for person in range(len(units)):
        shuffled = design.shuffles(f"ceiling {person}", design.n_permutations, present.has_item)
        orders.append(np.vstack([true_order, shuffled]))

    def agreement(block: slice) -> np.ndarray:
        pool = np.zeros((block.stop - block.start, len(shared)))
        with_themselves = np.zeros(len(pool))
        for square, order in zip(squares, orders, strict=True):
            moved = every_pair.permute(square, order[block])
            with_themselves += np.einsum("op,op->o", moved, moved)
            pool += moved
        products = np.square(pool).sum(axis=1) - with_themselves
        if present.is_complete:
            return products
        # Missing pairs coincide only in the true order, so a sum would favour it. A mean is conservative.
        n_having = np.zeros_like(pool)
        for order in orders:
            n_having += every_pair.permute(is_present, order[block])
        return products / np.maximum((n_having * (n_having - 1)).sum(axis=1), 1)

    null = map_loop_blocks(agreement, design.n_permutations + 1, len(shared))
    return float((null >= null[0] - 1e-12).mean())
