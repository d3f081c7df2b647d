"""The forms in which a measure or an analysis can ask for a model's or a target's data."""

from typing import Literal

Form = Literal[
    "embeddings",  # a vector for each item, which is the mean of any trials
    "trials",  # a vector for each trial, or else for each item
    "epochs",  # the same at every time point
    "rdms",
    "movies",  # an RDM at every time point
    "triplets",
    "events",  # a vector for each event of a timeline
    "delayed",  # those at a recording's samples, once for each delay
    "time_series",
    "channels",  # "trials" or "time_series", which an encoding model can predict
]
