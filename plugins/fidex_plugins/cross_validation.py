"""Cross-validation of a model together with its rules, as in the Fidex paper (section 4.2)."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory
from sklearn.base import clone
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.utils import _safe_indexing, indexable
from tqdm import tqdm

from fidex_core import (
    DataError,
    Explainer,
    ModelError,
    OptionError,
    RuleExtractor,
    aligned,
    as_model_error,
    waiting,
)
from fidex_core.options import whole

__all__ = ["CrossValidation", "cross_validate"]

_SIZES = ("n_rules", "mean_conditions")
_PAPERS = ("model_accuracy", "paper_fidelity", "paper_accuracy", "accuracy_when_agree", *_SIZES)
_STRICTER = ("fidelity", "accuracy", "explained", "coverage", "conflict")


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation:
    """`folds` has a row for each test fold, and a column for each measure, named as in `Report`."""

    folds: pd.DataFrame

    @property
    def mean(self) -> pd.Series:
        """Each measure's mean over the folds."""
        return self.folds.mean()

    @property
    def deviation(self) -> pd.Series:
        """Each measure's sample standard deviation over the folds."""
        return self.folds.std()

    def __repr__(self) -> str:
        lines = [f"Mean ± deviation over {len(self.folds)} test folds"]
        for title, names in (("The paper's measures", _PAPERS), ("Stricter measures", _STRICTER)):
            lines.append(title)
            for name in names:
                form = ".1f" if name in _SIZES else ".1%"
                lines.append(
                    f"  {name:<20}{self.mean[name]:>7{form}} ± {self.deviation[name]:{form}}"
                )
        return "\n".join(lines)


def cross_validate(
    model: Any,
    X: Any,
    y: Any,
    extractor: str | RuleExtractor = "fidexglo",
    *,
    cv: Any = 10,
    repeats: int = 1,
    groups: Any = None,
    memory: str | os.PathLike[str] | None = None,
    explainer_options: Mapping[str, Any] | None = None,
    random_state: int = 0,
    progress: bool | None = None,
    **options: Any,
) -> CrossValidation:
    """On each fold's training rows fit the model and extract rules; score both on its test rows.

    `model` is a scikit-learn estimator, which is cloned, or a function `train(X, y)` that returns
    anything that `Explainer` takes. `cv` is a number of stratified, shuffled folds, drawn `repeats`
    times, or a scikit-learn splitter, which gets `groups`. `random_state` seeds the folds, the
    search, and an estimator that has no seed. In the folder `memory`, fitted estimators are kept
    as pickles for later calls. Further keywords are the extractor's options.
    """
    random_state = whole("random_state", random_state, 0, 2**31 - 1)
    is_estimator = hasattr(model, "get_params") and not isinstance(model, type)
    if not is_estimator and (isinstance(model, type) or not callable(model)):
        raise ModelError(
            f"Cannot train {model!r} afresh on each fold. "
            "Expected a scikit-learn estimator, or a function train(X, y)."
        )
    if memory is not None and not is_estimator:
        raise OptionError("memory keeps scikit-learn estimators only. Leave it out.")
    splitter = _splitter(cv, repeats, groups, random_state)
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
    y, groups = aligned("y", y, index), aligned("groups", groups, index)
    try:
        X, y, groups = indexable(X, y, groups)
        splits = list(splitter.split(X, y, groups))
    except (TypeError, ValueError) as error:
        raise DataError(f"Cannot split these rows into folds: {error}") from error

    fit = Memory(memory and os.fspath(memory), verbose=0).cache(_fit)
    hidden = None if progress is None else not progress
    folds, figures = tqdm(splits, unit="fold", leave=False, disable=hidden), []
    with waiting(f"Cross-validating on {len(splits)} folds", progress):
        for fold, (train, test) in enumerate(folds):
            seed = random_state + fold
            taught = _safe_indexing(X, train), _safe_indexing(y, train)
            with as_model_error("The model", f"be trained on fold {fold}"):
                fitted = fit(_seeded(model, seed), *taught) if is_estimator else model(*taught)
            settings = {"random_state": seed, "progress": False, **(explainer_options or {})}
            explainer = Explainer(fitted, *taught, **settings)
            rules = explainer.extract(extractor, **options)
            report = explainer.evaluate(rules, _safe_indexing(X, test), _safe_indexing(y, test))
            figures.append({name: getattr(report, name) for name in (*_PAPERS, *_STRICTER)})
    return CrossValidation(pd.DataFrame(figures, dtype=np.float64).rename_axis("fold"))


def _splitter(cv: Any, repeats: int, groups: Any, seed: int) -> Any:
    if hasattr(cv, "get_n_splits"):
        if repeats != 1:
            raise OptionError("repeats needs a number for cv. Use a splitter that repeats itself.")
        return cv
    if not isinstance(cv, Integral) or cv < 2:
        raise OptionError(f"cv is {cv!r}. Expected 2 or more folds, or a scikit-learn splitter.")
    repeats = whole("repeats", repeats)
    if groups is not None:
        raise OptionError("groups needs a splitter that reads them, such as cv=GroupKFold().")
    return RepeatedStratifiedKFold(n_splits=cv, n_repeats=repeats, random_state=seed)


def _seeded(estimator: Any, seed: int) -> Any:
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed))


def _fit(estimator: Any, X: Any, y: Any) -> Any:
    estimator.fit(X, y)
    return estimator
