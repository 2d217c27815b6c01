"""The form of reasons and of the ranking of features. Working out effects belongs to a plugin."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.model.reference import Reference
from fidex_core.model.scoring import printer_for
from fidex_core.rules.condition import Condition

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
Index = NDArray[np.intp]


class Effects(NamedTuple):
    """What the "reasons" solver gives: an entry for each row and each of its `made_up.choices`.

    A row's `effects` and its `base` add up to the score of its answer on this `scale`, or to a
    number that `is_signed`, and the same for every answer. `spans` takes the positions of effects
    of numbers, and gives for each the low and the high bound between which it keeps its sign.
    """

    rows: Index
    choices: Index
    effects: Floats
    errors: Floats
    base: Floats
    scale: str
    is_signed: bool
    spans: Callable[[Index], Floats]


def reasons(
    reference: Reference, rows: Table, top: int | None, background: Table | None
) -> pd.DataFrame:
    import pandas as pd

    index = pd.RangeIndex(len(rows)) if rows.index is None else rows.index
    reference, rows, labels, found = _solved(reference, rows, background)
    pushes, last = found.effects, len(reference.classes) - 1
    if found.is_signed:  # towards the lowest band, the highest, or else away from the base
        away = np.sign(np.bincount(found.rows, found.effects, len(rows)))
        pushes = pushes * np.select([labels == 0, labels == last], [-1, 1], away)[found.rows]
    order = np.lexsort((-pushes, found.rows))
    if top is not None:
        order = order[pushes[order] > found.errors[order] + 1e-9 * abs(pushes).max(initial=0)]
        order = _apart(reference, found, order)
    ranks = np.arange(len(order)) - found.rows[order].searchsorted(found.rows[order]) + 1
    order, ranks = (each[ranks <= (top or math.inf)] for each in (order, ranks))
    places, said = found.rows[order], list(map(reference.basis.class_name, reference.classes))
    values, conditions = _worded(reference, rows, labels, found, order)
    columns = {
        "rank": ranks,
        "feature": np.array(reference.made_up.names, dtype=object)[found.choices[order]],
        "value": pd.Series(values, index[places], dtype=object).array,
        "condition": conditions,
        "effect": found.effects[order],
        "label": np.array(said, dtype=object)[labels[places]],
        "base": found.base[places],
        "scale": found.scale,
        "error": found.errors[order],
    }
    frame = pd.DataFrame(columns, index[places])
    frame.attrs = {"top": top, "classes": [] if found.is_signed else said}
    return frame


def importance(reference: Reference, rows: Table, background: Table | None) -> pd.DataFrame:
    import pandas as pd

    reference, rows, _, found = _solved(reference, rows, background)
    totals = pd.Series(abs(found.effects)).groupby(found.choices).sum()
    names = pd.Index(reference.made_up.names, name="feature")[totals.index]
    frame = pd.DataFrame({"effect": totals.to_numpy() / len(rows), "scale": found.scale}, names)
    return frame.sort_values("effect", ascending=False, kind="stable")


def _solved(
    reference: Reference, rows: Table, background: Table | None
) -> tuple[Reference, Table, Index, Effects]:
    reference.need_live_model("A reason")
    if background and rows.raw is None and background.schema != reference.rows.schema:
        rows = background.conform(rows.native())  # so that new categories have one code in both
    reference, rows = reference.widened(rows)
    labels, solver = reference.predict(rows), registry().find("solver", "reasons")
    return reference, rows, labels, solver.call(reference, rows, labels, background)


def _apart(reference: Reference, found: Effects, order: Index) -> Index:
    """These effects, less any of a window that overlaps a stronger one of its row."""
    parts: Any = reference.made_up.parts
    if parts is None or not (parts.raw.image_size and parts.window(0)):
        return order
    kept, last_row = [], np.full(parts.raw.image_size[:2], -1)
    for at in order.tolist():
        top, left, height, width = parts.window(found.choices[at])
        if found.rows[at] not in (pixels := last_row[top : top + height, left : left + width]):
            pixels[:] = found.rows[at]
            kept.append(at)
    return np.array(kept, dtype=np.intp)


def _worded(
    reference: Reference, rows: Table, labels: Index, found: Effects, order: Index
) -> tuple[Any, Any]:
    """For each of these effects, the row's value and a condition that it meets."""
    source, features = reference.made_up, rows.schema.features
    places, choices = found.rows[order], found.choices[order]
    groups = {k: np.flatnonzero(choices == k) for k in np.unique(choices).tolist()}
    cells = {k: rows.columns(source.choices[k])[places[own]] for k, own in groups.items()}
    is_number = np.zeros(len(order), dtype=bool)
    for k, own in groups.items():
        first, *more = (features[j] for j in source.choices[k])
        if not more and first.kind != "category" and not first.statement:
            is_number[own] = ~np.isnan(cells[k][:, 0])
    spans = np.full((len(order), 2), np.nan)
    spans[is_number] = found.spans(order[is_number])

    values, conditions = np.empty((2, len(order)), dtype=object)
    for k, own in groups.items():
        if source.choices[k] in source.dummies:
            values[own], conditions[own] = _of_dummies(reference, k, cells[k])
        elif len(source.choices[k]) == 1:
            (j,) = source.choices[k]
            values[own], conditions[own] = _of_feature(
                reference, rows, j, cells[k][:, 0], spans[own]
            )
        else:  # a region, told by one of its measures, from halfway to the usual
            members = source.choices[k]
            usual = np.median(reference.rows.columns(members), axis=0)
            for at, row in zip(own, cells[k], strict=True):
                j = reference._telling(members, row - usual, int(labels[places[at]]))
                value, edge = row[[members.index(j)]], (row / 2 + usual / 2)[members.index(j)]
                span = np.array([(edge, np.inf) if value > edge else (-np.inf, edge)])
                values[[at]], conditions[[at]] = _of_feature(reference, rows, j, value, span)
    return values, conditions


