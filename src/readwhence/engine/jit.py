"""The project's jit decorators, and the compile cache behind them.

Compiled code runs without the GIL and without reference counts, so it cannot allocate or return an
array: the caller owns every buffer.
"""

import hashlib
import logging
import os
import re
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core import caching, event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (readwhence[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class _Cache(caching.FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import all its code generators, which is a fifth of a small job's time."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code between runs."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    if folder := _cache_root():
        # Numba reads the setting here; other users of Numba keep their own.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder / _fingerprint(function.__module__))
        try:
            compiled._cache = _Cache(function)
        finally:
            numba.config.CACHE_DIR = theirs
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inline(function: Function) -> Function:
    """A helper small or hot enough to be copied into its callers."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


@cache
def _cache_root() -> Path | None:
    """A writable folder for machine code; without one, every run compiles."""
    user_caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    folder = Path(os.environ.get("READWHENCE_CACHE_DIR") or Path(user_caches, "readwhence"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        log.warning("Cannot keep compiled code in %s; set READWHENCE_CACHE_DIR to a writable folder.", folder)
        return None
    return folder


@cache
def _source(module: str) -> str:
    path = _SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.exists() else ""


@cache
def _imports(module: str) -> frozenset[str]:
    """The module and every module of ours that it imports, however indirectly."""
    found = {module}
    for origin, names in _IMPORT.findall(_source(module)):
        modules = [origin] if _source(origin) else [f"{origin}.{name}" for name in re.findall(r"\w+", names)]
        found.update(*map(_imports, modules))
    return frozenset(found)


@cache
def _fingerprint(module: str) -> str:
    """Name all that shapes a module's machine code. Numba itself misses callees in other files."""
    settings = numba.config
    processor = (binding.get_host_cpu_name(), settings.CPU_NAME, settings.CPU_FEATURES)
    sources = [_source(name) for name in sorted(_imports(module))]
    return hashlib.sha256(repr((numba.__version__, settings.BOUNDSCHECK, processor, sources)).encode()).hexdigest()[:16]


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
