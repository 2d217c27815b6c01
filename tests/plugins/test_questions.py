import itertools
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from click.testing import CliRunner
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

from fidex_core import DataError, Explainer, ModelError, OptionError, RuleError, RuleSet
from fidex_core.cli import main
from fidex_plugins.questions import Bands, Disagreement, Recorded, Threshold
from tests.plugins.models.tabular.oracle import assert_sums, labels

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.integers(0, 10, (1500, 3)), columns=["a", "b c", "d"])
NUMBER = X.a + X["b c"] + RNG.normal(size=len(X))
Y = np.where(NUMBER > 9, "yes", "no")
EVERYTHING = pd.DataFrame(itertools.product(range(-1, 11), repeat=3), columns=X.columns)
SMALL = {"n_estimators": 8, "max_depth": 3, "random_state": 0}
FOREST = RandomForestClassifier(**SMALL).fit(X, Y)


def assert_proofs_are_true(explainer, everywhere):
    for rule in explainer.extract(max_rules=4):
        is_true = (np.asarray(everywhere)[rule.covers(EVERYTHING)] == rule.label).all()
        assert explainer.prove(rule).status == ("proved" if is_true else "refuted")


@pytest.mark.parametrize(
    "model",
    [
        FOREST,
        make_pipeline(StandardScaler(), XGBClassifier(**SMALL)).fit(X, Y == "yes"),
        LGBMClassifier(verbose=-1, **SMALL).fit(X, Y),
    ],
    ids=["forest", "xgboost", "lightgbm"],
)
def test_a_threshold_keeps_cuts_trees_and_all_that_follows(model):
    def said(rows):
        return model.classes_[(model.predict_proba(rows)[:, 1] >= 0.3).astype(int)]

    explainer = Explainer(Threshold(model, 0.3), X)
    rules = explainer.extract()
    assert rules.cuts == "model" and (rules.predict(X) == said(X)).all()
    assert_sums(Threshold(model, 0.3), X)
    assert_proofs_are_true(explainer, said(EVERYTHING))
    assert said(explainer.contrast(X[:1]).row) != said(X[:1])
    assert set(explainer.reasons(X[:50], top=1).feature) == {"a", "b c"}


def network():
    layer = torch.nn.Linear(3, 1)
    layer.weight.data, layer.bias.data = torch.tensor([[1.0, 1, 0]]), torch.tensor([0.25])
    return layer


@pytest.mark.parametrize(
    "model",
    [
        GradientBoostingRegressor(**SMALL).fit(X, NUMBER),
        XGBRegressor(**SMALL).fit(X, NUMBER),
        LGBMRegressor(verbose=-1, **SMALL).fit(X, NUMBER),
        make_pipeline(StandardScaler(), Ridge()).fit(X, NUMBER),
        lambda rows: rows.a + rows["b c"] + 0.25,
        lambda rows: rows.a + rows["b c"],
        network(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_bands_of_a_regressor(model):
    def number(rows):
        if isinstance(model, torch.nn.Module):
            return np.asarray(rows.a + rows["b c"] + 0.25)
        return np.asarray(getattr(model, "predict", model)(rows))

    names = np.array(["up to 8", "8 to 10.5", "over 10.5"])
    explainer = Explainer(Bands(model, [8, 10.5]), X, NUMBER)
    rules = explainer.extract()
    assert rules.classes == tuple(names)
    assert (rules.predict(X) == names[np.digitize(number(X), [8, 10.5], right=True)]).all()
    covered = number(X)[rules[0].covers(X)]
    assert rules[0].measures["prediction"][0] == pytest.approx(covered.mean())
    assert "prediction" in str(rules[0]) and 0 < rules[0].accuracy <= 1
    if hasattr(model, "n_estimators"):
        everywhere = names[np.digitize(number(EVERYTHING), [8, 10.5], right=True)]
        assert_proofs_are_true(explainer, everywhere)


def test_equally_filled_bands_of_a_probability():
    model = LogisticRegression().fit(X, Y)
    reference = Explainer(Bands(model, 4), X, Y).reference
    assert abs(np.bincount(reference.labels) / len(X) - 0.25).max() < 0.01
    edges = reference.predictor.edges
    assert (np.searchsorted(edges, model.predict_proba(X)[:, 1]) == reference.labels).all()
    assert "probability of yes" in reference.basis.question


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda: Threshold(Ridge().fit(X, NUMBER), 0.5), ModelError, "Bands"),
        (lambda: Threshold(FOREST, 20), OptionError, "between 0 and 1"),
        (lambda: Threshold(DecisionTreeClassifier().fit(X, X.a), 0.2), ModelError, "10 classes"),
        (lambda: Bands(FOREST, [3, 1]), OptionError, "rising"),
        (lambda: Bands(FOREST, 100_000), OptionError, "a single"),
        (lambda: Bands(lambda rows: rows.a % 2, 3), DataError, "too few"),
        (lambda: Recorded(Y[:5]), DataError, "5 predictions"),
        (lambda: Recorded(Y[:, None].repeat(2, 1)), DataError, "one for each row"),
        (lambda: Disagreement(FOREST, Ridge().fit(X, NUMBER)), ModelError, "Bands"),
        (lambda: Disagreement(FOREST, lambda rows: rows.a + 5), ModelError, "share no class"),
    ],
)
def test_refusals(make, error, cause):
    with pytest.raises(error, match=cause):
        Explainer(make(), X)


