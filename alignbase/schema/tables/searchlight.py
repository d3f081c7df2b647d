"""The peaks of searchlight maps. The maps themselves are artifacts."""

from alignbase.schema.tables.declare import (
    added,
    correlation,
    integer,
    job_key,
    number,
    probability,
    table,
    text,
)
from alignbase.schema.tables.rsa import MODEL, TARGET, labels, layer

table(
    "map_peaks",
    "Each layer's highest sphere, and the other significant local maxima",
    job_key(),
    *labels([*MODEL, *TARGET]),
    text("participant", "Whose map it is, where the participants' grids differ"),
    text("controls", "The models and targets whose ranks were regressed out of both sides"),
    layer(),
    integer("rank", "The peak's place in its layer, from the highest", 1),
    *(number(axis, f"The sphere's centre along {axis}, in millimetres") for axis in "xyz"),
    correlation("rho", "The mean of the participants' scores in this sphere"),
    probability("p", "One-sided p-value from permuting items, corrected over spheres and layers"),
    probability("p_participants", "The same from flipping the signs of the participants' scores"),
    integer("n_spheres", "The spheres that have a score"),
    integer("n_significant", "Those with p under 0.05 in this layer", optional=True),
    integer("n_items", "Items compared", 3),
    text("reason", "Why there is no score", optional=True),
    added(text("space", "The template or the coordinates that x, y and z are in", optional=True)),
    added(text("hemisphere", "L or R, on a mesh or in a template", optional=True, values=["L", "R"])),
    added(integer("vertex", "The vertex in that hemisphere's mesh, from 0", optional=True)),
    added(
        text("structure", "On a mesh: the cortex or the subcortical structure, as in CIFTI", optional=True)
    ),
    added(text("region", "The region of the target's atlas that it lies in", optional=True)),
    added(labels(["measure"])[0], released_value="spearman"),
    key=[*MODEL, *TARGET, "measure", "participant", "controls", "layer", "rank"],
    references={"models": ["model"], "targets": TARGET},
)
