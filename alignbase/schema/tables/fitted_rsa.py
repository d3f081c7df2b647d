"""The weights of fitted RSA. Its scores are in `scores`, under 'reweighted' and 'layer-mixture'."""

from alignbase.schema.tables.declare import job_key, probability, table, text
from alignbase.schema.tables.rsa import MODEL, TARGET, labels, layer

table(
    "mixture_weights",
    "Each layer's share in the mixture of a model's z-scored RDMs that fits a target best",
    job_key(),
    *labels([*MODEL, *TARGET]),
    layer(),
    text("layer_name", "The layer's name in the model", optional=True),
    probability("weight", "Its share in the fit to all items; empty for a layer whose RDM is constant"),
    probability("lowest", "Its least share in any fold"),
    probability("highest", "Its greatest share in any fold"),
    key=[*MODEL, *TARGET, "layer"],
    references={"pairings": [*MODEL, *TARGET]},
)
