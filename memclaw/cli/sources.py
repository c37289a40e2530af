"""The commands that name further folders of notes to search."""

from __future__ import annotations

import glob
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from memclaw.cli.options import configuration, json_option, open_memory
from memclaw.cli.terminal import report, warn
from memclaw.core.scopes import GLOBAL, View
from memclaw.library.caller import Caller
from memclaw.library.library import Library
from memclaw.store.config import absolute
from memclaw.store.layout import id_of
from memclaw.store.projects import working_directory


@click.group()
def sources() -> None:
    """Search your own folders of notes too, where they lie."""


@sources.command("add")
@click.argument("path", type=click.Path(readable=False))
@click.option("--scope", default=GLOBAL, metavar="SCOPE", help="Where its notes are in view.")
@json_option
def _add(path: str, scope: str, as_json: bool) -> None:
    """Search the markdown in PATH. Its files are never written."""
    from memclaw.store.sources import add_source, check_new_source

    if not path:
        raise click.BadParameter("it is empty.", param_hint="PATH")
    config, place = configuration(), absolute(path)
    check_new_source(config, place)
    scope = Caller(working_directory()).with_environment().named_scope(config.root, scope)
    if not config.root.is_dir():
        open_memory().init()
    add_source(config, place, scope)
    warn(warnings := open_memory().index()["warnings"])
    added = _described()[place]
    line = f"Added {place}: {_notes(added)}, in scope {scope}."
    hint = ["Only files that end in .md or .markdown are read."] * (not added["notes"])
    report(as_json, added | {"warnings": warnings}, line, *hint)


@sources.command("list")
@json_option
def _list(as_json: bool) -> None:
    """Show each source, its scope and how many notes it has."""
    warn(warnings := _checked_files())
    listed = list(_described().values())
    lines = [
        f"{one['path']}  {_notes(one) if one['exists'] else 'missing'}, in scope {one['scope']}"
        for one in listed
    ]
    empty = "There are no sources. `memclaw sources add PATH` adds a folder of notes."
    report(as_json, {"sources": listed, "warnings": warnings}, *(lines or [empty]))


@sources.command("remove")
@click.argument("path", type=click.Path(readable=False))
@json_option
def _remove(path: str, as_json: bool) -> None:
    """Stop searching PATH. Its files stay as they are."""
    from memclaw.store.sources import remove_source

    if not path:
        raise click.BadParameter("it is empty.", param_hint="PATH")
    place = remove_source(configuration(), path)
    warn(warnings := _checked_files())
    outcome = {"path": str(place), "warnings": warnings}
    report(as_json, outcome, f"{place} is no longer searched. Its files are untouched.")


def _checked_files() -> list[str]:
    library = Library(configuration())
    with closing(library.index):
        return library.check_files(View())


def _described() -> dict[Path, dict[str, Any]]:
    from memclaw.store.sources import listed_sources

    library = Library(configuration())

    def count_notes(path: Path) -> int:
        id = glob.escape(id_of(path, library.root))
        return len(library.index.read(View(), lambda reader: reader.ids_like([id, f"{id}/*"])))

    with closing(library.index):
        return {
            path: {"path": str(path), "scope": scope, "exists": path.exists()}
            | {"notes": count_notes(path)}
            for path, scope in listed_sources(library.configuration).items()
        }


def _notes(source: dict[str, Any]) -> str:
    return f"{source['notes']:,} note{'s' * (source['notes'] != 1)}"
