import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from scipy.sparse import csr_matrix, issparse
from sklearn import config_context, preprocessing as prep
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

from fidex_core import AdapterSpec, Explainer, MissingExtraError, ModelError, adapt, register
from fidex_plugins.models.qsvm import QSVMClassifier
from tests.plugins.models.tabular.oracle import (
    assert_exact,
    assert_sums,
    hyperplanes,
    labels,
    numbers,
    people,
)
from tests.user_code import own_registry

AMOUNTS = ["age", "pay rate"]
STEPS = {
    "standard": lambda: prep.StandardScaler(),
    "in place": lambda: prep.StandardScaler(copy=False),
    "min-max": lambda: prep.MinMaxScaler(clip=True),
    "max-abs": lambda: prep.MaxAbsScaler(),
    "robust": lambda: prep.RobustScaler(),
    "yeo-johnson": lambda: prep.PowerTransformer(),
    "quantile": lambda: prep.QuantileTransformer(n_quantiles=20),
    "arcsinh": lambda: prep.FunctionTransformer(np.arcsinh),
    "binarizer": lambda: prep.Binarizer(threshold=0.1),
    "bins": lambda: prep.KBinsDiscretizer(3, encode="ordinal", strategy="uniform"),
    "one-hot bins": lambda: prep.KBinsDiscretizer(3, strategy="uniform", dtype=np.float32),
    "selection": lambda: SelectKBest(k=2),
    "nested": lambda: make_pipeline(prep.RobustScaler(), "passthrough", prep.MinMaxScaler()),
}


def forest():
    return RandomForestClassifier(4, max_depth=4, random_state=0)


def columns(encoder=None, **options):
    amounts = make_pipeline(SimpleImputer(add_indicator=True), prep.StandardScaler())
    encoder = encoder or prep.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        (encoder, ["zone", "job"]), (amounts, AMOUNTS), ("passthrough", ["member"]), **options
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", STEPS)
def test_cuts_come_back_to_raw_units_exactly(name, dtype):
    X, y = numbers(rows=60)
    # scikit-learn 1.6 cannot fit a power to millions in float32.
    X = (X / [1, 1e-2, 1e6, 1] if name == "yeo-johnson" else X).astype(dtype)
    model = make_pipeline(STEPS[name](), forest()).fit(X.copy(), y)
    assert_exact(model, X, live=0.5)


@pytest.mark.parametrize(
    "step", [prep.PowerTransformer("box-cox"), prep.FunctionTransformer(np.log)]
)
def test_steps_for_positive_numbers(step):
    X, y = numbers()
    X = pd.DataFrame(np.exp(X[:, :1] + X[:, 1:2]), columns=["size"])
    assert_exact(make_pipeline(step, forest()).fit(X, y), X)


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
def test_the_logarithm_of_zero_before_a_model_that_takes_it(container):
    X = container(np.arange(60.0)[:, None] % 6)
    last = LGBMClassifier(n_estimators=1, verbose=-1, n_jobs=1)
    model = make_pipeline(prep.FunctionTransformer(np.log), last).fit(X, np.arange(60) % 6 > 2)
    (cut,) = hyperplanes(model, X).cuts[0]
    assert model.predict(container([[cut], [np.nextafter(cut, 9)]])).tolist() == [False, True]


def test_a_function_of_columns_of_unlike_precision_does_not_claim_its_cuts():
    X, y = numbers()
    X = pd.DataFrame(X, columns=list("abcd")).astype({"a": np.float32})
    model = make_pipeline(prep.FunctionTransformer(np.arcsinh), forest()).fit(X, y)
    assert not hyperplanes(model, X).own


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_a_column_transformer_with_all_kinds_of_columns(output):
    X, y = people()
    model = make_pipeline(columns(), SelectKBest(k=9), forest()).set_output(transform=output)
    found = assert_exact(model.fit(X, y), X)
    assert found.ignored == {5}
    assert labels(model, X) == model.predict(X).tolist()


def test_output_set_for_the_whole_program():
    X, y = people()
    with config_context(transform_output="pandas"):
        assert_exact(make_pipeline(columns(), forest()).fit(X, y), X)


