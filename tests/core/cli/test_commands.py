"""The commands, run on files, against the same work done from Python."""

import json
import os
import pickle
import signal
import sqlite3
import subprocess
import sys
import warnings
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from types import SimpleNamespace
from typing import Annotated

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fidex_core import (
    AdapterSpec,
    CommandSpec,
    Explainer,
    ExporterSpec,
    ExtractorSpec,
    PostprocessorSpec,
    ReaderSpec,
    RuleExtractor,
    RuleSet,
    register,
)
from fidex_core.cli import Command, Job, main, model_and_data
from tests.user_code import own_registry

FILES = "model.pkl train.csv --allow-pickle --target class"


@pytest.fixture(scope="module")
def trained():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, 160),
            "pay": rng.lognormal(size=160),
            "code": rng.choice(["007", "7", "NA"], 160),
        }
    )
    y = np.where((X.age > 40) & (X.code != "7") | (X.pay > 3), "yes", "no")
    columns = make_column_transformer(
        (StandardScaler(), ["age", "pay"]), (OneHotEncoder(handle_unknown="ignore"), ["code"])
    )
    model = make_pipeline(columns, DecisionTreeClassifier(random_state=0)).fit(X[:120], y[:120])
    return SimpleNamespace(X=X, y=y, model=model, explainer=Explainer(model, X[:120], y[:120]))


@pytest.fixture(autouse=True)
def folder(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = trained.X.assign(**{"class": trained.y})
    table[:120].to_csv("train.csv", index=False)
    table[120:].iloc[:, ::-1].to_csv("test.csv", sep=";")
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(trained.model))
    with own_registry():
        yield tmp_path


def fidex(line, *more, status=0):
    result = CliRunner().invoke(main, [*line.split(), *more], catch_exceptions=False, color=True)
    assert result.exit_code == status, result.output
    return result


def as_json(line, *more):
    return json.loads(fidex(line, "--json", *more).stdout)


def error_of(line, *more):
    result = fidex(line, *more, status=1)
    assert not result.stdout
    (message,) = result.stderr.splitlines()
    return message


class Spy(RuleExtractor):
    """Finds no rules, and leaves its name and options in the settings."""

    def __init__(self, inner=None, **options):
        self.inner, self.options = inner, options

    def extract(self, reference):
        print("chatter of a library")
        warnings.warn("a doubt\x1b[2J", stacklevel=1)
        inner = self.inner.extract(reference).settings if self.inner else None
        settings = {"inner": inner, **self.options}
        return reference.ruleset([], settings=settings, artifacts={"model": [1]})


def test_rules_and_report_equal_those_from_python(trained):
    expected = trained.explainer.extract(strategy="paper", min_covering=3)
    report = trained.explainer.evaluate(expected, trained.X[120:], trained.y[120:])
    line = f"rules {FILES} --strategy paper --min-covering 3 --test test.csv"
    assert fidex(line, "-o", "rules.json").stdout == f"{expected}\n\n{report}\n"
    assert RuleSet.load("rules.json").rules == expected.rules
    result = as_json(line)
    assert [rule["text"] for rule in result["rules"]] == [rule.text for rule in expected]
    assert result["report"] == json.loads(json.dumps(report.to_dict()))
    again = as_json("evaluate model.pkl test.csv --allow-pickle --target class --rules rules.json")
    assert again["report"] == result["report"]


def test_every_format_is_written_and_show_writes_the_same(trained, folder):
    fidex(f"rules {FILES} -o r.json --html r.html --csv r.csv --markdown r.md --sql r.sql")
    saved = RuleSet.load("r.json")
    assert len(pd.read_csv("r.csv")) == len(saved)
    assert "<html" in (folder / "r.html").read_text(encoding="utf-8")
    with closing(sqlite3.connect(":memory:")) as database:
        trained.X.to_sql("t", database)
        said = database.execute(f"SELECT {(folder / 'r.sql').read_text()} FROM t").fetchall()
    assert [label for (label,) in said] == saved.predict(trained.X).tolist()
    shown = fidex("show r.json --markdown again.md --limit 1").stdout
    assert shown.startswith(saved.to_text(1)) and "--limit 0" in shown
    assert (folder / "again.md").read_bytes() == (folder / "r.md").read_bytes()


