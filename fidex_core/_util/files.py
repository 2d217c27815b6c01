"""Paths, digests and atomic writes."""

import hashlib
import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from fidex_core.errors import FidexError, OptionError

FilePath = str | os.PathLike[str]


def digest(content: bytes) -> str:
    """A short mark by which to tell later whether something is the same."""
    return hashlib.sha256(content).hexdigest()[:12]


def file_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"Expected the path of a file, but got {path!r}.")
    return Path(path)


def write_atomically(path: FilePath, content: bytes | str) -> None:
    """Write a file whole or not at all. Text is written as UTF-8."""
    target = Path(os.path.realpath(file_path(path)))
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
