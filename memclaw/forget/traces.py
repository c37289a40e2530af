"""Clears what this device noted in passing: briefings, run logs, the journal and the index."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from memclaw.forget.catalogue import kind_of, name_of
from memclaw.forget.plan import Plan
from memclaw.forget.subject import Subject
from memclaw.language.analyzer import terms_in
from memclaw.library.library import Library
from memclaw.store.archive import id_before_archiving
from memclaw.store.files import (
    LOCK_TIMEOUT_SECONDS,
    edit_text,
    locked,
    remove,
    remove_drafts,
    rewrite_lines,
    write_atomically,
)
from memclaw.store.journal import JOURNAL, TALLY_SUFFIX, WAITING_SUFFIX, run_log_paths
from memclaw.store.layout import UNFINISHED_PURGE
from memclaw.store.marks import forget_marks
from memclaw.store.off_record import gather_off_entries
from memclaw.store.usage import forget_uses
from memclaw.sync.run import untrack_removed

_DATABASES = ("memclaw.db", "turns.db", "no-wal")
# The start of a prompt is enough to know it by.
_PROMPT_CHARS = 80

Tells = Callable[[str], bool]


def telling(plan: Plan, subject: Subject | None) -> Tells:
    """Whether a line names a file that changes, or repeats what goes."""
    changed = {*plan.gone, *plan.drafts, *plan.renamed}
    names = {*plan.cut, *(name_of(p) if kind_of(p) != "skills" else p for p in changed)}
    lines = (" ".join(line.split()) for lines in plan.words.values() for line in lines)
    # By a word from within, which a line that has the opening must have whole.
    openings: dict[str, list[str]] = {}
    for opening in {line[:_PROMPT_CHARS] for line in lines}:
        if len(terms_in(opening)) > 1:
            inner = max(opening.split()[1:-1], key=len, default="")
            openings.setdefault(inner, []).append(opening)

    def tells(line: str) -> bool:
        likely = (opening for word in {"", *line.split()} for opening in openings.get(word, ()))
        if any(name in line for name in names) or any(opening in line for opening in likely):
            return True
        return bool(subject and subject.is_in(line)) or not plan.orphans.isdisjoint(terms_in(line))

    return tells


def clear_notes(root: Path, tells: Tells) -> None:
    """Briefings and run logs. The caller holds the store's lock."""
    for path in (root / "briefing.md", *root.glob("briefings/*.md")):
        edit_text(path, lambda text: _without(text, tells))
    for path in run_log_paths(root):
        if any(map(tells, _text_of(path).split("\n"))):
            remove(path)


def _without(briefing: str, tells: Tells) -> str:
    """Its headings and the line of its scope stay."""
    lines = briefing.split("\n")
    return "\n".join(line for line in lines if line.startswith(("#", "scope:")) or not tells(line))


def clear_records(root: Path, tells: Tells) -> None:
    """The injections and misses that quote it, and what hooks kept of conversations."""
    for path in (root / JOURNAL).glob("*.*"):
        if path.suffix in (".jsonl", ".old"):
            rewrite_lines(path, lambda line: "" if tells(_said_in(line)) else line)
    for path in (root / JOURNAL).glob("conversations/*"):
        if path.suffix != ".transcript" and tells(_said_in(_text_of(path))):
            remove(path)


def clear_history(plan: Plan, tells: Tells) -> None:
    """When a purged memory was used and marked. An id can quote its memory's words."""
    root = plan.catalogue.root
    ids = {id_before_archiving(path) for path in (*plan.gone, *plan.renamed)}
    ids |= {move.path for record in plan.removals for move in plan.catalogue.removals[record].moves}
    # A namesake may live on.
    ids -= {id for id in ids - {*plan.gone, *plan.renamed} if (root / id).exists()}
    forget_uses(root, ids)
    names = {*plan.cut, *(id.rpartition("/")[2] for id in ids)}
    forget_marks(root, names, map("\n".join, plan.words.values()))
    for path in (root / JOURNAL).rglob("*.damaged"):
        if tells(_text_of(path)):
            remove(path)


def begin_purge(root: Path, digests: Collection[str]) -> None:
    write_atomically(
        root / UNFINISHED_PURGE, json.dumps(sorted({*unfinished_purges(root), *digests}))
    )


def unfinished_purges(root: Path) -> list[str]:
    """A digest of each name that was given to them."""
    with suppress(OSError, ValueError, TypeError):
        return list(json.loads((root / UNFINISHED_PURGE).read_bytes()))
    return []


def finish_purge(library: Library) -> None:
    """Needs none of the purged words, so it can be run again until it succeeds."""
    root = library.root
    remove_drafts(root)
    untrack_removed(root)
    library.index.scrub(LOCK_TIMEOUT_SECONDS)
    with locked(root):
        gather_off_entries(root)
        # Any prompt or snapshot may quote any memory. Counts do not, and turns must not be lost.
        for path in list((root / JOURNAL).rglob("*")):
            is_arriving = path.suffix == ".tmp" and path.parent.name in ("waiting", "off")
            is_kept = is_arriving or path.suffix in (TALLY_SUFFIX, WAITING_SUFFIX, ".damaged")
            if path.is_file() and not is_kept:
                remove(path)
        for path in list((root / "index").glob("*")):
            if not path.name.startswith((*_DATABASES, "runs", ".git")):
                remove(path)
        _remove_empty_folders(root)
        remove(root / UNFINISHED_PURGE)


def _remove_empty_folders(root: Path) -> None:
    """That of a skill, or of earlier versions, is named after what it held."""
    folders = (*root.glob("archive/**/"), *root.glob("skills/*/"))
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _text_of(path: Path) -> str:
    with suppress(OSError):
        return path.read_text("utf-8", "replace")
    return ""


def _said_in(record: str) -> str:
    """The values of a JSON record, as its keys are memclaw's own words."""
    values: list[object] = []
    try:
        json.loads(record, object_hook=lambda fields: values.extend(fields.values()))
    except (ValueError, RecursionError):
        return record
    flat = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return " ".join(item for item in flat if isinstance(item, str))
