"""Each kind of transformer, followed backwards: from the uses of its outputs to its inputs'.

`sample` is a few rows of the step's input. Before there are rows it is None, and only the kinds of
the columns are followed.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from fidex_plugins.models._sklearn.monotone import cuts_before, transformed
from fidex_plugins.models._sklearn.trees import present
from fidex_plugins.models._sklearn.uses import Use, Uses, hidden_by, listed, merged
from fidex_plugins.models._splits import NO_CUTS, Cuts, around

_RISING_FUNCTIONS = (np.log, np.log1p, np.log2, np.log10, np.sqrt, np.cbrt, np.arcsinh)


def active(steps: Iterable[tuple[str, Any]]) -> list[Any]:
    """The steps that transform rows at prediction. A resampler acts only in training."""
    return [
        step
        for _, step in steps
        if step is not None and not isinstance(step, str) and not hasattr(step, "fit_resample")
    ]


def through_all(steps: Sequence[Any], uses: Uses, sample: Any) -> Uses:
    samples = [sample]
    for step in steps[:-1]:
        samples.append(transformed(step, samples[-1]))
    for k in reversed(range(len(steps))):
        uses = through(steps[k], uses, samples[k])
    return uses


def through(step: Any, uses: Uses, sample: Any) -> Uses:
    if isinstance(step, SelectorMixin):
        return merged((j, uses(k)) for k, j in enumerate(step.get_support(indices=True)))
    # By exact type: a subclass may transform in another way.
    return _FOLLOWERS.get(type(step), _opaque)(step, uses, sample)


def _opaque(step: Any, uses: Uses, sample: Any) -> Uses:
    return hidden_by(type(step).__name__)


def _pipeline(step: Any, uses: Uses, sample: Any) -> Uses:
    return through_all(active(step.steps), uses, sample)


def _frozen(step: Any, uses: Uses, sample: Any) -> Uses:
    return through(step.estimator, uses, sample)


def _by_columns(step: Any, uses: Uses, sample: Any) -> Uses:
    found: list[tuple[int, Use | None]] = []
    for name, part, selection in step.transformers_:
        inputs, outputs = step._transformer_to_input_indices[name], step.output_indices_[name]
        after = {k: uses(j) for k, j in enumerate(range(outputs.start, outputs.stop))}
        if not any(after.values()):
            continue
        if (step.transformer_weights or {}).get(name, 1) != 1:
            before = hidden_by("a weighted transformer")
        else:
            # A column named on its own, not in a list, is passed as one dimension.
            chosen = selection if np.isscalar(selection) else inputs
            given = None if sample is None else _safe_indexing(sample, chosen, axis=1)
            before = through(part, after.get, given)
        found += ((j, before(k)) for k, j in enumerate(inputs))
    return merged(found)


def _function(step: Any, uses: Uses, sample: Any) -> Uses:
    if step.func is None:
        return uses
    is_rising = step.func in _RISING_FUNCTIONS and not step.kw_args
    if is_rising and hasattr(step, "n_features_in_") and _has_one_precision(step, sample):
        return _scaler(step, uses, sample)
    return _opaque(step, uses, sample)


def _has_one_precision(step: Any, sample: Any) -> bool:
    """Unlike a scaler, numpy works on each column of a frame in that column's own type."""
    if sample is None:
        return True
    output = transformed(step, sample)
    dtypes = output.dtypes if hasattr(output, "dtypes") else [output.dtype]
    return {str(dtype).lower() for dtype in dtypes} in ({"float32"}, {"float64"})


def _scaler(step: Any, uses: Uses, sample: Any) -> Uses:
    read = listed(uses, step.n_features_in_)
    cuts = {j: use.cuts for j, use in read.items()}
    if sample is not None:
        cuts = cuts_before(step, cuts, sample)
    return {
        j: Use(cuts[j], use.hidden_by, True, None if use.categories is None else ())
        for j, use in read.items()
    }.get


