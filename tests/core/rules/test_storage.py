"""The rule file: exact, checked on load, and free of the model."""

import json
import math
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fidex_core import Condition, DataError, Explainer, FidexError, Rule, RuleError, RuleSet
from fidex_core.rules import storage
from tests.core import naive

FRAME = naive.mixed_frame(np.random.default_rng(0), 60)
EXPLAINER = naive.mixed_explainer(FRAME, naive.mixed_labels(FRAME), class_names=["H", "L", "M"])
RULES = EXPLAINER.score(
    [
        Rule([Condition("size", low=0.30000001), Condition("colour", categories={"red"})], "high"),
        Rule([Condition("age", high=34.5)], "low"),
    ]
)


@pytest.fixture
def path(tmp_path):
    RULES.save(tmp_path / "rules.json")
    return tmp_path / "rules.json"


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def first_condition(document):
    return document["rules"][0]["conditions"][0]


@pytest.mark.parametrize("vote", ["support", "first"])
def test_a_round_trip_changes_nothing(vote, path):
    rng = np.random.default_rng(1)
    drafts = naive.random_rules(rng, FRAME, 40)
    drafts[0] = replace(drafts[0], missed=["min_covering"], status="exact", details={"k": [1.5]})
    fields = {"settings": {"seed": 3}, "notes": ["é"], "details": {"a": None}, "cuts": "data"}
    rules = EXPLAINER.reference.ruleset(drafts, vote=vote, **fields)
    rules.save(path)
    first, loaded = path.read_bytes(), RuleSet.load(path)
    assert loaded == rules and loaded.to_text() == rules.to_text()
    fresh = naive.mixed_frame(rng, 200).replace({"colour": {"blue": "unseen"}})
    assert (loaded.predict(fresh) == rules.predict(fresh)).all()
    assert EXPLAINER.evaluate(loaded, fresh) == EXPLAINER.evaluate(rules, fresh)
    loaded.save(path)
    assert path.read_bytes() == first


def test_a_subclass_loads_as_itself(path):
    class Mine(RuleSet):
        pass

    assert type(Mine.load(path)) is Mine


def test_the_schema_of_images_comes_back_equal(path):
    explainer = Explainer(naive.Toy(lambda rows: [0, 0]), np.zeros((2, 3, 3)))
    rules = explainer.score([Rule([], 0)])
    rules.save(path)
    assert {RuleSet.load(path).schema} == {rules.schema}


def test_bounds_of_any_size_come_back_bit_for_bit(path):
    rng = np.random.default_rng(2)
    bounds = [*(rng.normal(size=200) * 10.0 ** rng.integers(-20, 20, 200)), 5e-324, -1.7e308]
    explainer = Explainer(naive.Toy(lambda rows: [0, 0]), [[0.5, 1], [1.5, 2]])
    rules = explainer.score(Rule([Condition("x0", b), Condition("x1", high=b)], 0) for b in bounds)
    rules.save(path)
    loaded = RuleSet.load(path)
    assert [rule.conditions[0].low for rule in loaded] == bounds
    assert loaded.to_text() == rules.to_text()


@pytest.mark.parametrize("classes", [(False, True), (3, 2**60 + 1), (0.5, 2.0), ("1", "007")])
def test_labels_keep_their_type(classes, path):
    explainer = Explainer(
        naive.Toy(lambda rows: [classes[int(x)] for x in rows[:, 0]], classes), [[0], [1]]
    )
    explainer.score([Rule([Condition("x0", low=0)], classes[1])]).save(path)
    assert repr(RuleSet.load(path).predict([[0], [1]]).tolist()) == repr(list(classes))


def test_shared_files_hold_only_the_categories_that_rules_list(path):
    names = [f"person {i}" for i in range(20)]
    frame = pd.DataFrame(
        {"name": names, "mail": [f"{n}@x" for n in names], "id": range(9100, 9120)}
    )
    frame = frame.astype({"id": "category"})
    explainer = Explainer(naive.Toy(lambda rows: np.arange(len(rows)) * 0), frame)
    conditions = [
        Condition("name", categories={"person 7"}),
        Condition("id", categories=(), negated=True),
    ]
    rules = explainer.score([Rule(conditions, 1)])
    rules.save(path)
    for shared in path.read_text(), rules.to_html():
        assert "person 7" in shared and not re.search("person [^7]|@x|911[0-9]", shared)
    loaded = RuleSet.load(path)
    assert np.flatnonzero(loaded.predict(frame)).tolist() == [7]
    assert loaded.to_sql() == rules.to_sql()
    with pytest.raises(DataError, match="not text"):
        loaded.predict(frame.astype(str))


