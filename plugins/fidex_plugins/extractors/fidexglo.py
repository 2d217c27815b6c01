"""FidexGlo: a rule set for the whole model."""

import os
import warnings
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import numpy as np

from fidex_core import (
    FidexWarning,
    HyperplaneSource,
    OptionError,
    Reference,
    RuleError,
    RuleExtractor,
    RuleSet,
    listing,
)
from fidex_plugins._options import one_of, refusal, whole
from fidex_plugins.extractors._search.binning.binned import Binned, binned_for
from fidex_plugins.extractors._search.binning.decoding import (
    lumping_notes,
    notes_on,
    scored_rules,
    with_misses,
)
from fidex_plugins.extractors._search.binning.rare import with_rare_categories
from fidex_plugins.extractors._search.kernels.boxes import Array, joined
from fidex_plugins.extractors._search.options import (
    LARGEST_COUNT,
    MOST_ROUNDS,
    SearchOptions,
    class_labels,
)
from fidex_plugins.extractors._search.running.checkpoints import Checkpoint
from fidex_plugins.extractors._search.running.jobs import Job, Search, distinct, plan
from fidex_plugins.extractors._search.running.legs import run, threads
from fidex_plugins.extractors._search.strategies.budget import best_list
from fidex_plugins.extractors._search.strategies.selection import select

__all__ = ["FidexGlo"]

