"""Growing a box until it holds, then pruning and widening it.

Counts within a sample only propose changes, as they credit a feature with the work of those that
move with it. The model's answers for the moved rows decide.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fidex_plugins.search.robust.bins import GAP, Bins, Box, Floats, Index, Mask
from fidex_plugins.search.robust.queries import Steps
from fidex_plugins.search.robust.request import Request
from fidex_plugins.search.robust.trials import Trial, Trials

# Sets of changes to a box. Each change gives one axis other bins.
_Changes = Iterable[Iterable[Box]]

# Prices are in logarithms of coverage: a condition must be worth about this share of it.
_CONDITION, _LISTED_CATEGORY, _STEP, _DEAREST_STEP = 0.25, 0.02, 0.1, 1.0
# A rule takes in more rows only if at most about one in this many of them is wrong.
_ERROR = 3.0
# Coverage is part the real rows in the box, part its size if the features were independent.
_INDEPENDENT = 0.15
_ERROR_PRICES = np.r_[0, np.geomspace(0.03, 30, 30)]
_FEW_ROWS = 5
# So many covered reference rows are enough to see which cuts keep the guarantee's covering.
_WITNESSES = 256


class Effort(NamedTuple):
    """Sizes of samples are the wrong rows that they would hold at `min_precision`.

    A step tries the best `proposals` cuts singly, and the best few `together`. Each step is a
    call of the model, and costs `price_growth` times the last, so a long search takes ever bolder
    ones.
    """

    search_errors: int
    test_errors: int
    proposals: int
    together: tuple[int, ...]
    price_growth: float
    refits: int


def effort_for(request: Request) -> Effort:
    """The default starts from Fidex's rule, and should be quick."""
    return Effort(25, 75, 2, (2, 4), 1.5, 1) if request.guarantee else Effort(40, 120, 6, (), 1, 2)


class _Options(NamedTuple):
    """Sets of bins for one axis, with what each would gain, and the error that it would give."""

    masks: Mask
    gains: Floats
    errors: Floats


