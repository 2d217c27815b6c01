"""How close the sum of some amounts comes to a regressor's predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.rules.decided import Counts

# The measures of a regressor's rows.
PREDICTION, TRUE_VALUE = "prediction", "true value"


def count_errors(sums: NDArray[Any], constant: Any, measures: Mapping[str, NDArray[Any]]) -> Counts:
    """The errors and the target of each comparison, under the start of its names in a report."""
    model = measures[PREDICTION]
    pairs = {"": (sums, model), "baseline_": (constant, model)}
    if (truth := measures.get(TRUE_VALUE)) is not None:
        pairs |= {"true_": (sums, truth), "model_": (model, truth)}
    columns: dict[str, Any] = {}
    for name, (guess, target) in pairs.items():
        # Squares of numbers far from zero would swallow their spread.
        columns |= {f"{name}error": abs(guess - target), f"{name}target": target - constant}
    return Counts(1).add(np.zeros(len(sums), dtype=np.intp), {}, columns)


def fit_figures(counts: Counts) -> dict[str, float]:
    """`r2` and `mean_error` of each comparison in `count_errors`."""
    found: Any = counts.measures(0)
    figures = {}
    for name in (key.removesuffix("error") for key in found if key.endswith("error")):
        (error, spread), variance = found[f"{name}error"], found[f"{name}target"][1] ** 2
        squared = error**2 + spread**2
        figures[f"{name}r2"] = 1 - squared / variance if variance else float(not squared)
        figures[f"{name}mean_error"] = error
    return figures


def r2_text(r2: float) -> str:
    """It reads 1 only when it is exactly that."""
    return "1" if r2 == 1 else f"{min(r2, 0.999):z.3f}"
