"""Reads a developer's Claude Code history, and grades what each prompt was given by its labels.

It shares no code with memclaw's own reader of transcripts, whose work it checks.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

# A phrase is six words in a row. Four phrases, so nine words, make a quotation.
PHRASE_WORDS, PHRASES_PER_QUOTE = 6, 4
# A phrase that more conversations have is boilerplate.
MAX_CONVERSATIONS = 4
# An earlier reply of more characters than this belongs to the answer.
LONG_REPLY = 400
CITED_FILE = re.compile(r"(?:logs|episodes)/[^\s:#]+\.md")

_HOST_TAGS = r"system-reminder|ide_\w+|(?:local-)?command-\w+|bash-\w+"
_HOST_TEXT = re.compile(rf"<({_HOST_TAGS})>.*?</\1>", re.DOTALL)
_NOT_TYPED = re.compile(
    r"\[Request interrupted|<task-notification>|<teammate-message|This session is being continued"
)

Phrases = set[str]
Grade = Literal["quiet", "helpful", "related", "unjudged", "noise"]


@dataclass
class Task:
    id: str
    prompt: str
    # The number of the prompt's record, from 0.
    record: int
    replies: list[str] = field(default_factory=list)

    @property
    def answer(self) -> str:
        earlier = [reply for reply in self.replies[:-1] if len(reply) > LONG_REPLY]
        return "\n\n".join(earlier + self.replies[-1:])


class Transcript(NamedTuple):
    name: str
    records: list[dict[str, Any]]
    tasks: list[Task]
    start: str
    end: str

    def overlaps(self, other: Transcript) -> bool:
        return self.name != other.name and self.start <= other.end and other.start <= self.end


class Given(NamedTuple):
    """What a hook put into the context, and the files that it cites as they were then."""

    text: str
    files: Mapping[str, str]


class Row(NamedTuple):
    conversation: str
    task: str
    grade: Grade
    helped: bool
    useful: list[str]
    prompt: str
    given: str


def read_history(folder: Path) -> list[Transcript]:
    transcripts = []
    known: set[str] = set()
    for path in sorted(folder.glob("*.jsonl")):
        with path.open(encoding="utf-8") as lines:
            records = [json.loads(line) for line in lines if line.strip()]
        tasks: list[Task] = []
        for number, role, text in _speech(records, known):
            if role == "user":
                tasks.append(Task(f"{path.stem}.{len(tasks) + 1}", text, number))
            elif tasks:
                tasks[-1].replies.append(text)
        times = sorted(record["timestamp"] for record in records if "timestamp" in record)
        transcripts.append(Transcript(path.stem, records, tasks, times[0], times[-1]))
    return transcripts


def _speech(records: list[dict[str, Any]], known: set[str]) -> Iterator[tuple[int, str, str]]:
    """Prompts and replies. A resumed conversation repeats records, and `known` has their ids."""
    for number, record in enumerate(records):
        if "message" not in record or record.get("isMeta") or record["uuid"] in known:
            continue
        known.add(record["uuid"])
        content = record["message"].get("content", "")
        if not isinstance(content, str):
            content = "\n".join(block["text"] for block in content if block["type"] == "text")
        text = _HOST_TEXT.sub("", content).strip()
        is_typed = "toolUseResult" not in record and not _NOT_TYPED.match(text)
        if text and (is_typed or record["type"] != "user"):
            yield number, record["type"], text


def phrases_in(*texts: str) -> Phrases:
    split = (re.findall(r"[^\W_]+", text.lower()) for text in texts)
    return {
        " ".join(words[at : at + PHRASE_WORDS])
        for words in split
        for at in range(len(words) - PHRASE_WORDS + 1)
    }


class Grader:
    def __init__(self, history: Sequence[Transcript], labels: Mapping[str, Any]) -> None:
        self._history, self._labels = history, labels
        self._tasks = {task.id: task for one in history for task in one.tasks}
        self._rules = {rule["task"] for rule in labels["rules"]}
        self._said = {
            one.name: phrases_in(*(text for t in one.tasks for text in (t.prompt, *t.replies)))
            for one in history
        }
        self._conversations = Counter(phrase for said in self._said.values() for phrase in said)

    def rows(self, transcript: Transcript, given: Mapping[str, Given]) -> Iterator[Row]:
        """`given` has the snapshot under the conversation's name, and the rest by task."""
        if (related := self._labels["related"].get(transcript.name)) is None:
            return
        # The labels say nothing about conversations that ran side by side.
        parallel = [other.name for other in self._history if transcript.overlaps(other)]
        context = self._quoted(given[transcript.name].text)
        for task in transcript.tasks:
            text, useful = given[task.id].text, self._labels["useful"].get(task.id, [])
            quoted = self._quoted(text)
            context |= quoted
            meant = quoted | self._pointed_to(given[task.id])
            sources = {name for name, said in self._said.items() if not meant.isdisjoint(said)}
            grades: dict[Grade, object] = {
                "quiet": not text,
                "helpful": self._answers(quoted, useful),
                "related": sources & {*related, *(id.partition(".")[0] for id in useful)},
                "unjudged": sources.intersection(parallel),
                "noise": True,
            }
            grade = next(name for name, holds in grades.items() if holds)
            is_helped = self._answers(context, useful)
            yield Row(transcript.name, task.id, grade, is_helped, useful, task.prompt, text)

    def _quoted(self, text: str) -> Phrases:
        return {one for one in phrases_in(text) if self._conversations[one] <= MAX_CONVERSATIONS}

    def _pointed_to(self, given: Given) -> Phrases:
        """A line that quotes nobody stands for the files that it cites."""
        files = [
            given.files.get(path, "")
            for line in given.text.splitlines()
            if self._conversations.keys().isdisjoint(phrases_in(line))
            for path in CITED_FILE.findall(line)
        ]
        return {one for one in phrases_in(*files) if self._conversations[one] == 1}

    def _answers(self, phrases: Phrases, useful: Sequence[str]) -> bool:
        """A rule stands in the prompt, and anything else in the answer."""
        tasks = (self._tasks[id] for id in useful)
        telling = (phrases_in(t.answer, t.prompt if t.id in self._rules else "") for t in tasks)
        return any(len(phrases & one) >= PHRASES_PER_QUOTE for one in telling)


def figures(rows: Sequence[Row]) -> dict[str, str]:
    def share(part: int, whole: int) -> str:
        return f"{100 * part / whole:.1f}" if whole else "-"

    grades, total = Counter(row.grade for row in rows), len(rows)
    injected, needy = total - grades["quiet"], sum(bool(row.useful) for row in rows)
    return {
        "prompts": str(total),
        "prompts that memory could help": str(needy),
        "helped, % of those": share(sum(row.helped for row in rows), needy),
        "prompts injected, %": share(injected, total),
        "prompts given noise, %": share(grades["noise"], total),
        "injections that help, %": share(grades["helpful"], injected - grades["unjudged"]),
        "characters a prompt": str(sum(len(row.given) for row in rows) // max(1, total)),
    }
