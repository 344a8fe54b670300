"""Hands a kernel a large tuple of arrays by its address. Unpacking each array at each call takes a tenth of a query."""

from typing import Any, cast

import numpy as np
from numba import typeof, types
from numba.core.registry import cpu_target
from numba.extending import NativeValue, intrinsic, models, register_model, typeof_impl, unbox

from graphrec.compute.kernels import bare_kernel
from graphrec.data.arrays import Ints


class _Pinned(tuple[Any, ...]):
    """It keeps the arrays alive, and the memory that describes them as kernels want them."""

    _numba_type_: Any
    memory: Ints
    address: int


class _PinnedType(types.NamedTuple):  # type: ignore[misc]
    pass


register_model(_PinnedType)(models.TupleModel)
typeof_impl.register(_Pinned)(lambda value, _: value._numba_type_)


@unbox(_PinnedType)  # type: ignore[untyped-decorator]
def _from_address(kind: Any, pinned: Any, call: Any) -> Any:
    number = call.pyapi.object_getattr_string(pinned, "address")
    address = call.pyapi.long_as_voidptr(number)
    call.pyapi.decref(number)
    return NativeValue(
        call.builder.load(call.builder.bitcast(address, call.context.get_value_type(kind).as_pointer()))
    )


@intrinsic  # type: ignore[untyped-decorator]
def _store(typing: Any, value: Any, memory: Any) -> Any:
    def generate(context: Any, code: Any, signature: Any, values: Any) -> None:
        data = context.make_array(signature.args[1])(context, code, values[1]).data
        code.store(values[0], code.bitcast(data, values[0].type.as_pointer()))

    return types.void(value, memory), generate


@bare_kernel
def _describe(arrays: Any, memory: Ints) -> None:
    _store(arrays, memory)


def pinned[T: tuple[Any, ...]](arrays: T) -> T:
    """A named tuple for bare kernels alone. They count no references, so they may share one description of it."""
    kind, context, own = typeof(arrays), cpu_target.target_context, _Pinned(arrays)
    own.memory = np.empty(context.get_abi_sizeof(context.get_value_type(kind)) // 8 + 1, np.int64)
    own.address, own._numba_type_ = own.memory.ctypes.data, _PinnedType(kind.types, kind.instance_class)
    _describe(arrays, own.memory)
    return cast(T, own)
