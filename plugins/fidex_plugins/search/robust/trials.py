"""Putting boxes to the model: rows are moved into them, and labelled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fidex_core import Table
from fidex_plugins.search.robust.bins import Bins, Box, Index, Mask
from fidex_plugins.search.robust.queries import Steps
from fidex_plugins.search.robust.request import Request

_CELLS_AT_ONCE = 1 << 22


class Trial(NamedTuple):
    """Rows moved into a box, and to which of them the model gives another label."""

    box: Box
    rows: Table
    wrong: Mask
    seed: int

    @property
    def error(self) -> float:
        return float(self.wrong.mean())


class Trials:
    """The only part of the search that makes rows or asks the model.

    The same draws serve every row that is explained, so a row's rule depends on no other row.
    """

    def __init__(self, request: Request, bins: Bins) -> None:
        self._request, self._bins, self._row = request, bins, request.row
        self._made_up = request.reference.made_up
        self._rng = np.random.default_rng(request.reference.random_state)

    def fresh(self, box: Box, count: int) -> Steps[Trial]:
        """A sample that has nothing to do with earlier ones."""
        seed = int(self._rng.integers(2**63))
        rows = self._moved_into([box], count, seed)
        return Trial(box, rows, (yield from self._ask(rows)), seed)

    def beside(self, trial: Trial, boxes: Sequence[Box]) -> Steps[list[Trial]]:
        """The same sample, moved into other boxes. Only rows that come out differently cost."""
        count, found = len(trial.rows), []
        step = self._at_once(trial)
        for start in range(0, len(boxes), step):
            some = boxes[start : start + step]
            rows = self._moved_into(some, count, trial.seed)
            for i, wrong in enumerate((yield from self._ask_changed(trial, rows))):
                part = rows.take(slice(i * count, (i + 1) * count))
                found.append(Trial(some[i], part, wrong, trial.seed))
        return found

    def freed(self, trial: Trial) -> Steps[dict[int, tuple[Index, Index]]]:
        """What happens when one axis of the box takes any value, whatever the rest of the row.

        For each axis: the bins that the rows then lie in, and by how much each became wrong.
        """
        count, axes, found = len(trial.rows), list(trial.box), {}
        donors = self._moved_into([{}], count, int(self._rng.integers(2**63)))
        choices = self._made_up.choice_of[self._bins.positions]
        step = self._at_once(trial)
        for start in range(0, len(axes), step):
            some = axes[start : start + step]
            taken = choices[some].repeat(count)[:, None] == np.arange(len(self._made_up.choices))
            if self._request.guarantee:  # the default only widens, so what is inside may stay
                inside = [trial.box[a][self._bins.place_on(a, donors.values)] for a in some]
                taken[np.concatenate(inside)] = False
            again = np.tile(np.arange(count), len(some))
            rows = self._made_up.swapped(trial.rows.take(again), donors.take(again), taken)
            for a, wrong in zip(some, (yield from self._ask_changed(trial, rows)), strict=True):
                # The other columns of a dummy group came along, and must still be in the box.
                kept = np.ones(count, dtype=bool)
                for other in (b for b in axes if b != a and choices[b] == choices[a]):
                    kept &= trial.box[other][self._bins.place_on(other, donors.values)]
                change = wrong.astype(np.intp) - trial.wrong
                found[a] = self._bins.place_on(a, donors.values)[kept], change[kept]
        return found

    def near(self, trial: Trial) -> Steps[Trial]:
        """The sample with most choices as in the explained row. It is not a fair one."""
        shape = len(trial.rows), len(self._made_up.choices)
        taken = self._rng.random(shape) > self._rng.random((shape[0], 1)) ** 2
        rows = self._made_up.swapped(trial.rows, self._row, taken)
        return Trial(trial.box, rows, (yield from self._ask_changed(trial, rows))[0], trial.seed)

    def _at_once(self, trial: Trial) -> int:
        """How many versions of a sample to make together."""
        most = min(self._made_up.most_rows, _CELLS_AT_ONCE // len(self._row.schema))
        return max(1, most // len(trial.rows))

    def _moved_into(self, boxes: Sequence[Box], count: int, seed: int) -> Table:
        rules = [self._bins.conditions(box) for box in boxes]
        real, rng = self._request.reference.rows, np.random.default_rng(seed)
        seed = int(rng.integers(2**63))
        starts = real.with_values(real.values_at(rng.integers(len(real), size=count)))
        return self._made_up.moved_into(rules, starts, seed, self._row)

    def _ask_changed(self, trial: Trial, rows: Table) -> Steps[Mask]:
        """`rows` are several versions of the trial's rows. The result is versions × rows."""
        old = trial.rows.values
        new = rows.values.reshape(-1, *old.shape)
        changed = ((new != old) & ((new == new) | (old == old))).any(axis=2)
        wrong = np.tile(trial.wrong, (len(new), 1))
        wrong[changed] = yield from self._ask(rows.take(changed.ravel()))
        return wrong

    def _ask(self, rows: Table) -> Steps[Mask]:
        labels, _ = yield from self._request.queries.ask(rows)
        return labels != self._request.label
