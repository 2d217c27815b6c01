"""Small networks for the tests, and a third party's adapter for them."""

from itertools import pairwise, product

import numpy as np
from sklearn.datasets import load_iris

from fidex_core import Predictor
from fidex_plugins.capabilities import DenseLayers, Layer, Retrainable, Wiring

IRIS_X, IRIS_Y = load_iris(return_X_y=True)
IRIS_CUTS = [(5.4, 6.3), (2.8, 3.1), (2.7, 5.0), (0.7, 1.6)]
ACTIVATIONS = {
    "sigmoid": lambda z: (1 + np.tanh(z / 2)) / 2,
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "identity": lambda z: z,
}


class PlainNetwork(Predictor, DenseLayers, Retrainable):
    """Reads features as they are, in float32 as many libraries do."""

    def __init__(self, layers):
        self.stack = layers

    @property
    def classes(self):
        return range(max(2, len(self.stack[-1].bias)))

    def layers(self):
        return self.stack

    def with_layers(self, layers):
        return type(self)(layers), type(self)(layers)

    def predict(self, rows):
        values = np.float32(self.encode(rows))
        for layer in self.stack:
            sums = values @ np.float32(layer.weights) + np.float32(layer.bias)
            values = ACTIVATIONS.get(layer.activation, np.array)(sums)
        return sums.argmax(axis=1) if sums.shape[1] > 1 else (sums[:, 0] > 0).astype(int)


class OneHotNetwork(PlainNetwork):
    """Reads each feature as three bins, around 0, 1 and 2."""

    def encode(self, rows):
        return np.eye(3)[np.searchsorted([0.5, 1.5], rows.values)].reshape(len(rows), -1)

    def wiring(self, rows):
        features = range(len(rows.schema))
        return Wiring(np.repeat(features, 3), dict.fromkeys(features, (0.5, 1.5)))


def random_layers(seed, sizes, activation, ending, scale=3.0):
    random = np.random.default_rng(seed)
    names = [activation] * (len(sizes) - 2) + [ending]
    return [
        Layer(random.normal(0, scale, shape), random.normal(0, 1, shape[1]), name)
        for shape, name in zip(pairwise(sizes), names, strict=True)
    ]


def all_inputs(n_features):
    return np.array(list(product(range(3), repeat=n_features)), dtype=float)
