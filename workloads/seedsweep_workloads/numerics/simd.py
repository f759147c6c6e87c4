"""Several numbers at a time in compiled code.

Left to itself, the compiler vectorises only long loops, and a policy's are short. A vector fills a
cache line unless it is given a length: one register of AVX-512, two of AVX2, four of NEON. Vectors
do arithmetic as arrays do. Called from Python, each function here does its work with NumPy.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model
from numpy.typing import DTypeLike, NDArray

from seedsweep_workloads.numerics.compiling import compilable

_LINE_BYTES = 64
LANES = 8  # float64 values in a cache line
LINE = 16  # float32 values in one

Lanes = NDArray[Any]


@compilable
def padded(length: int, multiple: int = LANES) -> int:
    """Rounds a length up to a multiple."""
    return -(-length // multiple) * multiple


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Returns zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + LINE, dtype)
    start = -room.ctypes.data % _LINE_BYTES // room.itemsize
    return room[start : start + size].reshape(shape)


def load(array: NDArray[Any], start: int, length: int | None = None) -> Lanes:
    """Reads a vector. `start` counts along the whole array, and isn't checked when compiled.

    A `length` must be a constant.
    """
    return array.reshape(-1)[start : start + (length or _LINE_BYTES // array.itemsize)].copy()


def store(array: NDArray[Any], start: int, lanes: Lanes) -> None:
    """Writes a vector where `load` would read it."""
    array.reshape(-1)[start : start + len(lanes)] = lanes


def fetch(array: NDArray[Any], index: int) -> Any:
    """Reads one number by its flat index. Plain indexing would first test for a negative one."""
    return array.reshape(-1)[index]


def broadcast(value: float | np.float32, length: int | None = None) -> Lanes:
    """Returns a vector with the value in every lane."""
    return np.full(length or _LINE_BYTES // np.asarray(value).itemsize, value)


def total(lanes: Lanes) -> float:
    """Returns the sum of the lanes."""
    return float(lanes.sum())


def maximum(first: Lanes, second: Lanes) -> Lanes:
    """Returns the larger value in each lane, or the second if either is NaN."""
    return np.where(first > second, first, second)


def minimum(first: Lanes, second: Lanes) -> Lanes:
    """Returns the smaller value in each lane, or the second if either is NaN."""
    return np.where(first < second, first, second)


def where_positive(tests: Lanes, values: Lanes) -> Lanes:
    """Returns the value in each lane whose test is above 0, and 0 in the others."""
    return np.where(tests > 0, values, 0)


def transpose_square(
    source: NDArray[Any],
    start: int,
    step: int,
    target: NDArray[Any],
    target_start: int,
    target_step: int,
) -> None:
    """Transposes a square of float32 with a vector for each row. Rows are a `step` apart."""
    square = np.array([load(source, start + row * step) for row in range(LINE)])
    for row in range(LINE):
        store(target, target_start + row * target_step, square[:, row])


class _Vector(types.Type):
    """Numba's type for a vector."""

    def __init__(self, dtype: Any, length: int | None = None) -> None:
        self.dtype, self.length = dtype, length or 8 * _LINE_BYTES // dtype.bitwidth
        super().__init__(f"vector({self.length} x {dtype})")


@register_model(_Vector)  # type: ignore[untyped-decorator]
def _model(manager: Any, kind: _Vector) -> Any:
    element = manager.lookup(kind.dtype).get_value_type()
    return models.PrimitiveModel(manager, kind, ir.VectorType(element, kind.length))


def _define(
    function: Any, kinds: tuple[Any, ...], result: Callable[..., Any], emit: Callable[..., Any]
) -> None:
    """Teaches Numba a function, for arguments of those kinds.

    `result` gives its type from theirs. `emit` takes LLVM's builder, LLVM's type for the result,
    and the arguments, with an array as its address.
    """

    def generic(_: Any, arguments: Any, __: Any) -> Any:
        fits = len(arguments) == len(kinds) and all(map(isinstance, arguments, kinds))
        return result(*arguments)(*arguments) if fits else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        value = emit(builder, context.get_value_type(signature.return_type), *values)
        return context.get_dummy_value() if signature.return_type is types.none else value

    infer_global(function)(type("Typing", (AbstractTemplate,), {"generic": generic}))
    lower_builtin(function, *kinds)(generate)


