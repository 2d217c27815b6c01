"""One robust rule for a row of a table, an image's regions or a text's words.

Each round is one call of the model. It tests the rule on a fresh sample, and asks about variations
of that sample. The latest answers are then fitted by `Stumps`, of which the next rule is made.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fidex_core import exact_interval
from fidex_plugins.search.robust.bins import Bins, Floats, Index
from fidex_plugins.search.robust.boxes import Boxes
from fidex_plugins.search.robust.evidence import RISK, Evidence
from fidex_plugins.search.robust.queries import LEAST_MARGIN, Queries, Steps
from fidex_plugins.search.robust.request import Request
from fidex_plugins.search.robust.samples import distinct_rows, moved_rows, varied_rows
from fidex_plugins.search.robust.stumps import Stumps, logistic

_ROUNDS, _ROUNDS_FITTED, _STALLS = 10, 3, 3
# The size of a test, as the wrong rows that it would hold at `min_precision`, and how many rules
# must pass before the widest is taken. A search that begins at a rule should be quick, and
# texts and images are slow to make.
_QUICK, _OF_PARTS, _THOROUGH = (20, 1), (40, 2), (60, 4)
_LARGEST_TEST, _ROWS_FORETOLD = 50_000, 500
_MOST_AXES, _MOST_WORDS, _SCREENED_CELLS = 1024, 100, 1 << 23
# A covering is scarce under so many times what it must be. So many rows vie to be its witnesses.
_SCARCE, _CANDIDATES = 20, 50


class _Round(NamedTuple):
    """Rows in bins, with their margins. The first are the test, and began as `origins`."""

    places: Index
    margins: Floats
    origins: Index


def robust_rule(request: Request, queries: Queries) -> Steps[Evidence]:
    reference, row, conditions = request.reference, request.row, list(request.start or ())
    source = reference.made_up
    from_nothing = _OF_PARTS if source.parts else _THOROUGH
    errors, passes = from_nothing if request.start is None else _QUICK
    calls, most = request.max_calls - 1, source.most_rows // 2  # the row itself was one call
    wanted = min(round(errors / min(1 - request.min_precision, 0.1)), _LARGEST_TEST, most)
    size = int(min(wanted, calls / 5 + 1))
    # Labels alone tell less than scores, so more rows are varied.
    share = 2 if reference.scores is None and source.parts is None else 0.5
    n_varied = int(min(share * size, calls / 8, most))
    n_rounds = int(min(_ROUNDS, (calls + n_varied) / (size + n_varied)))
    risk = RISK / n_rounds  # any round's test may be the one that is printed
    bins = Bins(reference, _axes(request), row, conditions)
    stumps, aim = Stumps(bins, conditions), _aim(request.min_precision, size, risk)

    rounds, tests, stalls, width = list[_Round](), list[tuple[Evidence, float]](), 0, math.inf
    while True:
        made, origins = moved_rows(request, conditions, size)
        is_last = len(tests) + 1 == n_rounds or not len(made) or not len(bins.own)
        is_lost = bool(tests) and tests[-1][0].wrong.mean() > 0.9
        others = varied_rows(request, conditions, made, n_varied * (not is_last), is_lost)
        margins = yield from queries.ask(made, others)
        distinct = distinct_rows(request, conditions, made)
        test = Evidence(conditions, margins[: len(made)] < 0, distinct, risk)
        passes -= (bound := test.sampled_bound) >= request.min_precision
        is_far = bound < 2 * request.min_precision - 1
        stalls = (stalls + 1) * (is_far and any(old.sampled_bound >= bound for old, _ in tests))
        tests.append((test, width))
        # A test that is too small to pass shows nothing to mend once it has no errors.
        is_futile = size < wanted and bound < request.min_precision and not test.wrong.any()
        if is_last or is_futile or not passes or stalls == _STALLS:
            break
        places = np.vstack([bins.place(made), bins.place(others)])
        rounds = [_Round(places, margins, bins.place(reference.rows, origins)), *rounds]
        width = _refit(request, stumps, rounds[:_ROUNDS_FITTED], aim)
        conditions = stumps.conditions(stumps.imposed)

    best = max(test.sampled_bound for test, _ in tests)
    is_missed = best < request.min_precision
    # A rule that misses anyway keeps only the conditions that do much.
    enough = best - (1 - best) / 8 if is_missed else request.min_precision
    found = max((each for each in tests if each[0].sampled_bound >= enough), key=lambda x: x[1])[0]
    if is_missed and (size < wanted or len(tests) == n_rounds < _ROUNDS):
        note = f"The search was cut short by max_model_calls={request.max_calls}."
        found = found._replace(notes=[note])
    return found._replace(manner=source.parts.manner) if source.parts else found


def _aim(min_precision: float, size: int, risk: float) -> float:
    """The error at which about nine rules in ten pass a test."""
    bounds = exact_interval(size - np.arange(size), size, risk)[0]
    allowed = int(np.count_nonzero(bounds >= min_precision))
    return max(allowed - 1 - 1.2 * math.sqrt(allowed), 0.5) / size


def _refit(request: Request, stumps: Stumps, rounds: Sequence[_Round], aim: float) -> float:
    """Impose the next rule, and give its width. The latest round comes first."""
    origins, witnesses = rounds[0].origins, _witnesses(request, stumps)
    places = np.vstack([each.places for each in rounds])
    margins = np.concatenate([each.margins for each in rounds])
    is_test = np.arange(len(places)) < len(origins)
    # Where nearly all are wrong, the first step is to be like the least wrong.
    margins -= min(np.quantile(margins[is_test], 0.7) + LEAST_MARGIN, 0)
    # A row that is barely right shows almost as much as a wrong one.
    softness = max(margins[is_test].std() / 3, LEAST_MARGIN / 6)
    nearly_wrong = (1 - np.tanh(margins / softness / 2)) / 2
    offsets = np.c_[np.ones(len(places)), is_test]
    columns = np.c_[offsets, stumps.fit(places, nearly_wrong, offsets, witnesses)]
    # From the odds of being nearly wrong to those of being wrong.
    wrong = (margins < 0).astype(np.float64)
    scale, _ = logistic(columns, wrong, stumps.trust(places), np.eye(3)[2], 0.1)
    some = slice(min(len(origins), _ROWS_FORETOLD))
    outside = np.where(stumps.imposed, stumps.outside(origins[some]), stumps.outside(places[some]))
    # A condition goes only if the answers show it needless, unless there are rounds to spare.
    is_thorough = request.start is None and not request.reference.made_up.parts
    caution = min(wrong[is_test].mean() * 2, 0.5) if is_thorough else 0.5
    weights = (stumps.weights + stumps.imposed * stumps.doubts * caution) * scale[-1]
    boxes = Boxes(request, stumps, columns[some] @ scale, (outside * weights).T)
    stumps.imposed, width = boxes.best(aim, witnesses)
    return width


def _witnesses(request: Request, stumps: Stumps) -> Index:
    """Where the covering is scarce, the real rows that it would do least harm to keep, in bins."""
    bins, covered = stumps.bins, request.covered(stumps.conditions(stumps.imposed)).sum()
    places = bins.real[bins.labels == request.label]
    if covered >= _SCARCE * request.covering or not len(places) or not stumps.weights.any():
        return places[:0]
    harms = stumps.weights.clip(0) * np.sqrt(stumps.outside(bins.real).mean(axis=0))
    order = np.argsort(stumps.outside(places) @ harms, kind="stable")
    outside = stumps.outside(places[order[: _CANDIDATES + request.covering]])
    # The first of the best pair, and those that go best with it.
    pairs = (outside[:_CANDIDATES, None] | outside) @ harms
    np.fill_diagonal(pairs, np.inf)
    first = pairs.min(axis=1).argmin()
    return places[order[[first, *np.argsort(pairs[first], kind="stable")[: request.covering - 1]]]]


def _axes(request: Request) -> list[int]:
    """Of very many features, those that the row has and those that go most with its label."""
    reference, row, features = request.reference, request.row, np.array(request.features, np.intp)
    rows, source, is_right = reference.rows, reference.made_up, reference.labels == request.label
    cited = [row.schema.position(c.feature) for c in request.start or ()]
    if source.parts is not None:
        own = features[np.isin(source.choice_of[features], source.parts.present(row.model_input))]
        if rows.is_sparse:
            strength = abs((is_right - is_right.mean()) @ (rows.sparse != 0))[features]
            telling = features[np.argsort(-strength, kind="stable")[:_MOST_WORDS]]
            return sorted({*cited, *own.tolist(), *telling.tolist()})
        features = own if len(own) else features
    if request.start is not None and len(features) > _MOST_AXES:
        some = np.arange(0, len(rows), 1 + len(rows) * len(features) // _SCREENED_CELLS)
        values = np.nan_to_num(rows.values_at(some, features).astype(np.float64))
        strength = abs((is_right[some] - is_right[some].mean()) @ values)
        order = np.argsort(-strength / (values.std(axis=0) + 1e-12), kind="stable")
        features = features[order[:_MOST_AXES]]
    return sorted({*cited, *features.tolist()})
