"""How well local rules hold on rows moved into them: our three extractors, and anchor-exp.

    python tests/benchmarks/local_rules.py DATA_FOLDER [--parts quality anchors] [--rows N]

The `anchors` part needs `pip install --no-deps anchor-exp lime`. Rows are moved here, by code that
shares nothing with the search.
"""

import argparse
import sys
import time
import types
from pathlib import Path

import numpy as np
import pandas as pd
from _search_cases import print_head, print_row, shuffled
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

from fidex_core import Explainer

TABLES = [
    *("adult", "german_credit", "titanic", "spambase", "ionosphere", "breast_cancer_wisconsin"),
    *("divorce", "iris", "skin_segmentation", "flights", "letter"),
]
MODELS = {"forest": RandomForestClassifier, "xgboost": XGBClassifier}
EXTRACTORS = "fidex", "robust-fidex", "robust"
# Its default, and one at which its precision is nearer to ours.
THRESHOLDS = 0.95, 0.99


def fitted(table, kind, folder):
    """A default model on at most 5,000 rows with categories as codes, which Anchors needs."""
    X, y = shuffled(table, folder)
    X = X.drop(columns=["name", "ticket", "cabin", "home_dest"], errors="ignore")
    codes = {name: pd.factorize(X[name]) for name in X.select_dtypes(exclude="number")}
    names = {X.columns.get_loc(name): [*map(str, seen), ""] for name, (_, seen) in codes.items()}
    X = X.assign(**{name: code % (len(seen) + 1) for name, (code, seen) in codes.items()})
    X, y = X.fillna(-1).to_numpy(float), pd.factorize(y, sort=True)[0]
    split = min(len(X) * 3 // 4, 5000)
    model = MODELS[kind](random_state=0, n_jobs=1).fit(X[:split], y[:split])
    return model, X[:split], X[split : split + 5000], names


def box_of(rule):
    return [(int(c.feature[1:]), c.low, c.high) for c in rule.conditions]


def judged(box, row, model, X, X_test):
    """The precision on 2,000 moved rows, the held-out coverage, and the number of conditions."""
    rng = np.random.default_rng(12345)
    moved, covered = X[rng.integers(len(X), size=2000)], np.ones(len(X_test), dtype=bool)
    for j, low, high in box:
        fitting = X[(X[:, j] > low) & (X[:, j] <= high), j]
        failing = (moved[:, j] <= low) | (moved[:, j] > high)
        moved[failing, j] = rng.choice(fitting if len(fitting) else row[[j]], failing.sum())
        covered &= (X_test[:, j] > low) & (X_test[:, j] <= high)
    said = model.predict(np.vstack([row, moved]))
    return np.mean(said[1:] == said[0]), covered.mean(), len(box)


def summed_up(figures):
    precision, coverage, conditions = np.array(figures).T
    shares = precision.mean(), np.mean(precision < 0.9), coverage.mean()
    return *(f"{share:.1%}" for share in shares), f"{conditions.mean():.1f}"


def quality(folder, tables, n_rows):
    figures = "Precision", "Under 90%", "Coverage", "Conditions", "Missed", "Rows asked", "Seconds"
    print_head("Table", "Extractor", *figures, "Seconds in a batch")
    totals = {name: [] for name in EXTRACTORS}
    for table in tables or TABLES:
        for kind in MODELS:
            model, X, X_test, _ = fitted(table, kind, folder)
            explainer, rows = Explainer(model, X, progress=False), X_test[: n_rows or 3]
            for name, total in totals.items():
                explainer.explain(X[0], "fidex")
                rules, alone = timed(list, (explainer.explain(row, name) for row in rows))
                together = timed(explainer.explain_rows, rows, name)[1]
                found = [
                    [
                        *judged(box_of(rule), row, model, X, X_test),
                        *(bool(rule.missed), rule.details.get("model_calls", 1)),
                        *(alone / len(rows), together / len(rows)),
                    ]
                    for rule, row in zip(rules, rows, strict=True)
                ]
                print_row(f"{table}, {kind}", name, *with_costs(found))
                total += found
    for name, total in totals.items():
        print_row(f"all {len(total)} rules", name, *with_costs(total))


def timed(function, *arguments):
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def with_costs(found):
    found = np.array(found)
    missed, calls = found[:, 3:5].mean(axis=0)
    seconds = (f"{each:.3f}" for each in np.median(found[:, 5:], axis=0))
    return *summed_up(found[:, :3]), f"{missed:.1%}", f"{calls:,.0f}", *seconds


def anchor_box(anchors, row, model, threshold):
    """The anchor's own tests, not their rounded text."""
    _, tests = anchors.get_sample_fn(row, model.predict)
    found, box = anchors.explain_instance(row, model.predict, threshold=threshold), {}
    for j, test, level in (tests[i] for i in found.exp_map["tests"]):
        low, high = box.get(j, (-np.inf, np.inf))
        if test == "eq":
            low, high = level - 0.5, level + 0.5
        elif test == "leq":
            high = min(high, anchors.disc.maxs[j][level])
        else:
            low = max(low, anchors.disc.maxs[j][level])
        box[j] = low, high
    return [(j, *bounds) for j, bounds in box.items()]


def anchors(folder, tables, n_rows):
    sys.modules["anchor.utils"] = types.ModuleType("utils")  # it imports spaCy, for text only
    from anchor.anchor_tabular import AnchorTabularExplainer

    class Anchors(AnchorTabularExplainer):
        def add_names_to_exp(self, row, found, mapping):
            found["tests"] = list(found["feature"])

    print_head("Method", "Precision", "Under 90%", "Coverage", "Conditions", "Seconds a rule")
    found = {}
    for table in tables or ("adult", "german_credit", "breast_cancer_wisconsin"):
        for kind in MODELS:
            model, X, X_test, names = fitted(table, kind, folder)
            np.random.seed(0)
            theirs = Anchors([], [f"x{j}" for j in range(X.shape[1])], X, names)
            ours, rows = Explainer(model, X, progress=False), X_test[: n_rows or 3]
            ours.explain(X[0], "robust")
            for method in *THRESHOLDS, *EXTRACTORS[1:]:
                name = method if method in EXTRACTORS else f"anchor-exp at {method}"
                started = time.perf_counter()
                if method in EXTRACTORS:
                    boxes = [box_of(ours.explain(row, method)) for row in rows]
                else:
                    boxes = [anchor_box(theirs, row, model, method) for row in rows]
                seconds = (time.perf_counter() - started) / len(rows)
                figures = [
                    judged(*pair, model, X, X_test) for pair in zip(boxes, rows, strict=True)
                ]
                found.setdefault(name, []).append((figures, seconds))
    for name, runs in found.items():
        figures, seconds = zip(*runs, strict=True)
        print_row(name, *summed_up(np.vstack(figures)), f"{np.exp(np.log(seconds).mean()):.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, anchors)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--tables", nargs="+", choices=TABLES)
    parser.add_argument("--rows", type=int, help="rows to explain for each table and model")
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.data, arguments.tables, arguments.rows)
