"""A Dask frame as a list of partitions, and the passes over them."""

import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from dask import compute, delayed, persist
from dask.base import get_scheduler
from dask.dataframe import Series

from fidex_core.data.schema import Plain
from fidex_core.errors import DataError
from fidex_core.model.labelling import positions_among, read_truth
from fidex_core.model.reference import Reference
from fidex_core.partitioned import samples, tasks

_MERGED_AT_ONCE = 4
_TRUTH = "fidex: the true label"


class Partitions:
    """The work goes to Dask's default scheduler: a `distributed` client's, or else threads.

    `y` is the name of a column, or a Dask series that is partitioned like `X`.
    """

    def __init__(self, X: Any, y: Any, n_jobs: int) -> None:
        whole, y = _with_truth(X, y)
        self._frames = whole.to_delayed()
        self._labels: Sequence[Any] = [None] * len(self._frames)
        self._y, self._n_jobs, self._keeper = y, n_jobs, None
        self.sizes: Sequence[int] = ()
        self.digests: frozenset[str] = frozenset()

    def first(self, count: int) -> pd.DataFrame:
        """The first rows of the first partition that has any."""
        for frame in self._frames:
            if len(rows := self._compute(frame.head(count).copy())):
                return _split(rows)[0]
        raise DataError("The data has no rows.")

    def true_classes(self, reference: Reference) -> Sequence[Plain] | None:
        """The classes as `y` spells them. All of `y` is checked, as it would be in memory."""
        if self._y is None or not reference.classes:
            return None
        predictor, task = _shared(reference.predictor), delayed(tasks.true_labels)
        counts = Counter[Any]()
        for own in self._compute([task(part, predictor) for part in self._y.to_delayed()]):
            counts.update(own)
        if not counts:
            return None
        found, repeats = np.fromiter(counts, dtype=object), np.array(list(counts.values()))
        classes, names = reference.classes, reference.basis.class_names
        truth = read_truth(found, len(found), classes, names, repeats)
        return classes if (truth == positions_among(classes, found)).all() else names

    def label(self, labeller: tasks.Labeller, size: int, seed: int) -> pd.DataFrame:
        """Label every row and draw a sample. The labels stay where they were worked out."""
        asked, task = (_shared(labeller), size, seed), delayed(_on_partition, nout=2)
        parts = [task(tasks.label, frame, k, *asked) for k, frame in enumerate(self._frames)]
        labels, drawn = zip(*parts, strict=True)
        sizes = delayed(list)([(delayed(len)(own.said), own.digest) for own in labels])
        both = delayed(tuple)([_merged(drawn, samples.merged, size), sizes])
        *self._labels, both = persist(*labels, both, num_workers=self._n_jobs)
        sample, found = self._compute(both)
        self.sizes = [size for size, _ in found]
        self.digests = frozenset(digest for size, digest in found if size)
        self._keeper = get_scheduler()
        return sample

    def count(self, labeller: tasks.Labeller, asked: tasks.Query) -> tasks.Tally:
        if self._keeper not in (None, get_scheduler()):  # the labels went with their cluster
            self._labels = [None] * len(self._frames)
        shared, task = (_shared(labeller), _shared(asked)), delayed(_on_partition)
        parts = enumerate(zip(self._frames, self._labels, strict=True))
        tallies = [task(tasks.count, frame, k, labels, *shared) for k, (frame, labels) in parts]
        found = self._compute(_merged(tallies, tasks.added, shared[1]))
        if found is None:
            raise DataError("The data has no rows.")
        return found

    def rows_at(self, numbers: Sequence[int]) -> pd.DataFrame:
        """The rows of these numbers, counted through all labelled partitions."""
        starts = np.cumsum([0, *self.sizes])
        homes = (starts.searchsorted(numbers, side="right") - 1).tolist()
        rows = [self._frames[k].iloc[[n - starts[k]]] for n, k in zip(numbers, homes, strict=True)]
        return _split(pd.concat(self._compute(rows)))[0]

    def _compute(self, work: Any) -> Any:
        return compute(work, num_workers=self._n_jobs)[0]


def sample_of(X: Any, y: Any, size: int, seed: int) -> tuple[pd.DataFrame, Any, int]:
    """About `size` random rows of a Dask frame, their labels, and the number of all its rows."""
    whole, count = _with_truth(X, y)[0], len(X)
    some = whole if count <= size else whole.sample(frac=size / count, random_state=seed % 2**32)
    return *_split(some.compute()), count


def _with_truth(X: Any, y: Any) -> tuple[Any, Any]:
    """Rows and labels in one frame, as Dask may regroup each in another way; and the labels."""
    if isinstance(y, str):
        if y not in X.columns:
            raise DataError(f"y is {y!r}, but the frame has no column of that name.")
        X, y = X.drop(columns=y), X[y]
    if y is not None and not (isinstance(y, Series) and y.npartitions == X.npartitions):
        raise DataError(
            "With a Dask frame, y is the name of one of its columns, or a Dask series with "
            "the same partitions."
        )
    return X if y is None else X.assign(**{_TRUTH: y}), y


def _split(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series | None]:
    return (frame.drop(columns=_TRUTH), frame[_TRUTH]) if _TRUTH in frame else (frame, None)


def _on_partition(task: Callable[..., Any], frame: pd.DataFrame, place: int, *others: Any) -> Any:
    """An index may start anew in each partition, so an error has to name the partition too."""
    try:
        return task(*_split(frame), place, *others)
    except DataError as error:
        raise DataError(f"In partition {place}: {error}") from error


def _shared(value: Any) -> Any:
    """One entry of the graph for all tasks, which Dask neither hashes nor looks into."""
    box = SimpleNamespace(value=value)
    return delayed(box, name=f"fidex-{uuid.uuid4().hex}", traverse=False).value


def _merged(parts: Sequence[Any], merge: Callable[..., Any], *others: Any) -> Any:
    """A few at a time and in a fixed order, so that sums do not depend on the workers."""
    task, step = delayed(merge), _MERGED_AT_ONCE
    while True:
        parts = [task(list(parts[k : k + step]), *others) for k in range(0, len(parts), step)]
        if len(parts) == 1:
            return parts[0]
