"""Statistics: each is an encoder to bounded integers and a decoder back. See docs/statistics.md."""

from tgdp.queries.decoding import Answer, GroupShape, decode
from tgdp.queries.encoding import encode, encode_vector
from tgdp.queries.prediction import epsilon_for_width, predict_variance, predict_width
from tgdp.queries.query import Query
from tgdp.queries.statistics import STATISTICS
from tgdp.queries.terms import Terms, derive_terms

__all__ = [
    "STATISTICS",
    "Answer",
    "GroupShape",
    "Query",
    "Terms",
    "decode",
    "derive_terms",
    "encode",
    "encode_vector",
    "epsilon_for_width",
    "predict_variance",
    "predict_width",
]
