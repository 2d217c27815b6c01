"""A model that reads a prepared table, asked about the raw one."""

import copy
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

import fidex_core as core
from fidex_core import Column, DataError, Hyperplanes, HyperplaneSource, Table, listing
from fidex_core.capabilities import RawOutput
from fidex_plugins._dependence import alike, dependence
from fidex_plugins.models.sklearn.composite import reading_of
from fidex_plugins.questions._traces import Trace, information

# Two fits are equally good unless one is about a hundred times likelier.
_CLEAR_BITS = 7
_MOST_CATEGORIES = 1000


class Prepared(core.Wrapper, HyperplaneSource):
    """`model` reads a prepared table, while the explainer gets the raw one, and speaks of that.

    `prepared` is the function from raw rows to prepared ones, or just the prepared reference rows:
    by their pandas index, or in order. Further keywords are options of the model's adapter.
    """

    inputs: Any = core.Inputs(in_any_order=True)

    def __init__(self, model: Any, prepared: Any, **options: Any) -> None:
        super().__init__(model, options)
        self._given = prepared

    def predict(self, rows: Table) -> ArrayLike:
        return self._model.predict(self._prepare(rows))

    def scores(self, rows: Table) -> ArrayLike | None:
        return self._model.scores(self._prepare(rows))

    def measures(self, rows: Table, y: Any) -> Mapping[str, ArrayLike]:
        return self._model.measures(self._prepare(rows), y)

    def capability(self, kind: Any) -> Any:
        own = self._model.capability(kind) if kind is RawOutput and hasattr(self, "_made") else None
        return self._columns.carry(own, kind) if own else core.Predictor.capability(self, kind)

    def why_not(self, kind: type) -> str:
        return (
            "Its preparation is known only on the rows that were tried, so nothing is proved. Put "
            "the steps in a scikit-learn Pipeline, or explain the model on the prepared rows."
        )

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        reading = reading_of(self._model, len(self._made.schema), lambda: self._made)
        found = Hyperplanes.from_splits(rows, *self._columns.raw_cuts(*reading))
        note = (
            f"The raw units were worked out from {len(rows):,} prepared rows. Between and beyond "
            "those, scalings, logarithms and clipping are taken to go on; other curves "
            f"{'' if self._is_run else 'and bins '}are guessed."
        )
        return replace(found, notes=[*found.notes, note])

    def bind(self, rows: Table) -> Self:
        bound = copy.copy(self)
        bound._trace(rows)
        bound._model = self._model.bind(bound._made)
        return bound

    def _trace(self, rows: Table) -> None:
        if rows.schema.image_shape or rows.is_sparse:
            raise DataError("Prepared takes dense tables. Pass one function from rows to answers.")
        self._rows, self._is_run, inputs = rows, callable(self._given), self._model.inputs
        self._made = made = Table.from_data(self._matched(rows), inputs)
        self._knots = [np.unique(x, True, True) for x in rows.values.T.astype(np.float64)]
        self._traces, self._untraced = list[tuple[int, Trace]](), list[str]()
        sources: Any = [None] * len(made.schema)
        if self._is_run:
            sources = dependence(lambda moved: made.conform(self._matched(moved)).values, rows)
        # With these rows in its batch, a function sees each category, each range and each gap.
        self._anchors = np.unique(np.concatenate([
            firsts if 0 < len(f.categories) <= _MOST_CATEGORIES else [firsts[0], *firsts[-2:]]
            for f, (_, firsts, _) in zip(rows.schema.features, self._knots, strict=True)
        ]))  # fmt: skip
        self._is_run = self._is_run and self._run(rows.take([0])) is not None
        columns = list(map(self._column, range(len(made.schema)), sources))
        self._columns: Any = core.ColumnMap(columns, self._prepare, rows, inputs).with_sample(made)
        self._prepare(rows.take([0]))
        self.inputs = replace(self.inputs, guessed={} if self._is_run else dict(self._guessed()))

    def _guessed(self) -> Iterator[tuple[int, Any]]:
        for j, (knots, *_) in enumerate(self._knots):
            at = np.unique([i for _, trace in self._traces if trace.j == j for i in trace.guessed])
            if len(at) and self._rows.schema.features[j].kind != "category":
                ends = np.r_[-np.inf, knots[~np.isnan(knots)], np.inf]
                yield j, (ends[at], ends[at + 1])

    def _matched(self, rows: Table) -> Any:
        data, index = self._given, rows.index
        if callable(data):
            with core.as_model_error("The function", "prepare these rows"):
                data = data(raw := rows.native())
            index = raw.index if hasattr(raw, "loc") else None
        if (shape := np.shape(data))[:1] != (len(rows),):
            raise DataError(
                f"The prepared table has shape {shape}, for {len(rows):,} raw rows. Pass one row "
                "for each, or a function such as scaler.transform."
            )
        return core.aligned("prepared", data, index)

    def _column(self, k: int, sources: Any) -> Column:
        """`sources` marks the features that a function makes the column from."""
        name, raw = self._made.schema.names[k], self._rows.schema.names
        if not (listed := information(self._made.values[:, k])):  # any constant may be its source
            constant = [j for j, (knots, *_) in enumerate(self._knots) if len(knots) == 1]
            self._traces += [(k, trace) for trace in self._fits(k, constant, np.inf)]
            return Column((), name)
        used = () if sources is None else tuple(np.flatnonzero(sources).tolist())
        if sources is not None:
            fits = self._fits(k, used if len(used) == 1 else (), np.inf)
        else:  # a fit must say the column more briefly than a list of its cells does
            named, most = [j for j, n in enumerate(raw) if _is_named_after(name, n)], listed * 0.75
            fits = sorted(self._fits(k, named, most), key=lambda fit: -len(raw[fit.j]))[:1]
            fits = fits or self._fits(k, range(len(raw)), most)
        rivals = [raw[t.j] for t in fits if t.bits < fits[0].bits + _CLEAR_BITS]
        if len(rivals) > 1:
            raise DataError(
                f"The prepared column {name!r} fits the raw columns {listing(rivals)} equally "
                "well, and they would differ on new rows. Name it after its own, drop the others, "
                "or pass the function that prepares it."
            )
        if not fits:
            self._untraced.append(name)
            return Column(used, f"the prepared column {name!r}")
        self._traces.append((k, fits[0]))
        return fits[0].column(partial(self._tried, k, fits[0].j) if self._is_run else None)

    def _tried(self, k: int, j: int, cells: Any) -> Any:
        """The prepared column `k` for these cells of the raw column `j`."""
        values = np.repeat(self._rows.values[:1].astype(np.float64), len(cells), axis=0)
        values[:, j] = cells
        return self._prepare(self._rows.with_values(values)).values[:, k]

    def _fits(self, k: int, features: Iterable[int], most_bits: float) -> list[Trace]:
        """For those of the features that settle the prepared column on every row, best first."""
        cells, fits = self._made.values[:, k].astype(np.float64), []
        for j in features:
            knots, firsts, places = self._knots[j]
            if np.array_equal(cells[firsts][places], cells, equal_nan=True):
                kinds = self._rows.schema.features[j].kind, self._made.schema.features[k].kind
                fits.append(Trace(j, knots, cells[firsts], kinds))
        return sorted((fit for fit in fits if fit.bits < most_bits), key=attrgetter("bits"))

    def _prepare(self, rows: Table) -> Table:
        if rows is self._rows:
            return self._made
        if self._is_run and (made := self._run(rows)) is not None:
            return made
        if self._untraced:
            raise DataError(
                f"These prepared columns cannot be traced to one raw column each: "
                f"{listing(self._untraced, 20)}. Check that both tables hold the same rows under "
                "the same index, or pass a function that prepares each row alone, with fixed means."
            )
        values = np.repeat(self._made.values[:1].astype(np.float64), len(rows), axis=0)
        for k, trace in self._traces:
            feature, cells = rows.schema.features[trace.j], rows.values[:, trace.j].astype(float)
            for value in map(feature.decode, cells[trace.unknown(cells)][:1]):
                raise core.ModelError(
                    f"No reference row has {'a gap' if value is None else repr(value)} in "
                    f"{feature.name!r}, so how that is prepared is unknown. Add such a row to "
                    "both tables, or pass a function that prepares each row by itself."
                )
            # Made-up rows have no index, but a contrast's row is confirmed alone.
            if (rows.index is not None or len(rows) == 1) and trace.is_guess(cells):
                doubt = f"{feature.name!r} has a value that no reference row has, so its "
                doubt += "preparation is a guess. To be sure, pass the function that prepares rows."
                core.warn(doubt)
            values[:, k] = trace.of(cells)
        return self._made.with_values(values)

    def _run(self, rows: Table) -> Table | None:
        """None if these rows change what the function gives for the reference rows."""
        known, count = self._made.values[self._anchors], len(self._anchors)
        batch = rows.with_values(np.vstack([self._rows.values[self._anchors], rows.values]))
        try:
            made = self._made.conform(self._matched(batch))
        except DataError:  # it has made other columns
            return None
        return made.take(slice(count, None)) if alike(made.values[:count], known).all() else None


def _is_named_after(name: str, raw: str) -> bool:
    """As age, log_age and job_cook are. A name such as x0 tells nothing but a place."""
    is_place = re.fullmatch(r"x?\d+", raw)
    return not is_place and bool(re.search(rf"(?<![^\W_]){re.escape(raw)}(?![^\W_])", name))
