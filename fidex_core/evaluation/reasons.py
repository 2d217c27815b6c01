"""The form of reasons and of the ranking of features. Working out effects belongs to a plugin."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.evaluation.contrast import shown
from fidex_core.model.reference import Reference
from fidex_core.rules.condition import Condition

if TYPE_CHECKING:
    from pandas import DataFrame

_COLUMNS = ["rank", "feature", "value", "condition", "effect", "label", "base", "scale", "error"]


class Effects(NamedTuple):
    """What the "reasons" solver gives. `lines` has the columns row, choice, effect, error and base.

    A row's effects and base add up to the score of its answer on this `scale`, or to a number that
    `is_signed`, and the same for every answer. `spans` takes lines of numbers, with their feature
    and cell, and gives for each the low and the high bound between which the effect keeps its sign.
    """

    lines: DataFrame
    scale: str
    is_signed: bool
    spans: Callable[[DataFrame], Any]


def reasons(reference: Reference, rows: Table, top: int | None, others: Table | None) -> DataFrame:
    index = np.arange(len(rows)) if rows.index is None else rows.index
    reference, rows, found = _solved(reference, rows, others)
    lines, said = found.lines, list(map(reference.basis.class_name, reference.classes))
    lines["push"] = lines.effect
    if not said:  # a regressor's strongest effects, either way
        lines["push"] = lines.effect.abs()
    elif found.is_signed:  # towards the lowest band, the highest, or else away from the base
        away = np.sign(lines.groupby("row").effect.transform("sum"))
        lines["push"] *= np.select([lines.label == 0, lines.label == len(said) - 1], [-1, 1], away)
    lines = lines.iloc[np.lexsort((-lines.push, lines.row))]
    if top is not None:
        lines = _apart(reference, lines[lines.push > lines.error + 1e-12]).groupby("row").head(top)
    answers: Any = np.array(said, dtype=object)[lines.label] if said else reference.ask(rows)[1]
    frame = _worded(reference, rows, lines, found.spans).assign(
        rank=lines.groupby("row").cumcount() + 1,
        feature=np.array(reference.made_up.names, dtype=object)[lines.choice],
        label=answers if said else answers[lines.row, 0],
        scale=found.scale,
    )
    if top is None:  # for `to_shap`
        names = [reference.made_up.names[k] for k in np.unique(lines.choice)]
        frame.attrs = {"features": names, "classes": [] if found.is_signed else said}
    return frame[_COLUMNS].set_axis(index[lines.row.to_numpy()])


def importance(reference: Reference, rows: Table, others: Table | None) -> DataFrame:
    reference, rows, found = _solved(reference, rows, others)
    means = found.lines.effect.abs().groupby(found.lines.choice).sum() / len(rows)
    means = means.sort_values(ascending=False, kind="stable")
    return (
        means.rename(reference.made_up.names.__getitem__)
        .rename_axis("feature")
        .to_frame()
        .assign(scale=found.scale)
    )


def _solved(reference: Reference, rows: Table, others: Any) -> tuple[Reference, Table, Effects]:
    reference.need_live_model("A reason")
    if others and rows.raw is None and others.schema != reference.rows.schema:
        rows = others.conform(rows.native())  # so that new categories have one code in both
    reference, rows = reference.widened(rows)
    labels = reference.predict(rows)
    found = registry().find("solver", "reasons").call(reference, rows, labels, others)
    found.lines["label"] = labels[found.lines.row]
    return reference, rows, found


def _apart(reference: Reference, lines: DataFrame) -> DataFrame:
    """These lines, less any of a window that overlaps a stronger one of its row."""
    parts: Any = reference.made_up.parts
    if parts is None or not (parts.raw.image_size and parts.window(0)):
        return lines
    kept, owners = [], np.full(parts.raw.image_size[:2], -1)
    for at, (top, left, height, width) in lines.choice.map(parts.window).items():
        if lines.row[at] not in (pixels := owners[top : top + height, left : left + width]):
            pixels[:] = lines.row[at]
            kept.append(at)
    return lines.loc[kept]


def _worded(reference: Reference, rows: Table, lines: DataFrame, spans_of: Any) -> DataFrame:
    """With each row's value, and a condition that it meets."""
    source, places, labels = reference.made_up, lines.row.to_numpy(), lines.label.to_numpy()
    features, cells = np.full(len(lines), -1), np.full(len(lines), np.nan)
    spans, is_number = np.full((len(lines), 2), np.nan), np.zeros(len(lines), dtype=bool)
    words, effects = np.empty((2, len(lines)), dtype=object), lines.effect.to_numpy()
    for choice, own in lines.groupby("choice").indices.items():
        members = source.choices[choice]
        values, first = rows.columns(members)[places[own]], rows.schema.features[members[0]]
        if members in source.dummies:
            words[:, own] = _of_dummies(reference, choice, values)
        elif len(members) == 1:
            features[own], cells[own] = members[0], values[:, 0]
            is_ordered = first.kind != "category" and not first.statement
            is_number[own] = ~np.isnan(cells[own]) & is_ordered
        else:  # a region, told by one of its measures, from halfway to the usual
            usual = np.median(reference.rows.columns(members), axis=0)
            for at, row in zip(own, values, strict=True):
                features[at] = reference._telling(members, row - usual, labels[at])
                k = members.index(features[at])
                cells[at], edge = row[k], row[k] / 2 + usual[k] / 2
                spans[at] = (edge, np.inf) if cells[at] > edge else (-np.inf, edge)
    spans[is_number] = spans_of(lines.assign(feature=features, cell=cells)[is_number])
    for j in np.unique(features[features >= 0]).tolist():
        own = np.flatnonzero(features == j)
        # An effect that turns at no cut is told by the value, unless it may be that of having one.
        is_of_a_gap = np.isnan(reference.rows.columns([j])).any() & (effects[own] != 0)
        spans[own[np.isinf(spans[own]).all(axis=1) & ~is_of_a_gap]] = np.nan
        words[:, own] = _of_feature(reference, rows, j, places[own], spans[own])
    return lines.assign(value=words[0], condition=words[1])


