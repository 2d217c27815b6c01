"""LightGBM's wrappers, boosters and files, read from the booster's text up to its best round."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from fidex_core import DataError, Inputs, ModelError, OptionError, Predictor, Table, float32_cuts
from fidex_core.capabilities import Trees
from fidex_core.options import one_of
from fidex_plugins.models._base import Floats
from fidex_plugins.models._estimator import EstimatorPredictor, Reading, encodes_its_input
from fidex_plugins.models._trees.categories import CodedCategories
from fidex_plugins.models._trees.nodes import around, joined, on_categories, set_bits, with_gap
from fidex_plugins.models._trees.sums import Sums, scaled
from fidex_plugins.models.lightgbm.categories import WAY_OUT, Lists
from fidex_plugins.models.lightgbm.files import load, numbers, sections

_CLASSIFYING = ("binary", "multiclass", "multiclassova", "cross_entropy")
_LINKS: dict[str, Any] = {
    **dict.fromkeys(["binary", "multiclass", "cross_entropy"], expit),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], np.exp),
    "cross_entropy_lambda": partial(np.logaddexp, 0),
    "multiclassova": None,
}
# LightGBM reads every value from -_ZERO to _ZERO as zero, and writes _INFINITY for no bound.
_ZERO = float(np.float32(1e-35))
_INFINITY = 1e300
# The bits of a split's decision type.
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_TYPE, _ZERO_IS_MISSING = 0b0001, 0b0010, 0b1100, 0b0100
_LINEAR = "trees with linear leaves"


def adapt_lightgbm(
    model: Any, categories: Mapping[str, Sequence[Any]] | None = None, task: str | None = None
) -> Predictor:
    """`categories` lists the categories of each column that was a pandas categorical in training.

    `task` is "classification" or "regression", for a booster with a custom objective.
    """
    task = one_of("task", task, (None, "classification", "regression"))
    model = load(model) if isinstance(model, Path) else model
    if encodes_its_input(model):
        return EstimatorPredictor(model)
    if type(model).__module__ == "lightgbm.dask":  # Its own predict needs a cluster.
        model = model.to_local()
    return LightGBMPredictor(model, categories, task)


class LightGBMPredictor(CodedCategories):
    def __init__(self, model: Any, categories: Any, task: str | None) -> None:
        super().__init__(model)
        booster = model if isinstance(model, lightgbm.Booster) else model.booster_
        text = booster.model_to_string()
        head, *self._trees = sections(text)
        self._sizes = [2 * int(tree["num_leaves"]) - 1 for tree in self._trees]
        self._n_sums = int(head["num_tree_per_iteration"])
        self._objective, *words = head.get("objective", "custom").split()
        self._slope = next((float(w[8:]) for w in words if w.startswith("sigmoid:")), 1.0)
        self._rounds = len(self._trees) // self._n_sums if "average_output" in head else 1
        self._link = _LINKS.get(self._objective, _signed_square if "sqrt" in words else np.asarray)
        self._is_linear = any(tree.get("is_linear") == "1" for tree in self._trees)
        self._infos = head["feature_infos"].split()
        self._read_columns(booster, text.partition("\nend of trees")[2], categories)
        if task is not None and (booster is not model or self._objective != "custom"):
            raise OptionError("The model or its objective settles `task`. Leave the option out.")
        if booster is model:
            self._read_booster(task)
        else:
            self._read_wrapper()
        self.obstacle = f"has {_LINEAR}" if self._is_linear else self.obstacle

    def _read_booster(self, task: str | None) -> None:
        classifies, self._answer = self._objective in _CLASSIFYING, self.model.predict
        if self._objective == "custom" and (task == "classification" or self._n_sums > 1):
            classifies, self._link, self._answer = True, expit, partial(_probabilities, self.model)
        elif self._objective == "custom" and task is None:
            raise ModelError(
                "This LightGBM model has a custom objective, so it does not say what its raw score "
                'means. Pass the adapter option task="classification" if the second class is where '
                'the raw score is above 0, or task="regression" if the score is the prediction.'
            )
        self.name = "LightGBM Booster" + f" (objective {self._objective})" * (not classifies)
        self._classes = range(max(self._n_sums, 2) * classifies)

    def _read_wrapper(self) -> None:
        self._has_scores = self._takes_likeliest = self._objective in _CLASSIFYING
        if self.model.get_params().get("pred_early_stop"):
            self.obstacle = "leaves out trees once it is sure (pred_early_stop)"
        if self.classes and self._objective == "custom":  # Its `predict` then gives raw scores.
            self._link, self._answer = None, partial(_probabilities, self.model.booster_)
        elif self.classes and not self._has_scores:
            self.obstacle = f"is a classifier with the objective {self._objective}"

    def _read_columns(self, booster: Any, settings: str, option: Any) -> None:
        names = booster.feature_name()
        is_named = names != [f"Column_{j}" for j in range(len(names))]
        self.inputs = Inputs(names if is_named else None, len(names), spelling=_spelt)
        listed = re.search(r"^\[categorical_feature: ([\d,]+)\]$", settings, re.MULTILINE)
        declared = set(map(int, listed[1].split(","))) if listed else set()
        declared |= {j for j, info in enumerate(self._infos) if info[-1].isdigit()}
        self._lists = Lists(booster.pandas_categorical or (), self._infos, declared)
        self._told = self._read_option(option)
        self._known, unsure = self._lists.before_rows(self._told)
        self._declare(declared, unsure, 0 if "\n[zero_as_missing: 1]" in settings else None)

    def bind(self, rows: Table) -> Self:
        bound = super().bind(rows)
        bound._known = bound._told = self._told or self._lists.placed(rows)
        bound._check_categories(rows)
        for j, feature in enumerate(rows.schema.features):
            if j not in bound._known and any(isinstance(c, str) for c in feature.categories):
                raise DataError(
                    f"Column {feature.name!r} holds text, but the model stores only numbers or "
                    f"codes for it, and no categories. {WAY_OUT}"
                )
        return bound

    def native(self, rows: Table) -> Any:
        data = super().native(rows)
        if not isinstance(data, pd.DataFrame):
            return data
        typed = [j for j, dtype in enumerate(data.dtypes) if isinstance(dtype, pd.CategoricalDtype)]
        if typed == list(self._known) and len(typed) == len(self._lists.lists):
            return data
        # LightGBM would pair its lists with the wrong columns, so it gets the codes themselves.
        for j in self._known:
            data.isetitem(j, data.iloc[:, j].cat.codes.replace(-1, np.nan))
        return data.astype(np.float64).to_numpy()

    def reading(self, rows: Table) -> Reading:
        cuts = self._cuts(rows)
        return cuts, dict.fromkeys(cuts if self._is_linear else (), _LINEAR)

    def splits(self, rows: Table) -> Trees:
        """In each tree the splits come first, and then the leaves."""
        decisions = self._nodes("decision_type", 0).astype(np.intp)
        cuts, zero = self._nodes("threshold", np.nan), around(-_ZERO, _ZERO)
        is_set = decisions & _CATEGORICAL > 0
        # The threshold of a test of categories is the place of its bitset in its tree.
        owners = np.repeat(np.arange(len(self._trees)), self._sizes)
        bitsets = {k: _bitsets(self._trees[k]) for k in np.unique(owners[is_set])}
        sets: Any = {k: set_bits(bitsets[owners[k]][int(cuts[k])]) for k in np.flatnonzero(is_set)}
        # Without a missing type, NaN is read as 0.
        has_default = decisions & _MISSING_TYPE > 0
        missing_left = np.where(has_default, decisions & _DEFAULT_LEFT > 0, cuts >= 0) & ~is_set
        cuts[cuts == -_ZERO] = zero[0]
        sample = self.native(rows.take(slice(1)))
        if isinstance(sample, np.ndarray) and sample.dtype.kind in "iu":
            # An array of integers goes through float32, which rounds the large ones.
            cuts = np.where(abs(cuts) < 2**24, cuts, float32_cuts(cuts))
        cuts[abs(cuts) >= _INFINITY] *= np.inf
        children = np.array([self._nodes(f"{side}_child", 0) for side in ("left", "right")])
        n_splits, features = np.take(self._sizes, owners) // 2, self._nodes("split_feature", -1)
        children = np.where(children < 0, n_splits - children - 1, children)
        trees = joined(self._sizes, features, cuts, children, missing_left, sets)
        trees = with_gap(trees, zero, decisions & _MISSING_TYPE == _ZERO_IS_MISSING)
        # The codes that training saw in a categorical column are listed as "-1:0:2".
        words = {j: self._infos[j].split(":") for j in self.inputs.categories}
        known = {j: [int(word) for word in words[j] if word.isdigit()] for j in words}
        known |= {j: categories.tolist() for j, categories in self._known.items()}
        return replace(on_categories(trees, rows, self._codes(rows)), categories=known, unlisted=())

    def sums(self) -> Sums:
        leaves = [numbers(tree, "leaf_value") for tree in self._trees]
        nodes = np.concatenate([[], *(np.append([0] * (len(own) - 1), own) for own in leaves)])
        rate, steps, n_sums = self._slope / self._rounds, 8.0, self._n_sums
        if self._objective == "multiclassova":
            # Each class has its own logistic, and far from 0 two of them round to a tie.
            tops = np.bincount(np.arange(len(leaves)) % n_sums, [max(0, *own) for own in leaves])
            steps *= 1 + np.exp(min(rate * tops.max(), 700))
        link = self._link and partial(scaled, self._link, self._slope, self._rounds)
        slack = float(steps * np.finfo(float).eps / rate)
        return Sums(self._by_class(nodes, n_sums), 0, link, slack=slack)

    def _nodes(self, field: str, at_leaves: float) -> Floats:
        splits = (numbers(tree, field) for tree in self._trees)
        return np.concatenate([[], *(np.append(s, [at_leaves] * (len(s) + 1)) for s in splits)])


def _bitsets(tree: dict[str, str]) -> list[Floats]:
    return np.split(numbers(tree, "cat_threshold"), numbers(tree, "cat_boundaries", int)[1:])


def _probabilities(booster: Any, data: Any) -> Any:
    raw = booster.predict(data)
    return softmax(raw, axis=1) if raw.ndim == 2 else expit(raw)


def _signed_square(sums: Floats) -> Floats:
    return sums * abs(sums)


def _spelt(name: str) -> str:
    return name.replace(" ", "_")
