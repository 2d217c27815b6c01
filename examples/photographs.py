"""Why a pretrained ResNet-18 gives a photograph its class, in terms of regions.

    pip install ".[torch,plot]" huggingface_hub safetensors
    python examples/photographs.py FOLDER PHOTOGRAPH

FOLDER holds other photographs, a hundred or more. The network is fetched from Hugging Face.
"""

import argparse
import json
from pathlib import Path

from _pretrained import imagenet_resnet18
from huggingface_hub import hf_hub_download

from fidex import Explainer, plot_rule_images

IMAGENET = {
    "scale": 1 / 255,
    "mean": (0.485, 0.456, 0.406),
    "deviation": (0.229, 0.224, 0.225),
    "input_shape": (3, 224, 224),
}


def network():
    return imagenet_resnet18(Path(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))


def class_names() -> list[str]:
    """With their numbers, as ImageNet has two classes called crane."""
    config = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_text())
    return [f"{config['id2label'][str(k)].split(',')[0]} ({k})" for k in range(1000)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("photograph", type=Path)
    parser.add_argument("--out", type=Path, default=Path("rule.png"))
    args = parser.parse_args()

    explainer = Explainer(
        network(),
        args.folder,
        class_names=class_names(),
        adapter_options=IMAGENET,
        representation="regions",
    )
    rule = explainer.explain(args.photograph, "robust")
    print(rule)
    plot_rule_images(rule).savefig(args.out)
