"""The ways to compare two vectors that have an entry for each pair of items."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Similarity:
    """A similarity is x·y / (‖x‖ ‖y‖) of two prepared vectors, unless it counts concordant pairs.

    Attributes
    ----------
    ranks : bool
        Whether the values are replaced by their centred ranks.
    centres : bool
        Whether the values' mean is taken off.
    norm : str
        "length" is the vector's own. "untied" is the length that its ranks would have without ties. "count"
        is the root of its sum, for a vector that marks neighbours.
    counts_concordance : bool
        Whether it is Kendall's concordant less discordant pairs, and so no inner product.
    whitens : bool
        Whether the vectors, once centred, go through `Whitening`.
    """

    ranks: bool = False
    centres: bool = False
    norm: Literal["length", "untied", "count"] = "length"
    counts_concordance: bool = False
    whitens: bool = False

    @property
    def after_whitening(self) -> "Similarity":
        return COSINE if self.whitens else self

    @property
    def is_centred(self) -> bool:
        """Whether an unrelated model scores 0 on average. A cosine also has the product of the two means."""
        return self.ranks or self.centres

    @property
    def has_large_sample_methods(self) -> bool:
        """Whether it is a plain correlation, of values or of ranks."""
        return self in (SPEARMAN, PEARSON)


SPEARMAN = Similarity(ranks=True)
RHO_A = Similarity(ranks=True, norm="untied")
TAU_A = Similarity(ranks=True, counts_concordance=True)
PEARSON = Similarity(centres=True)
COSINE = Similarity()
WHITENED_COSINE = Similarity(whitens=True)
WHITENED_PEARSON = Similarity(centres=True, whitens=True)
OVERLAP = Similarity(norm="count")
