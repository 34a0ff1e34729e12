"""The library loads into other programs, and shows them only its public symbols."""

import subprocess


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_shell_and_python_load_the_same_version(db, shell, library):
    (version,) = db.execute("SELECT sieve_version()").fetchone()
    printed = output_of(shell, ":memory:", f".load {library}", "SELECT sieve_version()")
    assert printed == f"{version}\n"


def test_only_public_symbols_are_exported(library):
    names = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    assert "sqlite3_sieve_init" in names
    assert [n for n in names if not n.startswith(("sieve_", "sqlite3_sieve_", "__odr_asan"))] == []
