"""The time and the bound of a robust rule for each photograph, with a pretrained ResNet-18.

    python tests/benchmarks/photographs.py [PHOTOGRAPH ...] [--images 120]

The reference images are random crops of these photographs, or of scikit-learn's two.
It needs what examples/photographs.py needs.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import sklearn.datasets
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
from photographs import explainer_of

BUNDLED = sorted((Path(sklearn.datasets.__file__).parent / "images").glob("*.jpg"))


def write_crops(paths, count, folder):
    rng = np.random.default_rng(0)
    photographs = [Image.open(path).convert("RGB") for path in paths]
    for i in range(count):
        photograph = photographs[i % len(photographs)]
        side = int(min(photograph.size) * rng.uniform(0.25, 0.9))
        left, top = (int(rng.integers(length - side)) for length in photograph.size)
        photograph.crop((left, top, left + side, top + side)).save(folder / f"{i:04}.jpg")


def measure(folder, paths):
    start = time.perf_counter()
    explainer = explainer_of(folder)
    print(f"Loading, reading and labelling took {time.perf_counter() - start:.0f} s")
    for path in paths:
        start = time.perf_counter()
        rule = explainer.explain(path, "robust")
        seconds, calls = time.perf_counter() - start, rule.details["model_calls"]
        print(f"{path.name}: {seconds:.1f} s, {calls} images asked about\n{rule}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", nargs="*", type=Path, default=BUNDLED)
    parser.add_argument("--images", type=int, default=120)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as crops:
        write_crops(args.photographs, args.images, Path(crops))
        measure(Path(crops), args.photographs)
