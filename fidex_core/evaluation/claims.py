"""What can be proved of one feature, by comparing two inputs that differ in it alone."""

from collections.abc import Sequence
from typing import Any

import msgspec

from fidex_core.data.schema import plain
from fidex_core.errors import RuleError
from fidex_core.model.reference import Reference
from fidex_core.options import refusal
from fidex_core.rules.ruleset import RuleSet


class _Named(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    tag_field="claim",
    tag=str.lower,
    omit_defaults=True,
    repr_omit_defaults=True,
    forbid_unknown_fields=True,
):
    name: str = ""


class Monotone(_Named, frozen=True):
    """Raising `feature` alone never turns the answer `towards` into another.

    `order` lists categories or dummy columns, lowest first. Ordered types, numbers and booleans
    need none. A missing value is neither higher nor lower, so both inputs have a value.
    """

    feature: str
    towards: Any
    order: Sequence[Any] | None = None


class Invariant(_Named, frozen=True):
    """Changing `feature` alone never changes the answer. Nor does leaving it out, where one can.

    For dummy columns such as sex_female and sex_male, name the group: "sex".
    """

    feature: str


Claim = Monotone | Invariant


def claims_of(rules: RuleSet) -> list[Claim]:
    """Those of a policy, which its settings hold."""
    try:
        return msgspec.convert(rules.settings.get("claims", []), list[Claim])
    except msgspec.ValidationError as error:
        raise RuleError(f"The claims of these rules cannot be read: {error}") from error


def in_terms_of(reference: Reference, claim: Claim) -> Claim:
    """The same claim, with the model's own label, and values that a file can hold."""
    if not isinstance(claim.feature, str):
        raise refusal("The feature of a claim", claim.feature, "its name")
    if isinstance(claim, Invariant):
        return claim
    if claim.order is not None and isinstance(claim.order, str | set | frozenset | int | float):
        raise refusal("order", claim.order, "a list of categories, lowest first")
    label = reference.classes[reference.class_positions([plain(claim.towards)])[0]]
    order = None if claim.order is None else tuple(map(plain, claim.order))
    return msgspec.structs.replace(claim, towards=label, order=order)


def statement(reference: Reference, claim: Claim) -> str:
    """It completes "the claim that"."""
    if isinstance(claim, Invariant):
        return f"{claim.feature} alone never changes the answer"
    along = f" (in the order {', '.join(map(str, claim.order))})" if claim.order else ""
    answer = reference.basis.class_name(claim.towards)
    return f"raising {claim.feature} alone{along} never turns {answer} into another answer"
