"""Where a number is highest, where a model is wrong, and what drifted."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fidex_core import DataError, Reference, RuleSet, Table, aligned, counted, number_text, percent
from fidex_plugins.search.kernels.boxes import Array
from fidex_plugins.slices._reading import as_numbers, in_memory, with_features
from fidex_plugins.slices._search import changes, high_slices
from fidex_plugins.slices._trial import Trial

__all__ = ["find_drift", "find_slices"]


def find_slices(
    X: Any,
    values: Any,
    *,
    feature_names: Sequence[str] | None = None,
    representation: str | None = None,
    random_state: int = 0,
    **options: Any,
) -> RuleSet:
    """The few short rules under which a number is highest: best first, and barely overlapping.

    `values` has a number or a flag for each row, by pandas index or in order, or names a column of
    `X`. Rules are found on part of the rows, and confirmed and counted on the rest. Texts and
    images get a `representation`. Options: `max_rules` (5), `max_length` (3), `exclude_features`.
    """
    X, values, notes = in_memory(X, values, random_state)
    rows = with_features(Table.from_data(X, None, feature_names), representation)
    numbers = as_numbers("values", values, rows)
    name = str(getattr(values, "name", None) or "")
    trial = Trial(rows, numbers, notes, random_state, **options)
    measure = f"{name} rate" if _are_flags(numbers) else f"mean {name}"
    return _slices(trial, numbers, measure.strip(), f"the {measure.strip()} is highest")


def mistakes(reference: Reference, X: Any, y: Any, **options: Any) -> RuleSet:
    """The solver behind `Explainer.mistakes`."""
    X, y, notes = in_memory(X, y, reference.random_state)
    rows = reference.rows.conform(X)
    labels, scores = reference.ask(rows)
    if reference.classes:
        truth = reference.read_truth(aligned("y", y, rows.index), len(rows))
        if truth is None:
            raise DataError(f"{reference.basis.subject} has no true labels to be judged by.")
        errors, measure = (labels != truth).astype(np.float64), "error rate"
    else:
        errors = abs(np.asarray(scores)[:, 0] - as_numbers("y", y, rows))
        measure = "mean absolute error"
    trial = Trial(rows, errors, notes, **{"random_state": reference.random_state, **options})
    return _slices(trial, errors, measure, f"{reference.basis.subject} errs most")


def find_drift(
    before: Any,
    after: Any,
    *,
    feature_names: Sequence[str] | None = None,
    representation: str | None = None,
    random_state: int = 0,
    **options: Any,
) -> RuleSet:
    """The rules whose share of rows changed most from `before` to `after`, the largest first.

    `after` needs the columns of `before`. The rest is as for `find_slices`.
    """
    (before, _, notes), (after, _, more) = (
        in_memory(X, None, random_state) for X in (before, after)
    )
    earlier = Table.from_data(before, None, feature_names)
    later = earlier.conform(after)
    # Only the later rows know the new categories.
    rows = with_features(later.joined(earlier), representation)
    is_after = np.arange(len(rows)) < len(later)
    trial = Trial(rows, is_after.astype(np.float64), [*notes, *more], random_state, **options)
    sides, rules = (trial.is_held & ~is_after, trial.is_held & is_after), []
    for rule, cover in trial.confirmed(changes):
        old, new = (float(cover[side].mean()) for side in sides)
        counts = " and ".join(f"{cover[side].sum():,} of {side.sum():,}" for side in sides)
        finding = f"{percent(old)} of rows before, {percent(new)} after"
        measures, line = {"before": (old, None), "after": (new, None)}, f"{counts} held-out rows"
        rules.append(
            replace(rule, label=new - old, finding=finding, notes=[line], measures=measures)
        )
    rules.sort(key=lambda rule: -abs(rule.label))
    nothing = "No drift found: no rule's share of the rows changed by more than chance"
    return trial.ruleset(rules, "What drifted" if rules else nothing, 0.0)


def _slices(trial: Trial, values: Array, measure: str, subject: str) -> RuleSet:
    text = percent if _are_flags(values) else partial(number_text, digits=3)
    held = values[trial.is_held] if trial.is_held.any() else values
    overall, rules, is_left = float(held.mean()), [], trial.is_held.copy()
    for rule, cover in trial.confirmed(high_slices):
        if (mean := float(values[cover].mean())) <= overall:
            continue
        measures = {"mean": (mean, None), "overall": (overall, None)}
        line = f"{rule.support:,} of {counted(len(held), 'held-out row')}"
        if values.min() >= 0:
            measures["share of total"] = float(values[cover].sum() / held.sum()), None
            line += f", with {percent(measures['share of total'][0])} of the total"
        finding = f"{measure} {text(mean)}, against {text(overall)} overall"
        rules.append(replace(rule, label=mean, finding=finding, notes=[line], measures=measures))
        is_left &= ~cover
    rules.sort(key=lambda rule: -(rule.label - overall) * (rule.support or 0) ** 0.5)
    nothing = f"No slice found: none exceeds the {measure} of {text(overall)} by more than chance"
    rest = float(values[is_left].mean()) if is_left.any() else overall
    return trial.ruleset(rules, f"Where {subject}" if rules else nothing, rest)


def _are_flags(values: Array) -> bool:
    return bool(((values == 0) | (values == 1)).all())
