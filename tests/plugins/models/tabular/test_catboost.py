import json

import catboost
import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor

from fidex import Bands
from fidex_core import DataError, Explainer, ModelError, Rule, adapt
from fidex_plugins.models.catboost import files
from tests.plugins.models.tabular.oracle import assert_exact, assert_sums, labels, numbers, people

SMALL = {"iterations": 5, "depth": 3, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


def of_people(**settings):
    X, y = people()
    X = X.fillna({"job": "unknown"})
    return CatBoostClassifier(cat_features=["job", "zone"], **SMALL | settings).fit(X, y), X


def margin_of(model):
    return lambda X: model.predict(X, prediction_type="RawFormulaVal")


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [{}, {"nan_mode": "Max"}, {"grow_policy": "Lossguide"}, {"grow_policy": "Depthwise"}],
    ids=str,
)
def test_borders_are_cuts_and_trees_add_up(n_classes, settings):
    X, y = numbers(n_classes, gaps=True)
    model = CatBoostClassifier(**SMALL | settings).fit(X, np.array(["c", "a", "b"])[y])
    assert_exact(model, X)
    assert_sums(model, X, margin_of(model))


@pytest.mark.parametrize("loss", ["MultiClass", "MultiClassOneVsAll", "CrossEntropy"])
def test_other_losses_of_two_classes(loss):
    X, y = numbers()
    assert_sums(CatBoostClassifier(loss_function=loss, **SMALL).fit(X, y), X)


@pytest.mark.parametrize("loss", ["RMSE", "Poisson", "Quantile:alpha=0.3"])
def test_regressors_and_a_file(loss, tmp_path):
    X, y = numbers(5)
    model = CatBoostRegressor(loss_function=loss, **SMALL).fit(X, y)
    model.save_model(tmp_path / "model.cbm")
    for given in [model, tmp_path / "model.cbm"][: 1 + (loss == "Poisson")]:
        assert assert_sums(given, X, margin_of(model)).link(0.0) == (loss == "Poisson")
    with pytest.raises(ModelError, match="Bands"):
        Explainer(model, X).extract()


@pytest.mark.parametrize("form", ["cbm", "json"])
def test_files_keep_categories_names_and_the_threshold(form, tmp_path):
    model, X = of_people(one_hot_max_size=9, iterations=12)
    at_half = model.predict(X)
    model.set_probability_threshold(0.3)
    assert (model.predict(X) != at_half).any()
    model.save_model(path := tmp_path / f"model.{form}", format=form)
    loaded = adapt(path)
    shuffled = X[X.columns[::-1]].assign(id=range(len(X))).astype({"zone": float})
    assert labels(loaded, shuffled) == model.predict(X).tolist()
    assert len(assert_sums(loaded, X, margin_of(model)).category_sets) > 1
    schema = Explainer(loaded, X).reference.rows.schema
    assert schema.features[schema.position("zone")].kind == "category"


def test_a_model_with_ctrs_has_cuts_but_no_proofs():
    model, X = of_people(iterations=20)
    assert_exact(model, X, live=0.5)
    explainer = Explainer(model, X)
    assert (explainer.extract().predict(X) == model.predict(X)).all()
    with pytest.raises(ModelError, match="one_hot_max_size"):
        explainer.prove(Rule([], "yes"))


def test_the_plain_class_gives_labels_not_margins():
    X, y = numbers()
    model = catboost.CatBoost({"loss_function": "Logloss", **SMALL}).fit(X, y)
    assert labels(model, X) == model.predict(X, prediction_type="Class").tolist()
    assert type(model) is catboost.CatBoost


def test_refusals(tmp_path):
    model, X = of_people()
    with pytest.raises(DataError, match="'job' has missing values"):
        Explainer(model, X.assign(job=X.job.mask(X.age > 60)))
    with pytest.raises(ModelError, match="not fitted"):
        Explainer(CatBoostClassifier(), X)
    model.save_model(path := tmp_path / "model.json", "json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"scale_and_bias": []}))
    with pytest.raises(ModelError, match="damaged"):
        Explainer(path, X)


def test_a_file_that_takes_too_long_is_refused(tmp_path, monkeypatch):
    CatBoostRegressor(**SMALL).fit(*numbers()).save_model(path := tmp_path / "model.cbm")
    monkeypatch.setattr(files, "SECONDS", 0)
    with pytest.raises(ModelError, match="Reading it took over 0 s"):
        Explainer(path, numbers()[0])


def test_a_sum_of_models_with_a_boolean_category():
    X = people()[0][["age", "member"]]
    model = CatBoostClassifier(cat_features=["member"], **SMALL).fit(X, X.member * 1)
    both = catboost.to_classifier(catboost.sum_models([model, model]))
    assert labels(both, X) == X.member.tolist()


def test_a_model_from_onnx_has_data_cuts(tmp_path):
    X, y = numbers()
    CatBoostRegressor(**SMALL).fit(X, y).save_model(tmp_path / "model.onnx", "onnx")
    model = CatBoostRegressor().load_model(tmp_path / "model.onnx", "onnx")
    assert "no leaf weights" in Explainer(Bands(model, 2), X).reference.hyperplanes().notes[0]
