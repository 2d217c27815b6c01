"""Splitting a text into words, as scikit-learn's vectorizers do, and finding each in the text."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import Literal

import msgspec


class Tokeniser(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """A word is a match of `pattern`, or of its one group. `words` are those with a feature.

    With no pattern, it is a run of letters, digits and their marks, with any inner apostrophes.
    """

    pattern: str | None = None
    lowercase: bool = True
    strip_accents: Literal["ascii", "unicode"] | None = None
    words: list[str] | None = None

    def __post_init__(self) -> None:
        try:
            groups = re.compile(self.pattern or "").groups
        except (re.error, OverflowError) as error:
            raise ValueError(f"the pattern is no regular expression ({error})") from error
        if groups > 1:
            raise ValueError("the pattern has more than one group")

    def split(self, text: str) -> list[str]:
        return re.findall(self.pattern or _any_word(), self._normal(text))

    def places(self, text: str) -> Iterator[tuple[str, int, int]]:
        """Each word, with its start and its end in the text as it was written."""
        normal = self._normal(text)
        # Where in the normal text each character ends: lowering and stripping can change lengths.
        ends = None if text.isascii() else [*accumulate(map(len, map(self._normal, text)))]
        for match in re.finditer(self.pattern or _any_word(), normal):
            start, end = match.span(match.re.groups)
            if start < end and ends is not None:
                last = min(bisect_left(ends, end), len(ends) - 1)
                start, end = bisect_right(ends, start), bisect_right(ends, ends[last])
            if start < end:
                yield match[match.re.groups], start, end

    def _normal(self, text: str) -> str:
        text = text.lower() if self.lowercase else text
        if self.strip_accents is None or text.isascii():
            return text
        letters = unicodedata.normalize("NFKD", text)
        if self.strip_accents == "ascii":
            return letters.encode("ascii", "ignore").decode()
        return "".join(letter for letter in letters if not unicodedata.combining(letter))


@cache
def _any_word() -> str:
    """`\\w` leaves out combining marks, such as the vowels of Hindi."""
    marks = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] == "M")
    return rf"\w[\w{marks}]*(?:['\u2019]\w[\w{marks}]*)*"
