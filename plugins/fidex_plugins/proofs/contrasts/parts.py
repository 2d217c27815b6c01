"""Contrasts for images, texts and wide sparse rows: a few parts are replaced, added or removed."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from fidex_core import Table
from fidex_plugins.proofs._values import Array
from fidex_plugins.proofs.contrasts.oracle import Oracle

# A donor's position among the reference rows, and the parts that it gives.
Way = tuple[int, tuple[int, ...]]

_MOST_DONORS, _DONOR_CELLS, _LONGEST, _TRIALS = 6, 1 << 18, 10, 400


def change_parts(
    oracle: Oracle, row: Table, fixed: Collection[str], n: int
) -> Iterator[tuple[Table, tuple[int, ...]]]:
    """Each way takes its parts from one reference row, of a wanted class if there is any."""
    reference = oracle.reference
    source, rng = reference.made_up, np.random.default_rng(reference.random_state)
    parts = source.parts
    assert parts is not None
    barred = {int(source.choice_of[row.schema.position(name)]) for name in fixed}
    raw, real = row.model_input, reference.rows.model_input
    pool = np.flatnonzero(oracle.fitting(reference.rows, reference.labels))
    count = np.clip(_DONOR_CELLS // (1 if real.is_sparse else len(real.schema)), 1, _MOST_DONORS)
    donors = rng.permutation(pool if len(pool) else len(real))[:count].tolist()
    own = source.present(row)
    offered = {d: np.union1d(own, source.present(real.take([d]))).tolist() for d in donors}

    def made(ways: Sequence[Way]) -> Table:
        givers = real.take([donor for donor, _ in ways])
        return source.changed(raw.take([0] * len(ways)), givers, [taken for _, taken in ways])

    def ask(ways: Sequence[Way]) -> tuple[Array, Array]:
        """Whether each way gives a wanted class, and how near it comes."""
        step = min(source.most_rows // 4, _TRIALS)
        fits, nearness = oracle.ask(len(ways), lambda batch: made(ways[batch]), step)
        return fits, sizes(ways) + rng.random(len(ways)) / 100 if nearness is None else nearness

    def sizes(ways: Sequence[Way]) -> Array:
        return np.array([parts.sizes[list(taken)].sum() for _, taken in ways])

    for _ in range(n):
        ways: list[Way] = [(d, (p,)) for d in donors for p in offered[d] if p not in barred]
        for _ in range(_LONGEST):
            if not ways or oracle.timed_out:
                return
            fits, nearness = ask(ways)
            if fits.any():
                break
            order = np.argsort(-nearness, kind="stable")
            donor, taken = ways[order[0]]
            helpful = [ways[k][1][-1] for k in order if ways[k][0] == donor][: _TRIALS // 8 * count]
            ways = [(donor, (*taken, p)) for p in helpful if p not in taken]
        else:
            return
        donor, taken = ways[np.lexsort((-nearness, sizes(ways), ~fits))[0]]
        while len(taken) > 1:
            shorter = [(donor, taken[:k] + taken[k + 1 :]) for k in range(len(taken))]
            if not (fits := ask(shorter)[0]).any():
                break
            taken = shorter[fits.argmax()][1]
        barred.add(taken[0])
        changed = made([(donor, taken)])
        yield changed if row.raw is None else changed.represented(parts), taken
