import datetime
import math
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fidex_core import Condition, Explainer, OptionError, Rule, RuleError
from tests.plugins.exporters.databases import in_duckdb, in_sqlite, postgresql  # noqa: F401
from tests.plugins.exporters.made import Cycling, hostile, loans, mixed_rows, random_rules


@pytest.fixture(
    params=["sqlite", "duckdb", "postgresql", "sqlite, no dialect", "duckdb, no dialect"]
)
def engine(request):
    name, _, portable = request.param.partition(",")
    run = {"sqlite": in_sqlite, "duckdb": in_duckdb}.get(name) or request.getfixturevalue(name)

    def answers(rules, frame):
        sets = rules if isinstance(rules, list) else [rules]
        texts = [each.to_sql(None if portable else name) for each in sets]
        joined = " || ".join(f"CAST({text} AS TEXT)" for text in texts)
        return run(joined if sets is rules else texts[0], frame)

    answers.name = name
    return answers


def assert_equal_to_predict(engine, rules, frame):
    assert engine(rules, frame) == rules.predict(frame).tolist()


def assert_each_condition_agrees(engine, frame, conditions, stored=None):
    explainer = Explainer(Cycling([0, 1]), frame)
    sets = [replace(explainer.score([Rule([c], 1)]), default=0) for c in conditions]
    answers = np.array([rules.predict(frame) for rules in sets]).T
    assert 0 < answers.mean() < 1
    expected = ["".join(map(str, row)) for row in answers]
    assert engine(sets, frame if stored is None else stored) == expected


@pytest.mark.parametrize("vote", ["support", "first"])
@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_random_rules_on_every_kind_of_column(engine, vote, n_classes):
    rng = np.random.default_rng(n_classes)
    classes = list("abcde")[:n_classes]
    explainer = Explainer(Cycling(classes), mixed_rows(rng, 60))
    rows = mixed_rows(rng, 300)
    rows.loc[:20, "text"] = "unseen"
    rows["grade"] = rows["grade"].cat.rename_categories({30: 31})
    for default in (classes[0], classes[1], classes[-1]):
        rules = replace(random_rules(rng, explainer, 14, 4), vote=vote, default=default)
        assert len(set(rules.predict(rows))) > 1
        assert_equal_to_predict(engine, rules, rows)


@pytest.mark.parametrize("n_classes", [2, 3, 4])
@pytest.mark.parametrize("support", [0, 3, 2**31])
def test_every_tie_goes_to_the_earlier_class(engine, n_classes, support):
    switches = np.array(list(np.ndindex(*[2] * n_classes)))
    frame = pd.DataFrame(switches).add_prefix("s")
    scored = Explainer(Cycling(range(n_classes + 1)), frame).score(
        [Rule([Condition(name, low=0)], k) for k, name in enumerate(frame)]
    )
    equals = [replace(rule, support=support) for rule in scored]
    for default in range(n_classes + 1):
        answers = engine(replace(scored, rules=equals, default=default), frame)
        assert answers == [default, *switches[1:].argmax(axis=1)]


@pytest.mark.parametrize(
    ("vote", "n_classes", "count"),
    [("support", 2, 2100), ("support", 140, 1000), ("first", 4, 1100)],
)
def test_thousands_of_rules(engine, vote, n_classes, count):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": [f"row {i}" for i in range(count + 5)]})
    rules = Explainer(Cycling(range(n_classes)), frame).score(
        Rule([Condition("id", categories=rng.choice(frame["id"], size))], rng.integers(n_classes))
        for size in rng.integers(1, 4, count)
    )
    assert_equal_to_predict(engine, replace(rules, vote=vote), frame[:200])


def test_a_rule_with_over_a_thousand_conditions(engine):
    frame = pd.DataFrame(np.tri(3, 1050, 1048, dtype=np.float32)).add_prefix("x")
    rules = Explainer(Cycling([0, 1]), frame).score([Rule([Condition(n, 0) for n in frame], 1)])
    assert engine(replace(rules, default=0), frame) == [0, 1, 1]


