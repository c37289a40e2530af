"""Copies openclaw_plugin/ into OpenClaw's state folder, and enters it in openclaw.json."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memclaw.hosts.install.entries import Installation, Setup, Table

_PLUGIN_ID = "memclaw"
_ENTRY = f"plugins.entries.{_PLUGIN_ID}"
_PLUGIN_FOLDER = "memclaw-plugin"
_PLUGIN_FILES = ("package.json", "openclaw.plugin.json", "index.js")
_SHIPPED = Path(__file__).parent / "openclaw_plugin"


def installation() -> Installation:
    from memclaw.hosts.install import entries

    home = entries.path_from_environment("OPENCLAW_HOME", "~")
    folder = entries.path_from_environment("OPENCLAW_STATE_DIR", home / ".openclaw")
    # A copy, so that OpenClaw's config names no missing folder once the package has moved.
    plugin = folder / _PLUGIN_FOLDER
    config = entries.SettingsFile(
        entries.path_from_environment("OPENCLAW_CONFIG_PATH", folder / "openclaw.json"),
        "JSON5",
        partial(_add_plugin, plugin),
        _remove_plugin,
        memory_switch=("plugins.slots.memory", "none"),
    )
    steps = (
        "Load the plugin: openclaw gateway restart",
        f'Bring in your notes: memclaw import openclaw "{folder / "workspace"}"',
    )
    copies = tuple((plugin / name, _SHIPPED / name) for name in _PLUGIN_FILES)
    return entries.Installation("OpenClaw", folder, (config,), steps, copies)


def _add_plugin(plugin: Path, settings: Table, setup: Setup) -> list[str]:
    from memclaw.hosts.install import entries

    paths = entries.ensure(settings, "plugins.load.paths", list)
    ours = _literal(str(plugin))
    paths[:] = [path for path in paths if path == ours or not _is_our_folder(path)]
    if ours not in paths:
        paths.append(ours)
    entries.ensure(settings, _ENTRY, dict)["enabled"] = True
    entries.ensure(settings, f"{_ENTRY}.hooks", dict)["allowConversationAccess"] = True
    entries.ensure(settings, f"{_ENTRY}.config", dict)["command"] = list(
        map(_literal, setup.command)
    )
    # An empty list allows every plugin, so starting one would shut the others out.
    if (allowed := _listed(settings, "plugins.allow")) and _PLUGIN_ID not in allowed:
        allowed.append(_PLUGIN_ID)
    # The user's own restrictions are reported, never lifted.
    warnings = [
        f"{key} is false, so memclaw injects nothing. Remove that key."
        for key in ("plugins.enabled", f"{_ENTRY}.hooks.allowPromptInjection")
        if entries.look_up(settings, key) is False
    ]
    if _PLUGIN_ID in _listed(settings, "plugins.deny"):
        warnings.append("plugins.deny lists memclaw, so it is not loaded. Take it off that list.")
    if _is_memoryclaw_on(settings):
        warnings.append(
            "MemoryClaw's plugin is enabled too, so turns would be logged twice and /mclaw is "
            "taken. Run `openclaw plugins disable memoryclaw`; memclaw uses the same memories."
        )
    if "$include" in settings or "$include" in settings["plugins"]:
        caution = "$include is not followed. Add memclaw to any plugins.allow list there."
        warnings.append(entries.Caution(caution))
    return warnings


def _is_memoryclaw_on(settings: Table) -> bool:
    from memclaw.hosts.install.entries import look_up

    name, allowed = "memoryclaw", _listed(settings, "plugins.allow")
    is_present = any(
        look_up(settings, f"plugins.{key}.{name}") is not None for key in ("entries", "installs")
    ) or any(
        name in Path(str(path)).name.lower() for path in _listed(settings, "plugins.load.paths")
    )
    is_off = look_up(settings, f"plugins.entries.{name}.enabled") is False
    is_barred = name in _listed(settings, "plugins.deny") or (allowed and name not in allowed)
    return is_present and not (is_off or is_barred)


def _remove_plugin(settings: Table) -> None:
    from memclaw.hosts.install import entries

    entries.discard(settings, _ENTRY)
    paths = _listed(settings, "plugins.load.paths")
    paths[:] = [path for path in paths if not _is_our_folder(path)]
    allowed = _listed(settings, "plugins.allow")
    # Emptying the list would let every plugin in.
    if others := [name for name in allowed if name != _PLUGIN_ID]:
        allowed[:] = others


def _literal(text: str) -> str:
    """OpenClaw expands ${NAME} in every string of its config."""
    return re.sub(r"\$\{[A-Z_][A-Z0-9_]*\}", r"$\g<0>", text)


def _listed(settings: Table, dotted_key: str) -> list[Any]:
    from memclaw.hosts.install import entries

    value = entries.look_up(settings, dotted_key)
    return value if isinstance(value, list) else []


def _is_our_folder(path: object) -> bool:
    return isinstance(path, str) and Path(path).name == _PLUGIN_FOLDER
