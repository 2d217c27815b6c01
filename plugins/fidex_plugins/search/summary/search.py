"""The search for the most faithful list within limits, at a price for each condition.

Given the rest of the list, a rule gains some rows and loses others, and is fitted to just those.
The list is first chosen from a pool of candidates, in rounds. Then rules are exchanged one at a
time: a new one comes in, its neighbours are refitted, and what is missed least is given up.
"""

import heapq
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from fidex_plugins.search.kernels.boxes import COLUMN, UNUSED, Array
from fidex_plugins.search.summary.fitting import BoxFitter, rows_in
from fidex_plugins.search.summary.lists import Entry, Rows, RuleList

# What a rule costs beside its conditions, in conditions.
_RULE_COST = 1.5
# A condition for a rare class is priced as if the usual class were at most so many times its size.
_RARE = 8
_DRAWN_A_RULE = 3
# The rules refitted beside one that comes or goes, refitted in a round, and tried shorter.
_NEIGHBOURS, _TUNED, _SHORTENED = 2, 16, 8
_EXCHANGES_A_RULE = 10
_FEW_ERRORS, _FINES = 0.35, (0.15, 0.3, 0.6, 1.2)
# The share of exchanges that change the order instead.
_MOVING, _LUCK = 0.15, 1.0
# An early exchange may make the list worse by this share of the errors of one rule.
_TOLERANCE = 0.05


class Limits(NamedTuple):
    """`length` is the most conditions of a rule, and `covering` the fewest real rows it decides."""

    rules: int
    conditions: float
    rules_a_class: float
    length: int
    covering: int


class Style(NamedTuple):
    """A condition must mend the share `price` of the weight of a class, and `least_price`.

    `alone` makes rules hold by themselves: see `RuleList.gains`. A round has `drawn` candidates and
    a few for each rule that it may add. The search makes `exchanges`, or fewer for a short list. In
    a grouped list, the rules of a class stand together, and the default class has none.
    """

    price: float
    least_price: float
    alone: tuple[float, float]
    drawn: int
    exchanges: int
    is_grouped: bool = False


