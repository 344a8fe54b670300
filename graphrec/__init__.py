"""A recommender that lives in a graph database and can say why."""

from graphrec.answers.results import Prediction, Reason, Recommendation, Recommendations
from graphrec.errors import DatabaseError, GraphrecError, InputError, NotBuiltError
from graphrec.graph import Graph, open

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
