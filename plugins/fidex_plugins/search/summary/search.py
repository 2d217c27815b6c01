"""Local search for the most faithful list within a budget of rules and conditions.

Given the rest of the list, a rule wins some rows and loses others, and is fitted to just those. A
move adds a rule around a row that the list gets wrong, refits the rules that it overlaps, and then
gives up the rules and conditions that are missed least, until the list is within its budget again.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from fidex_plugins.search.kernels.boxes import Array
from fidex_plugins.search.summary.lists import Entry, RuleList, entry_of
from fidex_plugins.search.summary.rows import Room, Rows, count, positions

# A condition must mend this share of what the commonest class alone gets wrong, and so many rows.
_PRICE_SHARE, _LEAST_PRICE = 0.0008, 0.4
_NEIGHBOURS_REFITTED = 2
_CANDIDATES, _CANDIDATES_WHILE_GROWING = 2, 4
# A class is rare with less than this share of an even split. Its rows count so many times more,
# up to this share of all weight.
_RARE, _RARE_BOOST, _MOST_BOOST = 0.2, 10, 0.03
_TOLERANCE = 0.01


class Budget(NamedTuple):
    rules: int
    conditions: int


class ListSearch:
    """Rules are of the `classes`, have at most `longest` conditions, and decide at least
    `min_covering` real rows. The default is one of `defaults`.
    """

    def __init__(
        self,
        rows: Rows,
        classes: Collection[int],
        defaults: Collection[int],
        longest: int,
        min_covering: int,
        rng: np.random.Generator,
    ) -> None:
        self.rows, self.classes, self.defaults = rows, list(classes), list(defaults)
        self.longest, self.min_covering, self.rng = longest, min_covering, rng
        sizes = rows.weigh(rows.of_class & rows.used)
        self.total = int(sizes.sum())
        self.baseline_errors = self.total - int(sizes.max())
        self.price = max(_PRICE_SHARE * self.baseline_errors, _LEAST_PRICE)
        rare_below = _RARE * self.total / np.count_nonzero(sizes)
        self.rare = [k for k in self.classes if 0 < sizes[k] < rare_below]

    def empty(self) -> RuleList:
        return self._with_best_default(RuleList(self.rows, [], self.defaults[0]))

    def right(self, rules: RuleList) -> float:
        """The weight that the list gets right, and more for the first rows of each rare class."""
        rare = self.rows.weigh(rules.right & self.rows.of_class[self.rare])
        return float(self.rows.weigh(rules.right) + self._boost(rare).sum())

    def score(self, rules: RuleList) -> float:
        complexity = sum(self.rows.complexity(entry.tests) for entry in rules.entries)
        return self.right(rules) - self.price * complexity

    def grown(self, rules: RuleList, budget: Budget) -> RuleList:
        """The list with one more rule, if that makes it better."""
        trial = self._moved(rules, budget, self.price, _CANDIDATES_WHILE_GROWING)
        return max(rules, trial, key=self.score)

    def improving(self, rules: RuleList, budget: Budget, moves: int) -> Iterator[RuleList]:
        """The best list so far, after each move. Early moves may make the list a little worse."""
        best, score = rules, self.score(rules)
        best_score, price = score, self._going_price(rules, budget)
        for move in range(moves):
            trial = rules
            if len(rules) and self.rng.random() < 0.5:
                place = int(self.rng.integers(len(rules)))
                cover = rules.entries[place].cover
                trial = self._refit_near(rules.without(place), cover, price)
            trial = self._moved(trial, budget, price, _CANDIDATES)
            trial_score = self.score(trial)
            mistakes = self.total - int(self.rows.weigh(rules.right))
            if trial_score >= score - _TOLERANCE * mistakes * (1 - move / moves):
                rules, score, price = trial, trial_score, self._going_price(trial, budget)
            if score > best_score:
                best, best_score = rules, score
            yield best

    def polished(self, rules: RuleList, budget: Budget) -> RuleList:
        """Each rule refitted once more, with the conditions that the budget has left."""
        for entry in rules.entries:
            length = self.rows.length(entry.tests) + budget.conditions - rules.length
            rules = self._refit(rules, entry, Room(min(length, self.longest), self.price))
        return self._within(rules, budget, self.price)

    def _moved(self, rules: RuleList, budget: Budget, price: float, tries: int) -> RuleList:
        found = [self._candidate(rules, price) for _ in range(tries)]
        gain, place, entry = max(found, key=lambda candidate: candidate[0])
        if entry is not None and gain > 0:
            rules = self._refit_near(rules.with_(entry, place), entry.cover, price, entry)
        return self._within(rules, budget, price)

    def _candidate(self, rules: RuleList, price: float) -> tuple[float, int, Entry | None]:
        """A new rule around a row that the list gets wrong: what it wins, its place, and itself."""
        rows, rng = self.rows, self.rng
        wrong = rows.of_class[self.classes] & (rows.used ^ rules.right)
        chances = rows.weigh(wrong).astype(float)
        if not chances.any():
            return 0, 0, None
        lacking = set(self.rare) - {entry.label for entry in rules.entries}
        chances[[k in lacking for k in self.classes]] *= _RARE_BOOST
        pick = rng.choice(len(chances), p=chances / chances.sum())
        label, seeds = self.classes[pick], positions(wrong[pick])
        seed = int(seeds[rng.integers(len(seeds))])
        # The rule must come before the one that now decides its seed.
        latest = int((rules.reaching[:, seed // 64] >> np.uint64(seed % 64) & 1).sum()) - 1
        place = latest if rng.random() < 0.5 else int(rng.integers(latest + 1))
        boost = 1 + _RARE_BOOST * (label in lacking)
        contested = rules.contested(label, place, is_new=True)
        room = Room(self.longest, max(price / boost, self.price))
        tests = rows.refitted(contested, rows.grown(contested, seed, room, rng), room, rng)
        entry = entry_of(rows, tests, label)
        place, gain = rules.best_place(entry)
        if not tests or count(entry.cover & rules.reaching[place] & rows.real) < self.min_covering:
            return 0, 0, None
        gain_with_boost = gain + float(self._boost(np.array(gain))) * (label in lacking)
        # Half price: a rule is worth more once its neighbours have made room for it.
        return gain_with_boost - price / 2 * rows.complexity(tests), place, entry

    def _refit_near(
        self, rules: RuleList, cover: Array, price: float, new: Entry | None = None
    ) -> RuleList:
        """Refit the rules that overlap `cover` most, and then the `new` one."""
        others = [entry for entry in rules.entries if entry is not new]
        if others:
            covers = np.array([entry.cover for entry in others])
            overlaps = count(covers & cover) / np.sqrt(count(covers) + 1)
            overlaps = (overlaps + 1e-9) * self.rng.uniform(0.3, 1, len(others))
            nearest = np.argsort(-overlaps, kind="stable")[:_NEIGHBOURS_REFITTED]
            others = [others[k] for k in nearest]
        for entry in [*others, *([new] if new else [])]:
            rules = self._refit(rules, entry, Room(self.longest, price))
        return rules

    def _refit(self, rules: RuleList, entry: Entry, room: Room) -> RuleList:
        place = next(k for k, other in enumerate(rules.entries) if other is entry)
        if entry.label in self.rare:
            room = room._replace(price=self.price)
        contested = rules.contested(entry.label, place, is_new=False)
        tests = self.rows.refitted(contested, entry.tests, room, self.rng)
        rest, entry = rules.without(place), entry_of(self.rows, tests or entry.tests, entry.label)
        return rest.with_(entry, rest.best_place(entry)[0])

    def _within(self, rules: RuleList, budget: Budget, price: float) -> RuleList:
        """Give up rules that do not earn their place, and what is missed least if over budget."""
        refits = 2
        while len(rules := self._with_best_default(rules)):
            worths = self._worths(rules)
            lengths = np.array([self.rows.length(entry.tests) for entry in rules.entries])
            decided, rightly = rules.real_rows_decided()
            useless = (worths <= self.price * lengths) | (decided < self.min_covering)
            useless |= rightly == 0
            if useless.any():
                rules = rules.without(int(np.where(useless, worths, np.inf).argmin()))
                continue
            if len(rules) > budget.rules:
                place = int((worths - price * lengths).argmin())
            elif rules.length > budget.conditions:
                place = int((worths / lengths).argmin())
                cheapest = min(rules.shortenings(), key=lambda cut: cut[0], default=None)
                if cheapest and cheapest[0] < worths[place] / lengths[place]:
                    _, place, entry = cheapest
                    room = Room(self.rows.length(entry.tests), self.price)
                    rules = self._refit(rules.without(place).with_(entry, place), entry, room)
                    continue
            else:
                break
            cover, rules = rules.entries[place].cover, rules.without(place)
            if refits:
                rules, refits = self._refit_near(rules, cover, price), refits - 1
        return rules

    def _worths(self, rules: RuleList) -> Array:
        worths = rules.worths().astype(float)
        labels = [entry.label for entry in rules.entries]
        for place, label in enumerate(labels):
            if label in self.rare and labels.count(label) == 1:
                worths[place] += self._boost(worths[place])
        return worths

    def _boost(self, weights: Array) -> Array:
        return np.minimum(_RARE_BOOST * weights, _MOST_BOOST * self.total)

    def _going_price(self, rules: RuleList, budget: Budget) -> float:
        """What a condition must win to be worth the one that would have to go for it."""
        if rules.length < budget.conditions - 1:
            return self.price
        return max(self.price, float(min((cut[0] for cut in rules.shortenings()), default=0)))

    def _with_best_default(self, rules: RuleList) -> RuleList:
        left = self.rows.weigh(self.rows.of_class[self.defaults] & rules.reaching[-1])
        if left.max() > left[self.defaults.index(rules.default)]:
            return RuleList(self.rows, rules.entries, self.defaults[left.argmax()])
        return rules