def _of_dummies(reference: Reference, choice: int, cells: Any) -> Any:
    source = reference.made_up
    own = [source.rows.schema.features[j] for j in source.choices[choice]]
    switches = source.switches(source.choices[choice])
    off, on = ([f"{f.name} = {f.decode(x[k])}" for k, f in enumerate(own)] for x in switches)
    levels = [f.name.removeprefix(source.names[choice]).lstrip("_=:. ") for f in own]
    which = np.c_[cells == switches[1], np.ones(len(cells))].argmax(axis=1)
    return np.array([[*levels, None], [*on, " AND ".join(off)]], dtype=object)[:, which]


def _of_feature(reference: Reference, rows: Table, j: int, places: Any, spans: Any) -> Any:
    feature, cells = rows.schema.features[j], rows.columns([j])[places, 0]
    printer, row = reference._printer, np.empty(j + 1)

    def text(low: float, high: float, cell: float) -> str:
        if math.isnan(cell):
            return str(Condition.is_missing(feature.name))
        if feature.kind == "category":
            return str(Condition(feature.name, categories=[feature.decode(cell)]))
        if feature.statement:
            low, high = (0.5, math.inf) if cell else (-math.inf, 0.5)
        if math.isnan(low):
            return f"{name} = {shown(feature.decode(cell))}"
        row[j] = cell
        return str(printer.shorten(Condition(feature.name, low, high), row))

    # A short bound separates the reference rows. Only a row between those next to it needs its own.
    seen, name = reference.rows.distinct(j), Condition(feature.name).wording[1]
    is_near = np.isnan(spans) | (seen.searchsorted(cells) == seen.searchsorted(spans, "right").T).T
    own = np.where(is_near.any(axis=1), cells, np.inf)
    return _for_each(feature.decode, cells), _for_each(text, *spans.T, own.astype(float))


def _for_each(word: Callable[..., Any], *columns: Any) -> Any:
    """`word` of the values in each row of these columns, called once for rows that are alike."""
    from pandas import factorize

    kinds = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        kinds = factorize(kinds * (len(kinds) + 1) + factorize(column)[0])[0]
    samples = np.empty(kinds.max() + 1, np.intp)
    samples[kinds] = np.arange(len(kinds))
    return np.fromiter(map(word, *(column[samples] for column in columns)), object)[kinds]
