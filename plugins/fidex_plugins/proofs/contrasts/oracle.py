"""The model, as a search for a contrast queries it: for a wanted class, and against the clock."""

import math
import time
from collections.abc import Callable

import numpy as np

from fidex_core import Reference, RuleSet, Table
from fidex_plugins.proofs._values import Array

_FIRST_BATCH = 8
# A batch is sized to take this share of the time that is left.
_SHARE = 0.7


class Oracle:
    """A row *fits* if it gets a `wanted` class, and with `rules`, meets one of that class."""

    def __init__(
        self, reference: Reference, wanted: Array, rules: RuleSet | None, timeout: float
    ) -> None:
        self.reference, self.wanted, self.rules, self.timed_out = reference, wanted, rules, False
        self._labels = reference.class_positions([rule.label for rule in rules or ()])
        self._deadline, self._rows_a_second = time.monotonic() + timeout, 0.0

    def fitting(self, rows: Table, labels: Array) -> Array:
        if self.rules is None:
            return self.wanted[labels]
        fits = np.zeros(len(rows), dtype=bool)
        for rule, row in self.rules.matches(rows):
            fits[row[self._labels[rule] == labels[row]]] = True
        return fits & self.wanted[labels]

    def ask(
        self, count: int, make: Callable[[slice], Table], most: float = math.inf
    ) -> tuple[Array, Array | None]:
        """Whether each of `count` rows fits, and its score for a wanted class if there is one.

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
            labels, scores = self.reference.ask(rows := make(batch))
            fits[batch] = self.fitting(rows, labels)
            if scores is not None:
                nearness[batch] = scores[:, self.wanted].max(axis=1)
            speed = size / max(time.monotonic() - started, 1e-6)
            self._rows_a_second = max(self._rows_a_second, speed)
        return fits, None if self.reference.scores is None else nearness
