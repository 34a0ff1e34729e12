"""What sieve_prepare() adds to sqlite3_prepare_v3() for statements that name no Sieve table."""

import subprocess
import tempfile
from pathlib import Path

from ..bench import Bench
from ..paths import LIBRARY

SETUP = """
CREATE VIRTUAL TABLE sales USING sieve(store INTEGER, amount REAL);
CREATE VIEW totals AS SELECT store, sum(amount) FROM sales GROUP BY store;
CREATE TABLE users(id INTEGER PRIMARY KEY, name TEXT, team INTEGER);
CREATE TABLE teams(id INTEGER PRIMARY KEY, title TEXT);
"""
STATEMENTS = {
    "constant": "SELECT 1",
    "look-up": "SELECT name FROM users WHERE id = ?",
    "join": "SELECT title, count(*) FROM users JOIN teams ON team = teams.id GROUP BY title",
    "insert": "INSERT INTO users(name, team) VALUES (?, ?)",
    "update": "UPDATE users SET name = ? WHERE id = ?",
    "begin": "BEGIN",
}


def run(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(LIBRARY.with_name("prepare-cost")), str(Path(folder) / "prepare.db"), SETUP]
        output = subprocess.check_output([*command, *STATEMENTS.values()], text=True)
    times = [[float(figure) for figure in line.split()] for line in output.splitlines()]
    bench.report.table(
        "Preparing a statement that names no Sieve table",
        [
            {
                "statement": name,
                "sqlite ns": plain,
                "sieve ns": own,
                "% more": 100 * own / plain - 100,
            }
            for name, (plain, own) in zip(STATEMENTS, times, strict=True)
        ],
    )
