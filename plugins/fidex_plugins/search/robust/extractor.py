"""Robust: one rule for one row, which holds on rows that are moved into it."""

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np

from fidex_core import (
    Condition,
    HyperplaneSource,
    LocalExtractor,
    Reference,
    Rule,
    RuleSet,
    Table,
    exact_interval,
)
from fidex_core.options import number, refusal, whole
from fidex_plugins.search.binning.ignored import (
    allowed_features,
    ignored_for,
    notes_on_ignored,
)
from fidex_plugins.search.options import feature_names
from fidex_plugins.search.robust.anchors import Anchors
from fidex_plugins.search.robust.bins import Axis, Bins, Mask, axes_of
from fidex_plugins.search.robust.search import Search
from fidex_plugins.search.robust.trials import OutOfCalls, Trials
from fidex_plugins.search.robust.wording import described, tightened

__all__ = ["Robust"]

# A rule that fails its test is tightened and tested anew. The risks of all tests add up to 5%.
_RISKS = (0.03, 0.01, 0.005, 0.005)
# Sizes of samples, as the wrong rows that they would hold at `min_precision`.
_SEARCH_ERRORS, _TEST_ERRORS = 40, 120
_LARGEST_SAMPLE, _LARGEST_CELLS = 50_000, 1 << 25
# The share of the allowed errors that the search aims at, so that most rules pass at once.
_AIM = 0.6
# Unless told, a rule on parts asks about inputs of this many cells in all, within these counts.
_PART_CELLS, _FEWEST_CALLS, _MOST_CALLS = 1 << 26, 1100, 12_000


