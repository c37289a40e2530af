"""Has the system's own scheduler run a command at intervals, so that no daemon is needed."""

from __future__ import annotations

import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from xml.parsers.expat import ExpatError
from xml.sax.saxutils import escape, unescape

from memclaw.core.errors import InvalidValueError, MemclawError
from memclaw.core.records import NamedTuple
from memclaw.core.settings import Settings
from memclaw.store.files import remove, write_atomically
from memclaw.text.encoding import read_bytes

_TOOL_TIMEOUT_SECONDS = 60
_DAY = 1440


class Installed(NamedTuple):
    """A job as the scheduler has it. What cannot be read of it is empty, or 0."""

    command: tuple[str, ...]
    minutes: int
    is_enabled: bool = True


class Job(ABC):
    """There is one for each store. `install` and `remove` say whether they changed anything."""

    def __init__(self, store: Path, command: Sequence[str], minutes: float) -> None:
        self.name = f"memclaw-{zlib.crc32(os.fsencode(os.path.normcase(store))):08x}"
        self.command, self.minutes = tuple(command), self.possible(max(1, round(minutes)))

    def possible(self, minutes: int) -> int:
        """The nearest interval that this scheduler can keep."""
        return minutes

    @abstractmethod
    def texts(self) -> dict[str, str]:
        """What gets installed, by where it goes."""

    @abstractmethod
    def install(self) -> bool: ...

    @abstractmethod
    def remove(self) -> bool: ...

    @abstractmethod
    def installed(self) -> Installed | None:
        """Changes nothing."""

    def _write_files(self) -> bool:
        """Whether any of them changed."""
        changed = False
        for name, text in self.texts().items():
            if not (path := Path(name)).exists() or read_bytes(path, name) != text.encode():
                write_atomically(path, text)
                changed = True
        return changed


class SystemdTimer(Job):
    def texts(self) -> dict[str, str]:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user")
        # systemd refuses these characters in a program's path, but not in an argument.
        launcher = ["/usr/bin/env"] * bool(re.search(r"[\"'\\$]", self.command[0]))
        line = " ".join(map(_systemd_word, (*launcher, *self.command)))
        unit = "[Unit]\nDescription=Consolidate a memclaw store\n\n"
        return {
            str(folder / f"{self.name}.service"): (
                f"{unit}[Service]\nType=oneshot\nNice=10\nExecStart={line}\n"
            ),
            str(folder / f"{self.name}.timer"): (
                f"{unit}[Timer]\nOnActiveSec=1min\nOnUnitActiveSec={self.minutes}min\n\n"
                "[Install]\nWantedBy=timers.target\n"
            ),
        }

    def install(self) -> bool:
        # First, so that no file is left behind where there is no user manager.
        _call("systemctl", "--user", "daemon-reload")
        if changed := self._write_files():
            _call("systemctl", "--user", "daemon-reload")
        _call("systemctl", "--user", "enable", "--now", f"{self.name}.timer")
        return changed

    def remove(self) -> bool:
        if present := [Path(path) for path in self.texts() if os.path.exists(path)]:
            _attempt("systemctl", "--user", "disable", "--now", f"{self.name}.timer")
            for path in present:
                remove(path)
            _attempt("systemctl", "--user", "daemon-reload")
        return bool(present)

    def installed(self) -> Installed | None:
        if not any(map(os.path.exists, self.texts())):
            return None
        service, timer = (
            read_bytes(path, path).decode(errors="replace") if os.path.exists(path) else ""
            for path in self.texts()
        )
        words = _split(_first(r"(?m)^ExecStart=(.*)", service))
        words = words[words[:1] == ("/usr/bin/env",) :]
        return Installed(
            tuple(word.replace("%%", "%").replace("$$", "$") for word in words),
            int(_first(r"(?m)^OnUnitActiveSec=(\d+)min", timer) or 0),
            not _attempt("systemctl", "--user", "is-active", f"{self.name}.timer").returncode,
        )


