from itertools import pairwise

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_iris, make_classification

from fidex_core import FidexWarning
from fidex_plugins.models._quantized.backprop import descend, sigmoid, squared_error
from fidex_plugins.models._quantized.training import Trainer
from fidex_plugins.models.dimlp import DIMLPClassifier, DIMLPEnsemble

X, y = load_iris(return_X_y=True)
NOISY = make_classification(120, 10, flip_y=0.4, random_state=0)


def outputs(first, layers):
    active = [first]
    for weights in layers:
        active.append(expit(weights @ np.r_[active[-1], 1]))
    return active


def textbook_descent(rows, labels, order, diagonal, layers, rate, momentum, flat_spot):
    weights = [part.astype(np.float64) for part in (diagonal, *layers)]
    steps = [0] * len(weights)
    for i in order:
        active = outputs(expit(rows[i] * weights[0][0] + weights[0][1]), weights[1:])
        blame = np.eye(len(active[-1]))[labels[i]] - active[-1]
        for k in reversed(range(len(weights))):
            delta = blame * (active[k] * (1 - active[k]) + flat_spot)
            if k:
                slope = np.outer(delta, np.r_[active[k - 1], 1])
                blame = delta @ weights[k][:, :-1]
            else:
                slope = np.array([delta * rows[i], delta])
            steps[k] = rate * slope + momentum * steps[k]
            weights[k] += steps[k]
    return weights


def unpack(dense, widths):
    blocks = np.split(dense, np.cumsum(widths[1:-1]))
    return [block[:, : n + 1] for block, (n, _) in zip(blocks, pairwise(widths), strict=True)]


@pytest.mark.parametrize("widths", [(1, 2), (4, 3), (37, 2), (3, 20, 4), (6, 2, 5, 3)])
def test_the_kernels_match_textbook_back_propagation(widths):
    rng = np.random.default_rng(0)
    widths = np.array(widths)
    shapes = (30, widths[0]), (2, widths[0]), (widths[1:].sum(), widths[:-1].max() + 1)
    rows, diagonal, dense = (rng.normal(0, 0.7, shape).astype(np.float32) for shape in shapes)
    labels, order = rng.integers(widths[-1], size=30), rng.integers(30, size=100)
    rates = np.float32([0.1, 0.6, 0.01])
    expected = textbook_descent(rows, labels, order, diagonal, unpack(dense, widths), *rates)

    descend(rows, labels, order, widths, diagonal, dense, 0 * diagonal, 0 * dense, *rates)
    layers = unpack(dense, widths)
    for found, wanted in zip((diagonal, *layers), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)

    first = rng.random(rows.shape)
    misses = [outputs(row, layers)[-1] for row in first] - np.eye(widths[-1])[labels]
    error = squared_error(first, labels, widths, dense)
    assert error == pytest.approx(np.square(misses).sum(axis=1).mean(), rel=1e-4)


def test_the_compiled_sigmoid_is_close_to_the_true_one():
    z = np.r_[np.linspace(-30, 30, 2001), -np.inf, np.inf].astype(np.float32)
    np.testing.assert_allclose([sigmoid(value) for value in z], expit(z), atol=2e-6)


def test_a_second_layer_learns_exclusive_or():
    rows = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    labels = rows.prod(axis=1) > 0
    assert DIMLPClassifier(8, random_state=0).fit(rows, labels).score(rows, labels) > 0.9


def test_the_units_of_the_features_do_not_matter():
    scale = np.array([2.0**-30, 1, 2.0**10, 2.0**40])
    plain, scaled = (DIMLPClassifier(random_state=0).fit(X * k, y) for k in (1, scale))
    np.testing.assert_array_equal(plain.predict_proba(X), scaled.predict_proba(X * scale))
    np.testing.assert_array_equal(np.array(plain.cuts()) * scale[:, None], scaled.cuts())


def test_early_stopping_keeps_the_best_weights_and_not_the_last():
    stopped = DIMLPClassifier(20, validation_fraction=0.3, max_epochs=10**9, random_state=0)
    (kept,) = stopped.fit(*NOISY).n_epochs_
    assert kept < 200
    cut_short = DIMLPClassifier(**stopped.get_params() | {"max_epochs": kept}).fit(*NOISY)
    np.testing.assert_array_equal(*(m.predict_proba(NOISY[0]) for m in (stopped, cut_short)))
    unwatched = DIMLPClassifier(20, validation_fraction=0, random_state=0).fit(*NOISY)
    assert unwatched.n_epochs_[0] > kept
    assert unwatched.score(*NOISY) > stopped.score(*NOISY)


def test_each_network_is_stopped_on_the_rows_that_its_sample_left_out(monkeypatch):
    parts, train = [], Trainer.train

    def recording(self, taught, watched, rng):
        parts.append((taught, watched))
        return train(self, taught, watched, rng)

    monkeypatch.setattr(Trainer, "train", recording)
    DIMLPEnsemble(max_epochs=1, random_state=0).fit(X, y)
    assert len({tuple(taught) for taught, _ in parts}) == 25
    for taught, watched in parts:
        assert len(taught) == len(X)
        assert set(watched) == set(range(len(X))) - set(taught)


def test_one_seed_gives_one_ensemble_whatever_the_threads():
    one, three, other = (
        DIMLPEnsemble(n_estimators=5, n_jobs=n_jobs, random_state=seed).fit(X, y).predict_proba(X)
        for n_jobs, seed in ((1, 0), (3, 0), (1, 1))
    )
    np.testing.assert_array_equal(one, three)
    assert not np.array_equal(one, other)


def test_an_ensembles_cuts_are_the_union_of_its_networks():
    model = DIMLPEnsemble(n_estimators=3, max_epochs=10, random_state=0).fit(X, y)
    own = [network.first.cuts() for network in model.networks_]
    for j, cuts in enumerate(model.cuts()):
        assert cuts.tolist() == sorted({cut for part in own for cut in part[j]})
        assert len(cuts) == 150


@pytest.mark.parametrize(
    ("kind", "message"), [(DIMLPClassifier, "no validation rows"), (DIMLPEnsemble, "no out-of-bag")]
)
def test_too_few_rows_warn_and_still_train(kind, message):
    with pytest.warns(FidexWarning, match=message):
        model = kind(random_state=0).fit([[0.0], [1.0]], ["no", "yes"])
    assert model.predict([[0.0], [1.0]]).tolist() == ["no", "yes"]
