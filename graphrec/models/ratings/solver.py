"""Solves each user's neighbour weights together, in time linear in the length of their history.

A user's ratings, less their baselines, have the covariance C = V V' + T. V holds the items' vectors. T is
noise plus moods: offsets that fade exponentially with time. A Kalman filter over the moods applies the
inverse of T's Cholesky factor in one pass, and Woodbury's identity does the rest.
"""

from typing import NamedTuple

import numpy as np

from graphrec.compute.kernels import summing_kernel
from graphrec.data.arrays import Floats, Ints

MOOD_SECONDS = np.array([8, 200, 1e4, 5e6])
"""How long each mood lasts: one screen, a few minutes, an evening, a season."""

PRIOR_ROWS = 10
"""How many ratings it takes for a user's own spread to count as much as everyone's."""


class Filter(NamedTuple):
    """For each row: how much of each mood is left from the row before, how far the row moves each, and the
    inverse of its surprise's standard deviation."""

    fades: Floats
    gains: Floats
    scales: Floats


def mood_filter(starts: Ints, times: Floats, noise: float, moods: Floats) -> Filter:
    """A row with no time shares no mood. `moods` are their variances."""
    gaps = np.abs(np.diff(times, prepend=np.nan)).astype(np.float32)
    gaps[starts[:-1][np.diff(starts) > 0]] = np.nan
    fades = np.exp(np.fmax(gaps[:, None] / -MOOD_SECONDS.astype(np.float32), -30))
    result = Filter(fades, np.empty_like(fades), np.empty(len(times), np.float32))
    _filter(*result, float(noise), moods, np.zeros((len(moods), len(moods))))
    return result


@summing_kernel
def _filter(fades: Floats, gains: Floats, scales: Floats, noise: float, moods: Floats, known: Floats) -> None:
    for row in range(len(scales)):
        total = noise
        for a in range(4):
            unknown = moods[a]
            for b in range(4):
                known[a, b] *= fades[row, a] * fades[row, b]
                unknown -= known[a, b]
            gains[row, a] = unknown
            total += unknown
        for a in range(4):
            for b in range(4):
                known[a, b] += gains[row, a] * gains[row, b] / total
        for a in range(4):
            gains[row, a] /= total
        scales[row] = total**-0.5


@summing_kernel
def _whiten(table: Floats, first: int, steps: Filter, state: Floats, backwards: np.bool_) -> None:
    """Multiply by the inverse of T's Cholesky factor in place, or, `backwards`, by its transpose."""
    fades, gains, scales = steps
    for k in range(state.shape[1]):
        state[0, k] = state[1, k] = state[2, k] = state[3, k] = 0
    s0, s1, s2, s3 = state[0], state[1], state[2], state[3]
    for step in range(len(table)):
        at = len(table) - 1 - step if backwards else step
        row, line = first + at, table[at]
        f0, f1, f2, f3 = fades[row, 0], fades[row, 1], fades[row, 2], fades[row, 3]
        g0, g1, g2, g3 = gains[row, 0], gains[row, 1], gains[row, 2], gains[row, 3]
        scale = scales[row]
        if backwards:
            for k in range(len(line)):
                x = line[k] * scale - (g0 * s0[k] + g1 * s1[k] + g2 * s2[k] + g3 * s3[k])
                s0[k], s1[k], s2[k], s3[k] = (
                    f0 * (s0[k] + x),
                    f1 * (s1[k] + x),
                    f2 * (s2[k] + x),
                    f3 * (s3[k] + x),
                )
                line[k] = x
        else:
            for k in range(len(line)):
                a, b, c, d = f0 * s0[k], f1 * s1[k], f2 * s2[k], f3 * s3[k]
                x = line[k] - (a + b + c + d)
                s0[k], s1[k], s2[k], s3[k] = a + g0 * x, b + g1 * x, c + g2 * x, d + g3 * x
                line[k] = x * scale


