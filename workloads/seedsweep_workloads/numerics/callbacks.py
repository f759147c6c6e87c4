"""Calling Python from compiled code, so that users' code can take part in the compiled loop.

A call takes the interpreter's lock, and passes on whatever the function raises. A ctypes callback
would swallow exceptions.
"""

from collections.abc import Callable
from typing import Any

import numba
from numba.core import cgutils
from numba.extending import (
    NativeValue,
    intrinsic,
    models,
    overload,
    register_model,
    unbox,
)

from seedsweep_workloads.numerics.compiling import INLINED


class Callback:
    """A Python function as part of a compiled function's state. It takes numbers, flags or None."""

    def __init__(self, function: Callable[..., Any], like: Any = None) -> None:
        """`like` is an example of what it returns: a number, a tuple of them, or None."""
        self.function = function
        self._numba_type_ = _CallbackType(numba.typeof(like))  # where Numba looks for its type


def call(callback: Callback, *arguments: Any) -> Any:
    """Calls it, from Python or from compiled code."""
    return callback.function(*arguments)


class _CallbackType(numba.types.Opaque):
    def __init__(self, result: Any) -> None:
        self.result = result
        super().__init__(f"callback({result})")


def _call_python(_: Any, callback: _CallbackType, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()

        def raise_if(has_failed: Any) -> None:
            with cgutils.if_unlikely(builder, has_failed):
                python.gil_release(lock)
                context.call_conv.return_exc(builder)

        natives = cgutils.unpack_tuple(builder, values[1], len(arguments))
        objects = list(map(python.from_native_value, arguments, natives))
        answer = python.call_function_objargs(values[0], objects)
        for each in objects:
            python.decref(each)
        raise_if(cgutils.is_null(builder, answer))
        result = python.to_native_value(callback.result, answer)
        python.decref(answer)
        raise_if(result.is_error)
        python.gil_release(lock)
        return result.value

    return callback.result(callback, arguments), generate


def _unbox(_: Any, callback: Any, context: Any) -> NativeValue:
    function = context.pyapi.object_getattr_string(callback, "function")
    context.pyapi.decref(function)  # the compiled function's own arguments keep it alive
    return NativeValue(function)


unbox(_CallbackType)(_unbox)
_compiled_call: Any = intrinsic(_call_python)
overload(call, strict=False, jit_options=INLINED)(
    lambda *_: lambda callback, *arguments: _compiled_call(callback, arguments)
)
register_model(_CallbackType)(models.OpaqueModel)
