"""Two processor instructions that kernels need, and that numba does not emit by itself."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from graphrec.compute.kernels import bare_kernel

_CACHE_LINE = 64


@intrinsic  # type: ignore[untyped-decorator]
def add_products(typing: Any, sums: Any, row: Any, x: Any, y: Any) -> Any:
    """`sums[row] += (x * y, x * x, y * y, 1)` as one vector operation."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, row, x, y = arguments
        quad, zero = ir.VectorType(ir.FloatType(), 4), ir.FloatType()(0)

        def lanes(*values: Any) -> Any:
            vector = quad(None)
            for lane, value in enumerate(values):
                vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
            return vector

        def times_plus(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

        # In this form, all that depends on x is worked out once for a loop over y.
        data, ys = context.make_array(signature.args[0])(context, builder, array).data, lanes(y, y, y, y)
        at = builder.gep(builder.bitcast(data, quad.as_pointer()), [row])
        factors = times_plus(ys, quad([0.0, 0.0, 1.0, 0.0]), lanes(x, zero, zero, zero))
        terms = times_plus(ys, factors, lanes(zero, builder.fmul(x, x), zero, ir.FloatType()(1)))
        builder.store(builder.fadd(builder.load(at, align=4), terms), at, align=4)

    return types.void(sums, types.uint64, types.float32, types.float32), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, array: Any, place: Any) -> Any:
    """Start to bring `array[place]` into the cache. A place outside the array is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        byte, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, number, number, number])
        address = builder.bitcast(builder.gep(data, [arguments[1]]), byte)
        function = builder.module.declare_intrinsic("llvm.prefetch", fnty=kind)
        builder.call(function, [address, number(0), number(3), number(1)])

    return types.void(array, types.int64), generate


@bare_kernel
def prefetch_run(array: Any, first: Any, end: Any) -> None:
    step = _CACHE_LINE // array.itemsize
    while first < end:
        prefetch(array, first)
        first += step
    prefetch(array, end - 1)


@bare_kernel
def prefetch_rows(rows: Any, items: Any, each: int, first: int, end: int) -> None:
    """Of `Rows` with `each` rows for an item, those from `first` to `end` of these items."""
    for item in items:
        start, stop = np.int64(rows.starts[item * each + first]), np.int64(rows.starts[item * each + end])
        prefetch_run(rows.columns, start, stop)
        prefetch_run(rows.values, start, stop)
