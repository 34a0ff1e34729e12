"""Reads the examples out of the manual."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"


def code_blocks(page):
    """The language and the text of each fenced block of a page."""
    return re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)
