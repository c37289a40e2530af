"""Checks that something consolidates the logs."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from memclaw.consolidate.schedule import KINDS, Installed, Job, keys_out_of_reach, usual_kind
from memclaw.core.clock import current_time
from memclaw.core.errors import MemclawError
from memclaw.doctor.entries import place_of
from memclaw.doctor.findings import (
    FAULT,
    NOTE,
    OK,
    CommandLine,
    Finding,
    ago,
    counted,
    is_same_place,
)
from memclaw.doctor.trials import Trials
from memclaw.store.config import Configuration
from memclaw.store.journal import run_log_paths
from memclaw.store.layout import is_markdown

# A laptop that sleeps overnight misses runs, and nothing is wrong with it.
_LEAST_WAIT, _MISSED_RUNS = timedelta(days=1), 3


def check_schedule(
    configuration: Configuration, command: CommandLine, trials: Trials
) -> Iterator[Finding]:
    root, consolidation = configuration.root, configuration.settings.consolidation
    findings: list[Finding] = []
    jobs: list[str] = []
    for kind, make_job in KINDS.items():
        job = make_job(root, (sys.executable,), consolidation.interval)
        try:
            installed = job.installed()
        except MemclawError as error:
            yield Finding(NOTE, f"Whether {kind} has a job is not known: {error}")
            continue
        if installed:
            jobs.append(kind)
            again = command("schedule", "--install", *("--kind", kind) * (kind != usual_kind()))
            for level, problem in _problems(job, installed, configuration, trials):
                findings.append(Finding(level, f"The {kind} job {problem}", again))
    if jobs:
        findings += (Finding(NOTE, text) for text in keys_out_of_reach(configuration.settings))
    runs = run_log_paths(root)[:1]
    last_run = _modified(runs[0]) if runs else None
    ran = f"consolidation last ran {ago(last_run)}" if last_run else "nothing was consolidated yet"
    for row in runs[0].read_text("utf-8", "replace").splitlines() if runs else ():
        if row.startswith("failed "):
            message = f"The last run failed in part: {row.removeprefix('failed').strip()}"
            findings.append(Finding(NOTE, message, command("consolidate")))
            break
    wait = timedelta(minutes=_MISSED_RUNS * consolidation.interval + consolidation.quiet_minutes)
    since = current_time() - max(_LEAST_WAIT, wait)
    if overdue := _count_logs_before(root, since):
        waiting = f"{counted(overdue, 'log has', 'logs have')} waited for over a day, and {ran}."
        if last_run and last_run > since:
            findings.append(Finding(NOTE, f"{waiting} A run says why.", command("consolidate")))
        elif jobs:
            message = f"{waiting} Check that {jobs[0]} runs, and catch up."
            findings.append(Finding(FAULT, message, command("consolidate")))
        else:
            message = f"{waiting} They are searched, but give no facts until a job is installed."
            findings.append(Finding(NOTE, message, command("schedule", "--install")))
    state = f"by {' and '.join(jobs)}" if jobs else "no job, and no log is overdue"
    yield from findings or [Finding(OK, f"{state}; {ran}")]


def _problems(
    job: Job, installed: Installed, configuration: Configuration, trials: Trials
) -> Iterator[tuple[str, str]]:
    *command, subcommand = installed.command or ("",)
    if not command or subcommand != "consolidate":
        yield NOTE, "has been edited, so its command is not checked."
    # Windows runs pythonw, which prints nothing.
    elif obstacle := trials.obstacle(
        [command[0].replace("pythonw.exe", "python.exe"), *command[1:]]
    ):
        yield FAULT, f"runs {obstacle}"
    elif not is_same_place(file := place_of(command, {})[1], configuration.file):
        yield NOTE if file.exists() else FAULT, f"uses another config, {file}."
    if not installed.is_enabled:
        yield FAULT, "is installed, but turned off."
    if installed.minutes not in (0, job.minutes):
        yield (
            NOTE,
            f"runs every {installed.minutes} minutes, and the config asks for {job.minutes}.",
        )


def _count_logs_before(root: Path, when: datetime) -> int:
    count = 0
    with suppress(OSError):
        for name in filter(is_markdown, os.listdir(root / "logs")):
            with suppress(OSError):  # a run has just moved it
                count += _modified(root / "logs" / name) < when
    return count


def _modified(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)
