"""Regions beside pixels on images that they were not designed on.

    python tests/benchmarks/regions.py

The paper's small CNN learns drawn outlines of four shapes, and scikit-learn's 8 × 8 digits.
"""

import contextlib
import io
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from sklearn.datasets import load_digits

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


if __name__ == "__main__":
    for make in shapes, digits:
        X, y = make()
        split = len(X) * 3 // 4
        torch.manual_seed(0)
        with contextlib.redirect_stdout(io.StringIO()):
            network = train(small_cnn(X, y.max() + 1), X[:split], y[:split], 10).eval()
        for representation in None, "regions":
            explainer = Explainer(network, X[:split], representation=representation)
            for rules in explainer.extract(), explainer.summarize(20):
                report = explainer.evaluate(rules, X[split:], y[split:])
                print(
                    f"{make.__name__}, {representation or 'pixels'}: {len(rules)} rules, fidelity "
                    f"{report.fidelity:.1%}; the network is right on {report.model_accuracy:.1%}"
                )
