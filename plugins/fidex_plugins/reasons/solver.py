"""Chooses how to work out effects, and on which scale."""

from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.special import logit

from fidex_core import Effects, ModelError, Reference, Table
from fidex_core.capabilities import Trees, checked_trees
from fidex_plugins.reasons._sampling import Sampler, lines
from fidex_plugins.reasons._score import Array, Score
from fidex_plugins.reasons._trees import affordable, tree_effects


def effects(reference: Reference, rows: Table, labels: Array, background: Table | None) -> Effects:
    """The effects on the score of each row's entry in `labels`. No `background` means all rows."""
    score = Score(reference)
    if reference.made_up.parts is None:
        # A model with no sums, or whose sums are not its score, is asked instead.
        with suppress(ModelError):
            return _exact(score, rows, labels, background)
    sampler = Sampler(score, rows, labels, background or reference.rows)
    table = pd.concat(sampler.effects(), ignore_index=True)
    return Effects(table, score.scale, score.is_signed, sampler.spans)


def _exact(score: Score, rows: Table, labels: Array, background: Table | None) -> Effects:
    reference = score.reference
    known, trees, *_ = checked_trees(reference)
    is_single = len(trees.base) == 1
    if trees.mix or not (
        is_single or len(trees.base) == len(trees.outcomes) == len(reference.classes)
    ):
        raise ModelError("No one sum stands for an answer.")
    background = background or affordable(reference, trees)
    if not known.schema.all_numbers:  # the model may know more categories
        rows, background = known.conform(rows.native()), known.conform(background.native())
    sums = labels * (not is_single)
    base, found, spans = tree_effects(reference, trees, rows, sums, background)
    scale, slope, offset = _scale(score, trees, rows, labels, base + found.sum(axis=1))
    if not reference.classes and scale != score.scale:
        raise ModelError("The sums are not in the units of the prediction, as with a log link.")
    base, found = base * slope + offset, found * slope
    if is_single and not score.is_signed:
        base[labels == 0] = (scale == "probability") - base[labels == 0]
        found[labels == 0] *= -1
    table = lines(np.arange(len(rows)), np.arange(found.shape[1]), found, 0.0, base)
    return Effects(table, scale, score.is_signed, lambda own: spans[own.row, own.choice])


def _scale(
    score: Score, model: Trees, rows: Table, labels: Array, totals: Array
) -> tuple[str, float, float]:
    """A known scale on which the sums are a straight line, with its slope and offset."""
    if len(model.base) > 1 and score.scale == "probability":
        votes = model.sums(rows.take([0])).sum()
        if votes > 0 and np.allclose(totals / votes, score(rows, labels), 0, 1e-6):
            return score.scale, 1 / votes, 0
    elif model.link is not None and (score.is_signed or score.scale == "probability"):
        told = score(rows, labels if score.is_signed else np.ones_like(labels))
        if not np.allclose(model.link(totals), told, 1e-4, 1e-4 + model.rounding):
            raise ModelError("The model's score is not that of its sums.")
        scales = {score.scale.replace("probability", "log odds"): logit}
        scales |= {score.scale: np.asarray, f"log of the {score.scale}": np.log}
        for name, undo in scales.items():
            with np.errstate(all="ignore"):
                line = undo(model.link(sums := np.arange(3.0)))
                if np.allclose(line, sums, atol=1e-5):  # some links round to float32
                    return name, 1, 0
                if abs(line[2] - 2 * line[1] + line[0]) < 1e-5 * (line[1] - line[0]):
                    return name, line[1] - line[0], line[0]
    return "raw score", 1, 0
