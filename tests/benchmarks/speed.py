"""The speed of the search, beside dimlpfidex, Anchors and the training of the model explained.

    python tests/benchmarks/speed.py DATA_FOLDER [--parts peer mnist ...] [--repeats 1]

It takes about 20 minutes, and needs the `dev` extra and
`pip install --no-deps dimlpfidex==1.0.1 anchor-exp lime`. Run nothing else meanwhile.
"""

import argparse
import contextlib
import io
import statistics
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from _search_cases import (
    THREADS,
    case,
    compile_kernels,
    peer_rules,
    print_head,
    print_row,
    shuffled,
    timed_rules,
)

from fidex_core import Explainer

PEER_CASES = [
    ("spambase", "boosting", None),
    ("letter", "forest", 4000),
    ("adult", "boosting", 4000),
]
REPEATS = 3


def median_seconds(work, repeats):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def peer(folder):
    ratios = {"paper": [], "compact": []}
    for name, model, n_rows in PEER_CASES:
        model, X, _, _ = case(name, folder, model, n_rows)
        theirs, their_rules = peer_rules(model, X, repeats=REPEATS)
        for strategy, found in ratios.items():
            ours, rules = timed_rules(model, X, 9, strategy=strategy)
            found.append((theirs / ours, len(rules) / len(their_rules)))
            print_row(
                f'`"{strategy}"`, {name} ({len(X):,} rows)',
                f"{ours:.3f} s, {len(rules)} rules",
                f"dimlpfidex: {theirs:.1f} s, {len(their_rules)} rules",
                "{:.0f} × faster, {:.2f} × the rules".format(*found[-1]),
            )
    for strategy, found in ratios.items():
        means = "{:.0f} × faster, {:.2f} × the rules".format(*np.exp(np.log(found).mean(axis=0)))
        print_row(f'`"{strategy}"`, geometric mean', "", "", means)


def mnist(folder):
    import torch

    from examples._networks import small_cnn, train

    torch.set_num_threads(THREADS)
    torch.manual_seed(0)
    with np.load(folder / "images" / "mnist.npz") as stored:
        X, y = stored["x_train"], stored["y_train"]
    network = small_cnn(X)
    with contextlib.redirect_stdout(io.StringIO()):
        epoch = median_seconds(lambda: train(network, X, y, epochs=1), REPEATS)
    for strategy in "compact", "paper":
        ours, rules = timed_rules(network.eval(), X, REPEATS, strategy=strategy)
        print_row(
            f'`"{strategy}"`, MNIST ({len(X):,} images)',
            f"{ours:.1f} s, {len(rules):,} rules",
            f"one training epoch: {epoch:.1f} s",
            f"{ours / epoch:.2f} × the epoch",
        )


def adult(folder):
    model, X, _, fit = case("adult", folder, "forest", held_out=0)
    ours, rules = timed_rules(model, X, REPEATS)
    cuts = sum(map(len, Explainer(model, X).reference.hyperplanes().cuts))
    print_row(
        f'`"compact"`, adult ({len(X):,} rows, {cuts:,} cuts)',
        f"{ours:.1f} s, {len(rules):,} rules",
        f"the forest's fit on one thread: {fit:.1f} s",
        f"{ours / fit:.2f} × the fit",
    )


def boosted(name, folder, share=1.0):
    from xgboost import XGBClassifier

    X, y = shuffled(name, folder)
    X = X.astype({column: "category" for column in X if X[column].dtype.kind not in "if"})
    size = int(len(X) * share)
    model = XGBClassifier(enable_categorical=True, random_state=0)
    return model.fit(X[:size], y[:size] == y.max()), X[:size]


def threads(folder):
    for share, strategies in (0.3, ("compact", "paper")), (1.0, ("compact",)):
        model, X = boosted("flights", folder, share)
        rare = min(np.mean(model.predict(X) == label) for label in (0, 1))
        for strategy in strategies:
            # In turns, so that a slow minute of the machine counts against both.
            times = [timed_rules(model, X, 1, n, strategy=strategy)[0] for n in (1, 2) * REPEATS]
            one, two = statistics.median(times[::2]), statistics.median(times[1::2])
            print_row(
                f'`"{strategy}"`, flights ({len(X):,} rows, {rare:.0%} in one class)',
                f"two threads: {two:.1f} s",
                f"one thread: {one:.1f} s",
                f"{one / two:.2f} × faster",
            )


