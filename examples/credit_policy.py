"""Gate a scorecard and a calibrated booster with the policy in credit_policy.json.

    python examples/credit_policy.py --data FOLDER

The table is German credit, by H. Hofmann. Without --data it is fetched from OpenML.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from _tables import load_table
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, StandardScaler

from fidex import Explainer, Threshold

POLICY = Path(__file__).with_suffix(".json")


def made_up_applicants(count: int = 400) -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "checking_status": rng.choice(["<0", "0<=X<200", "no checking"], count),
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
    X = X[["checking_status", "personal_status", "duration", "credit_amount", "age"]]

    # The scorecard is built to the policy: one slope for duration, and no personal_status.
    points = make_column_transformer(
        (OneHotEncoder(), ["checking_status"]),
        (StandardScaler(), ["duration"]),
        (KBinsDiscretizer(3, strategy="uniform"), ["credit_amount", "age"]),
    )
    text = ["checking_status", "personal_status"]
    columns = make_column_transformer((OneHotEncoder(), text), remainder="passthrough")
    booster = CalibratedClassifierCV(GradientBoostingClassifier(random_state=0), cv=3)
    models = {
        "scorecard": make_pipeline(points, LogisticRegression()),
        "calibrated booster": make_pipeline(columns, booster),
    }
    for name, model in models.items():
        explainer = Explainer(Threshold(model.fit(X, y), 0.6), X)
        proofs = explainer.prove(explainer.load_rules("policy", POLICY))
        print(f"{proofs}\nThe {name} {'passes' if proofs else 'fails'} the gate.\n")


if __name__ == "__main__":
    main()
