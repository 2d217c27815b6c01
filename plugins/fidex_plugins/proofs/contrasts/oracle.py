"""The model, as a search for a contrast queries it: for a wanted class, and against the clock."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from fidex_core import OptionError, Reference, RuleSet, Table, as_model_error
from fidex_core.capabilities import RawOutput
from fidex_plugins.proofs._values import Array

_FIRST_BATCH = 8
# A batch is sized to take this share of the time that is left.
_SHARE = 0.7
# A score may fall short of the margin by this share of it: in floats, 0.6 - 0.5 is less than 0.1.
_ROUNDING = 1e-9


def edges_of(reference: Reference) -> Array:
    """Where the answer changes along the model's one number. Many probabilities have no edges."""
    is_even = len(reference.classes) == 2 and reference.scores is not None
    return np.array(reference.predictor.decision_edges or [0.5] * is_even, dtype=np.float64)


def _scores(reference: Reference, rows: Table, probabilities: Array | None) -> Array | None:
    """The `probabilities` of these rows, or else a column with the number that bands divide."""
    number: Any = reference.predictor.capability(RawOutput)
    if probabilities is not None or number is None or not len(edges_of(reference)):
        return probabilities
    with as_model_error(reference.predictor.name, "predict on these rows"):
        return np.asarray(number.raw_output(rows.model_input), dtype=np.float64)[:, None]


def clearance(reference: Reference, scores: Array, wanted: Array) -> Array:
    """How far each row's score could move before it gave a class that is not `wanted`."""
    if not len(edges := edges_of(reference)):
        return np.asarray(scores[:, wanted].max(axis=1) - scores[:, ~wanted].max(axis=1)) / 2
    ends, number = np.r_[-math.inf, edges, math.inf], scores[:, -1:]
    return np.asarray(np.maximum(ends[:-1] - number, number - ends[1:])[:, ~wanted].min(axis=1))


def check_margin(reference: Reference) -> None:
    name, classes = reference.predictor.name, np.arange(len(reference.classes))
    scores = _scores(reference, reference.rows, reference.scores)
    if scores is None:
        raise OptionError(f"margin is a distance between scores, but {name} gives only labels.")
    for k in classes:
        if not (clearance(reference, scores[reference.labels == k], classes == k) > -1e-6).all():
            raise OptionError(
                f"margin is measured from a threshold, but the answers of {name} follow no known "
                "one on its probabilities. Explain Threshold(model, ...) instead."
            )


class Oracle:
    """A row *fits* if it gets a `wanted` class by `margin`, and meets one of its `rules` if any."""

    def __init__(
        self,
        reference: Reference,
        wanted: Array,
        margin: float,
        rules: RuleSet | None,
        timeout: float,
    ) -> None:
        self.reference, self.wanted, self.rules, self.timed_out = reference, wanted, rules, False
        self.margin = margin * (1 - _ROUNDING)
        self._labels = reference.class_positions([rule.label for rule in rules or ()])
        self._deadline, self._rows_a_second = time.monotonic() + timeout, 0.0

    def fitting(self, rows: Table, labels: Array) -> Array:
        if self.rules is None:
            return self.wanted[labels]
        fits = np.zeros(len(rows), dtype=bool)
        for rule, row in self.rules.matches(rows):
            fits[row[self._labels[rule] == labels[row]]] = True
        return fits & self.wanted[labels]

    def judge(self, rows: Table) -> tuple[Array, Array | None]:
        """Which rows fit, and how near each comes. No clock stops it, so a proof may rest on it."""
        labels, probabilities = self.reference.ask(rows)
        fits = self.fitting(rows, labels)
        if (scores := _scores(self.reference, rows, probabilities)) is None:
            return fits, None
        room = clearance(self.reference, scores, self.wanted)
        fits &= room >= (self.margin or -math.inf)
        return fits, room if probabilities is None else scores[:, self.wanted].max(axis=1)

    def ask(
        self, count: int, make: Callable[[slice], Table], most: float = math.inf
    ) -> tuple[Array, Array | None]:
        """Whether each of `count` rows fits, and how near it comes if the model has scores.

        The rows are made up to `most` at a time. One for which no time is left does not fit.
        """
        fits, nearness, done = np.zeros(count, dtype=bool), np.full(count, -math.inf), 0
        while done < count:
            started = time.monotonic()
            if (left := self._deadline - started) <= 0:
                self.timed_out = True
                break
            room = self._rows_a_second * left * _SHARE if left < math.inf else left
            size = int(min(count - done, most, max(room, 1) if room else _FIRST_BATCH))
            batch = slice(done, done := done + size)
            fits[batch], near = self.judge(make(batch))
            nearness[batch] = math.nan if near is None else near
            speed = size / max(time.monotonic() - started, 1e-6)
            self._rows_a_second = max(self._rows_a_second, speed)
        return fits, None if np.isnan(nearness).any() else nearness
