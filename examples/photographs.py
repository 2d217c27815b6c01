"""Why a pretrained ResNet-18 gives a photograph its class.

    pip install ".[torch,plot]" timm
    python examples/photographs.py FOLDER PHOTOGRAPH

FOLDER holds other photographs, a hundred or more. The network is fetched from Hugging Face.
"""

import argparse
from pathlib import Path

import timm

from fidex import Explainer, plot_rule_images


def explainer_of(folder: Path, name: str = "resnet18.a1_in1k") -> Explainer:
    """Classes get their numbers too, as ImageNet has two that are called crane."""
    described = enumerate(timm.data.ImageNetInfo().label_descriptions())
    names = [f"{text.split(',')[0]} ({number})" for number, text in described]
    network = timm.create_model(name, pretrained=True)
    return Explainer(network, folder, class_names=names, representation="regions")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("photograph", type=Path)
    parser.add_argument("--out", type=Path, default=Path("rule.png"))
    args = parser.parse_args()

    rule = explainer_of(args.folder).explain(args.photograph, "robust")
    print(rule)
    plot_rule_images(rule).savefig(args.out)
