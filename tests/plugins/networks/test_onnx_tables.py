import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from fidex_core import DataError, Explainer, ModelError
from tests.plugins.networks.graphs import labels_of, parse, run

try:
    from skl2onnx import to_onnx
except ImportError as error:  # skl2onnx 1.20 imports a class that scikit-learn 1.10 removed.
    pytest.skip(f"skl2onnx does not import: {error}", allow_module_level=True)

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:Attribute `prob"
)

IRIS = load_iris()
X = IRIS.data.astype(np.float32)


@pytest.mark.parametrize("labels", [IRIS.target_names[IRIS.target], 10 * IRIS.target + 5])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (RandomForestClassifier(3, random_state=0), {"zipmap": True}),
        (DecisionTreeClassifier(random_state=0), {"zipmap": False}),
        (LogisticRegression(), {"zipmap": True}),
        (MLPClassifier((4,), solver="lbfgs", max_iter=30, random_state=1), {"zipmap": False}),
        (LinearSVC(), None),
        (SVC(), None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_labels_and_scores_are_those_of_scikit_learn(model, options, labels, tmp_path):
    found = Explainer(to_onnx(model.fit(X, labels), X[:1], options=options), X)
    assert list(found.reference.classes) == list(model.classes_)
    np.testing.assert_array_equal(labels_of(found), model.predict(X))
    if options is None:
        assert found.reference.scores is None
    else:
        np.testing.assert_allclose(found.reference.scores, model.predict_proba(X), atol=1e-4)
    found.predictor.save_grafted(tmp_path / "grafted.onnx")
    assert (run(tmp_path / "grafted.onnx", X) == model.predict(X)).mean() > 0.99


@pytest.fixture(scope="module")
def customers():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "income (k€)": np.where(rng.random(200) < 0.1, np.nan, rng.normal(50, 9, 200)),
            "2nd visit": rng.integers(-20, 400, 200),
            "town": rng.choice(np.array(["Bern", "Genève", np.nan], dtype=object), 200),
        }
    ).astype({"income (k€)": np.float32})
    y = np.where((frame.iloc[:, 0] > 50) ^ (frame.iloc[:, 1] > 99) ^ frame.town.isna(), "y", "n")
    columns = make_column_transformer(
        (OneHotEncoder(), ["town"]), (SimpleImputer(), ["income (k€)"]), remainder="passthrough"
    )
    model = make_pipeline(columns, DecisionTreeClassifier(random_state=0)).fit(frame, y)
    return to_onnx(model, frame[:1]), frame, model.predict(frame)


def test_one_input_a_column(customers, tmp_path):
    model, frame, expected = customers
    found = Explainer(model, frame.iloc[:, ::-1].assign(unused=1))
    np.testing.assert_array_equal(labels_of(found), expected)
    rules = found.extract()
    assert {c.feature for rule in rules for c in rule.conditions} == set(frame.columns)
    assert found.evaluate(rules, frame).explained == 1

    path = tmp_path / "grafted.onnx"
    found.predictor.save_grafted(path)
    onnx.checker.check_model(path, full_check=True)
    again = Explainer(path, frame)
    np.testing.assert_array_equal(labels_of(again), expected)
    assert again.reference.hyperplanes().own


def test_columns_that_the_model_cannot_take(customers):
    model, frame, _ = customers
    with pytest.raises(DataError, match="lacks the column 'town'"):
        Explainer(model, frame.drop(columns="town"))
    with pytest.raises(DataError, match="none can be missing"):
        Explainer(model, frame.assign(**{"2nd visit": frame["2nd visit"].shift()}))
    tree = to_onnx(DecisionTreeClassifier().fit(X[:, :3], IRIS.target), X[:1, :3])
    with pytest.raises(DataError, match="'town' holds text"):
        Explainer(tree, frame)


def test_categories_that_are_numbers_go_in_as_those_numbers():
    frame = pd.DataFrame({"a": X[:, 0], "b": pd.Categorical(IRIS.target * 7, [14, 0, 7])})
    numbers = frame.to_numpy(np.float32)
    tree = DecisionTreeClassifier().fit(numbers, IRIS.target)
    found = Explainer(to_onnx(tree, numbers[:1]), frame)
    np.testing.assert_array_equal(labels_of(found), IRIS.target)
    assert len(found.reference.hyperplanes().cuts[1]) == 0


def test_a_skewed_column_gets_finer_steps():
    column = np.r_[np.arange(99) / 4, 999].astype(np.float32)[:, None]
    nearest = KNeighborsClassifier(1).fit(column, np.arange(100) % 2)
    found = Explainer(to_onnx(nearest, column[:1]), column).reference.hyperplanes()
    assert found.details["staircase"] == {
        "grafted": True,
        "n_steps": 4095,
        "agreement": 1,
        "agreement_rows": 100,
    }


@pytest.mark.filterwarnings("error::fidex_core.FidexWarning")
def test_where_no_staircase_is_fine_enough_the_cuts_come_from_the_data():
    column = np.r_[np.arange(99) / 4, 1e6].astype(np.float32)[:, None]
    nearest = KNeighborsClassifier(1).fit(column, np.arange(100) % 2)
    rules = Explainer(to_onnx(nearest, column[:1]), column).extract()
    assert "drawn from the data" in rules.notes[0]
    assert {rule.fidelity for rule in rules} == {1}


def test_what_is_not_a_classifier_of_rows_is_refused():
    with pytest.raises(ModelError, match="regressor"):
        Explainer(to_onnx(LinearRegression().fit(X, IRIS.target), X[:1]), X).extract()
    pair = parse("(float[N, M] a, float[N, M] b) => (float[N, 2] z)", "z = Add(a, b)")
    with pytest.raises(ModelError, match="inputs of fixed sizes"):
        Explainer(pair, X)


def test_inputs_of_several_columns_take_them_in_order():
    model = parse(
        "(int64[N, 1] town, float[N, 2] numbers) => (float[N, 3] y)",
        "code = Cast<to = 1>(town) y = Concat<axis = 1>(code, numbers)",
    )
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"town": rng.integers(0, 3, 50), "age": rng.random(50) * 3, "pay": 1.5})
    rules = Explainer(model, rows).extract()
    np.testing.assert_array_equal(rules.predict(rows), rows.to_numpy().argmax(axis=1))
    assert "numbers gets 'age', 'pay'" in " ".join(rules.notes)
    with pytest.raises(DataError, match="order of the model's inputs"):
        Explainer(model, rows[["age", "pay", "town"]])
    with pytest.raises(DataError, match="4 features, but the model takes 3"):
        Explainer(model, rows.assign(label=0))
