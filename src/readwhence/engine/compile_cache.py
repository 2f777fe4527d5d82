"""Machine code kept between runs: a file for each kernel and signature, with a checksum.

Numba's own cache misses changes to callees in other files, and crashes on a damaged file. It has no public way
to plug in another, so this module uses its private interface. Whatever fails here, the kernel is just compiled.
"""

import hashlib
import logging
import os
import pickle
import re
import secrets
import sys
import tempfile
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding

log = logging.getLogger(__name__)

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (readwhence[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM_BYTES = 4


def keep_compiled(dispatcher: Any, function: Callable[..., Any]) -> None:
    """Give Numba's dispatcher of `function` our cache, if the sources tell all that shapes its machine code."""
    root = _cache_root()
    if root and _source(function.__module__) and not function.__closure__:
        folder, name = root / _fingerprint(function.__module__), f"{function.__module__}.{function.__qualname__}"
        dispatcher._cache = _KernelCache(folder, name, getattr(dispatcher, "_cache", None))


class _KernelCache:
    """Numba calls `load_overload` before it compiles a kernel for some argument types, and `save_overload` after."""

    def __init__(self, folder: Path, name: str, null_cache: Any) -> None:
        self._folder, self._name, self._null_cache = folder, name, null_cache

    def __getattr__(self, name: str) -> Any:
        """The rest of the interface is left to Numba's cache that does nothing."""
        return getattr(self._null_cache, name)

    def load_overload(self, *arguments: Any, **options: Any) -> Any:
        try:
            return self._load(*arguments, **options)
        except Exception as error:
            log.debug("No compiled code for %s: %r", self._name, error)
            return None

    def save_overload(self, *arguments: Any, **options: Any) -> None:
        try:
            self._save(*arguments, **options)
        except Exception as error:
            log.debug("Cannot keep the compiled code of %s: %r", self._name, error)
            _warn_not_kept(self._folder.parent)

    def _path(self, signature: Any, code_generator: Any) -> Path:
        return self._folder / f"{self._name}-{_digest(signature, code_generator.magic_tuple())}.nbc"

    def _load(self, signature: Any, target_context: Any) -> Any:
        stored = self._path(signature, target_context.codegen()).read_bytes()
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != _checksum(content):
            raise ValueError("the file is damaged")
        stored_signature, result_type, fields = pickle.loads(content)
        # Two types may print alike, and so share a file.
        return result_type._rebuild(target_context, *fields) if stored_signature == signature else None

    def _save(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold in this process only
            return
        content = numba.core.serialize.dumps((signature, type(result), result._reduce()))
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._folder / f".incomplete-{secrets.token_hex(8)}"
        try:
            draft.write_bytes(_checksum(content) + content)
            draft.replace(self._path(signature, result.codegen))
        finally:
            draft.unlink(missing_ok=True)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def _warn_not_kept(folder: Path) -> None:
    log.warning("Cannot keep compiled code in %s; set READWHENCE_CACHE_DIR to a writable folder.", folder)


@cache
def _cache_root() -> Path | None:
    """A writable folder for machine code; without one, every run compiles."""
    user_caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    folder = Path(os.environ.get("READWHENCE_CACHE_DIR") or Path(user_caches, "readwhence"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        _warn_not_kept(folder)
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
    """A name for all that shapes a module's machine code."""
    sources = [_source(name) for name in sorted(_imports(module))]
    versions = sys.implementation.cache_tag, numba.__version__
    return _digest(versions, numba.config.BOUNDSCHECK, binding.get_host_cpu_name(), sources)
