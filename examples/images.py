"""The image experiments of "Fidex and FidexGlo": train a CNN, export it, and extract its rules.

    pip install ".[torch,onnx,plot]" huggingface_hub safetensors
    python examples/images.py mnist --representation regions
    python examples/images.py cracks --data FOLDER --network vgg16 --strategy paper

The network and its answers are kept under --out, so a run that was stopped resumes, and another
search of the same network costs only the search. docs/results/images.md has the results.
"""

import argparse
import hashlib
import pickle
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from _tables import fetch_mnist
from sklearn.datasets import load_digits

from fidex import Explainer, ONNXPredictor, RuleSet, plot_pixel_heatmaps, plot_rule_images
from fidex_core import Table, write_atomically


class Experiment(NamedTuple):
    file: str
    source: str
    class_names: list[str]
    dropout: float  # the paper's p and q


EXPERIMENTS = {
    "mnist": Experiment("mnist", "OpenML's mnist_784", list("0123456789"), 0.8),
    "fer": Experiment("fer2013", "FER-2013, by Carrier and Courville", ["other", "happy"], 0.9),
    "cracks": Experiment(
        "concrete_cracks_64", "doi:10.17632/5y9wdsg2zt.2", ["no crack", "crack"], 0.95
    ),
}
ARRAYS = "x_train", "y_train", "x_test", "y_test"
FER_HAPPY = 3


