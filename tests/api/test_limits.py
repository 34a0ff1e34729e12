"""What keeps a query within bounds: limits on size and memory, interrupts and authorizers."""

import sqlite3
import threading
import time

import pytest


def one(db, sql, *parameters):
    return db.execute(sql, parameters).fetchall()[0][0]


def counter(db, name):
    return one(db, "SELECT value FROM sieve_stats WHERE name = ?", name)


def compiled(db, sql, offload="always"):
    one(db, "SELECT sieve_config('offload', ?)", offload)
    return one(db, "SELECT c0 FROM sieve_query(?)", sql)


def fill(db, rows, table="VIRTUAL TABLE t USING sieve"):
    db.execute(f"CREATE {table}(a INTEGER, b INTEGER)")
    counting = f"WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})"
    db.execute(f"{counting} INSERT INTO t SELECT i, i * 7919 % 10007 FROM n")


PAIRS = "SELECT count(*) FROM t AS x, t AS y WHERE x.a + y.b < y.a - x.b"


def test_a_join_of_as_many_tables_as_sqlite_allows_is_compiled(db):
    fill(db, 3)
    joins = [f"JOIN t AS t{i} ON t{i}.a = t{i - 1}.a" for i in range(1, 65)]
    widest, too_wide = (f"SELECT count(*) FROM t AS t0 {' '.join(joins[:n])}" for n in (63, 64))
    assert compiled(db, widest) == 3
    with pytest.raises(sqlite3.OperationalError, match="at most 64 tables in a join"):
        compiled(db, too_wide)


def test_a_kernel_that_would_be_too_long_is_interpreted(db):
    fill(db, 3)
    cases = " ".join(f"WHEN a * {i} + b = b * {i} - a THEN a + {i}" for i in range(1, 3500))
    sql = f"SELECT total(CASE {cases} ELSE b END) FROM t"
    assert compiled(db, sql) == one(db, sql)
    assert "interpreted" in one(db, "SELECT group_concat(detail) FROM sieve_profile")


def test_a_statement_that_is_longer_still_is_left_to_sqlite(db):
    fill(db, 3)
    cases = " ".join(f"WHEN a * {i} + b = b * {i} - a THEN a + {i}" for i in range(1, 7500))
    sql = f"SELECT total(CASE {cases} ELSE b END) FROM t"
    with pytest.raises(sqlite3.OperationalError, match=r"offload=always: .*(terms|too)"):
        compiled(db, sql)
    assert compiled(db, sql, "auto") == one(db, sql)


def test_a_long_join_is_cut_into_launches_and_can_be_interrupted(db, connect):
    """Its 4e10 pairs are in one batch. The interrupt comes after more launches than a query that
    gave each batch one launch would make in all."""
    fill(db, 200000)
    watcher = connect(check_same_thread=False)
    enough = counter(db, "kernel_launches") + 10
    finished = threading.Event()

    def interrupt_when_under_way():
        while not finished.is_set():
            if counter(watcher, "kernel_launches") >= enough:
                db.interrupt()
                return
            time.sleep(0.01)

    thread = threading.Thread(target=interrupt_when_under_way)
    thread.start()
    try:
        with pytest.raises(sqlite3.OperationalError, match="interrupted"):
            compiled(db, PAIRS)
    finally:
        finished.set()
        thread.join()
    assert compiled(db, "SELECT count(*) FROM t WHERE a > 5") == 199995


def test_the_host_cache_keeps_to_its_limit(db):
    fill(db, 200000)
    before = one(db, "SELECT sieve_config('host_cache')")
    total = one(db, "SELECT sum(a + b) FROM t")
    assert counter(db, "host_cache_bytes") > 100000
    try:
        one(db, "SELECT sieve_config('host_cache', 100000)")
        assert one(db, "SELECT sum(a + b) FROM t") == total
        assert counter(db, "host_cache_bytes") <= 100000
    finally:
        one(db, "SELECT sieve_config('host_cache', ?)", before)


def test_a_late_authorizer_holds_for_an_index(db):
    fill(db, 9, "TABLE t")
    db.execute("CREATE VIRTUAL TABLE x USING sieve_index(t)")
    sql = "SELECT sum(a) FROM t"
    assert compiled(db, sql) == 45

    def rule(verdict):
        hidden = (sqlite3.SQLITE_READ, "t", "a")
        db.set_authorizer(lambda *asked: verdict if asked[:3] == hidden else sqlite3.SQLITE_OK)

    rule(sqlite3.SQLITE_DENY)
    with pytest.raises(sqlite3.DatabaseError, match=r"access to t.a is prohibited"):
        compiled(db, sql)
    rule(sqlite3.SQLITE_IGNORE)
    with pytest.raises(sqlite3.OperationalError, match=r"offload=always: .*authorizer"):
        compiled(db, sql)
    assert compiled(db, sql, "auto") is None
    rule(sqlite3.SQLITE_OK)
    assert compiled(db, sql) == 45
