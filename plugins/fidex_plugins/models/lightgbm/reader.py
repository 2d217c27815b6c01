"""What a booster's text form says of its columns and its trees, up to its best round."""

import copy
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from fidex_core import DataError, Hyperplanes, Inputs, OptionError, Table, float32_cuts
from fidex_core.capabilities import Trees
from fidex_plugins.models._trees import categories as cats
from fidex_plugins.models._trees.nodes import (
    Flags,
    Floats,
    around,
    cuts_of,
    joined,
    on_categories,
    set_bits,
    with_gap,
)
from fidex_plugins.models._trees.predictors import TreeReader
from fidex_plugins.models._trees.sums import Link, Sums, by_class, identity, scaled
from fidex_plugins.models.lightgbm.categories import best_columns, evidence, possible, rivals
from fidex_plugins.models.lightgbm.files import numbers, sections

# LightGBM reads every value from -_ZERO to _ZERO as zero, and writes _INFINITY for no bound.
_ZERO = float(np.float32(1e-35))
_INFINITY = 1e300
# The bits of a split's decision type.
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_TYPE, _ZERO_IS_MISSING = 0b0001, 0b0010, 0b1100, 0b0100
_LINEAR = "trees with linear leaves"
_WAY_OUT = (
    "Give each column the type that it had in training, or list the categories of each "
    'categorical one in the adapter option categories={"column": [...]}.'
)


