"""Pruning by critical data routing paths: drop rules on inputs that their class does not need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Annotated

import numpy as np

from fidex_core import Condition, Reference, Rule, RuleExtractor, RuleSet, options, require
from fidex_core.capabilities import DenseLayers
from fidex_plugins.oas.dense.bins import Bins
from fidex_plugins.oas.dense.cover import as_bits, greedy_cover
from fidex_plugins.oas.dense.network import Floats, Network, rescaled
from fidex_plugins.oas.dense.stand_in import Fidelities
from fidex_plugins.oas.wrapping import wrapped

__all__ = ["CDRP"]


class CDRP(RuleExtractor):
    """Prunes the rules of `extractor` with control gates, trained for each class.

    A rule goes if one of its conditions rests only on inputs whose gates are below `threshold`.
    `repair` then restores the rules needed to explain the rows that lost theirs; the paper has no
    such step. `gamma` weighs the sum of the gates, and goes with `steps`: change neither alone.
    The gates are in `rules.details["cdrp"]["gates"]`.
    """

    __repr__ = options.call_text

    def __init__(
        self,
        extractor: RuleExtractor,
        *,
        threshold: Annotated[float, "A gate below this counts as closed."] = 0.07,
        repair: Annotated[bool, "Restore the rules that rows need to stay explained."] = True,
        gamma: Annotated[float, "The weight of the sum of the gates in their loss."] = 0.05,
        steps: Annotated[int, "Steps of gradient descent on the gates."] = 30,
    ) -> None:
        self.extractor = wrapped("CDRP", extractor)
        self.threshold = options.number("threshold", threshold)
        self.repair = options.one_of("repair", repair, (True, False))
        self.gamma = options.number("gamma", gamma)
        self.steps = options.whole("steps", steps, 1)

    @property
    def needs(self) -> Sequence[type]:
        return (DenseLayers, *self.extractor.needs)

    def extract(self, reference: Reference) -> RuleSet:
        require("torch", install="fidex[torch]", purpose="CDRP")
        rules = self.extractor.extract(reference)
        described = (
            reference if rules.stand_in is None else reference.with_predictor(rules.stand_in)
        )
        bins = described.cached(CDRP, lambda: Bins(Network.of(described), described.rows, 2))
        gates = described.cached((CDRP, self.gamma, self.steps), lambda: self._gates(described))

        labels = described.class_positions([rule.label for rule in rules]).tolist()
        kept = [
            i
            for i, k in enumerate(labels)
            if k not in gates or self._passes(rules[i], bins, gates[k][0])
        ]
        explained = [
            as_bits(rule.covers(described.rows) & (described.labels == k))
            for rule, k in zip(rules, labels, strict=True)
        ]
        still_explained = reduce(or_, (explained[i] for i in kept), 0)
        lost = (reduce(or_, explained, 0) & ~still_explained).bit_count()
        restored = []
        if self.repair:
            purest_first = sorted(range(len(rules)), key=lambda i: -(rules[i].fidelity or 0))
            taken = greedy_cover([explained[i] for i in purest_first], still_explained)
            restored = [purest_first[place] for place in taken]

        pruned = len(rules) - len(kept)
        note = f"CDRP then pruned {pruned:,} of {len(rules):,} rules"
        if lost:
            note += f", which left {lost:,} more of the reference rows unexplained"
            note += f"; repair restored {len(restored):,} to explain them" * self.repair
        names = _input_names(bins, [rules[i] for i in kept + restored])
        findings = {
            "pruned": pruned,
            "restored": len(restored),
            "gates": [
                {
                    "label": described.classes[k],
                    "inputs": dict(zip(names, inputs.tolist(), strict=True)),
                    "hidden": [layer.tolist() for layer in hidden],
                }
                for k, (inputs, *hidden) in gates.items()
            ],
        }
        result = replace(
            rules,
            rules=[rules[i] for i in sorted(kept + restored)],
            settings={**rules.settings, "cdrp": options.settings(self)},
            notes=(*rules.notes, f"{note}."),
            details={**rules.details, "cdrp": findings},
        )
        if rules.stand_in is None:
            return result
        fidelities = Fidelities.of(result, reference, described)
        return fidelities.added_to(result, f"After pruning, the rules' fidelity is {fidelities}.")

    def _gates(self, reference: Reference) -> dict[int, list[Floats]]:
        """For each class that the model gives some row, the gates of inputs and hidden layers."""
        from fidex_plugins.oas.dense.gradients import fit_gates

        network = Network.of(reference)
        # A closed gate sets a continuous input to its mean: zero may be far outside its range.
        centre, unit = network.standardisation()
        layers, inputs = rescaled(network.layers, centre, unit), (network.inputs - centre) / unit
        return {
            k: fit_gates(layers, inputs[reference.labels == k], self.gamma, self.steps)
            for k in np.unique(reference.labels).tolist()
        }

    def _passes(self, rule: Rule, bins: Bins, gates: Floats) -> bool:
        # Hidden gates do not prune: a unit that is off for a class has a closed gate, yet its being
        # off is what the rules of that class rest on.
        return all(
            gates[_inputs_behind(condition, bins)].max(initial=0) >= self.threshold
            for condition in rule.conditions
        )


def _inputs_behind(condition: Condition, bins: Bins) -> list[int]:
    """The one-hot inputs of the bins that a condition allows, or else all of its feature's."""
    j = bins.rows.schema.position(condition.feature)
    group, inputs = bins.groups[j], bins.network.inputs_of(j)
    is_on = bins.encodings[j][group.touched_by(condition)] != 0
    if group.is_exact and len(is_on) and is_on.any(axis=1).all():
        inputs = inputs[is_on.any(axis=0)]
    return inputs.tolist()


def _input_names(bins: Bins, rules: Sequence[Rule]) -> list[str]:
    """A one-hot input is named by its bin, and any other by its feature.

    The names go into rule files, so they give away no category that the `rules` do not list.
    """
    listed = {(c.feature, value) for rule in rules for c in rule.conditions for value in c.listed}
    names = {}
    for j, (group, encoding) in enumerate(zip(bins.groups, bins.encodings, strict=True)):
        inputs = bins.network.inputs_of(j).tolist()
        for place, i in enumerate(inputs):
            on = np.flatnonzero(encoding[:, place]).tolist()
            names[i] = group.feature.name + f" [input {i}]" * (len(inputs) > 1)
            is_one_hot = len(on) == 1 and np.count_nonzero(encoding[on]) == 1
            if len(inputs) > 1 and group.is_exact and is_one_hot:
                own = group.condition(1 << on[0])
                if all((own.feature, value) in listed for value in own.listed):
                    names[i] = str(own)
    return [names[i] for i in sorted(names)]
