"""The "contrast" solver, which picks the search for a model and its rows."""

import math
import warnings
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from fidex_core import FidexWarning, ModelError, Reference, Rule, Table
from fidex_core.capabilities import TreeEnsemble
from fidex_plugins.proofs._cells.searching import compile_kernel
from fidex_plugins.proofs._cells.space import space_of
from fidex_plugins.proofs._limits import Limits
from fidex_plugins.proofs.contrasts import _towards_rules
from fidex_plugins.proofs.contrasts.black_box import BlackBoxSearch
from fidex_plugins.proofs.contrasts.exact import exact_ways
from fidex_plugins.proofs.contrasts.parts import change_parts

# Whether it is proved, then each way: its rule or None, the changed row, and any parts replaced.
Answer = tuple[bool, list[Any]]


def contrast(
    reference: Reference,
    rows: Table,
    *,
    fixed: Collection[str],
    target: Any = None,
    limits: Any = None,
    n: int = 1,
    timeout: float = math.inf,
    rules: Sequence[Rule] | None = None,
) -> Iterator[Answer]:
    if rules is not None and rows.raw is None:
        found = _towards_rules.contrast(reference, rows, rules, fixed)
        yield False, [found] if found else []
        return
    bounds = Limits(reference, fixed, limits) if reference.made_up.parts is None else None
    has_trees = bounds is not None and _has_sound_trees(reference)
    classes = np.arange(len(reference.classes))
    wanted = classes >= 0 if target is None else classes == reference.class_positions([target])[0]
    with reference.progress(len(rows), "Contrasting") as advance:
        for i, label in enumerate(reference.predict(rows).tolist()):
            row, others = rows.take([i]), wanted & (classes != label)
            if not others.any():
                yield False, []
            elif bounds is None:
                made = change_parts(reference, row, others, fixed, limits, n, rules)
                yield False, list(made)
            else:
                black_box = BlackBoxSearch(reference, row, others, bounds)
                proved, complete, ways = (
                    exact_ways(black_box, label, n, timeout) if has_trees else (False, False, [])
                )
                ways += [] if complete else black_box.ways(n - len(ways), ways)
                yield proved, [(None, black_box.table(way)) for way in black_box.in_order(ways)]
            advance(1)


def _has_sound_trees(reference: Reference) -> bool:
    if reference.predictor.capability(TreeEnsemble) is None:
        return False
    try:
        compile_kernel(space_of(reference, reference.made_up.dummies))
    except ModelError as error:
        warnings.warn(f"{error} Contrasts ask the model instead.", FidexWarning, stacklevel=2)
        return False
    return True
