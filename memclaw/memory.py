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

    It sees the global memories and those of its project, agent and client. As a context manager it
    calls `close` at the end.

    Args:
        store: The store's folder; by default MEMCLAW_STORE, else ~/.memclaw.
        config: A config file; by default MEMCLAW_CONFIG, else the store's config.yaml.
        cwd: The folder whose project is in view; by default the working directory.
        project: The project's name, in place of the one that `cwd` lies in.
        agent: An agent whose memories are in view too.
        client: A client whose memories are in view too.
        all_scopes: Puts the memories of every scope in view.
        progress: Is called with the number done and the total during long work.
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
        """Creates the store, or what it lacks, and returns the names of what was added.

        Args:
            vectors: Also turns on the search by meaning, by default with the local model, which it
                fetches.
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
        """Finds the memories and facts that fit a query, with a verdict and an explanation.

        Args:
            query: A few words or a question, which may name a time.
            limit: The most results; by default `retrieval.maxResults`.
            now: The time that "last week" counts from; by default the present.
            record: Counts the confident results as used, which raises their later scores a little.
            since: Nothing from before this day or time is returned.
            until: Nothing from after this day or time is returned.
            weights: Other values for some weights, by their names, for this query only.
            all_scopes: Looks in every scope, whatever is in view.
            thorough: In a store of over 2,000 files, checks every file before it reports a miss.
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
        """Returns a copy of a chat with one more message, which holds what its last prompt recalls.

        Nothing is added when there is nothing to tell.

        Args:
            messages: The chat so far, each with a `role` and a `content`.
            role: The role of the added message.
            max_tokens: The most tokens to add; by default the configured budget.
        """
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

        Args:
            messages: The chat, whole or only its new part, each with a `role` and a `content`.
            conversation: A name that stays the same for one conversation.
            scope: Where the log goes; by default to the client, project or agent that this Memory
                was given, and else to global.
            close: Ends the conversation, so that consolidation may take the log at once.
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
        """Returns what the latest prompts were given, at what cost and why, newest first.

        Args:
            count: The most prompts.
        """
        from memclaw.context.feedback import marked_injections

        self._library.require_store()
        return marked_injections(self._library, self._view(), count)

    def mark(
        self, mark: str, injection: str | None = None, *, item: str | None = None
    ) -> list[dict[str, Any]]:
        """Marks what a prompt was given, and returns the marks made or taken back.

        Args:
            mark: "noise", "useful", or "clear" to take a mark back.
            injection: Its id; by default that of the latest one that gave something.
            item: The PATH or PATH:LINE of one of its items; by default all are marked.
        """
        from memclaw.context.feedback import mark_injection

        marks = mark_injection(self._library, self._view(), mark, injection, item)
        return [one.to_dict() for one in marks]

    def search(self, query: str, limit: int = 20, *, literal: bool = False) -> Retrieval:
        """Finds more memories than `retrieve` does, in the same order, and records no use.

        Args:
            query: A few words or a question.
            limit: The most results.
            literal: Takes only the words as typed: no aliases, repaired typos, related words or
                search by meaning.
        """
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
        """Says why `retrieve` misses a memory or ranks it low, and what would change that.

        The fixes are sentences in `fixes`, and data in `actions`.

        Args:
            query: The query, as it was given to `retrieve`.
            id: The memory's id, the name of its file, or its title. If several have that title, the
                NotFoundError lists them.
            limit: The most results that `retrieve` was asked for.
            now: The time that "last week" counts from; by default the present.
            since: The first day or time that `retrieve` was given.
            until: The last day or time that `retrieve` was given.
            weights: The weights that `retrieve` was given.
        """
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
        """Saves a memory, without its secrets, and returns its id.

        Args:
            text: The body, in markdown.
            summary: One line that says what it is about.
            tags: Its topics; a/b is a subtopic of a.
            type: "episode" (the default), "user", "feedback", "project" or "reference".
            scope: "global", "project" for the current one, or project:NAME, agent:NAME or
                client:NAME.
            supersedes: What it replaces: ids, and PATH:LINE for one passage or fact.
            timestamp: When it happened; by default now.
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
        """Returns the text of a memory, or a part of it.

        Args:
            id: The memory's id, or the name of its file.
            line: Gives only the lines around this one, counted from 1.
            context: How many lines on either side of `line`.
            log: Gives the logged conversation that the memory was made from.
        """
        from memclaw.library.browse import show

        return show(self._library, self._view(), id, line=line, context=context, log=log)

    def memories(
        self,
        *,
        tags: Sequence[str] = (),
        type: str | None = None,
        scope: str | None = None,
        since: date | None = None,
        until: date | None = None,
        limit: int = 20,
    ) -> list[memclaw.Entry]:
        """Lists the memories in view, newest first.

        A conversation is listed as its log until it is consolidated.

        Args:
            tags: Only those with each of these tags or clues; "work" also means work/billing.
            type: Only those of this type, as in `remember`.
            scope: Only those of this scope, which gives nothing unless it is in view.
            since: Nothing from before this day or time is returned.
            until: Nothing from after this day or time is returned.
            limit: The most memories.
        """
        from memclaw.library.listing import list_memories

        return list_memories(
            self._library,
            self._view(),
            tags=_listed(tags),
            type=type,
            scope=scope,
            since=since,
            until=until,
            limit=limit,
        )

    def facts(self, about: str | None = None, *, history: bool = False) -> list[Fact]:
        """Lists the facts in view, ordered by whom or what they are about.

        Args:
            about: Only those whose entity has this in its name, in any case.
            history: Includes the values that no longer hold.
        """
        from memclaw.library.listing import list_facts

        return list_facts(self._library, self._view(), about, history=history)

    def audit(self, count: int = 10) -> list[memclaw.Entry]:
        """Returns the newest memories and logs. `memories` can filter them too.

        Args:
            count: The most entries.
        """
        from memclaw.library.browse import latest

        return latest(self._library, self._view(), count)

    def delete(self, id: str, *, purge: bool = False) -> str:
        """Moves a memory, and all that was made from it, to archive/ and returns its path there.

        Args:
            id: The memory's id, or the name of its file.
            purge: Removes every trace for good instead, and returns the id.
        """
        from memclaw.forget import commands

        if purge:
            return commands.purge(self._library, self._view(), id)[0]
        return commands.delete(self._library, self._view(), id)

    def forget(
        self, query: str, *, purge: bool = False, dry_run: bool = False
    ) -> memclaw.Forgetting:
        """Moves the lines about a subject, and all that was made from them, to archive/.

        Args:
            query: The subject. A line is about it when it has each of these words.
            purge: Removes them for good instead.
            dry_run: Only says which they are, and changes nothing.
        """
        from memclaw.forget.commands import forget

        return forget(self._library, self._view(), query, purges=purge, dry_run=dry_run)

    def restore(self, id: str) -> str:
        """Brings back from archive/ what `delete` or `forget` moved there, and returns its id.

        Args:
            id: The id that the memory had, or the `archived` of a forgetting.
        """
        from memclaw.forget.restore import restore

        return restore(self._library, self._view(), id)

    def delete_fact(self, file: str, key: str) -> list[Fact]:
        """Removes facts from a file of facts, and returns them.

        Args:
            file: The name of a file in semantic/, such as "people".
            key: An entity ("Orla"), or an entity and one field ("Orla phone").
        """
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
        """Changes the given parts of a memory and returns its id. archive/ keeps the old version.

        Args:
            id: The memory's id, or the name of its file.
            text: The new body.
            summary: The new summary; an empty one removes it.
            tags: All of the new tags; an empty list removes them.
        """
        from memclaw.library.edits import revise

        tags = None if tags is None else _listed(tags)
        return revise(self._library, self._view(), id, text=text, summary=summary, tags=tags)

    def clues(self) -> list[memclaw.Clue]:
        """The topics that group the memories in view, the largest first."""
        from memclaw.library.browse import list_clues

        return list_clues(self._library, self._view())

    def clue(self, name: str, limit: int = 50) -> memclaw.ClueDetail:
        """Returns one topic, with its newest memories and the topics related to it.

        Args:
            name: Its name, as `clues` gives it.
            limit: The most memories.
        """
        from memclaw.library.browse import open_clue

        return open_clue(self._library, self._view(), name, limit)

    def snapshot(self) -> str:
        """What an agent should know at the start of a conversation."""
        from memclaw.context.snapshot import build_snapshot

        return build_snapshot(self._library, self._view(), current_time()).text

    def edit_snapshot(
        self, file: str, action: str, text: str | None = None, *, old: str | None = None
    ) -> list[str]:
        """Changes an entry of MEMORY.md or USER.md, and returns the entries of that file.

        Args:
            file: "memory" or "user".
            action: "add", "replace" or "remove".
            text: The new entry, for add and replace.
            old: A part of the one entry to replace or remove.
        """
        from memclaw.store.snapshot import edit_entries

        return edit_entries(
            self.path, self._library.settings.injection, self._view(), file, action, text, old
        )

    def import_history(self, kind: str, path: PathLike | None = None) -> memclaw.ImportReport:
        """Turns another tool's history or memory files into memories. A second run adds nothing.

        Args:
            kind: The tool, such as "claude-code", "chatgpt" or "markdown".
            path: A file or a folder, which is only read; by default an agent's own folder.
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
        """Turns finished logs into episodes and facts, then does the upkeep, in every scope.

        Args:
            now: The time to run as of; by default the present.
            dry_run: Reports what would change, and changes nothing.
            reprocess: Makes again the episodes that nobody has edited.
            include_open: Also takes the logs of conversations that may go on.
        """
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
        """Settles a fact or a rule that awaits review, and returns it.

        Args:
            id: Its id, as `pending_facts` gives it.
            action: "accept" adds it beside what is known, "supersede" turns the old value into
                history, and "reject" drops it for good.
        """
        from memclaw.facts.review import review

        return review(self._library, self._view(), id, action)

    def briefing(
        self, kind: str = "morning", *, now: datetime | None = None, send: bool = False
    ) -> memclaw.Briefing:
        """Writes briefing.md, with what is due, new and flagged, and returns it.

        Args:
            kind: "morning" looks ahead, and "midnight" reviews the day.
            now: The time to write it as of; by default the present.
            send: Also delivers it by mail or Telegram, as configured.
        """
        from memclaw.briefing.write import write_briefing

        return write_briefing(self._library, self._view(), kind, self._now(now), send=send)

    def ask(self, question: str, *, now: datetime | None = None) -> memclaw.Answer:
        """Answers in the exact words of memory, with citations, or says that it cannot.

        Args:
            question: One question, in plain words.
            now: The time that "last week" counts from; by default the present.
        """
        from memclaw.answers.answer import answer

        return answer(self._library, self._view(), self._library.request(question, now=now))

    def patterns(self, threshold: int | None = None) -> list[memclaw.Pattern]:
        """Returns the sequences of actions that the logs repeat.

        Args:
            threshold: In how many tasks a sequence must stand; by default
                `consolidation.skillThreshold`.
        """
        from memclaw.skills.patterns import find_patterns

        return find_patterns(self._library, self._view(), threshold)

    def compile_skills(self, threshold: int | None = None) -> list[memclaw.Skill]:
        """Drafts a skill for each new pattern, and returns the drafts.

        Args:
            threshold: In how many tasks a sequence must stand; by default
                `consolidation.skillThreshold`.
        """
        from memclaw.skills.drafts import compile_skills

        return compile_skills(self._library, self._view(), threshold)

    def skills(self) -> list[memclaw.Skill]:
        """The skills in view: drafts, approved and rejected ones."""
        from memclaw.store.skills import list_skills

        self._library.require_store()
        return list_skills(self.path, self._view())

    def review_skill(self, name: str, *, approve: bool) -> memclaw.Skill:
        """Approves or rejects a skill. Only an approved one is recalled; memclaw never runs one.

        Args:
            name: Its name, or the path of its file.
            approve: True approves it, and False rejects it.
        """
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
        """Makes a search for any of these words find the others.

        Args:
            word: The word that the group is listed under.
            aliases: Words or phrases that mean the same.
        """
        from memclaw.store.aliases import add_aliases

        add_aliases(self.path, word, aliases)

    def remove_aliases(self, word: str, *aliases: str) -> None:
        """Removes aliases from your own file of them.

        Args:
            word: The word that they are listed under.
            aliases: Those to remove; by default all of them.
        """
        from memclaw.store.aliases import remove_aliases

        self._library.require_store()
        remove_aliases(self.path, word, aliases)

    def suggest_aliases(self) -> list[memclaw.Suggestion]:
        """Aliases that would let keywords answer recent queries that they missed."""
        from memclaw.library.suggestions import suggest_aliases

        return suggest_aliases(self._library, self._view())

    def evaluate(self, file: PathLike, *, now: datetime | None = None) -> dict[str, Any]:
        """Scores your own questions against this store: how often the expected memories are found.

        Args:
            file: JSON, JSON Lines, YAML or CSV, whose entries have a `question` and the ids that
                are `expected`.
            now: The time that "last week" counts from; by default the present.
        """
        from memclaw.library.evaluation import evaluate

        return evaluate(self._library, self._view(), Path(file), now)

    def index(self, *, rebuild: bool = False) -> dict[str, Any]:
        """Checks every file, updates the index, and returns the counts.

        With the search by meaning on, it also embeds what is new.

        Args:
            rebuild: Reads every file again, changed or not.
        """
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
        """Exchanges changes with the git remote, and returns what was sent and received.

        Args:
            remote: A git repository's address, which becomes `origin` from now on.
        """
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
        if now is not None and not isinstance(now, datetime):
            raise InvalidValueError(f"{now!r} is not a datetime. Use datetime.fromisoformat.")
        return localize(now or current_time(), self._library.zone)

    def _scope(self, scope: str) -> str:
        return self._library.caller.named_scope(self.path, scope)


def library_of(memory: Memory) -> Library:
    """For memclaw's own front ends, which need more than the public methods."""
    return memory._library


def _listed(values: Sequence[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(values)
