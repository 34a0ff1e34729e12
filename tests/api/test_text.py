"""Text, dates and JSON: in kernels, in derived columns, and with odd values left to SQLite."""

import json
import os
import sqlite3
import time
from random import Random

import pytest

from device_answers import assert_same_rows, counter, device_rows, rewritten_rows

ROWS = 12000
PIECES = [b"a", b"B", b"ab", b" ", b"/", b"%", b"_", b"www.", b"[", b"]", b"-", b"7", b"\\", b"Zz"]
PIECES += [
    *(c.encode() for c in "éÉ東©\ufffd"),
    b"\0",
    b"\xa9",
    b"\xc3",
    b"\xe0\x80\xaf",
    b"abcdefgh",
]
NUMERALS = ["", "-", "+5", " 12x", "-0", "1e3", "2.50", "9223372036854775808", "-9" * 2 + "9" * 20]
ODD_TIMES = ["", "never", "2023-02-30 10:00:00", "2023-12-31 24:00:00", "2023-12-31 23:59:59.9999"]
ODD_TIMES += ["12:30", "0001-01-01", "2024-01-01 10:61", "2024-01-01  10:00", "2460000.5", None]
ODD_TIMES += ["9999-12-31 23:59:59", "2024-01-01T", "2024-01-01 10:00 +01:00", "1000-01-01"]
JSON_VALUES = [
    0,
    -7,
    2**63,
    1.5,
    12.0,
    1e300,
    -0.0,
    True,
    False,
    None,
    "",
    "é東😀",
    'q"\\\n',
    "\0x",
]
JSON_VALUES += [[], {}, [1, [2, " x "], {"b": 3}], {"b": {"c": [5, 6]}}, "\ud800", "web", "app"]
ODD_JSON = ['{"a":1,"a":2}', '{"\\u0061":3}', " [ 1 , 2 ] ", "7", '"a"', "null", '{"a":-0}', None]
COLUMNS = "id INTEGER, k INTEGER, u TEXT, v TEXT, d TEXT, n TEXT, ts TEXT, unix, j TEXT"


def random_text(rng):
    return b"".join(rng.choices(PIECES, k=rng.randrange(12)))


def random_time(rng):
    if rng.random() < 0.02:
        return rng.choice(ODD_TIMES)
    moment = time.gmtime(rng.randrange(-(2**32), 2**33))
    fraction = rng.choice(["", f".{rng.randrange(1000):03}", f".{rng.randrange(10**6):06}", ".5"])
    clock = rng.choice(["%H:%M", *["%H:%M:%S" + fraction] * 4])
    zone = rng.choice(["", "", "Z", "+05:30", "-11:00"])
    return time.strftime(rng.choice([f"%F {clock}{zone}", f"%FT{clock}{zone}", "%F"]), moment)


def random_json(rng, number):
    if rng.random() < 0.02:
        return rng.choice(ODD_JSON)
    price = round(rng.uniform(-99, 999), rng.randrange(13))
    members = {"id": number, "a": rng.choice(JSON_VALUES), "p": price, "x y": [number % 3] * 2}
    text = json.dumps(dict(rng.sample(list(members.items()), 3)), indent=rng.choice([None, 1]))
    return text.replace("\\u00e9", "é")


def random_rows():
    """`u` and `v` are nearly unique, and `d` has a large dictionary."""
    rng = Random(1)
    shared = [random_text(rng) + b"%d" % i for i in range(5000)]
    for i in range(ROWS):
        unique = [random_text(rng) + b"%d" % rng.randrange(20000) + random_text(rng) for _ in "uv"]
        u = None if i % 97 == 0 else random_text(rng)[:3] if i % 50 == 0 else unique[0]
        v = u if i % 7 == 0 else unique[1]
        numeral = rng.choice(NUMERALS) if i % 40 == 0 else str(rng.randrange(-(10**7), 10**7) / 8)
        unix = rng.randrange(2**31) + (0 if i % 2 else rng.random())
        d = rng.choice(shared) if i % 30 else rng.choice([None, b"a\0b", b"A\0c", b"ab", b"AB"])
        yield i, i % 5, u, v, d, numeral, random_time(rng), unix, random_json(rng, i)


