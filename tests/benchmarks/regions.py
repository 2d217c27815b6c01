"""Regions beside pixels on images that they were not designed on.

    python tests/benchmarks/regions.py

The paper's small CNN learns drawn outlines of four shapes, and scikit-learn's 8 × 8 digits.
"""

import contextlib
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageDraw
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from fidex_core import Explainer

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
from _networks import small_cnn, train


def shapes(count=12_000):
    """Triangles, squares, hexagons and circles on noise, a little moved, scaled and turned."""
    rng, images = np.random.default_rng(0), []
    labels = rng.integers(4, size=count)
    for label in labels:
        image = Image.fromarray(rng.integers(0, 60, (32, 32), dtype=np.uint8))
        circle = *rng.uniform(14, 18, 2), rng.uniform(9, 13)
        ink, turn = int(rng.integers(120, 256)), rng.uniform(-15, 15)
        ImageDraw.Draw(image).regular_polygon(circle, (3, 4, 6, 40)[label], turn, None, ink, 2)
        images.append(np.asarray(image))
    return np.array(images), labels


def digits():
    X, y = load_digits(return_X_y=True)
    return (15 * X.reshape(-1, 8, 8)).astype(np.uint8).repeat(2, axis=1).repeat(2, axis=2), y


def measured(make, seed):
    X, y = make()
    X, X_test, y, y_test = train_test_split(X, y, random_state=seed)
    torch.manual_seed(seed)
    with contextlib.redirect_stdout(io.StringIO()):
        network = train(small_cnn(X, y.max() + 1), X, y, 10).eval()
    for representation in None, "regions":
        explainer = Explainer(network, X, representation=representation)
        for search, rules in ("all", explainer.extract()), ("20", explainer.summarize(20)):
            report = explainer.evaluate(rules, X_test, y_test)
            figures = len(rules), 100 * report.fidelity, 100 * report.model_accuracy
            yield make.__name__, representation or "pixels", search, *figures


if __name__ == "__main__":
    records = [r for make in (shapes, digits) for seed in range(4) for r in measured(make, seed)]
    columns = ["images", "terms", "search", "rules", "fidelity", "network right"]
    print(pd.DataFrame(records, columns=columns).groupby(columns[:3]).mean().round(1))
