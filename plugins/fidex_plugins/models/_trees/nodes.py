"""Building `Trees` from a library's nodes, and reading cuts from them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fidex_core import Table
from fidex_core.capabilities import Trees
from fidex_plugins.models._base import Floats, Index

Flags = NDArray[np.bool_]
NONE = Trees.NONE


def joined(
    sizes: ArrayLike,
    feature: ArrayLike,
    cut: ArrayLike,
    children: ArrayLike,
    missing_left: ArrayLike,
    sets: Mapping[int, Flags],
) -> Trees:
    """Trees with no sums yet, from the nodes of one tree after another, each root first.

    A tree has `sizes[k]` nodes, and counts its left and right `children` from its own root. A leaf
    has a negative `feature`. `sets` holds, by a node's place among all, which codes go left there.
    """
    counts, features = np.asarray(sizes, dtype=np.intp), np.asarray(feature, dtype=np.intp)
    roots, is_leaf = counts.cumsum() - counts, features < 0
    left, right = np.where(is_leaf, NONE, roots.repeat(counts) + np.asarray(children, np.intp))
    category_set = np.full(len(features), NONE, dtype=np.intp)
    category_set[list(sets)] = np.arange(len(sets))
    return Trees(
        roots=roots,
        feature=np.where(is_leaf, NONE, features),
        cut=np.where(is_leaf | (category_set != NONE), np.nan, np.asarray(cut, dtype=np.float64)),
        left=left,
        right=right,
        missing_left=np.asarray(missing_left, dtype=bool),
        category_set=category_set,
        category_sets=list(sets.values()),
        values=np.empty((len(features), 0)),
        base=np.empty(0),
        rounding=0.0,
    )


def set_bits(words: ArrayLike) -> Flags:
    """The category set of a bitset in words of 32 bits. Any further code goes right."""
    bits = np.unpackbits(np.array(words, dtype="<u4").view(np.uint8), bitorder="little")
    return np.append(bits.astype(bool), False)


def on_categories(
    trees: Trees, rows: Table, seen: Mapping[int, Floats], gaps: Iterable[Floats] = ()
) -> Trees:
    """The trees with each test of a categorical feature as a set of the codes of `rows`.

    `seen[j]` holds the number that the library gets for each category of feature j, and last for
    a missing value. Without it, the library gets the categories themselves, as with booleans.
    A number between the two ends of one of the `gaps` counts as missing.
    """
    cut, missing_left = trees.cut.copy(), trees.missing_left.copy()
    category_set = np.full_like(trees.category_set, NONE)
    sets: dict[bytes, int] = {}
    lacking: dict[int, list[int]] = {}
    for j, feature in enumerate(rows.schema.features):
        if feature.kind != "category":
            continue
        nodes = np.flatnonzero(trees.feature == j)
        own = pd.Series([*feature.categories, np.nan], dtype=object)
        *known, gap = seen[j] if j in seen else pd.to_numeric(own, errors="coerce")
        numbers = np.array([*known, np.nan, gap], dtype=np.float64)
        # The library's codes that any of these nodes tells from an unknown one.
        tests = (trees.category_sets[k] for k in trees.category_set[nodes].tolist() if k != NONE)
        tested = {code for left in tests for code in np.flatnonzero(left != left[-1]).tolist()}
        if codes := tested.difference(numbers.tolist()):
            lacking[j] = sorted(codes)
        for low, high in gaps:
            numbers[(low < numbers) & (numbers <= high)] = np.nan
        sides = trees.goes_left(nodes[:, None], numbers)
        category_set[nodes] = [sets.setdefault(side.tobytes(), len(sets)) for side in sides[:, :-1]]
        cut[nodes], missing_left[nodes] = np.nan, sides[:, -1]
    return replace(
        trees,
        cut=cut,
        missing_left=missing_left,
        category_set=category_set,
        category_sets=[np.frombuffer(flags, dtype=bool).copy() for flags in sets],
        categories={j: codes for j, codes in lacking.items() if j not in seen},
        unlisted=lacking.keys() - seen.keys(),
        unnamed=lacking.keys() & seen.keys(),
    )


def with_gap(trees: Trees, ends: Floats, among: Flags | bool = True) -> Trees:
    """The trees in which `ends[0] < x <= ends[1]` counts as missing, at the nodes `among`.

    A node that sends such values the other way gets two more tests, which share its children.
    """
    strays = np.where(trees.missing_left, trees.cut < ends[1], trees.cut > ends[0])
    nodes = np.flatnonzero(strays & among)
    first, second = len(trees.feature) + np.arange(2 * len(nodes)).reshape(2, -1)
    children, side = np.array([trees.left, trees.right]), trees.missing_left[nodes].astype(np.intp)
    home, away = children[1 - side, nodes], children[side, nodes]
    children[side, nodes], twice = first, np.tile(nodes, 2)
    return replace(
        trees,
        feature=np.r_[trees.feature, trees.feature[twice]],
        cut=np.r_[trees.cut, ends.repeat(len(nodes))],
        left=np.r_[children[0], away, home],
        right=np.r_[children[1], second, away],
        missing_left=np.r_[trees.missing_left, np.repeat([False, True], len(nodes))],
        category_set=np.r_[trees.category_set, trees.category_set[twice]],
    )


def cuts_of(feature: Index, cut: Floats) -> dict[int, Floats]:
    """The sorted, finite cuts of each feature that these nodes read."""
    splits = np.flatnonzero(feature >= 0)
    narrow = feature[splits].astype(np.min_scalar_type(feature.max(initial=0)))  # sorts faster
    order, counts = splits[np.argsort(narrow, kind="stable")], np.bincount(narrow)
    read = np.flatnonzero(counts)
    found = zip(read.tolist(), np.split(cut[order], counts[read].cumsum()), strict=False)
    return {j: np.unique(cuts[np.isfinite(cuts)]) for j, cuts in found}


def around(low: float, high: float) -> Floats:
    """The two cuts that set the values from `low` to `high` apart."""
    return np.array([np.nextafter(low, -np.inf), high])
