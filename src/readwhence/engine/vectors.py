"""A vector of numbers for compiled code, which LLVM lowers to AVX-512, AVX2 or NEON.

Vectors take `+ - * & | ^ >>` and comparisons, lane by lane; a scalar operand goes to every lane.
Comparisons give masks, for `select` and `bits`. Where a function takes `lanes`, pass a constant, or any
vector that has as many. Vectors of float32 take only `+ - *`.
"""

import operator
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from readwhence.engine.jit import INLINE_OPTIONS
from readwhence.engine.memory import address, call_llvm

Vector: TypeAlias = Any

_INT32 = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, item: Any, lanes: int) -> None:
        self.item, self.lanes = types.unliteral(item), lanes
        self.is_signed = getattr(item, "signed", False)
        super().__init__(f"Vector({self.item} x {lanes})")

    @property
    def llvm(self) -> Any:
        item = ir.FloatType() if self.item == types.float32 else ir.IntType(getattr(self.item, "bitwidth", 1))
        return ir.VectorType(item, self.lanes)

    @property
    def suffix(self) -> str:
        return f"v{self.lanes}i{self.item.bitwidth}"


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


def _count(lanes: Any) -> int:
    return int(lanes.lanes if isinstance(lanes, VectorType) else lanes.literal_value)


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(picks)), picks))


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: VectorType) -> Any:
    if isinstance(kind, VectorType):
        return value
    item = context.cast(builder, value, kind, vector.item)
    single = builder.insert_element(ir.Constant(vector.llvm, ir.Undefined), item, _INT32(0))
    return _shuffle(builder, single, single, [0] * vector.lanes)


def _common(*kinds: Any) -> VectorType | None:
    vectors = {kind for kind in kinds if isinstance(kind, VectorType)}
    return vectors.pop() if len(vectors) == 1 else None


def _lanewise(emit: Any, gives_mask: bool = False) -> Any:
    """A two-operand intrinsic from `emit(builder, vector type, left, right)`."""

    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        vector = _common(left, right)
        if vector is None:
            return None

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(args, signature.args, strict=True)
            return emit(builder, vector, *(_spread(context, builder, *pair, vector) for pair in pairs))

        return (VectorType(types.boolean, vector.lanes) if gives_mask else vector)(left, right), generate

    return operation


def _instruction(unsigned: str, signed: str = "") -> Any:
    def emit(builder: Any, vector: VectorType, left: Any, right: Any) -> Any:
        name = (vector.is_signed and signed) or unsigned
        if vector.item == types.float32:
            return getattr(builder, f"f{name}")(left, right, flags=["contract"])
        if name.startswith("llvm."):
            return call_llvm(builder, f"{name}.{vector.suffix}", vector.llvm, [left, right])
        return getattr(builder, name)(left, right)

    return _lanewise(emit)


def _comparison(symbol: str) -> Any:
    def emit(builder: Any, vector: VectorType, left: Any, right: Any) -> Any:
        return (builder.icmp_signed if vector.is_signed else builder.icmp_unsigned)(symbol, left, right)

    return _lanewise(emit, gives_mask=True)


def _bind(symbol: Any, operation: Any) -> None:
    @overload(symbol, jit_options=INLINE_OPTIONS)
    def _(left, right):  # type: ignore[no-untyped-def]  # Numba compares this signature with the lambda's
        return (lambda left, right: operation(left, right)) if _common(left, right) else None


for _symbol, _operation in {
    operator.add: _instruction("add"),
    operator.iadd: _instruction("add"),
    operator.sub: _instruction("sub"),
    operator.mul: _instruction("mul"),
    operator.and_: _instruction("and_"),
    operator.or_: _instruction("or_"),
    operator.xor: _instruction("xor"),
    operator.rshift: _instruction("lshr", "ashr"),
    operator.eq: _comparison("=="),
    operator.ne: _comparison("!="),
    operator.lt: _comparison("<"),
    operator.gt: _comparison(">"),
}.items():
    _bind(_symbol, _operation)

