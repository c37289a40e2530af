"""An open store: its settings, its fresh index, and retrieval from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, TypeVar

from memclaw.core.errors import FileError, InvalidValueError, NotFoundError, did_you_mean
from memclaw.core.notes import localize
from memclaw.core.query import Span
from memclaw.core.scopes import View
from memclaw.core.settings import MAX_RESULTS
from memclaw.index.local import LocalIndex, Refreshed
from memclaw.index.sqlite_reader import SqliteReader
from memclaw.recall.alias_source import AliasSource
from memclaw.recall.results import FOUND, Retrieval
from memclaw.recall.search import Request, Search
from memclaw.store.config import Configuration
from memclaw.store.layout import id_of
from memclaw.store.scanning import Scanner
from memclaw.store.text import well_formed
from memclaw.store.writing import LOCK_TIMEOUT_SECONDS

MAX_FILE_WARNINGS = 20

_Result = TypeVar("_Result")


class Library:
    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration
        self.root, self.settings = configuration.root, configuration.settings
        self.zone = configuration.zone
        self.scanner = Scanner(self.root, self.settings.sources, configuration.file.parent)
        self.index = LocalIndex(self.scanner)
        self.aliases = AliasSource(self.root, self.settings.alias_packs)

    def require_store(self) -> None:
        if not self.root.is_dir():
            fix = "Create one with `memclaw init`, or name yours with --store."
            raise FileError(self.root, "there is no store here", fix=fix)

    def read(self, view: View, work: Callable[[SqliteReader], _Result]) -> _Result:
        self.require_store()
        self.index.refresh()
        return self.index.read(view, work)

    def request(
        self,
        text: str,
        *,
        limit: int | None = None,
        now: datetime | None = None,
        since: date | None = None,
        until: date | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> Request:
        self.require_store()
        settings = self.settings
        limit = settings.retrieval.max_results if limit is None else limit
        if limit < 1:
            raise InvalidValueError(f"The limit is {limit}; use 1 to {MAX_RESULTS}.")
        if weights:
            settings = settings._replace(weights=settings.weights.overridden(weights))
        if now and not 1900 <= now.year <= 2999:
            raise InvalidValueError(f"`now` is in the year {now.year}; use 1900 to 2999.")
        # A `now` with an offset tells the user's zone; one in UTC is only a point in time.
        zone = self.zone or (now.tzinfo if now and now.utcoffset() else None)
        now = localize(now, zone) if now else datetime.now(UTC)
        window = _window(since, until, zone) if since or until else None
        book = self.aliases.load()[0]
        return Request(
            well_formed(text), settings, book, now, zone, min(limit, MAX_RESULTS), window
        )

    def retrieve(self, request: Request, view: View, *, sweep_on_miss: bool = False) -> Retrieval:
        def search(reader: SqliteReader) -> tuple[Retrieval, set[str]]:
            one = Search(reader, request)
            return one.retrieval(), one.cited

        refreshed = self.index.refresh()
        retrieval, cited = self.index.read(view, search)
        for _ in range(0 if refreshed.behind else 3):
            if sweep_on_miss and retrieval.verdict != FOUND and not refreshed.was_sweep:
                refreshed = again = self.index.refresh(sweep=True)
            else:
                again = self.index.recheck(cited)
            if not again.changed:
                break
            retrieval, cited = self.index.read(view, search)
        about_files = self.file_warnings(view)
        failures = (*self.index_warnings(refreshed), *retrieval.warnings)
        return retrieval._replace(warnings=(*about_files, *failures), failures=failures)

    def update_index(self, *, rebuild: bool = False) -> dict[str, Any]:
        """A sweep, then vectors for what lacks them. A provider's failure is only a warning."""
        self.require_store()
        if rebuild:
            done = self.index.rebuild(LOCK_TIMEOUT_SECONDS)
        else:
            done = self.index.refresh(sweep=True, patience=LOCK_TIMEOUT_SECONDS)
        outcome = {"indexed": done.indexed, "removed": done.removed, "behind": done.behind}
        embedded, failure = 0, None
        if self.settings.retrieval.fallback == "vector":
            from memclaw.recall.embedding import embed_store

            embedded, failure = embed_store(self.index, self.settings, recheck_model=rebuild)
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
        plain = name.replace("\\", "/")
        # A log keeps answering to the id that it had before it was processed.
        plain_moved = plain.replace("logs/", "logs/processed/", 1)
        guesses = (
            [plain, plain_moved, id_of(name, self.root)] if name.strip("\0") == name != "" else []
        )

        def find(reader: SqliteReader) -> str:
            known = {chunk.header.id for chunk in reader.chunks_of(guesses)}
            if exact := next((guess for guess in guesses if guess in known), None):
                return exact
            ids = reader.ids()
            fitting = [id for id in ids if f"/{id}".endswith((f"/{plain}", f"/{plain}.md"))]
            if len(fitting) == 1:
                return fitting[0]
            if fitting:
                raise NotFoundError(
                    f"{name!r} could be {' or '.join(fitting[:5])}. Give the full id."
                )
            raise NotFoundError(
                f"No memory in view is called {name!r}. {did_you_mean(plain, ids)}"
                "`memclaw search` shows ids, and --all-scopes looks in every scope."
            )

        return self.read(view, find)


def _window(since: date | None, until: date | None, zone: tzinfo | None) -> Span:
    """Both ends are included; a day without a time means all of it."""
    if any(bound and not 1900 <= bound.year <= 2999 for bound in (since, until)):
        raise InvalidValueError("`since` and `until` must lie in the years 1900 to 2999.")
    start = (
        since if since is None or isinstance(since, datetime) else datetime.combine(since, time())
    )
    if isinstance(until, datetime):
        end: datetime | None = until + timedelta(milliseconds=1)
    else:
        end = datetime.combine(until + timedelta(days=1), time()) if until else None
    window = Span.between(start, end, zone)
    if window.start >= window.end:
        raise InvalidValueError(f"`since` ({since}) is after `until` ({until}). Swap them.")
    return window
