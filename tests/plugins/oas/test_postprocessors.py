import copy

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.datasets import load_wine
from sklearn.neural_network import MLPClassifier
from torch.nn import functional

from fidex_core import Explainer, ModelError, OptionError, RuleError, RuleSet
from fidex_plugins.capabilities import Layer
from fidex_plugins.diagnosis import plot_hidden_outputs
from fidex_plugins.extractors.fidexglo import FidexGlo
from fidex_plugins.extractors.oas import OAS
from fidex_plugins.oas.network import DenseNetwork
from fidex_plugins.oas.training import fit_gates, train
from fidex_plugins.postprocessors.cdrp import CDRP
from fidex_plugins.postprocessors.clarification import Clarification
from tests.plugins.oas.networks import IRIS_X, IRIS_Y, PlainNetwork, random_layers

QUICK = {"steps": 150, "learning_rate": 0.3}


def cross_entropy(outputs, targets):
    return -(targets * np.log(outputs) + (1 - targets) * np.log(1 - outputs)).sum(axis=1).mean()


@pytest.mark.parametrize("ending", [("sigmoid", 3), ("softmax", 3), ("sigmoid", 1)])
@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu", "leaky_relu", "identity"])
def test_a_training_step_follows_torchs_gradient_of_equation_1(activation, ending):
    layers = random_layers(0, (4, 5, 4, ending[1]), activation, ending[0], scale=0.5)
    X, y = (IRIS_X - IRIS_X.mean(0)).round(), IRIS_Y % max(2, ending[1])
    weights = [torch.tensor(a, requires_grad=True) for x in layers for a in (x.weights, x.bias)]
    h, cost = torch.tensor(X), 0
    for k in 0, 2:
        h = getattr(functional, activation, torch.clone)(h @ weights[k] + weights[k + 1])
        level = (h + 1) / 2 if activation == "tanh" else h.clamp(0, 1)
        cost += 1.6 * torch.minimum(level, 1 - level).sum()
    loss = "cross_entropy" if ending[0] == "softmax" else "binary_cross_entropy_with_logits"
    targets = torch.tensor(np.eye(max(2, ending[1]))[y, -ending[1] :])
    cost += getattr(functional, loss)(h @ weights[4] + weights[5], targets, reduction="sum")
    (cost / len(X)).backward()
    stepped = train(layers, X, y, steps=1, learning_rate=1, c=1.6)
    for found, start in zip(
        (a for x in stepped for a in (x.weights, x.bias)), weights, strict=True
    ):
        np.testing.assert_allclose(found, (start - start.grad).detach(), atol=1e-12)


def test_a_gate_step_follows_the_slope_of_equation_2():
    first, last = random_layers(0, (4, 2, 3), "sigmoid", "sigmoid", scale=0.3)

    def outputs(gates):
        h = expit(IRIS_X * gates[:4] @ first.weights + first.bias)
        return expit(h * gates[4:] @ last.weights + last.bias)

    def cost(gates):
        return cross_entropy(outputs(gates), outputs(np.ones(6))) + 0.5 * gates.sum()

    one, two = (np.concatenate(fit_gates([first, last], IRIS_X, 0.5, steps)) for steps in (1, 2))
    np.testing.assert_allclose(one, 1 - 0.1 * 0.5)
    np.testing.assert_allclose(two, one - 0.1 * (0.9 * 0.5 + approx_fprime(one, cost)), atol=1e-6)


def test_clarifying_towards_true_labels_is_more_training(iris):
    network = DenseNetwork.of(iris.reference)
    trained = train(network.layers, network.inputs, IRIS_Y, c=1.6, **QUICK)
    model = iris.extract(Clarification(OAS(), labels="true", **QUICK)).artifacts["model"]
    np.testing.assert_allclose(model.coefs_[0], trained[0].weights)


