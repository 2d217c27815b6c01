"""Robust: one rule for one row, which holds on rows that are moved into it."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Annotated

from fidex_core import HyperplaneSource, LocalExtractor, Reference, Rule, RuleSet, Table
from fidex_core.options import number, refusal, whole
from fidex_plugins.representations.pinned import Pin
from fidex_plugins.representations.regions import Regions
from fidex_plugins.search.binning.features import allowed_features, notes_on_ignored
from fidex_plugins.search.binning.ignored import ignored_for
from fidex_plugins.search.options import Options
from fidex_plugins.search.robust.bins import Index
from fidex_plugins.search.robust.evidence import Evidence, notes_on_misses, with_evidence
from fidex_plugins.search.robust.photographs import PhotographSearch
from fidex_plugins.search.robust.queries import Queries, Steps, run_together
from fidex_plugins.search.robust.request import Request
from fidex_plugins.search.robust.search import robust_rule

__all__ = ["Robust"]

# Unless told, a rule asks about inputs of this many cells in all, within these counts.
_CELLS, _FEWEST_CALLS, _MOST_CALLS_FOR_PARTS = 1 << 26, 1100, 12_000
_CELLS_OF_A_PHOTOGRAPH = 128 * 128 * 3
# Rows are explained together while their samples, of about this many rows, fit in these cells.
_MOST_TOGETHER, _SAMPLE_ROWS, _CELLS_TOGETHER = 64, 5000, 1 << 24


@dataclass(frozen=True, kw_only=True)
class Robust(Options, LocalExtractor):
    """Finds a wide, short rule that covers a row and holds when everything else varies.

    A random reference row is *moved into* a rule by redrawing each feature that fails it from the
    reference values that meet it. The rule's *precision* is the share of such rows to which the
    model gives its label. It is measured on a sample that the search never saw. The rule's notes
    give it, and so do `details["precision"]` and, with 95% confidence, `details["lower_bound"]`.
    A rule whose bound is under `min_precision` says so in `missed`.

    Texts and images are made from those that the rule covers, with about half of the rest replaced.
    A photograph's rule pins a window to its own pixels, unless features are named.
    """

    min_precision: Annotated[float, "The share of moved rows on which a rule should hold."] = 0.95
    max_conditions: Annotated[int, "The most conditions in one rule."] = 20
    max_model_calls: Annotated[int | None, "The most rows to ask the model about, a rule."] = None
    include_features: Annotated[Collection[str] | None, "Use only these features."] = None
    exclude_features: Annotated[Collection[str], "Never use these features."] = ()

    needs = (HyperplaneSource,)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle("min_precision", number, 1, but=0)
        self._settle("max_conditions", whole)
        self._settle("max_model_calls", whole, 10)
        if self.min_precision == 1:
            raise refusal("min_precision", 1, "less than 1, as no sample can show 100%")

    def explain(self, reference: Reference, rows: Table) -> RuleSet:
        reference.need_live_model("A robust rule")
        reference, rows = reference.widened(rows)
        requests = list(self.requests(reference, rows, reference.predict(rows)))
        allowed = allowed_features(reference, self.include_features, self.exclude_features)
        unused = set(allowed).difference(*(request.features for request in requests))
        ignored = notes_on_ignored(reference, allowed, unused)
        reference, rules = self.rules(reference, rows, requests)
        return reference.ruleset(
            rules,
            hyperplanes=reference.hyperplanes(),
            settings=self._settings("robust", reference),
            notes=[*notes_on_misses(rules), *ignored],
        )

    def requests(self, reference: Reference, rows: Table, labels: Index) -> Iterator[Request]:
        """What is asked of each row's rule."""
        allowed = allowed_features(reference, self.include_features, self.exclude_features)
        unless_told = math.inf if reference.made_up.parts is None else calls_for(reference)
        limits = self.min_precision, self.max_conditions, self.max_model_calls or unless_told
        for i, ignored in enumerate(ignored_for(reference, rows, labels)):
            features = [j for j in allowed if j not in ignored] if ignored else allowed
            yield Request(reference, rows.take([i]), int(labels[i]), features, *limits)

    def rules(
        self, reference: Reference, rows: Table, requests: Iterable[Request]
    ) -> tuple[Reference, list[Rule]]:
        """One rule a row, after the reference that has their features."""
        parts, pins, waiting = reference.made_up.parts, dict[str, Pin](), iter(requests)
        is_photograph = isinstance(parts, Regions) and len(parts.raw) > _CELLS_OF_A_PHOTOGRAPH

        def search(request: Request) -> Steps[tuple[Rule, Evidence, int]]:
            queries = Queries(reference, request.label)
            is_free = request.start is None and len(request.features) == len(rows.schema)
            if is_photograph and is_free:
                test = yield from PhotographSearch(request, queries).run(pins)
            else:
                # A copy, so that what the search remembers goes with it.
                test = yield from robust_rule(replace(request), queries)
            return Rule(test.conditions, reference.classes[request.label]), test, queries.asked + 1

        cells = max(_width(reference) * _SAMPLE_ROWS, len(reference.rows) * 8)
        step, found = min(_CELLS_TOGETHER // cells + 1, _MOST_TOGETHER), []
        with reference.progress(len(rows), "Explaining") as advance:
            while some := list(islice(waiting, step)):
                found += run_together(reference, list(map(search, some)))
                advance(len(some))
        if pins:
            reference = reference.seen_as("pinned-regions", {"pins": pins})
            rows = Table.for_schema(reference.rows.schema, rows.model_input)
        scored = reference.score([rule for rule, _, _ in found], rows)
        return reference, [
            with_evidence(rule, test, self.min_precision, asked)
            for rule, (_, test, asked) in zip(scored, found, strict=True)
        ]


def calls_for(reference: Reference) -> int:
    """How many inputs a rule may cost: the larger they are, the fewer."""
    calls = max(_CELLS // _width(reference), _FEWEST_CALLS)
    return calls if reference.made_up.parts is None else min(calls, _MOST_CALLS_FOR_PARTS)


def _width(reference: Reference) -> int:
    raw = reference.rows.model_input
    return 1 if raw.is_sparse and reference.made_up.parts is not None else len(raw.schema)
