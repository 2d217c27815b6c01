"""Asking a model about rows, and reading users' labels, as positions among the model's classes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core._util.progress import progress_bar, waiting
from fidex_core._util.wording import listing
from fidex_core.data.schema import Plain, plain
from fidex_core.data.table import Table
from fidex_core.errors import DataError, FidexError, ModelError, warn
from fidex_core.model.cuts import Floats
from fidex_core.model.predictor import Predictor
from fidex_core.rules.fit import PREDICTION, TRUE_VALUE

Index = NDArray[np.intp]
# Classes as positions, and any scores.
Said = tuple[Index, Floats | None]

# Rows go to the model in batches, so that memory is bounded and Ctrl-C is heard.
_BATCH_CELLS = 1 << 21
# A sample is a fiftieth of the rows, within these counts, and has at most this many cells.
_FEWEST, _MOST, _SAMPLE_CELLS = 32, 256, 1 << 19
# Another batch may round otherwise, so a row whose two best scores are this close proves nothing.
_TIE = 1e-4
UNKNOWN = -1


class Answers(NamedTuple):
    """Rows, with the model's and the true classes as positions, and what the question measures."""

    rows: Table
    labels: Index
    scores: Floats | None
    truth: Index | None
    measures: Mapping[str, NDArray[Any]]

    def clear_sample(self) -> Index:
        """The positions of a few rows, the same each time, whose class is no matter of rounding."""
        n_rows, width = len(self.rows), len(self.rows.schema.raw)
        size = min(np.clip(n_rows // 50, _FEWEST, _MOST), max(4, _SAMPLE_CELLS // width), n_rows)
        chosen = np.random.default_rng(0).choice(n_rows, size, replace=False)
        if self.scores is not None and self.scores.shape[1] > 1:
            second, best = np.sort(self.scores[chosen])[:, -2:].T
            chosen = chosen[best - second > _TIE]
        return chosen


@contextmanager
def as_model_error(model: str, task: str) -> Iterator[None]:
    """Turn whatever a model's library raises into an error that names the model and the cause."""
    try:
        yield
    except FidexError:
        raise
    except Exception as error:
        raise ModelError(f"{model} could not {task}: {type(error).__name__}: {error}") from error


def positions_among(classes: Sequence[Plain], labels: Any) -> Index:
    """The position of each label, or UNKNOWN. With no classes, every number has position 0."""
    if not len(classes):
        return np.zeros(len(labels), dtype=np.intp)
    known = {label: k for k, label in enumerate(classes)}
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "biuf" and len(labels) > 256:
        distinct = np.unique(labels)
        return positions_among(classes, distinct.tolist())[distinct.searchsorted(labels)]
    cells = labels.tolist() if isinstance(labels, np.ndarray) else labels
    found = {cell: known.get(plain(cell), UNKNOWN) for cell in set(cells)}
    return np.fromiter(map(found.__getitem__, cells), dtype=np.intp, count=len(cells))


def class_called(value: Any, classes: Sequence[Plain], names: Sequence[str] | None) -> Plain:
    """The class that has this name, or is typed so. Anything else comes back as it is."""
    label = plain(value)
    for spelt in classes, names or (), list(map(str, classes)):
        if label in spelt:
            return classes[spelt.index(label)]
    return label


def ask(predictor: Predictor, rows: Table, with_scores: bool, progress: bool | None) -> Said:
    """The model's class for each row, and its scores if they are wanted and it has them.

    A regressor's one score is its prediction.
    """
    if (rows := rows.model_input).schema.representation is not None:
        rows.native()  # raises, and says why
    width = 1 + rows.sparse.nnz // max(len(rows), 1) if rows.is_sparse else len(rows.schema)
    step = max(1, _BATCH_CELLS // width)
    if len(rows) <= step or not predictor.is_live:
        with waiting("Asking the model", progress):
            return _ask_batch(predictor, rows, with_scores)
    answers = []
    with progress_bar(len(rows), "Asking the model", progress) as advance:
        for start in range(0, len(rows), step):
            batch = rows.take(slice(start, start + step))
            answers.append(_ask_batch(predictor, batch, with_scores))
            advance(len(batch))
    labels, scores = zip(*answers, strict=True)
    return np.concatenate(labels), None if scores[0] is None else np.concatenate(scores)


def _ask_batch(predictor: Predictor, rows: Table, with_scores: bool) -> Said:
    if not len(rows):
        return np.empty(0, dtype=np.intp), None
    name, classes = predictor.name, list(map(plain, predictor.classes))
    with as_model_error(name, "predict on these rows"):
        said, odds = (
            predictor.predict_and_score(rows) if with_scores else (predictor.predict(rows), None)
        )
        labels, scores = np.asarray(said), None if odds is None else np.asarray(odds, float)
    if labels.shape not in ((len(rows),), (len(rows), 1)):
        raise ModelError(
            f"{name} answered {len(rows)} rows with shape {labels.shape}. "
            "Expected one label a row. Of several outputs, choose one with fidex.Output."
        )
    positions = positions_among(classes, labels.ravel())
    if not classes:
        if not np.isfinite(numbers := labels.reshape(-1, 1).astype(np.float64)).all():
            raise ModelError(f"{name} predicts NaN or infinity for some of these rows.")
        return positions, numbers if with_scores else None
    if strange := dict.fromkeys(labels.ravel()[positions == UNKNOWN].tolist()):
        raise ModelError(
            f"{name} predicted {listing(strange, 3)}, which is not among its classes "
            f"{listing(classes)}."
        )
    if scores is not None and scores.shape != (len(rows), len(classes)):
        raise ModelError(
            f"{name} gave scores of shape {scores.shape}. "
            f"Expected {len(rows)} rows × {len(classes)} classes."
        )
    if scores is not None and not np.isfinite(scores).all():
        raise ModelError(f"{name} gave scores that are NaN or infinite for some of these rows.")
    return positions, scores


def measures_of(
    predictor: Predictor, rows: Table, y: Any, scores: Any = None
) -> dict[str, NDArray[Any]]:
    """With a regressor's `scores` for these rows, it is not asked again."""
    if not len(predictor.classes):
        scores = ask(predictor, rows, True, False)[1] if scores is None else scores
        truth = None if y is None else predictor.true_labels(y)
        true = {} if truth is None else {TRUE_VALUE: _read_numbers(truth, len(rows))}
        return {PREDICTION: scores[:, 0], **true}
    with as_model_error(predictor.name, "measure these rows"):
        found = predictor.measures(rows.model_input, y)
    arrays = {name: np.asarray(column) for name, column in found.items()}
    return {name: a if a.dtype == bool else a.astype(np.float64) for name, a in arrays.items()}


def _read_numbers(y: Any, n_rows: int) -> Floats:
    with suppress(TypeError, ValueError):
        if np.isfinite(numbers := np.array(y, dtype=np.float64).reshape(n_rows)).all():
            return numbers
    raise DataError(f"y should hold one number for each of {n_rows} rows, with none missing.")


def read_truth(
    y: Any,
    n_rows: int,
    classes: Sequence[Plain],
    class_names: Sequence[str] | None,
    repeats: NDArray[Any] | int = 1,
) -> Index:
    """True labels, given as the model's classes or as their names. Others count as wrong.

    Each label stands for `repeats` rows.
    """
    is_numeric = getattr(getattr(y, "dtype", None), "kind", "O") in "biu"
    labels = np.asarray(y, dtype=None if is_numeric else object)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise DataError(
            f"y has shape {labels.shape}. Expected one label for each of {n_rows} rows."
        )
    labels = labels.ravel()
    truth = positions_among(classes, labels)
    if class_names is not None and (truth == UNKNOWN).any():
        named = positions_among(class_names, labels)
        truth = max(truth, named, key=lambda found: ((found >= 0) * repeats).sum())
    if not (strange := dict.fromkeys(labels[truth == UNKNOWN].tolist())):
        return truth
    import pandas as pd

    if any(map(pd.isna, strange)):
        raise DataError("y has missing labels. Drop those rows, or leave y out.")
    if (truth == UNKNOWN).all():
        raise DataError(
            f"y holds {listing(strange, 4)}, but the model's classes are {listing(classes)}. "
            "Encode y as the model does, or pass class_names in the order of those classes."
        )
    warn(
        f"y holds {listing(strange, 4)}, which the model never predicts. "
        f"Those {((truth == UNKNOWN) * repeats).sum()} rows count as wrong in every accuracy."
    )
    return truth