def test_clarification_hands_over_a_copy_and_reports_on_both_models(iris, iris_model):
    original = copy.deepcopy(iris_model)
    rules = iris.extract(Clarification(OAS(), **QUICK))
    assert (iris_model.coefs_[0] == original.coefs_[0]).all()
    assert rules.basis.model == "clarified BinnedMLPClassifier"

    model, said = rules.artifacts["model"], rules.predict(IRIS_X)
    report, shares = iris.evaluate(rules), rules.details["clarification"]
    assert report.fidelity == shares["fidelity_to_original"] == original.score(IRIS_X, said)
    assert report.stand_in_fidelity == shares["fidelity_to_retrained"] == model.score(IRIS_X, said)

    hidden = expit(DenseNetwork.of(iris.reference).inputs @ model.coefs_[0] + model.intercepts_[0])
    undecided = (hidden >= 0.3) & (hidden <= 0.7)
    after, before = (rules.details[f"hidden_outputs{x}"]["undecided"] for x in ("", "_before"))
    assert undecided.mean() == after < before / 3
    for rule in rules:
        expected = pytest.approx(undecided[rule.covers(IRIS_X)].mean()) if rule.support else None
        assert rule.details["undecided"] == expected


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("activation", ["relu", "logistic", "tanh"])
def test_clarification_of_an_unscaled_network_stays_close_to_it(activation):
    X, y = load_wine(return_X_y=True)
    model = MLPClassifier((20,), activation=activation, max_iter=100, random_state=0).fit(X, y)
    rules = Explainer(model, X).extract(Clarification(OAS(), steps=300))
    agreement = rules.artifacts["model"].score(X, model.predict(X))
    assert 0.85 < agreement == rules.details["clarification"]["agreement"]


@pytest.mark.parametrize("inner", [OAS(), FidexGlo()])
def test_both_orders_give_the_same_rules_for_any_extractor(iris, inner):
    one = iris.extract(CDRP(Clarification(inner, **QUICK)))
    other = iris.extract(Clarification(CDRP(inner), **QUICK))
    assert one.rules == other.rules
    assert one.details == other.details
    assert iris.evaluate(one).stand_in_fidelity > 0.95


def test_cdrp_drops_exactly_the_rules_on_closed_gates_and_repair_restores_coverage(iris):
    rules = iris.extract(OAS())
    pruned = iris.extract(CDRP(OAS(), threshold=0.15, repair=False))
    gates = [list(entry["inputs"].values()) for entry in pruned.details["cdrp"]["gates"]]
    inputs = DenseNetwork.of(iris.reference).inputs.astype(bool)

    def is_open(condition, label):
        j = int(condition.feature[1])
        allowed = inputs[(IRIS_X[:, j] > condition.low) & (IRIS_X[:, j] <= condition.high)].any(0)
        return any(allowed[i] and gates[label][i] >= 0.15 for i in range(3 * j, 3 * j + 3))

    assert list(pruned) == [r for r in rules if all(is_open(c, r.label) for c in r.conditions)]
    assert "2.7 < x2 <= 5" in pruned.details["cdrp"]["gates"][1]["inputs"]
    repaired = iris.extract(CDRP(OAS(), threshold=0.15))
    assert len(pruned) < len(repaired) < len(rules) / 2
    assert iris.evaluate(repaired).explained == iris.evaluate(rules).explained
    assert iris.extract(CDRP(OAS(), threshold=0)).rules == rules.rules


def test_the_histogram_is_drawn_from_a_saved_file(iris, tmp_path):
    iris.extract(CDRP(Clarification(OAS(), **QUICK))).save(tmp_path / "rules.json")
    ax = Figure().subplots()
    assert plot_hidden_outputs(RuleSet.load(tmp_path / "rules.json"), ax) is ax.figure
    assert [sum(bars.datavalues) for bars in ax.containers] == pytest.approx([100, 100])
    with pytest.raises(RuleError, match="no hidden outputs"):
        plot_hidden_outputs(iris.score([]))


def test_what_cannot_be_clarified_is_explained(iris_model):
    with pytest.raises(OptionError, match="wraps an extractor"):
        Clarification("oas")
    with pytest.raises(OptionError, match="Pass y"):
        Explainer(iris_model, IRIS_X).extract(Clarification(OAS(), labels="true"))
    linear = Explainer(PlainNetwork([Layer(np.ones((4, 1)), [-14.0], "sigmoid")]), IRIS_X)
    with pytest.raises(ModelError, match="no hidden units"):
        linear.extract(Clarification(OAS()))
    with pytest.raises(ModelError, match="needs cuts"):
        linear.extract(Clarification(FidexGlo()))


def test_true_labels_can_be_asked_for_as_the_command_line_reads_the_word():
    assert Clarification(OAS(), labels=True).labels == "true"


def test_a_learning_rate_that_would_train_nothing_is_refused():
    with pytest.raises(OptionError, match="learning_rate is 0"):
        Clarification(OAS(), learning_rate=0)
