"""A regressor as it is: a base and amounts, a report in its units, and signed reasons."""

import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import torch
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

from fidex import Condition, DataError, Explainer, ModelError, Recorded, Rule, RuleError, RuleSet
from fidex_core.cli import main

TOLD = {"task": "regression"}
QUICK = {"made_up_rows": 500}


def houses(count, seed):
    rng = np.random.default_rng(seed)
    columns = {"income": rng.uniform(1, 9, count), "age": rng.integers(1, 50, count) * 1.0}
    return pd.DataFrame(columns | {"town": rng.choice(["bay", "hill", "inland"], count)})


def price(rows):
    is_old_inland = (rows.town == "inland") & (rows.age > 30)
    return 100_000 + 83_000 * (rows.income > 6) - 40_000 * is_old_inland


X, NEW = houses(800, 0), houses(300, 1)
NUMBERS = X[["income", "age"]].astype(np.float32)
Y = (20 + NUMBERS.income**2 + 0.5 * NUMBERS.age).to_numpy()


@pytest.fixture(scope="module")
def smooth():
    explainer = Explainer(lambda rows: rows.income**2 + rows.age / 2, X)
    return explainer, explainer.summarize(6, **QUICK)


def test_planted_amounts_are_found_exactly():
    rules = Explainer(price, X, adapter_options=TOLD).summarize(**QUICK)
    assert (rules.default, [rule.label for rule in rules]) == (100_000, [83_000, -40_000])
    assert re.fullmatch(r"income >=? 6(\.0\d)? adds 83,000", rules[0].text)
    np.testing.assert_array_equal(rules.predict(X), price(X))


def test_predict_is_the_sum_that_a_reader_gets_from_the_print(smooth):
    heading, *lines = str(smooth[1]).replace(",", "").splitlines()
    rows = houses(5000, 2)
    sums = np.full(len(rows), float(re.search(r"base of (\S+)", heading)[1]))
    for found in filter(None, (re.match(r"\d\. (.+) (adds|subtracts) (.+)", x) for x in lines)):
        holds = rows.eval(found[1].replace("AND", "and"))
        sums += holds * float(found[3]) * (1 if found[2] == "adds" else -1)
    np.testing.assert_allclose(smooth[1].predict(rows), sums)


def test_the_report_is_scikit_learns_count(smooth, tmp_path):
    explainer, rules = smooth
    rules.save(tmp_path / "rules.json")
    rules, said = RuleSet.load(tmp_path / "rules.json"), NEW.income**2 + NEW.age / 2
    report, sums = explainer.evaluate(rules, NEW, y := said + NEW.age % 7), rules.predict(NEW)
    constant = np.full(len(NEW), (X.income**2 + X.age / 2).mean())
    pairs = {
        "": (said, sums),
        "baseline_": (said, constant),
        "true_": (y, sums),
        "model_": (y, said),
    }
    for name, pair in pairs.items():
        assert getattr(report, f"{name}r2") == pytest.approx(r2_score(*pair))
        assert getattr(report, f"{name}mean_error") == pytest.approx(mean_absolute_error(*pair))
    assert report.per_rule.prediction[1] == pytest.approx(said[rules[0].covers(NEW)].mean())
    assert rules.fit == pytest.approx(((own := explainer.evaluate(rules)).r2, own.mean_error))
    assert f"{report.r2:.3f}" in str(report)
    assert f"{report.r2:.3f}" in rules.to_html(report=report)


def test_a_cut_set_claims_no_fit_until_it_is_scored(smooth):
    explainer, rules = smooth
    assert "R²" not in str(rules[:2])
    assert "was cut" in str(rules[:2])
    assert explainer.score(rules[:2]).fit[0] < rules.fit[0]


@pytest.mark.parametrize("most", [1, 7])
def test_max_conditions(smooth, most):
    rules = smooth[0].summarize(max_conditions=most, **QUICK)
    assert sum(len(rule.conditions) for rule in rules) == most


def linear_module():
    module = torch.nn.Linear(2, 1)
    module.weight.data, module.bias.data = torch.tensor([[10.0, 0.5]]), torch.zeros(1)
    return module


