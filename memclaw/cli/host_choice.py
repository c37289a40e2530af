"""The argument that names a host."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import click

from memclaw.hosts.registry import BUILT_IN, Feature, host_names, load_host


class HostChoice(click.Choice[str]):
    """Looks for plug-ins only when it must, which keeps them out of all other commands."""

    def __init__(self, feature: Feature, *, case_sensitive: bool = True) -> None:
        self._feature, self.case_sensitive = feature, case_sensitive

    @cached_property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(host_names(self._feature))

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if value in BUILT_IN and getattr(load_host(value), self._feature):
            return str(value)
        return super().convert(value, param, ctx)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        """With spaces, or the usage line would break in the middle of a name."""
        return (super().get_metavar(param, ctx) or "").replace("|", " | ")
