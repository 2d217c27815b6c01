"""How sure a share of rows is."""

from typing import Any

import numpy as np


def exact_interval(agreeing: Any, rows: Any, risk: float = 0.025) -> tuple[Any, Any]:
    """Clopper and Pearson's bounds on a share. Each is wrong with a chance of at most `risk`."""
    from scipy.special import betaincinv

    wrong = rows - agreeing
    low = np.where(agreeing > 0, betaincinv(np.maximum(agreeing, 1), wrong + 1, risk), 0)
    high = np.where(wrong > 0, betaincinv(agreeing + 1, np.maximum(wrong, 1), 1 - risk), 1)
    return (low, high) if low.ndim else (float(low), float(high))
