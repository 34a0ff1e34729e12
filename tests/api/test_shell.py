"""The command sieve, with scripts and at a terminal."""

import os
import pty
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from installed import ROOT
from manual import code_blocks

COMMAND = [sys.executable, "-c", "from sqlite_sieve.shell import main; main()"]


@pytest.fixture(autouse=True)
def _surroundings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tools/python/src"))
    monkeypatch.setenv("SIEVE_HISTORY", "history")
    monkeypatch.setenv("PROMPT_TOOLKIT_NO_CPR", "1")
    monkeypatch.setenv("TERM", "xterm")


def sieve(*arguments, script=""):
    done = subprocess.run([*COMMAND, *arguments], input=script, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


def test_the_manuals_example():
    (_, commands), (_, printed) = code_blocks("reference/shell.md")
    define = 'python=$1 flag=$2 code=$3; sieve() { "$python" "$flag" "$code" "$@"; }\n'
    assert (
        subprocess.check_output(["sh", "-ec", define + commands, "sh", *COMMAND]).decode()
        == printed
    )


def test_every_kind_of_value_is_aligned():
    sql = """SELECT '東京' AS a, 1.5 AS b, x'00ff' AS c
             UNION ALL SELECT 'x' || char(10, 27), 1000, NULL
             UNION ALL SELECT CAST(x'ff' AS TEXT), NULL, ''"""
    lines = ["a        b     c", "-------  ----  -------", "東京      1.5  x'00ff'"]
    lines += [r"x\n\x1b  1000  NULL", r"\xff     NULL", ""]
    assert sieve("-c", sql) == (0, "\n".join(lines), "")


def test_a_long_result_is_whole():
    sql = "WITH n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT 2500) SELECT i FROM n"
    *rows, timing = sieve("--timer", "-c", sql)[1].splitlines()[2:]
    assert list(map(int, rows)) == list(range(1, 2501))
    assert timing.startswith("2,500 rows in ") and timing.endswith(" ms")


def test_a_script_stops_at_its_first_error():
    script = """CREATE TABLE t(x); INSERT INTO t VALUES (';
        .quit'); -- a comment;
        CREATE TRIGGER g AFTER DELETE ON t BEGIN SELECT 1; SELECT 2; END;
        /* another */
        .tables
        SELECT y FROM t; DELETE FROM t;"""
    assert sieve("new.db", script=script) == (1, "t\n", "Error: no such column: y\n")
    with closing(sqlite3.connect("new.db")) as db:
        assert db.execute("SELECT x FROM t").fetchall() == [(";\n        .quit",)]


def test_files_become_views_beside_a_database(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "it's.csv").write_text("k\n1\n")
    making = """CREATE TABLE t(k INTEGER); INSERT INTO t VALUES (1), (2);
        SELECT sieve_create_index('t'), sieve_export('SELECT * FROM t', 'parts/a.parquet')"""
    assert sieve("shop.db", "-c", making)[0] == 0
    paths = "it's.csv", str((tmp_path / "shop.db").rename("shop")), "parts/*.parquet"
    assert sieve(*paths, script=".tables\n.schema T") == (
        0,
        "it's\nparts\nt\nCREATE TABLE t(k INTEGER);\n",
        "",
    )
    script = """SELECT sieve_config('offload', 'always') AS o;
        SELECT sum(k) AS s FROM parts JOIN "it's" USING (k) JOIN t USING (k);
        SELECT value AS v FROM sieve_stats WHERE name = 'device_blocks'"""
    assert sieve(*paths, script=script)[1].split()[2::3] == ["always", "1", "1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "cannot open missing.csv"),
        (["notes.txt"], "cannot open notes.txt"),
        (["a.db", "b.db"], "name one database"),
        (["-c", ".what"], "there is no command .what"),
    ],
)
def test_mistakes(tmp_path, arguments, message):
    status, _, error = sieve(*arguments)
    assert status == 1 and message in error and not list(tmp_path.iterdir())


def test_a_terminal_has_history_timing_and_interrupts():
    def converse(*steps):
        ours, its = pty.openpty()
        with subprocess.Popen(COMMAND, stdin=its, stdout=its, stderr=its) as shell:
            os.close(its)
            seen = b""
            for awaited, typed in steps:
                while awaited not in seen:
                    seen += os.read(ours, 4096)
                seen = seen.partition(awaited)[2]
                shell.send_signal(typed) if typed == signal.SIGINT else os.write(ours, typed)
            assert shell.wait() == 0
        os.close(ours)

    prompt = b"sieve>"
    endless = b"""WITH n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n)
        SELECT i FROM n WHERE i < 1003 OR i = 0;\r"""
    converse(
        (prompt, endless),
        (b"999\r\n1000", signal.SIGINT),
        (b"Error: interrupted", b""),
        (prompt, b"SELECT 600\r+ 54;\r"),
        (b"654", b""),
        (b"1 row in ", b""),
        (prompt, b"\x04"),
    )
    converse((prompt, b"\x1b[A\r"), (b"654", b""), (prompt, b".quit\r"))
