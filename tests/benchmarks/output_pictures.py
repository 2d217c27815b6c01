"""Make the manual's pictures of the page and of the fidelity plot, and time a page of 5,000 rules.

    python tests/benchmarks/output_pictures.py DATA_FOLDER [--out docs/img]
    python tests/benchmarks/output_pictures.py DATA_FOLDER --time

The model is a default random forest on Adult's official split. It needs `chromium` on PATH.
"""

import argparse
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from playwright.sync_api import sync_playwright
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fidex_core import Explainer
from fidex_core.plots import plot_fidelity

sys.path.insert(0, str(Path(__file__).parents[2]))
from examples._tables import load_table

TRAINING_ROWS = 32_561
NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def adult(folder):
    X, y = load_table("adult", folder)
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    texts = make_column_selector(dtype_exclude="number")
    model = make_pipeline(
        make_column_transformer((encoder, texts), remainder="passthrough"),
        RandomForestClassifier(random_state=0),
    ).fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS])
    explainer = Explainer(model, X[:TRAINING_ROWS], y[:TRAINING_ROWS])
    return explainer, X[TRAINING_ROWS:], y[TRAINING_ROWS:]


def make_pictures(page, path, out, explainer, X_test, y_test):
    rules = explainer.summarize(6)
    report = explainer.evaluate(rules, X_test, y_test)
    rules.to_html(path, report=report, audit=explainer.audit(rules, X_test, y_test, groups="sex"))
    page.goto(path.as_uri())
    page.screenshot(path=out / "page.png")
    plot_fidelity(explainer, X_test).savefig(out / "fidelity.png", dpi=130)


def time_page(page, path, explainer):
    found = explainer.extract(passes=1)
    rules = replace(found, rules=list(islice(cycle(found), 5000)))
    steps = {
        "write": lambda: rules.to_html(path),
        "open": lambda: page.goto(path.as_uri()),
        "sort": lambda: page.click("[data-key=accuracy] button"),
        "search": lambda: page.fill("#search", "capital_gain >"),
    }
    for name, step in steps.items():
        start = time.perf_counter()
        step()
        page.evaluate(NEXT_FRAME)
        print(f"{name}: {time.perf_counter() - start:.2f} s")
    print(f"size: {path.stat().st_size / 1e6:.1f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("docs/img"))
    parser.add_argument("--time", action="store_true")
    arguments = parser.parse_args()
    explainer, X_test, y_test = adult(arguments.data)
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 1400}, device_scale_factor=1.25)
        path = Path(folder, "rules.html")
        if arguments.time:
            time_page(page, path, explainer)
        else:
            make_pictures(page, path, arguments.out, explainer, X_test, y_test)


if __name__ == "__main__":
    main()
