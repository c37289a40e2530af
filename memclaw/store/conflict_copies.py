"""Recognises, by its name, the second file that a sync tool leaves when two devices edit one."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable

from memclaw.core.records import NamedTuple
from memclaw.store.layout import SEARCHED_SNAPSHOT_FILES

# The share of the longer file's words that a doubtful copy has in common with its original.
_SHARED_WORDS = 0.6
_COMPARED_CHARS = 100_000

# Dropbox and ownCloud translate the word.
_CONFLICT = (
    r"(?:conflicted|case conflict|sync conflict|konflikt|conflicto|conflitto|conflito|conflit\b"
    r"|конфликт|競合|冲突|衝突|충돌)"
)
_DAY = r"\d{4}-\d\d-\d\d"
_CERTAIN = (
    # Dropbox, Nextcloud, Obsidian Sync and Seafile. A number follows a second conflict.
    r" ?\((?:[^()]*(?:conflicted copy|case conflict|sync conflict)|sfconflict )"
    r"(?:[^()]|\(\d+\))*\)(?: \(\d+\))?",
    rf" ?\([^()]*{_CONFLICT}[^()]*{_DAY}[^()]*\)(?: \(\d+\))?",
    # The same as `import` spells it, without brackets.
    r" -(?:[\w .-]*? )?(?:conflicted copy|case conflict)[\w .-]*",
    # Syncthing, ownCloud, memclaw, Synology Drive, Google Drive and pCloud.
    r"\.sync-conflict-\d{8}-\d{6}(?:-\w{7})?",
    r"_conflict-\d{8}-\d{6}",
    r"\.conflict-[0-9a-f]{8}",
    r"_[^_]+_\w{3}-\d\d-\d{6}-\d{4}_\w*conflict",
    r" ?(?:\[conflict(?:ed)?(?: \d+)?\]|\(conflicted(?: \d+)?\)|_conf\(\d+\))",
)
# iCloud adds " 2", Google Drive " (1)" and OneDrive the computer's name, but so do people.
_DOUBTFUL = (
    r" [2-9]",
    r" ?\([1-9]\)",
    r" -[1-9]",
    r"-(?:DESKTOP|LAPTOP|WIN)-[A-Z0-9]{5,11}(?:-\d)?",
    r"-[^-]*?-?(?:MacBook|iMac|Mac[ -]mini|Mac[ -]Studio|Surface|ThinkPad|PC\b)[\w ()-]*",
    r"-[A-Z][A-Z0-9-]{3,14}",
)
# Every name that the patterns above match fits one of these, which SQL can test.
COPY_GLOBS = (
    "*[ (]*", "*[Cc][Oo][Nn][Ff]*", "*-[A-Z]*", "*Mac*", "*Surface*", "*ThinkPad*", "*PC*",
)  # fmt: skip


class Original(NamedTuple):
    """The file that another may be a copy of. Where that is doubtful, their texts decide."""

    id: str
    is_certain: bool


def original_of(id: str) -> Original | None:
    folder, slash, name = id.rpartition("/")
    stem, dot, suffix = name.rpartition(".")
    # Most names end in a small letter or are written like a slug, and need no pattern.
    is_plain = stem.islower() and " " not in stem and "(" not in stem and "conf" not in stem
    if is_plain or (stem.replace(" ", "").isalpha() and "conflict" not in stem.lower()):
        return None
    for pattern, is_certain in (
        (f"(?i:{'|'.join(_CERTAIN)})+$", True),
        (f"(?:{'|'.join(_DOUBTFUL)})$", False),
    ):
        if (mark := re.search(pattern, stem)) and mark.start():
            return Original(f"{folder}{slash}{stem[: mark.start()]}{dot}{suffix}", is_certain)
    return None


def original_among(id: str, text_of: Callable[[str], str | None]) -> str | None:
    """The memory that `id` is a conflict copy of. `text_of` gives None for one that is absent."""
    if not (named := original_of(id)):
        return None
    # A sync tool may spell the accents of the copy's name in the other way.
    ids = [named.id, *(unicodedata.normalize(form, named.id) for form in ("NFC", "NFD"))]
    # memclaw keeps the other version of a snapshot file among the episodes.
    ids += [name for name in SEARCHED_SNAPSHOT_FILES if named.id == f"episodes/{name}"]
    for original in dict.fromkeys(ids):
        if (text := text_of(original)) is not None:
            is_copy = named.is_certain or _are_versions(id, original, text, text_of)
            return original if is_copy else None
    return None


def _are_versions(id: str, original: str, text: str, text_of: Callable[[str], str | None]) -> bool:
    """A note that states its own name is no copy, nor is one of a row that has a number 1."""
    copy, name = text_of(id) or "", id.rpartition("/")[2].rpartition(".")[0]
    stem, _, suffix = original.rpartition(".")
    if (name in copy and name not in text) or text_of(f"{stem} 1.{suffix}") is not None:
        return False
    own, other = (set(one[:_COMPARED_CHARS].split()) for one in (copy, text))
    return bool(own) and len(own & other) >= _SHARED_WORDS * max(len(own), len(other))


def without_conflict_mark(id: str) -> str:
    """The day of a conflict, which stands in the copy's name, is not the note's."""
    original = original_of(id)
    return original.id if original and original.is_certain else id
