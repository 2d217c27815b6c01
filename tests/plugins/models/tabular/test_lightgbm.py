import json
import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier

from fidex_core import DataError, Explainer, ModelError, adapt
from tests.plugins.models.tabular.oracle import assert_exact, hyperplanes, labels, numbers, people

SMALL = {"n_estimators": 4, "min_child_samples": 8, "min_data_per_group": 5, "verbose": -1}
SMALL["n_jobs"] = 1


@pytest.mark.parametrize(
    ("n_classes", "options"),
    [(2, {}), (2, {"zero_as_missing": True}), (3, {}), (3, {"objective": "multiclassova"})],
)
def test_every_form_agrees_with_the_library_to_one_float(n_classes, options, tmp_path):
    X, y = numbers(n_classes, gaps=True)
    model = LGBMClassifier(**SMALL, **options).fit(X, y)
    model.booster_.save_model(tmp_path / "model.txt")
    for given in (model, model.booster_, tmp_path / "model.txt"):
        assert_exact(given, X, model.predict_proba)
        assert labels(given, X) == model.predict(X).tolist()


def test_splits_on_either_side_of_zero():
    X = np.tile([[-1.0], [0.0], [1.0]], (20, 1))
    found = assert_exact(LGBMClassifier(**SMALL).fit(X, X[:, 0] == 0), X, live=1)
    assert len(found.cuts[0]) == 2


def test_large_integers_go_through_float32():
    X = 2**24 + np.arange(0, 80, dtype=np.int64)[:, None]
    model = LGBMClassifier(**SMALL).fit(X, X[:, 0] > 2**24 + 42)
    cells = np.searchsorted(hyperplanes(model, X).cuts[0], X[:, 0])
    assert pd.Series(model.predict_proba(X)[:, 1]).groupby(cells).nunique().max() == 1


def test_early_stopping_is_respected():
    X, y = numbers(rows=160)
    booster = lightgbm.train(
        {"objective": "binary", "learning_rate": 1, "min_data_in_leaf": 8, "verbose": -1},
        lightgbm.Dataset(X[:80], y[:80]),
        valid_sets=[lightgbm.Dataset(X[80:], y[80:])],
        callbacks=[lightgbm.early_stopping(8, verbose=False)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.current_iteration()
    assert_exact(booster, X, booster.predict, live=0.9)


@pytest.mark.parametrize("kind", ["plain", "ordered", "declared"])
def test_native_categories_as_categoricals_or_text(kind, tmp_path):
    text, y = people()
    jobs = pd.CategoricalDtype(["smith", "clerk", "pilot", "nurse"], ordered=kind == "ordered")
    X = text.astype({"job": jobs, "zone": int if kind == "declared" else "category"})
    declared = ["job", "zone"] if kind == "declared" else "auto"
    model = LGBMClassifier(**SMALL, max_cat_to_onehot=8).fit(X, y, categorical_feature=declared)
    model.booster_.save_model(tmp_path / "model.txt")
    assert not {1, 3} & assert_exact(model, X).ignored
    for given in (model, tmp_path / "model.txt"):
        for rows in (X, text):
            reference = Explainer(given, rows).reference
            np.testing.assert_allclose(reference.scores, model.predict_proba(X), atol=1e-12)
            assert reference.rows.schema.features[3].kind == "category"


def test_columns_are_matched_by_name_in_the_users_spelling():
    X, y = people()
    X = X.drop(columns="job")
    model = LGBMClassifier(**SMALL).fit(X, y)
    reversed_rows = X[X.columns[::-1]]
    assert labels(model, reversed_rows) == model.predict(X).tolist()
    assert Explainer(model, reversed_rows).reference.rows.schema.names == tuple(X.columns)


def test_an_unseen_category_counts_as_missing():
    text, y = people()
    X = text.astype({"job": "category"})
    model = LGBMClassifier(**SMALL).fit(X, y)
    gaps = X.assign(job=X.job.mask(X.job == "nurse"))
    assert labels(model, text.replace("nurse", "dancer")) == model.predict(gaps).tolist()
    with pytest.raises(DataError, match="not their codes"):
        Explainer(model, X.assign(job=X.job.cat.codes))


def test_linear_leaves_do_not_claim_their_cuts():
    X, y = numbers()
    found = hyperplanes(LGBMClassifier(linear_tree=True, **SMALL).fit(X, y), X)
    assert not found.own
    assert "linear leaves" in found.notes[0]


def test_trees_that_are_bare_leaves():
    X, y = numbers(rows=10)
    assert hyperplanes(LGBMClassifier(**SMALL).fit(X, y), X).ignored == {0, 1, 2, 3}


def test_models_that_are_not_fitted_classifiers():
    X, y = numbers()
    regressor = lightgbm.LGBMRegressor(**SMALL).fit(X, y)
    for model, cause in [
        (LGBMClassifier(), "not fitted"),
        (regressor, "regressor"),
        (regressor.booster_, "objective regression"),
    ]:
        with pytest.raises(ModelError, match=cause):
            Explainer(model, X).extract()


def test_files_with_other_line_ends_or_cut_short(tmp_path):
    X, y = numbers()
    model = LGBMClassifier(**SMALL).fit(X, y)
    text, path = model.booster_.model_to_string(), tmp_path / "model.txt"
    path.write_text(text, newline="\r\n")
    assert labels(path, X) == model.predict(X).tolist()
    for content in ("", "age,job\n", text[: text.index("Tree=2")]):
        path.write_text(content)
        with pytest.raises(ModelError, match="not a LightGBM model"):
            adapt(path)


@pytest.mark.parametrize("field", ["left_child", "right_child", "split_feature", "num_class"])
@pytest.mark.parametrize("value", [0, 99])
def test_a_file_with_positions_out_of_place_is_refused(field, value, tmp_path):
    text = LGBMClassifier(**SMALL).fit(*numbers()).booster_.model_to_string()
    value -= field == "split_feature"
    (tmp_path / "model.txt").write_text(re.sub(rf"\n{field}=-?\d+", f"\n{field}={value}", text))
    with pytest.raises(ModelError, match="damaged"):
        adapt(tmp_path / "model.txt")


@pytest.mark.parametrize("options", [{"linear_tree": True}, {"min_child_samples": 500}])
def test_files_of_unusual_trees_are_read_but_a_dump_is_not(options, tmp_path):
    X, y = numbers()
    model = LGBMClassifier(**SMALL | options).fit(X, y)
    model.booster_.save_model(tmp_path / "model.txt")
    assert labels(tmp_path / "model.txt", X) == model.predict(X).tolist()
    (tmp_path / "model.json").write_text(json.dumps(model.booster_.dump_model()))
    with pytest.raises(ModelError, match="LightGBM's dump_model"):
        adapt(tmp_path / "model.json")


def test_which_column_has_the_categories_is_not_guessed():
    rng = np.random.default_rng(0)
    plain = pd.DataFrame(rng.integers(0, 3, (90, 2)), columns=["grade", "rooms"])
    X = plain.astype({"grade": pd.CategoricalDtype([2, 1, 0], ordered=True)})
    model = LGBMClassifier(**SMALL).fit(X, plain.grade + plain.rooms > 2)
    with pytest.raises(DataError, match="categories="):
        Explainer(model.booster_, plain)
    told = labels(model.booster_, plain, adapter_options={"categories": {"grade": [2, 1, 0]}})
    assert told == labels(model.booster_, X) == model.predict(X).tolist()
