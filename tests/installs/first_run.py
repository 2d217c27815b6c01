"""Jobs on many kinds of model and data. It fails if one compiles what the build should have."""

import sys
import warnings
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from numba.core import config, event
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

from fidex import Bands, DIMLPClassifier, Explainer, Invariant, Monotone, find_drift, find_slices

rng = np.random.default_rng(0)
X = rng.random((240, 4))
two, three = X[:, 0] + X[:, 1] > 1, (X[:, 0] * 3).astype(int)
frame = pd.DataFrame({"a": X[:, 0], "b": (X[:, 1] * 9).astype(int), "c": X[:, 2] > 0.5})
frame["colour"] = pd.Categorical(rng.choice(["red", "green", "blue"], len(X)))
gappy = frame.assign(a=frame.a.mask(X[:, 3] > 0.8))
texts = [" ".join(rng.choice(["win", "cash", "see", "you", "soon", "now"], 3)) for _ in X]
images = rng.integers(256, size=(60, 6, 6), dtype=np.uint8)


def on_a_table(model, rows, y):
    explainer = Explainer(model.fit(rows, y), rows)
    names, row = explainer.reference.rows.schema.names, rows[:1]
    rules = explainer.summarize(2)
    explainer.summarize(2, first_rule=True)
    explainer.extract(min_fidelity=0.9, feature_dropout=0.2)
    explainer.extract(strategy="paper", selection="ranked")
    explainer.explain_rows(rows[:2], "fidex", strategy="paper")
    explainer.audit(rules)
    explainer.check(explainer.explain(row), probes=50)
    explainer.reasons(row)
    explainer.importance(rows[:3], background=rows[:1])
    explainer.contrast(row, timeout=0.2)
    claims = Monotone(names[0], towards=y[0].item()), Invariant(names[-1])
    explainer.prove([rules[0], *claims], timeout=0.2)
    explainer.explain(row, "proved", timeout=0.2)
    explainer.mistakes(rows, y[::-1])


def run():
    encoded = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    on_a_table(RandomForestClassifier(3, max_depth=3), np.asfortranarray(X, np.float32), three)
    on_a_table(RandomForestClassifier(3, max_depth=3), X[:, :1], two)
    on_a_table(HistGradientBoostingClassifier(max_iter=5), gappy, two)
    on_a_table(make_pipeline(encoded, LogisticRegression()), frame, three)
    Explainer(DIMLPClassifier(3, max_epochs=30).fit(pd.DataFrame(X), two), X).extract()

    regressor = Explainer(DecisionTreeRegressor(max_depth=3).fit(X, X[:, 0]), X)
    regressor.summarize(2)
    regressor.reasons(X[:2])
    for count in 40_000, 80_000:  # with as many cuts, which need wider types
        many = rng.random((count, 1))
        tree = DecisionTreeRegressor().fit(many, many[:, 0])
        Explainer(Bands(tree, [0.3]), many).extract()
    find_slices(gappy, two)
    find_drift(frame[two], frame[~two])
    network = MLPClassifier(2, solver="lbfgs", max_iter=30, random_state=0).fit(X[:, :2], two)
    Explainer(network, X[:, :2]).extract("oas")

    spam = make_pipeline(CountVectorizer(), LogisticRegression())
    spam.fit(texts, ["cash" in text for text in texts])
    for explainer, row in [
        (Explainer(spam, texts), texts[:1]),
        (Explainer(_is_bright, images), images[:1]),
        (Explainer(_is_bright, images, representation="regions"), images[:1]),
    ]:
        explainer.extract()
        explainer.summarize(2)
        explainer.explain(row)


def _is_bright(batch):
    return batch[:, :2].mean(axis=(1, 2)) > 128


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with event.install_recorder("numba:compile") as recorder, TemporaryDirectory() as empty:
        config.CACHE_DIR = empty  # which hides what earlier jobs have compiled
        run()
    compiled = {each.data["dispatcher"].py_func.__name__ for _, each in recorder.buffer}
    sys.exit(f"These were compiled: {', '.join(sorted(compiled))}" if compiled else 0)
