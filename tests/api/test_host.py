"""Right answers, and the reason, on machines that lack something; Ctrl-C; the host's locale."""

import os
import signal
import subprocess
import sys
import time

import pytest

ROWS = """
CREATE TABLE plain(k INTEGER, v INTEGER, r REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
INSERT INTO plain SELECT i % 3, i, i / 8.0 FROM n;
CREATE VIRTUAL TABLE t USING sieve(k INTEGER, v INTEGER, r REAL);
INSERT INTO t(k, v, r) SELECT * FROM plain;
"""
TOTALS = "SELECT k, sum(v), sum(r * 1.5) FROM {} GROUP BY k"
QUERY = f"SELECT c0, c1, c2 FROM sieve_query('{TOTALS.format('t')}');"
ALWAYS = "SELECT 1 WHERE sieve_config('offload', 'always') IS NULL;"
NOTES = "SELECT note FROM sieve_devices;"


@pytest.fixture
def run(shell, library):
    """Runs SQL in a new process, after ROWS, and gives what it printed, errors included."""

    def run_in_shell(sql, **variables):
        done = subprocess.run(
            [shell, "-batch", "-init", os.devnull],
            input=f".load {library}\n{ROWS}{sql}",
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode in (0, 1), done.stdout
        return done.stdout

    return run_in_shell


@pytest.fixture
def expected(run):
    return run(TOTALS.format("plain") + ";")


def library_path(folder):
    return f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"


def test_without_a_loader(run, expected, tmp_path):
    (tmp_path / "libOpenCL.so.1").touch()
    lacking = {"LD_LIBRARY_PATH": library_path(tmp_path)}
    assert run(QUERY, **lacking) == expected
    assert "no OpenCL loader" in run(NOTES, **lacking)
    assert run(ALWAYS + QUERY, SIEVE_DEVICE="auto", **lacking) == expected
    assert "no OpenCL loader" in run(ALWAYS + QUERY, SIEVE_DEVICE="cpu", **lacking)


def test_without_a_driver(run, expected, tmp_path):
    assert run(QUERY, OCL_ICD_VENDORS=tmp_path) == expected
    assert "no OpenCL driver" in run(NOTES, OCL_ICD_VENDORS=tmp_path)
    assert run(ALWAYS + QUERY, SIEVE_DEVICE="auto", OCL_ICD_VENDORS=tmp_path) == expected
    assert "no OpenCL driver" in run(ALWAYS + QUERY, SIEVE_DEVICE="cpu", OCL_ICD_VENDORS=tmp_path)


def test_a_listed_driver_that_does_not_load_is_named(run, expected, tmp_path):
    for name, options in ("needed", []), ("driver", ["-L.", "-Wl,--no-as-needed", "-lneeded"]):
        command = ["cc", "-shared", "-x", "c", os.devnull, "-o", f"lib{name}.so", *options]
        subprocess.run(command, cwd=tmp_path, check=True)
    (tmp_path / "gpu.icd").write_text(f"{tmp_path}/libdriver.so\n")
    notes = run(NOTES, OCL_ICD_VENDORS=tmp_path)
    assert "gpu.icd lists does not load: libneeded.so: cannot open shared object" in notes
    assert "no OpenCL driver" not in notes
    assert run(QUERY, OCL_ICD_VENDORS=tmp_path) == expected


def test_an_unlisted_nvidia_driver_is_noticed(run, tmp_path):
    driver = tmp_path / "libnvidia-opencl.so.1"
    subprocess.run(["cc", "-shared", "-x", "c", os.devnull, "-o", driver], check=True)
    assert "nvidia.icd" in run(
        NOTES, OCL_ICD_VENDORS=tmp_path, LD_LIBRARY_PATH=library_path(tmp_path)
    )


def test_device_none_still_lists_devices(run, expected):
    assert run(QUERY, SIEVE_DEVICE="none") == expected
    listing = "SELECT count(name) > 0, sum(chosen), max(note) FROM sieve_devices;"
    assert run(listing, SIEVE_DEVICE="none") == "1|0|the setting device is 'none'\n"


def test_with_an_unwritable_cache_folder(run, expected):
    assert run(ALWAYS + QUERY, SIEVE_CACHE_FOLDER="/dev/null/sieve") == expected


def test_with_an_unwritable_home(run, expected, monkeypatch):
    if "Portable" not in run("SELECT platform FROM sieve_devices WHERE chosen;"):
        pytest.skip("the device is not PoCL's")
    for name in ("SIEVE_CACHE_FOLDER", "POCL_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    printed = run(QUERY + NOTES, HOME="/dev/null/home")
    assert expected in printed
    assert "POCL_CACHE_DIR" in printed.split(expected)[1]


@pytest.mark.parametrize("feature", ["fp64", "atomics64"])
def test_on_a_device_that_lacks_a_feature(run, expected, feature):
    lacking = {"SIEVE_HIDE": feature, "SIEVE_GPU_SHAPE": 1}
    assert run(QUERY, **lacking) == expected
    assert run(f"SELECT {feature} FROM sieve_devices WHERE chosen;", **lacking) == "0\n"
    assert run(ALWAYS + QUERY, SIEVE_DEVICE="cpu", **lacking) == expected


@pytest.mark.parametrize("shape", [0, 1])
def test_wide_keys_and_extremes_without_wide_atomics(run, shape):
    """Work-groups race for the cells. Some keys and values have a half that is 0."""
    rows = """CREATE TABLE wide AS SELECT (value % 701) << (value % 2 * 32) AS k,
            (value * 7919 % 100003 - 50000) << (value % 3 * 16) AS v
            FROM generate_series(1, 300000);
        CREATE VIRTUAL TABLE w USING sieve(k, v); INSERT INTO w SELECT * FROM wide;"""
    sql = "SELECT k, min(v), max(v), sum(v) FROM {} GROUP BY k"
    query = f"SELECT c0, c1, c2, c3 FROM sieve_query('{sql.format('w')}');"
    lacking = {"SIEVE_HIDE": "atomics64", "SIEVE_GPU_SHAPE": shape, "SIEVE_DEVICE": "cpu"}
    assert run(rows + ALWAYS + query, **lacking) == run(f"{rows} {sql.format('wide')};")


def test_sources_can_be_dumped(run, expected, tmp_path):
    assert run(ALWAYS + QUERY, SIEVE_DUMP_FOLDER=tmp_path) == expected
    assert any("kernel void" in path.read_text() for path in tmp_path.glob("*.cl"))


def test_ctrl_c_during_a_compile_stops_only_the_query(shell, library, expected, tmp_path):
    """The signal goes to the whole process group, as a terminal sends it."""
    sources = tmp_path / "sources"
    sources.mkdir()
    variables = {"POCL_CACHE_DIR": tmp_path, "SIEVE_CACHE_FOLDER": "", "SIEVE_DUMP_FOLDER": sources}
    with subprocess.Popen(
        [shell, "-interactive", "-list", "-noheader", "-init", os.devnull],
        env=os.environ | variables | {"SQLITE_HISTORY": os.devnull},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        process.stdin.write(f".load {library}\n{ROWS}{ALWAYS}\n{QUERY}\n")
        process.stdin.flush()
        deadline = time.monotonic() + 60
        while not any(sources.iterdir()) and time.monotonic() < deadline:
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGINT)
        printed, _ = process.communicate(f"{QUERY}\n", timeout=120)
    assert process.returncode in (0, 1)
    assert expected in printed.partition("interrupted")[2]


COMMA_SCRIPT = """
import locale, sqlite3, sys
locale.setlocale(locale.LC_ALL, "de_DE")
assert locale.str(1.5) == "1,5"
db = sqlite3.connect(":memory:")
db.enable_load_extension(True)
db.load_extension(sys.argv[1])
db.executescript(sys.argv[2])
for query in sys.argv[4:]:
    assert db.execute(query).fetchall() == db.execute(sys.argv[3]).fetchall(), query
assert locale.str(1.5) == "1,5"
"""


def test_in_a_locale_with_a_decimal_comma(library, tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"], check=True)
    through_file = """
        SELECT sieve_export('SELECT * FROM plain', 'rows.csv');
        SELECT sieve_import('again', 'rows.csv');"""
    queries = [TOTALS.format("plain"), QUERY, TOTALS.format("again")]
    subprocess.run(
        [sys.executable, "-c", COMMA_SCRIPT, library, ROWS + through_file + ALWAYS, *queries],
        env=os.environ | {"LOCPATH": tmp_path},
        cwd=tmp_path,
        check=True,
    )
