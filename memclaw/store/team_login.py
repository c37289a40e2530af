"""The team server that a store is signed in to. The file holds a token, and is never synced."""

from __future__ import annotations

import json
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.store.files import write_atomically
from memclaw.text.encoding import read_text

LOGIN_FILE = "team.json"


def read_login(root: Path) -> tuple[str, str] | None:
    """The server's address and the token."""
    path = root / LOGIN_FILE
    if not path.exists():
        return None
    try:
        login = json.loads(read_text(path).text)
        return str(login["url"]), str(login["token"])
    except (ValueError, KeyError, TypeError) as error:
        raise FileError(path, "is damaged", fix="Run `memclaw team login` again.") from error


def write_login(root: Path, url: str, token: str) -> None:
    write_atomically(root / LOGIN_FILE, json.dumps({"url": url, "token": token}) + "\n")
