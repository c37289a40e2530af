"""Reads a note's names and properties: its own entries of the frontmatter, and `key:: value`."""

from __future__ import annotations

import json
import re
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from memclaw.core.model import NOTE_TYPES, Header, Note, Passage
from memclaw.core.records import NamedTuple
from memclaw.store.conflict_copies import original_of
from memclaw.store.frontmatter import Frontmatter, plain_key, strings_in
from memclaw.store.logs import LOG_SUFFIX
from memclaw.store.names import (
    EDITORS_FIELD,
    MAX_NAME_CHARS,
    file_titles,
    has_made_up_name,
    link_target,
)
from memclaw.store.vaults import TEMPLATE, is_unfilled
from memclaw.text.markdown import code_spans, without_code
from memclaw.text.passages import MAX_PASSAGE_CHARS, split_passages

MAX_PROPERTIES, MAX_NAMES = 200, 50

# These are searched as tags, and quoted only of a note that has nothing else.
_HEAD_KEYS = ("tags", "tag", "keywords", "participants", "clues")
# What editors, site generators and memclaw keep about a file, and nobody wrote to be read.
_BOOKKEEPING = frozenset(
    """
    timestamp date created createdat datecreated modified updated updatedat datemodified lastmod
    tags tag keywords participants clues clue scope confidence supersedes halflife halflifedays
    generated imported messagecount sharedwith originsessionid sessionid nodetype
    id uid uuid guid cssclass cssclasses permalink slug banner bannerx bannery bannericon icon
    iconcolor sticker obsidianuimode obsidianeditingmode kanbanplugin excalidrawplugin srdue
    srinterval srease
    """.split()  # noqa: SIM905
)
_WRITTEN_KEYS = _BOOKKEEPING | {"summary", "type"}
# These are bookkeeping with a switch or a number for a value, but "position: cook" is not.
_SETTINGS = frozenset(
    """
    processed closed stale weight publish dgpublish dghome draft share toc comments pinned math
    position sidebarposition navorder order x y width height zoom template
    """.split()  # noqa: SIM905
)
_SETTING_VALUE = r"(?i)true|false|yes|no|[\d., -]+"
_VIEW = r"(?m)^```+(?:dataview|dataviewjs|base|query|tasks|leaflet)[ \t]*$"
_PICTURE = r"(?i)\S.*\.(?:png|jpe?g|gif|webp|svg|avif)(?:\]\]|\?\S*)?"
_YAML_KEY = r"""(?m)^( *)("[^"\n]*"|'[^'\n]*'|[^\s#-].{0,100}?)[ \t]*:(?=\s|\Z)"""
_TOML_KEY = r"""(?m)^[ \t]*(\[{0,2})[ \t]*("[^"\n]*"|'[^'\n]*'|[\w-]+)[\w. \t"-]*[=\]]"""
# Dataview's and Logseq's fields: on a line of their own, or in brackets within one.
_INLINE_FIELD = (
    r"(?m)(?:^[ \t>]*+(?:[-*+] )?|(?<=[\[(]))\**+([^\W\d][\w .-]{0,40}?)\**::(?=\s|$)"
    r"(?=(.{0,300}))"
)


class Property(NamedTuple):
    """An entry of the frontmatter with its key, as offsets into the text."""

    key: str
    start: int
    end: int