def _pick(builder: Any, places: list[int], first: Any, second: Any = None) -> Any:
    """Returns the lanes at those places. The second vector's follow the first's."""
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(places)), places)
    return builder.shuffle_vector(first, second or first, mask)


def _address(builder: Any, kind: Any, data: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(data, [start]), kind.as_pointer())


def _emit_load(builder: Any, kind: Any, data: Any, start: Any, *_: Any) -> Any:
    return builder.load(_address(builder, kind, data, start), align=4)


def _emit_store(builder: Any, _: Any, data: Any, start: Any, vector: Any) -> None:
    builder.store(vector, _address(builder, vector.type, data, start), align=4)


def _emit_fetch(builder: Any, _: Any, data: Any, index: Any) -> Any:
    return builder.load(builder.gep(data, [index]))


def _emit_broadcast(builder: Any, kind: Any, value: Any, *_: Any) -> Any:
    first = builder.insert_element(ir.Constant(kind, None), value, ir.IntType(32)(0))
    return _pick(builder, [0] * kind.count, first)


def _emit_total(builder: Any, _: Any, vector: Any) -> Any:
    while half := vector.type.count // 2:
        halves = (_pick(builder, [*range(start, start + half)], vector) for start in (0, half))
        vector = builder.fadd(*halves)
    return builder.extract_element(vector, ir.IntType(32)(0))


def _selection(sign: str) -> Callable[..., Any]:
    return lambda builder, _, x, y: builder.select(builder.fcmp_ordered(sign, x, y), x, y)


def _emit_where_positive(builder: Any, kind: Any, tests: Any, values: Any) -> Any:
    zeros = ir.Constant(kind, None)
    return builder.select(builder.fcmp_ordered(">", tests, zeros), values, zeros)


def _emit_transpose(builder: Any, _: Any, *arguments: Any) -> None:
    """Interleaves the first half of the rows with the second, until they are the columns."""
    kind = ir.VectorType(ir.FloatType(), LINE)

    def place(rows: tuple[Any, ...], row: int) -> tuple[Any, Any]:
        data, start, step = rows
        return data, builder.add(start, builder.mul(step, step.type(row)))

    rows = [_emit_load(builder, kind, *place(arguments[:3], row)) for row in range(LINE)]
    in_turn, half = [lane // 2 + lane % 2 * LINE for lane in range(2 * LINE)], LINE // 2
    for _ in range(int(math.log2(LINE))):
        rows = [
            _pick(builder, places, upper, lower)
            for upper, lower in zip(rows[:half], rows[half:], strict=True)
            for places in (in_turn[:LINE], in_turn[LINE:])
        ]
    for row, vector in enumerate(rows):
        _emit_store(builder, None, *place(arguments[3:], row), vector)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    flags = ["contract"]  # a product and a sum may become one instruction
    return lambda builder, _, x, y: getattr(builder, instruction)(x, y, flags=flags)


def _same(first: Any, *_: Any) -> Any:
    return first


_AT, _TWO, _CONSTANT = (types.Array, types.Integer), (_Vector, _Vector), types.IntegerLiteral
_define(load, _AT, lambda array, _: _Vector(array.dtype), _emit_load)
_define(load, (*_AT, _CONSTANT), lambda a, _, n: _Vector(a.dtype, n.literal_value), _emit_load)
_define(store, (*_AT, _Vector), lambda *_: types.none, _emit_store)
_define(fetch, _AT, lambda array, _: array.dtype, _emit_fetch)
_define(broadcast, (types.Float,), _Vector, _emit_broadcast)
_define(
    broadcast, (types.Float, _CONSTANT), lambda x, n: _Vector(x, n.literal_value), _emit_broadcast
)
_define(total, (_Vector,), lambda vector: vector.dtype, _emit_total)
_define(maximum, _TWO, _same, _selection(">"))
_define(minimum, _TWO, _same, _selection("<"))
_define(where_positive, _TWO, _same, _emit_where_positive)
_define(transpose_square, 2 * (*_AT, types.Integer), lambda *_: types.none, _emit_transpose)
_define(operator.add, _TWO, _same, _arithmetic("fadd"))
_define(operator.sub, _TWO, _same, _arithmetic("fsub"))
_define(operator.mul, _TWO, _same, _arithmetic("fmul"))
_define(operator.truediv, _TWO, _same, _arithmetic("fdiv"))
