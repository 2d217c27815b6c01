"""Splitting a text into words, as scikit-learn's vectorizers do, and editing it word by word."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Set
from functools import cache
from itertools import accumulate
from typing import Annotated, Literal

import msgspec

Length = Annotated[int, msgspec.Meta(ge=1, le=100)]
Place = tuple[str, int, int]
# Thai, Japanese and Chinese put no spaces between words, so each character stands for one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"


class Tokeniser(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """A word is a match of `pattern`, or of its one group. `words` are those with a feature.

    With no pattern, it is a run of letters, digits and their marks, with any inner apostrophes.
    With `marks`, so is a run of other signs. With `characters`, the words are instead all runs of
    that least to that most characters. `separator` goes between the words of a made-up text.
    """

    pattern: str | None = None
    lowercase: bool = True
    strip_accents: Literal["ascii", "unicode"] | None = None
    words: list[str] | None = None
    marks: bool = False
    characters: tuple[Length, Length] | None = None
    separator: str = " "

    def __post_init__(self) -> None:
        try:
            groups = re.compile(self.pattern or "").groups
        except (re.error, OverflowError) as error:
            raise ValueError(f"the pattern is no regular expression ({error})") from error
        if groups > 1:
            raise ValueError("the pattern has more than one group")

    def split(self, text: str) -> list[str]:
        normal = self._normal(text)
        return [word for pattern in self._patterns for word in re.findall(pattern, normal)]

    @property
    def _patterns(self) -> list[str]:
        if self.characters:
            return [rf"(?=(\S{{{n}}}))" for n in range(self.characters[0], self.characters[1] + 1)]
        return [self.pattern or _any_word(self.marks)]

    def places(self, text: str) -> list[Place]:
        """Each word, with its start and its end in the text as it was written."""
        normal, found = self._normal(text), []
        # Where in the normal text each character ends: lowering and stripping can change lengths.
        ends = None if text.isascii() else [*accumulate(map(len, map(self._normal, text)))]
        for match in (m for pattern in self._patterns for m in re.finditer(pattern, normal)):
            start, end = match.span(match.re.groups)
            if start < end and ends is not None:
                last = min(bisect_left(ends, end), len(ends) - 1)
                start, end = bisect_right(ends, start), bisect_right(ends, ends[last])
            if start < end:
                found.append((match[match.re.groups], start, end))
        return found

    def edited(
        self, text: str, places: list[Place], lost: Set[str], kept: Set[str], added: list[str]
    ) -> str:
        """Runs of characters overlap, and those that are `kept` stay whole."""
        stays = bytearray(b"y" * len(text))
        for words, mark in (lost, b"n"), (kept, b"y"):
            for word, start, end in places:
                if word in words:
                    stays[start:end] = mark * (end - start)
        if not added and b"n" not in stays:
            return text
        rest = (text[slice(*run.span())].strip(self.separator) for run in re.finditer(b"y+", stays))
        return self.separator.join(filter(None, [*rest, *added]))

    def _normal(self, text: str) -> str:
        text = text.lower() if self.lowercase else text
        if self.strip_accents is None or text.isascii():
            return text
        letters = unicodedata.normalize("NFKD", text)
        if self.strip_accents == "ascii":
            return letters.encode("ascii", "ignore").decode()
        return "".join(letter for letter in letters if not unicodedata.combining(letter))


@cache
def _any_word(with_signs: bool) -> str:
    """`\\w` leaves out combining marks, such as the vowels of Hindi."""
    marks = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] == "M")
    letter = rf"[^\W{_UNSPACED}]" if with_signs else r"\w"
    run = rf"{letter}(?:{letter}|[{marks}])*"
    word = rf"{run}(?:['\u2019]{run})*"
    # Commas and the like only keep words apart.
    return rf"{word}|[{_UNSPACED}]|[^\w\s,;|]+" if with_signs else word