def test_saved_rules_are_not_scored_against_another_question(tmp_path):
    Explainer(Threshold(FOREST, 0.3), X).extract().save(tmp_path / "rules.json")
    rules = RuleSet.load(tmp_path / "rules.json")
    assert (
        "0.3" in str(rules) and Explainer(Threshold(FOREST, 0.3), X).evaluate(rules).fidelity == 1
    )
    for other in FOREST, Threshold(FOREST, 0.4):
        with pytest.raises(RuleError, match="another question"):
            Explainer(other, X).evaluate(rules)


def test_models_of_other_libraries_and_columns_are_compared():
    new = LGBMClassifier(verbose=-1, **SMALL).fit(X[["b c", "a"]], Y == "yes")

    def said(rows):
        old, now = FOREST.predict(rows), np.where(new.predict(rows[["b c", "a"]]), "yes", "no")
        return np.where(old == now, "same", old + " -> " + now.astype(object))

    with pytest.raises(ModelError, match="class_names"):
        Explainer(Disagreement(FOREST, new), X)
    explainer = pickle.loads(
        pickle.dumps(Explainer(Disagreement(FOREST, new, ["no", "yes"]), X, Y))
    )
    rules = explainer.extract()
    assert rules.cuts == "model" and (rules.predict(X) == said(X)).all()
    right = (FOREST.predict(X) == Y)[rules[-1].covers(X)].mean()
    assert rules[-1].measures["old model right"][0] == pytest.approx(right)
    assert_proofs_are_true(explainer, said(EVERYTHING))


def test_recorded_predictions_give_rules_and_refuse_new_rows():
    said = FOREST.predict(X)
    explainer = Explainer(Recorded(said), X, Y)
    assert explainer.evaluate(explainer.summarize(6)).fidelity > 0.95
    assert explainer.explain(X.iloc[7]).label == said[7]
    assert (
        labels(Bands(Recorded(NUMBER), [9]), X)
        == np.where(NUMBER > 9, "over 9", "up to 9").tolist()
    )
    for door in (
        lambda: explainer.explain(X.iloc[7] + 100),
        lambda: explainer.explain(X.iloc[7], "robust"),
        lambda: explainer.reasons(X[:2]),
        lambda: explainer.contrast(X.iloc[7]),
    ):
        with pytest.raises(ModelError, match="recorded predictions"):
            door()


def run(folder, line):
    result = CliRunner().invoke(main, [word.replace("@", f"{folder}/") for word in line.split()])
    assert result.exit_code == 0, result.output
    assert "--recorded" not in line or "no column names" not in result.stderr
    return result.stdout


