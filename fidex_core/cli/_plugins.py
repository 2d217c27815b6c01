"""`fidex plugins`: what is installed, what lacks a package, and what is broken."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Any

import click

from fidex_core._util.progress import waiting
from fidex_core._util.wording import printable
from fidex_core.cli._flags import json_flag
from fidex_core.cli._results import echo_json
from fidex_core.discovery.extras import install_command
from fidex_core.discovery.registry import Entry, registry
from fidex_core.discovery.specs import KINDS, PLUGIN_API_VERSION
from fidex_core.errors import FidexError, FidexWarning


@click.command()
@click.option("--check", is_flag=True, help="Import each plugin too, and fail if one is broken.")
@json_flag
def plugins(check: bool, as_json: bool) -> None:
    """List the plugins, with their origin and whether they can run."""
    with warnings.catch_warnings(), redirect_stdout(sys.stderr), waiting("Importing plugins"):
        warnings.simplefilter("ignore", FidexWarning)  # the listing says the same
        found = registry()
        listed = [_describe(entry, check) for entry in found.entries.values()]
    broken = [asdict(problem) for problem in found.problems]
    if as_json:
        echo_json({"plugin_api_version": PLUGIN_API_VERSION, "plugins": listed, "broken": broken})
    else:
        click.echo("\n".join(map(printable, _lines(listed, broken))))
    if check and (broken or any(plugin["status"] == "broken" for plugin in listed)):
        raise click.ClickException("Some plugins are broken.")


def _describe(entry: Entry, check: bool) -> dict[str, Any]:
    spec, missing = entry.spec, entry.missing()
    reason = None
    if check and not missing:
        try:
            entry.load()
        except FidexError as error:
            reason = str(error)
    return {
        "kind": entry.kind,
        "name": spec.name,
        "summary": spec.summary,
        "origin": entry.origin,
        "suffixes": list(getattr(spec, "suffixes", ())),
        "status": "missing" if missing else "broken" if reason else "ready",
        "missing": missing,
        "install": install_command(spec.install or missing[0]) if missing else None,
        "reason": reason,
    }


def _lines(listed: list[dict[str, Any]], broken: list[dict[str, Any]]) -> Iterator[str]:
    names, origins = (max((len(p[key]) for p in listed), default=0) for key in ("name", "origin"))
    for kind in KINDS.values():
        if of_kind := [plugin for plugin in listed if plugin["kind"] == kind]:
            yield f"{kind.capitalize()}s"
        for plugin in sorted(of_kind, key=lambda plugin: plugin["name"]):
            files = f" ({', '.join(plugin['suffixes'])})" if plugin["suffixes"] else ""
            yield (
                f"  {plugin['name']:<{names}}  {plugin['origin']:<{origins}}  "
                f"{plugin['status']:<7}  {plugin['summary']}{files}"
            )
            if plugin["missing"]:
                yield f"      Needs {' and '.join(plugin['missing'])}. Run: {plugin['install']}"
            if plugin["reason"]:
                yield f"      {plugin['reason']}"
    if broken:
        yield "Broken"
    for problem in broken:
        yield f"  {problem['name']} from {problem['origin']}: {problem['reason']}"
