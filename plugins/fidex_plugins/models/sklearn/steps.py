"""Each kind of transformer, followed from the columns that it gets to those that it makes.

`sample` is a few rows of a step's input, which show its types. Before there are rows it is None,
and only what the steps know of the raw features can be learnt. Where a step hides all its columns,
one opaque column stands for them all.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn import preprocessing as prep
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import _safe_indexing

from fidex_core import Column, Schema
from fidex_plugins.models._estimator import overriding
from fidex_plugins.models.sklearn import arithmetic
from fidex_plugins.models.sklearn.arithmetic import Fill, Ufunc, float_type, precision
from fidex_plugins.models.sklearn.kinds import Kinds

Columns = list[Column]

VECTORIZERS = CountVectorizer, HashingVectorizer, TfidfVectorizer
SCALERS = prep.StandardScaler, prep.MinMaxScaler, prep.MaxAbsScaler, prep.RobustScaler
_BELOW_ZERO = np.nextafter(0, -1)
# The cuts between which each function only rises, only falls, or gives NaN.
_BREAKS: dict[Any, list[float]] = {
    **{function: [_BELOW_ZERO] for function in (np.log, np.log2, np.log10, np.sqrt)},
    np.log1p: [np.nextafter(-1, -2)],
    **{function: [] for function in (np.cbrt, np.arcsinh, np.negative)},
    **{function: [0.0] for function in (np.abs, np.square)},
}


def active(steps: Iterable[tuple[str, Any]]) -> list[Any]:
    """The steps that transform rows at prediction. A resampler acts only in training."""
    return [
        step
        for _, step in steps
        if step is not None and not isinstance(step, str) and not hasattr(step, "fit_resample")
    ]


def raw_columns(width: int, sample: Any) -> Columns:
    types = arithmetic.column_types(sample)
    types = types if len(types) == width else types[:1] * width
    return [_rounded(Column((j,)), dtype) for j, dtype in enumerate(types)]


def widened(columns: Columns, width: int) -> Columns:
    return columns * width if _is_hidden(columns) else columns


class StepTracer:
    """`kinds` gathers what the steps say of the raw features, whose `schema` may be unknown."""

    def __init__(self, schema: Schema | None = None) -> None:
        self.kinds = Kinds()
        self._schema = schema

    def chain(self, steps: Sequence[Any], columns: Columns, sample: Any) -> Columns:
        for k, step in enumerate(steps):
            if _is_hidden(columns):
                break
            sample = _transformed(steps[k - 1], sample) if k else sample
            columns = self._follow(step, columns, sample)
        return columns

    def _follow(self, step: Any, columns: Columns, sample: Any) -> Columns:
        kind = type(step)  # the exact one, as a subclass may transform in another way
        if getattr(step, "n_features_in_", len(columns)) != len(columns) or overriding(step):
            return self._hidden(step, columns, sample)
        if isinstance(step, SelectorMixin):
            return [columns[j] for j in step.get_support(indices=True)]
        if kind is Pipeline:
            return self.chain(active(step.steps), columns, sample)
        if kind is FrozenEstimator:
            return self._follow(step.estimator, columns, sample)
        if kind is ColumnTransformer:
            return self._by_columns(step, columns, sample)
        if kind is FeatureUnion:
            return self._union(step, columns, sample)
        if kind is prep.FunctionTransformer:
            return self._function(step, columns, sample)
        if kind is prep.PowerTransformer and step.standardize:
            # Taken apart, since its scaler refuses the infinities that large values turn into.
            power = copy.deepcopy(step).set_params(standardize=False)
            power.set_output(transform="default")
            return self.chain([power, step._scaler], columns, sample)
        if kind in (*SCALERS, prep.PowerTransformer, prep.QuantileTransformer):
            return self._scaler(step, columns, sample)
        if kind in (prep.KBinsDiscretizer, prep.Binarizer):
            return self._bins(step, columns, sample)
        if kind in (prep.OneHotEncoder, prep.OrdinalEncoder, prep.TargetEncoder):
            return self._encoder(step, columns)
        if kind is SimpleImputer:
            return self._imputer(step, columns, sample)
        if kind is MissingIndicator:
            return [columns[j].stepped(_around_gap(step, sample)) for j in step.features_]
        if kind is DictVectorizer:
            return self._dicts(step, columns, sample)
        if kind in VECTORIZERS:
            self.kinds.vectorized(step, columns)
            return _opaque(step, columns)
        return self._hidden(step, columns, sample)

    def _hidden(self, step: Any, columns: Columns, sample: Any) -> Columns:
        return _opaque(step, columns)

    def _by_columns(self, step: Any, columns: Columns, sample: Any) -> Columns:
        made: Columns = []
        for name, part, selection in step.transformers_:
            inputs, outputs = step._transformer_to_input_indices[name], step.output_indices_[name]
            if width := outputs.stop - outputs.start:
                # A column named on its own, not in a list, is passed as one dimension.
                chosen = selection if np.isscalar(selection) else inputs
                given = None if sample is None else _safe_indexing(sample, chosen, axis=1)
                found = self._branch(step, name, part, [columns[j] for j in inputs], given)
                made += widened(found, width)
        return made

    def _union(self, step: Any, columns: Columns, sample: Any) -> Columns:
        parts = [
            self._branch(step, name, part, columns, sample)
            for name, part in step.transformer_list
            if part != "drop"
        ]
        made = [column for part in parts for column in part]
        return _opaque(step, made) if any(map(_is_hidden, parts)) else made

    def _branch(self, step: Any, name: str, part: Any, columns: Columns, sample: Any) -> Columns:
        part = prep.FunctionTransformer() if part == "passthrough" else part
        made = self._follow(part, columns, sample)
        weight = (step.transformer_weights or {}).get(name)
        if weight is None or _is_hidden(made):
            return made
        dtype = _one_float_type(_transformed(part, sample))
        if dtype is None:
            return _opaque(step, made)
        return [column.mapped(Ufunc(np.multiply, dtype, (weight,))) for column in made]

    def _function(self, step: Any, columns: Columns, sample: Any) -> Columns:
        if step.func is None:
            return columns
        if not isinstance(step.func, np.ufunc) or step.func not in _BREAKS or step.kw_args:
            return self._hidden(step, columns, sample)
        dtype = _one_float_type(_transformed(step, sample))
        if dtype is None:
            return _opaque(step, columns)
        self.kinds.numbers(columns)
        return [c.mapped(Ufunc(step.func, dtype), breaks=_BREAKS[step.func]) for c in columns]

    def _scaler(self, step: Any, columns: Columns, sample: Any) -> Columns:
        self.kinds.numbers(columns)
        dtype, least, breaks = precision(_transformed(step, sample)), -np.inf, []
        if getattr(step, "method", None) == "box-cox":
            least = float(np.finfo(dtype).smallest_subnormal)
        if issparse(sample) and isinstance(step, prep.QuantileTransformer):
            # A zero is not stored, so it stays zero even where its neighbours turn negative.
            least, breaks = 0.0, [0.0] if step.output_distribution == "normal" else []
        scale = partial(arithmetic.scale, step, dtype, issparse(sample), least)
        return [column.mapped(scale, j, breaks) for j, column in enumerate(columns)]

    def _bins(self, step: Any, columns: Columns, sample: Any) -> Columns:
        self.kinds.numbers(columns)
        if type(step) is prep.Binarizer:
            cut = arithmetic.as_compared(step.threshold, precision(sample))
            return [column.stepped([cut]) for column in columns]
        bins = [
            _rounded(column, step.dtype and np.dtype(step.dtype)).stepped(
                np.nextafter(edges[1:-1].astype(float), -np.inf)
            )
            for column, edges in zip(columns, step.bin_edges_, strict=True)
        ]
        return bins if step.encode == "ordinal" else _spread(bins, step.n_bins_)

    def _encoder(self, step: Any, columns: Columns) -> Columns:
        # Left to itself, the encoder sorts by spelling, which is no order.
        is_ordered = type(step) is prep.OrdinalEncoder and type(step.categories) is not str
        for column, known in zip(columns, step.categories_, strict=True):
            self.kinds.encoded(column, known)
            if is_ordered:
                self.kinds.ordered(column, known)
        codes = [self._encoded(step, column) for column in columns]
        if isinstance(step, prep.OneHotEncoder):
            return _spread(codes, step._n_features_outs)
        is_spread = getattr(step, "target_type_", None) == "multiclass"
        return _spread(codes, [len(step.classes_) if is_spread else 1] * len(codes))

    def _encoded(self, step: Any, column: Column) -> Column:
        if self._schema is None or column.hidden_by or column.is_stepped:
            return column.stepped()
        is_category = self._schema.features[column.features[0]].kind == "category"
        return column.stepped() if is_category else _opaque(step, [column])[0]

    def _imputer(self, step: Any, columns: Columns, sample: Any) -> Columns:
        if step.strategy in ("mean", "median"):
            self.kinds.numbers(columns)
        for column in columns:
            self.kinds.imputed(column, step.missing_values)
        output = _transformed(step, sample)
        fill = Fill(step, precision(output))
        breaks = _around_gap(step, output)
        # A column that had no value in training is dropped, and has NaN for its statistic.
        kept = [j for j, s in enumerate(step.statistics_) if step.keep_empty_features or s == s]
        filled = [columns[j].mapped(fill, j, breaks) for j in kept]
        flagged = step.indicator_.features_ if step.add_indicator else ()
        return filled + [columns[j].stepped(breaks) for j in flagged]

    def _dicts(self, step: Any, columns: Columns, sample: Any) -> Columns:
        if self._schema is None or not isinstance(sample, list):
            return _opaque(step, columns)
        made: dict[str, Column] = {}
        for column, feature in zip(columns, self._schema.features, strict=True):
            if feature.kind == "number":
                made[feature.name] = _rounded(column, np.dtype(step.dtype))
            elif feature.kind == "category":
                start = feature.name + step.separator
                names = [name for name in step.feature_names_ if name.startswith(start)]
                known = [name.removeprefix(start) for name in names]
                encoded = replace(column.stepped(), categories=known)
                made |= dict.fromkeys([feature.name, *names], encoded)
        hidden = _opaque(step, columns)[0]
        if np.dtype(step.dtype).kind != "f":
            return [hidden]
        # A key that no reference row has stays absent, whatever the features are.
        return [made.get(name, replace(hidden, features=())) for name in step.feature_names_]


def _transformed(step: Any, sample: Any) -> Any:
    # A step with copy=False writes into its input.
    return None if sample is None else step.transform(copy.deepcopy(sample))


def _opaque(step: Any, columns: Columns) -> Columns:
    return [Column.opaque(type(step).__name__, columns)]


def _is_hidden(columns: Columns) -> bool:
    return len(columns) == 1 and columns[0].hidden_by is not None


def _rounded(column: Column, dtype: Any) -> Column:
    dtype = float_type(dtype)
    return column if dtype == np.float64 else column.mapped(Ufunc(np.positive, dtype))


def _spread(columns: Columns, widths: Iterable[int]) -> Columns:
    return [column for column, width in zip(columns, widths, strict=True) for _ in range(width)]


def _one_float_type(output: Any) -> np.dtype[Any] | None:
    """Unlike a scaler, numpy works on each column of a frame in that column's own type."""
    names = {str(dtype).lower() for dtype in arithmetic.column_types(output)}
    return float_type(*names) if len(names) == 1 and "float" in str(names) else None


def _around_gap(step: Any, sample: Any) -> list[float]:
    """Where a number such as -1 stands for a missing value, it parts from its neighbours."""
    if not isinstance(step.missing_values, Real) or pd.isna(step.missing_values):
        return []
    gap = arithmetic.as_compared(step.missing_values, precision(sample))
    return [np.nextafter(gap, -np.inf), gap]
