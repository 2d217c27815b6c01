"""How few and how faithful the rules are: beside dimlpfidex, on a budget, and with made-up rows.

    python tests/benchmarks/rule_quality.py DATA_FOLDER [--parts peer budget augment]

The `peer` part needs `pip install --no-deps dimlpfidex==1.0.1`.
"""

import argparse
from pathlib import Path

import numpy as np
from _search_cases import case, compile_kernels, peer_rules, print_head, print_row, timed_rules
from sklearn.tree import DecisionTreeClassifier

from fidex_core import Explainer

PEER_CASES = [
    ("ionosphere", "forest", None),
    ("spambase", "boosting", None),
    ("letter", "forest", 4000),
]
AUGMENTED = [
    *("iris", "breast_cancer_wisconsin", "divorce", "ionosphere", "german_credit", "titanic"),
    *("spambase", "letter", "adult", "skin_segmentation", "flights"),
]


def peer(folder):
    print_head(
        "Table (rows)",
        "Search",
        "Rules × conditions",
        "Reference `explained`",
        "Held-out `explained`",
        "Held-out `fidelity`",
    )
    for name, model, n_rows in PEER_CASES:
        model, X, X_test, _ = case(name, folder, model, n_rows)
        explainer = Explainer(model, X)
        for search, rules in {
            "dimlpfidex": peer_rules(model, X)[1],
            '`"paper"`': explainer.extract(strategy="paper"),
            '`"compact"`': explainer.extract(),
        }.items():
            report = explainer.evaluate(rules, X_test)
            shares = explainer.evaluate(rules).explained, report.explained, report.fidelity
            size = f"{len(rules)} × {report.mean_conditions:.1f}"
            print_row(f"{name} ({len(X):,})", search, size, *(f"{s:.1%}" for s in shares))


def budget(folder):
    print_head(
        "Table",
        "`max_rules`",
        "Rules",
        "Held-out `fidelity`",
        "The tree's",
        "Points gained",
        "Seconds",
    )
    compile_kernels()
    gains = {10: [], 50: []}
    for name in "adult", "spambase", "letter":
        model, X, X_test, _ = case(name, folder, "forest")
        explainer = Explainer(model, X)
        for size in 10, 50, None:
            seconds, rules = timed_rules(model, X, 3, max_rules=size)
            ours, versus = explainer.evaluate(rules, X_test).fidelity, ["", ""]
            if size:
                tree = DecisionTreeClassifier(max_leaf_nodes=size + 1, random_state=0)
                theirs = tree.fit(X, model.predict(X)).score(X_test, model.predict(X_test))
                gains[size].append(100 * (ours - theirs))
                versus = [f"{theirs:.1%}", f"{gains[size][-1]:+.1f}"]
            print_row(name, size, f"{len(rules):,}", f"{ours:.1%}", *versus, f"{seconds:.2f}")
    print("\nMean gain:", ", ".join(f"{np.mean(g):+.1f} at {size}" for size, g in gains.items()))


def augment(folder):
    print_head(
        "Table (rows)", "Rules", "With `augment=10`", "Held-out `fidelity`", "With `augment=10`"
    )
    gains, prices = [], []
    for name in AUGMENTED:
        model, X, X_test, _ = case(name, folder, "forest", 4000)
        explainer = Explainer(model, X)
        plain, more = (explainer.evaluate(explainer.extract(augment=n), X_test) for n in (0, 10))
        gains.append(100 * (more.fidelity - plain.fidelity))
        prices.append(more.n_rules / plain.n_rules)
        sizes = f"{plain.n_rules:,}", f"{more.n_rules:,}"
        print_row(f"{name} ({len(X):,})", *sizes, f"{plain.fidelity:.1%}", f"{more.fidelity:.1%}")
    price = np.exp(np.log(prices).mean())
    print(f"\nMean gain {np.mean(gains):+.1f} points, for {price:.1f} × the rules")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peer, budget, augment)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.data)
