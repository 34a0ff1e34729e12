"""Users' own kernels, and the examples of them in sql/examples."""

import collections
import functools
import math
import os
import random
import re
import sqlite3
import statistics
import subprocess
from pathlib import Path

import numpy as np
import pytest

import sqlite_sieve

EXAMPLES = Path(__file__).resolve().parents[2] / "sql/examples"
ENTRY = "sqlite3_sieve_kernels_init"
KERNEL_STEPS = "FROM sieve_profile WHERE operation = 'kernel'"
SQLITE_STEPS = "SELECT detail FROM sieve_profile WHERE place = 'sqlite'"

VARIANCE = """
typedef struct { long n; double mean, squares; } moments;
void init(moments *m) { m->n = 0; m->mean = m->squares = 0; }
void merge(moments *m, const moments *o) {
  const double n = m->n + o->n, d = o->mean - m->mean;
  m->squares += o->squares + d * d * m->n * o->n / n;
  m->mean += d * o->n / n;
  m->n += o->n;
}
void step(moments *m, double x) { const moments one = {1, x, 0}; merge(m, &one); }
double final(const moments *m) { return m->squares / m->n; }
"""


@pytest.fixture
def db():
    """A connection with kernels switched on."""
    connection = sqlite_sieve.connect(":memory:", isolation_level=None, kernels=True)
    connection.execute("SELECT sieve_config('offload', 'always')")
    yield connection
    connection.close()


def rows(db, sql, *parameters):
    return db.execute(sql, parameters).fetchall()


def define(db, kind, name, source):
    return rows(db, f"SELECT sieve_define_{kind}(?, ?)", name, source)[0][0]


def counter(db, name):
    return rows(db, "SELECT value FROM sieve_stats WHERE name = ?", name)[0][0]


def fill(db, table, columns, content):
    db.execute(f"CREATE VIRTUAL TABLE {table} USING sieve({columns})")
    db.execute("BEGIN")
    db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(content[0]))})", content)
    db.execute("COMMIT")


def run_example(db, name):
    db.executescript((EXAMPLES / f"{name}.sql").read_text())


def test_a_function_alone_and_fused(db):
    source = """float step(int n) { return n; }  // names of OpenCL's and Sieve's are free to use
                #define WORDS 2
                double f(double x, short n) { return sqrt(x) * WORDS + step(n); }"""
    assert define(db, "function", "f", source) == 2
    data = [(4.0, 1), (None, 1), (9, None), (-1.0, 0), (16.0, 65538), (25.0, -2.9)]
    expected = [5.0, None, None, None, 10.0, 8.0]
    assert [rows(db, "SELECT f(?, ?)", *row)[0][0] for row in data] == expected
    fill(db, "t", "x REAL, n", data * 500)
    launches = counter(db, "kernel_launches")
    assert rows(db, "SELECT count(f(x, n)), max(f(x, n)) FROM t") == [(1500, 10.0)]
    assert counter(db, "kernel_launches") - launches < 10


def fused(db, sql, *parameters):
    """The rows of a query that must have run as a few launches, with nothing left to SQLite."""
    before = counter(db, "kernel_launches"), counter(db, "fallbacks")
    found = rows(db, sql, *parameters)
    assert counter(db, "kernel_launches") - before[0] < 60
    assert counter(db, "fallbacks") == before[1]
    return found