def test_diff_finds_a_planted_change(tmp_path):
    y = np.where(X.a + X["b c"] > 9, "yes", "no")
    planted = (X.a < 2) & (X.d == 9)
    old, new = (DecisionTreeClassifier().fit(X, t) for t in (y, np.where(planted, "yes", y)))
    joblib.dump(old, tmp_path / "old.pkl"), joblib.dump(new, tmp_path / "new.pkl")
    X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    text = run(tmp_path, "diff @old.pkl @new.pkl @rows.csv --allow-pickle --target y -o @r.json")
    rules, changed = RuleSet.load(tmp_path / "r.json"), old.predict(X) != new.predict(X)
    assert f"changes for {changed.sum()} of 1,500 rows" in text and "old model right" in text
    assert len(rules) <= 2 and (rules.covers(X) >= changed).all()


def test_questions_on_the_command_line(tmp_path):
    joblib.dump(FOREST, tmp_path / "forest.pkl")
    XGBRegressor(**SMALL).fit(X, NUMBER).save_model(tmp_path / "price.json")
    X.assign(y=NUMBER).to_csv(tmp_path / "prices.csv", index=False)
    X.assign(said=FOREST.predict(X), y=Y).to_csv(tmp_path / "log.csv", index=False)
    for line, expected in {
        "rules @forest.pkl @log.csv --allow-pickle --threshold 0.3 --target y": "at least 0.3",
        "rules @price.json @prices.csv --bands 8,10.5 --target y": "THEN 8 to 10.5",
        "explain @price.json @prices.csv --bands 2 --row 0": "prediction",
        "rules @log.csv --recorded said --target y --test @log.csv": "recorded predictions",
        "rules @prices.csv --recorded y --bands 9.0 --max-rules 2": "up to 9",
    }.items():
        assert expected in run(tmp_path, line)


def test_numbered_classes_are_named_for_a_diff(tmp_path):
    tree = DecisionTreeClassifier(random_state=0)
    joblib.dump(tree.fit(X, 1 + (X.a > 4)), tmp_path / "old.pkl")
    joblib.dump(tree.fit(X, 0 + (X.a > 4)), tmp_path / "new.pkl")
    X.to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(ModelError, match="--class-names"):
        Explainer(Disagreement(*(joblib.load(tmp_path / f"{n}.pkl") for n in ("old", "new"))), X)
    line = "diff @old.pkl @new.pkl @rows.csv --allow-pickle --class-names 1,2"
    assert "changes for 0 of" in run(tmp_path, line)


def test_recorded_predictions_follow_the_index():
    reference = Explainer(Recorded((X.a > 4)[::-1]), X).reference
    assert (reference.labels == (X.a > 4)).all()


def test_a_threshold_can_be_pickled_and_infinity_has_no_band():
    assert pickle.loads(pickle.dumps(Threshold(FOREST, 0.3))).threshold == 0.3
    with pytest.raises(ModelError, match="infinity"):
        Explainer(Bands(lambda rows: np.where(rows.a > 4, np.inf, 0.5), [1]), X)


def test_a_disagreement_knows_the_gap_code_of_either_model():
    rows = np.random.default_rng(0).normal(size=(60, 2))
    plain, coded = (
        XGBClassifier(n_estimators=2, missing=gap).fit(rows, rows[:, 0] > 0)
        for gap in (np.nan, -999)
    )
    for pair in (plain, coded), (coded, plain):
        assert Explainer(Disagreement(*pair), rows).predictor.inputs.gap_codes == {0: -999, 1: -999}


def test_a_threshold_is_printed_with_class_names_and_stays_the_same_question():
    question = Threshold(RandomForestClassifier(**SMALL).fit(X, (Y == "yes") * 1), 0.3)
    rules = Explainer(question, X, class_names=["keep", "call"]).extract()
    assert "(call where its probability is at least 0.3)" in str(rules).splitlines()[0]
    assert Explainer(question, X).evaluate(rules).fidelity == 1


def test_the_report_of_a_disagreement_names_both_models():
    explainer = Explainer(Disagreement(FOREST, LogisticRegression().fit(X, Y)), X)
    report = explainer.evaluate(explainer.score([]))
    assert "against RandomForestClassifier versus LogisticRegression (" in str(report)
