"""A recommender that lives in a graph database and can say why."""

from graphrec.api import Graph, open
from graphrec.errors import DatabaseError, GraphrecError, InputError, NotBuiltError
from graphrec.recommend.results import Prediction, Reason, Recommendation, Recommendations

__all__ = [
    "DatabaseError",
    "Graph",
    "GraphrecError",
    "InputError",
    "NotBuiltError",
    "Prediction",
    "Reason",
    "Recommendation",
    "Recommendations",
    "open",
]