MODELS = {
    "forest": lambda: RandomForestRegressor(3, random_state=0).fit(NUMBERS, Y),
    "xgboost": lambda: XGBRegressor(n_estimators=9).fit(NUMBERS, Y),
    "log link": lambda: HistGradientBoostingRegressor("poisson", max_iter=9).fit(NUMBERS, Y),
    "lightgbm": lambda: LGBMRegressor(n_estimators=9, verbose=-1).fit(NUMBERS, Y),
    "catboost": lambda: CatBoostRegressor(9, verbose=0, allow_writing_files=False).fit(NUMBERS, Y),
    "onnx": lambda: to_onnx(Ridge().fit(NUMBERS.to_numpy(), Y), NUMBERS.to_numpy()[:1]),
    "torch": linear_module,
}


@pytest.mark.parametrize("kind", MODELS)
def test_each_kind_has_amounts_and_reasons_in_its_units(kind):
    model = MODELS[kind]()
    explainer = Explainer(model, NUMBERS, adapter_options=TOLD if kind == "torch" else None)
    assert explainer.summarize(5, **QUICK).fit[0] > 0.9
    reasons, said = explainer.reasons(NUMBERS[:5], top=None), explainer.reference.scores[:5, 0]
    if hasattr(model, "predict"):
        np.testing.assert_allclose(said, model.predict(NUMBERS[:5]))
    rows = reasons.groupby(level=0)
    np.testing.assert_allclose(rows.effect.sum() + rows.base.first(), said, rtol=1e-4)
    np.testing.assert_allclose(rows.label.first(), said, rtol=1e-6)
    assert set(reasons.scale) == {"prediction"}
    assert reasons.error.any() == (kind == "log link") or kind in ("onnx", "torch")


def test_a_pipeline_on_a_dask_frame_is_counted_on_all_rows():
    encode = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = make_pipeline(encode, Ridge()).fit(X, price(X))
    explainer = Explainer(model, dd.from_pandas(X.assign(y=price(X)), npartitions=3), "y")
    rules = explainer.summarize(3, **QUICK)
    assert rules.fit[0] == pytest.approx(r2_score(model.predict(X), rules.predict(X)))
    assert explainer.evaluate(rules).true_r2 == pytest.approx(r2_score(price(X), rules.predict(X)))


def test_recorded_noise_and_a_constant_get_no_rule():
    assert not Explainer(Recorded(np.random.default_rng(0).normal(size=len(X))), X).summarize()
    rules = Explainer(lambda rows: np.full(len(rows), 2.7), X).summarize(**QUICK)
    assert (len(rules), rules.default) == (0, 2.7)


def test_a_small_step_on_a_large_number_is_not_taken_for_rounding():
    rules = Explainer(lambda rows: 1e6 + 0.5 * (rows.age > 30), X).summarize(**QUICK)
    assert (rules.default, [rule.text for rule in rules]) == (1e6, ["age > 30 adds 0.5"])


def test_what_needs_classes_points_to_bands(smooth):
    explainer, rules = smooth
    for ask in (
        explainer.extract,
        lambda: explainer.explain(X[:1]),
        lambda: explainer.contrast(X[:1]),
        lambda: explainer.prove(Rule([Condition("age", 3)], 5)),
        lambda: explainer.check(rules),
        lambda: explainer.audit(rules),
        lambda: explainer.summarize(first_rule=True),
    ):
        with pytest.raises(ModelError, match=r"needs classes.*Bands"):
            ask()
    with pytest.raises(RuleError, match="give amounts"):
        Explainer(lambda rows: rows.age > 9, X).evaluate(rules)
    with pytest.raises(DataError, match="one number for each"):
        explainer.evaluate(rules, NEW, NEW.town)
    with pytest.raises(ModelError, match="answers vary"):
        Explainer(lambda rows: np.random.default_rng(len(rows)).normal(size=len(rows)), X)


def test_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    MODELS["xgboost"]().save_model("model.json")
    NUMBERS.assign(y=Y).to_csv("rows.csv", index=False)
    flags = "--target y --max-rules 3 --made-up-rows 500 -o rules.json --html page.html"
    main(f"summarize model.json rows.csv {flags}".split(), standalone_mode=False)
    printed = capsys.readouterr().out
    assert str(RuleSet.load("rules.json")) in printed
    assert "true_mean_error" in printed


def test_amounts_say_whose_cuts_their_bounds_are():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    for model, cuts in (RandomForestRegressor(2, random_state=0), "model"), (Ridge(), "data"):
        explainer = Explainer(model.fit(rows, rows[:, 0]), rows)
        assert explainer.summarize(2, made_up_rows=200).cuts == cuts
