import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.datasets import load_wine
from sklearn.tree import DecisionTreeClassifier

from fidex_core import Explainer, OptionError
from fidex_core.plots import plot_fidelity


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True)
    model = DecisionTreeClassifier(random_state=0).fit(X[::2], y[::2])
    return model, Explainer(model, X[::2], n_jobs=1), X[1::2]


def test_each_point_is_the_held_out_fidelity_of_the_rules_found(wine):
    model, explainer, X_test = wine
    figure = Figure()
    options = {"exclude_features": ["x12"]}
    drawn = plot_fidelity(explainer, X_test, sizes=[500, 1, 2], ax=figure.subplots(), **options)
    assert drawn is figure
    found = [explainer.extract(max_rules=size, **options) for size in (1, 2, 500)]
    said = model.predict(X_test)
    held_out, _, baseline = figure.axes[0].lines
    expected = [[len(rules), (rules.predict(X_test) == said).mean()] for rules in found]
    assert held_out.get_xydata().tolist() == expected
    assert held_out.get_label() == "89 held-out rows"
    assert baseline.get_ydata()[0] == np.bincount(said).max() / len(said)


def test_reference_rows_are_not_called_held_out(wine, tmp_path):
    explainer = wine[1]
    figure = plot_fidelity(explainer, explainer.reference.rows.native(), sizes=[2])
    figure.savefig(tmp_path / "fidelity.png")
    pyplot.close(figure)
    labels = [line.get_label() for line in figure.axes[0].lines]
    assert labels == ["89 reference rows", "always the commonest class"]


@pytest.mark.parametrize("options", [{"sizes": []}, {"sizes": 5}, {"sizes": [0]}, {"max_rules": 5}])
def test_bad_sizes_are_refused(wine, options):
    with pytest.raises(OptionError, match="sizes"):
        plot_fidelity(*wine[1:], **options)
