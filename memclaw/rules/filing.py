"""Files what was said of rules: as new ones, as repeats, as history, or for review."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import compress, islice
from typing import Literal

from memclaw.core.errors import FileError
from memclaw.core.model import ASSISTANT, Header, iso_utc
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL, View
from memclaw.index.chunks import stands_for
from memclaw.index.protocol import BY_ASSISTANT
from memclaw.index.reader import SqliteReader
from memclaw.language import language_of
from memclaw.library.library import Library
from memclaw.rules.files import (
    REVOCATION,
    RULE,
    RuleFile,
    code_of,
    mark_of_words,
    read_rules,
    save,
    scope_for,
)
from memclaw.rules.find import MAX_REPLY_CHARS, RuleStatement, find_rules
from memclaw.rules.links import CERTAIN, are_alike, ending_strength, subject_of
from memclaw.rules.score import explained
from memclaw.store.archive import ARCHIVE
from memclaw.store.fact_keys import digest, mark_of, read_marks, record_marks
from memclaw.store.files import edit_text, locked
from memclaw.store.frontmatter import with_field
from memclaw.store.layout import PENDING_FILE, find_log
from memclaw.store.logs import mark_and_part, parse_turns
from memclaw.store.pending import PendingFact, parse_pending, with_pending, without_pending
from memclaw.store.public import read_public

# So many other logs are read for a repeat or a revocation of one rule.
MAX_LOGS_READ = 30
MAX_CHUNKS = 300
MAX_RULES = 2000


class RuleChange(NamedTuple):
    """In the order of the arguments of a consolidation run's `note`."""

    kind: Literal["episode", "superseded", "pending"]
    path: str
    detail: str
    scope: str
    sources: tuple[str, ...]


class _Said(NamedTuple):
    statement: RuleStatement
    when: datetime
    # The scope of its conversation, and the id of its log.
    said_in: str
    log: str

    @property
    def scope(self) -> str:
        return scope_for(self.statement.signals, self.said_in)

    @property
    def source(self) -> str:
        line, last = self.statement.line, self.statement.last_line
        return f"{self.log}#L{line}-L{max(line, last)}"


def file_rules(
    library: Library, statements: Sequence[RuleStatement], log: Header
) -> list[RuleChange]:
    """Files the statements of one log. Doing it again changes nothing, and the logs may come in
    any order. It takes the store's lock."""
    if not statements:
        return []
    with locked(library.root):
        filer = _Filer(library)
        for statement in statements:
            filer.add(_said(statement, log))
    return filer.changes


def accept_rule(library: Library, pending: PendingFact, when: datetime) -> None:
    """Saves a rule that waited for review. The caller holds the store's lock."""
    with suppress(ValueError):
        when = datetime.fromisoformat(pending.added or "")
    when = when if when.tzinfo else when.replace(tzinfo=UTC)
    said = _Said(_with_signals(RuleStatement(pending.value, 0)), when, pending.scope, "")
    _Filer(library).keep(said, pending.scope, pending.source)


def _said(statement: RuleStatement, log: Header) -> _Said:
    when = statement.when or log.moment.in_zone(UTC)
    return _Said(_with_signals(statement), when, log.scope, f"logs/processed/{log.name}")


def _with_signals(statement: RuleStatement) -> RuleStatement:
    """A model's statement comes without them."""
    wording = language_of(statement.quote).instructions
    signals = statement.signals or frozenset(wording.signals_in(statement.quote))
    return statement._replace(signals=signals)


