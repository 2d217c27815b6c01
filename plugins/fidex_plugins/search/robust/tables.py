"""One robust rule for a row of a table, or for the pixels of an image."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from fidex_core import Reference, Table
from fidex_plugins.search.robust.bins import Axis, Bins, axis_of
from fidex_plugins.search.robust.boxes import BoxSearch, effort_for
from fidex_plugins.search.robust.evidence import AIM, Evidence, cut_short
from fidex_plugins.search.robust.queries import OutOfCalls, Steps
from fidex_plugins.search.robust.request import Request
from fidex_plugins.search.robust.trials import Trials

# A rule that fails its test is tightened and tested anew. The risks of all tests add up to 5%.
_RISKS = (0.03, 0.01, 0.005, 0.005)
_LARGEST_SAMPLE, _LARGEST_CELLS = 50_000, 1 << 25
_MOST_AXES, _SCREENED_CELLS = 1024, 1 << 23


def rule_of_cells(request: Request) -> Steps[Evidence]:
    reference, row, queries = request.reference, request.row, request.queries
    start = request.guarantee.start if request.guarantee else ()
    axes, slack = _axes(request), 1 - request.min_precision
    bins = Bins(reference, axes, row, start)
    trials = Trials(request, bins)
    largest = min(_LARGEST_SAMPLE, reference.made_up.most_rows, _LARGEST_CELLS // len(row.schema))
    size, test_size = (
        min(round(errors / min(slack, 0.1)), largest) for errors in effort_for(request)[:2]
    )
    calls = (request.max_calls or math.inf) - 1  # the row itself was one
    is_capped = calls < 20 * size
    if is_capped:
        size = max(int(calls) // 20, min(20, int(calls) // 4))
        test_size = min(test_size, int(calls) // 4)
    search = BoxSearch(request, bins, trials, AIM * slack, size)

    queries.left = calls - test_size
    try:
        if axes:
            yield from search.run(bins.box_of(start))
    except OutOfCalls:
        is_capped = True
    for risk in _RISKS:
        queries.left += test_size
        test = yield from trials.fresh(search.best, test_size)
        found = Evidence(bins.conditions(test.box), test.wrong, _distinct(request, test.rows), risk)
        if found.sampled_bound >= request.min_precision or risk is _RISKS[-1] or not axes:
            break
        queries.left -= test_size
        is_capped |= queries.left < 0
        try:
            yield from search.grow(test, min(AIM * slack * 1.1, test.error * 0.9))
        except OutOfCalls:
            is_capped = True
        if search.best is test.box:
            break
    return found._replace(notes=[cut_short(int(calls) + 1)] if is_capped else [])


def _axes(request: Request) -> list[Axis]:
    reference, features = request.reference, request.features
    if request.guarantee and len(features) > _MOST_AXES:
        cited = (request.row.schema.position(c.feature) for c in request.guarantee.start)
        features = sorted({*cited, *_most_telling(reference, features, request.label)})
    return [reference.cached((Axis, j), partial(axis_of, reference, j)) for j in features]


def _most_telling(reference: Reference, features: Sequence[int], label: int) -> list[int]:
    """Of very many features, those that go most with the label among the reference rows."""
    some = np.arange(
        0, len(reference.rows), 1 + len(reference.rows) * len(features) // _SCREENED_CELLS
    )
    values = np.nan_to_num(reference.rows.values_at(some, features).astype(np.float64))
    is_right = reference.labels[some] == label
    strength = abs((is_right - is_right.mean()) @ values) / (values.std(axis=0) + 1e-12)
    return [features[k] for k in np.argsort(-strength, kind="stable")[:_MOST_AXES]]


def _distinct(request: Request, made: Table) -> int | None:
    """None if no other row can be made, as all are there and no value lies between theirs."""
    real, combinations = request.reference.rows, 1
    count = len({row.tobytes() for row in made.values})
    for choice in request.reference.made_up.choices:
        values = real.distinct(choice[0])
        has_levels = len(choice) > 1 or real.schema.features[choice[0]].kind == "category"
        if not has_levels and (len(real) <= len(values) or (np.diff(values) != 1).any()):
            return count
        combinations *= len({row.tobytes() for row in made.columns(choice)})
        if combinations > count:
            return count
    return None
