"""Small services that the core and plugins share: extras, atomic files and progress bars."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from fidex_core.errors import FidexError, MissingExtraError


def require(*packages: str, install: str = "", purpose: str) -> None:
    """Raise `MissingExtraError` unless all `packages` can be imported. Imports nothing.

    `install` is what to give to pip, such as "fidex[onnx]".
    """
    absent = [package for package in packages if find_spec(package) is None]
    if absent:
        raise MissingExtraError(
            f"{purpose} needs {' and '.join(absent)}, which is not installed. "
            f'Run: pip install "{install or absent[0]}"'
        )


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> None:
    """Write a file whole or not at all. Text is written as UTF-8."""
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as stream:
            stream.write(content.encode() if isinstance(content, str) else content)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            if not target.is_file():
                raise FidexError(f"Cannot write {path}: it is not a regular file.")
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise FidexError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        if draft.exists():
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
