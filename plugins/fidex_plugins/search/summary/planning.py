"""Growing a list to its size, and choosing that size on rows set aside."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fidex_core import Reference
from fidex_plugins.search.kernels.boxes import Array
from fidex_plugins.search.summary.lists import RuleList
from fidex_plugins.search.summary.rows import Rows
from fidex_plugins.search.summary.search import Budget, ListSearch

_MOVES = 120
# Growth ends when so many steps in a row have not helped.
_PATIENCE = 6
# The longest list that is tried unasked: so many rules a class, within these limits.
_RULES_A_CLASS, _PAGE, _MOST_UNASKED = 3, 20, 60
# Further rules must mend this share of what the default alone gets wrong.
_HELP = 0.02
_ASIDE_ONE_IN = 4


class Plan(NamedTuple):
    classes: Sequence[int]
    defaults: Sequence[int]
    max_conditions: int | None
    max_length: int
    min_covering: int

    def budget(self, size: int) -> Budget:
        usual = max(3 * size, 4 * size - 10, self.max_length)
        return Budget(size, self.max_conditions or usual)

    def search(self, rows: Rows, rng: np.random.Generator) -> ListSearch:
        return ListSearch(
            rows, self.classes, self.defaults, self.max_length, self.min_covering, rng
        )


def best_list(
    reference: Reference, rows: Rows, size: int, plan: Plan, rng: np.random.Generator
) -> RuleList:
    search = plan.search(rows, rng)
    *_, rules = _growing(search, size, plan)
    return _finished(reference, search, rules, plan.budget(size))


def list_of_best_size(
    reference: Reference, rows: Rows, origins: Array, plan: Plan, rng: np.random.Generator
) -> tuple[RuleList, str]:
    """The list, and a sentence on its size. A made-up row is set aside with its real one."""
    # Every fourth row of each class, so that a rare class is on both sides.
    order = np.lexsort((rng.random(len(reference.rows)), reference.labels))
    is_aside = (order.argsort() % _ASIDE_ONE_IN == _ASIDE_ONE_IN - 1)[origins]
    judge = plan.search(rows.only(is_aside if is_aside.any() else ~is_aside), rng)
    most = min(max(_RULES_A_CLASS * len(plan.classes), _PAGE), _MOST_UNASKED)
    path = list(_growing(plan.search(rows.only(~is_aside), rng), most, plan))
    scores = np.array([judge.right(rules.on(judge.rows)) for rules in path])
    size = max(int(np.argmax(scores >= scores.max() - _HELP * judge.baseline_errors)), 1)

    search = plan.search(rows, rng)
    start = path[min(size, len(path) - 1)].on(rows)
    found = _finished(reference, search, start, plan.budget(size))
    if size < most * 0.85:
        return found, "The list ends where more rules stopped helping, on rows set aside."
    return found, (
        "The size was chosen on rows set aside, where more rules were still helping: "
        "for a longer list, raise max_rules."
    )


def _growing(search: ListSearch, size: int, plan: Plan) -> Iterator[RuleList]:
    """A list for each budget from no rules up, until `size` or until more stops helping."""
    rules, idle = search.empty(), 0
    yield rules
    for step in range(1, size + 1):
        longer = search.grown(rules, plan.budget(step))
        rules, idle = longer, idle + 1 if longer is rules else 0
        yield rules
        if idle == _PATIENCE:
            return


def _finished(
    reference: Reference, search: ListSearch, rules: RuleList, budget: Budget
) -> RuleList:
    with reference.progress(_MOVES, "Summarizing") as advance:
        for better in search.improving(rules, budget, _MOVES):
            rules = better
            advance(1)
    return search.polished(rules, budget)
