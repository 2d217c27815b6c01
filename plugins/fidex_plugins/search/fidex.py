"""Fidex: one rule for one row."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from fidex_core import HyperplaneSource, LocalExtractor, Reference, Rule, RuleSet, Table
from fidex_plugins.search.binning.binned import binned_for
from fidex_plugins.search.binning.decoding import notes_on, scored_rules, with_misses
from fidex_plugins.search.binning.ignored import ignored_for
from fidex_plugins.search.binning.rare import with_rare_categories
from fidex_plugins.search.kernels.boxes import Array, joined
from fidex_plugins.search.kernels.gain import EVEN
from fidex_plugins.search.options import SearchOptions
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

    def explain(self, reference: Reference, rows: Table) -> RuleSet:
        labels = reference.predict(rows)
        places: dict[frozenset[int], list[int]] = {}
        for i, ignored in enumerate(ignored_for(reference, rows, labels)):
            places.setdefault(ignored, []).append(i)
        found: dict[int, Rule] = {}
        for ignored, own in places.items():
            part = rows if len(own) == len(rows) else rows.take(own)
            found.update(zip(own, self._rules(reference, ignored, part, labels[own]), strict=True))
        rules = [replace(found[i], notes=[_UNTESTED]) for i in range(len(rows))]
        binned = binned_for(reference, self, frozenset.intersection(*places) if places else None)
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
        problem = binned.problem(self, is_coarse=False)

        def search(batch: Array) -> Array:
            seeds, label = binned.seeds(rows.values_at(batch)), int(labels[batch[0]])
            if problem.is_paper:
                return paper.explain_seeds(problem, label, seeds)[0]
            grower = compact.new_grower(problem, label, _SAMPLE, 0.0, EVEN)
            return compact.explain_seeds(grower, seeds, _TRIES)

        boxes = search(np.arange(1)) if len(rows) == 1 else _in_threads(reference, search, labels)
        rules = scored_rules(reference, binned, boxes, labels.tolist(), rows)
        return with_rare_categories(reference, binned.lumped, rules, self, rows)


def _in_threads(reference: Reference, search: Callable[[Array], Array], labels: Array) -> Array:
    """The box of each row, from batches of rows of one class."""
    classes, found = (np.flatnonzero(labels == label) for label in np.unique(labels)), []
    batches = [part for rows in classes for part in np.array_split(rows, -(-len(rows) // _BATCH))]
    with (
        reference.progress(len(labels), "Explaining") as advance,
        ThreadPoolExecutor(reference.n_jobs) as pool,
    ):
        for boxes in pool.map(search, batches):
            found.append(boxes)
            advance(len(boxes))
    return joined(found)[np.argsort(np.concatenate(batches))]
