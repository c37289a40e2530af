"""The off switches. One that is misspelt or malformed counts as off, and gives a warning."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from memclaw.core.patterns import fixed
from memclaw.core.scopes import normal_scope
from memclaw.core.settings import Capture
from memclaw.store.projects import repository_root

OFF_FILE = ".memclaw-off"
OFF, CAPTURE = "MEMCLAW_OFF", "MEMCLAW_CAPTURE"
# `memclaw doctor` sets it for a hook, which then answers and writes nothing.
TRIAL = "MEMCLAW_TRIAL"
# Settings under which no project is captured, and none is imported.
IN_DOUBT = Capture(enabled=False, excluded_projects=("*",))
UNTIL_MENDED = "Nothing is captured until then."

_NO, _YES = ("0", "false", "no", "off"), ("1", "true", "yes", "on")
# Claude Code's marks of a run that keeps no transcript, as with --no-session-persistence.
_SAVES_NOTHING = ("CLAUDE_CODE_STARTER_SAVES_NOTHING", "CLAUDE_CODE_SKIP_PROMPT_HISTORY")
_OTHER_VARIABLES = ("STORE", "CONFIG", "PROJECT", "AGENT", "CLIENT", "NOW", "TOKEN")
_SWITCH_WORDS = ("off", "capture", "nocapture", "disable", "enable", "incognito")
_OFF_FILE_LIKE = r"(?i)[._]?mem(?:ory)?[-_]?claw[-_. ]?off?(?:\.txt|\.md|\.rtf)*\s*"
# Folders further up may be huge, so they are asked for these names and not listed.
_OFF_FILE_NAMES = (
    OFF_FILE, f"{OFF_FILE}.txt", f"{OFF_FILE}.md", ".memclaw_off", ".memclawoff", ".memclaw.off",
    "memclaw-off", "memclaw-off.txt",
)  # fmt: skip


def is_switched_off() -> bool:
    """MEMCLAW_OFF stops both capture and injection."""
    return _value(OFF) not in ("", *_NO)


def is_no(value: str) -> bool:
    return value.strip().lower() in _NO


def is_yes(value: str) -> bool:
    return value.strip().lower() in _YES


def host_saves_nothing() -> bool:
    return any(_value(name) not in ("", *_NO) for name in _SAVES_NOTHING)


def is_capture_on(settings: Capture) -> bool:
    """The switches that hold in every project."""
    is_on = settings.enabled and not is_switched_off() and _value(CAPTURE) in ("", *_YES)
    return is_on and not _misspelt_variables()


def is_excluded(settings: Capture, scopes: Iterable[str], folder: str | None) -> bool:
    """By an off file or by capture.excludedProjects. `scopes` are like project:NAME."""
    if off_file(folder):
        return True
    if not settings.excluded_projects:
        return False
    from fnmatch import fnmatchcase

    names = set(map(normal_scope, scopes))
    # A namesake's name ends in a suffix that the user may not know of.
    names |= {fixed(r"-[0-9a-f]{8}$").sub("", name) for name in names}
    above_home = set(_upwards(os.path.realpath(os.path.expanduser("~"))))
    folders = set(_folders(folder))
    paths = {_comparable(path) for path in folders}
    # A plain subfolder and a submodule are projects of their own, and still inside this one.
    names |= {f"project:{_last_part(path)}" for path in folders - above_home}
    for entry in excluded_entries(settings):
        patterns = {entry, f"project:{entry}"}
        if fixed(r"[/\\]|^~").search(entry):
            patterns = {f"project:{_last_part(entry)}"} - {"project:*", "project:**"}
            path = os.path.expanduser(os.path.expandvars(entry.removeprefix("project:")))
            patterns |= {_comparable(path), _comparable(os.path.realpath(path.replace("\0", "")))}
        for pattern in map(normal_scope, patterns):
            if any(name == pattern or fnmatchcase(name, pattern) for name in names | paths):
                return True
    return False


def excluded_entries(settings: Capture) -> set[str]:
    """`a, b` without brackets is one text to YAML, and two names to whoever typed it."""
    entries = settings.excluded_projects
    parts = (part for entry in entries for part in (entry, *fixed(r"[,;，、\n]").split(entry)))
    return {part.strip().strip("\"'“”‘’[]").strip() for part in parts} - {""}


def off_file(folder: str | None) -> str | None:
    """The one in this folder or above it. A worktree also heeds its repository's."""
    if not folder or "\0" in folder:
        return None
    listed = (folder, repository_root(os.path.realpath(folder)))
    for place in _folders(folder):
        names = list(_OFF_FILE_NAMES)
        with suppress(OSError):
            others = os.listdir(place) if place in listed else ()
            names += (
                n for n in others if "claw" in n.lower() and fixed(_OFF_FILE_LIKE).fullmatch(n)
            )
        for name in names:
            path = os.path.join(place, name)
            # A folder called memclaw-off is more likely a checkout.
            if os.path.lexists(path) if name == OFF_FILE else os.path.isfile(path):
                return path
    return None