class BoxSearch:
    """Looks for the widest short box whose error is at most `aim`. `best` is the one so far.

    Where the request has a guarantee, every box that is tried keeps it.
    """

    def __init__(self, request: Request, bins: Bins, trials: Trials, aim: float, size: int) -> None:
        self._bins, self._trials, self._guarantee = bins, trials, request.guarantee
        self._aim, self._size, self._most = aim, size, request.max_conditions
        self._effort, self._step_price = effort_for(request), _STEP
        self.best: Box = {}

    def run(self, start: Box) -> Steps[None]:
        self.best = start
        # While many rows are wrong, a small sample shows why.
        trial = yield from self._trials.fresh(start, max(self._size // 4, min(self._size, 50)))
        trial = yield from self.grow(trial, min(4 * self._aim, 0.5))
        trial = yield from self._trials.fresh(trial.box, self._size)
        trial = yield from self.grow(trial, self._aim)
        if trial.box is start:  # which is as wide as the reference rows allow
            return
        for _ in range(self._effort.refits):
            better = (yield from self._refit(trial)) if trial.box else trial
            gain = self._worth(better) - self._worth(trial)
            trial, self.best = better, better.box
            if gain < 0.05:
                break

    def grow(self, trial: Trial, aim: float, keep: bool = True) -> Steps[Trial]:
        """Add or tighten conditions until the error is at most `aim`, or nothing helps."""
        for _ in range(2 * self._most + 5):
            if trial.error <= aim or (narrower := (yield from self._step(trial))) is None:
                break
            trial = narrower
            if keep:
                self.best = trial.box
        return trial

    def _step(self, trial: Trial) -> Steps[Trial | None]:
        effort = self._effort
        self._step_price = min(self._step_price * effort.price_growth, _DEAREST_STEP)
        most = max(effort.together, default=1)
        if (~trial.wrong).sum() >= _FEW_ROWS:
            cuts = self._proposals(trial, max(effort.proposals, most))
            sets = [[cut] for cut in cuts[: effort.proposals]]
            sets += [cuts[:count] for count in effort.together if len(cuts) > count // 2]
            tried = yield from self._trials.beside(trial, self._boxes(trial.box, sets))
            if tried := [other for other in tried if _is_better(other, trial)]:
                return max(tried, key=lambda other: self._gain_for_cost(trial, other))
        # No one condition helps, as for a rare class. Rows like the explained one show the way.
        cuts = self._proposals((yield from self._trials.near(trial)), most)
        boxes = self._boxes(trial.box, [cuts])
        return (yield from self._trials.beside(trial, boxes))[0] if boxes else None

    def _boxes(self, box: Box, sets: _Changes) -> list[Box]:
        """For each set of changes, `box` with as many of them as may be made, if any may."""
        found = []
        for changes in sets:
            new = box
            for change in changes:
                new = other if self._admits(other := self._bins.changed(new, change)) else new
            found += [new] * (new is not box)
        return found

    def _gain_for_cost(self, old: Trial, new: Trial) -> float:
        gain = self._odds(new.wrong.sum(), len(new.wrong)) - self._odds(
            old.wrong.sum(), len(old.wrong)
        )
        cost = max(self._width(old.box) - self._width(new.box), 0)
        return float(gain / (cost + self._step_price))

    def _odds(self, wrong: Any, count: Any) -> Any:
        """The log odds of being right, which rise little once the aim is met."""
        return np.log((count - wrong + 0.5) / (wrong + 1 + count * self._aim / 2))

    def _proposals(self, trial: Trial, count: int) -> list[Box]:
        """The best cut on each of the `count` most promising axes."""
        bins, box = self._bins, trial.box
        places = bins.place(trial.rows.values)
        rows, wrong = bins.count(places), bins.count(places[trial.wrong])
        allowed, is_new = bins.exists.copy(), np.ones(len(rows), dtype=bool)
        for a, mask in box.items():
            allowed[a], is_new[a] = mask, False
        ranks = self._ranks(
            (wrong + 2 * trial.error) / (rows + 2), trial.error, np.arange(len(rows))
        )
        order = ranks.argsort(axis=2, kind="stable")
        each = np.arange(len(rows))[:, None]
        real, shares = bins.count(bins.real[bins.real_in(box)]), bins.shares * allowed
        rows, wrong, real, shares = (
            x[each, order].cumsum(axis=2) for x in (rows, wrong, real, shares)
        )
        width = _coverage(real, np.log(shares + 1e-12))
        cost = width[..., -1:] - width + self._step_price + _CONDITION * is_new[:, None]
        n_rows, n_wrong = len(trial.wrong), trial.wrong.sum()
        # Drawn towards the sample's own error, so that a few lucky rows promise little.
        expected = n_rows * (wrong + 3 * trial.error) / (rows + 3)
        worth = (self._odds(expected, n_rows) - self._odds(n_wrong, n_rows)) / cost
        has_row = (order == bins.own[:, None]).cumsum(axis=2) > 0
        worth[~has_row | (wrong == n_wrong)] = 0
        if len(box) >= self._most:
            worth[:, is_new] = 0
        if guarantee := self._guarantee:
            inside = np.flatnonzero(guarantee.covered(bins.conditions(box)))
            covered = bins.place(guarantee.rows.values[inside[: _WITNESSES * guarantee.covering]])
            worth[bins.count(covered)[each, order].cumsum(axis=2) < guarantee.covering] = 0
        best, cuts = worth.max(axis=(0, 2)), []
        for a in np.argsort(-best, kind="stable")[: min(count, (best > 0).sum())].tolist():
            side, end = divmod(int(worth[:, a].argmax()), bins.width)
            mask = np.zeros(bins.width, dtype=bool)
            mask[order[side, a, : end + 1]] = True
            cuts.append({a: mask & allowed[a]})
        return cuts

    def _admits(self, box: Box) -> bool:
        if self._guarantee and not self._guarantee.admits(self._bins.conditions(box)):
            return False
        return len(box) <= self._most

    def _ranks(self, errors: Floats, usual: float, axes: Index) -> Floats:
        """Two orders in which a cut keeps bins: from below and from above, or the safest first."""
        bins, own = self._bins, self._bins.own[axes]
        ranks = np.empty((2, *errors.shape))
        ranks[0], ranks[1] = np.arange(bins.width), -np.arange(bins.width)
        keeps_gaps = (own == bins.width - 1) | (errors[:, GAP] <= usual)
        ranks[..., GAP] = np.where(keeps_gaps, -np.inf, np.inf)
        is_own = np.arange(bins.width) == own[:, None]
        return np.where(bins.is_set[axes, None], np.where(is_own, -np.inf, errors), ranks)

    def _refit(self, trial: Trial) -> Steps[Trial]:
        """Move, or drop, all conditions at once, so that each pays the same price for errors."""
        limit = max(self._aim, trial.error)
        freed = yield from self._trials.freed(trial)
        options = {a: self._options(trial, a, *found) for a, found in freed.items()}
        sets = [*self._balanced(trial, options, limit), *self._singles(options, limit)]
        distinct = {tuple(self._bins.conditions(box)): box for box in self._boxes(trial.box, sets)}
        distinct.pop(tuple(self._bins.conditions(trial.box)), None)
        tried = [trial, *(yield from self._trials.beside(trial, list(distinct.values())))]
        best = max((other for other in tried if other.error <= limit), key=self._worth)
        hope = max((other for other in tried if other.error <= 2 * limit), key=self._worth)
        if self._worth(hope) - math.log(max(hope.error / limit, 1)) / 2 > self._worth(best) + 0.1:
            self.best = best.box
            hope = yield from self.grow(hope, limit, keep=False)
            if hope.error <= limit:
                return max(best, hope, key=self._worth)
        return best

    def _options(self, trial: Trial, a: int, places: Index, change: Index) -> _Options:
        bins, now = self._bins, trial.box[a]
        rows, worse = (np.bincount(places, x, bins.width) for x in (None, change))
        masks = np.vstack([now, bins.exists[a], self._masks(a, now, worse / (rows + 2))])
        masks = masks[masks[:, bins.own[a]]]
        if guarantee := self._guarantee:
            others = bins.conditions({b: mask for b, mask in trial.box.items() if b != a})
            inside = guarantee.covered(others)
            cells = bins.place_on(a, guarantee.rows.values, inside)
            counts = (np.bincount(cells, x, bins.width) for x in (None, guarantee.is_right[inside]))
            masks = masks[guarantee.is_met(*(masks @ count for count in counts))]
        real = np.bincount(bins.real[bins.real_in(trial.box, but=a), a], minlength=bins.width)
        rows, worse, real, shares = (masks @ np.c_[rows, worse, real, bins.shares[a]]).T
        shift = worse / (rows + 1) - worse[0] / (rows[0] + 1)
        # A narrower condition is judged on fewer rows, and luck must not pass for a gain.
        doubt = np.sqrt(trial.error * np.maximum(1 / (rows + 1) - 1 / (rows[0] + 1), 0))
        errors = np.maximum(trial.error + shift + doubt / 2, trial.error / 4)
        gains = _coverage(real, np.log(shares)) - self._price(a, masks) - _ERROR * errors
        return _Options(masks, gains - gains[0], errors)

    def _masks(self, a: int, now: Mask, harm: Floats) -> Mask:
        """Other conditions on this axis: one bound moved, gaps let in or not, or safer sets."""
        bins = self._bins
        exists, each = bins.exists[a], np.arange(bins.width)
        if bins.is_set[a]:
            places = np.where(each == bins.own[a], -np.inf, harm).argsort(kind="stable").argsort()
            return np.vstack([places <= each[:, None], now ^ (each == each[:, None])]) & exists
        inside = np.flatnonzero(now[:GAP])
        low, high = (inside[0], inside[-1]) if len(inside) else (0, bins.width)
        ends = np.flatnonzero(exists[:GAP])[:, None]
        masks = np.vstack([(each >= ends) & (each <= high), (each >= low) & (each <= ends), now])
        masks[:, GAP] = now[GAP]
        masks[-1, GAP] = not now[GAP]
        return masks & exists

    def _balanced(self, trial: Trial, options: dict[int, _Options], limit: float) -> _Changes:
        """The changes that seem best at an error a little under the limit, at it, and over it."""
        floor, picks, total = self._aim / 4, {}, np.zeros(len(_ERROR_PRICES))
        for a, (_, gains, errors) in options.items():
            rise = np.log((errors + floor) / (trial.error + floor))
            picks[a] = (gains - _ERROR_PRICES[:, None] * rise).argmax(axis=1)
            total += rise[picks[a]]
        expected = (trial.error + floor) * np.exp(total) - floor
        for share in 0.8, 1.0, 1.4:
            i = np.append(expected[:-1] <= share * limit, True).argmax()
            # Changes that each keep the guarantee may break it together, so the best go first.
            order = sorted(options, key=lambda a: -options[a].gains[picks[a][i]])
            yield [{a: options[a].masks[picks[a][i]]} for a in order]

    def _singles(self, options: dict[int, _Options], limit: float) -> _Changes:
        """The two best changes of one condition, for when conditions stand in for each other."""
        found = []
        for a, (masks, gains, errors) in options.items():
            i = np.where(errors <= limit, gains, -np.inf).argmax()
            found.append((-gains[i], a, {a: masks[i]}))
        return [[change] for *_, change in sorted(found)[:2]]

    def _worth(self, trial: Trial) -> float:
        return self._width(trial.box) - _ERROR * trial.error

    def _width(self, box: Box) -> float:
        """The logarithm of the coverage, less the price of the conditions."""
        bins, size, price = self._bins, 0.0, 0.0
        for a, mask in box.items():
            size += math.log(bins.shares[a] @ mask)
            price += self._price(a, mask) if bins.is_set[a] else _CONDITION
        return float(_coverage(np.count_nonzero(bins.real_in(box)), size) - price)

    def _price(self, a: int, masks: Mask) -> Any:
        kept, barred = masks.sum(axis=-1), (self._bins.exists[a] & ~masks).sum(axis=-1)
        listed = np.minimum(kept, barred) - 1 if self._bins.is_set[a] else 0
        return (barred > 0) * (_CONDITION + _LISTED_CATEGORY * listed)


def _coverage(real: Any, log_size: Any) -> Any:
    return (1 - _INDEPENDENT) * np.log(real + 1) + _INDEPENDENT * log_size


def _is_better(new: Trial, old: Trial) -> bool:
    """Whether more rows were mended than spoilt, by more than chance usually gives."""
    mended, spoilt = (old.wrong & ~new.wrong).sum(), (new.wrong & ~old.wrong).sum()
    return bool(mended - spoilt > math.sqrt(2 * spoilt))
