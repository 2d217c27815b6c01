import json
import re

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from fidex import DataError, Explainer, OptionError, Recorded, RuleSet, find_drift, find_slices
from fidex_core.cli import main


def table(seed, count=4000):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((count, 4)), columns=[*"abcd"])
    return X.assign(shop=rng.choice([*"pqrst"], count)), rng


X, RNG = table(0)
ONE, OTHER = (X.a > 0.7) & (X.b < 0.4), (X.shop == "q") & (X.c > 0.6)
WRONG = pd.Series(RNG.random(len(X)) < np.where(ONE | OTHER, 0.7, 0.03), name="wrong")


def overlap(rule, mask, rows=X):
    return (rule.covers(rows) & mask).sum() / (rule.covers(rows) | mask).sum()


def cited(rules):
    return [{condition.feature for condition in rule.conditions} for rule in rules]


def test_planted_slices_are_found_and_counted_on_held_out_rows(tmp_path):
    rules = find_slices(X, WRONG[::-1])  # matched by index
    assert len(rules) == 2 and overlap(rules[0], ONE) > 0.95 and overlap(rules[1], OTHER) > 0.95
    first, held = rules.to_frame().iloc[0], rules.basis.n_rows
    assert held == len(X) // 3 and first.support == pytest.approx(ONE.sum() / 3, rel=0.2)
    assert first["mean"] == pytest.approx(0.7, abs=0.1)
    assert first.overall == pytest.approx(WRONG.mean(), abs=0.001)
    total = first.overall * held
    assert first["share of total"] == pytest.approx(first["mean"] * first.support / total)
    rules.save(tmp_path / "slices.json")
    assert str(RuleSet.load(tmp_path / "slices.json")) == str(rules) == str(find_slices(X, WRONG))
    assert rules[0].finding in rules.to_html()


def test_a_slice_within_a_wider_one_is_not_counted_twice():
    values = RNG.normal(size=len(X)) + 1.5 * (X.a > 0.6) + 8 * ((X.a > 0.6) & (X.b < 0.2))
    first, second = (rule.covers(X) for rule in find_slices(X, values)[:2])
    assert (first & second).sum() <= 0.25 * min(first.sum(), second.sum())


def test_a_slope_gives_its_peak_and_a_plateau_stays_whole():
    noise = np.random.default_rng(1).normal(size=len(X))
    assert X.a[find_slices(X, noise + 6 * X.a)[0].covers(X)].mean() > 0.85
    assert overlap(find_slices(X, noise + 2 * (X.a > 0.6))[0], X.a > 0.6) > 0.97


def test_outliers_hide_no_slice():
    assert cited(find_slices(X, RNG.standard_cauchy(len(X)) + 10 * ONE))[0] == {"a", "b"}


def test_a_table_of_few_different_rows_is_not_taken_for_copies():
    coarse = X[["shop"]].assign(high=X.a > 0.5)
    assert len(find_slices(coarse, coarse.high & (coarse.shop == "p"))) == 1


@pytest.mark.parametrize("kind", ["rare", "heavy", "copies", "drift", "recorded"])
def test_noise_gives_nothing(kind):
    def run(rows, rng):
        places = rng.integers(60, size=len(rows))
        flags = rng.random(len(rows)) < 0.4
        if kind == "drift":
            return find_drift(rows[:100], rows[100:])
        if kind == "recorded":
            return Explainer(Recorded(flags[places]), rows.iloc[places]).summarize()
        if kind == "copies":
            return find_slices(rows.iloc[places], flags[places])
        return find_slices(rows, rng.lognormal(0, 3, 300) if kind == "heavy" else places == 0)

    assert sum(len(run(*table(seed, 300))) > 0 for seed in range(8)) <= 1


@pytest.mark.parametrize("count", [1, 2, 50])
def test_nothing_found_is_a_sentence(count):
    assert str(find_slices(X[:count], np.ones(count))).startswith("No slice found")
    assert str(find_drift(X[:count], X[:count])).startswith("No drift found")


@pytest.mark.parametrize("values", [WRONG[1:], X.a.where(X.a > 0.1), X.shop, "absent"])
def test_bad_values_are_refused(values):
    with pytest.raises(DataError, match=r"values has|no column"):
        find_slices(X, values)