class Reader(TreeReader):
    def __init__(self, booster: Any, categories: Any) -> None:
        text = booster.model_to_string()
        self._head, *self._trees = sections(text)
        self._sizes = [2 * int(tree["num_leaves"]) - 1 for tree in self._trees]
        self._n_sums = int(self._head["num_tree_per_iteration"])
        self.objective, *words = self._head.get("objective", "custom").split()
        self._slope = next((float(w[8:]) for w in words if w.startswith("sigmoid:")), 1.0)
        self._rounds = len(self._trees) // self._n_sums if "average_output" in self._head else 1
        self.link: Link | None = _link(self.objective, "sqrt" in words)
        self._is_linear = any(tree.get("is_linear") == "1" for tree in self._trees)
        if self._is_linear:
            self.obstacle = f"has {_LINEAR}"
        self._read_columns(booster, text.partition("\nend of trees")[2], categories)

    def _read_columns(self, booster: Any, settings: str, option: Any) -> None:
        names = booster.feature_name()
        is_named = names != [f"Column_{j}" for j in range(len(names))]
        inputs = Inputs(names if is_named else None, len(names), spelling=_spelt)
        self._infos = self._head["feature_infos"].split()
        listed = re.search(r"^\[categorical_feature: ([\d,]+)\]$", settings, re.MULTILINE)
        declared = set(map(int, listed[1].split(","))) if listed else set()
        declared |= {j for j, info in enumerate(self._infos) if info[-1].isdigit()}
        self._lists = [pd.Index(known) for known in booster.pandas_categorical or ()]
        self._scores = possible(self._lists, self._infos, declared)
        self._known = cats.read_option(option, inputs)
        self._is_settled = bool(self._known) or not self._lists
        if self._known and self._lists:
            if [k.tolist() for k in self._known.values()] != [k.tolist() for k in self._lists]:
                raise OptionError(
                    "categories differs from the model's own lists, which in the order of their "
                    f"columns are {[known.tolist() for known in self._lists]}."
                )
        elif self._lists:
            columns, doubted = best_columns(self._scores)[0], rivals(self._scores)
            sure = [k for k, j in enumerate(columns) if j in declared or k not in doubted]
            self._known = {columns[k]: self._lists[k] for k in sure}
        categories: dict[int, Sequence[Any]] = dict.fromkeys(sorted(declared), ())
        categories |= {j: known.tolist() for j, known in self._known.items()}
        unsure: Any = np.isfinite(self._scores).any(axis=0) & (not self._is_settled)
        numeric = [j for j in range(len(names)) if j not in categories and not unsure[j]]
        codes = dict.fromkeys(numeric if "\n[zero_as_missing: 1]" in settings else (), 0)
        self.inputs = replace(inputs, categories=categories, numeric=numeric, gap_codes=codes)

    def bind(self, rows: Table) -> Self:
        bound = copy.copy(self)
        if not self._is_settled:
            bound._place_lists(rows)
        cats.check_categories(rows, bound._known)
        for j, feature in enumerate(rows.schema.features):
            if j not in bound._known and any(isinstance(c, str) for c in feature.categories):
                raise DataError(
                    f"Column {feature.name!r} holds text, but the model stores only numbers or "
                    f"codes for it, and no categories. {_WAY_OUT}"
                )
        return bound

    def _place_lists(self, rows: Table) -> None:
        names = rows.schema.names
        scores = evidence(self._lists, self._infos, self._scores, rows)
        columns = best_columns(scores)[0]
        if not columns:
            raise DataError(f"The model's lists of categories fit none of its columns. {_WAY_OUT}")
        self._known, self._is_settled = dict(zip(columns, self._lists, strict=True)), True
        for j, known in list(self._known.items()):
            if rows.schema.features[j].kind == "category":
                continue
            if not _are_codes(known):
                raise DataError(
                    f"Column {names[j]!r} holds plain numbers, but seems to have been a "
                    f"categorical of {known[:4].tolist()} in training. {_WAY_OUT}"
                )
            del self._known[j]
        for k, other in rivals(scores).items():
            if not _are_codes(self._lists[k]):
                raise DataError(
                    f"The model does not store which column has the categories "
                    f"{self._lists[k][:4].tolist()}. They fit both "
                    f"{names[columns[k]]!r} and {names[other]!r}. {_WAY_OUT}"
                )

    def native(self, rows: Table) -> Any:
        data = cats.with_categories(rows, self._known)
        if not isinstance(data, pd.DataFrame):
            return data
        typed = [j for j, dtype in enumerate(data.dtypes) if isinstance(dtype, pd.CategoricalDtype)]
        if typed == list(self._known) and len(typed) == len(self._lists):
            return data
        # LightGBM would pair its lists with the wrong columns, so it gets the codes themselves.
        for j in typed:
            column = data.iloc[:, j]
            data.isetitem(j, column.cat.codes.where(column.notna()) if j in self._known else column)
        return data.astype(np.float64).to_numpy()

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        cuts = cuts_of(self.splits(rows))
        return Hyperplanes.from_splits(
            rows, cuts, dict.fromkeys(cuts if self._is_linear else (), _LINEAR)
        )

    def splits(self, rows: Table) -> Trees:
        """In each tree the splits come first, and then the leaves."""
        decisions = self._nodes("decision_type", 0).astype(np.intp)
        cuts, zero = self._nodes("threshold", np.nan), around(-_ZERO, _ZERO)
        is_set = decisions & _CATEGORICAL > 0
        # Without a missing type, NaN is read as 0.
        has_default = decisions & _MISSING_TYPE > 0
        missing_left = np.where(has_default, decisions & _DEFAULT_LEFT > 0, cuts >= 0) & ~is_set
        cuts[cuts == -_ZERO] = zero[0]
        sample = self.native(rows.take(slice(1)))
        if isinstance(sample, np.ndarray) and sample.dtype.kind in "iu":
            # An array of integers goes through float32, which rounds the large ones.
            cuts = np.where(abs(cuts) < 2**24, cuts, float32_cuts(cuts))
        cuts[abs(cuts) >= _INFINITY] *= np.inf
        n_splits = np.repeat(np.array(self._sizes, dtype=np.intp) // 2, self._sizes)
        left, right = (self._nodes(f"{side}_child", 0) for side in ("left", "right"))
        trees = joined(
            self._sizes,
            feature=self._nodes("split_feature", -1),
            cut=cuts,
            left=np.where(left < 0, n_splits - left - 1, left),
            right=np.where(right < 0, n_splits - right - 1, right),
            missing_left=missing_left,
            sets=self._sets(is_set),
        )
        trees = with_gap(trees, zero, decisions & _MISSING_TYPE == _ZERO_IS_MISSING)
        known = {j: _listed_codes(self._infos[j]) for j in self.inputs.categories}
        known |= {j: categories.tolist() for j, categories in self._known.items()}
        trees = on_categories(trees, rows, cats.codes(rows, self._known))
        return replace(trees, categories=known, unlisted=())

    def sums(self) -> Sums:
        leaves = [
            np.concatenate([np.zeros(size // 2), numbers(tree, "leaf_value")])
            for tree, size in zip(self._trees, self._sizes, strict=True)
        ]
        classes = np.arange(len(leaves)) % self._n_sums
        values = by_class(np.concatenate([[], *leaves]), self._sizes, classes, self._n_sums)
        rate, steps = self._slope / self._rounds, 8.0
        if self.objective == "multiclassova":
            # Each class has its own logistic, and far from 0 two of them round to a tie.
            tops = np.bincount(classes, [leaf.max() for leaf in leaves], self._n_sums)
            steps *= 1 + np.exp(min(rate * tops.max(), 700))
        link = self.link and partial(scaled, self.link, self._slope, self._rounds)
        return Sums(values, 0, link, slack=float(steps * np.finfo(float).eps / rate))

    def _sets(self, is_set: Flags) -> dict[int, Flags]:
        """The threshold of a test of categories is the place of its bitset in its tree."""
        owners = np.repeat(np.arange(len(self._trees)), self._sizes)
        places = self._nodes("threshold", 0)
        bitsets = {
            k: np.split(numbers(tree, "cat_threshold"), numbers(tree, "cat_boundaries", int)[1:])
            for k, tree in enumerate(self._trees)
            if "cat_threshold" in tree
        }
        nodes = np.flatnonzero(is_set).tolist()
        return {node: set_bits(bitsets[owners[node]][int(places[node])]) for node in nodes}

    def _nodes(self, field: str, at_leaves: float) -> Floats:
        parts = [
            part
            for tree, size in zip(self._trees, self._sizes, strict=True)
            for part in (numbers(tree, field), np.full(size // 2 + 1, at_leaves))
        ]
        return np.concatenate([[], *parts])


def _listed_codes(info: str) -> list[int]:
    """Those that training saw in a categorical column, from text such as "-1:0:2"."""
    return [int(word) for word in info.split(":") if word.isdigit()]


def _are_codes(known: pd.Index) -> bool:
    """Such a list changes nothing, whichever column has it."""
    return bool(known.tolist() == list(range(len(known))))


def _link(objective: str, is_root: bool) -> Link | None:
    links: dict[str, Link | None] = {
        **dict.fromkeys(["binary", "multiclass", "cross_entropy"], expit),
        **dict.fromkeys(["poisson", "gamma", "tweedie"], np.exp),
        "cross_entropy_lambda": partial(np.logaddexp, 0),
        "multiclassova": None,
    }
    return links.get(objective, _signed_square if is_root else identity)


def _signed_square(sums: Floats) -> Floats:
    return sums * abs(sums)


def _spelt(name: str) -> str:
    return name.replace(" ", "_")
