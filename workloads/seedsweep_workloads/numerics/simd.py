"""Eight numbers at a time in compiled code: one register of AVX-512, two of AVX2, four of NEON.

Left to itself, the compiler vectorises only long loops, and a policy's are short. Lanes do
arithmetic as arrays do. Called from Python, each function here does its work with NumPy.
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
from numpy.typing import NDArray

from seedsweep_workloads.numerics.arrays import Floats

LANES = 8
LINE = 16  # float32 values in a cache line

Lanes = Floats


def padded(length: int, multiple: int = LANES) -> int:
    """Rounds a length up to a multiple."""
    return -(-length // multiple) * multiple


def aligned_zeros(*shape: int) -> Floats:
    """Returns zeros that start on a cache line, so that no vector straddles two."""
    room = np.zeros(math.prod(shape) + LANES)
    return room[-room.ctypes.data // room.itemsize % LANES :][: len(room) - LANES].reshape(shape)


def load(array: Floats, start: int) -> Lanes:
    """Reads a vector. `start` counts along the whole array, and isn't checked when compiled."""
    return array.reshape(-1)[start : start + LANES].copy()


def store(array: Floats, start: int, lanes: Lanes) -> None:
    """Writes a vector where `load` would read it."""
    array.reshape(-1)[start : start + LANES] = lanes


def fetch(array: NDArray[Any], index: int) -> Any:
    """Reads one number by its flat index. Plain indexing would first test for a negative one."""
    return array.reshape(-1)[index]


def broadcast(value: float) -> Lanes:
    """Returns a vector with the value in every lane."""
    return np.full(LANES, value)


def total(lanes: Lanes) -> float:
    """Returns the sum of the lanes."""
    return float(lanes.sum())


def maximum(first: Lanes, second: Lanes) -> Lanes:
    """Returns the larger value in each lane."""
    return np.maximum(first, second)


class _Type(types.Type):
    pass


_TYPE, _VECTOR = _Type("lanes"), ir.VectorType(ir.DoubleType(), LANES)
register_model(_Type)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define(function: Any, kinds: tuple[Any, ...], result: Any, emit: Callable[..., Any]) -> None:
    """Teaches Numba a function. `emit` takes LLVM's builder, and an array as its address."""

    def generic(_: Any, arguments: Any, __: Any) -> Any:
        fits = len(arguments) == len(kinds) and all(map(isinstance, arguments, kinds))
        return (result or arguments[0].dtype)(*arguments) if fits else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, *rest = arguments
        if kinds[0] is types.Array:
            first = context.make_array(signature.args[0])(context, builder, first).data
        value = emit(builder, first, *rest)
        return context.get_dummy_value() if result is types.none else value

    infer_global(function)(type("Typing", (AbstractTemplate,), {"generic": generic}))
    lower_builtin(function, *kinds)(generate)


def _address(builder: Any, data: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())


def _pick(builder: Any, vector: Any, places: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(places)), places)
    return builder.shuffle_vector(vector, vector, mask)


def _emit_broadcast(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(_VECTOR, None), value, ir.IntType(32)(0))
    return _pick(builder, first, [0] * LANES)


def _emit_total(builder: Any, vector: Any) -> Any:
    for half in (4, 2, 1):
        halves = (_pick(builder, vector, [*range(start, start + half)]) for start in (0, half))
        vector = builder.fadd(*halves)
    return builder.extract_element(vector, ir.IntType(32)(0))


_AT, _TWO = (types.Array, types.Integer), (_Type, _Type)
_FUSED = {"flags": ["contract"]}  # a product and a sum may become one instruction
_define(load, _AT, _TYPE, lambda b, *at: b.load(_address(b, *at), align=8))
_define(store, (*_AT, _Type), types.none, lambda b, d, i, v: b.store(v, _address(b, d, i), align=8))
_define(fetch, _AT, None, lambda b, data, index: b.load(b.gep(data, [index])))
_define(broadcast, (types.Float,), _TYPE, _emit_broadcast)
_define(total, (_Type,), types.float64, _emit_total)
_define(maximum, _TWO, _TYPE, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_define(operator.add, _TWO, _TYPE, lambda b, x, y: b.fadd(x, y, **_FUSED))
_define(operator.sub, _TWO, _TYPE, lambda b, x, y: b.fsub(x, y, **_FUSED))
_define(operator.mul, _TWO, _TYPE, lambda b, x, y: b.fmul(x, y, **_FUSED))
_define(operator.truediv, _TWO, _TYPE, lambda b, x, y: b.fdiv(x, y))
