"""What a worker does with one partition. Nothing here depends on which worker that is."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fidex_core._util.files import digest
from fidex_core.data.schema import Plain, plain
from fidex_core.data.table import Table
from fidex_core.errors import ModelError
from fidex_core.evaluation.report import Totals, sum_up
from fidex_core.model.labelling import Answers, as_model_error, ask, measures_of, positions_among
from fidex_core.model.predictor import Predictor
from fidex_core.partitioned.samples import draw, merged
from fidex_core.rules.ruleset import RuleSet

_CELLS_AT_ONCE = 1 << 22
# A column that is no label at all may have as many values as rows.
_MOST_TRUE_LABELS = 10_000
# A model need not bear two threads at once. Most use all cores by themselves.
_ONE_AT_A_TIME = threading.Lock()


class Labels(NamedTuple):
    """The model's answers for a partition, and the digest of its rows."""

    said: pd.Categorical
    digest: str


class Labeller(NamedTuple):
    """`bound` is the model ready for rows that are `like` these, and `model` as it came."""

    model: Predictor
    bound: Predictor
    like: Table

    def batches(self, frame: pd.DataFrame) -> Iterator[tuple[slice, Table]]:
        step = max(_CELLS_AT_ONCE // len(self.like.schema), 1)
        for batch in (slice(start, start + step) for start in range(0, len(frame), step)):
            yield batch, self.like.conform(frame.iloc[batch])

    def label(self, frame: pd.DataFrame) -> Labels:
        parts = [pd.Categorical([], pd.Index([], object))]
        for _, rows in self.batches(frame):
            with _ONE_AT_A_TIME:
                try:
                    predictor, found = self.bound, ask(self.bound, rows, False, False)[0]
                except ModelError:  # a function may have a class that it did not show before
                    with as_model_error(self.model.name, "take these rows"):
                        predictor = self.model.bind(rows)
                    found = ask(predictor, rows, False, False)[0]
            labels = list(map(plain, predictor.classes)) or [0]  # a regressor's rows all have 0
            parts.append(pd.Categorical.from_codes(found, pd.Index(labels, object)))
        return Labels(pd.api.types.union_categoricals(parts), self.digest(frame))

    def digest(self, frame: pd.DataFrame) -> str:
        """Of some rows, in the model's columns where those go by name."""
        some = frame.iloc[:: len(frame) // 64 + 1]
        named = some.filter(self.like.schema.names)
        cells = (named if named.shape[1] else some).to_numpy(dtype=object).tolist()
        return f"{len(frame)} {digest(ascii(cells).encode())}"


class Query(NamedTuple):
    """What to count. With `bounds`, the values beside them and `n_mistakes` rows to learn from.

    `true_classes` are the classes as the true labels spell them, or None to leave those out.
    """

    rules: RuleSet
    classes: tuple[Plain, ...]
    class_names: tuple[str, ...] | None
    true_classes: Sequence[Plain] | None
    bounds: Mapping[int, NDArray[np.float64]] = {}
    n_mistakes: int = 0
    is_local: bool = False
    seed: tuple[int, ...] = ()


class Tally(NamedTuple):
    """`nearest` holds, by feature, the values on both sides of each bound.

    `digests` tell which partitions were counted.
    """

    sums: Totals
    nearest: dict[int, NDArray[np.float64]]
    mistakes: pd.DataFrame
    digests: frozenset[str]


def label(
    frame: pd.DataFrame, _: Any, place: int, labeller: Labeller, size: int, seed: int
) -> tuple[Labels, pd.DataFrame]:
    labels = labeller.label(frame)
    return labels, draw(frame, np.arange(len(frame)), place, (seed,), size, labels.said)


def true_labels(y: pd.Series, predictor: Predictor) -> Counter[Any]:
    """How often each label occurs. All gaps are None."""
    labels = predictor.true_labels(y) if len(y) else None
    if labels is None:
        return Counter()
    counts = pd.Series(labels).value_counts(dropna=False).iloc[:_MOST_TRUE_LABELS]
    return Counter({None if pd.isna(label) else label: n for label, n in counts.items() if n})


def count(
    frame: pd.DataFrame, y: Any, place: int, labels: Labels | None, labeller: Labeller, asked: Query
) -> Tally | None:
    if not len(frame):
        return None
    if labels is None or labels.digest != labeller.digest(frame):  # a shuffle may reorder rows
        labels = labeller.label(frame)
    said = positions_among(asked.classes, list(labels.said.categories))[labels.said.codes]
    if said.min() < 0:
        raise ModelError(
            f"The model gave {labels.said[said.argmin()]!r}, which it gave no reference row. "
            "List all its labels in the adapter option `classes`."
        )
    rules, tallies = asked.rules, []
    for batch, raw in labeller.batches(frame):
        own_y = None if y is None else y.iloc[batch]
        with _ONE_AT_A_TIME:
            measures = measures_of(labeller.bound, raw, own_y)
        rows, truth = Table.for_schema(rules.schema, raw), _truth(labeller.bound, own_y, asked)
        answers = Answers(rows, said[batch], None, truth, measures)
        sums, is_mistake, is_disputed = sum_up(rules, asked.classes, answers, asked.class_names)
        nearest = {j: _around(rows.distinct(j, False), cuts) for j, cuts in asked.bounds.items()}
        if rules.vote != "first":
            is_mistake = is_disputed if asked.is_local else is_mistake | is_disputed
        wrong = batch.start + np.flatnonzero(is_mistake)
        mistakes = draw(frame, wrong, place, (*asked.seed, batch.start), asked.n_mistakes)
        tallies.append(Tally(sums, nearest, mistakes, frozenset([labels.digest])))
    return added(tallies, asked)


def added(tallies: Sequence[Tally | None], asked: Query) -> Tally | None:
    found = [tally for tally in tallies if tally is not None]
    if len(found) < 2:
        return found[0] if found else None
    nearest = {
        j: _around(np.unique(np.concatenate([tally.nearest[j] for tally in found])), cuts)
        for j, cuts in asked.bounds.items()
    }
    mistakes = merged([tally.mistakes for tally in found], asked.n_mistakes)
    digests = frozenset(own for tally in found for own in tally.digests)
    return Tally(Totals.added([tally.sums for tally in found]), nearest, mistakes, digests)


def _around(values: NDArray[np.float64], bounds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of sorted `values`, the neighbours of each bound, and one fraction if there is any."""
    places = values.searchsorted(bounds, side="right")
    places = np.r_[places - 1, places, np.flatnonzero(values != np.floor(values))[:1]]
    return values[np.unique(places[(places >= 0) & (places < len(values))])]


def _truth(predictor: Predictor, y: Any, asked: Query) -> NDArray[np.intp] | None:
    if asked.true_classes is None:
        return None
    y = predictor.true_labels(y)
    codes, found = pd.factorize(y if isinstance(y, pd.Series) else np.asarray(y))
    return positions_among(asked.true_classes, list(found))[codes]
