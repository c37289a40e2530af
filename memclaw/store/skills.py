"""Skills: skills/NAME/SKILL.md, and MemoryClaw's skills/NAME.draft.json and skills/NAME.json."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from memclaw.core.errors import FileError, InvalidValueError, NotFoundError, did_you_mean
from memclaw.core.model import Header, Moment, Note, Passage
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL, View
from memclaw.store.files import all_or_nothing, edit_text, locked, move
from memclaw.store.frontmatter import Frontmatter, read_frontmatter, with_field
from memclaw.store.json_editor import member_spans, rewrite_json
from memclaw.store.layout import SKILLS_FOLDER, id_of, is_skill_file
from memclaw.store.notes import MAX_LIST_ITEMS, MAX_SUMMARY_CHARS, parse_note, scope_of_skipped
from memclaw.store.public import public_text
from memclaw.store.stated_scope import scope_in
from memclaw.store.timestamps import parse_timestamp
from memclaw.text.encoding import read_text, well_formed
from memclaw.text.passages import MAX_PASSAGE_CHARS, split_passages

STATUSES = DRAFT, APPROVED, REJECTED = "draft", "approved", "rejected"
UNREADABLE = "unreadable"
SOURCES_HEADING = "## Sources"

_DRAFT_SUFFIX = ".draft.json"
# The text under a heading. One # alone is the title, or a comment in a block of code.
_SECTION = r"(?ims)^#+ {}[ \t:]*$(.*?)(?=^##|^# (?:Steps|Parameters|Sources)\b|\Z)"


class Skill(NamedTuple):
    name: str
    status: str
    path: str
    scope: str = GLOBAL
    description: str = ""
    triggers: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    # The mined actions. They outlast edits to the steps, so that nothing is drafted twice.
    pattern: tuple[str, ...] = ()
    problem: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in self._asdict().items()}


def list_skills(root: Path, view: View) -> list[Skill]:
    """A file that cannot be read is listed too, with its problem."""
    folder = root / SKILLS_FOLDER
    ids = sorted(id_of(path, root) for path in (*folder.glob("*"), *folder.glob("*/*")))
    skills = (_load(root, id) for id in ids if is_skill_file(id))
    return [skill for skill in skills if view.sees(skill.scope)]


def set_skill_status(root: Path, view: View, name: str, status: str) -> Skill:
    """`name` may also be the skill's file or folder."""
    if status not in STATUSES:
        raise InvalidValueError(f"{status!r} is not a status. Use one of: {', '.join(STATUSES)}.")
    with locked(root), all_or_nothing():
        skill = _named(list_skills(root, view), name)
        if skill.problem:
            raise InvalidValueError(skill.problem)
        id = target = skill.path
        if status == APPROVED and id.endswith(_DRAFT_SUFFIX):
            # MemoryClaw knows an approved skill by this name.
            target = id.removesuffix(_DRAFT_SUFFIX) + ".json"
            if (root / target).exists():
                raise FileError(id, f"would overwrite {target}", fix="Remove one of the two.")
        edit_text(root / id, lambda text: _with_status(id, text, status))
        if target != id:
            move(root / id, root / target)
        return _load(root, target)


def parse_skill(id: str, text: str) -> Skill:
    """A skill that states no status is a draft."""
    text = public_text(text)
    if id.endswith(".json"):
        fields, problem = _json_fields(id, text), None
        scope, steps = scope_in("", Frontmatter(fields)), _texts(fields.get("steps"))
    else:
        fields, _, problem = read_frontmatter(text, id)
        scope = parse_note(id, text, modified=0).header.scope
        section = re.search(r"(?ims)^#+ Steps\b(.*?)(?=^#|\Z)", text)
        steps = tuple(re.findall(r"(?m)^(?:\d+[.)]|[-*]) +(.+)", section[1])) if section else ()
    return Skill(
        name=_text(fields.get("name")) or _file_name(id),
        status=_text(fields.get("status")).lower() or DRAFT,
        path=id,
        scope=text.scope or scope or GLOBAL,
        description=_text(fields.get("description")),
        triggers=_texts(fields.get("triggers")),
        steps=steps,
        pattern=_texts(fields.get("pattern")),
        problem=problem,
    )


