"""Rules and reports as a notebook shows them: no script, and the colours of its theme."""

from fidex_core import Report, Rule, RuleSet
from fidex_plugins.exporters._pictures import Picture, picture
from fidex_plugins.exporters._rendering import render

_MOST_ROWS = 30


def to_notebook(shown: RuleSet | Rule | Report) -> str:
    if isinstance(shown, Rule):
        return render("notebook_rule.html", rule=shown, drawn=_drawn(shown))
    if isinstance(shown, Report):
        return render("notebook_report.html", report=shown)
    first = shown[:_MOST_ROWS]
    return render("notebook_ruleset.html", rules=shown, shown=first, pictures=[*map(_drawn, first)])


def _drawn(rule: Rule) -> Picture | None:
    is_pixels = rule.basis is None or rule.basis.schema.representation is None
    # A notebook is its author's own, so it shows a real image where that says more than a mean.
    example = rule.example
    with_real = example is not None and example.clearest is example.image
    return None if is_pixels and not example else picture(rule, example, with_real)
