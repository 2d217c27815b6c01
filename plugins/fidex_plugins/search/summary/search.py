"""The search for the most faithful list within limits, at a price for each condition.

Given the rest of the list, a rule gains some rows and loses others, and is fitted to just those.
Each round adds a few rules, moves a few, refits all in turn, and drops those that do not earn
their price. The search anneals: early fits are noisy, so that rules can make room for each other.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fidex_plugins.search.kernels.boxes import Array
from fidex_plugins.search.summary.fitting import Box, BoxFitter, rows_in
from fidex_plugins.search.summary.lists import ListedBox, Rows, RuleList

# What a rule costs beside its conditions, in conditions.
_RULE_COST = 1.0
# The first round's noise, in prices, and its fine. Both fall to 0 over this share of the rounds.
_HEAT, _FINE, _COOLING = 0.3, 0.3, 0.85
# For each rule of the list, a round has so many moves, and ends after so many vain new rules.
_MOVES, _MISSES = 0.3, 0.2
# A moved rule also gains by refits that are yet to come, so its place is chosen with more noise.
_MOVE_HEAT = 5
_TUNING_ROUNDS = 4

# Fits a rule's box, which is empty for a new rule, to these gains at this price.
Fit = Callable[[Array, Box, float], Box]


class ListLimits(NamedTuple):
    """`length` is the most conditions of a rule, and `covering` the fewest real rows it decides.

    In a grouped list, the rules of a class stand together, the default class has none, and each
    rule is right on most of the real rows that it decides. A list that `is_sized` by the user takes
    conditions that mend less.
    """

    rules: int
    conditions: float
    rules_a_class: float
    length: int
    covering: int
    is_grouped: bool = False
    is_sized: bool = True


class Sides(NamedTuple):
    """The classes that may get rules, and those that may be the default, the commonest first."""

    classes: Sequence[int]
    defaults: Sequence[int]

    @classmethod
    def of(cls, labels: Array, wanted: Sequence[int] | None) -> "Sides":
        sizes = np.bincount(labels)
        present = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
        others = [k for k in present if wanted is not None and k not in wanted]
        return cls([k for k in present if k not in others], others[:1] or present)

    def merged(self, labels: Array) -> Array:
        """The labels, with the default in the place of every class that is not wanted."""
        if self.defaults[0] in self.classes:
            return labels
        return np.where(np.isin(labels, self.classes), labels, self.defaults[0])


class ListSearch:
    """A condition for class k must mend the weight `prices[k]`."""

    def __init__(self, fitter: BoxFitter, sides: Sides, limits: ListLimits, prices: Array) -> None:
        self.fitter, self.rng, self.sides, self.limits = fitter, fitter.rng, sides, limits
        self.prices, self.is_grouped = prices, limits.is_grouped
        self._is_wanted = np.isin(np.arange(len(prices)), sides.classes)
        self._markup = 1.0  # on all prices, to keep to the limit on conditions
        self._heat = self._fine = 0.0  # of the present round, and 0 again before the last

    def best(self, rows: Rows, rounds: int, advance: Callable[[int], object]) -> RuleList:
        rules = best = before = RuleList(rows, [], self.sides.defaults[0])
        for step in range(rounds):
            warmth = max(1 - step / rounds / _COOLING, 0)
            self._heat = _HEAT * warmth * self.prices.max() * self._markup
            self._fine = _FINE * warmth
            if len(self.sides.defaults) > 1 and (step == rounds // 4 or not self.is_grouped):
                rules, before = self._with_better_default(rules), rules
            elif step == rounds // 2:  # another default has had its chance
                rules = max(rules, before, key=self._score)
            rules = self._extended(rules)
            for _ in range(int(self.rng.random() + _MOVES * len(rules))):
                rules = self._moved(rules)
            rules = self._pruned(self._refitted(rules, np.inf))
            excess = rules.lengths.sum() / self.limits.conditions
            if self._score(rules) > self._score(best) and (excess <= 1 or not warmth):
                best = max(best, self._shortened(rules), key=self._score)
            self._markup = max(self._markup * min(max(excess, 0.8), 1.3), 1)
            advance(1)
        self._markup = 1.0
        return best

    def tuned(self, rules: RuleList, polish: Fit | None = None) -> RuleList:
        """With all bounds refitted, and with `polish` for the last word on each box."""
        for _ in range(_TUNING_ROUNDS):
            rules = self._pruned(self._refitted(rules, self.limits.conditions))
        if polish:
            rules = self._refitted(rules, self.limits.conditions, polish)
        return rules.pruned(lambda r: self._gains(r) * self._hold(r.worths.fidelity))

    def _score(self, rules: RuleList) -> float:
        return -rules.errors - self._costs(rules).sum()

    def _costs(self, rules: RuleList) -> Array:
        return self.prices[rules.labels] * (rules.complexities + _RULE_COST)

    def _gains(self, rules: RuleList) -> Array:
        """A rule is worth at most twice what the real rows show."""
        worths = rules.worths
        shown = np.minimum(worths.gain, 2 * worths.real_gain * rules.rows.weight_a_real_row)
        return shown * (worths.changed >= self.limits.covering)

    def _hold(self, fidelities: Array) -> Array:
        return (fidelities > 0.5) | (not self.is_grouped)

    def _pruned(self, rules: RuleList) -> RuleList:
        """Give up the rules that do not earn their price, and those missed least over a limit."""

        def surplus(rules: RuleList) -> Array:
            prices = self.prices[rules.labels]
            net = (self._gains(rules) / prices - _RULE_COST) / self._markup - rules.complexities
            is_over = np.bincount(rules.labels)[rules.labels] > self.limits.rules_a_class
            is_over |= len(rules) > self.limits.rules and not is_over.any()
            return np.where(is_over, net - max(net[is_over].min(initial=np.inf), 0), net)

        return rules.pruned(surplus)

    def _shortened(self, rules: RuleList) -> RuleList:
        """Within the limit on conditions, by raising their price for as long as that takes."""
        markup = self._markup
        while rules.lengths.sum() > self.limits.conditions:
            self._markup *= 1.15
            rules = self._refitted(rules, self.limits.conditions)
            rules = self._pruned(rules) if rules.lengths.sum() > self.limits.conditions else rules
        self._markup = markup
        return rules

    def _refitted(self, rules: RuleList, most: float, polish: Fit | None = None) -> RuleList:
        """Each rule in turn. None grows while the list has `most` conditions."""
        entries, reach, spare = [], rules.reach[0], most - rules.lengths.sum()
        is_over = spare < 0

        def fit(gains: Array, box: Box, price: float) -> Box:
            length = int(min(old.box.length + max(spare, 0), self.limits.length))
            # Once a list that was too long fits, no more need be given up.
            price /= self._markup if is_over and spare >= 0 else 1
            new = self.fitter.refitted(gains, box, length, price, self._heat, rounds=1)
            new = new if new.length else box
            return polish(gains, new, price) if polish else new

        for old, right in zip(rules.entries, rules.right[1:], strict=True):
            entry, gain = self._fitted(rules.rows, old, reach, right, fit)
            spare += old.box.length
            if gain > 0:
                entries.append(entry)
                reach, spare = reach & ~entry.box.cover, spare - entry.box.length
        return RuleList(rules.rows, entries, rules.default)

    def _fitted(
        self, rows: Rows, entry: ListedBox, reach: Array, right: Array, fit: Fit
    ) -> tuple[ListedBox, float]:
        """The rule, fitted to the rows that `reach` it, and its gain.

        A rule loses nothing by a row that the rest of the list gets wrong too, so it may take more
        of those than of its own. A fine for each then rises until it does not, and later wears off.
        """
        box, label, fine = entry.box, entry.label, max(0.8 * entry.fine, self._fine)
        while fine < 2:
            box = fit(rows.gains(label, reach, right, fine), box, self.prices[label] * self._markup)
            worths = rows.worths(box.cover[None], [label], reach[None], right[None])
            if box.length and self._hold(worths.fidelity[0]):
                return ListedBox(box, label, fine), worths.gain[0]
            fine = 1.3 * fine + 0.1 if box.length else np.inf
        return entry, 0

    def _extended(self, rules: RuleList) -> RuleList:
        """With new rules, each grown around a row that the list gets wrong."""
        rows, misses = rules.rows, 3 + _MISSES * len(rules)
        chances = self._is_wanted / self.prices
        chances[rules.default] *= not self.is_grouped

        def fit(gains: Array, box: Box, price: float) -> Box:
            if box.length:
                return self.fitter.refitted(gains, box, self.limits.length, price, rounds=1)
            return self.fitter.grown(gains, seed, self.limits.length, price, rounds=2)

        for _ in range(len(self.sides.classes) + 2 + len(rules) // 2):
            wrong = rows.classes & rows.counted & ~rules.right[0]
            odds = np.bitwise_count(wrong).sum(axis=1) * chances
            if misses < 1 or not odds.any():
                break
            label = int(self.rng.choice(len(odds), p=odds / odds.sum()))
            seed = int(self.rng.choice(rows_in(wrong[label])))
            # The rule must come before the one that now decides its seed.
            places = self._places(rules, label)
            count = max((rules.reach[places, seed // 64] >> seed % 64 & 1).sum(), 1)
            place = places[count - 1 if self.rng.random() < 0.5 else self.rng.integers(count)]
            around = rules.reach[place], rules.right[place]
            entry, gain = self._fitted(rows, ListedBox(self.fitter.empty, label), *around, fit)
            is_good = gain > self.prices[label] * self._markup * entry.box.complexity
            misses -= not is_good or len(rules) >= self.limits.rules
            rules = rules.spliced(place, place, entry) if is_good else rules
        return rules

    def _places(self, rules: RuleList, label: int) -> Array:
        """Where a rule of this class may go."""
        if not self.is_grouped:
            return np.arange(len(rules) + 1)
        own = np.flatnonzero(rules.labels == label)
        return own[-1:] + 1 if len(own) else np.flatnonzero(np.diff(np.r_[-1, rules.labels, -2]))

    def _moved(self, rules: RuleList) -> RuleList:
        """One rule, or if grouped all of its class, in its best place or one nearly as good."""
        start = int(self.rng.integers(len(rules)))
        label = rules.entries[start].label
        own = np.flatnonzero(rules.labels == label).tolist() if self.is_grouped else [start]
        entries, rules = rules.entries[own[0] : own[-1] + 1], rules.spliced(own[0], own[-1] + 1)
        cover = np.bitwise_or.reduce([entry.box.cover for entry in entries])
        places = self._places(rules, label)
        around = rules.reach[places], rules.right[places]
        gains = rules.rows.worths(cover[None], [label], *around).gain
        noise = _MOVE_HEAT * self._heat * self.rng.gumbel(size=len(places))
        place = places[(gains + noise).argmax()]
        return rules.spliced(place, place, *entries)

    def _with_better_default(self, rules: RuleList) -> RuleList:
        """The class with most rows left, or if grouped the one whose rules cost and miss most."""
        rows, defaults = rules.rows, self.sides.defaults
        left = ~rules.right[0] if self.is_grouped else rules.reach[-1]
        burdens = rows.weigh(rows.classes & left).astype(float)
        burdens += np.bincount(rules.labels, self._costs(rules), len(burdens)) * self.is_grouped
        choices = set(rules.labels.tolist()) if self.is_grouped else defaults
        default = max(choices, key=lambda label: burdens[label], default=rules.default)
        kept = [entry for entry in rules.entries if entry.label != default or not self.is_grouped]
        return RuleList(rows, kept, default)
