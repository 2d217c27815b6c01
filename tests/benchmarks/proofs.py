"""Proofs beside Veritas, and contrasts beside DiCE.

    python tests/benchmarks/proofs.py DATA_FOLDER [--parts veritas claims constrained dice]

It needs `pip install dtai-veritas dice-ml`. Run nothing else meanwhile.
"""

import argparse
import contextlib
import io
import itertools
import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd
from _search_cases import case, print_head, print_row, shuffled
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

from fidex_core import Condition, Explainer, Invariant, Monotone, Rule

MODELS = {
    "XGBoost": lambda: XGBClassifier(n_jobs=1),
    "forest of depth 8": lambda: RandomForestClassifier(max_depth=8, random_state=0),
    "boosting": lambda: GradientBoostingClassifier(random_state=0),
}
TABLES = "adult", "german_credit", "spambase", "ionosphere"
SECONDS = 0.5
FIXED = {"adult": ["age", "race", "sex"], "german_credit": ["age", "personal_status"]}


def models(folder):
    for table in TABLES:
        forest, X, X_test, _ = case(table, folder, "forest", 10_000)
        # Jitter, so that no column counts as a dummy, which Veritas knows nothing of.
        X = (X + np.random.default_rng(0).uniform(0, 1e-3, X.shape)).astype(np.float32)
        y = forest.predict(X) == forest.classes_[1]
        for name, make in MODELS.items():
            yield name, make().fit(X, y.astype(int)), X, X_test.astype(np.float32)


def timed(work, *arguments):
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def veritas_verdict(trees, low, high):
    """Whether the trees' sum stays at or below 0. It stops as soon as either is known."""
    import veritas

    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.ignore_state_when_worse_than = config.stop_when_atleast_bound_better_than = 0.0
    config.max_memory = 1 << 30
    box = [(j, veritas.Interval(*ends)) for j, ends in enumerate(zip(low, high, strict=True))]
    search, reason = config.get_search(trees, box), veritas.StopReason.NONE
    while reason == veritas.StopReason.NONE and search.time_since_start() < SECONDS:
        reason = search.steps(50)
    if search.num_solutions() and search.get_solution(0).output > 0:
        return "refuted"
    is_open = reason in (veritas.StopReason.NONE, veritas.StopReason.OUT_OF_MEMORY)
    return "unknown" if is_open else "proved"


def veritas(folder):
    import veritas

    found = []
    for name, model, X, X_test in models(folder):
        explainer, trees = Explainer(model, X), veritas.get_addtree(model, silent=True)
        signed = {0: trees, 1: trees.negate_leaf_values()}
        explainer.prove(Rule([], 0))
        for row, radius in zip(X_test, [0.05, 0.2, 0.5, 1], strict=False):
            low, high = ((row + k * radius * (X.std(axis=0) + 1e-3)).tolist() for k in (-1, 1))
            label = int(model.predict(row[None])[0])
            rule = Rule([Condition(f"x{j}", low[j], high[j]) for j in range(len(row))], label)
            proof, ours = timed(explainer.prove, rule, SECONDS)
            verdict, theirs = timed(veritas_verdict, signed[label], low, high)
            found.append((name, proof.status, ours, verdict, theirs))
    print_head("Model", "Boxes", "fidex decides", "Median", "Veritas decides", "Median", "Differ")
    frame = pd.DataFrame(found, columns=["model", "ours", "our_time", "theirs", "their_time"])
    for name, part in [*frame.groupby("model", sort=False), ("all", frame)]:
        ours, theirs = part.ours != "unknown", part.theirs != "unknown"
        times = (f"{part[column].median() * 1e3:.1f} ms" for column in ("our_time", "their_time"))
        differ = (ours & theirs & (part.ours != part.theirs)).sum()
        print_row(name, len(part), ours.sum(), next(times), theirs.sum(), next(times), differ)


def veritas_on_pairs(trees, j, is_monotone, seconds):
    """At each cut of `j`, seeks a box where the sum is above 0 on one side, and not on the other.

    It seeks the largest fall of the sum, among inputs for which the first sum is above 0.
    """
    import veritas

    deadline, cuts = time.perf_counter() + seconds, trees.get_splits().get(j, [])
    for cut, is_rise in itertools.product(cuts, [True] if is_monotone else [True, False]):
        ends = float(np.nextafter(np.float32(cut), np.float32(-np.inf))), cut
        sides = [trees.prune([(j, veritas.Interval.constant(end))]) for end in ends]
        first, second = sides if is_rise else sides[::-1]
        both = first.make_multiclass(0, 2)
        both.add_trees(second, 1)
        config = veritas.Config(veritas.HeuristicType.MULTI_MAX_MAX_OUTPUT_DIFF)
        config.ignore_state_when_worse_than = config.multi_ignore_state_when_class0_worse_than = 0.0
        config.stop_when_optimal, config.max_memory = False, 1 << 30
        search, reason, seen = config.get_search(both), veritas.StopReason.NONE, 0
        while reason != veritas.StopReason.NO_MORE_OPEN:
            if time.perf_counter() > deadline or reason == veritas.StopReason.OUT_OF_MEMORY:
                return "unknown"
            reason = search.steps(20)
            for solution in map(search.get_solution, range(seen, seen := search.num_solutions())):
                row = veritas.get_closest_example(
                    solution, np.zeros(trees.get_maximum_feat_id() + 1), 1e-3
                )[None]
                if first.eval(row)[0, 0] > 0 >= second.eval(row)[0, 0]:
                    return "refuted"
    return "proved"


