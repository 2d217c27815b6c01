"""Planted slices beside a tree, sliceline and pysubgroup; pure noise; and a million rows.

    python tests/benchmarks/slices.py [--parts planted noise large]

It needs `pip install sliceline pysubgroup`. Run nothing else meanwhile.
"""

import argparse
import itertools
import time
import tracemalloc

import numpy as np
import pandas as pd
from _search_cases import print_head, print_row
from sklearn.tree import DecisionTreeClassifier

from fidex import find_drift, find_slices

ROWS, COLUMNS, SEEDS, REPORTED = 10_000, 10, 10, 5
INSIDE, OUTSIDE = 0.4, 0.03


def planted(kind, length, count, seed, rows=ROWS, columns=COLUMNS):
    """A table, its error flags, and masks of `count` slices on `length` features each."""
    rng = np.random.default_rng([length, count, seed])
    levels = {2: 5, 3: 3}[length]
    X = rng.normal(size=(rows, columns))
    if kind == "categories":
        X = rng.integers(levels, size=(rows, columns))
    masks = []
    for features in rng.permutation(columns)[: length * count].reshape(count, length):
        cells = X[:, features]
        if kind == "categories":
            masks.append((cells == rng.integers(levels, size=length)).all(axis=1))
        else:
            cells = cells * rng.choice([-1, 1], length)
            ends = [np.quantile(column, rng.uniform(0.8, 1.2) / levels) for column in cells.T]
            masks.append((cells <= ends).all(axis=1))
    errors = rng.random(rows) < np.where(np.any(masks, axis=0), INSIDE, OUTSIDE)
    frame = pd.DataFrame(X).add_prefix("x")
    return frame.astype("category") if kind == "categories" else frame, errors, masks


def with_fidex(X, errors):
    rules = find_slices(X, errors, max_rules=REPORTED)
    return lambda: [rule.covers(X) for rule in rules]


def with_tree(X, errors):
    """Every node counts as a slice, not just five."""
    cells = pd.get_dummies(X)
    tree = DecisionTreeClassifier(max_leaf_nodes=16, min_samples_leaf=20, random_state=0)
    tree.fit(cells, errors)
    return lambda: tree.decision_path(cells).toarray().T > 0


def with_sliceline(X, errors):
    from sliceline.slicefinder import Slicefinder

    cells = X.apply(lambda c: c.cat.codes if c.dtype == "category" else pd.qcut(c, 4, labels=False))
    finder = Slicefinder(alpha=0.95, k=REPORTED, max_l=3, min_sup=100, verbose=False)
    finder.fit(cells, errors.astype(float))
    return lambda: finder.transform(cells).T > 0 if len(finder.top_slices_) else []


def with_pysubgroup(X, errors):
    import pysubgroup as ps

    data = X.assign(error=errors)
    selectors = ps.create_selectors(data, nbins=10, intervals_only=False, ignore=["error"])
    target, quality = ps.BinaryTarget("error", True), ps.StandardQF(0.5)
    task = ps.SubgroupDiscoveryTask(data, target, selectors, quality, REPORTED, depth=3)
    found = ps.BeamSearch().execute(task).to_descriptions()
    return lambda: [subgroup.covers(data) for _, subgroup in found]


def overlap(masks, found):
    """For each planted slice, the best intersection over union of any found; then the mean."""
    return np.mean([max([0, *((m & f).sum() / (m | f).sum() for f in found)]) for m in masks])


def measured(tool, case):
    """The two slow tools get the first table alone."""
    results = []
    for seed in range(SEEDS if tool in (with_fidex, with_tree) else 1):
        X, errors, masks = planted(*case, seed)
        started = time.perf_counter()
        covers = tool(X, errors)
        seconds = time.perf_counter() - started
        results.append((overlap(masks, covers()), seconds))
    return "{:.1%}, {:.2f} s".format(*np.mean(results, axis=0))


def compare():
    tools = with_fidex, with_tree, with_sliceline, with_pysubgroup
    for tool in tools:  # imports and compiled kernels
        tool(*planted("categories", 2, 1, 0, 2000, 4)[:2])
    print_head("Features", "Conditions", "Slices", *(t.__name__[5:] for t in tools))
    for case in itertools.product(("numbers", "categories"), (2, 3), (1, 3)):
        print_row(*case, *(measured(tool, case) for tool in tools))


def noise(runs=200, rows=1000):
    rng = np.random.default_rng(0)

    def table(count=rows):
        return pd.DataFrame(rng.normal(size=(count, 8))).assign(c=rng.choice([*"abcdefgh"], count))

    def copied():
        places = rng.integers(rows // 5, size=rows)
        return find_slices(table().iloc[places], (rng.random(rows) < 0.2)[places])

    cases = {
        "Flags, 30% true": lambda: find_slices(table(), rng.random(rows) < 0.3),
        "Flags, 2% true": lambda: find_slices(table(), rng.random(rows) < 0.02),
        "Log-normal values, σ = 3": lambda: find_slices(table(), rng.lognormal(0, 3, rows)),
        "Flags, on 5 copies of each row": copied,
        "Drift between two halves": lambda: find_drift(table(rows // 2), table(rows // 2)),
    }
    print_head("Noise", f"Of {runs} runs, those that report a rule")
    for name, run in cases.items():
        print_row(name, sum(len(run()) > 0 for _ in range(runs)))


def large():
    find_slices(*planted("numbers", 2, 1, 0, 2000, 4)[:2])
    X, errors, masks = planted("numbers", 3, 3, 0, 1_000_000, 30)
    started = time.perf_counter()
    covers = with_fidex(X, errors)
    seconds = time.perf_counter() - started
    tracemalloc.start()
    with_fidex(X, errors)
    peak = tracemalloc.get_traced_memory()[1] / X.memory_usage().sum()
    tracemalloc.stop()
    print_head("Overlap", "Time", "Peak memory beside the table, in tables")
    print_row(f"{overlap(masks, covers()):.1%}", f"{seconds:.1f} s", f"{peak:.1f}")


if __name__ == "__main__":
    parts = {"planted": compare, "noise": noise, "large": large}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    for part in parser.parse_args().parts:
        parts[part]()
