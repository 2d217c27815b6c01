"""Counting what rules cover among the reference rows, and shortening their bounds for print."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from operator import attrgetter

import numpy as np

from fidex_core.data.table import Table
from fidex_core.model.labelling import Answers
from fidex_core.rules.bounds import Printed, print_in_full, print_number, print_time
from fidex_core.rules.condition import Condition
from fidex_core.rules.decided import Counts
from fidex_core.rules.mark import Mark
from fidex_core.rules.matching import Index, Matcher, Pairs
from fidex_core.rules.rule import Basis, Rule


class BoundPrinter:
    """Gives conditions short bounds that put every reference row on the same side."""

    def __init__(self, rows: Table) -> None:
        self.rows = rows
        self._whole: dict[int, bool] = {}
        self._known: dict[tuple[int, float], tuple[float, float, bool]] = {}

    def shorten(
        self, condition: Condition, also: np.ndarray | None = None, mark: Mark | None = None
    ) -> Condition:
        """`also` is one more encoded row that must stay on its side.

        The printed condition keeps a `mark` true: it is no wider if proved, no narrower if refuted.
        """
        if mark and mark.earlier is not None:
            return condition
        j = self.rows.schema.position(condition.feature)
        low, high = condition.low, condition.high
        # Each printed bound stays between two stops.
        stops = [[-math.inf, math.inf], [-math.inf, math.inf]]
        if mark and mark.is_guarantee:
            middle = low / 2 + high / 2  # so that the two cannot cross
            stops = [[low, middle], [middle, high]]
        elif mark and mark.status == "refuted":
            stops = [[-math.inf, low], [high, math.inf]]
        value = math.nan if also is None else float(also[j])
        olds = condition._printed
        return condition._with_printed(
            self._print(j, value, low, olds[0], stops[0]),
            self._print(j, value, high, olds[1], stops[1]),
        )

    def in_full(self, condition: Condition, whole: bool) -> Condition:
        """With bounds that mean just what the exact ones do, for `whole` numbers or for any."""
        feature = self.rows.schema.features[self.rows.schema.position(condition.feature)]
        exact = condition._with_printed(None, None).as_typed(feature.kind)
        if not whole or feature.kind != "number":
            return exact
        ends = zip((exact.low, exact.high), exact._printed, condition._printed, strict=True)
        return exact._with_printed(
            *(
                full if full in (None, old) else print_number(b, b // 1, b // 1 + 1, True)
                for b, full, old in ends
            )
        )

    def _print(
        self, j: int, value: float, bound: float, old: Printed | None, stops: Sequence[float]
    ) -> Printed | None:
        if not math.isfinite(bound):
            return None
        feature = self.rows.schema.features[j]
        if feature.statement and 0 <= bound < 1:
            return Printed("")
        if old and old == print_in_full(feature.kind, bound):  # as typed, and right on any rows
            return old
        if (j, bound) not in self._known:
            self._known[j, bound] = self._neighbours(j, bound)
        below, above, whole = self._known[j, bound]
        first, last = max(below, stops[0]), min(above, stops[1])
        if below < value < above:
            first, last = (max(first, value), last) if value <= bound else (first, min(last, value))
            whole = whole and value.is_integer()
        return _between(feature.kind, bound, first, last, whole)

    def _neighbours(self, j: int, bound: float) -> tuple[float, float, bool]:
        """The feature's values on either side of a bound, and whether all its values are whole."""
        if not self.rows.is_sparse and self.rows.values.dtype == np.uint8:
            return math.floor(bound), math.floor(bound) + 1, True
        values = self.rows.distinct(j)
        if j not in self._whole:
            self._whole[j] = bool((values == np.floor(values)).all())
        place = int(values.searchsorted(bound, side="right"))
        below = float(values[place - 1]) if place else -math.inf
        return below, float(values[place]) if place < len(values) else math.inf, self._whole[j]


@lru_cache(1 << 14)
def _between(kind: str, bound: float, below: float, above: float, whole: bool) -> Printed:
    if kind != "number":
        return print_time(kind, bound, below, above)
    has_whole = math.floor(bound) >= below or math.ceil(bound) <= above
    return print_number(bound, below, above, whole and has_whole)


def count_covered(
    rules: Sequence[Rule], classes: Index, answers: Answers, n_jobs: int = 1
) -> Counts:
    """`classes` holds the position of each rule's label."""
    rows, labels, scores, truth, measures = answers
    matcher = Matcher([rule.conditions for rule in rules], rows.schema)

    def count(pairs: Iterable[Pairs]) -> Counts:
        counts = Counts(len(rules))
        for rule, row in pairs:
            said = classes[rule]
            columns = {
                "agreeing": labels[row] == said,
                "right": None if truth is None else truth[row] == said,
                "score": None if scores is None else scores[row, said],
            }
            counts.add(rule, columns, {name: values[row] for name, values in measures.items()})
        return counts

    total, blocks = Counts(len(rules)), matcher.blocks(rows)
    with ThreadPoolExecutor(n_jobs) as pool:
        for counts in (pool.map if len(blocks) > 1 else map)(count, blocks):
            total += counts
    return total


def with_figures(
    rules: Sequence[Rule],
    counts: Counts,
    basis: Basis,
    printer: BoundPrinter,
    explained: Table | None,
) -> list[Rule]:
    # By feature, so that each one's values are sorted once however few of them are kept.
    shared = {id(c): c for rule in rules if explained is None for c in rule.conditions}
    by_feature = sorted(shared.values(), key=attrgetter("feature"))
    shortened, scored = {id(c): printer.shorten(c) for c in by_feature}, []
    for i, draft in enumerate(rules):
        if explained is None and draft.mark is None:
            conditions = [shortened[id(condition)] for condition in draft.conditions]
        else:
            own = None if explained is None else explained.values_at([i])[0]
            conditions = [printer.shorten(c, own, draft.mark) for c in draft.conditions]
        if basis.mean is not None:  # so that a reader's own sum is what `predict` gives
            features = (basis.schema.features[basis.schema.position(c.feature)] for c in conditions)
            conditions = [c.as_printed(f.kind) for c, f in zip(conditions, features, strict=True)]
        rule = draft._with(
            conditions=tuple(conditions),
            support=counts.count("rows", i),
            fidelity=counts.mean("agreeing", i) if basis.classes else None,
            accuracy=counts.mean("right", i),
            confidence=counts.mean("score", i) if basis.classes else None,
            measures=counts.measures(i),
            basis=basis,
            after=None,
        )
        scored.append(rule._as_counted())
    return scored
