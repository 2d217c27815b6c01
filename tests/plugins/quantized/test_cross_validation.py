import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GroupKFold, RepeatedStratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from fidex_core import DataError, Explainer, ModelError, OptionError, RuleExtractor
from fidex_plugins.cross_validation import cross_validate
from fidex_plugins.models.qsvm import QSVMClassifier

X, y = load_iris(return_X_y=True, as_frame=True)
X.index = y.index = X.index[::-1]


class NoRules(RuleExtractor):
    def extract(self, reference):
        return reference.ruleset([])


def test_each_fold_is_what_a_loop_by_hand_gives():
    result = cross_validate(QSVMClassifier(), X, y, cv=3, repeats=2, strategy="paper")
    splitter = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    accuracies = cross_val_score(QSVMClassifier(), X, y, cv=splitter)
    np.testing.assert_allclose(result.folds["model_accuracy"], accuracies)
    assert result.mean["model_accuracy"] == pytest.approx(accuracies.mean())
    assert result.deviation["model_accuracy"] == pytest.approx(accuracies.std(ddof=1))
    assert f"{accuracies.mean():.1%} ± {accuracies.std(ddof=1):.1%}" in str(result)

    train, test = next(splitter.split(X, y))
    explainer = Explainer(QSVMClassifier().fit(X.iloc[train], y.iloc[train]), X.iloc[train])
    report = explainer.evaluate(explainer.extract(strategy="paper"), X.iloc[test], y.iloc[test])
    assert result.folds.loc[0].to_dict() == {name: getattr(report, name) for name in result.folds}


def test_an_empty_rule_set_is_perfect_on_the_papers_fidelity_but_not_on_ours():
    mean = cross_validate(QSVMClassifier(), X, y, NoRules(), cv=2).mean
    assert (mean["paper_fidelity"], mean["explained"]) == (1, 0)
    assert mean["fidelity"] < 0.5


def test_a_training_function_gets_only_the_training_rows_of_a_splitter():
    seen = []

    def train(rows, labels):
        seen.append(set(rows.index % 3))
        return DecisionTreeClassifier().fit(rows, labels).predict

    cross_validate(train, X, y, NoRules(), cv=GroupKFold(3), groups=X.index % 3)
    assert sorted(map(sorted, seen)) == [[0, 1], [0, 2], [1, 2]]


def test_one_seed_gives_one_result_with_or_without_memory(tmp_path):
    tree = ExtraTreeClassifier()
    first, *others = (
        cross_validate(tree, X, y, cv=3, memory=memory).folds
        for memory in (None, tmp_path, tmp_path)
    )
    for other in others:
        pd.testing.assert_frame_equal(first, other)
    assert len(list(tmp_path.rglob("output.pkl"))) == 3
    assert not first.equals(cross_validate(tree, X, y, cv=3, random_state=1).folds)
    assert tree.random_state is None
    assert not hasattr(tree, "tree_")


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"cv": 1}, OptionError, "cv is 1"),
        ({"repeats": 0}, OptionError, "repeats is 0"),
        ({"cv": GroupKFold(), "repeats": 2}, OptionError, "repeats needs"),
        ({"groups": y}, OptionError, "groups needs"),
        ({"random_state": None}, OptionError, "random_state"),
        ({"model": max, "memory": "cache"}, OptionError, "estimators only"),
        ({"colour": 1}, OptionError, "no option 'colour'"),
        ({"cv": 200}, DataError, "Cannot split"),
        ({"y": y[:10]}, DataError, "inconsistent"),
        ({"model": "model.onnx"}, ModelError, "afresh"),
        ({"model": QSVMClassifier}, ModelError, "afresh"),
        ({"model": DecisionTreeClassifier(max_depth=-1)}, ModelError, "fold 0"),
    ],
)
def test_bad_input_is_named(changes, error, message):
    with pytest.raises(error, match=message):
        cross_validate(**{"model": QSVMClassifier(), "X": X, "y": y, **changes})
