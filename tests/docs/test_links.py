"""Each relative link in the manual leads to a file, and to a heading if it names one."""

import re

import pytest
from harness import SOURCE

PAGES = sorted([*SOURCE.glob("*.md"), *SOURCE.glob("docs/**/*.md"), *SOURCE.glob("skills/**/*.md")])


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    """The file and the anchor of each."""
    targets = re.findall(r'(?:\]\(|src=")([^)"]+)', prose(page))
    parts = (target.partition("#") for target in targets if "://" not in target)
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


def anchors(page):
    """As GitHub spells them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(SOURCE)))
def test_each_link_resolves(page):
    broken = [(file, name) for file, name in links(page) if not file.exists() or (name and name not in anchors(file))]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(SOURCE.glob("docs/**/*.md")) <= {file for file, _ in links(SOURCE / "README.md")}
