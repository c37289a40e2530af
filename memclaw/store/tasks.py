"""Reads a log as tasks. A task is a prompt, the steps after it, and the reply that closed it."""

from __future__ import annotations

from collections.abc import Sequence

from memclaw.core.model import ASSISTANT, SUMMARY
from memclaw.core.records import NamedTuple
from memclaw.language import language_of
from memclaw.store.logs import LoggedTurn, parse_turns
from memclaw.text.sentences import sentences_of

# A reply of this length is a finding in its own right, even if more steps follow it.
MIN_FINDING_CHARS = 400
MAX_ACKNOWLEDGEMENT_CHARS = 200
# A longer turn is a paste or a brief, and not something that the user just says.
MAX_TYPED_CHARS = 2000


class LoggedTask(NamedTuple):
    turns: tuple[LoggedTurn, ...]
    # What was asked for. After a mere "yes" that is the prompt before it.
    request: str
    # The closing reply and any long one before it. Empty if the work was broken off.
    outcome: tuple[LoggedTurn, ...]

    @property
    def line(self) -> int:
        return self.turns[0].line

    @property
    def last_line(self) -> int:
        return self.turns[-1].last_line

    @property
    def outcome_text(self) -> str:
        """The closing reply comes first, since it has the last word."""
        return "\n\n".join(turn.text for turn in reversed(self.outcome))

    @property
    def edited(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path for turn in self.turns for path in turn.edited))

    @property
    def branch(self) -> str:
        return next((turn.branch for turn in reversed(self.turns) if turn.branch), "")

    @property
    def is_work(self) -> bool:
        """Whether an agent took steps, as opposed to just replying."""
        replies = [turn for turn in self.turns if turn.role == ASSISTANT]
        return len(replies) > 1 or any(turn.tools for turn in replies)

    @property
    def is_remark(self) -> bool:
        """The user told something, and the agent only took note."""
        said, is_brief = self.turns[0].text, len(self.outcome_text) <= MAX_ACKNOWLEDGEMENT_CHARS
        if self.is_work or not (self.outcome and is_brief) or len(said) > MAX_TYPED_CHARS:
            return False
        return not any(map(language_of(said).work.asks, sentences_of(said)))

    def closes_at(self, line: int) -> bool:
        return any(turn.line <= line <= turn.last_line for turn in self.outcome)


def tasks_of(turns: Sequence[LoggedTurn]) -> list[LoggedTask]:
    """A person's turn after a reply begins a new one. A host's summary stands apart."""
    groups: list[list[LoggedTurn]] = []
    for turn in turns:
        before = groups[-1][-1].role if groups else SUMMARY
        if SUMMARY in (before, turn.role) or (before == ASSISTANT and turn.role != ASSISTANT):
            groups.append([])
        groups[-1].append(turn)
    tasks, request = [], ""
    for group in groups:
        prompt = "\n\n".join(turn.text for turn in group if turn.role not in (ASSISTANT, SUMMARY))
        if prompt and not (request and language_of(prompt).work.is_chore(prompt)):
            request = prompt
        tasks.append(LoggedTask(tuple(group), request, _outcome(group)))
    return tasks


def work_in(log: str) -> list[LoggedTask]:
    """The tasks of a log of agent work. A plain chat has none: there the user's words lead."""
    tasks = tasks_of(parse_turns(log))
    return tasks if any(task.is_work or task.branch for task in tasks) else []


def _outcome(turns: Sequence[LoggedTurn]) -> tuple[LoggedTurn, ...]:
    replies = [turn for turn in turns if turn.role == ASSISTANT and turn.text]
    return tuple(
        reply
        for reply in replies
        if len(reply.text) > MIN_FINDING_CHARS
        or (reply is replies[-1] and not _only_announces(reply.text))
    )


def _only_announces(text: str) -> bool:
    work, sentences = language_of(text).work, sentences_of(text)
    announcing = [work.announces(sentence) for sentence in sentences]
    return any(announcing) and all(
        does or work.is_courtesy(sentence) or len(sentence.split()) < 4
        for does, sentence in zip(announcing, sentences, strict=True)
    )
