import re

from tests.support import REPOSITORY

PAGES = {
    path.relative_to(REPOSITORY).as_posix(): path
    for path in sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")])
}


def blocks_of(page):
    """The language and the text of each fenced block."""
    text = PAGES[page].read_text(encoding="utf-8")
    return [found[1:] for found in re.findall(r"(?ms)^(```+)(\w*)\n(.*?)^\1$", text)]
