"""Progress bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
