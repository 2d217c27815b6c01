"""The new numbers that a pipeline's steps compute, and a formula for each where one is found."""

import copy
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import PolynomialFeatures

from fidex_core import Column, Table, as_model_error
from fidex_plugins._dependence import Floats, alike, dependence
from fidex_plugins.models.sklearn.steps import Columns, StepTracer, raw_columns
from fidex_plugins.representations.derived import Formula, read

_ROWS_PROBED = 500


def derive(steps: Sequence[Any], rows: Table) -> dict[str, Any]:
    """The settings of the "derived" representation."""
    walk, raw = _FormulaTracer(steps, rows), rows.schema.names
    some = rows.take(slice(None, None, 1 + len(rows) // _ROWS_PROBED))
    retrace = partial(_FormulaTracer, steps, are_numbers=walk.are_numbers)
    sources = dependence(lambda moved: retrace(moved).values, some)
    tried = [(rows, walk.values)]
    # Code often has a way of its own with a zero, a gap or a far number, which no row may show.
    for is_odd in np.eye(len(raw), dtype=bool)[sources.any(axis=0)]:
        for cell in 0, np.nan, -1e6, 1e9:
            odd = some.with_values(np.where(is_odd, cell, some.values[:5]))
            with suppress(Exception):
                tried.append((odd, retrace(odd).values))
    formulas, unstored, places = {}, {}, dict[str, int]()
    for k, (name, step, formula) in enumerate(walk.made):
        own, cells = np.flatnonzero(sources[k]), walk.values[:, [k]]
        # What is only passed on, or only follows one raw column, is better cited as that.
        ranks = pd.DataFrame(np.c_[cells, rows.values[:, own[:1]]]).corr("spearman").to_numpy()
        is_known = alike(walk.values[:, [*places.values()]], cells).any()
        if not is_known and (len(own) > 1 or abs(ranks[0, -1]) < 1 - 1e-12):
            places[name := f"{name}_{k}" if name in (*raw, *places) else name] = k
            unstored[name] = step, [raw[j] for j in own]
            with suppress(Exception):  # the formula is none, or has other functions
                if all(alike(read(formula, t.schema, t.values)[2], v[:, k]) for t, v in tried):
                    formulas[name], _ = formula, unstored.pop(name)
    compute = partial(_computed, retrace, rows.take([]), [places[name] for name in unstored])
    return {"formulas": formulas, "unstored": unstored, "compute": compute if unstored else None}


def _computed(retrace: Any, like: Table, places: list[int], rows: Table) -> Floats:
    like = like.knowing(dict(enumerate(feature.categories for feature in rows.schema.features)))
    return retrace(like.with_values(rows.values)).values[:, places]


class _FormulaTracer(StepTracer):
    """Takes each number that an untraceable step gives for one more feature, after the raw ones.

    The reference rows settle which outputs `are_numbers`: in a few rows, text may be all gaps.
    """

    def __init__(self, steps: Sequence[Any], rows: Table, are_numbers: Sequence[bool] = ()) -> None:
        super().__init__()
        self.are_numbers, self._settled = list[bool](), iter(are_numbers)
        # Each feature's name, step and formula.
        self.made: Any = [
            (f.name, "", f.name if f.kind == "number" else None) for f in rows.schema.features
        ]
        self.values, self._label, sample = np.empty((len(rows), 0)), "", rows.native()
        with as_model_error("The pipeline", "take these rows"), np.errstate(all="ignore"):
            self.chain(steps, raw_columns(len(rows.schema), sample), sample)
        del self.made[: len(rows.schema)]

    def _branch(self, step: Any, name: str, *rest: Any) -> Columns:
        outer, self._label = self._label, name
        made, self._label = super()._branch(step, name, *rest), outer
        return made

    def _hidden(self, step: Any, columns: Columns, sample: Any) -> Columns:
        output, opaque = step.transform(copy.deepcopy(sample)), super()._hidden(step, columns, None)
        if issparse(output) or np.ndim(output) > 2:
            return opaque
        frame, function = pd.DataFrame(output), getattr(getattr(step, "func", 0), "__name__", "")
        kind, label = type(step).__name__, self._label or function.strip("<>") or "derived"
        names = [n if isinstance(n, str) else label + f"{n}" * (frame.shape[1] > 1) for n in frame]
        formulas, found = [None] * len(names), opaque * len(names)
        with suppress(Exception):  # few steps of users' own can name their columns
            told = [self.made[column.features[0]][0] for column in columns]
            names = step.get_feature_names_out(getattr(step, "feature_names_in_", told))
        with suppress(Exception):  # the step does more than arithmetic
            formulas = _formulas(step, list(map(self._formula, columns)), sample)
        for i, (_, cells) in enumerate(frame.infer_objects().items()):
            self.are_numbers.append(next(self._settled, cells.dtype.kind in "biuf"))
            if self.are_numbers[-1]:
                found[i] = Column((len(self.made),))
                self.made.append(
                    (str(names[i]), kind + f"({function})" * bool(function), formulas[i])
                )
                self.values = np.c_[self.values, cells.to_numpy(np.float64, na_value=np.nan)]
        return found

    def _formula(self, column: Column) -> Formula:
        """Of a column that is at most scaled and filled. `derive` finds out any other."""
        is_traced = not column.hidden_by and not column.is_stepped
        if not is_traced or not (formula := self.made[column.features[0]][2]):
            return None
        zero, far, gap = column.of(np.array([0, 2.0**20, np.nan])).tolist()
        for name, term, idle in ("multiply", (far - zero) / 2**20, 1), ("add", zero, 0):
            formula = formula if term == idle else [name, formula, term]
        return formula if np.isnan(gap) else ["fill", formula, gap]


class _Term(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands in for a number in a step's own code, and writes down the arithmetic done to it."""

    def __init__(self, formula: Formula) -> None:
        self.formula = formula

    def __array_ufunc__(self, function: np.ufunc, _: str, *terms: Any) -> "_Term":
        return _call(function.__name__, *terms)

    def __getattr__(self, name: str) -> Any:
        if not isinstance(function := vars(np).get(name), np.ufunc):
            raise AttributeError(name)
        return partial(function, self)  # numpy's log of an object calls its method of that name

    def __bool__(self) -> bool:
        raise TypeError("A formula has no branches.")


def _call(name: str, *terms: Any) -> _Term:
    return _Term([name, *(t.formula if isinstance(t, _Term) else float(t) for t in terms)])


def _noting(name: str, write: Callable[..., _Term]) -> Callable[..., Any]:
    """The method `name` of a series, which for a term gives what `write` makes of the cells."""

    def method(column: pd.Series, *others: Any, **options: Any) -> Any:
        if len(column) != 1 or not isinstance(column.iloc[0], _Term):
            return getattr(pd.Series, name)(column, *others, **options)
        cells = (x.iloc[0] if isinstance(x, pd.Series) else x for x in (column, *others))
        return _Terms([write(*cells, **options)], column.index, object, column.name)

    return method


def _clipped(term: _Term, lower: Any = None, upper: Any = None, out: None = None) -> _Term:
    term = term if lower is None else _call("maximum", term, lower)
    return term if upper is None else _call("minimum", term, upper)


def _cast(term: _Term, dtype: Any, **_: Any) -> _Term:
    kind = pd.api.types.pandas_dtype(dtype).kind
    return _call("trunc", term) if kind in "iu" else term != 0 if kind == "b" else term


class _Terms(pd.Series):
    """A column of one term, with the methods in which pandas would need a true number."""

    _constructor = property(type)
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = (
        _noting(f"__{sign}__", getattr(operator, sign))
        for sign in ("lt", "le", "gt", "ge", "eq", "ne")
    )
    __and__ = _noting("__and__", partial(_call, "logical_and"))
    __or__ = _noting("__or__", partial(_call, "logical_or"))
    __invert__ = _noting("__invert__", lambda term: term == 0)
    __array_ufunc__ = _noting("__array_ufunc__", lambda _, function, __, *terms: function(*terms))
    astype, clip = _noting("astype", _cast), _noting("clip", _clipped)
    fillna = _noting("fillna", lambda term, value: _call("fill", term, value))
    replace = _noting("replace", lambda term, old, new: _call("where", term == old, new, term))

    def __array_function__(self, function: Any, _: Any, given: Any, options: Any) -> Any:
        if function is np.where and len(given) == 3:
            cells = [np.asarray(each).flat[0] for each in given]
            if isinstance(cells[0], _Term):
                return np.array([_call("where", *cells)])
        return function.__wrapped__(*given, **options)


class _Row(pd.DataFrame):
    _constructor, _constructor_sliced = property(type), _Terms


def _formulas(step: Any, inputs: Sequence[Formula], sample: Any) -> list[Formula]:
    row = _Row(sample[:1]).copy()
    for j, formula in enumerate(inputs):
        if formula is not None:
            row.isetitem(j, pd.Series([_Term(formula)], row.index, dtype=object))
    if type(step) is PCA:
        output = (row.to_numpy() - step.mean_) @ step.components_.T
    elif type(step) is PolynomialFeatures:
        output = [np.prod(row.to_numpy()[0].repeat(powers)) for powers in step.powers_]
    else:
        output = step.transform(row if isinstance(sample, pd.DataFrame) else row.to_numpy())
    return [getattr(cell, "formula", None) for cell in np.asarray(output, dtype=object).ravel()]
