"""Later rows are read like the reference rows, or refused."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from fidex_core import DataError, Inputs, Table
from tests.core.naive import mixed_frame

FRAME = mixed_frame(np.random.default_rng(0), 40)
TABLE = Table.from_data(FRAME)
ROW = FRAME.dropna().iloc[0].to_dict()


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.astype({"colour": "category", "age": float}),
        lambda frame: frame.assign(since=frame["since"].dt.strftime("%Y-%m-%d")),
    ],
)
def test_columns_are_matched_by_name_in_any_container(convert):
    shuffled = FRAME.assign(extra="x").iloc[:, ::-1]
    rows = TABLE.conform(convert(shuffled))
    assert_array_equal(rows.values, TABLE.values)
    assert_frame_equal(rows.native(), FRAME)


def test_an_array_goes_by_position():
    assert_frame_equal(TABLE.conform(FRAME.to_numpy()).native(), FRAME)
    with pytest.raises(DataError, match="4 features, but 5 are expected: 'size'"):
        TABLE.conform(FRAME.to_numpy()[:, :4])


def test_a_missing_column_is_named():
    for rows in (FRAME.drop(columns="age"), {k: v for k, v in ROW.items() if k != "age"}):
        with pytest.raises(DataError, match="lacks the column 'age'"):
            TABLE.conform(rows)


def test_numbered_columns_are_matched_by_their_numbers():
    frame = pd.DataFrame([[10, 20], [30, 40]])
    swapped = frame[[1, 0]]
    assert_frame_equal(Table.from_data(frame).conform(swapped).native(), frame)
    assert_frame_equal(Table.from_data(swapped).conform(frame).native(), swapped)
    assert Table.from_data(swapped).conform(frame.iloc[0]).values.tolist() == [[20, 10]]


def test_made_up_names_work_and_other_names_go_by_position():
    table = Table.from_data(np.eye(2))
    assert table.conform({"x1": 5, "x0": 3}).values.tolist() == [[3, 5]]
    assert table.conform(pd.DataFrame({"b": [5], "a": [3]})).values.tolist() == [[5, 3]]
    with pytest.raises(DataError, match="lacks the column 'x1'"):
        table.conform({"X1": 5, "x0": 3})


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_an_unseen_category_reaches_the_model_as_it_is(dtype):
    table = Table.from_data(pd.DataFrame({"colour": pd.Series(["red", "blue"], dtype=dtype)}))
    rows = table.conform({"colour": ["pink", "red", None]})
    assert rows.schema.features[0].categories == ("blue", "red", "pink")
    assert table.schema.features[0].categories == ("blue", "red")
    assert rows.native()["colour"].dropna().tolist() == ["pink", "red"]
    assert table.conform({"colour": "pink"}).native()["colour"].tolist() == ["pink"]


def test_categorical_codes_follow_the_reference():
    table = Table.from_data(pd.DataFrame({"c": pd.Categorical(["a", "b"], ["a", "b"])}))
    rows = table.conform(pd.DataFrame({"c": pd.Categorical(["a", "b"], ["b", "a"])}))
    assert rows.native()["c"].cat.codes.tolist() == [0, 1]


@pytest.mark.parametrize("wrap", [np.array, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("value", [2.5, 300.0, -1.0, np.nan])
def test_a_value_that_the_reference_type_cannot_hold_is_not_bent(wrap, value):
    table = Table.from_data(wrap(np.array([[1], [2]], dtype=np.uint8)))
    assert_array_equal(np.asarray(table.conform([value]).native(), dtype=float), [[value]])


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT])
def test_every_spelling_of_a_gap_is_missing(gap):
    assert np.isnan(TABLE.conform(dict.fromkeys(ROW, gap)).values).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": "forty"}, "'age' should hold numbers, but has 'forty'"),
        ({"age": pd.Timestamp("2024-01-01")}, "'age' should hold numbers"),
        ({"size": -np.inf}, "'size' is infinite"),
        ({"colour": 3}, "its categories are text"),
        ({"member": "True"}, "its categories are not text"),
        ({"since": "01/02/2024"}, "'since' should hold dates"),
        ({"since": 20240102}, "'since' should hold dates"),
    ],
)
def test_a_cell_of_the_wrong_kind_is_named(change, message):
    for rows in (ROW | change, [ROW, ROW | change]):
        with pytest.raises(DataError, match=message):
            TABLE.conform(rows)


def test_take_and_distinct():
    older = TABLE.take(FRAME["age"].to_numpy() > 40)
    assert_frame_equal(older.native(), FRAME[FRAME["age"] > 40])
    assert older.distinct(0).tolist() == sorted(set(FRAME["size"][FRAME["age"] > 40].dropna()))
    assert not older.values.flags.writeable


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "cells", [[date(2024, 1, 1), date(2024, 3, 9)], [timedelta(1), timedelta(hours=5)]]
)
def test_a_date_or_a_duration_is_one_category_in_every_library(cells):
    typed = pl.DataFrame({"when": cells})
    frames = [typed, typed.to_pandas(), pd.DataFrame({"when": pd.Series(cells, dtype=object)})]
    for reference in frames:
        table = Table.from_data(reference, Inputs(categories={0: cells}))
        for rows in frames:
            assert_array_equal(table.conform(rows).values, table.values)


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns, dtype="Int64"),
        lambda columns: pd.DataFrame(columns, dtype=object),
        lambda columns: pd.DataFrame(columns).to_numpy(),
        lambda columns: pl.DataFrame(columns).with_columns(x0=pl.Series([2**60, None])),
    ],
)
def test_a_row_in_another_container_keeps_every_digit_of_a_whole_number(make):
    rows = Table.from_data(make({"x0": [2**60, 2**60 + 3], "x1": [1, 2]}))
    given = rows.conform({"x0": 2**60 + 1, "x1": 2}).native()
    assert type(given) is type(rows.native())
    assert int(getattr(given, "iloc", given)[0, 0]) == 2**60 + 1
