"""Explain the ONNX Model Zoo's MNIST network from its path alone, and test its grafted copy.

python tests/benchmarks/onnx_graft.py FOLDER

FOLDER holds onnx/mnist-7.onnx and images/mnist.npz.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

from fidex_core import Explainer


def logits(path, images):
    """From onnxruntime alone, an image at a time."""
    session = onnxruntime.InferenceSession(path)
    name = session.get_inputs()[0].name
    batches = images[:, None, None].astype(np.float32)
    return np.concatenate([session.run(None, {name: batch})[0] for batch in batches])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    model, data = folder / "onnx" / "mnist-7.onnx", np.load(folder / "images" / "mnist.npz")
    X, X_test = data["x_train"], data["x_test"]

    explainer = Explainer(model, X, data["y_train"])
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "grafted.onnx"
        explainer.predictor.save_grafted(path)
        before, after = logits(model, X_test), logits(path, X_test)
    kept = (before.argmax(axis=1) == after.argmax(axis=1)).sum()
    print(f"The grafted model agrees on {kept:,} of {len(X_test):,} test images.")
    print(f"The largest change in a logit is {np.abs(before - after).max():g}.")
    print(explainer.evaluate(explainer.extract(), X_test, data["y_test"]))


if __name__ == "__main__":
    main()