def test_a_format_that_fails_does_not_lose_the_search(folder):
    result = fidex(f"rules {FILES} --dimlpfidex d.json --csv r.csv", status=1)
    assert "--dimlpfidex was not written" in result.stderr
    assert "IF " in result.stdout
    assert (folder / "r.csv").exists() and not (folder / "d.json").exists()


def test_explain(trained):
    rule = trained.explainer.explain(trained.X.iloc[5])
    assert str(rule) in fidex(f"explain {FILES} --row 5").stdout
    trained.X[120:].to_csv("new.csv", index=False)
    result = as_json(f"explain {FILES} --row 1 --from new.csv")
    row = trained.X.iloc[121]
    assert result["label"] == trained.model.predict(trained.X[121:122])[0]
    assert result["values"] == {name: row[name] for name in result["values"]} != {}
    assert "rows 0 to 119" in error_of(f"explain {FILES} --row 120")


def test_explain_with_saved_rules(trained):
    rules, row = trained.explainer.extract(), trained.X.iloc[5]
    firing = [rule for rule in rules if rule.covers(row)[0]]
    rules.save("all.json")
    replace(rules, rules=[rule for rule in rules if rule not in firing]).save("rest.json")
    old = as_json(f"explain {FILES} --row 5 --rules all.json")
    assert ([rule["text"] for rule in old["rules"]], old["new"]) == (
        [r.text for r in firing],
        False,
    )
    new = as_json(f"explain {FILES} --row 5 --rules rest.json")
    assert (len(new["rules"]), new["new"]) == (1, True)


def test_arrays_bring_their_labels_names_and_test_rows(folder):
    images = np.random.default_rng(0).integers(0, 256, (60, 4), dtype=np.uint8)
    y = (images[:, 1] > 100).astype(int)
    (folder / "tree.pkl").write_bytes(pickle.dumps(DecisionTreeClassifier().fit(images, y)))
    arrays = {"x_train": images[:40], "y_train": y[:40], "x_test": images[40:], "y_test": y[40:]}
    np.savez("rows.npz", **arrays, class_names=["dark", "light"])
    result = as_json("rules tree.pkl rows.npz --allow-pickle --feature-names a,b,c,d -o r.json")
    assert {rule["text"].split()[-1] for rule in result["rules"]} == {"dark", "light"}
    assert (result["report"]["n_rows"], result["report"]["model_accuracy"]) == (20, 1)
    again = as_json("evaluate tree.pkl rows.npz --allow-pickle --rules r.json")
    assert again["report"] == result["report"]
    np.savez("rows.npz", **arrays, class_names=["a", "b", "c"])
    result = fidex("rules tree.pkl rows.npz --allow-pickle")
    assert "names 3 classes" in result.stderr and "accuracy" not in result.stdout


def test_an_onnx_file_and_images_need_no_flags():
    from onnx import TensorProto, helper, numpy_helper, save

    weights = np.array([[1, 0], [0, 1], [0, 0], [0, 0]], np.float32)
    graph = helper.make_graph(
        [helper.make_node("Flatten", ["x"], ["f"]), helper.make_node("MatMul", ["f", "w"], ["y"])],
        "brighter",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 1, 2, 2])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", 2])],
        [numpy_helper.from_array(weights, "w")],
    )
    save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8),
        "m.onnx",
    )
    x = np.random.default_rng(0).integers(0, 256, (50, 2, 2), dtype=np.uint8)
    y = x[:, 0].argmax(axis=1)
    np.savez(
        "i.npz", x_train=x[9:], y_train=y[9:], x_test=x[:9], y_test=y[:9], class_names=["l", "r"]
    )
    result = as_json("rules m.onnx i.npz")
    assert result["class_names"] == ["l", "r"]
    assert "pixel[0, " in result["rules"][0]["text"]
    assert (result["report"]["n_rows"], result["report"]["model_accuracy"]) == (9, 1)


