"""A sample of SQLite's logic test on the device. tools/sqllogictest runs all of it."""

import re
import subprocess
import sys

import pytest

from conftest import ROOT

WRONG = """statement ok
CREATE TABLE t(a INTEGER)

statement ok
INSERT INTO t VALUES(1), (2)

query I nosort
SELECT sum(a) FROM t
----
3

onlyif mysql
query I nosort
SELECT a DIV 2 FROM t
----
0

query I rowsort
SELECT a FROM t
----
1
3
"""


def counts(*arguments):
    """How many passed, failed and compiled."""
    command = [sys.executable, ROOT / "tools/sqllogictest", *arguments]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout
    print(output)
    return tuple(map(int, re.findall(r"\d+", output.splitlines()[-1])))


def test_notices_a_wrong_result(tmp_path):
    (tmp_path / "wrong.test").write_text(WRONG)
    assert counts(tmp_path / "wrong.test") == (1, 1, 0)


def test_select1_under_auto(shared_data):
    assert counts(shared_data / "sqllogictest/select1.test.xz")[:2] == (1000, 0)


@pytest.mark.usefixtures("shared_data")
def test_sample_on_the_device():
    passed, failed, compiled = counts("--sample", "12")
    assert (passed, failed) == (12, 0)
    assert compiled >= 4
