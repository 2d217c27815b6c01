"""Noticing that an object was changed."""

import os
from pathlib import Path
from typing import Any

import joblib


class Snapshot:
    """A hash of each attribute of some objects, or of the whole where it has none, as of now."""

    def __init__(self, **objects: Any) -> None:
        self._objects = objects
        self._before = self._hashes()

    def changes(self) -> list[str]:
        """The parts that differ now, such as "model.coef_"."""
        before, after = self._before, self._hashes()
        return [name for name in before | after if before.get(name) != after.get(name)]

    def _hashes(self) -> dict[str, str]:
        parts = {}
        for name, value in self._objects.items():
            if isinstance(value, str | os.PathLike):
                parts[name] = Path(value).read_bytes()
            elif hasattr(value, "shape") or not hasattr(value, "__dict__"):
                parts[name] = _content(value)
            else:
                parts |= {f"{name}.{key}": _content(part) for key, part in vars(value).items()}
        return {name: _hash(part) for name, part in parts.items()}


def _content(value: Any) -> Any:
    """A frame regroups its columns when it is read, so take the columns and not the frame."""
    if hasattr(value, "columns") and hasattr(value, "dtypes"):
        return [(name, str(value[name].dtype), repr(list(value[name]))) for name in value.columns]
    return value


def _hash(value: Any) -> str:
    try:
        return joblib.hash(value)
    except Exception:  # What cannot be pickled, such as a live session, can only be told by type.
        return type(value).__name__
