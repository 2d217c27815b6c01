"""Turn a trained model into IF-THEN rules that a person can read and check.

This is all that a user imports. Each name is loaded at its first use. The interfaces for plugin
authors are in `fidex_core`.
"""

import ast as _ast
import importlib as _importlib
import pathlib as _pathlib

# The stub is the one list of names, where editors and type checkers find them too.
_MODULE_OF = {
    alias.name: line.module
    for line in _ast.parse(_pathlib.Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(line, _ast.ImportFrom) and line.module
    for alias in line.names
}
# `from fidex import *` must work without the extras.
__all__ = [name for name, module in _MODULE_OF.items() if not module.endswith((".onnx", ".torch"))]


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'fidex' has no attribute {name!r}")
    return getattr(_importlib.import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)
