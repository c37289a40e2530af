"""The command line. A module per group of commands, each loaded when it is asked for."""

from __future__ import annotations

import sys


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # Windows pipes default to a legacy code page.
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace")
    from memclaw.cli.app import app

    app(prog_name="memclaw", windows_expand_args=False)
