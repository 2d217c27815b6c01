"""A regressor as a base and a few rules that each add an amount.

Boxes that raise or lower the mean of what is still unexplained go into a pool. The set is chosen
from it by least squares, so a rule is worth only what the others, refitted, cannot make up.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from fidex_core import Reference, Rule
from fidex_plugins.search.kernels.boxes import Array
from fidex_plugins.search.summary.means import Found, MeanSearch
from fidex_plugins.search.summary.search import Limits
from fidex_plugins.search.summary.training import TrainingRows

# With no made-up rows, chance lets some condition explain this many times one row's squared error.
_CHANCE = 20
# A rounder bound is taken unless this many rows would show it to be worse.
_TELLING_ROWS = 1000
_TRIES, _SWEEPS, _EXCHANGES = 4, 2, 30


class AmountSearch(MeanSearch):
    """A condition must explain the `share` of the variance. A set is a list of places in `pool`."""

    def __init__(
        self,
        reference: Reference,
        features: list[int],
        training: TrainingRows,
        limits: Limits,
        share: float,
    ) -> None:
        super().__init__(reference, features, limits.length, training.rows)
        self.limits, self.n_real = limits, training.n_real
        self.repeats = max(len(training.rows) / _TELLING_ROWS, 1)
        self.weights = np.ones(len(training.rows))
        self.weights[: self.n_real] = training.real_weight
        self.weights /= self.weights.sum()
        self.values = training.labels
        self.centred = self.values - self.weights @ self.values
        self.variance = float(self.weights @ self.centred**2)
        self.price = self.least_price = share * self.variance
        self.pool: list[Found] = []
        # Of each box: its weight, conditions, cost to a reader, and covariance with the values.
        self._sizes = self._lengths = self._costs = self._with_values = np.empty(0)
        self._covariance = np.empty((0, 0))

    def run(self) -> tuple[list[Rule], float]:
        """The rules, the one that explains most first, and their base."""
        chosen: list[int] = []
        while len(chosen) < self.limits.rules:
            self._propose(chosen)
            if len(longer := self._filled(chosen, 1, len(chosen) + 1)) == len(chosen):
                break
            chosen = longer
        for _ in range(_SWEEPS):
            for k in list(chosen):
                self._propose([other for other in chosen if other != k], self.pool[k])
                chosen = self._exchanged(chosen)
        return self._rounded(chosen)

    def _amounts(self, chosen: Sequence[int]) -> Array:
        return np.linalg.solve(self._covariance[np.ix_(chosen, chosen)], self._with_values[chosen])

    def _left_over(self, chosen: Sequence[int], amounts: Array) -> Array:
        terms = (amount * self.pool[k].cover for k, amount in zip(chosen, amounts, strict=True))
        return self.values - sum(terms)

    def _propose(self, chosen: list[int], old: Found | None = None) -> None:
        """Pool short and long boxes of either sign, and the `old` one refitted."""
        left = self._left_over(chosen, self._amounts(chosen))
        if self.n_real == len(left):
            self.price = max(self.least_price, _CHANCE * left.var() / len(left))
        for sign in 1, -1:
            best = partial(self.best, sign * left, self.weights, self.price / 4)
            for length in sorted({1, min(2, self.limits.length), self.limits.length}):
                self._add(best(tries=_TRIES, length=length))
            self._add(old and best(old, length=old.box.length))

    def _add(self, found: Found | None) -> None:
        if found is None or found.cover[: self.n_real].sum() < self.limits.covering:
            return
        self.pool.append(found)
        shared = (other.cover & found.cover for other in self.pool)
        counts = [(np.count_nonzero(x[: self.n_real]), np.count_nonzero(x)) for x in shared]
        both = np.array(counts) @ [self.weights[0] - self.weights[-1], self.weights[-1]]
        self._sizes = np.r_[self._sizes, both[-1]]
        self._lengths = np.r_[self._lengths, found.box.length]
        # Of a condition and its opposite, the one with fewer rows is the better reason.
        self._costs = np.r_[self._costs, found.box.complexity + both[-1] / 4]
        self._with_values = np.r_[self._with_values, (self.weights * self.centred) @ found.cover]
        self._covariance = np.pad(self._covariance, (0, 1))
        self._covariance[-1] = self._covariance[:, -1] = both - self._sizes * both[-1]

    def _filled(self, chosen: list[int], power: float, size: float) -> list[int]:
        """With more rules, each the one that gains most over its length to this `power`."""
        chosen, own = list(chosen), self._covariance.diagonal()
        while len(chosen) < size:
            across = self._covariance[chosen]
            through = np.linalg.solve(across[:, chosen], across)
            new = own - (across * through).sum(axis=0)
            gains = (self._with_values - self._with_values[chosen] @ through) ** 2
            gains = gains / new.clip(1e-12) - self.price * self._costs
            room = self.limits.conditions - self._lengths[chosen].sum()
            gains[(self._lengths > room) | (new < 1e-6 * own)] = 0
            if gains.max(initial=0) <= 0:
                break
            chosen.append(int((gains / self._lengths**power).argmax()))
        return chosen

    def _worth(self, chosen: list[int]) -> float:
        explained = self._with_values[chosen] @ self._amounts(chosen)
        return float(explained - self.price * self._costs[chosen].sum())

    def _exchanged(self, chosen: list[int]) -> list[int]:
        """The best set that comes of dropping a few rules and filling up, again and again."""
        for _ in range(_EXCHANGES):
            dropped = self.rng.integers(1, 4)
            kept = self.rng.permutation(chosen)[dropped:].tolist()
            other = self._filled(kept, self.rng.random(), self.limits.rules)
            chosen = max(chosen, other, key=self._worth)
        return chosen

    def _rounded(self, chosen: list[int]) -> tuple[list[Rule], float]:
        """Amounts keep the digits down to about a tenth of the error that is left anyway."""
        amounts = self._amounts(chosen)
        error = max(self._left_over(chosen, amounts).std(), self.variance**0.5 / 100)
        places = 1 - math.floor(math.log10(error)) if error else 15
        amounts = np.array([round(amount, places) for amount in amounts.tolist()])
        base = round(float(self._left_over(chosen, amounts)[: self.n_real].mean()), places)
        order = np.argsort(-(amounts**2) * self._covariance.diagonal()[chosen])
        rules = [Rule(self.conditions(self.pool[chosen[i]]), amounts[i]) for i in order]
        return [self._as_printed(rule) for rule in self.reference.score(rules) if rule.label], base

    def _as_printed(self, rule: Rule) -> Rule:
        """So that a reader's own sum is what `predict` gives, for any row."""
        kinds = {feature.name: feature.kind for feature in self.binned.schema.features}
        return Rule([c.as_printed(kinds[c.feature]) for c in rule.conditions], rule.label)
