"""The built-in device: choosing it, leaving it, and its answers on many threads."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SETUP = """
CREATE TABLE plain(id INTEGER, k INTEGER, wide INTEGER, x REAL, name TEXT);
WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)
INSERT INTO plain SELECT i, nullif(i % 11, 3), i * 7919 % 100003 * 1000003, i % 1000 / 8.0, 'n' || i
FROM n;
CREATE VIRTUAL TABLE t USING sieve(id INTEGER, k INTEGER, wide INTEGER, x REAL, name TEXT);
INSERT INTO t SELECT * FROM plain;
CREATE TABLE few(k INTEGER, n INTEGER);
INSERT INTO few VALUES (1, 1), (1, 2), (2, 5), (2, 6), (2, 7), (9, 0);
"""
# Where there is a GPU, that would be chosen.
ON_THE_CPU = {"OCL_ICD_VENDORS": "pocl.icd"}
PRELUDE = f"""
import os, time, sqlite_sieve
db = sqlite_sieve.connect(":memory:")
db.executescript({SETUP!r})
SQL = "SELECT k, sum(id), max(wide) FROM {{}} WHERE x > ? GROUP BY k"
expected = db.execute(SQL.format("plain"), [3]).fetchall()
def counter(name):
    return db.execute("SELECT value FROM sieve_stats WHERE name = ?", [name]).fetchone()[0]
def way():
    before = counter("device_blocks")
    assert db.execute(SQL.format("t"), [3]).fetchall() == expected
    steps = db.execute("SELECT detail FROM sieve_profile WHERE operation = 'group'").fetchall()
    if counter("device_blocks") == before:
        return "sqlite"
    (detail,) = steps[0]
    return "both" if "after" in detail else "interpreted" if "interpreted" in detail else "compiled"
def repeat_until(wanted):
    end = time.monotonic() + 120
    while not wanted() and time.monotonic() < end:
        way()
def way_after_a_while(wanted):
    end = time.monotonic() + 120
    while (last := way()) != wanted and time.monotonic() < end:
        pass
    return last
def configure(name, value):
    db.execute("SELECT sieve_config(?, ?)", [name, value]).fetchall()
"""


def in_new_process(script, launcher=(), **variables):
    """What it prints, as words."""
    variables = {"SIEVE_DEVICE": "auto", "PYTHONPATH": ROOT / "tools/python/src", **variables}
    command = [*launcher, sys.executable, "-c", PRELUDE + script]
    return subprocess.check_output(
        command, env=os.environ | variables, text=True, timeout=300
    ).split()


waits_for_compiler = pytest.mark.skipif(
    "SIEVE_SANITIZED" in os.environ, reason="it mostly waits, and other tests run the same code"
)


def test_a_first_query_is_interpreted_and_starts_no_driver():
    script = """
print(way(), counter("kernel_launches") > 0, "libOpenCL" in open("/proc/self/maps").read())"""
    assert in_new_process(script) == ["interpreted", "True", "False"]


def test_a_repeated_query_moves_to_a_kernel_and_keeps_its_columns():
    script = """
print(way())
print(way_after_a_while("compiled"), counter("compilations"), counter("device_bytes"))"""
    assert in_new_process(script, **ON_THE_CPU) == ["interpreted", "compiled", "1", "0"]


@waits_for_compiler
def test_exit_does_not_wait_for_a_kernel_that_no_query_waits_for(tmp_path):
    """The linker never ends, but for the trial that shows it to work."""
    linker = tmp_path / "ld"
    linker.write_text(f"""#!/bin/sh
[ "$1" = --version ] && exit
touch {tmp_path}/linking
while kill -0 $PPID; do sleep 0.1; done""")
    linker.chmod(0o755)
    script = f"""
repeat_until(lambda: os.path.exists("{tmp_path}/linking"))
print(os.path.exists("{tmp_path}/linking"), way())"""
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "POCL_CACHE_DIR": tmp_path}
    assert in_new_process(script, **ON_THE_CPU, **variables) == ["True", "interpreted"]


def test_a_gpu_takes_over_and_interprets_until_its_kernels_are_built():
    script = """
