"""Building `Trees` from a library's nodes, and reading cuts from them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fidex_core import Feature, Table
from fidex_core.capabilities import Trees

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
NONE = Trees.NONE


def joined(
    sizes: ArrayLike,
    *,
    feature: ArrayLike,
    cut: ArrayLike,
    left: ArrayLike,
    right: ArrayLike,
    missing_left: ArrayLike,
    sets: Mapping[int, Flags] | None = None,
) -> Trees:
    """Trees with no sums yet, from the nodes of one tree after another, each root first.

    A tree has `sizes[k]` nodes and counts its children from its own root. A leaf has a negative
    `feature`. `sets` holds, by a node's place among all, whether each code goes left there.
    """
    counts = np.asarray(sizes, dtype=np.intp)
    roots = counts.cumsum() - counts
    features = np.asarray(feature, dtype=np.intp)
    is_leaf, starts = features < 0, np.repeat(roots, counts)
    sets = sets or {}
    category_set = np.full(len(features), NONE, dtype=np.intp)
    category_set[list(sets)] = np.arange(len(sets))
    return Trees(
        roots=roots,
        feature=np.where(is_leaf, NONE, features),
        cut=np.where(is_leaf | (category_set != NONE), np.nan, np.asarray(cut, dtype=np.float64)),
        left=np.where(is_leaf, NONE, starts + np.asarray(left, dtype=np.intp)),
        right=np.where(is_leaf, NONE, starts + np.asarray(right, dtype=np.intp)),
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
    trees: Trees, rows: Table, seen: Mapping[int, Floats] | None = None, gaps: Iterable[Floats] = ()
) -> Trees:
    """The trees with each test of a categorical feature as a set of the codes of `rows`.

    `seen[j]` holds the number that the library gets for each category of feature j, and last for
    a missing value. Without it, the library gets the categories themselves, as with booleans.
    A number between the two ends of one of the `gaps` counts as missing.
    """
    seen = seen or {}
    cut, missing_left = trees.cut.copy(), trees.missing_left.copy()
    category_set = np.full_like(trees.category_set, NONE)
    sets: list[Flags] = []
    lacking: dict[int, list[int]] = {}
    for j, feature in enumerate(rows.schema.features):
        if feature.kind != "category":
            continue
        nodes = np.flatnonzero(trees.feature == j)
        *known, gap = seen[j] if j in seen else _themselves(feature)
        numbers = np.array([*known, np.nan, gap])
        if codes := _tested_codes(trees, nodes).difference(numbers.tolist()):
            lacking[j] = sorted(codes)
        for low, high in gaps:
            numbers[(low < numbers) & (numbers <= high)] = np.nan
        sides = _goes_left(trees, nodes, numbers)
        places: dict[bytes, int] = {}
        for node, side in zip(nodes.tolist(), sides[:, :-1], strict=True):
            category_set[node] = places.setdefault(side.tobytes(), len(sets))
            if category_set[node] == len(sets):
                sets.append(side.copy())
        cut[nodes], missing_left[nodes] = np.nan, sides[:, -1]
    return replace(
        trees,
        cut=cut,
        missing_left=missing_left,
        category_set=category_set,
        category_sets=sets,
        categories={j: codes for j, codes in lacking.items() if j not in seen},
        unlisted=lacking.keys() - seen.keys(),
        unnamed=lacking.keys() & seen.keys(),
    )


def with_gap(trees: Trees, ends: Floats, among: Flags | bool = True) -> Trees:
    """The trees in which `ends[0] < x <= ends[1]` counts as missing, at the nodes `among`.

    A node that sends such values the other way gets two more tests, which share its children.
    """
    low, high = ends
    strays = np.where(trees.missing_left, trees.cut < high, trees.cut > low)
    nodes = np.flatnonzero(strays & among)
    first = len(trees.feature) + np.arange(len(nodes))
    second = first + len(nodes)
    is_left = trees.missing_left[nodes]
    to_left, to_right = trees.left[nodes], trees.right[nodes]
    home, away = np.where(is_left, to_left, to_right), np.where(is_left, to_right, to_left)
    left, right = trees.left.copy(), trees.right.copy()
    left[nodes], right[nodes] = (
        np.where(is_left, to_left, first),
        np.where(is_left, first, to_right),
    )
    twice = np.tile(nodes, 2)
    return replace(
        trees,
        feature=np.concatenate([trees.feature, trees.feature[twice]]),
        cut=np.concatenate([trees.cut, np.repeat([low, high], len(nodes))]),
        left=np.concatenate([left, away, home]),
        right=np.concatenate([right, second, away]),
        missing_left=np.concatenate([trees.missing_left, np.repeat([False, True], len(nodes))]),
        category_set=np.concatenate([trees.category_set, trees.category_set[twice]]),
        values=np.concatenate([trees.values, np.zeros_like(trees.values[twice])]),
    )


def cuts_of(trees: Trees) -> dict[int, Floats]:
    """The cuts of each feature that the trees read, for `Hyperplanes.from_splits`."""
    splits = trees.feature != NONE
    cuts = np.where(trees.category_set == NONE, trees.cut, np.nan)
    order = np.argsort(trees.feature[splits], kind="stable")
    features, starts = np.unique(trees.feature[splits][order], return_index=True)
    return dict(zip(features.tolist(), np.split(cuts[splits][order], starts)[1:], strict=True))


def around(low: float, high: float) -> Floats:
    """The two cuts that set the values from `low` to `high` apart."""
    return np.array([np.nextafter(low, -np.inf), high])


def codes_among(feature: Feature, known: Iterable[object]) -> Floats:
    """For `on_categories`: each category's place in `known`. Others count as missing."""
    places = {category: code for code, category in enumerate(known)}
    return np.array([*(places.get(value, np.nan) for value in feature.categories), np.nan])


def _tested_codes(trees: Trees, nodes: NDArray[np.intp]) -> set[int]:
    """The library's codes that any of these nodes tells from an unknown one."""
    sets = (trees.category_sets[k] for k in trees.category_set[nodes].tolist() if k != NONE)
    return {code for members in sets for code in np.flatnonzero(members != members[-1]).tolist()}


def _themselves(feature: Feature) -> Floats:
    import pandas as pd

    numbers = pd.to_numeric(pd.Series([*feature.categories, np.nan], dtype=object), errors="coerce")
    return numbers.to_numpy(dtype=np.float64)


def _goes_left(trees: Trees, nodes: NDArray[np.intp], numbers: Floats) -> Flags:
    """Nodes × numbers. A negative number is in no set."""
    sides = numbers <= trees.cut[nodes, None]
    codes = np.nan_to_num(numbers).clip(-1, 2**31).astype(np.intp)
    for k in np.flatnonzero(trees.category_set[nodes] != NONE):
        members = trees.category_sets[trees.category_set[nodes[k]]]
        sides[k] = members[np.minimum(codes, len(members) - 1)]
    return np.where(np.isnan(numbers), trees.missing_left[nodes, None], sides)
