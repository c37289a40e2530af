"""Reads the shipped alias packs, and reads and edits the user's semantic/aliases.yaml."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from memclaw.core.errors import FileError, InvalidValueError, NotFoundError, did_you_mean
from memclaw.store.config import load_yaml_file
from memclaw.store.files import edit_text, locked
from memclaw.store.layout import ALIASES_FILE
from memclaw.store.notes import as_items
from memclaw.store.yaml_text import YamlError, entries_of, with_value

MAX_ALIAS_CHARS = 200

_HEADER = "# word: [its aliases]. They work in both directions, and may have several words.\n"


def parse_aliases(text: str, shown_as: str) -> dict[str, tuple[str, ...]]:
    document = load_yaml_file(text, shown_as) or {}
    if not isinstance(document, dict):
        raise FileError(shown_as, "is not a mapping", fix="Write `budget: [finance, spending]`.")
    groups = {word: as_items(aliases) for word, aliases in document.items()}
    # Of a repeated key, YAML keeps only the last.
    if text.count(":") > len(groups) and any(text.count(word) > 1 for word in groups):
        for word, lists in _entries(text, shown_as).items():
            groups[word] = tuple(dict.fromkeys(one for items in lists for one in as_items(items)))
    return groups


def repeats_a_word(text: str) -> bool:
    return any(len(values) > 1 for values in _entries(text, ALIASES_FILE).values())


def _entries(text: str, shown_as: str) -> dict[str, list[object]]:
    entries: dict[str, list[object]] = {}
    for path, value, _ in load_yaml_file(text, shown_as, entries_of):
        if len(path) == 1 and path != ("<<",):
            entries.setdefault(path[0], []).append(value)
    return entries


def add_aliases(root: Path, word: str, aliases: Sequence[str]) -> tuple[str, ...]:
    word, *aliases = (" ".join(entry.split()) for entry in (word, *aliases))
    if not aliases or not all(0 < len(entry) <= MAX_ALIAS_CHARS for entry in (word, *aliases)):
        raise InvalidValueError(
            f"Give a word and at least one alias, each of 1 to {MAX_ALIAS_CHARS} characters."
        )
    merged: dict[str, str] = {}

    def add(text: str) -> str:
        entries = parse_aliases(text, ALIASES_FILE)
        key = next((key for key in entries if key.casefold() == word.casefold()), word)
        for alias in (*entries.get(key, ()), *aliases):
            merged.setdefault(alias.casefold(), alias)
        return with_alias_entry(text or _HEADER, key, tuple(merged.values()))

    with locked(root):
        edit_text(root / ALIASES_FILE, add)
    return tuple(merged.values())


def remove_aliases(root: Path, word: str, aliases: Sequence[str]) -> None:
    """Without `aliases`, the word goes from every entry."""
    target, unwanted = word.casefold(), {alias.casefold() for alias in aliases}

    def remove(text: str) -> str:
        entries, edited = parse_aliases(text, ALIASES_FILE), text
        for key, members in entries.items():
            if key.casefold() == target:
                kept = tuple(m for m in members if unwanted and m.casefold() not in unwanted)
            elif not unwanted or key.casefold() in unwanted:
                kept = tuple(member for member in members if member.casefold() != target)
            else:
                continue
            edited = edited if kept == members else with_alias_entry(edited, key, kept)
        if edited == text:
            raise NotFoundError(
                f"{ALIASES_FILE} has no such alias of {word!r}. {did_you_mean(word, entries)}"
                "A shipped pack is turned off with `aliasPacks` in config.yaml."
            )
        return edited

    with locked(root):
        edit_text(root / ALIASES_FILE, remove)


def with_alias_entry(text: str, key: str, members: Sequence[str]) -> str:
    """Without members, the entry goes."""
    try:
        if not {
            a for one in _entries(text, ALIASES_FILE).get(key, [])[:-1] for a in as_items(one)
        } <= set(members):
            raise YamlError("it is given twice")
        return with_value(text, [key], members or None)
    except YamlError as error:
        fix = "Edit it by hand, or write each entry as `word: [alias, alias]` on a line of its own."
        problem = f"the entry {key!r} cannot be edited safely: {error}"
        raise FileError(ALIASES_FILE, problem, fix=fix) from error