class _Filer:
    def __init__(self, library: Library) -> None:
        self._library, self._root = library, library.root
        self._marks = read_marks(self._root)
        indexed = library.index.read(View(), lambda reader: reader.feedback(MAX_RULES))
        self._written = [c.header.id for c in indexed if c.header.id.startswith("episodes/")]
        self._deleted = list(read_rules(self._root / ARCHIVE))
        self._rules = list(read_rules(self._root, self._written))
        self.changes: list[RuleChange] = []

    def add(self, said: _Said) -> None:
        statement = said.statement
        mark = digest(RULE, said.log, str(statement.line), statement.quote)
        if mark in self._marks:
            return
        changes = len(self.changes)
        if self._ended_by(said) or statement.is_sure or self._same_as(said):
            self.keep(said, said.scope, said.source)
        elif repeats := self._repeats_of(said):
            for one in (said, *repeats):
                self.keep(one, said.scope, one.source)
        elif not statement.is_faint:
            self._hold_for_review(said)
        self._drop_pending(said)
        if len(self.changes) > changes or not statement.is_faint:
            record_marks(self._root, [mark])

    def keep(self, said: _Said, scope: str, source: str | None) -> None:
        statement, ended = said.statement, self._ended_by(said)
        kind = REVOCATION if _only_takes_back(statement, ended) else RULE
        if ended and "of the project" not in statement.signals and kind == REVOCATION:
            is_project = said.said_in.startswith("project:")
            scope = ended[0].header.scope if is_project else scope
        if kind == RULE and self._was_refused(said):
            return
        if kind == REVOCATION or not (rule := self._same_as(said)):
            if id := save(self._root, kind, statement.quote, scope, said.when, source):
                self._note("episode", id, statement.quote, scope, source)
                self._reload()
            ending = f"-{code_of(statement.quote, scope)}.md"
            if not (rule := next((r for r in self._rules if r.header.id.endswith(ending)), None)):
                return
        self._count(rule, said)
        for old in ended:
            self._supersede(rule.header.id, old.header.id, source)
        if kind == RULE and said.when >= rule.when.replace(second=0):
            self._end_by_later(rule, said)

    def _in_reach(self, said: _Said, rules: Sequence[RuleFile]) -> list[RuleFile]:
        scopes = (said.said_in, GLOBAL)
        return [rule for rule in rules if rule.header.scope in scopes and rule.header.type == RULE]

    def _same_as(self, said: _Said) -> RuleFile | None:
        """What a client or an agent was told is never noted in a wider scope's file."""
        quote = said.statement.quote
        scopes = (said.scope, said.said_in)
        rules = [r for r in self._in_reach(said, self._rules) if r.header.scope in scopes]
        exact = (r for r in rules if code_of(r.quote, "") == code_of(quote, ""))
        if said.statement.is_faint and not said.statement.signals & {"order", "convention"}:
            return None
        alike = (r for r in rules if are_alike(quote, r.quote) and not self._successors(r))
        return next(exact, None) or next(alike, None)

    def _ended_by(self, said: _Said) -> list[RuleFile]:
        """Every earlier rule that it contradicts, or else the one that it points at most."""
        links = [
            (ending_strength(said.statement, rule.quote, self._reply_to(rule, said)), rule)
            for rule in self._in_reach(said, self._rules)
            if _is_before(rule, said) and rule.quote != said.statement.quote
        ]
        best = min(CERTAIN, max((strength for strength, _ in links), default=0.0))
        ended = [rule for strength, rule in links if strength and strength >= best]
        return ended if best == CERTAIN else sorted(ended, key=lambda rule: rule.when)[-1:]

    def _end_by_later(self, rule: RuleFile, said: _Said) -> None:
        """A log that is imported late may hold a rule that was taken back long since."""
        quote, context = said.statement.quote, said.statement.context
        for one in self._rules:
            if one.when <= said.when or one.header.scope not in (rule.header.scope, said.said_in):
                continue
            is_open = one.header.name.startswith(REVOCATION) and not one.header.supersedes
            filed = _with_signals(RuleStatement(one.quote, 0, takes_back=is_open))
            if (is_open or one.header.type == RULE) and ending_strength(filed, quote):
                self._supersede(one.header.id, rule.header.id, None)
        terms = subject_of(quote).terms | subject_of(quote).aspects
        for later in self._said_elsewhere(said, terms, 1, after=said.when):
            if not ending_strength(later.statement, quote, context):
                continue
            if any(one.header.id == rule.header.id for one in self._ended_by(later)):
                self.keep(later, later.scope, later.source)

    def _of_scope(self, scope: str) -> list[RuleFile]:
        return [r for r in self._rules if r.header.type == RULE and r.header.scope == scope]

    def _repeats_of(self, said: _Said) -> list[_Said]:
        if said.statement.takes_back and not said.statement.signals & {"ban", "manner"}:
            return []
        subject = subject_of(said.statement.quote)
        terms = min((*subject.wanted, *subject.unwanted), key=len, default=subject.terms)
        return [
            other
            for other in self._said_elsewhere(said, terms, min(2, len(terms)))
            if _conversation(other.log) != _conversation(said.log)
            and said.scope in (other.scope, other.said_in)
            and not (other.statement.is_faint and other.statement.takes_back)
            and are_alike(said.statement.quote, other.statement.quote)
            and not _is_resent(said.statement, other.statement)
        ][:1]

    def _said_elsewhere(
        self, said: _Said, terms: frozenset[str], least_terms: int, after: datetime | None = None
    ) -> Iterator[_Said]:
        """The statements of the logs that hold most of the terms. With `after`, of those that
        were begun later and are consolidated."""
        logs = self._library.index.read(View(), partial(_logs_with, terms, least_terms))
        near = (
            (log.scope == said.said_in or (said.scope == GLOBAL and _is_the_users(log.scope)))
            and not (after and log.moment.in_zone(UTC) <= after)
            for log in logs
        )
        for log in islice(compress(logs, near), MAX_LOGS_READ):
            id = find_log(self._root, log.name)
            if id and (not after or id.startswith("logs/processed/")):
                with suppress(FileError):
                    statements = _statements_of(read_public(self._root / id, id))
                    yield from (_said(statement, log) for statement in statements)

    def _reply_to(self, rule: RuleFile, said: _Said) -> str:
        source = rule.header.source
        if said.statement.takes_back and source and (id := find_log(self._root, source.log_name)):
            with suppress(FileError):
                return _reply_after(read_public(self._root / id, id), source.first_line)
        return ""

    def _was_refused(self, said: _Said) -> bool:
        quote = said.statement.quote
        if self._same_as(said):
            return False
        is_rejected = bool(said.log) and mark_of(_as_pending(said).as_fact()) in self._marks
        deleted = self._in_reach(said, self._deleted)
        return is_rejected or any(are_alike(quote, rule.quote) for rule in deleted)

    def _successors(self, rule: RuleFile) -> list[RuleFile]:
        id = rule.header.id
        return [r for r in self._rules if any(stands_for(n, id) for n in r.header.supersedes)]

    def _count(self, rule: RuleFile, said: _Said) -> None:
        """Said again after it was taken back, a rule holds again."""
        header, name = rule.header, said.log.rpartition("/")[2]
        known = [*rule.repeated, *([header.source.log_name] if header.source else [])]
        if name and _conversation(name) not in map(_conversation, known):
            self._set(header.id, "repeated", sorted([*rule.repeated, name]))
        if _is_before(rule, said) and not _is_source(rule, said):
            for successor in self._successors(rule):
                if _is_before(successor, said):
                    names = [n for n in successor.header.supersedes if not stands_for(n, header.id)]
                    self._set(successor.header.id, "supersedes", names or None)
            self._set(header.id, "timestamp", iso_utc(said.when))

    def _supersede(self, new_id: str, old_id: str, source: str | None) -> None:
        by_id = {rule.header.id: rule for rule in self._rules}
        new, old = by_id[new_id], by_id[old_id]
        if new_id != old_id and new not in self._successors(old):
            self._set(new_id, "supersedes", [*new.header.supersedes, old_id])
            self._note("superseded", old_id, f"{old.quote} → {new.quote}", new.header.scope, source)

    def _hold_for_review(self, said: _Said) -> None:
        pending, path = _as_pending(said), self._root / PENDING_FILE
        had_file = mark_of_words(pending.value, pending.scope) in self._marks
        if had_file or self._was_refused(said) or pending.id in {p.id for p in self._pending()}:
            return
        edit_text(path, partial(with_pending, pending=pending))
        self._note("pending", PENDING_FILE, pending.statement, pending.scope, said.source)

    def _drop_pending(self, said: _Said) -> None:
        """What has become a rule, or was taken back, needs no review."""
        for pending in self._pending():
            if pending.scope not in (said.scope, said.said_in):
                continue
            is_saved = any(are_alike(pending.value, r.quote) for r in self._of_scope(pending.scope))
            is_earlier = (pending.added or "") < iso_utc(said.when)
            if is_saved or (is_earlier and ending_strength(said.statement, pending.value)):
                edit_text(self._root / PENDING_FILE, partial(without_pending, id=pending.id))

    def _pending(self) -> list[PendingFact]:
        path = self._root / PENDING_FILE
        text = read_public(path, PENDING_FILE) if path.exists() else ""
        return [pending for pending in parse_pending(text) if pending.is_rule]

    def _set(self, id: str, key: str, value: object) -> None:
        edit_text(self._root / id, partial(with_field, key=key, value=value, path=id))
        self._reload()

    def _reload(self) -> None:
        self._rules = list(read_rules(self._root, self._written))

    def _note(
        self,
        kind: Literal["episode", "superseded", "pending"],
        path: str,
        detail: str,
        scope: str,
        source: str | None,
    ) -> None:
        self.changes.append(RuleChange(kind, path, detail, scope, (source,) if source else ()))