@dataclass(frozen=True, kw_only=True)
class Robust(LocalExtractor):
    """Finds a wide, short rule that covers a row and holds when everything else varies.

    A random reference row is *moved into* a rule by redrawing each feature that fails it from the
    reference values that meet it. The rule's *precision* is the share of such rows to which the
    model gives its label. It is measured on a sample that the search never saw. The rule's notes
    give it, and so do `details["precision"]` and, with 95% confidence, `details["lower_bound"]`.
    A rule whose bound is under `min_precision` says so in `missed`.

    For images, the rule's regions are kept and the rest comes from other images. For text and for
    wide sparse rows, the rule's words or cells are kept and others are dropped at random.
    """

    min_precision: Annotated[float, "The share of moved rows on which a rule should hold."] = 0.95
    max_conditions: Annotated[int, "The most conditions in one rule."] = 20
    max_model_calls: Annotated[int | None, "The most rows to ask the model about, a rule."] = None
    include_features: Annotated[Collection[str] | None, "Use only these features."] = None
    exclude_features: Annotated[Collection[str], "Never use these features."] = ()

    needs = (HyperplaneSource,)

    def __post_init__(self) -> None:
        if number("min_precision", self.min_precision, 1, but=0) == 1:
            raise refusal("min_precision", 1, "less than 1, as no sample can show 100%")
        self.__dict__.update(
            min_precision=float(self.min_precision),
            max_conditions=whole("max_conditions", self.max_conditions),
            exclude_features=feature_names("exclude_features", self.exclude_features),
        )
        if self.include_features is not None:
            self.__dict__["include_features"] = feature_names(
                "include_features", self.include_features
            )
        if self.max_model_calls is not None:
            self.__dict__["max_model_calls"] = whole("max_model_calls", self.max_model_calls, 10)

    def extract(self, reference: Reference) -> RuleSet:
        """One rule for each reference row."""
        return self.explain(reference, reference.rows)

    def explain(self, reference: Reference, rows: Table) -> RuleSet:
        reference.need_live_model("A robust rule")
        reference, rows = reference.widened(rows)
        hyperplanes, labels = reference.hyperplanes(), reference.predict(rows)
        allowed = allowed_features(reference, self.include_features, self.exclude_features, False)
        ignored, drafts = ignored_for(reference, rows, labels), []
        with reference.progress(len(rows), "Explaining") as advance:
            for i, label in enumerate(labels.tolist()):
                used = tuple(j for j in allowed if j not in ignored[i])
                if reference.made_up.parts is None:
                    axes = reference.cached((Axis, used), partial(axes_of, reference, used))
                    drafts.append(self._rule(reference, axes, rows.take([i]), label))
                else:
                    drafts.append(self._rule_of_parts(reference, used, rows.take([i]), label))
                advance(1)
        notes = notes_on_ignored(reference, allowed, frozenset.intersection(*ignored))
        missed = sum(bool(rule.missed) for rule in drafts)
        note = (
            f"min_precision={self.min_precision:g} was missed by {missed:,} of {len(rows):,} rules."
        )
        options = {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}
        return reference.ruleset(
            reference.score(drafts, rows),
            hyperplanes=hyperplanes,
            settings={"extractor": "robust", **options, "random_state": reference.random_state},
            notes=[note, *notes] if missed else notes,
        )

    def _rule(self, reference: Reference, axes: Sequence[Axis], row: Table, label: int) -> Rule:
        bins, slack = Bins(reference, axes, row), 1 - self.min_precision
        trials = Trials(reference, bins, row, label)
        largest = min(
            _LARGEST_SAMPLE, reference.made_up.most_rows, _LARGEST_CELLS // len(row.schema)
        )
        size, test_size = (
            min(round(errors / min(slack, 0.1)), largest)
            for errors in (_SEARCH_ERRORS, _TEST_ERRORS)
        )
        calls = (self.max_model_calls or math.inf) - 1  # the row itself was one
        is_capped = calls < 20 * size
        if is_capped:
            size, test_size = (
                max(int(calls) // 20, min(20, int(calls) // 4)),
                min(test_size, int(calls) // 4),
            )
        search = Search(bins, trials, _AIM * slack, size, self.max_conditions)

        trials.left = calls - test_size
        try:
            if axes:
                search.run()
        except OutOfCalls:
            is_capped = True
        for risk in _RISKS:
            trials.left += test_size
            test = trials.fresh(search.best, test_size)
            bound = _lower_bound(test.wrong, risk)
            if bound >= self.min_precision or risk is _RISKS[-1] or not axes:
                break
            trials.left -= test_size
            is_capped |= trials.left < 0
            try:
                search.grow(test, min(_AIM * slack * 1.1, test.error * 0.9))
            except OutOfCalls:
                is_capped = True
            if search.best is test.box:
                break
        limit = self.max_model_calls if is_capped else None
        conditions = bins.conditions(test.box)
        return self._tested(reference, conditions, label, test.wrong, bound, trials.asked, limit)

    def _rule_of_parts(
        self, reference: Reference, used: Sequence[int], row: Table, label: int
    ) -> Rule:
        source, slack, raw = reference.made_up, 1 - self.min_precision, row.raw or row
        assert source.parts is not None
        width = 1 if raw.is_sparse else len(raw.schema)
        calls = self.max_model_calls or min(max(_PART_CELLS // width, _FEWEST_CALLS), _MOST_CALLS)
        test_size = min(round(_TEST_ERRORS / 4 / min(slack, 0.1)), calls // 5, source.most_rows)
        size = max(test_size // 3, 1)
        anchors = Anchors(reference, row, label, size, _AIM * slack / 2)
        anchors.left = calls - 1 - test_size - calls // 16
        features: dict[int, list[int]] = {}
        for j in used:
            features.setdefault(int(source.choice_of[j]), []).append(j)
        present = source.parts.present(raw).tolist()
        limit = None
        try:
            anchors.find([part for part in present if part in features], self.max_conditions)
        except OutOfCalls:
            limit = calls
        count = min(size, int(anchors.left + calls // 16) // max(len(anchors.best), 1))
        conditions = []
        for part in anchors.best:
            made, is_right = anchors.freed(part, count)
            seen = made if row.raw is None else made.represented(source.parts)
            conditions.append(described(reference, row, label, features[part], (seen, is_right)))
        # Any word may narrow a rule to real texts of its class. An image's rule gets no new region.
        steady = used if row.is_sparse else [j for part in anchors.best for j in features[part]]
        most = min(self.max_conditions, len(conditions) + 3)
        conditions = tightened(reference, row, label, conditions, steady, self.min_precision, most)
        if not row.is_sparse:
            conditions.sort(
                key=lambda c: anchors.best.index(source.choice_of[row.schema.position(c.feature)])
            )
        rng = np.random.default_rng([reference.random_state, 1])
        wrong = ~anchors.is_right(source.around(row, [conditions], test_size, rng))
        bound = _lower_bound(wrong, sum(_RISKS))
        rule = self._tested(reference, conditions, label, wrong, bound, anchors.asked, limit)
        real = reference.labels[rule.covers(reference.rows)]
        if 2 * (real == label).sum() >= len(real):
            return rule
        doubt = (
            "Most reference rows that meet these conditions get another answer, so this one rests "
            "on something that they do not state."
        )
        return replace(rule, notes=[*rule.notes, doubt])

    def _tested(
        self,
        reference: Reference,
        conditions: Sequence[Condition],
        label: int,
        wrong: Mask,
        bound: float,
        asked: int,
        limit: int | None,
    ) -> Rule:
        """`limit` is the number of calls that cut the search short, if any did."""
        precision = 1 - float(wrong.mean())
        notes = [
            f"Holds on {_percent(precision)} of {len(wrong):,} {reference.made_up.manner}: "
            f"at least {_percent(bound)}, with 95% confidence."
        ]
        if limit is not None:
            notes.append(f"The search was cut short by max_model_calls={limit}.")
        return Rule(
            conditions,
            reference.classes[label],
            missed=[f"min_precision={self.min_precision:g}"] if bound < self.min_precision else [],
            notes=notes,
            details={
                "precision": precision,
                "lower_bound": bound,
                "n_moved": len(wrong),
                "model_calls": asked + 1,
            },
        )


def _lower_bound(is_wrong: Mask, risk: float) -> float:
    return float(exact_interval((~is_wrong).sum(), len(is_wrong), risk)[0])


def _percent(share: float) -> str:
    """Rounded down, so that it never claims more than was found."""
    return f"{math.floor(round(share * 10_000, 6)) / 100:.2f}".rstrip("0").rstrip(".") + "%"
