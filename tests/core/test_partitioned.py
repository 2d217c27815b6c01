"""Dask frames, against the same rows in memory."""

import itertools
import os
import pickle
import re
import signal
import warnings

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from fidex_core import DataError, Explainer, FidexWarning, ModelError, RuleSet
from fidex_core.cli import main
from fidex_core.partitioned import search
from fidex_plugins.questions import Bands, Recorded, Threshold


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(search, "MOST_ROWS", 600)
    monkeypatch.setattr(search, "_FIRST_ROWS", 50)


def table(count=6000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=count), "b": rng.integers(0, 50, count)})
    X["town"] = pd.Categorical(rng.choice(["Ayr", "Bath", "Cork"], count))
    return X.assign(truth=decide(X) if seed else np.where(rng.random(count) < 0.1, "no", decide(X)))


def decide(X):
    said = np.where((X.a + X.b / 25 > 1.5) | (X.town == "Cork"), "yes", "no")
    return np.where(X.a > 3, "rare", said)


def in_parts(frame):
    """Sorted by class, some empty, and each with only the categories that it holds."""
    frame = frame.iloc[np.lexsort((frame.town == "Ayr", decide(frame)))]
    edges = [0, 0, 100, 2500, 2500, 4000, len(frame)]
    parts = [frame.iloc[a:b] for a, b in itertools.pairwise(edges)]
    parts = [part.assign(town=part.town.cat.remove_unused_categories()) for part in parts]
    meta = dd.from_pandas(frame).town.cat.as_unknown()._meta
    return dd.from_delayed(list(map(dask.delayed, parts)), frame[:0].assign(town=meta))


def whole_of(model, frame):
    return Explainer(model, frame.drop(columns="truth"), frame.truth)


@pytest.mark.parametrize("method", ["extract", "summarize", "explain_rows"])
def test_every_figure_is_that_of_all_rows(method):
    frame = table()
    explainer, whole = Explainer(decide, in_parts(frame), "truth"), whole_of(decide, frame)
    rules = {
        "extract": explainer.extract,
        "summarize": lambda: explainer.summarize(made_up_rows=500),
        "explain_rows": lambda: explainer.explain_rows(frame[:3]),
    }[method]()
    again = whole.score(rules)
    assert [r.text for r in rules] == [r.text for r in again] and rules.basis.n_rows == 6000
    for name in "support", "fidelity", "accuracy":
        assert [getattr(r, name) for r in rules] == [getattr(r, name) for r in again]
    assert all(bool(r.missed) == (r.fidelity < 1 or r.support < 2) for r in rules) or rules.decided
    assert rules.decided == again.decided
    ours, theirs = explainer.evaluate(rules), whole.evaluate(again)
    assert ours.to_dict() == theirs.to_dict()
    assert 600 <= rules.details["rows_searched"] < 2000
    assert f"saw {rules.details['rows_searched']:,} of the 6,000 rows" in rules.notes[0]
    if method != "explain_rows":
        assert rules.details["rows_unexplained"] == round(6000 * (1 - theirs.explained))
        assert ("no rule of the model's class" in rules.notes[0]) == (method == "extract")
        assert "rare" in {rule.label for rule in rules}
    test = table(seed=1)
    expected = whole.evaluate(again, test, test.truth).to_dict()
    assert whole.evaluate(again, in_parts(test), "truth").to_dict() == expected
    assert sorted(rules.predict(in_parts(test)).compute()) == sorted(rules.predict(test))


def test_further_rounds_mend_mistakes(monkeypatch):
    explainer = Explainer(decide, in_parts(table()), "truth")
    mended = explainer.evaluate(explainer.extract())
    monkeypatch.setattr(search, "_ROUNDS", 1)
    assert 1 - mended.fidelity < (1 - explainer.evaluate(explainer.extract()).fidelity) / 3


def boosted(frame):
    model = XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1)
    return model.fit(frame.drop(columns="truth"), frame.truth == "yes")


