"""A device on which the stateful test acts: through the API, the command line and the hooks."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from datetime import datetime

from memclaw import Memory, NotFoundError
from tests.killing import KILLED
from tests.support import REPOSITORY, Store

CONFIG = "injection: {deadline: 30}\n"
SCOPES = ("global", "project:alder", "project:birch", "client:cedar")

_LATE = "start-up did not finish"
_KILLED_PROGRAM = """
import itertools, json, os, sys
from memclaw import Memory
from memclaw.cli import main

store, step, view, method, arguments, options = json.loads(sys.argv[1])
changes = itertools.count()

def die_at_step(event, details):
    is_change = event in ("os.rename", "os.remove", "os.link", "os.utime", "subprocess.Popen")
    if event == "open":
        is_change = details[2] & (os.O_WRONLY | os.O_RDWR) and ".lock" not in str(details[0])
    if is_change and next(changes) == step:
        os._exit(9)

sys.dont_write_bytecode = True
sys.addaudithook(die_at_step)
if method == "hook":
    sys.argv[1:] = ["--store", store, "hook", "claude-code"]
    main()
getattr(Memory(store, **view), method)(*arguments, **options)
"""


def view_of(scope):
    kind, _, name = scope.partition(":")
    return {"all_scopes": True} if scope == "all" else {kind: name} if name else {}


class Device(Store):
    """`kill_at(method)` says at which change to a file a command is killed, if at all."""

    def __init__(self, path, kill_at):
        super().__init__(path)
        self.name, self.kills, self._kill_at = path.name, 0, kill_at
        # What was shown to the user or an agent since the last check, by the scope in view.
        self.outputs = []
        self.write("config.yaml", CONFIG)

    def call(self, scope, method, /, *arguments, may_die=True, **options):
        """None if a killed run had done it all."""
        status = self._run_to_kill(scope, method, arguments, options) if may_die else None
        if status == 0 and method in ("remember", "delete", "restore", "update"):
            return None
        is_removal = status is not None and method in ("delete", "restore")
        with Memory(self.path, **view_of(scope)) as memory, suppress(*[NotFoundError] * is_removal):
            return getattr(memory, method)(*arguments, **options)
        return None

    def command(self, scope, *arguments):
        flags = [f"--{key}={name}" for key, name in view_of(scope).items()]
        return self.run(*arguments, *(["--all-scopes"] if scope == "all" else flags)).stdout

    def hook(self, scope, payload, may_die):
        stdin = json.dumps(payload)
        if not may_die or self._run_to_kill(scope, "hook", (), {}, stdin) != 0:
            # On a busy machine a hook may give up before it has read its patient deadline.
            runs = (self.run("hook", "claude-code", stdin=stdin) for _ in range(10))
            done = next(run for run in runs if _LATE not in run.stderr)
            assert not done.stderr, done.stderr
            self.outputs.append((scope, done.stdout))

    def _run_to_kill(self, scope, method, arguments, options, stdin=""):
        if (step := self._kill_at(method)) is None:
            return None
        call = json.dumps([str(self.path), step, view_of(scope), method, arguments, options])
        paths = os.pathsep.join(filter(None, (str(REPOSITORY), os.environ.get("PYTHONPATH"))))
        done = subprocess.run(
            [sys.executable, "-c", _KILLED_PROGRAM, call],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            env=os.environ | {"PYTHONPATH": paths},
        )
        if _LATE in done.stderr or (done.returncode == 1 and "memclaw.core.errors" in done.stderr):
            return None  # the next run gives a refusal too
        assert done.returncode in (0, KILLED), done.stderr
        self.kills += done.returncode == KILLED
        return done.returncode

    def contents(self):
        """The name and bytes of everything in the store but git's history, in lower case."""
        contents = {}
        for folder, folders, names in os.walk(self.path):
            folders[:] = [name for name in folders if name not in ("objects", "hooks", ".locks")]
            for path in (self.path / folder / name for name in (*folders, *names)):
                name = path.relative_to(self.path).as_posix()
                data = path.read_bytes() if path.is_file() and name[-4:] != "-shm" else b""
                contents[name] = (name.encode() + b"\n" + data.replace(b"\0", b"")).lower()
        return contents

    def text(self, id):
        data = (self.path / id).read_bytes()
        return data.decode("utf-16" if data.startswith(b"\xff\xfe") else "utf-8").replace("\r", "")

    def memories(self):
        paths = (*self.path.glob("episodes/**/*.md"), *self.path.glob("logs/**/*.md"))
        return sorted(path.relative_to(self.path).as_posix() for path in paths)

    def places(self, marker):
        """The file and line of each saying of it, without what only repeats one."""
        places = set()
        for id in self.memories():
            head, role = self.text(id).partition("\n---\n")[0], ""
            if id.startswith("episodes/") and "\nsource: " in head:
                continue
            for number, line in enumerate(self.text(id).split("\n"), 1):
                role = line.split()[1] if line.startswith("### ") else role
                is_own = role == ("assistant" if marker.is_reply else "user")
                if (is_own or id.startswith("episodes/")) and marker.word in line.lower():
                    places.add((id, number))
        return places

    def source(self, id):
        """The name of the log that an episode cites, and the lines."""
        if cited := re.search(r"\nsource: \S*?([^/\s]+_raw\.md)#L(\d+)-L(\d+)", self.text(id)):
            return cited[1], range(int(cited[2]), int(cited[3]) + 1)
        return "", range(0)


class Transcript:
    """A conversation with Claude Code. Without `has_hooks`, only an import brings it in."""

    def __init__(self, device, id, scope, folder, has_hooks):
        self.device, self.id, self.scope, self.has_hooks = device, id, scope, has_hooks
        self.cwd, self.path = folder / scope.partition(":")[2], folder / f"transcripts/{id}.jsonl"
        self.origin, self.records, self.markers = id, [], []
        # The steps that were made with capture off.
        self.off_steps = []
        self.path.parent.mkdir(exist_ok=True)
        self.path.touch()

    def add(self, **record):
        self.records.append(record)
        with open(self.path, "a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def write(self, role, content, **fields):
        now = datetime.fromisoformat(os.environ["MEMCLAW_NOW"])
        self.add(
            type=role,
            uuid=f"{self.id}-{len(self.records)}",
            timestamp=now.isoformat(),
            cwd=str(self.cwd),
            message={"role": role, "content": content},
            **fields,
        )

    def fire(self, name, may_die=True, **fields):
        place = {"session_id": self.id, "cwd": str(self.cwd), "transcript_path": str(self.path)}
        if self.has_hooks:
            self.device.hook(self.scope, {"hook_event_name": name} | place | fields, may_die)
