"""Marks an injection, or one of its items, as noise or as useful."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from memclaw.context.injections import read_injections
from memclaw.context.items import fact_item
from memclaw.context.marks import fact_at, weighty_words
from memclaw.context.tally import is_snapshot
from memclaw.core.clock import current_time
from memclaw.core.errors import InvalidValueError, NotFoundError
from memclaw.core.model import iso_utc
from memclaw.core.scopes import View
from memclaw.library.library import Library
from memclaw.search.analysis import analyse
from memclaw.store.files import locked
from memclaw.store.marks import NOISE, USEFUL, Mark, mark_key, read_marks, replace_marks
from memclaw.text.secrets import REDACTED

CLEAR = "clear"
_LISTED = "`memclaw injections` lists them, and --all-scopes looks in every scope."


def marked_injections(library: Library, view: View, count: int) -> list[dict[str, Any]]:
    """The latest records, newest first. Each item has its `mark`, or None."""
    marks = {_place(mark): mark.mark for mark in read_marks(library.root, view)}
    entries = [e for _, e in zip(range(count), read_injections(library.root, view), strict=False)]
    for entry in entries:
        for item in entry["items"]:
            item["mark"] = marks.get((entry["id"], item["id"], _key_of(item)))
    return entries


def mark_injection(
    library: Library, view: View, mark: str, injection: str | None, item: str | None
) -> list[Mark]:
    """Returns the marks that were made, or for `clear` those that were taken back."""
    if mark not in (NOISE, USEFUL, CLEAR):
        raise InvalidValueError(f"{str(mark)[:40]!r} is not a mark. Use noise, useful or clear.")
    library.require_store()
    id, name = str(injection or "").strip().lower(), str(item or "").strip()
    chosen = _chosen(library, view, id, name, only_marked=mark == CLEAR)
    new = [one._replace(at=iso_utc(current_time()), mark=mark) for one in chosen if mark != CLEAR]
    places = set(map(_place, chosen))
    with locked(library.root):
        old = [one for one in read_marks(library.root, view) if _place(one) in places]
        replace_marks(library.root, old, new)
    return new or old


def _chosen(library: Library, view: View, id: str, name: str, *, only_marked: bool) -> list[Mark]:
    """The items meant, all of one injection. Its marks stand in for a record that has gone."""
    marked: dict[str, list[Mark]] = {}
    for mark in reversed(read_marks(library.root, view)):
        marked.setdefault(mark.injection, []).append(mark)
    path = _Path(library, view, name)
    for entry in () if only_marked else read_injections(library.root, view):
        if id and entry["id"] != id:
            continue
        if id and is_snapshot(entry):
            raise InvalidValueError(f"{id} is a snapshot. `memclaw snapshot` edits what it holds.")
        items = [item for item in entry["items"] if path.names(item["id"], _key_of(item))]
        if items and not is_snapshot(entry):
            keywords, scopes = _keywords(library, view, entry), entry["scopes"]
            return [Mark("", "", keywords, i["id"], _key_of(i), entry["id"], scopes) for i in items]
        if id:
            raise NotFoundError(f"The injection {id} gave {path.nothing}. {_LISTED}")
    for marks in [marked.get(id, [])] if id else marked.values():
        if named := [mark for mark in marks if path.names(mark.item, mark.key)]:
            return named
    which = f"injection with the id {id[:40]!r}" if id else "recent injection"
    what = f" that gave {name[:200]!r}" if name else "" if id else " that gave something"
    raise NotFoundError(f"There is no {'marked ' * only_marked}{which}{what} in view. {_LISTED}")


class _Path:
    """An item as it was cited, PATH or PATH:LINE, even if its log has moved since; or its key."""

    def __init__(self, library: Library, view: View, text: str) -> None:
        self._root = library.root
        cited = re.fullmatch(r"(?s)(.*?)(?::(\d{1,9})(?:-\d+)?)?", text.strip("()`'\""))
        assert cited is not None
        self._path, self._line = cited[1].replace("\\", "/"), cited[2]
        self._is_any, self._name = not text, self._path.rpartition("/")[2]
        self.nothing = f"nothing from {text[:200]!r}" if text else "nothing"
        # An episode's quote is cited by its place in the log.
        chunks = library.read(view, lambda r: r.episodes_from([self._name])) if text else ()
        self._episodes = {
            header.id
            for header in (chunk.header for chunk in chunks)
            if header.source and (not self._line or header.source.covers(int(self._line)))
        }

    def names(self, id: str, key: str) -> bool:
        name, _, line = key.rpartition(":")
        if name == self._name != "":
            return self._line in (None, line)
        if self._is_any or key == self._path != "" or (id in self._episodes and not name):
            return True
        own, cited = (f"/{one}".replace("/logs/processed/", "/logs/") for one in (id, self._path))
        if not own.endswith(cited):
            return False
        is_fact = key and self._line and id.startswith("semantic/")
        fact = fact_at(self._root, id, int(self._line)) if is_fact else None
        return not fact or key == mark_key(fact_item(fact).key)


def _keywords(library: Library, view: View, entry: Mapping[str, Any]) -> list[str]:
    if isinstance(words := entry.get("keywords"), list):
        return list(map(str, words))
    if not (prompt := entry["prompt"].replace(REDACTED, " ").strip()):
        return []
    request = library.request(prompt)
    return weighty_words(library.read(view, lambda reader: analyse(request, reader)).keywords)


def _key_of(item: Mapping[str, Any]) -> str:
    return mark_key(str(item.get("key") or ""))


def _place(mark: Mark) -> tuple[str, str, str]:
    return mark.injection, mark.item, mark.key
