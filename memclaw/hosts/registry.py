"""What a host consists of, and how one is found by its name."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from memclaw.capture.turns import Wrappers
from memclaw.core.errors import InvalidValueError, MemclawError
from memclaw.core.records import NamedTuple

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint
    from pathlib import Path

    from memclaw.hosts.hook import HookCall, Payload, Reply
    from memclaw.hosts.input_files import InputFile
    from memclaw.hosts.install.entries import Installation
    from memclaw.hosts.transcripts import MemoryFile, Transcript

ENTRY_POINT_GROUP = "memclaw.hosts"
# Each of these modules has a HOST. A plug-in cannot take one of their names.
BUILT_IN = {
    "before-llm": "memclaw.hosts.before_llm",
    "claude-code": "memclaw.hosts.claude_code",
    "codex": "memclaw.hosts.codex",
    "gemini": "memclaw.hosts.gemini",
    "cursor": "memclaw.hosts.cursor",
    "copilot": "memclaw.hosts.copilot",
    "chatgpt": "memclaw.hosts.chatgpt",
    "claude-ai": "memclaw.hosts.claude_ai",
    "openclaw": "memclaw.hosts.openclaw",
    "opencode": "memclaw.hosts.opencode",
    "hermes": "memclaw.hosts.hermes",
    "markdown": "memclaw.hosts.markdown",
}
_WITH_WRAPPERS = ("claude-code", "codex", "openclaw", "gemini")

# The reason for which a reader skips a conversation. An import of only such is no failure.
INCOGNITO = "a conversation that its owner asked not to be remembered"

Feature = Literal["hook", "install", "history"]


class ImportSource(NamedTuple):
    """`home` is the tool's folder in the user's, and `places` match what matters inside it.
    `transcript` matches the file of the conversation {id}, for a purge to point to.

    `locate` gives the folder that is in force on this machine. Without it, that is the folder of
    the host's install, or else `home`."""

    wants: Callable[[str], bool]
    read: Callable[[InputFile], Iterator[Transcript | MemoryFile]]
    expected: str
    home: str = ""
    places: tuple[str, ...] = ()
    transcript: str = ""
    locate: Callable[[], Path] | None = None


class Host(NamedTuple):
    """An agent or tool, with whichever parts its interface allows.

    `hook` returns the JSON to print. `empty_reply` is printed when it has none, fails or is late.
    `sample` makes of a prompt and a folder an input that asks for memory, for `memclaw doctor`.
    """

    hook: Callable[[HookCall, Payload], Reply] | None = None
    empty_reply: Reply = None
    install: Callable[[], Installation] | None = None
    history: ImportSource | None = None
    wrappers: Wrappers | None = None
    sample: Callable[[str, str], Payload] | None = None


def find_host(name: str, feature: Feature) -> Host:
    """The host's `feature` is not None."""
    host = load_host(name)
    if getattr(host, feature) is None:
        choices = ", ".join(host_names(feature))
        raise InvalidValueError(f"There is no such {feature} as {name[:80]!r}. Use {choices}.")
    return host


def host_names(feature: Feature) -> list[str]:
    """A broken plug-in is listed too, so that choosing it tells what is wrong."""

    def has_feature(name: str) -> bool:
        try:
            return getattr(load_host(name), feature) is not None
        except MemclawError:
            return True

    return list(filter(has_feature, BUILT_IN | _plug_ins()))


def all_wrappers(host: Host | None = None) -> tuple[Wrappers, ...]:
    """A built-in host's turns have its own wrappers. Others may come from any of those hosts."""
    if any(load_host(name) == host for name in _WITH_WRAPPERS):
        # OpenClaw may run the others as its back end.
        from memclaw.hosts.openclaw_messages import WRAPPERS

        others = [] if host and host.wrappers == WRAPPERS else [WRAPPERS]
    elif host and host.history and not (host.hook or host.wrappers):  # a chat's export
        others = []
    else:
        others = [wrappers for name in _WITH_WRAPPERS if (wrappers := load_host(name).wrappers)]
    own = (host.wrappers,) if host and host.wrappers else ()
    return (*(wrappers._replace(remove_own=None) for wrappers in others), *own)


def load_host(name: str) -> Host:
    """An unknown name gives a host without features."""
    if name in BUILT_IN:
        built_in: Host = import_module(BUILT_IN[name]).HOST
        return built_in
    if not (entry := _plug_ins().get(name)):
        return Host()
    try:
        # The name goes into file names.
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", name):
            raise ValueError("a host's name is made of a-z, 0-9 and hyphens")
        if not isinstance(host := entry.load(), Host):
            raise TypeError("it is not a memclaw.hosts.registry.Host")
    except (Exception, SystemExit) as error:
        package = entry.dist.name if entry.dist else entry.module
        raise MemclawError(
            f"The plug-in for {name} ({entry.value}) cannot be loaded: "
            f"{type(error).__name__}: {error}. Update or uninstall the package {package}."
        ) from error
    return host


@cache
def _plug_ins() -> dict[str, EntryPoint]:
    # Slow, so a built-in host's hook never comes here.
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP)}
