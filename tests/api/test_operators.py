"""The operators of Approximate & Refine, against SQLite's answers on ordinary tables."""

import math
import os
import random
import sqlite3

import pytest

from device_answers import assert_same_rows, counter
from manual import code_blocks

THOROUGH = bool(os.environ.get("SIEVE_THOROUGH"))
EDGES = [-(2**63), 2**63 - 1, 0, -1]

# A declared type, and how to draw a value.
KINDS = {
    "integer": ("INTEGER", lambda r: r.randrange(-(10**6), 10**6)),
    "double": ("REAL", lambda r: r.choice([r.gauss(0, 1e3)] * 20 + [math.inf, -math.inf, 0.0])),
    "text": ("TEXT", lambda r: f"w{r.randrange(90)}"),
    "mixed": ("", lambda r: r.choice([r.randrange(30), r.randrange(30) / 4, "7", "x", b"\0", b""])),
    "wide": ("INTEGER", lambda r: r.choice([r.getrandbits(64) - 2**63, *EDGES])),
    "skewed": ("INTEGER", lambda r: int(r.paretovariate(0.7))),
    "decimal": ("REAL", lambda r: r.randrange(-(10**5), 10**5) / 100),
    "numeric": ("NUMERIC", lambda r: r.randrange(-999, 999) / 4),
    "nocase": ("TEXT COLLATE NOCASE", lambda r: r.choice("aAbBcC") + r.choice("xXyY")),
    "unique": ("TEXT", lambda r: f"{r.getrandbits(60):x}"),
    "constant": ("INTEGER", lambda r: 5),
    "null": ("INTEGER", lambda r: None),
}


def one(db, sql, *parameters):
    return db.execute(sql, parameters).fetchone()[0]


def select(db, *arguments):
    return one(db, f"SELECT sieve_approx_select({', '.join('?' * len(arguments))})", *arguments)


def refine(db, rowset):
    return one(db, "SELECT sieve_refine(?)", rowset)


def rows(db, rowset):
    found = [row for (row,) in db.execute("SELECT row_id FROM sieve_rows(?)", [rowset])]
    assert found == sorted(set(found))
    assert one(db, "SELECT sieve_rowset_count(?)", rowset) == len(found)
    return found


def make_twins(db, columns, names, values):
    """The column table t, and the ordinary table plain."""
    db.execute(f"CREATE VIRTUAL TABLE t USING sieve({columns})")
    db.execute(f"CREATE TABLE plain({columns})")
    marks = ", ".join("?" * len(values[0]))
    db.executemany(f"INSERT INTO plain(rowid, {names}) VALUES ({marks})", values)
    db.execute(f"INSERT INTO t(rowid, {names}) SELECT rowid, {names} FROM plain")


def matching(db, column, low, high):
    sql = f"""SELECT rowid FROM plain WHERE {column} IS NOT NULL
              AND (?1 IS NULL OR {column} >= ?1) AND (?2 IS NULL OR {column} <= ?2)"""
    return {row for (row,) in db.execute(sql, [low, high])}


@pytest.fixture
def sales(db):
    values = [(i, i * 7919 % 4096, i % 7 or None, "abc"[i % 3]) for i in range(1, 4097)]
    make_twins(db, "amount INTEGER, shop INTEGER, kind TEXT", "amount, shop, kind", values)
    db.execute("SELECT sieve_config('offload', 'never')")
    return db


@pytest.mark.parametrize("offload", ["always", "never"])
@pytest.mark.parametrize("seed", range(3 * len(KINDS)) if THOROUGH else [1, 2])
def test_candidates_contain_the_rows_that_refining_gives(db, seed, offload):
    r = random.Random(seed)
    kinds = list(KINDS.values())
    kinds = {"a": kinds[seed % len(kinds)], "b": r.choice(kinds) if seed > 2 else kinds[seed + 1]}
    nulls = r.choice([0, 0.1])
    rowids = r.sample(range(-500, 2000), 600)
    if seed % 3 == 2:
        rowids = [*EDGES[:2], *(rowid * 10**12 for rowid in rowids)]
    values = [
        (rowid, *(None if r.random() < nulls else draw(r) for _, draw in kinds.values()))
        for rowid in rowids
    ]
    make_twins(db, ", ".join(f"{name} {kind[0]}" for name, kind in kinds.items()), "a, b", values)
    if seed % 2:
        db.execute("SELECT sieve_optimize('t')")
        for table in ("t", "plain"):
            db.execute(f"DELETE FROM {table} WHERE rowid % 11 = 0")
            db.execute(f"UPDATE {table} SET a = a WHERE rowid % 13 = 0")
    db.execute("SELECT sieve_config('offload', ?)", [offload])
    launches = counter(db, "kernel_launches")
    for _ in range(20):
        chain, exact = [], set(rowids)
        for column in "ab"[: r.randint(1, 2)]:
            bits = r.choice([None, r.randint(1, 7), r.randint(1, 64)] if seed > 2 else [1, 2, 3, 4])
            db.execute("SELECT sieve_decompose('t', ?, ?)", [column, bits])
            bounds = [kinds[column][1](r), kinds[column][1](r)]
            if seed > 2 and r.random() < 0.4:
                bounds[r.randrange(2)] = r.choice([None, None, "12", 2.5, math.inf, "b", b"z"])
            if not matching(db, column, *bounds) and r.random() < 0.8:
                bounds.reverse()
            exact &= matching(db, column, *bounds)
            chain = [select(db, "t", column, *bounds, *chain)]
            assert set(rows(db, chain[0])) >= exact
        assert rows(db, refine(db, chain[0])) == sorted(exact)
    assert (counter(db, "kernel_launches") > launches) == (offload == "always")


