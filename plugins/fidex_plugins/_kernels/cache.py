"""Compiled kernels on disk: those that come with the package, and those compiled since.

numba's own cache cannot be shipped, as it must be writable and fits one model of processor. It
also looks only at the file of the kernel itself, though the kernels that it calls and the
constants that it reads are compiled into it too.
"""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.extending import is_jitted

from fidex_core import FidexError, say, write_atomically

SHIPPED = Path(__file__).with_name("compiled")
# What nearly every x86-64 processor since 2013 has, and LLVM's names for its parts.
PORTABLE_CPU = "x86-64-v3"
_PORTABLE_FEATURES = (
    "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"
)
_UNREADABLE = OSError, EOFError, pickle.UnpicklingError, ImportError, AttributeError


class KernelCache(NullCache):
    """A file for each kernel and signature, named by a digest of all that goes into it.

    So no edit leaves a stale file in use, and processes share a folder with no index to race for.
    A damaged file or a full disk only costs time.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def cache_path(self) -> str | None:
        """Where numba would keep the kernel."""
        with suppress(RuntimeError):  # a read-only install with no writable cache
            return FunctionCache(self._function).cache_path
        return None

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target = target_context.codegen().magic_tuple()
        for path in self._paths(sig, target):
            with suppress(*_UNREADABLE):
                stored = pickle.loads(path.read_bytes())
                rtsys.initialize(target_context)
                return CompileResult._rebuild(target_context, *stored)
        _announce(is_kept=self.cache_path is not None)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        # A dynamic global is an address, which is good in this process only.
        if self.cache_path is not None and not cres.library.has_dynamic_globals:
            path = Path(self.cache_path, self._name(sig, cres.codegen.magic_tuple()))
            with suppress(FidexError):
                write_atomically(path, dumps(cres._reduce()))

    def _paths(self, sig: Any, target: tuple[str, str, str]) -> Iterator[Path]:
        triple, _, features = target
        name = self._name(sig, target)
        yield SHIPPED / name
        if runs_portable_code(features):
            yield SHIPPED / self._name(sig, (triple, PORTABLE_CPU, ""))
        if self.cache_path is not None:
            yield Path(self.cache_path, name)

    def _name(self, sig: Any, target: tuple[str, str, str]) -> str:
        settings = numba.__version__, numba.config.BOUNDSCHECK, sys.version_info[:2], target
        python = getattr(sys, "abiflags", ""), self._function.__module__
        key = repr((self._source, sig, [*_field_names(sig)], settings, python))
        return f"{self._function.__name__}.{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc"

    @cached_property
    def _source(self) -> str:
        # Not sooner: when a kernel is defined, those below it in its file do not exist yet.
        return source_digest(self._function)


def runs_portable_code(features: str) -> bool:
    """Whether a processor with these features, as LLVM lists them, runs `PORTABLE_CPU`'s code."""
    return {f"+{name}" for name in _PORTABLE_FEATURES.split()} <= set(features.split(","))


@cache
def _announce(is_kept: bool) -> None:
    when = "Later runs reuse them." if is_kept else "Set NUMBA_CACHE_DIR to keep them."
    say(f"Compiling this job's inner loops, for up to half a minute. {when}")


def source_digest(function: Callable[..., Any]) -> str:
    """Of the file of each kernel that this one reaches, and of each global that they read."""
    digest, reached = hashlib.sha256(), [function]
    for kernel in reached:
        for name, value in _globals_read(kernel):
            if is_jitted(value):
                reached += [value.py_func] * (value.py_func not in reached)
            elif isinstance(value, np.ndarray):
                digest.update(pickle.dumps((name, value.dtype.str, value.tolist())))
            else:
                known_by = getattr(value, "_fields" if isinstance(value, type) else "", None)
                known_by = known_by or getattr(value, "__name__", value)
                digest.update(repr((name, known_by)).encode())
    options = str(Path(__file__).with_name("__init__.py"))
    for path in dict.fromkeys([*map(inspect.getfile, reached), options]):
        with suppress(OSError):  # a notebook's cell has no file
            digest.update(Path(path).read_bytes())
    return digest.hexdigest()[:16]


def _globals_read(function: Any) -> Iterator[tuple[str, Any]]:
    """Those of the function's own module, and those that it reads as `module.name`."""
    names, spaces = sorted(set(_names(function.__code__))), [function.__globals__]
    for space in spaces:
        for name in (name for name in names if name in space):
            value = space[name]
            if not isinstance(value, ModuleType):
                yield name, value
            elif value is not np and not any(vars(value) is seen for seen in spaces):
                spaces.append(vars(value))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for nested in code.co_consts:
        if isinstance(nested, CodeType):
            yield from _names(nested)


def _field_names(types: Any) -> Iterator[str]:
    """numba tells named tuples apart by class and types, so it would miss two fields swapped."""
    for kind in types:
        if hasattr(kind, "types"):
            yield from getattr(kind, "fields", ())
            yield from _field_names(kind.types)
