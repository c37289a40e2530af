"""What a note is called, and when two spellings are one name."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby

from memclaw.core.model import TITLE_MARK, checksum
from memclaw.core.patterns import fixed
from memclaw.language.scripts import is_unspaced

MAX_NAME_CHARS = 300

# What editors put around a title to order their files, and `import` to tell namesakes apart.
_STAMP = fixed(r"^(?:\d{4}-\d\d-\d\d(?: \d{4})?|\d{12,14})(?: - |[ -])(?=\D)")
_EXPORT_ID = fixed(r" [0-9a-f]{32}$")
_IMPORT_ID = fixed(r"-[0-9a-f]{6}$")
# What Logseq keeps about a block, on a line of its own.
EDITORS_FIELD = r"(?m)^[ \t]*+(?:- )?(?:id|collapsed|(?:ls|hl|card|query|logseq)[.-][\w.-]+):: .*"
# This may be a part of the title as well, as in "12 Herons".
_NUMBER = fixed(r"^(?:(?:19|20)\d\d|\d\d(?:\.\d\d?)?)(?: - |[ -])(?=\D)")
_ASCII_WORD = fixed(r"[a-z0-9]+(?:\+\+|#(?![a-z0-9]))?")
_ARTICLES = ("the", "a", "an")


def composed(name: str) -> str:
    """macOS spells é in a file name as two characters, and a keyboard as one."""
    return unicodedata.normalize("NFC", name)


def ends_in(id: str, name: str) -> bool:
    """Whether a file name or a part of a path, with or without .md, means this id."""
    name = composed(name)
    return composed(f"/{id}").endswith((f"/{name}", f"/{name}.md"))


def lookup_name(path: str) -> str:
    """What an id has in common with every name that it `ends_in`."""
    name = composed(path.rpartition("/")[2])
    while name.endswith(".md"):
        name = name.removesuffix(".md")
    return name


def has_made_up_name(id: str) -> bool:
    """memclaw names a file after its date and first words, as in 2026-12-15_pricing-sync.md,
    and a rule or a team's memory after its words and a code."""
    name = id.rpartition("/")[2]
    if id.startswith("team/"):
        return True
    if name.startswith(("feedback_", "user_")):
        return bool(re.search(r"-[0-9a-f]{6}\.md$", name))
    return name[10:11] == "_" and name[:10].replace("-", "").isdigit() and " " not in name


def file_stem(id: str) -> str:
    """Logseq writes a slash as three underscores, and other signs as in a URL."""
    return unescaped(composed(id.rpartition("/")[2].rpartition(".")[0])).replace("___", "/")


@lru_cache(maxsize=256)
def file_titles(id: str) -> tuple[str, ...]:
    """What its file name calls a note. The last is the one to show."""
    bare = stem = file_stem(id)
    bare = _EXPORT_ID.sub("", bare) if len(bare) > 33 else bare
    bare = _IMPORT_ID.sub("", bare) if id.startswith("episodes/imported/") else bare
    if not stem[:1].isdigit():
        return (stem,) if bare == stem else (stem, bare)
    bare = _STAMP.sub("", bare)
    return (*(name for name in (stem, _NUMBER.sub("", bare)) if name != bare), bare)


def unescaped(target: str) -> str:
    if "%" not in target:
        return target
    from urllib.parse import unquote

    return composed(unquote(target))


def link_target(text: str) -> str:
    """The note that [[folder/Note#Heading|shown]] or [shown](A%20Note.md) points to.

    Any other text stays as it is.
    """
    link = text.strip().removeprefix("!")
    if link.startswith("[[") and link.endswith("]]"):
        return link[2:-2].partition("|")[0].partition("#")[0].rstrip("\\ ")
    if link.startswith("[") and link.endswith(")") and "](" in link:
        return unescaped(link[:-1].partition("](")[2].strip("<>").partition("#")[0])
    return text


def name_words(name: str) -> list[str]:
    """Stop words count, and case, accents and punctuation do not. A name of symbols is one word."""
    if name.isascii():
        return _ASCII_WORD.findall(name.lower()) or name.split()
    decomposed = unicodedata.normalize("NFKD", name.casefold())
    letters = composed("".join(c for c in decomposed if not "\u0300" <= c <= "\u036f"))
    words: list[str] = []
    for kind, run in groupby(letters, _kind_of):
        if kind == "unspaced":
            words += run
        elif kind:
            word = "".join(run)
            words += name_words(word) * any(map(str.isalnum, word)) if word.isascii() else [word]
    return words or letters.split()


def _kind_of(char: str) -> str:
    if char not in "+#" and (unicodedata.category(char)[0] not in "LMN" or char == "\ufe0f"):
        return ""
    return "unspaced" if is_unspaced(char) else "letter"


def name_term(words: Iterable[str]) -> str:
    """The one term under which a whole name is indexed. "To-do" is "todo", but 1.2 is not 12."""
    joined = "".join(f"{word}." if word[-1].isdigit() else word for word in words)
    return f"{TITLE_MARK}{checksum(joined):x}"


def name_terms(name: str) -> list[str]:
    """As it is written, and then without a leading article."""
    words = name_words(name)
    has_article = len(words) > 2 and words[0] in _ARTICLES
    return [name_term(words[start:]) for start in range(1 + has_article) if words]


def searched_text(passage: str) -> str:
    """A passage without an editor's inline fields, and with its links' targets as words."""
    if "::" in passage:
        passage = re.sub(EDITORS_FIELD, "", passage)
    if "#" in passage and "[[" in passage:
        passage = re.sub(r"(\[\[[^\[\]#\n]{1,300})#", r"\1 ", passage)
    if "%" in passage and "](" in passage:
        passage = re.sub(
            r"\]\([^():\s]{1,1000}\)", lambda link: unescaped(link[0]).replace(".md", " "), passage
        )
    return passage
