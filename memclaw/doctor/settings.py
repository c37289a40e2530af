"""Checks config.yaml, and names the switches that are off."""

from __future__ import annotations

import os
from collections.abc import Iterator

from memclaw.core.clock import current_time
from memclaw.core.settings import Capture
from memclaw.doctor.findings import FAULT, NOTE, OK, Finding
from memclaw.library.command_lines import shell_line
from memclaw.library.library import Library
from memclaw.store.config import Configuration
from memclaw.store.switches import (
    CAPTURE,
    IN_DOUBT,
    OFF,
    TRIAL,
    UNTIL_MENDED,
    is_capture_on,
    is_switched_off,
    off_file,
    off_file_warnings,
    variable_warnings,
)


def check_config(configuration: Configuration, error: str | None) -> Iterator[Finding]:
    if error:
        yield Finding(FAULT, f"{error} Until then, hooks neither recall nor log.")
        return
    warnings = [text for text in configuration.warnings if text not in variable_warnings()]
    for warning in warnings:
        yield Finding(FAULT if UNTIL_MENDED in warning else NOTE, warning)
    if not warnings:
        yield Finding(OK, str(configuration.file) if configuration.file.exists() else "defaults")


def check_switches(library: Library, *, has_config: bool) -> Iterator[Finding]:
    """One that is spelt right is taken to be meant."""
    findings = [*_in_the_environment(), *_in_this_folder(library.caller.cwd)]
    if has_config:
        findings += _in_the_config(library)
    yield from findings
    if os.environ.get("MEMCLAW_NOW", "").strip():
        message = f"MEMCLAW_NOW holds the clock at {current_time():%Y-%m-%d %H:%M} UTC."
        yield Finding(NOTE, message, _unset("MEMCLAW_NOW"))


def _in_the_environment() -> Iterator[Finding]:
    here = "is set, so an agent started from this shell"
    if warnings := variable_warnings():
        yield from (Finding(FAULT, warning) for warning in warnings)
    elif is_switched_off():
        yield Finding(NOTE, f"{OFF} {here} neither recalls nor logs.", _unset(OFF))
    elif not is_capture_on(Capture()):
        yield Finding(NOTE, f"{CAPTURE} {here} logs nothing.", _unset(CAPTURE))
    if os.environ.get(TRIAL):
        yield Finding(FAULT, f"{TRIAL} {here} logs nothing. Only doctor sets it.", _unset(TRIAL))


def _in_this_folder(folder: str | None) -> Iterator[Finding]:
    if warnings := off_file_warnings(folder):
        yield from (Finding(FAULT, warning) for warning in warnings)
    elif path := off_file(folder):
        message = f"Nothing is logged in this folder, because of {path}."
        yield Finding(NOTE, message, shell_line(["rm", path]))


def _in_the_config(library: Library) -> Iterator[Finding]:
    capture, injection = library.settings.capture, library.settings.injection
    file = library.configuration.file
    if capture == IN_DOUBT:  # the check of the config has the cause
        pass
    elif not capture.enabled:
        yield Finding(NOTE, f"Nothing is logged, because capture.enabled is false in {file}.")
    elif not off_file(library.caller.cwd) and library.caller.is_excluded(library.root, capture):
        message = f"Nothing is logged here, because of capture.excludedProjects in {file}."
        yield Finding(NOTE, message)
    if injection.threshold >= 1:
        yield Finding(NOTE, f"injection.threshold is 1 in {file}, so only questions get memory.")
    if not injection.max_tokens:
        yield Finding(NOTE, f"injection.maxTokens is 0 in {file}, so no prompt gets memory.")


def _unset(variable: str) -> str:
    return f"Remove-Item Env:{variable}" if os.name == "nt" else f"unset {variable}"
