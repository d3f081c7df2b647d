"""Tests that are corrected over the regions of an atlas."""

from alignbase.schema.tables.declare import job_key, probability, table, text
from alignbase.schema.tables.rsa import PAIRING, labels, layer

table(
    "region_tests",
    "Each layer's test against chance on a region, corrected over the atlas's regions",
    job_key(),
    text("atlas", "The target of the study file whose atlas has the region"),
    *labels(PAIRING),
    layer(),
    probability("p", "One-sided p-value of the maximum over regions, in this layer"),
    probability("p_best", "That of the region's best layer, by the maximum over regions and layers"),
    key=[*PAIRING, "layer"],
    references={"scores": [*PAIRING, "layer"]},
)
