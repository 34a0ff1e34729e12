"""sieve-run gives unchanged programs Sieve's tables and compiled queries."""

import os
import shutil
import subprocess
import sys

import pytest

SETUP = "CREATE VIRTUAL TABLE t USING sieve(x INTEGER); INSERT INTO t VALUES (1), (2), (4);"
ALWAYS = "SELECT sieve_config('offload', 'always');"
BLOCKS = "SELECT value FROM sieve_stats WHERE name = 'device_blocks'"

PROGRAM = """
#include <sqlite3.h>
#include <stdio.h>
static int print(void *unused, int count, char **values, char **names) {
  return printf("%s=%s\\n", names[0], values[0]) < 0;
}
int main(int count, char **arguments) {
  sqlite3 *db;
  sqlite3_stmt *wide;
  if (sqlite3_open(":memory:", &db) || sqlite3_exec(db, arguments[1], 0, 0, 0) ||
      sqlite3_prepare16_v2(db, u"SELECT sum(x) FROM t", -1, &wide, 0) ||
      sqlite3_step(wide) != SQLITE_ROW)
    return 1;
  printf("%d\\n", sqlite3_column_int(wide, 0));
  return sqlite3_finalize(wide) || sqlite3_exec(db, arguments[2], print, 0, 0) || sqlite3_close(db);
}
"""


@pytest.fixture
def sieve_run(library, tmp_path):
    def run(*command, script=None):
        return subprocess.run(
            [library.parent / "sieve-run", *command],
            input=script,
            capture_output=True,
            text=True,
            cwd=tmp_path,
            timeout=120,
            check=False,
        )

    return run


DESERIALIZING = """
import sqlite3, sys
db, kept = sqlite3.connect(":memory:", isolation_level=None), []
db.execute(sys.argv[2])
for number in range(4):
    maker = sqlite3.connect(":memory:")
    maker.executescript(f"{sys.argv[1]} INSERT INTO t VALUES (8); PRAGMA schema_version = {number}")
    db.deserialize(maker.serialize())
    kept.append(maker)
    db.execute("INSERT INTO t VALUES (?)", [number])
    print(db.execute("SELECT sum(x) FROM t").fetchall()[0][0])
"""


def test_cached_statements_read_each_deserialized_image(sieve_run):
    done = sieve_run(sys.executable, "-c", DESERIALIZING, SETUP, ALWAYS)
    assert (done.returncode, done.stdout.split()) == (0, ["15", "16", "17", "18"]), done.stderr


def compile_program(folder, *options):
    (folder / "program.c").write_text(PROGRAM)
    command = ["cc", "program.c", "-o", "program", *options]
    environment = {**os.environ, "LD_PRELOAD": ""}
    return subprocess.run(command, cwd=folder, env=environment, check=False).returncode == 0


@pytest.mark.parametrize("loads", [False, True])
def test_shell(sieve_run, shell, library, loads):
    load = f".load {library}" if loads else ""
    script = f"{SETUP}\n{load}\n{ALWAYS}\n.headers on\nSELECT sum(x) FROM t;\n{BLOCKS};"
    done = sieve_run(shell, "data.db", script=script)
    assert (done.stdout.split(), done.stderr) == (["always", "sum(x)", "7", "value", "1"], "")


def test_errors_are_sqlites(sieve_run, shell):
    done = sieve_run(shell, "data.db", f"{SETUP} SELECT sum(y) FROM t")
    assert done.returncode != 0
    assert "no such column: y" in done.stderr


def test_sqlites_own_statements_are_left_alone(sieve_run, shell):
    script = f"{SETUP} {ALWAYS} VACUUM; ANALYZE; SELECT sieve_check('t'); {BLOCKS};"
    done = sieve_run(shell, "data.db", script=script)
    assert (done.stdout.split(), done.stderr) == (["always", "ok", "0"], "")


def test_python_loads_sqlite_privately(sieve_run):
    script = f"""
import sqlite3
db = sqlite3.connect(":memory:")
db.executescript({SETUP + ALWAYS!r})
print(*db.execute("SELECT sum(x) FROM t").fetchone(), *db.execute({BLOCKS!r}).fetchone())
"""
    done = sieve_run(sys.executable, "-c", script)
    assert (done.stdout, done.stderr) == ("7 1\n", "")


def test_exec_and_utf16(sieve_run, tmp_path):
    assert compile_program(tmp_path, "-lsqlite3")
    done = sieve_run("./program", SETUP + ALWAYS, f"SELECT sum(x) FROM t; {BLOCKS}")
    assert (done.returncode, done.stdout.split()) == (0, ["7", "sum(x)=7", "value=2"])


def test_static_sqlite_is_reported(sieve_run, tmp_path):
    if not compile_program(tmp_path, "-l:libsqlite3.a", "-lm"):
        pytest.skip("there is no static SQLite library")
    done = sieve_run("./program", "CREATE TABLE t AS SELECT 3 AS x", "")
    assert (done.returncode, done.stdout) == (0, "3\n")
    assert "./program has SQLite linked statically" in done.stderr


def test_programs_without_sqlite(sieve_run):
    done = sieve_run(shutil.which("sh"), "-c", 'echo "$1"; exit 3', "sh", "a  b")
    assert (done.returncode, done.stdout, done.stderr) == (3, "a  b\n", "")


def test_usage(sieve_run):
    assert sieve_run().returncode == 2
    assert "usage:" in sieve_run("--help").stdout
    missing = sieve_run("no-such-program")
    assert (missing.returncode, missing.stderr) == (
        127,
        "sieve-run: no-such-program: no such program\n",
    )
