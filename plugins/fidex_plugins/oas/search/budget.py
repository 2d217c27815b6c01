"""Limits on a search whose size can grow exponentially."""

from dataclasses import dataclass


class OverBudget(Exception):
    """Its one argument is the name of the option whose limit was reached."""


@dataclass
class Budget:
    max_nodes: int
    max_rules: int
    nodes: int = 0

    def spend(self, nodes: int = 1) -> None:
        self.nodes += nodes
        if self.nodes > self.max_nodes:
            raise OverBudget("max_nodes")

    def hold(self, n_rules: int) -> None:
        if n_rules > self.max_rules:
            raise OverBudget("max_rules")
