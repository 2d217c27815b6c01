"""The smallest change that takes a row into a rule of another class, with the model agreeing."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core import Condition, Domain, Reference, Rule, Table

Values = NDArray[np.float64]

# How far into a condition to go, as a share of the reference rows that satisfy it.
_DEPTHS = np.array([0, 0.1, 0.25, 0.5, 0.75, 1])
_RULES_PER_BATCH = 128
# When no rule's own conditions are enough: how many rules, and real rows of each, to move towards.
_RULES_TO_APPROACH = 20
_ROWS_TO_APPROACH = 20
_TRIALS_PER_STEP = 32
_MOST_EASED_SINGLY = 12


class _Candidate(NamedTuple):
    rule: Rule
    unmet: list[Condition]


def contrast(
    reference: Reference, row: Table, rules: Sequence[Rule], fixed: Collection[str]
) -> tuple[Rule, Table] | None:
    """The rule with the fewest unmet conditions for which the model confirms a changed row.

    Ties go to the smaller change, then to the larger support. Only if no rule can be confirmed by
    changing the features of its unmet conditions do other features change too.
    """
    conditions = {condition for rule in rules for condition in rule.conditions}
    unmet = {c for c in conditions if not Rule([c], None).covers(row)[0]}
    candidates = [_Candidate(rule, [c for c in rule.conditions if c in unmet]) for rule in rules]
    candidates = [one for one in candidates if not any(c.feature in fixed for c in one.unmet)]
    candidates.sort(key=lambda one: (len(one.unmet), -(one.rule.support or 0)))
    search = _Search(reference, row, fixed)
    for _, group in groupby(candidates, key=lambda one: len(one.unmet)):
        if found := search.meet_conditions([one for one in group if one.unmet]):
            return found
    for candidate in candidates[:_RULES_TO_APPROACH]:
        if found := search.approach_real_rows(candidate.rule):
            return found
    return None


class _Search:
    def __init__(self, reference: Reference, row: Table, fixed: Collection[str]) -> None:
        self.reference = reference
        self.row = row
        self.start = row.values[0].astype(np.float64)
        self.fixed = [row.schema.position(name) for name in fixed]
        self._steps: dict[Condition, tuple[int, Values, list[float]]] = {}

    def meet_conditions(self, candidates: Sequence[_Candidate]) -> tuple[Rule, Table] | None:
        """Change only the features of unmet conditions, trying the smallest changes first."""
        trials = sorted(self._trials(candidates), key=lambda trial: trial[0])
        size = _RULES_PER_BATCH * len(_DEPTHS)
        for first in range(0, len(trials), size):
            batch = trials[first : first + size]
            values = np.tile(self.start, (len(batch), 1))
            for changed, (_, candidate, depth) in zip(values, batch, strict=True):
                for j, steps, _ in map(self._steps_into, candidate.unmet):
                    changed[j] = steps[depth]
            rules = [candidate.rule for _, candidate, _ in batch]
            wanted = self.reference.class_positions([rule.label for rule in rules])
            confirmed = self.reference.predict(self.row.with_values(values)) == wanted
            if confirmed.any():
                i = int(confirmed.argmax())
                return rules[i], self.row.with_values(self._eased(rules[i], values[i]))
        return None

    def _eased(self, rule: Rule, changed: Values) -> Values:
        """Slide changed numbers back towards the row's own, all together and then one by one."""
        conditions = {self.row.schema.position(c.feature): c for c in rule.conditions}
        ways = {}
        for j in np.flatnonzero((changed < self.start) | (changed > self.start)).tolist():
            known = self.reference.made_up.domain(j)
            if known.feature.kind != "category":
                values, _ = known.inside(conditions.get(j, Condition(known.feature.name)))
                ways[j] = values[abs(values / 2 - self.start[j] / 2).argsort(kind="stable")]
        for group in [list(ways), *([j] for j in ways if 1 < len(ways) <= _MOST_EASED_SINGLY)]:
            trials = np.tile(changed, (_TRIALS_PER_STEP, 1))
            for j in group:
                low, high = sorted([self.start[j], changed[j]])
                way = ways[j][(low < ways[j]) & (ways[j] < high)]
                places = np.linspace(0, len(way), _TRIALS_PER_STEP).astype(np.intp)
                trials[:, j] = np.append(way, changed[j])[places]
            if _differs(trials[0], changed).any():
                # The last trial is `changed` itself, so one is always confirmed.
                changed = trials[self._confirmed(rule, trials).argmax()]
        return changed

    def _trials(self, candidates: Sequence[_Candidate]) -> Iterator[tuple[float, _Candidate, int]]:
        """(size of the change, candidate, depth) for each way of meeting each candidate."""
        for candidate in candidates:
            sizes = [self._steps_into(condition)[2] for condition in candidate.unmet]
            if all(sizes):
                for depth, parts in enumerate(zip(*sizes, strict=True)):
                    yield sum(parts), candidate, depth

    def _steps_into(self, condition: Condition) -> tuple[int, Values, list[float]]:
        """The feature's position, a value for each depth, and how far away each value is."""
        if condition not in self._steps:
            j = self.row.schema.position(condition.feature)
            known = self.reference.made_up.domain(j)
            steps = _steps(known, condition, self.start[j])
            self._steps[condition] = j, steps, [known.distance(self.start[j], s) for s in steps]
        return self._steps[condition]

    def approach_real_rows(self, rule: Rule) -> tuple[Rule, Table] | None:
        """Copy a real row of the rule, but for the fixed features, then undo what is not needed."""
        reference = self.reference
        wanted = reference.class_positions([rule.label])[0]
        real = reference.rows.values[rule.covers(reference.rows) & (reference.labels == wanted)]
        nearest = _differs(real, self.start).sum(axis=1).argsort(kind="stable")[:_ROWS_TO_APPROACH]
        values = real[nearest].astype(np.float64)
        values[:, self.fixed] = self.start[self.fixed]
        confirmed = self._confirmed(rule, values)
        if not confirmed.any():
            return None
        changed = self._undone(rule, values[confirmed.argmax()])
        return rule, self.row.with_values(self._eased(rule, changed))

    def _undone(self, rule: Rule, changed: Values) -> Values:
        """Put features back, in ever smaller groups, for as long as rule and model both hold."""
        parts = 2
        while True:
            differing = np.flatnonzero(_differs(changed, self.start))
            groups = np.array_split(differing, min(parts, len(differing)))
            values = np.tile(changed, (len(groups), 1))
            for trial, group in zip(values, groups, strict=True):
                trial[group] = self.start[group]
            confirmed = self._confirmed(rule, values)
            if confirmed.any():
                changed, parts = values[confirmed.argmax()], max(2, parts - 1)
            elif parts >= min(len(differing), _TRIALS_PER_STEP):
                return changed
            else:
                parts *= 2

    def _confirmed(self, rule: Rule, values: Values) -> NDArray[np.bool_]:
        table = self.row.with_values(values)
        wanted = self.reference.class_positions([rule.label])[0]
        return rule.covers(table) & (self.reference.predict(table) == wanted)


def _differs(values: NDArray[Any], row: Values) -> NDArray[np.bool_]:
    return (values != row) & ~(np.isnan(values) & np.isnan(row))


def _steps(known: Domain, condition: Condition, start: float) -> Values:
    """One value inside the condition for each depth, the nearest or commonest first."""
    values, shares = known.inside(condition)
    if not len(values):
        return values
    if known.feature.kind == "category":
        return np.resize(values[(-shares).argsort(kind="stable")], len(_DEPTHS))
    # A missing value has no near side, so start from the median.
    depths = np.roll(_DEPTHS, len(_DEPTHS) // 2) if math.isnan(start) else _DEPTHS
    if start > condition.high:
        values, shares = values[::-1], shares[::-1]
    return values[np.minimum(shares.cumsum().searchsorted(depths), len(values) - 1)]
