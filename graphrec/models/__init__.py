"""The models by name. A new one is a file that keeps the contract, and a line here."""

from graphrec.errors import InputError
from graphrec.models import baselines
from graphrec.models.contract import Method
from graphrec.models.htcf.predictor import HtcfPredictor
from graphrec.models.htcf.ranker import HtcfRanker
from graphrec.models.htcf.user_based import UserBased
from graphrec.models.ranker.model import DefaultRanker
from graphrec.models.ratings.model import GaussianProcess
from graphrec.models.two_layer.model import MODES, TwoLayer


def _htcf(**fixed: float) -> Method:
    return Method(HtcfRanker, HtcfPredictor, tuple(fixed.items()), sides=("Item",))


METHODS = {
    "default": Method(DefaultRanker, GaussianProcess, sides=("Item", "Page")),
    "htcf": _htcf(),
    "hcf": _htcf(omega=0),
    "tcf": _htcf(lambda_=0),
    "ibcf": _htcf(lambda_=0, omega=0),
    "gis-gd": _htcf(alpha=1, omega=0),
    "two-layer": Method(TwoLayer, sides=("Page", "Item"), in_sessions=True),
    **{mode: Method(TwoLayer, fixed=(("mode", mode),), in_sessions=True) for mode in MODES},
    "ubcf": Method(predictor=UserBased),
    "popularity": Method(baselines.Popularity),
    "trending": Method(baselines.Trending),
    "buy-again": Method(baselines.BuyAgain),
    "item-knn": Method(baselines.ItemKnn),
    "order-counts": Method(baselines.OrderCounts),
    "order-cosine": Method(baselines.OrderCosine),
    "ease": Method(baselines.Ease),
    "markov": Method(baselines.Markov, in_sessions=True),
    "navigation": Method(baselines.NavigationGraph, in_sessions=True),
}


def chosen(typed: object, among: list[str], purpose: str) -> str:
    """The name that was meant, in any case and with any punctuation."""
    key = "".join(filter(str.isalnum, str(typed).lower()))
    found = [
        name for name in among if key == name.replace("-", "") or (key, name) == ("popular", "popularity")
    ]
    if not found:
        raise InputError(f"There is no model called {typed!r} {purpose}. Choose from {', '.join(among)}.")
    return found[0]