def off_file_warnings(folder: str | None) -> list[str]:
    if (path := off_file(folder)) and os.path.basename(path) != OFF_FILE:
        return [f"{path} is taken for {OFF_FILE}, so nothing is captured there. Rename it."]
    return []


def variable_warnings() -> list[str]:
    unclear = (name for name in (OFF, CAPTURE) if _value(name) not in ("", *_NO, *_YES))
    return [
        *(f"{name} is {os.environ[name][:40]!r}. Use 0 or 1. {UNTIL_MENDED}" for name in unclear),
        *(
            f"memclaw has no variable {name[:60]}. Use {OFF}=1 or {CAPTURE}=0. {UNTIL_MENDED}"
            for name in _misspelt_variables()
        ),
    ]


def resembles(word: str, choices: Iterable[str]) -> bool:
    from difflib import get_close_matches

    return bool(get_close_matches(fixed(r"[\W_]").sub("", word.casefold()), list(choices), 1, 0.74))


def _misspelt_variables() -> list[str]:
    names = []
    for name in os.environ:
        if name[:2].upper() != "ME" or name in (OFF, CAPTURE) or not _value(name):
            continue
        if name.removeprefix("MEMCLAW_") in _OTHER_VARIABLES or fixed("_TE(AM|ST)_").search(name):
            continue
        found = fixed(r"(?i)(me[a-z]*?(?:claw|(?=_))|mem_claw)[-_]*(.+)").fullmatch(name)
        if found and resembles(found[1], ("memclaw", "memoryclaw")) and "w" in found[1].lower():
            words = (found[2], *found[2].split("_"))
            names += [name] * any(resembles(word, _SWITCH_WORDS) for word in words)
    return names


def _value(variable: str) -> str:
    return os.environ.get(variable, "").strip().lower()


def _folders(folder: str | None) -> Iterator[str]:
    """It and those above it, as it was named and behind any links."""
    if not folder or "\0" in folder:
        return
    real = os.path.realpath(folder)
    starts = [folder, real]
    if work_tree := repository_root(real):
        with suppress(OSError, ValueError), open(os.path.join(work_tree, ".git"), "rb") as file:
            pointer = os.fsdecode(file.readline(4096)).removeprefix("gitdir:").strip()
            starts.append(
                os.path.realpath(os.path.join(work_tree, pointer)).split(f"{os.sep}.git")[0]
            )
    yield from dict.fromkeys(place for start in starts for place in _upwards(start))


def _upwards(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = "" if (parent := os.path.dirname(folder)) == folder else parent


def _comparable(path: str) -> str:
    return normal_scope(path.replace("\\", "/").rstrip("/"))


def _last_part(path: str) -> str:
    return _comparable(path).rpartition("/")[2].removesuffix(".git")
