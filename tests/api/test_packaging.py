"""Builds the tarball, the sdist and the wheel, and uses each away from the checkout.

The examples of the README, the guides and the page for C run against what was installed.
"""

import os
import re
import shutil
import sys
import zipfile

import pytest

from installed import (
    LAUNCHED,
    MAKE,
    PRINTED,
    PROGRAM,
    QUERY,
    ROOT,
    SCRIPT,
    SCRIPT_PRINTS,
    STAR,
    run,
)
from manual import code_blocks

EXAMPLE_FILES = {
    "c": "example.c",
    "java": "Example.java",
    "js": "example.mjs",
    "php": "example.php",
    "ruby": "example.rb",
}


def run_examples(page, folder, **variables):
    """Runs a page's blocks in order. A block of text is what the block before it prints.

    A program is saved in its language's file, and SQL is fed to the shell, on shop.db.
    """
    printed, compared = "", 0
    for language, code in code_blocks(page):
        if language == "text":
            assert printed == code
            compared += 1
        elif language in EXAMPLE_FILES:
            (folder / EXAMPLE_FILES[language]).write_text(code)
        elif language == "sql":
            (folder / "example.sql").write_text(code)
            printed = run("sh", "-c", "sqlite3 -bail shop.db <example.sql", cwd=folder, **variables)
        elif language == "sh":
            printed = run("sh", "-ec", code, cwd=folder, **variables)
    assert compared


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "configure", cwd=folder)
    run(*MAKE, "dist", cwd=folder)
    return next(folder.glob("sieve-*.tar.gz"))


@pytest.fixture(scope="module")
def prefix(tarball, tmp_path_factory):
    """An installation whose sources are gone."""
    sources, prefix = tmp_path_factory.mktemp("sources"), tmp_path_factory.mktemp("prefix")
    run("tar", "xf", tarball, "--strip-components=1", cwd=sources)
    run("./configure", f"--prefix={prefix}", cwd=sources)
    run(*MAKE, "install", cwd=sources)
    shutil.rmtree(sources)
    return prefix


@pytest.fixture
def installed(prefix):
    return {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": f"{prefix}/lib",
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
    }


@pytest.fixture(scope="module")
def distributions(tmp_path_factory):
    """A folder with the sdist, and the wheel built from it. twine has checked both."""
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "tools/package", folder, "wheel", cwd=folder)
    return folder


def test_the_installed_library_loads_by_name(installed, tmp_path):
    view = f"CREATE VIRTUAL TABLE temp.answer USING sieve_view({QUERY}); SELECT * FROM answer"
    commands = ".load sieve", STAR, view, LAUNCHED
    assert run("sqlite3", ":memory:", *commands, cwd=tmp_path, **installed) == PRINTED


def test_sieve_run_needs_no_library_path(prefix, tmp_path):
    command = prefix / "bin/sieve-run", "sqlite3", ":memory:", STAR, QUERY, LAUNCHED
    assert run(*command, cwd=tmp_path) == PRINTED
    assert (prefix / "share/man/man1/sieve-run.1").is_file()


