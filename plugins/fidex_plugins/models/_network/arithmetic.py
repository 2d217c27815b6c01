"""Element-wise arithmetic as data, so that numpy and an ONNX graph can run the very same steps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_plugins.models.staircase import Staircase

BINARY = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}


class Step(NamedTuple):
    """An ONNX operator and its operand.

    That is a number, or an array of one a feature, for those in `BINARY`, a dtype for Cast, two
    bounds for Clip, and nothing for Floor.
    """

    operator: str
    operand: Any = None


def apply(steps: Sequence[Step], x: NDArray[Any]) -> NDArray[Any]:
    """The result of the steps on rows × features."""
    for operator, operand in steps:
        if operator == "Cast":
            x = x.astype(operand, copy=False)
        elif operator == "Floor":
            x = np.floor(x)
        elif operator == "Clip":
            x = np.clip(x, *operand)
        else:
            x = BINARY[operator](x, np.asarray(operand, x.dtype))
    return x


def for_features(steps: Sequence[Step], features: NDArray[np.intp]) -> list[Step]:
    """The steps for these features alone, with operands shaped like `features`."""
    return [Step(op, x[features] if isinstance(x, np.ndarray) else x) for op, x in steps]


def conversion(dtype: Any) -> list[Step]:
    """From floats to `dtype`. A cast alone would truncate and wrap whole numbers."""
    if np.dtype(dtype).kind not in "iu":
        return [Step("Cast", dtype)]
    limits = np.iinfo(dtype)
    bounds = float(max(limits.min, -(2**62))), float(min(limits.max, 2**62))
    return [Step("Add", 0.5), Step("Floor"), Step("Clip", bounds), Step("Cast", dtype)]


def exact_cuts(signal: Sequence[Step], n_steps: int, width: int) -> list[NDArray[np.float64]]:
    """Where each of `width` features steps if its `signal` is floored, from 0 to `n_steps`."""
    operands = [step.operand for step in signal if isinstance(step.operand, np.ndarray)]
    # Pixels mostly share their operands, so search once for each distinct set.
    _, first, group = np.unique(
        np.array([np.zeros(width), *operands]), axis=1, return_index=True, return_inverse=True
    )
    distinct = for_features(signal, first)
    cuts = Staircase(n_steps, 0, n_steps).cuts(lambda x: apply(distinct, x), len(first))
    return [cuts[k] for k in group]
