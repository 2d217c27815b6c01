"""Shapley values beside shap's interventional TreeExplainer and Woodelf, on Adult.

    python tests/benchmarks/reasons.py DATA_FOLDER [--parts boosting all forest memory]

It needs `pip install shap woodelf-explainer`. Run nothing else meanwhile.
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
from _search_cases import print_head, print_row, shuffled
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

from fidex import Explainer, to_shap

# For each part: the model, the rows to explain, the background's sizes, and the peers.
PARTS = {
    "boosting": (XGBClassifier(), 1000, (100, 1000), ("shap", "woodelf")),
    "all": (XGBClassifier(), None, (1000,), ("woodelf",)),
    "forest": (RandomForestClassifier(4, random_state=0), 500, (100, 1000), ("shap",)),
    "memory": (XGBClassifier(), None, (None,), ()),
}


def with_shap(model, rows, background):
    import shap

    masker = shap.maskers.Independent(background, len(background))
    explainer = shap.TreeExplainer(model, masker, feature_perturbation="interventional")
    values = explainer.shap_values(rows, check_additivity=False)
    return values[..., 1] if values.ndim == 3 else values


def with_woodelf(model, rows, background):
    from woodelf import WoodelfExplainer

    return WoodelfExplainer(model, background).shap_values(rows, verbose=False)


def with_fidex(model, rows, background, n_jobs):
    return Explainer(model, background, n_jobs=n_jobs).reasons(rows, top=None)


def timed(work, *arguments):
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def run(part, X, y):
    model, count, sizes, peers = PARTS[part]
    model, rows = model.fit(X, y), X[:count]
    works = {name: {"shap": with_shap, "woodelf": with_woodelf}[name] for name in peers}
    with_fidex(model, X[:2], X[:50], 1)  # imports and compiled code are not timed
    for work in works.values():
        work(model, X[:2], X[:50])
    for size in sizes:
        background, cells = X[-size:] if size else X, {"shap": "", "woodelf": ""}
        ours, both = timed(with_fidex, model, rows, background, 2)
        alone = f"{timed(with_fidex, model, rows, background, 1)[1]:.2f} s" if peers else ""
        for name, work in works.items():
            theirs, seconds = timed(work, model, rows, background)
            off = abs(np.asarray(theirs) - to_shap(ours).values).max()
            cells[name] = f"{seconds:.1f} s (off by {off:.0e})"
        shape = f"{len(rows):,}", f"{len(background):,}"
        print_row(type(model).__name__, *shape, f"{both:.2f} s", alone, *cells.values())
    if not peers:
        print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["memory", *list(PARTS)[:3]])
    given = parser.parse_args()
    X, y = shuffled("adult", given.folder)
    # The peers take numbers only, so categories become codes.
    X = X.apply(lambda c: c if c.dtype.kind in "if" else c.astype("category").cat.codes)
    print_head("Model", "Rows", "Background", "fidex", "on one thread", "shap", "Woodelf")
    for part in given.parts:
        run(part, X.astype(float), (y == y.max()).astype(int))
