"""Checks, on a few rows, that a model is fed rightly and answers as its adapter says.

Each returns a doubt as a sentence, or None. None of them changes the model.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fidex_core._util.wording import listing
from fidex_core.data.table import Table
from fidex_core.errors import FidexError
from fidex_core.model.labelling import UNKNOWN, positions_among
from fidex_core.model.predictor import HyperplaneSource

if TYPE_CHECKING:
    from fidex_core.model.cuts import Hyperplanes
    from fidex_core.model.reference import Reference

Index = NDArray[np.intp]

# A sample is a fiftieth of the rows, within these counts, and has at most this many cells.
_FEWEST, _MOST, _CELLS = 32, 256, 1 << 19
# Another batch may round otherwise, so a row whose two best scores are this close proves nothing.
_TIE = 1e-4
_MOST_COLUMNS = 500


def doubts(reference: Reference, model: Any, X: Any) -> Iterator[str]:
    """`model` is the user's own object, or None if its answers are not meant to be ours."""
    chosen = _sample(reference)
    doubt = None
    if reference.predictor.is_live:
        doubt = _varying(reference, chosen) or _unlike_its_own(reference, chosen, model, X)
    yield from filter(None, [doubt, _one_class(reference, chosen), _rounded(reference.rows)])


def _rounded(rows: Table) -> str | None:
    if not rows.rounded:
        return None
    return (
        f"{listing(rows.rounded)} holds whole numbers above 2^53. The model gets them exactly, but "
        "rules see them rounded, and cannot tell close ones apart. Subtract an offset from the "
        "column, or make it categorical."
    )


