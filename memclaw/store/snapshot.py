"""Edits the entries of MEMORY.md and USER.md, and keeps both under their caps."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from memclaw.core.clock import current_time
from memclaw.core.errors import InvalidValueError, NotFoundError
from memclaw.core.model import iso_utc
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import View
from memclaw.core.settings import InjectionSettings
from memclaw.store.archive import ARCHIVE
from memclaw.store.files import all_or_nothing, append, edit_text, locked
from memclaw.store.frontmatter import read_frontmatter
from memclaw.store.notes import parse_note
from memclaw.store.public import public_text, read_public
from memclaw.text.markdown import code_lines
from memclaw.text.secrets import storable

ACTIONS = ("add", "replace", "remove")
MAX_LISTED = 100

_FILES = {"memory": "MEMORY.md", "user": "USER.md"}
_SEPARATOR = "§"
_BULLET = re.compile(r"[-*+] +(?=\S)(?![-* ]+$)")


class _Entry(NamedTuple):
    """Stands in `lines[start:end]`. `bullet` is empty in a file with § between its entries."""

    text: str
    start: int
    end: int
    bullet: str


def snapshot_file(file: str) -> str:
    if name := _FILES.get(file.lower().removesuffix(".md")):
        return name
    raise InvalidValueError(f"{file[:80]!r} has no entries to edit. Use memory or user.")


def cap_of(name: str, settings: InjectionSettings) -> int:
    return settings.memory_chars if name == "MEMORY.md" else settings.user_chars


def body_of(content: str, name: str) -> str:
    """What counts against the cap."""
    return _split(content, name)[1].strip()


def read_entries(root: Path, file: str) -> list[str]:
    name = snapshot_file(file)
    text = read_public(root / name, name) if (root / name).exists() else ""
    return [entry.text for entry in _entries(_split(text, name)[1].split("\n"))]


def edit_entries(
    root: Path,
    settings: InjectionSettings,
    view: View,
    file: str,
    action: str,
    text: str | None,
    old: str | None,
) -> list[str]:
    """Returns the entries afterwards. `old` is any part of one entry, which changes as a whole."""
    name = snapshot_file(file)
    cap = cap_of(name, settings)
    if action not in ACTIONS:
        raise InvalidValueError(f"{action[:80]!r} is not an action. Use {', '.join(ACTIONS)}.")
    if action == "remove":
        new, old = "", old or text
    else:
        new = _checked_entry(text or "", name, cap)
    if action != "add" and not (old or "").strip():
        raise InvalidValueError(f"Say which entry of {name} to {action}: give a part of it as old.")

    def change(content: str) -> str:
        if not view.sees(parse_note(name, content, modified=0).header.scope):
            raise InvalidValueError(f"{name} belongs to a scope that is not in view.")
        head, before = _split(content, name)
        lines = before.removesuffix("\n").split("\n") if before else []
        shown = public_text(content).split("\n")[head.count("\n") :][: len(lines)]
        entries = _entries(shown)
        target = None if action == "add" else _chosen(entries, old or "", name)
        if target and lines[target.start : target.end] != shown[target.start : target.end]:
            raise InvalidValueError(
                f"That entry holds private text or a secret, so edit {name} yourself."
            )
        twin = next((e for e in entries if e != target and _gist(e.text) == _gist(new)), None)
        if new and twin:
            raise InvalidValueError(f"{name} has that entry already: {twin.text}")
        after = "".join(f"{line}\n" for line in _edited(lines, entries, target, new))
        # A file that was overfilled by hand can still be made shorter.
        if (size := len(after.strip())) > max(cap, len(before.strip())):
            raise InvalidValueError(
                f"{name} would have {size:,} characters, and its cap is {cap:,}. "
                f"Shorten the text, or replace or remove an entry first. {_listing(entries)}"
            )
        if target and target.text != new:
            record = f"<!-- {action}d {iso_utc(current_time())} -->\n"
            kept = "\n".join(_rendered(target.text, "- "))
            append(root / ARCHIVE / f"{name}.deleted", f"{record}{kept}\n", durable=True)
        return head + after

    with locked(root), all_or_nothing():
        edit_text(root / name, change)
        return read_entries(root, name)


def _checked_entry(text: str, name: str, cap: int) -> str:
    # Redaction may shorten a text, but takes seconds for a huge one.
    if len(text) > cap + 100_000:
        raise InvalidValueError(
            f"The text has {len(text):,} characters, and the cap of {name} is {cap:,}. Shorten it."
        )
    text = storable(text).strip()
    text = text[bullet.end() :] if (bullet := _BULLET.match(text)) else text
    lines = [line.rstrip() for line in text.split("\n") if line.strip() not in ("", _SEPARATOR)]
    if not any(line.strip("-* ") for line in lines):
        raise InvalidValueError(f"There is nothing to put in {name}: the text is empty.")
    return "\n".join(lines)


def _split(content: str, name: str) -> tuple[str, str]:
    """Frontmatter and body. A list in the frontmatter is no entry, even if its YAML is broken."""
    frontmatter = read_frontmatter(content, name)
    start = frontmatter.body_start
    if frontmatter.warning and (closing := re.search(r"(?m)^---+[ \t]*$\n?", content[start:])):
        start += closing.end()
    head = content[:start]
    return head + "\n" * (head[-1:] not in ("", "\n")), content[start:]


def _is_separated(lines: Sequence[str]) -> bool:
    return any(line.strip() == _SEPARATOR for line in lines)


def _entries(lines: Sequence[str]) -> list[_Entry]:
    return _separated_entries(lines) if _is_separated(lines) else _bullet_entries(lines)


def _separated_entries(lines: Sequence[str]) -> list[_Entry]:
    ends = [at for at, line in enumerate(lines) if line.strip() == _SEPARATOR] + [len(lines)]
    starts = [int(lines[0].startswith("# ")), *(end + 1 for end in ends)]
    blocks = (
        [at for at in range(start, end) if lines[at].strip()]
        for start, end in zip(starts, ends, strict=False)
    )
    spans = ((block[0], block[-1] + 1) for block in blocks if block)
    return [_Entry("\n".join(lines[start:end]).strip(), start, end, "") for start, end in spans]


def _bullet_entries(lines: Sequence[str]) -> list[_Entry]:
    entries: list[_Entry] = []
    code = code_lines("\n".join(lines), first_line=0)
    for at, line in enumerate(lines):
        # Indented code belongs to the entry above it.
        if at in code and not line[:1].isspace():
            continue
        if bullet := _BULLET.match(line):
            entries.append(_Entry(line[bullet.end() :].rstrip(), at, at + 1, f"{line[0]} "))
        elif entries and entries[-1].end == at and line[:1].isspace() and line.strip():
            text = f"{entries[-1].text}\n{line.removeprefix('  ').rstrip()}"
            entries[-1] = entries[-1]._replace(text=text, end=at + 1)
    return entries


def _edited(lines: list[str], entries: list[_Entry], target: _Entry | None, new: str) -> list[str]:
    if target and new:
        return [*lines[: target.start], *_rendered(new, target.bullet), *lines[target.end :]]
    if target:
        before, after = lines[: target.start], lines[target.end :]
        return before + after if target.bullet else _without_spare_separator(before, after)
    while lines and not lines[-1].strip():
        lines = lines[:-1]
    if _is_separated(lines):
        return [*lines, *[_SEPARATOR] * (lines[-1].strip() != _SEPARATOR), *_rendered(new, "")]
    follows_entry = bool(entries) and entries[-1].end == len(lines)
    gap = [""] * (bool(lines) and not follows_entry)
    return [*lines, *gap, *_rendered(new, entries[-1].bullet if entries else "- ")]


def _without_spare_separator(before: list[str], after: list[str]) -> list[str]:
    """The last § stays, since without it the remaining entry would be read as prose."""
    lines = before + after
    marks = [at for at, line in enumerate(lines) if line.strip() == _SEPARATOR]
    del lines[next((at for at in marks if at >= len(before)), marks[-1])]
    return lines if len(marks) > 1 or not "".join(lines).strip() else [*lines, _SEPARATOR]


def _rendered(text: str, bullet: str) -> list[str]:
    first, *others = text.split("\n")
    return [bullet + first, *(" " * len(bullet) + line for line in others)]


def _chosen(entries: list[_Entry], old: str, name: str) -> _Entry:
    wanted = _gist(_BULLET.sub("", old.strip(), count=1) if _BULLET.match(old.strip()) else old)
    fitting = [entry for entry in entries if _gist(entry.text) == wanted]
    fitting = fitting or [entry for entry in entries if wanted and wanted in _gist(entry.text)]
    if not fitting:
        raise NotFoundError(f"No entry of {name} holds {old[:80]!r}. {_listing(entries)}")
    if len({_gist(entry.text) for entry in fitting}) > 1:
        raise InvalidValueError(
            f"Several entries of {name} hold {old[:80]!r}; give more of one. {_listing(fitting)}"
        )
    return fitting[0]


def _gist(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".。")


def _listing(entries: list[_Entry]) -> str:
    texts = (" ".join(entry.text.split()) for entry in entries[:MAX_LISTED])
    lines = [f"- {text[:300]}{'…' * (len(text) > 300)}" for text in texts]
    if len(entries) > MAX_LISTED:
        lines.append(f"… and {len(entries) - MAX_LISTED:,} more")
    return "\n".join(("The entries are:", *lines)) if lines else "It has no entries."
