"""Explain a booster whose table was scaled and encoded by hand, in the columns that people know.

    python examples/prepared.py --data FOLDER

It needs the extra `xgboost`. The table is Adult, by B. Becker and R. Kohavi. Without --data it is
fetched.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from _tables import load_table
from xgboost import XGBClassifier

from fidex import Explainer, Prepared


def notebook(table: pd.DataFrame, y: pd.Series) -> tuple[XGBClassifier, pd.DataFrame]:
    """Somebody else's code, which knows nothing of fidex."""
    df = table.copy()
    df["occupation"] = df["occupation"].fillna(df["occupation"].mode()[0])
    df["capital_gain"] = np.log1p(df["capital_gain"])
    numbers = df.select_dtypes("number").columns
    df[numbers] = (df[numbers] - df[numbers].mean()) / df[numbers].std()
    df["sex"] = df["sex"].astype("category").cat.codes
    df = pd.get_dummies(df, drop_first=True)
    return XGBClassifier(n_estimators=50, max_depth=4).fit(df, y == ">50K"), df


def made_up() -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(0)
    jobs, sexes = rng.choice(["Sales", "Tech", None], 300), rng.choice(["Female", "Male"], 300)
    X = pd.DataFrame({"capital_gain": rng.integers(9000, size=300), "occupation": jobs})
    return X.assign(sex=sexes), (X["capital_gain"] > 7000).map({True: ">50K", False: "<=50K"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, help="a folder that holds tabular/")
    parser.add_argument("--quick", action="store_true", help="use a few made-up rows")
    args = parser.parse_args()

    X, y = made_up() if args.quick else load_table("adult", args.data)
    model, prepared = notebook(X, y)
    explainer = Explainer(Prepared(model, prepared), X, class_names=["<=50K", ">50K"])
    print(explainer.summarize(4, **{"made_up_rows": 300} if args.quick else {}), end="\n\n")

    new = X.iloc[[0]].assign(capital_gain=1234)
    print(explainer.reasons(new)[["condition", "effect", "label"]], end="\n\n")
    print(explainer.contrast(new))


if __name__ == "__main__":
    main()
