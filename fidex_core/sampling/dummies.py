"""Finding the groups of yes-or-no columns that each stand for one choice."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.table import Table

# Columns that never meet belong together if independent ones would have met this many times.
_MEETINGS = 10
_SEPARATOR = re.compile(r"[_=:.\[ ]+")


@dataclass(frozen=True)
class _Dummies:
    """Columns of which no row has two. `rows` has a bit for each row that has one."""

    positions: tuple[int, ...]
    rows: int
    pairs: int = 0  # of rows, in different columns

    def join(self, other: "_Dummies") -> "_Dummies":
        pairs = self.pairs + other.pairs + self.rows.bit_count() * other.rows.bit_count()
        return _Dummies(self.positions + other.positions, self.rows | other.rows, pairs)


def dummy_groups(rows: Table) -> list[tuple[int, ...]]:
    """The positions of each group of columns of which no row has more than one.

    Rare flags miss each other by chance, so that is not enough. The columns must also be named
    alike, or leave no row out, or be too common to have missed each other.
    """
    if rows.schema.image_shape is not None:
        return []
    free = {
        j: _Dummies((j,), int.from_bytes(np.packbits(on).tobytes()))
        for j in range(len(rows.schema))
        if (on := switched_on(rows, j)) is not None
    }
    found = list(_named_alike(free, rows.schema.names)) if rows.schema.named else []
    used = [column for column in free.values() if column.rows]
    whole, rest = _whole_runs(used, len(rows))
    found += whole + [g for g in _merged(rest, len(rows)) if g.pairs >= _MEETINGS * len(rows)]
    return sorted(tuple(sorted(group.positions)) for group in found if len(group.positions) > 1)


def switched_on(rows: Table, j: int) -> NDArray[np.bool_] | None:
    """Which rows say yes, if this column holds only yes and no. It may have been scaled."""
    feature, column = rows.schema.features[j], rows.values[:, j]
    if feature.kind == "category":
        is_flag = set(feature.categories) <= {False, True} and not np.isnan(column).any()
        return column == feature.codes.get(True, -1) if is_flag else None
    if feature.kind != "number" or len(np.unique(column[:32])) > 2:
        return None
    low, high = column.min(), column.max()
    if low == high == 0 or (low <= 0 < high and ((column == low) | (column == high)).all()):
        return column > 0
    return None


def common_prefix(names: Sequence[str]) -> str:
    """What the names start with, up to and with a separator, such as "job_". It may be empty."""
    return max(set.intersection(*(set(_prefixes(name)) for name in names)), key=len, default="")


def _prefixes(name: str) -> list[str]:
    return [name[: found.end()] for found in _SEPARATOR.finditer(name) if found.start()]


def _named_alike(free: dict[int, _Dummies], names: Sequence[str]) -> Iterator[_Dummies]:
    """Take out of `free` each group that is all of the columns with some prefix."""
    sharing: dict[str, list[int]] = {}
    for j in free:
        for prefix in _prefixes(names[j]):
            sharing.setdefault(prefix, []).append(j)
    # Twice, because "job_" is a group only once "job_type_" has gone.
    for prefix in sorted(sharing, key=len) * 2:
        members = [free[j] for j in sharing[prefix] if j in free]
        run = _run(members, 0)
        if len(run.positions) == len(members) and run.pairs:
            for j in run.positions:
                del free[j]
            yield run


def _run(columns: Sequence[_Dummies], start: int) -> _Dummies:
    """The columns from `start` on, up to the first that meets an earlier one."""
    run = _Dummies((), 0)
    for i in range(start, len(columns)):
        if run.rows & columns[i].rows:
            break
        run = run.join(columns[i])
    return run


def _whole_runs(columns: list[_Dummies], n_rows: int) -> tuple[list[_Dummies], list[_Dummies]]:
    """The runs of adjacent columns that leave no row out, and the runs between those."""
    whole, rest, between, start = [], [], [], 0
    while start < len(columns):
        run = _run(columns, start)
        if run.rows.bit_count() == n_rows > len(run.positions):
            whole.append(run)
            start += len(run.positions)
        else:
            between.append(columns[start])
            start += 1
    start = 0
    while start < len(between):
        rest.append(_run(between, start))
        start += len(rest[-1].positions)
    # Without a level, a run counts only as a whole. One that does not is so many single columns.
    single = {column.positions[0]: column for column in between}
    strong = [run for run in rest if run.pairs >= _MEETINGS * n_rows]
    weak = [single[j] for run in rest if run.pairs < _MEETINGS * n_rows for j in run.positions]
    return whole, strong + weak


def _merged(parts: list[_Dummies], n_rows: int) -> Iterator[_Dummies]:
    """Join parts that lie apart in the table, the commonest first."""
    waiting = sorted(((part.rows.bit_count(), part) for part in parts), key=lambda pair: -pair[0])
    while waiting:
        (size, group), *others = waiting
        waiting = []
        for i, (count, part) in enumerate(others):
            if size * count < _MEETINGS * n_rows and 2 * size < n_rows:
                waiting += others[i:]
                break
            is_telling = size * count >= _MEETINGS * n_rows or size + count == n_rows
            if is_telling and not group.rows & part.rows:
                size, group = size + count, group.join(part)
            else:
                waiting.append((count, part))
        yield group
