import numpy as np
import pytest

from fidex_core import Column, ColumnMap, ModelError, Table

ROWS = Table.from_data(np.array([[-3.0, 1.0], [4.0, 2.0]]))
A, B = Column((0,)), Column((1,))


def thirds(values, keys):
    return values.astype(np.float32) / np.float32([3, -3])[keys]


def size(values, keys):
    return abs(values)


def traced(*columns):
    return ColumnMap(columns, Table.native, ROWS)


def test_cuts_come_back_through_functions_that_rise_fall_and_turn():
    columns = traced(A.mapped(thirds, 0).mapped(size, breaks=[0]), B.mapped(thirds, 1))
    cuts, hidden = columns.raw_cuts({0: np.array([0.7]), 1: np.array([0.7])}, {})
    assert not hidden
    np.testing.assert_allclose([*cuts[0], *cuts[1]], [-2.1, 0, 2.1, -2.1], atol=1e-6)
    for cut, key in [(cuts[0][0], 1), (cuts[0][2], 0), (cuts[1][0], 1)]:
        sides = thirds(np.array([cut, np.nextafter(cut, 9)]), key).astype(float) <= 0.7
        assert sides[0] != sides[1]


def test_the_edges_of_bins_are_all_their_cuts_whatever_reads_them():
    columns = traced(A.mapped(lambda x, keys: 2 * x).stepped([1, 4]), B)
    cuts, hidden = columns.raw_cuts({}, {0: "a function", 1: "a function"})
    assert cuts[0].tolist() == [0.5, 2]
    assert hidden == {1: "a function"}


def test_an_opaque_step_is_named():
    columns = traced(Column.opaque("PCA", [A, B]).mapped(size), A)
    assert columns.raw_cuts({0: np.zeros(1)}, {}) == ({}, {0: "PCA", 1: "PCA"})
    assert columns.feature(1) == 0
    with pytest.raises(ModelError, match="PCA"):
        columns.feature(0)
