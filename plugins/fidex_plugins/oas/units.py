"""The ordered-attribute search: all the most general rules that turn one unit on.

The paper's search writes a rule as one integer, with a bit for each bin that it shuts out. The
bins of all groups are numbered in a row, so the conjunction of two rules is their union.
"""

from collections.abc import Sequence
from itertools import accumulate, count, pairwise

from fidex_plugins.oas.space import Budget


def confirm_rules(groups: Sequence[Sequence[float]], bias: float, budget: Budget) -> list[int]:
    """The most general rules under which `bias` plus one weight from each group is above zero.

    A group holds one weight for each of its bins; an on/off input is a group of two. Disconfirm
    rules are the confirm rules of the negated weights and bias.
    """
    budget.spend(sum(map(len, groups)))
    need = -(bias + sum(map(min, groups)))
    if need < 0:
        return [0]
    offers = list(filter(None, map(_options, groups, accumulate(map(len, groups), initial=0))))
    offers.sort(key=lambda options: -options[-1][1])
    within_reach = list(accumulate(options[-1][1] for options in reversed(offers)))[::-1]

    found, stack = list[int](), [(0, 0.0, float("inf"), 0)]
    while stack:
        start, total, least_step, rule = stack.pop()
        for place in range(start, len(offers)):
            if total + within_reach[place] <= need:
                break
            for shut, gain, step in offers[place]:
                budget.spend(1 + len(groups) // 64)
                if total + gain <= need:
                    stack.append((place + 1, total + gain, min(least_step, step), rule | shut))
                    continue
                if total + gain - least_step <= need:
                    found.append(rule | shut)
                    budget.hold(len(found))
                break
    return found


def _options(weights: Sequence[float], first_bit: int) -> list[tuple[int, float, float]]:
    """The conditions "a bin with at least this weight", from the loosest to the tightest.

    Each is its bits, its gain over the least weight, and its step over the next looser condition.
    """
    found, shut, rising = [], 0, sorted(zip(weights, count(first_bit)))
    for (lower, bit), (weight, _) in pairwise(rising):
        shut |= 1 << bit
        if weight > lower:
            found.append((shut, weight - rising[0][0], weight - lower))
    return found
