"""Cuts: the places on a feature at which a model's answer can change."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fidex_core.data.table import Table

Floats = NDArray[np.float64]

# Of a wider table, the sorted values of all features would take too much memory to keep.
_NARROW = 100
_MOST_NAMES = 6


@dataclass(frozen=True, eq=False)
class Hyperplanes:
    """Per feature, the cuts in the user's raw units.

    A cut is the largest float64 that still goes left, so `x <= cut` is exactly the model's test.
    Cuts are sorted and deduplicated here, and those that are not finite are dropped. A categorical
    feature has none: a rule may use any set of its categories.

    `own` is False when the cuts are not the model's own. `ignored` holds the positions of features
    that the model never reads; rules leave them out, categories and missing values too. `notes`
    (sentences) and `details` (JSON values) are copied into each rule set that uses these cuts.
    """

    cuts: Sequence[Floats]
    own: bool = True
    ignored: Collection[int] = ()
    notes: Sequence[str] = ()
    details: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "cuts", tuple(map(_tidy, self.cuts)))
        object.__setattr__(self, "ignored", frozenset(int(j) for j in self.ignored))

    @classmethod
    def from_data(cls, rows: Table, max_cuts: int = 1000) -> Self:
        """Cuts halfway between neighbouring values, thinned to `max_cuts` quantiles a feature."""
        cuts, is_narrow = [], len(rows.schema) <= _NARROW
        for j, feature in enumerate(rows.schema.features):
            values = np.empty(0) if feature.kind == "category" else rows.distinct(j, is_narrow)
            left, right = values[:-1], values[1:]
            middles = left / 2 + right / 2
            middles = np.where(middles < right, middles, left)
            if len(middles) > max_cuts:
                middles = middles[np.linspace(0, len(middles) - 1, max_cuts).astype(int)]
            cuts.append(middles)
        return cls(cuts, own=False)

    @classmethod
    def from_splits(
        cls, rows: Table, cuts: Mapping[int, ArrayLike], hidden: Mapping[int, str] | str = ""
    ) -> Self:
        """The hyperplanes of a model that reads only the features in `cuts` and `hidden`.

        `hidden` names the part of the model that hides a feature's cuts, or one that hides them
        all. Those are drawn from the data instead, and a note says so.
        """
        kinds = [feature.kind for feature in rows.schema.features]
        if isinstance(hidden, str):
            hidden = dict.fromkeys(range(len(kinds)) if hidden else (), hidden)
        dates = (j for j in cuts if kinds[j] not in ("number", "category"))
        hidden = {j: f"a model that takes {kinds[j]}s as numbers" for j in dates} | dict(hidden)
        ignored = set(range(len(kinds))) - set(cuts) - set(hidden)
        hidden = {j: part for j, part in sorted(hidden.items()) if kinds[j] != "category"}
        found = [np.array(cuts.get(j, ()) if k == "number" else ()) for j, k in enumerate(kinds)]
        if not hidden:
            return cls(found, ignored=ignored)
        drawn = cls.from_data(rows).cuts
        for j in hidden:
            found[j] = np.concatenate([found[j], drawn[j]])
        return cls(found, own=False, ignored=ignored, notes=[_note_on(hidden, rows.schema.names)])


def _note_on(hidden: Mapping[int, str], names: Sequence[str]) -> str:
    shown = ", ".join(names[j] for j in list(hidden)[:_MOST_NAMES])
    more = f" and {len(hidden) - _MOST_NAMES} more" if len(hidden) > _MOST_NAMES else ""
    subject = "The cuts" if len(hidden) == len(names) else f"The cuts on {shown}{more}"
    return (
        f"{subject} are drawn from the data and are not the model's own: "
        f"none can be read from {' or '.join(dict.fromkeys(hidden.values()))}."
    )


def _tidy(given: ArrayLike) -> Floats:
    cuts = np.asarray(given, dtype=np.float64).ravel()
    cuts = cuts[np.isfinite(cuts)]
    return cuts if len(cuts) < 2 or (cuts[1:] > cuts[:-1]).all() else np.unique(cuts)


def float32_cuts(thresholds: ArrayLike) -> Floats:
    """The cuts of a model that tests `float32(x) <= threshold`."""
    wanted = np.asarray(thresholds, dtype=np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        below = wanted.astype(np.float32)
        below = np.where(below > wanted, np.nextafter(below, np.float32(-np.inf)), below)
        above = np.nextafter(below, np.float32(np.inf))
        halfway = (below.astype(np.float64) + above) / 2
        rounds_down = halfway.astype(np.float32) == below
    return np.where(rounds_down, halfway, np.nextafter(halfway, -np.inf))


def bisect_cuts(
    goes_left: Callable[[Floats], ArrayLike], low: ArrayLike, high: ArrayLike
) -> Floats:
    """The exact cuts of monotone tests, found in the model's own arithmetic.

    `goes_left` answers all tests at once, for an array shaped like `low`. Each must be true at its
    `low` and false at its `high`. The search halves bit patterns, so it ends within 64 calls.
    """
    left, right = (_ordered(np.array(end, np.float64, ndmin=1)) for end in (low, high))
    while (left + 1 < right).any():
        middle = (left >> 1) + (right >> 1) + (left & right & 1)  # a plain sum could overflow
        is_left = goes_left(_ordered(middle).view(np.float64))
        left, right = np.where(is_left, middle, left), np.where(is_left, right, middle)
    return _ordered(left).view(np.float64) + 0.0


def _ordered(values: NDArray[Any]) -> NDArray[np.int64]:
    """Floats as whole numbers in the same order, or those numbers as the floats' bits again."""
    bits = values.view(np.int64)
    return np.where(bits < 0, bits ^ np.iinfo(np.int64).max, bits)