def _only_takes_back(statement: RuleStatement, ended: Sequence[RuleFile]) -> bool:
    """Unlike "forget the tables, use lists", which puts something in the rule's place."""
    if not (statement.takes_back and (ended or "retraction" in statement.signals)):
        return False
    is_rule = statement.is_sure and "always or never" in statement.signals
    return not is_rule and not language_of(statement.quote).instructions.orders_anew(
        statement.quote
    )


def _as_pending(said: _Said) -> PendingFact:
    reasons = explained(said.statement.signals)
    return PendingFact.of_rule(said.statement.quote)._replace(
        scope=said.scope,
        reason=f"may be a standing rule{f': {reasons}' * bool(reasons)}",
        added=iso_utc(said.when),
        source=said.source,
    )


def _is_source(rule: RuleFile, said: _Said) -> bool:
    source = rule.header.source
    return bool(
        source and said.log.endswith(source.log_name) and source.covers(said.statement.line)
    )


def _is_before(rule: RuleFile, said: _Said) -> bool:
    """A log's turns are timed to the minute, so within one the lines decide."""
    when, source = rule.when.replace(second=0), rule.header.source
    if when == said.when.replace(second=0) and source and said.log.endswith(source.log_name):
        return (source.last_line or 0) < said.statement.line
    return when <= said.when


