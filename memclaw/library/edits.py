"""Changes the text, summary or tags of a memory, and keeps its earlier version."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from memclaw.core.errors import FileError, InvalidValueError
from memclaw.core.model import iso_utc
from memclaw.core.scopes import View
from memclaw.library.library import Library
from memclaw.store.archive import (
    keep_version,
)
from memclaw.store.files import (
    all_or_nothing,
    locked,
    write_atomically,
)
from memclaw.store.frontmatter import plain_key, read_frontmatter, with_field
from memclaw.store.memories import check_size, checked_body
from memclaw.store.notes import parse_note
from memclaw.text.encoding import read_text, well_formed
from memclaw.text.private import private_spans
from memclaw.text.secrets import redact

# The key that the file uses already is the one to change.
_SUMMARY_KEYS = ("summary", "title", "description")
_TAG_KEYS = ("tags", "tag", "keywords")


def revise(
    library: Library,
    view: View,
    id: str,
    *,
    text: str | None,
    summary: str | None,
    tags: Sequence[str] | None,
) -> str:
    """Changes these parts of an episode and nothing else in its file, and returns the id.
    None leaves a part as it is; an empty summary or list removes it."""
    if text is None and summary is None and tags is None:
        raise InvalidValueError("There is nothing to change. Give a text, a summary or tags.")
    check_size(text, summary, *tags or ())
    body = None if text is None else checked_body(text)
    id = library.resolve(id, view)
    # An edit by hand may have moved it out of view since it was indexed.
    library.index.recheck([id])
    id = library.resolve(id, view)
    if not id.startswith("episodes/"):
        fix = "Edit the file yourself; MEMORY.md and USER.md change with `memclaw snapshot`."
        raise FileError(id, "only episodes can be updated", fix=fix)
    fields: dict[tuple[str, ...], object] = {}
    if summary is not None:
        fields[_SUMMARY_KEYS] = _clean(summary)
    if tags is not None:
        fields[_TAG_KEYS] = [tag for tag in dict.fromkeys(map(_clean, tags)) if tag]
    path = library.root / id
    with locked(library.root), all_or_nothing():
        saved = read_text(path, id)
        revised = _revised(id, saved.text, body, fields)
        if revised != saved.text:
            if not parse_note(id, revised, modified=0).header.moment.seconds:
                # Its date was the file's, which this write would move to today.
                dated = datetime.fromtimestamp(path.stat().st_mtime, UTC)
                revised = with_field(revised, "timestamp", iso_utc(dated))
            content = saved.encode(revised)
            keep_version(library.root, id)
            write_atomically(path, content)
    return id


def _revised(id: str, text: str, body: str | None, fields: dict[tuple[str, ...], object]) -> str:
    before = read_frontmatter(text, id)
    head, rest = text[: before.body_start], text[before.body_start :]
    if before.warning:
        raise InvalidValueError(f"{before.warning} Then update it again.")
    if head and len(re.findall(r"(?m)^[^\S\n]*(?:---|\.\.\.|\+\+\+|[{}])", head)) < 2:
        raise _too_unusual(id)
    # Whoever sends the new text has never seen the private parts of the old, so these stay.
    hidden = [(start, text[start:end]) for start, end in private_spans(text)]
    if any(start < len(head) and "\n" in span for start, span in hidden):
        raise _holds_private(id)
    if body is not None:
        spans = (span.removesuffix("\n") for start, span in hidden if start >= len(head))
        rest = re.sub(r"(?s)[^\n].*", "", rest) + "\n\n".join((body, *spans)) + "\n"
        # Without frontmatter before it, a text that opens with --- would be read as one.
        head = head or "---\n---\n" * body.lstrip().startswith("---")
    head += "\n" * (bool(head and rest) and not head.endswith("\n"))
    expected, edited = dict(before.fields), head + rest
    for keys, value in fields.items():
        key = next((key for key in keys if key in expected), keys[0])
        if private_spans(str(expected.get(key))):
            raise _holds_private(id)
        edited = with_field(edited, key, value or None, id)
        expected.pop(plain_key(key), None)
        expected |= {key: value} if value else {}
    after = read_frontmatter(edited, id)
    if after.warning or after.fields != expected:
        raise _too_unusual(id)
    return edited


def _holds_private(id: str) -> FileError:
    problem = "its frontmatter holds private text, which this change would lose or uncover"
    return FileError(id, problem, fix="Edit the file yourself.")


def _too_unusual(id: str) -> FileError:
    problem = "its frontmatter cannot be changed without harm to the other lines"
    return FileError(id, problem, fix="Edit the file yourself.")


def _clean(text: str) -> str:
    return " ".join(redact(well_formed(text)).replace("\0", "").split())
