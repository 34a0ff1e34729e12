"""Fixtures for every pytest file.

SIEVE_LIBRARY, SIEVE_SHELL and SIEVE_SHARED_DATA choose another build, sqlite3 shell or data folder.
"""

import os
import sqlite3
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
os.environ.setdefault("SIEVE_LIBRARY", str(ROOT / "build/sieve.so"))  # sqlite_sieve reads it too

processor_seconds = Counter()  # by test file, with the processes that it waited for
clocks = {}  # by process


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A worker's reports carry its clock to the process that prints."""
    report = yield
    report.clock = os.getpid(), sum(os.times()[:4])
    return report


def pytest_runtest_logreport(report):
    process, now = getattr(report, "clock", (0, 0))
    processor_seconds[Path(report.fspath).stem] += now - clocks.get(process, now)
    clocks[process] = now


def pytest_terminal_summary(terminalreporter):
    costs = (f"{name} {seconds:.0f}" for name, seconds in processor_seconds.most_common())
    terminalreporter.write_line(f"Seconds of processor time: {', '.join(costs)}")


@pytest.fixture(scope="session")
def library():
    """The path of sieve.so. The other build products lie beside it."""
    return Path(os.environ["SIEVE_LIBRARY"]).resolve()


@pytest.fixture(scope="session")
def shell():
    """The sqlite3 command."""
    return os.environ.get("SIEVE_SHELL", "sqlite3")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of outside data. A test that asks for it is skipped where it is absent."""
    folder = Path(os.environ.get("SIEVE_SHARED_DATA", ROOT.parent / "shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    return folder


@pytest.fixture
def connect(library):
    """Opens connections in autocommit mode with Sieve loaded, and closes them after the test."""
    opened = []

    def open_connection(path=":memory:", **options):
        connection = sqlite3.connect(path, **{"isolation_level": None, **options})
        opened.append(connection)
        connection.enable_load_extension(True)
        connection.load_extension(str(library))
        return connection

    yield open_connection
    for connection in opened:
        connection.close()


@pytest.fixture
def db(connect):
    """An empty database in memory."""
    return connect()
