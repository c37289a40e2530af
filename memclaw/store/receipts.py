"""What this device has published to a team: digests only, so no word or file name stays here."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.core.records import NamedTuple
from memclaw.store.files import locked, write_atomically
from memclaw.text.encoding import read_text

RECEIPTS_FILE = "published.json"


class Receipt(NamedTuple):
    """`source` and `text` are the digests of the local id and of the body."""

    source: str
    text: str
    # What the server called the version that this device sent.
    version: str
    is_withdrawn: bool = False


class Receipts(NamedTuple):
    """`by_key` goes by the digest that ends a team's id."""

    by_key: dict[str, Receipt]
    # False if the store may have published before it kept receipts.
    is_complete: bool = False


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "replace"), digest_size=8).hexdigest()


def key_of(team_id: str) -> str:
    return team_id.removesuffix(".md")[-16:]


def read_receipts(root: Path) -> Receipts:
    """A missing or damaged file is an incomplete one."""
    try:
        saved = json.loads(read_text(root / RECEIPTS_FILE).text)
        by_key = {key: Receipt(*fields) for key, fields in saved["copies"].items()}
        return Receipts(by_key, saved["complete"] is True)
    except (FileError, ValueError, KeyError, TypeError, AttributeError):
        return Receipts({})


def begin_receipts(root: Path) -> None:
    with locked(root, "receipts"):
        if not (root / RECEIPTS_FILE).exists():
            _write(root, Receipts({}, is_complete=True))


@contextmanager
def changing_receipts(root: Path) -> Iterator[dict[str, Receipt]]:
    with locked(root, "receipts"):
        receipts = read_receipts(root)
        yield receipts.by_key
        _write(root, receipts)


def _write(root: Path, receipts: Receipts) -> None:
    saved = {"complete": receipts.is_complete, "copies": receipts.by_key}
    write_atomically(root / RECEIPTS_FILE, json.dumps(saved) + "\n")