def test_loading_and_predicting_import_no_model_library(path):
    program = (
        "import sys; from fidex_core import RuleSet; rules = RuleSet.load(sys.argv[1]); str(rules);"
        "row = dict(size=1.0, age=50, colour='red', member=True, since=None);"
        "print(*rules.predict(row), *{name.partition('.')[0] for name in sys.modules})"
    )
    output = subprocess.check_output([sys.executable, "-c", program, path], text=True)
    label, *modules = output.split()
    assert label == "high"
    heavy = {"sklearn", "xgboost", "lightgbm", "torch", "onnx", "numba", "fidex_plugins"}
    assert not heavy & set(modules)


def test_a_file_saved_again_by_an_editor_loads(path):
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert RuleSet.load(path) == RULES


def test_an_edited_bound_does_not_print_as_the_old_one(path):
    edit(path, lambda document: first_condition(document)["low"].update(exact=0.75))
    assert str(RuleSet.load(path)[0].conditions[0]) == "size > 0.75"


def test_a_newer_version_asks_for_an_upgrade(path):
    edit(path, lambda document: document.update(version=storage.VERSION + 1, rules="new shape"))
    with pytest.raises(RuleError, match=r"newer.*Upgrade"):
        RuleSet.load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.pop("classes"),
        lambda d: d.update(default="none of them"),
        lambda d: d.update(classes=["high", "high", "low"]),
        lambda d: d.update(class_names=["one"]),
        lambda d: d.update(vote="loudest"),
        lambda d: d.update(image_shape=[2, 2]),
        lambda d: d["features"].append(d["features"][0]),
        lambda d: d["rules"][0].update(label=5),
        lambda d: d["rules"][0].update(fidelity=1.5),
        lambda d: d["rules"][0].update(support=61),
        lambda d: d["rules"][0].update(measures={"price": [5.0, -1.0]}),
        lambda d: first_condition(d).update(feature="unknown"),
        lambda d: first_condition(d).update(feature="colour"),
        lambda d: first_condition(d).update(high={"exact": -1}),
        lambda d: first_condition(d).update(mising=True),
        lambda d: first_condition(d)["low"].update(exact=math.nan),
        lambda d: first_condition(d)["low"].update(printed="0.3\x1b[2J"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(change, path):
    edit(path, change)
    with pytest.raises(RuleError, match=r"rules\.json is damaged"):
        RuleSet.load(path)


def test_a_file_cut_short_anywhere_is_refused(path):
    content = path.read_bytes().rstrip()
    for length in range(0, len(content), 23):
        path.write_bytes(content[:length])
        with pytest.raises(RuleError, match="rule file"):
            RuleSet.load(path)


@pytest.mark.parametrize(
    "content",
    [b"[]", b'{"rules": []}', b"\x80\x04pickle", b'{"a":' + b"[" * 100_000],
    ids=["a list", "another format", "binary", "deeply nested"],
)
def test_another_kind_of_file_is_refused(content, path):
    path.write_bytes(content)
    with pytest.raises(RuleError, match=r"not a (fidex )?rule file"):
        RuleSet.load(path)


def test_a_path_that_is_no_file_is_refused(tmp_path):
    for path in (tmp_path, tmp_path / "absent.json"):
        with pytest.raises(RuleError, match="Cannot read"):
            RuleSet.load(path)
    with pytest.raises(FidexError, match="Cannot write"):
        RULES.save(tmp_path / "absent" / "rules.json")


def test_the_size_limit_holds_both_ways(path, monkeypatch):
    monkeypatch.setattr(storage, "MAX_FILE_BYTES", 100)
    for attempt in (RuleSet.load, RULES.save):
        with pytest.raises(RuleError, match="over the limit"):
            attempt(path)


@pytest.mark.parametrize(
    "rules",
    [
        replace(RULES, details={"model": object()}),
        replace(RULES, rules=[Rule([Condition("colour", categories={math.inf})], "low")]),
    ],
)
def test_what_would_not_load_is_not_written(rules, path):
    with pytest.raises(RuleError, match="cannot be saved"):
        rules.save(path)
    assert RuleSet.load(path) == RULES and list(path.parent.iterdir()) == [path]


def test_extracted_rules_equal_their_file(path):
    for rules in (EXPLAINER.extract(exclude_features=("age",)), EXPLAINER.explain_rows(FRAME[:5])):
        rules.save(path)
        loaded = RuleSet.load(path)
        assert loaded == rules and loaded.to_text() == rules.to_text()
