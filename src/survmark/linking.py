"""Let one compiled function call another by its address, so that each is compiled only once.

Left alone, Numba copies a function into each of its callers, and optimises every copy again. That
is a third of the wait on a first run.
"""

import hashlib
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from llvmlite.binding import add_symbol
from numba import types
from numba.core import cgutils
from numba.core.compiler import Compiler
from numba.extending import lower_builtin, type_callable

# For each function that is being compiled, what Numba must do before it loads it from the cache.
_before_loading: list[list[Callable[[], Any]]] = []


class Linker(Compiler):
    """Numba's compiler, which also notes the functions that this one calls."""

    def compile_extra(self, func: Any) -> Any:
        _before_loading.append(self.state.reload_init)
        try:
            return super().compile_extra(func)
        finally:
            _before_loading.pop()


def call_by_address(function: Any, dispatcher: Any) -> Any:
    """Make a call to ``function`` in compiled code a call to the code of ``dispatcher``."""
    function.dispatcher = dispatcher

    @wraps(function)
    def result_type(*given: Any) -> Any:
        arguments = tuple(map(types.unliteral, given))
        _publish(function, arguments)
        return dispatcher.overloads[arguments].signature

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result, arguments, convention = signature.return_type, signature.args, context.call_conv
        if _before_loading:
            _before_loading[-1].append(partial(_publish, function, arguments))
        kind = convention.get_function_type(result, arguments)
        callee = cgutils.get_or_insert_function(builder.module, kind, _publish(function, arguments))
        status, value = convention.call_function(builder, callee, result, arguments, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return value

    type_callable(function)(lambda _: result_type)
    lower_builtin(function, types.VarArg(types.Any))(emit)
    return function


def _publish(function: Any, arguments: tuple[Any, ...]) -> str:
    """Load or compile ``function``, and give its address a name that is the same in every run."""
    function.dispatcher.compile(arguments)
    built = function.dispatcher.overloads[arguments]
    digest = hashlib.sha256(str(arguments).encode()).hexdigest()[:16]
    name = f"{function.__module__}.{function.__qualname__}.{digest}"
    add_symbol(name, built.library.get_pointer_to_function(built.fndesc.llvm_func_name))
    return name
