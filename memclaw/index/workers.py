"""Reads files in a process for each core.

`multiprocessing` would run the caller's main module again in each, and a script that uses
memclaw need not guard against that. So these are plain interpreters that talk through pipes.
"""

from __future__ import annotations

import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import SimpleQueue

from memclaw.index.file_rows import FileParser, FileRows
from memclaw.store.scan import Scanner

# More would only wait for the one process that writes.
MAX_WORKERS = 8
_FILES_PER_TASK = 100
_TASKS_AHEAD = 3
_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    f"import {__name__} as workers; workers.serve()"
)


def worker_count() -> int:
    """None in a frozen or embedding program, which would be started in place of Python."""
    program = os.path.basename(sys.executable or "").lower()
    if getattr(sys, "frozen", False) or not program.startswith(("python", "pypy")):
        return 0
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min(cores, MAX_WORKERS) if cores > 1 else 0


def parsed_ahead(scanner: Scanner, ids: Sequence[str]) -> Generator[FileRows | None]:
    """One item for each id. Where it is None, the caller has to read that file itself."""
    idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()

    def parse(task: Sequence[str]) -> Sequence[FileRows | None]:
        worker = idle.get()
        try:
            _send(worker, task)
            assert worker.stdout
            return list(pickle.load(worker.stdout))
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            worker.kill()
            return [None] * len(task)
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(count := worker_count() or 1))
        with suppress(OSError):
            for _ in range(worker_count()):
                stack.callback(_stop, worker := _start())
                _send(worker, sys.path)
                _send(worker, scanner)
                idle.put(worker)
        if idle.empty():
            yield from [None] * len(ids)
            return
        ahead: deque[Future[Sequence[FileRows | None]]] = deque()
        for start in range(0, len(ids), _FILES_PER_TASK):
            ahead.append(pool.submit(parse, ids[start : start + _FILES_PER_TASK]))
            if len(ahead) > _TASKS_AHEAD * count:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()


def serve() -> None:
    """Ends with its input, and so also when the process that started it is killed."""
    parser = FileParser(pickle.load(sys.stdin.buffer))
    # Parsing makes many objects and hardly a cycle.
    gc.set_threshold(100_000)
    with suppress(EOFError):
        while True:
            parsed = parser.parse_small(pickle.load(sys.stdin.buffer))
            sys.stdout.buffer.write(pickle.dumps(parsed))
            sys.stdout.buffer.flush()


def _start() -> subprocess.Popen[bytes]:
    # -P keeps modules in the working directory from being imported.
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _START],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _send(worker: subprocess.Popen[bytes], value: object) -> None:
    assert worker.stdin
    worker.stdin.write(pickle.dumps(value))
    worker.stdin.flush()


def _stop(worker: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), worker:
        worker.kill()
