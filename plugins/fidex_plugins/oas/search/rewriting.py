"""The paper's method: rules for each unit, with hidden units substituted away."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from fidex_plugins.oas.dense.bins import Region
from fidex_plugins.oas.dense.network import Floats, per_class, run
from fidex_plugins.oas.search.budget import Budget
from fidex_plugins.oas.search.forms import LiteralForm, SetForm
from fidex_plugins.oas.search.space import Draft, Space
from fidex_plugins.oas.search.unit import confirm_rules

# A hidden unit is a group of two bins.
_OFF, _ON, _EITHER = 1, 2, 3


class Rewriter:
    def __init__(self, space: Space, is_literal: bool, budget: Budget) -> None:
        self.space, self.layers, self.budget = space, space.layers, budget
        sizes = [group.size for group in space.groups]
        self.form = (LiteralForm if is_literal else SetForm)(sizes, budget)
        outputs = run(self.layers, space.network.inputs)[0]
        self.levels = [
            _off_and_on(layer.activation, values)
            for layer, values in zip(self.layers, outputs, strict=False)
        ]
        self.unit_rules = cache(self._unit_rules)

    def drafts(self) -> Iterator[Draft]:
        """The rules of each class in turn."""
        number = n_parts = 0
        for label in range(self.space.n_classes):
            origins = self._class_rules(label)
            for rule in self.form.most_general(origins):
                details = {"paper_rule": number, "hidden": origins[rule], **self._spelling(rule)}
                for part in self.space.parts(self.form.bins_of(rule)):
                    n_parts += 1
                    self.budget.hold(n_parts)
                    yield Draft(part, label, paper_rule=number, details=details)
                number += 1

    def _class_rules(self, label: int) -> dict[Region, list[str]]:
        """Each rule of a class, with the states of the last hidden layer that it came from."""
        depth = len(self.layers) - 1
        form = self.form if depth == 0 else SetForm([2] * len(self.levels[-1]), self.budget)
        rules = [form.free]
        for mixture in self._tests(label):
            rules = form.conjoin(rules, self._search(depth, mixture))
        if depth == 0:
            return {rule: [] for rule in rules}
        origins: dict[Region, list[str]] = {}
        for states in rules:
            names = [
                f"{'not ' * (state == _OFF)}h{unit}"
                for unit, state in enumerate(states)
                if state != _EITHER
            ]
            for rule in self._substitute(depth - 1, states):
                origins.setdefault(rule, names)
        return origins

    def _tests(self, label: int) -> list[Floats]:
        """The mixtures of output units that must all be positive for this class."""
        last = self.layers[-1]
        logits = per_class(np.eye(len(last.bias))).T
        if last.activation == "sigmoid" and len(last.bias) > 1:
            return [logits[label]]
        return [logits[label] - rival for k, rival in enumerate(logits) if k != label]

    def _search(self, depth: int, mixture: Floats) -> list[Region]:
        """When a mixture of one layer's sums is positive, in terms of the layer below."""
        layer = self.layers[depth]
        bias = float(layer.bias @ mixture)
        if depth > 0:
            weights = self.levels[depth - 1] * (layer.weights @ mixture)[:, None]
            return confirm_rules(weights.tolist(), bias, self.budget)
        groups = [(effect @ mixture).tolist() for effect in self.space.effects]
        found = confirm_rules(groups, bias, self.budget)
        return [rule for region in found for rule in self.form.spellings(region)]

    def _unit_rules(self, depth: int, unit: int, state: int) -> list[Region]:
        """A hidden unit's confirm or disconfirm rules, in terms of the inputs."""
        mixture = np.zeros(len(self.layers[depth].bias))
        mixture[unit] = 1 if state == _ON else -1
        rules = self._search(depth, mixture)
        if depth == 0:
            return rules
        return self.form.most_general(
            rule for states in rules for rule in self._substitute(depth - 1, states)
        )

    def _substitute(self, depth: int, states: Region) -> list[Region]:
        rules = [self.form.free]
        for unit, state in enumerate(states):
            if state != _EITHER and rules:
                rules = self.form.conjoin(rules, self.unit_rules(depth, unit, state))
        return rules

    def _spelling(self, rule: Region) -> dict[str, list[str]]:
        if not isinstance(self.form, LiteralForm):
            return {}
        texts = [
            f"{'not ' * (not is_positive)}({self.space.groups[j].condition(1 << position)})"
            for j, position, is_positive in self.form.literals(rule)
        ]
        return {"literals": texts}


def _off_and_on(activation: str, outputs: Floats) -> Floats:
    """The two values that stand for each unit. For unbounded units, their means on the rows."""
    if activation in ("sigmoid", "tanh"):
        return np.tile([0.0 if activation == "sigmoid" else -1.0, 1.0], (outputs.shape[1], 1))
    sides = (outputs <= 0, outputs > 0)
    return np.column_stack([(outputs * side).sum(0) / side.sum(0).clip(1) for side in sides])
