"""All that the search for one robust rule is given."""

from collections.abc import Sequence
from typing import NamedTuple

from fidex_core import Reference, Table
from fidex_plugins.search.robust.guarantee import Guarantee
from fidex_plugins.search.robust.queries import Queries


class Request(NamedTuple):
    """The rule must cover `row`, and may cite the `features` at these positions."""

    reference: Reference
    row: Table
    label: int
    features: Sequence[int]
    min_precision: float
    max_conditions: int
    max_calls: int | None
    guarantee: Guarantee | None
    queries: Queries
