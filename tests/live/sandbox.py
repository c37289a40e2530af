"""Runs real hosts in a network namespace with only loopback, under a scratch home and an empty
environment."""

import json
import os
import shutil
import socket
import struct
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from tests.support import REPOSITORY

# Each module has PROGRAM, VARIABLE, set_up(url) and ask(prompt). One that sets IS_SLOW runs only
# where its program is given.
HOSTS = {
    path.stem.replace("_", "-"): import_module(f"tests.live.hosts.{path.stem}")
    for path in sorted(Path(__file__).parent.glob("hosts/*.py"))
}
# Read before the tests' own environment hides them.
PROGRAMS = {name: os.environ.get(host.VARIABLE) for name, host in HOSTS.items()}


def run_apart(scratch, module, names, *arguments):
    """Runs `module` with the hosts' names, and returns the JSON that it prints."""
    unshare, tools = shutil.which("unshare"), {"node": shutil.which("node")}
    for name in names:
        if not (PROGRAMS[name] and unshare and tools["node"]):
            host = HOSTS[name]
            pytest.skip(f"needs unshare, node, and the path of `{host.PROGRAM}` in {host.VARIABLE}")
        tools[HOSTS[name].PROGRAM] = PROGRAMS[name]
    for folder in ("bin", "home", "project", "tmp"):
        (scratch / folder).mkdir()
    for name, program in tools.items():
        (scratch / "bin" / name).symlink_to(program)
    environment = {
        "PATH": f"{scratch / 'bin'}:/usr/bin:/bin",
        "HOME": str(scratch / "home"),
        "TMPDIR": str(scratch / "tmp"),
        "PYTHONPATH": str(REPOSITORY),
        "LANG": "C.UTF-8",
        "SHELL": "/bin/sh",
    }
    apart = [unshare, "--net", *["--map-root-user"] * (os.geteuid() != 0)]
    done = subprocess.run(
        [*apart, sys.executable, "-m", module, *names, *arguments],
        cwd=scratch / "project",
        env=environment,
        capture_output=True,
        text=True,
        timeout=1500,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def raise_loopback():
    import fcntl

    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    set_flags, up = 0x8914, struct.pack("16sH22x", b"lo", 1)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, up)
