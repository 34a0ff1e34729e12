"""Columns that stay on the device must follow what other processes commit."""

import subprocess

import pytest

from device_answers import device_rows

REPORT = "SELECT k, count(*), sum(v) FROM t GROUP BY k"


def insert(key, value, count):
    return f"""WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
        INSERT INTO t SELECT '{key}', {value} FROM n"""


@pytest.fixture
def db(connect, tmp_path):
    db = connect(tmp_path / "shared.db")
    db.execute("CREATE VIRTUAL TABLE t USING sieve(k TEXT, v INTEGER)")
    db.execute(insert("a", 1, 5000))
    assert device_rows(db, REPORT) == [("a", 5000, 5000)]
    return db


@pytest.fixture
def elsewhere(shell, library, tmp_path):
    """Runs SQL in another process."""

    def run(sql):
        command = [shell, "-bail", tmp_path / "shared.db", f'.load "{library}"', sql]
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL)

    return run


@pytest.mark.parametrize("count", [1, 70000])
def test_sees_a_commit(db, elsewhere, count):
    elsewhere(insert("b", 2, count))
    assert device_rows(db, REPORT) == [("a", 5000, 5000), ("b", count, 2 * count)]


@pytest.mark.parametrize("count", [1, 70000])
def test_sees_a_commit_in_the_place_of_its_own_rollback(db, elsewhere, count):
    db.execute("BEGIN")
    db.execute(insert("b", 2, count))
    assert device_rows(db, REPORT)[1] == ("b", count, 2 * count)
    db.execute("ROLLBACK")
    elsewhere(insert("b", 3, count))
    assert device_rows(db, REPORT) == [("a", 5000, 5000), ("b", count, 3 * count)]


def test_keeps_its_snapshot_until_its_transaction_ends(db, elsewhere):
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("BEGIN")
    assert device_rows(db, REPORT) == [("a", 5000, 5000)]
    elsewhere("DELETE FROM t WHERE rowid > 10")
    assert device_rows(db, REPORT) == [("a", 5000, 5000)]
    db.execute("COMMIT")
    assert device_rows(db, REPORT) == [("a", 10, 10)]
