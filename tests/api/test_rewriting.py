"""A rewritten statement gives the rows, names and parameters of the original.

Statements are rewritten under offload=always and run under never. Each block then falls back to its
own SQL, so these test the parser, the binder and the tail, and compile no kernel.
"""

import sqlite3
import subprocess
from pathlib import Path

import pytest

from manual import code_blocks

SQL = Path(__file__).resolve().parents[2] / "sql"

TABLES = {
    "t": "id INTEGER, g TEXT, n TEXT COLLATE NOCASE, x INTEGER, r REAL, u, d DECIMAL(15,2)",
    "s": "id INTEGER, name TEXT, g TEXT",
    '"odd ""name"" --"': '"a b" INT, "/*" TEXT, "rowid" INT',
}

CONTENT = """
INSERT INTO t VALUES (1, 'a', 'x', 5, 1.5, 5, 7.00), (2, 'a', 'X', 7, 2.5, '5', 7.25),
  (3, 'b', 'y', NULL, 0.5, 5.5, 1), (4, 'B', 'Y', -3, NULL, x'00', 2),
  (5, NULL, NULL, 5, 4, NULL, 3),
  (6, '10', '10', 10, 10, 10, 10), (7, '9', 'z', '', 9, 'q', NULL);
INSERT INTO s VALUES (1, 'one', 'a'), (2, 'two', 'b'), (2, 'deux', 'a'), (9, 'nine', NULL);
INSERT INTO "odd ""name"" --" VALUES (1, 'it''s', 7), (1, '*/', 8);
CREATE TABLE plain(id INTEGER PRIMARY KEY, label TEXT, n TEXT COLLATE NOCASE);
INSERT INTO plain VALUES (1, 'p', 'A'), (2, 'q', 'b'), (5, 'r', '12');
CREATE VIEW simple AS SELECT id, g, x * 2 AS twice FROM t WHERE id > 1;
CREATE VIEW totals(k, total) AS SELECT g, sum(x) FROM t GROUP BY g;
CREATE VIEW stacked AS SELECT k, total FROM totals WHERE total > 0;
"""


@pytest.fixture
def pair(connect):
    """The same rows in column tables and in ordinary ones."""
    sieve, reference = connect(), sqlite3.connect(":memory:", isolation_level=None)
    for name, columns in TABLES.items():
        sieve.execute(f"CREATE VIRTUAL TABLE {name} USING sieve({columns})")
        reference.execute(f"CREATE TABLE {name}({columns})")
    sieve.executescript(CONTENT)
    reference.executescript(CONTENT)
    yield sieve, reference
    reference.close()


def rewrite(db, sql):
    db.execute("SELECT sieve_config('offload', 'always')")
    try:
        return db.execute("SELECT sieve_rewrite(?)", [sql]).fetchone()[0]
    finally:
        db.execute("SELECT sieve_config('offload', 'never')")


def answer(db, sql, parameters, ordered):
    cursor = db.execute(sql, parameters)
    rows = [repr(row) for row in cursor]
    return [column[0] for column in cursor.description], rows if ordered else sorted(rows)


def assert_same(pair, sql, parameters=()):
    sieve, reference = pair
    rewritten = rewrite(sieve, sql)
    assert "sieve_block" in rewritten
    ordered = "ORDER BY" in sql.rpartition(")")[2] or "GROUP BY" in sql.rpartition(")")[2]
    assert answer(sieve, rewritten, parameters, ordered) == answer(
        reference, sql, parameters, ordered
    )
    return rewritten


