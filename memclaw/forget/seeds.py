"""Where a plan starts: from a memory, from an earlier removal, or from a subject."""

from __future__ import annotations

import os
import re

from memclaw.consolidate.duplicates import merged_copies
from memclaw.core.model import Source
from memclaw.core.scopes import GLOBAL
from memclaw.forget.catalogue import kind_of, name_of
from memclaw.forget.derivatives import follow_sources, is_quotation, take_quoted, take_sources_of
from memclaw.forget.plan import ASKED, Plan
from memclaw.forget.subject import Subject, blocks_of
from memclaw.forget.wording import finish, name_words, rename, strip_fields
from memclaw.store.archive import versions_of
from memclaw.store.layout import ALIASES_FILE, is_markdown
from memclaw.store.memories import slug
from memclaw.store.notes import as_items
from memclaw.store.public import public_text
from memclaw.store.removals import Removal

_NAMING_KEYS = ("summary", "title", "name", "subject", "entity", "aliases", "alias")


def plan_memory(plan: Plan, path: str) -> None:
    """A memory, its earlier versions, its merged copies and the dialogue behind each."""
    _take_memory(plan, path, ASKED)
    follow_sources(plan)
    finish(plan)


def plan_removal(plan: Plan, record: str) -> None:
    take_removal(plan, record)
    follow_sources(plan)
    finish(plan)


def _take_memory(plan: Plan, path: str, kind: str) -> None:
    catalogue = plan.catalogue
    versions = versions_of(catalogue.root, path)
    if kind_of(path) == "episodes":
        _take_dialogue(plan, path, versions)
    plan.take_file(path, kind)
    if plan.purges:
        for record in catalogue.removals_of(path):
            take_removal(plan, record)
    if kind == ASKED and kind_of(path) == "episodes":
        archived = (
            p for p in catalogue.archived if p.startswith("archive/episodes/") and p != path
        )
        candidates = {p: catalogue.header(p) for p in archived if is_markdown(p)}
        for copy in merged_copies(catalogue.root, (path, *versions), candidates):
            _take_memory(plan, copy, "copy")


def _take_dialogue(plan: Plan, path: str, versions: list[str]) -> None:
    catalogue = plan.catalogue
    if not (source := catalogue.header(path).source):
        return
    if is_quotation(catalogue.header(path)):
        repeats = (Source(name) for name in as_items(plan.fields(path).get("repeated")))
        quotes = [plan.body(one) for one in (path, *versions)]
        found = [take_quoted(plan, said, quote) for said in (source, *repeats) for quote in quotes]
        if any(found):
            return
    if _is_shared(plan, path, source):
        return
    for log in catalogue.copies_of_log(source.log_name):
        if not plan.view.sees(catalogue.header(log).scope):
            continue
        if source.last_line is None:
            plan.take_file(log, "dialogue")
        elif plan.reaches(log):
            last = min(source.last_line, catalogue.text(log).count("\n") + 1)
            plan.take_lines(log, numbers := range(source.first_line, last + 1), "dialogue")
            plan.cut.setdefault(source.log_name, set()).update(numbers)


def _is_shared(plan: Plan, path: str, source: Source) -> bool:
    """Whether another episode stands on these lines. A purge spares them only for its twin."""
    catalogue = plan.catalogue
    others = (
        p for p in catalogue.citing(source.log_name) if p.startswith("episodes/") and p != path
    )
    headers = (catalogue.header(p) for p in others if p not in plan.gone)
    sources = [h.source for h in headers if h.source and not is_quotation(h)]
    sources = [other for other in sources if other.log_name == source.log_name]
    if plan.purges:
        return source in sources
    return any(o.covers(source.first_line) or source.covers(o.first_line) for o in sources)


