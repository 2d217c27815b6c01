"""Wording, escaping, progress bars and atomic writes."""

import hashlib
import os
import secrets
import shutil
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fidex_core.errors import FidexError, OptionError

FilePath = str | os.PathLike[str]

# Control codes and direction overrides would act on a terminal instead of showing in it.
_ACTIVE_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_DIRECTION_OVERRIDES = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def printable(value: Any) -> str:
    """A name, category or label as it is, but for control characters, which are spelt out."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(
        ascii(letter)[1:-1]
        if unicodedata.category(letter) in _ACTIVE_CATEGORIES or letter in _DIRECTION_OVERRIDES
        else letter
        for letter in text
    )


def percent(share: float | None) -> str:
    """A share with one decimal. It reads 100% or 0% only when it is exactly that."""
    if share is None:
        return "n/a"
    if share in (0, 1):
        return f"{share:.0%}"
    if share < 0:
        return f"-{percent(-share)}"
    return f"{min(max(share, 0.001), 0.999):.1%}"


def counted(count: int, noun: str) -> str:
    """Such as "1 rule" or "1,200 rules"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(values: Iterable[Any], most: int = 8) -> str:
    """A few values, for a message."""
    texts = [repr(value) for value in values]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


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
