"""A cache of compiled kernels that no edit can leave stale.

numba's own looks only at the file of the kernel itself, though the kernels that it calls and the
constants that it reads are compiled into it too.
"""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import is_jitted

_UNREADABLE = OSError, EOFError, pickle.UnpicklingError, ImportError, AttributeError


class KernelCache(FunctionCache):
    """Names its files by a digest of all that goes into the kernel. A full disk only costs time."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Not sooner: when a kernel is defined, those below it in its file do not exist yet.
        digest = source_digest(self._py_func)
        name = f"{self._impl.filename_base}.{digest}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, digest)
        try:
            return super().load_overload(sig, target_context)
        except _UNREADABLE:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(*_UNREADABLE):
            super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), tuple(_field_names(sig))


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
