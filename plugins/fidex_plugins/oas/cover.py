"""Choosing few rules from many, by greedy covers of sets of rows."""

import heapq
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from operator import or_

import numpy as np

from fidex_core import Reference
from fidex_plugins.oas.space import BinSpace, Draft

_MADE_UP_ROWS, _SWAP = 4000, 0.2
# A rule that no reference row needs must explain this many made-up rows that no other rule covers.
_LEAST_GAIN = 12


def greedy_cover(sets: Sequence[int], covered: int = 0, least: int = 1) -> list[int]:
    """Take the first set that adds most rows to `covered`, until none adds `least`."""
    queue, taken = sorted((-rows.bit_count(), i) for i, rows in enumerate(sets)), []
    while queue:
        promised, i = heapq.heappop(queue)
        gain = (sets[i] & ~covered).bit_count()
        if least <= gain == -promised:
            taken.append(i)
            covered |= sets[i]
        elif gain >= least:
            heapq.heappush(queue, (-gain, i))
    return taken


def minimal_cover(sets: Sequence[int]) -> list[int]:
    """A greedy cover, less the sets that later ones made needless."""
    taken, after = greedy_cover(sets), 0
    earlier = accumulate((sets[i] for i in taken), or_, initial=0)
    for i, before in reversed(list(zip(taken, earlier, strict=False))):
        if sets[i] & ~(before | after):
            after |= sets[i]
        else:
            taken.remove(i)
    return taken


def fewest(space: BinSpace, drafts: Sequence[Draft]) -> list[Draft]:
    """Few drafts that explain all the rows that these do. Ties go to purer, then shorter ones."""
    drafts = sorted(
        drafts, key=lambda d: (space.contradicting(d).bit_count(), len(space.constrained(d.region)))
    )
    return [drafts[i] for i in minimal_cover([space.explained([draft]) for draft in drafts])]


def gap_fillers(
    reference: Reference, space: BinSpace, chosen: Sequence[Draft], drafts: Sequence[Draft]
) -> list[Draft]:
    """The drafts that close the largest gaps which the `chosen` leave between the rows.

    The fewest rules for a small sample fit it so closely that many new rows meet none of them.
    """
    source, rng = reference.made_up, np.random.default_rng(reference.random_state)
    made_up = space.over(source.mixed(min(_MADE_UP_ROWS, source.most_rows), rng, swap=_SWAP)[0])
    covered = reduce(or_, (made_up.covered(draft.region) for draft in chosen), 0)
    explained = [made_up.explained([draft]) for draft in drafts]
    return [drafts[i] for i in greedy_cover(explained, covered, _LEAST_GAIN)]