def with_names_and_properties(note: Note, frontmatter: Frontmatter, heading: str) -> Note:
    """Each property of the frontmatter becomes a passage, before those of the body."""
    header, text = note.header, note.text
    if not heading and _is_as_memclaw_writes(note, frontmatter.fields):
        return note
    has_more = frontmatter.fields.keys() & _HEAD_KEYS or header.has_summary
    if (told := _without_views(note)) is not note.passages and (told or has_more):
        note = note._replace(passages=told)
    fields = frontmatter.fields
    if isinstance(nested := fields.get("metadata"), dict):
        fields = {plain_key(key): value for key, value in nested.items()} | fields
    inline = _inline_fields(text, note.body_start)
    properties = _properties(note, frontmatter, fields)
    keys = [entry.key for entry in properties] + [key for key, _ in inline]
    keys += [key for entry in properties for key in _inner_keys(fields[plain_key(entry.key)])]

    stated = {plain_key(key): value for key, value in reversed(inline)} | fields
    by_file = () if has_made_up_name(header.id) else file_titles(header.id)
    titles = [*by_file, *strings_in([stated.get("title"), stated.get("name")]), heading]
    header = header._replace(
        titles=_names(titles),
        aliases=_names(_listed(stated.get("aliases")) + _listed(stated.get("alias"))),
        keys=tuple(dict.fromkeys(keys))[:MAX_PROPERTIES],
        properties_end=properties[-1].end if properties else 0,
        may_be_copy=original_of(header.id) is not None,
    )
    if by_file and not header.has_summary and (keys or not note.passages):
        # A property says nothing without the name of what it belongs to.
        header = header._replace(summary=by_file[-1])
    if stated.get("template") == "true" or "template" in dict(inline) or is_unfilled(text):
        header = header._replace(set_aside=TEMPLATE)
    if not properties:
        return note._replace(header=header)
    passages = [one for entry in properties for one in _passages(text, entry)]
    return note._replace(
        header=header, passages=tuple(sorted((*passages, *note.passages), key=lambda p: p.start))
    )


def _properties(note: Note, frontmatter: Frontmatter, fields: Mapping[str, Any]) -> list[Property]:
    own = _own_keys(fields, note.header) if note.body_start and not frontmatter.warning else set()
    if not (own or note.passages):
        own = {key for key in _HEAD_KEYS if fields.get(key)}
    if not own:
        return []
    entries = list(_entries_in(note.text, note.body_start, fields))
    if own - {plain_key(entry.key) for entry in entries} - frontmatter.fields.keys():
        own.add("metadata")  # Its entries have no lines of their own.
    # A summary may be a passage already.
    taken = [passage.start for passage in note.passages[:4] if passage.start < note.body_start]
    return [
        entry
        for entry in entries
        if plain_key(entry.key) in own and not any(entry.start <= at < entry.end for at in taken)
    ][:MAX_PROPERTIES]


def _is_as_memclaw_writes(note: Note, fields: Mapping[str, Any]) -> bool:
    """Most memories have neither a name nor a property, and indexing should not pay for them."""
    id, text = note.header.id, note.text
    return (
        has_made_up_name(id)
        and _WRITTEN_KEYS.issuperset(fields)
        and fields.get("type", "episode") in NOTE_TYPES
        and bool(note.passages)
        and not ("::" in text or "{{" in text or "<%" in text or "```" in text or original_of(id))
    )


def _without_views(note: Note) -> tuple[Passage, ...]:
    """An editor shows other notes in place of a query, whose own words are all their keys."""
    text = note.text
    if "```" not in text or not (openings := {m.start() for m in re.finditer(_VIEW, text)}):
        return note.passages
    views = [span for span in code_spans(text) if span[0] in openings]
    starts = [start for start, _ in views]

    def is_view(passage: Passage) -> bool:
        at = bisect(starts, passage.start)
        return bool(at) and passage.end <= views[at - 1][1]

    told = [passage for passage in note.passages if not is_view(passage)]
    # A heading goes with them when nothing else stands under it.
    over_views = {one.start for p in note.passages if is_view(p) for one in p.above}
    over_text = {one.start for p in told if p.start not in over_views for one in p.above}
    return tuple(p for p in told if p.start not in over_views or p.start in over_text)


def _own_keys(fields: Mapping[str, Any], header: Header) -> set[str]:
    keys = fields.keys() - _BOOKKEEPING
    if isinstance(fields.get("metadata"), dict):
        keys.remove("metadata")
    return {
        key
        for key in keys
        if (value := " ".join(strings_in(fields[key]))) and not _is_kept_for(header, key, value)
    }


