"""Keeping the tasks of a run in a file. docs/large-data.md gives the format."""

import hashlib
import io
import json
import os
import time
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fidex_core import FidexError, FidexWarning, OptionError, Reference, write_atomically
from fidex_plugins.search.kernels.boxes import (
    AMONG,
    COLUMN,
    EVERY_BIN,
    N_COVERED,
    N_RIGHT,
    UNUSED,
    Array,
    Grid,
    joined,
)
from fidex_plugins.search.running.tasks import Task

_FORMAT, _VERSION = "fidex-checkpoint", 1
_SECONDS_APART = 1.0
# Saving takes at most one part in this many of a run's time.
_WORK_PER_SAVE = 20
_MOST_PACKING = 200
_ARRAYS = "sizes", "left", "boxes", "counts"


class Checkpoint:
    def __init__(
        self,
        path: str | os.PathLike[str],
        reference: Reference,
        grid: Grid,
        settings: Mapping[str, Any],
    ) -> None:
        self.path, self.grid, self.due = Path(path), grid, 0.0
        self.has_warned = False
        # Stored digests are of the narrowest type that holds the bins.
        bins = grid.columns.astype("u2" if grid.tops.max(initial=0) < 65_535 else "u4", copy=False)
        self.header = {
            "format": _FORMAT,
            "version": _VERSION,
            "data": _digest([reference.rows.values]),
            "model": _digest([reference.labels, *reference.hyperplanes().cuts]),
            "settings": dict(settings),
            "bins": _digest([bins, grid.labels]),
        }

    def has_other_bins(self) -> bool:
        """Whether the file is of this run in all but how the rows were binned."""
        return self._exists() and self._stored()[0]["bins"] != self.header["bins"]

    def resume(self, tasks: Sequence[Task]) -> list[Task]:
        """The tasks as the file has them. If there is no file, it is started."""
        if not self._exists():
            self._write(tasks)
            return list(tasks)
        header, arrays = self._stored()
        if header["bins"] != self.header["bins"]:
            raise self._refusal("is from another model")
        with self._reporting_damage():
            return self._restored(tasks, *arrays)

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
                warnings.warn(f"{error} {advice}", FidexWarning, stacklevel=2)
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

    def _exists(self) -> bool:
        if os.path.isdir(self.path):
            raise OptionError(f"The checkpoint {self.path} is a folder. Give the path of a file.")
        return os.path.isfile(self.path)

    def _stored(self) -> tuple[dict[str, Any], list[Array]]:
        try:
            content = self.path.read_bytes()
        except OSError as error:
            raise OptionError(
                f"Cannot read the checkpoint {self.path}: {error.strerror}."
            ) from error
        with self._reporting_damage(), zipfile.ZipFile(io.BytesIO(content)) as archive:
            header = json.loads(_array(archive, "header", len(content)).tobytes())
            self._check_header(header)
            return header, [_array(archive, name, len(content)) for name in _ARRAYS]

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        """zipfile, NumPy and json raise a dozen kinds of error between them."""
        try:
            yield
        except OptionError:
            raise
        except Exception as error:
            raise self._refusal("is damaged, or is no checkpoint") from error

    def _check_header(self, stored: dict[str, Any]) -> None:
        if stored["format"] != _FORMAT:
            raise ValueError(stored["format"])
        if stored["version"] > _VERSION:
            raise self._refusal("was written by a newer fidex")
        settings: Any = self.header["settings"]
        changed = [
            f"{name}={stored['settings'].get(name)!r:.80}"
            for name in settings
            if stored["settings"].get(name) != settings[name]
        ]
        if stored["data"] != self.header["data"]:
            raise self._refusal("is from other data")
        if changed:
            raise self._refusal(f"is from other settings ({', '.join(changed)})")
        if stored["model"] != self.header["model"]:
            raise self._refusal("is from another model")
        if "bins" not in stored:
            raise KeyError("bins")

    def _restored(
        self, tasks: Sequence[Task], sizes: Array, left: Array, boxes: Array, counts: Array
    ) -> list[Task]:
        sizes, left, boxes, counts = (
            part.astype(np.int64, casting="safe") for part in (sizes, left, boxes, counts)
        )
        n_left, n_boxes = sizes.sum(axis=0)
        # Kernels check no bounds, so every position must be checked here.
        is_used = boxes[:, :, COLUMN] != UNUSED
        column, kind, value = boxes[is_used].T
        labels = np.repeat([task.label for task in tasks], sizes.clip(0, len(left))[:, 0])
        if (
            left.shape != (n_left,)
            or counts.shape != (len(boxes), 2)
            or len(boxes) != n_boxes
            or min(a.min(initial=0) for a in (sizes, left, column, kind, value, counts - 1)) < 0
            or (is_used[:, 1:] > is_used[:, :-1]).any()
            or (kind > AMONG).any()
            or ((kind == AMONG) != self.grid.is_set[column]).any()
            or (value > np.where(kind == AMONG, EVERY_BIN, self.grid.tops[column] - 1)).any()
            or (counts[:, N_RIGHT] > counts[:, N_COVERED]).any()
            or (counts > len(self.grid.labels)).any()
            or (self.grid.labels[left] != labels).any()
            or not sizes.any(axis=1).all()
        ):
            raise ValueError("the arrays do not fit the rows")
        row_ends, box_ends = sizes.cumsum(axis=0)[:-1].T
        parts = np.split(left, row_ends), np.split(boxes, box_ends), np.split(counts, box_ends)
        return [
            task._replace(left=rows, boxes=found, counts=tallies)
            for task, rows, found, tallies in zip(tasks, *parts, strict=True)
        ]

    def _refusal(self, reason: str) -> OptionError:
        return OptionError(f"The checkpoint {self.path} {reason}. Delete it, or give another path.")


def _array(archive: zipfile.ZipFile, name: str, file_size: int) -> Array:
    """Read whole, which checks its CRC, and never larger than the file could unpack to."""
    if archive.getinfo(f"{name}.npy").file_size > _MOST_PACKING * file_size:
        raise ValueError(f"{name} is too large")
    return np.lib.format.read_array(io.BytesIO(archive.read(f"{name}.npy")))


def _digest(arrays: Iterable[Array]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.shape}{array.dtype}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