@summing_kernel
def _sweep(matrix: Floats, pivot: Floats) -> None:
    """Gauss-Jordan on [[G, h], [h', q]], which becomes [[-P, P h], [h' P, q - h' P h]] for P = inverse(I + G)."""
    size = len(matrix)
    for k in range(size - 1):
        inverse = np.float32(1) / (matrix[k, k] + np.float32(1))
        for j in range(size):
            pivot[j] = matrix[k, j] * inverse
        for i in range(size):
            factor = matrix[i, k]
            for j in range(size):
                matrix[i, j] -= factor * pivot[j]
            matrix[i, k] = pivot[i]
        for j in range(size):
            matrix[k, j] = pivot[j]
        matrix[k, k] = -inverse


class Solution(NamedTuple):
    tastes: Floats
    """For each user, V'a, and in a last column the variance of their ratings relative to everyone's."""
    weights: Floats
    """a = inverse(C) times the residuals: one for each row."""
    gradients: Floats
    """Of the log likelihood by each item's vector and, in a last column, its baseline. Empty unless asked for."""
    moments: Floats
    """The sum over rows of the expected outer product of taste, likewise."""
    fades: Floats


def solve(
    starts: Ints,
    items: Ints,
    ratings: Floats,
    steps: Filter,
    table: Floats,
    expected: Floats,
    learn: bool = False,
) -> Solution:
    """`table` is each item's vector followed by its baseline. `expected` is each user's taste before any rating."""
    width = table.shape[1]
    out = Solution(
        np.zeros((len(starts) - 1, width), np.float32),
        np.empty(len(items), np.float32),
        np.zeros((len(table) * learn, width), np.float32),
        np.zeros((width, width), np.float32),
        steps.fades,
    )
    rows = np.empty((2, int(np.diff(starts).max(initial=0)), width), np.float32)
    scratch = np.empty((width + 5, width), np.float32)
    _solve(starts, items, ratings, steps, table, expected, out, rows, scratch, np.empty((4, 1), np.float32))
    return out


@summing_kernel
def _solve(
    starts: Ints,
    items: Ints,
    ratings: Floats,
    steps: Filter,
    table: Floats,
    expected: Floats,
    out: Solution,
    rows: Floats,
    scratch: Floats,
    single: Floats,
) -> None:
    last = table.shape[1] - 1
    matrix, state, pivot = scratch[: last + 1], scratch[last + 1 : last + 5], scratch[last + 5]
    for user in range(len(starts) - 1):
        first, count = starts[user], starts[user + 1] - starts[user]
        if not count:
            continue
        own, product, taste = rows[0, :count], rows[1, :count], out.tastes[user]
        for at in range(count):
            vector, residual = table[items[first + at]], ratings[first + at]
            for k in range(last):
                own[at, k] = vector[k]
                residual -= vector[k] * expected[user, k]
            own[at, last] = residual - vector[last]
        _whiten(own, first, steps, state, np.bool_(False))
        np.dot(own.T, own, matrix)
        _sweep(matrix, pivot)
        spread = np.float32((matrix[last, last] + PRIOR_ROWS) / (count + PRIOR_ROWS))
        for k in range(last):
            taste[k] = matrix[last, k]
        taste[last] = spread
        weights = out.weights[first : first + count]
        for at in range(count):
            residual = own[at, last]
            for k in range(last):
                residual -= own[at, k] * taste[k]
            weights[at] = residual
        if len(out.gradients):
            # With w = (taste, -1) and z = (taste + expected, 1), the gradient is -own (P + w z' / spread).
            for k in range(last):
                pivot[k] = taste[k] + expected[user, k]
                matrix[last, k] = matrix[k, last] = 0
            pivot[last], matrix[last, last] = 1, 0
            for i in range(last + 1):
                w, z = (-taste[i] if i < last else np.float32(1)) / spread, pivot[i] / spread
                for k in range(last + 1):
                    out.moments[i, k] += np.float32(count) * (z * pivot[k] - matrix[i, k])
                    matrix[i, k] += w * pivot[k]
            np.dot(own, matrix, product)
            _whiten(product, first, steps, state, np.bool_(True))
            for at in range(count):
                gradient = out.gradients[items[first + at]]
                for k in range(last + 1):
                    gradient[k] += product[at, k]
        _whiten(weights.reshape(count, 1), first, steps, single, np.bool_(True))
