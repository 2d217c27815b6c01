"""Comparing the trees that an adapter gives with the model's own answers."""

import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from fidex_core.capabilities._network_sums import sums_of
from fidex_core.capabilities._tree_ensemble import Mask, TreeEnsemble
from fidex_core.capabilities._trees import NONE, Floats, Index, Trees
from fidex_core.data.table import Table
from fidex_core.errors import FidexError, ModelError
from fidex_core.model.column_map import unknown_category
from fidex_core.model.labelling import ask
from fidex_core.model.reference import Reference
from fidex_core.sampling.domains import typed_ends

# Rows of each kind, fewer for wide tables and for many trees, and calls for rows that are refused.
_ROWS, _CELLS, _LEAVES, _CALLS = 256, 1 << 20, 1 << 15, 200
_ASKED_ALONE, _FAR = 3, 1e30
# The reference rows have their answers already, so this many times as many are compared.
_KNOWN = 8
_REFUSED, _UNASKED = -1, -2


class CheckedTrees(NamedTuple):
    """`rows` are the reference rows, with a code for every category that the model knows.

    Where it cannot list those, `others` holds the code of a made-up one that stands for the rest.
    `refused` holds each feature and code for which the model gives no answer.
    """

    rows: Table
    trees: Trees
    others: Mapping[int, int]
    refused: Collection[tuple[int, int]]


def checked_trees(reference: Reference) -> CheckedTrees:
    """The model's trees, compared once with its answers. A ModelError says where they differ."""
    return reference.cached(CheckedTrees, lambda: _Comparison(reference).run())


