"""Sixteen float32 values as one numba value.

Left to itself, the compiler guards each short loop with overlap checks and a scalar tail, which cost more
than the arithmetic. These map straight to LLVM's portable vectors: AVX on x86-64, NEON on arm64.
Nothing here checks bounds, so callers pad their arrays by `WIDTH`.
"""

from collections.abc import Callable
from typing import Any

import penward.models.numeric.jit  # noqa: F401 (numba must load there first)

# isort: split
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 16

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_SIMD = type("Simd", (types.Type,), {})("Simd")
_FUSE = ("contract",)

register_model(type(_SIMD))(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.bitcast(builder.gep(array.data, [args[1]]), _VECTOR.as_pointer())


def _load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _SIMD(array, types.intp), emit


def _store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, _SIMD), emit


def _splat(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _in_every_lane(builder, args[0])

    return _SIMD(types.float32), emit


def _spread(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, args), ir.FloatType().as_pointer())
        return _in_every_lane(builder, builder.load(address))

    return _SIMD(array, types.intp), emit


def _in_every_lane(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _shifted(_: Any, vector: Any, first: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        order = ir.VectorType(ir.IntType(32), WIDTH)([WIDTH, *range(WIDTH - 1)])
        return builder.shuffle_vector(args[0], args[1], order)

    return _SIMD(_SIMD, _SIMD), emit


def _pairwise(operation: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_: Any, left: Any, right: Any) -> Any:
        return _SIMD(_SIMD, _SIMD), lambda context, builder, signature, args: operation(builder, *args)

    return intrinsic(typed)


def _absolute_difference(builder: Any, left: Any, right: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    fabs = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fabs.v{WIDTH}f32")
    return builder.call(fabs, [builder.fsub(left, right)])


def _squared_difference(builder: Any, left: Any, right: Any) -> Any:
    difference = builder.fsub(left, right)
    return builder.fmul(difference, difference, flags=_FUSE)


def _add_gap(_: Any, total: Any, left: Any, right: Any, absolute: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        gaps = (gap(builder, args[1], args[2]) for gap in (_absolute_difference, _squared_difference))
        return builder.select(args[3], *(builder.fadd(args[0], gap, flags=_FUSE) for gap in gaps))

    return _SIMD(_SIMD, _SIMD, _SIMD, types.boolean), emit


# `load` and `store` take a contiguous float32 array and an offset into its flat memory.
load = intrinsic(_load)
store = intrinsic(_store)
splat = intrinsic(_splat)
spread = intrinsic(_spread)  # `splat` of the value at an offset, as for `load`
shifted = intrinsic(_shifted)  # each value moves up one lane, and lane 0 is the second argument's
add = _pairwise(lambda builder, left, right: builder.fadd(left, right, flags=_FUSE))
multiply = _pairwise(lambda builder, left, right: builder.fmul(left, right, flags=_FUSE))
minimum = _pairwise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
add_gap = intrinsic(_add_gap)  # the total plus the absolute difference, or else the squared one
