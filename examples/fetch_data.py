"""Fill the FOLDER that the examples and benchmarks take, and say where to get the rest.

    python examples/fetch_data.py FOLDER

Files that are already there are left as they are.
"""

import argparse
import io
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pandas as pd
from _tables import ELSEWHERE, OPENML, fetch_mnist, load_table
from sklearn.datasets import load_iris

from fidex_core import write_atomically

SMS = "https://archive.ics.uci.edu/static/public/228/sms+spam+collection.zip"
AS_CSV = "with the label in a last column `class`"
AS_ARRAYS = "as gray uint8 `x_train` and `x_test`, with labels `y_train` and `y_test`"
BY_HAND = {
    **{f"tabular/{name}.csv": f"{source}, {AS_CSV}" for name, source in ELSEWHERE.items()},
    "regression/california_housing.csv": "housing.csv of A. Géron's Hands-On Machine Learning, "
    "with `median_house_value` last",
    "images/concrete_cracks_64.npz": f"doi:10.17632/5y9wdsg2zt.2 at 64 × 64, {AS_ARRAYS}",
    "images/fer2013.npz": f"FER-2013, by Carrier and Courville, {AS_ARRAYS}",
    "onnx/mnist-7.onnx": "the ONNX Model Zoo",
}


def as_csv(X: pd.DataFrame, y: pd.Series) -> str:
    return X.assign(**{"class": y}).to_csv(index=False)


def table(name: str) -> str:
    return as_csv(*load_table(name))


def mnist() -> bytes:
    file, names = io.BytesIO(), ("x_train", "y_train", "x_test", "y_test")
    np.savez_compressed(file, **dict(zip(names, fetch_mnist(), strict=True)))
    return file.getvalue()


def messages() -> str:
    with urlopen(SMS, timeout=60) as answer, zipfile.ZipFile(io.BytesIO(answer.read())) as archive:
        lines = archive.read("SMSSpamCollection").decode().strip().split("\n")
    found = pd.DataFrame(
        [line.rstrip("\r").split("\t", 1) for line in lines], columns=["y", "text"]
    )
    return as_csv(found[["text"]], found["y"])


PUBLIC: dict[str, Callable[[], str | bytes]] = {
    **{f"tabular/{name}.csv": partial(table, name) for name in OPENML},
    "images/mnist.npz": mnist,
    "text/sms_spam.csv": messages,
}


def fetch(folder: Path, sources: dict[str, Callable[[], str | bytes]]) -> int:
    """Returns how many failed. One source that is down costs no other."""
    failures = 0
    for name in (name for name in sources if not any(folder.glob(f"{name}*"))):
        try:
            content = sources[name]()
        except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
            print(f"Could not fetch {name}: {error}")
            failures += 1
        else:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / name, content)
            print(f"Wrote {folder / name}")
    for name in (name for name in BY_HAND if not any(folder.glob(f"{name}*"))):
        print(f"Get {name} yourself: {BY_HAND[name]}")
    return failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", nargs="?", type=Path, default=Path("data"))
    parser.add_argument("--quick", action="store_true", help="only Iris, with no network")
    args = parser.parse_args()
    bundled = {"tabular/iris.csv": lambda: as_csv(*load_iris(return_X_y=True, as_frame=True))}
    raise SystemExit(fetch(args.folder, bundled if args.quick else PUBLIC) > 0)
