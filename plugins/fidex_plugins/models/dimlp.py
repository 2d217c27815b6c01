"""The Discretized Interpretable Multi Layer Perceptron of the Fidex paper (sections 3.1, 3.3)."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from fidex_core import waiting, warn
from fidex_core.options import number, refusal, threads, whole
from fidex_plugins.models._quantized.base import QuantizedClassifier
from fidex_plugins.models._quantized.training import Trainer

__all__ = ["DIMLPClassifier", "DIMLPEnsemble"]


@dataclass(repr=False, eq=False)
class _Networks(QuantizedClassifier):
    """One DIMLP network, or the mean of several."""

    _weights_field = "networks"

    hidden_layer_sizes: int | Sequence[int] = ()
    _: KW_ONLY
    learning_rate: float = 0.1
    momentum: float = 0.6
    flat_spot: float = 0.01
    max_epochs: int = 1500
    patience: int | None = 100
    n_steps: int = 50
    step_range: tuple[float, float] = (-5.0, 5.0)
    random_state: int | np.random.RandomState | None = None

    def predict_proba(self, X: Any) -> np.ndarray:
        """The output units, scaled to sum to 1 for each row."""
        rows = self._rows(X)
        outputs = np.finfo(float).tiny + sum(network.outputs(rows) for network in self._parts)
        return outputs / np.sum(outputs, axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    @property
    def n_epochs_(self) -> list[int]:
        """For each network, the epochs after which its weights were kept."""
        return [network.epochs for network in self._parts]

    def _generators(self, count: int) -> list[np.random.Generator]:
        try:
            seed = check_random_state(self.random_state).randint(2**31 - 1)
        except ValueError as error:
            expected = "None, a RandomState, or a whole number from 0 to 2**32 - 1"
            raise refusal("random_state", self.random_state, expected) from error
        return np.random.default_rng(seed).spawn(count)


@dataclass(repr=False, eq=False, kw_only=True)
class DIMLPClassifier(_Networks):
    """A perceptron whose first layer has one staircase unit for each feature.

    Dense sigmoid layers of `hidden_layer_sizes` units follow. Features are normalised inside. The
    staircase has `n_steps` steps over `step_range`.

    `validation_fraction` of each class, rounded down, is set aside. Training ends once the error
    on those rows has not fallen for `patience` epochs (None: never early), or at `max_epochs`, and
    the best weights are kept. With a fraction of 0, the error is that of the training rows.
    """

    _stored_as = "DIMLPClassifier"

    validation_fraction: float = 0.1

    def fit(self, X: Any, y: Any) -> Self:
        """Train the network by back-propagation."""
        share = number("validation_fraction", self.validation_fraction, 1, but=1)
        (rng,) = self._generators(1)
        trainer = Trainer(self, *self._start_fit(X, y))
        aside = np.zeros(len(trainer.labels), dtype=bool)
        for label in range(len(self.classes_)):
            members = np.flatnonzero(trainer.labels == label)
            aside[rng.permutation(members)[: int(share * len(members))]] = True
        if share and not aside.any():
            _warn_of_few_rows(len(aside), "The network has no validation rows and is")
        taught = np.flatnonzero(~aside)
        watched = np.flatnonzero(aside) if aside.any() else taught
        with waiting("Training the network"):
            self.networks_ = (trainer.train(taught, watched, rng),)
        return self


@dataclass(repr=False, eq=False, kw_only=True)
class DIMLPEnsemble(_Networks):
    """The mean of `n_estimators` DIMLP networks, each trained on a bootstrap sample.

    Each network is stopped on the rows that its sample left out. They train on `n_jobs` threads,
    which does not change the result. The other options are those of `DIMLPClassifier`.
    """

    _stored_as = "DIMLPEnsemble"

    n_estimators: int = 25
    n_jobs: int | None = -1

    def fit(self, X: Any, y: Any) -> Self:
        """Train the networks by bagging."""
        n_threads = threads(1 if self.n_jobs is None else self.n_jobs)
        generators = self._generators(whole("n_estimators", self.n_estimators))
        trainer = Trainer(self, *self._start_fit(X, y))
        n_rows = len(trainer.labels)
        bags = [rng.integers(n_rows, size=n_rows) for rng in generators]
        left_out = [np.setdiff1d(np.arange(n_rows), bag) for bag in bags]
        if unwatched := sum(not len(rows) for rows in left_out):
            _warn_of_few_rows(n_rows, f"{unwatched} of the networks have no out-of-bag row and are")
        watched = [rows if len(rows) else bag for rows, bag in zip(left_out, bags, strict=True)]
        with waiting("Training the networks"), ThreadPoolExecutor(n_threads) as pool:
            try:
                self.networks_ = tuple(pool.map(trainer.train, bags, watched, generators))
            finally:
                trainer.cancelled.set()  # so that Ctrl-C does not wait for whole networks
        return self


def _warn_of_few_rows(n_rows: int, subject: str) -> None:
    text = f"There are only {n_rows} rows. {subject} stopped on the training rows"
    warn(f"{text}, so expect overfitting.")
