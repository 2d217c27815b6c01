"""Pruning by critical data routing paths: drop rules on inputs that their class does not need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Annotated

import numpy as np

from fidex_core import Condition, Reference, Rule, RuleSet, options
from fidex_plugins.oas.cover import greedy_cover
from fidex_plugins.oas.network import DenseNetwork, Floats, rescaled
from fidex_plugins.oas.space import BinSpace, as_bits
from fidex_plugins.oas.training import fit_gates
from fidex_plugins.oas.wrapping import Postprocessor, with_fidelities


@dataclass(eq=False, kw_only=True)
class CDRP(Postprocessor):
    """Prunes the rules of `extractor` with control gates, trained for each class.

    A rule goes if one of its conditions rests only on inputs whose gates are below `threshold`.
    `repair` then restores the rules needed to explain the rows that lost theirs; the paper has no
    such step. `gamma` weighs the sum of the gates, and goes with `steps`: change neither alone.
    The gates are in `rules.details["cdrp"]["gates"]`.
    """

    threshold: Annotated[float, "A gate below this counts as closed."] = 0.07
    repair: Annotated[bool, "Restore the rules that rows need to stay explained."] = True
    gamma: Annotated[float, "The weight of the sum of the gates in their loss."] = 0.05
    steps: Annotated[int, "Steps of gradient descent on the gates."] = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        self.threshold = options.number("threshold", self.threshold)
        self.repair = options.one_of("repair", self.repair, (True, False))
        self.gamma = options.number("gamma", self.gamma)
        self.steps = options.whole("steps", self.steps, 1)

    def extract(self, reference: Reference) -> RuleSet:
        rules = self.extractor.extract(reference)
        described = reference.with_predictor(rules.stand_in) if rules.stand_in else reference
        space = BinSpace.of(described, 2)
        gates = described.cached((CDRP, self.gamma, self.steps), lambda: self._gates(described))
        kept, explained = [], []
        for i, k in enumerate(described.class_positions([rule.label for rule in rules]).tolist()):
            explained.append(as_bits(rules[i].covers(described.rows)) & space.of_class[k])
            # Hidden gates do not prune: a unit that is off for a class has a closed gate, yet its
            # being off is what the rules of that class rest on.
            widest = (gates[k][0][_behind(c, space)].max(initial=0) for c in rules[i].conditions)
            if k not in gates or all(gate >= self.threshold for gate in widest):
                kept.append(i)
        still_explained = reduce(or_, (explained[i] for i in kept), 0)
        lost = (reduce(or_, explained, 0) & ~still_explained).bit_count()
        purest_first = sorted(range(len(rules)), key=lambda i: -(rules[i].fidelity or 0))
        taken = greedy_cover([explained[i] for i in purest_first], still_explained)
        restored = [purest_first[place] for place in taken if self.repair]

        pruned = len(rules) - len(kept)
        note = f"CDRP then pruned {pruned:,} of {len(rules):,} rules"
        if lost:
            note += f", which left {lost:,} more of the reference rows unexplained"
            note += f"; repair restored {len(restored):,} to explain them" * self.repair
        left = [rules[i] for i in sorted(kept + restored)]
        names = _input_names(space, left)
        told = [
            {
                "label": described.classes[k],
                "inputs": dict(zip(names, inputs.tolist(), strict=True)),
                "hidden": [layer.tolist() for layer in hidden],
            }
            for k, (inputs, *hidden) in gates.items()
        ]
        findings = {"pruned": pruned, "restored": len(restored), "gates": told}
        result = replace(
            rules,
            rules=left,
            settings={**rules.settings, "cdrp": options.settings(self)},
            notes=(*rules.notes, f"{note}."),
            details={**rules.details, "cdrp": findings},
        )
        if rules.stand_in is None:
            return result
        return with_fidelities(result, reference, described, "After pruning, the rules' fidelity")

    def _gates(self, reference: Reference) -> dict[int, list[Floats]]:
        """For each class that the model gives some row, the gates of inputs and hidden layers."""
        network = DenseNetwork.of(reference)
        # A closed gate sets a continuous input to its mean: zero may be far outside its range.
        centre, unit = network.standardisation()
        layers, inputs = rescaled(network.layers, centre, unit), (network.inputs - centre) / unit
        return {
            k: fit_gates(layers, inputs[reference.labels == k], self.gamma, self.steps)
            for k in np.unique(reference.labels).tolist()
        }


def _behind(condition: Condition, space: BinSpace) -> list[int]:
    """The one-hot inputs of the bins that a condition allows, or else all of its feature's."""
    j = space.rows.schema.position(condition.feature)
    group, inputs = space.groups[j], space.network.inputs_of[j]
    is_on = space.encodings[j][Rule([condition], None).covers(space.typical)[: group.size]] != 0
    if group.is_exact and len(is_on) and is_on.any(axis=1).all():
        inputs = inputs[is_on.any(axis=0)]
    return inputs.tolist()


def _input_names(space: BinSpace, rules: Sequence[Rule]) -> list[str]:
    """A one-hot input is named by its bin, and any other by its feature.

    The names go into rule files, so they give away no category that the `rules` do not list.
    """
    listed = {(c.feature, value) for rule in rules for c in rule.conditions for value in c.listed}
    names = {}
    for j, (group, encoding) in enumerate(zip(space.groups, space.encodings, strict=True)):
        inputs = space.network.inputs_of[j].tolist()
        for place, i in enumerate(inputs):
            on = np.flatnonzero(encoding[:, place]).tolist()
            names[i] = group.feature.name + f" [input {i}]" * (len(inputs) > 1)
            is_one_hot = len(on) == 1 and np.count_nonzero(encoding[on]) == 1
            if len(inputs) > 1 and group.is_exact and is_one_hot:
                own = group.condition(1 << on[0])
                if all((own.feature, value) in listed for value in own.listed):
                    names[i] = str(own)
    return [names[i] for i in sorted(names)]