def test_polars_rows():
    X, y = people()
    X = X.fillna({"job": "none"})
    model = make_pipeline(columns(), forest()).fit(X, y)
    frame = pl.DataFrame({name: X[name].tolist() for name in X})
    for ours, theirs in zip(
        hyperplanes(model, frame).cuts, hyperplanes(model, X).cuts, strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    "encoder",
    [
        prep.OneHotEncoder(drop="first", min_frequency=55),
        prep.OrdinalEncoder(encoded_missing_value=-1),
        prep.TargetEncoder(),
        make_pipeline(SimpleImputer(strategy="most_frequent"), prep.OneHotEncoder()),
    ],
)
def test_encoded_columns_are_categories_even_if_they_hold_numbers(encoder):
    X, y = people()
    model = make_pipeline(columns(encoder), forest()).fit(X, y)
    assert_exact(model, X)
    inputs = adapt(model).inputs
    assert inputs.categories == {1: ["clerk", "nurse", "pilot", "smith"], 3: [3, 10, 70]}
    assert set(inputs.numeric) == {0, 2, 4}


@pytest.mark.parametrize("last", [forest(), XGBClassifier(n_estimators=4, max_depth=3)])
def test_sparse_output_is_scaled_in_its_own_arithmetic(last):
    X, y = people()
    first = make_column_transformer(
        (prep.OneHotEncoder(), ["zone", "job"]), (SimpleImputer(), AMOUNTS), sparse_threshold=1
    )
    model = make_pipeline(first, prep.StandardScaler(with_mean=False), last).fit(X, y == "yes")
    assert issparse(model[:-1].transform(X))
    assert_exact(model, X, live=0.6)


def test_sparse_rows():
    X, y = numbers()
    model = make_pipeline(prep.MaxAbsScaler(), forest()).fit(csr_matrix(X), y)
    cuts = hyperplanes(model, csr_matrix(X)).cuts[2]
    scaled = model[0].transform(csr_matrix(np.outer([*cuts, *np.nextafter(cuts, np.inf)], [1] * 4)))
    below, above = np.split(scaled.toarray()[:, 2].astype(np.float32), 2)
    assert len(cuts)
    assert (below < above).all()


def test_nested_transformers_a_remainder_and_a_column_used_twice():
    X, y = people()
    inner = make_column_transformer((prep.MinMaxScaler(), ["age"]), remainder=prep.RobustScaler())
    outer = make_column_transformer(
        (inner, AMOUNTS),
        (prep.StandardScaler(), [0]),
        ("drop", ["noise"]),
        (prep.OrdinalEncoder(), make_column_selector("job")),
        (prep.StandardScaler(), []),
        remainder="passthrough",
    )
    model = make_pipeline(outer, make_pipeline(prep.MaxAbsScaler(), forest())).fit(X, y)
    assert assert_exact(model, X).ignored == {5}


@pytest.mark.filterwarnings("ignore:Skipping features")
def test_an_imputer_that_drops_an_empty_column():
    X, y = numbers(gaps=True)
    X[:, 1] = np.nan
    model = make_pipeline(SimpleImputer(add_indicator=True), prep.StandardScaler(), forest())
    assert not len(assert_exact(model.fit(X, y), X).cuts[1])


def test_a_number_that_stands_for_a_gap_is_set_apart():
    X, y = numbers()
    X[y == 1, 3] = -1
    model = make_pipeline(SimpleImputer(missing_values=-1, add_indicator=True), forest()).fit(X, y)
    assert {np.nextafter(-1, -2), -1} <= set(assert_exact(model, X).cuts[3])


def test_a_frozen_step():
    X, y = numbers()
    model = make_pipeline(FrozenEstimator(prep.StandardScaler().fit(X)), forest())
    assert_exact(model.fit(X, y), X)


@pytest.mark.parametrize(
    "last",
    [
        XGBClassifier(n_estimators=4, max_depth=3),
        LGBMClassifier(n_estimators=4, min_child_samples=5, verbose=-1, n_jobs=1),
    ],
)
def test_other_libraries_inside(last):
    X, y = people()
    model = make_pipeline(columns(), last).set_output(transform="pandas").fit(X, y == "yes")
    assert_exact(model, X)


def test_a_quantized_model_inside():
    X, y = numbers(rows=20)
    model = make_pipeline(prep.MinMaxScaler(), QSVMClassifier()).fit(X, y)
    assert_exact(model, X, model.decision_function, live=0.5)


