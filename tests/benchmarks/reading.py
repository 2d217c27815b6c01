"""Time and memory of reading a CSV file for a model, against `pandas.read_csv` with the same dates.

    python tests/benchmarks/reading.py [--rows N]

Each reading runs in a process of its own. Time is the best of five. Memory is how far the first
raises the process's peak, so this needs Linux.
"""

import argparse
import csv
import multiprocessing
import re
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from fidex_core import Inputs
from fidex_core.cli._reading import read

TOWNS = ["Rome", "New York", "Zürich", "Washington, D.C.", "Oslo", "Lima"]


def tables(count):
    """Each table's name, its rows, and how it is written."""
    rng = np.random.default_rng(0)
    floats = pd.DataFrame(rng.standard_normal((count, 20))).add_prefix("x")
    yield "floats", floats, {}
    yield (
        "whole numbers",
        pd.DataFrame(rng.integers(0, 256, (count // 10, 300))).add_prefix("n"),
        {},
    )
    gaps = floats.iloc[:, :8].round(2).mask(rng.random((count, 8)) < 0.1)
    mixed = gaps.assign(
        **{f"town{j}": rng.choice(TOWNS, count) for j in range(6)},
        amount=rng.integers(0, 10**6, count),
        member=rng.random(count) < 0.5,
    )
    yield "mixed", mixed, {}
    yield "mixed, all quoted", mixed, {"quoting": csv.QUOTE_ALL, "lineterminator": "\r\n"}
    yield "mixed, decimal commas", mixed, {"sep": ";", "decimal": ","}
    seconds = pd.to_timedelta(rng.integers(0, 10**8, count), "s")
    notes = [f"Order {i}, sent to {TOWNS[i % 6]}" for i in range(count)]
    dated = mixed.assign(sent=pd.Timestamp("2020") + seconds, note=notes)
    yield "mixed, dates, text", dated, {}
    yield "the same, day first, NA", dated, {"date_format": "%d.%m.%Y %H:%M:%S", "na_rep": "NA"}


def kilobytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(path, small, inputs, options):
    flags = {key: options[key] for key in options if key == "decimal"}

    def run(path):
        return pd.read_csv(path, **options) if inputs is None else read(path, flags, inputs)

    warnings.simplefilter("ignore")
    run(small)  # imports are no part of reading
    before, seconds = kilobytes("VmRSS"), []
    for _ in range(5):
        start = time.process_time()
        run(path)
        seconds.append(time.process_time() - start)
        if len(seconds) == 1:
            megabytes = (kilobytes("VmHWM") - before) / 1000
    return min(seconds), megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    count = parser.parse_args().rows
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pandas", "fidex_core.cli._reading"])
    print("| File | MB | pandas, s | pandas, MB | Time | Memory |\n| --- |" + " ---: |" * 5)
    with tempfile.TemporaryDirectory() as folder, context.Pool(1, maxtasksperchild=1) as pool:
        path, small = Path(folder, "rows.csv"), Path(folder, "small.csv")
        for name, frame, options in tables(count):
            frame.to_csv(path, index=False, **options)
            frame[:50].to_csv(small, index=False, **options)
            # A model that tells no types leaves the most work.
            alike = {"parse_dates": list(frame.select_dtypes("datetime"))}
            alike |= {
                key: options[key] for key in options if key in ("sep", "decimal", "date_format")
            }
            theirs, ours = (
                pool.apply(measure, (path, small, inputs, alike))
                for inputs in (None, Inputs(names=list(frame)))
            )
            print(
                f"| {name} | {path.stat().st_size / 1e6:.0f} | {theirs[0]:.2f} | {theirs[1]:.0f} | "
                f"{ours[0] / theirs[0]:.1f}× | {ours[1] / theirs[1]:.1f}× |",
                flush=True,
            )


if __name__ == "__main__":
    main()
