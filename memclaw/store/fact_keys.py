"""When two facts are the same, and the record of those that consolidation has dealt with."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from pathlib import Path

from memclaw.core.model import Fact
from memclaw.core.patterns import fixed
from memclaw.store.files import append, rewrite_lines

SEEN_FILE = "semantic/_seen.txt"

_SPELLINGS = {
    "works at": "employer|company|workplace|works for|work at|work|employed by|employed at",
    "lives in": "city|location|residence|home|live in|lives|based in|moved to|resides in",
    "email": "e mail|email address|e mail address|mail",
    "phone": "phone number|telephone|mobile|mobile number",
    "deadline": "due|due date",
    "role": "job|job title|position|occupation|profession|works as",
    "manager": "boss|reports to",
    "prefers": "prefer|preference|preferences",
    "likes": "like|loves|love|enjoys",
    "dislikes": "dislike|hates|hate",
    "allergic to": "allergy|allergies",
    "decided": "decision|decisions",
    "timezone": "time zone",
    "birthday": "date of birth",
    "repository": "repo",
}
FIELD_NAMES = {
    spelling: field
    for field, others in _SPELLINGS.items()
    for spelling in (field, *others.split("|"))
}
_MANY_VALUED = fixed(
    r"prefers|likes|dislikes|allergic to|decided|uses|speaks|knows|owns|has|plays|works on|visited"
    r"|note|hobby|hobbies|interests?|skills?|goals?|pets?|dog|cat|friend|colleague|child|children"
    r"|sister|brother|sibling|son|daughter|cousin|aunt|uncle|niece|nephew|members?"
)


def text_key(text: str) -> str:
    """Ignores case, accents and punctuation between words, but tells C from C++, 1.5 from 15."""
    text = unicodedata.normalize("NFKD", text.casefold())
    text = re.sub("[\u0300-\u036f]", "", text)
    words = re.findall(r"(?:(?<![\w-])-(?=\d))?(?:[^\W_]|[^\x00-\x7f\s’‘“”–—]|[+#%$<>])+", text)
    return " ".join(words[1:] if words[:1] == ["the"] and words[1:] else words) or text.strip()


def field_key(field: str) -> str:
    key = text_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", field)).replace("favourite", "favorite")
    return FIELD_NAMES.get(key, key)


def holds_many(field: str) -> bool:
    return bool(_MANY_VALUED.fullmatch(field_key(field)))


def slot_of(fact: Fact) -> str:
    """The same for the field `port` of `staging` and for the line `staging port: 5544`."""
    return f"{text_key(fact.entity)} {field_key(fact.field)}".strip()


def digest(*parts: str) -> str:
    import hashlib  # loads OpenSSL, which most hooks do without

    return hashlib.sha256("\0".join(parts).encode("utf-8", "replace")).hexdigest()[:16]


def mark_of(fact: Fact) -> str:
    """A fact whose mark is on record, but which stands in no file, was removed on purpose."""
    return digest(fact.scope, slot_of(fact), text_key(fact.value))


def read_marks(root: Path) -> set[str]:
    try:
        return set((root / SEEN_FILE).read_text("ascii", "replace").split())
    except FileNotFoundError:
        return set()


def record_marks(root: Path, marks: Collection[str]) -> None:
    if marks:
        append(root / SEEN_FILE, "".join(f"{mark}\n" for mark in marks))


def erase_marks(root: Path, marks: Collection[str]) -> None:
    if marks and (root / SEEN_FILE).exists():
        rewrite_lines(root / SEEN_FILE, lambda line: "" if line.strip() in marks else line)