def _of_dummies(reference: Reference, choice: int, cells: Floats) -> Any:
    source = reference.made_up
    features = [source.rows.schema.features[j] for j in source.choices[choice]]
    switches = source.switches(source.choices[choice])
    off, on = (
        [f"{f.name} = {f.decode(x)}" for f, x in zip(features, xs, strict=True)] for xs in switches
    )
    levels = [f.name.removeprefix(source.names[choice]).lstrip("_=:. ") for f in features]
    which = np.c_[cells == switches[1], np.ones(len(cells))].argmax(axis=1)
    return np.array([[*levels, None], [*on, " AND ".join(off)]], dtype=object)[:, which]


def _of_feature(
    reference: Reference, rows: Table, j: int, cells: Floats, spans: Floats
) -> tuple[Any, Any]:
    feature, printer = rows.schema.features[j], printer_for(reference)

    @cache
    def of_value(value: Any) -> str:
        if value is None:
            return str(Condition.is_missing(feature.name))
        if feature.kind == "category":
            return str(Condition(feature.name, categories=[value]))
        return of_span(*((0.5, math.inf) if value else (-math.inf, 0.5)))

    @cache
    def of_span(low: float, high: float, cell: float = math.inf) -> str:
        also = np.broadcast_to(cell, j + 1)
        return str(printer.shorten(Condition(feature.name, low, high), also))

    # A short bound separates the reference rows. Only a row between those next to it needs its own.
    seen = reference.rows.distinct(j)
    is_near = (seen.searchsorted(spans, "right") == seen.searchsorted(cells)[:, None]).any(axis=1)
    values = list(map(cache(feature.decode), cells))
    terms = zip(values, *spans.T.tolist(), np.where(is_near, cells, np.inf).tolist(), strict=True)
    return values, [
        of_value(v) if math.isnan(low) else of_span(low, *rest) for v, low, *rest in terms
    ]
