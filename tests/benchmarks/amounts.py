"""A regressor's summary beside a regression tree and imodels' RuleFit, at equal conditions.

    python tests/benchmarks/amounts.py DATA_FOLDER [--tables houses ages loans]

It needs `pip install imodels`.
"""

import argparse
import warnings
from pathlib import Path

import pandas as pd
from _search_cases import load_table, print_head, print_row
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from fidex import Explainer

TARGETS = {"ages": ("adult", "age"), "loans": ("german_credit", "credit_amount")}
# RuleFit takes a number of rules. Its conditions are then the limit of the others.
SIZES = 4, 8, 16


def table(name, folder):
    if name == "houses":
        X = pd.read_csv(min(folder.glob("regression/california_housing.csv*")))
        y = X.pop("median_house_value")
    else:
        X = load_table(TARGETS[name][0], folder)[0][:20_000]
        y = X.pop(TARGETS[name][1])
    return X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category")), y


def rule_fit(size, rows, said):
    from imodels import RuleFitRegressor

    peer = RuleFitRegressor(max_rules=size, include_linear=False, cv=False, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        peer.fit(rows, said)
    return peer, sum(len({term[0] for term in rule.terms}) for rule in peer.rules_)


def compare(name, folder):
    X, X_test, y, _ = train_test_split(*table(name, folder), random_state=0)
    model = XGBRegressor(learning_rate=0.1, enable_categorical=True).fit(X, y)
    explainer, said, wanted = Explainer(model, X), model.predict(X), model.predict(X_test)
    # The peers take only numbers, and no gaps.
    medians = X.median(numeric_only=True)
    rows, test = (pd.get_dummies(part.fillna(medians)).to_numpy(float) for part in (X, X_test))
    for size in SIZES:
        peer, conditions = rule_fit(size, rows, said)
        tree = DecisionTreeRegressor(max_leaf_nodes=conditions + 1, random_state=0).fit(rows, said)
        ours = explainer.summarize(max_conditions=conditions)
        guesses = ours.predict(X_test), tree.predict(test), peer.predict(test)
        print_row(name, conditions, *(f"{r2_score(wanted, guess):.3f}" for guess in guesses))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", default=["houses", *TARGETS])
    args = parser.parse_args()
    print_head("Table", "Conditions", "fidex", "Tree", "RuleFit")
    for name in args.tables:
        compare(name, args.folder)
