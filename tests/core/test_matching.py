"""Class names go by name, and labels by index."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from fidex import DataError, Explainer, OptionError, cross_validate
from fidex_core import in_class_order

X = pd.DataFrame({"size": np.random.default_rng(0).permutation(60)})
Y = pd.Series(np.where(X["size"] < 20, "small", "large"))
TREE = DecisionTreeClassifier().fit(X, Y)
ENCODED = sorted(map(str, range(11)))


@pytest.mark.parametrize(
    ("classes", "names", "expected"),
    [
        (["bad", "good"], ["Good", "Bad"], ["Bad", "Good"]),
        ([False, True], ["True", "False"], ["False", "True"]),
        ([0, 1], ["1.0", "0.0"], ["0.0", "1.0"]),
        (["A", "a"], ["a", "A"], ["A", "a"]),
        ([0, 1], ["1", "2"], ["1", "2"]),
        ([0, 1], ["True", "False"], ["True", "False"]),
        (range(11), ENCODED, ENCODED),
    ],
)
def test_names_that_spell_the_classes_go_to_those(classes, names, expected):
    assert in_class_order("names", names, classes) == expected


def test_no_class_gets_the_name_of_another():
    assert Explainer(TREE, X, class_names=["small", "large"]).reference.basis.class_names == (
        "large",
        "small",
    )
    with pytest.raises(OptionError, match="class 'large' by the name of another"):
        Explainer(TREE, X, class_names=["small", "big"])


def test_labels_and_groups_follow_the_index():
    rows = X.sort_values("size")
    explainer = Explainer(TREE, rows, Y)
    rules = explainer.extract()
    for given in (), (None, Y.to_frame()), (X, Y[::-1]):
        assert explainer.evaluate(rules, *given).model_accuracy == 1
    groups = explainer.audit(rules, groups=Y).groups
    assert groups.loc["small", "model: small"] == 1
    assert cross_validate(TREE, rows, Y, cv=3).mean["model_accuracy"] > 0.9


def test_positions_decide_only_where_an_index_was_reset():
    rows, y = X[10:40], Y[10:40]
    for given in (rows.reset_index(drop=True), y), (rows, y.reset_index(drop=True)):
        reference = Explainer(TREE, *given).reference
        assert (reference.truth == reference.labels).all()
    with pytest.raises(DataError, match="y has another index"):
        Explainer(TREE, rows, Y[20:50])
