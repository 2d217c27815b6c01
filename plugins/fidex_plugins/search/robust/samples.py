"""The made-up rows that a rule is tested on, and that its search learns from."""

from collections.abc import Sequence

import numpy as np

from fidex_core import Condition, Rule, Table
from fidex_plugins.search.robust.bins import Floats, Index
from fidex_plugins.search.robust.request import FEWEST_IMAGES, Request

_TRIES = 8


def moved_rows(
    request: Request, conditions: Sequence[Condition], count: int
) -> tuple[Table, Index]:
    """Up to `count` rows that the rule covers, and the reference row that each began as."""
    real, source, rng = request.reference.rows, request.reference.made_up, request.rng
    found, origins = list[Table](), list[int]()
    while len(origins) < count and len(found) < _TRIES:  # regions often spoil each other
        drawn, seed = rng.integers(len(real), size=count), int(rng.integers(2**63))
        made = source.moved_into([conditions], real.take(drawn), seed, request.row)
        inside = np.flatnonzero(Rule(conditions, None).covers(made))[: count - len(origins)]
        found.append(made.take(inside))
        origins += drawn[inside].tolist()
    if len(found) > 1:
        found = [real.conform(Table.joined(*(each.model_input for each in found)))]
    return found[0], np.array(origins, dtype=np.intp)


def varied_rows(
    request: Request, conditions: Sequence[Condition], made: Table, count: int, is_lost: bool
) -> Table:
    """`made` rows with choices drawn anew one by one, which tells apart those that move together.

    Most break a condition or two, to show what those are worth. Where few rows get the label, or
    few have the explained row's words, they first take some choices from that row.
    """
    real, source, rng = request.reference.rows, request.reference.made_up, request.rng
    if not count:
        return made.take([])
    rows, present = made.take(np.arange(count) % len(made)), source.present(request.row)
    overlap = 1 if source.parts is None else max(source.parts.sizes[present].sum(), 1)

    def swapped(rows: Table, donors: Table, choices: Index, chances: Floats) -> Table:
        taken = np.zeros((count, len(source.choices)), dtype=bool)
        taken[:, choices] = rng.random((count, len(choices)), np.float32) < chances
        return source.swapped(rows, donors, taken)

    others, cited = 0.5, np.array([*source.by_choice(conditions)], dtype=np.intp)
    if is_lost or (source.parts is not None and real.is_sparse):
        shares = rng.random((count, 1)) ** (0.5 if is_lost else 2)
        rows, others = swapped(rows, request.row, present, shares / overlap), 0.05
    choices = np.union1d(present if source.parts else np.arange(len(source.choices)), cited)
    chances = np.where(np.isin(choices, cited), 2 / max(len(cited), 4), others / overlap)
    return swapped(rows, real.take(rng.integers(len(real), size=count)), choices, chances)


def distinct_rows(request: Request, conditions: Sequence[Condition], made: Table) -> int | None:
    """None if no other row can be made, as all are there and no value lies between theirs."""
    source, real, combinations = request.reference.made_up, request.reference.rows, 1
    count = len(set(made.model_input.hashes()))
    if source.parts is not None:
        # What few images can give is the same few again, whatever lies around it.
        tests = source.by_choice(conditions)
        redrawn = [tests[part] for part in tests if len(source.choices[part]) > 1]
        givers = [conditions] if source.parts.window(0) else redrawn
        counts = (max(int(request.covered(own).sum()), 1) for own in givers)
        return min([count, *(each for each in counts if each < FEWEST_IMAGES)])
    for choice in source.choices:
        values = real.distinct(choice[0])
        has_levels = len(choice) > 1 or real.schema.features[choice[0]].kind == "category"
        if not has_levels and (len(real) <= len(values) or (np.diff(values) != 1).any()):
            return count
        combinations *= len({row.tobytes() for row in made.columns(choice)})
        if combinations > count:
            return count
    return None
