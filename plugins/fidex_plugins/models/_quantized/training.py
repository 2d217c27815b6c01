"""Training one DIMLP network, with early stopping."""

from dataclasses import replace
from threading import Event
from typing import Any

import numpy as np

from fidex_core.options import number, whole
from fidex_plugins.models._quantized.backprop import descend, squared_error
from fidex_plugins.models._quantized.layer import StairLayer
from fidex_plugins.models._quantized.network import Dense, Network

_EPOCHS_BETWEEN_CHECKS = 10
# On rows that can be told apart perfectly, the error shrinks for ever.
_LEAST_PROGRESS = 1e-4


class Trainer:
    """Trains networks on parts of one table. Threads may share it; `cancelled` stops them."""

    def __init__(self, options: Any, X: np.ndarray, labels: np.ndarray, start: StairLayer) -> None:
        sizes = np.atleast_1d(np.asarray(options.hidden_layer_sizes, dtype=object))
        hidden = [whole("One of hidden_layer_sizes", size) for size in sizes]
        self.widths = np.array([start.width, *hidden, labels.max() + 1])
        self.rates = (
            np.float32(number("learning_rate", options.learning_rate, 100, but=0)),
            np.float32(number("momentum", options.momentum, 1, but=1)),
            np.float32(number("flat_spot", options.flat_spot, 1, but=1)),
        )
        self.max_epochs = whole("max_epochs", options.max_epochs)
        self.patience = np.inf if options.patience is None else whole("patience", options.patience)
        self.start, self.labels, self.cancelled = start, labels, Event()
        self.normalized = start.normalize(X).astype(np.float32)

    def train(self, taught: np.ndarray, watched: np.ndarray, rng: np.random.Generator) -> Network:
        """Learn from the rows `taught`, and keep the network that does best on `watched`."""
        diagonal, dense = self._first_weights(rng)
        state = (diagonal, dense, np.zeros_like(diagonal), np.zeros_like(dense))
        watched_rows, watched_labels = self.normalized[watched], self.labels[watched]

        best, least_error = (diagonal, dense, 0), np.inf
        last_progress = 0
        for done in range(0, self.max_epochs, _EPOCHS_BETWEEN_CHECKS):
            epochs = min(done + _EPOCHS_BETWEEN_CHECKS, self.max_epochs)
            order = taught[rng.integers(len(taught), size=(epochs - done) * len(taught))]
            descend(self.normalized, self.labels, order, self.widths, *state, *self.rates)
            stepped = self.start.staircase(watched_rows * diagonal[0] + diagonal[1])
            error = squared_error(stepped, watched_labels, self.widths, dense)
            if error < least_error - _LEAST_PROGRESS:
                last_progress = epochs
            if error < least_error:
                best, least_error = (diagonal.copy(), dense.copy(), epochs), error
            if epochs - last_progress >= self.patience or self.cancelled.is_set():
                break
        return self._network(*best)

    def _first_weights(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Uniform, with a variance of one over the unit's number of weights."""
        fan_in = np.repeat(self.widths[:-1] + 1, self.widths[1:])
        diagonal = rng.uniform(-1, 1, (2, self.widths[0])) * np.sqrt(3 / 2)
        diagonal[0] *= self.start.weight  # a constant column starts at zero, and stays there
        dense = rng.uniform(-1, 1, (len(fan_in), fan_in.max())) * np.sqrt(3 / fan_in)[:, None]
        return diagonal.astype(np.float32), dense.astype(np.float32)

    def _network(self, diagonal: np.ndarray, dense: np.ndarray, epochs: int) -> Network:
        weight, bias = diagonal.astype(np.float64)
        blocks = np.split(dense.astype(np.float64), self.widths[1:-1].cumsum())
        layers = (Dense(b[:, :n], b[:, n]) for b, n in zip(blocks, self.widths[:-1], strict=True))
        return Network(replace(self.start, weight=weight, bias=bias), tuple(layers), epochs)
