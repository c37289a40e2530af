"""Merges one file that both sides changed, by the rule for its kind."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from typing import TypeVar

from memclaw.core.errors import FileError
from memclaw.core.model import Fact
from memclaw.core.records import NamedTuple
from memclaw.core.settings import DEFAULT_LEGACY_ENCODING
from memclaw.language.english.months import day_in_title
from memclaw.store.aliases import parse_aliases, repeats_a_word
from memclaw.store.fact_edits import with_dates
from memclaw.store.fact_keys import holds_many, slot_of, text_key
from memclaw.store.facts import parse_facts
from memclaw.store.frontmatter import read_frontmatter, with_field
from memclaw.store.layout import ALIASES_FILE, PENDING_FILE, is_markdown
from memclaw.store.notes import as_items, parse_note
from memclaw.store.yaml_text import comments_in, yaml_value
from memclaw.sync.paths import SNAPSHOT_FILES, UPKEEP_FILE
from memclaw.text.encoding import SavedText, decode

# Consolidation sets these on every device, so a change to them is no edit by the user.
_UPKEEP_KEYS = ("clues", "stale", "flagged")
_SEPARATOR = re.compile(r"(?m)^[ \t]*§[ \t]*$")
_NEVER = "9999"

_Rule = Callable[[str, str, str, str], str | None]
_Item = TypeVar("_Item", bound=Hashable)


def merge_file(
    path: str, base: bytes, ours: bytes, theirs: bytes, legacy: str = DEFAULT_LEGACY_ENCODING
) -> bytes | None:
    """None if both versions have to be kept."""
    if path.endswith((".jsonl", "/_seen.txt")):
        lines = merge_items(base.splitlines(), ours.splitlines(), theirs.splitlines())
        return b"".join(line + b"\n" for line in lines)
    if path == UPKEEP_FILE:
        return _upkeep(base, ours, theirs)
    if path == "briefing.md" or path.startswith("briefings/"):
        return max(ours, theirs, key=_briefing_time)
    try:
        before, here, there = (decode(content, path, legacy) for content in (base, ours, theirs))
        if _reads_alike(here, before) or _reads_alike(here, there):
            return theirs
        if _reads_alike(there, before):
            return ours
        merged = _rule_for(path)(path, before.text, here.text, there.text)
        return None if merged is None else encode_merged(path, merged, here, there)
    except FileError:
        return None


def encode_merged(path: str, text: str, ours: SavedText, theirs: SavedText) -> bytes:
    """Legacy text is never written in another encoding, because it may have been misread."""
    if not ours.is_legacy:
        return theirs.encode(text)
    if theirs.is_legacy or theirs.text.isascii():
        return ours.encode(text)
    raise FileError(path, "is saved in two encodings", fix="Save it as UTF-8 on each device.")


def is_only_upkeep(path: str, base: bytes, changed: bytes, legacy: str) -> bool:
    try:
        before, after = (_authored(decode(side, path, legacy).text) for side in (base, changed))
    except FileError:
        return False
    return path.startswith("episodes/") and before == after


def _reads_alike(one: SavedText, other: SavedText) -> bool:
    """Two bytes that cannot be decoded look alike, and may still differ."""
    return one.text == other.text and "\ufffd" not in one.text


def _rule_for(path: str) -> _Rule:
    if path == ALIASES_FILE:
        return _aliases
    if path == PENDING_FILE or path.endswith(".deleted"):
        return _records
    if path in SNAPSHOT_FILES:
        return _standing_notes
    if path.startswith("semantic/") and is_markdown(path):
        return _facts
    return _memory


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _line_by_line(*versions: str) -> str | None:
    merged = merge_lines(*map(_lines, versions))
    return None if merged is None else "".join(f"{line}\n" for line in merged)


def _records(path: str, *versions: str) -> str:
    merged = _line_by_line(*versions)
    if merged is None:
        return "".join(f"{line}\n" for line in merge_items(*map(_lines, versions)))
    return merged


def _below_frontmatter(
    path: str, versions: tuple[str, ...], merge: Callable[..., str | None]
) -> str | None:
    """Lines that were written under different scopes never end up under one."""
    starts = [read_frontmatter(text, path).body_start for text in versions]
    before, here, there = (text[:start] for text, start in zip(versions, starts, strict=True))
    scopes = {parse_note(path, text, modified=0).header.scope for text in versions[1:]}
    if len(scopes) > 1 or (here != there and before not in (here, there)):
        return None
    body = merge(*(text[start:] for text, start in zip(versions, starts, strict=True)))
    return None if body is None else (there if here == before else here) + body


def _standing_notes(path: str, *versions: str) -> str | None:
    is_separated = any(_SEPARATOR.search(text) for text in versions[1:])
    return _below_frontmatter(path, versions, _entry_by_entry if is_separated else _line_by_line)


def _entry_by_entry(*versions: str) -> str | None:
    entries = ([part.strip() for part in _SEPARATOR.split(text)] for text in versions)
    merged = merge_lines(*([entry for entry in side if entry] for side in entries))
    if merged is None:
        return None
    return "\n§\n".join(merged) + ("\n§\n" if len(merged) == 1 else "\n")


def _facts(path: str, *versions: str) -> str | None:
    """The result must state the facts of both sides, and none that neither stated."""

    def stated(text: str) -> set[tuple[str, str, str]]:
        facts = parse_facts(parse_note(path, text, modified=0)).facts
        return {(fact.entity, fact.field, fact.value) for fact in facts if fact.value}

    merged = _below_frontmatter(path, versions, _line_by_line)
    before, here, there = map(stated, versions)
    if merged is None or not (here | there) - before <= stated(merged) <= here | there:
        return None
    return with_joined_histories(path, merged, *versions[1:])


def _aliases(path: str, *versions: str) -> str:
    books = [parse_aliases(text, path) for text in versions]
    words = dict.fromkeys((*books[2], *books[1]))
    groups = {word: tuple(merge_items(*(book.get(word, ()) for book in books))) for word in words}
    groups = {word: aliases for word, aliases in groups.items() if aliases}
    try:
        merged = _line_by_line(*versions)
        # Each side's line for one word would read well, but could not be edited.
        if merged and parse_aliases(merged, path) == groups and not repeats_a_word(merged):
            return merged
    except FileError:
        pass
    comments = map(comments_in, versions)
    entries = (f"{yaml_value(word)}: {yaml_value(aliases)}" for word, aliases in groups.items())
    return "".join(f"{line}\n" for line in (*merge_items(*comments), *entries))


def _authored(text: str) -> str:
    for key in _UPKEEP_KEYS:
        text = with_field(text, key, None)
    return text.removeprefix("---\n---\n")


def _memory(path: str, *versions: str) -> str | None:
    """Merges only where at most one side was edited by the user."""
    if not is_markdown(path):
        return None
    before, here, there = map(_authored, versions)
    if not before:  # the same thing, remembered on each device
        here, there = (with_field(text, "timestamp", None) for text in (here, there))
    if here != there and before not in (here, there):
        return None
    kept = versions[2] if here in (before, there) else versions[1]
    clues = (as_items(read_frontmatter(text, path).fields.get("clues")) for text in versions)
    return with_field(kept, "clues", merge_items(*clues) or None)


def _upkeep(*versions: bytes) -> bytes:
    def records(content: bytes) -> list[tuple[str, str, str]]:
        try:
            steps = json.loads(content).items()
            return [(step, key, str(state)) for step, all in steps for key, state in all.items()]
        except (ValueError, AttributeError):
            return []

    steps: dict[str, dict[str, str]] = {}
    for step, key, state in merge_items(*map(records, versions)):
        if steps.setdefault(step, {}).get(key) != "done":
            steps[step][key] = state
    return json.dumps(steps, indent=1, sort_keys=True).encode() + b"\n"


def _briefing_time(content: bytes) -> tuple[int, ...]:
    """A file's own time may only say when it arrived, so the day in its text counts."""
    text = content[:2000].decode("utf-8", "replace").lower()
    if titled := day_in_title(text):
        return titled.year, titled.month, titled.day, bool(re.search("(?m)^# midnight", text))
    day = re.search(r"(\d{4})-(\d\d)-(\d\d)", text)
    return tuple(map(int, day.groups())) if day else ()