_NOT_FOR_A_LIST = "strategy", "min_fidelity", "selection", "passes", "scheduler", "checkpoint"
_MOST_READ = 50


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
        settled = self.__dict__
        settled["selection"] = one_of("selection", self.selection, ("greedy", "ranked", "random"))
        if self.passes is not None:
            settled["passes"] = whole("passes", self.passes, 1, MOST_ROUNDS)
        if self.max_rules is not None:
            settled["max_rules"] = whole("max_rules", self.max_rules, 1, LARGEST_COUNT)
        settled["classes"] = class_labels(self.classes)
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise refusal("checkpoint", self.checkpoint, "the path of a file")

    def extract(self, reference: Reference) -> RuleSet:
        wanted = self._wanted(reference)
        binned = binned_for(reference, self)
        is_one_class = binned.grid.labels.min() == binned.grid.labels.max()
        if self.max_rules is None or is_one_class:
            return self._cover(reference, binned, wanted)
        return self._best_list(reference, binned, wanted, self.max_rules)

    def _wanted(self, reference: Reference) -> list[int] | None:
        """The positions of `classes`."""
        if self.classes is None:
            return None
        try:
            wanted = sorted(set(reference.class_positions(list(self.classes)).tolist()))
        except RuleError:
            known = listing(map(reference.basis.class_name, reference.classes))
            raise refusal("classes", list(self.classes), f"some of {known}") from None
        if not np.isin(wanted, reference.labels).any():
            raise OptionError(
                f"The model gives no reference row the class {listing(self.classes)}, so there is "
                "nothing to find rules for. Pass rows that hold some."
            )
        return wanted

    def _search(self, reference: Reference, binned: Binned) -> Search:
        is_paper = self.strategy == "paper" and self.max_rules is None
        coarse = binned.fine if is_paper else binned.coarse
        return Search(
            binned.grid, coarse, binned.fine, self.strategy, self._targets(), reference.random_state
        )

    def _cover(self, reference: Reference, binned: Binned, wanted: list[int] | None) -> RuleSet:
        settings, checkpoint = self._settings("fidexglo", reference), None
        if self.checkpoint is not None:
            checkpoint = Checkpoint(self.checkpoint, reference, binned.grid, settings)
            if checkpoint.has_other_bins():
                # It may be from a release that searched the features found to be ignored, too.
                binned = binned_for(reference, self, frozenset(binned.hyperplanes.ignored))
                checkpoint = Checkpoint(self.checkpoint, reference, binned.grid, settings)
        search = self._search(reference, binned)
        jobs = plan(search, self.passes, wanted)
        jobs = run(search, jobs, reference, self.scheduler, checkpoint)
        labels = sorted({job.label for job in jobs})
        with threads(reference.n_jobs) as pool:
            chosen = list(pool.map(lambda label: self._select(search, jobs, label), labels))
        of_rules = np.repeat(labels, [len(boxes) for boxes in chosen]).tolist()
        rules = scored_rules(reference, binned, joined(chosen), of_rules)
        rules = with_rare_categories(reference, binned.lumped, rules, self)
        # A rule that covers only made-up rows has nothing to be scored on.
        rules = sorted((rule for rule in rules if rule.support), key=lambda r: -(r.support or 0))
        rules = with_misses(rules, self.min_covering, self.min_fidelity)
        others = np.bincount(reference.labels[~np.isin(reference.labels, wanted or [])])
        return reference.ruleset(
            rules,
            default=reference.classes[others.argmax()] if len(others) else None,
            hyperplanes=binned.hyperplanes,
            settings=settings,
            notes=[
                *notes_on(reference, binned, rules, self),
                *_notes_on_classes(reference, wanted),
                *_notes_on_length(len(rules)),
            ],
        )

    def _best_list(
        self, reference: Reference, binned: Binned, wanted: list[int] | None, max_rules: int
    ) -> RuleSet:
        search = self._search(reference, binned)
        unused = [
            name for name in _NOT_FOR_A_LIST if getattr(self, name) != getattr(FidexGlo, name)
        ]
        if unused:
            warnings.warn(f"A run with max_rules ignores {' and '.join(unused)}.", FidexWarning, 4)
        with (
            reference.progress(len(binned.order), "Searching") as move_bar,
            threads(reference.n_jobs) as pool,
        ):
            chosen: dict[str, Any] = {} if wanted is None else {"classes": wanted}
            boxes, labels, default = best_list(search, max_rules, pool, move_bar, **chosen)
        rules = scored_rules(reference, binned, boxes, labels)
        rules = with_misses([rule for rule in rules if rule.support], self.min_covering, 0)
        notes = [
            f"With max_rules={max_rules}, rules need not be pure. A rule's figures count all "
            "rows that it covers, also those that an earlier rule decides."
            if rules
            else f"The search found no rule that covers min_covering={self.min_covering} rows "
            "and does better than the default class."
        ]
        used = replace(self, **{name: getattr(FidexGlo, name) for name in unused})
        return reference.ruleset(
            rules,
            default=reference.classes[default],
            vote="first",
            hyperplanes=binned.hyperplanes,
            settings=used._settings("fidexglo", reference) | {"min_fidelity": None},
            notes=[
                *notes,
                *notes_on(reference, binned, rules, self),
                *lumping_notes(binned),
                *_notes_on_classes(reference, wanted),
            ],
        )

    def _select(self, search: Search, jobs: list[Job], label: int) -> Array:
        boxes = joined([job.boxes for job in jobs if job.label == label])
        counts = np.concatenate([job.counts for job in jobs if job.label == label])
        first = distinct(boxes)
        boxes, counts = boxes[first], counts[first]
        rows = np.flatnonzero(search.grid.labels == label)
        rng = np.random.default_rng([search.random_state, label])
        return boxes[
            select(search.grid, rows, boxes, counts, self.min_fidelity, self.selection, rng)
        ]


def _notes_on_classes(reference: Reference, wanted: list[int] | None) -> list[str]:
    if wanted is None or np.isin(reference.labels, wanted).all():
        return []
    names = listing(reference.basis.class_name(reference.classes[k]) for k in wanted)
    return [f"Rules were sought only for {names}. The default stands for every other class."]


def _notes_on_length(count: int) -> list[str]:
    if count <= _MOST_READ:
        return []
    return [
        f"It takes {count:,} rules to cover every row. For a list that fits on a page, "
        "use summarize() or `fidex summarize`."
    ]
