"""Reads a markdown file, as people save it, into a Note."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from typing import Any

from memclaw.core.errors import FileError, describe_problem
from memclaw.core.model import (
    ASSISTANT,
    NOTE_TYPES,
    Header,
    Moment,
    Note,
    Passage,
    Source,
    checksum,
)
from memclaw.core.patterns import fixed
from memclaw.core.scopes import GLOBAL, SCOPE_FORMS, is_valid_scope
from memclaw.core.steps import Steps, finished
from memclaw.store.conflict_copies import without_conflict_mark
from memclaw.store.entries import day_of_item, with_days
from memclaw.store.frontmatter import (
    TAG_SIGN,
    line_of_key,
    plain_key,
    read_frontmatter,
    strings_in,
)
from memclaw.store.properties import with_names_and_properties
from memclaw.store.public import public_text
from memclaw.store.stated_scope import SCOPE_SEARCH_CHARS, UNREADABLE, scope_in, scope_of
from memclaw.store.timestamps import parse_timestamp, timestamp_in_name
from memclaw.text.encoding import decode
from memclaw.text.markdown import without_code
from memclaw.text.outline import has_outline, label_of, outlined_passages
from memclaw.text.passages import split_passages

MAX_SUMMARY_CHARS = 1000
MAX_LIST_ITEMS = 200

_DATE_KEYS = ("timestamp", "date", "created", "createdat", "datecreated", "modified", "updated")
_SUMMARY_KEYS = ("summary", "title", "description", "name", "subject")
_CONFIDENCE_WORDS = {"high": 1.0, "medium": 0.7, "low": 0.3}
_READ_OTHERWISE = ("semantic/", "skills/")
_SNAPSHOT_TYPES = {"USER.md": "user", "MEMORY.md": "reference"}


def parse_note(id: str, text: str, *, modified: float, scope: str = GLOBAL) -> Note:
    """The note holds only the public text, and its offsets count in that.

    `modified` and `scope` stand in when the file names no date or scope of its own.
    """
    return finished(parsing_note(id, text, modified, scope))


def parsing_note(id: str, text: str, modified: float, scope: str) -> Steps[Note]:
    """`parse_note` in steps."""
    public = public_text(text)
    frontmatter = read_frontmatter(public, id)
    yield
    fields = _Fields(id, public, frontmatter.fields)
    passages = split_passages(public, frontmatter.body_start)
    is_own = not (id.startswith("logs/") or frontmatter.fields.get("generated"))
    is_outlined = is_own and has_outline(public, passages)
    yield
    if is_outlined:
        passages = outlined_passages(public, frontmatter.body_start, day_of_item) or passages
    yield
    summary = fields.summary() or _title(public, passages)
    header = Header(
        id=id,
        moment=fields.moment() or Moment(float(int(modified))),
        summary=(summary or _opening_words(public, passages))[:MAX_SUMMARY_CHARS],
        tags=_unique(*fields.tags(), *_hashtags(public, frontmatter.body_start, id)),
        participants=fields.items("participants", "people", "attendees"),
        clues=fields.items("clues", "clue"),
        type=fields.type(),
        scope=fields.scope(public.scope or scope_in(public, frontmatter)) or scope,
        confidence=fields.confidence(),
        supersedes=fields.items("supersedes"),
        source=parse_source(fields.text("source")),
        weight=fields.positive_number("weight"),
        half_life_days=fields.positive_number("halflifedays", "halflife"),
        has_summary=bool(summary),
    )
    if frontmatter.fields.get("generated"):
        # A private span that was added is a hand edit too.
        saved = frontmatter if public == text else read_frontmatter(text, id)
        titled = _Fields(id, text, saved.fields).summary() or summary
        mark = generated_mark(titled, as_items(saved.fields.get("tags")), text[saved.body_start :])
        header = header._replace(is_generated=mark == saved.fields.get("generated"))
    yield
    if is_outlined and header.type != "feedback":
        passages = with_days(id, public, passages, header.moment, modified)
    yield
    if len(summary) > MAX_SUMMARY_CHARS or (summary and not passages):
        passages = (*fields.summary_passages(frontmatter.body_start), *passages)
    warnings = ([frontmatter.warning] if frontmatter.warning else []) + fields.warnings
    note = Note(header, public, frontmatter.body_start, passages, tuple(warnings))
    if header.is_log or header.is_generated or id.startswith(_READ_OTHERWISE):
        return note
    return with_names_and_properties(note, frontmatter, _title(public, passages))


def scope_of_skipped(path: str | os.PathLike[str]) -> str:
    """The scope that an unreadable file names, so that its warning stays in that scope."""
    try:
        if not os.path.isfile(path):
            return ""
        with open(path, "rb") as file:
            scope = scope_of(decode(file.read(SCOPE_SEARCH_CHARS), "").text)
    except (OSError, FileError):
        return ""
    return scope if is_valid_scope(scope) else ""


def generated_mark(summary: str, tags: Sequence[str], body: str) -> str:
    """A checksum of what consolidation wrote, by which a hand edit is noticed."""
    words = " ".join((summary, *as_items(list(tags)), body)).split()
    return f"c{checksum(' '.join(words)):08x}"


def parse_source(text: str) -> Source | None:
    """Reads `logs/processed/NAME_raw.md#L10-L40`; a source that is no log gives None."""
    if "_raw.md" not in text:
        return None
    found = re.search(
        r"(?<![^/\\])([^/\\]{1,255}_raw\.md)(?:[#:]L?(\d{1,9})(?:-L?(\d{1,9}))?)?$", text
    )
    if not found:
        return None
    name, first, last = found.groups()
    return Source(name, int(first), int(last or first)) if first else Source(name)


def as_items(value: Any) -> tuple[str, ...]:
    """A YAML list, or a string with commas or semicolons."""
    if isinstance(value, str):
        items = value.replace(";", ",").split(",")
    elif isinstance(value, list):
        # An unquoted [[wiki link]] arrives as a list in a list.
        items = strings_in(value)
    else:
        return ()
    return _unique(*[" ".join(item.strip("[]\"' ").split()) for item in items])


def _unique(*items: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys([item[:300] for item in items if item]))[:MAX_LIST_ITEMS]


class _Fields:
    """Typed access to frontmatter. A value that cannot be read is a warning, never an error."""

    def __init__(self, id: str, text: str, fields: dict[str, Any]) -> None:
        nested = fields.get("metadata")
        if isinstance(nested, dict):
            fields = {plain_key(key): value for key, value in nested.items()} | fields
        self._fields = fields
        self._id, self._text = id, text
        self.warnings: list[str] = []

    def text(self, key: str) -> str:
        value = self._fields.get(key)
        return " ".join(" ".join(strings_in(value)).split()) if value else ""

    def items(self, *keys: str) -> tuple[str, ...]:
        key = self._first_with_value(keys)
        return as_items(self._fields[key]) if key else ()

    def summary(self) -> str:
        texts = [self.text(key) for key in _SUMMARY_KEYS if key in self._fields]
        return " — ".join([*filter(None, dict.fromkeys(texts))][:2])

    def summary_passages(self, body_start: int) -> tuple[Passage, ...]:
        """The summary's own lines, for a memory that has nothing else to quote."""
        keys = "|".join(_SUMMARY_KEYS)
        entry = rf'(?im)^(?:{keys}|[ \t]*"(?:{keys})")[ \t]*[:=][ \t]*(.*(?:\n[ \t]+\S.*)*)'
        found = re.finditer(entry, self._text[:body_start])
        return tuple(p for at in found for p in split_passages(at.string[: at.end()], at.start(1)))

    def tags(self) -> list[str]:
        key = next(filter(self._fields.__contains__, ("tags", "tag", "keywords")), None)
        if key is None:
            return []
        value = self._fields[key]
        if isinstance(value, str) and "," not in value and ";" not in value:
            value = value.split()
        signed = [f" {item}".replace(TAG_SIGN, "#") for item in as_items(value)]
        return [tag.strip() for item in signed for tag in item.split(" #")]

    def moment(self) -> Moment | None:
        for key in _DATE_KEYS:
            if not (value := self.text(key)):
                continue
            if stamp := parse_timestamp(value):
                if stamp.doubt:
                    self._warn(key, "the date is ambiguous", stamp.doubt)
                return Moment.of(stamp.when)
            self._warn(key, f"{value[:60]!r} is not a date", "Write it as 2026-12-15T10:00:00Z.")
        if stamp := timestamp_in_name(without_conflict_mark(self._id)):
            if stamp.doubt:
                self._warn("", "the date in the file name is ambiguous", stamp.doubt)
            return Moment.of(stamp.when)
        return None

    def type(self) -> str:
        """Other tools use `type` for their own ends, so an unknown one is no mistake."""
        if (named := self.text("type").lower()) in NOTE_TYPES:
            return named
        name = self._id.rpartition("/")[2].lower()
        prefix = name.replace("-", "_").partition("_")[0]
        return prefix if prefix in NOTE_TYPES else _SNAPSHOT_TYPES.get(self._id, "episode")

    def scope(self, stated: str) -> str:
        if stated and not is_valid_scope(stated):
            cause = f"{stated[:60]!r} is not a scope"
            if stated == UNREADABLE:
                cause = "its scope cannot be read, or it names several"
            problem = f"{cause}, so only --all-scopes finds this memory"
            self._warn("scope", problem, f"Use {SCOPE_FORMS}.")
        return stated

    def confidence(self) -> float:
        value = self.text("confidence").lower()
        if not value or value in _CONFIDENCE_WORDS:
            return _CONFIDENCE_WORDS.get(value, 1.0)
        number = _number(value.removesuffix("%"))
        share = number / 100 if value.endswith("%") or number > 1 else number
        if 0 <= share <= 1:
            return share
        self._warn("confidence", f"{value[:60]!r} is no confidence", "Use high, medium or low.")
        return 1.0

    def positive_number(self, *keys: str) -> float | None:
        if not (key := self._first_with_value(keys)):
            return None
        if 0 < (number := _number(self.text(key).removesuffix("days").removesuffix("d"))) < 1e6:
            return number
        self._warn(key, f"{self.text(key)[:60]!r} is not a number above 0", "It is ignored.")
        return None

    def _first_with_value(self, keys: Sequence[str]) -> str:
        return next(filter(self._fields.get, keys), "")

    def _warn(self, key: str, problem: str, fix: str) -> None:
        line = line_of_key(self._text, key) if key else None
        self.warnings.append(describe_problem(self._id, problem, fix=fix, line=line))


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def _title(text: str, passages: tuple[Passage, ...]) -> str:
    """One of several headings of the first level names only its section."""
    if passages and passages[0].above:
        return label_of(passages[0].above[0], text) * (passages[0].above[0].kind == "title")
    if passages and text.startswith("# ", passages[0].start):
        return text[passages[0].start + 2 : passages[0].end].partition("\n")[0].strip()
    return ""


def _opening_words(text: str, passages: tuple[Passage, ...]) -> str:
    spoken = [passage for passage in passages[:8] if passage.speaker != ASSISTANT] or passages
    words = " ".join(text[spoken[0].start : spoken[0].end].split()) if spoken else ""
    words = words.lstrip("#>*- ")
    return words if len(words) <= 100 else (words[:100].rpartition(" ")[0] or words[:100]) + "…"


def _hashtags(text: str, start: int, id: str) -> list[str]:
    """Inline #tags outside code. In a verbatim log they are only words."""
    if id.startswith("logs/") or text.find("#", start) < 0:
        return []
    prose = without_code(text[start:], inline=True)
    # A pattern that opens with its sign is searched far more quickly.
    tags = fixed(r"#(?<!\S#)([^\W\d][\w/-]*)").findall(prose)
    return [tag for tag in tags if not re.fullmatch(r"[0-9a-fA-F]{6}|[0-9a-fA-F]{3}", tag)]
