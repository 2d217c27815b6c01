"""Rules about text, in terms of the words that it contains."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property
from itertools import compress, pairwise
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fidex_core import DataError, Feature, Inputs, OptionError, Representation, Schema, Table
from fidex_core.options import whole
from fidex_plugins.representations._tokens import Tokeniser

__all__ = ["Words"]

# Unless told, a column is free text if its different values have this many words on average.
_WORDS_OF_A_TEXT = 3
# A text has no spaces to speak of if it has less than one in this many characters.
_UNSPACED = 20
_SAMPLE = 1000


class Words(Representation):
    """One feature for each word of each column of text. Other columns stay as they are.

    `columns` names those that hold free text, where the model does not tell. It may also map each
    to its `pattern`, `lowercase`, `strip_accents`, `marks`, `characters`, `separator` and `words`.
    Those words have a feature, and so have the `max_words` commonest of the reference texts.
    """

    manner = "texts that it covers, with half of their other words replaced at random"

    def __init__(
        self,
        raw: Schema,
        columns: str | Sequence[str] | Mapping[str, Any] | None = None,
        max_words: int = 20_000,
    ) -> None:
        super().__init__(raw)
        if raw.image_shape is not None:
            raise DataError('Words are for text, but these rows are images. Try "regions".')
        self._max_words = whole("max_words", max_words)
        names = [columns] if isinstance(columns, str) else columns or ()
        try:
            given = dict(names) if isinstance(names, Mapping) else {name: {} for name in names}
            found = msgspec.convert(given, dict[str, Tokeniser])
        except (msgspec.ValidationError, TypeError) as error:
            raise OptionError(f"columns should name the columns of text: {error}.") from error
        self._given, self._columns = given, {raw.position(name): found[name] for name in found}
        for j in self._columns:
            if raw.features[j].kind != "category":
                raise DataError(f"Column {raw.names[j]!r} holds {raw.features[j].kind}s, not text.")
        self._plain = [j for j in range(len(raw)) if j not in self._columns]
        # Each feature is a part: first the other columns, then the words.
        self._words = [
            (j, word) for j, own in self._columns.items() for word in dict.fromkeys(own.words or ())
        ]
        self._numbers = {key: k for k, key in enumerate(self._words, len(self._plain))}
        if self._plain:
            self.manner = "rows moved into the rule, with half of their other words replaced"

    @property
    def settings(self) -> Mapping[str, Any]:
        return self._with_words(lambda j, own: own.words)

    def learn(self, rows: Table, inputs: Inputs) -> Mapping[str, Any]:
        learnt = {}
        for j in self._columns or inputs.text or _free_texts(rows):
            given = dict(self._given.get(self.raw.names[j], {}))
            asked = given.pop("words", None) or ()
            some = _texts(rows, j, slice(None, None, -(-len(rows) // _SAMPLE)))
            own = _tokeniser(some, inputs.text.get(j, {}), given)
            _, firsts, sizes = np.unique(rows.values[:, j], return_index=True, return_counts=True)
            counts: Counter[str] = Counter()
            for text, size in zip(_texts(rows, j, firsts), sizes.tolist(), strict=True):
                counts.update(dict.fromkeys(own.split(text), size))
            known = counts.keys() - {""} if own.words is None else counts.keys() & own.words
            common = sorted(known, key=lambda word: (-counts[word], word))[: self._max_words]
            own.words = sorted({*common, *asked})
            learnt[self.raw.names[j]] = msgspec.to_builtins(own)
        if not learnt:
            raise DataError(
                "No column holds free text. Name any that does, with "
                "representation_options={'columns': [...]}."
            )
        if len(learnt) == len(self.raw) and not any(own["words"] for own in learnt.values()):
            raise DataError("The texts have no word that the model reads.")
        return {"columns": learnt}

    def widen(self, rows: Table) -> Mapping[str, Any]:
        def words(j: int, own: Tokeniser) -> list[str]:
            found = {w for text in _texts(rows, j) for w in own.split(text)}
            return [*(own.words or ()), *sorted(found - {"", *(own.words or ())})]

        return self._with_words(words)

    def narrow(self, names: Collection[str]) -> Mapping[str, Any]:
        """A rule file then shows no more of the reference texts than its rules do."""
        cited = {key for key, k in self._numbers.items() if self.features[k].name in names}
        return self._with_words(lambda j, own: [w for w in own.words or () if (j, w) in cited])

    def _with_words(self, words: Callable[[int, Tokeniser], Any]) -> Mapping[str, Any]:
        return {
            "columns": {
                self.raw.names[j]: msgspec.structs.asdict(own) | {"words": words(j, own)}
                for j, own in self._columns.items()
            }
        }

    @cached_property
    def features(self) -> Sequence[Feature]:
        names = self.raw.names
        return [
            *(self.raw.features[j] for j in self._plain),
            *(
                Feature(f'{f"{names[j]} " * (len(names) > 1)}contains "{word}"', statement=True)
                for j, word in self._words
            ),
        ]

    def encode(self, rows: Table) -> Any:
        found = sparse.csr_array(rows.values[:, self._plain].astype(np.float64))
        found.resize((len(rows), len(self.features)))
        for j, own in self._columns.items():
            _, firsts, of_row = np.unique(rows.values[:, j], return_index=True, return_inverse=True)
            keys = ({(j, word) for word in own.split(text)} for text in _texts(rows, j, firsts))
            listed = [sorted(self._numbers[k] for k in each if k in self._numbers) for each in keys]
            starts = np.cumsum([0, *map(len, listed)])
            places = np.array([k for each in listed for k in each], dtype=np.intp)
            shape = len(firsts), len(self.features)
            found = found + sparse.csr_array((np.ones(len(places)), places, starts), shape)[of_row]
        return found

    @cached_property
    def parts(self) -> Sequence[str]:
        names = self.raw.names
        return [
            *(names[j] for j in self._plain),
            *(f'"{word}"' + f" in {names[j]}" * (len(names) > 1) for j, word in self._words),
        ]

    def present(self, row: Table) -> NDArray[np.intp]:
        return np.union1d(np.arange(len(self._plain)), self.encode(row).indices).astype(np.intp)

    def spans(self, row: Table, parts: Collection[int]) -> Mapping[str, Sequence[tuple[int, int]]]:
        return {
            self.raw.names[j]: [
                (start, end)
                for word, start, end in own.places(_texts(row, j)[0])
                if self._numbers.get((j, word)) in parts
            ]
            for j, own in self._columns.items()
        }

    def swapped(self, rows: Table, donors: Table, taken: Sequence[Collection[int]]) -> Table:
        """A word that only the donor has is put at the end."""
        texts: dict[int, list[str]] = {}
        for j, own in self._columns.items():
            split, places = cache(own.split), cache(own.places)
            pairs = zip(*(_texts(t, j) for t in (rows, donors)), taken, strict=True)
            texts[j] = []
            for text, theirs, parts in pairs:
                keys = (self._words[k - len(self._plain)] for k in parts if k >= len(self._plain))
                if not (words := {word for column, word in keys if column == j}):
                    texts[j].append(text)
                    continue
                new = words.intersection(split(theirs)).difference(split(text))
                # As the donor writes them, for a function may heed capitals.
                spelt = {w: theirs[a:b] for w, a, b in (places(theirs) if new else ()) if w in new}
                added = [spelt[word] for word in sorted(spelt)]
                lost = words.difference(split(theirs))
                # A run must not be blamed for its neighbours. One that goes alone takes them along.
                stay = set(split(text)) - lost if own.characters and len(lost) > 1 else set()
                texts[j].append(own.edited(text, places(text), lost, stay, added))
        return self._made(rows, donors, texts, taken)

    def kept(
        self, rows: Table, donors: Table, kept: Sequence[Collection[int]], rng: np.random.Generator
    ) -> Table:
        """Each other word goes with a chance of one half. Each other column is the donor's.

        A text gains half as many words as its donor has, each drawn from all the donors' words.
        """
        texts: dict[int, list[str]] = {}
        for j, own in self._columns.items():
            places, texts[j] = cache(own.places), []
            ours, theirs = (_texts(t, j) for t in (rows, donors))
            stock = [(word, text[a:b]) for text in theirs for word, a, b in places(text)]
            for text, other, parts in zip(ours, theirs, kept, strict=True):
                words = dict.fromkeys(word for word, _, _ in places(text))
                stay = {word for word in words if self._numbers.get((j, word)) in parts}
                lost = {*compress(words, rng.random(len(words)) < 0.5)} - stay
                chances = rng.random(rng.binomial(len(places(other)), 0.5))
                drawn = (stock[int(chance * len(stock))] for chance in chances)
                added = [spelt for w, spelt in drawn if self._numbers.get((j, w)) not in parts]
                # Signs that no rule can cite must vary too, so they go with the word before.
                spans = [
                    (w, a, _past_signs(text, b) if w in lost else b) for w, a, b in places(text)
                ]
                texts[j].append(own.edited(text, spans, lost, stay, added))
        plain = set(range(len(self._plain)))
        return self._made(rows, donors, texts, [plain.difference(parts) for parts in kept])

    def _made(
        self, rows: Table, donors: Table, texts: dict[int, list[str]], taken: Sequence[Any]
    ) -> Table:
        """`rows` with these texts, and with the other columns that are `taken` from `donors`."""
        made = rows.joined(donors).knowing(texts)
        (values, theirs), features = np.split(made.values.astype(float), 2), made.schema.features
        for k, j in enumerate(self._plain):
            values[:, j] = np.where([k in parts for parts in taken], theirs[:, j], values[:, j])
        for j, new in texts.items():
            is_gap = np.isnan(values[:, j]) & np.array([not text for text in new], dtype=bool)
            values[:, j] = np.where(is_gap, np.nan, [features[j].codes[text] for text in new])
        return made.with_values(values)


def _texts(rows: Table, j: int, among: Any = slice(None)) -> list[str]:
    """A missing text has no words."""
    known, codes = rows.schema.features[j].categories, rows.values[among, j]
    return ["" if code != code else str(known[int(code)]) for code in codes.tolist()]


def _tokeniser(texts: list[str], told: Mapping[str, Any], given: Mapping[str, Any]) -> Tokeniser:
    """A model that may read any character gets words and marks, or else runs of characters."""
    found = dict(told, characters=None)
    if not given.get("pattern") and (told.get("characters") or not told.get("pattern")):
        found |= {"pattern": None, "marks": True}
        counts = Counter(word for text in texts for word in Tokeniser().split(text))
        # Words that never come again can be in no rule.
        once = sum(len(word) for word, count in counts.items() if count == 1)
        joined = "".join(texts)
        if 2 * once > len(joined) > _UNSPACED * joined.count(" "):
            found["characters"] = told.get("characters") or (1, 3)
    own = msgspec.convert({**found, **given}, Tokeniser)
    pairs = ((text, *pair) for text in texts for pair in pairwise(own.places(text)))
    gaps = Counter(text[left[2] : right[1]] for text, left, right in pairs)
    usual = next((gap for gap, _ in gaps.most_common() if re.fullmatch(r"\W+", gap)), " ")
    own.separator = given.get("separator", "" if own.characters else usual)
    return own


def _past_signs(text: str, start: int) -> int:
    return next((k for k in range(start, len(text)) if text[k].isalnum()), len(text))


def _free_texts(rows: Table) -> list[int]:
    def is_free(feature: Feature) -> bool:
        texts = [text for text in feature.categories[:1000] if isinstance(text, str)]
        return len(texts) > 20 and len(" ".join(texts).split()) >= _WORDS_OF_A_TEXT * len(texts)

    features = rows.schema.features
    if len(features) == 1 and features[0].kind == "category":
        return [0]
    return [j for j, feature in enumerate(features) if is_free(feature)]