def test_sieve_run_keeps_a_programs_own_library_path(prefix, tmp_path):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "host.c").write_text(
        '#include <dlfcn.h>\nint main(void) { return !dlopen("plugin.so", RTLD_NOW); }'
    )
    run("cc", "-shared", "-xc", os.devnull, "-o", "plugins/plugin.so", cwd=tmp_path)
    run("cc", "host.c", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins", cwd=tmp_path)
    assert run(prefix / "bin/sieve-run", "./a.out", cwd=tmp_path) == ""


def test_sieve_run_reaches_phps_other_driver(prefix, tmp_path):
    program = f"""$db = new SQLite3(":memory:"); $db->exec("{STAR}");
        foreach (["{QUERY}", "{LAUNCHED}"] as $sql)
          for ($rows = $db->query($sql); $row = $rows->fetchArray(SQLITE3_NUM);)
            echo implode("|", $row), "\\n";"""
    assert run(prefix / "bin/sieve-run", "php", "-r", program, cwd=tmp_path) == PRINTED


def test_the_loaders_cache_lists_the_library_by_that_name(prefix, tmp_path):
    shutil.copytree(prefix / "lib", tmp_path / "lib", symlinks=True)
    listing = run("/sbin/ldconfig", "-n", "-v", "lib", cwd=tmp_path)
    assert "\tsieve.so -> libsieve.so\n" in listing


@pytest.mark.parametrize(
    "page", ["guide/speed-up.md", "guide/files.md", "guide/kernels.md", "reference/c.md"]
)
def test_the_manuals_examples(installed, tmp_path, page):
    run_examples(page, tmp_path, **installed)


def test_the_examples_in_other_languages(installed, tmp_path):
    node = ROOT / "build/conda/node/bin"
    if not node.is_dir():
        pytest.skip("Node is not installed; tools/test needs micromamba for that")
    run_examples(
        "guide/languages.md", tmp_path, **installed | {"PATH": f"{node}:{installed['PATH']}"}
    )


def test_the_readmes_first_screen(installed, prefix, tmp_path):
    """It gives SQLite's rows for an ordinary table, and by default kernels compute them."""
    (_, commands), (_, program), *_ = code_blocks("../README")
    sales = """CREATE TABLE sales AS
        SELECT value % 3 AS store, value % 100 AS amount FROM generate_series(1, 3000000)"""
    query = "SELECT store, sum(amount) FROM sales GROUP BY store"
    expected = run("sqlite3", "shop.db", sales, query, cwd=tmp_path)
    assert run("sh", "-ec", commands, cwd=tmp_path, **installed) == f"2\n{expected}"

    program += f"print(db.execute({LAUNCHED!r}).fetchall())"
    package = {"PYTHONPATH": ROOT / "tools/python/src", "SIEVE_LIBRARY": prefix / "lib/sieve.so"}
    rows = [tuple(map(int, line.split("|"))) for line in expected.splitlines()]
    assert run(sys.executable, "-c", program, cwd=tmp_path, **package) == f"{rows}\n[(1,)]\n"


def install(source, folder):
    """Makes a virtual environment with only that, and gives its folder of programs."""
    python = folder / "venv/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=folder)
    run(sys.executable, "-m", "pip", "--python", python, "install", source, cwd=folder)
    assert list(folder.glob("venv/lib/*/site-packages/sqlite_sieve/py.typed"))
    return python.parent


@pytest.mark.parametrize("kind", ["tar.gz", "git"])
def test_the_python_package_builds(distributions, tmp_path, kind):
    if kind != "git":
        source = next(distributions.glob(f"*.{kind}"))
    elif (ROOT / ".git").exists():
        source = f"git+{ROOT.as_uri()}#subdirectory=tools/python"
    else:
        pytest.skip("this is not a git checkout")
    assert run(install(source, tmp_path) / "python", "-c", PROGRAM, cwd=tmp_path) == PRINTED


def test_the_wheel_has_the_licence_of_each_library(distributions):
    (wheel,) = distributions.glob("*-py3-none-manylinux_*.whl")
    names = "\n".join(zipfile.ZipFile(wheel).namelist())
    libraries = set(re.findall(r"\.libs/lib(\w+?)(?:common|enc|dec)?-", names))
    assert libraries == {"brotli", "lz4", "snappy", "zstd"}
    assert set(re.findall(r"/licenses/(\w+)", names)) == libraries | {"xxhash", "LICENSE"}


def test_the_wheel_needs_no_compiler_codec_or_driver(distributions, tmp_path):
    programs = install(next(distributions.glob("*.whl")), tmp_path)
    hide = """
        libraries=$(/sbin/ldconfig -p | sed -nE '/lib(brotli|lz4|snappy|zstd|OpenCL)/s/.*=> //p')
        for file in $libraries /usr/bin/cc /usr/bin/ld; do
            mount --bind /dev/null "$(realpath "$file")"
        done
        exec "$@"
    """

    def bare(*command):
        return run("unshare", "-rm", "sh", "-ec", hide, "sh", *command, cwd=tmp_path)

    assert bare(programs / "python", "-c", PROGRAM) == PRINTED
    assert bare(programs / "sieve-run", "sqlite3", ":memory:", SCRIPT) == SCRIPT_PRINTS
    assert "no OpenCL loader" in bare(programs / "sieve", "-c", "SELECT note FROM sieve_devices")


def test_the_wheels_library_can_start_as_a_compiler(distributions, tmp_path):
    """auditwheel rewrites its headers. With no request to serve, it ends with status 1."""
    zipfile.ZipFile(next(distributions.glob("*.whl"))).extractall(tmp_path)
    command = "ld.so sqlite_sieve/sieve.so </dev/null 2>&1; echo $?"
    assert run("sh", "-c", command, cwd=tmp_path) == "1\n"
