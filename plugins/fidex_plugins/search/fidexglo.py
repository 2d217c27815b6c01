"""FidexGlo: a rule set for the whole model."""

import os
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

from fidex_core import (
    HyperplaneSource,
    Reference,
    Rule,
    RuleExtractor,
    RuleSet,
    listing,
    warn,
)
from fidex_core.options import one_of, refusal, whole
from fidex_plugins.search.binning.binned import Binned, binned_for
from fidex_plugins.search.binning.decoding import (
    lumping_notes,
    notes_on,
    scored_rules,
    with_misses,
)
from fidex_plugins.search.binning.rare import with_rare_categories
from fidex_plugins.search.kernels.boxes import Array, joined
from fidex_plugins.search.options import (
    LARGEST_COUNT,
    MOST_ROUNDS,
    SearchOptions,
    class_labels,
    class_positions,
)
from fidex_plugins.search.running.checkpoints import Checkpoint
from fidex_plugins.search.running.scheduler import run
from fidex_plugins.search.running.tasks import Task, advance, plan
from fidex_plugins.search.strategies.problem import Problem
from fidex_plugins.search.strategies.selection import select
from fidex_plugins.search.summary.planning import best_list
from fidex_plugins.search.summary.search import ListLimits, Sides

__all__ = ["FidexGlo"]

_NOT_FOR_A_LIST = (
    *("strategy", "min_fidelity", "feature_dropout", "hyperplane_dropout"),
    *("selection", "passes", "scheduler", "checkpoint"),
)
_SHORT_LIST, _MOST_READ = 20, 50
# Selection leaves at least one in this many rules of a pass.
_SHRINKING = 2
# From this many rows without a mistake, a rule's fidelity is over 95% with 95% confidence.
_WIDE = 60
_ROWS_WORTH_A_THREAD = 1000


