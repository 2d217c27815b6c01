"""A batch of rows, seen both as numbers and as the user's own kind of data, or as features."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fidex_core.data import encoding, reading
from fidex_core.data.containers import is_a, is_sparse
from fidex_core.data.forms import Form
from fidex_core.data.schema import MAX_CELLS, DerivedFeatures, Inputs, Schema, plain
from fidex_core.errors import DataError, PluginError

_NUMBERS = Form(np.empty(0), None)
# The sorted values of all features of a wide table would take more memory than the table.
_KEPT_VALUES, _KEPT_COLUMNS = 1 << 20, 50


@dataclass(eq=False, repr=False)
class Table:
    """Rows with a schema. Make one with `Table.from_data`, and others from it.

    `native()` gives the rows as the model takes them. Data of over `MAX_CELLS` cells is refused.
    `index` is the pandas index of the user's own rows, or None. `rounded` names the columns with
    whole numbers above 2^53, which `native()` gives exactly but `values` cannot. If the features
    come from a representation, `raw` holds the rows that they were computed from.
    """

    MAX_CELLS = MAX_CELLS

    schema: Schema
    _values: NDArray[Any] | None
    _form: Form
    # The user's own rows, where they may hold more than `values`: nanoseconds, stored zeros.
    _own: Any = None
    index: Any = None
    rounded: Sequence[str] = ()
    raw: Table | None = None

    def __post_init__(self) -> None:
        self._distinct: dict[int, NDArray[np.float64]] = {}
        self._n_kept = 0

    @classmethod
    def from_data(
        cls, X: Any, inputs: Inputs | None = None, feature_names: Sequence[str] | None = None
    ) -> Table:
        """Read reference rows, keeping the columns that `inputs` names, in its order."""
        return Table(*reading.reference_rows(X, inputs or Inputs(), feature_names))

    @classmethod
    def for_schema(cls, schema: Schema, X: Any) -> Table:
        """Rows for rules alone, such as `Table.for_schema(rules.schema, X)`. No model sees them."""
        return Table(schema, np.empty((0, len(schema))), _NUMBERS).conform(X)

    def represented(self, representation: Representation) -> Table:
        """These raw rows as the features of a representation."""
        schema, found = representation.schema, representation.encode(self)
        if found.shape != (len(self), len(schema)):
            raise PluginError(
                f"The {representation.name} representation gave shape {found.shape}. "
                f"Expected {len(self)} rows × {len(schema)} features."
            )
        if not schema.all_numbers:  # raw features among them may have gained categories
            own = {feature.name: feature for feature in self.schema.features}
            features = tuple(own.get(feature.name, feature) for feature in schema.features)
            schema = schema if features == schema.features else replace(schema, features=features)
        if is_sparse(found):
            return Table(schema, None, _NUMBERS, found.tocsr(), self.index, raw=self)
        values = found if found.dtype in (np.uint8, np.float32) else found.astype(np.float64)
        return Table(schema, values, _NUMBERS, None, self.index, raw=self)

    @property
    def representation(self) -> Representation | None:
        """What computes these features from raw rows, unless the rows are raw themselves."""
        used = self.schema.representation
        return used if isinstance(used, Representation) else None

    @property
    def model_input(self) -> Table:
        """The rows that the model gets: `raw`, or else these."""
        return self if self.raw is None else self.raw

    @cached_property
    def values(self) -> NDArray[Any]:
        """A read-only matrix, rows × features, encoded as `Feature` says, with NaN for gaps.

        It is float64, but uint8 and float32 arrays keep their type, and a wide table takes the
        smallest of the three that is exact. For sparse rows it is made when first asked for.
        """
        values = encoding.dense(self.schema, self._own) if self._values is None else self._values
        values.flags.writeable = False
        return values

    @cached_property
    def dtypes(self) -> Sequence[Any]:
        """Each feature's type in the user's container. For numbers, that is a numpy type."""
        own = getattr(self._form, "dtypes", None) or [self._form.dtype] * len(self.schema)
        return [getattr(dtype, "numpy_dtype", dtype) for dtype in own]

    @cached_property
    def is_sparse(self) -> bool:
        """Whether the rows are held as a sparse matrix, so that `values` is costly."""
        return is_sparse(self._own) and (self.schema.all_numbers or self.raw is not None)

    @property
    def sparse(self) -> Any:
        """Rows that are `is_sparse`, as their CSR matrix. Do not change it."""
        return self._own

    @property
    def is_texts(self) -> bool:
        """Whether the rows came as one text each."""
        return self._form.is_texts

    @property
    def images(self) -> NDArray[Any]:
        """The `values` of images, as images × rows × columns × channels."""
        if self.raw is not None:
            return self.raw.images
        if self.schema.image_shape is None:
            raise DataError("These rows are a table, not images.")
        batch, axis = self.values.reshape(-1, *self.schema.image_shape), self.schema.channel_axis
        return batch[..., None] if axis is None else np.moveaxis(batch, axis + 1, -1)

    def __len__(self) -> int:
        return self._own.shape[0] if self.is_sparse else len(self.values)

    def __repr__(self) -> str:
        return f"Table({len(self)} rows, {self.schema})"

    def native(self) -> Any:
        """A fresh copy of the rows, in the container and with the types of the reference rows.

        That is a frame whenever the model knows its columns by name.
        """
        if self.raw is not None:
            return self.raw.native()
        if self.schema.representation is not None:
            raise DataError(
                f"Raw input cannot be made from features of {self.schema.representation.name!r}."
                " Make new rows with reference.made_up."
            )
        if self._own is None:
            rows = self._form.build(self.schema, self.values)
        else:
            rows = self._own.clone() if is_a(self._own, "polars", "DataFrame") else self._own.copy()
        if self.index is not None and is_a(rows, "pandas", "DataFrame"):
            rows.index = self.index
        return self._form.deliver(rows)

    def conform(self, X: Any) -> Table:
        """Other rows, or one row, read like these. New categories get the next free codes."""
        own = self.representation
        if isinstance(X, Table):
            if X.schema.representation is own or (X.raw is None and X.schema.representation):
                return X
            X = X.model_input
            return X if own is None else X.represented(own)
        if own is not None:
            raw = Table.for_schema(own.raw, X) if self.raw is None else self.raw.conform(X)
            return raw.represented(own)
        return Table(*reading.further_rows(X, self.schema, self._form))

    def with_values(self, values: ArrayLike) -> Table:
        """Other rows of this schema, from encoded values. A sparse matrix stays one."""
        if is_sparse(values):
            return Table(self.schema, None, self._form, self._form.sparse(values))
        return Table(self.schema, np.array(values, ndmin=2), self._form)

    def joined(self, *others: Table) -> Table:
        """These rows, and then those of `others`, which may give a category another code."""
        tables, known = (self, *others), self
        if all(table.is_sparse for table in tables):
            from scipy.sparse import vstack

            return self.with_values(vstack([table._own for table in tables], format="csr"))
        values = np.concatenate([table.values for table in tables])
        for j in self.schema.categorical:
            ours, pairs = self.schema.features[j], [(t.schema.features[j], t) for t in tables]
            if any(f.categories != ours.categories[: len(f.categories)] for f, _ in pairs):
                cells = [cell for f, t in pairs for cell in f.categories_at(t.values[:, j], None)]
                known = known.knowing({j: (cell for cell in cells if cell is not None)})
                values[:, j] = [known.schema.features[j].codes.get(cell, np.nan) for cell in cells]
        return Table(known.schema, values, self._form)

    def knowing(self, categories: Mapping[int, Iterable[Any]]) -> Table:
        """The same rows, with codes for further categories of the features at these positions."""
        features, twin = list(self.schema.features), copy.copy(self)
        for j, more in categories.items():
            known = dict.fromkeys([*features[j].categories, *map(plain, more)])
            features[j] = replace(features[j], categories=tuple(known))
        twin.schema = replace(self.schema, features=tuple(features))
        return twin

    def completed(self, known: Mapping[int, Iterable[Any]]) -> Table:
        """`knowing` what a model says of the categorical features, and both values of booleans."""
        more: dict[int, Any] = {}
        for j in self.schema.categorical:
            is_boolean = set(map(type, self.schema.features[j].categories)) == {bool}
            told = (value for value in known.get(j, ()) if value is not None and value == value)
            more[j] = (False, True) if is_boolean else told
        return self.knowing(more) if more else self

    def take(self, rows: slice | ArrayLike) -> Table:
        """The rows at these positions, or those that a mask picks."""
        places: Any = rows
        if not isinstance(rows, slice):
            is_mask = (index := np.asarray(rows)).dtype == bool
            places = np.arange(len(self))[index] if is_mask else index.astype(np.intp).reshape(-1)
        return Table(
            self.schema,
            None if self.is_sparse else self.values[places],
            self._form,
            None if self._own is None else getattr(self._own, "iloc", self._own)[places],
            None if self.index is None else self.index[places],
            self.rounded,
            None if self.raw is None else self.raw.take(places),
        )

    def cell(self, row: int, feature: int | str) -> Any:
        """One value as a user would write it, or None for a gap. `feature` is a place or a name."""
        j = self.schema.position(feature) if isinstance(feature, str) else feature
        return self.schema.features[j].decode(self.values_at([row], [j])[0, 0])

    def columns(self, features: ArrayLike) -> NDArray[Any]:
        """`values[:, features]`, without making the rest of sparse rows dense."""
        places = np.asarray(features, dtype=np.intp)
        if self.is_sparse and len(places) == 1:  # scipy's indexing costs ten times as much
            matrix, gap = self._by_column, np.nan if self.schema.absent_is_missing else 0
            stored = slice(*matrix.indptr[places[0] :][:2])
            column = np.full((len(self), 1), gap, encoding.dense_type(matrix))
            column[matrix.indices[stored], 0] = matrix.data[stored]
            return column
        if self.is_sparse:
            return encoding.dense(self.schema, self._by_column[:, places])
        return self.values[:, places]

    def values_at(self, rows: ArrayLike, features: ArrayLike | None = None) -> NDArray[Any]:
        """The values of the rows at these positions, in all features or some. Sparse rows too."""
        places = np.asarray(rows, dtype=np.intp)
        if self.is_sparse:
            part = self._own[places]
            return encoding.dense(self.schema, part if features is None else part[:, features])
        return self.values[places if features is None else (places[:, None], np.asarray(features))]

    def hashes(self) -> list[int]:
        """For each row, a number that only rows of the very same bytes share."""
        if self.is_sparse:
            cells = self._own.sorted_indices()
            spans = (slice(*ends) for ends in pairwise(cells.indptr))
            return [hash((cells.indices[i].tobytes(), cells.data[i].tobytes())) for i in spans]
        return [hash(row.tobytes()) for row in self.values]

    @cached_property
    def _by_column(self) -> Any:
        return self._own.tocsc()

    def _same_rows(self, other: Table) -> bool:
        if self is other or len(self) != len(other):
            return self is other
        if self.is_sparse and other.is_sparse:
            return self._own.shape == other._own.shape and not (self._own != other._own).nnz
        return np.array_equal(self.values, other.values, equal_nan=True)

    def distinct(self, feature: int, keep: bool = True) -> NDArray[np.float64]:
        """The sorted values of the feature at this position, without NaN. `keep` caches them."""
        if (found := self._distinct.get(feature)) is not None:
            return found
        if self.is_sparse:
            column = self._by_column.data[slice(*self._by_column.indptr[feature:][:2])]
            has_zero = len(column) < len(self) and not self.schema.absent_is_missing
            column = np.append(column, [0.0] * has_zero)
        else:
            column = self.values[:, feature]
        column = np.flatnonzero(np.bincount(column)) if column.dtype == np.uint8 else column
        found = np.unique(column).astype(np.float64, copy=False)
        found = found[: found.searchsorted(np.nan)]
        if keep:
            self._n_kept += len(found)
            if self._n_kept > max(_KEPT_VALUES, _KEPT_COLUMNS * len(self)):
                self._distinct, self._n_kept = {}, len(found)
            self._distinct[feature] = found
        return found


class Representation(DerivedFeatures):
    """Rules speak of its `features`, while the model still gets the raw input.

    It is built as `target(raw, **settings)`, from the schema of the raw rows. Each feature
    describes one *part* of an input, such as a window or a word. New inputs are made by changing
    parts. Every `Table` that it gets or gives holds raw rows.
    """

    def learn(self, rows: Table, inputs: Inputs) -> Mapping[str, Any]:
        """The settings for these reference rows, and for what the model says of its input."""
        return self.settings

    def widen(self, rows: Table) -> Mapping[str, Any]:
        """The settings with features for parts that only these rows have, such as new words."""
        return self.settings

    @abstractmethod
    def encode(self, rows: Table) -> Any:
        """Rows × features, as an array or a sparse matrix. A row's values depend on it alone."""

    def present(self, row: Table) -> NDArray[np.intp]:
        """The positions of the parts that can be changed in this one row."""
        return np.arange(len(self.parts))

    @abstractmethod
    def swapped(self, rows: Table, donors: Table, taken: Sequence[Collection[int]]) -> Table:
        """Each row with the parts in its entry of `taken` as its donor has them, or lacks them."""

    def kept(
        self, rows: Table, donors: Table, kept: Sequence[Collection[int]], rng: np.random.Generator
    ) -> Table:
        """Each row with the parts in its entry of `kept` as they are, and the rest varied."""
        return self.swapped(donors, rows, kept)

    def spans(self, row: Table, parts: Collection[int]) -> Mapping[str, Sequence[tuple[int, int]]]:
        """For each column of text in one row, the start and end of each place of these parts."""
        return {}
