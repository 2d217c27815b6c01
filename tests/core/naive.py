"""A toy model, random tables and rules, and slow, obvious ways to apply them."""

import datetime
import math

import numpy as np
import pandas as pd

from fidex_core import Condition, Explainer, Hyperplanes, HyperplaneSource, Inputs, Predictor, Rule

EPOCH = datetime.datetime(1970, 1, 1)
CLASSES = ("high", "low", "mid")
COLOURS = ("blue", "green", "red", "a <b> 'é'")


class Toy(Predictor, HyperplaneSource):
    """A function of the user's own kind of rows, as a model."""

    def __init__(self, function, classes=(0, 1), inputs=None, score=None):
        self._function, self._classes, self._score = function, classes, score
        self._inputs = inputs or Inputs()

    @property
    def classes(self):
        return self._classes

    @property
    def inputs(self):
        return self._inputs

    def predict(self, rows):
        return self._function(rows.native())

    def scores(self, rows):
        return self._score and self._score(rows.native())

    def hyperplanes(self, rows):
        return Hyperplanes.from_data(rows)


def mixed_frame(rng, n_rows):
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=n_rows).round(1),
            "age": rng.integers(18, 70, n_rows),
            "colour": rng.choice(COLOURS, n_rows),
            "member": rng.random(n_rows) < 0.5,
            "since": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, n_rows), "D"),
        }
    )
    for name in ("size", "colour", "since"):
        frame[name] = frame[name].mask(rng.random(n_rows) < 0.15)
    return frame


def mixed_scores(frame):
    high = (frame["size"] > 0.3) * 2.0 + frame["colour"].isna() + 0.1
    low = (frame["age"] < 35) * 1.7 + (frame["since"] > "2024-03-01") * 1.2 + 0.1
    mid = (frame["colour"] == "red") * 1.5 + frame["member"] * 0.6 + 0.2
    scores = np.column_stack([high, low, mid]).astype(float)
    return scores / scores.sum(axis=1, keepdims=True)


def mixed_labels(frame):
    return np.array(CLASSES)[mixed_scores(frame).argmax(axis=1)]


def mixed_explainer(frame, y=None, **options):
    return Explainer(Toy(mixed_labels, CLASSES, score=mixed_scores), frame, y, **options)


def random_condition(rng, name, column):
    """Bounds are values of the column, so that rows lie exactly on them."""
    missing = bool(rng.integers(2))
    if rng.random() < 0.1:
        return Condition.is_missing(name) if missing else Condition(name)
    values = sorted(set(column.dropna().tolist()))
    first, second = (values[i] for i in np.sort(rng.choice(len(values), 2, replace=False)))
    if isinstance(first, str | bool):
        listed = {first} if isinstance(first, bool) else {first, second}
        return Condition(name, categories=listed, negated=bool(rng.integers(2)), missing=missing)
    bounds = [{"low": first}, {"high": second}, {"low": first, "high": second}][rng.integers(3)]
    return Condition(name, **bounds, missing=missing)


def random_rules(rng, frame, count, classes=CLASSES):
    rules = []
    for _ in range(count):
        names = rng.choice(frame.columns, rng.integers(1, 4), replace=False).tolist()
        conditions = [random_condition(rng, name, frame[name]) for name in names]
        rules.append(Rule(conditions, classes[rng.integers(len(classes))]))
    return rules


def holds(condition, cell):
    if pd.isna(cell):
        return condition.missing
    if condition.categories is not None:
        return (cell in condition.categories) != condition.negated
    if (condition.low, condition.high) == (-math.inf, math.inf):
        return True
    if isinstance(cell, datetime.datetime):
        cell = (cell - EPOCH) // datetime.timedelta(microseconds=1)
    return condition.low < cell <= condition.high


def fires(rule, record):
    return all(holds(condition, record[condition.feature]) for condition in rule.conditions)


def answer(rules, record):
    """What a rule set says of one row, given as a dict."""
    fired = [rule for rule in rules if fires(rule, record)]
    if not fired:
        return rules.default
    if rules.vote == "first":
        return fired[0].label
    votes = [
        (r.label, len(f"{r.support:b}") if r.support and r.fidelity > 0.5 else 1) for r in fired
    ]
    return max(rules.classes, key=lambda k: sum(count for label, count in votes if label == k))
