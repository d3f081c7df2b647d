"""Telling a fold's held-out items apart by how well their predicted and their true patterns match."""

import numpy as np

# Two patterns always correlate by 1 or −1, so with fewer columns their distance decides.
FEWEST_FOR_CORRELATION = 3
PAIRWISE_CHANCE = 0.5
# An item's rank has a third of the variance of a choice between two.
CHOICES_IN_A_RANK = 3
# Matches that differ by less are tied. Items with equal features differ by float32 rounding.
_TIE = 2e-6


def match_sums(true: np.ndarray, predicted: np.ndarray, unit: float = 1) -> np.ndarray:
    """Compute the sums that `matches` needs, which add up over blocks of columns.

    Parameters
    ----------
    true, predicted : ndarray, shape (n_items, n_columns)
    unit : float
        What a value of 1 stands for, which float32 might not hold squared.

    Returns
    -------
    ndarray, shape (n_items + 2, n_items + 2)
        The products of each true pattern (rows) with each predicted one (columns). Then come the patterns'
        sums, with the number of columns where those cross, and last their sums of squares.
    """
    size = len(true)
    sums = np.zeros((size + 2, size + 2))
    sums[:size, :size] = true @ predicted.T
    sums[:size, size] = true.sum(axis=1)
    sums[size, :size] = predicted.sum(axis=1)
    sums[size, size] = true.shape[1]
    sums[:size, -1] = np.vecdot(true, true)
    sums[-1, :size] = np.vecdot(predicted, predicted)
    sums[:size] *= unit
    sums[:, :size] *= unit
    sums[-1] *= unit
    sums[:, -1] *= unit
    return sums


def matches(sums: np.ndarray) -> np.ndarray:
    """Correlate each true pattern with each predicted one, from `match_sums`. (..., n_items, n_items)."""
    products = sums[..., :-2, :-2]
    true_sums = sums[..., :-2, -2:-1]
    predicted_sums = sums[..., -2:-1, :-2]
    n_columns = sums[..., -2:-1, -2:-1]
    true_squares = sums[..., :-2, -1:]
    predicted_squares = sums[..., -1:, :-2]
    if n_columns.max() < FEWEST_FOR_CORRELATION:
        return closeness(products, true_squares, predicted_squares)
    return cosines(
        products - true_sums * predicted_sums / n_columns,
        true_squares - np.square(true_sums) / n_columns,
        predicted_squares - np.square(predicted_sums) / n_columns,
    )


def cosines(products: np.ndarray, true_squares: np.ndarray, predicted_squares: np.ndarray) -> np.ndarray:
    """Divide inner products by the patterns' lengths. A pattern of zeros matches all others alike."""
    for squares in (true_squares, predicted_squares):
        products = products / np.sqrt(np.where(squares > 0, squares, np.inf))
    return products


def closeness(products: np.ndarray, true_squares: np.ndarray, predicted_squares: np.ndarray) -> np.ndarray:
    """Return the negative squared distances, less each row's own constant, on a scale that reaches 1."""
    unscaled = 2 * products - predicted_squares
    largest = np.abs(unscaled).max(axis=(-2, -1), keepdims=True)
    return unscaled / np.where(largest > 0, largest, np.inf)


def _wins(leads: np.ndarray) -> np.ndarray:
    """Count a lead as 1 and a tie as a half. An item is not set against itself."""
    wins = (leads > _TIE).astype(np.float32)
    wins += leads >= -_TIE
    wins /= 2
    np.einsum("...ii->...i", wins)[:] = 0
    return wins


def _own(matched: np.ndarray) -> np.ndarray:
    return matched.diagonal(axis1=-2, axis2=-1)[..., None]


def pairwise_terms(matched: np.ndarray) -> np.ndarray:
    """Count how often an item's true pattern matches its own prediction better than another item's.

    Parameters
    ----------
    matched : ndarray, shape (..., n_items, n_items)
        From `matches`.

    Returns
    -------
    ndarray, shape (..., n_items)
        Each item's part in the pairwise accuracy. A pair is a term of both its items, so the parts add up to
        twice the accuracy.
    """
    size = matched.shape[-1]
    wins = _wins(_own(matched) - matched)
    return (wins.sum(axis=-1, dtype=np.float64) + wins.sum(axis=-2, dtype=np.float64)) / (size * (size - 1))


def rank_accuracy(matched: np.ndarray) -> np.ndarray:
    """Return the share of the other true patterns that a prediction matches less than its own. (...)."""
    return pairwise_terms(matched.swapaxes(-2, -1)).sum(axis=-1) / 2


def two_versus_two(matched: np.ndarray) -> np.ndarray:
    """Return the share of item pairs whose right assignment matches better than the swap. (...)."""
    size = matched.shape[-1]
    leads = _own(matched) - matched
    return _wins(leads + leads.swapaxes(-2, -1)).sum(axis=(-2, -1), dtype=np.float64) / (size * (size - 1))
