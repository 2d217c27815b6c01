"""A regressor as a base and a few rules that each add an amount.

Boxes that raise or lower the mean of what is still unexplained go into a pool. The set is chosen
from it by least squares, so a rule is worth only what the others, refitted, cannot make up.
"""

from functools import partial

import numpy as np

from fidex_core import Rule
from fidex_plugins.search.kernels.boxes import COLUMN, UNUSED, Array
from fidex_plugins.search.summary.means import MeanBox, MeanSearch
from fidex_plugins.search.summary.search import ListLimits
from fidex_plugins.search.summary.training import TrainingRows

# The share of a regressor's variance that a condition must explain, with no limit and within one.
_VARIANCE, _VARIANCE_IF_SIZED = 0.005, 0.0003
CLOSER = f"Each condition had to explain {_VARIANCE:.1%} of the variance. For more, set max_rules."
# With no made-up rows, chance lets some condition explain this many times one row's squared error.
_CHANCE = 20
_TRIES, _SWEEPS, _EXCHANGES = 4, 2, 30


class Amounts:
    """A set is a list of places in `pool`."""

    def __init__(self, search: MeanSearch, rows: TrainingRows, limits: ListLimits) -> None:
        self.search, self.limits = search, limits
        self.values, self.n_real = rows.labels, rows.n_real
        weights = np.where(np.arange(len(self.values)) < self.n_real, rows.real_weight, 1)
        self.weights = weights / weights.sum()
        self.excess = self.weights * (self.values - self.weights @ self.values)
        part = _VARIANCE_IF_SIZED if limits.is_sized else _VARIANCE
        self.price = self.least_price = part * self.values.var()
        self.pool: list[MeanBox] = []
        # Of each box: its weight, conditions, cost to a reader, and covariance with the values.
        self._sizes = self._lengths = self._costs = self._with_values = np.empty(0)
        self._covariance = np.empty((0, 0))

    def run(self) -> tuple[list[Rule], float]:
        """The rules and their base. Those on the same features stand together, strongest first."""
        chosen: list[int] = []
        while len(chosen) < self.limits.rules:
            self._propose(chosen)
            if (longer := self._filled(chosen, 1, len(chosen) + 1)) == chosen:
                break
            chosen = longer
        for _ in range(_SWEEPS):
            for k in chosen:
                self._propose([other for other in chosen if other != k], self.pool[k])
                for _ in range(_EXCHANGES):  # drop a few rules, and fill up again
                    kept = self.search.rng.permutation(chosen)[self.search.rng.integers(1, 4) :]
                    other = self._filled(kept.tolist(), self.search.rng.random(), self.limits.rules)
                    chosen = max(chosen, other, key=self._worth)
        return self._rounded(chosen)

    def _amounts(self, chosen: list[int]) -> Array:
        return np.linalg.solve(self._covariance[np.ix_(chosen, chosen)], self._with_values[chosen])

    def _left_over(self, chosen: list[int], amounts: Array) -> Array:
        terms = (amount * self.pool[k].cover for k, amount in zip(chosen, amounts, strict=True))
        return self.values - sum(terms)

    def _worth(self, chosen: list[int]) -> float:
        explained = self._with_values[chosen] @ self._amounts(chosen)
        return float(explained - self.price * self._costs[chosen].sum())

    def _propose(self, chosen: list[int], old: MeanBox | None = None) -> None:
        """Pool short and long boxes of either sign, and the `old` one refitted or less a test."""
        left = self._left_over(chosen, self._amounts(chosen))
        if self.n_real == len(left):
            self.price = max(self.least_price, _CHANCE * left.var() / len(left))
        for sign in 1, -1:
            best = partial(self.search.best, sign * left, self.weights, self.price / 4)
            for length in sorted({1, min(2, self.limits.length), self.limits.length}):
                self._add(best(tries=_TRIES, length=length))
            self._add(old and best(old, length=old.box.length))
        if old and len(tests := old.box.tests[old.box.tests[:, COLUMN] != UNUSED]) > 1:
            for t in range(len(tests)):
                self._add(self.search.found(self.search.fitter.box(np.delete(tests, t, 0))))

    def _add(self, found: MeanBox | None) -> None:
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
        self._with_values = np.r_[self._with_values, self.excess @ found.cover]
        self._covariance = np.pad(self._covariance, (0, 1))
        self._covariance[-1] = self._covariance[:, -1] = both - self._sizes * both[-1]

    def _filled(self, chosen: list[int], power: float, size: float) -> list[int]:
        """With more rules, each the one that gains most over its length to this `power`."""
        while len(chosen) < size:
            across = self._covariance[chosen]
            through = np.linalg.solve(across[:, chosen], across)
            new = self._covariance.diagonal() - (across * through).sum(axis=0)
            squares = (self._with_values - self._with_values[chosen] @ through) ** 2
            gains = squares / np.where(new > 1e-9, new, np.inf) - self.price * self._costs
            gains[self._lengths + self._lengths[chosen].sum() > self.limits.conditions] = 0
            if gains.max(initial=0) <= 0:
                break
            chosen = [*chosen, int((gains / self._lengths**power).argmax())]
        return chosen

    def _rounded(self, chosen: list[int]) -> tuple[list[Rule], float]:
        """Amounts keep the digits down to about a tenth of the error that is left anyway."""
        amounts = self._amounts(chosen)
        error = max(self._left_over(chosen, amounts).std(), self.values.std() / 100)
        places = 1 - int(np.log10(error) // 1) if np.ptp(self.values) else 12
        amounts = np.array([round(amount, places) for amount in amounts.tolist()])
        base = round(float(self._left_over(chosen, amounts)[: self.n_real].mean()), places)
        order = np.argsort(-(amounts**2) * self._covariance.diagonal()[chosen])
        rules = [Rule(self.search.conditions(self.pool[chosen[i]]), amounts[i]) for i in order]
        cited = {rule: {condition.feature for condition in rule.conditions} for rule in rules}
        rules.sort(key=lambda r: (list(cited.values()).index(cited[r]), r.conditions[0].terms[:3]))
        return [rule for rule in rules if rule.label], base