class CronLine(Job):
    def possible(self, minutes: int) -> int:
        return min(_cron_times(), key=lambda even: abs(even - minutes))

    def texts(self) -> dict[str, str]:
        # Cron reads % as a line end, and some versions halve a pair of backslashes.
        line = shlex.join(self.command).replace("\\", "\\''").replace("%", "\\%")
        return {"crontab": f"{_cron_times()[self.minutes]} {line} >/dev/null # {self.name}\n"}

    def install(self) -> bool:
        return self._put(os.fsencode(self.texts()["crontab"]))

    def remove(self) -> bool:
        return self._put(b"")

    def installed(self) -> Installed | None:
        table = os.fsdecode(self._table()) if shutil.which("crontab") else ""
        if not (lines := re.findall(rf"(?m)^(.*) # {self.name}[ \t]*$", table)):
            return None
        line = min(lines, key=lambda line: line.startswith("#"))
        times = _first(r"^[# ]*(@\w+|(?:\S+\s+){4}\S+)", line)
        command = line.partition(times or line)[2].partition(" >/dev/null")[0]
        minutes = next((every for every, own in _cron_times().items() if own == times), 0)
        return Installed(_split(command.replace("\\%", "%")), minutes, not line.startswith("#"))

    def _table(self) -> bytes:
        listed = _attempt("crontab", "-l")
        # After any other failure, writing would erase a table that could not be read.
        if listed.returncode and not re.search(rb"(?i)no crontab|no such file", listed.stderr):
            raise _failure(listed)
        return b"" if listed.returncode else listed.stdout

    def _put(self, own: bytes) -> bool:
        table = self._table()
        ours = re.compile(rb"(?m)^[^#\n].* # " + self.name.encode() + rb"[ \t]*(?:\n|\Z)")
        if found := ours.search(table):
            changed = table[: found.start()] + own + ours.sub(b"", table[found.end() :])
        else:
            changed = table + b"\n" * bool(own and table and not table.endswith(b"\n")) + own
        if changed != table:
            _call("crontab", "-", stdin=changed)
        return changed != table


class LaunchdJob(Job):
    def texts(self) -> dict[str, str]:
        job = {
            "Label": self.name,
            "ProgramArguments": list(self.command),
            "StartInterval": self.minutes * 60,
            "ProcessType": "Background",
        }
        return {str(self._path): plistlib.dumps(job).decode()}

    def install(self) -> bool:
        is_loaded = not _attempt("launchctl", "print", f"{self._domain}/{self.name}").returncode
        changed = self._write_files()
        if changed and is_loaded:
            _attempt("launchctl", "bootout", f"{self._domain}/{self.name}")
        if changed or not is_loaded:
            _call("launchctl", "bootstrap", self._domain, str(self._path))
        return changed or not is_loaded

    def remove(self) -> bool:
        if is_present := self._path.exists():
            _attempt("launchctl", "bootout", f"{self._domain}/{self.name}")
            remove(self._path)
        return is_present

    def installed(self) -> Installed | None:
        if not self._path.exists():
            return None
        is_loaded = not _attempt("launchctl", "print", f"{self._domain}/{self.name}").returncode
        try:
            job = plistlib.loads(read_bytes(self._path, str(self._path)))
            return Installed(tuple(job["ProgramArguments"]), job["StartInterval"] // 60, is_loaded)
        except (ValueError, KeyError, TypeError, ExpatError):
            return Installed((), 0, is_loaded)

    @property
    def _path(self) -> Path:
        return Path.home() / "Library/LaunchAgents" / f"{self.name}.plist"

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid() if hasattr(os, 'getuid') else 0}"


class WindowsTask(Job):
    """Defined in XML, because `schtasks /TR` takes only 261 characters."""

    def possible(self, minutes: int) -> int:
        return min(minutes, 31 * _DAY)

    def texts(self) -> dict[str, str]:
        program, *arguments = self.command
        for name in re.findall(r"(?=%([^%]+)%)", " ".join(self.command)):
            if name in os.environ:
                raise InvalidValueError(
                    f"Windows would read %{name}% in a path as a variable. Rename that folder."
                )
        # pythonw opens no console window.
        windowless = Path(program).with_name("pythonw.exe")
        return {"task.xml": _TASK.format(
            minutes=self.minutes,
            program=escape(f'"{windowless if windowless.exists() else program}"'),
            arguments=escape(subprocess.list2cmdline(arguments)),
        )}  # fmt: skip

    def install(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "task.xml")
            write_atomically(path, self.texts()["task.xml"].encode("utf-16"))
            _call("schtasks", "/Create", "/F", "/TN", self.name, "/XML", str(path))
        return True

    def remove(self) -> bool:
        if is_present := not _attempt("schtasks", "/Query", "/TN", self.name).returncode:
            _call("schtasks", "/Delete", "/F", "/TN", self.name)
        return is_present

    def installed(self) -> Installed | None:
        if not shutil.which("schtasks"):
            return None
        if (shown := _attempt("schtasks", "/Query", "/TN", self.name, "/XML")).returncode:
            return None
        legacy = "oem" if sys.platform == "win32" else "utf-8"
        task = shown.stdout.decode("utf-16" if b"\0" in shown.stdout else legacy, "replace")
        line = " ".join(_first(f"<{tag}>(.*)</{tag}>", task) for tag in ("Command", "Arguments"))
        words = re.findall(r'"((?:\\"|[^"])*)"|(\S+)', unescape(line, {"&quot;": '"'}))
        # Windows gives the interval back in its own units, such as PT1H for PT60M.
        parts = re.findall(r"(\d+)([DHM])", _first("<Interval>(.*?)</Interval>", task))
        return Installed(
            tuple((quoted or bare).replace('\\"', '"') for quoted, bare in words),
            sum(int(count) * {"D": _DAY, "H": 60, "M": 1}[unit] for count, unit in parts),
            "<Enabled>false</Enabled>" not in task,
        )


