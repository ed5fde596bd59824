"""A vector of float32, uint8 or uint16 values as one numba value.

Left to itself, the compiler guards each short loop with overlap checks and a scalar tail, which cost more
than the arithmetic. These map straight to LLVM's portable vectors: SSE or AVX on x86-64, NEON on arm64.
Sums of integers saturate. Nothing here checks bounds, so callers pad their arrays by `lanes`.
"""

from collections.abc import Callable
from typing import Any

import penward.models.numeric.jit  # noqa: F401 (numba must load there first)

# isort: split
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

_TRIPLE, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
_HAS_AVX2 = "+avx2" in _FEATURES.split(",")
# Callers keep up to seven float vectors live. SSE's 16 narrow registers hold that many only at 8 lanes.
_FLOAT_LANES = 8 if _TRIPLE.startswith("x86") and not _HAS_AVX2 else 16
_INTEGER_LANES = 32 if _HAS_AVX2 else 16  # one register of bytes

_FUSE = ("contract",)
_INDEX = ir.IntType(32)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.is_float = dtype, dtype == types.float32
        self.lanes = _FLOAT_LANES if self.is_float else _INTEGER_LANES
        super().__init__(f"Vector({dtype})")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(ir.FloatType() if self.is_float else ir.IntType(self.dtype.bitwidth), self.lanes)

    @property
    def total(self) -> _Vector:
        return self if self.is_float else _Vector(types.uint16)

    def call(self, builder: Any, name: str, *args: Any) -> Any:
        suffix = f"v{self.lanes}{'f' if self.is_float else 'i'}{self.dtype.bitwidth}"
        kind = ir.FunctionType(self.llvm, [self.llvm] * len(args))
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}"), args
        )

    def in_every_lane(self, builder: Any, value: Any) -> Any:
        first = builder.insert_element(self.llvm(ir.Undefined), value, _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, self.lanes)(None))


register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])


def _lanes(_: Any, array: Any) -> Any:
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, _Vector(array.dtype).lanes)


def _total_type(_: Any, array: Any) -> Any:
    return types.DType(_Vector(array.dtype).total.dtype)(array), lambda context, *_: context.get_dummy_value()


def _load(_: Any, array: Any, offset: Any) -> Any:
    vector = _Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, args), vector.llvm.as_pointer())
        return builder.load(address, align=1)

    return vector(array, types.intp), emit


def _store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, args), value.llvm.as_pointer())
        builder.store(args[2], address, align=1)

    return types.void(array, types.intp, _Vector(array.dtype)), emit


def _splat(_: Any, array: Any, value: Any) -> Any:
    vector = _Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return vector.in_every_lane(builder, args[1])

    return vector(array, array.dtype), emit


def _highest(_: Any, array: Any) -> Any:
    vector = _Vector(array.dtype)
    return vector(array), lambda *_: vector.llvm([float("inf") if vector.is_float else -1] * vector.lanes)


def _spread(_: Any, array: Any, offset: Any) -> Any:
    vector = _Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return vector.in_every_lane(builder, builder.load(_address(context, builder, signature, args)))

    return vector(array, types.intp), emit


def _widened(_: Any, vector: Any, halvings: Any) -> Any:
    total = vector.total

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if vector.is_float:
            return args[0]
        return builder.lshr(builder.zext(args[0], total.llvm), total.in_every_lane(builder, args[1]))

    return total(vector, types.uint16), emit


def _pairwise(operation: Callable[[_Vector, Any, Any, Any], Any]) -> Any:
    def typed(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda context, builder, signature, args: operation(left, builder, *args)

    return intrinsic(typed)


def _shifted(vector: _Vector, builder: Any, values: Any, first: Any) -> Any:
    order = ir.VectorType(_INDEX, vector.lanes)([vector.lanes, *range(vector.lanes - 1)])
    return builder.shuffle_vector(values, first, order)


def _sum(vector: _Vector, builder: Any, left: Any, right: Any) -> Any:
    if vector.is_float:
        return builder.fadd(left, right, flags=_FUSE)
    return vector.call(builder, "uadd.sat", left, right)


def _least(vector: _Vector, builder: Any, left: Any, right: Any) -> Any:
    if vector.is_float:
        return builder.select(builder.fcmp_ordered("<", left, right), left, right)
    return vector.call(builder, "umin", left, right)


def _add_gap(_: Any, total: Any, left: Any, right: Any, absolute: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not total.is_float:
            gap = builder.sub(*(total.call(builder, name, *args[1:3]) for name in ("umax", "umin")))
            return _sum(total, builder, args[0], gap)
        difference = builder.fsub(args[1], args[2])
        gaps = total.call(builder, "fabs", difference), builder.fmul(difference, difference, flags=_FUSE)
        return builder.select(args[3], *(_sum(total, builder, args[0], gap) for gap in gaps))

    return total(total, total, total, types.boolean), emit


# These take a contiguous array, which sets the type. An offset is into its flat memory.
lanes = intrinsic(_lanes)
total_type = intrinsic(_total_type)  # the dtype of `widened`
load = intrinsic(_load)
store = intrinsic(_store)
splat = intrinsic(_splat)
highest = intrinsic(_highest)  # `splat` of infinity, or of the greatest integer
spread = intrinsic(_spread)  # `splat` of the value at an offset

widened = intrinsic(_widened)  # bytes as uint16, halved so many times. Floats stay as they are
shifted = _pairwise(_shifted)  # each value moves up one lane, and lane 0 is the second argument's
add = _pairwise(_sum)
multiply = _pairwise(lambda _, builder, left, right: builder.fmul(left, right, flags=_FUSE))  # floats only
minimum = _pairwise(_least)
add_gap = intrinsic(_add_gap)  # the total plus the absolute difference, or else, of floats, the squared one
