"""What the leaves of trees add up to, and how the sums become an answer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fidex_core.capabilities import Outcome, Trees
from fidex_plugins.models._base import Floats

Link = Callable[[Floats], Floats]


class Sums(NamedTuple):
    """`values` is nodes × sums, added to `base` in the float type `precision`.

    `precision` is None where nothing is rounded, and `slack` is any further error in the decision.
    Of two classes, the second wins above `edge`. If each has a sum, `edge` and `link` apply to the
    second less the first. `fixed_order` is as in `Trees`.
    """

    values: Floats
    base: ArrayLike
    link: Link | None
    precision: type[np.floating[Any]] | None = np.float64
    edge: float = 0.0
    slack: float = 0.0
    fixed_order: bool = True


def summed(splits: Trees, sums: Sums, labels: Sequence[Any]) -> Trees:
    """The whole trees of a model with these classes, or of a regressor if there are none."""
    values = np.zeros((len(splits.feature), sums.values.shape[1]))
    values[: len(sums.values)] = sums.values
    values[splits.feature != Trees.NONE] = 0
    base = np.zeros(values.shape[1]) + np.ravel(sums.base)
    rounding = sums.slack + _rounding(splits, values, base, sums.precision)
    if len(labels) == len(base) == 2:
        values, base, rounding = np.diff(values), np.diff(base), 2 * rounding
    outcomes = (
        Outcome.of_ranges(labels, [sums.edge]) if len(labels) == 2 else Outcome.of_largest(labels)
    )
    link = sums.link if len(labels) in (0, 2) else None
    whole = replace(splits, values=values, base=base, outcomes=outcomes, link=link)
    return replace(whole, rounding=rounding, fixed_order=sums.fixed_order or not rounding)


def scaled(link: Link, factor: float, divisor: float, sums: Floats) -> Floats:
    return link(factor * (np.asarray(sums) / divisor))


def _rounding(splits: Trees, values: Floats, base: Floats, precision: Any) -> float:
    """Each addition errs by half a step of the largest total, in any order; so do our own.

    The few steps more cover a shrinkage of the leaves, and probabilities that round to a tie.
    """
    if precision is None:
        return 0.0
    largest = np.maximum.reduceat(abs(values), splits.roots) if len(values) else values
    terms, total = (largest > 0).sum(axis=0), abs(base) + largest.sum(axis=0)
    return float(np.finfo(precision).eps) * float(((terms + 4) * total).max() + 8)
