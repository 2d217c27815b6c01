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
        fits = zip(_best_columns(self._scores), self.lists, strict=False)
        sure = {j: known for (j, *rivals), known in fits if j in self._declared or not rivals}
        return sure, set(self._possible())

    def placed(self, rows: Table) -> dict[int, pd.Index]:
        """Each list by its column, but for those that change nothing."""
        if not self.lists:
            return {}
        if not (fits := _best_columns(self._evidence(rows))):
            raise DataError(f"The model's lists of categories fit none of its columns. {WAY_OUT}")
        found, names = {}, rows.schema.names
        for (j, *rivals), known in zip(fits, self.lists, strict=True):
            are_codes = known.tolist() == list(range(len(known)))
            if rows.schema.features[j].kind == "category":
                found[j] = known
            elif not are_codes:
                raise DataError(
                    f"Column {names[j]!r} holds plain numbers, but seems to have been a "
                    f"categorical of {known[:4].tolist()} in training. {WAY_OUT}"
                )
            if rivals and not are_codes:
                raise DataError(
                    "The model does not store which column has the categories "
                    f"{known[:4].tolist()}. They fit both {names[j]!r} and {names[rivals[0]]!r}. "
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


def _best_columns(scores: Floats) -> list[list[int]]:
    """For each list, its column in the best rising order, and any that fit about as well."""
    totals = _best_before(scores) + scores + np.flip(_best_before(np.flip(scores)))
    ranked = np.argsort(-totals.round(9), kind="stable")  # of equal fits, the leftmost
    is_close = np.take_along_axis(totals, ranked, 1) > totals.max() - _CLOSE
    return [row[close].tolist() for row, close in zip(ranked, is_close, strict=True) if close[0]]


def _best_before(scores: Floats) -> Floats:
    """For each list and column, the highest total of the earlier lists in earlier columns."""
    totals = np.zeros_like(scores)
    for k in range(1, len(scores)):
        totals[k] = np.r_[-np.inf, np.maximum.accumulate(totals[k - 1] + scores[k - 1])[:-1]]
    return totals


def _seen(info: str) -> Floats:
    """A range is "[low:high]", categories are "-1:0:2" with -1 for a gap, a constant is "none"."""
    words = [] if info == "none" else info.strip("[]").split(":")
    return np.array([word for word in words if word != "-1" or "[" in info], dtype=np.float64)