def test_drift_takes_gaps_new_categories_and_dates():
    before, after = X.copy(), table(1)[0]
    for rows, start in (before, "2024-01-01"), (after, "2024-06-01"):
        rows["day"] = pd.Timestamp(start) + pd.to_timedelta(rows.index % 30, "D")
    after.loc[:1199, "a"], after.loc[after.index % 10 == 0, "shop"] = np.nan, "new"
    rules = find_drift(before, after)
    assert cited(rules) == [{"day"}, {"a"}, {"shop"}]
    assert [rule.premise for rule in rules[1:]] == ["a is missing", "shop = new"]
    assert rules.to_frame()[["before", "after"]][1:].to_numpy() == pytest.approx(
        np.array([[0, 0.3], [0, 0.1]]), abs=0.03
    )


def test_a_summary_of_recorded_answers_reports_on_held_out_rows():
    explainer = Explainer(Recorded(WRONG), X, y=ONE)
    rules = explainer.summarize()
    (note,) = (note for note in rules.notes if "held-out" in note)
    shares = [float(share) / 100 for share in re.findall(r"([\d.]+)%", note)]
    expected = [((ONE | OTHER) == WRONG).mean(), 1 - WRONG.mean()]
    assert len(rules) == 2 and shares == pytest.approx(expected, abs=0.02)
    report = explainer.evaluate(rules)
    assert (report.n_rows, report.on_reference_rows) == (len(X) // 4, False)
    assert [report.fidelity, report.baseline] == pytest.approx(shares, abs=0.001)
    assert report.accuracy == pytest.approx((~OTHER | ONE).mean(), abs=0.03)


def test_recorded_numbers_are_held_out_too():
    rng = np.random.default_rng(0)
    explainer = Explainer(Recorded(rng.normal(size=len(X)) + 3 * ONE), X)
    rules = explainer.summarize()
    assert cited(rules) == [{"a", "b"}] and explainer.evaluate(rules).n_rows == len(X) // 4
    copies = rng.integers(40, size=400)
    assert not Explainer(Recorded(rng.normal(size=40)[copies]), X.iloc[copies]).summarize()


def test_bounds_are_round():
    for rule in find_slices(X, WRONG):
        assert not re.search(r"\.\d{4}", rule.premise)


def test_a_mistyped_option_is_named():
    with pytest.raises(OptionError, match=r"no option 'max_rule'.*max_rules"):
        find_drift(X, X, max_rule=2)


def test_mistakes_of_a_classifier_and_of_a_regressor():
    for model, y, spoilt in (
        (DecisionTreeClassifier(), X.d > 0.5, (X.d > 0.5) ^ ONE),
        (DecisionTreeRegressor(max_depth=4), X.d, X.d - ONE),
    ):
        explainer = Explainer(model.fit(X[[*"abd"]], y), X[[*"abd"]][:300])
        assert overlap(explainer.mistakes(X, spoilt[::-1])[0], ONE) > 0.97


def test_dask_frames_texts_and_images():
    parts = dd.from_pandas(X.assign(wrong=WRONG), npartitions=3)
    assert cited(find_slices(parts, "wrong")) == cited(find_slices(X, WRONG))
    assert cited(find_slices(parts[[*"ab"]], parts.wrong))[0] == {"a", "b"}
    assert cited(find_drift(parts, parts[parts.d < 0.5])) == [{"d"}]
    words = RNG.choice([f"w{k}" for k in range(30)], (300, 4))
    texts = [" ".join(row) for row in words]
    (rule,) = find_slices(texts, (words == "w7").any(axis=1))
    assert "w7" in rule.premise
    assert "new" in find_drift(texts[:150], [f"{text} new" for text in texts[150:]])[0].premise
    images = RNG.integers(100, size=(120, 8, 8), dtype=np.uint8)
    images[:40, :4, :4] += 150
    assert overlap(find_slices(images, np.arange(120) < 40)[0], np.arange(120) < 40, images) > 0.9


def test_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(wrong=WRONG, y=(X.d > 0.5) ^ ONE).to_csv("rows.csv", index=False)
    X.assign(c=X.c / 2).to_csv("later.csv", index=False)
    joblib.dump(DecisionTreeClassifier().fit(X[[*"abd"]], X.d > 0.5), "model.pkl")
    for line, features in {
        "slices rows.csv --target wrong --ignore y": {"a", "b"},
        "mistakes model.pkl rows.csv --target y --allow-pickle": {"a", "b"},
        "drift later.csv rows.csv": {"c"},
    }.items():
        result = CliRunner().invoke(main, f"{line} -o out.json --html out.html --json")
        assert result.exit_code == 0, result.output
        rules = RuleSet.load("out.json")
        assert cited(rules)[0] == features
        assert json.loads(result.stdout)["rules"][0]["text"] == rules[0].text
        assert rules[0].finding in (tmp_path / "out.html").read_text()
