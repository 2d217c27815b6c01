"""Rules that a user passes in: written by hand, or made for other rows or another model."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from fidex_core._util.wording import listing
from fidex_core.data.schema import sort_key
from fidex_core.errors import OptionError, RuleError, warn
from fidex_core.model.labelling import class_called
from fidex_core.model.reference import Reference
from fidex_core.rules.matching import check_fit
from fidex_core.rules.rule import Rule
from fidex_core.rules.ruleset import RuleSet

# The settings that say what is to be proved, and so hold for any model.
_OF_A_POLICY = "claims", "gaps", "whole", "dummies"


def check_ruleset(reference: Reference, rules: Any) -> None:
    """Refuse what is no `RuleSet`, or answers another question than the reference's."""
    if not isinstance(rules, RuleSet):
        raise OptionError(
            f"Expected a RuleSet, but got a {type(rules).__name__}. Read a file with "
            "RuleSet.load(path), or make one from your own with explainer.score([rule, ...])."
        )
    if (rules.vote == "sum") == bool(reference.classes) or not rules.basis.model:
        gives = "classes" if rules.classes else "amounts" if rules.basis.model else "slices"
        raise RuleError(f"These rules give {gives}, which {reference.basis.subject} does not give.")
    if rules.basis.question != reference.basis.question:
        raise RuleError(
            f"{_other_question(reference, rules.basis.question)} Ask the model the same question, "
            "or count them anew with explainer.score(rules)."
        )


def scored_on(reference: Reference, rules: Any) -> RuleSet:
    """One rule or several, as a set that is scored on the reference rows, if it is not yet."""
    basis = reference.basis
    if isinstance(rules, RuleSet):
        check_ruleset(reference, rules)
        return rules if rules.basis is basis and not rules._is_cut else rescored(reference, rules)
    if isinstance(rules, Rule) and rules.basis is basis and rules._counted is not None:
        return RuleSet([replace(rules, after=None)], basis, rules.label)  # it is judged alone
    return rescored(reference, [rules] if isinstance(rules, Rule) else rules)


def rescored(reference: Reference, rules: Iterable[Rule]) -> RuleSet:
    """The conditions and labels of `rules`, with figures counted anew on the reference rows."""
    given = list(rules) if isinstance(rules, Iterable) else [rules]
    if not all(isinstance(rule, Rule) for rule in given):
        raise OptionError(
            "Expected a Rule or several, such as Rule([Condition('age', low=40)], 'yes'). "
            "Rule text is never parsed."
        )
    asked = {rule.basis.question for rule in given if rule.basis}
    for question in asked - {reference.basis.question}:
        warn(_other_question(reference, question))
    bare = [_bare(reference, rule) for rule in given]
    reference = reference._speaking_of(given)
    if isinstance(rules, RuleSet):
        kept = {"ranges": rules.ranges, "classes": rules.rest and rules.settings["classes"]}
        settings = {name: value for name, value in kept.items() if value}
        settings |= {name: rules.settings[name] for name in _OF_A_POLICY if name in rules.settings}
        return reference.ruleset(bare, default=rules.default, vote=rules.vote, settings=settings)
    return reference.ruleset(bare)


def _other_question(reference: Reference, theirs: str | None) -> str:
    asked, now = (q or "the model's own decision" for q in (theirs, reference.basis.question))
    return f"The rules were made for another question ({asked}) than this one ({now})."


def _bare(reference: Reference, rule: Rule) -> Rule:
    """A rule without its misses and verdicts, which were about other rows or another model."""
    basis, schema, typed = reference.basis, (rule.basis or reference.basis).schema, []
    for condition in rule.conditions:
        j = schema.position(condition.feature) if rule.basis else check_fit(condition, schema)
        feature = schema.features[j]
        typed.append(condition.as_typed(feature.kind))
        if not rule.basis and (unknown := set(condition.categories or ()) - set(feature.codes)):
            warn(
                f"A rule lists {listing(sorted(unknown, key=sort_key))}, which no reference row "
                f"has in {feature.name!r}. Its categories are {listing(feature.categories)}."
            )
    return Rule(typed, class_called(rule.label, basis.classes, basis.class_names), name=rule.name)
