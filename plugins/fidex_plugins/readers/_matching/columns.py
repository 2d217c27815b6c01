"""Which columns of a file are the model's features, and which one holds the labels."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from fidex_core import DataError, listing, warn
from fidex_plugins.readers._matching.cells import FileRequest
from fidex_plugins.readers._matching.numbers import advice
from fidex_plugins.readers._words import loose

# What pandas calls a column with no name. A model may have been trained on one.
_UNNAMED = "Unnamed: {}"

Finder = Callable[[str], int | None]
Features = tuple[list[int], Sequence[str] | None]


class Choice(NamedTuple):
    """Positions in the file. `names` are the features' names, or None if they have none."""

    features: list[int]
    names: Sequence[str] | None
    target: int | None
    types: dict[int | None, str]


def of_frame(frame: pd.DataFrame, is_text: bool, request: FileRequest) -> tuple[list[str], Choice]:
    """A separator at the end of each line makes an empty column, which is none of the table's."""
    header = [str(n) if str(n).strip() else _UNNAMED.format(j) for j, n in enumerate(frame)]

    def is_spare(j: int) -> bool:
        return is_text and not "".join(frame.iloc[:, j].dropna().unique()).strip()

    if frame.columns.tolist() == list(range(len(header))):
        needed = (request.inputs.count or 1) + (request.target is not None) + len(request.ignore)
        return header, choose(None, len(header) - (len(header) > needed and is_spare(-1)), request)
    while header[-1] == _UNNAMED.format(len(header) - 1) and is_spare(len(header) - 1):
        header.pop()
    if is_text and request.header is None and request.inputs.names is None:
        _check_is_header(header, request)
    return header, choose(header, len(header), request)


def choose(header: Sequence[str] | None, width: int, request: FileRequest) -> Choice:
    """With no `header`, flags give the positions of columns, from 0."""
    if header is None:
        find: Finder = {str(j): j % width for j in range(-width, width)}.get
        about = f"The file's columns have no names: give a position from 0 to {width - 1}, or -1."
    else:
        find, about = _finder(header, request), f"The file has {listing(header)}."
        if width == 1 or header[-1] == _UNNAMED.format(width - 1):
            about += " If that line is a title, pass --skip-rows N."

    def place(flag: str, name: str) -> int | None:
        if (j := find(name)) is None and not request.is_further_file:
            raise DataError(f"There is no column {name!r} for {flag}. {about}")
        return j

    target = None if request.target is None else place("--target", request.target)
    taken = {target, *(place("--ignore", name) for name in request.ignore)}
    types = {place("--column-type", n): kind for n, kind in (request.column_types or {}).items()}
    free = [j for j in range(width) if j not in taken]
    if header is None:
        if request.is_further_file and width == request.inputs.count:
            target, free = None, list(range(width))
        chosen = _by_position(free, request)
    elif request.feature_names is not None and not request.is_further_file:
        raise DataError(
            "--feature-names is for a file with no column names, but this one has "
            f"{listing(header)}. If those are data, add --no-header."
        )
    elif request.inputs.names is None:
        chosen = _in_order(header, free, request)
    else:
        chosen = _by_name(header, find, free, request)
    return Choice(*chosen, target, types)


def _finder(header: Sequence[str], request: FileRequest) -> Finder:
    """Finds a column by its exact name, or else whatever its case and spacing."""
    spelling, exact, alike = request.inputs.spelling, defaultdict(list), defaultdict(list)
    for j, name in enumerate(header):
        exact[spelling(name)].append(j)
        alike[spelling(loose(name))].append(j)

    def find(name: str) -> int | None:
        found = exact.get(spelling(name)) or alike.get(spelling(loose(name)), [])
        if len(found) > 1:
            raise DataError(f"The header has {name!r} {len(found)} times. Rename all but one.")
        return found[0] if found else None

    return find


def _by_name(
    header: Sequence[str], find: Finder, free: list[int], request: FileRequest
) -> Features:
    places = {name: find(name) for name in request.inputs.names or ()}
    features = [j for j in places.values() if j is not None]
    if absent := [name for name, j in places.items() if j is None]:
        way_out = "Columns are matched by name: add or rename them."
        if not features:
            way_out = (
                "If that is not its header, pass --separator, --quote, --encoding, --skip-rows N "
                "for a title above it, or --no-header."
            )
        raise DataError(
            f"The model needs the column{'s' * (len(absent) > 1)} {listing(absent)}, but the "
            f"file has {listing(header)}. {way_out}"
        )
    if len(set(features)) < len(features):
        alike = [name for name, j in places.items() if features.count(j or 0) > 1]
        raise DataError(f"The model needs {listing(alike)}, but the file has only one of them.")
    if needed := [header[j] for j in sorted(set(features) - set(free))]:
        raise DataError(
            f"The model takes {listing(needed)} as a feature, so it cannot go to --target or "
            "--ignore. To keep a feature out of the rules, use --exclude-features."
        )
    # Where a library rewrote a name, rules keep the user's own.
    spelling = str if request.schema else request.inputs.spelling
    pairs = zip(places, features, strict=True)
    return features, [header[j] if spelling(header[j]) == name else name for name, j in pairs]


def _in_order(header: Sequence[str], features: list[int], request: FileRequest) -> Features:
    """The file has names, but the model knows its columns by position alone."""
    if features[:1] == [0] and header[0] == _UNNAMED.format(0):
        warn("The first column has no name, so it is taken for an index and left out.")
        del features[0]
    if any(header[j] == _UNNAMED.format(j) for j in features):
        raise DataError(
            f"The header leaves columns without a name: {listing(header)}. If that line is a "
            "title, pass --skip-rows N; if it is data, --no-header."
        )
    names = [header[j].strip() for j in features]
    _check_count(names, request, "name")
    if len(names) > 1 and not request.is_further_file and not request.inputs.in_any_order:
        order = listing(names, 4)
        warn(f"The model has no column names, so it gets the columns in the file's order: {order}.")
    return features, request.schema.names if request.schema else names


def _by_position(features: list[int], request: FileRequest) -> Features:
    _check_count(list(map(str, features)), request, "position (-1 is the last column)")
    names = request.feature_names or (request.inputs.names if request.schema else None)
    if names is not None and len(names) != len(features):
        raise DataError(f"--feature-names has {len(names)} names for {len(features)} features.")
    return features, names


def _check_count(columns: Sequence[str], request: FileRequest, known_by: str) -> None:
    count = request.inputs.count
    if count is not None and len(columns) != count:
        shown = columns if len(columns) <= 6 else [*columns[:3], "...", *columns[-2:]]
        surplus = f"Give labels to --target, and other columns to --ignore, by {known_by}."
        raise DataError(
            f"The model takes {count} features, but the file gives {len(columns)}: "
            f"{', '.join(shown)}. {surplus if len(columns) > count else 'Check --separator.'}"
        )


def _check_is_header(header: Sequence[str], request: FileRequest) -> None:
    """With no names to compare, a first row of data would pass for a header and be lost."""
    named = [name for j, name in enumerate(header) if name != _UNNAMED.format(j)]
    width = request.inputs.count or max(1, len(named) - 1)
    if named[:width] == [str(j) for j in range(width)]:
        return  # how pandas writes columns that have no names
    known = {str(value) for values in request.inputs.categories.values() for value in values}
    if any(name in known or advice([name.strip()]) for name in named):
        raise DataError(
            f"The first line, {listing(named, 4)}, looks like data. Pass --no-header if it is, "
            "or --header if these are the columns' names."
        )