def with_joined_histories(path: str, merged: str, ours: str, theirs: str) -> str:
    """Only learnt lines change, and only where the merge made a history that neither side had."""
    sides = [_histories(path, text) for text in (ours, theirs)]
    dropped: set[int] = set()
    for key, facts in _histories(path, merged).items():
        if any(_unplaced(facts) == _unplaced(side.get(key, [])) for side in sides):
            continue
        joined = {fact.line: fact for fact in _joined(facts)}
        for fact in facts:
            if fact.line not in joined:
                dropped.add(fact.line)
            elif joined[fact.line] != fact:
                merged = with_dates(merged, fact, joined[fact.line])
    return "\n".join(line for at, line in enumerate(merged.split("\n"), 1) if at not in dropped)


def _histories(path: str, text: str) -> dict[tuple[str, str], list[Fact]]:
    """Oldest first. In a field with many values, each value has its own."""
    histories = defaultdict(list)
    facts = parse_facts(parse_note(path, text, modified=0)).facts
    for fact in sorted(facts, key=lambda f: (f.since or "", f.source or "", f.until or _NEVER)):
        if fact.since and fact.source:
            value = text_key(fact.value) if holds_many(fact.field) else ""
            histories[slot_of(fact), value].append(fact)
    return histories


def _unplaced(facts: list[Fact]) -> list[Fact]:
    return [fact._replace(line=0) for fact in facts]


