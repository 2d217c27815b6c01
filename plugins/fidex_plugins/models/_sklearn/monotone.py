"""Cuts taken back through a step that works column by column and keeps the order of values.

`inverse_transform` rounds, and misplaces most cuts. So each cut is found by bisection through the
step's own `transform`, in the float type and the container that the step really gets.
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, issparse

from fidex_core import bisect_cuts
from fidex_plugins.models._splits import Cuts

# The fitted attributes of such steps whose last axis runs over the columns.
_PER_COLUMN = (
    *("mean_", "scale_", "min_", "center_", "lambdas_", "quantiles_"),
    *("bin_edges_", "n_bins_"),
)


def transformed(step: Any, sample: Any) -> Any:
    # A step with copy=False writes into its input.
    return None if sample is None else step.transform(copy.deepcopy(sample))


def cuts_before(step: Any, cuts: Mapping[int, Cuts], sample: Any) -> dict[int, Cuts]:
    """The cuts on a step's input, from those on its output. `sample` is a little of its input."""
    output = transformed(step, sample)
    is_single = (output if issparse(output) else np.asarray(output)).dtype == np.float32
    dtype = np.dtype(np.float32 if is_single else np.float64)
    # Columns with about as many cuts are searched together, as one matrix with little padding.
    batches: dict[int, list[int]] = {}
    for j, column in cuts.items():
        if len(column):
            batches.setdefault(max(len(column), 64).bit_length(), []).append(j)
    found = dict(cuts)
    for columns in batches.values():
        height = max(len(cuts[j]) for j in columns)
        wanted = np.column_stack([np.resize(cuts[j], height) for j in columns])
        before = _bisect(_narrowed(step, columns), wanted, dtype, issparse(sample))
        found |= {j: column[~np.isnan(column)] for j, column in zip(columns, before.T, strict=True)}
    return found


def _bisect(step: Any, wanted: Cuts, dtype: np.dtype[Any], sparse: bool) -> Cuts:
    """NaN where all values fall on one side of a cut, as beyond the range of a step that clips."""

    def goes_left(values: Cuts) -> NDArray[np.bool_]:
        values = values.astype(dtype, copy=False)
        with np.errstate(all="ignore"):
            output = step.transform(csr_matrix(values) if sparse else values.copy())
        # A logarithm gives NaN below its domain, which is on the left.
        return ~((output.toarray() if issparse(output) else output) > wanted)

    limits = np.finfo(dtype)
    is_positive = getattr(step, "method", None) == "box-cox"
    low = np.full(wanted.shape, limits.tiny if is_positive else limits.min, dtype=np.float64)
    high = np.full(wanted.shape, limits.max, dtype=np.float64)
    is_crossed = goes_left(low) & ~goes_left(high)
    return np.where(is_crossed, bisect_cuts(goes_left, low, high), np.nan)


def _narrowed(step: Any, columns: Sequence[int]) -> Any:
    """A copy of a fitted step for these columns alone, from array to array, one column each."""
    narrow = copy.copy(step)
    state = vars(narrow)
    for name in _PER_COLUMN:
        if state.get(name) is not None:
            state[name] = state[name][..., columns]
    state.pop("feature_names_in_", None)
    state.update(n_features_in_=len(columns), encode="ordinal", feature_names_out=None)
    state["_sklearn_output_config"] = {"transform": "default"}
    return narrow
