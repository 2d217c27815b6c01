"""Reference rows in every container reach the model as they came."""

import datetime
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from pandas.testing import assert_frame_equal

from fidex_core import DataError, Explainer, Inputs, OptionError, Table
from tests.core.naive import Toy, mixed_frame

DAYS = pd.Series(pd.to_datetime(["2024-03-01", None, "1969-07-20"]))
PANDAS_COLUMNS = {
    "text": (pd.Series(["NA", None, "007"]), "category"),
    "objects with None": (pd.Series(["b", None, "a"], dtype=object), "category"),
    "objects with NaN": (pd.Series(["b", np.nan, "a"], dtype=object), "category"),
    "string": (pd.Series(["b", None, "a"], dtype="string"), "category"),
    "ordered": (pd.Series(pd.Categorical(["b", None, "a"], ["z", "b", "a"], True)), "category"),
    "coded": (pd.Series([7, None, 5], dtype="category"), "category"),
    "intervals": (pd.Series(pd.cut([1, 5, 9], 2)), "category"),
    "sparse text": (pd.Series(pd.arrays.SparseArray(["b", np.nan, "a"])), "category"),
    "bool": (pd.Series([True, False, True]), "category"),
    "boolean": (pd.Series([True, None, False], dtype="boolean"), "category"),
    "mixed": (pd.Series([1, "a", 2.5]), "category"),
    "times of day": (pd.Series([datetime.time(9), None, datetime.time(17)]), "time"),
    "uint8": (pd.Series([0, 255, 3], dtype="uint8"), "number"),
    "float32": (pd.Series([0.1, None, 3], dtype="float32"), "number"),
    "Int64": (pd.Series([1, None, 3], dtype="Int64"), "number"),
    "arrow": (pd.Series([1, None, 3], dtype="int64[pyarrow]"), "number"),
    "days": (DAYS, "date"),
    "nanoseconds": (DAYS.astype("datetime64[ns]"), "date"),
    "zoned": (DAYS.dt.tz_localize("Europe/Zurich"), "date"),
    "date objects": (
        pd.Series([datetime.date(2024, 3, 1), None, datetime.date(1900, 1, 1)]),
        "date",
    ),
}
POLARS_COLUMNS = {
    "text": (pl.Series(["b", None, "a"]), "category"),
    "categorical": (pl.Series(["b", None, "a"], dtype=pl.Categorical), "category"),
    "enum": (pl.Series(["b", None, "a"], dtype=pl.Enum(["z", "b", "a"])), "category"),
    "boolean": (pl.Series([True, None, False]), "category"),
    "integer": (pl.Series([1, None, 3], dtype=pl.Int16), "number"),
    "float32": (pl.Series([0.1, None, 3.0], dtype=pl.Float32), "number"),
    "date": (pl.from_pandas(DAYS).cast(pl.Date), "date"),
    "zoned": (pl.from_pandas(DAYS).dt.replace_time_zone("Europe/Zurich"), "date"),
}


def rebuilt(table):
    """The rows as they come back from their numbers alone."""
    return table.with_values(table.values).native()


@pytest.mark.parametrize("name", PANDAS_COLUMNS)
def test_a_pandas_column_survives_encoding(name):
    column, kind = PANDAS_COLUMNS[name]
    frame = pd.DataFrame({"n": [1.0, 2.0, 3.0], name: column})
    table = Table.from_data(frame)
    assert table.schema.features[1].kind == kind
    assert np.isnan(table.values[:, 1]).tolist() == column.isna().tolist()
    assert_frame_equal(rebuilt(table), frame)
    assert rebuilt(table.take([])).dtypes.equals(frame.dtypes)
    for i in range(3):
        for row in (frame.iloc[[i]], frame.iloc[i], frame.to_dict("records")[i]):
            np.testing.assert_array_equal(table.conform(row).values, table.values[[i]])


