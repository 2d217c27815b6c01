"""Which column each of a LightGBM model's category lists belongs to.

The model lists the categories of its pandas categoricals in the columns' order, but without their
columns. Those need not be its categorical features: it reads an ordered categorical as numbers, and
plain integers can be declared categorical. What it does store is the values that each column took.
"""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from fidex_core import Table
from fidex_plugins.models._trees.categories import typed_as_categories
from fidex_plugins.models._trees.nodes import Floats

# Scores of evidence. A share of a column's values counts up to 1.
_TEXT, _TYPED, _DECLARED, _CLOSE = 100.0, 10.0, 1e-6, 0.01


def possible(lists: Sequence[pd.Index], infos: Sequence[str], declared: Collection[int]) -> Floats:
    """Lists × columns: about 0 where training saw only codes of that list, else -inf."""
    scores = np.full((len(lists), len(infos)), -np.inf)
    lengths = np.array([len(known) for known in lists])
    for j, info in enumerate(infos):
        seen = _seen(info)
        if not (seen % 1).any() and (seen >= 0).all():
            scores[lengths > seen.max(initial=-1), j] = _DECLARED * (j in declared)
    return scores


def evidence(
    lists: Sequence[pd.Index], infos: Sequence[str], scores: Floats, rows: Table
) -> Floats:
    """`scores`, plus how much better each column's values fit each list than plain numbers."""
    scores, typed = scores.copy(), typed_as_categories(rows)
    for j in np.flatnonzero(np.isfinite(scores).any(axis=0)).tolist():
        feature = rows.schema.features[j]
        values = pd.Index(feature.categories or rows.distinct(j), dtype=object)
        if values.empty:
            scores[:, j] += _TYPED * (j in typed)
            continue
        seen = _seen(infos[j])
        if any(isinstance(value, str) for value in values):
            as_plain = -_TEXT
        elif j in typed:
            as_plain = -_TYPED
        elif not len(seen):
            as_plain = 1.0
        else:
            numbers = values.to_numpy(dtype=np.float64)
            fits = (seen.min() <= numbers) & (numbers <= seen.max())
            as_plain = float(fits.mean())
        scores[:, j] += [values.isin(known.tolist()).mean() - as_plain for known in lists]
    return scores


def best_columns(scores: Floats) -> tuple[list[int], float]:
    """The rising columns, one a list, of the highest total score, and that total."""
    before, totals = np.zeros(scores.shape[1]), []
    for row in scores:
        totals.append(before + row)
        before = np.concatenate([[-np.inf], np.maximum.accumulate(totals[-1])[:-1]])
    if not totals or not np.isfinite(totals[-1].max()):
        return [], -np.inf if totals else 0.0
    columns = [scores.shape[1]]
    for total in reversed(totals):
        columns.append(int(total[: columns[-1]].argmax()))
    return columns[:0:-1], float(totals[-1].max())


def rivals(scores: Floats) -> dict[int, int]:
    """For each list that fits another column about as well as its best one, that other column."""
    columns, best = best_columns(scores)
    found = {}
    for k, j in enumerate(columns):
        without = scores.copy()
        without[k, j] = -np.inf
        others, total = best_columns(without)
        if total > best - _CLOSE:
            found[k] = others[k]
    return found


def _seen(info: str) -> Floats:
    """A range is "[low:high]", categories are "-1:0:2" with -1 for a gap, a constant is "none"."""
    words = [] if info == "none" else info.strip("[]").split(":")
    return np.array([word for word in words if word != "-1" or "[" in info], dtype=np.float64)
