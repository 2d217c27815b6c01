"""Summarising and evaluating tables larger than one process may hold, on a local Dask cluster.

    python tests/benchmarks/large_tables.py [--millions 1 3 10]

It writes 30 features of float32 to a temporary folder: 150 MB for a million rows.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from xgboost import XGBClassifier

from fidex_core import Explainer

ROWS_A_FILE = 250_000


def rows(seed, count):
    values = np.random.default_rng(seed).standard_normal((count, 30), dtype=np.float32)
    return pd.DataFrame(values).add_prefix("x")


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def trained():
    X = rows(10**6, 100_000)
    y = X.x0 + X.x1 * X.x2 + np.sin(2 * X.x3) + rows(10**6 + 1, len(X)).x0 > 0
    return XGBClassifier(random_state=0).fit(X, y)


def measure(model, files):
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster) as client:
        frame = dd.read_parquet(files)
        labels = frame.map_partitions(lambda part: pd.Series(model.predict(part)), meta=("y", int))
        labels.partitions[:2].sum().compute()  # the workers import their libraries
        client.run(lambda: __import__("fidex_core").__name__)
        start = time.perf_counter()
        labels.sum().compute()
        labelling, start = time.perf_counter() - start, time.perf_counter()
        explainer = Explainer(model, frame)
        rules = explainer.summarize()
        report = explainer.evaluate(rules)
        ours = time.perf_counter() - start
        print(
            f"| {report.n_rows:,} | {labelling:.1f} s | {ours:.1f} s | {ours / labelling:.1f} "
            f"| {len(rules)} | {report.fidelity:.1%} | {peak():.2f} GB "
            f"| {max(client.run(peak).values()):.2f} GB |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--millions", type=int, nargs="+", default=[1, 3, 10])
    counts = [millions * 10**6 // ROWS_A_FILE for millions in parser.parse_args().millions]
    model = trained()
    Explainer(model, rows(0, 500)).summarize(2)  # compiles the search
    print("| Rows | Read and label | fidex | Ratio | Rules | Fidelity | Client | Largest worker |")
    with tempfile.TemporaryDirectory() as folder:
        files = [str(Path(folder, f"{k:03}.parquet")) for k in range(max(counts))]
        for k, file in enumerate(files):
            rows(k, ROWS_A_FILE).to_parquet(file)
        for count in counts:
            measure(model, files[:count])
