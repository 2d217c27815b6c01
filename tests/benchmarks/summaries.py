"""Summaries beside `extract`, a surrogate tree and FIGS, on held-out rows.

    python tests/benchmarks/summaries.py DATA_FOLDER [--tables NAME ...]

FIGS needs `pip install imodels`. Categories are dummy columns, so that every method gets the same.
"""

import argparse
import importlib.util
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from _search_cases import print_head, print_row, shuffled
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from fidex_core import Explainer

TABLES = [
    *("iris", "breast_cancer_wisconsin", "divorce", "ionosphere", "german_credit", "titanic"),
    *("spambase", "letter", "adult", "skin_segmentation", "flights"),
]
MODELS = {"forest": RandomForestClassifier, "xgboost": xgboost.XGBClassifier}
MOST_ROWS = 20_000


def split(name, folder, most=MOST_ROWS):
    X, y = shuffled(name, folder)
    X = X.drop(columns=["name", "ticket", "cabin", "home_dest"], errors="ignore")[:most]
    X = (
        pd.get_dummies(X, dtype=float)
        .fillna(-1)
        .rename(columns=lambda c: c.translate({60: "lt", 91: "(", 93: ")"}))
    )
    n = len(X) * 3 // 4
    return X[:n], pd.factorize(y[:n], sort=True)[0], X[n:]


def measure(model, X, X_test):
    explainer, said = Explainer(model, X, progress=False), model.predict(X_test)
    other = Explainer(model, X, random_state=1, progress=False)
    found = {}
    for name, search in {
        "`extract()`": lambda e: e.extract(),
        "`extract(max_rules=10)`": lambda e: e.extract(max_rules=10),
        "`summarize(10)`": lambda e: e.summarize(10),
        "`summarize(20)`": lambda e: e.summarize(20),
        "`summarize()`": lambda e: e.summarize(),
    }.items():
        rules = search(explainer)
        answers = rules.predict(X_test)
        found[name] = [
            len(rules),
            sum(len(rule.conditions) for rule in rules),
            100 * np.mean(answers == said),
            100 * np.mean(answers == search(other).predict(X_test)),
            100 * explainer.audit(rules, X_test).features.over_use.max(),
        ]
    # One split is one condition to read.
    splits = max(found["`summarize(10)`"][1], 1)
    peers = {"A surrogate tree": DecisionTreeClassifier(max_leaf_nodes=splits + 1, random_state=0)}
    if importlib.util.find_spec("imodels"):
        from imodels import FIGSClassifier

        peers["FIGS"] = FIGSClassifier(max_rules=splits, random_state=0)
    for name, peer in peers.items():
        answers = peer.fit(X.to_numpy(), model.predict(X)).predict(X_test.to_numpy())
        found[name] = [np.nan, splits, 100 * np.mean(answers == said), np.nan, np.nan]
    return pd.DataFrame(found).T


def adult_times(folder):
    print_head("All of Adult", "`extract()`", "`summarize()`", "Ratio")
    X, y, _ = split("adult", folder, None)
    for name, kind in MODELS.items():
        model, times = kind(random_state=0).fit(X, y), []
        for method in "extract", "summarize":
            started = time.perf_counter()
            getattr(Explainer(model, X, progress=False), method)()
            times.append(time.perf_counter() - started)
        print_row(name, *(f"{t:.1f} s" for t in times), f"{times[1] / times[0]:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="*", default=TABLES)
    arguments, results = parser.parse_args(), []
    for table in arguments.tables:
        X, y, X_test = split(table, arguments.folder)
        runs = [measure(kind(random_state=0).fit(X, y), X, X_test) for kind in MODELS.values()]
        fidelity = sum(run[2] for run in runs) / len(runs)
        if not results:
            print_head("Held-out fidelity", *fidelity.index)
        print_row(table, *(f"{value:.1f}" for value in fidelity))
        results += runs
    print_head(
        "Search",
        "Rules",
        "Conditions in all",
        "Held-out fidelity",
        "Two seeds agree",
        "Worst over-use",
    )
    for name, row in pd.concat(results).groupby(level=0, sort=False).mean().iterrows():
        print_row(name, *("" if np.isnan(value) else f"{value:.1f}" for value in row))
    adult_times(arguments.folder)
