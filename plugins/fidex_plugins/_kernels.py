"""Compiling a plugin's inner loops."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with numba: no GIL, no fast-math, and cached wherever a cache can be written."""
    import numba

    compile_with = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **compile_with)(function)
    except RuntimeError:  # a read-only install with no writable cache
        return numba.njit(**compile_with)(function)