_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers>
    <TimeTrigger>
      <Repetition><Interval>PT{minutes}M</Interval></Repetition>
      <StartBoundary>2020-01-01T00:00:00</StartBoundary>
    </TimeTrigger>
  </Triggers>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
  </Settings>
  <Actions>
    <Exec>
      <Command>{program}</Command>
      <Arguments>{arguments}</Arguments>
    </Exec>
  </Actions>
</Task>
"""

KINDS: dict[str, type[Job]] = {
    "systemd": SystemdTimer,
    "cron": CronLine,
    "launchd": LaunchdJob,
    "windows": WindowsTask,
}


def usual_kind() -> str:
    if kind := {"darwin": "launchd", "win32": "windows"}.get(sys.platform):
        return kind
    has_systemd = os.path.isdir("/run/systemd/system") and shutil.which("systemctl")
    return "systemd" if has_systemd else "cron"


def plan_job(kind: str, store: Path, command: Sequence[str], minutes: float) -> Job:
    for word in command:
        if re.search("[\0-\x1f\ud800-\udfff]", word):
            raise InvalidValueError(
                f"{word!a} has a control character or is not UTF-8, so no scheduler takes it. "
                "Rename it, or use `memclaw consolidate --watch`."
            )
    return KINDS[kind](store, command, minutes)


def keys_out_of_reach(settings: Settings) -> list[str]:
    """A scheduler starts its jobs without the variables that a shell's profile exports."""
    return [
        f"{section}.apiKey names an environment variable, which a scheduled job does not get from "
        "your shell. Set it for the scheduler too, put the key in config.yaml, or use "
        "`memclaw consolidate --watch`."
        for section, provider in (("llm", settings.llm), ("embedding", settings.embedding))
        if provider.api_key.startswith("$")
    ]


def _cron_times() -> dict[int, str]:
    """By minutes. A step such as */45 starts anew each hour, so only divisors are even."""
    times = {step: f"*/{step} * * * *" for step in range(1, 60) if 60 % step == 0}
    times |= {60 * step: f"0 */{step} * * *" for step in range(2, 24) if 24 % step == 0}
    return times | {60: "0 * * * *", _DAY: "0 12 * * *", 7 * _DAY: "0 12 * * 1"}


def _first(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[1] if found else ""


def _split(line: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(line))
    except ValueError:
        return ()


def _systemd_word(word: str) -> str:
    if re.fullmatch(r"[\w/.-]+", word):
        return word
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("$", "$$")
    return f'"{escaped}"'


def _attempt(tool: str, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    fix = "Choose another --kind, or use `memclaw consolidate --watch`."
    if not (program := shutil.which(tool)):
        raise MemclawError(f"{tool} is not on the PATH. {fix}")
    try:
        return subprocess.run(
            [program, *arguments],
            input=stdin,
            capture_output=True,
            timeout=_TOOL_TIMEOUT_SECONDS,
            env=os.environ | {"LC_ALL": "C"},
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MemclawError(f"{tool} could not be run ({error}). {fix}") from error


def _call(tool: str, *arguments: str, stdin: bytes = b"") -> None:
    if (done := _attempt(tool, *arguments, stdin=stdin)).returncode:
        raise _failure(done)


def _failure(done: subprocess.CompletedProcess[bytes]) -> MemclawError:
    said = " ".join((done.stderr or done.stdout).decode(errors="replace").split())[:300]
    return MemclawError(
        f"`{' '.join(done.args)}` failed ({said or f'status {done.returncode}'}). "
        "Fix that, choose another --kind, or use `memclaw consolidate --watch`."
    )