STATEMENTS = """
SELECT count(*) FROM t
/* first */ select G, Sum( x ) /* kept in the name */ , count(*) c from T group by 1 ; -- last
SELECT g, sum(x) AS total FROM t GROUP BY g HAVING total > 4 ORDER BY total DESC, g LIMIT 2 OFFSET 1
SELECT g, sum(x) FROM t GROUP BY g ORDER BY g LIMIT 1, 3
SELECT g, sum(x) FROM t GROUP BY g ORDER BY g NULLS LAST
SELECT x + 1 AS k, (x + 1) * 2, count(*) FROM t GROUP BY k
SELECT x AS g, count(*) FROM t WHERE x > 0 GROUP BY g, x ORDER BY g, 2
SELECT t.id, x + 1 AS id FROM t ORDER BY id, 1
SELECT x * 2 AS twice FROM t WHERE twice > 10
SELECT 5 AS k, count(*) FROM t GROUP BY k
SELECT 2 AS k, id, -id FROM t WHERE id > 0 ORDER BY +k, 3
SELECT g, max(x), id FROM t WHERE id <> 7 GROUP BY g
SELECT sum(x) = '24', sum(x) + 0 = 24, max(g) = 10, min(g) = 10 FROM t
SELECT max(g) = plain.n FROM t, plain WHERE t.id = 1 AND plain.id = 1
SELECT max(g COLLATE NOCASE) = 'A', max(g) = 'A' FROM t WHERE id < 3
SELECT n = 'X', +n = 'X', n || '' = 'Q', count(*) FROM t GROUP BY n
SELECT x = '5', +x = '5', u = '5' FROM t WHERE id < 3 GROUP BY x, u
SELECT +x = '5' FROM t GROUP BY +x
SELECT CAST(x AS TEXT) = 5, CAST(n AS TEXT) = 'X' FROM t GROUP BY CAST(x AS TEXT), CAST(n AS TEXT)
SELECT g COLLATE NOCASE = 'A', count(*) FROM t GROUP BY g COLLATE NOCASE
SELECT upper(g), count(*) FROM t GROUP BY g ORDER BY 1 COLLATE NOCASE, g
SELECT * FROM t WHERE x > 0
SELECT s.*, t.rowid, t.d FROM t JOIN s USING (id)
SELECT * FROM t NATURAL JOIN s
SELECT * FROM t LEFT JOIN s USING (id, g)
SELECT name, count(s.id) FROM t LEFT OUTER JOIN s ON s.id = t.id AND name <> 'two' GROUP BY name
SELECT label, main.t.x FROM main.t CROSS JOIN plain NOT INDEXED ON plain.rowid = t.id
SELECT count(*) FROM (t JOIN s ON s.id = t.id) JOIN (plain) ON plain.id = s.id
SELECT "a b", "/*", rowid, oid, "no column" FROM "odd ""name"" --" WHERE [/*] <> '''' AND `a b`
SELECT count(*) FROM t WHERE x IS TRUE AND r IS NOT FALSE AND true AND u NOT NULL AND g NOTNULL
SELECT id FROM t WHERE x IS NOT DISTINCT FROM 5 OR x ISNULL OR NOT x = 7 AND -x < -9
SELECT id FROM t WHERE x NOT BETWEEN 1 AND 6 AND id NOT IN (1, 2) AND id NOT IN ()
SELECT id FROM t WHERE g LIKE 'A' OR g NOT GLOB '[a-z]' AND n LIKE '1!0' ESCAPE '!'
SELECT sum(1 + 2 * x || 1 - (id - 2) % 3 << 1 & ~x | 1), sum(- -x), sum(x - -1e-1) FROM t
SELECT sum(CASE x WHEN 5 THEN 1 WHEN '7' THEN 0x10 END), total(CASE WHEN r > 1 THEN .5 END) FROM t
SELECT count(DISTINCT n), count(ALL x), sum(x) FILTER (WHERE r > 1) FROM t
SELECT id FROM t WHERE (g, x) = ('a', 5) OR (id, x) <> (id, 10)
SELECT true AS k, id FROM t WHERE x IS k
SELECT true AS k, x FROM t GROUP BY x HAVING x IS k
SELECT z.id, y.k FROM (t) z, (totals) y WHERE z.id = 1
SELECT sum((SELECT v + plain.id FROM (SELECT sum(x) v FROM t))) FROM plain
SELECT g, (SELECT g FROM (SELECT t.g)) FROM t GROUP BY g
SELECT sum(x)FROM t WHERE(id)>1 GROUP BY(g)HAVING(sum(x))>0 ORDER BY(1)DESC
SELECT v, v = 10 FROM (SELECT CAST(x AS TEXT) v FROM t) GROUP BY v
SELECT count(*) FROM t GROUP BY 'a', 1.5, true
SELECT DISTINCT x, 1 FROM t
SELECT DISTINCT count(*) FROM t GROUP BY g ORDER BY 1
SELECT g, rank() OVER (ORDER BY sum(x) DESC), sum(sum(x)) OVER w FROM t GROUP BY g \
  WINDOW w AS (ORDER BY g ROWS 1 PRECEDING) ORDER BY g
SELECT id, row_number() OVER (PARTITION BY g ORDER BY id DESC) FROM t WHERE id < 6
SELECT g, (SELECT count(*) FROM plain WHERE plain.n = t.g) FROM t GROUP BY g
SELECT g, sum(x) total FROM t GROUP BY g HAVING EXISTS (SELECT 1 FROM plain WHERE id = total)
SELECT g FROM t GROUP BY g HAVING sum(x) > (SELECT avg(x) FROM t)
SELECT (SELECT sum(x) FROM t), EXISTS (SELECT 1 FROM t WHERE x = 7), 5 IN (SELECT x FROM t WHERE id)
SELECT label FROM plain WHERE id IN (SELECT x FROM t WHERE x > 0)
SELECT id FROM t WHERE EXISTS (SELECT * FROM s WHERE s.id = t.id AND name > 'e' LIMIT 1)
SELECT id FROM t WHERE x > (SELECT avg(x) FROM t AS other WHERE other.g = t.g)
SELECT id FROM t WHERE g NOT IN (SELECT g FROM s WHERE s.id = t.id)
SELECT id FROM t WHERE id IN (SELECT value FROM json_each('[1, 3]'))
WITH few(k) AS (VALUES (1), (2)) SELECT count(*) FROM t WHERE id IN few
SELECT g, sum(twice) FROM simple GROUP BY g
SELECT twice = '14', * FROM simple WHERE twice > 0
SELECT * FROM totals
SELECT label, total FROM plain JOIN stacked ON k = n
SELECT a.k, b.total FROM totals a JOIN totals AS b ON a.total < b.total
SELECT k, count(*) FROM (SELECT 1 AS k, id FROM t WHERE x > 0) GROUP BY k ORDER BY k
SELECT * FROM (SELECT id, id, x + 1, (g) FROM t WHERE x > 0)
SELECT e = plain.n FROM (SELECT g || '' AS e FROM t WHERE id = 1), plain
SELECT t.id, k FROM t LEFT JOIN (SELECT id, 1 AS k FROM s WHERE id > 1) USING (id)
SELECT t.id, name FROM t LEFT JOIN (SELECT id, name FROM s WHERE id > 1) USING (id)
SELECT c, c = '5', e = g FROM t, (SELECT CAST(max(id) - 4 AS INT) c, 5 + 5 e FROM s)
SELECT c, count(*) FROM (SELECT g, count(*) AS c FROM t GROUP BY g) GROUP BY c
WITH a AS (SELECT g, sum(x) v FROM t GROUP BY g), b AS (SELECT max(v) m FROM a) \
  SELECT id FROM t, b WHERE x < m
WITH t AS (SELECT id FROM main.t WHERE x = 5) SELECT sum(id) FROM t
WITH t AS (SELECT 0 AS g, 0 AS x) SELECT * FROM totals
WITH a AS (SELECT 2 AS k) SELECT id FROM t WHERE id IN (WITH b AS (SELECT k + 1 FROM \
  a) SELECT * FROM b)
WITH RECURSIVE n(i) AS (SELECT count(*) FROM s UNION ALL SELECT i + 1 FROM n WHERE i \
  < 6) SELECT sum(x) FROM t JOIN n ON i = id
SELECT g, sum(x) FROM t GROUP BY g UNION ALL SELECT name, id FROM s WHERE id > 1 ORDER BY sum(x), g
SELECT g FROM t WHERE id > 0 EXCEPT SELECT g FROM s WHERE id > 0 ORDER BY t.g DESC LIMIT 3
SELECT * FROM (SELECT sum(x) v FROM t) RIGHT JOIN plain ON v > id * 10
SELECT json_array(g, json(sum(x))) FROM t WHERE x > 0 AND id < 7 GROUP BY g
SELECT id over, x filter, r window FROM t "left" WHERE "left".id < 3
""".strip().splitlines()


