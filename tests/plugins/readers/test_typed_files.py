"""Parquet, .npy and .npz files, and labels of another type than the model's classes."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fidex_core import DataError, FidexWarning, Inputs
from fidex_core.cli._reading import read
from fidex_plugins.readers._matching.categories import match_labels

X = np.arange(6, dtype=np.float32).reshape(3, 2)
TWO_COLUMNS = Inputs(count=2)


def load(path, inputs=TWO_COLUMNS, prefer_test=False, **flags):
    return read(path, flags, inputs, prefer_test=prefer_test)


def test_parquet_keeps_its_types_and_gives_up_a_needed_index(tmp_path):
    frame = pd.DataFrame(
        {
            "code": pd.Categorical(["007", "NA"]),
            "day": pd.to_datetime(["2024-01-31", None]),
            "n": [5, 3],
        }
    )
    saved = frame.assign(y=[0, 1]).rename(columns={"day": "Day "}).set_index("n")
    saved.to_parquet(tmp_path / "rows.parquet")
    rows = load(tmp_path / "rows.parquet", Inputs(names=list(frame)), target="y")
    assert rows.X.astype(object).equals(frame.astype(object))
    assert (rows.X.code.dtype, rows.X.day.dtype.kind) == ("category", "M")
    assert rows.y.tolist() == [0, 1]


@pytest.mark.parametrize("kind", ["category", "text", "number"])
def test_a_column_of_lists_takes_no_other_type(tmp_path, kind):
    pd.DataFrame({"x": [[1], [2, 3]]}).to_parquet(tmp_path / "rows.parquet")
    with pytest.raises(DataError, match="'x' holds lists"):
        load(tmp_path / "rows.parquet", Inputs(names=["x"]), column_types={"x": kind})


def test_npy_with_a_label_column(tmp_path):
    np.save(tmp_path / "rows.npy", np.c_[X, X[:, 0] > 0])
    rows = load(tmp_path / "rows.npy", target="-1", feature_names=["a", "b"])
    assert (rows.X.tolist(), rows.X.dtype) == (X.tolist(), np.float32)
    assert (rows.y.tolist(), rows.feature_names) == ([0, 1, 1], ["a", "b"])
    with pytest.raises(DataError, match="--target"):
        load(tmp_path / "rows.npy")


def test_npz_with_a_split(tmp_path):
    path = tmp_path / "images.npz"
    images = np.zeros((5, 2, 2), np.uint8)
    np.savez(
        path,
        X_train=images[:3],
        y_train=[0, 1, 0],
        X_test=images[3:],
        y_test=[[1], [1]],
        class_names=[b"no", b"yes"],
    )
    train, test = load(path), load(path, prefer_test=True)
    assert (train.X.shape, train.X.dtype, train.has_test) == ((3, 2, 2), np.uint8, True)
    assert (len(test.X), test.y.tolist(), test.class_names) == (2, [1, 1], ["no", "yes"])


def test_npz_layouts(tmp_path):
    path = tmp_path / "rows.npz"
    np.savez(path, X)
    assert load(path).X.tolist() == X.tolist()
    np.savez(path, rows=X, outcome=[1, 0, 1])
    assert load(path, target="outcome").y.tolist() == [1, 0, 1]
    with pytest.raises(DataError, match="arrays 'rows', 'outcome'"):
        load(path)
    np.savez(path, data=X, feature_names=["b", "a"])
    assert load(path, Inputs(names=["a", "b"])).X.tolist() == X[:, ::-1].tolist()
    sparse.save_npz(path, sparse.csr_matrix(X))
    assert load(path).X.toarray().tolist() == X.tolist()


@pytest.mark.parametrize("kind", [float, str])
def test_an_array_needs_a_name_for_each_column(tmp_path, kind):
    np.savez(tmp_path / "rows.npz", x=X.astype(kind), feature_names=["a"])
    with pytest.raises(DataError, match="1 names for 2 columns"):
        load(tmp_path / "rows.npz", Inputs(count=2, numeric=(0, 1)))


def test_arrays_of_objects_are_never_unpickled(tmp_path):
    np.save(tmp_path / "rows.npy", X.astype(object))
    with pytest.raises(DataError, match="would run code"):
        load(tmp_path / "rows.npy")


def test_size_is_checked_from_the_header_alone(tmp_path):
    header = io.BytesIO()
    about = {"descr": "<f8", "fortran_order": False, "shape": (10**12, 2)}
    np.lib.format.write_array_header_1_0(header, about)
    (tmp_path / "rows.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile(tmp_path / "rows.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    for name in ("rows.npy", "rows.npz"):
        with pytest.raises(DataError, match="over the limit"):
            load(tmp_path / name)


@pytest.mark.parametrize("name", ["rows.npy", "rows.npz", "rows.parquet"])
def test_damaged_files(tmp_path, name):
    (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(DataError, match="damaged, or is not"):
        load(tmp_path / name)


def classes_of(labels, classes, names=None):
    found = match_labels(np.array(labels, dtype=object), {}, classes, names)
    return found if found is None else found.tolist()


@pytest.mark.parametrize(
    ("labels", "classes", "names", "meant"),
    [
        (["1.0", " 5"], (1, 5), None, [1, 5]),
        ([1, 5], ("1", "5"), None, ["1", "5"]),
        ([1.0, 5.0], (1, 5), None, [1, 5]),
        (["TRUE", "false"], (False, True), None, [True, False]),
        (["true", "False"], (0, 1), None, [1, 0]),
        (["NA", "None"], ("NA", "None"), None, ["NA", "None"]),
        (["Spam ", "ham"], (0, 1), ("ham", "spam"), [1, 0]),
        (["1", "0"], (0, 1), ("ham", "spam"), [1, 0]),
        (["1", "2"], (0, 1), ("1", "2"), [0, 1]),
    ],
)
def test_labels_become_classes(labels, classes, names, meant):
    assert classes_of(labels, classes, names) == meant


@pytest.mark.parametrize(
    ("labels", "advice"), [(["spam", "None"], "None,spam"), (["10", "1"], "1,10")]
)
def test_the_order_of_encoded_labels_is_not_guessed(labels, advice):
    with pytest.warns(FidexWarning, match=f"--class-names {advice}$"):
        assert classes_of(labels, (0, 1)) is None


def test_labels_without_classes_are_numbers_if_all_are():
    assert classes_of(["1,5", "NA", " 2"], ()) == [1.5, None, 2]
    assert classes_of(["1", "NA", "a ", ""], ()) == ["1", "NA", "a", None]


def test_labels_that_cannot_be_right():
    with pytest.raises(DataError, match="Row 1 has no label"):
        classes_of(["a", ""], ("a", "b"))
    with pytest.raises(DataError, match="Check --target"):
        classes_of(["x", "y"], ("a", "b"))