class ListSearch:
    """Rules are of the `classes`, and the default is one of `defaults`."""

    def __init__(
        self,
        fitter: BoxFitter,
        rows: Rows,
        classes: Collection[int],
        defaults: Collection[int],
        limits: Limits,
        style: Style,
    ) -> None:
        self.fitter, self.rows, self.rng = fitter, rows, fitter.rng
        self.defaults, self.limits, self.style = list(defaults), limits, style
        sizes = np.bincount(rows.labels, rows.weights, max([*classes, *defaults]) + 1)
        usual = (sizes.sum() - sizes.max()) / max(np.count_nonzero(sizes) - 1, 1)
        self.prices = np.maximum(style.price * np.minimum(usual, _RARE * sizes), style.least_price)
        self._total = float(sizes.sum())
        self._is_wanted = np.isin(np.arange(len(sizes)), list(classes))
        self._commonest = self.defaults[sizes[self.defaults].argmax()]
        # What the last condition to be given up was worth, while the limit on them binds.
        self._going_price = 0.0

    def best(self, advance: Callable[[int], object]) -> RuleList:
        """The best list found. `advance` is given 100 in all."""
        rules = self._chosen(RuleList(self.rows, [], self._commonest))
        if self.style.is_grouped and len(self.defaults) > 1 and len(rules):
            rules = max(rules, self._chosen(self._with_hardest_default(rules)), key=self.score)
        best = rules
        moves, shown = min(_EXCHANGES_A_RULE * (len(rules) + 1), self.style.exchanges), 0
        score = best_score = self.score(rules)
        for move in range(moves):
            trial = self._exchanged(rules)
            slack = _TOLERANCE * rules.errors / (len(rules) + 1) * (1 - move / moves)
            if (trial_score := self.score(trial)) >= score - slack * self.rng.random():
                rules, score = trial, trial_score
            if score > best_score:
                best, best_score = rules, score
            advance(100 * move // moves - shown)
            shown = 100 * move // moves
        advance(100 - shown)
        self._going_price = 0.0
        return self.within_limits(self.tuned(best))

    def score(self, rules: RuleList) -> float:
        return -rules.errors - sum(map(self.cost, rules.entries))

    def cost(self, entry: Entry) -> float:
        return self.prices[entry.label] * (entry.box.complexity + _RULE_COST)

    def tuned(self, rules: RuleList, most: int | None = None) -> RuleList:
        """Each rule, or `most` of them, refitted with the conditions that the limit leaves."""
        for place in self.rng.permutation(len(rules))[:most].tolist():
            rules = self._refit(rules, place, self._room(rules, place))
        return rules

    def sharpened(self, rules: RuleList) -> RuleList:
        """Narrow each rule that is wrong on most of the real rows that it decides."""
        for place in range(len(rules)):
            for fine in _FINES:
                if rules.on(self.rows.is_real).worths.majority[place] > 0:
                    break
                old, label = rules.entries[place]
                gains = rules.gains(label, place, False, (-fine, 0.0)) * (rules.deciding >= place)
                box = self.fitter.refitted(gains, old, self._room(rules, place), self.prices[label])
                rules = rules.replacing(place, box) if box.length else rules
        return rules

    def _room(self, rules: RuleList, place: int) -> int:
        spare = max(self.limits.conditions - rules.lengths.sum(), 0)
        return int(min(rules.lengths[place] + spare, self.limits.length))

    def _chosen(self, rules: RuleList) -> RuleList:
        """Each round enlarges the pool, takes the best of it, and tunes the list."""
        pool, idle = list[Entry](), 0
        while idle < 2:
            room = max(self.limits.rules - len(rules), len(rules) // 4)
            count = min(len(rules) // 2 + 2, room + 1)
            pool += self._candidates(rules, self.style.drawn + _DRAWN_A_RULE * count)
            trial, pool = self._filled(rules, pool, count)
            trial = self.within_limits(self.tuned(trial, _TUNED + count))
            is_better = self.score(trial) > self.score(rules)
            idle = 0 if is_better and len(trial) > 1.05 * len(rules) else idle + 1
            rules = trial if is_better else rules
        return rules

    def _filled(
        self, rules: RuleList, pool: list[Entry], count: int
    ) -> tuple[RuleList, list[Entry]]:
        """The list with the best `count` of the pool, and those of the pool that still gain."""
        queue = [(-self._offer(rules, entry)[0], k) for k, entry in enumerate(pool)]
        queue = sorted(item for item in queue if item[0] < 0)
        while queue and count:
            # Gains seldom rise as the list grows, so only the leader is recounted.
            k = heapq.heappop(queue)[1]
            gain, place = self._offer(rules, pool[k])
            if gain > 0 and queue and gain < -queue[0][0]:
                heapq.heappush(queue, (-gain, k))
            elif gain > 0:
                rules, count = rules.with_(pool[k], place), count - 1
        return rules, [pool[k] for _, k in queue]

    def _exchanged(self, rules: RuleList) -> RuleList:
        if len(set(rules.labels.tolist())) > 1 and self.rng.random() < _MOVING:
            return self.within_limits(self._moved(rules, int(self.rng.integers(len(rules)))))
        if len(rules) and self.rng.random() < 0.5:
            rules = self._dropped(rules, int(self.rng.integers(len(rules))))
        offers = [(*self._offer(rules, entry), entry) for entry in self._candidates(rules, 2)]
        gain, place, entry = max(offers, key=lambda offer: offer[0], default=(0, 0, None))
        if entry is not None and gain > 0:
            overlaps = np.insert(rules.offer(entry)[1][:-1], place, -1)
            rules = self._refit_near(rules.with_(entry, place), overlaps, entry.label)
            rules = self._refit(rules, place)
        return self.within_limits(rules)

    def _candidates(self, rules: RuleList, count: int) -> list[Entry]:
        """New rules, each around a row that the list gets wrong."""
        labels, chances = self.rows.labels, self._is_wanted / self.prices
        chances[rules.default] *= not self.style.is_grouped
        wrong = np.flatnonzero(rules.is_wrong)
        ends = (chances.take(labels[wrong]) * self.rows.weights[wrong]).cumsum()
        if not len(ends) or not ends[-1]:
            return []
        found = []
        for seed in wrong[ends.searchsorted(self.rng.random(count) * ends[-1], "right")].tolist():
            # The rule must come before the one that now decides its seed.
            label = int(labels[seed])
            places = self._places(rules, label)
            places = places[: max(places.searchsorted(rules.deciding[seed], "right"), 1)]
            place = int(places[-1] if self.rng.random() < 0.5 else self.rng.choice(places))
            gains = rules.gains(label, place, True, (self._alone(rules)[0], 0.0))
            box = self.fitter.grown(gains, seed, self.limits.length, self._price(label))
            found += [Entry(box, label)] * (box.length > 0)
        return found

    def _places(self, rules: RuleList, label: int) -> Array:
        """Where a rule of this class may go."""
        if not self.style.is_grouped:
            return np.arange(len(rules) + 1)
        own = np.flatnonzero(rules.labels == label)
        return own[-1:] + 1 if len(own) else np.flatnonzero(np.diff(np.r_[-1, rules.labels, -2]))

    def _offer(self, rules: RuleList, entry: Entry) -> tuple[float, int]:
        """What a new rule gains over its price in the last of its best places, and that place."""
        places = self._places(rules, entry.label)[::-1]
        gains, covered = rules.offer(entry)
        place = int(places[gains[places].argmax()])
        if covered[place:].sum() < self.limits.covering:
            return 0.0, place
        # Half price: a rule is worth more once its neighbours have made room for it.
        return gains[place] - self._price(entry.label) * entry.box.complexity / 2, place

    def _alone(self, rules: RuleList) -> tuple[float, float]:
        """Where most rows are wrong, a rule loses nothing by taking more. A fine keeps it true."""
        fine, reward = self.style.alone
        excess = max(rules.errors / self._total - _FEW_ERRORS, 0) / (1 - _FEW_ERRORS)
        return fine - excess * self.style.is_grouped, reward

    def _price(self, label: int) -> float:
        return max(self.prices[label], self._going_price * self.prices[label] / self.prices.max())

    def _refit(self, rules: RuleList, place: int, length: int | None = None) -> RuleList:
        old, label = rules.entries[place]
        length = int(length or self.limits.length)
        gains = rules.gains(label, place, False, self._alone(rules))
        box = self.fitter.refitted(gains, old, length, self._price(label))
        return rules.replacing(place, box) if box.length else rules

    def _refit_near(self, rules: RuleList, overlaps: Array, label: int) -> RuleList:
        """Refit a few rules that share many rows, or their class, with one that came or went."""
        nearness = np.sqrt(overlaps.clip(0) / max(overlaps.max(initial=0), 1))
        nearness += (rules.labels == label) * (overlaps >= 0) / 2
        for place in np.argsort(-nearness * self.rng.random(len(rules)))[:_NEIGHBOURS].tolist():
            rules = self._refit(rules, place)
        return rules

    def _dropped(self, rules: RuleList, place: int) -> RuleList:
        entry, rules = rules.entries[place], rules.without(place)
        return self._refit_near(rules, rules.offer(entry)[1][:-1], entry.label)

    def _moved(self, rules: RuleList, place: int) -> RuleList:
        """One rule, or if grouped all of its class, in another good place and refitted there."""
        label = rules.entries[place].label
        own = np.flatnonzero(rules.labels == label).tolist() if self.style.is_grouped else [place]
        entries = [rules.entries[k] for k in own]
        for k in reversed(own):
            rules = rules.without(k)
        cover = np.bitwise_or.reduce([entry.box.cover for entry in entries])
        gains, overlaps = rules.offer(Entry(entries[0].box._replace(cover=cover), label))
        places = self._places(rules, label)
        luck = self.rng.gumbel(size=len(places)) * (gains[places].std() * _LUCK + 1e-9)
        place = int(places[(gains[places] + luck).argmax()])
        for entry in reversed(entries):
            rules = rules.with_(entry, place)
        # The rules that it has passed are those with something to change.
        overlaps[: min(place, own[0])] = overlaps[max(place, own[0]) :] = 0
        for k in range(len(own)):
            rules = self._refit(rules, place + k)
        return self._refit_near(rules, np.insert(overlaps[:-1], place, [-1] * len(own)), label)

    def within_limits(self, rules: RuleList) -> RuleList:
        """Give up rules that do not earn their place, and then what is missed least."""
        limits, refits = self.limits, 1
        self._going_price *= 0.9 if rules.lengths.sum() < limits.conditions else 1
        while len(rules := self._with_best_default(rules)):
            mended, spoilt, decided, _ = rules.worths
            prices = self.prices[rules.labels]
            net = (mended - spoilt - [*map(self.cost, rules.entries)]) / prices
            is_spare = (net <= 0) | (decided < limits.covering)
            is_spare |= np.bincount(rules.labels)[rules.labels] > limits.rules_a_class
            if is_spare.any() or len(rules) > limits.rules:
                place = int(np.where(is_spare | ~is_spare.any(), net, np.inf).argmin())
            elif rules.lengths.sum() > limits.conditions:
                place = int((net / rules.lengths).argmin())
                loss, shorter = self._shortened(rules)
                least = min(loss, net[place] / rules.lengths[place] + 1)
                self._going_price += (least * self.prices.max() - self._going_price) / 2
                if loss == least:
                    rules = shorter
                    continue
            else:
                break
            rules = self._dropped(rules, place) if refits > 0 else rules.without(place)
            refits -= 1
        return rules

    def _shortened(self, rules: RuleList) -> tuple[float, RuleList]:
        """The least loss, in prices, of a condition of a few rules, and the list without it."""
        features, options = self.fitter.grid.features, []
        for place in self.rng.permutation(np.flatnonzero(rules.lengths > 1))[:_SHORTENED].tolist():
            old, label = rules.entries[place]
            gains, tests = (
                rules.gains(label, place, False, (0.0, 0.0)),
                old.tests[old.tests[:, COLUMN] != UNUSED],
            )
            for j in np.unique(features[tests[:, COLUMN]]):
                box = self.fitter.box(tests[features[tests[:, COLUMN]] != j])
                loss = -gains[rows_in(box.cover ^ old.cover)].sum() / self.prices[label]
                options.append((float(loss), place, box))
        if not options:
            return np.inf, rules
        loss, place, box = min(options, key=lambda option: option[0])
        return loss, self._refit(rules.replacing(place, box), place, box.length)

    def _with_hardest_default(self, rules: RuleList) -> RuleList:
        """The class whose rules cost and miss most gives them up, and becomes the default."""
        burdens = np.bincount(
            self.rows.labels, self.rows.weights * rules.is_wrong, len(self.prices)
        )
        burdens += np.bincount(rules.labels, [*map(self.cost, rules.entries)], len(burdens))
        default = max(set(rules.labels.tolist()), key=lambda label: burdens[label])
        return RuleList(self.rows, [e for e in rules.entries if e.label != default], default)

    def _with_best_default(self, rules: RuleList) -> RuleList:
        if len(self.defaults) == 1 or self.style.is_grouped:
            return rules
        left = np.flatnonzero(rules.deciding == len(rules))
        sizes = np.bincount(self.rows.labels[left], self.rows.weights[left], len(self.prices))
        default = self.defaults[sizes[self.defaults].argmax()]
        if sizes[default] <= sizes[rules.default]:
            return rules
        return RuleList(rules.rows, rules.entries, default)