def take_removal(plan: Plan, record: str) -> None:
    """For good: all that a delete or a forget put into the archive."""
    catalogue = plan.catalogue
    removal, plan.removals[record] = catalogue.removals[record], Removal()
    for move in removal.moves:
        if os.path.lexists(catalogue.root / move.to):
            plan.take_file(move.to, "dialogue" if move.source is None else "summary")
    for edit in removal.edits:
        if not edit.is_derived:
            plan.words.setdefault(edit.path, []).extend(c.before for c in edit.changes)
        if kind_of(edit.path) == "logs":
            plan.cut.setdefault(name_of(edit.path), set()).update(c.line for c in edit.changes)


def plan_subject(plan: Plan, subject: Subject, *, sees_private: bool) -> None:
    """What was said comes first, so that what was made from it is made anew and not just cut."""
    catalogue = plan.catalogue
    visible = str if sees_private else public_text
    texts = ((path, f"{name_words(path)} {text}") for path, text in plan.texts(plan.in_reach()))
    found = (path for path, text in texts if subject.is_in(text) and subject.is_in(visible(text)))
    paths = [path for path in found if plan.view.sees(catalogue.header(path).scope)]
    generated = [path for path in paths if catalogue.header(path).is_generated]
    for path in paths:
        if path not in generated:
            _take_subject(plan, subject, path, visible(plan.text(path)))
    take_sources_of(plan, [path for path in paths if kind_of(path) == "semantic"])
    for record, removal in catalogue.removals.items() if plan.purges else ():
        if all(map(plan.view.sees, removal.scopes)):
            _take_subject_from_removal(plan, subject, record)
    follow_sources(plan)
    for path in generated:
        _take_subject(plan, subject, path, visible(plan.text(path)))
    for path in paths:
        if path not in plan.gone and subject.is_in(name_words(path)):
            rename(plan, path, subject.is_in)
    finish(plan)


def _take_subject(plan: Plan, subject: Subject, path: str, text: str) -> None:
    if not plan.reaches(path):
        return None
    kind, fields = kind_of(path), plan.fields(path)
    is_skill = kind == "skills"
    titles = [title for key in _NAMING_KEYS for title in as_items([fields.get(key)])]
    title = titles[0] if titles and kind != "logs" else ""
    lines = subject.lines_in(text, plan.body_line(path), title)
    if kind != "logs" and plan.catalogue.header(path).scope != GLOBAL:
        # In broken frontmatter it counts as text, and without it the rest would be global.
        texts = plan.text(path).split("\n")
        lines = {number for number in lines if not re.match(r"(?i)\W*scope\W", texts[number - 1])}
    can_go_whole = kind in ("episodes", "semantic", "skills") and not path.endswith(
        (".deleted", ALIASES_FILE, "_pending.md")
    )
    tags = " ".join(as_items(fields.get("tags")))
    # A name that memclaw made of the opening words is no title.
    name = "" if slug(plan.body(path)).startswith(slug(name_words(path))[:40]) else name_words(path)
    is_named = any(map(subject.is_all_of, (name, *titles))) or (
        not lines and any(map(subject.is_in, (*titles, tags)))
    )
    # A line that is cut from JSON would break it.
    if can_go_whole and (is_named or (is_skill and path.endswith(".json") and lines)):
        return plan.take_file(path, ASKED)
    plan.take_lines(path, lines, ASKED)
    strip_fields(plan, path, subject.words.keys(), ASKED, subject.is_in)
    if lines and (can_go_whole or kind == "logs") and not plan.has_words(path):
        # Lines about other things that were archived need the file to come back to.
        archived = (change.before for change in plan.archived_lines(name_of(path)))
        said = (block.text for block in blocks_of("\n".join(archived)) if block.terms)
        if all(map(subject.is_in, said)):
            plan.take_file(path, ASKED)
    return None


def _take_subject_from_removal(plan: Plan, subject: Subject, record: str) -> None:
    removal = plan.catalogue.removals[record]
    if removal.subject == subject.digest:
        plan.show(record, None, ASKED, "what an earlier `forget` of these words archived")
        return take_removal(plan, record)
    for edit in removal.edits:
        numbers = subject.lines_in("\n".join(change.before for change in edit.changes))
        changes = [edit.changes[number - 1] for number in sorted(numbers)]
        plan.take_changes(record, edit.path, changes, ASKED)
    return None