@pytest.mark.parametrize("name", POLARS_COLUMNS)
def test_a_polars_column_survives_encoding(name):
    column, kind = POLARS_COLUMNS[name]
    frame = pl.DataFrame({"n": [1, 2, 3], name: column})
    table = Table.from_data(frame)
    assert table.schema.features[1].kind == kind
    assert np.isnan(table.values[:, 1]).tolist() == [False, True, False]
    assert rebuilt(table).equals(frame) and rebuilt(table).schema == frame.schema
    assert table.take([2, 0]).native().equals(frame[[2, 0]])
    assert table.take([]).native().shape == (0, 2)
    for i in range(3):
        for row in (frame[i], frame.row(i, named=True), frame.row(i)):
            np.testing.assert_array_equal(table.conform(row).values, table.values[[i]])


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32, np.float64, object])
def test_an_array_keeps_its_type(dtype):
    X = np.array([[0, 1], [1, 1], [1, 0]]).astype(dtype)
    table = Table.from_data(X)
    assert table.schema.names == ("x0", "x1") and not table.schema.named
    assert rebuilt(table).dtype == dtype and (rebuilt(table) == X).all()


def test_a_list_of_mixed_rows_keeps_its_numbers():
    table = Table.from_data([[1.5, "a"], [2.5, "b"]])
    assert [feature.kind for feature in table.schema.features] == ["number", "category"]
    assert table.native().tolist() == [[1.5, "a"], [2.5, "b"]]


def test_masked_cells_are_missing():
    table = Table.from_data(np.ma.array([[1, 2]], mask=[[False, True]]))
    np.testing.assert_array_equal(table.values, [[1, np.nan]])


@pytest.mark.parametrize("container", [scipy.sparse.csr_matrix, scipy.sparse.coo_array])
def test_sparse_rows_stay_sparse(container):
    dense = np.array([[0, 1.5], [2, 0]])
    table = Table.from_data(container(dense))
    assert (table.values == dense).all()
    assert (table.native().toarray() == dense).all()
    assert table.conform([0, 7]).native().toarray().tolist() == [[0, 7]]


@pytest.mark.parametrize(
    ("shape", "axis", "second"),
    [
        ((5, 6), None, "pixel[0, 1]"),
        ((5, 6, 3), 2, "pixel[0, 0, 1]"),
        ((3, 5, 6), 0, "pixel[0, 1, 0]"),
    ],
)
def test_images_keep_their_shape_and_type(shape, axis, second):
    images = np.random.default_rng(0).integers(256, size=(4, *shape), dtype=np.uint8)
    table = Table.from_data(images)
    assert (table.schema.channel_axis, table.schema.names[1]) == (axis, second)
    assert table.values.dtype == table.native().dtype == np.uint8
    assert (table.native() == images).all()
    for one in (images[1], images[1:2], images[1].ravel()):
        assert (table.conform(one).native() == images[1:2]).all()
    with pytest.raises(DataError, match="Expected images of shape"):
        table.conform(images[:, :2])


def test_images_with_unclear_channels_are_refused():
    images = np.zeros((2, 3, 8, 3))
    with pytest.raises(DataError, match="first or last"):
        Table.from_data(images)
    assert Table.from_data(images, Inputs(channel_axis=2)).schema.channel_axis == 2


def test_large_integers_reach_the_model_unrounded():
    frame = pd.DataFrame({"id": [2**60 + 1, 2**60 + 2], "x": [0.5, 1.5]})
    assert_frame_equal(Table.from_data(frame).native(), frame)
    assert_frame_equal(Table.from_data(frame).conform(frame[::-1]).native(), frame[::-1])
    codes = Inputs(categories={0: ()})
    assert_frame_equal(rebuilt(Table.from_data(frame, codes)), frame)
    array = frame[["id"]].to_numpy()
    assert (rebuilt(Table.from_data(array, codes)) == array).all()
    objects = np.array([[2**60 + 1, 7, "a"]], dtype=object)
    assert repr(Table.from_data(objects).native()) == repr(objects)


def test_the_models_columns_are_picked_by_name():
    frame = pd.DataFrame({"label": [0, 1], "b": [1, 2], "a": [3.0, 4.0]})
    inputs = Inputs(names=["a", "b"])
    assert_frame_equal(Table.from_data(frame, inputs).native(), frame[["a", "b"]])
    assert list(Table.from_data(np.eye(2), inputs).native().columns) == ["a", "b"]
    with pytest.raises(DataError, match="lacks the column 'b'"):
        Table.from_data(frame.drop(columns="b"), inputs)


