"""Lives through a Claude Code history with the installed hooks, and grades what they inject."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchmarks.coding import CITED_FILE, Given, Grader, Task, Transcript, figures, read_history
from benchmarks.sets import VECTORS

# A busy machine must not count as a miss.
DEADLINE_SECONDS = 30
_HOST_VARIABLES = ("MEMCLAW", "MEMORYCLAW", "CLAUDE", "CODEX", "XDG_")


class Event(NamedTuple):
    time: str
    transcript: Transcript
    # How many records the host has written by then.
    written: int
    name: str
    task: Task | None = None


def events_of(transcript: Transcript) -> Iterator[Event]:
    records, tasks = transcript.records, transcript.tasks
    yield Event(transcript.start, transcript, 0, "SessionStart")
    for task, end in zip(tasks, [*(one.record for one in tasks[1:]), len(records)], strict=False):
        times = [record.get("timestamp", "") for record in records[task.record : end]]
        yield Event(times[0], transcript, task.record + 1, "UserPromptSubmit", task)
        yield Event(max(times), transcript, end, "Stop")
    yield Event(transcript.end, transcript, len(records), "SessionEnd")


class Host:
    """Stands in for Claude Code, in a home folder of its own."""

    def __init__(self, home: Path, config: dict[str, Any], recorded_in: Path) -> None:
        self._home, self._store = home, home / "store"
        self._recorded_in, self._project = recorded_in.as_posix(), home / recorded_in.name
        for folder in (self._store, self._project, home / ".claude"):
            folder.mkdir()
        (self._store / "config.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
        kept = {k: v for k, v in os.environ.items() if not k.startswith(_HOST_VARIABLES)}
        self._environment = {
            # The model is not downloaded anew for each run.
            "HF_HOME": str(Path.home() / ".cache/huggingface"),
            **kept,
            "HOME": str(home),
            "USERPROFILE": str(home),
            "PYTHONPATH": str(Path(__file__).resolve().parent.parent),
        }
        self.memclaw("install", "claude-code")
        self.memclaw("index")
        self._hooks = json.loads((home / ".claude/settings.json").read_bytes())["hooks"]

    def memclaw(self, *arguments: str, now: str = "") -> None:
        self._run([sys.executable, "-m", "memclaw", "--store", str(self._store), *arguments], now)

    def send(self, event: Event) -> Given:
        name, path = event.transcript.name, self._home / f"{event.transcript.name}.jsonl"
        lines = "".join(f"{json.dumps(one)}\n" for one in event.transcript.records[: event.written])
        path.write_text(lines.replace(self._recorded_in, self._project.as_posix()), "utf-8")
        payload = {
            "hook_event_name": event.name,
            "session_id": name,
            "cwd": str(self._project),
            "transcript_path": str(path),
        }
        if event.task:
            payload["prompt"] = event.task.prompt
        elif event.name == "SessionStart":
            payload["source"] = "startup"
        command = self._hooks[event.name][0]["hooks"][0]["command"]
        reply = json.loads(self._run(command, event.time, json.dumps(payload)).strip() or "{}")
        text = reply.get("hookSpecificOutput", {}).get("additionalContext", "")
        cited = (one for one in CITED_FILE.findall(text) if (self._store / one).is_file())
        return Given(text, {one: (self._store / one).read_text("utf-8") for one in cited})

    def _run(self, command: str | list[str], now: str, stdin: str = "") -> str:
        done = subprocess.run(
            command,
            shell=isinstance(command, str),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=self._project,
            env=self._environment | ({"MEMCLAW_NOW": now} if now else {}),
        )
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stderr}")
        sys.stderr.write(done.stderr)
        return done.stdout


def replay(history: Sequence[Transcript], config: dict[str, Any]) -> dict[str, Given]:
    """Each snapshot by its conversation's name, and each injection by its task's id."""
    events = [event for transcript in history for event in events_of(transcript)]
    events.sort(key=lambda event: (event.time, event.transcript.name, event.written))
    folders = (record["cwd"] for one in history for record in one.records if "cwd" in record)
    given = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        host = Host(Path(scratch).resolve(), config, Path(min(folders, key=len)))
        for event in events:
            reply = host.send(event)
            if event.task or event.name == "SessionStart":
                given[event.task.id if event.task else event.transcript.name] = reply
            elif event.name == "SessionEnd":
                host.memclaw("consolidate", now=event.time)
    return given


def config_of(*texts: str) -> dict[str, Any]:
    """Later texts win, key by key within a section."""
    config: dict[str, Any] = {"injection": {"deadline": DEADLINE_SECONDS}}
    for text in texts:
        for key, value in (yaml.safe_load(text) or {}).items():
            config[key] = config.get(key, {}) | value if isinstance(value, dict) else value
    return config


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with coding/")
    parser.add_argument("--vectors", action="store_true", help="run with the local fallback")
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings for the store")
    parser.add_argument("--rows", type=Path, metavar="FILE", help="write rows and snapshots here")
    parser.add_argument("--first", type=int, metavar="N", help="only the first N conversations")
    arguments = parser.parse_args()
    labels = arguments.data / "coding" / "labels.json"
    if not labels.is_file():
        parser.error(f"not found: {labels}")
    history = read_history(labels.parent)
    lived = history[: arguments.first]
    own = arguments.config.read_text("utf-8") if arguments.config else ""
    given = replay(lived, config_of(VECTORS if arguments.vectors else "", own))

    grader = Grader(history, json.loads(labels.read_bytes()))
    graded = [list(grader.rows(transcript, given)) for transcript in lived]
    rows, odd, even = (
        [row for some in part for row in some] for part in (graded, graded[::2], graded[1::2])
    )
    if arguments.rows:
        snapshots = [{"conversation": one.name, "snapshot": given[one.name].text} for one in lived]
        lines = map(json.dumps, [*(row._asdict() for row in rows), *snapshots])
        arguments.rows.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    columns = [figures(some) for some in (rows, odd, even)]
    print("| Conversations | all | odd | even |\n" + "|---" * 4 + "|")
    for label in columns[0]:
        print(f"| {' | '.join((label, *(column[label] for column in columns)))} |")


if __name__ == "__main__":
    main()
