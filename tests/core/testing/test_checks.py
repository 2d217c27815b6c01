"""Sound plugins pass, and each check fails on a plugin that is broken in its way."""

import re
from dataclasses import replace

import numpy as np
import pytest

from fidex_core import (
    AdapterSpec,
    Condition,
    DataError,
    ExtractorSpec,
    Hyperplanes,
    ModelError,
    OptionError,
    PostprocessorSpec,
    Predictor,
    Rule,
    register,
)
from fidex_core.capabilities import TreeEnsemble
from fidex_core.testing import (
    AdapterCase,
    CheckFailed,
    ExtractorCase,
    PostprocessorCase,
    parametrize_with_checks,
    run_checks,
)
from tests.core.testing.toys import Adapter, Extractor, Postprocessor, Steps, steps_and_rows
from tests.user_code import own_registry


@pytest.fixture(autouse=True)
def _own_registry():
    with own_registry():
        yield


def but(sound, **changes):
    return type("Changed", (sound,), changes)


def adapter_case(target, make=steps_and_rows, takes=Steps, **fields):
    register(AdapterSpec("toy", target, model_classes=[takes]))
    return AdapterCase("toy", make, **fields)


def extractor_case(target):
    register(ExtractorSpec("toy", target))
    return ExtractorCase("toy")


def postprocessor_case(target):
    register(PostprocessorSpec("toy", target))
    return PostprocessorCase("toy", wraps=Extractor())


def failures(case):
    with pytest.raises(CheckFailed) as caught:
        run_checks(case)
    return dict(re.findall(r"^(check_\w+): (.*)", str(caught.value), re.MULTILINE))


def with_cuts(first, second=(0.2,), **fields):
    return but(Adapter, hyperplanes=lambda *_: Hyperplanes([first, second, []], **fields))


def with_rules(change):
    return but(Extractor, extract=lambda self, ref: change(Extractor.extract(self, ref), ref))


class Quietening(Adapter):
    def __init__(self, model):
        super().__init__(model)
        model.verbose = False


class HiddenCuts(Predictor):
    classes, __init__ = Adapter.classes, Adapter.__init__
    predict, hyperplanes = Adapter.predict, Adapter.hyperplanes


def batch_scores(self, rows):
    return Adapter.scores(self, rows) + np.array([1, -1]) * 1e-4 * len(rows) ** -0.5


def argmax_or_tie(self, rows):
    return np.where(self.scores(rows)[:, 1] >= 0.5, "yes", "no")


def scores_of_its_own(self, rows):
    return self.predict(rows), Adapter.scores(self, rows) ** 2


class Unreadable(Adapter, TreeEnsemble):
    def trees(self, rows):
        raise ModelError("These trees cannot be read.")


BROKEN_ADAPTERS = {
    "trees that cannot be read": (Unreadable, "check_trees_give_the_answers", "missing_left"),
    "a cut one float low": (
        with_cuts([-0.3, np.nextafter(0.1, 0), 0.7]),
        "check_cuts_are_exact",
        "'x0'.* just above 0.1, but the nearest cut is 0.09999999999999999",
    ),
    "a cut one float high": (
        with_cuts([-0.3, 0.1, 0.7], [np.nextafter(0.2, 1)]),
        "check_cuts_are_exact",
        "'x1'.* just above 0.2, but the nearest cut is 0.20000000000000004",
    ),
    "a cut left out that only scores show": (
        with_cuts([0.1, 0.7]),
        "check_cuts_are_exact",
        "just above -0.3",
    ),
    "no cuts on a feature": (with_cuts([-0.3, 0.1, 0.7], []), "check_cuts_are_exact", "no cut"),
    "cuts that are not offered": (HiddenCuts, "check_cuts_are_exact", "HyperplaneSource"),
    "a read feature ignored": (
        with_cuts([-0.3, 0.1, 0.7], ignored=[1]),
        "check_ignored_features_are_unread",
        "'x1'",
    ),
    "labels from scores": (
        but(Adapter, predict=argmax_or_tie),
        "check_labels_are_the_models",
        "says 'yes' for 'no'",
    ),
    "one label": (
        but(Adapter, predict=lambda self, rows: ["no"] * len(rows)),
        "check_labels_are_the_models",
        "one label",
    ),
    "swapped scores": (
        but(Adapter, scores=lambda self, rows: Adapter.scores(self, rows)[:, ::-1]),
        "check_scores_are_probabilities",
        "order of classes",
    ),
    "log scores": (
        but(Adapter, scores=lambda self, rows: np.log(Adapter.scores(self, rows))),
        "check_scores_are_probabilities",
        "Return probabilities",
    ),
    "two kinds of scores": (
        but(Adapter, predict_and_score=scores_of_its_own),
        "check_scores_are_probabilities",
        "predict_and_score",
    ),
    "batch statistics": (
        but(Adapter, scores=batch_scores),
        "check_rows_are_independent",
        "its batch",
    ),
    "a changed model": (Quietening, "check_model_and_data_are_unchanged", "'model.verbose'"),
}


def miscounted(rules, reference):
    return replace(rules, rules=[*rules[:-1], replace(rules[-1], support=rules[-1].support + 1)])


def fidelity_as_accuracy(rules, reference):
    return replace(rules, rules=[replace(rule, accuracy=rule.fidelity) for rule in rules])


def needs_whole_numbers(rules, reference):
    int(reference.rows.values.sum())
    return rules


def leaves_a_mark(rules, reference):
    reference.predictor.explained = True
    return rules


def out_of_range(rules, reference):
    return reference.ruleset([Rule([Condition(rules.schema.names[0], low=99)], rules.default)])


