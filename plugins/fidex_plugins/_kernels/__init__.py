"""Compiling a plugin's inner loops.

`fidex compile` compiles them ahead, as the build does, by running each kind of job once. So give a
kernel few signatures, and a new kind of job a line in `commands/_warm_up.py`.
With NUMBA_DISABLE_JIT=1 they run as plain Python, for a debugger or `print`.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

from fidex_plugins._kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# numba compiles a kernel again for each literal or narrow integer passed to it, unless widened.
int64: Callable[[Any], Any] = np.int64


def kernel(function: Function) -> Function:
    """Compile with numba: no GIL, no fast-math, and kept on disk."""
    return _compile(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, so it need not count references to its arrays."""
    return _compile(function, _nrt=False)


def inner(function: Function) -> Function:
    """A lean kernel that only other kernels call. With no wrapper for Python it compiles sooner."""
    return numba.njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A small part of a kernel's loop, which must be in place for that loop to vectorise."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def _compile(function: Function, **options: Any) -> Function:
    compiled = numba.njit(**options, **_OPTIONS)(function)
    if compiled is function:
        # Compiled code wraps round and divides by zero in silence, and kernels rely on both.
        return np.errstate(all="ignore")(function)
    compiled._cache = KernelCache(function)
    return compiled