def _joined(facts: list[Fact]) -> list[Fact]:
    kept: list[Fact] = []
    for fact in facts:
        value = text_key(fact.value)
        if any((one.source, text_key(one.value)) == (fact.source, value) for one in kept):
            continue
        held = [at for at, one in enumerate(kept) if (one.until or _NEVER) > (fact.since or "")]
        same = next((at for at in held if text_key(kept[at].value) == value), None)
        for at in held if fact.changed else ():
            if at != same:
                kept[at] = kept[at]._replace(until=fact.since, ended_by=fact.source)
        if same is None:
            kept.append(fact)
        elif (fact.until or _NEVER) < (kept[same].until or _NEVER):
            kept[same] = kept[same]._replace(until=fact.until, ended_by=fact.ended_by)
    return kept


class _Edits(NamedTuple):
    """By line of the base: what comes before it, whether it is gone, and what took its place."""

    inserted: dict[int, list[str]]
    removed: set[int]
    replaced: dict[int, list[str]]


def merge_items(
    base: Sequence[_Item], ours: Sequence[_Item], theirs: Sequence[_Item]
) -> list[_Item]:
    """For items that stand on their own: what either side added, less what either removed."""
    before, here, there = Counter(base), Counter(ours), Counter(theirs)
    left = (before & here & there) + ((here - before) | (there - before))
    merged = []
    for item in (*theirs, *ours):
        if left[item] > 0:
            left[item] -= 1
            merged.append(item)
    return merged


def merge_lines(base: list[str], ours: list[str], theirs: list[str]) -> list[str] | None:
    """None if both sides rewrote one line differently."""
    here, there = _edits(base, ours), _edits(base, theirs)
    for at in here.replaced.keys() & there.replaced.keys():
        one, other = sorted((here.replaced[at], there.replaced[at]), key=len)
        if not set(one) <= set(other):
            return None
    merged: list[str] = []
    for at in range(len(base) + 1):
        merged += _interleaved(there.inserted.get(at, []), here.inserted.get(at, []))
        if at not in here.removed and at not in there.removed:
            merged += base[at : at + 1]
    return merged


def _edits(base: list[str], lines: list[str]) -> _Edits:
    edits = _Edits({}, set(), {})
    for kind, start, end, first, last in SequenceMatcher(None, base, lines).get_opcodes():
        if kind == "equal":
            continue
        edits.removed.update(range(start, end))
        if end - start == last - first:
            for at, line in zip(range(start, end), lines[first:last], strict=True):
                edits.inserted[at] = edits.replaced[at] = [line]
        elif new := lines[first:last]:
            edits.inserted[start] = new
            edits.replaced.update(dict.fromkeys(range(start, end), new))
    return edits


def _interleaved(theirs: list[str], ours: list[str]) -> list[str]:
    """Two additions at one place. Each line stays under its own item, table and heading."""
    if not theirs or not ours:
        return theirs or ours
    sections: dict[str, list[tuple[str, ...]]] = {"": []}
    leading: list[str] = []
    for lines in (theirs, ours):
        continuing = list(takewhile(lambda line: line.startswith((" ", "\t", "|")), lines))
        leading = merge_items([], continuing, leading)
        for heading, items in _sections(lines[len(continuing) :]).items():
            sections[heading] = merge_items([], items, sections.get(heading, []))
    for heading, items in sections.items():
        leading += [heading] * bool(heading) + [line for item in items for line in item]
    return leading


def _sections(lines: list[str]) -> dict[str, list[tuple[str, ...]]]:
    """An item is a line with its indented lines, or a whole table."""
    sections: dict[str, list[tuple[str, ...]]] = {"": []}
    items = sections[""]
    for line in lines:
        in_table = line.startswith("|") and bool(items) and items[-1][0].startswith("|")
        if line.startswith("#"):
            items = sections.setdefault(line, [])
        elif items and (in_table or line.startswith((" ", "\t"))):
            items[-1] += (line,)
        else:
            items.append((line,))
    return sections
