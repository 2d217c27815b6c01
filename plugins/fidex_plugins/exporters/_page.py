"""One self-contained web page of a rule set."""

import base64
import hashlib
from collections import Counter
from statistics import median_low
from typing import Annotated, Any

from fidex_core import Audit, OptionError, Report, RuleSet, exact_interval
from fidex_plugins.exporters._cases import case_form
from fidex_plugins.exporters._pictures import heat_map, pictures
from fidex_plugins.exporters._rendering import asset, render

_SCRIPTS = "page_search.js", "page_list.js", "page_case.js"
_FEATURES_COMPARED = 15
# For each option: its class, that class in words, and the explainer's method that makes one.
_MEASUREMENTS: dict[str, tuple[type[Report | Audit], str, str]] = {
    "report": (Report, "a Report", "evaluate"),
    "audit": (Audit, "an Audit", "audit"),
}


def to_html(
    rules: RuleSet,
    report: Report | None = None,
    rows: Any = None,
    audit: Audit | None = None,
    reasons: Any = None,
    importance: Any = None,
    real_images: Annotated[bool, "Show a real image for each rule, beside the mean."] = False,
) -> str:
    if real_images and (rows is None or rules.schema.raw.image_size is None):
        raise OptionError("There are no images at hand to show. Leave out real_images.")
    _check_belongs(rules, "report", report)
    _check_belongs(rules, "audit", audit)
    uses = Counter(condition.feature for rule in rules for condition in rule.conditions)
    supports = [rule.stated.support for rule in rules if rule.stated.support is not None]
    class_positions = {label: k for k, label in enumerate(rules.classes)}
    if not rules.classes:  # numbers are coloured by their sign
        class_positions = {x: int(x < 0) for x in (rules.default, *(rule.label for rule in rules))}
    held_out = _held_out(report)
    script = asset(*_SCRIPTS)
    return render(
        "page.html",
        rules=rules,
        report=report,
        exact_interval=exact_interval,
        held_out=held_out,
        tested_as=Counter(line["verdict"] for line in held_out[:-1] if rules.classes),
        audit=audit,
        reasons=reasons,
        importance=importance,
        compared=None if audit is None else _most_different(audit),
        mean_conditions=uses.total() / max(1, len(rules)),
        median_support=median_low(supports) if supports else None,
        n_pure=sum(rule.stated.fidelity == 1 for rule in rules),
        n_missed=sum(bool(rule.missed) for rule in rules),
        verdicts=Counter(rule.status for rule in rules),
        rules_of_class=Counter(rule.label for rule in rules),
        class_positions=class_positions,
        uses=uses.most_common(),
        case=case_form(rules, class_positions),
        pictures=pictures(rules, rows if real_images else None),
        heat_map=heat_map(rules),
        style=asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _check_belongs(rules: RuleSet, name: str, given: object) -> None:
    if given is None:
        return
    kind, wanted, method = _MEASUREMENTS[name]
    remedy = f"Pass {name}=explainer.{method}(rules, X_test), for these very rules."
    if not isinstance(given, kind):
        raise OptionError(f"{name} is a {type(given).__name__}, not {wanted}. {remedy}")
    if not given.is_of(rules):
        raise OptionError(f"The {name} is of other rules. {remedy}")


def _held_out(report: Report | None) -> list[dict[str, Any]]:
    """The figures of each rule, and last of the default."""
    if report is None or report.on_reference_rows:
        return []
    return list(report.to_dict().get("per_rule", ()))


def _most_different(audit: Audit) -> Any:
    """The features that either side uses, with the widest difference first."""
    used = audit.features[audit.features[["model", "rules"]].max(axis=1) > 0]
    return used.sort_values("over_use", key=abs, ascending=False, kind="stable")[
        :_FEATURES_COMPARED
    ]
