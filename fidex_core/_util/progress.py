"""Telling the user what a wait is for: a line on stderr, and on a terminal a bar."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from fidex_core._util.wording import printable

# Seconds. Together they stay under two.
_PATIENCE, _TICK = 1.7, 0.2
# The title and the start of each wait that is under way, outermost first.
Waits = list[tuple[str, float]]
_thread = threading.local()


def say(text: str) -> None:
    """One line on stderr, unless the environment variable FIDEX_QUIET is set."""
    if os.environ.get("FIDEX_QUIET", "0") in ("", "0"):
        line = f"fidex: {printable(text)}"
        with suppress(OSError, ValueError, AttributeError):  # stderr may be closed, or None
            if sys.stderr.isatty():  # a bar may stand there
                line = "\r" + line.ljust(shutil.get_terminal_size().columns - 1)
            sys.stderr.write(line + "\n")
            sys.stderr.flush()


@contextmanager
def waiting(title: str = "", show: bool | None = None) -> Iterator[None]:
    """If the block nears two seconds, `say` what it does, such as "Reading rows.csv".

    With no title, the block is a run of such steps, whose times add up.
    """
    outer: Waits | None = getattr(_thread, "waits", None)
    done, wait = threading.Event(), (title, time.monotonic())
    # Nobody watches the list of a block that is not shown, so the steps within it are quiet too.
    waits = _thread.waits = [] if outer is None or show is False else outer
    watcher = None
    if outer is None and show is not False:
        watcher = threading.Thread(target=_watch, args=(waits, done), daemon=True)
        with suppress(RuntimeError):  # no thread is to be had, as when Python shuts down
            watcher.start()
    waits.append(wait)
    try:
        yield
    finally:
        waits.remove(wait)
        _thread.waits = outer
        if watcher and watcher.is_alive():
            done.set()
            watcher.join()


def _watch(waits: Waits, done: threading.Event) -> None:
    """Name the job, and each long step of it once. "Proving" adds nothing to "Proving 3 rules"."""
    said, quiet_since = list[str](), time.monotonic()
    while not done.wait(_TICK):
        now, due = time.monotonic(), list[str]()
        for depth, (title, start) in enumerate(wait for wait in list(waits) if wait[0]):
            is_long = now - (start if depth else quiet_since) >= _PATIENCE
            if is_long and not any(known.startswith(title) for known in said):
                said.append(title)
                due.append(title[0].lower() + title[1:] if due else title)
        if due:
            say(f"{': '.join(due)} ...")
            quiet_since = now


@contextmanager
def progress_bar(total: int, title: str, show: bool | None) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar. With `show=None`, only long runs on a terminal."""
    if show is False:
        yield lambda steps: None
        return
    from tqdm import tqdm

    delay, hidden = (0, False) if show else (1, None)
    bar = tqdm(total=total, desc=title, unit="row", leave=False, delay=delay, disable=hidden)
    with waiting(title), bar:
        yield bar.update
