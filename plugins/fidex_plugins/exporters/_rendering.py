"""The templates of the page and of notebook displays. Every value is escaped."""

from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from fidex_core import counted, number_text, percent, printable
from fidex_plugins.exporters._wording import figure_columns, remarks


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def asset(*names: str) -> Markup:
    """Style sheets or scripts of ours, to go into a page as they are."""
    return Markup("\n".join(map(render, names)))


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
        counted=counted,
        figure_columns=figure_columns,
        number=number_text,
        percent=percent,
        remarks=remarks,
        thousands="{:,}".format,
    )
    return environment
