"""The public Memory class.

What only some calls need is imported by those calls. Their types are named through the package,
which loads one when it is asked for.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Any, Self

import memclaw
from memclaw.context.working import WorkingMemory
from memclaw.core.clock import current_time
from memclaw.core.errors import FileError, InvalidValueError, MemclawError
from memclaw.core.model import NOTE_TYPES, Fact, localize
from memclaw.core.scopes import GLOBAL, View
from memclaw.library.caller import Caller
from memclaw.library.library import Library
from memclaw.library.misses import note_keyword_miss
from memclaw.search.results import Retrieval
from memclaw.store.config import PathLike, load_configuration
from memclaw.store.projects import working_directory
from memclaw.store.purge_watch import PurgeWatch
from memclaw.store.switches import is_excluded
from memclaw.store.usage import record_use
from memclaw.text.secrets import redact


class Memory:
    """One store, seen from one project, agent and client. Threads may share it.

    The project is the one that `cwd` lies in (by default the working directory) unless `project`
    names it. `progress(done, total)` is called during long work.
    """

    def __init__(
        self,
        store: PathLike | None = None,
        *,
        config: PathLike | None = None,
        cwd: PathLike | None = None,
        project: str | None = None,
        agent: str | None = None,
        client: str | None = None,
        all_scopes: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> None:
        folder = os.path.abspath(cwd) if cwd else working_directory() or os.path.expanduser("~")
        caller = Caller(folder, project, agent, client, all_scopes=all_scopes, is_placed=bool(cwd))
        self._library = Library(load_configuration(store, config), caller)
        self._library.index.progress = progress
        self.working = WorkingMemory()

    @property
    def path(self) -> Path:
        """The store's folder."""
        return self._library.root

    @property
    def scopes(self) -> frozenset[str] | None:
        """The scopes in view; None stands for all of them."""
        return self._view().scopes

    def init(self, *, vectors: bool = False) -> list[str]:
        """Creates the store, or what it lacks, and returns what was added.

        `vectors` turns the fallback on, by default with the local model, which it fetches.
        """
        from memclaw.store.memories import create_store

        created = create_store(self.path)
        if vectors:
            from memclaw.library.vectors import turn_vectors_on

            self._library.settings = turn_vectors_on(self._library.configuration)
        return created

    def retrieve(
        self,
        query: str,
        limit: int | None = None,
        now: datetime | None = None,
        record: bool = True,
        *,
        since: date | None = None,
        until: date | None = None,
        weights: Mapping[str, float] | None = None,
        all_scopes: bool = False,
        thorough: bool = False,
    ) -> Retrieval:
        """Finds memories and facts. `record` counts the confident results as used.

        `limit` is the most results, and `now` what "last week" counts from. Nothing outside `since`
        and `until` is returned. `weights` overrides weights by name, and `all_scopes` the view.
        In a store of over 2,000 files, `thorough` checks every file before reporting a miss.
        """
        library = self._library
        request = library.request(
            query, limit=limit, now=now, since=since, until=until, weights=weights
        )
        view, watch = View() if all_scopes else self._view(), PurgeWatch(self.path)
        retrieval = library.retrieve_with_team(request, view, sweep_on_miss=thorough)
        if record:
            try:
                used = [result.id for result in retrieval.results if result.confident]
                with watch.recording() if used else nullcontext(False) as may_record:
                    if may_record:
                        record_use(self.path, used, request.now)
                note_keyword_miss(library, view, retrieval)
            except FileError as error:
                return retrieval._replace(warnings=(*retrieval.warnings, str(error)))
        return retrieval

    def on_before_llm(
        self,
        messages: Sequence[Mapping[str, Any]],
        *,
        role: str = "system",
        max_tokens: int | None = None,
    ) -> list[dict[str, Any]]:
        """A copy of `messages` plus one, of `role`, that holds what the last prompt recalls."""
        from memclaw.context.inject import with_working_memory
        from memclaw.hosts.registry import all_wrappers

        return with_working_memory(
            self._library, messages, self.working, all_wrappers(), role=role, budget=max_tokens
        )

    def log(
        self,
        messages: Iterable[Mapping[str, Any]],
        conversation: str = "default",
        *,
        scope: str | None = None,
        close: bool = False,
    ) -> int:
        """Appends the messages that are not logged yet, and returns how many turns that was.

        The scope is by default the client, project or agent that this Memory was given, and
        else global. `close` lets consolidation take the log at once.
        """
        from memclaw.capture.held_back import note_off_turns
        from memclaw.capture.recorder import record
        from memclaw.capture.turns import Conversation, chat_turns, spoken_turns
        from memclaw.context.inject import may_keep_prompts
        from memclaw.hosts.registry import all_wrappers

        turns = list(chat_turns(messages))
        capture = self._library.settings.capture
        if not may_keep_prompts(self._library) or (scope and is_excluded(capture, [scope], None)):
            note_off_turns(self.path, str(conversation), list(spoken_turns(turns, all_wrappers())))
            return 0
        scope = self._library.capture_scope() if scope is None else self._scope(scope)
        logged = Conversation(str(conversation), "api", scope, self._library.caller.cwd or "")
        return record(self.path, logged, turns, all_wrappers(), close=close).added

    def injections(self, count: int = 10) -> list[dict[str, Any]]:
        """What the latest prompts were given, at what cost and why, newest first."""
        from memclaw.context.feedback import marked_injections

        self._library.require_store()
        return marked_injections(self._library, self._view(), count)

    def mark(
        self, mark: str, injection: str | None = None, *, item: str | None = None
    ) -> list[dict[str, Any]]:
        """Marks an injection as "noise" or "useful", or takes that back with "clear".

        `injection` is its id, by default that of the latest one that gave something, and `item`
        the PATH or PATH:LINE of one of its items. Returns the marks made or taken back.
        """
        from memclaw.context.feedback import mark_injection

        marks = mark_injection(self._library, self._view(), mark, injection, item)
        return [one.to_dict() for one in marks]

    def search(self, query: str, limit: int = 20, *, literal: bool = False) -> Retrieval:
        """A longer list that records no use. `literal` takes only the words as typed."""
        off = (
            dict.fromkeys(("alias", "typo", "compound", "related", "vector"), 0.0)
            if literal
            else None
        )
        return self.retrieve(query, limit, record=False, weights=off, thorough=True)

    def why_not(
        self,
        query: str,
        id: str,
        *,
        limit: int | None = None,
        now: datetime | None = None,
        since: date | None = None,
        until: date | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> memclaw.Diagnosis:
        """Says why `retrieve`, with the same arguments, misses a memory or ranks it low."""
        from memclaw.library.why_not import why_not

        library = self._library
        request = library.request(
            query, limit=limit, now=now, since=since, until=until, weights=weights
        )
        flags = {"limit": limit, "now": now, "since": since, "until": until, "weight": weights}
        return why_not(library, self._view(), request, id, flags)

    def remember(
        self,
        text: str,
        *,
        summary: str | None = None,
        tags: Sequence[str] = (),
        type: str | None = None,
        scope: str = GLOBAL,
        supersedes: Sequence[str] = (),
        timestamp: datetime | None = None,
    ) -> str:
        """Saves a memory and returns its id. The scope "project" stands for the current one.

        `supersedes` takes ids, and PATH:LINE for one passage or fact.
        """
        from memclaw.facts.corrections import end_facts, find_superseded
        from memclaw.store.files import all_or_nothing, locked
        from memclaw.store.memories import check_size, checked_body, write_memory

        check_size(text, summary, *_listed(tags))
        body = checked_body(text)
        if type is not None and type not in NOTE_TYPES:
            raise InvalidValueError(f"{type!r} is not a type. Use one of: {', '.join(NOTE_TYPES)}.")
        scope, cited = self._scope(scope), _listed(supersedes)
        old = find_superseded(self._library, self._view(), cited, body) if cited else None
        fields = {
            "summary": summary and redact(summary),
            "tags": [redact(tag) for tag in _listed(tags)],
            "type": type,
            "scope": None if scope == GLOBAL else scope,
            "supersedes": old.names if old else [],
        }
        when = self._now(timestamp)
        with locked(self.path), all_or_nothing():
            id = write_memory(self.path, body, when, fields, is_now=timestamp is None)
            if old and old.facts:
                end_facts(self._library, old.facts, when)
        if old and old.facts:
            from memclaw.consolidate.promote import withdraw_promotions

            # If a consolidation is in the way, it does the same.
            with suppress(MemclawError):
                withdraw_promotions(self._library, when, patience=0)
        return id

    def show(
        self, id: str, *, line: int | None = None, context: int = 5, log: bool = False
    ) -> memclaw.Excerpt:
        """A memory, the lines around `line`, or with `log` the raw dialogue behind it."""
        from memclaw.library.browse import show

        return show(self._library, self._view(), id, line=line, context=context, log=log)

    def audit(self, count: int = 10) -> list[memclaw.Entry]:
        """The newest memories."""
        from memclaw.library.browse import latest

        return latest(self._library, self._view(), count)

    def delete(self, id: str, *, purge: bool = False) -> str:
        """Moves a memory to archive/ and returns its path there; `purge` leaves no trace of it."""
        from memclaw.forget import commands

        if purge:
            return commands.purge(self._library, self._view(), id)[0]
        return commands.delete(self._library, self._view(), id)

    def forget(
        self, query: str, *, purge: bool = False, dry_run: bool = False
    ) -> memclaw.Forgetting:
        """Removes the lines about a subject, and all that was made from them. They go to archive/
        unless `purge`; `dry_run` only says which they are."""
        from memclaw.forget.commands import forget

        return forget(self._library, self._view(), query, purges=purge, dry_run=dry_run)

    def restore(self, id: str) -> str:
        """Brings a memory, or what a forget archived, back from archive/ and returns its id."""
        from memclaw.forget.restore import restore

        return restore(self._library, self._view(), id)

    def delete_fact(self, file: str, key: str) -> list[Fact]:
        """Removes an entity ("John") or one field ("projectX deadline") from a file of facts."""
        from memclaw.forget.commands import delete_facts

        return delete_facts(self._library, self._view(), file, key)

    def update(
        self,
        id: str,
        text: str | None = None,
        *,
        summary: str | None = None,
        tags: Sequence[str] | None = None,
    ) -> str:
        """Changes the given parts of a memory. The earlier version is kept in archive/."""
        from memclaw.library.edits import revise

        tags = None if tags is None else _listed(tags)
        return revise(self._library, self._view(), id, text=text, summary=summary, tags=tags)

    def clues(self) -> list[memclaw.Clue]:
        """The topics that group the memories in view, the largest first."""
        from memclaw.library.browse import list_clues

        return list_clues(self._library, self._view())

    def clue(self, name: str, limit: int = 50) -> memclaw.ClueDetail:
        """One topic, with its newest members and its related clues."""
        from memclaw.library.browse import open_clue

        return open_clue(self._library, self._view(), name, limit)

    def snapshot(self) -> str:
        """What an agent should know at the start of a conversation."""
        from memclaw.context.snapshot import build_snapshot

        return build_snapshot(self._library, self._view(), current_time()).text

    def edit_snapshot(
        self, file: str, action: str, text: str | None = None, *, old: str | None = None
    ) -> list[str]:
        """Adds, replaces or removes an entry of "memory" or "user". Returns the entries."""
        from memclaw.store.snapshot import edit_entries

        return edit_entries(
            self.path, self._library.settings.injection, self._view(), file, action, text, old
        )

    def import_history(self, kind: str, path: PathLike | None = None) -> memclaw.ImportReport:
        """Turns another tool's history or memory files into memories. A second run adds nothing.

        Without `path`, an agent's history is taken from where the agent keeps it.
        """
        from memclaw.hosts.importer import import_history

        library = self._library
        return import_history(self.path, library.settings, kind, path, library.index.progress)

    def consolidate(
        self,
        *,
        now: datetime | None = None,
        dry_run: bool = False,
        reprocess: bool = False,
        include_open: bool = False,
    ) -> memclaw.ConsolidationReport:
        """Turns finished logs into episodes and facts, then does the upkeep, in every scope."""
        from memclaw.consolidate.steps import Options, consolidate
        from memclaw.forget.commands import finish_purges
        from memclaw.hosts.long_turns import log_deferred_turns

        warnings = []
        if not dry_run:
            finish_purges(self._library)
            warnings = log_deferred_turns(self.path)
        options = Options(dry_run, reprocess, include_open)
        report = consolidate(self._library, self._now(now), options)
        report["warnings"] += warnings
        return report

    def pending_facts(self) -> list[memclaw.PendingFact]:
        """The facts that await review."""
        from memclaw.facts.review import pending_facts

        return pending_facts(self._library, self._view())

    def review(self, id: str, action: str) -> memclaw.PendingFact:
        """Settles a pending fact: `action` is accept, reject or supersede."""
        from memclaw.facts.review import review

        return review(self._library, self._view(), id, action)

    def briefing(
        self, kind: str = "morning", *, now: datetime | None = None, send: bool = False
    ) -> memclaw.Briefing:
        """Writes the morning or midnight briefing; `send` also delivers it as configured."""
        from memclaw.briefing.write import write_briefing

        return write_briefing(self._library, self._view(), kind, self._now(now), send=send)

    def ask(self, question: str, *, now: datetime | None = None) -> memclaw.Answer:
        """Answers in the exact words of memory, with citations, or says that it cannot."""
        from memclaw.answers.answer import answer

        return answer(self._library, self._view(), self._library.request(question, now=now))

    def patterns(self, threshold: int | None = None) -> list[memclaw.Pattern]:
        """Sequences of actions that the logs repeat at least `threshold` times."""
        from memclaw.skills.patterns import find_patterns

        return find_patterns(self._library, self._view(), threshold)

    def compile_skills(self, threshold: int | None = None) -> list[memclaw.Skill]:
        """Drafts a skill for each new pattern."""
        from memclaw.skills.drafts import compile_skills

        return compile_skills(self._library, self._view(), threshold)

    def skills(self) -> list[memclaw.Skill]:
        """The skills in view: drafts, approved and rejected ones."""
        from memclaw.store.skills import list_skills

        self._library.require_store()
        return list_skills(self.path, self._view())

    def review_skill(self, name: str, *, approve: bool) -> memclaw.Skill:
        """Only an approved skill is recalled. memclaw never runs one."""
        from memclaw.store.skills import set_skill_status

        self._library.require_store()
        return set_skill_status(
            self.path, self._view(), name, "approved" if approve else "rejected"
        )

    def aliases(self) -> list[dict[str, Any]]:
        """Every group in force: its `word`, its `aliases` and their `source`."""
        book, warnings = self._library.aliases.load()
        if warnings:
            raise InvalidValueError(warnings[0])
        return [
            {"word": word, "aliases": rest, "source": source} for source, word, *rest in book.groups
        ]

    def add_aliases(self, word: str, *aliases: str) -> None:
        """Makes a search for `word` or any of `aliases` find the others."""
        from memclaw.store.aliases import add_aliases

        add_aliases(self.path, word, aliases)

    def remove_aliases(self, word: str, *aliases: str) -> None:
        """Removes the given aliases of `word`, or all of them."""
        from memclaw.store.aliases import remove_aliases

        self._library.require_store()
        remove_aliases(self.path, word, aliases)

    def suggest_aliases(self) -> list[memclaw.Suggestion]:
        """Aliases that would let keywords answer recent queries that they missed."""
        from memclaw.library.suggestions import suggest_aliases

        return suggest_aliases(self._library, self._view())

    def evaluate(self, file: PathLike, *, now: datetime | None = None) -> dict[str, Any]:
        """Scores the questions in a JSON, JSON Lines, YAML or CSV file against this store."""
        from memclaw.library.evaluation import evaluate

        return evaluate(self._library, self._view(), Path(file), now)

    def index(self, *, rebuild: bool = False) -> dict[str, Any]:
        """Checks every file, updates the index and, with the fallback on, embeds what is new."""
        return self._library.update_index(rebuild=rebuild)

    def status(self) -> dict[str, Any]:
        """Counts over all scopes, unreadable files, and what is behind."""
        from memclaw.context.injections import recent_hook_failures
        from memclaw.library.browse import conflict_copies, status
        from memclaw.sync.paths import open_conflicts

        state, own = status(self._library), open_conflicts(self.path)
        return state | {
            "hook_failures": recent_hook_failures(self.path),
            "conflicts": own + [one for one in conflict_copies(self._library) if one not in own],
        }

    def sync(self, remote: str | None = None) -> dict[str, Any]:
        """Levels the store with its git remote `origin`, which `remote` sets."""
        from memclaw.forget.commands import replay_purges
        from memclaw.sync.run import sync

        return sync(self.path, remote, partial(replay_purges, self._library))

    def close(self) -> None:
        """Releases the index file. A later call opens it again."""
        self._library.index.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _view(self) -> View:
        return self._library.view()

    def _now(self, now: datetime | None) -> datetime:
        return localize(now or current_time(), self._library.zone)

    def _scope(self, scope: str) -> str:
        return self._library.caller.named_scope(self.path, scope)


def library_of(memory: Memory) -> Library:
    """For memclaw's own front ends, which need more than the public methods."""
    return memory._library


def _listed(values: Sequence[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(values)
