"""Running what has been installed, away from the checkout."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MAKE = ["make", "--silent", f"-j{os.cpu_count()}"]

STAR = """
CREATE VIRTUAL TABLE sales USING sieve(store INTEGER, amount INTEGER);
CREATE TABLE stores(id INTEGER PRIMARY KEY, city TEXT);
INSERT INTO sales VALUES (1, 10), (2, 20), (3, 30), (1, 40), (4, 50);
INSERT INTO stores VALUES (1, 'Lima'), (2, 'Oslo'), (3, 'Lima');
SELECT 1 WHERE sieve_config('offload', 'always') IS NULL;
"""
QUERY = "SELECT city, sum(amount) FROM sales JOIN stores ON store = id GROUP BY city"
LAUNCHED = "SELECT value > 0 FROM sieve_stats WHERE name = 'kernel_launches'"
PRINTED = "Lima|80\nOslo|20\n1\n"
PROGRAM = f"""
import sys, sqlite_sieve
assert sqlite_sieve.loadable_path().startswith(sys.prefix)
db = sqlite_sieve.connect(":memory:")
db.executescript({STAR!r})
for sql in {QUERY!r}, {LAUNCHED!r}:
    for row in db.execute(sql):
        print(*row, sep="|")
"""


# Every codec, there and back.
CODECS = "".join(
    f"""SELECT 1 WHERE sieve_export('SELECT 7 AS x FROM sales', '{codec}.parquet',
                                   '{{"codec": "{codec}"}}') != 5;
        SELECT sum(x) FROM '{codec}.parquet';"""
    for codec in ("snappy", "gzip", "brotli", "zstd", "lz4")
)
SCRIPT = f"{STAR} {QUERY}; {LAUNCHED}; {CODECS}"
SCRIPT_PRINTS = PRINTED + "35\n" * 5


def run(*command, cwd, **variables):
    """Runs a command without the checkout's settings. Builds are quick and share their objects."""
    ours = ("SIEVE_LIBRARY", "PYTHONPATH", "LD_LIBRARY_PATH")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    environment |= {"CC": "ccache gcc", "CFLAGS": "-O0", "LDCONFIG": "/bin/true", **variables}
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout
