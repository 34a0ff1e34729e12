"""The differential tester itself: what it accepts, what it catches, and how it shrinks."""

import pytest

from differential.contract import Answer
from differential.domains import Kind
from differential.events import Recipe, events_of
from differential.shrink import Case, shrink
from differential.syntax import Expr, Output, Query, Select, Template
from differential.trial import Reference, answer, apply, open_database
from differential.worker import case_at
from differential.world import Insert

KEY = Output(Expr("k", kind=Kind.TEXT, collated=True), key=True)
NUMBER = Expr("v", kind=Kind.NUMBER)
ROWS = "('a', 5, 1), ('A', 5.0, 2), ('b', 1e6, 3), ('b', -999999.5, 4), ('c', 1, 5), ('c', 2, 6)"
SUMS = (KEY, Output(NUMBER, "sum"))
PEAKS = (KEY, Output(NUMBER, "max"), Output(Expr("w"), bare=True))
TOP = (Output(Expr("w")), Output(NUMBER, order=" DESC"))


def query_of(outputs, limit=None):
    return Query(Template((Select(outputs, (Expr("t"),), limit=limit and Expr(limit)),)), [])


def difference(query, rows=(), error=None, table=ROWS):
    reference = Reference()
    reference.connection.execute("CREATE TABLE t(k TEXT COLLATE NOCASE, v, w)")
    reference.connection.execute(f"INSERT INTO t VALUES {table}")
    expected = reference.answer(query)
    names = expected.names or ["k", "sum(v)"]
    return reference.judge.difference(query, expected, Answer(list(rows), error, names))


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        (query_of(SUMS), [("A", 10.0), ("b", 0.5001), ("c", 3)]),
        (query_of(PEAKS), [("a", 5.0, 2), ("b", 1e6, 3), ("c", 2, 6)]),
        (query_of(TOP, "2"), [(3, 1e6), (2, 5.0)]),
    ],
)
def test_accepts_what_depends_on_the_order_of_rows(query, rows):
    assert difference(query, rows) is None


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        (query_of(SUMS), [("a", 10.0), ("b", 0.5003), ("c", 3)]),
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
        elif expected := reference.answer(event):
            actual = answer(backwards, event.sql, event.bindings)
            assert expected.error in (None, "integer overflow")
            assert reference.judge.difference(event, expected, actual) is None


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

    recipe = Recipe(1, 1, "small")
    first = next(i for i, event in enumerate(events_of(recipe)) if isinstance(event, Query))
    cases = (case_at(recipe, position) for position in range(first, first + 10))
    case = shrink(next(case for case in cases if case.query and has_rows(case)), has_rows, 60)
    assert has_rows(case)
    assert all(len(step.rows) == 1 for step in case.steps if isinstance(step, Insert))
    assert len(case.script()) < 400
