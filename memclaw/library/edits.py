"""Changes a memory, in parts or as a whole, and keeps its earlier version."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from memclaw.core.errors import ConflictError, FileError, InvalidValueError
from memclaw.core.model import Moment, iso_utc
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
from memclaw.store.layout import SEARCHED_SNAPSHOT_FILES, is_skill_file
from memclaw.store.memories import check_size, checked_body
from memclaw.store.notes import parse_note
from memclaw.store.skills import parse_skill
from memclaw.store.snapshot import body_of, cap_of
from memclaw.store.stated_scope import scope_of
from memclaw.text.encoding import SavedText, read_text, unix_newlines, well_formed
from memclaw.text.private import private_spans
from memclaw.text.secrets import redact

# The key that the file uses already is the one to change.
_SUMMARY_KEYS = ("summary", "title", "description")
_TAG_KEYS = ("tags", "tag", "keywords")
# What a warning says of a file that was saved all the same.
_MEANWHILE = re.compile(
    r"; the text is searchable meanwhile|, so only --all-scopes finds this memory| It is ignored\."
)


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


def rewrite(library: Library, view: View, id: str, text: str, version: str) -> None:
    """Saves a whole file as it was typed, if `version` is still the file's."""
    text, path = unix_newlines(well_formed(text)).replace("\0", ""), library.root / id
    with locked(library.root), all_or_nothing():
        saved = read_text(path, id) if path.exists() else SavedText()
        if text == saved.text:
            return
        if version_of(saved) != version:
            raise ConflictError(f"{id} has changed since you opened it.")
        _check_rewritten(library, view, id, saved.text, text)
        if id.startswith("episodes/"):
            text = _still_dated(library, id, saved.text, text)
        content = saved.encode(text)
        if saved.raw:
            keep_version(library.root, id)
        write_atomically(path, content)


def version_of(saved: SavedText) -> str:
    return hashlib.sha256(saved.raw).hexdigest()


def scope_stated(id: str, text: str) -> str:
    """Also of a text that cannot be parsed. Empty if it states none."""
    with suppress(FileError):
        if is_skill_file(id):
            return parse_skill(id, text).scope
    return scope_of(text)


def check_edit(id: str, before: str, after: str) -> None:
    """Refuses a text with a fault that the old one did not have, since it would be misread."""
    try:
        faults = _faults(id, after)
    except FileError as error:
        raise InvalidValueError(str(error)) from None
    with suppress(FileError):
        old = _faults(id, before)
        faults = {problem: fault for problem, fault in faults.items() if problem not in old}
    if faults:
        raise InvalidValueError(" ".join(faults.values()))


def _faults(id: str, text: str) -> dict[str, str]:
    """Each warning, by its words without the line, which an edit may move."""
    if id.endswith(".json"):
        parse_skill(id, text)
        return {}
    warnings = (_MEANWHILE.sub("", w) for w in parse_note(id, text, modified=0).warnings)
    return {re.sub(r"^(:\d+)?", "", one.removeprefix(id)): one for one in warnings}


def _check_rewritten(library: Library, view: View, id: str, before: str, text: str) -> None:
    if id not in SEARCHED_SNAPSHOT_FILES and not text.strip():
        raise InvalidValueError("The text is empty. To remove a memory, archive it.")
    check_edit(id, before, text)
    if not view.sees(scope := scope_stated(id, text) or library.scanner.default_scope(id)):
        raise InvalidValueError(
            f"The scope {scope} is not in view here. Start `memclaw serve` without naming a scope."
        )
    if id in SEARCHED_SNAPSHOT_FILES:
        cap, size = cap_of(id, library.settings.injection), len(body_of(text, id))
        # A file that was overfilled by hand can still be made shorter.
        if size > cap and size > len(body_of(before, id)):
            raise InvalidValueError(
                f"{id} would have {size:,} characters, and its cap is {cap:,}. Shorten it."
            )


def _still_dated(library: Library, id: str, before: str, text: str) -> str:
    """An undated episode has the date of its file, which a write would move to today."""
    is_dated = parse_note(id, text, modified=0).header.moment.seconds
    if is_dated or read_frontmatter(text, id).warning:
        return text
    moment = Moment(float(int(modified := (library.root / id).stat().st_mtime)))
    with suppress(FileError):
        moment = parse_note(id, before, modified=modified).header.moment
    return with_field(text, "timestamp", iso_utc(moment.in_zone(library.zone)), id)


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
