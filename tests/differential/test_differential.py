"""The differential tester itself: what it accepts, what it catches, and how it shrinks."""

import math
import re
from contextlib import closing
from dataclasses import replace
from random import Random

import pytest

from differential.contract import Judge, Promises
from differential.database import Answer, answer, apply, open_database
from differential.domains import Kind
from differential.events import Recipe, events_of
from differential.reference import Reference, exact_sum
from differential.repetition import is_own_order
from differential.session import Run, Session
from differential.shrink import Case, shrink
from differential.syntax import Expr, Having, Output, Query, Select, Template
from differential.trial import Files, Trial
from differential.worker import case_at
from differential.world import Create, Execute, Insert, Storage, random_world

OF_BLOCKS = Promises()
OF_SQLITE = Promises(key_order=False, exact_sums=False)
KEY = Output(Expr("k", kind=Kind.TEXT, collated=True), key=True)
NUMBER = Expr("v", kind=Kind.NUMBER)
ROWS = "('a', 5, 1), ('A', 5.0, 2), ('b', 1e6, 3), ('b', -999999.5, 4), ('c', 1, 5), ('c', 2, 6)"
SUMS = (KEY, Output(NUMBER, "sum"))
PEAKS = (KEY, Output(NUMBER, "max"), Output(Expr("w"), bare=True))
TOP = (Output(Expr("w")), Output(NUMBER, order=" DESC"))


CANCELLING = (
    "('a', 0.1, 0), ('a', 0.2, 0), ('a', -0.3, 0), ('b', 1e300, 0), ('b', 2.5, 0), ('b', -1e300, 0)"
)
NOT_ZERO = Having(Output(NUMBER, "sum"), "<>", Expr("0"))


def query_of(outputs, limit=None, having=None):
    select = Select(outputs, (Expr("t"),), having=having, limit=limit and Expr(limit))
    return Query(Template((select,)), [])


def difference(query, rows=(), error=None, table=ROWS, promises=OF_BLOCKS):
    reference = Reference()
    reference.connection.execute("CREATE TABLE t(k TEXT COLLATE NOCASE, v, w)")
    reference.connection.execute(f"INSERT INTO t VALUES {table}")
    expected = reference.answer(query)
    names = expected.names or ["k", "sum(v)"]
    return Judge(reference).difference(query, expected, Answer(list(rows), error, names), promises)


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        (query_of(SUMS), [("A", 10.0), ("b", 0.5 + 4e-13), ("c", 3)]),
        (query_of(PEAKS), [("a", 5.0, 2), ("b", 1e6, 3), ("c", 2, 6)]),
        (query_of(TOP, "2"), [(3, 1e6), (2, 5.0)]),
    ],
)
def test_accepts_what_depends_on_the_order_of_rows(query, rows):
    assert difference(query, rows) is None


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        (query_of(SUMS), [("a", 10.0), ("b", 0.5 + 6e-13), ("c", 3)]),
        (query_of(SUMS), [("a", 10.0), ("b", 0.5), ("c", 3.0)]),
        (query_of(SUMS), [("a", 10.0), ("B", 0.5), ("c", 3)]),
        (query_of(SUMS), [("b", 0.5), ("a", 10.0), ("c", 3)]),
        (query_of(SUMS), [("a", 10.0), ("b", 0.5)]),
        (query_of(PEAKS), [("a", 5, 1), ("b", 1e6, 4), ("c", 2, 6)]),
        (query_of(PEAKS), [("a", 5, 1), ("b", 1e6, 3), ("c", 2.0, 6)]),
        (query_of(TOP, "2"), [(3, 1e6), (6, 2)]),
        (query_of(TOP, "2"), [(3, 1e6), (1, 5.0)]),
        (query_of(TOP, "2"), [(1, 5), (3, 1e6)]),
    ],
)
def test_catches_a_wrong_answer(query, rows):
    assert difference(query, rows)


@pytest.mark.parametrize(
    ("terms", "total"),
    [
        ([0.1, 0.2, -0.3], 2.0**-55),
        ([1e308, 1e308, -1e308, 5e-324], 1e308),
        ([1e300, 5e-324, -1e300], 5e-324),
        ([2**53 + 1, 0.5, -(2**53)], 1.5),
        ([-1e308, -1e308], -math.inf),
        ([math.inf, -1e308], math.inf),
        ([math.inf, -math.inf], None),
    ],
)
def test_sums_exactly(terms, total):
    assert exact_sum(terms) == total


