"""Helps tests to run a query on the device and to compare its rows with SQLite's."""

import pytest


def counter(db, name):
    return db.execute("SELECT value FROM sieve_stats WHERE name = ?", [name]).fetchone()[0]


def rewritten_rows(db, sql, parameters=()):
    (rewritten,) = db.execute("SELECT sieve_rewrite(?)", [sql]).fetchone()
    return db.execute(rewritten, parameters).fetchall()


def device_rows(db, sql, parameters=()):
    """The query's rows. Kernels must have run, and SQLite must have scanned no column table."""
    db.execute("SELECT sieve_config('offload', 'always')")
    launches, scans = counter(db, "kernel_launches"), counter(db, "plain_scans")
    rows = rewritten_rows(db, sql, parameters)
    assert counter(db, "kernel_launches") > launches
    assert counter(db, "plain_scans") == scans
    return rows


def assert_same_rows(actual, expected):
    """The same order, values and types, but for the rounding of reals."""
    assert len(actual) == len(expected)
    for row, wanted in zip(actual, expected, strict=True):
        assert row == tuple(pytest.approx(v, rel=1e-10) if type(v) is float else v for v in wanted)
        assert list(map(type, row)) == list(map(type, wanted))
