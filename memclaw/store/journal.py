"""Short records of what happened lately on this device, in journal/. Old entries fall away."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from memclaw.core.scopes import View
from memclaw.store.files import (
    RECORDS,
    append,
    locked,
    remove,
    unused_path,
    write_atomically,
)
from memclaw.store.layout import id_of

JOURNAL = "journal"
MAX_JOURNAL_BYTES = 1_000_000
# Turns that are on their way to logs/.
WAITING_SUFFIX = ".turns"
# Counts, which quote nothing.
TALLY_SUFFIX = ".tally"
RUN_LOGS = "index/runs"
MAX_RUN_LOGS = 200


def add_entry(
    root: Path, name: str, entry: Mapping[str, Any], most_bytes: int = MAX_JOURNAL_BYTES
) -> None:
    path = root / JOURNAL / f"{name}.jsonl"
    with locked(root, RECORDS):
        with suppress(OSError):
            if path.stat().st_size > most_bytes:
                path.replace(path.with_suffix(".old"))
        append(path, json.dumps(entry, ensure_ascii=False) + "\n")


def read_entries(root: Path, name: str) -> list[dict[str, Any]]:
    """Oldest first."""
    return list(latest_entries(root, name))[::-1]


def latest_entries(root: Path, name: str) -> Iterator[dict[str, Any]]:
    """Newest first, and parsed only as far as they are taken. A damaged line costs only itself."""
    for suffix in ("jsonl", "old"):
        with suppress(OSError):
            for line in reversed((root / JOURNAL / f"{name}.{suffix}").read_bytes().splitlines()):
                with suppress(ValueError, RecursionError):
                    if isinstance(entry := json.loads(line), dict):
                        yield entry


def was_seen_from(view: View, entry: Mapping[str, Any]) -> bool:
    """Whether every scope that the entry's query saw is in `view` too."""
    scopes = entry.get("scopes")
    return view.scopes is None or (bool(scopes) and all(map(view.sees, scopes or ())))


def run_log_paths(root: Path) -> list[Path]:
    """Newest first."""
    return sorted((root / RUN_LOGS).glob("*.log"), key=lambda path: path.stem, reverse=True)


def write_run_log(root: Path, when: datetime, report: Mapping[str, Any]) -> str:
    path = unused_path(root / RUN_LOGS / f"{when:%Y-%m-%dT%H-%M-%S}.log")
    lines = (f"{label:<11}{' '.join(text.split())}\n" for label, text in report_rows(report))
    write_atomically(path, "".join(lines), durable=False)
    for old in run_log_paths(root)[MAX_RUN_LOGS:]:
        remove(old)
    return id_of(path, root)


def report_rows(report: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """A label and a line for each thing that a run did or left."""
    for change in report["changes"]:
        # A purge finds the accounts that quote a log by its name.
        sources = f", from {', '.join(change['sources'])}" if change["sources"] else ""
        yield change["kind"], f"{change['path']}: {change['detail']}{sources}"
    left: dict[str, list[str]] = {}
    for log in report["waiting"]:
        left.setdefault(log["why"], []).append(log["path"])
    for why, paths in left.items():
        yield "waiting", f"{paths[0]}{f' and {len(paths) - 1:,} more' if paths[1:] else ''}: {why}"
    yield from (("failed", failure) for failure in report["failures"])
    if llm := report["llm"]:
        tokens = f"{llm['prompt_tokens']:,} tokens in, {llm['reply_tokens']:,} out"
        cost = f", about ${llm['cost_usd']:.4f}" if "cost_usd" in llm else ""
        yield "llm", f"{llm['model']}: {llm['calls']} calls, {tokens}{cost}"
    if report["embedded"]:
        yield "embedded", f"{report['embedded']:,} passages"
    done = ", ".join(f"{kind} {count:,}" for kind, count in report["counts"].items())
    yield "would do" if report["dry_run"] else "done", done or "nothing to change"