def test_the_users_data_is_neither_changed_nor_watched():
    def vandal(rows):
        if isinstance(rows, pd.DataFrame):
            rows.iloc[:, 0] = -1.0
        else:
            rows[:] = -1
        return np.zeros(len(rows), dtype=int)

    frame, array = mixed_frame(np.random.default_rng(0), 9), np.ones((9, 2))
    for X, cells in ((frame, frame.iloc), (array, array)):
        before = X.copy()
        explainer = Explainer(Toy(vandal), X)
        explainer.evaluate(explainer.score([]), X)
        assert_frame_equal(pd.DataFrame(X), pd.DataFrame(before))
        cells[0, 0] = 99.0
        assert_frame_equal(pd.DataFrame(explainer.reference.rows.native()), pd.DataFrame(before))


def test_data_past_a_limit_is_refused_before_allocating():
    dense = np.broadcast_to(np.uint8(0), (Table.MAX_CELLS // 2 + 1, 2))
    table = Table.from_data(np.eye(2))
    tracemalloc.start()
    try:
        for read in (Table.from_data, table.conform):
            with pytest.raises(DataError, match="over the limit"):
                read(dense)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("rows.csv", "but got str"),
        (pl.LazyFrame({"a": [1]}), "but got LazyFrame"),
        (np.arange(3), r"reshape\(-1, 1\)"),
        (np.empty((3, 0)), "no features"),
        ([[1, 2], [3]], "do not make an array"),
        ({"a": [1, 2], "b": [3]}, "do not make a table"),
        (pd.DataFrame({"a": [[1], [2]]}), "'a' holds lists"),
        (pl.DataFrame({"a": [{"b": 1}]}), "'a' holds lists"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "repeat: 'a'"),
    ],
)
def test_what_is_not_a_table_is_refused(X, message):
    with pytest.raises(DataError, match=message):
        Table.from_data(X)


def test_feature_names_must_fit():
    assert Table.from_data(np.eye(2), None, np.array(["a", "b"])).schema.names == ("a", "b")
    with pytest.raises(OptionError, match="1 names for 2 columns"):
        Table.from_data(np.eye(2), None, ["a"])
    with pytest.raises(OptionError, match=r"feature_names repeats 'b'\."):
        Table.from_data(np.eye(3), None, ["b", "a", "b"])
    with pytest.raises(OptionError, match="differs from the frame's own"):
        Table.from_data(pd.DataFrame({"a": [1]}), None, ["b"])


def test_rows_keep_the_users_index_and_give_cells_as_written():
    frame = pd.DataFrame(
        {"n": [1, 2], "x": [0.5, None], "c": ["a", None], "d": pd.to_datetime(["2024-03-01"] * 2)},
        index=["ann", "bob"],
    )
    table = Table.from_data(frame)
    assert table.take([1]).index.tolist() == table.conform(frame.iloc[1]).index.tolist() == ["bob"]
    assert table.with_values(table.values).index is None
    assert [str(table.cell(0, j)) for j in range(4)] == ["1", "0.5", "a", "2024-03-01"]
    assert table.cell(1, "x") is table.cell(1, "c") is None


def test_a_column_of_intervals_comes_back_from_its_codes():
    frame = pd.DataFrame({"band": pd.interval_range(0, 3)})
    assert rebuilt(Table.from_data(frame))["band"].tolist() == frame["band"].tolist()


def test_lists_in_a_column_of_numbers_are_named():
    with pytest.raises(DataError, match=r"'a' should hold numbers, but has \[1\]"):
        Table.from_data(pd.DataFrame({"a": [[1], [2]]}), Inputs(numeric=[0]))


def test_joined_rows_keep_their_categories_and_copies_hash_alike():
    rows = Table.from_data(pd.DataFrame({"shop": ["a", None], "x": [0.0, 1.0]}))
    one, other = (rows.conform(pd.DataFrame({"shop": [s, "a"], "x": [2.0, 0.0]})) for s in "bc")
    joined = rows.joined(one, other)
    assert [joined.cell(i, "shop") for i in range(6)] == ["a", None, "b", "a", "c", "a"]
    assert len(set(joined.hashes())) == 4
