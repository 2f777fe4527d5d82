"""Raw memory and bit operations for compiled code. They honour NUMBA_BOUNDSCHECK."""

from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_BYTE_POINTER = ir.IntType(8).as_pointer()
_INT32 = ir.IntType(32)


def call_llvm(builder: Any, name: str, result: Any, args: list[Any]) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, count: Any) -> Any:
    """A pointer to `count` items of a contiguous array, from the flat `index`."""
    if array_type.layout != "C":
        raise numba.TypingError("raw access needs a contiguous array")
    fields = context.make_array(array_type)(context, builder, array)
    if numba.config.BOUNDSCHECK:
        end = builder.add(index, index.type(count) if isinstance(count, int) else count)
        outside = builder.or_(builder.icmp_unsigned(">", index, end), builder.icmp_signed(">", end, fields.nitems))
        with builder.if_then(outside, likely=False):
            context.call_conv.return_user_exc(builder, IndexError, ("raw access is out of bounds",))
    return builder.gep(fields.data, [index])


@intrinsic
def copy_bytes(_: Any, target: Any, at: Any, source: Any, start: Any, count: Any) -> Any:
    """Copy source[start : start + count] to target[at:], and return where it ends there."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        to = address(context, builder, target, args[0], args[1], args[4])
        origin = address(context, builder, source, args[2], args[3], args[4])
        cgutils.raw_memcpy(builder, to, origin, args[4], 1)
        return builder.add(args[1], args[4])

    return types.intp(target, types.intp, source, types.intp, types.intp), generate


@intrinsic
def peek(_: Any, data: Any, at: Any, kind: Any) -> Any:
    """The little-endian number of NumPy type `kind` at byte `at`, aligned or not."""
    number = kind.instance_type

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pointer = address(context, builder, data, args[0], args[1], number.bitwidth // 8)
        return builder.load(builder.bitcast(pointer, context.get_value_type(number).as_pointer()), align=1)

    return number(data, types.intp, kind), generate


@intrinsic
def poke(_: Any, data: Any, at: Any, value: Any) -> Any:
    """Write `value`, as wide as its type, at byte `at`, and return where it ends."""
    size = value.bitwidth // 8

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pointer = address(context, builder, data, args[0], args[1], size)
        builder.store(args[2], builder.bitcast(pointer, args[2].type.as_pointer()), align=1)
        return builder.add(args[1], args[1].type(size))

    return types.intp(data, types.intp, value), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading array[index] into the cache. Any index is harmless."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        item = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        for_reading, keep_close, as_data = _INT32(0), _INT32(3), _INT32(1)
        hints = [builder.bitcast(item, _BYTE_POINTER), for_reading, keep_close, as_data]
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), hints)

    return types.none(array, types.intp), generate


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    """The index of the lowest set bit; 64 for zero."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], cgutils.false_bit)


@intrinsic
def count_ones(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])
