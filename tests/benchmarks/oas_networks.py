"""Default OAS on scikit-learn networks for Wine and Breast Cancer, which scikit-learn bundles.

python tests/benchmarks/oas_networks.py [--seeds N] [--first-seed K]
"""

import argparse
import time
import warnings
from itertools import product

import pandas as pd
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler

from fidex_core import Explainer

DATA = {"Wine": load_wine, "Breast Cancer": load_breast_cancer}
FRONTS = {
    "scaled": StandardScaler,
    "unscaled": lambda: "passthrough",
    "binned": lambda: KBinsDiscretizer(3, encode="onehot-dense"),
}
NETWORKS = {"relu": (100,), "logistic": (8,), "tanh": (16, 8)}


def run(data, front, activation, seed):
    X, y = DATA[data](return_X_y=True)
    X, X_test, y, _ = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
    network = MLPClassifier(NETWORKS[activation], activation, max_iter=400, random_state=seed)
    model = make_pipeline(FRONTS[front](), network).fit(X, y)
    start = time.perf_counter()
    explainer = Explainer(model, X)
    rules = explainer.extract("oas")
    seconds = time.perf_counter() - start
    report = explainer.evaluate(rules, X_test)
    figures = (len(rules), report.mean_conditions, report.coverage, report.fidelity, seconds)
    return data, front, activation, *figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    warnings.simplefilter("ignore", ConvergenceWarning)
    keys, figures = ["data", "inputs", "units"], ["rules", "conditions", "coverage", "fidelity"]
    runs = pd.DataFrame(
        [run(*case) for case in product(DATA, FRONTS, NETWORKS, seeds)],
        columns=[*keys, *figures, "seconds"],
    )
    groups = runs.groupby(keys, sort=False)
    table = groups[figures].mean()
    table = table.assign(most_rules=groups["rules"].max(), least_coverage=groups["coverage"].min())
    print(table.round(3).to_string())
    print(f"The slowest extraction took {runs['seconds'].max():.2f} s")


if __name__ == "__main__":
    main()
