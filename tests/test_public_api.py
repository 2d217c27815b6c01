"""Released names, signatures and flags stay as `public_api.txt` has them.

After adding to the API, add the lines that `python -m tests.test_public_api` prints.
"""

import dataclasses
import functools
import importlib
import inspect
import re

import click
import numpy as np

from fidex_core import Explainer
from fidex_core.cli import main
from fidex_core.discovery.registry import registry
from tests.user_code import ROOT

PINNED = ROOT / "tests" / "public_api.txt"
MANUAL = (ROOT / "docs" / "api.md").read_text()
MODULES = ["fidex_core", *re.findall(r"^\| `(fidex_\w+\.[\w.]+)`", MANUAL, re.MULTILINE)]


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith(("fidex_core", "fidex_plugins"))


def parameter_lines(name, function, skip=0):
    """One line a parameter, so that a new optional one adds a line and changes none."""
    yield name
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    parameters = [p for p in parameters if p.name != "self" and not p.name.startswith("_")]
    for place, parameter in enumerate(parameters):
        star = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        position = "" if star or parameter.kind is parameter.KEYWORD_ONLY else f"{place}: "
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        default = "=a function" if inspect.isfunction(parameter.default) else default
        yield f"{name}({position}{star}{parameter.name}{default})"


def class_lines(name, kind):
    makers = [vars(base).get("__init__") for base in kind.__mro__ if is_ours(base)]
    is_made_by_users = name.rpartition(".")[2] not in ("Reference", "Table")
    yield from parameter_lines(name, kind) if any(makers) and is_made_by_users else [name]
    members = {k: v for base in kind.__mro__[::-1] if is_ours(base) for k, v in vars(base).items()}
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else ()
    for member, value in (members | dict.fromkeys(fields)).items():
        # scikit-learn adds set_*_request methods to its subclasses.
        if member.startswith("_") or member.endswith("_request"):
            continue
        if inspect.isfunction(value) or isinstance(value, classmethod):
            yield from parameter_lines(f"{name}.{member}", getattr(kind, member))
        else:
            yield f"{name}.{member}"


def command_lines(name, command):
    yield name
    for parameter in command.get_params(click.Context(command, help_option_names=[])):
        is_flag = isinstance(parameter, click.Option)
        yield from (f"{name} {flag}" for flag in parameter.opts if is_flag)


@functools.cache
def public_api():
    lines = []
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            thing, title = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(thing):
                lines += class_lines(title, thing)
            else:
                lines += parameter_lines(title, thing) if inspect.isfunction(thing) else [title]
    explainer = Explainer(lambda rows: rows[:, 0] > 0, np.eye(2))
    for made in explainer, explainer.reference, explainer.reference.rows:
        lines += (f"fidex_core.{type(made).__name__}.{k}" for k in vars(made) if k[0] != "_")
    for entry in registry().entries.values():
        if entry.origin.startswith("fidex ") and entry.kind == "adapter":
            lines += parameter_lines(f"adapter {entry.spec.name}", entry.load(), skip=1)
        elif entry.origin.startswith("fidex "):
            lines.append(f"{entry.kind} {entry.spec.name}")
    context = click.Context(main)
    for name in main.list_commands(context):
        lines += command_lines(f"fidex {name}", main.get_command(context, name))
    return list(dict.fromkeys(lines))


def test_nothing_released_has_gone_or_changed():
    assert [line for line in PINNED.read_text().splitlines() if line not in public_api()] == []


def test_everything_public_is_pinned():
    assert [line for line in public_api() if line not in PINNED.read_text().splitlines()] == []


def test_the_manual_lists_every_public_name():
    names = [name for module in MODULES for name in importlib.import_module(module).__all__]
    assert [name for name in names if not re.search(rf"`{name}\b", MANUAL)] == []


def test_the_core_imports_no_plugin_and_plugins_import_only_its_public_names():
    for path in (ROOT / "fidex_core").rglob("*.py"):
        assert not re.search(r"(from|import) fidex_plugins", path.read_text()), path
    for path in (ROOT / "plugins").rglob("*.py"):
        modules = set(re.findall(r"(?:from|import) (fidex_core[\w.]*)", path.read_text()))
        assert modules <= set(MODULES), path


if __name__ == "__main__":
    known = PINNED.read_text().splitlines()
    print(*(line for line in public_api() if line not in known), sep="\n")
