"""What a study asks of its tests: how many draws, of what, and from which seed."""

import zlib
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.labelled.items import LARGE_FROM

Over = Literal["items", "participants", "both"]
DEFAULT_OVER: Over = "both"


@dataclass(frozen=True)
class Resampling:
    """The settings of inference. A `Design` applies them to a target.

    Parameters
    ----------
    permutations, bootstrap : int
        The numbers of permutations and of bootstrap draws. 0 skips either.
    seed : int
        The seed of every random stream.
    over : str
        What the bootstrap resamples: "items", "participants" or "both".
    large_from : int
        The number of items from which large-sample methods take the place of resampling, where they can.
    """

    permutations: int
    bootstrap: int
    seed: int
    over: Over = DEFAULT_OVER
    large_from: int = field(default=LARGE_FROM, kw_only=True)

    def __post_init__(self) -> None:
        if self.over not in get_args(Over):
            raise InputError(f"over must be one of {listing(get_args(Over))}, not {self.over!r}")
        if self.permutations < 0:
            raise InputError(f"permutations must be 0 or more, not {self.permutations}")
        if self.bootstrap < 0 or self.bootstrap == 1:
            raise InputError(f"bootstrap must be 0, or 2 or more, not {self.bootstrap}")

    def stream(self, purpose: str, size: int) -> np.random.Generator:
        """Start a random stream. Each purpose has its own, so all models get the same draws.

        Parameters
        ----------
        purpose : str
            What the numbers are for.
        size : int
            The number of units that are drawn from.

        Returns
        -------
        numpy.random.Generator
            One that depends only on the seed and these two arguments.
        """
        return np.random.default_rng([self.seed % 2**64, zlib.crc32(purpose.encode()), size])