def _power(step: Any, uses: Uses, sample: Any) -> Uses:
    # Taken apart, since its scaler refuses the infinities that large values turn into.
    power = copy.copy(step).set_params(standardize=False)
    if step.standardize:
        uses = _scaler(step._scaler, uses, transformed(power, sample))
    return _scaler(power, uses, sample)


def _discretizer(step: Any, uses: Uses, sample: Any) -> Uses:
    """Whatever follows sees only bins, so their edges are all the cuts that there can be."""
    n_bins = getattr(step, "n_bins_", np.full(step.n_features_in_, 2))
    is_spread = getattr(step, "encode", "ordinal") != "ordinal"
    read = _read_inputs(n_bins if is_spread else np.ones_like(n_bins), uses)
    return _scaler(step, {j: Use(np.arange(n_bins[j] - 1) + 0.5) for j in read}.get, sample)


def _encoder(step: Any, uses: Uses, sample: Any) -> Uses:
    if isinstance(step, preprocessing.OneHotEncoder):
        widths = step._n_features_outs
    else:
        is_spread = getattr(step, "target_type_", None) == "multiclass"
        widths = [len(step.classes_) if is_spread else 1] * step.n_features_in_
    return {j: Use(categories=present(step.categories_[j])) for j in _read_inputs(widths, uses)}.get


def _imputer(step: Any, uses: Uses, sample: Any) -> Uses:
    # A column that had no value in training is dropped, and has NaN for its statistic.
    kept = [
        j for j, fill in enumerate(step.statistics_) if step.keep_empty_features or fill == fill
    ]
    gap, is_numeric = _gap_cuts(step), step.strategy in ("mean", "median")
    found: list[tuple[int, Use | None]] = []
    for k, j in enumerate(kept):
        if use := uses(k):
            cuts = np.concatenate([use.cuts, gap])
            found.append(
                (j, replace(use, cuts=cuts, numeric=is_numeric or use.numeric, as_dtype=False))
            )
    if step.add_indicator:
        flags = _indicator(step.indicator_, lambda k: uses(len(kept) + k), None)
        found += listed(flags, step.n_features_in_).items()
    return merged(found)


def _indicator(step: Any, uses: Uses, sample: Any) -> Uses:
    return {int(j): Use(_gap_cuts(step)) for k, j in enumerate(step.features_) if uses(k)}.get


def _gap_cuts(step: Any) -> Cuts:
    """Where a number such as -1 stands for a missing value, it parts from its neighbours."""
    gap = step.missing_values
    return around(float(gap), float(gap)) if isinstance(gap, Real) and gap == gap else NO_CUTS


def _read_inputs(widths: Any, uses: Uses) -> set[int]:
    """The inputs of which some output is read, if input j has `widths[j]` outputs in a row."""
    sources = np.repeat(np.arange(len(widths)), widths).tolist()
    return {j for k, j in enumerate(sources) if uses(k)}


_FOLLOWERS: dict[type, Callable[[Any, Uses, Any], Uses]] = {
    Pipeline: _pipeline,
    FrozenEstimator: _frozen,
    ColumnTransformer: _by_columns,
    SimpleImputer: _imputer,
    MissingIndicator: _indicator,
    preprocessing.FunctionTransformer: _function,
    preprocessing.StandardScaler: _scaler,
    preprocessing.MinMaxScaler: _scaler,
    preprocessing.MaxAbsScaler: _scaler,
    preprocessing.RobustScaler: _scaler,
    preprocessing.QuantileTransformer: _scaler,
    preprocessing.PowerTransformer: _power,
    preprocessing.KBinsDiscretizer: _discretizer,
    preprocessing.Binarizer: _discretizer,
    preprocessing.OneHotEncoder: _encoder,
    preprocessing.OrdinalEncoder: _encoder,
    preprocessing.TargetEncoder: _encoder,
}
