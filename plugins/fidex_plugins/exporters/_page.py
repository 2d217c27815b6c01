"""One self-contained web page of a rule set."""

import base64
import hashlib
from collections import Counter
from statistics import median_low
from typing import Any

from fidex_core import OptionError, Report, RuleSet
from fidex_plugins.exporters._rendering import asset, render
from fidex_plugins.exporters._thumbnails import thumbnails


def to_html(
    rules: RuleSet, report: Report | None = None, rows: Any = None, audit: Any = None
) -> str:
    mean_conditions = sum(len(rule.conditions) for rule in rules) / max(1, len(rules))
    if report is not None:
        _check_report(report, rules)
    uses = Counter(condition.feature for rule in rules for condition in rule.conditions)
    supports = [rule.support for rule in rules if rule.support is not None]
    script = asset("page.js")
    return render(
        "page.html",
        rules=rules,
        report=report,
        interval=None if report is None else _fidelity_interval(report),
        mean_conditions=mean_conditions,
        median_support=median_low(supports) if supports else None,
        n_pure=sum(rule.fidelity == 1 for rule in rules),
        n_missed=sum(bool(rule.missed) for rule in rules),
        rules_of_class=Counter(rule.label for rule in rules),
        class_positions={label: k for k, label in enumerate(rules.classes)},
        uses=uses.most_common(),
        pictures=thumbnails(rules, rows),
        style=asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _check_report(report: Report, rules: RuleSet) -> None:
    remedy = "Pass report=explainer.evaluate(rules, X_test), for these very rules."
    if not isinstance(report, Report):
        raise OptionError(f"report is a {type(report).__name__}, not a Report. {remedy}")
    if not report.is_of(rules):
        raise OptionError(f"The report is of other rules. {remedy}")


def _fidelity_interval(report: Report) -> tuple[float, float]:
    from scipy.stats import binomtest

    agreeing = round(report.fidelity * report.n_rows)
    interval = binomtest(agreeing, report.n_rows).proportion_ci(0.95, "exact")
    return float(interval.low), float(interval.high)
