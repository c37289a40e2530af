"""Starts a throw-away PostgreSQL, and team servers on it. The tests use it too."""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def postgres_programs() -> Path | None:
    """The folder of a PostgreSQL with pgvector: POSTGRES_BIN, or the one on PATH."""
    found = shutil.which("initdb", path=os.environ.get("POSTGRES_BIN"))
    folder = Path(found).resolve().parent if found else None
    if folder and (folder / "pg_config").exists():
        shared = subprocess.check_output([folder / "pg_config", "--sharedir"], text=True).strip()
        return folder if Path(shared, "extension/vector.control").exists() else None
    return folder


@contextmanager
def running_postgres(programs: Path) -> Iterator[str]:
    """Yields a superuser's DSN, on loopback."""
    # PostgreSQL refuses to run as root.
    account: dict[str, Any] = (
        {"user": "nobody"} if hasattr(os, "geteuid") and os.geteuid() == 0 else {}
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if account:
            shutil.chown(folder, "nobody")

        def run(program: str, *arguments: str) -> None:
            command = [str(programs / program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL, **account)

        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        run("pg_ctl", "-w", "-l", f"{folder}/log", "-o", options, "start")
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


@contextmanager
def team_server(
    dsn: str, *options: str, config: Path | None = None
) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """Yields its address and its process."""
    configured = ["--config", str(config)] if config else []
    command = [
        sys.executable,
        "-m",
        "memclaw",
        *configured,
        "team",
        "serve",
        "--port",
        "0",
        *options,
    ]
    environment = os.environ | {"MEMCLAW_TEAM_DSN": dsn}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            if "http" not in (announcement := process.stdout.readline()):
                raise RuntimeError("the team server did not start")
            yield announcement.split()[-1], process
        finally:
            process.kill()