@pytest.mark.parametrize(
    ("query", "rows", "is_exact"),
    [
        (query_of(SUMS), [("a", 2.0**-55), ("b", 2.5)], True),
        (query_of(SUMS), [("a", 0.0), ("b", 2.5)], False),
        (query_of(SUMS), [("a", 2.0**-54), ("b", 0.0)], False),
        (query_of((KEY,), having=NOT_ZERO), [("a",), ("b",)], True),
        (query_of((KEY,), having=NOT_ZERO), [("a",)], False),
        (query_of((KEY, Output(NUMBER, "sum", order=" DESC")), "1"), [("b", 2.5)], True),
        (query_of((KEY, Output(NUMBER, "sum", order=" DESC")), "1"), [("a", 2.0**-55)], False),
    ],
)
def test_only_sqlite_may_round_a_sum_that_cancels(query, rows, is_exact):
    assert (difference(query, rows, table=CANCELLING) is None) == is_exact
    assert difference(query, rows, table=CANCELLING, promises=OF_SQLITE) is None


def test_tells_a_blocks_sum_from_sqlites(db):
    db.execute("CREATE VIRTUAL TABLE t USING sieve(k, v)")
    for offload, promises in ("auto", OF_SQLITE), ("always", OF_BLOCKS):
        db.execute("SELECT sieve_config('offload', ?)", [offload])
        (text,) = db.execute("SELECT sieve_rewrite(?)", [query_of(SUMS).sql]).fetchone()
        assert Run("", Answer([]), text).promises == promises


def test_judges_overflow_by_the_true_total():
    query, most = query_of(SUMS), 2**63 - 1
    assert difference(query, error="integer overflow")
    assert difference(query, [("a", most)], table=f"('a', {most}, 0), ('a', 1, 0)")
    on_the_way = f"('a', {most}, 0), ('a', 1, 0), ('a', -1, 0)"
    assert difference(query, [("a", most)], table=on_the_way) is None


@pytest.mark.parametrize("seed", range(1, 6))
def test_sqlite_agrees_with_itself_reading_backwards(seed):
    reference, backwards = Reference(), open_database()
    backwards.execute("PRAGMA reverse_unordered_selects = ON")
    for event in events_of(Recipe(seed, 3, "small")):
        if not isinstance(event, Query):
            apply(reference.connection, event, sieve=False)
            apply(backwards, event, sieve=False)
        else:
            expected = reference.answer(event)
            actual = answer(backwards, event.sql, event.bindings)
            assert expected.error in (None, "integer overflow")
            assert Judge(reference).difference(event, expected, actual, OF_SQLITE) is None


def test_generates_joins_that_sqlite_answers_through_btrees():
    plans = []
    for seed in range(60):
        if not random_world(Random(seed), "small").has_btrees:
            continue
        db = Reference().connection
        for event in events_of(Recipe(seed, 1, "small")):
            if isinstance(event, Query):
                plans += db.execute(f"EXPLAIN QUERY PLAN {event.sql}", event.bindings)
            else:
                apply(db, event, sieve=False)
    details = "\n".join(plan[-1] for plan in plans)
    for pattern in r"_seq>\? AND ._seq<\?", r"rowid>\?", "MULTI-INDEX OR", r"COVERING INDEX ._by":
        assert re.search(pattern, details)


@pytest.fixture
def trial(library, tmp_path):
    """On a table with many ties, and reals that cancel. Default settings rewrite its queries."""
    rows = tuple((i, i * 13 % 7, (1e300, 2.5, -1e300)[i % 3]) for i in range(30_000))
    with closing(Trial(Files.prepare(library, tmp_path))) as trial:
        for step in (
            Create("t", ("w INTEGER", "k INTEGER", "v REAL"), Storage.INDEXED),
            Insert("t", rows),
            Execute("CREATE VIRTUAL TABLE t_columns USING sieve_index(t)", sieve_only=True),
            Execute("UPDATE t SET k = 6 WHERE w % 11 = 0"),
        ):
            assert trial.run(step) is None
        yield trial


TIES = Select(
    (Output(Expr("k"), hidden=True, order=" DESC"), Output(Expr("w"))),
    (Expr("t"),),
    limit=Expr("", hole=0),
    offset=Expr("", hole=1),
    pages=3,
)
PAGE = Query(Template((TIES,), parameters=frozenset({1})), [5, 0])
TOTAL = query_of((Output(NUMBER, "sum"),))


