"""Passwords and tokens, which may stay out of config.yaml."""

from __future__ import annotations

import os

from memclaw.core.errors import ProviderError


def secret(value: str, setting: str) -> str:
    """A value of "$NAME" is read from the environment."""
    if not value.startswith("$"):
        return value
    if found := os.environ.get(value.strip("${}")):
        return found
    # The name is not repeated, since it may be a password that begins with "$".
    raise ProviderError(f"{setting} names an environment variable that is not set. Export it.")
