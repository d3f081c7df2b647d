from .api import Results, open, public_data
from .compute.decoding_in_memory import DecodingScores, decode
from .compute.encoding_fit import EncodingFit
from .compute.encoding_in_memory import EncodingScores, banded_ridge, encode
from .compute.in_memory import Scores, compare, partition_variance, score
from .errors import AlignbaseError
from .ingest.arrays.in_memory import as_embeddings, as_rdms
from .ingest.series.in_memory import as_events, as_time_series
from .labelled.arrays import Embeddings, RDMs
from .labelled.series import TimeSeries
from .labelled.timeline import EventVectors

__version__: str
__all__ = [
    "AlignbaseError",
    "DecodingScores",
    "Embeddings",
    "EncodingFit",
    "EncodingScores",
    "EventVectors",
    "RDMs",
    "Results",
    "Scores",
    "TimeSeries",
    "as_embeddings",
    "as_events",
    "as_rdms",
    "as_time_series",
    "banded_ridge",
    "compare",
    "decode",
    "encode",
    "open",
    "partition_variance",
    "public_data",
    "score",
]
