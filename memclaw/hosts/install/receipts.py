"""What an install must remember for the uninstall. Kept with the host, since stores move."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

from memclaw.core.errors import FileError

RECEIPTS_FILE = "memclaw-install.json"


class Receipt(NamedTuple):
    """About one settings file."""

    # The name of the copy beside it; None if the file did not exist.
    backup: str | None = None
    # Of the content that install left; None once anything else has changed the file.
    fingerprint: str | None = None
    turned_memory_off: bool = False
    earlier_memory_value: Any = None


def fingerprint(content: bytes | None) -> str:
    return hashlib.sha256(content or b"").hexdigest()


def parse_receipts(path: Path, content: bytes | None) -> dict[str, Receipt]:
    """By the name of the settings file, so that they hold after the folder has moved."""
    try:
        saved = json.loads(content or b"{}")
        return {
            name: Receipt(**{key: fields[key] for key in Receipt._fields if key in fields})
            for name, fields in saved.items()
        }
    except (ValueError, TypeError, AttributeError) as error:
        fix = "Delete it and run the command again, then check the host's own memory setting."
        raise FileError(path, "this record of the install is damaged", fix=fix) from error


def format_receipts(receipts: dict[str, Receipt]) -> bytes | None:
    saved = {name: receipt._asdict() for name, receipt in receipts.items()}
    return (json.dumps(saved, indent=2) + "\n").encode() if saved else None