def _is_resent(one: RuleStatement, other: RuleStatement) -> bool:
    """A long prompt that is given again word for word is a task that was tried twice."""
    return one.quote == other.quote and len(one.quote.split()) > 8


def _is_the_users(scope: str) -> bool:
    return scope == GLOBAL or scope.startswith("project:")


def _conversation(log: str) -> str:
    name = log.rpartition("/")[2]
    return (mark_and_part(name) or (name,))[0]


def _logs_with(terms: frozenset[str], least: int, reader: SqliteReader) -> list[Header]:
    """Those in which the user said most of the terms come first."""
    held = {
        (term, key)
        for term, tier, keys in reader.postings(sorted(terms))
        if tier != BY_ASSISTANT
        for key in keys
    }
    counts = Counter(key for _, key in held)
    logs: dict[str, Header] = {}
    for level in range(len(terms), max(least, 1) - 1, -1):
        keys = [key for key, count in counts.items() if count == level][-MAX_CHUNKS:]
        logs |= {c.header.name: c.header for c in reader.chunks(keys) if c.header.is_log}
        if len(logs) >= MAX_CHUNKS:
            break
    return list(logs.values())


@lru_cache(maxsize=256)
def _statements_of(log: str) -> list[RuleStatement]:
    return find_rules(parse_turns(log))


@lru_cache(maxsize=256)
def _reply_after(log: str, line: int) -> str:
    reply = next((turn for turn in parse_turns(log) if turn.line > line), None)
    is_short = reply and reply.role == ASSISTANT and len(reply.text) <= MAX_REPLY_CHARS
    return reply.text if reply and is_short else ""