@dataclass(frozen=True, kw_only=True)
class FidexGlo(SearchOptions, RuleExtractor):
    """Rules that together cover every reference row. Takes the options of `Fidex`, and these:

    `selection` picks the rules from the pool: by "greedy" set cover, "ranked" by covering, or in
    "random" order. The compact search pools `passes` covers; the default is more on small data.
    `max_rules` asks instead for the most faithful ordered list of that many rules, pure or not.
    `classes` asks for rules of these classes only; the default is then one of the others.
    `scheduler` is a Dask client or the address of a scheduler to run on. A run with a `checkpoint`
    path keeps its progress there, and resumes from it.
    """

    selection: Annotated[
        Literal["greedy", "ranked", "random"], "How rules are picked from the pool."
    ] = "greedy"
    passes: Annotated[int | None, "Searches whose rules are pooled."] = None
    max_rules: Annotated[int | None, "Find the most faithful list of at most this many rules."] = (
        None
    )
    classes: Annotated[Collection[Any] | None, "Find rules for these classes only."] = None
    scheduler: Annotated[Any, "Search on the Dask cluster at this address."] = field(
        default=None, compare=False
    )
    checkpoint: Annotated[
        str | os.PathLike[str] | None, "Keep progress in this file, and resume from it."
    ] = field(default=None, compare=False)

    needs = (HyperplaneSource,)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle("selection", one_of, ("greedy", "ranked", "random"))
        self._settle("passes", whole, 1, MOST_ROUNDS)
        self._settle("max_rules", whole, 1, LARGEST_COUNT)
        self._settle("classes", class_labels)
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise refusal("checkpoint", self.checkpoint, "the path of a file")

    def extract(self, reference: Reference) -> RuleSet:
        wanted = class_positions(reference, self.classes)
        binned = binned_for(reference, self)
        is_one_class = binned.grid.labels.min() == binned.grid.labels.max()
        if self.max_rules is None or is_one_class:
            return self._cover(reference, binned, wanted)
        unused = [n for n in _NOT_FOR_A_LIST if getattr(self, n) != getattr(FidexGlo, n)]
        if unused:
            warn(f"A run with max_rules ignores {' and '.join(unused)}.")
        used = replace(self, **{name: getattr(FidexGlo, name) for name in unused})
        return used._best_list(reference, binned, wanted, self.max_rules)

    def _cover(self, reference: Reference, binned: Binned, wanted: list[int] | None) -> RuleSet:
        settings, checkpoint = self._settings("fidexglo", reference), None
        if self.checkpoint is not None:
            checkpoint = Checkpoint(Path(self.checkpoint), reference, settings)
            if checkpoint.has_other_bins(binned.grid):
                # It may be from a release that searched all features, on the model's cuts alone.
                binned = binned_for(reference, self, frozenset(binned.hyperplanes.ignored), False)
        problem = binned.problem(self, is_coarse=self.strategy == "compact")
        tasks = plan(problem, self.passes, wanted)
        run(reference, problem, tasks, self.scheduler, checkpoint)
        rules = self._chosen(reference, binned, problem, tasks)
        rules = with_rare_categories(reference, binned.lumped, rules, self)
        # A rule that covers only made-up rows has nothing to be scored on.
        rules = sorted((rule for rule in rules if rule.support), key=lambda r: -(r.support or 0))
        rules = with_misses(rules, self.min_covering, self.min_fidelity)
        others = np.bincount(reference.labels[~np.isin(reference.labels, wanted or [])])
        default = reference.classes[others.argmax()] if len(others) else None
        notes = notes_on(reference, binned, rules, self) + _notes_on_classes(reference, wanted)
        if len(rules) > _MOST_READ:
            notes.append(
                f"It takes {len(rules):,} rules to cover every row. For a list that fits on a "
                "page, use summarize() or `fidex summarize`."
            )
        return reference.ruleset(
            rules, default=default, hyperplanes=binned.hyperplanes, settings=settings, notes=notes
        )

    def _best_list(
        self, reference: Reference, binned: Binned, wanted: list[int] | None, max_rules: int
    ) -> RuleSet:
        sides = Sides.of(reference.labels, wanted)
        rules = self._cover_within(reference, binned, set(sides.classes), max_rules)
        if rules is None:
            limits = ListLimits(max_rules, np.inf, np.inf, self.max_iterations, self.min_covering)
            rules, default = best_list(reference, binned, sides, limits)
        else:
            default = sides.defaults[0]
            # The default class needs rules only to overrule small ones, which overreach.
            others = [rule for rule in rules if rule.label != reference.classes[default]]
            rules = others if all((rule.support or 0) >= _WIDE for rule in others) else rules
        rules = with_misses([rule for rule in rules if rule.support], self.min_covering, 0)
        notes = [
            f"With max_rules={max_rules}, rules need not be pure. A rule's figures count all "
            "rows that it covers, also those that an earlier rule decides."
            if rules
            else f"The search found no rule that covers min_covering={self.min_covering} rows "
            "and does better than the default class."
        ]
        notes += notes_on(reference, binned, rules, self)
        return reference.ruleset(
            rules,
            default=reference.classes[default],
            vote="first",
            hyperplanes=binned.hyperplanes,
            settings=self._settings("fidexglo", reference) | {"min_fidelity": None},
            notes=[*notes, *lumping_notes(binned), *_notes_on_classes(reference, wanted)],
        )

    def _cover_within(
        self, reference: Reference, binned: Binned, classes: set[int], most: int
    ) -> list[Rule] | None:
        """Rules for all rows of these classes, if `most` will do."""
        if most <= _SHORT_LIST:  # the search for a short list is quick, whatever it finds
            return None
        problem = binned.problem(self, is_coarse=True)
        tasks, room = plan(problem, None, classes), _SHRINKING * most
        is_roomy = room >= len(binned.order)
        # One pass tells, at a cost that goes with `max_rules`, whether the rest is worth running.
        for i, task in enumerate(tasks):
            while not is_roomy and task.number == 0 and len(tasks[i].left):
                if room <= 0:
                    return None
                before, tasks[i] = tasks[i], advance(problem, tasks[i], room)
                room -= len(tasks[i].boxes) - len(before.boxes)
        run(reference, problem, tasks, None, None)
        rules = [
            rule
            for rule in self._chosen(reference, binned, problem, tasks)
            if (rule.support or 0) >= self.min_covering and (rule.fidelity or 0) > 0.5
        ]
        rules.sort(key=lambda rule: (rule.fidelity, rule.support), reverse=True)
        return rules if len(rules) <= most else None

    def _chosen(
        self, reference: Reference, binned: Binned, problem: Problem, tasks: list[Task]
    ) -> list[Rule]:
        """The rules that selection keeps of those found."""

        def of_class(label: int) -> Array:
            boxes = joined([task.boxes for task in tasks if task.label == label])
            counts = np.concatenate([task.counts for task in tasks if task.label == label])
            return select(problem, label, boxes, counts, self.selection, helpers)

        labels, n_jobs = sorted({task.label for task in tasks}), reference.n_jobs
        is_large = len(binned.order) > _ROWS_WORTH_A_THREAD * len(labels)
        with ThreadPoolExecutor(n_jobs) as pool, ThreadPoolExecutor(n_jobs) as helpers:
            try:
                chosen = list((pool.map if is_large else map)(of_class, labels))
            finally:
                helpers.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for their work
        classes = np.repeat(labels, [len(boxes) for boxes in chosen]).tolist()
        return scored_rules(reference, binned, joined(chosen), classes)


def _notes_on_classes(reference: Reference, wanted: list[int] | None) -> list[str]:
    if wanted is None or np.isin(reference.labels, wanted).all():
        return []
    names = listing(reference.basis.class_name(reference.classes[k]) for k in wanted)
    return [f"Rules were sought only for {names}. The default stands for every other class."]
