"""The top command, its help, and the exit status of a failure."""

from __future__ import annotations

from importlib import import_module
from inspect import cleandoc
from typing import Any

import click

from memclaw import __version__
from memclaw.cli.examples import START_HERE, add_examples
from memclaw.cli.options import Location
from memclaw.cli.terminal import printable
from memclaw.core.errors import MemclawError, did_you_mean

# Each heading of --help, the modules that define its commands, and those commands.
GROUPS = (
    ("Find something", ("memclaw.cli.find", "memclaw.cli.listing"),
        ("retrieve", "ask", "search", "list", "show", "clues", "index-search", "audit")),
    ("Save, change and remove",
        ("memclaw.cli.edit", "memclaw.cli.forget", "memclaw.cli.facts", "memclaw.cli.agents"),
        ("remember", "update", "delete", "forget", "restore", "facts", "snapshot")),
    ("Connect your agents", ("memclaw.cli.agents", "memclaw.cli.install", "memclaw.cli.importing"),
        ("install", "uninstall", "import", "mcp", "hook")),
    ("See why, and get better results",
        ("memclaw.cli.find", "memclaw.cli.injections", "memclaw.cli.tune"),
        ("why-not", "injections", "mark", "aliases", "eval")),
    ("Learn from conversations", ("memclaw.cli.learn", "memclaw.cli.skills"),
        ("consolidate", "schedule", "briefing", "patterns", "compile", "skills")),
    ("Browse and share", ("memclaw.cli.store", "memclaw.cli.team"), ("serve", "sync", "team")),
    ("Look after the store", ("memclaw.cli.store", "memclaw.cli.sources", "memclaw.cli.doctor"),
        ("init", "sources", "status", "index", "doctor")),
)  # fmt: skip
# Further names of commands. They work for good, and --help only mentions them.
OTHER_NAMES = {
    "recall": "retrieve",
    "review": "facts review",
    "delete-fact": "facts delete",
    "approve-skill": "skills approve",
    "reject-skill": "skills reject",
}
_MODULES = {command: modules for _, modules, commands in GROUPS for command in commands}
_CLOSING = (
    "`memclaw COMMAND --help` explains a command, with examples. `recall` is another name for "
    "`retrieve`. These older names still work: {older}.",
    "To complete commands with the Tab key, add this line to ~/.bashrc, or with zsh_source to "
    "~/.zshrc:",
    '\b\n  eval "$(_MEMCLAW_COMPLETE=bash_source memclaw)"',
)


class _App(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_MODULES, *OTHER_NAMES]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        names = self.list_commands(ctx)
        if cmd_name not in names and not ctx.resilient_parsing:
            ctx.fail(f"No such command {cmd_name!r}. {did_you_mean(cmd_name, names)}")
        return _command(cmd_name) if cmd_name in names else None

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Start here"):
            formatter.write_dl(START_HERE, col_max=44)
        for heading, _, names in GROUPS:
            shown = (command for command in map(_command, names) if not command.hidden)
            with formatter.section(heading):
                formatter.write_dl([(f"{c.name:11}", c.get_short_help_str(63)) for c in shown])
        click.Command.format_options(self, ctx, formatter)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        older = (n for n in self.list_commands(ctx) if n != "recall" and _command(n).hidden)
        formatter.write_paragraph()
        formatter.write_text("\n\n".join(_CLOSING).format(older=", ".join(older)))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MemclawError as error:
            raise click.ClickException(printable(str(error)).strip()) from error


def _command(name: str) -> click.Command:
    if name in OTHER_NAMES:
        from copy import copy

        first, _, second = OTHER_NAMES[name].partition(" ")
        found = _command(first)
        other = copy(found.commands[second] if isinstance(found, click.Group) else found)
        other.name, other.hidden = name, name != "recall"
        other.help = f"{cleandoc(other.help or '')}\n\nThis is `memclaw {OTHER_NAMES[name]}`."
        return other
    members = (m for module in _MODULES[name] for m in vars(import_module(module)).values())
    command = next(m for m in members if isinstance(m, click.Command) and m.name == name)
    add_examples(command, name)
    return command


@click.group(cls=_App, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--store",
    type=click.Path(readable=False),
    metavar="DIR",
    help="The folder of memories; else MEMCLAW_STORE, else ~/.memclaw.",
)
@click.option(
    "--config",
    type=click.Path(readable=False),
    metavar="FILE",
    help="A config file; else the store's config.yaml.",
)
@click.version_option(__version__, message="memclaw %(version)s", help="Print the version.")
@click.pass_context
def app(ctx: click.Context, store: str | None, config: str | None) -> None:
    """A memory for AI agents, kept as markdown. It explains every result and every miss."""
    ctx.obj = Location(store, config)