@pytest.fixture(scope="module")
def path(library, tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "text.db"
    db = sqlite3.connect(path)
    db.enable_load_extension(True)
    db.load_extension(str(library))
    db.execute(f"CREATE TABLE plain({COLUMNS})")
    values = "?, ?, CAST(? AS TEXT), CAST(? AS TEXT), CAST(? AS TEXT), ?, ?, ?, ?"
    db.executemany(f"INSERT INTO plain VALUES ({values})", random_rows())
    db.execute(f"CREATE VIRTUAL TABLE t USING sieve({COLUMNS})")
    db.execute("INSERT INTO t SELECT * FROM plain")
    db.commit()
    db.close()
    return path


@pytest.fixture
def db(connect, path):
    """Its changes are rolled back."""
    db = connect(path)
    db.text_factory = lambda text: text.decode(errors="surrogateescape")
    db.execute("SELECT sieve_config('compile', 'never')")
    db.execute("BEGIN")
    return db


def check(db, sql, parameters=()):
    """Forced, and under default settings. Reals must have the same bits."""
    expected = db.execute(sql.replace("@", "plain"), parameters).fetchall()
    assert expected
    for rows in (
        device_rows(db, sql.replace("@", "t"), parameters),
        by_default(db, sql, parameters),
    ):
        assert_same_rows(rows, expected)
        assert rows == expected


def by_default(db, sql, parameters=()):
    db.execute("SELECT sieve_config('offload', 'auto')")
    return rewritten_rows(db, sql.replace("@", "t"), parameters)


def uploaded_by(db, sql):
    before = counter(db, "bytes_uploaded")
    device_rows(db, sql)
    return counter(db, "bytes_uploaded") - before


def check_each_row(db, *expressions):
    for expression in expressions:
        check(db, f"SELECT id, max({expression}) FROM @ GROUP BY id")


OF_TEXT = [
    *(
        "length(X)",
        "instr(X, 'ab')",
        "instr(X, '')",
        "instr(X, x'a9' || '')",
        "instr(lower(X), 'zz')",
    ),
    *("instr('aB/7', substr(X, 2, 1))", "length(substr(X, -3))", "length(substr(X, 0, 3))"),
    *("substr(X, 3, -2) < 'a'", "substr(X, -4, 2) = 'ab'", "length(substr(X, -30, 25))"),
    *("length(substr(X, instr(X, '/') + 1))", "length(substr(X, 9, 9))", "upper(X) > 'ZZ'"),
    *("length(trim(X))", "length(ltrim(X, 'aé B'))", "length(rtrim(upper(X), 'AB東©'))"),
    *("X LIKE '%ab%'", "X LIKE '_b%7_'", "X LIKE '%é%©%'", "X LIKE '%\ufffd_'", "X LIKE '%zZ'"),
    *("X LIKE '%\\%\\_%' ESCAPE '\\'", "X LIKE '%é_%' ESCAPE 'é'", "X LIKE '%a' ESCAPE 'a'"),
    *(
        "X GLOB '*[a-b]B*'",
        "X GLOB '[^]a-]*'",
        "X GLOB '*[é-東]?'",
        "X GLOB '*[a'",
        "X GLOB '[]-a]*'",
    ),
    *("lower(X) GLOB '*zz*'", "X = 'AB' COLLATE NOCASE", "X > 'b' COLLATE NOCASE", "X > x'00'"),
    *("lower(X)", "substr(X, 2, 3)", "trim(X, 'a/')", "replace(X, 'a', 'é')", "X || 1 || X"),
    *("iif(X LIKE 'a%', upper(X), substr(X, -2))", "coalesce(nullif(X, 'ab'), 'none')"),
    *("length(replace(X, 'ab', ''))", "hex(substr(X, 1, 2))", "printf('%5s', X)", "unicode(X)"),
]


@pytest.mark.parametrize("column", ["u", "d"])
def test_functions_of_text(db, column):
    check_each_row(db, *(form.replace("X", column) for form in OF_TEXT))


def test_functions_of_several_columns(db):
    check_each_row(
        db,
        *("length(substr(u, k - 2, id % 7 - 3))", "instr(u, substr(v, 1, 1))", "lower(u) < v"),
        *("iif(k = 1, lower(u), v) LIKE 'a%'", "length(CASE k WHEN 0 THEN u WHEN 1 THEN 'é' END)"),
        *("min(u, v) = u", "CASE k WHEN 0 THEN u WHEN 1 THEN d WHEN 2 THEN 5 ELSE 'other' END"),
        *("coalesce(u, upper(v))", "CASE WHEN k > 2 THEN ts END", "u IN ('a', 'ab', v)"),
    )


def test_new_text_from_several_columns(db):
    check_each_row(
        db,
        *("u || ' ' || v", "v || ' ' || u", "d || id", "replace(u, substr(v, 1, 1), d)"),
        *("date(ts) || '/' || n", "id || '-' || (id + k * 99999)", "trim(u || unix, d)"),
    )
    check(db, "SELECT upper(u) || k, count(*) FROM @ GROUP BY 1")
    joined = "@ a LEFT JOIN @ b ON b.id = a.id * 2"
    check(db, f"SELECT a.id, max(ifnull(b.u, 'no') || ifnull(b.v, 'ne')) FROM {joined} GROUP BY 1")
    for table in "plain", "t":
        db.execute(f"UPDATE {table} SET v = 'changed' WHERE id % 1000 = 1")
    check_each_row(db, "u || ' ' || v")


@pytest.mark.skipif(os.environ.get("SIEVE_DEVICE") == "builtin", reason="it has no compiler")
def test_a_generated_kernel_agrees(db):
    db.execute("SELECT sieve_config('compile', 'always')")
    terms = ["instr(lower(u), 'zz')", "length(trim(substr(u, -9, k + 3), 'aé'))", "upper(u) < v"]
    terms += ["iif(k, u, 'é') GLOB '*[é-東]?'", "CAST(n AS INTEGER) % 9", "date(ts) > '2000'"]
    sums = ", ".join(f"sum(id * ({term}))" for term in terms)
    check(db, f"SELECT k, {sums} FROM @ WHERE v NOT LIKE '%ab_7%' GROUP BY k")


def test_casts(db):
    forms = ["CAST(n AS INTEGER)", "CAST(n AS REAL)", "CAST(substr(u, 2) AS INTEGER)"]
    check_each_row(db, *forms, "CAST(CAST(n AS INTEGER) AS TEXT) || '!'", "CAST(unix AS TEXT)")


def test_dates(db):
    formats = ["%Y-%W %w %j", "%s", "%H:%M:%f", "%d%%", "%J"]
    modifiers = ["+1 month", "-13 months", "+3 years", "-90 minutes", "1 day", "start of month"]
    modifiers += ["weekday 0", "start of year", "+1.5 hours", "+9000 years", "localtime"]
    check_each_row(
        db,
        *(f"{name}(ts)" for name in ("date", "time", "datetime", "julianday", "unixepoch")),
        *(f"strftime('{form}', ts)" for form in formats),
        *(f"strftime('%Y-%m-%d %H:%M:%f', ts, '{modifier}')" for modifier in modifiers),
        *("julianday(ts, '+1 month', 'weekday 3')", "date(ts, 'start of day', '-1 second')"),
        *("datetime(unix, 'unixepoch')", "julianday(unix, 'unixepoch')", "date(unix / 999.0)"),
        *("strftime('%s', ts) - strftime('%s', unix, 'unixepoch')", "strftime('%s', ts) % 86400"),
        "strftime('%d %H:%M', CAST(unix AS INTEGER) % 999999, 'unixepoch')",
    )


def test_json(db):
    paths = ["$", "$.a", "$.p", "$.a.b.c[1]", "$.a[1][1]", '$."x y"[0]', "$[0]", "$.a[#-1]"]
    forms = [
        "json_extract(j, '{}')",
        "j -> '{}'",
        "json_type(j, '{}')",
        "json_array_length(j, '{}')",
    ]
    check_each_row(db, *(form.format(path) for form in forms for path in paths))
    check_each_row(
        db, "j ->> 'a'", "j ->> 1", "json_valid(j)", "j -> 'a' ->> 'b'", "json_array(j -> 'a', k)"
    )


@pytest.mark.parametrize(
    "document", ["{a:1}", '{"a":1,}', '{"a":01}', '{"a":1} x', "", '{"a":"\n"}']
)
def test_malformed_json_fails_only_where_sqlite_reaches_it(db, document):
    for table in ("plain", "t"):
        db.execute(f"INSERT INTO {table}(id, k, j) VALUES (-1, 9, ?)", [document])

    def outcome(run):
        try:
            return run()
        except sqlite3.OperationalError as error:
            return str(error)

    for condition in ("k < 9", "k >= 0"):
        sql = f"SELECT count(j ->> 'a') FROM @ WHERE {condition}"
        expected = outcome(lambda sql=sql: db.execute(sql.replace("@", "plain")).fetchall())
        assert outcome(lambda sql=sql: by_default(db, sql)) == expected
    check(db, "SELECT count(CASE WHEN json_valid(j) THEN j ->> 'a' END) FROM @")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT lower(u), count(*) FROM @ GROUP BY 1",
        "SELECT count(DISTINCT substr(u, 1, 3)), count(DISTINCT d COLLATE NOCASE) FROM @",
        "SELECT min(id), count(*) FROM @ GROUP BY d COLLATE NOCASE",
        "SELECT id FROM @ ORDER BY upper(u) DESC, id LIMIT 5",
        "SELECT count(*), sum(a.id - b.id) FROM @ a JOIN @ b ON a.u = b.v",
        "SELECT count(*), count(b.id) FROM @ a LEFT JOIN @ b ON a.u = b.v AND b.k = 1",
        "SELECT count(*) FROM @ a JOIN @ b ON a.d = b.d COLLATE NOCASE",
        "SELECT count(*) FROM @ WHERE lower(u) IN (SELECT lower(v) FROM @ WHERE k = 2)",
        "SELECT coalesce(date(b.ts), 'none'), count(*) FROM @ a LEFT JOIN @ b ON b.id = a.id * 2 "
        "GROUP BY 1",
        "SELECT b.id, b.u, b.ts, count(*) FROM @ a LEFT JOIN @ b ON b.id = a.id / 3 - 5 "
        "GROUP BY 1, 2, 3",
        "SELECT id, u, sum(k) FROM @ GROUP BY 1, 2 HAVING u LIKE '%a%' ORDER BY u, id LIMIT 9",
    ],
)
def test_text_as_a_key(db, sql):
    check(db, sql)