def test_rules_from_an_array_are_measured_on_a_file_with_a_header(trained, folder):
    X = trained.X[["age", "pay"]]
    tree = DecisionTreeClassifier(max_depth=2).fit(X.to_numpy(), trained.y)
    (folder / "tree.pkl").write_bytes(pickle.dumps(tree))
    np.save("rows.npy", X.to_numpy())
    X.to_csv("rows.csv")
    fidex("rules tree.pkl rows.npy --allow-pickle -o r.json")
    report = as_json("evaluate tree.pkl rows.csv --allow-pickle --rules r.json")["report"]
    assert (report["n_rows"], report["fidelity"]) == (160, 1)
    assert "'x0'" in error_of(f"evaluate {FILES} --rules r.json")


def test_a_model_that_fails_is_shown_the_inferred_types(folder):
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=2)})
    month = FunctionTransformer(lambda rows: rows.day.dt.month.to_frame())
    model = make_pipeline(month, DecisionTreeClassifier()).fit(X, [0, 1])
    register(AdapterSpec("given", lambda path: model, suffixes=(".model",)))
    (folder / "m.model").write_text("")
    (folder / "serial.csv").write_text("day\n45292\n45293\n")
    assert "'day=number'" in fidex("rules m.model serial.csv", status=1).stderr


def test_options_reach_their_owners_in_order(folder):
    register(ExtractorSpec("spy", Spy), PostprocessorSpec("a", Spy), PostprocessorSpec("b", Spy))
    line = f"rules {FILES} --extractor spy --postprocessor a --postprocessor b --json"
    options = ["n=1e-3", "code=007", "a.on=false", "b.pair=1,2"]
    more = ["--artifact", "model=m.pkl"]
    result = fidex(line, *more, *(f"--option={option}" for option in options))
    spy = {"inner": None, "n": 0.001, "code": "007"}
    settings = {"pair": [1, 2], "inner": {"on": False, "inner": spy}}
    assert json.loads(result.stdout)["settings"] == settings
    assert result.stderr.count("Warning: a doubt\\x1b[2J\n") == 1
    assert pickle.loads((folder / "m.pkl").read_bytes()) == [1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--option colour=1", "no option 'colour'"),
        ("--option cdrp.threshold=1", "--postprocessor"),
        ("--option strategy=paper --strategy paper", "twice"),
        ("--min-fidelity 2", "min_fidelity"),
        ("--extractor nothing", "no extractor 'nothing'"),
        ("--adapter-option colour=1", "'colour'"),
        ("--ignore outcome", "no column 'outcome'"),
        ("--csv a --export csv=b", "twice"),
        ("--thousands , --decimal ,", "--thousands cannot"),
        ("--class-names one", "2 classes"),
        ("--test model.pkl", "model.pkl: "),
    ],
)
def test_errors_are_one_line(flags, message):
    assert message in error_of(f"rules {FILES} {flags}")


@pytest.mark.parametrize(
    "line",
    [
        "rules --target age",
        "rules --progress --no-progress",
        "rules --option max-rules=1 --option max_rules=2",
        "rules --column-type age=text --column-type age=number",
        "contrast --limits age=0..50 --limits age=increase",
    ],
)
def test_a_second_value_does_not_replace_the_first(line):
    assert "given twice" in fidex(f"{line} {FILES}", status=2).stderr


@pytest.mark.parametrize("flags", ["--costs age", "--costs age=x", "--column-type age=x"])
def test_a_bad_pair_is_a_mistake_in_the_flags(flags):
    assert flags.split()[0] in fidex(f"contrast {FILES} {flags}", status=2).stderr


def test_two_dummies_of_one_column_may_have_different_costs(folder):
    X = pd.DataFrame({"job=a": [0, 0, 1, 1], "job=b": [0, 1, 0, 1]})
    (folder / "tree.pkl").write_bytes(pickle.dumps(DecisionTreeClassifier().fit(X, [0, 1, 1, 1])))
    X.to_csv("rows.csv", index=False)
    line = "contrast tree.pkl rows.csv --allow-pickle --row 0 --costs job=a=5 --costs job=b=2"
    assert as_json(line)["rows"][0]["text"].startswith("job=b")


