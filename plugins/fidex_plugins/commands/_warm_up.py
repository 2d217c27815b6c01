"""One small job of each kind, which together call every kernel with every signature."""

import sys
import warnings
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.tree import DecisionTreeRegressor

from fidex_core import Explainer, Hyperplanes, HyperplaneSource, Monotone, Predictor, Table
from fidex_plugins.models.dimlp import DIMLPClassifier

X = np.random.default_rng(0).random((200, 3))
y = X[:, 0] + X[:, 1] > 1


class _ManyCuts(Predictor, HyperplaneSource):
    """A model with a cut between any two values, as a large forest has."""

    classes = (False, True)

    def predict(self, rows: Table) -> Any:
        return rows.values[:, 0] > 0.5

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        return Hyperplanes([np.union1d(rows.values[:, 0], 0.5)])


def _trees() -> Explainer:
    return Explainer(GradientBoostingClassifier(n_estimators=5, random_state=0).fit(X, y), X)


def _search(explainer: Explainer) -> None:
    row = explainer.reference.rows.take([0])
    for strategy in "compact", "paper":
        explainer.extract(strategy=strategy)
        explainer.explain(row, "fidex", strategy=strategy)
    explainer.explain(row)
    explainer.summarize(2)
    explainer.summarize(2, first_rule=True)


def search() -> None:
    _search(_trees())
    Explainer(DecisionTreeRegressor(max_depth=2).fit(X, X[:, 0]), X).summarize(2)


def wide_search() -> None:
    """With so many cuts, bins take 32 bits."""
    _search(Explainer(_ManyCuts(), np.linspace(0, 1, 70_000)[:, None]))


def proofs() -> None:
    explainer = _trees()
    explainer.prove(explainer.explain(X[0], "proved"))
    explainer.prove(Monotone(explainer.reference.rows.schema.names[2], towards=True))
    explainer.contrast(X[0], n=2)


def reasons() -> None:
    _trees().reasons(X[:3])


def training() -> None:
    DIMLPClassifier(max_epochs=1).fit(X, y)


# Longest first, as they are dealt out to the cores.
JOBS = {job.__name__: job for job in (wide_search, search, reasons, proofs, training)}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:]:
        JOBS[name]()
