"""Which column each of a LightGBM model's category lists belongs to.

The model lists the categories of its pandas categoricals in the columns' order, but without their
columns. Those need not be its categorical features: it reads an ordered categorical as numbers, and
plain integers can be declared categorical. What it does store is the values that each column took.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fidex_core import DataError, OptionError, Table
from fidex_plugins.models._base import Floats

WAY_OUT = (
    "Give each column the type that it had in training, or list the categories of each "
    'categorical one in the adapter option categories={"column": [...]}.'
)
# Scores of evidence. A share of a column's values counts up to 1.
_TEXT, _TYPED, _DECLARED, _CLOSE = 100.0, 10.0, 1e-6, 0.01


class Lists:
    """`infos` holds each column's values in training, and `declared` the categorical features."""

    def __init__(self, lists: Sequence[Any], infos: Sequence[str], declared: set[int]) -> None:
        self.lists, self._declared = [pd.Index(known) for known in lists], declared
        self._seen = [_seen(info) for info in infos if lists]
        # Lists × columns: about 0 where training saw only codes of that list, else -inf.
        self._scores = np.full((len(lists), len(infos)), -np.inf)
        for j, seen in enumerate(self._seen):
            if not (seen % 1).any() and (seen >= 0).all():
                is_long = [len(known) > seen.max(initial=-1) for known in lists]
                self._scores[is_long, j] = _DECLARED * (j in declared)

    def before_rows(self, told: dict[int, pd.Index]) -> tuple[dict[int, pd.Index], set[int]]:
        """The lists that the user or the model alone can place, and where any other may lie."""
        own = [known.tolist() for known in self.lists]
        if told and own and [known.tolist() for known in told.values()] != own:
            raise OptionError(
                "categories differs from the model's own lists, which in the order of their "
                f"columns are {own}."
            )
        if told or not own:
            return told, set()
        columns, doubted = _best_columns(self._scores)[0], _rivals(self._scores)
        sure = [k for k, j in enumerate(columns) if j in self._declared or k not in doubted]
        return {columns[k]: self.lists[k] for k in sure}, set(self._possible())

    def placed(self, rows: Table) -> dict[int, pd.Index]:
        """Each list by its column, but for those that change nothing."""
        if not self.lists:
            return {}
        names, scores = rows.schema.names, self._evidence(rows)
        if not (columns := _best_columns(scores)[0]):
            raise DataError(f"The model's lists of categories fit none of its columns. {WAY_OUT}")
        found, rivals = {}, _rivals(scores)
        for k, (j, known) in enumerate(zip(columns, self.lists, strict=True)):
            are_codes = known.tolist() == list(range(len(known)))
            if rows.schema.features[j].kind == "category":
                found[j] = known
            elif not are_codes:
                raise DataError(
                    f"Column {names[j]!r} holds plain numbers, but seems to have been a "
                    f"categorical of {known[:4].tolist()} in training. {WAY_OUT}"
                )
            if k in rivals and not are_codes:
                raise DataError(
                    "The model does not store which column has the categories "
                    f"{known[:4].tolist()}. They fit both {names[j]!r} and {names[rivals[k]]!r}. "
                    + WAY_OUT
                )
        return found

    def _possible(self) -> list[int]:
        return np.flatnonzero(np.isfinite(self._scores).any(axis=0)).tolist()

    def _evidence(self, rows: Table) -> Floats:
        """The scores, plus how much better a column's values fit each list than plain numbers."""
        scores = self._scores.copy()
        for j in self._possible():
            values = pd.Index(rows.schema.features[j].categories or rows.distinct(j), dtype=object)
            is_typed = rows.dtypes[j].name == "category"
            if values.empty:
                scores[:, j] += _TYPED * is_typed
                continue
            if any(isinstance(value, str) for value in values):
                as_plain = -_TEXT
            elif is_typed:
                as_plain = -_TYPED
            elif len(seen := self._seen[j]):
                as_plain = np.mean((seen.min() <= values) & (values <= seen.max()))
            else:
                as_plain = 1.0
            scores[:, j] += [values.isin(known.tolist()).mean() - as_plain for known in self.lists]
        return scores


def _best_columns(scores: Floats) -> tuple[list[int], float]:
    """The rising columns, one a list, of the highest total score, and that total."""
    before, totals = np.zeros(scores.shape[1]), []
    for row in scores:
        totals.append(before + row)
        before = np.concatenate([[-np.inf], np.maximum.accumulate(totals[-1])[:-1]])
    if not np.isfinite(totals[-1].max()):
        return [], -np.inf
    columns = [scores.shape[1]]
    for total in reversed(totals):
        columns.append(int(total[: columns[-1]].argmax()))
    return columns[:0:-1], float(totals[-1].max())


def _rivals(scores: Floats) -> dict[int, int]:
    """For each list that fits another column about as well as its best one, that other column."""
    (columns, best), found = _best_columns(scores), {}
    for k, j in enumerate(columns):
        without = scores.copy()
        without[k, j] = -np.inf
        others, total = _best_columns(without)
        if total > best - _CLOSE:
            found[k] = others[k]
    return found


def _seen(info: str) -> Floats:
    """A range is "[low:high]", categories are "-1:0:2" with -1 for a gap, a constant is "none"."""
    words = [] if info == "none" else info.strip("[]").split(":")
    return np.array([word for word in words if word != "-1" or "[" in info], dtype=np.float64)
