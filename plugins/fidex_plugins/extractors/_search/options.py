"""The options that Fidex and FidexGlo share."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

from fidex_core import OptionError, Reference

MOST_ITERATIONS = 10_000


class Targets(NamedTuple):
    """The paper's five parameters, typed as the kernels take them."""

    covering: int
    iterations: int
    fidelity: float
    feature_dropout: float
    hyperplane_dropout: float


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    strategy: Literal["compact", "paper"] = "compact"
    min_covering: int = 2
    max_iterations: int = 20
    min_fidelity: float = 1.0
    feature_dropout: float = 0.0
    hyperplane_dropout: float = 0.0
    include_features: Collection[str] | None = None
    exclude_features: Collection[str] = ()
    augment: int = 0

    def __post_init__(self) -> None:
        self._check_choice("strategy", "compact", "paper")
        self._check_count("min_covering", 1)
        self._check_count("max_iterations", 1, MOST_ITERATIONS)
        self._check_count("augment", 0)
        self._check_share("min_fidelity", but=0)
        self._check_share("feature_dropout", but=1)
        self._check_share("hyperplane_dropout", but=1)
        if self.include_features is not None:
            self._check_names("include_features")
        self._check_names("exclude_features")

    def _targets(self) -> Targets:
        return Targets(
            self.min_covering,
            self.max_iterations,
            self.min_fidelity,
            self.feature_dropout,
            self.hyperplane_dropout,
        )

    def _settings(self, extractor: str, reference: Reference) -> dict[str, Any]:
        """The options that decide the result, as JSON values."""
        options = {f.name: getattr(self, f.name) for f in fields(self) if f.compare}
        values = {"extractor": extractor, **options, "random_state": reference.random_state}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}

    def _refuse(self, name: str, expected: str) -> OptionError:
        return OptionError(f"{name} is {getattr(self, name)!r}. Expected {expected}.")

    def _check_choice(self, name: str, *choices: str) -> None:
        if getattr(self, name) not in choices:
            raise self._refuse(name, " or ".join(map(repr, choices)))

    def _check_count(self, name: str, least: int, most: int = 10**9) -> None:
        value: Any = getattr(self, name)
        is_whole = isinstance(value, Integral) and not isinstance(value, bool)
        if not is_whole or not least <= value <= most:
            raise self._refuse(name, f"a whole number from {least} to {most:,}")
        self.__dict__[name] = int(value)

    def _check_share(self, name: str, but: int) -> None:
        value: Any = getattr(self, name)
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not is_number or not 0 <= value <= 1 or value == but:
            raise self._refuse(name, f"a share from 0 to 1, other than {but}")
        self.__dict__[name] = float(value)

    def _check_names(self, name: str) -> None:
        value = getattr(self, name)
        names = [value] if isinstance(value, str) else () if value is None else value
        if not isinstance(names, Collection) or not all(isinstance(n, str) for n in names):
            raise self._refuse(name, "a list of feature names")
        self.__dict__[name] = tuple(sorted(map(str, set(names))))
