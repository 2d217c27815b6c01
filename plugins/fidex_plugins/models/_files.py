"""Files whose name does not tell which library's model they hold."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from fidex_core import ModelError, Predictor, adapt

# These only hold arrays: loading one runs no code, and it predicts with numpy, which checks bounds.
_OWN_TYPES = [
    f"fidex_plugins.{name}"
    for name in (
        "oas.binned.BinnedMLPClassifier",
        "models.binned.BinnedMLPClassifier",  # as stored files name it
        "models.dimlp.DIMLPClassifier",
        "models.dimlp.DIMLPEnsemble",
        "models.qsvm.QSVMClassifier",
        "models.staircase.Staircase",
        "models._quantized.layer.StairLayer",
        "models._quantized.machine.Machine",
        "models._quantized.machine.Support",
        "models._quantized.network.Dense",
        "models._quantized.network.Network",
    )
]


def load_skops(path: Path, trust: str | Sequence[str] = ()) -> Any:
    """`trust` names the types that may be loaded beside those that skops itself trusts."""
    import skops.io

    content = path.read_bytes()
    try:
        doubted = [
            name for name in skops.io.get_untrusted_types(data=content) if name not in _OWN_TYPES
        ]
    except (BadZipFile, KeyError) as error:
        raise ModelError(
            f"{path.name} is damaged or is not a skops file. Expected one that skops.io.dump wrote."
        ) from error
    trusted = [trust] if isinstance(trust, str) else list(trust)
    if set(doubted) - set(trusted):
        raise ModelError(
            f"{path.name} holds types that skops does not trust, as a forged file could misuse "
            f"them. If you trust the file and these types, pass the adapter option "
            f"trust={doubted}, or on the command line: --trust {','.join(doubted)}"
        )
    return skops.io.loads(content, trusted=[*trusted, *_OWN_TYPES])


def load_pickle(path: Path, allow_pickle: bool = False) -> Any:
    if allow_pickle is not True:
        raise ModelError(
            f"{path.name} is a pickle, which can run any code when it is loaded. If you trust it, "
            "pass the adapter option allow_pickle=True, or on the command line: --allow-pickle"
        )
    import joblib

    return joblib.load(path)


def load_json(path: Path, **options: Any) -> Predictor:
    content = path.read_bytes()
    if b'"tree_structure"' in content and b'"max_feature_idx"' in content:
        raise ModelError(
            f"{path.name} is what LightGBM's dump_model gives, and LightGBM cannot load that. "
            'Write the model with save_model("model.txt").'
        )
    return adapt(path, "catboost" if b'"features_info"' in content else "xgboost", options)
