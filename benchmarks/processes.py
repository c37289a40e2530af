"""Times whole processes, and reads their peak memory."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

MEMCLAW = str(Path(sys.executable).with_name("memclaw"))

# A child's peak memory starts at its parent's, so a small parent has to start it.
_LAUNCHER = """
import json, os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
print(json.dumps([time.perf_counter() - start, kilobytes / 1024]))
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(*command: object, stdin: str = "", environment: dict[str, str] | None = None) -> Cost:
    """Needs Linux or macOS."""
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(
        launcher, input=stdin, stdout=subprocess.PIPE, text=True, check=True, env=environment
    )
    return Cost(*json.loads(done.stdout))
