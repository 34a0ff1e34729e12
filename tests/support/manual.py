"""Reads the examples out of the manual."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"


def code_blocks(page):
    """The language and the text of each fenced block of a page."""
    return re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


def run_python_examples(page, capsys):
    """Runs a page's Python as one program. A block of text is what was printed since the last."""
    names = {"__name__": "__main__"}
    for language, code in code_blocks(page):
        if language == "python":
            exec(code, names)
        elif language == "text":
            assert capsys.readouterr().out == code
