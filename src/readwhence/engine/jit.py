"""The project's jit decorators.

Compiled code runs without the GIL and without reference counts, so it cannot allocate or return an
array: the caller owns every buffer.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from readwhence.engine.compile_cache import keep_compiled

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)


def _if_supported(**options: bool) -> dict[str, bool]:
    """Those of these options that this Numba has. They are not public, and they only save time."""
    try:
        from numba.core.cpu import CPUTargetOptions
    except ImportError:
        return {}
    return {name: value for name, value in options.items() if hasattr(CPUTargetOptions, name)}


_OPTIONS = {"error_model": "numpy", **_if_supported(_nrt=False, no_cfunc_wrapper=True)}
INLINE_OPTIONS = {"forceinline": True, **_OPTIONS}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code between runs."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    if "_nrt" in _OPTIONS:  # code that counts references needs Numba's runtime, which only compiling loads
        keep_compiled(compiled, function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inline(function: Function) -> Function:
    """A helper small or hot enough to be copied into its callers."""
    return cast(Function, register_jitable(**INLINE_OPTIONS)(function))


class _CompileNotice(event.Listener):
    """Explain the pause, once."""

    given = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.given and compilation.data["dispatcher"].py_func.__module__.startswith("readwhence"):
            self.given = True
            log.info("Compiling for this machine. That takes up to a minute, the first time only.")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
