"""The row-guided search: one row's own conditions, in the order that the network gives them."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from operator import and_

import numpy as np
from numpy.typing import NDArray

from fidex_plugins._networks.bins import Group, Region
from fidex_plugins._networks.cover import as_bits
from fidex_plugins._networks.network import forward, margins, run
from fidex_plugins.extractors._oas.bounds import Prover
from fidex_plugins.extractors._oas.budget import Budget
from fidex_plugins.extractors._oas.space import Draft, Space

# Rows that already have a rule seed more candidates, this many at most.
_EXTRA_SEEDS = 400

# The allowed bins of the features that a rule constrains.
Masks = dict[int, int]
Validity = Callable[[Masks, int], bool]


class GuidedSearch:
    """With `relax`, a rule is valid if it holds on the rows; without, if bounds prove it."""

    def __init__(self, space: Space, relax: bool, min_fidelity: float, budget: Budget) -> None:
        self.space, self.min_fidelity, self.budget = space, min_fidelity, budget
        self.prover = None if relax else Prover(space)
        self._effects = np.vstack(space.effects)
        sizes = [group.size for group in space.groups]
        self._starts, self._owners = np.cumsum([0, *sizes]), np.repeat(range(len(sizes)), sizes)

    def drafts(
        self, explained: int, seed: int, advance: Callable[[int], object]
    ) -> Iterator[Draft]:
        """Rules for the rows that are not yet `explained`, and then more to choose from."""
        seeds = self._seeds()
        skipped = []
        for row in seeds:
            if explained >> row & 1:
                skipped.append(row)
            elif draft := self._grow(row):
                explained |= self.space.explained(draft)
                yield draft
            advance(1)
        for row in np.random.default_rng(seed).permutation(skipped)[:_EXTRA_SEEDS].tolist():
            # These only improve the choice, so they are not worth ending the budget for.
            if 2 * self.budget.nodes < self.budget.max_nodes and (draft := self._grow(row)):
                yield draft

    def _seeds(self) -> list[int]:
        """One row for each distinct row of bins: the most confident first, by turns of class."""
        space = self.space
        logits = run(space.layers, space.network.inputs)[1]
        ranks = np.zeros(len(logits))
        for label in range(logits.shape[1]):
            rows = np.flatnonzero(space.labels == label)
            ranks[rows[np.argsort(-margins(logits[rows], label), kind="stable")]] = np.arange(
                len(rows)
            ) / max(1, len(rows))
        order = np.argsort(ranks, kind="stable")
        cells = np.column_stack([space.codes, space.labels])[order]
        return order[np.sort(np.unique(cells, axis=0, return_index=True)[1])].tolist()

    def _grow(self, row: int) -> Draft | None:
        space, label = self.space, int(self.space.labels[row])
        cell = space.codes[row]
        own = {j: 1 << position for j, position in enumerate(cell.tolist())}
        is_valid = self._validity(own, label)
        if is_valid is None:
            return None
        as_good = self._as_good(cell, label)
        masks: Masks = {}
        rows = space.all_rows
        for j, mask in [*as_good.items(), *((j, own[j]) for j in as_good)]:
            if is_valid(masks, rows):
                break
            if mask != space.everything[j]:
                masks[j] = mask
                rows &= space.rows_in(j, mask)
        while looser := self._dropped(masks, is_valid):
            masks = looser[0]
        while looser := self._widened(masks, is_valid):
            masks = looser[0]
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

    def _as_good(self, cell: NDArray[np.intp], label: int) -> Masks:
        """For each feature, the bins that keep the class's lead at least as large as the row's own.

        Features come in order of how much of that lead their worst bin would cost.
        """
        own = self._starts[:-1] + cell
        self.budget.spend(len(cell) + self._effects.size // 256)
        sums = self.space.first_sums(cell) + self._effects - self._effects[own[self._owners]]
        leads = margins(forward(self.space.layers, sums)[1], label)
        losses = leads[own] - np.minimum.reduceat(leads, self._starts[:-1])
        good = as_bits(leads >= leads[own[self._owners]])
        masks = {}
        for j in np.argsort(-losses, kind="stable").tolist():
            mask = good >> int(self._starts[j]) & self.space.everything[j]
            masks[j] = next(
                run for run in self.space.groups[j].runs(mask) if run >> int(cell[j]) & 1
            )
        return masks

    def _dropped(self, masks: Masks, is_valid: Validity) -> list[Masks]:
        """The rule without the condition whose loss gains most rows, if any can go."""
        options = [
            (rows.bit_count(), looser)
            for j, rows in self._without_each(masks)
            if is_valid(looser := {k: mask for k, mask in masks.items() if k != j}, rows)
        ]
        # On a tie, the condition that matters least to the network goes.
        return [max(reversed(options), key=lambda option: option[0])[1]] if options else []

    def _widened(self, masks: Masks, is_valid: Validity) -> list[Masks]:
        """The rule with the one wider condition that gains most rows, if any gains some."""
        best, most = [], self.space.covered(self._region(masks)).bit_count()
        for j, rest in self._without_each(masks):
            for widenings in _widenings(self.space.groups[j], masks[j]):
                for mask in widenings:
                    rows, looser = rest & self.space.rows_in(j, mask), {**masks, j: mask}
                    if not is_valid(looser, rows):
                        break
                    if rows.bit_count() > most:
                        best, most = [looser], rows.bit_count()
        return best

    def _without_each(self, masks: Masks) -> Iterator[tuple[int, int]]:
        """For each condition, the rows that all the others allow."""
        allowed = [self.space.rows_in(j, mask) for j, mask in masks.items()]
        before = accumulate(allowed, and_, initial=self.space.all_rows)
        after = list(accumulate(reversed(allowed), and_, initial=self.space.all_rows))[-2::-1]
        return zip(masks, map(and_, before, after), strict=False)

    def _region(self, masks: Masks) -> Region:
        return tuple(masks.get(j, full) for j, full in enumerate(self.space.everything))


def _widenings(group: Group, mask: int) -> Iterator[list[int]]:
    """Lists of ever wider masks that are each still one condition."""
    absent = [b for b in range(group.size) if not mask >> b & 1]
    is_interval = group.is_ordered and mask & ((1 << group.n_present) - 1)
    ordered = group.n_present if is_interval else 0
    first = (mask & -mask).bit_length() - 1
    downwards = [b for b in reversed(absent) if b < min(first, ordered)]
    upwards = [b for b in absent if first < b < ordered]
    for bins in (downwards, upwards, *([b] for b in absent if b >= ordered)):
        yield list(accumulate((1 << b for b in bins), initial=mask))[1:]
