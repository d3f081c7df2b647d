"""What each participant's responses hold, and how reliable they are."""

from alignbase.schema.tables.declare import correlation, integer, job_key, number, table, text
from alignbase.schema.tables.rsa import TARGET, labels

table(
    "recordings",
    "Each participant of a target that was read from responses",
    *labels(TARGET),
    integer("position", "The participant's place", 1),
    text("participant", "The participant's name, from the file or its name"),
    integer("n_trials", "The rows of the responses: trials, or else items", 1),
    integer("n_runs", "The runs, where they are known", 1, optional=True),
    integer("n_channels", "The voxels, vertices or sensors that have values", 1),
    integer("n_items", "The items that those rows have, before any `subset`", 1, optional=True),
    text("grid", "A volume's shape, affine and NIfTI space code, or a mesh, as JSON", optional=True),
    key=[*TARGET, "position"],
    references={"targets": TARGET},
    results=False,
)

table(
    "split_halves",
    "How well the RDMs of two halves of a participant's trials agree",
    job_key(),
    *labels(TARGET),
    text("participant", "The participant's name, from the file or its name"),
    correlation("rho", "Spearman's correlation between the RDMs of the odd and the even runs, or repeats"),
    number(
        "reliability",
        "That of the whole RDM, by Spearman and Brown's formula; 0 where rho is not above 0",
        0,
        1,
    ),
    integer("n_pairs", "Pairs of items that both halves have", 3, optional=True),
    text("reason", "Why there is no result", optional=True),
    key=[*TARGET, "participant"],
    references={"recordings": [*TARGET, "participant"]},
)
