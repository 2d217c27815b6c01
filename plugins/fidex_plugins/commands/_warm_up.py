"""One small job of each kind, which together call every kernel with every signature."""

import sys
import warnings

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeRegressor

from fidex_core import Explainer, Monotone
from fidex_plugins.models.dimlp import DIMLPClassifier
from fidex_plugins.questions import Bands

X = np.random.default_rng(0).random((200, 3))
y = X[:, 0] + X[:, 1] > 1


def _trees() -> Explainer:
    return Explainer(HistGradientBoostingClassifier(max_iter=5).fit(X, y), X)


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
    rows = np.linspace(0, 1, 40_000)[:, None]
    _search(Explainer(Bands(DecisionTreeRegressor().fit(rows, rows[:, 0]), [0.5]), rows))


def proofs() -> None:
    explainer = _trees()
    explainer.prove(explainer.explain(X[0], "proved"))
    explainer.prove(Monotone(explainer.reference.rows.schema.names[2], towards=True))
    explainer.contrast(X[0], n=2)


def reasons() -> None:
    _trees().reasons(X[:3])


def training() -> None:
    DIMLPClassifier(max_epochs=1).fit(X, y)


# Longest first, as the cores take them in turn.
JOBS = {job.__name__: job for job in (wide_search, search, reasons, proofs, training)}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    JOBS[sys.argv[1]]()
