"""Creates a store, and writes new memories into it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from memclaw.core.errors import FileError, InvalidValueError
from memclaw.core.model import iso_utc
from memclaw.store.files import failing_clearly, locked, make_folder, write_atomically
from memclaw.store.frontmatter import compose, read_frontmatter
from memclaw.store.layout import MEMORY_FOLDERS, id_of, shipped_file
from memclaw.text.encoding import MAX_FILE_BYTES, read_text
from memclaw.text.secrets import storable

# The rest of a file's limit is left for the frontmatter.
MAX_TEXT_BYTES = MAX_FILE_BYTES - 2**20
TOO_LONG = "The text is over the limit of 19 MB. Save it in several parts."

# The second in which a memory was last saved, and how many were saved in it.
LAST_SAVED_FILE = ".locks/last-saved"


def create_store(root: Path) -> list[str]:
    """Adds what is missing and changes nothing else. Returns what it added."""
    created = [f"{name}/" for name in MEMORY_FOLDERS if not (root / name).is_dir()]
    with failing_clearly(root):
        for name in created:
            make_folder(root / name)
    if not (root / "config.yaml").exists():
        write_atomically(root / "config.yaml", shipped_file("config.yaml").read_bytes())
        created.append("config.yaml")
    return created


def check_size(*texts: str | None) -> None:
    """Comes before redaction, which takes seconds for a text of this size."""
    if sum(len(text.encode("utf-8", "replace")) for text in texts if text) > MAX_TEXT_BYTES:
        raise InvalidValueError(TOO_LONG)


def checked_body(text: str) -> str:
    check_size(text)
    body = storable(text).strip("\n").rstrip()
    if not body:
        raise InvalidValueError("There is nothing to remember: the text is empty.")
    check_size(body)
    return body


def write_memory(
    root: Path, body: str, when: datetime, fields: Mapping[str, object], *, is_now: bool = False
) -> str:
    """Returns the id. Saving the same memory twice on one day gives the same id.

    `is_now` says that `when` is the clock's, so that the order within its second is ours to keep.
    """
    markdown = compose({"timestamp": iso_utc(when), **fields}, body)
    stem = f"{when:%Y-%m-%d}_{slug(str(fields.get('summary') or body))}"
    with locked(root):
        path, number = root / "episodes" / f"{stem}.md", 1
        while path.exists():
            if _holds(path, markdown):
                return id_of(path, root)
            number += 1
            path = path.with_name(f"{stem}-{number}.md")
        if is_now:
            markdown = compose({"timestamp": _next_timestamp(root, when), **fields}, body)
        write_atomically(path, markdown)
    return id_of(path, root)


def _next_timestamp(root: Path, when: datetime) -> str:
    """Each further memory of one second is a microsecond later, so the files hold the order."""
    second, path, earlier = iso_utc(when), root / LAST_SAVED_FILE, 0
    with suppress(FileError, ValueError):
        last, count = read_text(path).text.split()
        earlier = int(count) if last == second else 0
    write_atomically(path, f"{second} {earlier + 1}\n", durable=False)
    return f"{second[:-1]}.{earlier:06}Z" if earlier else second


def slug(text: str) -> str:
    """Short enough, in bytes too, for every file system."""
    words = re.findall(r"[^\W_]+", text[:200].lower().replace("'", ""))
    return "-".join(words[:7])[:48].strip("-") or "memory"


def _holds(path: Path, markdown: str) -> bool:
    try:
        return _apart_from_time(read_text(path).text) == _apart_from_time(markdown)
    except FileError:
        return False


def _apart_from_time(markdown: str) -> tuple[object, str]:
    frontmatter = read_frontmatter(markdown, "")
    return frontmatter.fields | {"timestamp": None}, markdown[frontmatter.body_start :]