def test_candidates_are_whole_buckets(sales):
    sales.execute("SELECT sieve_config('offload', 'always')")
    uploaded = counter(sales, "bytes_uploaded")
    select(sales, "t", "amount", 1000, 2000)
    assert counter(sales, "bytes_uploaded") - uploaded < 4096 * 4  # 2 for the rowid, and not 2 more
    for bits, low, high in [(None, 992, 2015), (2, 0, 2047), (6, 960, 2047), (12, 1000, 2000)]:
        sales.execute("SELECT sieve_decompose('t', 'amount', ?)", [bits])
        found = rows(sales, select(sales, "t", "amount", 1000, 2000))
        assert set(found) == matching(sales, "amount", low, high)


@pytest.mark.parametrize("offload", ["always", "never"])
def test_projections_and_groups(sales, offload):
    sales.executescript("""CREATE TABLE shops(id INTEGER, city TEXT);
        INSERT INTO shops VALUES (1, 'Oslo'), (2, 'Rome'), (2, 'Bern'), (4, NULL), (NULL, 'Lima');
    """)
    rowset = refine(sales, select(sales, "t", "amount", None, 300))
    sales.execute("SELECT sieve_config('offload', ?)", [offload])
    kept = "WHERE amount <= 300"
    for ours, theirs in [
        ("* FROM sieve_project(?, 'kind')", f"rowid, kind FROM plain {kept}"),
        (
            "row_id, value FROM sieve_project(?, 'shop', 'shops', 'id', 'city')",
            f"plain.rowid, city FROM plain LEFT JOIN shops ON shop = id {kept} ORDER BY 1, 2",
        ),
        (
            "c0, c1, c2, n FROM sieve_group(?, 'shop', 'kind')",
            f"shop, kind, NULL, count(*) FROM plain {kept} GROUP BY 1, 2 ORDER BY 1, 2",
        ),
        (
            "c0, c1, c2, n FROM sieve_group(?, 'shop', 'kind', 'SHOP')",
            f"shop, kind, shop, count(*) FROM plain {kept} GROUP BY 1, 2 ORDER BY 1, 2",
        ),
    ]:
        launches = counter(sales, "kernel_launches")
        found = sales.execute(f"SELECT {ours}", [rowset]).fetchall()
        assert_same_rows(found, sales.execute(f"SELECT {theirs}").fetchall())
        assert (counter(sales, "kernel_launches") > launches) == (offload == "always")


def test_open_and_empty_ranges(sales):
    assert set(rows(sales, select(sales, "t", "shop", None, None))) == matching(sales, "shop", 1, 6)
    empty = refine(sales, select(sales, "t", "amount", 9, 3))
    assert rows(sales, empty) == []
    assert refine(sales, empty) == empty
    assert sales.execute("SELECT * FROM sieve_group(?, 'shop')", [empty]).fetchall() == []


USES = [
    "SELECT sieve_refine(?)",
    "SELECT sieve_rowset_count(?)",
    "SELECT sieve_approx_select('t', 'shop', 1, 2, ?)",
    "SELECT * FROM sieve_rows(?)",
    "SELECT * FROM sieve_project(?, 'shop')",
    "SELECT * FROM sieve_group(?, 'shop')",
]


def assert_refused(db, rowset, message):
    for sql in USES:
        with pytest.raises(sqlite3.DatabaseError, match=message):
            db.execute(sql, [rowset]).fetchall()