def searchable_skill(id: str, text: str, modified: float) -> Note | None:
    """What the index holds of a skill: nothing, unless it is approved."""
    skill = parse_skill(id, text)
    if skill.status != APPROVED:
        return None
    if id.endswith(".json"):
        note = _json_note(skill, public_text(text), modified)
    else:
        note = parse_note(id, text, modified=modified)
        note = note._replace(passages=_instructions(note))
    summary = f"Skill {skill.name}: {skill.description}".removesuffix(": ")
    header = note.header._replace(
        summary=summary[:MAX_SUMMARY_CHARS],
        # This field is searched like tags, but makes no clue of each trigger.
        participants=(*note.header.participants, *skill.triggers),
        type="reference",
        has_summary=True,
    )
    return note._replace(header=header)


def _instructions(note: Note) -> tuple[Passage, ...]:
    """What tells how it is done. The steps are one passage, so that they are quoted together."""
    text, passages = note.text, list(note.passages)
    for section in re.finditer(_SECTION.format("(?:Parameters|Sources)"), text):
        passages = [p for p in passages if not section.start() <= p.start < section.end()]
    if steps := re.search(_SECTION.format("Steps"), text):
        start, end = steps.span(1)
        passages = [p for p in passages if not steps.start() <= p.start < end]
        own = split_passages(text[:end], start)
        is_whole = end - start <= MAX_PASSAGE_CHARS
        passages += [own[0]._replace(end=own[-1].end)] if own and is_whole else own
    return tuple(sorted(p for p in passages if not re.fullmatch("#.*", text[p.start : p.end])))


def _json_note(skill: Skill, text: str, modified: float) -> Note:
    places = member_spans(text)
    # The description and the triggers are searched as its summary and its tags.
    wanted = ("steps",) if skill.steps else ("description", "triggers")
    keys = [key for key in places if key in wanted] or list(places)
    passages: list[Passage] = []
    for start, end in sorted(places[key] for key in keys):
        passages += split_passages(text[:end], start)
    meta = _json_fields(skill.path, text).get("_meta")
    stamp = parse_timestamp(_text(meta.get("createdAt"))) if isinstance(meta, dict) else None
    moment = Moment.of(stamp.when) if stamp else Moment(float(int(modified)))
    return Note(Header(skill.path, moment, "", scope=skill.scope), text, 0, tuple(passages))


def _load(root: Path, id: str) -> Skill:
    try:
        return parse_skill(id, read_text(root / id, id).text)
    except FileError as error:
        scope = scope_of_skipped(root / id) or GLOBAL
        return Skill(_file_name(id), UNREADABLE, id, scope, problem=str(error))


def _named(skills: list[Skill], name: str) -> Skill:
    given = name.replace("\\", "/").rstrip("/")
    fitting = [s for s in skills if s.path in (given, f"{SKILLS_FOLDER}/{given}")] or [
        s for s in skills if given in (s.name, _file_name(s.path))
    ]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        paths = " or ".join(skill.path for skill in fitting[:5])
        raise NotFoundError(f"{name!r} could be {paths}. Give the path.")
    hint = did_you_mean(given, (skill.name for skill in skills))
    raise NotFoundError(f"No skill in view is called {name!r}. {hint}`memclaw skills` lists them.")


def _file_name(id: str) -> str:
    return id.split("/")[1].removesuffix(_DRAFT_SUFFIX).removesuffix(".json")


def _with_status(id: str, text: str, status: str) -> str:
    if not id.endswith(".json"):
        return with_field(text, "status", status, id)
    fields = _json_fields(id, text)
    return rewrite_json(text, fields, fields | {"status": status})


def _json_fields(id: str, text: str) -> dict[str, Any]:
    fix = "Repair or remove it."
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", None)
        raise FileError(id, "is not valid JSON", fix=fix, line=line) from error
    if not isinstance(fields, dict):
        raise FileError(id, "is not a JSON object with a name and a status", fix=fix)
    return fields


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False)
    words = public_text(well_formed(value)).split() if isinstance(value, str) else []
    return " ".join(words)[:MAX_SUMMARY_CHARS]


def _texts(value: Any) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [value]
    return tuple(filter(None, map(_text, items[:MAX_LIST_ITEMS])))
