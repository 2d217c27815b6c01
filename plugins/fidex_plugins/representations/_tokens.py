"""Splitting a text into words, as scikit-learn's vectorizers do, and finding each in the text."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Literal

import msgspec


class Tokeniser(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """A word is a match of `pattern`, or of its one group. `words` are those with a feature."""

    pattern: str = r"\w+(?:['\u2019]\w+)*"
    lowercase: bool = True
    strip_accents: Literal["ascii", "unicode"] | None = None
    words: list[str] | None = None

    def __post_init__(self) -> None:
        try:
            groups = re.compile(self.pattern).groups
        except (re.error, OverflowError) as error:
            raise ValueError(f"the pattern is no regular expression ({error})") from error
        if groups > 1:
            raise ValueError("the pattern has more than one group")

    def split(self, text: str) -> list[str]:
        return re.findall(self.pattern, self._normal(text))

    def places(self, text: str) -> Iterator[tuple[str, int, int]]:
        """Each word, with its start and its end in the text as it was written."""
        normal = self._normal(text)
        # Where in the normal text each character ends: lowering and stripping can change lengths.
        ends = None if text.isascii() else [*accumulate(map(len, map(self._normal, text)))]
        for match in re.finditer(self.pattern, normal):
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
