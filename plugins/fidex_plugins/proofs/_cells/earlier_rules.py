"""The earlier rules of a first-rule list, as further trees that tell whether each fires."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fidex_core import Condition, Schema
from fidex_core.capabilities import Trees
from fidex_plugins.proofs._cells.space import Tail

NONE = Trees.NONE


def unfired(count: int, n_rules: int) -> list[Tail]:
    """What a goal needs for the first `count` of the rules in `with_rules` not to fire."""
    return [(-1.0 * (np.arange(n_rules) < count), -0.5)] if count and n_rules else []


def with_rules(trees: Trees, rules: Sequence[Sequence[Condition]], schema: Schema) -> Trees:
    """Each rule is a chain of tests. The last nodes are the leaves at which the rules fire."""
    sets, chains = list(trees.category_sets), []
    for conditions in rules:
        chain = []  # feature, cut, category set, whether to pass is to go left, whether gaps pass
        for c in conditions:
            j = schema.position(c.feature)
            feature = schema.features[j]
            if feature.kind == "category":
                negated = c.negated or c.categories is None
                listed = [value in (c.categories or ()) for value in feature.categories]
                chain.append((j, math.nan, len(sets), True, c.missing))
                sets.append(np.array([*listed, False]) != negated)
            else:
                high = -math.inf if c.categories is not None and not c.negated else c.high
                chain += [(j, c.low, NONE, False, c.missing), (j, high, NONE, True, c.missing)]
        chains.append(chain)
    first = len(trees.feature)
    fails = first + sum(map(len, chains))
    nodes: list[tuple[Any, ...]] = []
    roots = []
    for fires, chain in enumerate(chains, fails + 1):
        roots.append(first + len(nodes) if chain else fires)
        for k, (j, cut, chosen, is_left, gap_passes) in enumerate(chain, 1):
            onward = fires if k == len(chain) else first + len(nodes) + 1
            children = (onward, fails) if is_left else (fails, onward)
            nodes.append((j, cut, chosen, *children, gap_passes == is_left))
    nodes += [(NONE, math.nan, NONE, NONE, NONE, False)] * (len(rules) + 1)
    names = "feature", "cut", "category_set", "left", "right", "missing_left"
    columns: Any = zip(names, zip(*nodes, strict=True), strict=True)
    longer: Any = {name: np.append(getattr(trees, name), column) for name, column in columns}
    return replace(
        trees,
        roots=np.append(trees.roots, roots),
        category_sets=sets,
        values=np.vstack([trees.values, np.zeros((len(nodes), len(trees.base)))]),
        **longer,
    )
