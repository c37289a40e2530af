"""What else decides whether Claude Code runs memclaw: its plugin, and a project's settings."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from memclaw import __version__
from memclaw.core.errors import FileError
from memclaw.core.records import NamedTuple
from memclaw.doctor.entries import Entry
from memclaw.doctor.findings import FAULT, NOTE, Finding
from memclaw.hosts.install.entries import Table, look_up
from memclaw.hosts.install.files import SettingsDocument, read_if_present
from memclaw.hosts.transcripts import as_record, as_records, as_text
from memclaw.library.command_lines import shell_line
from memclaw.store.projects import working_directory

CLAUDE = "claude-code"


class Plugin(NamedTuple):
    """`hook` is None if Claude Code's copy of the plugin is missing or incomplete."""

    name: str
    is_enabled: bool
    version: str
    hook: Entry | None

    def command(self, verb: str) -> str:
        return shell_line(["claude", "plugin", verb, self.name])

    def problems(self) -> Iterator[Finding]:
        if not self.hook:
            message = f"The plugin {self.name} is enabled, but its files are missing."
            yield Finding(FAULT, message, self.command("install"))
        elif self.version != __version__:
            message = f"The plugin is of version {self.version}, and memclaw of {__version__}."
            yield Finding(NOTE, message, self.command("update"))


def find_plugin(folder: Path, settings: Table) -> Plugin | None:
    listed = as_record(settings.get("enabledPlugins"))
    if not (names := [name for name in listed if name.startswith("memclaw@")]):
        return None
    name = max(names, key=lambda name: bool(listed[name]))
    known = as_record(_read(folder / "plugins/installed_plugins.json").get("plugins")).get(name)
    for copy in as_records(known if isinstance(known, list) else [known]):
        root = Path(as_text(copy.get("installPath")))
        if root.is_absolute() and (line := _prompt_hook(_read(root / "hooks/hooks.json"))):
            variables = {"env": {"CLAUDE_PLUGIN_ROOT": str(root)}}
            hook = Entry(("memclaw", "hook", CLAUDE), line, variables)
            version = as_text(_read(root / ".claude-plugin/plugin.json").get("version"))
            return Plugin(name, bool(listed[name]), version, hook)
    return Plugin(name, bool(listed[name]), "", None)


def _prompt_hook(hooks: Table) -> str:
    groups = as_records(look_up(hooks, "hooks.UserPromptSubmit"))
    lines = (hook.get("command") for group in groups for hook in as_records(group.get("hooks")))
    return as_text(next(lines, ""))


def project_settings(own_folder: Path) -> dict[Path, Table]:
    """Of the folder that doctor runs in. They are read, and nothing that they name is run."""
    folder = Path(working_directory() or own_folder.parent, ".claude")
    paths = (folder / "settings.json", folder / "settings.local.json")
    return {path: _read(path) for path in paths if path != own_folder / "settings.json"}


def _read(path: Path) -> dict[str, Any]:
    """What Claude Code cannot read has no effect."""
    try:
        return SettingsDocument(
            path, "JSON", read_if_present(path) if path.is_file() else None
        ).data
    except FileError:
        return {}
