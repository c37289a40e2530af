"""Gathers the aliases in force: the user's file and the shipped packs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.language.analyzer import ANALYZER_VERSION
from memclaw.search.expansion import AliasBook, AliasGroup
from memclaw.store.config import cached
from memclaw.store.layout import ALIASES_FILE, shipped_file
from memclaw.text.encoding import read_text


class AliasSource:
    def __init__(self, root: Path, packs: Sequence[str]) -> None:
        self._root, self._packs = root, packs
        self._own_file = root / ALIASES_FILE
        self._loaded: tuple[str, AliasBook, list[str]] | None = None

    def load(self) -> tuple[AliasBook, list[str]]:
        """The book, and a warning if the user's file is broken; the packs work without it."""
        own, unreadable = "", []
        try:
            own = read_text(self._own_file, ALIASES_FILE).text if self._own_file.exists() else ""
        except FileError as error:
            unreadable = [str(error)]
        if self._loaded is None or self._loaded[0] != own:
            texts = {ALIASES_FILE: own} | _pack_texts(self._packs)
            source = "\n".join((ANALYZER_VERSION, *texts, *texts.values()))
            book, warnings = cached(self._root, "aliases", source, lambda: _compile(texts))
            self._loaded = (own, AliasBook(*book), warnings)
        return self._loaded[1], self._loaded[2] + unreadable


def shipped_aliases(packs: Sequence[str]) -> AliasBook:
    return _compile(_pack_texts(packs))[0]


def _pack_texts(packs: Sequence[str]) -> dict[str, str]:
    return {f"{pack} pack": read_text(shipped_file(f"aliases/{pack}.yaml")).text for pack in packs}


def _compile(texts: dict[str, str]) -> tuple[AliasBook, list[str]]:
    from memclaw.store.aliases import parse_aliases

    groups, warnings = [], []
    for source, text in texts.items():
        try:
            groups += [AliasGroup(*entry, source) for entry in parse_aliases(text, source).items()]
        except FileError as error:
            warnings.append(f"{error} Its aliases are off meanwhile.")
    return AliasBook.of(groups), warnings
