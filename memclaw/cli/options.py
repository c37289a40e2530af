"""What the commands share: their options, and opening the store."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import closing
from datetime import date, datetime
from typing import Any, TypeVar

import click

from memclaw.cli.terminal import ProgressBar
from memclaw.core.clock import current_time
from memclaw.core.errors import InvalidValueError
from memclaw.core.model import localize
from memclaw.core.records import NamedTuple
from memclaw.core.settings import Weights
from memclaw.memory import Memory
from memclaw.store.config import Configuration, load_configuration

_Function = TypeVar("_Function", bound=Callable[..., Any])
_TEXT_MARK = "\0"  # no real argument can hold it


class Location(NamedTuple):
    store: str | None
    config: str | None


class TextCommand(click.Command):
    """Takes an argument such as "- buy milk" for text, not for an unknown option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        marked = [
            _TEXT_MARK + arg if arg[:1] == "-" and len(arg.partition("=")[0].split()) > 1 else arg
            for arg in args
        ]
        rest = super().parse_args(ctx, marked)
        ctx.params = {name: _unmarked(value) for name, value in ctx.params.items()}
        return rest


def _unmarked(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_unmarked, value))
    return value.removeprefix(_TEXT_MARK) if isinstance(value, str) else value


def open_memory(**view: Any) -> Memory:
    ctx = click.get_current_context()
    bar = ctx.with_resource(closing(ProgressBar()))
    return ctx.with_resource(Memory(ctx.obj.store, config=ctx.obj.config, progress=bar, **view))


def configuration() -> Configuration:
    return load_configuration(*click.get_current_context().obj)


def text_of(words: tuple[str, ...]) -> str:
    """The arguments joined, or standard input for "-". It is whole, or refused."""
    if words != ("-",):
        return " ".join(words)
    from memclaw.store.memories import MAX_TEXT_BYTES, TOO_LONG
    from memclaw.text.encoding import decode

    if len(data := sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)) > MAX_TEXT_BYTES:
        raise InvalidValueError(TOO_LONG)
    return decode(data, "standard input").text


def query_of(words: tuple[str, ...]) -> str:
    """Like `text_of`, but too long a query is cut."""
    if words != ("-",):
        return " ".join(words)
    from memclaw.text.encoding import MAX_FILE_BYTES, decode

    return decode(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "standard input").text


def each_tag(tags: tuple[str, ...]) -> list[str]:
    """--tag may be repeated, and may hold several with commas."""
    return [tag.strip() for tag in ",".join(tags).split(",") if tag.strip()]


def list_or_hand_on(listing: click.Command, options: dict[str, Any]) -> None:
    """For a group that lists when it is bare. Its options count for its commands too."""
    ctx = click.get_current_context()
    if ctx.invoked_subcommand:
        ctx.default_map = {ctx.invoked_subcommand: options}
    else:
        ctx.invoke(listing, **options)


def together(*options: Callable[[_Function], _Function]) -> Callable[[_Function], _Function]:
    def apply(function: _Function) -> _Function:
        for option in reversed(options):
            function = option(function)
        return function

    return apply


def parse_time(ctx: click.Context, param: click.Parameter, text: str | None) -> datetime | None:
    try:
        when = None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a time such as 2026-12-15T10:00:00Z.") from None
    if when and not 1900 <= when.year <= 2999:
        raise click.BadParameter("the year must be from 1900 to 2999.")
    return when


def _parse_bound(ctx: click.Context, param: click.Parameter, text: str | None) -> date | None:
    """A day, a time, or a phrase such as "last week"."""
    from memclaw.language.english.dates import find_date_phrase

    if text is None or (":" in text and text[:4].isdigit()):
        return parse_time(ctx, param, text)
    today = _today(ctx)
    if phrase := find_date_phrase(text, today) or find_date_phrase(f"in {text}", today):
        return phrase.first if param.name == "since" else phrase.last
    raise click.BadParameter(f'{text!r} is not a date such as 2026-12-15 or "last week".')


def _today(ctx: click.Context) -> date:
    """The same day that a query's "yesterday" counts from."""
    now: datetime = ctx.params.get("now") or current_time()
    zone = configuration().zone
    return localize(now, zone or (now.tzinfo if now.utcoffset() else None)).date()


def _parse_weights(
    ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, float]:
    try:
        weights = {name: float(value) for name, _, value in (p.partition("=") for p in pairs)}
        Weights().overridden(weights)
    except InvalidValueError as error:
        raise click.BadParameter(str(error)) from None
    except ValueError:
        raise click.BadParameter("write it as NAME=NUMBER, such as tags=2.") from None
    return weights


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

view_options = together(
    click.option("--project", metavar="NAME", help="Look from this project, not the current one."),
    click.option("--agent", metavar="NAME", help="Also see this agent's memories."),
    click.option("--client", metavar="NAME", help="Also see this client's memories."),
    click.option("--all-scopes", is_flag=True, help="See every project, agent and client."),
)
view_and_json_options = together(view_options, json_option)

date_options = together(
    click.option(
        "--since",
        metavar="DATE",
        callback=_parse_bound,
        help='Nothing from before 2026-12-01, say, or "last week".',
    ),
    click.option("--until", metavar="DATE", callback=_parse_bound, help="Nothing from after."),
)

query_options = together(
    click.option("--limit", type=click.IntRange(min=1), metavar="N", help="At most N results."),
    date_options,
    click.option(
        "--now",
        metavar="ISO",
        callback=parse_time,
        is_eager=True,
        help='The time that "last week" counts from.',
    ),
    click.option(
        "--weight",
        "weights",
        metavar="NAME=N",
        multiple=True,
        callback=_parse_weights,
        help="Change a weight of config.yaml for this query.",
    ),
)
