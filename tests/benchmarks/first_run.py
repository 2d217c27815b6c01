"""The first run of each job against the second, as whole processes, in an installed fidex.

python tests/benchmarks/first_run.py [JOB ...]
"""

import os
import subprocess
import sys
import tempfile
import time

SETUP = """
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
import fidex
X, y = load_breast_cancer(return_X_y=True)
explainer = fidex.Explainer(RandomForestClassifier(20, max_depth=4, random_state=0).fit(X, y), X)
"""
JOBS = {
    "summarize": "explainer.summarize()",
    "extract": "explainer.extract()",
    "paper": "explainer.extract(strategy='paper')",
    "explain": "explainer.explain(X[0])",
    "reasons": "explainer.reasons(X)",
    "contrast": "explainer.contrast(X[0], timeout=1)",
    "prove": "explainer.prove(explainer.explain(X[0], 'fidex'))",
    "slices": "fidex.find_slices(X, y)",
    "dimlp": "fidex.DIMLPClassifier(random_state=0).fit(X, y)",
}


def seconds(job, cache):
    started, settings = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, "-c", SETUP + JOBS[job]], env=settings, check=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    print("| Job | First run | Second run | Ratio |\n| --- | ---: | ---: | ---: |")
    for job in sys.argv[1:] or JOBS:
        with tempfile.TemporaryDirectory() as cache:
            first, second = seconds(job, cache), seconds(job, cache)
        print(f"| `{JOBS[job]}` | {first:.1f} s | {second:.1f} s | {first / second:.2f} |")
