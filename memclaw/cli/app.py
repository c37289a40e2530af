"""The top command, its help, and the exit status of a failure."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import click

from memclaw import __version__
from memclaw.cli.options import Location
from memclaw.cli.terminal import printable
from memclaw.core.errors import MemclawError, did_you_mean

# Each heading of --help, the modules that define its commands, and those commands.
GROUPS = (
    ("Find", ("memclaw.cli.find",),
        ("retrieve", "why-not", "search", "index-search", "ask", "show", "audit", "clues")),
    ("Edit", ("memclaw.cli.edit", "memclaw.cli.forget"),
        ("remember", "update", "delete", "forget", "restore", "delete-fact")),
    ("Agents", ("memclaw.cli.agents", "memclaw.cli.install", "memclaw.cli.importing",
                "memclaw.cli.injections"),
        ("install", "uninstall", "import", "hook", "injections", "mark", "snapshot", "mcp")),
    ("Learn", ("memclaw.cli.learn",),
        ("consolidate", "schedule", "review", "briefing")),
    ("Skills", ("memclaw.cli.learn",),
        ("patterns", "compile", "skills", "approve-skill", "reject-skill")),
    ("Share", ("memclaw.cli.store", "memclaw.cli.team"), ("serve", "sync", "team")),
    ("Tune", ("memclaw.cli.tune",), ("aliases", "eval")),
    ("Store", ("memclaw.cli.store",), ("init", "index", "status")),
)  # fmt: skip
_MODULES = {command: modules for _, modules, commands in GROUPS for command in commands}


class _App(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"No such command {cmd_name!r}. {did_you_mean(cmd_name, _MODULES)}")
        members = (m for name in _MODULES[cmd_name] for m in vars(import_module(name)).values())
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, _, names in GROUPS:
            commands = ((name, self.get_command(ctx, name)) for name in names)
            with formatter.section(heading):
                formatter.write_dl(
                    [(n.ljust(13), c.get_short_help_str(62)) for n, c in commands if c]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MemclawError as error:
            raise click.ClickException(printable(str(error)).strip()) from error


@click.group(cls=_App, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--store", metavar="DIR", help="The store; else MEMCLAW_STORE, else ~/.memclaw.")
@click.option("--config", metavar="FILE", help="A config file; else the store's config.yaml.")
@click.version_option(__version__, message="memclaw %(version)s")
@click.pass_context
def app(ctx: click.Context, store: str | None, config: str | None) -> None:
    """Markdown memory for AI agents that explains every result and every miss."""
    ctx.obj = Location(store, config)
