"""The JSON format of fitted models. docs/paper-models.md describes it."""

import os
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from fidex_core import ModelError, write_atomically
from fidex_plugins.models._quantized.machine import Machine
from fidex_plugins.models._quantized.network import Network

FORMAT = "fidex-model"
VERSION = 1
MAX_FILE_BYTES = 256 * 2**20

FilePath = str | os.PathLike[str]
Plain = bool | int | float | str


class _Header(msgspec.Struct):
    format: str = ""
    version: int = 0


class ModelFile(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    format: str = FORMAT
    version: int = VERSION
    model: Literal["DIMLPClassifier", "DIMLPEnsemble", "QSVMClassifier"]
    parameters: dict[str, Plain | tuple[Plain, ...] | None]
    classes: list[Plain]
    feature_names: list[str] | None
    networks: tuple[Network, ...] = ()
    machine: Machine | None = None

    def __post_init__(self) -> None:
        if self.model == "QSVMClassifier":
            complete = self.machine is not None and not self.networks
        else:
            complete = self.machine is None and bool(self.networks)
        if not complete:
            raise ModelError("Expected networks for a DIMLP, or a machine for a QSVM")
        if len(set(self.classes)) < len(self.classes) or len(set(map(type, self.classes))) != 1:
            raise ModelError("Expected distinct classes, all text or all numbers")
        width = self.parts[0].first.width if self.feature_names is None else len(self.feature_names)
        for part in self.parts:
            if (part.first.width, part.n_classes) != (width, len(self.classes)):
                raise ModelError(
                    f"The weights are for {part.first.width} features and {part.n_classes} "
                    f"classes. Expected {width} and {len(self.classes)}"
                )

    @property
    def parts(self) -> tuple[Network | Machine, ...]:
        return self.networks if self.machine is None else (self.machine,)


def write(stored: ModelFile, path: FilePath) -> None:
    content = msgspec.json.encode(stored, enc_hook=lambda value: value.tolist()) + b"\n"
    _check_size(len(content), path)
    write_atomically(path, content)


def read(path: FilePath) -> ModelFile:
    try:
        _check_size(Path(path).stat().st_size, path)
        content = Path(path).read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from error
    header = _decode(content, _Header, path)
    if header.format != FORMAT:
        raise ModelError(f"{path} is not a fidex model. Expected a file from a model's save().")
    if header.version != VERSION:
        raise ModelError(
            f"{path} is a model file of version {header.version}, but this fidex reads version "
            f"{VERSION}. Upgrade fidex."
        )
    return _decode(content, ModelFile, path)


def _decode(content: bytes, kind: type, path: FilePath) -> Any:
    try:
        return msgspec.json.decode(content, type=kind, dec_hook=_array)
    except (msgspec.DecodeError, UnicodeError, RecursionError, OverflowError) as error:
        raise ModelError(
            f"{path} is damaged, or not a fidex model: {error}. Save the model again."
        ) from error


def _array(kind: type, values: Any) -> np.ndarray:
    array = np.array(values)
    if array.dtype.kind not in "if" or not np.isfinite(array).all():
        raise ModelError("Expected an array of finite numbers")
    return array.astype(np.float64)


def _check_size(size: int, path: FilePath) -> None:
    if size > MAX_FILE_BYTES:
        raise ModelError(
            f"{path} takes {size:,} bytes, over the limit of {MAX_FILE_BYTES:,} for a model file. "
            "Use a smaller model, or joblib."
        )
