"""Summaries beside `extract` and four other surrogates, on held-out rows.

    python tests/benchmarks/summaries.py DATA_FOLDER [--tables NAME ...] [--parts NAME ...]

The peers need `pip install imodels wittgenstein pycontree`. Categories are dummy columns, so that
every method gets the same.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from _search_cases import print_head, print_row, shuffled
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from fidex import Explainer
from fidex_plugins.search.summary.training import gather

TABLES = [
    *("iris", "breast_cancer_wisconsin", "divorce", "ionosphere", "german_credit", "titanic"),
    *("spambase", "letter", "adult", "skin_segmentation", "flights"),
]
MODELS = {"forest": RandomForestClassifier, "xgboost": xgboost.XGBClassifier}
MOST_ROWS = 20_000
SEARCHES = {
    "`summarize()`": lambda e: e.summarize(),
    "`summarize(first_rule=True)`": lambda e: e.summarize(first_rule=True),
    "`extract(max_rules=10)`": lambda e: e.extract(max_rules=10),
    "`extract()`": lambda e: e.extract(),
}
# The peers are slow, so all methods get fewer rows there, and two of the peers a limit.
PEER_ROWS, PEER_MADE_UP, MOST_FIGS_SPLITS, OPTIMAL_SECONDS = 2000, 4000, 60, 3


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


def conditions(rules):
    return sum(len(rule.conditions) for rule in rules)


def searches(model, X, X_test):
    explainer, said = Explainer(model, X, progress=False), model.predict(X_test)
    for name, search in SEARCHES.items():
        rules = search(explainer)
        yield name, len(rules), conditions(rules), 100 * np.mean(rules.predict(X_test) == said)


def surrogate_tree(X, y, size):
    tree = DecisionTreeClassifier(max_leaf_nodes=size + 1, random_state=0).fit(X, y)
    return tree.predict, tree.get_n_leaves() - 1


def figs(X, y, size):
    from imodels import FIGSClassifier

    model = FIGSClassifier(max_rules=min(size, MOST_FIGS_SPLITS), random_state=0).fit(X, y)
    return model.predict, model.complexity_


def ripper(X, y, size):
    from wittgenstein import RIPPER

    sizes = np.bincount(y)
    if len(sizes) > 2:  # it knows two classes only
        return None, 0
    model, rarer = RIPPER(max_total_conds=size, random_state=0), int(sizes.argmin())
    model.fit(X, y, pos_class=rarer)
    return lambda rows: np.where(
        model.predict(rows), rarer, 1 - rarer
    ), model.ruleset_.count_conds()


def optimal_tree(X, y, size):
    from pycontree import ConTree

    tree = ConTree(max_depth=min(int(np.log2(size + 1)), 3), time_limit=OPTIMAL_SECONDS).fit(X, y)
    return tree.predict, tree.get_num_branching_nodes()


PEERS = {"A tree": surrogate_tree, "FIGS": figs, "RIPPER": ripper, "An optimal tree": optimal_tree}


def peers(model, X, X_test):
    """A peer may use the summary's conditions, a split being one. If it uses fewer, so must we."""
    explainer, said = Explainer(model, X[:PEER_ROWS], progress=False), model.predict(X_test)
    # The rows that `summarize` makes for itself, from the same seed.
    labelled = gather(explainer.reference, PEER_MADE_UP, np.random.default_rng(0))
    summary = explainer.summarize(made_up_rows=PEER_MADE_UP)
    for name, fit in PEERS.items():
        with warnings.catch_warnings(action="ignore"):
            predict, size = fit(labelled.rows.values, labelled.labels, max(conditions(summary), 1))
            if not size:
                continue
            answers = np.take(explainer.reference.classes, predict(X_test.to_numpy(dtype=float)))
        ours = summary
        if size < conditions(summary):
            ours = explainer.summarize(max_conditions=int(size), made_up_rows=PEER_MADE_UP)
        fidelities = (100 * np.mean(given == said) for given in (answers, ours.predict(X_test)))
        yield name, size, conditions(ours), *fidelities


PARTS = {
    "searches": (searches, ["Search", "Rules", "Conditions", "Fidelity"]),
    "peers": (peers, ["Peer", "Its conditions", "Ours", "Its fidelity", "Our fidelity"]),
}


def print_means(title, results):
    means = results.drop(columns="table").groupby(results.columns[1], sort=False).mean()
    print_head(title, *means.columns)
    for name, row in means.iterrows():
        print_row(name, *(f"{value:.1f}" for value in row))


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
    parser.add_argument("--parts", nargs="*", default=[*PARTS, "times"])
    arguments = parser.parse_args()
    records = {part: [] for part in arguments.parts if part in PARTS}
    for table in arguments.tables if records else ():
        X, y, X_test = split(table, arguments.folder)
        for kind in MODELS.values():
            model = kind(random_state=0).fit(X, y)
            for part, found in records.items():
                for name, *figures in PARTS[part][0](model, X, X_test):
                    found.append((table, name, *figures))
                    print_row(table, kind.__name__, name, *(f"{value:.4g}" for value in figures))
    for part, found in records.items():
        results = pd.DataFrame(found, columns=["table", *PARTS[part][1]])
        print_means("All tables", results)
        print_means("Without letter", results[results.table != "letter"])
    if "times" in arguments.parts:
        adult_times(arguments.folder)