class _Comparison:
    def __init__(self, reference: Reference) -> None:
        self._reference, self._random = reference, np.random.default_rng(0)
        source = None if reference.rows.schema.representation else sums_of(reference.predictor)
        source = source or reference.capability(TreeEnsemble)  # which says why there is none
        rows, trees = source.read(reference.rows, reference.predictor.inputs.categories)
        features = rows.schema.features
        # A categorical type lists the categories in the model's place.
        unlisted = [j for j in trees.unlisted if rows.dtypes[j].name != "category"]
        self._others = {j: len(features[j].categories) for j in unlisted}
        if unlisted:
            rows = rows.knowing({j: [unknown_category(features[j].categories)] for j in unlisted})
            trees = replace(source.trees(rows), unnamed=trees.unnamed)
        self._rows, self._trees = rows, trees
        room = min(_ROWS, _CELLS // len(features), _LEAVES // max(len(trees.roots), 1))
        self._count = max(room, 16)
        self._some = self._random.permutation(len(rows))[: _KNOWN * self._count]
        self._real = rows.values_at(self._some).astype(np.float64)
        self._compares_scores = reference.scores is not None and trees.link is not None

    def run(self) -> CheckedTrees:
        reference, some, trees = self._reference, self._some, self._trees
        scores = None if reference.scores is None else reference.scores[some]
        sums = self._sums(self._real)
        # A score may be no probability of the trees, and only labels are proved.
        self._compares_scores = self._compares_scores and not (
            reference.classes and self._scores_differ(sums, scores).any()
        )
        self._compare(sums, reference.labels[some], scores, lambda _: "a reference row")

        claimed = self._random.permutation(sorted(trees.refuses_missing))[:_ASKED_ALONE]
        if any(self._ask(self._changed([j], [np.nan]))[0][0] >= 0 for j in claimed):
            trees = self._trees = replace(trees, refuses_missing=())
        features, cells = self._single_changes()
        said = self._check(self._changed(features, cells), features)
        changes = zip(features[said == _REFUSED].tolist(), cells[said == _REFUSED], strict=True)
        refusing, refused = set(trees.refuses_missing), set()
        for j, cell in changes:
            if np.isnan(cell):
                refusing.add(j)
            elif self._rows.schema.features[j].kind == "category":
                refused.add((j, int(cell)))
        self._trees = replace(trees, refuses_missing=frozenset(refusing))

        values, features = self._beside_tests(refused)
        self._check(values, features)
        for i in self._random.permutation(len(values))[:_ASKED_ALONE]:
            self._check(values[[i]], features[[i]])
        return CheckedTrees(self._rows, self._trees, self._others, refused)

    def _changed(self, features: Index | list[int], cells: Floats | list[float]) -> Floats:
        """Reference rows, each with one of these values."""
        values = self._real[np.arange(len(features)) % len(self._real)]
        values[np.arange(len(features)), features] = cells
        return values

    def _single_changes(self) -> tuple[Index, Floats]:
        """Each category, a gap and two far numbers, first for the features that the trees test."""
        schema, tested = self._rows.schema, np.unique(self._trees.feature).tolist()
        order = dict.fromkeys([*tested, *range(min(len(schema), self._count))])
        features, cells = [], []
        for j in [j for j in order if j != NONE][: self._count]:
            count = len(schema.features[j].categories)
            own = list(np.arange(count if j in tested else min(count, _ASKED_ALONE), dtype=float))
            if schema.features[j].kind == "number":
                far = np.fmax.reduce(abs(self._real[:, j]), initial=1) * np.array([10.0])
                own = list(np.r_[typed_ends(self._rows.dtypes[j], -far, far)])
            own += [np.nan] * (j not in self._trees.refuses_missing)
            features += [j] * len(own)
            cells += own
        most = max(_CELLS // len(schema), 3 * self._count)
        return np.array(features[:most], dtype=np.intp), np.array(cells[:most])

    def _beside_tests(self, refused: Collection[tuple[int, int]]) -> tuple[Floats, Index]:
        """Rows that reach some of the splits, on either side of each and with a gap there."""
        trees, ends = self._trees, self._ends(refused)
        splits = np.flatnonzero(trees.feature != NONE)
        nodes = np.resize(self._random.permutation(splits), self._count * bool(len(splits)))
        parent = np.full(len(trees.feature), NONE)
        parent[trees.left[splits]] = parent[trees.right[splits]] = splits
        i, child = np.arange(len(nodes)), nodes.copy()
        values = self._real[i % len(self._real)]
        while len(i := i[parent[child[i]] != NONE]):
            above = parent[child[i]]
            j, is_left = trees.feature[above], trees.left[above] == child[i]
            wanted = np.where(is_left, *ends[:, above])
            strays = (trees.goes_left(above, values[i, j]) != is_left) & ~np.isnan(wanted)
            values[i[strays], j[strays]], child[i] = wanted[strays], above
        values, features = np.tile(values, (3, 1)), np.tile(trees.feature[nodes], 3)
        cells = np.r_[ends[0, nodes], ends[1, nodes], np.full(len(nodes), np.nan)]
        values[np.arange(len(cells)), features] = cells
        is_taken = ~np.isnan(cells) | ~np.isin(features, list(trees.refuses_missing))
        return values[is_taken], features[is_taken]

    def _ends(self, refused: Collection[tuple[int, int]]) -> Floats:
        """For each node, the last value that goes left and the first that goes right, or NaN."""
        trees, rows = self._trees, self._rows
        ends = np.full((2, len(trees.feature)), np.nan)
        has_cut = (trees.feature != NONE) & (trees.category_set == NONE) & (abs(trees.cut) < _FAR)
        for dtype in set(rows.dtypes):
            has_type = np.array([dtype == each for each in rows.dtypes])
            nodes = np.flatnonzero(has_cut & has_type[trees.feature])
            ends[::-1, nodes] = typed_ends(dtype, trees.cut[nodes], trees.cut[nodes])
        for j in np.unique(trees.feature[trees.category_set != NONE]).tolist():
            nodes = np.flatnonzero(trees.feature == j)
            codes = self._random.permutation(len(rows.schema.features[j].categories))
            for code in (code for code in codes[:32] if (j, code) not in refused):
                ends[1 - trees.goes_left(nodes, np.full(len(nodes), float(code))), nodes] = code
        return ends

    def _ask(self, values: Floats) -> tuple[Index, Floats]:
        """The model's labels and scores. Rows that it refuses are found by halving."""
        labels = np.full(len(values), _UNASKED)
        scores = np.full((len(values), len(self._reference.classes) or 1), np.nan)
        batches = [np.arange(len(values))] if len(values) else []
        for some in islice(batches, _CALLS):
            try:
                with warnings.catch_warnings(action="ignore"):
                    rows = self._rows.with_values(values[some])
                    said, found = ask(self._reference.predictor, rows, self._compares_scores, False)
                labels[some], scores[some] = said, np.nan if found is None else found
            except FidexError:
                labels[some] = _REFUSED if len(some) == 1 else _UNASKED
                batches += np.array_split(some, 2) if len(some) > 1 else ()
        return labels, scores

    def _check(self, values: Floats, features: Index) -> Index:
        labels, scores = self._ask(values)
        said = np.flatnonzero(labels >= 0)

        def describe(i: int) -> str:
            feature = self._rows.schema.features[j := features[said[i]]]
            value = feature.decode(values[said[i], j])
            told = "missing" if value is None else f"= {value!r}"
            return f"a row with {feature.name!r} {told}{', asked alone' * (len(values) == 1)}"

        if len(said):
            self._compare(self._sums(values[said]), labels[said], scores[said], describe)
        return labels

    def _sums(self, values: Floats) -> Floats:
        return self._trees.bounds(self._rows.with_values(values))

    def _compare(
        self, sums: Floats, labels: Index, scores: Floats | None, describe: Callable[[int], str]
    ) -> None:
        reference, trees = self._reference, self._trees
        fits = np.full(len(labels), not reference.classes)
        for outcome in trees.outcomes:
            weights = outcome.weights.T
            margins = sums[1] @ weights.clip(min=0) + sums[0] @ weights.clip(max=0) - outcome.limits
            is_said = labels == reference.class_positions([outcome.label])[0]
            fits |= is_said & (margins >= 0).all(axis=1)
        differs = ~fits | (self._compares_scores and self._scores_differ(sums, scores))
        for i in np.flatnonzero(differs)[:1].tolist():
            what = "probability" if fits[i] and reference.classes else "answer"
            raise ModelError(
                f"The sums that were read from {reference.predictor.name} give another {what} than "
                f"it does for {describe(i)}, so nothing can be proved from them."
            )

    def _scores_differ(self, sums: Floats, scores: Floats | None) -> Mask:
        with np.errstate(all="ignore"):
            low, high = (self._trees.link or np.asarray)(sums[:, :, 0])
        second = np.asarray(scores)[:, -1]
        return abs(second - second.clip(low, high)) > 1e-5 * np.maximum(abs(second), 1)
