"""The public data that the examples and benchmarks use, from a folder or from OpenML."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

# The OpenML name and version of each table that is there.
OPENML = {
    "adult": ("adult", 2),
    "breast_cancer_wisconsin": ("breast-w", 1),
    "german_credit": ("credit-g", 1),
    "ionosphere": ("ionosphere", 1),
    "iris": ("iris", 1),
    "letter": ("letter", 1),
    "skin_segmentation": ("skin-segmentation", 1),
    "spambase": ("spambase", 1),
    "titanic": ("titanic", 1),
}
RENAMED = "adult", "titanic"
ELSEWHERE = {
    "divorce": "the Divorce Predictors data set of the UCI Machine Learning Repository",
    "flights": "the flights table of the R package nycflights13",
}


def load_table(name: str, folder: str | Path | None = None) -> tuple[pd.DataFrame, pd.Series]:
    """The features and labels in FOLDER/tabular/NAME.csv or .csv.gz, whose last column is `class`.

    With no folder, the table is fetched from OpenML.
    """
    if folder is not None:
        paths = sorted(Path(folder, "tabular").glob(f"{name}.csv*"))
        if not paths:
            raise SystemExit(f"There is no {name}.csv in {Path(folder, 'tabular')}.")
        table = pd.read_csv(paths[0], keep_default_na=False, na_values=[""])
        return table.drop(columns="class"), table["class"]
    if name not in OPENML:
        raise SystemExit(
            f"Save {ELSEWHERE[name]} as FOLDER/tabular/{name}.csv, with the label in a last "
            "column called `class`, and pass that folder."
        )
    X, y = from_openml(*OPENML[name])
    X = X.rename(columns=lambda column: re.sub("[-.]", "_", column) if name in RENAMED else column)
    # Titanic's lifeboat and body numbers give the label away.
    return X.drop(columns=["boat", "body"], errors="ignore"), y.astype(str)


def from_openml(title: str, version: int) -> tuple[pd.DataFrame, pd.Series]:
    from sklearn.datasets import fetch_openml

    # With pandas 3.1, the default parser fails on categories that are numbers.
    return fetch_openml(title, version=version, return_X_y=True, as_frame=True, parser="liac-arff")


def fetch_mnist() -> list[np.ndarray]:
    """Training images and labels, then test images and labels."""
    frame, labels = from_openml("mnist_784", 1)
    X, y = frame.to_numpy(np.uint8).reshape(-1, 28, 28), labels.astype(int).to_numpy()
    return [X[:60_000], y[:60_000], X[60_000:], y[60_000:]]