def local(folder):
    from anchor.anchor_tabular import AnchorTabularExplainer

    class Anchors(AnchorTabularExplainer):
        """Keeps the exact tests of the last anchor, which its text rounds to two decimals."""

        def add_names_to_exp(self, row, found, mapping):
            self.tests = [mapping[k] for k in found["feature"]]
            super().add_names_to_exp(row, found, mapping)

    model, X, X_test, _ = case("spambase", folder, "boosting")
    explainer, rows = Explainer(model, X), iter(X_test)
    explainer.explain(X[0], "fidex")
    ours = median_seconds(lambda: explainer.explain(next(rows), "fidex"), 300)
    own = median_seconds(lambda: model.predict(X[:1]), 300)
    print_row(
        "One rule, spambase, boosting",
        f"{ours * 1e3:.2f} ms",
        f"of that, the model: {own * 1e3:.2f} ms",
        "",
    )

    model, X, X_test, _ = case("spambase", folder, "forest")
    explainer, said = Explainer(model, X), model.predict(X_test)
    explainer.explain(X[0], "fidex")
    np.random.seed(0)
    anchors = Anchors(model.classes_, [f"x{j}" for j in range(X.shape[1])], X)
    levels = anchors.disc.discretize(X_test)

    def our_rule(row):
        return explainer.explain(row, "fidex").covers

    def their_rule(row):
        anchors.explain_instance(row, lambda x: model.predict_proba(x).argmax(axis=1))
        holds = [(levels[:, j] <= v) == (kind == "leq") for j, kind, v in anchors.tests]
        return lambda _: np.logical_and.reduce([np.ones(len(levels), dtype=bool), *holds])

    results = []
    for explain in our_rule, their_rule:
        figures = []
        for i in range(12):
            started = time.perf_counter()
            covers = explain(X_test[i])
            seconds, inside = time.perf_counter() - started, covers(X_test)
            inside[i] = False
            figures.append((seconds, inside.sum(), (said[inside] == said[i]).sum()))
        seconds, covered, agreeing = np.array(figures).T
        precision, coverage = agreeing.sum() / covered.sum(), covered.mean() / len(said)
        quality = f"precision {precision:.1%}, coverage {coverage:.1%}"
        results.append((np.median(seconds), quality))
    (ours, our_quality), (theirs, their_quality) = results
    print_row(
        "One rule, spambase, forest",
        f"{ours * 1e3:.1f} ms, {our_quality}",
        f"Anchors: {theirs:.1f} s, {their_quality}",
        f"{theirs / ours:,.0f} × faster",
    )


def growth(folder):
    print_head("Table", "Rows", "Rules", "Seconds", "ms a rule", "Peak MB, with `evaluate`")
    for name in "flights", "skin_segmentation":
        for share in 0.1, 1.0:
            model, X = boosted(name, folder, share)
            seconds, rules = timed_rules(model, X, REPEATS)
            tracemalloc.start()
            explainer = Explainer(model, X, n_jobs=THREADS)
            explainer.evaluate(explainer.extract())
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            each = f"{seconds / len(rules) * 1e3:.2f}"
            print_row(name, f"{len(X):,}", f"{len(rules):,}", f"{seconds:.2f}", each, f"{peak:.0f}")


def noisy(folder):
    from xgboost import XGBClassifier

    results = []
    for size in 20_000, 200_000:
        rng = np.random.default_rng(0)
        X = rng.normal(size=(size + 20_000, 10))
        y = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + rng.normal(size=len(X)) > 0
        model, X, X_test = XGBClassifier(random_state=0).fit(X[:size], y[:size]), X[:size], X[size:]
        seconds, rules = timed_rules(model, X, REPEATS)
        fidelity = np.mean(rules.predict(X_test) == model.predict(X_test))
        results.append((seconds, f"{seconds:.2f} s, {len(rules):,} rules, {fidelity:.1%} held out"))
    (few, of_few), (many, of_many) = results
    print_row("Noise, 200,000 rows", of_many, f"20,000 rows: {of_few}", f"{many / few:.1f} ×")
    ours, own = (median_seconds(partial(f, X[:1]), 300) for f in (rules.predict, model.predict))
    print_row(
        "One row", f"{ours * 1e3:.2f} ms", f"XGBoost: {own * 1e3:.2f} ms", f"{ours / own:.2f} ×"
    )
    capped = timed_rules(model, X, REPEATS, max_rules=100_000)[0]
    print_row(
        "`max_rules=100_000`", f"{capped:.2f} s", f"none: {many:.2f} s", f"{capped / many:.2f} ×"
    )


def wide(folder):
    from sklearn.linear_model import LogisticRegression

    print_head("20,000 × 1,000", "Work", "Peak memory, in tables")
    for dtype in "float64", "float32":
        X = np.random.default_rng(0).normal(size=(20_000, 1000)).astype(dtype)
        model = LogisticRegression().fit(X, X[:, :3].sum(axis=1) > 0)
        for name, work in {
            "`extract`": lambda explainer: explainer.extract(),
            "`summarize`": lambda explainer: explainer.summarize(5),
            "`explain`, `check`": lambda e, X=X: e.check(e.explain(X[0], "fidex"), X[:1000]),
        }.items():
            tracemalloc.start()
            work(Explainer(model, X, n_jobs=THREADS))
            print_row(dtype, name, f"{tracemalloc.get_traced_memory()[1] / X.nbytes:.1f}")
            tracemalloc.stop()


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (peer, mnist, adult, threads, noisy, local, growth, wide)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--repeats", type=int, default=REPEATS, help="of runs that take seconds")
    arguments = parser.parse_args()
    REPEATS = arguments.repeats
    compile_kernels()
    print_head("Benchmark", "fidex", "Compared with", "Ratio")
    for part in arguments.parts:
        parts[part](arguments.data)
