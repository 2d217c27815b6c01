"""Choosing few rules from many."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np

from fidex_core import Reference
from fidex_plugins.oas.dense.cover import greedy_cover, minimal_cover
from fidex_plugins.oas.search.space import Draft, Space

_MADE_UP_ROWS, _SWAP = 4000, 0.2
# A rule that no reference row needs must explain this many made-up rows that no other rule covers.
_LEAST_GAIN = 12


def fewest(space: Space, drafts: Sequence[Draft]) -> list[Draft]:
    """Few drafts that explain all the rows that these do. Ties go to purer, then shorter ones."""

    def cost(draft: Draft) -> tuple[int, int]:
        wrong = space.covered(draft.region) & ~space.of_class[draft.label]
        return wrong.bit_count(), len(space.constrained(draft.region))

    drafts = sorted(drafts, key=cost)
    return [drafts[i] for i in minimal_cover([space.explained(draft) for draft in drafts])]


def gap_fillers(
    reference: Reference, space: Space, chosen: Sequence[Draft], drafts: Sequence[Draft]
) -> list[Draft]:
    """The drafts that close the largest gaps which the `chosen` leave between the rows.

    The fewest rules for a small sample fit it so closely that many new rows meet none of them.
    """
    source, rng = reference.made_up, np.random.default_rng(reference.random_state)
    made_up = space.over(source.mixed(min(_MADE_UP_ROWS, source.most_rows), rng, swap=_SWAP)[0])
    covered = reduce(or_, (made_up.covered(draft.region) for draft in chosen), 0)
    explained = [made_up.explained(draft) for draft in drafts]
    return [drafts[i] for i in greedy_cover(explained, covered, _LEAST_GAIN)]