def _is_kept_for(header: Header, key: str, value: str) -> bool:
    """Whether it is bookkeeping with this value, or the header has it already."""
    if key in _SETTINGS or key.startswith("dg"):
        return bool(re.fullmatch(_SETTING_VALUE, value))
    if key in ("summary", "title", "description", "name", "subject"):
        return " ".join(value.split())[:200] in header.summary
    if key == "type":
        return value.lower() in NOTE_TYPES
    if key in ("source", "decisions"):
        return header.source is not None
    if key == "repeated":
        return LOG_SUFFIX in value
    if key == "author":
        return header.id.startswith("team/")
    is_picture = "." in value and re.fullmatch(_PICTURE, value[:2000])
    return (key, value) == ("flagged", "archive") or bool(is_picture)


def _passages(text: str, entry: Property) -> Iterator[Passage]:
    if entry.end - entry.start <= MAX_PASSAGE_CHARS:
        yield Passage(entry.start, entry.end)
    else:
        yield from (Passage(p.start, p.end) for p in split_passages(text[: entry.end], entry.start))


def _inner_keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _inner_keys(item)


def _listed(value: Any) -> list[str]:
    """A list's items may have commas of their own."""
    return value.split(",") if isinstance(value, str) else strings_in(value)


def _names(names: Sequence[str]) -> tuple[str, ...]:
    plain = dict.fromkeys([" ".join(link_target(name).split()) for name in names if name])
    return tuple([name for name in plain if 0 < len(name) <= MAX_NAME_CHARS][:MAX_NAMES])


def _entries_in(text: str, end: int, fields: Mapping[str, Any]) -> Iterator[Property]:
    """Where the entries stand in a sound frontmatter. Those under `metadata` count as its own."""
    opening = len(text[:end]) - len(text[:end].lstrip())
    closing = text.rfind("\n", 0, len(text[:end].rstrip()))
    find = {"+": _toml_keys, "{": _json_keys}.get(text[opening], _yaml_keys)
    starts = list(find(text[:closing], opening + 1, fields))
    if not starts and (brace := text.find("{", opening, closing)) >= 0:
        starts = [(key, brace) for key in fields if key not in _BOOKKEEPING][:1]
    for (key, start), (_, after) in zip(starts, [*starts[1:], ("", closing)], strict=False):
        lines = text[start:after].rstrip().split("\n")
        while lines[1:] and lines[-1].lstrip()[:1] in ("", "#"):
            lines.pop()
        yield Property(key, start, start + len("\n".join(lines).rstrip(", ")))


def _yaml_keys(block: str, start: int, fields: Mapping[str, Any]) -> Iterator[tuple[str, int]]:
    top = inner = None
    in_metadata = False
    for found in re.compile(_YAML_KEY).finditer(block, start):
        key, indent = found[2].strip("\"'"), len(found[1])
        top = indent if top is None else top
        if indent == top and plain_key(key) in fields:
            in_metadata = plain_key(key) == "metadata"
            yield key, found.start(2)
        elif in_metadata and indent == (inner := inner or indent):
            yield key, found.start(2)


def _toml_keys(block: str, start: int, fields: Mapping[str, Any]) -> Iterator[tuple[str, int]]:
    """A table is one entry, up to the next table."""
    in_table = False
    for found in re.compile(_TOML_KEY).finditer(block, start):
        if plain_key(key := found[2].strip("\"'")) in fields and (found[1] or not in_table):
            in_table = bool(found[1])
            yield key, found.start(1)


def _json_keys(block: str, start: int, fields: Mapping[str, Any]) -> Iterator[tuple[str, int]]:
    decode, colon = json.JSONDecoder().raw_decode, re.compile(r"\s*:\s*")
    while (start := block.find('"', start)) >= 0:
        try:
            key, end = decode(block, start)
            if not (between := colon.match(block, end)):
                return
            yield key, start
            start = decode(block, between.end())[1]
        except ValueError:
            return


def _inline_fields(text: str, start: int) -> list[tuple[str, str]]:
    """Key and value, outside code."""
    if text.find("::", start) < 0:
        return []
    prose = re.sub(EDITORS_FIELD, "", without_code(text[start:]))
    found = islice(re.finditer(_INLINE_FIELD, prose), MAX_PROPERTIES)
    return [(field[1], field[2].strip()) for field in found]
