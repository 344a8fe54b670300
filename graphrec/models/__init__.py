"""The models by name: their settings, how each is fitted, and how it answers from its weights.

A model's code is imported only when it is used, which keeps a single query from the shell quick.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType
from typing import Any

from graphrec.data.arrays import Weights
from graphrec.errors import InputError

_FITTED_IN = {
    "models.htcf.predictor": "models.htcf.edges",
    "models.ratings.process": "models.ratings.training",
    "ratings.walk": "ratings.walk_fit",
}


@dataclass(frozen=True)
class Method:
    """One thing that is fitted. The default model is three of them."""

    name: str
    module: str
    """Holds the settings and the class that answers."""
    settings_class: str
    prefix: str
    """What the names of its numbers and properties start with."""
    edges: tuple[str, ...]
    fixed: tuple[tuple[str, Any], ...] = ()
    """Settings that define the method, and so cannot be chosen."""

    @property
    def code(self) -> ModuleType:
        return import_module(f"graphrec.{self.module}")

    @property
    def setting_names(self) -> list[str]:
        return [
            each.name
            for each in fields(getattr(self.code, self.settings_class))
            if each.name not in dict(self.fixed)
        ]

    def settings(self, given: Mapping[str, Any]) -> Any:
        """The defaults, with those of the given settings that this method has."""
        kind = getattr(self.code, self.settings_class)
        defaults = kind()
        own = {
            name: _typed(name, given[name], getattr(defaults, name))
            for name in self.setting_names
            if name in given
        }
        return kind(**own, **dict(self.fixed))

    def fit(self, facts: Any, context: Any, settings: Any) -> Weights:
        """From histories and a structure, or from sessions and a site."""
        code = (
            self.code if hasattr(self.code, "fit") else import_module(f"graphrec.{_FITTED_IN[self.module]}")
        )
        weights: Weights = code.fit(facts.rated() if self is JOINT else facts, context, settings)
        return weights


def _htcf(name: str, **fixed: float) -> Method:
    return Method(
        name, "models.htcf.predictor", "HtcfSettings", "htcf_", ("SIMILAR_TO",), tuple(fixed.items())
    )


JOINT = Method("joint", "models.ratings.process", "JointSettings", "rating_", ("COVARIES_WITH",))
WALK = Method("walk", "ratings.walk", "WalkSettings", "walk_", ("SIMILAR_TO",))
BLEND = Method("blend", "web.blend", "BlendSettings", "page_", ("SIMILAR_TO", "LEADS_TO", "VISITED_WITH"))
TWO_LAYER = Method("two-layer", "models.two_layer.model", "TwoLayerSettings", "page_", ("SIMILAR_TO",))
PAPER = {
    method.name: method
    for method in (
        _htcf("htcf"),
        _htcf("hcf", omega=0),
        _htcf("tcf", lambda_=0),
        _htcf("ibcf", lambda_=0, omega=0),
        _htcf("gis-gd", alpha=1, omega=0),
    )
}
METHODS = {
    "ratings": {"default": JOINT, **PAPER},
    "ranking": {"default": WALK, **PAPER},
    "sessions": {"default": BLEND, "two-layer": TWO_LAYER},
}


def check_settings(given: Mapping[str, Any], methods: Sequence[Method], also: Sequence[str] = ()) -> None:
    known = sorted({name for method in methods for name in method.setting_names} | set(also))
    if unknown := [name for name in given if name not in known]:
        raise InputError(
            f"{unknown[0]!r} is not a setting here. The settings are: {', '.join(known) or 'none'}."
        )


def _typed(name: str, value: Any, default: Any) -> Any:
    for kind, accepted, words in (
        (bool, bool, "true or false"),
        (int, Integral, "a whole number"),
        (float, Real, "a number"),
        (str, str, "text"),
    ):
        if type(default) is kind:
            if not isinstance(value, accepted) or isinstance(value, bool) != (kind is bool):
                raise InputError(f"{name} must be {words}, not {value!r}.")
            return kind(value)
    return value


def predictor(
    method: Method, weights: Weights, settings: Any, structure: Any, training: Callable[[], Any]
) -> Any:
    """A `Predictor`. HTCF calls `training` for all users' ratings; the default needs none."""
    if method is JOINT:
        return method.code.Joint(weights, structure)
    return method.code.HtcfPredictor(weights.numbers["htcf_span"], training, structure, settings)


def ranker(method: Method, weights: Weights, settings: Any, structure: Any) -> Any:
    """A `Ranker`."""
    if method is WALK:
        return method.code.Walk(weights, structure)
    from graphrec.models.htcf.ranker import HtcfRanker

    return HtcfRanker(weights, structure.item_count, settings)


def next_page(method: Method, weights: Weights, settings: Any, sessions: Any, site: Any) -> Any:
    """A `NextPage`."""
    return (method.code.Blend if method is BLEND else method.code.TwoLayer)(weights, sessions, site, settings)
