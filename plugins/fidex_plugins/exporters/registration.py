"""The formats that rules can be written in."""

from fidex_core import ExporterSpec, hookimpl

_AT = "fidex_plugins.exporters"


@hookimpl
def fidex_exporters() -> list[ExporterSpec]:
    return [
        ExporterSpec("html", f"{_AT}._html:to_html", summary="One self-contained page."),
        ExporterSpec("csv", f"{_AT}.tables:to_csv", summary="The rules as a CSV table."),
        ExporterSpec(
            "markdown", f"{_AT}.tables:to_markdown", summary="The rules as a Markdown table."
        ),
        ExporterSpec("sql", f"{_AT}._sql:to_sql", summary="One SQL expression."),
        ExporterSpec(
            "dimlpfidex",
            f"{_AT}._dimlpfidex:to_dimlpfidex",
            summary="The rule JSON of the dimlpfidex program.",
            loader=f"{_AT}._dimlpfidex:load",
        ),
        ExporterSpec(
            "notebook", f"{_AT}._html:to_notebook", summary="The HTML that a notebook shows."
        ),
    ]