def test_bounds_are_exact_to_the_last_bit_at_any_magnitude(engine):
    rng = np.random.default_rng(0)
    drawn = rng.normal(size=40) * 10.0 ** rng.integers(-300, 300, 40)
    bounds = np.array([*drawn, *rng.normal(size=30), 0, -5e-324, 5e-324, 0.1, 2.45, 1e23, 2.0**-20])
    values = np.concatenate([bounds, np.nextafter(bounds, np.inf), np.nextafter(bounds, -np.inf)])
    conditions = [Condition("x", high=bound) for bound in bounds]
    assert_each_condition_agrees(engine, pd.DataFrame({"x": values}), conditions)


def test_float32_columns_are_compared_in_float64(engine):
    values = np.float32([0.1, 0.7, 2.45])
    conditions = [Condition("x", high=bound) for bound in [0.1, 0.7, 2.45, *values]]
    assert_each_condition_agrees(engine, pd.DataFrame({"x": values}), conditions)


def test_large_integers_round_as_numbers_and_stay_exact_as_categories(engine):
    values = [2**60 - 1, 2**60 + 1, 2**61]
    frame = pd.DataFrame({"x": values, "id": pd.Categorical(values)})
    conditions = [Condition("x", high=2.0**60), Condition("id", categories=values[:1])]
    assert_each_condition_agrees(engine, frame, conditions)


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"], indirect=True)
def test_nan_is_missing_where_it_is_kept_apart_from_null(engine):
    values = [1.0, 2.0, math.nan, None]
    frame = pd.DataFrame({"x": values, "k": pd.Categorical(values)})
    conditions = [
        Condition("x", low=1),
        Condition("x", high=1, missing=True),
        Condition("x"),
        Condition.is_missing("x"),
        Condition("k", categories={1.0}, negated=True),
    ]
    assert_each_condition_agrees(engine, frame, conditions, pa.table({"x": values, "k": values}))


def test_long_lists_of_categories(engine):
    frame = pd.DataFrame({"id": [None, *map(str, range(300))]})
    listed = frame["id"][1:200]
    conditions = [Condition("id", categories=listed, negated=n, missing=n) for n in (False, True)]
    assert_each_condition_agrees(engine, frame, conditions)


def test_duckdb_plans_no_join_for_a_long_list():
    frame = pd.DataFrame({"id": list("abcdefghijkl")})
    rule = Rule([Condition("id", categories=list("acegijk"))], 1)
    query = f"EXPLAIN SELECT {Explainer(Cycling([0, 1]), frame).score([rule]).to_sql()} FROM frame"
    with duckdb.connect() as database:
        assert "JOIN" not in database.execute(query).fetchall()[0][1].upper()


def test_categories_of_mixed_types(engine):
    frame = pd.DataFrame({"rooms": [1, 2, "many", None]})
    conditions = [Condition("rooms", categories=listed) for listed in ({1}, {2, "many"})]
    assert_each_condition_agrees(engine, frame, conditions)


MOMENTS = pd.Series(
    pd.to_datetime(
        ["2024-02-29 23:59:59.999999", "2024-03-01", "2024-03-01 00:00:00.000001", None,
         "2024-03-01 10:00", "2024-03-01 10:00:10", "2024-03-01 10:00:10.25", "1969-12-31"],
        format="ISO8601",
    )
)  # fmt: skip
PERIODS = [
    Condition("t", **{side: stamp + shift}, missing=shift == 0)
    for stamp in MOMENTS.dropna().to_numpy().astype("datetime64[us]").astype(float)
    for side, shift in (("high", 0), ("high", -0.5), ("low", 0.5))
] + [Condition("t", datetime.date(2024, 1, 1), datetime.date(2024, 3, 1))]


@pytest.mark.parametrize(
    "column",
    [
        MOMENTS,
        MOMENTS.dt.date,
        MOMENTS.dt.as_unit("s"),
        MOMENTS.dt.as_unit("ns") + pd.Timedelta(900, "ns"),
        MOMENTS.dt.tz_localize("UTC"),
        MOMENTS.dt.floor("ms").dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
    ],
    ids=["microseconds", "days", "seconds", "nanoseconds", "UTC", "New York"],
)
def test_dates(engine, column):
    assert_each_condition_agrees(engine, pd.DataFrame({"t": column}), PERIODS)


