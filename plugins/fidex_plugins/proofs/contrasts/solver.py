"""The "contrast" solver, which picks the search for a model and its rows."""

import math
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from fidex_core import ModelError, OptionError, Reference, RuleSet, Table, warn
from fidex_core.capabilities import TreeEnsemble, sums_of
from fidex_plugins.proofs._cells.searching import compile_kernel
from fidex_plugins.proofs._cells.space import space_of
from fidex_plugins.proofs._limits import Limits
from fidex_plugins.proofs.contrasts.black_box import BlackBoxSearch
from fidex_plugins.proofs.contrasts.exact import exact_ways
from fidex_plugins.proofs.contrasts.oracle import Oracle, check_margin
from fidex_plugins.proofs.contrasts.parts import change_parts

# Whether the ways are proved fewest, whether the first is the smallest, whether time ran out, and
# each way: the changed row and any parts replaced.
Answer = tuple[bool, bool, bool, list[Any]]
# Where the exact search uses up its time, querying the trees for any way gets this much more.
_EXTRA_SECONDS = 0.5


def contrast(
    reference: Reference,
    rows: Table,
    *,
    fixed: Collection[str],
    target: Any = None,
    limits: Any = None,
    costs: Any = None,
    margin: float = 0,
    n: int = 1,
    timeout: float = math.inf,
    rules: RuleSet | None = None,
) -> Iterator[Answer]:
    bounds = Limits(reference, fixed, limits, costs) if reference.made_up.parts is None else None
    if bounds is None and (limits or costs):
        raise OptionError(
            "With a representation or wide sparse rows, there are no limits or costs."
        )
    if margin:
        check_margin(reference)
    has_trees = bounds is not None and rules is None and _has_sound_trees(reference)
    classes = np.arange(len(reference.classes))
    wanted = classes >= 0 if target is None else classes == reference.class_positions([target])[0]
    with reference.progress(len(rows), "Contrasting") as advance:
        for i, label in enumerate(reference.predict(rows).tolist()):
            row, others = rows.take([i]), wanted & (classes != label)
            oracle = Oracle(reference, others, margin, rules, timeout + has_trees * _EXTRA_SECONDS)
            if not others.any() or (rules is not None and not len(rules)):
                yield False, False, False, []
            elif bounds is None:
                made = list(change_parts(oracle, row, fixed, n))
                yield False, False, oracle.timed_out, made
            else:
                black_box = BlackBoxSearch(oracle, row, bounds)
                exact = exact_ways(black_box, n, timeout) if has_trees else None
                proved, is_smallest, ways = exact or (False, False, black_box.ways(n))
                tables = [(black_box.table(way),) for way in ways]
                yield proved, is_smallest, oracle.timed_out, tables
            advance(1)


def _has_sound_trees(reference: Reference) -> bool:
    if sums_of(reference.predictor) is None:
        return False
    try:
        compile_kernel(space_of(reference, reference.made_up.dummies))
    except ModelError as error:
        if reference.predictor.capability(TreeEnsemble):  # a network may just be too large
            warn(f"{error} Contrasts ask the model instead.")
        return False
    return True
