"""Keeping the tasks of a run in a file. docs/large-data.md gives the format."""

import hashlib
import io
import json
import os
import time
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fidex_core import FidexError, OptionError, Reference, warn, write_atomically
from fidex_plugins.search.kernels.boxes import AMONG, COLUMN, EVERY_BIN, UNUSED, Array, Grid, joined
from fidex_plugins.search.running.tasks import Task

_FORMAT, _VERSION = "fidex-checkpoint", 1
_SECONDS_APART = 1.0
# Saving takes at most one part in this many of a run's time.
_WORK_PER_SAVE = 20
_MOST_PACKING = 200
_ARRAYS = "sizes", "left", "boxes", "counts"


class Checkpoint:
    """A file that is there already is read at once, and refused if it is of another run."""

    def __init__(self, path: Path, reference: Reference, settings: dict[str, Any]) -> None:
        self.path, self.due, self.has_warned = path, 0.0, False
        self.header: dict[str, Any] = {
            "format": _FORMAT,
            "version": _VERSION,
            "data": _digest(reference.rows.values),
            "model": _digest(reference.labels, *reference.hyperplanes().cuts),
            "settings": settings,
        }
        if os.path.isdir(path):
            raise OptionError(f"The checkpoint {path} is a folder. Give the path of a file.")
        self.stored = self._read() if os.path.isfile(path) else []

    def has_other_bins(self, grid: Grid) -> bool:
        """Whether the file is of this run in all but how the rows were binned."""
        return bool(self.stored) and self.header["bins"] != _digest_of_bins(grid)

    def resume(self, grid: Grid, tasks: list[Task]) -> None:
        """Bring the tasks as far as the file has them. If there is no file, it is started."""
        if self.has_other_bins(grid):
            raise self._refusal("is from another model")
        if self.stored:
            with self._reporting_damage():
                tasks[:] = _restored(grid, tasks, *self.stored)
        else:
            self.header["bins"] = _digest_of_bins(grid)
            self._write(tasks)

    def save_if_due(self, tasks: Sequence[Task]) -> None:
        if time.monotonic() >= self.due:
            self.save(tasks)

    def save(self, tasks: Sequence[Task]) -> None:
        """Once the search has begun, a failed write is only worth a warning."""
        started = time.monotonic()
        try:
            self._write(tasks)
        except FidexError as error:
            if not self.has_warned:
                advice = "The search goes on, but the checkpoint keeps only its earlier progress."
                warn(f"{error} {advice}")
            self.has_warned = True
        now = time.monotonic()
        self.due = now + max(_SECONDS_APART, _WORK_PER_SAVE * (now - started))

    def _write(self, tasks: Sequence[Task]) -> None:
        content = io.BytesIO()
        np.savez(
            content,
            header=np.frombuffer(json.dumps(self.header).encode(), dtype=np.uint8),
            sizes=np.array([(len(task.left), len(task.boxes)) for task in tasks]),
            left=np.concatenate([task.left for task in tasks]),
            boxes=joined([task.boxes for task in tasks]),
            counts=np.concatenate([task.counts for task in tasks]),
        )
        write_atomically(self.path, content.getvalue())

    def _read(self) -> list[Array]:
        try:
            content = self.path.read_bytes()
        except OSError as error:
            message = f"Cannot read the checkpoint {self.path}: {error.strerror}."
            raise OptionError(message) from error
        with self._reporting_damage(), zipfile.ZipFile(io.BytesIO(content)) as archive:
            header = json.loads(_array(archive, "header", len(content)).tobytes())
            self._check(header)
            self.header["bins"] = header["bins"]
            arrays = (_array(archive, name, len(content)) for name in _ARRAYS)
            return [array.astype(np.int64, casting="safe") for array in arrays]

    def _check(self, header: dict[str, Any]) -> None:
        if header["format"] != _FORMAT:
            raise ValueError(header["format"])
        if header["version"] > _VERSION:
            raise self._refusal("was written by a newer fidex")
        if header["data"] != self.header["data"]:
            raise self._refusal("is from other data")
        ours, theirs = self.header["settings"], header["settings"]
        if changed := [name for name in ours if theirs.get(name) != ours[name]]:
            named = ", ".join(f"{name}={theirs.get(name)!r:.80}" for name in changed)
            raise self._refusal(f"is from other settings ({named})")
        if header["model"] != self.header["model"]:
            raise self._refusal("is from another model")

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        """zipfile, NumPy and json raise a dozen kinds of error between them."""
        try:
            yield
        except OptionError:
            raise
        except Exception as error:
            raise self._refusal("is damaged, or is no checkpoint") from error

    def _refusal(self, reason: str) -> OptionError:
        return OptionError(f"The checkpoint {self.path} {reason}. Delete it, or give another path.")


def _restored(
    grid: Grid, tasks: Sequence[Task], sizes: Array, left: Array, boxes: Array, counts: Array
) -> list[Task]:
    # Kernels check no bounds, so every position must be checked here.
    (n_left, n_boxes), is_used = sizes.sum(axis=0), boxes[:, :, COLUMN] != UNUSED
    (column, kind, value), (right, covered) = boxes[is_used].T, counts.T
    labels = np.repeat([task.label for task in tasks], sizes.clip(0, len(left))[:, 0])
    if (
        (left.shape, counts.shape, len(boxes)) != ((n_left,), (n_boxes, 2), n_boxes)
        or min(a.min(initial=0) for a in (sizes, left, column, kind, value, counts - 1)) < 0
        or (is_used[:, 1:] > is_used[:, :-1]).any()
        or (kind > AMONG).any()
        or ((kind == AMONG) != grid.is_set[column]).any()
        or (value > np.where(kind == AMONG, EVERY_BIN, grid.tops[column] - 1)).any()
        or ((right > covered) | (covered > len(grid.labels))).any()
        or (grid.labels[left] != labels).any()
        or not sizes.any(axis=1).all()
    ):
        raise ValueError("the arrays do not fit the rows")
    row_ends, box_ends = sizes.cumsum(axis=0)[:-1].T
    parts = np.split(left, row_ends), np.split(boxes, box_ends), np.split(counts, box_ends)
    return [Task(*task[:3], *own) for task, *own in zip(tasks, *parts, strict=True)]


def _array(archive: zipfile.ZipFile, name: str, file_size: int) -> Array:
    """Read whole, which checks its CRC, and never larger than the file could unpack to."""
    if archive.getinfo(f"{name}.npy").file_size > _MOST_PACKING * file_size:
        raise ValueError(f"{name} is too large")
    return np.lib.format.read_array(io.BytesIO(archive.read(f"{name}.npy")))


def _digest_of_bins(grid: Grid) -> str:
    # Stored digests are of the narrowest type that holds the bins.
    bins = grid.columns.astype("u2" if grid.tops.max(initial=0) < 65_535 else "u4", copy=False)
    return _digest(bins, grid.labels)


def _digest(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.shape}{array.dtype}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