@pytest.mark.parametrize("engine", ["sqlite", "sqlite, no dialect"], indirect=True)
def test_dates_as_sqlite_text_with_t_and_z(engine):
    stored = pd.DataFrame({"t": MOMENTS.dt.strftime("%Y-%m-%dT%H:%M:%S.%fZ")})
    assert_each_condition_agrees(engine, pd.DataFrame({"t": MOMENTS}), PERIODS, stored)


def test_the_last_date(engine):
    frame = pd.DataFrame({"t": np.array(["2020", "9999-12-31T23:59:59.999999"], "datetime64[us]")})
    assert_each_condition_agrees(engine, frame, [Condition("t", low=datetime.date(2025, 1, 1))])


def test_times_of_day(engine):
    times = [
        datetime.time(*at) for at in [(0,), (8,), (8, 0, 0, 1), (8, 30, 10), (23, 59, 59, 999999)]
    ]
    conditions = [Condition("t", **{side: t}) for t in times for side in ("low", "high")]
    conditions.append(Condition.is_missing("t"))
    assert_each_condition_agrees(engine, pd.DataFrame({"t": [*times, None]}), conditions)


@pytest.mark.filterwarnings("ignore:the 'timedelta' type")
@pytest.mark.parametrize("unit", ["s", "us", "ns"])
@pytest.mark.parametrize("as_integers", [False, True])
def test_durations(engine, unit, as_integers):
    spans = pd.to_timedelta(["-1s", "0s", "1s", "90min", "400 days", None]).as_unit(unit)
    bounds = [*spans[:-1], pd.Timedelta("1500ms"), pd.Timedelta("-1us")]
    conditions = [Condition("d", **{side: b}) for b in bounds for side in ("low", "high")]
    conditions += [Condition.is_missing("d"), Condition("d", low=spans[2], missing=True)]
    stored = pd.DataFrame({"d": spans.asi8}) if as_integers else None
    assert_each_condition_agrees(engine, pd.DataFrame({"d": spans}), conditions, stored)


def test_an_unknown_dialect_is_refused():
    with pytest.raises(OptionError, match="postgresql"):
        loans()[1].to_sql("oracle")


@pytest.mark.parametrize("vote", ["support", "first"])
def test_hostile_names_categories_and_labels(engine, vote):
    _, frame, rules = hostile()
    assert_equal_to_predict(engine, replace(rules, vote=vote), frame)


def test_names_that_look_like_sql(engine):
    names = ["select", "true", "a.b", "*/ x /*", "two\nlines --", "?", ":x", "$1", "%s"]
    frame = pd.DataFrame(np.eye(len(names)), columns=names)
    for classes in (names, [False, True]):
        rules = Explainer(Cycling(classes), frame).score(
            Rule([Condition(name, low=0)], classes[k % len(classes)])
            for k, name in enumerate(names)
        )
        assert_equal_to_predict(engine, rules, frame)


@pytest.mark.parametrize(
    "classes",
    [
        [-1, 1],
        [0.1, 2.0],
        [False, True],
        ["1", "01"],
        [-10, 0, 7, 2**40],
        [-0.5, 0.1, 2.0, 1e20],
        ["", "a ", "a!", " é\u0301 "],
    ],
)
def test_labels_keep_their_values(engine, classes):
    frame = pd.DataFrame({"x": range(len(classes))})
    rules = Explainer(Cycling(classes), frame).score(
        Rule([Condition("x", k - 1, k)], label) for k, label in enumerate(classes)
    )
    assert engine(rules, frame) == classes


def test_no_rules_and_a_rule_without_conditions(engine):
    explainer, rules = loans()
    frame = explainer.reference.rows.native()
    assert engine(rules[:0], frame) == ["refuse"] * 6
    assert engine(explainer.score([Rule([], "grant")]), frame) == ["grant"] * 6


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"age": [0], "Age": [1]}, "letter case"),
        ({"": [0]}, "empty name"),
        ({"a\0b": [0]}, "character that SQL cannot"),
        ({"k": [1, "1"]}, "as a number and as text"),
    ],
)
def test_what_sql_cannot_say_is_refused(columns, message):
    rules = Explainer(Cycling([0, 1]), pd.DataFrame(columns)).score(
        [Rule([Condition(next(iter(columns)))], 1)]
    )
    with pytest.raises(RuleError, match=message):
        rules.to_sql()