@pytest.mark.parametrize(
    "last",
    [
        HistGradientBoostingClassifier(max_iter=4),
        XGBClassifier(n_estimators=4, enable_categorical=True),
        LGBMClassifier(n_estimators=4, min_data_per_group=5, verbose=-1, n_jobs=1),
    ],
)
def test_categories_that_pass_through_to_the_model_may_come_as_text(last):
    text, y = people()
    X = text.astype({"job": "category", "zone": "category"})
    first = make_column_transformer((prep.StandardScaler(), AMOUNTS), remainder="passthrough")
    model = make_pipeline(first, last).set_output(transform="pandas").fit(X, y == "yes")
    assert_exact(model, X)
    some = text.job != "clerk"
    assert labels(model, text[some]) == model.predict(X[some]).tolist()


def test_bin_edges_are_exact_cuts_whatever_follows():
    X, y = numbers()
    bins = prep.KBinsDiscretizer(4, strategy="uniform")
    found = assert_exact(make_pipeline(bins, LogisticRegression()).fit(X, y), X, live=1)
    for cuts, edges in zip(found.cuts, bins.bin_edges_, strict=True):
        np.testing.assert_array_equal(np.nextafter(cuts, np.inf), edges[1:-1])


class Doubled(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.hstack([X, X])


@pytest.mark.parametrize("step", [PCA(2), KNNImputer(), prep.Normalizer(), Doubled()])
def test_a_step_that_cannot_be_inverted_gives_data_cuts_and_says_so(step):
    X, y = numbers()
    found = hyperplanes(make_pipeline(step, prep.StandardScaler(), forest()).fit(X, y), X)
    assert not found.own
    assert type(step).__name__ in found.notes[0]
    np.testing.assert_array_equal(
        found.cuts[3], np.convolve(np.unique(X[:, 3]), [0.5, 0.5], "valid")
    )


def test_only_the_columns_behind_such_a_step_get_data_cuts():
    X, y = people()
    first = make_column_transformer((PCA(1), ["noise", "zone"]), (prep.StandardScaler(), ["age"]))
    found = hyperplanes(make_pipeline(first, forest()).fit(X, y), X)
    assert found.notes[0].startswith("The cuts on zone, noise are drawn from the data")
    assert found.ignored == {1, 2, 4}
    assert 0 < len(found.cuts[0]) < X.age.nunique() - 1


def test_a_pipeline_that_ends_in_a_black_box_still_knows_its_columns():
    X, y = people()
    model = make_pipeline(columns(), LogisticRegression()).fit(X, y)
    found = hyperplanes(model, X)
    assert "age, pay rate are drawn" in found.notes[0]
    assert "LogisticRegression" in found.notes[0]
    assert found.ignored == {5}
    assert set(adapt(model).inputs.categories) == {1, 3}


def test_neither_the_model_nor_the_rows_change():
    X, y = numbers()
    model = make_pipeline(prep.PowerTransformer(copy=False), forest()).fit(X.copy(), y)
    before = pickle.dumps((model, X))
    hyperplanes(model, X)
    assert pickle.dumps((model, X)) == before


class Foreign(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[(X[:, 0] > 0) * 1]


def broken_adapter(model):
    raise RuntimeError("cannot read this version")


@pytest.mark.parametrize(
    ("requires", "error", "message"),
    [
        (("absent_library",), MissingExtraError, "absent_library"),
        ((), ModelError, "cannot read this version"),
    ],
)
def test_a_missing_extra_or_a_failing_adapter_is_not_hidden(requires, error, message):
    X, y = numbers()
    model = make_pipeline(prep.StandardScaler(), Foreign()).fit(X, y)
    classes = (f"{__name__}.Foreign",)
    with own_registry():
        register(AdapterSpec("foreign", broken_adapter, requires=requires, model_classes=classes))
        with pytest.raises(error, match=message):
            adapt(model)


def test_a_pipeline_of_dicts_gets_dicts():
    frame, y = people()
    X = [{k: v for k, v in row.items() if v == v} for row in frame.to_dict("records")]
    model = make_pipeline(DictVectorizer(), RandomForestClassifier(3, random_state=0)).fit(X, y)
    for rows in X, frame:
        rules = Explainer(model, rows).extract()
        assert rules.cuts == "model" and (rules.predict(rows) == model.predict(X)).all()
    assert_sums(model, X)
