"""Relative links in the Markdown pages resolve."""

import re

from support.requirements import REPOSITORY


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_relative_links_point_to_existing_files_and_headings():
    patterns = ("*.md", "docs/**/*.md", "scenarios/*/README.md")
    pages = [page for pattern in patterns for page in REPOSITORY.glob(pattern)]
    link_count = 0
    broken_links = []
    for page in pages:
        for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            link_count += 1
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken_links.append(f"{page.relative_to(REPOSITORY)}: {path}#{anchor}")
    assert link_count > 0
    assert broken_links == []
