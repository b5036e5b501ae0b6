"""Eight numbers as one value, for running sums, which the compiler cannot vectorise by itself.

These work only inside kernels, as does arithmetic on vectors. LLVM splits a vector over
as many registers as the processor needs.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from survmark.compiled import instruction, leaf

LINE = 8  # values in a vector, and in a cache line
_LANES, _INDEX = ir.VectorType(ir.DoubleType(), LINE), ir.VectorType(ir.IntType(32), LINE)
_NEVER = 2**31 - 1


class _Vector(types.Type):
    pass


_VECTOR = _Vector("Vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _LANES))


@instruction
def load(_: Any, row: Any, start: Any) -> Any:
    """``row[start : start + LINE]``."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, row, *given), align=8)

    return _VECTOR(row, types.intp), emit


@instruction
def store(_: Any, row: Any, start: Any, vector: Any) -> Any:
    """``row[start : start + LINE] = vector``."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        builder.store(given[2], _address(context, builder, row, *given[:2]), align=8)

    return types.none(row, types.intp, vector), emit


@instruction
def repeated(_: Any, value: Any) -> Any:
    """A vector with ``value`` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        first = builder.insert_element(_LANES(0.0), given[0], _INDEX.element(0))
        return builder.shuffle_vector(first, first, _INDEX(0))

    return _VECTOR(types.float64), emit


@instruction
def summed(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        (sums,) = given
        for distance in 4, 2, 1:
            sums = builder.fadd(sums, _rotated(builder, sums, distance))
        return builder.extract_element(sums, _INDEX.element(LINE - 1))

    return types.float64(vector), emit


@instruction
def sums_before(_: Any, vector: Any, carried: Any, place: Any, start: Any) -> Any:
    """For each lane, the sum of the values that come before it in its stratum; and what to carry.

    ``place[start:]`` counts those values. Any that precede this vector sum to ``carried``. This is
    Hillis and Steele's scan: each round adds the sums from twice as far back.
    """

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        sums, carry = given[:2]
        counts = builder.load(_address(context, builder, place, *given[2:]), align=4)

        def where(count: Any, least: Any, values: Any) -> Any:
            enough = builder.icmp_unsigned(">=", count, _INDEX(least))
            return builder.select(enough, values, _LANES(0.0))

        def back(values: Any, distance: int) -> Any:
            least = [_NEVER] * distance + [distance] * (LINE - distance)
            return where(counts, least, _rotated(builder, values, distance))

        def last(values: Any) -> Any:
            return builder.shuffle_vector(values, values, _INDEX(LINE - 1))

        for distance in 1, 2, 4:
            sums = builder.fadd(sums, back(sums, distance))
        before = builder.fadd(back(sums, 1), where(counts, [*range(1, LINE + 1)], carry))
        carry = builder.fadd(last(sums), where(last(counts), LINE, carry))
        return context.make_tuple(builder, signature.return_type, (before, carry))

    return types.UniTuple(_VECTOR, 2)(vector, carried, place, types.intp), emit


@leaf
def extent(values: np.ndarray) -> tuple[float, float]:
    """The least and the greatest of zero and ``values``. Their bits compare faster than they do."""
    low, high = np.uint64(0), np.int64(0)
    for i in range(values.size):
        bits = np.float64(values[i]).view(np.int64)
        low, high = max(low, np.uint64(bits)), max(high, bits)
    return min(np.uint64(low).view(np.float64), 0.0), np.int64(high).view(np.float64)


def _address(context: Any, builder: Any, kind: Any, row: Any, start: Any) -> Any:
    if (kind.ndim, kind.layout) != (1, "C"):
        raise TypeError(f"Vectors need a contiguous row, not {kind}.")
    address = builder.gep(context.make_array(kind)(context, builder, row).data, [start])
    return builder.bitcast(address, ir.VectorType(address.type.pointee, LINE).as_pointer())


def _rotated(builder: Any, vector: Any, distance: int) -> Any:
    # Shifting in zeros would give an instruction that some processors cannot overlap.
    return builder.shuffle_vector(
        vector, vector, _INDEX([(k - distance) % LINE for k in range(LINE)])
    )


def _define(operation: Any, name: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _VECTOR if a == b == _VECTOR else None)
    lower_builtin(operation, _Vector, _Vector)(
        lambda _, builder, __, given: getattr(builder, name)(*given)
    )


for _operation, _name in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _define(_operation, _name)
