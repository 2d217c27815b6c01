"""Small random models whose cuts are known exactly, and a slow reading of rules."""

import numpy as np
import pandas as pd

from fidex_core import Explainer, Hyperplanes, HyperplaneSource, Predictor


class CellModel(Predictor, HyperplaneSource):
    """Adds up a random score for the cell, category or gap that each value falls in."""

    def __init__(self, cuts, n_classes, seed):
        self.cuts, self.n_classes = cuts, n_classes
        rng = np.random.default_rng(seed)
        self.weights = [rng.normal(size=(200, n_classes)).cumsum(axis=0) for _ in cuts]
        for weights in self.weights:
            weights -= weights[:8].mean(axis=0)

    @property
    def classes(self):
        return [f"c{k}" for k in range(self.n_classes)]

    def predict(self, rows):
        total = 0
        for cuts, weights, values in zip(self.cuts, self.weights, rows.values.T, strict=True):
            cells = np.nan_to_num(values) if cuts is None else np.searchsorted(cuts, values)
            total = total + weights[np.where(np.isnan(values), 9, cells).astype(int) % 200]
        return np.array(self.classes)[total.argmax(axis=1)]

    def hyperplanes(self, rows):
        return Hyperplanes([[] if cuts is None else cuts for cuts in self.cuts])


class Labelled(Predictor, HyperplaneSource):
    """A function of the encoded rows, with a cut between any two values."""

    classes = (0, 1)

    def __init__(self, function):
        self.function = function

    def predict(self, rows):
        return np.asarray(self.function(rows.values)).astype(int)

    def hyperplanes(self, rows):
        return Hyperplanes.from_data(rows, max_cuts=len(rows))


def numeric(seed, n_rows=80, scale=1.0, **options):
    """An explainer, its rows and some new ones. Many rows lie on a cut, and some repeat."""
    rng = np.random.default_rng(seed)
    width = rng.integers(1, 6)
    cuts = [np.unique(rng.normal(size=rng.integers(2, 12)).round(1)) * scale for _ in range(width)]
    rows = rng.normal(size=(n_rows + 15, width)).round(rng.integers(0, 3)) * scale
    rows[:n_rows:7] = rows[0]
    rows[n_rows:] = rng.normal(size=(15, width)) * 1.5 * scale
    model = CellModel(cuts, int(rng.integers(2, 5)), seed)
    return Explainer(model, rows[:n_rows], **options), rows[:n_rows], rows[n_rows:]


def mixed(seed, n_rows=300, **options):
    """The same with categories and missing values. New rows hold some that no old row does."""
    rng, size = np.random.default_rng(seed), n_rows + 15
    frame = pd.DataFrame(
        {
            "full": rng.normal(size=size),
            "gappy": np.where(rng.random(size) < 0.2, np.nan, rng.normal(size=size).round(1)),
            "only gaps matter": np.where(rng.random(size) < 0.3, np.nan, 1.0),
            "colour": rng.choice(np.array(["red", "green", "blue", None]), size),
            "town": rng.choice([f"t{k}" for k in range(rng.choice([5, 45]))], size),
            "flag": rng.random(size) < 0.5,
            "constant": 3.0,
        }
    )
    frame.loc[n_rows, "town"], frame.loc[n_rows + 1, "town"] = "unseen", None
    frame.loc[n_rows + 2, "full"] = np.nan
    cuts = [np.sort(rng.normal(size=6)), np.sort(rng.normal(size=6)), [], None, None, None, [1.0]]
    model = CellModel(cuts, int(rng.integers(2, 4)), seed)
    return Explainer(model, frame[:n_rows], **options), frame[:n_rows], frame[n_rows:]


def labels_of(explainer, X):
    return np.asarray(explainer.predictor.predict(explainer.reference.rows.conform(X)))


def slowly_covered(rule, X):
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    inside = np.ones(len(frame), dtype=bool)
    for condition in rule.conditions:
        inside &= [_holds(condition, cell) for cell in frame[condition.feature].tolist()]
    return inside


def _holds(condition, cell):
    if cell is None or cell != cell:
        return condition.missing
    if condition.categories is not None:
        return (cell in condition.categories) != condition.negated
    return condition.low < cell <= condition.high
