"""What repeats removed words without citing a line: file names, clues, tags, links and skills."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence, Set
from contextlib import suppress
from pathlib import PurePosixPath

from memclaw.consolidate.clues import STEP as CLUES
from memclaw.consolidate.run import done_keys, key_of
from memclaw.core.errors import FileError
from memclaw.forget.catalogue import is_archived, kind_of, name_of
from memclaw.forget.plan import Plan
from memclaw.forget.subject import blocks_of
from memclaw.index.chunks import stands_for, stands_for_line
from memclaw.language.analyzer import is_common, terms_in
from memclaw.store.fact_edits import facts_in
from memclaw.store.facts import FactLine
from memclaw.store.frontmatter import plain_key
from memclaw.store.layout import PENDING_FILE, is_markdown
from memclaw.store.logs import LOG_SUFFIX
from memclaw.store.memories import slug
from memclaw.store.notes import as_items, parse_note
from memclaw.store.pending import CONFLICT, STORED_CONFLICT
from memclaw.store.public import public_text
from memclaw.store.skills import DRAFT

# These say how a file is read, and nothing about its subject.
_OWN_KEYS = (
    "timestamp", "date", "created", "scope", "type", "source", "generated", "imported", "repeated",
    "supersedes", "confidence", "status", "pattern", "channel", "metadata", "messagecount",
    "closed", "processed", "stale", "flagged", "weight",
)  # fmt: skip
_OPENING = r"\d{4}-\d\d-\d\d_|(?:user|feedback|revocation|project|reference)_|"


def name_words(path: str) -> str:
    """Without the date, the type and the checksum that memclaw adds."""
    stem = path.split("/")[1] if kind_of(path) == "skills" else PurePosixPath(name_of(path)).stem
    stem = (
        "" if kind_of(path) == "logs" else re.sub(rf"^(?:{_OPENING})|-[0-9a-f]{{6,8}}$", "", stem)
    )
    return " ".join(re.split("[-_ ]+", stem))


def rename(plan: Plan, path: str, tells: Callable[[str], bool]) -> None:
    """After what the file still says. Other kinds of file have fixed names."""
    if kind_of(path) in ("episodes", "semantic") and is_markdown(path) and path != PENDING_FILE:
        old, stem = PurePosixPath(path), ""
        with suppress(FileError):
            stem = slug(parse_note(path, plan.text(path), modified=0).header.summary)
        opening = re.findall(f"^(?:{_OPENING})", old.stem)[0]
        stem = stem if stem and not tells(stem.replace("-", " ")) else "memory"
        plan.rename(path, str(old.with_stem(opening + stem)))


def strip_fields(
    plan: Plan, path: str, terms: Set[str], kind: str, tells: Callable[[str], bool]
) -> None:
    """Of a field that tells, the items with one of the terms go, or else all of it."""
    for key, value in plan.fields(path).items():
        if key in _OWN_KEYS or not tells(str(value)):
            continue
        items = as_items(value) if key in ("tags", "clues") else value
        items = items if isinstance(items, list | tuple) else [items]
        taken = [item for item in items if not terms.isdisjoint(terms_in(str(item)))]
        kept = [item for item in items if item not in taken]
        with suppress(FileError):
            plan.change_field(path, key, kept or None, kind, ", ".join(map(str, taken)))
    if kind_of(path) != "logs":
        _take_unread_fields(plan, path, kind, tells)


def _take_unread_fields(plan: Plan, path: str, kind: str, tells: Callable[[str], bool]) -> None:
    """What is no field's value, or cannot be edited as one: keys, comments and anchors."""
    lines = plan.text(path).split("\n", plan.body_line(path) - 1)[:-1]
    is_copy, key, taken = "imported" in plan.fields(path), "", []
    for number, line in enumerate(lines, 1):
        if line[:1].isalpha():
            key = plain_key(re.split("[:=]", line)[0])
        is_ours = key in _OWN_KEYS and (
            is_copy or LOG_SUFFIX in line or key not in ("source", "metadata")
        )
        value, _, comment = f" {line}".partition(" # ")
        if tells(comment) and value.strip() and not tells(value):
            plan.change_line(path, number, value[1:].rstrip(), kind, public_text(comment))
        elif tells(line) and not (value.strip() and (is_ours or "scope" in line.lower())):
            taken.append(number)
    plan.take_lines(path, taken, kind)


def finish(plan: Plan) -> None:
    """The last step of every plan."""
    for path in [path for path in plan.drafts if kind_of(path) == "semantic" and plan.purges]:
        _take_empty_entries(plan, path)
    blocks = (block for lines in plan.words.values() for block in blocks_of("\n".join(lines)))
    terms = {term for block in blocks for term in block.terms}
    _take_orphans(plan, terms)
    for path in sorted(plan.redone - plan.renamed.keys()):
        said = set(terms_in(plan.text(path)))
        if terms.intersection(terms_in(name_words(path))) - said:
            rename(plan, path, lambda _: False)
    _relink(plan)
    if plan.purges and PENDING_FILE in plan.in_reach():
        _take_named_rivals(plan)
    for record in plan.catalogue.removals if plan.purges else ():
        _follow_purged_files(plan, record)


def _take_named_rivals(plan: Plan) -> None:
    """The first release wrote into a pending fact the value that it conflicts with."""
    for number, text in enumerate(plan.text(PENDING_FILE).split("\n"), 1):
        line = FactLine.parse(text)
        reason = line.notes.get("reason", "")
        if reason.startswith(CONFLICT) and reason != STORED_CONFLICT:
            unnamed = line.noting({"reason": STORED_CONFLICT}).render()
            plan.change_line(PENDING_FILE, number, unnamed, "fact", "")


