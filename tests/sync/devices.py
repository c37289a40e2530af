"""Stores that share a local bare repository."""

import subprocess

from memclaw.store.logs import parse_turns
from tests.support import Store

MARKERS = (b"<<<<<<<", b"=======", b">>>>>>>")


def git(folder, *arguments):
    identity = ("-c", "user.name=Ada Example", "-c", "user.email=ada@example.com")
    command = ["git", "-C", folder, *identity, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def bare_repository(path, branch="main"):
    git(path.parent, "init", "--bare", "--template=", f"--initial-branch={branch}", path)
    return path


def ever_committed(repository):
    return set(git(repository, "log", "--all", "-m", "--format=", "--name-only").split())


class Device(Store):
    def __init__(self, path, remote):
        super().__init__(path)
        self.remote, self.memory = remote, self.open(all_scopes=True)

    def sync(self):
        return self.memory.sync(str(self.remote))

    def say(self, *texts, conversation="chat"):
        messages = [{"role": "user", "content": text} for text in texts]
        return self.memory.log(messages, conversation=conversation)

    def shared(self):
        private = (".git", "journal/", "config.yaml")
        return {name: data for name, data in self.files().items() if not name.startswith(private)}

    def turns(self):
        logs = (path.read_text(encoding="utf-8") for path in self.path.glob("logs/**/*_raw.md"))
        return sorted(turn.text for log in logs for turn in parse_turns(log))


def level(*devices):
    for device in (*devices, *devices[:-1]):
        device.sync()
    first, *others = (device.shared() for device in devices)
    assert all(other == first for other in others)
    assert not any(marker in data for data in first.values() for marker in MARKERS)