class Remembered(ONNXPredictor):
    """An ONNX file that is run once for each image. Its answers are kept in a file beside it."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.file = path.with_suffix(".answers")
        self.known = pickle.loads(self.file.read_bytes()) if self.file.exists() else {}

    def predict_and_score(self, rows: Table) -> tuple[np.ndarray, np.ndarray]:
        keys = fingerprints(rows.values)
        if new := [i for i, key in enumerate(keys) if key not in self.known]:
            _, scores = super().predict_and_score(rows.take(new))
            self.known.update(zip((keys[i] for i in new), scores.tolist(), strict=True))
            write_atomically(self.file, pickle.dumps(self.known))
        scores = np.array([self.known[key] for key in keys])
        return scores.argmax(axis=1), scores


def fingerprints(images: np.ndarray) -> list[bytes]:
    return [hashlib.sha1(image.astype(np.float32).tobytes()).digest() for image in images]


def load(name: str, folder: Path | None) -> list[np.ndarray]:
    """Training images and labels, then test images and labels. A set may be in several files."""
    experiment = EXPERIMENTS[name]
    if folder is None and name == "mnist":
        return fetch_mnist()
    paths = sorted(folder.glob(f"images/{experiment.file}*.npz")) if folder else []
    if not paths:
        raise SystemExit(
            f"Pass --data FOLDER, where FOLDER/images/{experiment.file}.npz holds x_train, y_train,"
            f" x_test and y_test, with gray uint8 images. The source is {experiment.source}."
        )
    X, y, X_test, y_test = (np.concatenate([np.load(p)[key] for p in paths]) for key in ARRAYS)
    if name == "fer":
        y, y_test = (y == FER_HAPPY).astype(int), (y_test == FER_HAPPY).astype(int)
    return [X, y, X_test, y_test]


def stand_in_digits() -> list[np.ndarray]:
    print("Quick run: scikit-learn's 8 × 8 digits, enlarged, stand in for MNIST.")
    digits = load_digits()
    X = (15 * digits.images).astype(np.uint8).repeat(2, axis=1).repeat(2, axis=2)
    return [X[:600], digits.target[:600], X[600:900], digits.target[600:900]]


def make_network(args: argparse.Namespace, X: np.ndarray, y: np.ndarray, path: Path) -> None:
    """Train the network, and write it to `path` as ONNX."""
    import torch
    from _networks import export, kept_outputs, small_cnn, train
    from _pretrained import BACKBONES, pretrained

    n_classes = len(EXPERIMENTS[args.experiment].class_names)
    (unfinished := path.parent / "training").mkdir(parents=True, exist_ok=True)
    checkpoint = unfinished / "checkpoint.pt"
    torch.manual_seed(0)
    if args.network == "small":
        network = train(small_cnn(X, n_classes), X, y, args.epochs, checkpoint=checkpoint)
    else:
        backbone = BACKBONES[args.network]
        network = pretrained(backbone, args.weights, X, n_classes, args.size, args.frozen)
        frozen, rest = network
        kept = kept_outputs(frozen, X, unfinished)
        train(rest, kept, y, args.epochs, backbone.peak_rate, checkpoint)
    export(network, X, path)
    shutil.rmtree(unfinished)


def draw(rules: RuleSet, X: np.ndarray, stem: Path, has_faces: bool) -> None:
    """Heat maps, and the widest rule of each class. Faces of real people are never drawn."""
    plot_pixel_heatmaps(rules).savefig(f"{stem}-pixels.png")
    if has_faces:
        return
    widest = {rule.label: rule for rule in sorted(rules, key=lambda rule: rule.support)}
    for label, rule in widest.items():
        plot_rule_images(rule, X).savefig(f"{stem}-rule-{label}.png")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("experiment", nargs="?", choices=list(EXPERIMENTS), default="mnist")
    add("--data", type=Path, help="the folder that holds images/; without it, MNIST is fetched")
    add("--out", type=Path, default=Path("images-out"), help="for networks, rules and pictures")
    add("--network", choices=["small", "vgg16", "resnet18"], default="small")
    add("--weights", type=Path, help="a .pth or .safetensors file, in place of the hub's weights")
    add("--size", type=int, choices=[32, 64, 128, 224], default=64, help="what a backbone sees")
    add("--frozen", type=int, choices=range(6), default=3, help="its blocks that do not learn")
    add("--epochs", type=int, help="by default 5 for the small CNN, and 2 for a backbone")
    add("--train-on", type=int, metavar="N", help="train on the first N training images only")
    add("--rules-on", type=int, metavar="N", help="find rules on the first N only")
    add("--strategy", choices=["compact", "paper"], default="compact")
    add("--representation", choices=["regions"], help="what rules speak of; by default, pixels")
    add("--max-rules", type=int, help="find a list of at most this many rules instead")
    add("--summary", type=int, metavar="N", help="also find a summary of at most N rules")
    add("--quick", action="store_true", help="a few seconds, on bundled digits")
    args = parser.parse_args()
    if args.weights is not None and args.network == "small":
        parser.error("--weights needs --network vgg16 or --network resnet18")
    if args.quick and args.experiment != "mnist":
        parser.error("--quick has only digits to offer")
    args.epochs = args.epochs or (5 if args.network == "small" else 2)
    return args


def main() -> None:
    args = arguments()
    experiment = EXPERIMENTS[args.experiment]
    X, y, X_test, y_test = stand_in_digits() if args.quick else load(args.experiment, args.data)
    name = "digits" if args.quick else args.experiment
    layout = "" if args.network == "small" else f"-{args.size}px-{args.frozen}frozen"
    folder = args.out / f"{name}-{args.network}{layout}-{len(X[: args.train_on])}x{args.epochs}"
    if not (path := folder / f"{args.network}.onnx").exists():
        make_network(args, X[: args.train_on], y[: args.train_on], path)

    is_new = ~np.isin(fingerprints(X_test), fingerprints(X))
    tests = {"All test images": slice(None)}
    if not is_new.all():
        tests["Those that copy no training image"] = is_new
    X, y = X[: args.rules_on], y[: args.rules_on]
    explainer = Explainer(
        Remembered(path),
        X,
        y,
        class_names=experiment.class_names,
        representation=args.representation,
    )
    dropout = experiment.dropout if args.strategy == "paper" and not args.representation else 0
    rules = explainer.extract(
        strategy=args.strategy,
        feature_dropout=dropout,
        hyperplane_dropout=dropout,
        max_rules=args.max_rules,
    )
    result = folder / f"{args.representation or 'pixels'}-{args.strategy}-{len(X)}"
    rules.save(f"{result}.json")
    print(rules.to_text(limit=3))
    for title, chosen in tests.items():
        report = explainer.evaluate(rules, X_test[chosen], y_test[chosen])
        print(f"\n{title}: paper_fidelity {report.paper_fidelity:.2%}, with a rule firing on")
        print(f"{report.coverage:.1%}. The network is right on {report.model_accuracy:.1%}.")
        print(report)
    if args.summary:
        summary = explainer.summarize(args.summary)
        print(summary, explainer.evaluate(summary, X_test, y_test), sep="\n\n")

    draw(rules[:2] if args.quick else rules, X, result, has_faces=args.experiment == "fer")
    print(f"The network, rules and pictures are in {folder}.")


if __name__ == "__main__":
    main()
