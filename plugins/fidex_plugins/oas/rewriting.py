"""The paper's method: rules for each unit, with hidden units substituted away."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate, count, pairwise, product
from typing import Any

import numpy as np

from fidex_plugins.oas.bins import FeatureBins, members
from fidex_plugins.oas.network import Floats, per_class
from fidex_plugins.oas.space import BinSpace, Budget, Draft, Region
from fidex_plugins.oas.units import confirm_rules


class NormalForm:
    """Rules on groups of these sizes. Each bit of a rule is the literal "not this bin".

    In the literal form, a rule that leaves a group one bin may instead say "this bin". It then has
    that bin's bit in a second row of bits too. The forms differ in what makes a rule needless.
    """

    def __init__(self, sizes: Sequence[int], budget: Budget, is_literal: bool = False) -> None:
        self.budget, self.is_literal = budget, is_literal
        *self.starts, self.width = ends = list(accumulate(sizes, initial=0))
        self.groups = [(1 << end) - (1 << start) for start, end in pairwise(ends)]
        self.cost = 1 + len(sizes) // 8

    def region(self, rule: int) -> Region:
        return tuple((own & ~rule) >> at for own, at in zip(self.groups, self.starts, strict=True))

    def spellings(self, rule: int) -> Iterator[int]:
        left = [own & ~rule for own in self.groups if self.is_literal and own & rule]
        for positives in product(*((0, bins) for bins in left if bins.bit_count() == 1)):
            self.budget.spend(self.cost * self.is_literal)
            yield rule | sum(positives) << self.width

    def literals(self, rule: int) -> int:
        """A positive literal erases the negations in its group."""
        positives = rule >> self.width
        return rule & ~sum(own for own in self.groups if own & positives) if positives else rule

    def conjoin(self, left: Sequence[int], right: Sequence[int]) -> list[int]:
        """The consistent, most general conjunctions of one rule from each side."""
        self.budget.spend(len(left) * len(right) * self.cost)
        both = (one | other for one in left for other in right)
        return self.most_general(r for r in both if all(own & ~r for own in self.groups))

    def most_general(self, rules: Iterable[int]) -> list[int]:
        """Without duplicates, and without rules that ask for all that another does and more."""
        by_literals = {self.literals(rule): rule for rule in dict.fromkeys(rules)}
        kept: list[int] = []
        for literals in sorted(by_literals, key=int.bit_count):
            self.budget.spend(len(kept) // 32)
            if not any(other & literals == other for other in kept):
                kept.append(literals)
                self.budget.hold(len(kept))
        return [by_literals[literals] for literals in kept]


class Rewriter:
    """A hidden unit u is a group of two bins: the bit 2u says "not off", and the next "not on"."""

    def __init__(self, space: BinSpace, is_literal: bool, budget: Budget) -> None:
        self.space, self.layers, self.budget = space, space.layers, budget
        self.form = NormalForm([group.size for group in space.groups], budget, is_literal)
        activations = (layer.activation for layer in self.layers)
        self.levels = list(map(_off_and_on, activations, space.network.hidden))
        self.unit_rules = cache(self._unit_rules)

    def drafts(self) -> Iterator[Draft]:
        """The rules of each class in turn."""
        form, numbers, n_parts = self.form, count(), count(1)
        for label in range(len(self.space.of_class)):
            origins = self._class_rules(label)
            for rule in form.most_general(origins):
                hidden = [f"{'not ' * (bit % 2)}h{bit // 2}" for bit in members(origins[rule])]
                details: dict[str, Any] = {"paper_rule": next(numbers), "hidden": hidden}
                if form.is_literal:
                    details["literals"] = list(self._texts(form.literals(rule)))
                # A rule holds one interval a feature, so "low or high" takes two rules.
                for part in product(*map(FeatureBins.runs, self.space.groups, form.region(rule))):
                    self.budget.hold(next(n_parts))
                    yield Draft(part, label, details=details)

    def _texts(self, literals: int) -> Iterator[str]:
        for group, start in zip(self.space.groups, self.form.starts, strict=True):
            for (word, row), b in product((("not ", 0), ("", self.form.width)), range(group.size)):
                if literals >> row + start + b & 1:
                    yield f"{word}({group.condition(1 << b)})"

    def _class_rules(self, label: int) -> dict[int, int]:
        """Each rule of a class, with the states of the last hidden layer that it came from."""
        depth, last, rules = len(self.layers) - 1, self.layers[-1], [0]
        form = NormalForm([2] * len(last.weights), self.budget) if depth else self.form
        # A class of its own sigmoid must turn that on. Any other must lead each of its rivals.
        logits = per_class(np.eye(len(last.bias))).T
        is_alone = last.activation == "sigmoid" and len(last.bias) > 1
        for rival in [0] if is_alone else np.delete(logits, label, axis=0):
            rules = form.conjoin(rules, self._search(depth, logits[label] - rival))
        origins: dict[int, int] = {}
        for states in rules:
            for rule in self._on_inputs(depth, states):
                origins.setdefault(rule, states if depth else 0)
        return origins

    def _search(self, depth: int, mixture: Floats) -> list[int]:
        """When a mixture of one layer's sums is positive, in terms of that layer's inputs."""
        layer = self.layers[depth]
        bias = float(layer.bias @ mixture)
        if depth:
            weights = self.levels[depth - 1] * (layer.weights @ mixture)[:, None]
            return confirm_rules(weights.tolist(), bias, self.budget)
        groups = [(effect @ mixture).tolist() for effect in self.space.effects]
        return [r for x in confirm_rules(groups, bias, self.budget) for r in self.form.spellings(x)]

    def _unit_rules(self, depth: int, bit: int) -> list[int]:
        """A hidden unit's confirm or disconfirm rules, in terms of the network's inputs."""
        mixture = (np.arange(len(self.layers[depth].bias)) == bit // 2) * (-1.0) ** bit
        rules = [r for found in self._search(depth, mixture) for r in self._on_inputs(depth, found)]
        return self.form.most_general(rules) if depth else rules

    def _on_inputs(self, depth: int, rule: int) -> list[int]:
        """A rule on the inputs of one layer, with any hidden units substituted away."""
        rules = [0] if depth else [rule]
        for bit in members(rule) if depth else ():
            rules = rules and self.form.conjoin(rules, self.unit_rules(depth - 1, bit))
        return rules


def _off_and_on(activation: str, outputs: Floats) -> Floats:
    """The two values that stand for each unit. For unbounded units, their means on the rows."""
    if activation in ("sigmoid", "tanh"):
        return np.tile([0.0 if activation == "sigmoid" else -1.0, 1.0], (outputs.shape[1], 1))
    sides = (outputs <= 0, outputs > 0)
    return np.column_stack([(outputs * side).sum(0) / side.sum(0).clip(1) for side in sides])
