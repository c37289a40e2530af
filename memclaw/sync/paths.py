"""Which files are synced, in either direction, and what a conflict's second version is called."""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path

from memclaw.store.layout import TOMBSTONES_FILE, id_of, is_markdown

MAX_SYNCED_BYTES = 50 * 2**20
FOLDERS = ("episodes", "logs", "semantic", "skills", "briefings", "usage", "archive")
SNAPSHOT_FILES = ("SOUL.md", "USER.md", "MEMORY.md")
UPKEEP_FILE = "upkeep.json"
TOP_FILES = (*SNAPSHOT_FILES, "briefing.md", "projects.jsonl", TOMBSTONES_FILE, UPKEEP_FILE)

# These guard against git commands run by hand. memclaw itself goes by is_synced alone.
GIT_FILES = {
    ".gitattributes": b"* -text -filter -ident\n",
    ".gitignore": "".join(
        f"{line}\n"
        for line in ("/*", *(f"!/{name}" for name in (*FOLDERS, *TOP_FILES)), ".*", "!/.git?*")
    ).encode(),
}

_MARK = r"\.conflict-[0-9a-f]{8}"
_MARKDOWN = r".+\.(?i:md|markdown)"
_SYNCED = re.compile(
    rf"(?:episodes|logs|semantic|skills|briefings|archive)/{_MARKDOWN}"
    rf"|semantic/(?:aliases(?:{_MARK})?\.yaml|_seen\.txt)"
    r"|skills/(?!team\.json)[^/]+\.json"
    r"|usage/[^/]+\.jsonl"
    rf"|archive/{_MARKDOWN}(?:\.deleted|\.source(?:{_MARK})?\.json|\.versions/[^/]+\.txt)"
    rf"|archive/.+\.taken(?:{_MARK})?\.json"
)
# Hidden names, what a file system reads as a separator or as .git, and folders named like files.
_UNSAFE = re.compile(
    r"(?:^|/)(?:\.|~\$|/|git~\d|node_modules/|__pycache__/)|[\\\x00-\x1f\ud800-\udfff]"
    r"|[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]\.|\.(?:md|markdown|json|txt|deleted)/",
    re.IGNORECASE,
)
_NOT_ON_WINDOWS = re.compile(
    r'[<>:"|?*]|[. ]/|(?:^|/)(?:con|prn|aux|nul|com\d|lpt\d)[./]', re.IGNORECASE
)


def is_synced(path: str) -> bool:
    return path in TOP_FILES or bool(_SYNCED.fullmatch(path) and not _UNSAFE.search(path))


def is_private(path: str) -> bool:
    """The files of one device: its keys, its token, its index and its recent prompts."""
    folder = path.partition("/")[0]
    is_state = folder in ("index", "journal", ".locks") and not is_markdown(path)
    return is_state or path in ("config.yaml", "team.json")


def is_furniture(path: str) -> bool:
    """What a host or memclaw puts into a new repository, and so says nothing of what it is for."""
    return path in GIT_FILES or bool(re.fullmatch(r"(?:README|LICENSE)(?:\.md|\.txt)?", path))


def can_be_named_here(path: str) -> bool:
    return os.name != "nt" or not _NOT_ON_WINDOWS.search(path)


def folded(path: str) -> str:
    """Alike for names that macOS or Windows take for one file."""
    return unicodedata.normalize("NFC", path).casefold()


def conflict_path(path: str, blob: str) -> str:
    """Named by its content, so that a repeated merge makes no further copy."""
    folder, _, name = (f"episodes/{path}" if path in SNAPSHOT_FILES else path).rpartition("/")
    stem, _, suffix = re.sub(_MARK, "", name).rpartition(".")
    stem = stem.encode()[:220].decode(errors="ignore")
    return f"{folder}/{stem}.conflict-{blob[:8]}.{suffix}"


def is_set_up(root: Path) -> bool:
    return (root / ".git").exists()


def open_conflicts(root: Path) -> list[dict[str, str]]:
    """Each `path` whose other version, `copy`, still exists too."""
    found = []
    for folder in ("episodes", "semantic", "skills"):
        for file in (root / folder).rglob("*.conflict-*"):
            copy = id_of(file, root)
            path = re.sub(rf"{_MARK}(?=\.\w+$)", "", copy)
            if path.removeprefix("episodes/") in SNAPSHOT_FILES and not (root / path).exists():
                path = path.removeprefix("episodes/")
            if path != copy and (root / path).exists():
                found.append({"path": path, "copy": copy})
    return sorted(found, key=lambda conflict: conflict["copy"])
