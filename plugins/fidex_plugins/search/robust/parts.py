"""One robust rule for an image's regions, a text's words or a wide sparse row's cells."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fidex_core import Condition, Rule, Table
from fidex_plugins.search.robust.anchors import Anchors, log_odds
from fidex_plugins.search.robust.bins import Mask
from fidex_plugins.search.robust.evidence import AIM, Evidence, cut_short, rounded_down
from fidex_plugins.search.robust.queries import OutOfCalls, Steps, input_keys
from fidex_plugins.search.robust.request import Request
from fidex_plugins.search.robust.wording import described, real_sample, tightened

# The size of the test, as the wrong inputs that it would hold at `min_precision`.
_TEST_ERRORS = 30
_MORE_CONDITIONS, _MOST_WORDS, _NEARLY = 3, 12, 1.25
# A word is tried on so many wrong inputs, and so many of their words are tried.
_HOSTS, _MARKS = 16, 20
# Conditions can single out fewer images than this that all get the label by chance.
_FEWEST_DONORS = 30
# Added conditions must halve a rule's errors, or take away this share of all inputs from them.
_CLEAR_GAIN = 0.1


class _Trial(NamedTuple):
    """Reference inputs that were moved into a rule, and which of them get its label."""

    conditions: Sequence[Condition]
    inputs: Table
    is_right: Mask

    @property
    def error(self) -> float:
        return 1 - float(self.is_right.mean()) if len(self.is_right) else 1.0


class PartSearch:
    """Finds the parts that hold the answer, states them as conditions, and tests those."""

    def __init__(self, request: Request) -> None:
        source = request.reference.made_up
        assert source.parts is not None and request.max_calls is not None
        self._request, self._source, self._parts = request, source, source.parts
        self._calls, slack = request.max_calls, 1 - request.min_precision
        self._test_size = min(
            round(_TEST_ERRORS / min(slack, 0.1)), self._calls // 5, source.most_rows
        )
        self._size, self._aim = max(self._test_size // 3, 1), AIM * slack
        self._rng = np.random.default_rng([request.reference.random_state, 1])
        self._features: dict[int, list[int]] = {}
        for j in request.features:
            self._features.setdefault(int(source.choice_of[j]), []).append(j)
        self._notes: list[str] = []

    def run(self) -> Steps[Evidence]:
        request, queries = self._request, self._request.queries
        queries.left = self._calls - 1 - self._test_size
        conditions = request.guarantee.start if request.guarantee else ()
        if not request.guarantee or (yield from self._trial(conditions)).error > self._aim:
            found = yield from self._anchored()
            # A region brings all its pixels, but a word may owe its effect to those around it.
            if request.row.is_sparse:
                found = yield from self._grown(found)
            real = real_sample(request.reference, request.label)
            precision = request.guarantee.fidelity if request.guarantee else request.min_precision
            conditions = self._admitted(self._tightened(found, real, precision), conditions)
            conditions = yield from self._narrowed(conditions)
        queries.left += self._test_size
        test = yield from self._trial(conditions, self._test_size)
        if test.error > self._aim:
            with suppress(OutOfCalls):
                yield from self._note_own_parts(conditions)
        return Evidence(conditions, ~test.is_right, self._distinct(test), notes=self._notes)

    def _anchored(self) -> Steps[list[Condition]]:
        """One condition for each of the parts that hold the row's own answer."""
        request, queries = self._request, self._request.queries
        anchors = Anchors(request, self._size, self._aim / 2)
        present = self._parts.present(request.row.model_input).tolist()
        reserve = min(self._calls // (2 if request.row.is_sparse else 16), queries.left)
        queries.left -= reserve
        try:
            yield from anchors.find([part for part in present if part in self._features])
        except OutOfCalls:
            self._notes = [cut_short(self._calls)]
        queries.left += reserve
        count, found = min(self._size, int(queries.left) // max(len(anchors.best), 1)), []
        for part in anchors.best:
            made, is_right = yield from anchors.freed(part, count)
            seen = made if request.row.raw is None else made.represented(self._parts)
            found.append(described(request, self._features[part], (seen, is_right)))
        return found

    def _grown(self, anchored: Sequence[Condition]) -> Steps[list[Condition]]:
        """Those of them that leave rows to cover, and more, until they hold in other inputs."""
        request, most = self._request, min(self._request.max_conditions, _MOST_WORDS)
        conditions, tried = self._extended([], anchored, most), []
        with suppress(OutOfCalls):
            while True:
                tried.append(trial := (yield from self._trial(conditions)))
                if trial.error <= self._aim or len(conditions) >= most or not len(trial.inputs):
                    break
                parts = yield from self._mending(trial)
                more = (described(request, self._features[part], trial[1:]) for part in parts)
                # A rule that is long already grows faster.
                conditions = self._extended(
                    conditions, more, min(len(conditions) * 5 // 4 + 1, most)
                )
                if len(conditions) == len(trial.conditions):
                    break
        least = min((trial.error for trial in tried), default=0)
        # A rule that misses anyway keeps only the conditions that do much.
        limit = self._aim if least <= self._aim else least * _NEARLY
        return next((list(t.conditions) for t in tried if t.error <= limit), conditions)

    def _mending(self, trial: _Trial) -> Steps[list[int]]:
        """The parts that help the wrong inputs when they are as in the row, the best first.

        They are the row's own, and those that it lacks and that mark the wrong inputs out.
        """
        request, row, real = self._request, self._request.row, self._request.reference.rows
        wrong = trial.inputs.take(np.flatnonzero(~trial.is_right)[:_HOSTS])
        own = set(self._parts.present(row.model_input).tolist())
        found = np.bincount(wrong.sparse.indices, minlength=len(real.schema))
        usual = np.bincount(real.sparse.indices, minlength=len(found)) / len(real)
        marks = self._source.choice_of[np.argsort(usual - found / len(wrong))[:_MARKS]].tolist()
        parts = sorted(({*own, *marks} & self._features.keys()) - {*self._cited(trial.conditions)})
        count = int(np.clip(request.queries.left / 4 / (len(parts) + 1), 1, len(wrong)))
        sets = [taken for taken in [[], *([part] for part in parts)] for _ in range(count)]
        hosts = wrong.take(np.arange(len(sets)) % count)
        made = self._source.changed(hosts, row.take([0] * len(sets)), sets)
        labels, scores = yield from request.queries.ask_once(made)
        odds = log_odds(scores, request.label) + (labels == request.label)
        before, *after = odds.reshape(-1, count).mean(axis=1)
        return [parts[k] for k in np.argsort(after)[::-1] if after[k] > before]

    def _extended(
        self, old: list[Condition], more: Iterable[Condition], most: int
    ) -> list[Condition]:
        """Up to `most` conditions: the `old`, and the first of `more` that keep any covering."""
        own, found = self._request.guarantee, list(old)
        for condition in more:
            if not own or own.is_right[own.covered([*found, condition])].sum() >= own.covering:
                found.append(condition)
            if len(found) == most:
                break
        return found

    def _narrowed(self, conditions: Sequence[Condition]) -> Steps[Sequence[Condition]]:
        """A rule covers more than the row's own parts. Add to it, where that clearly helps."""
        with suppress(OutOfCalls):
            trial = yield from self._trial(conditions)
            if trial.error > self._aim and len(trial.inputs):
                more = self._tightened(conditions, trial[1:], 1 - self._aim)
                other = yield from self._trial(self._admitted(more, conditions))
                if other.error <= max(trial.error / 2, trial.error - _CLEAR_GAIN):
                    return other.conditions
        return conditions

    def _tightened(
        self, conditions: Sequence[Condition], sample: tuple[Table, Mask], precision: float
    ) -> list[Condition]:
        """Any word may narrow a rule. An image's rule gets no new region."""
        request, cited = self._request, self._cited(conditions)
        most = min(request.max_conditions, len(conditions) + _MORE_CONDITIONS)
        if request.row.is_sparse:
            return tightened(request, conditions, request.features, sample, precision, most)
        features = [j for part in cited for j in self._features[part]]
        found = tightened(request, conditions, features, sample, precision, most)
        return sorted(found, key=lambda c: cited.index(self._cited([c])[0]))

    def _admitted(self, new: Sequence[Condition], old: Sequence[Condition]) -> Sequence[Condition]:
        return self._request.guarantee.nearest(new, old) if self._request.guarantee else new

    def _trial(self, conditions: Sequence[Condition], count: int = 0) -> Steps[_Trial]:
        request, real = self._request, self._request.reference.rows
        starts = real.take(self._rng.integers(len(real), size=count or self._size))
        seed = int(self._rng.integers(2**63))
        made = self._source.moved_into([conditions], starts, seed, request.row)
        made = made.take(Rule(conditions, None).covers(made))  # regions may spoil each other
        labels, _ = yield from request.queries.ask_once(made.model_input)
        return _Trial(conditions, made, labels == request.label)

    def _distinct(self, test: _Trial) -> int:
        """A region that few images can give is the same few again, whatever lies around it."""
        counts = [len(set(input_keys(test.inputs.model_input)))]
        for part in (p for p in self._cited(test.conditions) if len(self._source.choices[p]) > 1):
            own = [c for c in test.conditions if self._cited([c]) == [part]]
            donors = int(Rule(own, None).covers(self._request.reference.rows).sum())
            counts += [max(donors, 1)] * (donors < _FEWEST_DONORS)
        return min(counts)

    def _note_own_parts(self, conditions: Sequence[Condition]) -> Steps[None]:
        """Where the conditions fall short, the parts that they point at may still be the reason."""
        request, real, cited = self._request, self._request.reference.rows, self._cited(conditions)
        if not cited or self._parts.sizes[cited].max() >= 1:
            return
        rows = request.row.model_input.take([0] * self._size)
        donors = real.model_input.take(self._rng.integers(len(real), size=self._size))
        made = self._parts.kept(rows, donors, [cited] * self._size, self._rng)
        made = made.take(list({key: i for i, key in enumerate(input_keys(made))}.values()))
        labels, _ = yield from request.queries.ask_once(made)
        share = rounded_down((labels == request.label).mean())
        self._notes.append(
            f"This input's own answer stays in {share} of {len(made):,} {self._parts.manner}."
        )

    def _cited(self, conditions: Sequence[Condition]) -> list[int]:
        places = (self._request.row.schema.position(c.feature) for c in conditions)
        return list(dict.fromkeys(int(self._source.choice_of[j]) for j in places))
