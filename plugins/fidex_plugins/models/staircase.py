"""The staircase of the Fidex paper (equations 3 to 7), shared by every model that quantizes.

Its arithmetic is subtract, divide, subtract, multiply, floor, clip, in the type of the input. Those
operations give the same bits in numpy, torch and onnxruntime, so all three step at the same cuts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fidex_core import OptionError, bisect_cuts
from fidex_core.options import whole

__all__ = ["Staircase", "mean_and_deviation"]

MOST_STEPS = 65_535
_MAX_END = 1e30  # the ends and the density must fit in float32
_LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True)
class Staircase:
    """A sigmoid cut into `n_steps` stairs between `low` and `high`, and flat outside them."""

    n_steps: int = 50
    low: float = -5.0
    high: float = 5.0

    def __post_init__(self) -> None:
        whole("n_steps", self.n_steps, 1, MOST_STEPS)
        numbers = isinstance(self.low, Real) and isinstance(self.high, Real)
        if not (numbers and -_MAX_END < self.low < self.high - 1 / _MAX_END < _MAX_END):
            raise OptionError(
                f"The staircase runs from {self.low!r} to {self.high!r}. "
                "Expected two numbers within 1e30 of zero, the lower one first."
            )

    @property
    def density(self) -> float:
        """Steps for each unit of input."""
        return float(self.n_steps / (self.high - self.low))

    @property
    def knots(self) -> NDArray[np.float64]:
        """Where each of the `n_steps + 1` levels nominally starts. `cuts` has the real places."""
        return np.linspace(self.low, self.high, self.n_steps + 1)

    @property
    def heights(self) -> NDArray[np.float64]:
        """The output at each level: the sigmoid of its knot."""
        return np.exp(-np.logaddexp(0, -self.knots))

    def level(self, z: NDArray[Any]) -> NDArray[Any]:
        """The level of each value, 0 to `n_steps`, worked out in the float type of `z`."""
        return np.floor((z - float(self.low)) * self.density).clip(0, int(self.n_steps))

    def __call__(self, z: NDArray[Any]) -> NDArray[np.float64]:
        """The output for each value, which must not be NaN."""
        with np.errstate(over="ignore"):
            return self.heights[self.level(z).astype(np.intp)]

    def cuts(
        self, signal: Callable[[NDArray[np.float64]], NDArray[Any]], n_features: int
    ) -> list[NDArray[np.float64]]:
        """For each feature, the sorted raw values after which `level(signal(x))` changes.

        `signal` is the model's own arithmetic, casts included, from raw float64 rows to the
        staircase's input. Each column must depend on itself alone, and rise, fall or be constant.
        """
        wanted = np.arange(1, self.n_steps + 1)[:, None]

        def reached(x: NDArray[np.float64]) -> NDArray[np.bool_]:
            with np.errstate(over="ignore", invalid="ignore"):
                return self.level(signal(x)) >= wanted

        far = np.full((self.n_steps, n_features), _LARGEST)
        on_the_left = reached(-far)
        crossed = on_the_left != reached(far)
        found = bisect_cuts(lambda x: reached(x) == on_the_left, -far, far)
        return [np.unique(found[crossed[:, j], j]) for j in range(n_features)]


def mean_and_deviation(X: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """What normalises each column as `(x - mean) / deviation`. A constant one has deviation 1."""
    rows = np.asarray(X)
    mean, deviation = rows.mean(axis=0, dtype=np.float64), rows.std(axis=0, dtype=np.float64)
    # Rounding can leave a constant column a tiny deviation, so compare its ends.
    varies = (rows.min(axis=0) < rows.max(axis=0)) & (deviation > 0)
    return np.where(varies, mean, rows[0]), np.where(varies, deviation, 1.0)
