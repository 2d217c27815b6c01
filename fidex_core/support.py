"""Small services that the core and plugins share: extras, atomic files and progress bars."""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import requires
from importlib.util import find_spec
from pathlib import Path

from fidex_core.errors import FidexError, MissingExtraError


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


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> None:
    """Write a file whole or not at all. Text is written as UTF-8."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".fidex-{secrets.token_hex(8)}.tmp"
    try:
        if not target.parent.is_dir():
            raise FidexError(f"Cannot write {path}: there is no folder {target.parent}.")
        if os.path.exists(path) and not target.is_file():
            raise FidexError(f"Cannot write {path}: it is not a regular file.")
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            stream.write(content.encode() if isinstance(content, str) else content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise FidexError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def progress_bar(total: int, title: str, show: bool | None) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar. With `show=None`, only long runs on a terminal."""
    if show is False:
        yield lambda steps: None
        return
    from tqdm import tqdm

    with tqdm(
        total=total,
        desc=title,
        unit="row",
        leave=False,
        delay=0 if show else 1,
        disable=False if show else None,
    ) as bar:
        yield bar.update
