"""Sensors, against their features' own names and against functions whose logic is planted."""

import re

import joblib
import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.tree import DecisionTreeClassifier

from fidex_core import Explainer, OptionError, RuleSet
from fidex_core.cli import main
from fidex_core.testing import RepresentationCase, parametrize_with_checks

NAMES = ["heat", "pressure"]
X = np.random.default_rng(0).normal(size=(120, 100, 2))


def alarm(rows):
    return rows[:, 20:41, 1].mean(axis=1) > 0.1


@parametrize_with_checks(
    [
        RepresentationCase(
            "sensors",
            lambda: (lambda rows: rows[:, :3, 0].mean(axis=1) > 0, X[:, :9]),
            options={"names": NAMES},
        )
    ]
)
def test_conforms(check):
    check()


@pytest.mark.parametrize("is_turned", [False, True])
def test_each_feature_is_what_its_name_says(is_turned):
    rows = X[:9, :12].transpose(0, 2, 1) if is_turned else X[:9, :12]
    options = {"feature_names": NAMES, "representation_options": {"windows": [(2, 10)]}}
    table = Explainer(lambda r: r[:, 0, 0] > 0, rows, **options).reference.rows
    measures = {"mean": np.mean, "minimum": min, "maximum": max, "standard deviation": np.std}
    measures |= {"change": lambda cells: cells[-1] - cells[0], None: lambda cells: cells[0]}
    assert "change of heat over steps 2 to 10" in table.schema.names
    for name, value in zip(table.schema.names, table.values[5], strict=True):
        pattern = r"(?:(.+) of )?(\w+) \w+ steps? (\d+)(?: to (\d+))?"
        measure, sensor, first, last = re.fullmatch(pattern, name).groups()
        cells = X[5, int(first) : int(last or first) + 1, NAMES.index(sensor)]
        assert value == pytest.approx(measures[measure](cells))


def test_a_planted_stretch_is_found_saved_and_blamed(tmp_path):
    explainer = Explainer(alarm, X, feature_names=NAMES)
    rules = explainer.extract(max_rules=1)
    assert [c.feature for c in rules[0].conditions] == ["mean of pressure over steps 20 to 40"]
    rules.save(tmp_path / "rules.json")
    assert (RuleSet.load(tmp_path / "rules.json").predict(X) == alarm(X)).all()
    effects = explainer.reasons(X[:1], top=None).set_index("feature").effect
    read = {f"pressure over steps {steps}" for steps in ("12 to 24", "25 to 36", "37 to 49")}
    assert len(effects) == 16
    assert read >= set(effects[effects != 0].index) != set()


def test_names_must_fit_an_axis():
    with pytest.raises(OptionError, match="one for each sensor"):
        Explainer(alarm, X, feature_names=["a", "b", "c"])


@pytest.mark.parametrize("windows", [(5, 30), [(5, 30), (7,)], 5])
def test_windows_must_be_pairs(windows):
    with pytest.raises(OptionError, match="a list of pairs"):
        Explainer(alarm, X, feature_names=NAMES, representation_options={"windows": windows})


def test_the_command_line_names_sensors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = X[:, :4]
    joblib.dump(DecisionTreeClassifier().fit(rows.reshape(-1, 8), rows[:, 3, 0] > 0), "m.joblib")
    np.savez("rows.npz", x=rows, feature_names=NAMES)
    result = CliRunner().invoke(main, "rules m.joblib rows.npz --allow-pickle --html r.html")
    assert "heat at step 3" in result.output