maximum = _instruction("llvm.umax", "llvm.smax")
minimum = _instruction("llvm.umin", "llvm.smin")
add_saturated = _instruction("llvm.uadd.sat", "llvm.sadd.sat")
subtract_saturated = _instruction("llvm.usub.sat", "llvm.ssub.sat")


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """`value` in every lane."""
    vector = VectorType(value, _count(lanes))
    return vector(value, lanes), lambda context, builder, _, args: _spread(context, builder, args[0], value, vector)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """The items of a contiguous array from the flat index `at`."""
    vector = VectorType(array.dtype, _count(lanes))

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pointer = address(context, builder, array, args[0], args[1], vector.lanes)
        return builder.load(builder.bitcast(pointer, vector.llvm.as_pointer()), align=1)

    return vector(array, types.intp, lanes), generate


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        pointer = address(context, builder, array, args[0], args[1], vector.lanes)
        builder.store(args[2], builder.bitcast(pointer, vector.llvm.as_pointer()), align=1)

    return (types.none(array, types.intp, vector), generate) if vector.item == array.dtype else None


@intrinsic
def select(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` where the mask is set. Two scalars give lanes of the first one's type."""
    vector = _common(chosen, otherwise) or VectorType(chosen, mask.lanes)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        first = _spread(context, builder, args[1], chosen, vector)
        return builder.select(args[0], first, _spread(context, builder, args[2], otherwise, vector))

    return vector(mask, chosen, otherwise), generate


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask of up to 64 lanes as an integer, with lane 0 as the lowest bit."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def convert(_: Any, vector: Any, kind: Any) -> Any:
    """The lanes as another NumPy integer type."""
    result = VectorType(kind.instance_type, vector.lanes)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if result.llvm.element.width < vector.llvm.element.width:
            return builder.trunc(args[0], result.llvm)
        return (builder.sext if vector.is_signed else builder.zext)(args[0], result.llvm)

    return result(vector, kind), generate


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    name = f"llvm.vector.reduce.{'smax' if vector.is_signed else 'umax'}.{vector.suffix}"
    return vector.item(vector), lambda _, builder, __, args: call_llvm(builder, name, vector.llvm.element, [args[0]])


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the unsigned lanes, which must fit 32 bits."""
    wide = VectorType(types.uint32, vector.lanes)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        summed = call_llvm(builder, f"llvm.vector.reduce.add.{wide.suffix}", _INT32, [builder.zext(args[0], wide.llvm)])
        return builder.zext(summed, ir.IntType(64))

    return types.int64(vector), generate


@intrinsic
def lane_count(_: Any, vector: Any) -> Any:
    return types.intp(vector), lambda context, *_: context.get_constant(types.intp, vector.lanes)


@intrinsic
def lane_numbers(_: Any, vector: Any) -> Any:
    """0, 1, 2... in a vector of the same type."""
    return vector(vector), lambda *_: ir.Constant(vector.llvm, list(range(vector.lanes)))


@intrinsic
def reverse(_: Any, vector: Any) -> Any:
    picks = list(reversed(range(vector.lanes)))
    return vector(vector), lambda _, builder, __, args: _shuffle(builder, args[0], args[0], picks)


@intrinsic(prefer_literal=True)
def shift(_: Any, vector: Any, by: Any) -> Any:
    """Lane k gets lane k - `by`, a constant, or zero where there is none."""
    sources = (lane - by.literal_value for lane in range(vector.lanes))
    picks = [source if 0 <= source < vector.lanes else vector.lanes for source in sources]
    zeros = ir.Constant(vector.llvm, None)
    return vector(vector, by), lambda _, builder, __, args: _shuffle(builder, args[0], zeros, picks)


@intrinsic
def running_maximum(_: Any, vector: Any) -> Any:
    """Lane k gets the largest of the unsigned lanes 0 to k."""
    lanes, block = vector.lanes, 128 // vector.item.bitwidth

    def sources(step: int) -> list[int]:
        # Moves within 128 bits are the cheap ones; after those, each half gives its last lane to the next.
        if step < block:
            return [lane - step if lane % block >= step else lanes for lane in range(lanes)]
        return [lane // step * step - 1 if lane // step % 2 else lanes for lane in range(lanes)]

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        value = args[0]
        for power in range(lanes.bit_length() - 1):
            moved = _shuffle(builder, value, ir.Constant(vector.llvm, None), sources(1 << power))
            value = call_llvm(builder, f"llvm.umax.{vector.suffix}", vector.llvm, [value, moved])
        return value

    return None if vector.is_signed else (vector(vector), generate)
