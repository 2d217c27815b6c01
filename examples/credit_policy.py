"""Check two lending policies against a pipeline, and find ways out for a refused applicant.

    python examples/credit_policy.py --data FOLDER

The table is German credit, by H. Hofmann. Without --data it is fetched from OpenML.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from _tables import load_table
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fidex import Condition, Explainer, Rule

POLICIES = {
    "A small loan for a year is granted to anyone over 30 with no account or other plans": Rule(
        [
            Condition("checking_status", categories=["no checking"]),
            Condition("other_payment_plans", categories=["none"]),
            Condition("age", low=30),
            Condition("duration", high=12),
            Condition("credit_amount", 1000, 3000),
        ],
        "good",
    ),
    "A loan of over three years is refused to anyone who is overdrawn": Rule(
        [Condition("checking_status", categories=["<0"]), Condition("duration", low=36)], "bad"
    ),
}


def made_up_applicants(count: int = 400) -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "checking_status": rng.choice(["<0", "0<=X<200", "no checking"], count),
            "other_payment_plans": rng.choice(["none", "bank"], count),
            "personal_status": rng.choice(["single", "married"], count),
            "duration": rng.integers(4, 61, count),
            "credit_amount": rng.integers(250, 9000, count),
            "age": rng.integers(19, 75, count),
        }
    )
    risk = X.duration / 30 + X.credit_amount / 5000 + (X.checking_status == "<0")
    return X, (risk > 2.6).map({True: "bad", False: "good"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, help="a folder that holds tabular/german_credit.csv")
    parser.add_argument("--quick", action="store_true", help="use a few made-up applicants")
    args = parser.parse_args()

    if args.quick:
        print("Quick run: these applicants are made up.\n")
    X, y = made_up_applicants() if args.quick else load_table("german_credit", args.data)
    text = list(X.select_dtypes(exclude="number"))
    columns = make_column_transformer((OneHotEncoder(), text), remainder=StandardScaler())
    trees = GradientBoostingClassifier(n_estimators=60, max_depth=2, random_state=0)
    model = make_pipeline(columns, trees).fit(X, y)

    explainer = Explainer(model, X, y)
    for wording, rule in POLICIES.items():
        print(f"{wording}:\n{explainer.prove(rule)}\n")

    refused = X[model.predict(X) == "bad"].iloc[0]
    limits = {"duration": (6, refused["duration"]), "credit_amount": "decrease"}
    ways = explainer.contrast(refused, fixed=["age", "personal_status"], limits=limits, n=3)
    print(f"Applicant {refused.name} is refused.\n{ways}")


if __name__ == "__main__":
    main()
