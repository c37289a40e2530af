"""The one facade: an open store, as one caller sees it. Every front end goes through it."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, TypeVar

from memclaw.core.errors import FileError, NotFoundError, did_you_mean
from memclaw.core.scopes import GLOBAL, View
from memclaw.index.local import LocalIndex, Refreshed
from memclaw.index.reader import SqliteReader
from memclaw.library.aliases import AliasSource
from memclaw.library.caller import Caller
from memclaw.search.pipeline import search
from memclaw.search.request import Request, make_request
from memclaw.search.results import FOUND, Retrieval
from memclaw.store.config import Configuration
from memclaw.store.files import LOCK_TIMEOUT_SECONDS
from memclaw.store.layout import LOGIN_FILE, id_of
from memclaw.store.names import composed, ends_in, link_target, lookup_name
from memclaw.store.scan import Scanner
from memclaw.text.encoding import well_formed

MAX_FILE_WARNINGS = 20
# On either side of a name that is not found, to suggest one.
MAX_NAMES_COMPARED = 2000

_Result = TypeVar("_Result")


class Library:
    def __init__(self, configuration: Configuration, caller: Caller | None = None) -> None:
        self.configuration, self.caller = configuration, (caller or Caller()).with_environment()
        self.root, self.settings = configuration.root, configuration.settings
        self.zone = configuration.zone
        self.scanner = Scanner(self.root, self.settings.sources, configuration.file.parent)
        self.index = LocalIndex(self.scanner)
        self.index.own_scopes = lambda: sorted(set(self.view().scopes or ()) - {GLOBAL})
        self.aliases = AliasSource(self.root, self.settings.alias_packs)

    def view(self) -> View:
        return self.caller.view(self.root)

    def capture_scope(self) -> str:
        return self.caller.capture_scope(self.root)

    def require_store(self) -> None:
        if not self.root.is_dir():
            fix = "Create one with `memclaw init`, or name yours with --store."
            raise FileError(self.root, "there is no store here", fix=fix)

    def read(self, view: View, work: Callable[[SqliteReader], _Result]) -> _Result:
        self.require_store()
        self.index.refresh()
        return self.index.read(view, work)

    def request(self, text: str, **options: Any) -> Request:
        """The options are those of `make_request`."""
        self.require_store()
        return make_request(text, self.settings, self.aliases.load()[0], self.zone, **options)

    def retrieve_with_team(
        self, request: Request, view: View, *, sweep_on_miss: bool = False
    ) -> Retrieval:
        """Adds the team's results when the store is signed in, unless `view` is a shared chat's."""
        if not view.sees(GLOBAL) or not (self.root / LOGIN_FILE).exists():
            return self.retrieve(request, view, sweep_on_miss=sweep_on_miss)
        from memclaw.library.team import TeamSearch

        seconds = self.settings.team.timeout
        if self.index.deadline is not None:
            seconds = min(seconds, max(0.1, self.index.deadline - time.monotonic()))
        team = TeamSearch(self.root, request, view, seconds)
        return team.merged_with(self.retrieve(request, view, sweep_on_miss=sweep_on_miss))

    def retrieve(self, request: Request, view: View, *, sweep_on_miss: bool = False) -> Retrieval:
        refreshed = self.index.refresh()
        retrieval = self.index.read(view, lambda reader: self._search(reader, request, view))
        # An index that stays behind without a deadline is locked, and was waited for already.
        rounds = int(self.index.deadline is not None) if refreshed.behind else 3
        for _ in range(rounds):
            if sweep_on_miss and retrieval.verdict != FOUND and not refreshed.was_sweep:
                refreshed = again = self.index.refresh(sweep=True)
            else:
                again = self.index.recheck(retrieval.files)
            if not again.changed:
                break
            retrieval = self.index.read(view, lambda reader: self._search(reader, request, view))
        about_files = self.file_warnings(view)
        if retrieval.verdict != FOUND and view.scopes is not None:
            about_files += self.caller.project_doubts(self.root)
        failures = (*self.index_warnings(refreshed), *retrieval.warnings)
        return retrieval._replace(warnings=(*about_files, *failures), failures=failures)

    def _search(self, reader: SqliteReader, request: Request, view: View) -> Retrieval:
        retrieval = search(reader, request)
        quoted = (one.quote for one in retrieval.results if one.confident and not one.task)
        if not any(quote.path.startswith("logs/") for quote in quoted):
            return retrieval
        from memclaw.library.disputes import with_disputes

        marked = with_disputes(retrieval, self.root, view, reader)
        withdrawn = tuple(one.quote.text for one in marked.results if one.disputed == "withdrawn")
        if withdrawn and retrieval.history.earlier:
            again = search(reader, request._replace(withdrawn=withdrawn))
            return with_disputes(again, self.root, view, reader)
        return marked

    def check_files(self, view: View) -> list[str]:
        """Checks every file, and returns the warnings for the scopes in view."""
        self.require_store()
        refreshed = self.index.refresh(sweep=True)
        return self.file_warnings(view) + self.index_warnings(refreshed)

    def update_index(self, *, rebuild: bool = False, sweep: bool = True) -> dict[str, Any]:
        """A sweep, then vectors for what lacks them. A provider's failure is only a warning."""
        self.require_store()
        if rebuild:
            done = self.index.rebuild(LOCK_TIMEOUT_SECONDS)
        else:
            done = self.index.refresh(sweep=sweep, patience=LOCK_TIMEOUT_SECONDS)
        outcome = {"indexed": done.indexed, "removed": done.removed, "behind": done.behind}
        embedded, failure = 0, None
        if self.settings.retrieval.fallback == "vector":
            from memclaw.library.vectors import embed_store

            embedded, failure = embed_store(
                self.index, self.root, self.settings, recheck_model=rebuild
            )
        warnings = (
            self.file_warnings(View()) + self.index_warnings(done) + ([failure] if failure else [])
        )
        return outcome | {
            "embedded": embedded,
            "complete": not (done.behind or failure),
            "warnings": warnings,
        }

    def file_warnings(self, view: View) -> list[str]:
        problems = [problem for _, problem in self.index.problems(view)]
        if len(problems) > MAX_FILE_WARNINGS:
            more = len(problems) - MAX_FILE_WARNINGS
            problems[MAX_FILE_WARNINGS:] = [f"{more:,} more; `memclaw status` lists them all."]
        return [*self.configuration.warnings, *self.aliases.load()[1], *problems]

    def index_warnings(self, refreshed: Refreshed) -> list[str]:
        warnings = self.index.take_notices()
        if refreshed.behind:
            warnings.append(
                f"The index is {refreshed.behind:,} files behind, so results may be missing: "
                "it is busy, or time ran out. `memclaw index` catches up."
            )
        return warnings

    def resolve(self, name: str, view: View) -> str:
        """The id that an id, a path or a file name stands for. Hidden memories do not exist."""
        name = well_formed(name)
        plain = link_target(name).replace("\\", "/")
        # A log keeps answering to the id that it had before it was processed.
        plain_moved = plain.replace("logs/", "logs/processed/", 1)
        guesses = (
            [plain, plain_moved, id_of(name, self.root)] if name.strip("\0") == name != "" else []
        )

        def find(reader: SqliteReader) -> str:
            known = {chunk.header.id for chunk in reader.chunks_of(guesses)}
            if exact := next((guess for guess in guesses if guess in known), None):
                return exact
            ids = reader.ids_called([lookup_name(one) for one in (plain, *guesses)])
            spelt_so = {composed(guess) for guess in guesses}
            fitting = [id for id in ids if composed(id) in spelt_so]
            fitting = fitting or [id for id in ids if ends_in(id, plain)]
            if len(fitting) == 1:
                return fitting[0]
            if fitting:
                raise NotFoundError(
                    f"{name!r} could be {' or '.join(fitting[:5])}. Give the full id."
                )
            ids = reader.ids_around(lookup_name(plain), MAX_NAMES_COMPARED)
            raise NotFoundError(
                f"No memory in view is called {name!r}. {did_you_mean(plain, ids)}"
                "`memclaw search` shows ids, and --all-scopes looks in every scope."
            )

        return self.read(view, find)
