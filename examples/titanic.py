"""Explain a pipeline on a table with text and gaps: the passengers of the Titanic.

    python examples/titanic.py --data FOLDER --out titanic-rules

The model sees imputed, scaled and one-hot columns; the rules speak of years, pounds and ports.
The table is `titanic3` by T. Cason and F. Harrell, Vanderbilt University. Without --data it is
fetched from OpenML.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from _tables import load_table
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fidex import Explainer

AMOUNTS = ["age", "fare", "sibsp", "parch"]
GROUPS = ["pclass", "sex", "embarked"]


def make_model(n_trees: int) -> Pipeline:
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), AMOUNTS),
        (OneHotEncoder(handle_unknown="ignore"), GROUPS),
    )
    forest = RandomForestClassifier(n_trees, min_samples_leaf=5, random_state=0)
    return make_pipeline(columns, forest)


def made_up_passengers(count: int = 400) -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "pclass": rng.integers(1, 4, count),
            "sex": rng.choice(["female", "male"], count),
            "age": np.where(rng.random(count) < 0.2, np.nan, rng.integers(1, 70, count)),
            "sibsp": rng.poisson(0.5, count),
            "parch": rng.poisson(0.4, count),
            "fare": rng.lognormal(3, 0.8, count).round(2),
            "embarked": rng.choice(["C", "Q", "S"], count),
        }
    )
    saved = ((X["sex"] == "female") & (X["pclass"] < 3)) | (X["age"] < 12)
    return X, saved.map({True: "survived", False: "died"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, help="a folder that holds tabular/titanic.csv")
    parser.add_argument("--out", type=Path, default=Path("titanic-rules"))
    parser.add_argument("--quick", action="store_true", help="use a few made-up passengers")
    args = parser.parse_args()

    if args.quick:
        print("Quick run: these passengers are made up.\n")
    X, y = made_up_passengers() if args.quick else load_table("titanic", args.data)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    model = make_model(10 if args.quick else 100).fit(X_train, y_train)

    explainer = Explainer(model, X_train, y_train)
    rules = explainer.extract()
    print(f"The five widest of {len(rules)} rules:\n{rules[:5]}\n")

    passenger = X_test.iloc[0]
    print(f"One held-out passenger: {passenger[GROUPS + AMOUNTS].to_dict()}")
    print(f"{explainer.explain(passenger)}\n")
    print(f"On the held-out passengers:\n{explainer.evaluate(rules, X_test, y_test)}\n")

    args.out.mkdir(parents=True, exist_ok=True)
    rules.save(args.out / "rules.json")
    print(f"Wrote {args.out / 'rules.json'}")


if __name__ == "__main__":
    main()
