"""The accounts of recent consolidation runs, in index/ since no memory depends on them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from memclaw.store.layout import id_of
from memclaw.store.writing import remove, unused_path, write_atomically

RUN_LOGS = "index/runs"
MAX_RUN_LOGS = 200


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
        yield "llm", f"{llm['model']}: {llm['calls']} calls, {tokens}"
    if report["embedded"]:
        yield "embedded", f"{report['embedded']:,} passages"
    done = ", ".join(f"{kind} {count:,}" for kind, count in report["counts"].items())
    yield "would do" if report["dry_run"] else "done", done or "nothing to change"
