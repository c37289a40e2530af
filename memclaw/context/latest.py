"""Finds the latest conversations in view, and reads a bounded part of each."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from memclaw.core.model import ASSISTANT, SUMMARY, Header
from memclaw.core.records import NamedTuple
from memclaw.index.reader import SqliteReader
from memclaw.language import language_of
from memclaw.search.corrections import blanked, corrected_spans
from memclaw.store.logs import LoggedTurn, mark_and_part, parse_turns
from memclaw.store.tasks import LoggedTask, tasks_of

MAX_CONVERSATIONS = 6
# So many logs are listed, and so many conversations are opened, to find those.
MAX_LISTED, MAX_OPENED = 500, 24
# Of a long conversation the first log and the last ones are read, and of a long log both ends.
MAX_PARTS, MAX_LOG_CHARS = 4, 60_000
# A reply of this length has something to tell.
MIN_SUBSTANTIAL_CHARS = 300
# A plain chat is soon stale, so it goes once there is a conversation that much newer.
MAX_CHAT_LAG = timedelta(days=1)
# The index knows when a log began, not when it ended, so a few more are compared by their ends.
_SPARE = 2
# After an opening has led to so many repeats or chores, no more logs are opened for it.
_MAX_IN_VAIN = 3
# Fewer words beside a rule only lead into it.
_MIN_WORDS_LEFT = 4
_CLOCK_SKEW = timedelta(days=1)
_MARK = r"_[0-9a-f]{12}-"
_DATE_OR_TIME = r"(?<!\d)\d+(?:[-:/T]\d+)+"


class Asker(NamedTuple):
    """The conversation that asks. It still holds its logs after the part `compacted`."""

    mark: str = ""
    compacted: int = 0


class PastConversation(NamedTuple):
    # Of its last log.
    path: str
    parts: int
    ended: datetime
    title: str
    tasks: Sequence[LoggedTask]
    is_asker: bool = False
    runs: int = 1

    @property
    def is_work(self) -> bool:
        return any(task.is_work or task.branch for task in self.tasks)

    @property
    def prompts(self) -> list[str]:
        """Without approvals and chores."""
        turns = (turn for task in self.tasks for turn in task.turns)
        said = (turn.text for turn in turns if turn.role not in (ASSISTANT, SUMMARY))
        return [text for text in said if text and not language_of(text).work.is_chore(text)]

    @property
    def branch(self) -> str:
        return next((task.branch for task in reversed(self.tasks) if task.branch), "")


def is_substantial(task: LoggedTask) -> bool:
    return len(task.outcome_text) > MIN_SUBSTANTIAL_CHARS


def latest_conversations(
    reader: SqliteReader, now: datetime, asker: Asker, revoked: Sequence[str] = ()
) -> list[PastConversation]:
    """The asker's own, then those of a project, agent or client, then global ones.

    They come without the words of the `revoked` rules.
    """
    found: list[PastConversation] = []
    for is_global in (False, True):
        if (wanted := MAX_CONVERSATIONS - len(found)) > 0:
            logs = reader.latest_logs((now + _CLOCK_SKEW).timestamp(), MAX_LISTED, is_global)
            found += _latest_of(reader, _grouped(logs, asker), asker, wanted, revoked)
            newest = max((one.ended for one in found), default=now)
            found = [
                one
                for one in found
                if one.is_work or one.is_asker or newest - one.ended < MAX_CHAT_LAG
            ]
    return sorted(found, key=lambda one: not one.is_asker)[:MAX_CONVERSATIONS]


def _grouped(logs: Sequence[tuple[str, str]], asker: Asker) -> Iterator[list[tuple[str, str]]]:
    """The logs of each conversation, from its first to its last."""
    by_mark: dict[str, dict[int, tuple[str, str]]] = {asker.mark: {}}
    for id, opening in logs:
        mark, part = mark_and_part(id.rpartition("/")[2]) or ("", 0)
        if not re.fullmatch(_MARK, mark):
            # A log that was named by hand, perhaps after its day, is a conversation of its own.
            mark, part = id, 0
        if mark != asker.mark or part <= asker.compacted:
            by_mark.setdefault(mark, {}).setdefault(part, (id, opening))
    return ([parts[part] for part in sorted(parts)] for parts in by_mark.values() if parts)


def _latest_of(
    reader: SqliteReader,
    groups: Iterator[list[tuple[str, str]]],
    asker: Asker,
    wanted: int,
    revoked: Sequence[str],
) -> list[PastConversation]:
    distinct: dict[str, PastConversation] = {}
    in_vain: Counter[str] = Counter()
    repeated: dict[str, str] = {}
    opened = 0
    for logs in groups:
        opening = _undated(logs[0][1])
        if len(logs) == 1 and in_vain[opening] >= _MAX_IN_VAIN:
            key = repeated.get(opening, "")
        elif opened == MAX_OPENED or len(distinct) == wanted + _SPARE:
            break
        else:
            opened += 1
            one = _read(reader, [id for id, _ in logs], asker, revoked)
            key = _likeness(one) if one else ""
            if one and key and key not in distinct:
                distinct[key] = one
                continue
            in_vain[opening] += 1
            repeated[opening] = key
        if key:
            distinct[key] = distinct[key]._replace(runs=distinct[key].runs + 1)
    return sorted(distinct.values(), key=lambda one: (one.is_asker, one.ended), reverse=True)


def _likeness(conversation: PastConversation) -> str:
    """The same for repeats. Empty for mere chores, unless one of them led to a finding."""
    answers = (task.outcome_text for task in conversation.tasks if is_substantial(task))
    summaries = (task.turns[0] for task in conversation.tasks if task.turns[0].role == SUMMARY)
    told = (
        conversation.prompts
        or [text for text in answers if language_of(text).work.concludes(text)]
        or [turn.text for turn in summaries]
    )
    return f"{conversation.branch} {_undated(' '.join(told))}" if told else ""


def _undated(text: str) -> str:
    """The runs of a scheduled prompt differ in no more than this takes out."""
    return " ".join(re.sub(_DATE_OR_TIME, "0", text).casefold().split())


def _read(
    reader: SqliteReader, ids: Sequence[str], asker: Asker, revoked: Sequence[str]
) -> PastConversation | None:
    chosen = [ids[0], *ids[1:][1 - MAX_PARTS :]]
    by_id = {header.id: header for header in reader.headers(chosen)}
    logs = [(by_id[id], text) for id in chosen if id in by_id and (text := reader.text(id))]
    if not logs:
        return None
    logs = [(header, blanked(text, corrected_spans(header.id, reader))) for header, text in logs]
    turns = [turn for header, text in logs for turn in _turns(header, text)]
    turns = list(_without(revoked, turns))
    last = logs[-1][0]
    ended = max([last.moment.in_zone(UTC), *(turn.when for turn in turns[-1:] if turn.when)])
    titles = [header.summary for header, _ in logs if header.has_summary]
    is_asker = bool(asker.mark) and asker.mark in last.name
    title = titles[-1] if titles else ""
    return PastConversation(last.id, len(ids), ended, title, tasks_of(turns), is_asker)


def _without(rules: Sequence[str], turns: Sequence[LoggedTurn]) -> Iterator[LoggedTurn]:
    """A short reply to a rule only promises to keep it, and goes too."""
    follows_rule = False
    for turn in turns:
        if turn.role == ASSISTANT:
            if not follows_rule or turn.edited or len(turn.text) > MIN_SUBSTANTIAL_CHARS:
                yield turn
            continue
        text = turn.text
        for rule in rules:
            text = text.replace(rule, "")
        follows_rule = text != turn.text
        if not follows_rule or len(text.split()) >= _MIN_WORDS_LEFT:
            yield turn._replace(text=text.strip())


def _turns(header: Header, text: str) -> list[LoggedTurn]:
    if len(text) > MAX_LOG_CHARS:
        half = MAX_LOG_CHARS // 2
        turns = parse_turns(text[:half]) + parse_turns(text[-half:].partition("\n")[2])
    else:
        turns = parse_turns(text)
    # A log that was written by hand may have no headings.
    return turns or [LoggedTurn("", None, header.summary)]
