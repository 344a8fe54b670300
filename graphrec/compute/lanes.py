"""Sixteen floats as one value in a kernel, which LLVM turns into whatever vector instructions the processor has.

numba makes such instructions only from long, plain loops, and a query is many short ones. Lanes take `+`, `-`, `*`,
`/`, `min` and `max`, with each other or with a number, and `lanes[k]`. A place in an array counts from its first
element, whatever its shape. Nothing checks bounds, so arrays come from `padded`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from graphrec.data.arrays import Floats

LANES = 16
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_CACHE_LINE = 64
NATIVE = LANES if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else LANES // 2
"""The lanes that one register holds, at most."""


def rounded(count: int) -> int:
    """Up to a whole number of lanes."""
    return -(-count // LANES) * LANES


def padded(*shape: int, holding: Floats | None = None) -> Floats:
    """Zeros, with rows that are whole lanes and start on cache lines. `holding` goes in their first places."""
    shape = *shape[:-1], rounded(shape[-1])
    raw = np.zeros(math.prod(shape) + LANES, np.float32)
    array = raw[-raw.ctypes.data % _CACHE_LINE // raw.itemsize :][: math.prod(shape)].reshape(shape)
    if holding is not None:
        array[tuple(map(slice, holding.shape))] = holding
    return array


class _Lanes(types.Type):  # type: ignore[misc]
    pass


@register_model(_Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_TYPE = _Lanes("lanes")


def _repeated(code: Any, value: Any) -> Any:
    one = code.insert_element(ir.VectorType(value.type, LANES)(None), value, ir.IntType(32)(0))
    return code.shuffle_vector(one, one, _INTS(None))


def _lowered(emit: Callable[..., Any], operands: str) -> Any:
    """`operands` has a letter for each: lanes or a number to fill them, an array, or an integer."""

    def generate(context: Any, code: Any, signature: Any, values: Any) -> Any:
        def given(letter: str, kind: Any, value: Any) -> Any:
            if letter == "a":
                return context.make_array(kind)(context, code, value).data
            if letter == "i":
                return context.cast(code, value, kind, types.int64)
            return value if kind == _TYPE else _repeated(code, context.cast(code, value, kind, types.float32))

        return emit(code, *map(given, operands, signature.args, values, strict=True))

    return generate


def _instruction(operands: str, result: Any = _TYPE) -> Callable[[Callable[..., Any]], Any]:
    def declare(emit: Callable[..., Any]) -> Any:
        def typed(*kinds: Any) -> Any:
            flat = all(kind.layout == "C" for kind in kinds if isinstance(kind, types.Array))
            return (result(*kinds), _lowered(emit, operands)) if flat else None

        by_count = (lambda _, a: typed(a)), (lambda _, a, b: typed(a, b)), (lambda _, a, b, c: typed(a, b, c))
        return intrinsic(by_count[len(operands) - 1])

    return declare


def _call(code: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in values])
    return code.call(get_or_insert_function(code.module, kind, f"llvm.{name}"), values, **options)


def _address(code: Any, data: Any, place: Any) -> Any:
    return code.bitcast(code.gep(data, [place]), ir.VectorType(data.type.pointee, LANES).as_pointer())


def _operator(functions: tuple[Any, ...], emit: Callable[..., Any]) -> None:
    for function in functions:
        type_callable(function)(lambda _: lambda a, b: _TYPE if _TYPE in (a, b) else None)
        for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
            lower_builtin(function, *kinds)(_lowered(emit, "ll"))


_FUSED = ("contract",)
_operator((operator.add, operator.iadd), lambda code, a, b: code.fadd(a, b, flags=_FUSED))
_operator((operator.sub,), lambda code, a, b: code.fsub(a, b, flags=_FUSED))
_operator((operator.mul, operator.imul), lambda code, a, b: code.fmul(a, b, flags=_FUSED))
_operator((operator.truediv,), lambda code, a, b: code.fdiv(a, b))
_operator((max,), lambda code, a, b: code.select(code.fcmp_ordered(">", a, b), a, b))
_operator((min,), lambda code, a, b: code.select(code.fcmp_ordered("<", a, b), a, b))
type_callable(operator.getitem)(lambda _: lambda a, b: types.float32 if a == _TYPE else None)
lower_builtin(operator.getitem, _Lanes, types.Integer)(_lowered(ir.IRBuilder.extract_element, "li"))


@_instruction("l")
def filled(code: Any, value: Any) -> Any:
    return value


@_instruction("ai")
def load(code: Any, array: Any, place: Any) -> Any:
    """From an array of float32, or of signed integers."""
    lanes = code.load(_address(code, array, place), align=2)
    return lanes if lanes.type == _FLOATS else code.sitofp(lanes, _FLOATS)


@_instruction("ai")
def load_bits(code: Any, array: Any, place: Any) -> Any:
    """The bits of 32-bit integers, to be moved and stored again."""
    return code.bitcast(code.load(_address(code, array, place), align=4), _FLOATS)


def halved(values: Floats) -> Any:
    """As bfloat16: the upper half of each float32, which is good to three digits."""
    return ((values.astype(np.float32, copy=False).view(np.uint32) + 0x8000) >> 16).astype(np.uint16)


@_instruction("ai")
def load_halved(code: Any, array: Any, place: Any) -> Any:
    halves = code.zext(code.load(_address(code, array, place), align=2), _INTS)
    return code.bitcast(code.shl(halves, _INTS(16)), _FLOATS)


@_instruction("aii")
def load_until(code: Any, array: Any, place: Any, end: Any) -> Any:
    """Reads nothing from `end` on, and has minus infinity there."""
    wanted = code.icmp_signed(
        "<", _INTS(list(range(LANES))), _repeated(code, code.trunc(code.sub(end, place), ir.IntType(32)))
    )
    given = _address(code, array, place), ir.IntType(32)(4), wanted, _FLOATS(-math.inf)
    return _call(code, "masked.load.v16f32.p0", _FLOATS, *given)


@_instruction("ail", types.void)
def store(code: Any, array: Any, place: Any, lanes: Any) -> None:
    code.store(lanes, code.bitcast(code.gep(array, [place]), _FLOATS.as_pointer()), align=4)


@_instruction("ail", types.void)
def add(code: Any, array: Any, place: Any, lanes: Any) -> None:
    address = _address(code, array, place)
    code.store(code.fadd(code.load(address, align=4), lanes, flags=_FUSED), address, align=4)


@_instruction("lai")
def picked(code: Any, lanes: Any, array: Any, place: Any) -> Any:
    """The lanes that the int32s at this place name. LLVM finds the instruction for this only a register at a time."""

    def run(a: Any, b: Any, first: int, count: int) -> Any:
        return code.shuffle_vector(
            a, b, ir.VectorType(ir.IntType(32), count)(list(range(first, first + count)))
        )

    def within(source: Any, names: Any) -> Any:
        found, names = source.type(None), code.and_(names, names.type(NATIVE - 1))
        for lane in map(ir.IntType(32), range(NATIVE)):
            found = code.insert_element(
                found, code.extract_element(source, code.extract_element(names, lane)), lane
            )
        return found

    every = code.load(_address(code, array, place), align=4)
    if NATIVE == LANES:
        return within(lanes, every)
    low, high = (run(lanes, lanes, first, NATIVE) for first in (0, NATIVE))
    halves = [
        code.select(code.icmp_signed("<", names, names.type(NATIVE)), within(low, names), within(high, names))
        for names in (run(every, every, first, NATIVE) for first in (0, NATIVE))
    ]
    return run(halves[0], halves[1], 0, LANES)


@_instruction("lll")
def either(code: Any, test: Any, a: Any, b: Any) -> Any:
    """`a` where `test` is above 0, and `b` elsewhere."""
    return code.select(code.fcmp_ordered(">", test, _FLOATS(0.0)), a, b)


@_instruction("ll", types.int64)
def above(code: Any, a: Any, b: Any) -> Any:
    """A bit for each lane."""
    return code.zext(code.bitcast(code.fcmp_ordered(">", a, b), ir.IntType(LANES)), ir.IntType(64))


@_instruction("i", types.int64)
def bit_count(code: Any, bits: Any) -> Any:
    return code.ctpop(bits)


@_instruction("l", types.float32)
def total(code: Any, lanes: Any) -> Any:
    return _call(
        code, "vector.reduce.fadd.v16f32", ir.FloatType(), ir.FloatType()(-0.0), lanes, fastmath=("reassoc",)
    )


@_instruction("l")
def sqrt(code: Any, lanes: Any) -> Any:
    return _call(code, "sqrt.v16f32", _FLOATS, lanes)


@_instruction("l")
def log(code: Any, lanes: Any) -> Any:
    """Of positive numbers, to single precision: x = m 2^e with m near 1, and log m = 2 atanh((m - 1) / (m + 1))."""
    bits, mantissa = code.bitcast(lanes, _INTS), _INTS(23)
    powers = code.ashr(code.sub(bits, _INTS(int(np.float32(0.5**0.5).view(np.int32)))), mantissa)
    near_one, one = code.bitcast(code.sub(bits, code.shl(powers, mantissa)), _FLOATS), _FLOATS(1.0)
    ratio, series = code.fdiv(code.fsub(near_one, one), code.fadd(near_one, one)), _FLOATS(2 / 7)
    for term in (2 / 5, 2 / 3, 2.0):
        series = _call(code, "fmuladd.v16f32", _FLOATS, series, code.fmul(ratio, ratio), _FLOATS(term))
    whole = code.fmul(code.sitofp(powers, _FLOATS), _FLOATS(math.log(2)))
    return _call(code, "fmuladd.v16f32", _FLOATS, series, ratio, whole)