place = lambda: db.execute("SELECT place FROM sieve_profile WHERE operation = 'scan'").fetchone()[0]
print(way(), place())
db.execute("SELECT sieve_pin('t')").fetchall()
uploaded = counter("device_bytes")
# PoCL finishes building the interpreter at its first launch, which can outlast a query's deadline.
configure("offload", "always"), configure("compile", "never")
way()
configure("offload", "auto"), configure("compile", "auto")
SQL = "SELECT k, sum(wide), count(*) FROM {} WHERE x > ? AND id > 9 GROUP BY k"
expected = db.execute(SQL.format("plain"), [3]).fetchall()
before = counter("kernel_shapes")
print(way(), place(), counter("kernel_shapes") - before, uploaded > 0)
print(way_after_a_while("compiled"), place())
SQL = "SELECT k, sum(id) FROM (SELECT k, id FROM {0} UNION ALL SELECT k, wide FROM {0})"
SQL += " WHERE id > ? GROUP BY k"
expected = db.execute(SQL.format("plain"), [3]).fetchall()
repeat_until(lambda: way() != "sqlite" and place() == "gpu")
print(place())"""
    printed = "interpreted cpu interpreted gpu 0 True compiled gpu gpu"
    assert in_new_process(script, SIEVE_GPU_SHAPE="1") == printed.split()


@waits_for_compiler
def test_a_process_that_has_worked_long_opens_the_gpu_by_itself():
    script = """
repeat_until(lambda: counter("device_bytes") > 0)
print(counter("device_bytes") > 0, way() != "sqlite")"""
    assert in_new_process(script, SIEVE_GPU_SHAPE="1") == ["True", "True"]


@pytest.mark.parametrize("gpu_shape", ["0", "1"])
def test_a_scan_changes_its_way_midway(gpu_shape):
    script = """
configure("offload", "always")
configure("compile", "midway")
print(way())"""
    assert in_new_process(script, SIEVE_GPU_SHAPE=gpu_shape) == ["both"]


@waits_for_compiler
@pytest.mark.parametrize(("gpu_shape", "moved"), [("0", "after the first rows"), ("1", "gpu")])
def test_a_long_scan_moves_while_it_runs(gpu_shape, moved):
    """Whichever way it runs, its time grows with the number of pairs, until it is long enough."""
    script = f"""
def moves(rows):
    sql = f"SELECT sum((a.id + b.id) % 7 >= 0) AS n{{rows}} FROM t a, t b WHERE b.id <= {{rows}}"
    assert db.execute(sql).fetchall() == [(300000 * rows,)]
    steps = db.execute("SELECT place || detail FROM sieve_profile WHERE operation = 'group'")
    return "{moved}" in steps.fetchone()[0]
print(any(moves(8000 << doublings) for doublings in range(5)))"""
    assert in_new_process(script, **ON_THE_CPU, SIEVE_GPU_SHAPE=gpu_shape) == ["True"]


def test_settings_choose_the_way():
    script = """
configure("offload", "always")
print(way())
configure("compile", "never")
print(way())
configure("compile", "always")
configure("device", "builtin")
print(way(), *db.execute("SELECT name, kind FROM sieve_devices WHERE chosen").fetchone())
configure("offload", "auto")
configure("device", "none")
print(way(), counter("builtin_bytes"))"""
    printed = "compiled interpreted interpreted builtin builtin sqlite 0"
    assert in_new_process(script) == printed.split()


def test_without_a_driver_it_is_the_chosen_device(tmp_path):
    script = """
print(*db.execute("SELECT name FROM sieve_devices WHERE chosen").fetchone(), way())
print(db.execute("SELECT sieve_pin('t', 'x')").fetchone()[0] > 0)"""
    (tmp_path / "libOpenCL.so.1").touch()
    folders = f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    assert in_new_process(script, LD_LIBRARY_PATH=folders) == ["builtin", "interpreted", "True"]


def test_it_keeps_within_a_containers_quota():
    limits = """mount -t tmpfs limits /sys/fs/cgroup && cd /sys/fs/cgroup &&
        echo 50000 100000 > cpu.max && echo 900000000 > memory.max && exec "$@" """
    launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c", limits, "sh"]
    if subprocess.run([*launcher, "true"], check=False).returncode != 0:
        pytest.skip("this process may not make a mount namespace")
    script = """
