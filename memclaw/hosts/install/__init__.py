"""Registers memclaw with an agent and takes it out again. Each host has a module."""

from __future__ import annotations

from collections.abc import Callable

from memclaw.hosts.install import claude_code, codex, openclaw
from memclaw.hosts.install.host import Host

HOSTS: dict[str, Callable[[], Host]] = {
    "claude-code": claude_code.locate,
    "codex": codex.locate,
    "openclaw": openclaw.locate,
}