def test_a_question_about_a_library_model_and_what_uses_the_sample():
    frame = table()
    question = Threshold(boosted(frame), 0.3)
    with warnings.catch_warnings(action="error", category=FidexWarning):
        explainer = Explainer(question, in_parts(frame))
        rules = explainer.extract()
    again = Explainer(question, frame).score(rules)
    assert [(r.support, r.fidelity) for r in rules] == [(r.support, r.fidelity) for r in again]
    assert explainer.score(rules[0]).support == rules[0].support
    for use in (
        lambda: explainer.reasons(frame[:1]),
        lambda: explainer.check(rules[0], probes=50),
        lambda: explainer.audit(rules),
        lambda: explainer.contrast(frame[:1]),
    ):
        with pytest.warns(FidexWarning, match=r"sample of \d+ of the 6,000 rows"):
            use()


def test_what_cannot_work_is_refused_before_a_search():
    parts = in_parts(table())
    for y, message in ("nothing", "no column"), (table().truth, "Dask series"), ("b", "y holds"):
        with pytest.raises(DataError, match=message):
            Explainer(lambda X: np.where(X.a > 0, "yes", "no"), parts, y)
    with pytest.raises(DataError, match="no rows"):
        Explainer(decide, parts[parts.a > 99])
    with pytest.raises(ModelError, match="fits in memory"):
        Explainer(Recorded(table().truth), parts)


def test_a_cluster_gives_the_local_result_though_a_worker_dies():
    from distributed import Client, LocalCluster

    frame = table()
    model, parts = boosted(frame), in_parts(frame)
    expected = Explainer(model, parts, n_jobs=1).extract()
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster) as client:
        explainer = Explainer(model, parts)
        held = client.run(lambda dask_worker: (len(dask_worker.data), os.getpid()))
        os.kill(max(held.values())[1], signal.SIGKILL)
        assert explainer.extract() == expected
    assert explainer.extract() == expected  # the labels went with the cluster


