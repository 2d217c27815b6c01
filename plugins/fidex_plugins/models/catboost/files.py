"""CatBoost's model files. Damaged ones crash or hang it, so another process tries each first."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import catboost

from fidex_core import ModelError

# All that the adapter has CatBoost do. An exception is no crash, and is left for the adapter.
_TRIAL = """
import contextlib, os, sys, tempfile, catboost
model = catboost.CatBoost().load_model(sys.argv[1], sys.argv[2])
with contextlib.suppress(Exception):
    words = {*model.get_cat_feature_indices(), *model.get_text_feature_indices()}
    columns = range(len(model.feature_names_))
    model.predict([["" if j in words else x for j in columns] for x in (-1e38, 0, 1e38)])
if model._object._has_leaf_weights_in_model():
    with contextlib.suppress(Exception), tempfile.TemporaryDirectory() as folder:
        model.save_model(os.path.join(folder, "model.json"), "json")
"""
# The trial's time limit. A sound file takes a second or two, and about one more a megabyte.
SECONDS, _SECONDS_A_BYTE = 60, 1e-5


def load(path: Path) -> Any:
    with path.open("rb") as file:
        form = "cbm" if file.read(4) == b"CBM1" else "json"
    limit = SECONDS + _SECONDS_A_BYTE * path.stat().st_size
    env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command = [sys.executable, "-P", "-c", _TRIAL, str(path), form]
    try:
        subprocess.run(command, env=env, capture_output=True, check=True, timeout=limit)
    except subprocess.SubprocessError as error:
        is_late = isinstance(error, subprocess.TimeoutExpired)
        raise ModelError(
            f"{path.name} is damaged or is not a CatBoost model. Expected a file that save_model "
            "wrote in the format cbm or json." + f" Reading it took over {limit:.0f} s." * is_late
        ) from None
    return catboost.CatBoost().load_model(path, form)
