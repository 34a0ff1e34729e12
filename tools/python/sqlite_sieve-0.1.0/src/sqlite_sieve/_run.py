"""The command sieve-run, which is a script beside the library."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv("/bin/sh", ["sh", Path(__file__).with_name("sieve-run"), *sys.argv[1:]])
