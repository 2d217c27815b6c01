import pytest

from fidex_core import Explainer
from fidex_plugins.models.binned import BinnedMLPClassifier
from tests.plugins.oas.networks import IRIS_CUTS, IRIS_X, IRIS_Y


@pytest.fixture(scope="session")
def iris_model():
    return BinnedMLPClassifier(cuts=IRIS_CUTS).fit(IRIS_X, IRIS_Y)


@pytest.fixture
def iris(iris_model):
    return Explainer(iris_model, IRIS_X, IRIS_Y)
