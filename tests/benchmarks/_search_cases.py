"""The tables, models and clock that the benchmarks of the search share."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

from fidex_core import Explainer, HyperplaneSource, Predictor, adapt

sys.path.insert(0, str(Path(__file__).parents[2]))
from examples._tables import load_table

THREADS = 2
MODELS = {"forest": RandomForestClassifier, "boosting": GradientBoostingClassifier}
_PEER = "import sys; from dimlpfidex import fidex; sys.exit(fidex.fidexGloRules(sys.argv[1]))"


class Case(NamedTuple):
    model: Any
    X: Any
    X_test: Any
    fit_seconds: float


def shuffled(name, folder):
    X, y = load_table(name, folder)
    order = np.random.default_rng(0).permutation(len(X))
    return X.iloc[order], y.iloc[order]


def case(name, folder, model, n_rows=None, held_out=0.25):
    """A default model on shuffled, one-hot rows. The last rows are held out."""
    X, y = shuffled(name, folder)
    X = X.drop(columns=["name", "ticket", "cabin", "home_dest"], errors="ignore")
    X = pd.get_dummies(X, dtype=float).fillna(-1).to_numpy(dtype=float)
    split = int(len(X) * (1 - held_out))
    n_rows, started = min(n_rows or split, split), time.perf_counter()
    fitted = MODELS[model](random_state=0).fit(X[:n_rows], y[:n_rows])
    return Case(fitted, X[:n_rows], X[split:], time.perf_counter() - started)


class _Clocked(Predictor):
    """Another predictor, with the time spent in its model added up."""

    def __init__(self, inner, spent):
        self.inner, self.spent = inner, spent

    classes = property(lambda self: self.inner.classes)
    inputs = property(lambda self: self.inner.inputs)

    def bind(self, rows):
        return _Clocked(self.inner.bind(rows), self.spent)

    def capability(self, kind):
        return self.inner.capability(kind)

    def predict(self, rows):
        return self.predict_and_score(rows)[0]

    def predict_and_score(self, rows):
        started = time.perf_counter()
        answers = self.inner.predict_and_score(rows)
        self.spent.append(time.perf_counter() - started)
        return answers


def timed_rules(model, X, repeats=5, n_jobs=THREADS, **options):
    """The median time from `Explainer(...)` to the rules, less the model's prediction."""
    times = []
    for _ in range(repeats):
        spent, started = [], time.perf_counter()
        explainer = Explainer(_Clocked(adapt(model), spent), X, n_jobs=n_jobs, progress=False)
        rules = explainer.extract(**options)
        times.append(time.perf_counter() - started - sum(spent))
    return statistics.median(times), rules


def compile_kernels():
    X = np.random.default_rng(0).normal(size=(200, 3))
    explainer = Explainer(RandomForestClassifier(5).fit(X, X.sum(axis=1) > 0), X)
    for strategy in "compact", "paper":
        explainer.explain(X[0], "fidex", strategy=strategy)
        explainer.extract(strategy=strategy)
    explainer.extract(strategy="paper", selection="ranked")
    explainer.extract(max_rules=3)


def peer_rules(model, X, repeats=1):
    """The same from dimlpfidex, on our cuts, by its own clock, which leaves out start-up."""
    explainer = Explainer(model, X)
    reference = explainer.reference
    cuts = explainer.predictor.capability(HyperplaneSource).hyperplanes(reference.rows).cuts
    # It tests x >= t where we test x <= cut, and reads plain decimals only.
    above = [np.where(c == 0, 1e-30, np.nextafter(c, np.inf)) for c in cuts]
    lines = [
        f"Rule 1: X{j}>={np.format_float_positional(t)} -> class 0 Covering: [1, 1]\n"
        for j, thresholds in enumerate(above)
        for t in thresholds
    ]
    with tempfile.TemporaryDirectory() as name:
        folder, times = Path(name), []
        (folder / "cuts.rls").write_text("".join(lines))
        np.savetxt(folder / "x.txt", X, fmt="%.17g")
        np.savetxt(folder / "p.txt", np.eye(len(reference.classes))[reference.labels], fmt="%d")
        np.savetxt(folder / "c.txt", reference.labels, fmt="%d")
        command = (
            f"--root_folder {folder} --train_data_file x.txt --train_pred_file p.txt "
            f"--train_class_file c.txt --rules_file cuts.rls --nb_attributes {X.shape[1]} "
            f"--nb_classes {len(reference.classes)} --global_rules_outfile out.json --heuristic 1 "
            f"--max_iterations 20 --nb_threads {THREADS} --seed 1 --console_file log.txt"
        )
        env = os.environ | {"OMP_NUM_THREADS": str(THREADS)}
        for _ in range(repeats):
            subprocess.run([sys.executable, "-c", _PEER, command], check=True, env=env)
            log = (folder / "log.txt").read_text()
            times.append(float(re.search(r"Full execution time = (\S+)", log)[1]))
        return statistics.median(times), explainer.load_dimlpfidex(folder / "out.json")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(*titles):
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))
