"""Which rules to try on the held-out rows: those of a high mean, or those of a changed share."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from fidex_core import Condition, Reference, Rule
from fidex_plugins.search.kernels.boxes import Array
from fidex_plugins.search.summary.means import MeanBox, MeanSearch
from fidex_plugins.search.summary.rounding import roundly_binned

# Two slices share at most this much of the smaller. A row of an earlier slice weighs ever more
# against a new one, until they do.
_OVERLAP, _FINES = 0.2, (1, 8, 64)
# A slice of more than this share of the rows may be a slope with a peak on it.
_WIDE = 0.1
# A rise and a fall that cover more of the rows than this are two sides of one change.
_BOTH_SIDES = 0.5
# Conditions are one change if together they explain this much of what they do apart.
_TOGETHER = 1.15

# A rule, and 1 if it has high values or -1 if it has low ones.
Candidate = tuple[Sequence[Condition], int]
Search = Callable[[Reference, Sequence[int], Array, int], Iterator[Candidate]]


def high_slices(
    reference: Reference, features: Sequence[int], values: Array, length: int
) -> Iterator[Candidate]:
    """Each is the best for the rows that earlier ones leave."""
    search = MeanSearch(reference, roundly_binned(reference, features, reference.rows), length)
    covers, is_taken = list[Array](), np.zeros(len(values), dtype=bool)
    while not is_taken.all():
        left = np.where(is_taken, values[~is_taken].mean(), values)
        for fine in _FINES:
            found = _peak(search, features, left, np.where(is_taken, fine, 1))
            if found is None or all(_are_apart(found.cover, cover) for cover in covers):
                break
        else:
            return
        if found is None or values[found.cover].mean() <= values.mean():
            return
        yield search.conditions(found), 1
        covers.append(found.cover)
        is_taken |= found.cover


def changes(
    reference: Reference, features: Sequence[int], is_after: Array, length: int
) -> Iterator[Candidate]:
    """Each is on other features than earlier ones, so that a date or an id hides nothing."""
    price, position = _price(features, is_after), reference.rows.schema.position
    while features:
        search = MeanSearch(reference, roundly_binned(reference, features, reference.rows), length)
        found = [(f, sign) for sign in (1, -1) if (f := _change(search, sign * is_after, price))]
        if not found:
            return
        # A condition and its opposite are worth the same, and the narrower says more.
        found.sort(key=lambda each: -each[0].worth * (1 - each[0].cover.mean() / 4))
        rules = [(search.conditions(each), sign) for each, sign in found]
        cited = [{position(condition.feature) for condition in rule} for rule, _ in rules]
        is_pair = cited[0] == cited[-1]
        is_pair &= (found[0][0].cover | found[-1][0].cover).mean() < _BOTH_SIDES
        yield from rules[: 1 + is_pair]
        features = [j for j in features if j not in cited[0]]


def _peak(
    search: MeanSearch, features: Sequence[int], values: Array, weights: Array
) -> MeanBox | None:
    """The best rule, or for as long as that is wide, one that has a clearly higher mean still."""
    found = search.best(values, weights, _price(features, values), is_noisy=True)
    while found and found.cover.mean() > _WIDE and np.ptp(inside := values[found.cover]):
        higher = search.best(values, weights, 2 * _price(features, inside), base=inside.mean())
        if higher is None or higher.cover.sum() >= len(inside):
            break
        found = higher
    return found


def _change(search: MeanSearch, values: Array, price: float) -> MeanBox | None:
    """Several conditions must say more together than apart, or else they are several changes."""
    found = search.best(values, price=price)
    if found is None or found.box.length == 1:
        return found
    masks = (Rule([c], 0).covers(search.reference.rows) for c in search.conditions(found))
    together, *apart = (np.corrcoef(mask, values)[0, 1] ** 2 for mask in (found.cover, *masks))
    return (
        found if together > _TOGETHER * sum(apart) else search.best(values, price=price, length=1)
    )


def _price(features: Sequence[int], values: Array) -> float:
    """About what the luckiest condition would gain in noise."""
    return float(2 * np.log(10 * len(features)) * values.var())


def _are_apart(one: Array, other: Array) -> bool:
    return bool((one & other).sum() <= _OVERLAP * min(one.sum(), other.sum()))
