"""Rules and reports as a notebook shows them: no script, and the colours of its theme."""

from fidex_core.metrics import MEANINGS, Report
from fidex_core.output.rendering import render
from fidex_core.rules.rule import Rule
from fidex_core.rules.ruleset import RuleSet

_MOST_ROWS = 30


def rule_html(rule: Rule) -> str:
    label = rule.basis.class_name(rule.label) if rule.basis else rule.label
    return render("notebook_rule.html", rule=rule, label=label, figures=rule._figures(True))


def ruleset_html(rules: RuleSet) -> str:
    return render(
        "notebook_ruleset.html",
        rules=rules,
        shown=rules[:_MOST_ROWS],
        heading=rules._heading(),
        closing=rules._closing_lines(),
    )


def report_html(report: Report) -> str:
    shares = [(name, getattr(report, name), meaning) for name, meaning in MEANINGS.items()]
    return render(
        "notebook_report.html", report=report, shares=shares, shown=report.per_class[:_MOST_ROWS]
    )
