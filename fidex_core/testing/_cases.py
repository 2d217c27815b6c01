"""A case is one plugin set up for checking. This turns cases into pytest tests, or runs them."""

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import joblib

from fidex_core._util.wording import listing
from fidex_core.discovery.extras import require
from fidex_core.errors import OptionError
from fidex_core.explainer import Explainer
from fidex_core.rules.ruleset import RuleSet

quiet = partial(Explainer, n_jobs=1, progress=False)


class CheckFailed(AssertionError):
    """A plugin broke its contract. The message names the check and says what to mend."""


@dataclass(eq=False)
class Case:
    """Each `check_` method asserts one promise.

    `id` tells cases of one plugin apart. `xfail` maps a check that must fail to the reason.
    """

    name: str
    _: KW_ONLY
    id: str = ""
    xfail: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        known = self._checks()
        if unknown := [name for name in self.xfail if name not in known]:
            raise OptionError(f"xfail has {listing(unknown)}. The checks are {listing(known, 30)}.")

    def _checks(self) -> list[str]:
        names = dict.fromkeys(name for kind in type(self).__mro__ for name in vars(kind))
        return [name for name in names if name.startswith("check_")]

    def _run(self, check: str) -> None:
        __tracebackhide__ = True
        if not __debug__:
            raise CheckFailed("Python's -O switches the checks off. Run them without it.")
        try:
            getattr(self, check)()
        except Exception as error:
            kind = "" if type(error) is AssertionError and error.args else type(error).__name__
            raise CheckFailed(": ".join(filter(None, [check, kind, str(error)]))) from error


@dataclass(eq=False)
class ModelCase(Case):
    """`make()` is called once, when a check first needs the model and its rows."""

    make: Callable[[], tuple[Any, Any]]
    _: KW_ONLY
    options: Mapping[str, Any] = field(default_factory=dict)

    def check_model_and_data_are_unchanged(self) -> None:
        self._use_plugin()
        before, after = self._before, _hashes(*self._example)
        changes = [name for name in before | after if before.get(name) != after.get(name)]
        assert not changes, (
            f"The plugin changed {listing(changes)}. Work on a copy, or put back what you set. "
            "Rules about a copy come from reference.with_predictor(copy) and name it as `stand_in`."
        )

    def _use_plugin(self) -> None:
        raise NotImplementedError

    def _make(self) -> tuple[Any, Any]:
        return self.make()

    @cached_property
    def _example(self) -> tuple[Any, Any]:
        model, X = self._make()
        self._before = _hashes(model, X)
        return model, X


def parametrize_with_checks(cases: Iterable[Case]) -> Any:
    """Decorate `def test_plugin(check): check()` to get one pytest test a check and case."""
    require("pytest", install="fidex[testing]", purpose="parametrize_with_checks")
    import pytest

    tests = []
    for case in cases:
        for check in case._checks():
            reason = case.xfail.get(check)
            marks = [] if reason is None else [pytest.mark.xfail(reason=reason, strict=True)]
            label = "-".join(filter(None, [case.name, case.id, check]))
            tests.append(pytest.param(partial(case._run, check), id=label, marks=marks))
    return pytest.mark.parametrize("check", tests)


def run_checks(case: Case) -> list[str]:
    """Run a case's checks with no pytest. Return their names, or raise with every failure."""
    checks, failures = [check for check in case._checks() if check not in case.xfail], []
    for check in checks:
        try:
            case._run(check)
        except CheckFailed as failure:
            failures.append(failure)
    if failures:
        raise CheckFailed("\n".join(map(str, failures))) from failures[0].__cause__
    return checks


def saved_and_loaded(rules: RuleSet) -> RuleSet:
    with tempfile.TemporaryDirectory() as folder:
        rules.save(Path(folder, "rules.json"))
        return RuleSet.load(Path(folder, "rules.json"))


def _hashes(model: Any, X: Any) -> dict[str, str]:
    """A hash of each attribute, such as "model.coef_", or of the whole where there are none."""
    parts = {}
    for name, value in ("model", model), ("X", X):
        if isinstance(value, str | os.PathLike):
            parts[name] = Path(value).read_bytes()
        elif hasattr(value, "shape") or not hasattr(value, "__dict__"):
            parts[name] = value
        else:
            parts |= {f"{name}.{key}": part for key, part in vars(value).items()}
    return {name: _hash(part) for name, part in parts.items()}


def _hash(value: Any) -> str:
    # A frame regroups its columns when it is read, so take the columns and not the frame.
    if hasattr(value, "columns") and hasattr(value, "dtypes"):
        value = [(name, str(value[name].dtype), repr(list(value[name]))) for name in value.columns]
    try:
        return joblib.hash(value)
    except Exception:  # What cannot be pickled, such as a live session, can only be told by type.
        return type(value).__name__