def _take_empty_entries(plan: Plan, path: str) -> None:
    """The name of an emptied entry or page would still tell what it was about."""
    facts = facts_in(path, plan.catalogue.text(path))
    left = {fact.entity for fact in facts if plan.line(path, fact.line)}
    emptied = {fact.entity for fact in facts} - left
    lines = enumerate(plan.text(path).split("\n"), 1)
    plan.take_lines(path, [n for n, line in lines if line.strip("-*: ") in emptied], "fact")
    is_bare = plan.fields(path).keys() <= {"entity", "scope"} and not plan.has_words(path)
    if is_bare and (is_archived(path) or plan.fields(path).get("entity")):
        plan.take_file(path, "fact")


def _take_orphans(plan: Plan, terms: Set[str]) -> None:
    """An orphan is a removed word that nobody's own text still has, so its holder got it there."""
    catalogue = plan.catalogue
    skills = [p for p in catalogue.live if kind_of(p) == "skills" and plan.fields(p).get("pattern")]
    retold = sorted(filter(plan.reaches, plan.retold))
    if not (plan.purges or skills or retold):
        return
    orphans = {t for t in terms if len(t) > 2 and any(map(str.isalpha, t))}
    clued = []
    for path, text in plan.texts(p for p in plan.in_reach() if p not in (*skills, *retold)):
        if not orphans:
            break
        if (clues := re.search(r"\nclues: .*", text)) and orphans.intersection(terms_in(clues[0])):
            clued.append(path)
        if "\ngenerated: " not in text:
            orphans.difference_update(terms_in(text.replace(clues[0], "") if clues else text))
    plan.orphans = telling = {term for term in orphans if not is_common(term)}

    def tells(text: str) -> bool:
        return not telling.isdisjoint(terms_in(text))

    for path in skills:
        if plan.fields(path).get("status") == DRAFT and tells(
            str(plan.fields(path).get("triggers"))
        ):
            plan.take_file(path, "skill")
    for path, kind in (*((p, "skill") for p in skills), *((p, "episode") for p in retold)):
        blocks = blocks_of(plan.text(path), plan.body_line(path))
        is_step = re.compile(r"#|\d+\. |Seen in |None: " if kind == "skill" else "(?!)").match
        taken = (b for b in blocks if telling & b.terms and not is_step(b.text))
        plan.take_lines(path, [number for block in taken for number in block.numbers], kind)
        if plan.reaches(path):
            strip_fields(plan, path, telling, kind, tells)
            if tells(name_words(path)):
                rename(plan, path, tells)
    assigned = done_keys(catalogue.root, CLUES) if clued else ()
    for path in clued:
        header = catalogue.header(path)
        if key_of(header.id, header.clues) in assigned and tells(" ".join(header.clues)):
            plan.change_field(path, "clues", None, "clue", ", ".join(header.clues))
    for record in catalogue.removals if plan.purges else ():
        for edit in (edit for edit in plan.removal(record).edits if edit.is_derived):
            taken_back = [change for change in edit.changes if tells(change.before)]
            plan.take_changes(record, edit.path, taken_back, "echo")


def _relink(plan: Plan) -> None:
    """A link follows a new name. One to a purged memory gives way to what that one replaced."""
    catalogue = plan.catalogue
    purged = [p for p in plan.gone if plan.purges and kind_of(p) == "episodes" and is_markdown(p)]
    if not (purged or plan.renamed):
        return
    episodes = [path for path in plan.in_reach() if kind_of(path) == "episodes"]

    staying = [id for id in episodes if not is_archived(id) and id not in plan.renamed]

    def relinked(name: str) -> Sequence[str]:
        is_dangling = not any(stands_for(name, id) for id in staying)
        for path in (*plan.renamed, *purged) if is_dangling else ():
            header = catalogue.header(path)
            if stands_for(name, header.id) or stands_for_line(name, header.id):
                new = plan.renamed.get(path)
                return [new.removeprefix("archive/")] if new else header.supersedes
        return [name]

    stems = {PurePosixPath(name_of(path)).stem.lower() for path in (*plan.renamed, *purged)}
    for path, text in plan.texts(episodes):
        if "supersedes" in text.lower() and any(stem in text.lower() for stem in stems):
            names = catalogue.header(path).supersedes
            links = list(dict.fromkeys(new for name in names for new in relinked(name)))
            if links != list(names):
                plan.change_field(path, "supersedes", links or None, "link", "")


def _follow_purged_files(plan: Plan, record: str) -> None:
    """A record names files, and a name can quote its memory."""
    removal, root = plan.removal(record), plan.catalogue.root

    def is_purged(path: str) -> bool:
        is_absent = not (root / path).exists()
        return path in plan.gone or (is_absent and f"archive/{path}" in plan.gone)

    renames = (
        move
        for move in removal.renames
        if not is_purged(move.to) and plan.orphans.isdisjoint(terms_in(name_words(move.path)))
    )
    followed = removal._replace(
        moves=tuple(move for move in removal.moves if not is_purged(move.to)),
        edits=tuple(edit for edit in removal.edits if not is_purged(edit.path)),
        renames=tuple(renames),
    )
    if followed != removal:
        plan.removals[record] = followed
