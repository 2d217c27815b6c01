"""The features that pushed the model to its answer for each row, found by asking the model."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.table import Table
from fidex_core.model.predictor import HyperplaneSource
from fidex_core.model.reference import Reference
from fidex_core.model.scoring import BoundPrinter
from fidex_core.rules.condition import Condition

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
Index = NDArray[np.intp]

_MOST_STRATA, _FEWEST_STRATA, _TRIALS_A_ROW = 24, 4, 2400
_CELLS_AT_ONCE = 1 << 23
_BACKGROUNDS = 16
# A weaker push, as a share of the row's strongest either way, may have any sign.
_NOISE = 0.02
_MOST_OVERLAP = 0.3


class _Strata(NamedTuple):
    """Reference rows that stand for the values of one choice, in order, with their shares."""

    donors: Index
    weights: Floats


class _Push(NamedTuple):
    effect: float
    choice: int
    kept: NDArray[np.bool_]  # the strata with which the answer is about as sure as it is now


def reasons(reference: Reference, rows: Table, top: int) -> pd.DataFrame:
    import pandas as pd

    reference.need_live_model("A reason")
    reference, rows = reference.widened(rows)
    asker, records, places = _Asker(reference, rows), [], []
    found = asker.pushes(np.arange(len(rows)), asker.removed)
    # Where several causes each suffice, taking one away changes nothing. Each is then put in.
    found |= asker.pushes(np.setdiff1d(np.arange(len(rows)), list(found)), asker.inserted)
    for i in sorted(found):
        label = reference.basis.class_name(reference.classes[asker.labels[i]])
        for rank, push in enumerate(islice(asker.apart(found[i]), top), 1):
            records.append((rank, *asker.worded(i, push), push.effect, label))
            places.append(i)
    index = pd.RangeIndex(len(rows)) if rows.index is None else rows.index
    columns = ["rank", "feature", "value", "condition", "effect", "label"]
    frame = pd.DataFrame(records, index[places], columns, dtype=object)
    return frame.astype({"rank": int, "effect": float})


class _Asker:
    def __init__(self, reference: Reference, rows: Table) -> None:
        self.reference, self.rows, self.source = reference, rows, reference.made_up
        self.labels, self.scores = reference.ask(rows)
        self.present = [self.source.present(rows.take([i])) for i in range(len(rows))]
        usual = max(1, int(np.mean(list(map(len, self.present)))))
        self._count = min(max(_TRIALS_A_ROW // usual, _FEWEST_STRATA), _MOST_STRATA)
        self._width = len(rows.schema) if self.source.parts is None else 1
        self._strata: dict[int, _Strata] = {}
        known = reference.scores
        self._floor = 0.0 if known is None else float(known[known > 0].min(initial=1e-2)) / 2
        self._printer = reference.cached(BoundPrinter, lambda: BoundPrinter(reference.rows))

    def strata(self, choice: int) -> _Strata:
        if choice not in self._strata:
            self._strata[choice] = _Strata(*self.source.typical(choice, self._count))
        return self._strata[choice]

    def pushes(self, places: Index, measure: Any) -> dict[int, list[_Push]]:
        """For each row that has any, its pushes towards its answer, strongest first."""
        found = {}
        for batch in self._batches(places, _BACKGROUNDS if measure == self.inserted else None):
            pairs = [(i, choice) for i in batch for choice in self.present[i].tolist()]
            of_row: dict[int, list[_Push]] = {i: [] for i in batch}
            for (i, _), push in zip(pairs, measure(pairs) if pairs else (), strict=True):
                of_row[i].append(push)
            for i, pushes in of_row.items():
                least = max(_NOISE * max((abs(p.effect) for p in pushes), default=0), 1e-6)
                if kept := [push for push in pushes if push.effect > least]:
                    found[i] = sorted(kept, key=lambda push: -push.effect)
        return found

    def apart(self, pushes: list[_Push]) -> Iterator[_Push]:
        """These pushes, less any region that lies largely on a stronger one."""
        windows: list[Any] = []
        for push in pushes:
            window = self.source.parts and self.source.parts.window(push.choice)
            if not window or all(_overlap(window, other) < _MOST_OVERLAP for other in windows):
                windows.append(window)
                yield push

    def _batches(self, places: Index, trials: int | None) -> Iterator[list[int]]:
        room = min(self.source.most_rows, _CELLS_AT_ONCE // self._width)
        batch, size = [], 0
        for i in places.tolist():
            batch.append(i)
            size += len(self.present[i]) * (trials or self._count)
            if size >= room or i == places[-1]:
                yield batch
                batch, size = [], 0

    def removed(self, pairs: list[tuple[int, int]]) -> Iterator[_Push]:
        """How much less sure the answer is, on average, with the values of other rows."""
        strata = [self.strata(choice) for _, choice in pairs]
        sizes = np.array([len(each.donors) for each in strata])
        owners, choices = np.repeat(pairs, sizes, axis=0).T
        donors = np.concatenate([each.donors for each in strata])
        wanted = self.labels[owners]
        answers = self._ask(self.rows, owners, self.reference.rows, donors, choices)
        own = self.labels[owners], None if self.scores is None else self.scores[owners]
        drops = self._sureness(*own, wanted) - self._sureness(*answers, wanted)
        for (_, choice), each, (share, odds) in zip(
            pairs, strata, np.split(drops, sizes.cumsum()[:-1], axis=1), strict=True
        ):
            effect = float(odds @ each.weights)
            effect = effect if share @ each.weights > 0 else min(effect, 0.0)
            yield _Push(effect, choice, odds < effect)

    def inserted(self, pairs: list[tuple[int, int]]) -> Iterator[_Push]:
        """How much more likely the row's answer is for other rows, once they get its value."""
        reference = self.reference
        rng = np.random.default_rng(reference.random_state)
        owners, choices = np.repeat(pairs, _BACKGROUNDS, axis=0).T
        wanted, others = self.labels[owners], np.zeros_like(owners)
        for label in np.unique(wanted):
            pool = np.flatnonzero(reference.labels != label)
            picked = rng.choice(pool if len(pool) else len(reference.rows), _BACKGROUNDS)
            others[wanted == label] = np.resize(picked, np.count_nonzero(wanted == label))
        before = None if reference.scores is None else reference.scores[others]
        after = self._ask(reference.rows, others, self.rows, owners, choices)
        gains = self._sureness(*after, wanted)
        gains -= self._sureness(reference.labels[others], before, wanted)
        means = gains[1].reshape(-1, _BACKGROUNDS).mean(axis=1)
        # A push against the answer in the row itself rules a feature out.
        for mean, own in zip(means.tolist(), self.removed(pairs), strict=True):
            yield _Push(mean if own.effect > -1e-9 else 0.0, own.choice, own.kept & False)

    def _ask(
        self, rows: Table, places: Index, donors: Table, picked: Index, choices: Index
    ) -> tuple[Index, Floats | None]:
        step = max(1, min(self.source.most_rows, 2 * _CELLS_AT_ONCE // self._width))
        rows, donors = rows.model_input, donors.model_input
        answers = []
        for part in (slice(start, start + step) for start in range(0, len(places), step)):
            pair = rows.take(places[part]), donors.take(picked[part])
            answers.append(
                self.reference.ask(self.source.changed(*pair, choices[part, None].tolist()))
            )
        labels, scores = zip(*answers, strict=True)
        return np.concatenate(labels), None if scores[0] is None else np.concatenate(scores)

    def _sureness(self, labels: Index, scores: Floats | None, wanted: Index) -> Floats:
        """The probability of each wanted class and its log odds, or twice whether it was given."""
        if scores is None:
            return np.tile(labels == wanted, (2, 1)).astype(np.float64)
        is_wanted = np.arange(scores.shape[1]) == wanted[:, None]
        own, rest = scores[is_wanted], np.where(is_wanted, 0, scores).sum(axis=1)
        logs = np.log(
            np.maximum([own, rest], 0) + self._floor * (np.minimum(own, rest) <= 0) + 1e-300
        )
        return np.array([np.where(own < 0.5, own - 1, -rest), logs[0] - logs[1]])

    def worded(self, i: int, push: _Push) -> tuple[str, Any, str]:
        """The choice's name, the row's value, and a condition that the row meets."""
        source, row = self.source, self.rows.values_at([i])[0]
        members, name = source.choices[push.choice], source.names[push.choice]
        names = self.rows.schema.names
        if members in source.dummies:
            on = [
                j
                for j, value in zip(members, source.switches(members)[1], strict=True)
                if row[j] == value
            ]
            text = " AND ".join(f"{names[j]} = {self.rows.cell(i, j)}" for j in on or members)
            return name, names[on[0]].removeprefix(name).lstrip("_=:. ") if on else None, text
        if source.parts is not None and len(members) > 1:
            away = row[list(members)] - np.median(self.reference.rows.columns(members), axis=0)
            j = self.reference._telling(members, away, int(self.labels[i]))
        else:
            j = max(members, key=lambda j: source.domain(j).rarity(float(row[j])))
        condition = self._printer.shorten(self._condition(j, float(row[j]), push), row)
        return name, self.rows.cell(i, j), str(condition)

    def _condition(self, j: int, value: float, push: _Push) -> Condition:
        feature, real = self.rows.schema.features[j], self.reference.rows
        if math.isnan(value):
            return Condition.is_missing(feature.name)
        if feature.kind == "category":
            return Condition(feature.name, categories=[feature.categories[int(value)]])
        if feature.statement:
            return Condition(feature.name, *((0.5, math.inf) if value else (-math.inf, 0.5)))
        tried = real.values_at(self.strata(push.choice).donors, [j])[:, 0].astype(np.float64)
        kept = push.kept
        if len(self.source.choices[push.choice]) > 1:  # a region, told by one of its features
            edge = self._bound(j, *sorted([value, float(np.median(real.columns([j])))]))
            return Condition(
                feature.name, *((edge, math.inf) if value > edge else (-math.inf, edge))
            )
        if not kept.any():
            middle = np.nanmedian(tried) if np.isfinite(tried).any() else value
            kept = tried >= value if value > middle else tried <= value
        below = tried[~kept & (tried < value)].max(initial=-math.inf)
        above = tried[~kept & (tried > value)].min(initial=math.inf)
        inside = np.append(tried[kept & (below < tried) & (tried < above)], value)
        low, high = self._bound(j, below, inside.min()), self._bound(j, inside.max(), above)
        return Condition(feature.name, low, high)

    def _bound(self, j: int, low: float, high: float) -> float:
        """A bound from `low` up to `high`: the middle one of the model's cuts, if it has any."""
        if math.isinf(low) or math.isinf(high):
            return low if math.isinf(low) else high
        source: Any = HyperplaneSource
        if (
            self.reference.predictor.capability(source)
            and (found := self.reference.hyperplanes()).own
        ):
            cuts = found.cuts[j][slice(*found.cuts[j].searchsorted([low, high]))]
            if len(cuts):
                return float(cuts[len(cuts) // 2])
        return min(low / 2 + high / 2, math.nextafter(high, low))


def _overlap(one: tuple[int, ...], other: tuple[int, ...]) -> float:
    """The share of the smaller of two windows that both have."""
    ends = np.minimum(np.add(one[:2], one[2:]), np.add(other[:2], other[2:]))
    shared = (ends - np.maximum(one[:2], other[:2])).clip(0).prod()
    return float(shared / min(math.prod(one[2:]), math.prod(other[2:])))
