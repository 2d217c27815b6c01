"""One self-contained web page of a rule set, and what a notebook shows. Every value is escaped."""

import base64
import hashlib
import math
from collections import Counter
from functools import cache
from typing import Annotated, Any

import jinja2
from markupsafe import Markup

import fidex_core
from fidex_core import Audit, OptionError, Report, Rule, RuleSet, percent, printable
from fidex_plugins.exporters._cases import case_form
from fidex_plugins.exporters._pictures import heat_map, notebook_picture, pictures
from fidex_plugins.exporters.tables import figure_columns, remarks

_SCRIPTS = "page_search.js", "page_list.js", "page_case.js"
_RULES_IN_A_NOTEBOOK, _FEATURES_COMPARED = 30, 15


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
    _check_belongs(rules, report, Report, "a Report", "evaluate")
    _check_belongs(rules, audit, Audit, "an Audit", "audit")
    class_positions = {label: k for k, label in enumerate(rules.classes)}
    if not rules.classes:  # numbers are coloured by their sign
        class_positions = {x: int(x < 0) for x in (rules.default, *(rule.label for rule in rules))}
    # The figures of each rule, and last of the default.
    held_out = report.to_dict()["per_rule"] if report and not report.on_reference_rows else []
    is_policy = rules.is_policy and not report
    script = Markup("\n".join(map(_render, _SCRIPTS)))
    return _render(
        "page.html",
        rules=rules,
        report=report,
        held_out=held_out,
        tested_as=Counter(line["verdict"] for line in held_out[:-1] if rules.classes),
        audit=audit,
        compared=audit and _most_different(audit),
        reasons=reasons,
        importance=importance,
        is_policy=is_policy,
        verdicts=Counter(rule.status for rule in rules),
        rules_of_class=Counter(rule.label for rule in rules),
        class_positions=class_positions,
        uses=Counter(c.feature for rule in rules for c in rule.conditions).most_common(),
        case=None if is_policy else case_form(rules, class_positions),
        pictures=pictures(rules, rows, real_images),
        heat_map=heat_map(rules),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def to_notebook(shown: RuleSet | Rule | Report) -> str:
    """It has no script, and takes the colours of the notebook's theme."""
    if isinstance(shown, Rule):
        return _render("notebook_rule.html", rule=shown, drawn=notebook_picture(shown))
    if isinstance(shown, Report):
        return _render("notebook_report.html", report=shown)
    first = shown.rules[:_RULES_IN_A_NOTEBOOK]
    drawn = list(map(notebook_picture, first))
    return _render("notebook_ruleset.html", rules=shown, shown=first, pictures=drawn)


def _check_belongs(rules: RuleSet, given: Any, kind: Any, wanted: str, method: str) -> None:
    name = kind.__name__.lower()
    remedy = f"Pass {name}=explainer.{method}(rules, X_test), for these very rules."
    if given is not None and not isinstance(given, kind):
        raise OptionError(f"{name} is a {type(given).__name__}, not {wanted}. {remedy}")
    if given is not None and not given.is_of(rules):
        raise OptionError(f"The {name} is of other rules. {remedy}")


def _most_different(audit: Audit) -> Any:
    """The features that either side uses, with the widest difference first."""
    used = audit.features[audit.features[["model", "rules"]].max(axis=1) > 0]
    return used.loc[used["over_use"].abs().nlargest(_FEATURES_COMPARED).index]


def _interval(ends: tuple[float, float]) -> str:
    low, high = ends
    if percent(low) == percent(high):  # which would read as no doubt at all
        low, high = math.floor(1000 * low) / 1000, math.ceil(1000 * high) / 1000
    return f"{percent(low)} to {percent(high)}"


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fidex_plugins.exporters"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    environment.filters.update(
        counted=fidex_core.counted,
        exact_interval=fidex_core.exact_interval,
        figure_columns=figure_columns,
        interval=_interval,
        number=fidex_core.number_text,
        percent=percent,
        remarks=remarks,
        thousands="{:,}".format,
    )
    return environment
