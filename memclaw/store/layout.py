"""Where things lie in a store, and the files that ship with the package."""

from __future__ import annotations

import os
from pathlib import Path

MARKDOWN_SUFFIXES = (".md", ".markdown")
MEMORY_FOLDERS = ("episodes", "logs", "semantic")
SEARCHED_SNAPSHOT_FILES = ("USER.md", "MEMORY.md")
SKILLS_FOLDER, SKILL_FILE = "skills", "SKILL.md"
ALIASES_FILE = "semantic/aliases.yaml"
PENDING_FILE = "semantic/_pending.md"
INDEX_FILE = "index/memclaw.db"
TOMBSTONES_FILE = "purged.jsonl"
# While it exists, the files are purged but the index and the journal may not be.
UNFINISHED_PURGE = ".locks/unfinished-purge.json"
# The team server that the store is signed in to. It holds a token, and is never synced.
LOGIN_FILE = "team.json"

_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "__MACOSX", "@eaDir", "#recycle", "$RECYCLE.BIN")
_LOGSEQ_VERSIONS = ("/logseq/bak", "/logseq/version-files")


def shipped_file(name: str) -> Path:
    """aliases/ and config.yaml lie in the package once installed, and beside it in a checkout."""
    package = Path(__file__).parent.parent
    installed = package / "shipped"
    return (installed if installed.is_dir() else package.parent) / name


def is_markdown(name: str) -> bool:
    return name.lower().endswith(MARKDOWN_SUFFIXES) and not name.startswith((".", "~$"))


def is_skipped_folder(path: str) -> bool:
    """Hidden folders, such as .trash and .stversions, are passed over like all hidden names."""
    return path.rpartition("/")[2] in _SKIPPED_FOLDERS or f"/{path}".endswith(_LOGSEQ_VERSIONS)


def is_skill_file(id: str) -> bool:
    """skills/NAME/SKILL.md or skills/NAME.json; what else a skill brings along is not read."""
    folder, _, rest = id.partition("/")
    name, _, inner = rest.partition("/")
    is_skill = inner == SKILL_FILE if inner else name.endswith(".json")
    return folder == SKILLS_FOLDER and is_skill and not name.startswith(".")


def id_of(path: str | Path, root: Path) -> str:
    """Relative to the store with "/", also for a source outside it."""
    try:
        return os.path.relpath(path, root).replace(os.sep, "/")
    except ValueError:  # another Windows drive
        return Path(path).as_posix()


def find_log(root: Path, name: str) -> str | None:
    """The id of a log, which keeps its name when it is moved."""
    ids = (f"logs/processed/{name}", f"logs/{name}")
    return next((id for id in ids if (root / id).is_file()), None)