@pytest.mark.parametrize("order", ["2", "2 DESC", "2, 1 DESC", "2, max(id) DESC"])
@pytest.mark.parametrize("keys", ["v", "v, k"])
def test_tied_groups_stay_on_the_device(db, keys, order):
    sql = f"SELECT v, max(k / 4) FROM @ GROUP BY {keys} ORDER BY {order} LIMIT 5 OFFSET 3"
    check(db, sql)
    device_rows(db, sql.replace("@", "t"))
    assert (
        db.execute("SELECT rows FROM sieve_profile WHERE operation = 'compact'").fetchone()[0] < 999
    )


def test_text_after_a_unique_key_needs_no_dictionary(db):
    db.execute("UPDATE t SET u = u || 'new'")
    sql = "SELECT id, u, count(*) FROM t GROUP BY {} ORDER BY 3, 1 LIMIT 1"
    uploaded_by(db, sql.format("1"))
    assert uploaded_by(db, sql.format("1, 2")) < ROWS < uploaded_by(db, sql.format("2, 1"))


def test_a_kept_table_follows_rows_parameters_and_settings(db):
    sql = "SELECT count(j ->> ?), sum(u LIKE ?2), sum(d LIKE ?2) FROM @"
    for change in ("UPDATE @ SET j = '{}', d = 'zz' WHERE k = 1", "DELETE FROM @ WHERE k = 2"):
        for table in ("plain", "t"):
            db.execute(change.replace("@", table))
        for parameters in (["a", "%zz%"], ["p", "%b%"], ["a", "%zz%"]):
            check(db, sql, parameters)
    db.execute("PRAGMA case_sensitive_like = 1")
    expected = db.execute(sql.replace("@", "plain"), ["a", "%zz%"]).fetchall()
    assert by_default(db, sql, ["a", "%zz%"]) == expected


def test_a_kept_table_is_not_uploaded_again(db):
    sql = "SELECT strftime('month %m', ts), count(*) FROM t GROUP BY 1"
    assert uploaded_by(db, sql) >= ROWS > uploaded_by(db, sql)


def test_the_present_moment_is_never_kept(db):
    db.execute("INSERT INTO t(id, ts) VALUES (-1, 'now')")
    sql = "SELECT max(julianday(ts)) FROM t WHERE id < 0"
    first = device_rows(db, sql)
    time.sleep(0.01)
    assert device_rows(db, sql) > first


def test_what_the_application_defines_is_never_kept(db):
    for shift in (1, 2):
        db.create_function("lower", 1, lambda x, shift=shift: shift, deterministic=True)
        check(db, "SELECT lower(ts), count(*) FROM @ GROUP BY 1")
    db.create_collation("NOCASE", lambda a, b: (a < b) - (a > b))
    check(db, "SELECT count(*) FROM @ WHERE ts > '2000' COLLATE NOCASE")
