"""Products of small matrices. A call to BLAS would cost more, and would round a row differently in another batch."""

from graphrec.compute.kernels import bare_kernel
from graphrec.compute.lanes import LANES, NATIVE, add, filled, load
from graphrec.data.arrays import Floats, Places

_ROWS = NATIVE // 2
"""Their sums fill eight registers, which keeps the processor's multipliers busy."""


@bare_kernel
def add_product(left: Floats, rows: Places, columns: Places, right: Floats, out: Floats, at: int) -> None:
    """`out[:, at:] += left[rows][:, columns] @ right`, where `right` is `padded`."""
    last, width, stride = len(rows) - 1, right.shape[1], out.shape[1]
    for first in range(0, len(rows), _ROWS):
        a, b = left[rows[first]], left[rows[min(first + 1, last)]]
        c, d = left[rows[min(first + 2, last)]], left[rows[min(first + 3, last)]]
        e, f = left[rows[min(first + 4, last)]], left[rows[min(first + 5, last)]]
        g, h = left[rows[min(first + 6, last)]], left[rows[min(first + 7, last)]]
        for lane in range(0, width, LANES):
            p = q = r = s = t = u = v = w = filled(0)
            for step in range(len(columns)):
                k, by = columns[step], load(right, step * width + lane)
                p, q, r, s = p + by * a[k], q + by * b[k], r + by * c[k], s + by * d[k]
                t, u, v, w = t + by * e[k], u + by * f[k], v + by * g[k], w + by * h[k]
            sums = p, q, r, s, t, u, v, w
            for row in range(_ROWS):
                if first + row <= last:
                    add(out, (first + row) * stride + at + lane, sums[row])
