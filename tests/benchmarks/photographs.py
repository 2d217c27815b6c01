"""Time and memory for one photograph and a pretrained ResNet-18, as torch and as ONNX.

    python tests/benchmarks/photographs.py [PHOTOGRAPHS] [--images 2000]

The reference images are random crops of the photographs in a folder, or of scikit-learn's two.
It needs what examples/photographs.py needs.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import sklearn.datasets
from PIL import Image

from fidex_core import Explainer

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
BUNDLED = Path(sklearn.datasets.__file__).parent / "images"


def prepare(sources, count, work):
    import torch
    from photographs import network

    rng = np.random.default_rng(0)
    photographs = [Image.open(path).convert("RGB") for path in sources]
    (work / "crops").mkdir()
    for i in range(count):
        photograph = photographs[i % len(photographs)]
        side = int(min(photograph.size) * rng.uniform(0.25, 0.9))
        left, top = (int(rng.integers(length - side)) for length in photograph.size)
        photograph.crop((left, top, left + side, top + side)).save(work / "crops" / f"{i:04}.jpg")
    example = (torch.zeros(2, 3, 224, 224),)
    torch.onnx.export(
        network(), example, work / "resnet18.onnx", dynamic_shapes=({0: "n"},), verbose=False
    )


def measure(kind, work, sources):
    options = {"scale": 1 / 255, "mean": (0.485, 0.456, 0.406), "deviation": (0.229, 0.224, 0.225)}
    model = work / "resnet18.onnx"
    if kind == "torch":
        from photographs import IMAGENET, network

        model, options = network(), IMAGENET
    start = time.perf_counter()
    explainer = Explainer(model, work / "crops", adapter_options=options, representation="regions")
    print(f"{kind}: reading and labelling took {time.perf_counter() - start:.0f} s")
    for path in sources[:3]:
        start = time.perf_counter()
        rule = explainer.explain(path, "robust")
        print(f"{path.name}: {time.perf_counter() - start:.0f} s, {rule.details}\n{rule}")
    print(f"{kind}: peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=BUNDLED)
    parser.add_argument("--images", type=int, default=2000)
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    sources = sorted(p for p in args.folder.iterdir() if p.suffix.lower() in (".jpg", ".png"))
    if args.step is None:
        with tempfile.TemporaryDirectory() as work:  # a process each, for its own peak memory
            for step in "prepare", "torch", "onnx":
                subprocess.run([sys.executable, *sys.argv, "--step", step, work], check=True)
    elif args.step[0] == "prepare":
        prepare(sources, args.images, Path(args.step[1]))
    else:
        measure(args.step[0], Path(args.step[1]), sources)
