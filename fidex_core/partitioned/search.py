"""Searching a sample, counting the result on all rows, and searching again with its mistakes."""

from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np

from fidex_core.data.table import Table
from fidex_core.errors import ModelError, OptionError
from fidex_core.evaluation.report import Report, Totals, as_report
from fidex_core.model import scoring
from fidex_core.model.extractors import LocalExtractor, RuleExtractor
from fidex_core.model.labelling import as_model_error, positions_among
from fidex_core.model.predictor import Predictor
from fidex_core.model.reference import Reference
from fidex_core.partitioned.frames import Partitions
from fidex_core.partitioned.samples import SAID, merged, rows_of
from fidex_core.partitioned.tasks import Labeller, Query, Tally
from fidex_core.rules.rule import Rule
from fidex_core.rules.ruleset import RuleSet

# The sample has this many cells, within these numbers of rows.
_CELLS, _FEWEST_ROWS, MOST_ROWS = 4_000_000, 5_000, 60_000
_FIRST_ROWS, _ROUNDS = 2_000, 4
# The mistakes taken in after a round, as a share of the sample. They would mislead a list, whose
# rules need not be pure, if they were many.
_MISTAKES, _MISTAKES_FOR_A_LIST = 0.5, 0.03
# A further round must mend this share of the mistakes.
_PROGRESS = 0.05


