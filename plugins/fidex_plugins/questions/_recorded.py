"""The answers of a model that cannot be run."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

import fidex_core as core
from fidex_core import DataError, Hyperplanes, HyperplaneSource, ModelError, Predictor, Table
from fidex_core.capabilities import RawOutput


class Recorded(Predictor, HyperplaneSource, RawOutput):
    """Logged `predictions`, one for each reference row: by their pandas index, or in order.

    Whatever needs an answer for another row is refused. Numbers with fractions count as a
    regressor's.
    """

    is_live = False
    name = "recorded predictions"
    inputs: Any = core.Inputs(in_any_order=True)

    def __init__(self, predictions: ArrayLike) -> None:
        cells = np.array(predictions, dtype=object)
        if cells.ndim not in (1, 2) or cells.shape[1:] not in ((), (1,)):
            raise DataError(f"The predictions have shape {cells.shape}. Expected one for each row.")
        said = pd.Series(cells.ravel()).infer_objects().to_numpy()
        if (gaps := pd.isna(said)).any():
            raise DataError(f"Row {gaps.argmax()} has no prediction. Drop such rows.")
        axes = getattr(predictions, "axes", None)
        self._said: Any = said if axes is None else pd.Series(said, axes[0], said.dtype)
        self._rows: Table | None = None

    @cached_property
    def classes(self) -> Sequence[Any]:
        if self._said.dtype.kind == "f" and (self._said % 1).any():
            return ()
        return sorted(set(self._said.tolist()), key=lambda label: (isinstance(label, str), label))

    def bind(self, rows: Table) -> Self:
        if len(rows) != len(self._said):
            raise DataError(f"There are {len(self._said):,} predictions for {len(rows):,} rows.")
        bound = copy.copy(self)
        bound._said, bound._rows = core.aligned("predictions", self._said, rows.index), rows
        return bound

    def raw_output(self, rows: Table) -> NDArray[Any]:
        said = np.asarray(self._said)
        if self._rows is None or rows is self._rows:
            return said
        known, found = _keys(self._rows), _keys(rows)
        if np.array_equal(known, found):
            return said
        answers = pd.DataFrame({"key": known, "said": said}).drop_duplicates()
        single = answers.drop_duplicates("key", keep=False)
        places = pd.Index(single["key"]).get_indexer(found)
        if (places < 0).any():
            has = "different ones" if np.isin(found[places < 0], known).all() else "none"
            raise ModelError(
                f"These are recorded predictions, and the record has {has} for such a row. To "
                "measure rules on other rows, make an Explainer of those and their own record."
            )
        return np.asarray(single["said"])[places]

    predict = raw_output

    def capability(self, kind: Any) -> Any:
        is_number = self._said.dtype.kind in "iuf"
        return None if kind is RawOutput and not is_number else super().capability(kind)

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        return Hyperplanes.from_splits(rows, {}, self.name)


def _keys(rows: Table) -> NDArray[np.uint64]:
    values = pd.DataFrame(rows.values.astype(np.float64) + 0.0)
    return np.asarray(pd.util.hash_pandas_object(values, index=False))
