import numpy as np
import pytest

from fidex_core import OptionError
from fidex_plugins.extractors.fidex import Fidex
from fidex_plugins.extractors.fidexglo import FidexGlo
from tests.plugins.search.problems import numeric

OUT_OF_RANGE = {
    "strategy": ["fast", None],
    "min_covering": [0, 1.5, True, "2"],
    "max_iterations": [0, 10**5],
    "min_fidelity": [0, 1.01, 95, np.nan],
    "feature_dropout": [-0.1, 1],
    "hyperplane_dropout": [1, "0.5"],
    "include_features": [[0], 3],
    "exclude_features": [[None]],
    "augment": [-1, 0.5],
    "selection": ["best"],
    "passes": [0],
    "max_rules": [0, 2.5],
    "checkpoint": [3],
}


@pytest.mark.parametrize(("name", "value"), [(n, v) for n in OUT_OF_RANGE for v in OUT_OF_RANGE[n]])
def test_an_option_out_of_range_is_named(name, value):
    with pytest.raises(OptionError, match=f"^{name} is .* Expected "):
        FidexGlo(**{name: value})


def test_numpy_numbers_are_taken_and_the_settings_are_kept(tmp_path):
    rules = numeric(0)[0].extract(FidexGlo(min_covering=np.int64(3), min_fidelity=np.float32(0.5)))
    assert rules.settings["min_covering"] == 3 and rules.settings["random_state"] == 0
    rules.save(tmp_path / "rules.json")
    assert type(rules).load(tmp_path / "rules.json").settings == rules.settings


def test_fidex_as_a_global_extractor_gives_each_row_its_rule():
    explainer, X, _ = numeric(0)
    assert explainer.extract(Fidex()) == explainer.explain_rows(X, "fidex")
