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
from xgboost import XGBClassifier

from fidex_core import DataError, Explainer, FidexWarning, ModelError, RuleSet
from fidex_core.cli import main
from fidex_core.partitioned import search
from fidex_plugins.questions import Recorded, Threshold


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(search, "_MOST_ROWS", 600)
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
        "summarize": lambda: explainer.summarize(5, made_up_rows=500),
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
    assert "scored on 6,000 reference rows" in said and re.search(r"model_accuracy +9", said)
    assert RuleSet.load("r.json").decided[-1].right is not None
    assert "on 6,000 rows" in run("evaluate --rules r.json")
    value = re.search(
        r"  a = (.*)",
        run(f"explain --row {(row := frame.a[4000:].where(frame.town != 'Cork').idxmin())}"),
    )
    assert float(value[1]) == frame.a[row]
    assert "--row or --from" in run("reasons", 1)
