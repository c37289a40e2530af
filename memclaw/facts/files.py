"""The files of semantic/, read once and indexed by name and field. Callers hold the lock."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.core.model import Fact
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL
from memclaw.language.base import DECIDED
from memclaw.store.aliases import parse_aliases
from memclaw.store.fact_edits import fact_files, ways_to_add, with_dates
from memclaw.store.fact_keys import slot_of, text_key
from memclaw.store.facts import FactFile, parse_facts, render_fact
from memclaw.store.files import unused_path, write_atomically
from memclaw.store.frontmatter import compose
from memclaw.store.layout import ALIASES_FILE
from memclaw.store.notes import parse_note
from memclaw.text.encoding import SavedText, read_text

# An entity with more in one file goes on in another, so that adding a fact costs the same.
MAX_FACTS_PER_ENTRY = 60

# The key under which a scope's decisions are listed, whatever they are about.
_DECISIONS = "*decided"
_DEVICE_NAMES = re.compile(r"con|prn|aux|nul|(?:com|lpt)\d")

Stamp = tuple[int, int, int] | None


class _File(NamedTuple):
    stamp: Stamp
    saved: SavedText
    scope: str
    content: FactFile


def stamp_of(path: Path) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


class FactFiles:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._files: dict[str, _File] = {}
        # Each by scope and key, and then by file.
        self._names: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        self._facts: dict[tuple[str, str], dict[str, list[Fact]]] = defaultdict(dict)
        self._keys: dict[str, list[str]] = {}
        self._synonyms: dict[str, set[str]] = defaultdict(set)
        for id in fact_files(root):
            self._load(id)
        with suppress(FileError):  # every query warns of a broken file
            groups = parse_aliases(read_text(root / ALIASES_FILE).text, ALIASES_FILE)
            for word, others in groups.items():
                keys = {text_key(str(name)) for name in (word, *others)}
                for key in keys:
                    self._synonyms[key] |= keys

    def known_names(self, scope: str) -> set[str]:
        return {key for (at, key), files in self._names.items() if at == scope and files}

    def entities_called(self, name: str, scope: str) -> list[str]:
        """Global pages lend their names to other scopes. With several, the name is ambiguous."""
        for keys in ([text_key(name)], sorted(self._synonyms.get(text_key(name), ()))):
            for where in (scope, GLOBAL):
                names = sorted(n for key in keys for n in self._names[where, key].values())
                if found := {text_key(name): name for name in names}:
                    return list(found.values())
        return []

    def values(self, fact: Fact) -> list[Fact]:
        """All that the fact's field has held, in its scope."""
        return self._indexed(fact.scope, slot_of(fact))

    def decisions(self, scope: str) -> list[Fact]:
        return self._indexed(scope, _DECISIONS)

    def same(self, fact: Fact) -> list[Fact]:
        """The lines with this value, also `Tomas: tomas@example.com` or `Noor prefers tabs`."""
        wordings = (_wording(fact), _wording(fact._replace(field="")))
        return [found for key in set(wordings) for found in self._indexed(fact.scope, key)]

    def add(self, fact: Fact) -> str:
        """Returns the id of the file that took it."""
        key = text_key(fact.entity)
        homes = [id for id, name in self._names[fact.scope, key].items() if text_key(name) == key]
        for id in sorted(homes, key=lambda id: (len(id), id))[-2:]:
            file = self._current(id)
            if file is None or file.scope != fact.scope:
                continue
            own = fact._replace(entity=self._names[fact.scope, key].get(id, fact.entity))
            if sum(f.entity == own.entity for f in file.content.facts) >= MAX_FACTS_PER_ENTRY:
                continue
            for text in ways_to_add(file.saved.text, file.content, own):
                if self._save_if_it_reads(id, text, [*file.content.facts, own]):
                    return id
        return self._start_page(fact)

    def redate(self, old: Fact, new: Fact) -> bool:
        """False if the line cannot take the change, as a row with the value in two cells cannot."""
        file = self._current(old.path)
        facts = list(file.content.facts) if file else []
        at = next((at for at, fact in enumerate(facts) if _gist(fact) == _gist(old)), None)
        if file is None or at is None:
            return False
        text = with_dates(file.saved.text, facts[at], new)
        facts[at] = new
        return self._save_if_it_reads(old.path, text, facts)

    def _start_page(self, fact: Fact) -> str:
        key = text_key(fact.entity)
        pages = (
            self._files[id].content for at in (fact.scope, GLOBAL) for id in self._names[at, key]
        )
        aliases = sorted({a for page in pages if text_key(page.page) == key for a in page.aliases})
        scope = None if fact.scope == GLOBAL else fact.scope
        name = ".".join(_slug(part) for part in (fact.entity, scope) if part)
        id = f"semantic/{unused_path(self.root / 'semantic' / f'{name}.md').name}"
        fields = {"entity": fact.entity, "aliases": aliases, "scope": scope}
        write_atomically(self.root / id, compose(fields, render_fact(fact, "- ")))
        self._load(id)
        return id

    def _save_if_it_reads(self, id: str, text: str, expected: Sequence[Fact]) -> bool:
        content = parse_facts(parse_note(id, text, modified=0))
        if Counter(map(_gist, content.facts)) != Counter(map(_gist, expected)):
            return False
        file = self._files[id]
        write_atomically(self.root / id, raw := file.saved.encode(text))
        saved = SavedText(raw, file.saved.encoding, id)
        self._index(id, _File(stamp_of(self.root / id), saved, file.scope, content))
        return True

    def _indexed(self, scope: str, key: str) -> list[Fact]:
        for id in list(self._facts[scope, key]):
            self._current(id)
        return [fact for _, facts in sorted(self._facts[scope, key].items()) for fact in facts]

    def _current(self, id: str) -> _File | None:
        """An editor takes no lock, so a file is checked before each use."""
        if id not in self._files or self._files[id].stamp != stamp_of(self.root / id):
            self._load(id)
        return self._files.get(id)

    def _load(self, id: str) -> None:
        stamp = stamp_of(self.root / id)
        try:
            saved = read_text(self.root / id, id)
            note = parse_note(id, saved.text, modified=0)
        except FileError:  # `status` names it, and nothing is added to it
            self._index(id, None)
        else:
            self._index(id, _File(stamp, saved, note.header.scope, parse_facts(note)))

    def _index(self, id: str, file: _File | None) -> None:
        if old := self._files.pop(id, None):
            for key in self._keys.pop(id):
                self._names.get((old.scope, key), {}).pop(id, None)
                self._facts.get((old.scope, key), {}).pop(id, None)
        if file is None:
            return
        self._files[id], keys = file, self._keys.setdefault(id, [])
        for name, entity in _names_in(file.content):
            keys.append(text_key(name))
            self._names[file.scope, keys[-1]].setdefault(id, entity)
        for fact in file.content.facts:
            sentence = () if fact.field else (f"={text_key(fact.value)}",)
            decision = (_DECISIONS,) if fact.field == DECIDED else ()
            for key in {slot_of(fact), _wording(fact), *sentence, *decision}:
                keys.append(key)
                self._facts[file.scope, key].setdefault(id, []).append(fact)


def _names_in(content: FactFile) -> Iterable[tuple[str, str]]:
    """Each name, with the entity that it stands for."""
    if content.page:
        return [(name, content.page) for name in (content.page, *content.aliases)]
    return {fact.entity: fact.entity for fact in content.facts}.items()


def _wording(fact: Fact) -> str:
    return f"={slot_of(fact)} {text_key(fact.value)}"


def _gist(fact: Fact) -> tuple[str | None, ...]:
    return fact.entity, fact.field, fact.value, fact.since, fact.until


def _slug(text: str) -> str:
    slug = "-".join(re.findall(r"[^\W_]+", text_key(text)))[:30].strip("-") or "facts"
    return f"{slug}-facts" if _DEVICE_NAMES.fullmatch(slug) else slug
