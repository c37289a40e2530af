"""The command line. A module per group of commands, each loaded when it is asked for."""

from __future__ import annotations

import gc
import sys
import time


def main() -> None:
    started = time.monotonic()
    # Start-up and indexing make many objects and next to no cycles.
    gc.set_threshold(100_000)
    _run_if_hook(sys.argv[1:], started)
    for stream in (sys.stdout, sys.stderr):
        # Windows pipes default to a legacy code page.
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace")
    from memclaw.cli.app import app

    app(prog_name="memclaw", windows_expand_args=False)


def _run_if_hook(arguments: list[str], started: float) -> None:
    """Without click, which is slow to import and answers wrong usage with a blocking status 2."""
    options: dict[str, str] = {}
    words = []
    rest = iter(arguments)
    for argument in rest:
        name, has_value, value = argument.partition("=")
        if name in ("--store", "--config"):
            options[name] = value if has_value else next(rest, "")
        elif argument in ("-h", "--help"):
            return
        elif not argument.startswith("-"):
            words.append(argument)
    if words[:1] == ["hook"]:
        from memclaw.hosts.hook import run_hook

        store, config = options.get("--store"), options.get("--config")
        run_hook("".join(words[1:2]), store, config, started, is_plugin="--plugin" in arguments)
