"""One line of a file of facts: `TEXT (until DAY) <!-- since: DAY; source: LOG; quote: "…" -->`."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from memclaw.core.notes import Fact

_KEYS = "since|changed|source|quote|ended-by|was-until|field|scope|reason|ends"
_NOTE = re.compile(rf'({_KEYS}): ("(?:[^"\\]|\\.)*"|[^\s;"]+)(?:; |$)')
_UNTIL = re.compile(r" \(until (\d{4}-\d\d-\d\d)\)$")
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "(": "&#40;", "*": "&#42;"}
_MARKUP = re.compile(
    r"&(?=amp;|lt;|gt;|#4[02];)|<(?=[!/?a-zA-Z])|(?<=--)>|(?<=--!)>|\((?=until |confidence:)|^\*"
)
_UNESCAPES = {escape: char for char, escape in _ESCAPES.items()}


class FactLine(NamedTuple):
    """`remark` is the user's own trailing comment, and `notes` are those of memclaw's."""

    text: str
    until: str | None = None
    remark: str = ""
    notes: Mapping[str, str] = {}

    @classmethod
    def parse(cls, line: str) -> FactLine:
        text, remark, notes = line.rstrip(), "", {}
        if text.endswith("-->"):
            before, opening, comment = text.rpartition("<!-- ")
            if opening and (notes := _parse_notes(comment[:-3].strip())):
                text = before.rstrip()
        if text.endswith("-->") and "<!--" in text:
            bare = text.partition("<!--")[0].rstrip()
            text, remark = bare, text[len(bare) :]
        text, until = without_until(text)
        return cls(text, until, remark, notes)

    def noting(self, notes: Mapping[str, str | None]) -> FactLine:
        """None removes a note."""
        merged = {**self.notes, **notes}
        return self._replace(notes={key: value for key, value in merged.items() if value})

    def render(self) -> str:
        until = f" (until {self.until})" if self.until else ""
        notes = "; ".join(f"{key}: {_note_value(value)}" for key, value in self.notes.items())
        return f"{self.text}{until}{self.remark}" + (f" <!-- {notes} -->" if notes else "")


def render_fact(fact: Fact, margin: str) -> str:
    notes = {**evidence_of(fact), "ended-by": fact.ended_by}
    text = f"{margin}{fact.field or 'note'}: {escaped(fact.value)}"
    return FactLine(text, fact.until).noting(notes).render()


def evidence_of(fact: Fact) -> dict[str, str | None]:
    changed = "yes" if fact.changed else None
    return {"since": fact.since, "changed": changed, "source": fact.source, "quote": fact.quote}


def without_until(text: str) -> tuple[str, str | None]:
    found = _UNTIL.search(text) if text.endswith(")") else None
    return (text[: found.start()], found[1]) if found else (text, None)


def escaped(value: str) -> str:
    """A value can then neither open nor close a comment, nor pass for a date or for HTML."""
    return _MARKUP.sub(lambda found: _ESCAPES[found[0]], " ".join(value.split()))


def unescaped(value: str) -> str:
    return re.sub("|".join(_UNESCAPES), lambda found: _UNESCAPES[found[0]], value)


def _parse_notes(comment: str) -> dict[str, str]:
    """Nothing, unless all of the comment is notes."""
    notes, at = {}, 0
    with suppress(ValueError):
        while found := _NOTE.match(comment, at):
            notes[found[1]] = json.loads(found[2]) if found[2][0] == '"' else found[2]
            at = found.end()
    return notes if at == len(comment) else {}


def _note_value(value: str) -> str:
    if re.fullmatch(r"[\w./#:-]+", value) and "--" not in value:
        return value
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[<>\x85\xa0\u2028\u2029]|(?<=-)-", lambda c: f"\\u{ord(c[0]):04x}", text)
