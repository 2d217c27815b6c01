"""Rules about a table's own columns, and about what its pipeline computes from them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from fidex_core import Feature, Inputs, OptionError, Representation, RuleError, Schema, Table
from fidex_plugins._dependence import Floats

# A column's name, a number, or a list of a function's name and its terms.
Formula = Any

_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**"}
_SIGNS |= {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_SIGNS |= {"equal": "==", "not_equal": "!=", "logical_and": "and", "logical_or": "or"}
_OF_ONE = "negative", "absolute", "square", "sqrt", "exp", "log", "log1p", "log10", "sin", "cos"
# Each function, and its number of terms.
_FUNCTIONS = {
    name: (getattr(np, name), getattr(getattr(np, name), "nin", 3))
    for name in (*_SIGNS, *_OF_ONE, "trunc", "maximum", "minimum", "where")
}
_FUNCTIONS["fill"] = lambda cells, fill: np.where(np.isnan(cells), fill, cells), 2
_LONGEST_SHOWN, _MOST_SHOWN = 80, 10


class Derived(Representation):
    """The raw features, and one more for each of the `formulas`.

    A feature that only code can `compute` is `unstored`, with its step's name and its sources.
    """

    title = "derived features"
    manner = "made-up rows moved into the rule"

    def __init__(
        self,
        raw: Schema,
        formulas: Mapping[str, Formula] | None = None,
        unstored: Mapping[str, tuple[str, Sequence[str]]] | None = None,
        compute: Callable[[Table], Floats] | None = None,
    ) -> None:
        super().__init__(raw)
        if not isinstance(formulas, Mapping | None) or (unstored and not callable(compute)):
            raise OptionError("The derived representation takes formulas, by their names.")
        self._formulas, self._unstored = dict(formulas or {}), dict(unstored or {})
        self._compute = compute
        told = {n: read(own, raw, np.empty((0, len(raw))))[:2] for n, own in self._formulas.items()}
        sources = [own for _, own in (*told.values(), *self._unstored.values())]
        # Parts × raw features. A derived feature changes only with its sources.
        self._columns = np.vstack([np.eye(len(raw)), *(np.isin(raw.names, [*s]) for s in sources)])
        self.sizes = self._columns.mean(axis=1) * (np.arange(len(self.schema)) >= len(raw))
        texts = {n: text[1:-1] if text[:1] == "(" else text for n, (text, _) in told.items()}
        shown = [f"{name} = {text}" for name, text in texts.items() if len(text) <= _LONGEST_SHOWN]
        self.legend = f"Here {'; '.join(shown[:_MOST_SHOWN])}." * bool(shown)

    @property
    def features(self) -> Sequence[Feature]:
        return [*self.raw.features, *map(Feature, [*self._formulas, *self._unstored])]

    @property
    def settings(self) -> Mapping[str, Any]:
        return {"formulas": self._formulas, "unstored": self._unstored, "compute": self._compute}

    def learn(self, rows: Table, inputs: Inputs) -> Mapping[str, Any]:
        found = dict(inputs.derive(rows)) if inputs.derive else {}
        found["formulas"] = found.get("formulas", {}) | self._formulas
        if not found["formulas"] and not found.get("unstored"):
            raise OptionError(
                "There is nothing derived to cite: the model is no scikit-learn Pipeline that "
                "computes new numbers from a table's columns. Leave the representation out."
            )
        return found

    def narrow(self, names: Collection[str]) -> Mapping[str, Any]:
        for name in sorted(self._unstored.keys() & set(names)):
            raise RuleError(
                f"These rules cannot be saved: they cite {name!r}, which the step "
                f"{self._unstored[name][0]} computes by code that a rule file cannot store. Write "
                f"it as plain arithmetic, or find rules with exclude_features=[{name!r}]."
            )
        return {"formulas": {n: own for n, own in self._formulas.items() if n in names}}

    def encode(self, rows: Table) -> Floats:
        made = [read(own, self.raw, rows.values)[2] for own in self._formulas.values()]
        far = float(np.finfo(np.float32).max)  # a table holds no infinity
        made += [self._compute(rows)] if self._compute and self._unstored else []
        return np.column_stack([rows.values, *(column.clip(-far, far) for column in made)])

    def swapped(self, rows: Table, donors: Table, taken: Sequence[Collection[int]]) -> Table:
        mask = np.reshape([self._columns[[*own]].any(axis=0) for own in taken], rows.values.shape)
        return rows.with_values(np.where(mask, donors.values, rows.values))


def read(formula: Formula, raw: Schema, values: Floats) -> tuple[str, set[str], Floats]:
    """A formula's text, the columns that it cites, and its result for each row of `values`."""
    match formula:
        case str() if raw.features[j := raw.position(formula)].kind == "number":
            return formula, {formula}, values[:, j].astype(np.float64)
        case int() | float() if abs(formula) < 1e300:
            return f"{formula:.6g}", set(), np.full(len(values), float(formula))
        case [str(name), *terms] if name in _FUNCTIONS and len(terms) == _FUNCTIONS[name][1]:
            texts, cited, cells = zip(*(read(term, raw, values) for term in terms), strict=True)
            sign = _SIGNS.get(name)
            text = f"({f' {sign} '.join(texts)})" if sign else f"{name}({', '.join(texts)})"
            with np.errstate(all="ignore"):
                return text, set().union(*cited), _FUNCTIONS[name][0](*cells).astype(np.float64)
    raise OptionError(f"{formula!r:.80} is no formula of the columns of numbers.")
