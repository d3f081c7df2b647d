"""Finding the parts of arrays that were stacked."""

from collections.abc import Iterable
from itertools import accumulate, pairwise


def consecutive(sizes: Iterable[int]) -> list[slice]:
    """Return the rows that parts of these sizes take, one after another."""
    return [slice(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]
