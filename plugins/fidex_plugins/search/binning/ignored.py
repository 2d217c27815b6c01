"""Finding the features that make no difference to the model, so that no rule cites them."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from fidex_core import FidexError, Reference, Schema, Table, as_model_error
from fidex_core.capabilities import TreeEnsemble
from fidex_plugins.search.binning.probing import BATCH_CELLS, GroupTests
from fidex_plugins.search.kernels.boxes import Array

_FIRST_BATCH, _GROWTH, _HASHED_AT_ONCE = 16, 4, 1 << 18
# After each row has had every value changed, so many more rows get a random part changed.
_EXTRA_ROWS = 1024
# Splitting groups may take a twentieth of the reference rows, or else this many rows and cells.
_SPLIT_ROWS, _SPLIT_CELLS = 16_384, 1 << 23
# Features that moved no answer, and two rows of reference values that lie far apart.
_Idle = tuple[frozenset[int], Array]


def ignored_features(reference: Reference) -> frozenset[int]:
    """Those that the adapter knows to be unread, and those that asking the model shows to be.

    The model is asked once for each reference, and a sum of trees is not asked at all.
    """
    return frozenset(reference.hyperplanes().ignored) | _idle(reference)[0]


def ignored_for(reference: Reference, rows: Table, labels: Array) -> list[frozenset[int]]:
    """The same for each of these rows: a new row may hang on a feature that no old one does."""
    (found, ends), ignored = _idle(reference), ignored_features(reference)
    if not found or rows is reference.rows:
        return [ignored] * len(rows)

    def ask(values: Array) -> Array:
        with as_model_error(reference.predictor.name, "answer made-up rows"):
            return reference.predict(rows.with_values(values))[:, None]

    idle, answers, own = np.array(sorted(found)), labels[:, None], [ignored] * len(rows)
    values = rows.values.astype(np.result_type(rows.values, ends), copy=False)
    step = max(1, BATCH_CELLS // ends.size)
    with warnings.catch_warnings(action="ignore"), suppress(FidexError):
        for start in range(0, len(rows), step):
            changed = np.repeat(values[start : start + step, None], 2, axis=1)
            changed[:, :, idle] = ends[:, idle]
            said = ask(changed.reshape(-1, ends.shape[1])).reshape(-1, 2)
            for i in start + np.flatnonzero((said != answers[start : start + step]).any(axis=1)):
                tests = GroupTests(ask, idle, _SPLIT_CELLS // ends.shape[1])
                tests.run(values[[i, i]], answers[[i, i]], ends)
                own[i] -= found - set(tests.idle.tolist())
        return own
    return [ignored - found] * len(rows)  # the model refused the rows that we made up


def _idle(reference: Reference) -> _Idle:
    def find() -> _Idle:
        cuts = reference.hyperplanes()
        is_known = cuts.own and reference.predictor.capability(TreeEnsemble) is not None
        is_constant = reference.classes and reference.labels.min() == reference.labels.max()
        if not (is_known or is_constant) and reference.made_up.parts is None:
            # A model may refuse the rows that we make up.
            with warnings.catch_warnings(action="ignore"), suppress(FidexError):
                return _ask_the_model(reference)
        return frozenset(), np.empty(0)

    return reference.cached(_idle, find)


def _ask_the_model(reference: Reference) -> _Idle:
    values, (n_rows, width) = reference.rows.values, reference.rows.values.shape
    lows, highs = np.fmin.reduce(values), np.fmax.reduce(values)
    varies = lows < highs
    if values.dtype.kind == "f":
        only_by_gaps = (lows == highs) & np.isnan(values.min(axis=0))
        highs[only_by_gaps], varies[only_by_gaps] = np.nan, True
    varies[list(reference.hyperplanes().ignored)] = False
    order = _neighbours_together(reference.rows.schema)
    tests = GroupTests(
        lambda changed: _answers(reference, reference.rows.with_values(changed)),
        order[varies[order]],
        max(n_rows // 20, min(_SPLIT_ROWS, _SPLIT_CELLS // width)),
    )
    answers = _answers(reference, reference.rows)
    rng = np.random.default_rng(reference.random_state)
    for picked, must_change in _batches(n_rows, width, rng):
        if not len(tests.idle):
            break
        rows, idle = values[picked], tests.idle
        others, own = rows.copy(), rows[:, idle]
        donors = values[np.ix_(rng.integers(n_rows, size=len(rows)), idle)]
        draws = rng.integers(4, size=own.shape, dtype=np.uint8)
        new = np.where(draws < 2, np.where(draws, lows[idle], highs[idle]), donors)
        if must_change:
            is_same = (new == own) | ((new != new) & (own != own))
            new = np.where(is_same, np.where(own == lows[idle], highs[idle], lows[idle]), new)
        others[:, idle] = new
        tests.run(rows, answers[picked], others)
    count, labels = width + 1, reference.labels
    while 0 < len(tests.idle) < count:
        # Two rows that differ in their class and in idle features alone would get no pure rule.
        count, keys = len(tests.idle), row_hashes(values, np.delete(np.arange(width), tests.idle))
        one, other = conflicts(keys, labels, labels)[:, : BATCH_CELLS // width + 1]
        tests.run(values[one], answers[one], values[other])
    return frozenset(tests.idle.tolist()), np.array([lows, highs])


def _batches(n_rows: int, width: int, rng: np.random.Generator) -> Iterator[tuple[Array, bool]]:
    """Every row, in growing batches: most models show all that they read in the first."""
    order, start, size = rng.permutation(n_rows), 0, _FIRST_BATCH
    most = max(1, BATCH_CELLS // width)
    while start < n_rows:
        yield order[start : start + min(size, most)], True
        start, size = start + min(size, most), min(size * _GROWTH, most)
    # Two flags that are always flipped together would hide their XOR.
    yield rng.integers(n_rows, size=min(_EXTRA_ROWS, 3 * n_rows, most)), False


def row_hashes(values: Array, columns: Any = slice(None)) -> Array:
    """Equal for rows that are equal in these columns, and next to never for others."""
    hashes = []
    for block in np.array_split(values, values.size // _HASHED_AT_ONCE + 1):
        cells = block[:, columns] + np.float64(0)
        bits = np.where(cells == cells, cells, np.nan).view(np.uint64)
        factors = np.random.default_rng(0).integers(1 << 63, size=bits.shape[1], dtype=np.uint64)
        hashes.append((bits ^ (bits >> np.uint64(32))) @ (2 * factors + 1))
    return np.concatenate(hashes)


def conflicts(keys: Array, labels: Array, by: Array) -> Array:
    """2 × pairs of rows that have one key but two classes, and are neighbours when sorted `by`."""
    order = np.lexsort((by, keys))
    places = np.flatnonzero((np.diff(keys[order]) == 0) & (np.diff(labels[order]) != 0))
    return order[np.array([places, places + 1])]


def _neighbours_together(schema: Schema) -> Array:
    """The features in order; pixels in Z order, so that any run of them is about square."""
    shape = schema.image_shape
    if shape is None or np.prod(shape) != len(schema):
        return np.arange(len(schema))
    places = np.indices(shape).reshape(len(shape), -1)
    bits = range(max(shape).bit_length())
    return np.lexsort([axis >> bit & 1 for bit in bits for axis in places])


def _answers(reference: Reference, rows: Table) -> Array:
    with as_model_error(reference.predictor.name, "answer made-up rows"):
        labels, scores = reference.ask(rows)
    usual = reference.basis.mean or 0  # a regressor's numbers may all lie far from zero
    return labels[:, None] if scores is None else np.column_stack([labels, scores - usual])