@pytest.mark.parametrize("sql", STATEMENTS)
def test_same_answer(pair, sql):
    assert_same(pair, sql)


@pytest.mark.parametrize(
    ("sql", "parameters"),
    [
        ("SELECT ?, sum(x) FROM t WHERE id > ? AND g <> ?", ["k", 1, "b"]),
        ("SELECT sum(x * ?), ? FROM t WHERE id > ?", [2, "k", 1]),
        ("SELECT id FROM t WHERE x > ? ORDER BY id LIMIT ?", [0, 2]),
        ("SELECT sum(x * :b), @a FROM t WHERE id > $c AND id <> :b", {"a": 1, "b": 2, "c": 0}),
        (
            "WITH a AS (SELECT id FROM t WHERE id > ?3) SELECT sum(id * ?1), ?5 FROM a",
            [2, 0, 1, 0, 5],
        ),
        ("SELECT count(*) FROM t WHERE u = ? OR g = ? OR r = ?", [b"\0", "a\0b", 0.5]),
        (f"SELECT id FROM t WHERE x IN ({', '.join('?' * 3000)})", [None] * 2999 + [7]),
    ],
)
def test_parameters(pair, sql, parameters):
    assert_same(pair, sql, parameters)


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TABLE copy AS SELECT g, (d), n COLLATE BINARY, sum(x), CAST(r AS"
        " INT) FROM t GROUP BY g",
        "CREATE TEMP TABLE IF NOT EXISTS copy AS WITH a AS (SELECT * FROM t) SELECT"
        " id FROM a WHERE x",
    ],
)
def test_create_table_as(pair, sql):
    sieve, reference = pair
    rewritten = rewrite(sieve, sql)
    assert "sieve_block" in rewritten
    sieve.execute(rewritten)
    reference.execute(sql)
    for check in ("PRAGMA table_info(copy)", "SELECT * FROM copy"):
        assert sieve.execute(check).fetchall() == reference.execute(check).fetchall()


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO plain(id, label) SELECT id, g || ? FROM t WHERE x > ? ON"
        " CONFLICT DO UPDATE SET n = ?",
        "WITH a AS (SELECT ? k) REPLACE INTO plain SELECT sum(id * ?), k, ? FROM t, a GROUP BY g",
        "INSERT INTO t(id, x) SELECT id + 10, ? FROM t WHERE id > ? UNION ALL SELECT"
        " count(*), ? FROM t",
    ],
)
def test_insert_select(pair, sql):
    sieve, reference = pair
    rewritten = rewrite(sieve, sql)
    assert "sieve_block" in rewritten
    sieve.execute(rewritten, ["!", 1, "new"])
    reference.execute(sql, ["!", 1, "new"])
    for check in ("SELECT * FROM plain", "SELECT * FROM t"):
        assert sieve.execute(check).fetchall() == reference.execute(check).fetchall()


@pytest.mark.parametrize("suite", ["ssb", "tpch"])
def test_benchmark_queries_have_blocks(db, suite):
    with sqlite3.connect(":memory:") as plain:
        plain.executescript((SQL / suite / "schema.sql").read_text())
        for (name,) in plain.execute("SELECT name FROM sqlite_schema WHERE type = 'table'"):
            columns = plain.execute("SELECT name || ' ' || type FROM pragma_table_info(?)", [name])
            db.execute(
                f"CREATE VIRTUAL TABLE {name} USING sieve({', '.join(c for (c,) in columns)})"
            )
    for path in sorted((SQL / suite).glob("q*.sql")):
        sql = path.read_text()
        assert db.execute(rewrite(db, sql)).fetchall() == db.execute(sql).fetchall()


def test_the_manuals_examples(shell, library):
    blocks = code_blocks("reference/queries.md")
    script = "".join(text for language, text in blocks if language == "sql")
    output = subprocess.check_output([shell, ":memory:", f".load {library}", script], text=True)
    assert output == "".join(text for language, text in blocks if language == "text")
