"""Proofs by interval arithmetic that the real network gives one class on a whole region."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fidex_plugins.oas.bins import FeatureBins, members
from fidex_plugins.oas.network import Floats, per_class
from fidex_plugins.oas.space import BinSpace, Region

# The model may compute in float32. So each sum is widened by this share of the size of its terms,
# and the class must lead by a margin.
_ROUNDING, _MARGIN = 1e-5, 1e-3
# Outside these logits, float32 sigmoid outputs that differ by the margin can be equal.
_SIGMOID_RANGE = (-80, 8)


class IntervalProver:
    def __init__(self, space: BinSpace) -> None:
        self.space = space
        probes = [g.typical[:1] if g.is_exact or not len(g.cuts) else g.cuts for g in space.groups]
        ranges = map(_input_ranges, space.groups, space.encodings, space.encode(probes)[1])
        self._effects = [_products(*ends, w) for ends, w in zip(ranges, space.weights, strict=True)]
        self._extremes = lru_cache(4096)(self._extremes_of)
        self.proves = lru_cache(4096)(self._proves)

    def _proves(self, region: Region, label: int) -> bool:
        low, high = sum(self._extremes(j, mask) for j, mask in enumerate(region))  # type: ignore[misc]
        return bool(self._leads(low, high, label))

    def proves_each(self, cells: NDArray[np.intp], label: int) -> bool:
        """The same for a region given as all its rows of bins, which makes the bounds tight."""
        low, high = sum(e[:, bins] for e, bins in zip(self._effects, cells.T, strict=True))  # type: ignore[misc]
        return bool(self._leads(low, high, label).all())

    def _extremes_of(self, feature: int, mask: int) -> Floats:
        low, high = self._effects[feature][:, members(mask)]
        return np.array([low.min(axis=0), high.max(axis=0)])

    def _leads(self, low: Floats, high: Floats, label: int) -> NDArray[np.bool_]:
        """Whether the class wins, given bounds on the first layer's sums without their biases."""
        *hidden, last = self.space.layers
        for depth, layer in enumerate(hidden):
            if depth:
                low, high = _products(low, high, layer.weights)
            slack = _ROUNDING * abs(layer.bias)
            low = layer.activate(low + layer.bias - slack)
            high = layer.activate(high + layer.bias + slack)
        weights = per_class(last.weights if hidden else np.eye(len(last.bias)))
        bias = per_class(last.bias)
        # Bounding each difference of logits is tighter than bounding the logits one by one.
        rivals = np.arange(len(bias)) != label
        leads = _products(low, high, weights[:, [label]] - weights[:, rivals])[0]
        needed = _MARGIN + _ROUNDING * abs(bias).max()
        wins = (leads + bias[label] - bias[rivals] > needed).all(axis=-1)
        if last.activation == "sigmoid" and len(last.bias) > 1:
            least, greatest = _products(low, high, weights) + bias
            wins &= least[..., label] > _SIGMOID_RANGE[0]
            wins &= greatest[..., rivals].max(axis=-1) < _SIGMOID_RANGE[1]
        return wins


def _products(low: Floats, high: Floats, weights: Floats) -> Floats:
    """The least and the greatest `x @ weights` for `low <= x <= high`, which may be infinite."""
    return np.array([-_greatest(low, high, -weights), _greatest(low, high, weights)])


def _greatest(low: Floats, high: Floats, weights: Floats) -> Floats:
    total, is_unbounded = np.zeros(()), np.zeros((), dtype=bool)
    for corner, part in ((low, np.minimum(weights, 0)), (high, np.maximum(weights, 0))):
        is_finite = np.isfinite(corner)
        finite = np.where(is_finite, corner, 0)
        total = total + finite @ part + _ROUNDING * (abs(finite) @ abs(part))
        if not is_finite.all():
            is_unbounded = is_unbounded | (~is_finite @ (part != 0))
    return np.where(is_unbounded, np.inf, total)


def _input_ranges(group: FeatureBins, typical: Floats, at_cuts: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest value of a feature's inputs in each of its bins."""
    if group.is_exact:
        return typical, typical
    n = max(1, group.n_present)
    # An input is monotone, so past an outer cut it runs off in one direction, if the rows show it.
    direction = np.sign(typical[n - 1] - typical[0])
    far = np.copysign(np.inf, direction)
    ends = np.vstack([-far, at_cuts[: n - 1], far])
    low, high = typical.copy(), typical.copy()
    low[:n] = np.where(direction, np.minimum(ends[:-1], ends[1:]), -np.inf)
    high[:n] = np.where(direction, np.maximum(ends[:-1], ends[1:]), np.inf)
    return low, high
