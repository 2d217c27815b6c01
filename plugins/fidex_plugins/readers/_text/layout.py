"""Where a text file's header is, and what stands between its cells."""

import csv
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

from fidex_core import DataError, FidexWarning, Inputs

_LINES_ABOVE_HEADER = 20
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Layout:
    """The table starts after `skipped` lines, with the cells `first`.

    `quote` is None if no mark is special. With `spaced`, spaces before a cell are no part of it.
    """

    skipped: int
    separator: str
    quote: str | None
    spaced: bool = False
    first: Sequence[str] = ()

    @property
    def is_aligned(self) -> bool:
        return self.spaced and self.separator == " "

    @property
    def dialect(self) -> dict[str, Any]:
        """In the words of both pandas and the csv module."""
        return {
            "delimiter": self.separator,
            "quotechar": self.quote or '"',
            "quoting": csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            "skipinitialspace": self.spaced,
        }

    def records(self, lines: Iterable[str]) -> Iterator[list[str]]:
        lines = map(str.strip, lines) if self.is_aligned else lines
        return csv.reader(lines, strict=True, **self.dialect)


def warn(message: str) -> None:
    warnings.warn(message, FidexWarning, stacklevel=2)


def key(name: str, inputs: Inputs) -> str:
    """A column's name without what may differ between a model and a file."""
    return inputs.spelling(" ".join(unicodedata.normalize("NFC", name).split()).casefold())


def find_layout(
    head: Sequence[str], start: int, inputs: Inputs, separator: str | None, quote: str | None
) -> Layout:
    """The line of `head` from `start` on, and the marks, that show the most of the model's columns.

    With no names to go by, that is the first line, split into the most cells.
    """
    wanted = {key(name, inputs) for name in inputs.names or ()}
    may_be_aligned = bool(wanted) or (inputs.count or 1) > 1
    separators = separator or _SEPARATORS + " " * may_be_aligned
    quotes = [None] if quote == "none" else list(quote or "\"'")
    best, best_rank, top = None, (0, 0, False, 0), start
    for layout in _candidates(head, start, separators, quotes):
        if best is None:
            top = layout.skipped
        elif layout.skipped > best.skipped and best_rank[0] == len(wanted):
            break
        shown = len(wanted.intersection(key(cell, inputs) for cell in layout.first))
        is_rare = layout.separator not in (separator or _SEPARATORS) or layout.quote != quotes[0]
        if is_rare and wanted and shown < len(wanted):
            continue  # a word of a title is no header
        rank = (shown, -layout.skipped, not is_rare and len(layout.first) > 1, len(layout.first))
        if best is None or rank > best_rank:
            best, best_rank = layout, rank
    if best is None:
        raise DataError(
            "No table was found. Check the file and its quotes, and --skip-rows if you gave it."
        )
    if best.skipped != top and best_rank[0] == len(wanted):
        warn(f"The header is in line {best.skipped + 1}, so the lines above it are left out.")
    if _is_spaced(best.first, inputs):
        return _with_first(replace(best, spaced=True), head) or best
    return best


def _candidates(
    head: Sequence[str], start: int, separators: str, quotes: Sequence[str | None]
) -> Iterator[Layout]:
    lines = range(start, min(start + _LINES_ABOVE_HEADER, len(head)))
    for skipped, separator, quote in product(lines, separators, quotes):
        spaced = separator == " " and _has_runs_of_spaces(head[skipped:], quote)
        layout = _with_first(Layout(skipped, separator, quote, spaced), head)
        if layout and "".join(layout.first).strip(_SEPARATORS + ' "'):
            yield layout


def _with_first(layout: Layout, head: Sequence[str]) -> Layout | None:
    try:
        return replace(layout, first=next(layout.records(islice(head, layout.skipped, None))))
    except csv.Error:
        return None


def _has_runs_of_spaces(lines: Sequence[str], quote: str | None) -> bool:
    """Whether spaces line the columns up. If not, two in a row have an empty cell between them."""
    rows = list(filter(any, csv.reader(lines, **Layout(0, " ", quote).dialect)))
    if len(set(map(len, rows))) != 1:
        return True
    # Lined up, rows have equally many cells, even if they also have equally many spaces.
    return "" in rows[0][1:] and len({row.count("") for row in rows}) == 1


def _is_spaced(first: Sequence[str], inputs: Inputs) -> bool:
    """Whether a space follows each separator, and is no part of what the model learnt."""
    categories = (value for known in inputs.categories.values() for value in known)
    learnt = [*(inputs.names or ()), *categories]
    return (
        len(first) > 1
        and all(cell.startswith(" ") for cell in first[1:])
        and not any(str(text).startswith(" ") for text in learnt)
    )
