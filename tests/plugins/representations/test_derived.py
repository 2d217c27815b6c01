"""Rules about what a pipeline computes. The oracle is the same arithmetic in pandas."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier

from fidex_core import Explainer, ModelError, OptionError, RuleError, RuleSet, Table


def loans(count, seed):
    rng = np.random.default_rng(seed)
    debt, income = rng.uniform(1, 60, count), rng.uniform(20, 90, count)
    jobs, ages = rng.choice(["clerk", "cook"], count), rng.integers(18, 70, count)
    return pd.DataFrame({"debt": debt, "income": income, "job": jobs, "age": ages})


X, NEW = loans(400, 0), loans(100, 1)
Y, MONEY = X.debt / X.income > 0.6, ["debt", "income"]


def fitted(*steps):
    return make_pipeline(*steps, DecisionTreeClassifier(max_depth=2, random_state=0)).fit(X, Y)


def with_function(function):
    rest = ColumnTransformer([("job", OneHotEncoder(), ["job"])], remainder=StandardScaler())
    return fitted(FunctionTransformer(function), rest)


def in_branch(*steps):
    return fitted(ColumnTransformer([("dti", make_pipeline(*steps), MONEY)]))


MODEL = with_function(lambda rows: rows.assign(dti=rows.debt / rows.income))


def test_one_rule_draws_the_line_and_its_file_needs_no_code(tmp_path):
    explainer = Explainer(MODEL, X, representation="derived")
    summary = explainer.summarize(made_up_rows=500)
    ((condition,),) = (rule.conditions for rule in summary)
    assert condition.feature == "dti" and "dti = debt / income" in str(summary)
    summary.save(path := tmp_path / "rules.json")
    loaded = RuleSet.load(path)
    assert (loaded.predict(NEW) == MODEL.predict(NEW)).mean() > 0.98
    assert explainer.evaluate(loaded, NEW).fidelity > 0.98
    assert explainer.explain(NEW.iloc[[0]]).conditions[0].feature == "dti"
    assert set(explainer.importance(NEW[:5]).query("effect > 0").index) == set(MONEY)
    way = explainer.contrast(NEW.iloc[[0]], fixed=["income"])
    assert list(way.changes) == ["debt"] and MODEL.predict(way.row) == way.new_label
    with pytest.raises(ModelError, match="derived features"):
        explainer.prove(summary[0])

    document = json.loads(path.read_text())
    for formula in ["load", "debt"], ["log", "debt", "income"], "job", {}:
        document["representation"]["settings"]["formulas"]["dti"] = formula
        path.write_text(json.dumps(document))
        with pytest.raises(RuleError, match="no formula"):
            RuleSet.load(path)


GAPPY = NEW.assign(debt=NEW.debt.where(NEW.age > 30))
SCALED = (NEW[MONEY] - X[MONEY].mean()) / X[MONEY].std(ddof=0)
RATIO = FunctionTransformer(lambda cells: cells[:, [0]] / cells[:, [1]])


@pytest.mark.parametrize(
    ("model", "rows", "name", "expected"),
    [
        (
            with_function(lambda d: d.assign(load=np.log1p(d.debt) * 12 / (d.age + 1) ** 2)),
            NEW,
            "load",
            np.log1p(NEW.debt) * 12 / (NEW.age + 1) ** 2,
        ),
        (
            in_branch(SimpleImputer(), RATIO, StandardScaler()),
            GAPPY,
            "dti",
            GAPPY.debt.fillna(X.debt.mean()) / NEW.income,
        ),
        (in_branch(PolynomialFeatures()), NEW, "debt income", NEW.debt * NEW.income),
        (
            in_branch(StandardScaler(), PCA(1)),
            NEW,
            "pca0",
            SCALED @ PCA(1).fit(StandardScaler().fit_transform(X[MONEY])).components_[0],
        ),
    ],
    ids=["arithmetic", "filled and scaled", "polynomial", "PCA"],
)
def test_stored_formulas_give_what_the_step_does(model, rows, name, expected):
    used = Explainer(model, X, representation="derived").reference.rows.representation
    schema = type(used)(used.raw, **json.loads(json.dumps(used.narrow([name])))).schema
    assert schema.names == (*used.raw.names, name)
    np.testing.assert_allclose(Table.for_schema(schema, rows).values[:, -1], expected, 1e-6)


@pytest.mark.parametrize(
    "made",
    [
        lambda d: d.debt.fillna(9) / d.income.clip(lower=30).replace(0, 1),
        lambda d: np.clip(d.debt / d.income, 0.2, 0.7) + np.maximum(d.age, 40),
        lambda d: (d.debt.astype(float) > 0.6 * d.income).astype(int),
        lambda d: ((d.debt >= 30) & ~(d.age < 40) | (d.age == 20)) * d.income,
        lambda d: np.where(d.income > 50, d.debt / d.income, 0),
        lambda d: (d.income / 7).astype(int) * d.age,
    ],
)
def test_comparisons_limits_and_casts_are_stored(made):
    model = with_function(lambda d: d.assign(made=made(d), cook=d.job == "cook"))
    test_stored_formulas_give_what_the_step_does(model, GAPPY, "made", made(GAPPY))


@pytest.mark.parametrize("guard", [lambda s: s.round(), lambda s: s.map(lambda x: max(x, 1))])
def test_code_that_is_more_than_arithmetic_is_cited_but_not_saved(guard, tmp_path):
    def add_ratio(rows):
        return rows.assign(dti=rows.debt / guard(rows.income))

    model, new = with_function(add_ratio), NEW.assign(job="cook")
    rules = Explainer(model, X, representation="derived").summarize(made_up_rows=200)
    assert (rules.predict(new) == model.predict(new)).mean() > 0.98
    with pytest.raises(RuleError, match=r"'dti'.*FunctionTransformer\(add_ratio\)"):
        rules.save(tmp_path / "rules.json")
    assert not list(tmp_path.iterdir())


def test_a_model_that_derives_nothing_is_refused():
    with pytest.raises(OptionError, match="nothing derived"):
        Explainer(in_branch(StandardScaler()), X, representation="derived")


@pytest.mark.parametrize(
    "made", [lambda d: d.debt / d.income, lambda d: np.tanh(d.debt / d.income)]
)
def test_a_text_column_of_gaps_alone_is_not_taken_for_a_derived_number(made):
    rows = X.astype({"job": object})
    rest = ColumnTransformer(
        [("job", OneHotEncoder(handle_unknown="ignore"), ["job"])], remainder=StandardScaler()
    )
    function = FunctionTransformer(lambda d: d.assign(made=made(d), cook=d.job == "cook"))
    model = fitted(function, rest)
    table = Explainer(model, rows, representation="derived").reference.rows
    row = rows[:1].assign(job=pd.Series([np.nan], dtype=object))
    assert table.conform(row).cell(0, "made") == pytest.approx(made(row).item())
