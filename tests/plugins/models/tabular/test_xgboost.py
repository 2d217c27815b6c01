import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from scipy.sparse import csr_matrix
from xgboost import XGBClassifier

from fidex import Bands
from fidex_core import DataError, Explainer, ModelError, OptionError, adapt
from tests.plugins.models.tabular.oracle import assert_exact, hyperplanes, labels, numbers, people

SMALL = {"n_estimators": 4, "max_depth": 3, "n_jobs": 1}


def with_categories():
    text, y = people()
    jobs = pd.CategoricalDtype(["smith", "clerk", "pilot", "nurse"])
    X = text.astype({"zone": "int32"}).astype({"job": jobs, "zone": "category"})
    return XGBClassifier(enable_categorical=True, **SMALL).fit(X, y == "yes"), X, text


@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, {}),
        (2, {"tree_method": "exact", "gamma": 3}),
        (2, {"booster": "dart"}),
        (2, {"num_parallel_tree": 2, "subsample": 0.7}),
        (3, {}),
        (3, {"objective": "multi:softmax"}),
        (3, {"multi_strategy": "multi_output_tree"}),
    ],
)
def test_wrapper_and_booster_agree_with_the_library_to_one_float(n_classes, options):
    X, y = numbers(n_classes, gaps=True)
    model = XGBClassifier(**SMALL, **options).fit(X, y)
    for given in (model, model.get_booster()):
        assert_exact(given, X, model.predict_proba, live=0.9)
        reference = Explainer(given, X).reference
        np.testing.assert_array_equal(reference.labels, model.predict(X))
        np.testing.assert_allclose(reference.scores, model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_early_stopping_is_respected_in_every_form(suffix, tmp_path):
    X, y = numbers(3, rows=160)
    model = XGBClassifier(n_estimators=50, learning_rate=1, early_stopping_rounds=8, max_depth=2)
    model.fit(X[:80], y[:80], eval_set=[(X[80:], y[80:])], verbose=False)
    model.save_model(tmp_path / f"model.{suffix}")
    all_rounds = model.get_booster().predict(xgboost.DMatrix(X)).argmax(axis=1)
    assert (all_rounds != model.predict(X)).any()
    assert_exact(model, X, model.predict_proba, live=1)
    found = assert_exact(tmp_path / f"model.{suffix}", X, model.predict_proba, live=1)
    assert f"answers with {model.best_iteration + 1} of its" in found.notes[0]
    for booster in model.get_booster(), xgboost.Booster(model_file=tmp_path / f"model.{suffix}"):
        assert labels(booster, X) == all_rounds.tolist()
    best = labels(model.get_booster(), X, adapter_options={"rounds": "best"})
    assert best == model.predict(X).tolist()


def test_a_stored_zero_is_a_value_and_an_absent_cell_is_missing():
    y = np.arange(90) % 3
    stored = np.flatnonzero(y)
    X = csr_matrix((y[stored] - 1.0, (stored, 0 * stored)), shape=(90, 1))
    model = XGBClassifier(**SMALL).fit(X, y)
    assert Explainer(model, X).extract().predict(X).tolist() == y.tolist()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"learner":' + b"[" * 200_000 + b"]" * 200_000 + b"}", "nested too deeply"),
        (b"{i\x01a" + b"[" * 200_000 + b"]" * 200_000 + b"}", "nested too deeply"),
        (b"{i\x01a[$d#L\x7f" + b"\xff" * 7, "damaged"),
        (b"binf" + bytes(200), "old binary format"),
        (b"", "damaged"),
    ],
    ids=["json", "ubjson", "length", "old", "empty"],
)
def test_a_file_that_would_crash_xgboost_is_refused(content, cause, tmp_path):
    (tmp_path / "model.ubj").write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        Explainer(tmp_path / "model.ubj", np.eye(2))


def test_a_number_that_means_missing():
    X, y = numbers()
    X[::2, 3] = np.where(y[::2], 1, X[::2, 3])
    model = XGBClassifier(missing=1, **SMALL).fit(X, y)
    assert_exact(model, X, live=0.5)
    options = {"adapter_options": {"missing": 1}}
    assert labels(model.get_booster(), X, **options) == model.predict(X).tolist()
    with pytest.raises(OptionError, match="its own `missing`"):
        Explainer(model, X, **options)


def test_zeros_absent_from_a_sparse_matrix_are_set_apart():
    X, _ = numbers()
    sparse = csr_matrix(X)
    model = XGBClassifier(**SMALL).fit(sparse, X[:, 3] == 0)
    assert labels(model, sparse) == (X[:, 3] == 0).tolist()
    assert {-5e-324, 0} <= set(hyperplanes(model, sparse).cuts[3])


def test_native_categories_as_categoricals_text_or_polars(tmp_path):
    model, X, text = with_categories()
    model.save_model(tmp_path / "model.json")
    assert not {1, 3} & assert_exact(model, X).ignored
    polars = pl.DataFrame(
        {c: text[c].astype(object).where(text[c].notna(), None).tolist() for c in X}
    )
    for given in (model, tmp_path / "model.json"):
        assert adapt(given).inputs.categories[1] == ["smith", "clerk", "pilot", "nurse"]
        for rows in (X, text, text[text.columns[::-1]], polars):
            scores = Explainer(given, rows).reference.scores
            np.testing.assert_allclose(scores, model.predict_proba(X), atol=1e-6)


