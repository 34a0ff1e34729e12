"""Builds the Debian package and the conda package, and installs each where nothing else is."""

from installed import MAKE, PRINTED, PROGRAM, ROOT, SCRIPT, SCRIPT_PRINTS, run


def test_the_debian_package(tmp_path):
    run(ROOT / "tools/package", tmp_path, "deb", cwd=tmp_path)
    (package,) = tmp_path.glob("*.deb")
    root = tmp_path / "root"
    included = f"--include={package}", "--include=sqlite3"
    run(
        "mmdebstrap",
        "--variant=apt",
        "--hook-dir=/usr/share/mmdebstrap/hooks/file-mirror-automount",
        *included,
        "bookworm",
        root,
        cwd=tmp_path,
    )
    assert (
        run("chroot", root, "sieve-run", "sqlite3", ":memory:", SCRIPT, cwd=root) == SCRIPT_PRINTS
    )
    by_name = ".load sieve", "SELECT kind FROM sieve_devices WHERE chosen"
    assert run("chroot", root, "sqlite3", ":memory:", *by_name, cwd=root) == "builtin\n"


def test_the_conda_package(tmp_path):
    run(ROOT / "tools/package", tmp_path, "conda", cwd=tmp_path)
    channels = "--override-channels", "-c", tmp_path / "conda", "-c", "conda-forge"
    prefix = tmp_path / "environment"
    run("micromamba", "create", "-yp", prefix, *channels, "sqlite-sieve", "sqlite", cwd=tmp_path)
    programs = prefix / "bin"
    assert run(programs / "python", "-c", PROGRAM, cwd=tmp_path) == PRINTED
    assert run(programs / "sieve", "-c", "SELECT 7 AS x", cwd=tmp_path) == "x\n-\n7\n"
    command = programs / "sieve-run", programs / "sqlite3", ":memory:", SCRIPT
    assert run(*command, cwd=tmp_path) == SCRIPT_PRINTS


def test_the_tarball_passes_distcheck(tmp_path):
    """The Check suites have their own run, so it runs only one."""
    run(ROOT / "configure", cwd=tmp_path)
    run(*MAKE, "distcheck", cwd=tmp_path, CK_RUN_SUITE="loading")
    assert list(tmp_path.glob("sieve-*.tar.gz"))
