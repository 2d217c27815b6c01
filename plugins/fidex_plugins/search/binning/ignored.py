"""Finding the features that make no difference to the model, so that no rule cites them."""

import warnings
from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fidex_core import DataError, OptionError, Reference, Schema, Table, counted, listing
from fidex_core.capabilities import TreeEnsemble
from fidex_plugins.search.binning.probing import BATCH_CELLS, GroupTests
from fidex_plugins.search.binning.screening import screened
from fidex_plugins.search.kernels.boxes import Array

_FIRST_BATCH, _GROWTH = 16, 4
# After each row has had every value changed, so many more rows get a random part changed.
_EXTRA_ROWS = 1024
# Splitting groups may take a twentieth of the reference rows, or else this many rows and cells.
_SPLIT_ROWS, _SPLIT_CELLS = 16_384, 1 << 23


class _Found(NamedTuple):
    features: frozenset[int]
    lows: Array  # these two: per feature, two reference values that lie far apart
    highs: Array


class _Refused(Exception):
    """The model gave no answer for rows that we made up."""


def usable_features(
    reference: Reference,
    include: Collection[str] | None = None,
    exclude: Collection[str] = (),
    ignored: frozenset[int] | None = None,
) -> tuple[list[int], list[str]]:
    """The positions of the features that rules may cite, and notes on those left out."""
    chosen = allowed_features(reference, include, exclude, is_screened=False)
    ignored = ignored_features(reference) if ignored is None else ignored
    allowed = screened(reference, chosen)
    usable, notes = sorted(set(allowed) - ignored), notes_on_ignored(reference, allowed, ignored)
    if len(usable) < (read := len(set(chosen) - ignored)):
        notes.append(
            f"Of {read:,} features, the search used the {len(usable):,} that tell most about the "
            "model's answers. To choose others, pass include_features."
        )
    return usable, notes


def ignored_features(reference: Reference) -> frozenset[int]:
    """Those that the adapter knows to be unread, and those that asking the model shows to be.

    The model is asked once for each reference, and a sum of trees is not asked at all.
    """
    return frozenset(reference.hyperplanes().ignored) | _found(reference).features


