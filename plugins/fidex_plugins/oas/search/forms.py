"""The two ways to write a rule, which differ in when one rule makes another needless."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, product
from operator import and_

from fidex_plugins.oas.dense.bins import Region
from fidex_plugins.oas.search.budget import Budget


class SetForm:
    """A condition is a set of allowed bins."""

    def __init__(self, sizes: Sequence[int], budget: Budget) -> None:
        self.budget = budget
        self.full = tuple((1 << size) - 1 for size in sizes)
        self.free = self.full
        self.offsets = [0, *accumulate(sizes)]

    def spellings(self, region: Region) -> Iterator[Region]:
        yield region

    def bins_of(self, rule: Region) -> Region:
        return tuple(map(and_, rule, self.full))

    def conjoin(self, left: Sequence[Region], right: Sequence[Region]) -> list[Region]:
        """The consistent, most general conjunctions of one rule from each side."""
        self.budget.spend(len(left) * len(right) * (1 + len(self.full) // 8))
        both = (tuple(map(and_, one, other)) for one in left for other in right)
        return self.most_general(rule for rule in both if all(map(and_, rule, self.full)))

    def most_general(self, rules: Iterable[Region]) -> list[Region]:
        """Without duplicates, and without rules that ask for all that another does and more."""
        by_demands = {self._demands(rule): rule for rule in dict.fromkeys(rules)}
        kept: list[int] = []
        for demands in sorted(by_demands, key=int.bit_count):
            self.budget.spend(len(kept) // 32)
            if not any(other & demands == other for other in kept):
                kept.append(demands)
                self.budget.hold(len(kept))
        return [by_demands[demands] for demands in kept]

    def _demands(self, rule: Region) -> int:
        """One bit for each excluded bin."""
        groups = zip(rule, self.full, self.offsets, strict=False)
        return sum((full & ~mask) << offset for mask, full, offset in groups)


class LiteralForm(SetForm):
    """A condition is "not bin" for each excluded bin or, for a single bin, also "bin".

    Each mask has one more bit, above its bins, which the positive spelling clears.
    """

    def __init__(self, sizes: Sequence[int], budget: Budget) -> None:
        super().__init__(sizes, budget)
        self.free = tuple(2 * full + 1 for full in self.full)

    def spellings(self, region: Region) -> Iterator[Region]:
        ways = (
            [mask | full + 1, mask] if mask.bit_count() == 1 and full > 1 else [mask | full + 1]
            for mask, full in zip(region, self.full, strict=True)
        )
        for rule in product(*ways):
            self.budget.spend(1 + len(rule) // 8)
            yield rule

    def literals(self, rule: Region) -> list[tuple[int, int, bool]]:
        """Each literal as its group, its bin, and whether it is positive."""
        return [
            (j, position, mask <= full)
            for j, (mask, full) in enumerate(zip(rule, self.full, strict=True))
            for position in range(full.bit_length())
            if bool(mask >> position & 1) == (mask <= full)
        ]

    def _demands(self, rule: Region) -> int:
        """One bit for each literal. A positive one erases the negations in its group."""
        return sum(
            mask << offset + self.offsets[-1] if mask <= full else (full & ~mask) << offset
            for mask, full, offset in zip(rule, self.full, self.offsets, strict=False)
        )
