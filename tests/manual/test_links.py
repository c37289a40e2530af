import re

import pytest

from tests.manual.pages import PAGES


def anchors_of(path):
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8").lower())
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def links_of(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / target).resolve() if target else page, anchor


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for path, anchor in links_of(PAGES[name]):
        assert path.exists()
        assert not anchor or anchor in anchors_of(path), f"{path.name}#{anchor}"


def test_every_page_is_linked_from_another():
    linked = {path for page in PAGES.values() for path, _ in links_of(page) if path != page}
    assert {name for name, path in PAGES.items() if path not in linked} <= {"README.md"}
