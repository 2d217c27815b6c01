"""Checks, on a few rows, that a model is fed rightly and answers as its adapter says.

What could make the rules those of another model is an error. None of them changes the model.
"""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from fidex_core._util.wording import listing
from fidex_core.data.table import Table
from fidex_core.errors import FidexError, ModelError
from fidex_core.model.adapting import adapter_for
from fidex_core.model.labelling import UNKNOWN, Index, positions_among
from fidex_core.model.predictor import HyperplaneSource
from fidex_core.model.reference import Reference

_MOST_COLUMNS = 500


def doubts(reference: Reference, model: Any, X: Any) -> Iterator[str]:
    """`model` is the user's own object, or None if its answers are not meant to be ours."""
    chosen = reference.answers.clear_sample()
    if reference.predictor.is_live:
        _check_steady(reference, chosen)
        _check_like_its_own(reference, _of_known_categories(reference, chosen), model, X)
        labels, is_plain = reference.labels, reference.basis.question is None
        if is_plain and len(labels) >= 20 and len(reference.classes) > 1 and not np.ptp(labels):
            yield _one_class(reference, chosen)
    if rounded := reference.rows.rounded:
        yield (
            f"{listing(rounded)} holds whole numbers above 2^53. The model gets them exactly, but "
            "rules see them rounded, and cannot tell close ones apart. Subtract an offset from the "
            "column, or make it categorical."
        )


def _check_steady(reference: Reference, chosen: Index) -> None:
    """Rows of one class alone make the most unusual batch, which shows up batch statistics."""
    alike = reference.labels[chosen] == reference.labels[chosen[:1]]
    ask = reference.predict if reference.classes else lambda rows: reference.ask(rows)[1]
    parts = (part for part in (chosen[alike], chosen[~alike]) if len(part))
    changed = sum(_changed(reference, part, ask(reference.rows.take(part))) for part in parts)
    if changed:
        raise ModelError(
            f"The model's answers vary: asked again in another batch, it gave {changed} of "
            f"{len(chosen)} rows a different answer. It is random, or depends on the batch or on "
            "the rows' order. Switch off dropout and train mode. To explain the answers of one "
            "run, pass Recorded(predictions) in place of the model, or --recorded COLUMN."
        )


def _changed(reference: Reference, chosen: Index, answers: Any) -> int:
    """How many of these classes' positions, or of these numbers, differ by more than rounding."""
    if reference.classes or (known := reference.scores) is None:
        return int((answers != reference.labels[chosen]).sum())
    return int((~np.isclose(answers.ravel(), known[chosen, 0], 1e-5, 1e-3 * known.std())).sum())


def _of_known_categories(reference: Reference, chosen: Index) -> Index:
    """An adapter may pass a category that the model does not know as a gap, and that is told."""
    rows = reference.rows.model_input
    for j, known in reference.predictor.inputs.categories.items():
        codes = rows.schema.features[j].codes
        if known and (unknown := [codes[value] for value in codes.keys() - set(known)]):
            chosen = chosen[~np.isin(rows.values_at(chosen)[:, j], unknown)]
    return chosen


def _check_like_its_own(reference: Reference, chosen: Index, model: Any, X: Any) -> None:
    if not len(chosen) or not callable(getattr(model, "predict", None)) or isinstance(X, Table):
        return
    schema, cells = reference.rows.model_input.schema, getattr(X, "iloc", X)
    try:
        with warnings.catch_warnings(action="ignore"):
            rows: Any = [X[i] for i in chosen] if isinstance(X, list) else cells[chosen]
            if hasattr(rows, "columns") and set(schema.names) <= set(rows.columns):
                rows = rows[list(schema.names)]
            answers = np.asarray(model.predict(rows)).reshape(len(chosen))
            own = positions_among(reference.classes, answers)
    except Exception:  # The object need not take the rows as they are; its adapter does.
        return
    changed = _changed(reference, chosen, own if reference.classes else answers)
    if changed and (own != UNKNOWN).all():
        adapter = adapter_for(model).spec.name
        raise ModelError(
            f"The adapter's labels differ from those of {type(model).__name__}.predict on your own "
            f"rows, for {changed} of {len(chosen)} rows tried. Check the columns' types and "
            'categories against those of training. To explain predict, pass adapter="black-box" '
            f'(--adapter black-box); to explain the adapter\'s labels, adapter="{adapter}".'
        )


def _one_class(reference: Reference, chosen: Index) -> str:
    suspects: dict[str, list[str]] = {}
    with suppress(FidexError):
        for column, sign in list(_suspects(reference, chosen)):
            suspects.setdefault(sign, []).append(column)
    found = "; ".join(f"{listing(columns, 5)}: {sign}" for sign, columns in suspects.items())
    name = reference.basis.class_name(reference.classes[reference.labels[0]])
    return (
        f"The model gives one class, {name!r}, to every row. That usually means that it is fed "
        "other units, spellings or columns than it was trained on."
        + (f" Suspect columns are {found}." if found else "")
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