def test_damage_is_an_error(sales):
    good = select(sales, "t", "amount", 5, 20)
    for i in range(len(good)):
        assert_refused(sales, good[:i], "damaged")
        assert_refused(sales, good[:i] + bytes([good[i] ^ 1]) + good[i + 1 :], "damaged")
    for other in (None, 5, "text"):
        assert_refused(sales, other, "a row set is needed")


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO t VALUES (1, 1)",
        "DELETE FROM t WHERE rowid = 2",
        "UPDATE t SET amount = 9 WHERE rowid = 1",
    ],
)
def test_a_change_by_another_connection_outdates_a_row_set(connect, tmp_path, change, indexed):
    db, other = connect(tmp_path / "a.db"), connect(tmp_path / "a.db")
    db.execute("SELECT sieve_config('offload', 'never')")
    table = "TABLE t" if indexed else "VIRTUAL TABLE t USING sieve"
    db.executescript(f"CREATE {table}(amount, shop); INSERT INTO t VALUES (1, 2), (3, 4)")
    if indexed:
        db.execute("CREATE VIRTUAL TABLE i USING sieve_index(t, amount, shop)")
    db.execute("SELECT sieve_optimize('t')")
    rowset = select(db, "t", "amount", 0, 2)
    other.execute("CREATE TABLE unrelated(x)")
    assert rows(other, rowset) == rows(db, rowset) == [1]
    other.execute(change)
    assert_refused(db, rowset, "older than a change to t")


def test_an_index_whose_table_has_a_column_named_rowid(db):
    db.executescript("""CREATE TABLE "a""b"(id INTEGER PRIMARY KEY, rowid TEXT, "x""; --" INTEGER);
        INSERT INTO "a""b" VALUES (3, 'p', 10), (5, 'q', 20), (9, 'r', 30);
        CREATE VIRTUAL TABLE i USING sieve_index("a""b", "x""; --");
        SELECT sieve_config('offload', 'always')""")
    rowset = select(db, 'main.a"b', 'x"; --', 15, 40)
    assert rows(db, rowset) == [5, 9]
    db.execute("SELECT sieve_config('offload', 'auto')")
    found = db.execute("SELECT * FROM sieve_project(?, 'rowid')", [rowset])
    assert found.fetchall() == [(5, "q"), (9, "r")]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("sieve_approx_select('gone', 'a', 1, 2)", "no such table: gone"),
        ("sieve_approx_select('plain', 'amount', 1, 2)", "plain is not a sieve table"),
        ("sieve_approx_select('t', 'amount + 1', 1, 2)", "no column amount . 1 of t"),
        ("sieve_approx_select('t', 1, 1, 2)", "argument 2 must be the name of a column"),
        ("sieve_approx_select('plain', 'amount', 1, 2, :set)", "is of main.t, not of main.plain"),
        ("* FROM sieve_project(:set, 'gone')", "no such column"),
        ("* FROM sieve_project(:set, 'shop', 'plain')", "argument 4 must be"),
        ("* FROM sieve_group(:set)", "argument 2 must be"),
        ("* FROM sieve_group(:set, NULL, 'shop')", "argument 2 must be"),
    ],
)
def test_bad_arguments(sales, sql, message):
    with pytest.raises(sqlite3.OperationalError, match=message):
        sales.execute(f"SELECT {sql}", {"set": select(sales, "t", "amount", 1, 2)})


def test_the_authorizer_holds(sales):
    rowset = select(sales, "t", "amount", 1, 2)
    sales.execute("SELECT sieve_config('offload', 'auto')")

    def hide(column, verdict):
        hidden = (sqlite3.SQLITE_READ, "t", column)
        sales.set_authorizer(lambda *asked: verdict if asked[:3] == hidden else sqlite3.SQLITE_OK)

    hide("shop", sqlite3.SQLITE_IGNORE)
    assert rows(sales, select(sales, "t", "shop", 1, 9)) == []
    assert sales.execute("SELECT c0, n FROM sieve_group(?, 'shop')", [rowset]).fetchall() == [
        (None, 2)
    ]
    hide("shop", sqlite3.SQLITE_DENY)
    with pytest.raises(sqlite3.DatabaseError, match="prohibited"):
        sales.execute("SELECT * FROM sieve_project(?, 'shop')", [rowset])
    hide("ROWID", sqlite3.SQLITE_DENY)
    assert_refused(sales, rowset, "prohibited")


@pytest.mark.parametrize("sql", USES)
def test_a_stored_view_cannot_use_them(db, sql):
    db.execute(f"CREATE VIEW v AS {sql.replace('?', 'NULL')}")
    with pytest.raises(sqlite3.OperationalError, match="unsafe use"):
        db.execute("SELECT * FROM v")


def test_the_manual(db):
    """A block of text is what the last statement before it gives."""
    shown = 0
    for language, code in code_blocks("reference/approximate.md"):
        if language == "sql":
            for statement in code.rstrip(";\n").split(";\n"):
                found = db.execute(statement).fetchall()
        elif language == "text":
            lines = ["|".join("" if v is None else str(v) for v in row) for row in found]
            assert lines == code.splitlines()
            shown += 1
    assert shown >= 5
