import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fidex_core import Explainer

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": rng.integers(18, 70, 500),
        "job": rng.choice(["clerk", "nurse", "pilot"], 500),
        "income": np.where(rng.random(500) < 0.2, np.nan, rng.integers(20, 90, 500)),
    }
)
y = np.where((X["age"] > 41) & (X["job"] != "clerk") & X["income"].notna(), "grant", "refuse")

columns = make_column_transformer(
    (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), ["age", "income"]),
    (OneHotEncoder(handle_unknown="ignore"), ["job"]),
)
model = make_pipeline(columns, RandomForestClassifier(20, random_state=0)).fit(X, y)
print(Explainer(model, X).extract())


def policy(rows):
    return np.where((rows["age"] >= 30) & (rows["job"] == "pilot"), "call", "wait")


print(Explainer(policy, X).extract())

import skops.io

forest = RandomForestClassifier(5, random_state=0).fit(X[["age", "income"]], y)
skops.io.dump(forest, "forest.skops")
explainer = Explainer("forest.skops", X, adapter_options={"trust": ["sklearn.tree._tree.Tree"]})
