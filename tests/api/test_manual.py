"""The manual's links lead somewhere. Each page's examples run with the tests of its topic."""

import re

import pytest

from manual import DOCS

PAGES = [DOCS.parent / "README", *sorted(DOCS.rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link that stays in the repository."""
    for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(DOCS.parent)))
def test_links_resolve(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file)


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {file for file, _ in links(index)} == {index}


def test_source_files_that_are_named_exist():
    root = DOCS.parent
    layers = "|".join(path.name for path in (root / "ext").iterdir() if path.is_dir())
    named = re.compile(rf"(?<![\w/])(?:ext|kernels|tests|{layers})/[\w/]+\.(?:cl|c|h|py)\b")
    files = [*root.glob("docs/**/*.md"), *root.glob("ext/**/*.[ch]"), *root.glob("kernels/*/*.cl")]
    assert not [
        (str(file), name)
        for file in files
        for name in named.findall(file.read_text())
        if not (root / name).exists() and not (root / "ext" / name).exists()
    ]
