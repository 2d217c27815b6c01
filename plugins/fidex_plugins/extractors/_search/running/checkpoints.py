"""Keeping the jobs of a run in a file. docs/large-data.md gives the format."""

import hashlib
import io
import json
import os
import time
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fidex_core import OptionError, Reference, write_atomically
from fidex_plugins.extractors._search.kernels.boxes import AMONG, UNUSED, Array, Grid, joined
from fidex_plugins.extractors._search.running.jobs import Job

_FORMAT, _VERSION = "fidex-checkpoint", 1
_SECONDS_APART = 1.0
# Saving takes at most one part in this many of a run's time.
_WORK_PER_SAVE = 20


class Checkpoint:
    def __init__(
        self,
        path: str | os.PathLike[str],
        reference: Reference,
        grid: Grid,
        settings: Mapping[str, Any],
    ) -> None:
        self.path, self.grid, self.due = Path(path), grid, 0.0
        self.header = {
            "format": _FORMAT,
            "version": _VERSION,
            "data": _digest([reference.rows.values]),
            "model": _digest([reference.labels, *reference.hyperplanes().cuts]),
            "settings": dict(settings),
            "bins": _digest([grid.columns, grid.labels]),
        }

    def resume(self, jobs: Sequence[Job]) -> list[Job]:
        """The jobs as the file has them. If there is no file, it is started."""
        if self.path.is_dir():
            raise OptionError(f"The checkpoint {self.path} is a folder. Give the path of a file.")
        if not self.path.exists():
            self.save(jobs)
            return list(jobs)
        try:
            with self.path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as stored:
                self._check_header(json.loads(stored["header"].tobytes()))
                return self._restored(
                    jobs, *(stored[k] for k in ("sizes", "left", "boxes", "counts"))
                )
        except OptionError:
            raise
        except (
            AttributeError,
            OSError,
            ValueError,
            LookupError,
            TypeError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise self._refusal("is damaged, or is no checkpoint") from error

    def save_if_due(self, jobs: Sequence[Job]) -> None:
        if time.monotonic() >= self.due:
            self.save(jobs)

    def save(self, jobs: Sequence[Job]) -> None:
        started, content = time.monotonic(), io.BytesIO()
        np.savez(
            content,
            header=np.frombuffer(json.dumps(self.header).encode(), dtype=np.uint8),
            sizes=np.array([(len(job.left), len(job.boxes)) for job in jobs]),
            left=np.concatenate([job.left for job in jobs]),
            boxes=joined([job.boxes for job in jobs]),
            counts=np.concatenate([job.counts for job in jobs]),
        )
        write_atomically(self.path, content.getvalue())
        now = time.monotonic()
        self.due = now + max(_SECONDS_APART, _WORK_PER_SAVE * (now - started))

    def _check_header(self, stored: dict[str, Any]) -> None:
        if stored["format"] != _FORMAT:
            raise ValueError(stored["format"])
        if stored["version"] > _VERSION:
            raise self._refusal("was written by a newer fidex")
        settings: Any = self.header["settings"]
        changed = [
            f"{name}={value!r}"
            for name, value in stored["settings"].items()
            if settings[name] != value
        ]
        if stored["data"] != self.header["data"]:
            raise self._refusal("is from other data")
        if changed:
            raise self._refusal(f"is from other settings ({', '.join(changed)})")
        if (stored["model"], stored["bins"]) != (self.header["model"], self.header["bins"]):
            raise self._refusal("is from another model")

    def _restored(
        self, jobs: Sequence[Job], sizes: Array, left: Array, boxes: Array, counts: Array
    ) -> list[Job]:
        left, boxes, counts = (a.astype(np.int64, casting="safe") for a in (left, boxes, counts))
        n_left, n_boxes = sizes.sum(axis=0)
        # Kernels check no bounds, so every position must be checked here.
        column, kind, value = boxes[boxes[:, :, 0] != UNUSED].T
        if (
            left.shape != (n_left,)
            or counts.shape != (len(boxes), 2)
            or len(boxes) != n_boxes
            or min(part.min(initial=0) for part in (left, column, kind, value, counts - 1)) < 0
            or ((kind == AMONG) != self.grid.is_set[column]).any()
            or ((kind != AMONG) & (value >= self.grid.tops[column])).any()
            or len(self.grid.labels[left]) != n_left
        ):
            raise ValueError("the arrays do not fit the rows")
        row_ends, box_ends = sizes.cumsum(axis=0)[:-1].T
        parts = np.split(left, row_ends), np.split(boxes, box_ends), np.split(counts, box_ends)
        return [
            replace(job, left=rows, boxes=found, counts=tallies)
            for job, rows, found, tallies in zip(jobs, *parts, strict=True)
        ]

    def _refusal(self, reason: str) -> OptionError:
        return OptionError(f"The checkpoint {self.path} {reason}. Delete it, or give another path.")


def _digest(arrays: Iterable[Array]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.shape}{array.dtype}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