def test_an_unseen_category_counts_as_missing():
    model, X, text = with_categories()
    gaps = X.assign(job=X.job.mask(X.job == "nurse"))
    assert labels(model, text.replace("nurse", "dancer")) == model.predict(gaps).tolist()


def test_codes_in_place_of_categories_are_refused():
    model, X, _ = with_categories()
    with pytest.raises(DataError, match=r"'job'.*not their codes"):
        Explainer(model, X.assign(job=X.job.cat.codes))


def test_categories_with_accents():
    text = pd.DataFrame({"town": ["Genève", "Bâle", "Zürich", "Sion"] * 20})
    X, y = text.astype("category"), text.town.isin(["Genève", "Zürich"])
    model = XGBClassifier(enable_categorical=True, **SMALL).fit(X, y)
    assert labels(model, X) == labels(model, text) == y.tolist()
    with pytest.raises(DataError, match="same 4 categories"):
        Explainer(model, text[:3])


def test_raw_margins():
    X, y = numbers()
    model = XGBClassifier(objective="binary:logitraw", **SMALL).fit(X, y)
    assert labels(model, X) == model.predict(X).tolist()
    assert Explainer(model, X).reference.scores is None
    assert labels(model.get_booster(), X) == (model.predict(X, output_margin=True) > 0).tolist()


def test_a_linear_booster_has_no_cuts():
    X, y = numbers()
    model = XGBClassifier(booster="gblinear", n_estimators=3).fit(X, y)
    assert "linear booster" in hyperplanes(model, X).notes[0]
    assert labels(model.get_booster(), X) == model.predict(X).tolist()


def test_models_that_are_not_fitted_classifiers():
    X, y = numbers()
    regressor = xgboost.XGBRegressor(**SMALL).fit(X, y)
    for model, cause in [
        (XGBClassifier(), "not fitted"),
        (xgboost.Booster(), "not fitted"),
        (regressor, "regressor"),
        (regressor.get_booster(), "reg:squarederror"),
        (XGBClassifier(**SMALL).fit(X, np.column_stack([y, 1 - y])), "several outputs"),
    ]:
        with pytest.raises(ModelError, match=cause):
            Explainer(model, X).extract()


@pytest.mark.parametrize("content", [b"", b'{"rules": []}', b"[1, 2]", b'{"learner": {"attr'])
def test_a_file_that_is_no_model(content, tmp_path):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(ModelError, match="not an XGBoost model"):
        adapt(tmp_path / "model.json")


def test_a_model_fitted_on_one_class_gets_one_empty_rule():
    pytest.importorskip("xgboost", "3.2")  # earlier ones fit no such model
    X = np.arange(20.0).reshape(10, 2)
    (rule,) = Explainer(XGBClassifier(**SMALL).fit(X, np.zeros(10, dtype=int)), X).extract()
    assert rule.text == "IF TRUE THEN 0" and rule.confidence > 0.5


def test_categories_that_are_stored_as_codes_are_asked_for():
    order = ["small", "medium", "large"]
    codes = np.arange(60) % 3
    rows = xgboost.DMatrix(codes[:, None], codes == 0, feature_names=["size"], feature_types=["c"])
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, rows, 3)
    text = pd.DataFrame({"size": np.array(order)[codes]})
    for X in text, text.astype("category"), pd.DataFrame({"size": codes + 1}):
        with pytest.raises(DataError, match=r"categories=.'size'"):
            Explainer(booster, X)
    told = labels(booster, text, adapter_options={"categories": {"size": order}})
    assert told == labels(booster, pd.DataFrame({"size": codes})) == (codes == 0).tolist()


@pytest.mark.parametrize(
    ("field", "value"),
    [("left_children", 0), ("right_children", 99), ("split_indices", 6), ("categories", -1)],
)
def test_a_file_with_positions_out_of_place_is_refused(field, value, tmp_path):
    document = json.loads(with_categories()[0].get_booster().save_raw("json"))
    for tree in document["learner"]["gradient_booster"]["model"]["trees"]:
        tree[field] = [value] * len(tree[field])
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ModelError, match="damaged"):
        adapt(tmp_path / "model.json")


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize(
    "options",
    [
        {"tree_method": "exact", "gamma": 3},
        {"booster": "dart"},
        {"booster": "gblinear"},
        {"multi_strategy": "multi_output_tree"},
        {"num_parallel_tree": 2},
    ],
)
def test_sound_files_of_every_kind_are_read(options, suffix, tmp_path):
    X, y = numbers(3)
    model = XGBClassifier(**SMALL, **options).fit(X, y)
    model.save_model(tmp_path / f"model.{suffix}")
    assert labels(tmp_path / f"model.{suffix}", X) == model.predict(X).tolist()


def test_a_ranker_has_its_own_cuts():
    X, y = numbers()
    assert hyperplanes(Bands(xgboost.XGBRanker(**SMALL).fit(X, y, group=[60, 60]), 2), X).own
