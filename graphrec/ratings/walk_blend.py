"""Learns how much each term of the top-N score counts, from what users took next."""

import numpy as np
from scipy.optimize import minimize

from graphrec.data.arrays import Floats, Ints

_CAUTION = 10.0
_FACTORS = (0.1, 0.4, 0.7, 1.4, 2.5)
_DISCOUNTS = np.linspace(1, 0.05, 20) / np.log2(np.arange(2, 22))
_CONVINCING = 1.5
"""How many standard errors a change must gain to be kept."""


def learned_blend(terms: Floats, answers: Floats, usual: Floats, floors: Floats, groups: Ints) -> Floats:
    """`terms` is users by candidates by terms. An answer is a candidate's worth if it was taken next, 0 if it
    was not, and NaN if it could not have been.
    """
    useful = np.nansum(answers, axis=1) > 0
    if not useful.any():
        return usual
    barred, answers = np.where(np.isnan(answers[useful]), np.float32(-1e4), 0), np.nan_to_num(answers[useful])
    terms = terms[useful] - terms[useful].mean(axis=1, keepdims=True)
    return _sharpened(terms, answers, barred, _likeliest(terms, answers, barred, usual, floors), groups)


def _likeliest(terms: Floats, answers: Floats, barred: Floats, usual: Floats, floors: Floats) -> Floats:
    """The weights under which a softmax gives the answers most probability, drawn towards the usual ones."""
    terms = terms.reshape(-1, len(usual))
    units = np.sqrt(np.einsum("rt,rt->t", terms, terms) / len(terms)).clip(min=1e-2).astype(np.float64)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        change = scaled / units - usual
        logits = (terms @ (usual + change).astype(np.float32)).reshape(answers.shape) + barred
        logits -= logits.max(axis=1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
        errors = np.exp(logits) * answers.sum(axis=1, keepdims=True) - answers
        value = _CAUTION / 2 * change @ change - (answers * logits).sum(dtype=np.float64)
        return value / len(answers), (errors.ravel() @ terms + _CAUTION * change) / units / len(answers)

    bounds, options = [(floor, None) for floor in floors * units], {"maxiter": 60, "ftol": 1e-6}
    return np.asarray(minimize(loss, usual * units, jac=True, bounds=bounds, options=options).x / units)


def _sharpened(terms: Floats, answers: Floats, barred: Floats, weights: Floats, groups: Ints) -> Floats:
    """A softmax cares about every candidate, and a list about its top. So scale each group for the top."""

    def gains(scores: Floats) -> Floats:
        top = np.argsort(-scores, axis=1)[:, : len(_DISCOUNTS)]
        return np.asarray(np.take_along_axis(answers, top, 1) @ _DISCOUNTS[: top.shape[1]])

    scores = terms @ weights.astype(np.float32) + barred
    for group in [*np.unique(groups)] * 2:
        part = terms @ (weights * (groups == group)).astype(np.float32)
        if part.any():
            changes = np.array([gains(scores + (factor - 1) * part) for factor in _FACTORS]) - gains(scores)
            sure = changes.sum(axis=1) - _CONVINCING * np.sqrt((changes**2).sum(axis=1))
            if sure.max() > 0:
                factor = _FACTORS[int(sure.argmax())]
                scores, weights = scores + (factor - 1) * part, np.where(groups == group, factor, 1) * weights
    return weights