def _sample(reference: Reference) -> Index:
    rows = reference.rows if reference.rows.raw is None else reference.rows.raw
    n_rows, width = len(rows), len(rows.schema)
    size = min(np.clip(n_rows // 50, _FEWEST, _MOST), max(4, _CELLS // width), n_rows)
    chosen = np.random.default_rng(0).choice(n_rows, size, replace=False)
    if reference.scores is not None and reference.scores.shape[1] > 1:
        second, best = np.sort(reference.scores[chosen])[:, -2:].T
        chosen = chosen[best - second > _TIE]
    return chosen


def _varying(reference: Reference, chosen: Index) -> str | None:
    """Rows of one class alone make the most unusual batch, which shows up batch statistics."""
    labels = reference.labels[chosen]
    alike = labels == labels[:1]
    changed = sum(
        int((reference.predict(reference.rows.take(chosen[part])) != labels[part]).sum())
        for part in (alike, ~alike)
    )
    if not changed:
        return None
    return (
        f"The model's answers vary: asked again in another batch, it gave {changed} of "
        f"{len(chosen)} rows a different label, so no figure here can be trusted. It is random, or "
        "depends on the batch or on the rows' order. Is dropout on, or a network in train mode?"
    )


def _unlike_its_own(reference: Reference, chosen: Index, model: Any, X: Any) -> str | None:
    if not len(chosen) or not callable(getattr(model, "predict", None)) or isinstance(X, Table):
        return None
    schema = (reference.rows if reference.rows.raw is None else reference.rows.raw).schema
    try:
        with warnings.catch_warnings(action="ignore"):
            rows: Any = (
                [X[i] for i in chosen] if isinstance(X, list) else getattr(X, "iloc", X)[chosen]
            )
            if hasattr(rows, "columns") and set(schema.names) <= set(rows.columns):
                rows = rows[list(schema.names)]
            answers = np.asarray(model.predict(rows)).reshape(len(chosen))
            own = positions_among(reference.classes, answers)
    except Exception:  # The object need not take the rows as they are; its adapter does.
        return None
    changed = int((own != reference.labels[chosen]).sum())
    if not changed or (own == UNKNOWN).any():
        return None
    return (
        f"The adapter's labels differ from those of {type(model).__name__}.predict on your own "
        f"rows, for {changed} of {len(chosen)} rows tried. The rules describe the adapter's "
        "answers. Check the columns' types and categories against those of training."
    )


def _one_class(reference: Reference, chosen: Index) -> str | None:
    labels = reference.labels
    is_plain = reference.predictor.is_live and reference.basis.question is None
    if (
        not is_plain
        or len(labels) < 20
        or len(reference.classes) < 2
        or labels.min() < labels.max()
    ):
        return None
    suspects = {}
    with suppress(FidexError):
        suspects = dict(_suspects(reference, chosen))
    found = [
        f"{listing((name for name in suspects if suspects[name] == sign), 5)}: {sign}"
        for sign in dict.fromkeys(suspects.values())
    ]
    name = reference.basis.class_name(reference.classes[labels[0]])
    return (
        f"The model gives one class, {name!r}, to every row. That usually means that it is fed "
        "other units, spellings or columns than it was trained on."
        + (f" Suspect columns are {'; '.join(found)}." if found else "")
    )


def _suspects(reference: Reference, chosen: Index) -> Iterator[tuple[str, str]]:
    rows, predictor = reference.rows, reference.predictor
    if len(rows.schema) > _MOST_COLUMNS or rows.schema.image_shape or rows.raw is not None:
        return
    has_cuts = predictor.capability(HyperplaneSource) is not None
    planes = reference.hyperplanes() if has_cuts else None
    numbers = []
    for j, feature in enumerate(rows.schema.features):
        values, known = rows.distinct(j), predictor.inputs.categories.get(j)
        cuts = planes.cuts[j] if planes and planes.own else np.empty(0)
        if planes and j in planes.ignored:
            continue
        if not len(values):
            yield feature.name, "every value is missing"
        elif known and not {feature.categories[int(v)] for v in values} <= set(known):
            yield feature.name, "categories that the model does not know"
        elif len(cuts) and (values[-1] <= cuts[0] or values[0] > cuts[-1]):
            yield feature.name, "all values lie beyond the model's cuts"
        elif len(values) == 1:
            yield feature.name, "one value only"
        elif feature.kind == "number" and not len(cuts) and np.abs(values).max() > 10:
            numbers.append(j)
    some = rows.take(chosen[:8])
    for j in numbers[:50]:
        scaled = some.values.astype(float)
        scaled[:, j] = (scaled[:, j] - rows.distinct(j).mean()) / rows.distinct(j).std()
        if (reference.predict(some.with_values(scaled)) != reference.labels[0]).any():
            yield rows.schema.names[j], "the answer changes when it is rescaled"


def doubt_of_cuts(reference: Reference, planes: Hyperplanes) -> str | None:
    """Move rows as far as real values go without crossing a cut. No answer should change."""
    if reference.notes:
        return None
    chosen, rows, rng = _sample(reference), reference.rows, np.random.default_rng(0)
    some = rows.take(chosen)
    donors = rows.values_at(rng.permutation(len(rows))[: 4 * len(chosen)])
    moved = np.array(some.values)
    ignored = sorted(planes.ignored)
    moved[:, ignored] = np.roll(moved[:, ignored], 1, axis=0)
    for j in rng.permutation(len(rows.schema))[: 4 * _MOST_COLUMNS].tolist():
        if j not in planes.ignored and rows.schema.features[j].kind != "category":
            known = np.flatnonzero(~np.isnan(moved[:, j]))
            pool = np.sort(np.concatenate([moved[known, j], donors[~np.isnan(donors[:, j]), j]]))
            cells, own = (
                planes.cuts[j].searchsorted(pool),
                planes.cuts[j].searchsorted(moved[known, j]),
            )
            ends = cells.searchsorted(own), cells.searchsorted(own, "right") - 1
            moved[known, j] = pool[np.where(rng.random(len(known)) < 0.5, *ends)]
    try:
        changed = int(
            (reference.predict(some.with_values(moved)) != reference.labels[chosen]).sum()
        )
    except FidexError:  # a model may refuse a mixture of values that no real row has
        return None
    if not changed:
        return None
    return (
        f"The adapter's cuts do not explain the model: {changed} of {len(chosen)} rows changed "
        "their answer without crossing one. Bounds are therefore not called the model's own."
    )
