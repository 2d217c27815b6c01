"""Fidex: one rule for one row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fidex_core import HyperplaneSource, LocalExtractor, Reference, Rule, RuleSet, Table
from fidex_plugins.search.binning.binned import Binned, binned_for
from fidex_plugins.search.binning.decoding import notes_on, scored_rules, with_misses
from fidex_plugins.search.binning.ignored import ignored_for
from fidex_plugins.search.binning.rare import with_rare_categories
from fidex_plugins.search.kernels.boxes import Array, empty_boxes, joined
from fidex_plugins.search.kernels.gain import EVEN
from fidex_plugins.search.kernels.sampling import roles_of
from fidex_plugins.search.options import SearchOptions
from fidex_plugins.search.running.scheduler import threads
from fidex_plugins.search.strategies import compact, paper

__all__ = ["Fidex"]

_UNTESTED = "The fidelity is of these reference rows only. Elsewhere the rule may hold less often."
_BATCH = 32
_SAMPLE, _TRIES = 256, 3


@dataclass(frozen=True, kw_only=True)
class Fidex(SearchOptions, LocalExtractor):
    """Finds a rule that covers a row and, among the reference rows, only rows of its class.

    `strategy="compact"` looks for a rule that covers many rows, and `"paper"` for a short one. A
    rule should cover `min_covering` reference rows with `min_fidelity`, in `max_iterations` steps;
    one that cannot says what it `missed`. Each step skips a feature with the chance
    `feature_dropout`, and a cut with the chance `hyperplane_dropout`. Rules use only
    `include_features`, and none of `exclude_features`. `augment` adds that many made-up,
    model-labelled rows to the search for each reference row.
    """

    needs = (HyperplaneSource,)

    def extract(self, reference: Reference) -> RuleSet:
        """One rule for each reference row."""
        return self.explain(reference, reference.rows)

    def explain(self, reference: Reference, rows: Table) -> RuleSet:
        binned, labels = binned_for(reference, self), reference.predict(rows)
        places: dict[frozenset[int], list[int]] = {}
        for i, ignored in enumerate(ignored_for(reference, rows, labels)):
            places.setdefault(ignored, []).append(i)
        found: dict[int, Rule] = {}
        for ignored, own in places.items():
            part = rows if len(own) == len(rows) else rows.take(own)
            found.update(zip(own, self._rules(reference, ignored, part, labels[own]), strict=True))
        rules = [replace(found[i], notes=[_UNTESTED]) for i in range(len(rows))]
        if places:
            binned = binned_for(reference, self, frozenset.intersection(*places))
        rules = with_misses(rules, self.min_covering, self.min_fidelity)
        return reference.ruleset(
            rules,
            hyperplanes=binned.hyperplanes,
            settings=self._settings("fidex", reference),
            notes=notes_on(reference, binned, rules, self),
        )

    def _rules(
        self, reference: Reference, ignored: frozenset[int], rows: Table, labels: Array
    ) -> list[Rule]:
        binned = binned_for(reference, self, ignored)
        if len(rows) == 1:
            boxes = self._boxes(binned, rows.values, int(labels[0]), reference.random_state)
        else:
            boxes = self._boxes_in_threads(reference, binned, rows, labels)
        rules = scored_rules(reference, binned, boxes, labels.tolist(), rows)
        return with_rare_categories(reference, binned.lumped, rules, self, rows)

    def _boxes_in_threads(
        self, reference: Reference, binned: Binned, rows: Table, labels: Array
    ) -> Array:
        def search(batch: Array) -> Array:
            return self._boxes(
                binned, rows.values_at(batch), int(labels[batch[0]]), reference.random_state
            )

        batches, found = list(_batches(labels)), []
        binned.prepare(False, reference.n_jobs)
        with (
            reference.progress(len(labels), "Explaining") as advance,
            threads(reference.n_jobs) as pool,
        ):
            for boxes in pool.map(search, batches):
                found.append(boxes)
                advance(len(boxes))
        return joined(found)[np.argsort(np.concatenate(batches))]

    def _boxes(self, binned: Binned, values: Array, label: int, random_state: int) -> Array:
        grid, seeds, targets = binned.grid, binned.seeds(values), self._targets()
        if self.strategy == "paper":
            return paper.explain_seeds(grid, binned.fine, label, seeds, targets, random_state)[0]
        roles = roles_of(grid.labels == label)
        grower = compact.new_grower(
            binned.bitsets, binned.fine, targets, (_SAMPLE, _SAMPLE, 0), 1.0, EVEN
        )
        boxes = empty_boxes(len(values) + 1, len(grower.trial))
        for i in range(len(values)):
            grower.lows[:], grower.highs[:] = seeds.lows[i], seeds.highs[i]
            compact.explain_seed(grid, binned.fine, roles, _TRIES, random_state, grower, boxes[i:])
        return boxes[:-1]


def _batches(labels: Array) -> Iterator[Array]:
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        yield from np.array_split(rows, -(-len(rows) // _BATCH))