def claims(folder, is_constrained=False):
    """Categories are numbered, since Veritas reads no tests of sets. Ours get `Invariant` alone.

    Veritas decides every claim for the small model, which shows that both answer one question.
    """
    import veritas

    X, y = shuffled("adult", folder)
    numbers, y = list(X.select_dtypes("number")), pd.factorize(y, sort=True)[0]
    X = X.assign(**{n: pd.factorize(X[n], sort=True)[0] for n in X if n not in numbers})
    asked = [*(Monotone(name, towards=1) for name in numbers), *map(Invariant, X)]
    rising = tuple(int(is_constrained and name in numbers) for name in X)
    print_head(
        "Trees", "Depth", "Proved", "Refuted", "In all", "Veritas decides", "In all", "Differ"
    )
    for count, depth in (10, 3), (300, 6):
        model = XGBClassifier(n_estimators=count, max_depth=depth, learning_rate=0.1, n_jobs=1)
        model.set_params(monotone_constraints=rising).fit(X.to_numpy(), y)
        ours, our_time = timed(lambda m=model: Explainer(m, X).prove(asked, gaps=False))
        trees, started = veritas.get_addtree(model, silent=True), time.perf_counter()
        theirs = [
            veritas_on_pairs(trees, X.columns.get_loc(c.feature), isinstance(c, Monotone), 1)
            for c in asked
        ]
        decided, their_time = len(asked) - theirs.count("unknown"), time.perf_counter() - started
        differ = sum(v not in (p.status, "unknown") for p, v in zip(ours, theirs, strict=True))
        counts = (sum(p.status == status for p in ours) for status in ("proved", "refuted"))
        print_row(
            count, depth, *counts, f"{our_time:.1f} s", decided, f"{their_time:.1f} s", differ
        )


def constrained(folder):
    claims(folder, is_constrained=True)


def dice(folder):
    import dice_ml

    print_head("Table", "Model", "Method", "Valid of 20", "Changes", "Median time")
    for table, fixed in FIXED.items():
        X, y = shuffled(table, folder)
        text = list(X.select_dtypes(exclude="number"))
        X = X.fillna("unknown").astype(dict.fromkeys(text, object)).reset_index(drop=True)
        y, n = pd.factorize(y, sort=True)[0], min(len(X) * 3 // 4, 10_000)
        numbers = [name for name in X if name not in text]
        ranges = {name: (X[name][:n].min(), X[name][:n].max()) for name in numbers}
        free = [name for name in X if name not in fixed]
        for kind in "XGBoost", "forest of depth 8":
            encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
            front = make_column_transformer((encoder, text), remainder="passthrough")
            model = make_pipeline(front, MODELS[kind]()).fit(X[:n], y[:n])
            explainer = Explainer(model, X[:n])
            data = dice_ml.Data(
                dataframe=X[:n].assign(y=y[:n]), continuous_features=numbers, outcome_name="y"
            )
            peer = dice_ml.Dice(data, dice_ml.Model(model=model, backend="sklearn"), "random")

            def ours(row, explainer=explainer, fixed=fixed, ranges=ranges):
                limits = {name: ends for name, ends in ranges.items() if name not in fixed}
                return explainer.contrast(row, fixed=fixed, limits=limits).row

            def theirs(row, peer=peer, free=free):
                with contextlib.redirect_stderr(io.StringIO()), contextlib.suppress(Exception):
                    found = peer.generate_counterfactuals(
                        row, 1, "opposite", features_to_vary=free, random_seed=0
                    )
                    return found.cf_examples_list[0].final_cfs_df_sparse.drop(columns="y")

            ours(X[:1])
            for name, find in {"fidex": ours, "DiCE": theirs}.items():
                changes, times = [], []
                for row in (X[i : i + 1] for i in range(n, n + 20)):
                    changed, seconds = timed(find, row)
                    times.append(seconds)
                    if changed is not None and model.predict(changed) != model.predict(row):
                        changes.append((changed.to_numpy() != row.to_numpy()).sum())
                median = f"{statistics.median(times) * 1e3:.0f} ms"
                print_row(table, kind, name, len(changes), f"{np.mean(changes):.2f}", median)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (veritas, claims, constrained, dice)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.data)
