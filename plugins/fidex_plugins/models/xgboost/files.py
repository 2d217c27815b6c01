"""XGBoost's model files. Its own parser crashes on deep nesting, so that is ruled out first."""

import json
from pathlib import Path
from typing import Any

import xgboost

from fidex_core import ModelError

_DEEPEST = 50
# The sizes of UBJSON's values, by their marker.
_BYTES = dict(zip(b"ZNTFiUCIldLD", [0, 0, 0, 0, 1, 1, 1, 2, 4, 4, 8, 8], strict=True))


def load(path: Path) -> Any:
    content = path.read_bytes()
    if content.startswith(b"binf"):
        raise ModelError(
            f"{path.name} is in XGBoost's old binary format, which version 3.1 and later cannot "
            "read. Load it with an older XGBoost, and save it under a name that ends in .json."
        )
    try:
        if content[1:2] in b"iUIlL#$":
            _skip_value(content, 1, content[0], _DEEPEST)
        else:
            json.loads(content)
        # From bytes, XGBoost tells JSON from UBJSON by content.
        return xgboost.Booster(model_file=bytearray(content))
    except RecursionError:
        raise ModelError(f"{path.name} is nested too deeply to be an XGBoost model.") from None
    except (ValueError, LookupError) as error:  # XGBoostError is a ValueError
        raise ModelError(
            f"{path.name} is damaged or is not an XGBoost model. Expected JSON or UBJSON that "
            "save_model wrote, not dump_model, and not the binary format of old versions."
        ) from error


def _skip_value(content: bytes, at: int, marker: int, depth: int) -> int:
    """Where the UBJSON value ends whose `marker` stands before `at`."""
    if marker in b"SH":
        length, at = _length(content, at)
        return at + length
    if marker not in b"[{":
        return at + _BYTES[marker]
    if not depth:
        raise RecursionError
    kind = count = None
    if content[at] == ord("$"):
        kind, at = content[at + 1], at + 2
    if content[at] == ord("#"):
        count, at = _length(content, at + 1)
    if marker == ord("[") and kind in _BYTES and count is not None:
        return at + count * _BYTES[kind]
    for _ in range(len(content) if count is None else count):
        if count is None and content[at] in b"]}":
            return at + 1
        if marker == ord("{"):
            at = _skip_value(content, at, ord("S"), depth)
        at = _skip_value(content, at + (kind is None), kind or content[at], depth - 1)
    return at


def _length(content: bytes, at: int) -> tuple[int, int]:
    end = at + 1 + _BYTES[content[at]]
    length = int.from_bytes(content[at + 1 : end])
    if end + length > len(content):
        raise IndexError(length)
    return length, end
