import subprocess
import sys
from collections import Counter
from itertools import product

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fidex_core import Explainer, FidexWarning, ModelError, OptionError, RuleSet
from fidex_plugins.capabilities import Layer
from fidex_plugins.extractors.oas import OAS
from fidex_plugins.oas.space import BinSpace, Draft
from fidex_plugins.oas.verdicts import judged
from tests.plugins.oas.networks import (
    IRIS_X,
    IRIS_Y,
    OneHotNetwork,
    PlainNetwork,
    all_inputs,
    random_layers,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SHAPES = [
    ((12, 4, 3), "sigmoid", "sigmoid"),
    ((12, 4, 3), "tanh", "softmax"),
    ((12, 3, 3, 3), "sigmoid", "softmax"),
    ((12, 4, 3, 1), "tanh", "sigmoid"),
    ((12, 4, 3), "relu", "softmax"),
    ((12, 3, 3, 1), "identity", "sigmoid"),
    ((12, 3), None, "softmax"),
]


def answers(explainer, X):
    return explainer.reference.predict(explainer.reference.rows.conform(X))


@pytest.mark.parametrize(("sizes", "activation", "ending"), SHAPES)
def test_verdicts_on_binned_inputs_equal_enumeration(sizes, activation, ending):
    grid, seen = all_inputs(4), Counter()
    for seed in range(4):
        network = OneHotNetwork(random_layers(seed, sizes, activation, ending))
        explainer = Explainer(network, np.random.default_rng(seed).permutation(grid)[:30])
        said, inputs = answers(explainer, grid), explainer.reference.rows.conform(grid)
        for options in ({"strategy": "paper"}, {"strategy": "rows"}, {"relax": False}):
            for rule in explainer.extract("oas", **options):
                breaking = grid[rule.covers(inputs) & (said != rule.label)].tolist()
                seen[rule.details.get("proof")] += 1
                assert (rule.status == "refuted") == bool(breaking)
                assert not breaking or "relax" not in options
                assert not breaking or list(rule.details["counterexample"].values()) in breaking
    assert seen["bounds"]


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
def test_certificates_on_continuous_inputs_hold_far_outside_the_rows(activation):
    random, unbounded = np.random.default_rng(0), 0
    probes = random.normal(size=(4000, 2)) * 10.0 ** random.choice([0, 0, 1, 5], (4000, 2))
    for seed in range(5):
        network = PlainNetwork(random_layers(seed, (2, 3, 2, 3), activation, "softmax"))
        explainer = Explainer(network, random.normal(size=(80, 2)))
        space, said = BinSpace(explainer.reference, 5), answers(explainer, probes)
        boxes = list(product([1, 2, 4, 8, 16, 3, 14, 24], repeat=2))
        drafts = [Draft(box, label, is_empirical=True) for box in boxes for label in range(3)]
        for rule in judged(explainer.reference, space, drafts):
            if rule.status == "certified":
                unbounded += any(np.isinf(c.high - c.low) for c in rule.conditions)
                assert (said[rule.covers(probes)] == rule.label).all()
    assert unbounded > 10


@pytest.mark.parametrize(("sizes", "activation", "ending"), SHAPES[1:4])
def test_rewriting_is_exact_when_hidden_units_are_fully_off_or_on(sizes, activation, ending):
    grid = all_inputs(4)
    for seed in range(5):
        layers = random_layers(seed, sizes, activation, ending, scale=1)
        steep = [Layer(1e6 * x.weights, 1e6 * x.bias, x.activation) for x in layers[:-1]]
        explainer = Explainer(OneHotNetwork([*steep, layers[-1]]), grid)
        for form in ("set", "literal"):
            report = explainer.evaluate(explainer.extract("oas", strategy="paper", form=form))
            assert (report.explained, report.conflict) == (1, 0)


def test_the_papers_network(iris, tmp_path):
    rules = iris.extract(OAS())
    assert (rules.details["strategy"], rules.cuts) == ("paper", "model")
    assert iris.evaluate(rules).coverage > 0.95
    middle = next(r for r in rules if r.text == "IF 2.7 < x2 <= 5 AND 0.7 < x3 <= 1.6 THEN 1")
    assert (middle.support, middle.accuracy) == (48, 47 / 48)
    assert middle.details["hidden"]
    rules.save(tmp_path / "rules.json")
    assert RuleSet.load(tmp_path / "rules.json") == rules

    literal = iris.extract(OAS(form="literal"))
    assert len({r.details["paper_rule"] for r in literal}) > 2 * len(rules)
    assert (literal.covers(IRIS_X) == rules.covers(IRIS_X)).all()
    few = iris.extract(OAS(selection="greedy"))
    assert len(few) < len(rules) / 3
    assert iris.evaluate(few).explained == iris.evaluate(rules).explained


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
@pytest.mark.parametrize("is_scaled", [True, False])
@pytest.mark.parametrize(("sizes", "activation"), [((100,), "relu"), ((16, 8), "tanh")])
def test_defaults_give_a_short_useful_set_on_real_networks(load, is_scaled, sizes, activation):
    X, X_test, y, _ = train_test_split(*load(return_X_y=True), test_size=0.3, random_state=1)
    network = MLPClassifier(sizes, activation=activation, max_iter=60, random_state=1)
    model = make_pipeline(StandardScaler(), network) if is_scaled else network
    explainer = Explainer(model.fit(X, y), X)
    rules = explainer.extract("oas")
    assert len(rules) <= 40
    assert explainer.evaluate(rules, X_test).coverage >= 0.9
    assert all(rule.fidelity == 1 and rule.status != "uncertain" for rule in rules)


@pytest.mark.parametrize("strategy", ["paper", "rows"])
@pytest.mark.parametrize("limit", [{"max_nodes": 2000}, {"max_rules": 3}])
def test_a_budget_that_is_hit_is_reported(strategy, limit):
    network = OneHotNetwork(random_layers(0, (90, 40, 3), "sigmoid", "softmax", scale=1))
    explainer = Explainer(network, np.random.default_rng(0).integers(3, size=(100, 30)))
    with pytest.warns(FidexWarning, match="incomplete"):
        rules = explainer.extract("oas", strategy=strategy, **limit)
    assert rules.details["budget_hit"] in limit
    assert 0 < len(rules) <= limit.get("max_rules", 100)


def test_auto_leaves_the_papers_search_when_it_is_too_large():
    network = OneHotNetwork(random_layers(0, (60, 20, 2), "sigmoid", "softmax", scale=1))
    X = np.random.default_rng(0).integers(3, size=(40, 20))
    rules = Explainer(network, X, n_jobs=1).extract("oas")
    assert (rules.details["strategy"], rules.details["budget_hit"]) == ("rows", None)
    assert rules == Explainer(network, X, n_jobs=2).extract("oas")


def test_min_fidelity_trades_purity_for_fewer_rules_and_coarse_bins_are_a_stated_miss():
    X = np.random.default_rng(0).normal(size=(400, 2))
    explainer = Explainer(PlainNetwork([Layer([[1.0], [1.0]], [0.0], "sigmoid")]), X)
    pure, loose = explainer.extract("oas"), explainer.extract("oas", min_fidelity=0.8)
    assert len(loose) < len(pure)
    impure = [rule for rule in explainer.extract("oas", n_bins=2) if rule.fidelity < 1]
    assert impure
    assert all(rule.missed and rule.status == "refuted" for rule in impure)


@pytest.mark.parametrize("strategy", ["paper", "rows"])
def test_a_constant_network_gives_one_rule(strategy):
    layers = [
        Layer(np.zeros((6, 2)), [5.0, -5.0], "sigmoid"),
        Layer(np.eye(2), [0.0, 0.0], "softmax"),
    ]
    [rule] = Explainer(OneHotNetwork(layers), all_inputs(2)).extract("oas", strategy=strategy)
    assert (rule.text, rule.status) == ("IF TRUE THEN 0", "certified")


def test_a_forest_is_told_what_it_lacks_and_what_would_work():
    forest = RandomForestClassifier(2, random_state=0).fit(IRIS_X, IRIS_Y)
    with pytest.raises(ModelError, match=r"OAS needs dense layers.*fidexglo"):
        Explainer(forest, IRIS_X).extract("oas")


def test_layers_that_are_not_the_model_are_refused():
    class Contrary(PlainNetwork):
        def predict(self, rows):
            return 1 - super().predict(rows)

    with pytest.raises(ModelError, match="another class than the model"):
        Explainer(Contrary(random_layers(0, (4, 3, 2), "tanh", "softmax")), IRIS_X).extract("oas")


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "best"},
        {"n_bins": 1},
        {"max_rules": 2.5},
        {"min_fidelity": float("nan")},
        {"relax": "no"},
        {"form": "literal", "strategy": "rows"},
        {"relax": "false", "strategy": "Paper"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        OAS(**options)


def test_oas_and_its_postprocessors_import_no_torch():
    program = """
import sys
from sklearn.neural_network import MLPClassifier
from fidex_core import Explainer
X, y = [[0.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1]
explainer = Explainer(MLPClassifier(max_iter=5, random_state=0).fit(X, y), X)
assert len(explainer.extract("oas", postprocessors=["clarification", "cdrp"]))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], check=True)
