"""The image experiments of "Fidex and FidexGlo": train a CNN, extract its rules, picture them.

    python examples/images.py mnist --representation regions
    python examples/images.py cracks --data FOLDER --network vgg16 --weights vgg16.pth
    python examples/images.py fer --data FOLDER --network resnet18 --weights model.safetensors

A trained network is kept under --out and reused. docs/results/images.md has the results.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from _networks import load_or_train, small_cnn, train
from _pretrained import BACKBONES, load_weights, with_head
from _tables import fetch_mnist
from sklearn.datasets import load_digits

from fidex import Explainer, RuleSet, plot_pixel_heatmaps, plot_rule_images


class Experiment(NamedTuple):
    file: str
    source: str
    class_names: list[str]
    epochs: int


EXPERIMENTS = {
    "mnist": Experiment("mnist.npz", "OpenML's mnist_784", list("0123456789"), 5),
    "fer": Experiment("fer2013.npz", "FER-2013, by Carrier and Courville", ["other", "happy"], 3),
    "cracks": Experiment(
        "concrete_cracks_64.npz", "doi:10.17632/5y9wdsg2zt.2", ["no crack", "crack"], 2
    ),
}
FER_HAPPY = 3


def load(name: str, folder: Path | None) -> list[np.ndarray]:
    """Training images and labels, then test images and labels."""
    experiment = EXPERIMENTS[name]
    if folder is None and name == "mnist":
        return fetch_mnist()
    if folder is None or not (folder / "images" / experiment.file).is_file():
        raise SystemExit(
            f"Pass --data FOLDER, where FOLDER/images/{experiment.file} holds x_train, y_train, "
            f"x_test and y_test, with gray uint8 images. The source is {experiment.source}."
        )
    with np.load(folder / "images" / experiment.file) as arrays:
        X, y, X_test, y_test = (arrays[key] for key in ("x_train", "y_train", "x_test", "y_test"))
    if name == "fer":
        y, y_test = (y == FER_HAPPY).astype(int), (y_test == FER_HAPPY).astype(int)
    return [X, y, X_test, y_test]


def stand_in_digits() -> list[np.ndarray]:
    print("Quick run: scikit-learn's 8 × 8 digits, enlarged, stand in for MNIST.")
    digits = load_digits()
    X = (15 * digits.images).astype(np.uint8).repeat(2, axis=1).repeat(2, axis=2)
    return [X[:600], digits.target[:600], X[600:900], digits.target[600:900]]


def trained(args: argparse.Namespace, X: np.ndarray, y: np.ndarray, stem: str) -> torch.nn.Module:
    experiment = EXPERIMENTS[args.experiment]
    n_classes, epochs = len(experiment.class_names), args.epochs or experiment.epochs
    path = args.out / f"{stem}.pt"
    torch.manual_seed(0)
    if args.network == "small":
        network = small_cnn(X, n_classes)
        return load_or_train(network, path, lambda: train(network, X, y, epochs))
    build, rate = BACKBONES[args.network]
    backbone = build()
    network = with_head(backbone, X, n_classes)

    def fine_tune() -> None:
        if args.weights is None:
            raise SystemExit(f"Pass --weights: a state dict of {args.network} trained on ImageNet.")
        load_weights(backbone, args.weights)
        train(network, X, y, epochs, rate)

    return load_or_train(network, path, fine_tune)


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
    add("--network", choices=["small", *BACKBONES], default="small")
    add("--weights", type=Path, help="ImageNet weights to start from: .pth or .safetensors")
    add("--epochs", type=int)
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
    return args


def main() -> None:
    args = arguments()
    experiment = EXPERIMENTS[args.experiment]
    X, y, X_test, y_test = stand_in_digits() if args.quick else load(args.experiment, args.data)
    args.out.mkdir(parents=True, exist_ok=True)
    stem = f"{'digits' if args.quick else args.experiment}-{args.network}"
    network = trained(args, X, y, stem)

    explainer = Explainer(
        network, X, y, class_names=experiment.class_names, representation=args.representation
    )
    rules = explainer.extract(strategy=args.strategy, max_rules=args.max_rules)
    print(rules.to_text(limit=3), explainer.evaluate(rules, X_test, y_test), sep="\n\n")

    if args.summary:
        summary = explainer.summarize(args.summary)
        print(summary, explainer.evaluate(summary, X_test, y_test), sep="\n\n")

    result = args.out / f"{stem}-{args.representation or args.strategy}"
    rules.save(f"{result}.json")
    draw(rules[:2] if args.quick else rules, X, result, has_faces=args.experiment == "fer")
    print(f"Rules and pictures are in {args.out}.")


if __name__ == "__main__":
    main()
