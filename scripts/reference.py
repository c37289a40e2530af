"""Writes the reference pages for the commands, the Python API and config.yaml."""

from __future__ import annotations

import inspect
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from memclaw import Memory
from memclaw.cli.app import app

REPOSITORY = Path(__file__).parent.parent
_NOTICE = "<!-- Written by `make reference` from {}. Do not edit. -->"
# A flag that so many commands have is explained once.
_COMMON_FROM = 8
_SETTING = re.compile(r"# ( *)(\w+):\s*(.*?)\s*(?:## (.*))?")


def pages() -> dict[Path, str]:
    written = {"commands": _commands(), "python": _python(), "config": _config()}
    return {
        REPOSITORY / f"docs/reference/{name}.md": "\n".join(lines).rstrip() + "\n"
        for name, lines in written.items()
    }


def _commands() -> Iterator[str]:
    top, *commands = _walk(click.Context(app, info_name="memclaw", **app.context_settings))
    uses = Counter(flag for context in commands for flag in _flags(context))
    common = [flag for flag, count in uses.items() if count >= _COMMON_FROM]
    yield from (_NOTICE.format("the commands' help"), "# Commands", "")
    yield from ("These flags come before the command.", "", *map(_item, _flags(top)), "")
    yield from ("Many commands take `--json`. `VIEW` stands for the others here.", "")
    yield from (*map(_item, common), "")
    view = {flag for flag in common if flag[0] != "--json"}
    for context in commands:
        flags = list(_flags(context))
        words = [one for one in context.command.collect_usage_pieces(context) if one != "[OPTIONS]"]
        if view.issubset(flags):
            words.append("[VIEW]")
            flags = [flag for flag in flags if flag not in view]
        words += [f"[{flag[0]}]" for flag in flags if flag in common]
        name = context.command_path.removeprefix("memclaw ")
        yield from (f"## `{' '.join([name, *words])}`", "", _prose(context.command.help or ""), "")
        if own := [flag for flag in flags if flag not in common]:
            yield from (*map(_item, own), "")


def _walk(context: click.Context) -> Iterator[click.Context]:
    yield context
    if isinstance(group := context.command, click.Group):
        for name in sorted(group.list_commands(context)):
            if command := group.get_command(context, name):
                yield from _walk(click.Context(command, context, info_name=name))


def _flags(context: click.Context) -> Iterator[tuple[str, str]]:
    options = (one for one in context.command.params if isinstance(one, click.Option))
    return filter(None, (option.get_help_record(context) for option in options))


def _item(flag: tuple[str, str]) -> str:
    return f"- `{flag[0]}`: {_prose(flag[1])}"


def _prose(text: str) -> str:
    """One paragraph, without the examples, which help keeps after a \\b."""
    line = " ".join(text.partition("\b")[0].split())
    return re.sub(r"(`[^`]*`)|([<*|])", lambda found: found[1] or f"\\{found[2]}", line)


def _python() -> Iterator[str]:
    yield from (_NOTICE.format("the docstrings of Memory"), "# The Memory class", "")
    yield from _entry(f"Memory{_signature(Memory.__init__)}", Memory)
    for name, member in sorted(vars(Memory).items()):
        if not name.startswith("_"):
            call = "" if isinstance(member, property) else _signature(member)
            yield from _entry(name + call, member)


def _entry(signature: str, documented: object) -> Iterator[str]:
    about, _, arguments = (inspect.getdoc(documented) or "").partition("Args:\n")
    yield from (f"## {signature.partition('(')[0]}", "", f"`{signature}`", "", _prose(about), "")
    if listed := re.findall(r"(?m)^    (\w+): (.*(?:\n {8}.*)*)", arguments):
        yield from (*map(_item, listed), "")


def _signature(method: object) -> str:
    """Without the arguments' types, which an editor shows."""
    assert callable(method)
    whole = inspect.signature(method)
    bare = [one.replace(annotation=one.empty) for one in whole.parameters.values()][1:]
    returned = str(whole.return_annotation).replace("memclaw.", "")
    return f"{inspect.Signature(bare)}" + f" -> {returned}" * (returned != "None")


def _config() -> Iterator[str]:
    yield from (_NOTICE.format("config.yaml"), "# Settings", "")
    yield (
        "Settings go in `config.yaml` in the store, where `memclaw init` puts each one as a "
        "comment. A dot in a name stands for a level of nesting. The defaults are in brackets."
    )
    _, *sections = (REPOSITORY / "config.yaml").read_text(encoding="utf-8").strip().split("\n\n")
    single: list[str] = []
    nested: list[str] = []
    for section in sections:
        lines = section.splitlines()
        about = _prose(" ".join(line[2:] for line in lines if line.startswith("##")))
        settings = list(_settings(lines))
        name, default, _ = settings[0]
        if "." not in name:
            single.append(f"- `{name}` [`{default}`]: {about}")
            continue
        nested += ("", f"## {name.partition('.')[0]}", "")
        nested += (about, "") if about else ()
        for name, default, meaning in settings:
            nested.append(f"- `{name}` [`{default}`]" + f": {_prose(meaning)}" * bool(meaning))
    yield from ("", *single, *nested)


def _settings(lines: list[str]) -> Iterator[tuple[str, str, str]]:
    """Each one's dotted name, its default and its comment."""
    path: list[str] = []
    for found in filter(None, map(_SETTING.fullmatch, lines)):
        indent, key, default, meaning = found.groups("")
        path[len(indent) // 2 :] = [key]
        if default:
            yield ".".join(path), default, meaning


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8", newline="\n")