def test_a_function_among_the_results_is_fused(db):
    define(db, "function", "half", "double half_of(double x) { return x < 0 ? NAN : x / 2; }")
    values = [None, -1, *range(998)]
    fill(db, "t", "k INTEGER, x INTEGER", [(i // 2, x) for i, x in enumerate(values)])
    halves = [None, None, *(x / 2 for x in range(998))]
    inner = "SELECT x, half(half(x * ?1)) AS h FROM t WHERE k >= 0"
    found = fused(db, f"SELECT printf('%s', x), h, typeof(half(x)) FROM ({inner})", 2)
    assert [row[1:] for row in found] == [(h, "null" if h is None else "real") for h in halves]
    sql = """SELECT k, half(sum(x) + k) AS h FROM t GROUP BY k HAVING half(max(x)) > 1
             ORDER BY h DESC"""
    assert fused(db, sql) == [(k, (5 * k - 3) / 2) for k in range(499, 1, -1)]
    # A bare column and round() are SQLite's to read, and the groups are still the device's.
    sql = "SELECT half(x), half(round(avg(x))) FROM t WHERE k = 3 AND x = 4 GROUP BY k"
    assert fused(db, sql) == [(2, 2)]


def test_a_function_of_text_is_fused(db):
    source = """long digest(__global const uchar *s, long s_count, int base) {
                  long total = 0;
                  for (long i = 0; i < s_count; i++)
                    total = (total * base + s[i]) % 1000003;
                  return total;
                }"""
    define(db, "function", "digest", source)

    def digest(value):
        if value is None:
            return None
        data = value if isinstance(value, bytes) else str(value).encode()
        return functools.reduce(lambda total, byte: (total * 31 + byte) % 1000003, data, 0)

    few = [None, "", "über", b"\0\xff", 12, 2.5]
    data = [(f"row {i}" if i % 100 else None, few[i % 6], i % 7) for i in range(70000)]
    fill(db, "t", "name TEXT, mixed, n INTEGER", data)
    sql = "SELECT digest(name, 31), digest(mixed, 31), digest(n, 31) FROM t"
    assert fused(db, sql) == [tuple(map(digest, row)) for row in data]


def test_a_failed_redefinition_keeps_the_old_one(db):
    define(db, "function", "f", "long f(long x) { return x + 1; }")
    with pytest.raises(sqlite3.Error, match=r"(?s)f[:(]3\b.*'oops'|f\(3\).*\"oops\""):
        define(db, "function", "f", "long f(long x) {\n  // a comment\n  return oops;\n}")
    assert rows(db, "SELECT f(1)") == [(2,)]
    define(db, "function", "f", "int g(__global const char *s, long s_count) { return s_count; }")
    assert rows(db, "SELECT f('abc'), f('')") == [(3, 0)]
    with pytest.raises(sqlite3.Error, match=r"f\(\) takes 1 arguments, not 2"):
        rows(db, "SELECT f(1, 2)")


def test_an_aggregate_fused_across_batches_and_in_plain_sql(db):
    define(db, "aggregate", "variance", VARIANCE)
    chance = random.Random(1)
    data = [(i % 3, chance.gauss(0, 1 + i % 3)) for i in range(3000)] + [(3, None)]
    fill(db, "t", "k INTEGER, x REAL", data)
    db.execute("SELECT sieve_config('batch_rows', 1000)")
    expected = [statistics.pvariance(x for k, x in data if k == key) for key in range(3)] + [None]
    sql = "SELECT variance(x) FROM t GROUP BY k"
    blocks = counter(db, "device_blocks")
    assert [v for (v,) in rows(db, sql)] == pytest.approx(expected)
    assert counter(db, "device_blocks") == blocks + 1
    db.execute("SELECT sieve_config('offload', 'never')")
    assert [v for (v,) in rows(db, sql)] == pytest.approx(expected)
    assert rows(db, "SELECT variance(1) WHERE 0") == [(None,)]
    many = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)"
    assert rows(db, f"{many} SELECT variance(i) FROM n")[0][0] == pytest.approx((9e10 - 1) / 12)


WEIGHTED = """
void init(long *s, __global const long *start) { *s = start[0]; }
void step(long *s, short x, __global const int *factor, double y) { *s += x * factor[0] + y; }
void merge(long *s, const long *o, __global const long *start) { *s += *o - start[0]; }
long final(const long *s, __global const uchar *ends, long ends_count) {
  return *s + ends[ends_count - 1];
}"""


def test_an_aggregate_with_globals_over_many_uneven_groups(db):
    define(db, "aggregate", "weighted", WEIGHTED)
    for name, query in {
        "start": "SELECT 1000",
        "factor": "SELECT 3",
        "ends": "SELECT 1, 7",
    }.items():
        define(db, "global", name, query)
    chance = random.Random(5)
    keys = [int(chance.paretovariate(0.2)) % 100003 * 10**9 for _ in range(20000)]
    data = [(k, chance.choice([None, *range(-9, 9)]), i % 50) for i, k in enumerate(keys)]
    fill(db, "t", "k INTEGER, x INTEGER, y REAL", data)
    db.execute("SELECT sieve_config('batch_rows', 7000)")
    sql = "SELECT k, {} FROM t GROUP BY k"
    found = fused(db, sql.format("weighted(x, y) FILTER (WHERE y > 0)"))
    assert rows(db, "SELECT 1 FROM sieve_profile WHERE detail LIKE '%gathered%'") == [(1,)]
    db.execute("SELECT sieve_config('offload', 'never')")
    assert found == rows(db, sql.format("1007 + total(x * 3 + y) FILTER (WHERE y > 0)"))
    assert len(found) > 2000
    assert rows(db, "SELECT weighted(2, 1), weighted(NULL, 1)") == [(1014, 1007)]


def test_an_aggregate_of_distinct_values(db):
    define(db, "aggregate", "variance", VARIANCE)
    data = [(i % 200, i % 7 if i % 5 else None) for i in range(0, 3000, 3)] + [(1, 1)] * 50
    fill(db, "t", "k INTEGER, x INTEGER", data)
    values = [{x for k, x in data if k == key and x is not None} for key in range(200)]
    found = fused(db, "SELECT variance(DISTINCT x) FROM t GROUP BY k")
    expected = [statistics.pvariance(each) if each else None for each in values]
    assert [v for (v,) in found] == pytest.approx(expected)


COMBINE = """int combine(int a, int b, __global const long *shift, long shift_count) {
               return a + b + shift[0] + 5 * shift_count;
             }"""


@pytest.mark.parametrize("combine", ["", COMBINE], ids=["plain", "combined"])
def test_map_reduce_resumes_when_its_output_is_full(db, combine):
    source = f"""
    void map(emitter *out, int n, __global const int *shift) {{
      for (int i = 0; i < n; i++)
        emit(out, i + shift[0], 1);
    }}
    {combine}
    long reduce(long key, __global const int *values, long values_count,
                __global const double *shift) {{
      long total = shift[0] + 5;
      for (long i = 0; i < values_count; i++)
        total += values[i];
      return total;
    }}"""
    define(db, "map_reduce", "spread", source)
    define(db, "global", "shift", "SELECT -5")
    counts = [9000, 0, 3, None, 5000]
    query = "VALUES " + ", ".join(f"({'NULL' if n is None else n})" for n in counts)
    launches = counter(db, "kernel_launches")
    found = rows(db, "SELECT key, value FROM sieve_map_reduce('spread', ?)", query)
    assert found == [(i - 5, sum(i < (n or 0) for n in counts)) for i in range(9000)]
    assert counter(db, "kernel_launches") - launches > 3
    assert rows(db, "SELECT * FROM sieve_map_reduce('spread', 'SELECT 0')") == []


STAGES = """
__kernel void scale(__global const float *x, double factor, __global double *scaled, long rows) {
  if (get_global_id(0) < rows)
    scaled[get_global_id(0)] = x[get_global_id(0)] * factor;
}
__kernel void total(__global const double *scaled, long scaled_count, __global const long *base,
                    __global double *sums, __global int *sizes) {
  for (long i = get_global_id(0); i < scaled_count; i += get_global_size(0))
    sums[get_global_id(0)] += scaled[i];
  sizes[get_global_id(0)] = base[0] + get_local_size(0);
}"""


def test_whole_kernels_in_stages(db):
    define(db, "kernels", "sums", STAGES)
    define(db, "global", "base", "SELECT 100")
    query = "WITH n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n WHERE x < 100) SELECT x FROM n"
    options = """{"arguments": {"factor": 0.5, "sums_count": 2, "sizes_count": 2},
                  "stages": [{"kernel": "scale"},
                             {"kernel": "total", "groups": 1, "group_size": 2}]}"""
    sql = "SELECT c0, c1, c2 FROM sieve_kernels('sums', ?, ?)"
    assert rows(db, sql, query, options) == [(1250.0, 102, None), (1275.0, 102, None)]
    assert rows(db, f"SELECT detail {KERNEL_STEPS}") == [("scale",), ("total",)]
    assert "no plain scan" in rows(db, SQLITE_STEPS)[0][0]
    for bad_query, bad_options, message in [
        (query, None, "give the double factor in the option arguments"),
        ("SELECT 1 AS y", options, "x is not a column of the query"),
        (query, '{"stages": [{"kernel": "nope"}]}', "no __kernel nope"),
        (query, options.replace('size": 2', 'size": 99999'), "group_size of 99999"),
        ("DELETE FROM sqlite_schema", options, "read-only SELECT|may not be modified"),
    ]:
        with pytest.raises(sqlite3.Error, match=message):
            rows(db, sql, bad_query, bad_options)


def uploading_little(db, sql, *parameters, most=20000):
    before = counter(db, "bytes_uploaded")
    found = rows(db, sql, *parameters)
    assert counter(db, "bytes_uploaded") - before < most
    assert rows(db, SQLITE_STEPS) == []
    return found


def test_whole_kernels_read_pinned_columns(db):
    source = """__kernel void echo(__global float *x, __global double *y, __global short *n,
                                   __global uchar *b, __global long *zero) {}"""
    define(db, "kernels", "echo", source)
    data = [(i / 8 if i % 9 else None, i * 3, i if i != 40000 else None) for i in range(50000)]
    fill(db, "t", "x REAL, y INTEGER, n INTEGER", data)
    db.execute("SELECT sieve_config('batch_rows', 8000), sieve_pin('t')")
    sql = "SELECT c0, c1, c2, c3, c4 FROM sieve_kernels('echo', ?)"
    query = "SELECT n + 1 AS b, x, y / 2.0 AS y, n FROM t WHERE y {} ; -- the end"
    expected = [
        (x, y / 2, (n + 2**15) % 2**16 - 2**15, (n + 1) % 256, 0) for x, y, n in data[:40000]
    ]
    assert uploading_little(db, sql, query.format("< 120000")) == expected
    assert uploading_little(db, sql, query.format("< 0")) == []
    with pytest.raises(sqlite3.Error, match="row 40001 has NULL in n"):
        rows(db, sql, query.format("< 140000"))
    ordered = "SELECT x, y / 2.0 AS y, n, n + 1 AS b FROM t WHERE y < 30 ORDER BY y DESC"
    assert rows(db, sql, ordered) == expected[9::-1]


def test_map_reduce_reads_pinned_columns(db):
    source = """
    void map(emitter *out, __global const uchar *s, long s_count, int n) {
      emit(out, s, 2, s_count * n);
    }
    long combine(long a, long b) { return a + b; }
    long reduce(__global const uchar *key, long key_count, __global const long *values, long n) {
      long total = 0;
      while (n > 0)
        total += values[--n];
      return total;
    }"""
    define(db, "map_reduce", "lengths", source)
    data = [(f"{i % 13:02} {i}" if i % 50 else None, i % 5 or None) for i in range(70000)]
    data[40001] = ("xx" * 300000, 2)  # more than a window has room for
    fill(db, "t", "s TEXT, n INTEGER", data)
    expected = collections.Counter()
    for s, n in data:
        if s and n:
            expected[s[:2]] += len(s) * n
    limit = rows(db, "SELECT sieve_config('device_memory')")[0][0]
    db.execute("SELECT sieve_config('device_memory', 8000000), sieve_pin('t')")
    try:
        # The pairs go up for reduce(), and a GPU's many work-items combine fewer. The text is 1 MB.
        sql = "SELECT * FROM sieve_map_reduce('lengths', 'SELECT * FROM t')"
        found = uploading_little(db, sql, most=200000)
    finally:
        db.execute("SELECT sieve_config('device_memory', ?)", (limit,))
    assert found == sorted(expected.items())


@pytest.mark.parametrize(
    ("kind", "name", "source", "message"),
    [
        ("function", "abs", "int f(int x) { return x; }", "already a SQL function abs"),
        ("function", 'a"b', "int f(int x) { return x; }", "must be a letter"),
        ("function", "f", "void f(int x) {}", "a function that returns a number"),
        ("function", "f", "int f(int *x) { return 1; }", "parameter x of f"),
        ("aggregate", "f", "void init(int *s) {}", "must define void merge"),
        ("map_reduce", "f", "void map(emitter *out) {}", "must define reduce"),
        ("kernels", "f", "", "must define a __kernel"),
        ("global", "g", "SELECT 1, 'x'", "row 1, column 2 of the query is not a number"),
    ],
)
def test_bad_definitions(db, kind, name, source, message):
    with pytest.raises(sqlite3.Error, match=message):
        define(db, kind, name, source)


def run_shell(shell, library, entry, *commands, **variables):
    command = [shell, ":memory:", f".load {library} {entry}", *commands]
    done = subprocess.run(
        command, capture_output=True, text=True, check=False, env=os.environ | variables
    )
    return done.stdout + done.stderr


DEFINE = "sieve_define_function('f', 'int f(int x) { return x; }')"


def test_the_plain_entry_point_compiles_no_source(connect, library):
    db = connect()
    before = counter(db, "compilations"), counter(db, "kernel_shapes")
    assert rows(db, "SELECT name FROM pragma_function_list WHERE name LIKE 'sieve_define%'") == []
    db.executescript(
        f"""CREATE VIEW v AS SELECT {DEFINE}; CREATE TABLE t(x);
            CREATE TRIGGER spy AFTER INSERT ON t BEGIN SELECT {DEFINE}; END"""
    )
    for sql in [
        f"SELECT load_extension('{library}', '{ENTRY}')",
        "SELECT sieve_config('kernels', 1)",
        f"SELECT {DEFINE}",
        "SELECT * FROM v",
        "INSERT INTO t VALUES (1)",
        "SELECT * FROM sieve_query('SELECT * FROM v')",
        "SELECT * FROM sieve_map_reduce('f', 'SELECT 1')",
        "SELECT * FROM sieve_kernels('f', 'SELECT 1')",
    ]:
        with pytest.raises(sqlite3.Error, match=r"no such|no setting|cannot be switched on"):
            db.execute(sql).fetchall()
    assert (counter(db, "compilations"), counter(db, "kernel_shapes")) == before


def test_a_stored_view_or_trigger_cannot_define(db):
    db.executescript(
        f"""CREATE VIEW v AS SELECT {DEFINE}; CREATE TABLE t(x);
            CREATE VIEW w AS SELECT * FROM sieve_kernels('f', 'SELECT 1');
            CREATE TRIGGER spy AFTER INSERT ON t BEGIN SELECT {DEFINE}; END"""
    )
    for sql in ["SELECT * FROM v", "SELECT * FROM w", "INSERT INTO t VALUES (1)"]:
        with pytest.raises(sqlite3.Error, match="unsafe use"):
            db.execute(sql)


def test_no_device_is_a_clear_error(shell, library):
    said = run_shell(
        shell, library, ENTRY, "SELECT sieve_config('device', 'none')", f"SELECT {DEFINE}"
    )
    assert "f needs an OpenCL device" in said


def test_work_that_does_not_fit_the_gpu_moves_to_a_cpu(db):
    define(db, "kernels", "one", "__kernel void one(__global int *y) { y[get_global_id(0)] = 1; }")
    sql = "SELECT sum(c0) FROM sieve_kernels('one', 'SELECT 1', ?)"
    options = '{"arguments": {"y_count": 100000}}'
    assert rows(db, sql, options) == [(64,)]
    devices = {kind for (kind,) in rows(db, "SELECT kind FROM sieve_devices")}
    if rows(db, f"SELECT place {KERNEL_STEPS}") != [("gpu",)] or not devices >= {"gpu", "cpu"}:
        pytest.skip("it needs a GPU and a CPU device")
    limit = rows(db, "SELECT sieve_config('device_memory')")[0][0]
    db.execute("SELECT sieve_config('device_memory', 1000)")
    try:
        assert rows(db, sql, options) == [(64,)]
    finally:
        db.execute("SELECT sieve_config('device_memory', ?)", (limit,))
    [(place, detail)] = rows(db, f"SELECT place, detail {KERNEL_STEPS}")
    assert place == "cpu"
    assert "moved to a CPU device" in detail


def test_a_fused_query_moves_from_a_gpu_without_doubles(db, shell, library):
    if not rows(db, "SELECT 1 FROM sieve_devices WHERE kind = 'cpu'"):
        pytest.skip("it needs a CPU device")
    said = run_shell(
        shell,
        library,
        ENTRY,
        f"SELECT sieve_define_aggregate('variance', '{VARIANCE}')",
        "CREATE VIRTUAL TABLE t USING sieve(x INTEGER)",
        "INSERT INTO t SELECT value FROM generate_series(1, 20001)",
        "SELECT round(c0) FROM sieve_query('SELECT variance(x) FROM t')",
        "SELECT operation, place, detail FROM sieve_profile",
        SIEVE_HIDE="fp64",
        SIEVE_GPU_SHAPE="1",
    )
    assert f"{round((20001**2 - 1) / 12)}.0" in said
    assert re.search(r"move\|cpu\|moved to a CPU device, since .* no double precision", said)
    assert "fewer states of variance()" in said
    assert "|sqlite|" not in said


def test_pinned_columns_are_not_evicted(db):
    fill(db, "t", "a INTEGER, b INTEGER", [(i * 1009, -i * 1013) for i in range(5000)])
    limit = rows(db, "SELECT sieve_config('device_memory')")[0][0]
    pinned = rows(db, "SELECT sieve_pin('t', 'A')")[0][0]
    assert pinned >= 5000 * 4
    try:
        db.execute("SELECT sieve_config('device_memory', 1)")
        assert counter(db, "device_bytes") >= pinned
        assert rows(db, "SELECT sieve_unpin('t', 'b'), sieve_unpin('T')") == [(0, pinned)]
        assert counter(db, "device_bytes") < pinned
        with pytest.raises(sqlite3.Error, match="does not fit the device"):
            rows(db, "SELECT sieve_pin('t')")
    finally:
        db.execute("SELECT sieve_config('device_memory', ?)", (limit,))
    with pytest.raises(sqlite3.Error, match="no column c of t"):
        rows(db, "SELECT sieve_pin('t', 'c')")


def test_great_circle(db, shared_data):
    for table, name in (("flights", "flights.parquet"), ("airports", "airports.csv")):
        db.execute("SELECT sieve_import(?, ?)", (table, str(shared_data / "nycflights13" / name)))
    run_example(db, "great_circle")
    routes = rows(db, "SELECT origin, dest, reported, computed FROM routes")
    db.execute("SELECT sieve_config('offload', 'never')")
    places = {}
    for code, *degrees in rows(db, "SELECT faa, lat, lon FROM airports"):
        lat, lon = np.radians(degrees)
        places[code] = np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    assert len(routes) > 200
    for origin, dest, reported, computed in routes:
        assert computed == pytest.approx(3958.8 * math.acos(places[origin] @ places[dest]))
        assert computed == pytest.approx(reported, rel=0.03)


def test_black_scholes(db):
    data = np.random.default_rng(1).uniform([50, 50, 0.1, 0.1], [150, 150, 3, 0.6], (2000, 4))
    fill(db, "options", "spot REAL, strike REAL, years REAL, volatility REAL", data.tolist())
    run_example(db, "black_scholes")
    normal, total = statistics.NormalDist().cdf, 0
    for spot, strike, years, volatility in data:
        spread = volatility * years**0.5
        d1 = (math.log(spot / strike) + (0.05 + volatility**2 / 2) * years) / spread
        total += spot * normal(d1) - strike * math.exp(-0.05 * years) * normal(d1 - spread)
    assert rows(db, "SELECT value FROM book(0.05)")[0][0] == pytest.approx(total, rel=1e-6)


def test_k_means_and_what_each_iteration_costs(db):
    points = np.random.default_rng(2).normal(size=(5000, 2)).round(4)
    fill(db, "points", "x REAL, y REAL", points.tolist())
    run_example(db, "k_means")
    centroids = points[:8]
    for _ in range(11):
        nearest = ((points[:, None] - centroids) ** 2).sum(axis=2).argmin(axis=1)
        centroids = np.array([points[nearest == k].mean(axis=0) for k in range(8)])
    assert np.allclose(rows(db, "SELECT x, y FROM clusters"), centroids)
    before = {
        name: counter(db, name) for name in ("compilations", "kernel_shapes", "bytes_uploaded")
    }
    for _ in range(3):
        assert define(db, "global", "centroids", "SELECT x, y FROM clusters") == 16
    assert counter(db, "kernel_shapes") == before["kernel_shapes"]
    assert counter(db, "compilations") == before["compilations"]
    assert 3 * 16 * 8 <= counter(db, "bytes_uploaded") - before["bytes_uploaded"] <= 3 * 512


def test_logistic_regression(db):
    chance = np.random.default_rng(3)
    features = np.column_stack([np.ones(2000), chance.normal(size=(2000, 2))])
    labels = features @ [0.5, 2, -1] + chance.logistic(size=2000) > 0
    samples = [
        (x, y, int(label)) for (_, x, y), label in zip(features.tolist(), labels, strict=True)
    ]
    fill(db, "samples", "x REAL, y REAL, label INTEGER", samples)
    run_example(db, "logistic_regression")
    weights = np.zeros(3)
    for _ in range(50):
        weights -= (1 / (1 + np.exp(-features @ weights)) - labels) @ features / 2000
    assert np.allclose(rows(db, "SELECT * FROM model")[0], weights)


def test_inverted_count(db):
    chance = random.Random(4)
    words = ["a", "ab", "über", *(f"word{i}" for i in range(3000))]
    bodies = ["  ".join(chance.choices(words[: 1 + i], k=i % 30)) for i in range(3000)]
    fill(db, "documents", "body TEXT", [(body,) for body in [*bodies, None]])
    run_example(db, "inverted_count")
    expected = collections.Counter(word for body in bodies for word in set(body.split()))
    assert rows(db, "SELECT * FROM word_counts") == sorted(expected.items())


def test_exp_log_sin_and_cos_are_within_a_few_units_of_the_last_place(db):
    source = """double f(int which, double x) {
      return which == 0 ? exp(x) : which == 1 ? log(x) : which == 2 ? sin(x) : which == 3 ? cos(x)
                        : exp((float)x) + log((double2)(x)).y; }"""
    define(db, "function", "f", source)
    rng = random.Random(1)
    xs = [0.0, 1.0, math.inf, 5e-324, 2.2e-308, 1.8e308, 709.78, 709.79, 745.1, 745.2, 2.0**20]
    xs += [
        math.nextafter(1, 0),
        math.nextafter(1, 2),
        *(k * math.pi / 2 for k in range(1, 600_000, 997)),
    ]
    xs += [rng.uniform(0, top) for top in (2, 40, 750, 2e6) for _ in range(1500)]
    xs += [10 ** rng.uniform(-323, 308) for _ in range(1500)]
    xs += [-x for x in xs]
    fill(db, "t", "x REAL", [(x,) for x in xs])
    for which, reference in enumerate([np.exp, np.log, np.sin, np.cos]):
        found = rows(db, "SELECT max(f(?, x)) FROM t GROUP BY rowid", which)
        actual = np.array([math.nan if y is None else y for (y,) in found])
        with np.errstate(all="ignore"):
            expected = reference(np.array(xs, np.longdouble)).astype(float)
        assert (np.isnan(actual) == np.isnan(expected)).all()
        np.testing.assert_array_max_ulp(np.nan_to_num(actual), np.nan_to_num(expected), 2)
    assert rows(db, "SELECT f(4, 1)") == [(pytest.approx(math.e),)]


def test_an_aggregate_of_many_rows_steps_each_once(db):
    """A CPU holds rows back, to step them side by side."""
    source = """typedef struct { long count, total, least; } state;
        void init(state *s) { s->count = s->total = 0; s->least = 99; }
        void step(state *s, long v, bool odd) {
          s->count++; s->total += odd ? v : -2 * v; s->least = min(s->least, v); }
        void merge(state *s, const state *o) {
          s->count += o->count; s->total += o->total; s->least = min(s->least, o->least); }
        long final(const state *s) { return s->total * 1000 + s->count + s->least; }"""
    define(db, "aggregate", "mixed", source)
    values = [None if i % 11 == 0 else i + 7 for i in range(150_001)]
    fill(db, "t", "v INTEGER", [(v,) for v in values])
    db.execute("SELECT sieve_config('batch_rows', 40000)")
    kept = [v for v in values if v]
    expected = sum(v if v % 2 else -2 * v for v in kept) * 1000 + len(kept) + min(kept)
    for offload in "always", "auto":
        db.execute("SELECT sieve_config('offload', ?)", [offload])
        assert rows(db, "SELECT mixed(v, v % 2) FROM t") == [(expected,)]
        assert rows(db, SQLITE_STEPS) == []
