"""Whether a rule or a claim holds on every input. The search belongs to a plugin."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal

import msgspec

from fidex_core._util.wording import counted, printable
from fidex_core.data.schema import plain
from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.errors import PluginError
from fidex_core.evaluation.claims import Claim, claims_of, in_terms_of, statement
from fidex_core.evaluation.contrast import shown
from fidex_core.evaluation.marking import as_json, fingerprint, in_a_list, marked
from fidex_core.model.given_rules import scored_on
from fidex_core.model.predictor import HyperplaneSource
from fidex_core.model.reference import Reference
from fidex_core.rules.rule import Rule
from fidex_core.rules.ruleset import RuleSet

_MOST_SHOWN, _MOST_STORED = 25, 200
_DOMAIN = "ranges", "gaps", "whole", "dummies"
_WORST_FIRST = ("refuted", "empty", "unknown", "proved")
Cells = list[tuple[str, Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    """The verdict on `rule`, over all inputs that `domain` describes. The rule carries it too.

    "refuted" comes with a `counterexample`, a batch of one row to which the model gives
    `counterexample_label`. "unknown" comes with `bounds`: the narrowest margin by which the model
    gives the rule's label lies between the two, in the units of its trees' sum. "empty" is for a
    rule that covers no input. `terms` holds the domain's `ranges` and the like, as in `Mark`.

    Where `rule` is a claim, the counterexample has two rows and two labels. `affected` counts the
    reference rows that make such a pair when the claim's feature is changed.
    """

    rule: Any
    status: Literal["proved", "refuted", "unknown", "empty"]
    domain: str = ""
    counterexample: Any = None
    counterexample_label: Any = None
    bounds: tuple[float, float] | None = None
    notes: Sequence[str] = ()
    _: KW_ONLY
    terms: Mapping[str, Any] = field(default_factory=dict)
    affected: int | None = None
    _record: Mapping[str, Any] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __str__(self) -> str:
        if not self._record:
            return str(self.rule)
        return "\n   ".join(map(printable, [self._record["text"], *self._record["notes"]]))

    __repr__ = __str__


class Proofs(tuple[Proof, ...]):
    """One `Proof` a rule or claim. `rules` is the set with all the verdicts, to save or export."""

    rules: RuleSet

    @property
    def status(self) -> str:
        """The worst verdict, or "empty" if there is none."""
        found = {proof.status for proof in self}
        return next((status for status in _WORST_FIRST if status in found), "empty")

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __str__(self) -> str:
        counts = Counter[str](proof.status for proof in self)
        tally = ", ".join(f"{counts[s]:,} {s}" for s in reversed(_WORST_FIRST) if counts[s])
        claims = [str(proof) for proof in self if proof._record]
        rules = [self.rules.to_text()] * (len(self.rules) > 0 or not claims)
        kinds = [counted(len(self.rules), "rule")] * len(rules)
        kinds += [counted(len(claims), "claim")] * bool(claims)
        return "\n".join(
            [*rules, *claims, f"Of {' and '.join(kinds)}: {tally or 'none to prove'}."]
        )

    __repr__ = __str__


def prove(
    reference: Reference, given: Any, timeout: float, solver: str, options: dict[str, Any]
) -> Proofs:
    """`given` is a rule, a claim, several of either, or a rule set with its claims."""
    reference.need_live_model("A proof")
    items = list(given) if isinstance(given, Iterable) else [given]
    if isinstance(given, RuleSet):
        items += claims_of(given)
    elif not isinstance(given, Rule):
        given = [item for item in items if not isinstance(item, Claim)]
    rules = scored_on(reference, given)
    claims = [in_terms_of(reference, item) for item in items if isinstance(item, Claim)]
    options |= {"claims": claims} if claims else {}
    found = list(registry().find("solver", solver).call(reference, rules, timeout, **options))
    if len(found) != len(items):
        raise PluginError(f"The {solver} solver gave {len(found)} verdicts, not {len(items)}.")
    of_rules = [_marked(reference, proof) for proof in found[: len(rules)]]
    of_claims = [_worded(reference, proof) for proof in found[len(rules) :]]
    if rules.vote == "first":
        rows = [proof.counterexample for proof in found[: len(rules)]]
        listed = in_a_list(reference, [proof.rule for proof in of_rules], rows)
        of_rules = list(map(_behind_others, of_rules, listed))
    # The set keeps what it was judged within, for its file, its policy and the next proof.
    kept = as_json({name: options[name] for name in _DOMAIN if options.get(name) is not None})
    kept |= {"claims": msgspec.to_builtins(claims)} if claims else {}
    rules = replace(
        rules,
        rules=[proof.rule for proof in of_rules],
        settings={**rules.settings, **kept},
        details={**rules.details, "claims": [proof._record for proof in of_claims]},
    )
    proofs = [(of_claims if isinstance(item, Claim) else of_rules).pop(0) for item in items]
    judged = Proofs(proofs)
    judged.rules = rules
    return judged


def _marked(reference: Reference, proof: Proof) -> Proof:
    """A solver gives its counterexample as a `Table`."""
    rule, row = proof.rule.unmarked() if proof.rule.mark else proof.rule, proof.counterexample
    notes, details = list(rule.notes), dict(rule.details)
    if isinstance(row, Table):
        (cells,) = _cells(reference, row, [condition.feature for condition in rule.conditions])
        said = reference.basis.class_name(proof.counterexample_label)
        notes.append(f"Counterexample: the model says {said} for {_text(cells)}.")
        if len(cells) <= _MOST_STORED:
            details["counterexample"] = _stored(cells)
        proof = replace(proof, counterexample=row.native())
    rule = replace(rule, notes=[*notes, *proof.notes], details=details)
    rule = marked(reference, rule, proof.status, domain=proof.domain, **proof.terms)
    return replace(proof, rule=rule)


def _behind_others(proof: Proof, rule: Any) -> Proof:
    unless = f", where no earlier rule fires ({rule.mark.earlier})" * bool(rule.mark.earlier)
    return replace(proof, rule=rule, domain=proof.domain + unless)


def _worded(reference: Reference, proof: Proof) -> Proof:
    """A claim carries no verdict itself, so its proof gets a record to print and to store."""
    claim, pair, notes = proof.rule, proof.counterexample, list(proof.notes)
    text = (
        f"{claim.name}{': the' if claim.name else 'The'} claim that {statement(reference, claim)} "
        f"is {proof.status} for {reference.basis.subject} "
        f"{'on every input' if proof else 'among inputs'} with {proof.domain}."
    )
    record: dict[str, Any] = {"text": text, "status": proof.status, "notes": notes}
    record |= {"model": fingerprint(reference), **as_json(proof.terms)}
    if isinstance(pair, Table):
        changed = list(reference.made_up.differences(pair.take([0]), pair.take([1])))
        rows, count = _cells(reference, pair, changed), len(changed)
        said = [reference.basis.class_name(label) for label in proof.counterexample_label]
        one, other = (f"{said[i]} for {_text(rows[i][:count])}" for i in range(2))
        both = f", both with {_text(rest)}" if (rest := rows[0][count:]) else ""
        notes.insert(0, f"Counterexample: the model says {one} but {other}{both}.")
        if len(rows[0]) <= _MOST_STORED:
            record |= {"answers": said, "rows": list(map(_stored, rows))}
        proof = replace(proof, counterexample=pair.native())
    return replace(proof, _record=record)


def _cells(reference: Reference, rows: Table, first: Sequence[str]) -> list[Cells]:
    """The values that matter. A verdict is saved and shared, and its rows may be real ones."""
    has_cuts = reference.predictor.capability(HyperplaneSource) is not None
    ignored = set(reference._declared_hyperplanes().ignored if has_cuts else ())
    read = (j for j in range(len(rows.schema)) if j not in ignored)
    features = {j: rows.schema.features[j] for j in [*map(rows.schema.position, first), *read]}
    values = rows.values_at(range(len(rows)))
    return [[(f.name, f.decode(row[j])) for j, f in features.items()] for row in values]


def _text(cells: Cells) -> str:
    texts = [f"{name} = {shown(value)}" for name, value in cells[:_MOST_SHOWN]]
    more = f" and {len(cells) - len(texts):,} more features" if len(cells) > len(texts) else ""
    return ", ".join(texts) + more


def _stored(cells: Cells) -> dict[str, Any]:
    return {name: None if value is None else plain(value) for name, value in cells}
