"""Files that hold a Python model. Each loader returns the model, for its own adapter to take."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fidex_core import ModelError


def load_skops(path: Path, trust: Sequence[str] = ()) -> Any:
    import skops.io

    return skops.io.load(path, trusted=list(trust))


def load_pickle(path: Path, allow_pickle: bool = False) -> Any:
    if allow_pickle is not True:
        raise ModelError(
            f"{path.name} is a pickle, which can run any code when it is loaded. If you trust it, "
            "pass the adapter option allow_pickle=True (--allow-pickle on the command line)."
        )
    import joblib

    return joblib.load(path)
