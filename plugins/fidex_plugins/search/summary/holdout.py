"""Rows that a search never sees, on which its rules are told from chance."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fidex_core import Reference, RuleSet, Table, number_text, percent
from fidex_plugins.search.binning.ignored import row_hashes
from fidex_plugins.search.kernels.boxes import Array
from fidex_plugins.search.summary.training import answers

# The most often that pure noise may confirm a rule. It is half of what we promise, as the tail of
# the test is approximate.
_RISK = 0.025
# Of the values on each side of the median, this share is pulled in, so that no outlier decides.
_EXTREME = 0.02
_RECORDED_SEARCHED = 0.75


class Holdout:
    """Parts rows in two, each with the same spread of `values`. `share` of them are `searched`.

    Copies of a row stay together and count once, or what is luck in one would be confirmed by
    another. `is_held` masks all the rows of the other part. `values` are winsorized.
    """

    def __init__(self, rows: Table, values: Array, share: float, seed: int) -> None:
        originals = _originals(rows, values)
        is_original = originals == np.arange(len(rows))
        order = np.random.default_rng(seed).permutation(np.flatnonzero(is_original))
        order = order[values[order].argsort(kind="stable")]
        is_searched = np.zeros(len(rows), dtype=bool)
        is_searched[order] = np.diff(np.ceil(share * np.arange(len(order) + 1))) > 0
        self.searched, self.is_held = np.flatnonzero(is_searched), ~is_searched[originals]
        self.values = _winsorized(values, values[order])
        self._judges = is_original & self.is_held

    def confirms(self, cover: Array, values: Array, n_tried: int) -> bool:
        """Whether held-out rows under the mask `cover` have higher values than random ones would.

        The sum of as many random rows has exact moments, to which a gamma distribution is fitted.
        """
        from scipy.special import gammaincc

        cover, values = cover[self._judges], values[self._judges].astype(np.float64)
        n, k = len(cover), int(cover.sum())
        if not 0 < k < n or n < 3 or not np.ptp(values):
            return False
        scores, pairs = (values - values.mean()) / values.std(), k * (n - k) / (n - 1)
        skew = (scores**2 @ scores) / n * (n - 2 * k) / (n - 2) / math.sqrt(pairs)
        shape = 4 / max(skew, 1e-3) ** 2
        # Sums of rare flags go in steps, so half of the largest is left out.
        reached = shape + (scores[cover].sum() - scores[cover].max() / 2) * math.sqrt(shape / pairs)
        return bool(gammaincc(shape, max(reached, 0)) < _RISK / n_tried)


class RecordedHoldout(Holdout):
    """Of the reference rows, for a summary of recorded answers."""

    def __init__(self, reference: Reference) -> None:
        self.reference, self.said = reference, answers(reference, reference.rows)
        super().__init__(reference.rows, self.said, _RECORDED_SEARCHED, reference.random_state)

    def tested(self, rules: RuleSet) -> RuleSet:
        """These rules, which `evaluate` then judges on the held-out rows, if those confirm one."""
        reference, held = self.reference, np.flatnonzero(self.is_held)
        mean = reference.basis.mean  # None for a classifier
        if not rules:
            return rules
        if reference.classes:
            favoured = [self.said == k for k in reference.class_positions([r.label for r in rules])]
        else:
            favoured = [self.values * np.sign(rule.label) for rule in rules]
        covers = (rule.covers(reference.rows) for rule in rules)
        if not any(map(partial(self.confirms, n_tried=len(rules)), covers, favoured)):
            note = f"On {len(held):,} held-out rows, no rule does better than chance."
            return reference.ruleset(
                [], default=mean, vote="first", settings=rules.settings, notes=[note]
            )
        said, guesses = self.said[held], rules.predict(reference.rows)[held]
        if reference.classes:
            ours = percent(np.mean(reference.class_positions(guesses.tolist()) == said))
            plain = percent(np.bincount(said).max() / len(held))
            figures = f"give {ours} of the recorded answers, and the commonest class alone {plain}"
        else:
            ours, plain = (number_text(abs(said - x).mean(), 3) for x in (guesses, mean))
            figures = f"have a mean error of {ours}, and a constant of {plain}"
        note = (
            f"On {len(held):,} held-out rows, which the search never saw, the rules {figures}. "
            "evaluate() reports on those rows."
        )
        return replace(rules, notes=[*rules.notes, note], artifacts={"held_out": held})


def _originals(rows: Table, values: Array) -> Array:
    """For each row, the first of its copies.

    Equal rows are no copies if their values differ, or if the features allow few other rows.
    """
    keys = _keys(rows.model_input)
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    originals, own = firsts[groups], np.arange(len(rows))
    repeats = np.flatnonzero(originals != own)
    differing = (values[repeats] != values[originals[repeats]]).sum()
    by_chance = len(repeats) * (1 - ((np.unique_counts(values).counts / len(values)) ** 2).sum())
    if differing >= by_chance / 4:
        return own
    possible, distinct = 1, rows.take(firsts)
    for j in range(len(rows.schema)):
        if (possible := possible * len(np.unique(distinct.columns([j])))) > 2 * len(firsts):
            return originals
    return own


def _keys(rows: Table) -> Array:
    if rows.is_sparse:
        return np.asarray(rows.sparse @ np.random.default_rng(0).random(len(rows.schema)))
    return row_hashes(rows.values)


def _winsorized(values: Array, ordered: Array) -> Array:
    median = ordered[len(ordered) // 2]
    below, above = (ordered < median).sum(), (ordered > median).sum()
    return values.clip(ordered[int(_EXTREME * below)], ordered[-1 - int(_EXTREME * above)])
