"""The ordered-attribute search: all the most general rules that turn one unit on."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from fidex_plugins.oas.dense.bins import Region
from fidex_plugins.oas.search.budget import Budget


class _Option(NamedTuple):
    """The condition "a bin with at least this weight"."""

    mask: int
    gain: float  # over the group's least weight
    step: float  # over the next looser option


def confirm_rules(groups: Sequence[Sequence[float]], bias: float, budget: Budget) -> list[Region]:
    """The maximal regions on which `bias` plus one weight from each group is always above zero.

    A group holds one weight for each of its bins; an on/off input is a group of two. Disconfirm
    rules are the confirm rules of the negated weights and bias.
    """
    budget.spend(sum(map(len, groups)))
    free = tuple((1 << len(weights)) - 1 for weights in groups)
    need = -(bias + sum(map(min, groups)))
    if need < 0:
        return [free]
    offers = [(j, options) for j, options in enumerate(map(_options, groups)) if options]
    offers.sort(key=lambda offer: -offer[1][-1].gain)
    within_reach = list(accumulate(options[-1].gain for _, options in reversed(offers)))[::-1]

    found: list[Region] = []
    stack = [(0, 0.0, float("inf"), free)]
    while stack:
        start, total, least_step, region = stack.pop()
        for place in range(start, len(offers)):
            if total + within_reach[place] <= need:
                break
            j, options = offers[place]
            for mask, gain, step in options:
                # Copying a region of many groups costs more than one node.
                budget.spend(1 + len(region) // 64)
                narrowed = (*region[:j], mask, *region[j + 1 :])
                if total + gain <= need:
                    stack.append((place + 1, total + gain, min(least_step, step), narrowed))
                    continue
                if total + gain - least_step <= need:
                    found.append(narrowed)
                    budget.hold(len(found))
                break
    return found


def _options(weights: Sequence[float]) -> list[_Option]:
    """From the loosest to the tightest."""
    levels = sorted(set(weights))
    masks = dict.fromkeys(levels, 0)
    for position, weight in enumerate(weights):
        masks[weight] |= 1 << position
    at_least = list(accumulate(masks[level] for level in reversed(levels)))[::-1]
    return [
        _Option(at_least[k], levels[k] - levels[0], levels[k] - levels[k - 1])
        for k in range(1, len(levels))
    ]