print(way(), len(os.listdir("/proc/self/task")))
print(*db.execute("SELECT * FROM sieve_devices WHERE name = 'builtin'").fetchone()[5:7])"""
    assert in_new_process(script, launcher) == ["interpreted", "1", "1", "900000000"]


def test_a_forked_child_interprets():
    script = """
configure("offload", "always")
print(way(), flush=True)
if os.fork() == 0:
    print(way(), way(), flush=True)
    os._exit(0)
print(os.wait()[1], way())"""
    assert in_new_process(script) == ["compiled", "interpreted", "interpreted", "0", "compiled"]


@pytest.fixture
def interpreting(db):
    db.executescript(f"{SETUP} SELECT sieve_config('compile', 'never')")
    yield db
    db.execute("SELECT sieve_config('threads', 0), sieve_config('device_memory', 0)").fetchall()


QUERIES = [
    "SELECT count(*), sum(x), min(wide), max(id) FROM {} WHERE id BETWEEN 7 AND 299000 AND k < 9",
    "SELECT k, count(*), avg(x), max(wide) FROM {} GROUP BY k",
    "SELECT wide, count(*), min(id) FROM {} GROUP BY wide",
    "SELECT id % 70000, k, sum(id), max(x) FROM {} GROUP BY 1, 2",
    "SELECT id, x, wide FROM {} WHERE x < 100",
    "SELECT a.id, n FROM {} a LEFT JOIN few ON few.k = a.k AND n > a.id % 8 ORDER BY 1, 2",
    "SELECT count(*) FROM {} a WHERE EXISTS (SELECT 1 FROM few WHERE k = a.k AND n > a.id % 8)",
    "SELECT b.k, sum(a.id) FROM {0} a JOIN {0} b ON a.wide = b.wide GROUP BY 1",
    "SELECT id FROM {} WHERE name LIKE '%777%' ORDER BY x DESC, id LIMIT 9",
]


@pytest.mark.parametrize("offload", ["always", "auto"])
@pytest.mark.parametrize(("threads", "memory"), [(1, 0), (0, 0), (0, 40_000_000)])
def test_answers_are_sqlites(interpreting, offload, threads, memory):
    db = interpreting
    for setting in ("offload", offload), ("threads", threads), ("device_memory", memory):
        db.execute("SELECT sieve_config(?, ?)", setting).fetchall()
    for sql in QUERIES:
        (rewritten,) = db.execute("SELECT sieve_rewrite(?)", [sql.format("t")]).fetchone()
        assert db.execute(rewritten).fetchall() == db.execute(sql.format("plain")).fetchall(), sql


def test_a_long_join_can_be_interrupted(interpreting):
    db = interpreting
    db.execute("SELECT sieve_config('offload', 'always')").fetchall()
    sql = "SELECT sum(a.id % 7 * b.id) FROM t a JOIN t b ON a.k = b.k JOIN t c ON c.k = b.k"
    (rewritten,) = db.execute("SELECT sieve_rewrite(?)", [sql]).fetchone()
    timer = threading.Timer(0.5, db.interrupt)
    timer.start()
    with pytest.raises(db.OperationalError, match="interrupted"):
        db.execute(rewritten).fetchall()
    timer.join()
    assert db.execute("SELECT c0 FROM sieve_query('SELECT max(id) FROM t')").fetchall() == [
        (300000,)
    ]


@pytest.mark.parametrize("hidden", ["", "fp64,atomics64"])
def test_the_regression_scripts_pass_on_a_gpus_interpreter(hidden):
    command = [sys.executable, ROOT / "tools/regress", "--compile", "never"]
    command += ["arithmetic", "strategies", "sums"] if hidden else []
    shape = {"SIEVE_GPU_SHAPE": "1", "SIEVE_HIDE": hidden}
    subprocess.run(command, env=os.environ | shape, check=True)
