"""Choosing an adapter, and building extractors by name."""

from itertools import permutations

import pytest

from fidex_core import (
    AdapterSpec,
    Explainer,
    ExtractorSpec,
    MissingExtraError,
    ModelError,
    OptionError,
    PluginError,
    PostprocessorSpec,
    Predictor,
    RuleExtractor,
    adapt,
    register,
)
from fidex_core.model.extractors import build_extractor
from tests.user_code import own_registry

Base = type("Base", (), {"__module__": "library._private.base"})
Derived = type("Derived", (Base,), {"__module__": "library.derived"})


class Tagged(Predictor):
    classes = (0, 1)

    def __init__(self, tag, model, depth):
        self.tag, self.model, self.depth = tag, model, depth

    def predict(self, rows):
        return [0] * len(rows)


class Needy(RuleExtractor):
    def __init__(self, needs=(), size=1):
        self._needs, self.size = needs, size

    @property
    def needs(self):
        return self._needs

    def extract(self, reference):
        raise AssertionError("Needs are compared before any work.")


def adapter(name, *classes, **fields):
    def target(model, depth=0):
        return Tagged(name, model, depth)

    return AdapterSpec(name, target, model_classes=classes, **fields)


@pytest.fixture(autouse=True)
def entries():
    with own_registry() as found:
        found.entries.clear()
        yield found.entries


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "Model.Net.GZ"
    path.touch()
    return path


def test_the_most_specific_class_wins_then_priority_whatever_the_order(entries):
    specs = [
        adapter("base", Base, priority=99),
        adapter("derived", Derived),
        adapter("keener", Derived, priority=1),
    ]
    for order in permutations(specs):
        entries.clear()
        register(*order)
        assert (adapt(Base()).tag, adapt(Derived()).tag) == ("base", "keener")


def test_a_tie_names_both_and_a_name_settles_it():
    register(adapter("one", Base), adapter("other", Base))
    with pytest.raises(PluginError, match=r"'one' from register\(\) and 'other'"):
        adapt(Derived())
    assert adapt(Derived(), "other").tag == "other"


def test_a_class_is_known_by_any_parent_package_but_not_by_a_namesake():
    register(adapter("namesake", "lib.Base", "other.Base"))
    with pytest.raises(ModelError, match="No adapter takes a Base"):
        adapt(Base())
    register(adapter("public", "library.Base", "library._private.Base"))
    assert adapt(Base()).tag == "public"


def test_a_winner_that_cannot_work_is_not_passed_over():
    register(adapter("anything", object), adapter("mine", Base, requires=["absent"]))
    with pytest.raises(MissingExtraError, match='pip install "absent"'):
        adapt(Base())
    register(AdapterSpec("mine", lambda model: model.trees, model_classes=[Base]))
    with pytest.raises(ModelError, match=r"mine adapter could not read this Base.*trees"):
        adapt(Base())
    register(AdapterSpec("mine", lambda model: None, model_classes=[Base]))
    with pytest.raises(PluginError, match="Expected a Predictor"):
        adapt(Base())


def test_a_predictor_is_taken_as_it_is():
    predictor = Tagged("own", None, 0)
    assert adapt(predictor) is predictor
    with pytest.raises(OptionError, match="'depth'"):
        adapt(predictor, options={"depth": 1})


def test_the_longest_ending_wins_in_any_case_unless_an_adapter_is_named(file):
    register(adapter("short", suffixes=[".gz"], priority=9), adapter("long", suffixes=[".net.gz"]))
    assert (adapt(str(file)).tag, adapt(str(file)).model) == ("long", file)
    assert adapt(file, "short").tag == "short"


def test_a_loader_hands_its_model_and_the_other_options_on(file):
    loader = AdapterSpec("loader", lambda path, kind: kind(), suffixes=[".gz"])
    register(loader, adapter("base", Base), adapter("derived", Derived))
    predictor = adapt(file, options={"kind": Derived, "depth": 3})
    assert (predictor.tag, predictor.depth) == ("derived", 3)
    assert adapt(file, "base", {"kind": Derived}).tag == "base"


def test_an_absent_or_unknown_file_is_explained(file):
    register(adapter("mine", suffixes=[".mine"]))
    with pytest.raises(ModelError, match="no model file"):
        adapt(file.with_suffix(".mine"))
    with pytest.raises(ModelError, match=r"ends in \.mine"):
        adapt(file)


def test_unknown_names_and_options_list_the_known_ones():
    register(adapter("mine", Base), ExtractorSpec("needy", Needy), PostprocessorSpec("wrap", Needy))
    with pytest.raises(PluginError, match=r"no adapter 'mien'.*'mine'"):
        adapt(Base(), "mien")
    with pytest.raises(OptionError, match=r"no option 'deep'.*'depth'"):
        adapt(Base(), options={"deep": 1})
    with pytest.raises(OptionError, match=r"no option 'needs'\. It takes 'size'"):
        build_extractor(Needy(), {}, {"wrap": {"needs": ()}})
    with pytest.raises(PluginError, match="'wrap' is one of the postprocessors"):
        build_extractor("wrap", {})
    assert build_extractor("needy", {"size": 5}).size == 5


def test_what_is_not_an_extractor_is_refused():
    register(ExtractorSpec("plain", lambda: 1), ExtractorSpec("choosy", lambda size: Needy()))
    with pytest.raises(PluginError, match="not a RuleExtractor"):
        build_extractor("plain", {})
    with pytest.raises(OptionError, match=r"missing .*'size'"):
        build_extractor("choosy", {})
    with pytest.raises(OptionError, match=r"Call it: Needy\(\)"):
        build_extractor(Needy, {})
    with pytest.raises(OptionError, match=r"to Needy\(\.\.\.\) itself"):
        build_extractor(Needy(), {"size": 2})


def test_a_mismatch_names_the_need_and_the_extractors_that_fit():
    gradients = type("Gradients", (), {"description": "gradients"})
    register(
        ExtractorSpec("modest", Needy),
        ExtractorSpec("broken", lambda: 1 / 0),
        ExtractorSpec("needy", lambda: Needy([gradients])),
    )
    with pytest.raises(ModelError, match=r"needs gradients, which Tagged .* explain it: modest\.$"):
        Explainer(Tagged("own", None, 0), [[0.0]]).extract("needy")


def test_a_misspelt_option_of_a_file_adapter_gets_the_right_ones(tmp_path):
    def load(path, depth=1):
        return Tagged("file", path, depth)

    register(AdapterSpec("tagged-file", load, suffixes=[".tagged"]))
    (tmp_path / "model.tagged").touch()
    with pytest.raises(OptionError, match=r"no option 'dept'\. It takes 'depth'"):
        adapt(tmp_path / "model.tagged", options={"dept": 2})
