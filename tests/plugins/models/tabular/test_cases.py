"""Tables as people have them, from the model to the printed rule."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from fidex_core import Condition, DataError, Explainer, Rule, RuleSet
from tests.plugins.models.tabular.oracle import people


def pipeline(last=None):
    amounts = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    first = make_column_transformer(
        (amounts, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    return make_pipeline(first, DecisionTreeClassifier(random_state=0) if last is None else last)


MODELS = {
    "pipeline": pipeline,
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=10, learning_rate=0.5),
    "xgboost": lambda: XGBClassifier(n_estimators=5, enable_categorical=True),
    "lightgbm": lambda: LGBMClassifier(
        n_estimators=5,
        learning_rate=0.5,
        min_child_samples=5,
        min_data_per_group=5,
        verbose=-1,
        n_jobs=1,
    ),
}
each_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def table():
    X, y = people()
    return X.astype({"job": "category"}), y == "yes"


def conditions(rules, label):
    return [" AND ".join(map(str, rule.conditions)) for rule in rules if rule.label == label]


@each_model
@pytest.mark.parametrize("column", ["pay rate", "job"])
def test_missingness_that_carries_the_signal(make, column):
    X, _ = table()
    rules = Explainer(make().fit(X, X[column].isna()), X).extract()
    assert conditions(rules, True) == [f"{column} is missing"]
    assert conditions(rules, False) == [f"{column} is not missing"]


def test_a_scaler_before_the_model():
    X, _ = table()
    rules = Explainer(pipeline().fit(X, X.age > 41), X).extract()
    assert conditions(rules, True) == ["age > 41"]
    assert rules.cuts == "model"


@pytest.mark.parametrize("make", [pipeline, MODELS["histogram"]])
def test_odd_names_and_categories_are_printed_as_they_are(make):
    name, odd = 'durée [j] <= "x"', ["0<=X<200", "a = b", "l'été {1}", "__import__('os')"]
    X = pd.DataFrame({name: pd.Categorical([*odd, "p", "q", "r", "s", "t"] * 25)})
    y = X[name].isin(odd)
    rules = Explainer(make().fit(X, y), X).extract()
    assert all(text in str(rules) for text in (name, *odd))
    np.testing.assert_array_equal(rules.predict(X), y)


@each_model
def test_columns_are_matched_by_name(make):
    X, y = table()
    model = make().fit(X, y)
    explainer = Explainer(model, X)
    rules = explainer.extract()
    shuffled = X[X.columns[::-1]].assign(extra="unused")
    assert list(Explainer(model, shuffled).extract()) == list(rules)
    np.testing.assert_array_equal(rules.predict(shuffled), model.predict(X))
    assert explainer.explain(shuffled.iloc[0].to_dict()) == explainer.explain(X.iloc[0])
    with pytest.raises(DataError, match="lacks the column 'age'"):
        Explainer(model, X.drop(columns="age"))


@pytest.mark.parametrize("make", [pipeline, MODELS["lightgbm"]])
@pytest.mark.parametrize("classes", [["no", "yes"], [False, True], [-3, 70], [2.0, 5.0]])
def test_labels_are_returned_as_the_model_returns_them(make, classes):
    X, y = table()
    model = make().fit(X, np.array(classes)[y * 1])
    rules = Explainer(model, X).extract()
    assert {(type(rule.label), rule.label) for rule in rules} == {(type(c), c) for c in classes}
    assert rules.predict(X).tolist() == model.predict(X).tolist()


def test_a_class_of_one_row_in_a_hundred():
    X, _ = people(rows=1000)
    y = np.where(X.noise > X.noise.quantile(0.99), "fraud", "fine")
    explainer = Explainer(pipeline().fit(X, y), X, y)
    rules = explainer.extract()
    assert [rule.support for rule in rules if rule.label == "fraud"] == [10]
    assert all(label in str(explainer.evaluate(rules)) for label in ("fraud", "fine"))


@each_model
def test_a_rule_written_by_hand_is_scored_like_ours(make):
    X, y = table()
    model = make().fit(X, y)
    mine = Rule([Condition("age", low=41), Condition("job", categories={"nurse", "smith"})], True)
    scored = Explainer(model, X, y).score(mine)
    covered = (X.age > 41) & X.job.isin(["nurse", "smith"])
    assert scored.support == covered.sum()
    assert scored.fidelity == pytest.approx(model.predict(X[covered]).mean())
    assert scored.accuracy == pytest.approx(y[covered].mean())


@each_model
def test_new_data_gets_the_same_answers_after_saving(make, tmp_path):
    X, y = table()
    rules = Explainer(make().fit(X, y), X).extract()
    new = people(seed=1)[0].replace("pilot", "dancer")
    rules.save(tmp_path / "rules.json")
    loaded = RuleSet.load(tmp_path / "rules.json")
    np.testing.assert_array_equal(loaded.covers(new), rules.covers(new))
    np.testing.assert_array_equal(loaded.predict(new), rules.predict(new))


@each_model
def test_an_unseen_category_satisfies_only_not_in(make):
    X, _ = table()
    explainer = Explainer(make().fit(X, X.job == "nurse"), X)
    row = {**X.iloc[0].to_dict(), "job": "dancer"}
    for negated in (False, True):
        mine = Rule([Condition("job", categories={"nurse"}, negated=negated)], False)
        assert explainer.score(mine).covers(row)[0] == negated
    assert explainer.explain(row).covers(row)[0]


def test_a_column_of_names_yields_no_long_lists():
    X, y = people(rows=600)
    X["name"] = [f"person {k}" for k in range(len(X))]
    y = (y == "yes") ^ (np.random.default_rng(0).random(len(X)) < 0.1)
    explainer = Explainer(pipeline().fit(X, y), X)
    rules = explainer.extract()
    assert max(len(c.categories or ()) for rule in rules for c in rule.conditions) <= 30
    assert explainer.evaluate(rules).explained == 1


def test_nullable_and_date_columns():
    X, y = people()
    X = X.astype({"age": "Int64", "pay rate": "Float64", "member": "boolean"})
    X["hired"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(X)), unit="D")
    first = make_column_transformer(
        (SimpleImputer(), ["age", "pay rate"]),
        (OrdinalEncoder(), ["member"]),
        (FunctionTransformer(lambda dates: dates.astype("int64") / 1e15), ["hired"]),
    )
    y = (X.age > 41) & (X.hired > "2020-03-31")
    model = make_pipeline(first, DecisionTreeClassifier(random_state=0)).fit(X, y.astype(bool))
    rules = Explainer(model, X).extract()
    assert "hired >" in conditions(rules, True)[0]
    assert "2020-0" in conditions(rules, True)[0]
    np.testing.assert_array_equal(rules.predict(X), model.predict(X))


def test_one_class_everywhere_gets_one_rule_and_a_reason():
    X, _ = table()
    model = pipeline(RandomForestClassifier(2)).fit(X, ["same"] * len(X))
    rules = Explainer(model, X).extract()
    assert [(rule.label, len(rule.conditions)) for rule in rules] == [("same", 0)]
    assert rules.notes


@pytest.mark.parametrize("kind", ["tree", "pipeline", "booster", "flattening pipeline"])
def test_a_model_of_flattened_images_takes_the_images(kind):
    images = np.random.default_rng(0).integers(0, 256, (80, 3, 5), dtype=np.uint8)
    pixels, y = images.reshape(80, -1), images[:, 2, 1] > 100
    tree = DecisionTreeClassifier()
    flatten = FunctionTransformer(lambda batch: batch.reshape(len(batch), -1))
    model = {
        "tree": lambda: tree.fit(pixels, y),
        "pipeline": lambda: make_pipeline(StandardScaler(), tree).fit(pixels, y),
        "booster": lambda: XGBClassifier(n_estimators=3).fit(pixels, y).get_booster(),
        "flattening pipeline": lambda: make_pipeline(flatten, tree).fit(images, y),
    }[kind]()
    rules = Explainer(model, images).extract()
    assert {c.feature for rule in rules for c in rule.conditions} == {"pixel[2, 1]"}
