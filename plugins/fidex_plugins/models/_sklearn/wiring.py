"""Following features through the steps in front of a scikit-learn network."""

import copy
import math
import re
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from fidex_core import ModelError, Table, bisect_cuts
from fidex_plugins.capabilities import Wiring

_MONOTONE = (
    pre.MaxAbsScaler,
    pre.MinMaxScaler,
    pre.PowerTransformer,
    pre.QuantileTransformer,
    pre.RobustScaler,
    pre.StandardScaler,
    SimpleImputer,
)
_ENCODERS = (pre.OneHotEncoder, pre.OrdinalEncoder)

Feed = Callable[[Table], Any]


class _Column(NamedTuple):
    feature: int
    is_binned: bool = False


def is_columnwise(step: Any) -> bool:
    """Whether each output is a monotone function, a binning or an encoding of one input."""
    if isinstance(step, Pipeline):
        return all(is_columnwise(inner) for _, inner in step.steps)
    if isinstance(step, ColumnTransformer):
        return all(is_columnwise(inner) for inner, _ in _branches(step))
    if isinstance(step, SimpleImputer) and isinstance(step.missing_values, Real):
        return math.isnan(step.missing_values)  # replacing one number is not monotone
    return _passes(step) or type(step) in (*_MONOTONE, *_ENCODERS, pre.KBinsDiscretizer)


def through(steps: Sequence[Any], data: Any) -> Any:
    for step in steps:
        data = data if _passes(step) else step.transform(data)
    return data


def as_matrix(data: Any) -> NDArray[np.float64]:
    return np.asarray(data.toarray() if issparse(data) else data, dtype=np.float64)


def trace(steps: Sequence[Any], rows: Table) -> Wiring:
    tracer = _Tracer(rows)
    columns = tracer.chain(steps, [_Column(j) for j in range(len(rows.schema))], Table.native)
    for column in columns:
        if column.feature in tracer.cuts and not column.is_binned:
            raise ModelError(
                f"{rows.schema.names[column.feature]!r} reaches the network both binned and "
                "unbinned. Expected one or the other. The fidexglo extractor takes any pipeline."
            )
    cuts = {j: np.unique(found) for j, found in tracer.cuts.items()}
    return Wiring([column.feature for column in columns], cuts)


class _Tracer:
    """`feed` turns rows into what a step receives."""

    def __init__(self, rows: Table) -> None:
        self.rows = rows
        self.cuts: dict[int, list[float]] = {}

    def chain(self, steps: Sequence[Any], columns: list[_Column], feed: Feed) -> list[_Column]:
        for i, step in enumerate(steps):
            columns = self._step(step, columns, _then(feed, through, steps[:i]))
        return columns

    def _step(self, step: Any, columns: list[_Column], feed: Feed) -> list[_Column]:
        if _passes(step):
            return columns
        if isinstance(step, Pipeline):
            return self.chain([inner for _, inner in step.steps], columns, feed)
        if isinstance(step, ColumnTransformer):
            return [
                column
                for inner, taken in _branches(step)
                for column in self._step(
                    inner, [columns[i] for i in taken], _then(feed, _select, taken)
                )
            ]
        numeric = [i for i, column in enumerate(columns) if self._is_continuous(column)]
        if isinstance(step, _ENCODERS) and numeric:
            name = self.rows.schema.names[columns[numeric[0]].feature]
            raise ModelError(
                f"{type(step).__name__} reads the numbers of {name!r} as categories. "
                "Pass that column with the category dtype."
            )
        if isinstance(step, pre.KBinsDiscretizer):
            self._find_cuts(step, columns, numeric, feed)
            columns = [_Column(column.feature, is_binned=True) for column in columns]
        # A step names each output after its input, so numbered names give away the origins.
        unnamed = copy.copy(step)
        vars(unnamed).pop("feature_names_in_", None)
        names = unnamed.get_feature_names_out([f"<{i}>" for i in range(len(columns))])
        return [
            _Column(origin.feature, origin.is_binned or name.startswith("missingindicator"))
            for name in names
            for origin in [columns[int(re.findall(r"<(\d+)>", name)[0])]]
        ]

    def _is_continuous(self, column: _Column) -> bool:
        return not column.is_binned and self.rows.schema.features[column.feature].kind != "category"

    def _find_cuts(self, step: Any, columns: list[_Column], numeric: list[int], feed: Feed) -> None:
        """The bin edges in raw units, by bisection through the steps before the discretizer."""
        inner_edges = [step.bin_edges_[i][1:-1] for i in numeric]
        features = [columns[i].feature for i in numeric]
        edges = np.full((max([1, *map(len, inner_edges)]), len(numeric)), np.inf)
        for k, found in enumerate(inner_edges):
            edges[: len(found), k] = found

        def goes_left(probes: NDArray[np.float64]) -> NDArray[np.bool_]:
            values = np.repeat(self.rows.values[:1].astype(np.float64), len(edges), axis=0)
            values[:, features] = probes
            received = as_matrix(feed(self.rows.with_values(values)))[:, numeric]
            return received.astype(step.dtype or np.float64) < edges

        far = np.full(edges.shape, 1e30)
        cuts, is_reached = bisect_cuts(goes_left, -far, far), goes_left(-far) & ~goes_left(far)
        for k, j in enumerate(features):
            self.cuts.setdefault(j, []).extend(cuts[is_reached[:, k], k])


def _then(feed: Feed, action: Callable[[Any, Any], Any], argument: Any) -> Feed:
    return lambda rows: action(argument, feed(rows))


def _select(positions: Sequence[int], data: Any) -> Any:
    return _safe_indexing(data, positions, axis=1)


def _passes(step: Any) -> bool:
    is_identity = isinstance(step, pre.FunctionTransformer) and step.func is None
    return is_identity or step is None or step == "passthrough"


def _branches(step: ColumnTransformer) -> list[tuple[Any, list[int]]]:
    taken = step._transformer_to_input_indices
    return [
        (inner, list(taken[name]))
        for name, inner, _ in step.transformers_
        if inner != "drop" and len(taken[name])
    ]