def test_true_labels_are_read_as_a_whole():
    X = pd.DataFrame({"a": np.arange(3000.0)})
    model, names = (lambda X: (X.a // 1000).astype(int)), ["1", "2", "3"]
    named = (model(X) + 1).astype(str)

    def frame(y):
        return dd.from_pandas(X.assign(y=y), npartitions=3)

    explainer = Explainer(model, frame(named), "y", class_names=names)
    rules = explainer.extract()
    assert explainer.evaluate(rules).model_accuracy == 1
    with pytest.raises(DataError, match="y holds 'other'"):
        explainer.evaluate(rules, frame("other"), "y")
    with pytest.raises(DataError, match="missing labels"):
        Explainer(model, frame(named.where(X.a != 2999)), "y", class_names=names)
    for is_kept in X.a >= 1000, X.a < 2000:
        with pytest.warns(FidexWarning, match="Those 1000 rows count as wrong"):
            partly = Explainer(model, frame(named.where(is_kept, "other")), "y", class_names=names)
        assert partly.evaluate(rules).model_accuracy == 2 / 3


def test_a_report_knows_the_reference_rows_and_an_audit_samples_other_ones(monkeypatch):
    monkeypatch.setattr(search, "MOST_ROWS", 600)
    explainer = Explainer(decide, in_parts(table()), "truth")
    rules, other = explainer.summarize(3, made_up_rows=0), in_parts(table(seed=1))
    assert explainer.evaluate(rules, in_parts(table())).on_reference_rows
    assert not explainer.evaluate(rules, other).on_reference_rows
    with pytest.warns(FidexWarning) as caught:
        audit = explainer.audit(rules, other, "truth", groups=explainer.reference.made_up.names[0])
    assert 500 < audit.n_rows < 700 and "error" in audit.rates
    assert "of the 6,000 rows of X_test" in str(caught[0].message)


def test_bands_are_equally_filled_though_the_rows_are_sorted():
    from sklearn.linear_model import LinearRegression

    X = pd.DataFrame({"a": np.linspace(0, 9, 6000)})
    question = Bands(LinearRegression().fit(X, X.a), 3)
    with warnings.catch_warnings(action="error", category=FidexWarning):
        explainer = Explainer(question, dd.from_pandas(X.assign(y=X.a), npartitions=4), "y")
        report = explainer.evaluate(explainer.extract())
    assert report.fidelity > 0.999 and report.model_accuracy > 0.999
    assert all(1500 < band.n_rows < 2500 for band in report.per_class)


@pytest.fixture
def numbers(tmp_path, monkeypatch):
    """Rows, and a command on them. The two saved models differ on 30 of the 6,000."""
    monkeypatch.chdir(tmp_path)
    X = pd.DataFrame({"year": np.arange(6000) % 9, "a": np.arange(6000.0)})
    for name, y in ("old", X.year > 5), ("new", (X.year > 5) ^ (X.a < 30)):
        (tmp_path / f"{name}.pkl").write_bytes(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    return X, lambda line: CliRunner().invoke(main, f"{line} --allow-pickle".split()).output


@pytest.mark.parametrize("kept_in", ["files", "folder names", "index"])
def test_a_number_stays_one_wherever_it_is_kept(numbers, kept_in):
    X, run = numbers
    frame = dd.from_pandas(X.set_index("year") if kept_in == "index" else X, npartitions=3)
    frame.to_parquet("parts", partition_on="year" if kept_in == "folder names" else None)
    assert "IF year > 5 THEN True" in run("rules old.pkl parts")
    assert "changes for 30 of 6,000 rows" in run("diff old.pkl new.pkl parts --made-up-rows 0")


def test_a_bad_file_among_several_is_named(numbers, tmp_path):
    X, run = numbers
    dd.from_pandas(X, npartitions=3).to_parquet("parts")
    last = tmp_path / "parts/part.2.parquet"
    X[["a"]].to_parquet(last)
    assert "2.parquet differs from the first file in 'year'" in run("rules old.pkl parts")
    last.write_bytes(last.read_bytes()[:200])
    assert "2.parquet is damaged" in run("rules old.pkl parts")


def test_a_test_file_of_another_kind_takes_only_its_own_reader_options(numbers):
    X, run = numbers
    dd.from_pandas(X, npartitions=3).to_parquet("parts")
    X[:50].to_csv("test.csv", index=False)
    assert "on 50 rows" in run("rules old.pkl parts --reader-option scheduler=none --test test.csv")


@pytest.mark.parametrize("data", ["parts", "parts/*.parquet"])
def test_the_commands_take_several_parquet_files(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = table()
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(boosted(frame)))
    stored = frame.assign(truth=(frame.truth == "yes").astype(int)).rename(columns={"a": "A"})
    dd.from_pandas(stored, npartitions=3).to_parquet("parts")

    def run(line, code=0):
        flags = f"model.pkl {data} --allow-pickle --target truth"
        result = CliRunner().invoke(main, f"{line} {flags}".split())
        assert result.exit_code == code, result.output
        return result.output

    said = run(f"summarize --max-rules 3 --made-up-rows 300 --test {data} -o r.json --html r.html")
    assert "held-out row" not in (tmp_path / "r.html").read_text().partition("</h1>")[0]
    assert "6,000 reference rows" in said and re.search(r"model_accuracy +9", said)
    assert RuleSet.load("r.json").decided[-1].right is not None
    assert "on 6,000 rows" in run("evaluate --rules r.json")
    value = re.search(
        r"  a = (.*)",
        run(f"explain --row {(row := frame.a[4000:].where(frame.town != 'Cork').idxmin())}"),
    )
    assert float(value[1]) == frame.a[row]
    assert "--row or --from" in run("reasons", 1)


@pytest.mark.parametrize("in_reference", [True, False])
def test_a_bad_value_is_named_by_its_partition_and_index(in_reference):
    good = table(300).drop(columns="truth")
    bad = dd.from_pandas(good.assign(a=good.a.mask(good.index == 250, np.inf)), npartitions=3)
    with pytest.raises(DataError, match=r"In partition 2: .* the row with index 250\."):
        explainer = Explainer(decide, bad if in_reference else good)
        explainer.evaluate(explainer.score([]), bad)
