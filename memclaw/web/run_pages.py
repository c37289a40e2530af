"""The accounts of consolidation runs, with a link to wherever each file lies now."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from fastapi import FastAPI, Request, Response

from memclaw.core.errors import FileError, NotFoundError
from memclaw.core.model import localize
from memclaw.store.journal import RUN_LOGS, run_log_paths
from memclaw.store.layout import id_of
from memclaw.store.public import read_public
from memclaw.web.local_backend import LocalBackend
from memclaw.web.paging import PageNumber, Pager
from memclaw.web.places import addresses_of
from memclaw.web.templating import render

ROWS_PER_PAGE = 200

_LABEL_CHARS = 11
# What a row of each kind says was done, for one and for several; the weightiest first.
_DONE = {
    "failed": ("failure", "failures"),
    "fact": ("fact learnt", "facts learnt"),
    "superseded": ("value replaced", "values replaced"),
    "pending": ("held for review", "held for review"),
    "merged": ("duplicate merged", "duplicates merged"),
    "linked": ("reversal linked", "reversals linked"),
    "promoted": ("preference promoted", "preferences promoted"),
    "outdated": ("preference retired", "preferences retired"),
    "episode": ("memory written", "memories written"),
    "redone": ("memory replaced", "memories replaced"),
    "log": ("log read", "logs read"),
    "clues": ("memory given clues", "memories given clues"),
    "stale": ("marked stale", "marked stale"),
    "fresh": ("no longer stale", "no longer stale"),
    "flagged": ("flagged", "flagged"),
    "unflagged": ("no longer flagged", "no longer flagged"),
}
_ORDER = {kind: at for at, kind in enumerate(("waiting", *_DONE))}
# A path may have spaces, so it is known by the words that a run writes before it.
_PATH = re.compile(
    r"(?:^|(?<=repeats )|(?<=supersedes )|(?<=moved to )|(?<=, from )|(?<=, )(?!from ))"
    r"(?P<id>[^:;,]+?\.(?i:md|markdown))(?:#L(?P<line>\d{1,9})(?:-L?\d+)?)?(?=[:;,]| and \d|$)"
)


class Run(NamedTuple):
    name: str
    when: datetime | None
    # A label and a text.
    rows: list[tuple[str, str]]

    @property
    def has_failed(self) -> bool:
        return any(label == "failed" for label, _ in self.rows)

    @property
    def summary(self) -> list[str]:
        """Empty for a run that changed nothing."""
        counts = Counter(label for label, _ in self.rows)
        done = [f"{n:,} {words[n > 1]}" for kind, words in _DONE.items() if (n := counts[kind])]
        return done + [f"{text} embedded" for label, text in self.rows if label == "embedded"]


class Piece(NamedTuple):
    text: str
    address: str | None = None


def add_runs(app: FastAPI, backend: LocalBackend) -> None:
    @app.get("/runs")
    def runs(request: Request, name: str = "", page: PageNumber = 1) -> Response:
        every = list(_runs(backend))
        chosen = next((run for run in every if run.name == name), None)
        if name and not chosen:
            raise NotFoundError(f"No consolidation log is called {name[:100]!r}.")
        chosen = chosen or _most_telling(every)
        # The last row repeats the summary.
        rows = [row for row in (chosen.rows if chosen else ()) if row[0] != "done"]
        rows.sort(key=lambda row: _ORDER.get(row[0], len(_ORDER)))
        pager = Pager(page, len(rows), ROWS_PER_PAGE)
        ids = {found["id"] for _, text in pager.of(rows) for found in _PATH.finditer(text)}
        addresses = addresses_of(backend, ids)
        return render(
            request,
            "runs",
            store=backend.title,
            runs=every,
            chosen=chosen,
            rows=[(label, list(_pieces(text, addresses))) for label, text in pager.of(rows)],
            pager=pager,
            sees_all=backend.view.scopes is None,
        )


def latest_run(backend: LocalBackend) -> Run | None:
    """The last one that changed something, or else the last."""
    return _most_telling(_runs(backend))


def _most_telling(runs: Iterable[Run]) -> Run | None:
    newest = None
    for run in runs:
        if run.summary:
            return run
        newest = newest or run
    return newest


def _runs(backend: LocalBackend) -> Iterator[Run]:
    """Newest first. A run covers every scope, so a narrower view gets none."""
    root = backend.library.root
    for path in run_log_paths(root) if backend.view.scopes is None else ():
        if backend.real_id(id_of(path, root)) == f"{RUN_LOGS}/{path.name}":
            when = None
            with suppress(ValueError):
                named = datetime.strptime(path.stem[:19], "%Y-%m-%dT%H-%M-%S").replace(tzinfo=UTC)
                when = localize(named, backend.library.zone)
            yield Run(path.stem, when, _rows(path))


def _rows(path: Path) -> list[tuple[str, str]]:
    try:
        lines = read_public(path, f"{RUN_LOGS}/{path.name}").splitlines()
    except FileError as error:
        return [("failed", str(error))]
    return [(line[:_LABEL_CHARS].strip(), line[_LABEL_CHARS:]) for line in lines if line.strip()]


def _pieces(text: str, addresses: Mapping[str, str]) -> Iterator[Piece]:
    at = 0
    for found in _PATH.finditer(text):
        if address := addresses.get(found["id"]):
            line = found["line"]
            yield Piece(text[at : found.start()])
            yield Piece(found[0], f"{address}&line={line}#L{line}" if line else address)
            at = found.end()
    yield Piece(text[at:])