def shifted_by_one(self, reference, rows):
    return Extractor.explain(self, reference, rows.take(np.roll(np.arange(len(rows)), 1)))


def seeded_with(seed):
    return but(Extractor, generator=lambda self, *place: np.random.default_rng(seed(*place)))


BROKEN_EXTRACTORS = {
    "rules that cover nothing": (with_rules(out_of_range), "check_gives_rules", "covers"),
    "a miscounted rule": (with_rules(miscounted), "check_figures_survive_a_recount", "support"),
    "a wrong share": (
        with_rules(fidelity_as_accuracy),
        "check_figures_survive_a_recount",
        "accuracy",
    ),
    "an unseeded search": (
        seeded_with(lambda *_: None),
        "check_one_seed_gives_one_result",
        "reference.random_state",
    ),
    "a seed a thread": (
        seeded_with(lambda reference, i, row: [reference.n_jobs, *row.view(np.uint64)]),
        "check_one_seed_gives_one_result",
        "n_jobs=2",
    ),
    "a seed from the position": (
        seeded_with(lambda reference, i, row: i),
        "check_local_rules_fit_their_rows",
        "came before",
    ),
    "another row's rule": (
        but(Extractor, explain=shifted_by_one),
        "check_local_rules_fit_their_rows",
        "must cover its row",
    ),
    "an undeclared need": (but(Extractor, needs=()), "check_needs_are_declared", "has no cuts"),
    "an object in the settings": (
        with_rules(lambda rules, _: replace(rules, settings={"how": object()})),
        "check_rules_survive_saving",
        "JSON values",
    ),
    "a crash on missing values": (
        with_rules(needs_whole_numbers),
        "check_awkward_rows_work_or_are_refused",
        "missing values",
    ),
    "a changed model": (
        with_rules(leaves_a_mark),
        "check_model_and_data_are_unchanged",
        "'model.explained'",
    ),
}

BROKEN_POSTPROCESSORS = {
    "dropped needs": (
        but(Postprocessor, needs=()),
        "check_wrapped_needs_are_passed_on",
        "HyperplaneSource",
    ),
    "an extractor of its own": (
        lambda extractor: Postprocessor(Extractor()),
        "check_wrapped_extractor_is_run",
        "never ran",
    ),
}

BROKEN = {
    f"{make_case.__name__}: {fault}": (make_case, *rest)
    for make_case, faults in [
        (adapter_case, BROKEN_ADAPTERS),
        (extractor_case, BROKEN_EXTRACTORS),
        (postprocessor_case, BROKEN_POSTPROCESSORS),
    ]
    for fault, rest in faults.items()
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_plugin_fails_its_check(fault):
    make_case, target, check, words = BROKEN[fault]
    assert re.search(words, failures(make_case(target))[check])


def test_sound_plugins_pass_and_every_check_has_been_seen_to_fail():
    passed = {
        *run_checks(adapter_case(Adapter)),
        *run_checks(extractor_case(Extractor)),
        *run_checks(postprocessor_case(Postprocessor)),
    }
    assert passed == {"check_adapter_is_chosen", *(check for _, _, check, _ in BROKEN.values())}


def test_an_adapter_that_names_the_wrong_class_is_not_chosen():
    found = failures(adapter_case(Adapter, takes="toys.Step"))
    assert list(found) == ["check_adapter_is_chosen"]
    assert "tests.core.testing.toys.Steps" in found["check_adapter_is_chosen"]


def test_a_model_with_no_predict_method_needs_the_keyword():
    case = adapter_case(Adapter, lambda: (object(), None))
    assert "predict=lambda" in failures(case)["check_labels_are_the_models"]


def test_a_list_is_not_a_rule_set():
    case = extractor_case(with_rules(lambda rules, _: list(rules)))
    assert "Return reference.ruleset" in failures(case)["check_gives_rules"]


def test_a_threshold_is_not_the_cut_of_a_model_that_rounds_to_float32():
    class Rounding(Steps):
        def predict_proba(self, X):
            return super().predict_proba(X.astype(np.float32))

    case = adapter_case(Adapter, lambda: (Rounding(), steps_and_rows()[1]))
    assert list(failures(case)) == ["check_cuts_are_exact"]


def test_what_the_contract_allows_passes():
    def drifting(self, rows):
        return Adapter.scores(self, rows) + np.tanh(rows.values[:, :1]) * [-0.05, 0.05]

    def refuses_gaps(rules, reference):
        if np.isnan(reference.rows.values).any():
            raise DataError("Missing values are not supported.")
        return rules

    assert run_checks(adapter_case(but(Adapter, scores=drifting)))
    assert run_checks(adapter_case(with_cuts([0.0], own=False)))
    assert run_checks(extractor_case(with_rules(refuses_gaps)))


def test_pytest_gets_a_named_test_for_each_check_and_builds_no_model():
    case = adapter_case(Quietening, make=None, id="quiet")
    case.xfail = {"check_model_and_data_are_unchanged": "it must be quiet"}
    tests = {test.id: test.marks for test in parametrize_with_checks([case]).args[1]}
    assert not tests["toy-quiet-check_cuts_are_exact"]
    (mark,) = tests["toy-quiet-check_model_and_data_are_unchanged"]
    assert mark.kwargs == {"reason": "it must be quiet", "strict": True}


def test_an_expected_failure_is_left_out_and_must_name_a_check():
    excused = "check_model_and_data_are_unchanged"
    assert excused not in run_checks(adapter_case(Quietening, xfail={excused: "it must be quiet"}))
    with pytest.raises(OptionError, match="check_cuts_are_exact"):
        adapter_case(Adapter, xfail={"check_cuts": "misspelt"})