class LargeTable:
    """The `Dataset` of a Dask frame. Its `reference` is of a sample."""

    def __init__(
        self,
        partitions: Partitions,
        predictor: Predictor,
        read: Callable[[Any], Table],
        refer: Callable[[Predictor, Table, Any], Reference],
        seed: int,
    ) -> None:
        if not predictor.is_live:
            raise ModelError("Recorded predictions need a table that fits in memory.")
        self.partitions, self._read, self._refer, self._seed = partitions, read, refer, seed
        self._counted: tuple[RuleSet, Totals] | None = None  # the latest rules
        rows = read(partitions.first(_FIRST_ROWS))
        with as_model_error(predictor.name, "take these rows"):
            self._labeller = Labeller(predictor, predictor.bind(rows), rows.take([]))
        self._size = min(max(_CELLS // len(rows.schema), _FEWEST_ROWS), MOST_ROWS)
        self._model = predictor
        reference = self._sampled()
        # Rows may settle a question, such as the edges of bands. The first sample does, for good.
        if reference.basis.question is not None:
            self._model = settled = reference.predictor
            if settled.question != self._labeller.bound.question:
                self._labeller = Labeller(settled, settled, reference.rows.model_input.take([]))
                reference = self._sampled()
        self.reference = reference
        self.n_rows, self.digests = sum(partitions.sizes), partitions.digests
        self.given: Any = reference.rows
        self._true_classes = partitions.true_classes(reference)
        differing = positions_among(reference.classes, list(self._sample[SAID])) != reference.labels
        if differing.any():
            raise ModelError(
                f"The model labelled {differing.sum():,} rows of the sample otherwise than in "
                "their partitions, so its answers vary. If it reads categories by "
                "their codes, give each column one categorical type, as in training."
            )

    def _sampled(self) -> Reference:
        self._sample = self.partitions.label(self._labeller, self._size, self._seed)
        return self._reference_of(self._sample)

    def _reference_of(self, sample: Any) -> Reference:
        return self._refer(self._model, self._read(rows_of(sample)), None)

    def extract(self, extractor: RuleExtractor) -> RuleSet:
        innermost: Any = extractor
        while hasattr(innermost, "extractor"):
            innermost = innermost.extractor
        if getattr(innermost, "checkpoint", None):
            raise OptionError("A Dask frame is searched in rounds, and takes no checkpoint.")
        return self._search(extractor.extract, None)

    def explain(self, extractor: LocalExtractor, rows: Table) -> RuleSet:
        # Each round's sample has categories of its own.
        return self._search(lambda r: extractor.explain(r, r.rows.conform(rows.native())), rows)

    def rows_at(self, numbers: Sequence[int]) -> Table:
        return self.reference.rows.conform(self.partitions.rows_at(numbers))

    def _search(self, find: Callable[[Reference], RuleSet], explained: Table | None) -> RuleSet:
        """The best of a few rounds of `find`, with figures that are counted on all rows."""
        rules, tally, seen = self._best_round(find, explained is not None)
        note = f"The search saw {seen:,} of the {self.n_rows:,} rows. The figures count them all."
        details = {"rows_searched": seen}
        if explained is None and rules.classes:
            details["rows_unexplained"] = self.n_rows - tally.sums.total("explained")
            if rules.vote != "first":  # a list leaves rows to its default on purpose
                note += f" For {details['rows_unexplained']:,}, no rule of the model's class fires."
        stale = ("min_fidelity=", "min_covering=")
        notes = [note, *self.reference.notes, *(n for n in rules.notes if not n.startswith(stale))]
        found = replace(
            rules, notes=list(dict.fromkeys(notes)), details={**rules.details, **details}
        )
        return self._scored(found, tally, explained)

    def _best_round(
        self, find: Callable[[Reference], RuleSet], is_local: bool
    ) -> tuple[RuleSet, Tally, int]:
        """Its rules, their counts, and the rows that it searched."""
        sample, reference, rounds, fewest = self._sample, self.reference, [], float("inf")
        for number in range(1, _ROUNDS + 1):
            rules = find(reference)
            is_list = rules.vote == "first"
            room = int((_MISTAKES_FOR_A_LIST if is_list else _MISTAKES) * self._size)
            tally = self._count(rules, room, is_local, number)
            wrong = _wrong(tally, is_list, is_local)
            rounds.append((wrong, number, (rules, tally, len(sample))))
            larger = merged([sample, tally.mistakes])
            if (
                number == _ROUNDS
                or len(larger) == len(sample)
                or wrong >= (1 - _PROGRESS) * fewest
                # A list that saw more mistakes than it would be given has chosen to make them.
                or (is_list and wrong * len(sample) > room * self.n_rows)
                or (is_local and not rules.settings.get("min_fidelity"))
            ):
                break
            sample, reference, fewest = larger, self._reference_of(larger), wrong
        return min(rounds)[2]

    def scored(self, rules: RuleSet) -> RuleSet:
        return self._scored(rules, self._count(rules, 0, False, 0), None)

    def evaluate(self, rules: RuleSet, y: Any) -> Report:
        if y is not None:
            raise OptionError("Give y for a Dask frame to the Explainer, or pass the frame too.")
        if self._counted is None or self._counted[0] is not rules:
            asked = _query(rules, self.reference, self._true_classes)
            self._counted = rules, self.partitions.count(self._labeller, asked).sums
        return as_report(rules, self.reference, self._counted[1], True)

    def _count(self, rules: RuleSet, n_mistakes: int, is_local: bool, number: int) -> Tally:
        bounds: dict[int, list[float]] = {}
        for condition in (c for rule in rules for c in rule.conditions if c.categories is None):
            own = bounds.setdefault(rules.schema.position(condition.feature), [])
            own += condition.low, condition.high
        asked = _query(rules, self.reference, self._true_classes)._replace(
            bounds={j: np.unique(own) for j, own in bounds.items()},
            n_mistakes=n_mistakes,
            is_local=is_local,
            seed=(self._seed, number),
        )
        return self.partitions.count(self._labeller, asked)

    def _scored(self, rules: RuleSet, tally: Tally, explained: Table | None) -> RuleSet:
        height = max(map(len, tally.nearest.values()), default=1)
        values = np.full((height, len(rules.schema)), np.nan, order="F")
        for j, own in tally.nearest.items():
            values[: len(own), j] = own
        printer = scoring.BoundPrinter(Table(rules.schema, values, self.reference.rows._form))
        basis = replace(rules.basis, n_rows=self.n_rows)
        if explained is not None:
            explained = Table.for_schema(rules.schema, explained)
        counted = scoring.with_figures(rules, tally.sums.covered, basis, printer, explained)
        scored = replace(rules, rules=[_marked(r, rules) for r in counted], basis=basis)
        if rules.vote == "first":
            scored = scored._with_decided(tally.sums.decided, tally.sums.of_class.sums["rows"])
        elif rules.vote == "sum":
            scored = scored._with_fit(tally.sums.of_class)
        # Votes go by support, so the counts hold for these rules only if none has other votes now.
        self._counted = (scored, tally.sums) if scored._digest == rules._digest else None
        return scored


def evaluate(rules: RuleSet, reference: Reference, X: Any, y: Any, digests: Set[str]) -> Report:
    """On another frame, which may still hold the reference rows: those with these `digests`."""
    reference.need_live_model("A report on a Dask frame")
    partitions, raw = Partitions(X, y, reference.n_jobs), reference.rows.model_input
    labeller = Labeller(reference.predictor, reference.predictor, raw.take([]))
    asked = _query(rules, reference, partitions.true_classes(reference))
    tally = partitions.count(labeller, asked)
    return as_report(rules, reference, tally.sums, tally.digests == digests)


def _query(rules: RuleSet, reference: Reference, true_classes: Any) -> Query:
    reference.class_positions(rules.classes)  # which refuses rules of other classes
    light = replace(rules, artifacts={})
    return Query(light, reference.classes, reference.basis.class_names, true_classes)


def _wrong(tally: Tally, is_list: bool, is_local: bool) -> int:
    sums = tally.sums
    if is_local:
        return sums.total("disputed")
    unexplained = 0 if is_list else sums.total("rows") - sums.total("explained")
    return sums.total("rows") - sums.total("fidelity") + unexplained


def _marked(rule: Rule, rules: RuleSet) -> Rule:
    """A rule that met its targets on the sample may miss them on all rows, or the reverse."""
    missed = [miss for miss in rule.missed if not miss.startswith(("min_fidelity", "min_covering"))]
    for name, figure in ("min_covering", rule.support), ("min_fidelity", rule.fidelity):
        if (target := rules.settings.get(name)) and (figure or 0) < target:
            missed.append(f"{name}={target:g}")
    return replace(rule, missed=missed)
