"""A case is one plugin set up for checking. This turns cases into pytest tests, or runs them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, ClassVar

from fidex_core._util.wording import listing
from fidex_core.discovery.extras import require
from fidex_core.errors import OptionError

Check = Callable[[Any], None]


class CheckFailed(AssertionError):
    """A plugin broke its contract. The message names the check and says what to mend."""


@dataclass(eq=False)
class Case:
    """`id` tells cases of one plugin apart. `xfail` maps a check that must fail to the reason."""

    name: str
    _: KW_ONLY
    id: str = ""
    xfail: Mapping[str, str] = field(default_factory=dict)

    _checks: ClassVar[Sequence[Check]] = ()

    def __post_init__(self) -> None:
        known = [check.__name__ for check in self._checks]
        if unknown := [name for name in self.xfail if name not in known]:
            raise OptionError(f"xfail has {listing(unknown)}. The checks are {listing(known, 30)}.")

    def _run(self, check: Check) -> None:
        __tracebackhide__ = True
        try:
            check(self)
        except CheckFailed as error:
            raise CheckFailed(f"{check.__name__}: {error}") from error.__cause__
        except Exception as error:
            raise CheckFailed(f"{check.__name__}: {type(error).__name__}: {error}") from error


def parametrize_with_checks(cases: Iterable[Case]) -> Any:
    """Decorate `def test_plugin(check): check()` to get one pytest test a check and case."""
    require("pytest", install="fidex[testing]", purpose="parametrize_with_checks")
    import pytest

    tests = []
    for case in cases:
        for check in case._checks:
            reason = case.xfail.get(check.__name__)
            marks = [] if reason is None else [pytest.mark.xfail(reason=reason, strict=True)]
            label = "-".join(filter(None, [case.name, case.id, check.__name__]))
            tests.append(pytest.param(partial(case._run, check), id=label, marks=marks))
    return pytest.mark.parametrize("check", tests)


def run_checks(case: Case) -> list[str]:
    """Run a case's checks with no pytest. Return their names, or raise with every failure."""
    checks = [check for check in case._checks if check.__name__ not in case.xfail]
    failures = []
    for check in checks:
        try:
            case._run(check)
        except CheckFailed as failure:
            failures.append(failure)
    if failures:
        raise CheckFailed("\n".join(map(str, failures))) from failures[0].__cause__
    return [check.__name__ for check in checks]
