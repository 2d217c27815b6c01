"""Ask models other questions than their own: a threshold, and bands of a price.

    python examples/questions.py --data FOLDER

It needs the extra `catboost`. The tables are Adult, by B. Becker and R. Kohavi, and California
housing, by R. K. Pace and R. Barry. Without --data they are fetched.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from _tables import load_table
from catboost import CatBoostClassifier
from sklearn.datasets import fetch_california_housing
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split

from fidex import Bands, Explainer, Threshold


def houses(folder: Path | None) -> tuple[pd.DataFrame, pd.Series]:
    if folder is None:
        X, y = fetch_california_housing(return_X_y=True, as_frame=True)
        return X, y * 100_000
    table = pd.read_csv(min(folder.glob("regression/california_housing.csv*")))
    return table.iloc[:, :-1].astype({"ocean_proximity": "category"}), table.iloc[:, -1]


def made_up() -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.integers(20, 200, 300), "area": rng.choice(["a", "b"], 300)})
    return X.astype({"area": "category"}), X["size"] * 1500 + 90_000 * (X["area"] == "a")


def show(question: object, parts: list, max_rules: int) -> None:
    X, X_test, y, y_test = parts
    explainer = Explainer(question, X, y)
    summary = explainer.summarize(max_rules)
    report = explainer.evaluate(summary, X_test, y_test)
    print(f"{summary}\nHeld-out fidelity: {report.fidelity:.1%}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, help="a folder that holds tabular/ and regression/")
    parser.add_argument("--quick", action="store_true", help="use a few made-up rows")
    args = parser.parse_args()
    size = 2 if args.quick else 8

    X, y = made_up() if args.quick else load_table("adult", args.data)
    text = list(X.select_dtypes(exclude="number"))
    X = X.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, "unknown"))
    parts = train_test_split(X, y > 200_000 if args.quick else y, random_state=0)
    model = CatBoostClassifier(size * 25, cat_features=text, verbose=0, allow_writing_files=False)
    with tempfile.TemporaryDirectory() as folder:
        model.fit(parts[0], parts[2]).save_model(path := Path(folder, "income.cbm"))
        show(Threshold(path, 0.3), parts, size)

    parts = train_test_split(*(made_up() if args.quick else houses(args.data)), random_state=0)
    regressor = HistGradientBoostingRegressor(random_state=0).fit(parts[0], parts[2])
    show(Bands(regressor, 3), parts, size)


if __name__ == "__main__":
    main()
