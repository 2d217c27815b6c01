"""The new numbers that a pipeline's steps compute, and a formula for each where one is found."""

import copy
from collections.abc import Sequence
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
from fidex_plugins.models.sklearn.steps import Columns, Tracer, raw_columns
from fidex_plugins.representations.derived import Formula, read

_ROWS_PROBED = 500


def derive(steps: Sequence[Any], rows: Table) -> dict[str, Any]:
    """The settings of the "derived" representation."""
    walk, raw = _Walk(steps, rows), rows.schema.names
    some = rows.take(slice(None, None, 1 + len(rows) // _ROWS_PROBED))
    sources = dependence(lambda moved: _Walk(steps, moved).values, some)
    tried = [(rows, walk.values)]
    # Code often has a way of its own with a zero, a gap or a far number, which no row may show.
    for is_odd in np.eye(len(raw), dtype=bool)[sources.any(axis=0)]:
        for cell in 0, np.nan, -1e6, 1e9:
            odd = some.with_values(np.where(is_odd, cell, some.values[:5]))
            with suppress(Exception):
                tried.append((odd, _Walk(steps, odd).values))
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
    compute = partial(_computed, steps, rows.take(slice(0)), [places[name] for name in unstored])
    return {"formulas": formulas, "unstored": unstored, "compute": compute if unstored else None}


def _computed(steps: Sequence[Any], like: Table, places: list[int], rows: Table) -> Floats:
    like = like.knowing(dict(enumerate(feature.categories for feature in rows.schema.features)))
    return _Walk(steps, like.with_values(rows.values)).values[:, places]


class _Walk(Tracer):
    """Takes each number that an untraceable step gives for one more feature, after the raw ones."""

    def __init__(self, steps: Sequence[Any], rows: Table) -> None:
        super().__init__()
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
            if cells.dtype.kind in "biuf":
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
        written = (term.formula if isinstance(term, _Term) else float(term) for term in terms)
        return _Term([function.__name__, *written])

    def __getattr__(self, name: str) -> Any:
        if not isinstance(function := vars(np).get(name), np.ufunc):
            raise AttributeError(name)
        return partial(function, self)  # numpy's log of an object calls its method of that name

    def __bool__(self) -> bool:
        raise TypeError("A formula has no branches.")


def _formulas(step: Any, inputs: Sequence[Formula], sample: Any) -> list[Formula]:
    row = pd.DataFrame(sample[:1]).copy()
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
