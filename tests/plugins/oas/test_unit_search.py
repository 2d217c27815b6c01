from itertools import product

import numpy as np
import pytest

from fidex_plugins.oas.bins import members
from fidex_plugins.oas.cover import greedy_cover, minimal_cover
from fidex_plugins.oas.rewriting import NormalForm
from fidex_plugins.oas.space import Budget, OverBudget
from fidex_plugins.oas.units import confirm_rules


def ample():
    return Budget(10**7, 10**5)


def regions(groups, bias):
    form = NormalForm(list(map(len, groups)), ample())
    return list(map(form.region, confirm_rules(groups, bias, ample())))


def brute_force(groups, bias):
    """Every set of bins in every group; valid if its worst input is above zero; then maximal."""
    valid = {
        region
        for region in product(*(range(1, 1 << len(weights)) for weights in groups))
        if bias + sum(min(w[b] for b in members(m)) for w, m in zip(groups, region, strict=True))
        > 0
    }

    def one_bin_wider(region):
        for j, weights in enumerate(groups):
            for b in set(range(len(weights))) - set(members(region[j])):
                yield (*region[:j], region[j] | 1 << b, *region[j + 1 :])

    return {region for region in valid if valid.isdisjoint(one_bin_wider(region))}


@pytest.mark.parametrize("kind", ["on/off", "groups"])
@pytest.mark.parametrize("with_ties", [False, True])
def test_the_search_equals_brute_force(kind, with_ties):
    random = np.random.default_rng(0)

    def draw(size):
        return (random.integers(-2, 3, size) if with_ties else random.normal(size=size)).tolist()

    for _ in range(100):
        if kind == "on/off":
            groups = [[0, weight] for weight in draw(random.integers(1, 7))]
        else:
            groups = [draw(size) for size in random.integers(1, 5, random.integers(1, 4))]
        [bias] = draw(1)
        assert sorted(regions(groups, bias)) == sorted(brute_force(groups, bias))


def test_confirm_and_disconfirm_rules_of_a_worked_unit():
    def spelled(sign):
        rules = regions([[0, sign * w] for w in (3, -2, 1.5, 0.5)], sign * -1.25)
        return {
            "".join(("", x.lower(), x, "")[m] for x, m in zip("PQRS", rule, strict=True))
            for rule in rules
        }

    assert spelled(1) == {"Pq", "PR", "PS", "qR"}
    assert spelled(-1) == {"pQ", "pr", "Qrs"}


@pytest.mark.parametrize(("nodes", "rules", "limit"), [(500, 10**9, "nodes"), (10**9, 50, "rules")])
def test_an_exponential_unit_stops_at_the_budget(nodes, rules, limit):
    with pytest.raises(OverBudget, match=limit):
        confirm_rules([[0, 1]] * 200, -100, Budget(nodes, rules))


def test_conjunction_drops_inconsistent_and_subsumed_rules():
    left, right = [0b000_100, 0b110_110], [0b000_011, 0b100_000]
    assert NormalForm([3, 3], ample()).conjoin(left, right) == [0b100_100]


def test_the_literal_form_keeps_both_spellings_and_a_positive_erases_negations():
    form = NormalForm([3], ample(), is_literal=True)
    spellings = form.most_general(form.spellings(0b110))
    assert list(map(form.literals, spellings)) == [0b001_000, 0b000_110]
    not_high = list(form.spellings(0b100))
    assert form.conjoin(spellings[:1], not_high) == spellings[:1]
    assert set(form.most_general(spellings + not_high)) == {spellings[0], *not_high}


def test_covers_are_greedy_and_need_each_set():
    sets = [0b0011110, 0b0000111, 0b0111000, 0b0000110]
    assert greedy_cover(sets) == [0, 1, 2]
    assert greedy_cover(sets, covered=0b0011111) == [2]
    assert minimal_cover(sets) == [1, 2]