def test_reasons_as_json_keep_every_digit(trained):
    trained.X[:1].assign(pay=1 / 3e12).to_csv("new.csv", index=False)
    rows = as_json(f"reasons {FILES} --from new.csv --top 3")["rows"]
    assert all(row["value"] == 1 / 3e12 for row in rows if row["feature"] == "pay")
    expected = trained.explainer.reasons(trained.X[:1].assign(pay=1 / 3e12), 3)
    assert [row["effect"] for row in rows] == expected.effect.tolist() != []


def test_a_third_partys_reader_gets_its_columns_and_categories_matched(trained, folder):
    odd = trained.X[:120].iloc[:, ::-1].rename(columns=str.upper).replace({"CODE": {"NA": "na"}})
    register(ReaderSpec("odd", lambda path: odd, suffixes=[".odd"]))
    (folder / "rows.odd").write_text("-")
    line = "explain model.pkl {} --allow-pickle --row 5"
    assert fidex(line.format("rows.odd")).stdout == fidex(line.format("train.csv")).stdout


def test_a_pickle_needs_its_flag():
    assert "--allow-pickle" in error_of("rules model.pkl train.csv")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--csv ./train.csv", "is an input"),
        ("--csv link.csv", "is an input"),
        ("--test test.csv --checkpoint test.csv", "is an input"),
        ("--option checkpoint=train.csv", "is an input"),
        ("--artifact model=model.pkl", "is an input"),
        ("-o out --html ./out", "which --output writes"),
        ("-o nowhere/rules.json", "Cannot write"),
        ("--sql -", "Cannot write"),
    ],
)
def test_outputs_are_refused_before_the_model_is_read(folder, flags, message):
    os.link("train.csv", "link.csv")
    (folder / "model.pkl").write_text("not a model")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert message in error_of(f"rules {FILES} {flags}")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_users_text_cannot_act_on_the_terminal(folder):
    name = "a\x1b[31m\x9b\u202e"
    X = pd.DataFrame({name: [name, name, "b", "b"]})
    y = [name, name, "n", "n"]
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(X, y)
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    X.assign(**{"class": y}).to_csv("train.csv", index=False)
    results = [
        fidex(f"rules {FILES} -o", name),
        fidex(f"rules {FILES} --json"),
        fidex(f"explain {FILES} --row 0"),
        fidex(f"rules {FILES} --test test.csv", status=1),
        fidex(f"rules {FILES}", name, status=2),
    ]
    for result in results:
        assert "[31m" in result.output
        assert result.output.replace("\n", "").isprintable()


def test_plugins_says_what_is_missing_or_broken():
    with own_registry() as registry:
        register(
            AdapterSpec("lacking", "x:y", requires=("absent_package",), install="absent-package"),
            CommandSpec("faulty", "absent_module:command"),
        )
        registry.add_plugin("bad", "bad-package 1.0", lambda: 1 / 0)
        text = fidex("plugins").stdout
        assert 'pip install "absent-package"' in text
        assert "bad from bad-package 1.0: ZeroDivisionError" in text
        listed = {plugin["name"]: plugin for plugin in as_json("plugins")["plugins"]}
        assert listed["fidexglo"]["origin"] == f"fidex {version('fidex')}"
        assert (listed["fidexglo"]["status"], listed["lacking"]["status"]) == ("ready", "missing")
        registry.entries = {("command", "faulty"): registry.entries["command", "faulty"]}
        assert "absent_module" in fidex("plugins --check", status=1).stdout
        assert "failed to import" in error_of("faulty")


def test_a_plugins_command():
    register(CommandSpec("hello", click.Command("x", callback=lambda: click.echo("hi"))))
    assert fidex("hello").stdout == "hi\n"
    assert "hello" in fidex("--help").stdout


def test_a_plugins_command_loads_a_model_and_data():
    @click.command(cls=Command)
    @model_and_data
    def count(model, data, **given):
        click.echo(len(Job(model, data, given).explainer.reference.labels))

    register(CommandSpec("count", count))
    assert fidex(f"count {FILES}").stdout == "120\n"


