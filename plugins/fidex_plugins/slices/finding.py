"""Where a number is highest, where a model is wrong, and what drifted."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fidex_core import DataError, Reference, RuleSet, Table, aligned, number_text, percent, waiting
from fidex_plugins.search.kernels.boxes import Array
from fidex_plugins.slices._search import changes, high_slices
from fidex_plugins.slices._trial import Trial

_FLAGS = {"true": 1, "false": 0}


@waiting("Searching for slices")
def find_slices(X: Any, values: Any, **options: Any) -> RuleSet:
    """The few short rules under which a number is highest: best first, and barely overlapping.

    `values` has a number or a flag for each row, by pandas index or in order, or names a column of
    `X`. Rules are found on part of the rows, and confirmed and counted on the rest. The options are
    `max_rules` (5), `max_length` (3) and `exclude_features`, and `feature_names`, `representation`
    and `random_state` as for `Explainer`.
    """
    # A series keeps its name through arithmetic, so only a column's name says what it holds.
    trial, name = Trial.of(options), values if isinstance(values, str) else ""
    X, values = trial.in_memory(X, values)
    rows = trial.represented(Table.from_data(X, None, trial.feature_names))
    numbers = _numbers(name or "values", values, rows)
    measure = (f"{name} rate" if np.isin(numbers, (0, 1)).all() else f"mean {name}").strip()
    return _slices(trial, rows, numbers, measure, f"Where the {measure} is highest")


def mistakes(reference: Reference, X: Any, y: Any, **options: Any) -> RuleSet:
    """The solver behind `Explainer.mistakes`."""
    trial = Trial.of({"random_state": reference.random_state, **options})
    X, y = trial.in_memory(X, y)
    rows, subject = reference.rows.conform(X), reference.basis.subject
    rows = trial.represented(rows.model_input) if trial.representation else rows
    labels, scores = reference.ask(rows)
    if not reference.classes:
        errors, measure = np.asarray(scores)[:, 0] - _numbers("y", y, rows), "mean absolute error"
    elif (truth := reference.read_truth(aligned("y", y, rows.index), len(rows))) is not None:
        errors, measure = (labels != truth).astype(np.float64), "error rate"
    else:
        raise DataError(f"{subject} has no true labels to be judged by.")
    return _slices(trial, rows, abs(errors), measure, f"Where {subject} errs most")


@waiting("Searching for drift")
def find_drift(before: Any, after: Any, **options: Any) -> RuleSet:
    """The rules whose share of rows changed most from `before` to `after`, the largest first.

    `after` needs the columns of `before`. The options and the test are those of `find_slices`.
    """
    trial = Trial.of(options)
    earlier = Table.from_data(trial.in_memory(before, name="before")[0], None, trial.feature_names)
    later = earlier.conform(trial.in_memory(after, name="after")[0])
    if not len(later):
        raise DataError("after has no rows.")
    # Only the later rows know the new categories.
    rows, rules = trial.represented(later.joined(earlier)), []
    is_after = np.arange(len(rows)) < len(later)
    del earlier, later  # two more copies of the rows
    for rule, cover in trial.confirmed(rows, is_after.astype(np.float64), changes):
        sides = cover[trial.is_held & ~is_after], cover[trial.is_held & is_after]
        old, new = (float(side.mean()) for side in sides)
        line = " and ".join(f"{side.sum():,} of {len(side):,}" for side in sides) + " held-out rows"
        text = f"{percent(old)} of rows before, {percent(new)} after"
        measures = {"before": (old, None), "after": (new, None)}
        rules.append(replace(rule, label=new - old, finding=text, notes=[line], measures=measures))
    rules.sort(key=lambda rule: -abs(rule.label))
    nothing = "No drift found: no rule's share of the rows changed by more than chance"
    return trial.ruleset(rules, "What drifted" if rules else nothing, 0.0)


def _slices(trial: Trial, rows: Table, values: Array, measure: str, heading: str) -> RuleSet:
    confirmed, rules = trial.confirmed(rows, values, high_slices), []
    held, is_left = values[trial.is_held], trial.is_held.copy()
    overall = float(held.mean()) if len(held) else 0.0
    for rule, cover in confirmed:
        if (mean := float(values[cover].mean())) <= overall:
            continue
        measures = {"mean": (mean, None), "overall": (overall, None)}
        line = f"{rule.support:,} of {len(held):,} held-out rows"
        if values.min() >= 0:
            measures["share of total"] = float(values[cover].sum() / held.sum()), None
            line += f", with {percent(measures['share of total'][0])} of the total"
        text = "{} {}, against {} overall".format(measure, *_texts(mean, overall, values))
        rules.append(replace(rule, label=mean, finding=text, notes=[line], measures=measures))
        is_left &= ~cover
    rules.sort(key=lambda rule: -(rule.label - overall) * (rule.support or 0) ** 0.5)
    nothing = f"No slice found: no rule raises the {measure} by more than chance"
    rest = float(values[is_left].mean()) if is_left.any() else overall
    return trial.ruleset(rules, heading if rules else nothing, rest)


def _texts(mean: float, overall: float, values: Array) -> list[str]:
    """With enough digits to tell the two apart."""
    digits = max(3, 2 + int(math.log10(abs(mean) / (mean - overall) or 1)))
    scale, unit = (100, "%") if np.isin(values, (0, 1)).all() else (1, "")
    return [number_text(scale * number, digits) + unit for number in (mean, overall)]


def _numbers(name: str, values: Any, rows: Table) -> Array:
    cells = np.asarray(aligned(name, values, rows.index))
    if cells.shape not in ((len(rows),), (len(rows), 1)):
        raise DataError(f"{name} has shape {cells.shape}. Expected {len(rows):,} numbers.")
    if cells.dtype.kind in "OU":  # as a text file gives them
        cells = np.array([_FLAGS.get(str(cell).lower(), cell) for cell in cells.flat], dtype=object)
    numbers = pd.to_numeric(cells.ravel(), errors="coerce").astype(np.float64)
    for row in np.flatnonzero(~np.isfinite(numbers) | (cells.dtype.kind in "mM"))[:1]:
        raise DataError(f"{name} has {cells.flat[row]} in row {row}. Expected a number or a flag.")
    return numbers
