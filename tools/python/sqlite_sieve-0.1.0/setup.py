"""Builds the library and sieve-run into the package.

In a checkout the C sources are two folders up. The sdist carries them as the tarball of
`make dist`, so building from it needs no Autotools.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent.parent
TARBALL = next(HERE.glob("sieve-*.tar.gz"), None)


def version() -> str:
    if TARBALL:
        return TARBALL.name.removeprefix("sieve-").removesuffix(".tar.gz")
    return str(
        re.findall(r"AC_INIT\(\[Sieve\], \[(.*?)\]", (CHECKOUT / "configure.ac").read_text())[0]
    )


@contextmanager
def made(target: str) -> Iterator[Path]:
    """A temporary copy of the sources, in which make has made the target."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "sieve"
        if TARBALL:
            folder.mkdir()
            subprocess.run(["tar", "xf", TARBALL, "--strip-components=1"], cwd=folder, check=True)
        else:
            products = shutil.ignore_patterns(".*", "build-*", "*.o", "*.db", "autom4te.cache")
            shutil.copytree(
                CHECKOUT,
                folder,
                ignore=lambda at, names: (
                    products(at, names)
                    | {n for n in names if n == "build" and Path(at, n).is_dir()}
                ),
            )
            subprocess.run(["autoreconf", "--install"], cwd=folder, check=True)
        flags = f"CFLAGS={os.environ.get('CFLAGS', '-O2')}"
        subprocess.run(["./configure", "--quiet", flags], cwd=folder, check=True)
        subprocess.run(["make", f"-j{os.cpu_count()}", target], cwd=folder, check=True)
        yield folder


class BuildWithLibrary(build_py):
    def run(self) -> None:
        super().run()
        package = HERE / "src" if self.editable_mode else Path(self.build_lib)
        with made("all") as folder:
            for name in "sieve.so", "sieve-run", "sieve-run.so":
                shutil.copy(folder / name, package / "sqlite_sieve")


class SdistWithSources(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        with made("dist") as folder:
            shutil.copy(folder / f"sieve-{version()}.tar.gz", base_dir)


class WheelForAnyPython(bdist_wheel):
    """The library is bound to the platform, but does not use Python's C interface."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


setup(
    version=version(),
    distclass=NativeDistribution,
    cmdclass={
        "build_py": BuildWithLibrary,
        "sdist": SdistWithSources,
        "bdist_wheel": WheelForAnyPython,
    },
)