def test_finds_no_fault_in_pages_and_sums(trial):
    assert trial.run(PAGE) is None
    assert trial.run(TOTAL) is None
    assert trial.tally.counts["on the device"] == trial.tally.counts["rewritten by default"] == 2


def spoil(monkeypatch, rows_of):
    """Gives Sieve a fault: each run returns what `rows_of` makes of it."""
    sound = Session._run

    def faulty(session, way, query, text, terms):
        run = sound(session, way, query, text, terms)
        rows = rows_of(run, query, session.connection)
        return replace(run, answer=replace(run.answer, rows=rows))

    monkeypatch.setattr(Session, "_run", faulty)


@pytest.mark.parametrize(
    ("is_backwards", "message"),
    [
        (lambda run, _: run.used_device, "but .* with offload=(always|never)"),
        (lambda run, _: run.way == "the next time", "but .* the next time"),
        (lambda run, _: "new connection" in run.way, "but .* on a new connection"),
        (lambda run, _: "no device" in run.way and not run.used_device, "but .* with no device"),
        (lambda _, query: query.values[1] == 10, "row 11 is .* in pages of 5, but .* LIMIT 15"),
        (lambda _, query: "LIMIT" not in query.sql, "but .* with no LIMIT"),
    ],
)
def test_catches_ties_that_change_places(trial, monkeypatch, is_backwards, message):
    def rows_of(run, query, db):
        order = "k DESC, w DESC" if is_backwards(run, query) else "k DESC, w"
        return db.execute(query.sql.replace("k DESC", order), query.bindings).fetchall()

    spoil(monkeypatch, rows_of)
    assert re.search(message, trial.run(PAGE))


@pytest.mark.parametrize(
    ("rows_of", "message"),
    [
        (lambda run, *_: [(0.0,)], r"\(0.0,\), where \(25000.0,\) is right"),
        (lambda run, *_: [(25000 + 4e-12 * run.used_device,)], "but .* with offload="),
    ],
)
def test_catches_a_sum_that_is_wrong_or_changes(trial, monkeypatch, rows_of, message):
    spoil(monkeypatch, rows_of)
    assert re.search(message, trial.run(TOTAL))


@pytest.mark.parametrize(
    ("rows", "by_rowid", "is_allowed"),
    [
        ([("A", 5, 2), ("b", 7, 3)], False, True),
        ([("A", 5, 2), ("b", 7, 3)], True, False),
        ([("a", 5.0, 1), ("b", 7, 3)], True, True),
        ([("a", 6, 1), ("b", 7, 3)], False, False),
        ([("b", 7, 3), ("a", 5, 1)], False, False),
    ],
)
def test_a_forced_run_may_only_pick_other_first_rows(rows, by_rowid, is_allowed):
    forced, fallen = Run("", Answer(rows)), Run("", Answer([("a", 5, 1), ("b", 7, 3)]))
    assert is_own_order(query_of(PEAKS), forced, fallen, by_rowid=by_rowid) == is_allowed


def test_most_queries_that_count_return_rows(trial):
    select = Select(
        (Output(Expr("*"), "count"),), (Expr("t"),), (Expr("w < {}", (Expr("", hole=0),)),)
    )
    template = Template((select,), forcible=False)
    for bound in [0, 0, 0, 9] * 20:
        assert trial.run(Query(template, [bound])) is None
    assert trial.tally.counts["with rows"] == 20
    assert 20 < trial.tally.counts["queries"] <= 20 / 0.75


def test_shrinks_to_one_row():
    def has_rows(case: Case):
        db = open_database()
        try:
            for step in case.steps:
                apply(db, step, sieve=False)
        except db.Error:
            return False
        return bool(answer(db, case.query.sql, case.query.bindings).rows) and any(
            isinstance(step, Insert) and step.table == "f" for step in case.steps
        )

    def first_case(seed):
        recipe = Recipe(seed, 1, "small")
        events = enumerate(events_of(recipe))
        return case_at(recipe, next(i for i, event in events if isinstance(event, Query)))

    cases = map(first_case, range(1, 30))
    case = shrink(next(case for case in cases if case.query and has_rows(case)), has_rows, 60)
    assert has_rows(case)
    assert all(len(step.rows) == 1 for step in case.steps if isinstance(step, Insert))
    assert len(case.script()) < 400