def test_an_extractors_flags_and_help_are_its_own_options():
    def picky(depth: Annotated[int, "How deep."] = 3, loud: bool = False, max_rules=None):
        return Spy(depth=depth, loud=loud, max_rules=max_rules)

    register(ExtractorSpec("picky", picky))
    settings = as_json(f"rules {FILES} --depth 5 --extractor=picky --loud --max-rules 2")[
        "settings"
    ]
    assert settings == {"inner": None, "depth": 5, "loud": True, "max_rules": 2}
    text = fidex("rules --extractor picky --help").stdout
    assert "How deep. [3]" in text and "--strategy" not in text
    assert "--strategy" in fidex("rules --help").stdout
    assert "--strategy" in fidex(f"rules {FILES} --extractor picky --strategy a", status=2).stderr


def test_a_plugins_format_gets_a_flag_its_options_and_the_report(folder):
    def tally(rules, report=None, mark: Annotated[str, "Before the count."] = "#"):
        return f"{mark}{report.n_rows}"

    register(ExporterSpec("tally", tally), ExporterSpec("json", tally))
    register(ExporterSpec("faulty", lambda rules: 1 / 0))
    fidex(f"rules {FILES} --tally a --mark = --export json=b --option json.mark=n")
    assert [(folder / name).read_text() for name in "ab"] == ["=120", "n120"]
    assert "no option 'colour'" in error_of(f"rules {FILES} --tally a --option tally.colour=1")
    assert "is an input" in error_of(f"rules {FILES} --export json=train.csv")
    result = fidex(f"rules {FILES} --faulty c", status=1)
    assert "THEN" in result.stdout and "--faulty was not written" in result.stderr


def test_postprocessors_are_named_in_python_as_on_the_command_line(trained):
    register(ExtractorSpec("spy", Spy), PostprocessorSpec("a", Spy), PostprocessorSpec("b", Spy))
    expected = {"inner": {"inner": {"inner": None, "n": 1}, "on": True}}
    with pytest.warns(UserWarning, match="doubt"):
        for how in (
            {"postprocessors": ["a", "b"], "a.on": True},
            {"postprocessors": {"a": {"on": True}, "b": {}}},
        ):
            assert trained.explainer.extract("spy", n=1, **how).settings == expected


def test_a_test_row_that_the_model_refuses_is_found_before_the_search(trained, folder):
    register(ExtractorSpec("spy", Spy))
    trained.X[:3].assign(pay=[1, 1e300, 2]).to_csv("test.csv", index=False)
    result = fidex(
        f"rules {FILES} --extractor spy --test test.csv".replace(" --target class", ""), status=1
    )
    assert "too large" in result.stderr and "chatter" not in result.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
def test_output_that_is_cut_short_is_a_failure(trained, folder):
    trained.explainer.extract().save("r.json")
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99));"
        "from fidex_core.cli import main; main(['show', 'r.json'])"
    )
    with (folder / "out").open("w") as out:
        done = subprocess.run([sys.executable, "-uBc", code], stdout=out, stderr=subprocess.PIPE)
    assert done.returncode != 0 and b"too large" in done.stderr


def test_demo():
    result = as_json("demo")
    assert len(result["rules"]) == result["report"]["n_rules"] <= 10
    assert {rule["label"] for rule in result["rules"]} == {"malignant"}
    assert result["report"]["fidelity"] >= 0.9 and not result["report"]["on_reference_rows"]
    assert result["explanation"]["text"] in fidex("demo").stdout


def test_version():
    assert fidex("--version").stdout == f"fidex {version('fidex')}\n"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fidex_core", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "demo" in done.stdout and "click" in imported
    assert not imported & {"pandas", "numba", "sklearn", "scipy", "torch", "xgboost", "onnx"}


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "fidex_core", "plugins"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_an_output_is_not_the_file_that_stdout_goes_to(folder):
    command = [sys.executable, "-m", "fidex_core", "show", "train.csv", "--csv", "out"]
    with (folder / "out").open("w") as out:
        done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True)
    assert "Cannot write out" in done.stderr


def test_ctrl_c_is_quiet():
    def interrupt():
        signal.default_int_handler(signal.SIGINT, None)

    register(ExtractorSpec("slow", interrupt))
    assert fidex(f"rules {FILES} --extractor slow", status=130).stderr == "Interrupted.\n"
