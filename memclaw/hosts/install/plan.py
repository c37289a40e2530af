"""Works out every change of an install or uninstall before any file is touched."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from memclaw.core.errors import FileError
from memclaw.core.records import NamedTuple
from memclaw.hosts.install.entries import (
    Check,
    Installation,
    SettingsFile,
    Setup,
    ShapeError,
    Table,
    discard,
    ensure,
    look_up,
)
from memclaw.hosts.install.files import LEFT_ALONE, FileChange, SettingsDocument, read_if_present
from memclaw.store.files import unused_path

RECEIPTS_FILE = "memclaw-install.json"


class Receipt(NamedTuple):
    """What the uninstall needs to know of one settings file. Kept with the host, as stores move."""

    # The name of the copy beside it; None if the file did not exist.
    backup: str | None = None
    # Of the content that install left; None once anything else has changed the file.
    fingerprint: str | None = None
    turned_memory_off: bool = False
    earlier_memory_value: Any = None


class InstallPlan(NamedTuple):
    """The changes are ordered so that a run stopped after any of them can be repeated or undone."""

    changes: list[FileChange]
    warnings: list[str]


def plan_install(host: Installation, setup: Setup) -> InstallPlan:
    receipts_path = host.folder / RECEIPTS_FILE
    saved_receipts = read_if_present(receipts_path)
    receipts = parse_receipts(receipts_path, saved_receipts)
    backups, edits, warnings = [], [], []
    for file in host.settings:
        before, earlier = read_if_present(file.path), receipts.get(file.path.name)
        after, receipt, notes = _with_ours(file, before, earlier or Receipt(), setup)
        warnings += [f"{file.path}: {note}" for note in notes]
        if after == before:
            continue
        if earlier is None and before is not None:
            backup = unused_path(file.path.with_name(f"{file.path.name}.memclaw.bak"))
            backups.append(FileChange("backup", backup, None, before))
            receipt = receipt._replace(backup=backup.name)
        only_ours = earlier is None or earlier.fingerprint == fingerprint(before)
        receipts[file.path.name] = receipt._replace(
            fingerprint=fingerprint(after) if only_ours else None
        )
        edits.append(FileChange("settings", file.path, before, after))
    copies = [
        FileChange("plugin", target, read_if_present(target), read_if_present(source))
        for target, source in host.copies
    ]
    record = FileChange("receipt", receipts_path, saved_receipts, format_receipts(receipts))
    warnings += run_check(host.check, host, edits)
    return InstallPlan(_effective([*backups, record, *copies, *edits]), warnings)


def plan_uninstall(host: Installation) -> InstallPlan:
    receipts_path = host.folder / RECEIPTS_FILE
    saved_receipts = read_if_present(receipts_path)
    receipts = parse_receipts(receipts_path, saved_receipts)
    edits, backups = [], []
    for file in host.settings:
        before, receipt = read_if_present(file.path), receipts.pop(file.path.name, None)
        backup = file.path.with_name(receipt.backup) if receipt and receipt.backup else None
        original = read_if_present(backup) if backup else None
        after = _without_ours(file, before, original, receipt)
        edits.append(FileChange("settings", file.path, before, after))
        # A backup that differs from the result may still be of use.
        if backup and after == original:
            backups.append(FileChange("backup", backup, original, None))
    copies = [
        FileChange("plugin", target, read_if_present(target), None) for target, _ in host.copies
    ]
    record = FileChange("receipt", receipts_path, saved_receipts, format_receipts(receipts))
    warnings = run_check(host.remains, host, edits)
    return InstallPlan(_effective([*edits, *copies, *backups, record]), warnings)


def run_check(
    check: Check | None, host: Installation, edits: Sequence[FileChange] = ()
) -> list[str]:
    """On the host's settings as they are, or as they will be after `edits`."""
    if check is None:
        return []
    planned = {edit.path: edit.after for edit in edits}

    def data_of(file: SettingsFile) -> Table:
        content = planned[file.path] if file.path in planned else read_if_present(file.path)
        return SettingsDocument(file.path, file.syntax, content).data

    return check({file.path: data_of(file) for file in host.settings})


def _with_ours(
    file: SettingsFile, content: bytes | None, receipt: Receipt, setup: Setup
) -> tuple[bytes | None, Receipt, list[str]]:
    document = SettingsDocument(file.path, file.syntax, content)
    data = deepcopy(document.data)
    try:
        warnings = file.add(data, setup)
        if setup.disable_default_memory:
            receipt = _turn_memory_off(file, data, receipt)
        else:
            receipt = _turn_memory_back_on(file, data, receipt)
    except ShapeError as error:
        raise FileError(file.path, str(error), fix=LEFT_ALONE) from error
    _drop_emptied(data, document.data, {})
    return document.holding(data), receipt, warnings


def _without_ours(
    file: SettingsFile, content: bytes | None, original: bytes | None, receipt: Receipt | None
) -> bytes | None:
    if content is None:
        return None
    was_created = receipt is not None and receipt.backup is None
    if receipt and receipt.fingerprint == fingerprint(content):
        if was_created:
            return None
        # The original is still searched below: it may hold memclaw entries of its own.
        content = content if original is None else original
    document = SettingsDocument(file.path, file.syntax, content)
    data = deepcopy(document.data)
    file.remove(data)
    _turn_memory_back_on(file, data, receipt or Receipt())
    _drop_emptied(data, document.data, SettingsDocument(file.path, file.syntax, original).data)
    return document.holding(data)


def _turn_memory_off(file: SettingsFile, data: Table, receipt: Receipt) -> Receipt:
    if not file.memory_switch:
        return receipt
    key, off = file.memory_switch
    if (earlier := look_up(data, key)) == off:
        return receipt
    _assign(data, key, off)
    return receipt._replace(turned_memory_off=True, earlier_memory_value=earlier)


def _turn_memory_back_on(file: SettingsFile, data: Table, receipt: Receipt) -> Receipt:
    """Only where install turned it off and the user has not chosen something else since."""
    if file.memory_switch and receipt.turned_memory_off:
        key, off = file.memory_switch
        if look_up(data, key) == off:
            _assign(data, key, receipt.earlier_memory_value)
    return receipt._replace(turned_memory_off=False, earlier_memory_value=None)


def _assign(data: Table, dotted_key: str, value: object) -> None:
    parent_key, _, name = dotted_key.rpartition(".")
    if value is None:
        discard(data, dotted_key)
    else:
        (ensure(data, parent_key, dict) if parent_key else data)[name] = value


def _drop_emptied(data: Table, before: Table, original: object) -> None:
    """Removes tables and lists that held only our entries, unless the original had them."""
    original = original if isinstance(original, dict) else {}
    for key, value in list(data.items()):
        if value == before.get(key):
            continue
        if isinstance(value, dict) and isinstance(before.get(key), dict):
            _drop_emptied(value, before[key], original.get(key))
        if value in ({}, []) and key not in original:
            del data[key]


def _effective(changes: list[FileChange]) -> list[FileChange]:
    return [change for change in changes if change.before != change.after]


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
