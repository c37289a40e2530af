"""Finds generated episodes that quote what is hidden in their log, and clears their traces."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from memclaw.consolidate.run import Run
from memclaw.core.errors import FileError
from memclaw.core.model import Header
from memclaw.language.analyzer import terms_in
from memclaw.store.files import LOCK_TIMEOUT_SECONDS, edit_text, locked, remove
from memclaw.store.frontmatter import read_frontmatter
from memclaw.store.journal import run_log_paths
from memclaw.store.public import public_text
from memclaw.text.encoding import read_text


def quoting_hidden_text(root: Path, log: str, episodes: Iterable[Header]) -> set[str]:
    """They were made by an older release, or before the user marked the words as private."""
    ids = set()
    with suppress(FileError):  # `status` names the file
        saved = read_text(root / log, log).text
        public = public_text(saved)
        hidden, known = _phrases(saved) - _phrases(public), set(terms_in(public))
        for episode in filter(lambda episode: episode.is_generated, episodes):
            text = read_text(root / episode.id, episode.id).text
            fields, body_start, _ = read_frontmatter(text, episode.id)
            quoted = hidden & (_phrases(text[body_start:]) | _phrases(str(fields.get("summary"))))
            # Public words can meet in that order by chance.
            if not all(map(known.issuperset, quoted)):
                ids.add(episode.id)
    return ids


def clear_traces_of(run: Run, ids: Collection[str]) -> None:
    def cites(text: str) -> bool:
        return any(id in text for id in ids)

    def uncited(text: str) -> str:
        return "\n".join(line for line in text.split("\n") if not cites(line))

    with locked(run.root):
        for path in run_log_paths(run.root):
            if cites(read_text(path).text):
                remove(path)
        for path in (*run.root.glob("briefing.md"), *run.root.glob("briefings/*.md")):
            edit_text(path, uncited)
    run.library.index.scrub(LOCK_TIMEOUT_SECONDS)


def _phrases(text: str) -> set[tuple[str, ...]]:
    terms = list(terms_in(re.sub(r"(?i)</?private\b[^<>]{0,200}>", " ", text)))
    return set(zip(terms, terms[1:], terms[2:], strict=False))
