"""Contrasts for a representation: a few parts of the input are replaced or removed."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from fidex_core import OptionError, Reference, Rule, Table
from fidex_plugins.solvers._values import Array

_DONORS, _LONGEST, _TRIALS = 4, 8, 400


def change_parts(
    reference: Reference,
    row: Table,
    wanted: Array,
    fixed: Collection[str],
    limits: Any,
    n: int,
    rules: Sequence[Rule] | None,
) -> Iterator[tuple[None, Table]]:
    """Each way takes its parts from one reference row of a wanted class."""
    parts = row.schema.representation
    if parts is None or limits or rules is not None:
        raise OptionError(
            "For words and regions, a contrast takes `fixed`, but no limits or rules."
        )
    source, rng = reference.made_up, np.random.default_rng(reference.random_state)
    barred = {source.choice_of[row.schema.position(name)] for name in fixed}
    pool = np.flatnonzero(wanted[reference.labels])
    donors = rng.permutation(pool if len(pool) else len(reference.rows))[
        : min(parts.donors, _DONORS)
    ]
    raw, real = row.raw or row, reference.rows.raw or reference.rows

    def made(ways: Sequence[tuple[int, tuple[int, ...]]]) -> Table:
        givers = real.take([donor for donor, _ in ways])
        return source.changed(raw.take([0] * len(ways)), givers, [taken for _, taken in ways])

    def ask(ways: Sequence[tuple[int, tuple[int, ...]]]) -> tuple[Array, Array]:
        step = min(source.most_rows, _TRIALS)
        answers = [reference.ask(made(ways[i : i + step])) for i in range(0, len(ways), step)]
        fits = np.concatenate([wanted[labels] for labels, _ in answers])
        if answers[0][1] is None:
            return fits, np.array([parts.sizes[list(taken)].sum() for _, taken in ways])
        return fits, np.concatenate([np.asarray(s)[:, wanted].max(axis=1) for _, s in answers])

    for _ in range(n):
        free = sorted(set(source.present(row).tolist()) - barred, key=lambda p: parts.sizes[p])
        ways: list[tuple[int, tuple[int, ...]]] = [(int(d), (p,)) for p in free for d in donors]
        for _ in range(_LONGEST):
            if not ways:
                return
            fits, nearness = ask(ways)
            if fits.any():
                break
            order = np.argsort(-nearness, kind="stable")
            donor, taken = ways[order[0]]
            helpful = dict.fromkeys(ways[k][1][-1] for k in order[: _TRIALS // 4])
            ways = [(donor, (*taken, p)) for p in helpful if p not in taken]
        else:
            return
        sizes = np.array([parts.sizes[list(taken)].sum() for _, taken in ways])
        donor, taken = ways[np.lexsort((-nearness, sizes, ~fits))[0]]
        while len(taken) > 1:
            shorter = [(donor, taken[:k] + taken[k + 1 :]) for k in range(len(taken))]
            if not (fits := ask(shorter)[0]).any():
                break
            taken = shorter[fits.argmax()][1]
        barred.add(taken[0])
        yield None, made([(donor, taken)]).represented(parts)
