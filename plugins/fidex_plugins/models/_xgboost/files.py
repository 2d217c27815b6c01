"""XGBoost's model files."""

from pathlib import Path
from typing import Any

import xgboost

from fidex_core import ModelError


def load(path: Path) -> Any:
    try:
        # From bytes, XGBoost tells JSON from UBJSON by content; it aborts on an empty buffer.
        return xgboost.Booster(model_file=bytearray(path.read_bytes() or b"?"))
    except (xgboost.core.XGBoostError, UnicodeDecodeError) as error:
        raise ModelError(
            f"{path.name} is damaged or is not an XGBoost model. "
            "Expected a file that save_model wrote, not dump_model."
        ) from error
