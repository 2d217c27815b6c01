"""Optional packages: whether they are there, and how to get them."""

import re
from collections.abc import Iterable
from importlib.metadata import requires
from importlib.util import find_spec

from fidex_core.errors import MissingExtraError


def require(*packages: str, install: str = "", purpose: str) -> None:
    """Raise `MissingExtraError` unless all `packages` can be imported. Imports nothing.

    `install` is what to give to pip, such as "catboost>=1.2", or an extra such as "fidex[onnx]".
    """
    lacking = absent(packages)
    if lacking:
        raise MissingExtraError(
            f"{purpose} needs {' and '.join(lacking)}, which {'are' if lacking[1:] else 'is'} not "
            f"installed{f' (the extra {install})' if '[' in install else ''}. "
            f"Run: {install_command(install or lacking[0])}"
        )


def absent(packages: Iterable[str]) -> list[str]:
    """Those of these packages that cannot be imported."""
    # Looking for a submodule would import its parent.
    return [name for name in packages if find_spec(name.partition(".")[0]) is None]


def install_command(install: str) -> str:
    """The pip command for a requirement.

    Our own extras are spelt out, since the name "fidex" on a package index is not this project.
    """
    wanted = [install]
    if extra := re.fullmatch(r"fidex\[(.+)\]", install):
        lines = (line.replace('"', "'").partition("; ") for line in requires("fidex") or ())
        wanted = [name for name, _, marker in lines if marker == f"extra == '{extra[1]}'"] or wanted
    return "pip install " + " ".join(f'"{name}"' for name in wanted)