def ignored_for(reference: Reference, rows: Table, labels: Array) -> list[frozenset[int]]:
    """The same for each of these rows: a new row may hang on a feature that no old one does."""
    found, ignored = _found(reference), [ignored_features(reference)] * len(rows)
    if not found.features or rows is reference.rows:
        return ignored
    idle, answers = np.array(sorted(found.features)), labels[:, None]
    ask, ends = partial(_ask, reference, rows, False), np.array([found.lows, found.highs])
    values = rows.values.astype(np.result_type(rows.values, ends), copy=False)
    step = max(1, BATCH_CELLS // ends.size)
    try:
        for start in range(0, len(rows), step):
            changed = np.repeat(values[start : start + step, None], 2, axis=1)
            changed[:, :, idle] = ends[:, idle]
            said = ask(changed.reshape(-1, ends.shape[1])).reshape(-1, 2)
            for i in start + np.flatnonzero((said != answers[start : start + step]).any(axis=1)):
                tests = GroupTests(ask, idle, _SPLIT_CELLS // ends.shape[1])
                tests.run(values[[i, i]], answers[[i, i]], ends)
                ignored[i] -= found.features - set(tests.idle.tolist())
    except _Refused:
        return [ignored_features(reference) - found.features] * len(rows)
    return ignored


def allowed_features(
    reference: Reference,
    include: Collection[str] | None,
    exclude: Collection[str],
    is_screened: bool = True,
) -> list[int]:
    schema = reference.rows.schema
    try:
        allowed = set(range(len(schema)) if include is None else map(schema.position, include))
        allowed -= set(map(schema.position, exclude))
    except DataError as error:
        raise OptionError(f"Check include_features and exclude_features. {error}") from error
    if not allowed:
        raise OptionError("include_features and exclude_features leave no feature for the rules.")
    return screened(reference, sorted(allowed)) if is_screened else sorted(allowed)


def notes_on_ignored(
    reference: Reference, allowed: Collection[int], ignored: Collection[int]
) -> list[str]:
    schema, left_out = reference.rows.schema, [j for j in allowed if j in ignored]
    if not left_out:
        return []
    named = listing(schema.names[j] for j in left_out)
    if schema.image_shape is not None:
        first, last = schema.names[left_out[0]], schema.names[left_out[-1]]
        named = f"{counted(len(left_out), 'pixel')} of {len(schema):,}, from {first} to {last}"
    if set(left_out) <= set(reference.hyperplanes().ignored):
        return [f"The model ignores {named}, which no rule cites."]
    return [
        f"The model ignores {named}, which no rule cites: other values there changed its answer "
        "for no reference row."
    ]


def _found(reference: Reference) -> _Found:
    def find() -> _Found:
        cuts, nothing = reference.hyperplanes(), _Found(frozenset(), np.empty(0), np.empty(0))
        is_known = cuts.own and reference.predictor.capability(TreeEnsemble) is not None
        is_by_parts = reference.made_up.parts is not None
        is_constant = reference.classes and reference.labels.min() == reference.labels.max()
        if is_known or is_by_parts or is_constant:
            return nothing
        try:
            return _ask_the_model(reference)
        except _Refused:
            return nothing

    return reference.cached(_Found, find)


def _ask_the_model(reference: Reference) -> _Found:
    values, (n_rows, width) = reference.rows.values, reference.rows.values.shape
    lows, highs = np.fmin.reduce(values), np.fmax.reduce(values)
    varies = lows < highs
    if values.dtype.kind == "f":
        only_by_gaps = (lows == highs) & np.isnan(values.min(axis=0))
        highs[only_by_gaps], varies[only_by_gaps] = np.nan, True
    varies[list(reference.hyperplanes().ignored)] = False
    order = _neighbours_together(reference.rows.schema)
    tests = GroupTests(
        partial(_ask, reference, reference.rows, reference.scores is not None),
        order[varies[order]],
        max(n_rows // 20, min(_SPLIT_ROWS, _SPLIT_CELLS // width)),
    )
    answers = _answers(reference, reference.labels, reference.scores)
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
    while len(tests.idle):
        # Two rows that differ in their class and in idle features alone would get no pure rule.
        count, (one, other) = len(tests.idle), _twins(values, reference.labels, tests.idle)
        tests.run(values[one], answers[one], values[other])
        if len(tests.idle) == count:
            break
    return _Found(frozenset(tests.idle.tolist()), lows, highs)


def _batches(n_rows: int, width: int, rng: np.random.Generator) -> Iterator[tuple[Array, bool]]:
    """Every row, in growing batches: most models show all that they read in the first."""
    order, start, size = rng.permutation(n_rows), 0, _FIRST_BATCH
    most = max(1, BATCH_CELLS // width)
    while start < n_rows:
        yield order[start : start + min(size, most)], True
        start, size = start + min(size, most), min(size * _GROWTH, most)
    # Two flags that are always flipped together would hide their XOR.
    yield rng.integers(n_rows, size=min(_EXTRA_ROWS, 3 * n_rows, most)), False


def _twins(values: Array, labels: Array, idle: Array) -> tuple[Array, Array]:
    kept, step = np.delete(np.arange(values.shape[1]), idle), BATCH_CELLS // values.shape[1] + 1
    keys = np.concatenate(
        [row_hashes(values[start : start + step, kept]) for start in range(0, len(values), step)]
    )
    order = np.lexsort((labels, keys))
    pairs = np.flatnonzero((np.diff(keys[order]) == 0) & (np.diff(labels[order]) != 0))[:step]
    return order[pairs], order[pairs + 1]


def row_hashes(values: Array) -> Array:
    """Equal for equal rows, and next to never for others."""
    bits = np.where(values == values, values + np.float64(0), np.nan).view(np.uint64)
    factors = np.random.default_rng(0).integers(1 << 63, size=values.shape[1], dtype=np.uint64)
    return (bits ^ (bits >> np.uint64(32))) @ (2 * factors + 1)


def _neighbours_together(schema: Schema) -> Array:
    """The features in order; pixels in Z order, so that any run of them is about square."""
    shape = schema.image_shape
    if shape is None or np.prod(shape) != len(schema):
        return np.arange(len(schema))
    places = np.indices(shape).reshape(len(shape), -1)
    return np.lexsort(
        [axis >> bit & 1 for bit in range(max(shape).bit_length()) for axis in places]
    )


def _ask(reference: Reference, like: Table, with_scores: bool, values: Array) -> Array:
    try:
        with warnings.catch_warnings(action="ignore"):
            rows = like.with_values(values)
            said = reference.ask(rows) if with_scores else (reference.predict(rows), None)
            return _answers(reference, *said)
    except Exception as error:
        raise _Refused from error


def _answers(reference: Reference, labels: Array, scores: Array | None) -> Array:
    usual = reference.basis.mean or 0  # a regressor's numbers may all lie far from zero
    return labels[:, None] if scores is None else np.column_stack([labels, scores - usual])
