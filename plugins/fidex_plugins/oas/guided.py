"""The row-guided search: one row's own conditions, in the order that the network gives them."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from operator import and_

import numpy as np
from numpy.typing import NDArray

from fidex_plugins.oas.bins import FeatureBins, members
from fidex_plugins.oas.bounds import IntervalProver
from fidex_plugins.oas.network import Floats, margins
from fidex_plugins.oas.space import BinSpace, Budget, Draft, Region, as_bits

# Further candidates to choose from, grown from any row with the order of features shaken.
_EXTRA_SEEDS = 400

# The allowed bins of the features that a rule constrains.
Masks = dict[int, int]
Validity = Callable[[Masks, int], bool]


class GuidedSearch:
    """With `relax`, a rule is valid if it holds on the rows; without, if bounds prove it."""

    def __init__(self, space: BinSpace, relax: bool, min_fidelity: float, budget: Budget) -> None:
        self.space, self.min_fidelity, self.budget = space, min_fidelity, budget
        self.prover = None if relax else IntervalProver(space)
        self._effects = np.vstack(space.effects)
        sizes = [group.size for group in space.groups]
        self._starts, self._owners = np.cumsum([0, *sizes]), np.repeat(range(len(sizes)), sizes)
        self._counts = np.bincount((space.codes + self._starts[:-1]).ravel(), minlength=sum(sizes))

    def drafts(
        self, explained: int, seed: int, advance: Callable[[int], object]
    ) -> Iterator[Draft]:
        """Rules for the rows that are not yet `explained`, and then more to choose from."""
        seeds = self._seeds()
        for row in seeds:
            if not explained >> row & 1 and (draft := self._grow(row)):
                explained |= self.space.explained([draft])
                yield draft
            advance(1)
        random = np.random.default_rng(seed)
        for row in np.resize(random.permutation(seeds), _EXTRA_SEEDS)[: 5 * len(seeds)].tolist():
            # These only improve the choice, so they are not worth ending the budget for.
            if 2 * self.budget.nodes > self.budget.max_nodes:
                return
            if draft := self._grow(row, random.random(len(self.space.groups)) ** 4):
                yield draft

    def _seeds(self) -> list[int]:
        """One row for each distinct row of bins: the most confident first, by turns of class."""
        space, ranks = self.space, np.zeros(len(self.space.labels))
        for label in np.unique(space.labels):
            rows = np.flatnonzero(space.labels == label)
            leads = margins(space.network.logits[rows], label)
            ranks[rows[np.argsort(-leads, kind="stable")]] = np.arange(len(rows)) / len(rows)
        order = np.argsort(ranks, kind="stable")
        cells = np.column_stack([space.codes, space.labels])[order]
        return order[np.sort(np.unique(cells, axis=0, return_index=True)[1])].tolist()

    def _grow(self, row: int, emphasis: Floats | float = 1.0) -> Draft | None:
        space, label = self.space, int(self.space.labels[row])
        cell = space.codes[row]
        own = {j: 1 << position for j, position in enumerate(cell.tolist())}
        is_valid = self._validity(own, label)
        if is_valid is None:
            return None
        as_good = self._as_good(cell, label, emphasis)
        masks: Masks = {}
        rows = space.all_rows
        for j, mask in [*as_good.items(), *((j, own[j]) for j in as_good)]:
            if is_valid(masks, rows):
                break
            if mask != space.everything[j]:
                masks[j] = mask
                rows &= space.rows_in(j, mask)
        for loosened in (self._dropped, self._widened):
            while (looser := loosened(masks, is_valid)) is not None:
                masks = looser
        # Shut out only the categories that must be, where they are fewer than those let in.
        for j in [j for j in masks if not space.groups[j].is_ordered and self.prover is None]:
            rest, absent = dict(self._without_each(masks))[j], space.everything[j] & ~masks[j]
            harmful = sum(1 << b for b in members(absent) if rest & space.rows_in(j, 1 << b))
            if harmful.bit_count() < masks[j].bit_count():
                masks[j] = space.everything[j] - harmful
        return Draft(self._region(masks), label, is_empirical=self.prover is None)

    def _validity(self, own: Masks, label: int) -> Validity | None:
        """The test for rules that grow from this row's bins, or None if no rule can pass it."""
        prover, others = self.prover, self.space.all_rows & ~self.space.of_class[label]
        alike = self.space.covered(self._region(own))
        # No rule can shut out rows of another class that share all of this row's bins.
        unavoidable = (alike & others).bit_count()

        def is_valid(masks: Masks, rows: int) -> bool:
            if prover is not None:
                self.budget.spend(10 + len(own))
                return prover.proves(self._region(masks), label)
            self.budget.spend()
            if not (wrong := (rows & others).bit_count()) or wrong <= unavoidable:
                return True
            return self.min_fidelity < 1 and 1 - wrong / rows.bit_count() >= self.min_fidelity

        is_majority = 2 * unavoidable <= alike.bit_count()
        return is_valid if is_majority and is_valid(own, alike) else None

    def _as_good(self, cell: NDArray[np.intp], label: int, emphasis: Floats | float) -> Masks:
        """For each feature, the bins that keep the class's lead at least as large as the row's own.

        Features come in order of how much of that lead other rows' bins cost, times `emphasis`.
        """
        own = self._starts[:-1] + cell
        self.budget.spend(len(cell) + self._effects.size // 256)
        changed = self.space.logits(cell, self._effects - self._effects[own[self._owners]])
        leads = margins(changed, label)
        shortfalls = leads[own[self._owners]] - leads
        losses = np.bincount(self._owners, self._counts * shortfalls.clip(0))
        good, groups, masks = as_bits(shortfalls <= 0), self.space.groups, {}
        for j in np.argsort(-losses * emphasis, kind="stable").tolist():
            mask = good >> int(self._starts[j]) & self.space.everything[j]
            masks[j] = next(run for run in groups[j].runs(mask) if run >> int(cell[j]) & 1)
        return masks

    def _dropped(self, masks: Masks, is_valid: Validity) -> Masks | None:
        """The rule without the condition whose loss gains most rows, if any can go."""
        options = [
            (rows.bit_count(), looser)
            for j, rows in self._without_each(masks)
            if is_valid(looser := {k: mask for k, mask in masks.items() if k != j}, rows)
        ]
        # On a tie, the condition that matters least to the network goes.
        return max(reversed(options), key=lambda option: option[0])[1] if options else None

    def _widened(self, masks: Masks, is_valid: Validity) -> Masks | None:
        """The rule with the one wider condition that gains most rows, if any gains some."""
        best, most = None, self.space.covered(self._region(masks)).bit_count()
        for j, rest in self._without_each(masks):
            for bins, is_run in _widenings(self.space.groups[j], masks[j]):
                mask, rows = masks[j], rest & self.space.rows_in(j, masks[j])
                for position in bins:
                    gained = rest & self.space.rows_in(j, 1 << position)
                    if not gained and not is_run:
                        continue
                    looser = {**masks, j: mask | 1 << position}
                    if is_valid(looser, rows | gained):
                        mask, rows = looser[j], rows | gained
                        if rows.bit_count() > most:
                            best, most = looser, rows.bit_count()
                    elif is_run:
                        break
        return best

    def _without_each(self, masks: Masks) -> Iterator[tuple[int, int]]:
        """For each condition, the rows that all the others allow."""
        allowed = [self.space.rows_in(j, mask) for j, mask in masks.items()]
        before = accumulate(allowed, and_, initial=self.space.all_rows)
        after = list(accumulate(reversed(allowed), and_, initial=self.space.all_rows))[-2::-1]
        return zip(masks, map(and_, before, after), strict=False)

    def _region(self, masks: Masks) -> Region:
        return tuple(masks.get(j, full) for j, full in enumerate(self.space.everything))


def _widenings(group: FeatureBins, mask: int) -> list[tuple[list[int], bool]]:
    """The bins that a condition can take in, and whether they must be taken in their order."""
    absent = members(~mask & ((1 << group.size) - 1))
    first = (mask & -mask).bit_length() - 1
    ordered = group.n_present if group.is_ordered and first < group.n_present else 0
    return [
        ([b for b in reversed(absent) if b < first < ordered], True),
        ([b for b in absent if first < b < ordered], True),
        ([b for b in absent if b >= ordered], False),
    ]
