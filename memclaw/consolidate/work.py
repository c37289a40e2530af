"""Divides a log of agent work into topics of a few tasks, and tells what came of each task."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import nlargest

from memclaw.consolidate.episodes import (
    MAX_DECISIONS,
    MAX_SUMMARY_CHARS,
    TopicSummary,
    TopicWords,
    Utterance,
    as_summary,
    is_decision,
    key_phrases,
)
from memclaw.consolidate.segments import Topic, cosine, is_filler, topical_terms, without_echoes
from memclaw.core.model import ASSISTANT, SUMMARY, USER
from memclaw.core.records import NamedTuple
from memclaw.language import language_of
from memclaw.language.analyzer import terms_in
from memclaw.store.logs import LoggedTurn
from memclaw.store.tasks import MAX_TYPED_CHARS, MIN_FINDING_CHARS, LoggedTask, tasks_of
from memclaw.text.gist import GAP, MAX_READ_CHARS, gist, request_gist, typed_part
from memclaw.text.sentences import prose_of, sentences_of

# A search gives one result for an episode, so the tasks of a long one would hide each other.
MAX_TASKS = 3
MAX_REQUEST_CHARS, MAX_OUTCOME_CHARS = 240, 480
# A model can read more than an episode holds.
MAX_CHARS_FOR_MODEL = 2000
MAX_EDITED = 8

_SAME_SUBJECT = 0.12
# With fewer words of its own, a sentence does not say what it is about.
_LEAST_TERMS = 2
_SHARE_OF_TITLE = 0.5
# A topic's subject is its weightiest words, of which a request must name some to head it.
_SUBJECT_WORDS, _LEAST_SUBJECT_WORDS = 10, 2
_OPENING_CHARS = 20
_MAX_TYPED_LINES = 4
_LIST_ITEM = r"[^\S\n]*(?:[-*+•]|\d{1,3}[.)]) "


class Report(NamedTuple):
    """What is told of one task. `request` is empty when it only went on with the one before."""

    task: LoggedTask
    request: str
    outcome: str

    @property
    def terms(self) -> Counter[str]:
        return Counter(topical_terms(f"{self.request}\n{self.outcome}"))


class WorkTopic(NamedTuple):
    # All of them, also those of chores, so that the episode stands for every line.
    turns: Topic
    reports: list[Report]

    @property
    def terms(self) -> Counter[str]:
        return sum((report.terms for report in self.reports), Counter[str]())

    def dialogue(self) -> Topic:
        """Its requests and outcomes at length, without the steps between them. A task that is
        not worth telling keeps its prompts, since a correction often breaks work off."""
        told = {report.task.line: list(_dialogue(report.task)) for report in self.reports}
        return [
            turn
            for task in tasks_of(self.turns)
            for turn in told.pop(task.line, None) or _remarks(task)
        ] + [turn for dialogue in told.values() for turn in dialogue]


def split_work(turns: Sequence[LoggedTurn]) -> list[WorkTopic]:
    """Without those in which no task is worth telling."""
    topics: list[WorkTopic] = []
    asked = ""
    for task in tasks_of(without_echoes(turns)):
        if task.turns[0].role == SUMMARY:
            continue
        report = _report(task, is_new=task.request != asked)
        if not topics or (report and _begins_topic(report, topics[-1])):
            topics.append(WorkTopic([], []))
        topics[-1].turns.extend(task.turns)
        if report:
            # An episode stands alone, so its first task names the request in any case.
            first = report._replace(request=_request(task))
            topics[-1].reports.append(report if topics[-1].reports else first)
            asked = task.request
    return [topic for topic in topics if topic.reports]


def summarise_work(topics: Sequence[WorkTopic], title: str) -> list[TopicSummary]:
    """The host's title heads the one topic that it fits best."""
    named = set(topical_terms(title))
    shares = [len(named & topic.terms.keys()) / max(1, len(named)) for topic in topics]
    best = max(shares, default=0)
    titled = shares.index(best) if best >= _SHARE_OF_TITLE else None
    return [_summary(topic, title if at == titled else "") for at, topic in enumerate(topics)]


def _report(task: LoggedTask, *, is_new: bool) -> Report | None:
    request = _request(task) if is_new else ""
    if request and (task.is_remark or _decisions(task)):
        return Report(task, request, _outcome(task))
    if not (outcome := _outcome(task)):
        return None
    # "Committed and pushed" is no news, unlike the work that a mere "yes" set off.
    is_substantial = (
        task.edited
        or len(task.outcome_text) > MIN_FINDING_CHARS
        or language_of(outcome).work.concludes(outcome)
    )
    return Report(task, request, outcome) if request or is_substantial else None


def _request(task: LoggedTask, most: int = MAX_REQUEST_CHARS) -> str:
    # A prompt that was broken off and sent again stands there twice.
    paragraphs = dict.fromkeys(prose_of(task.request[:MAX_READ_CHARS]).split("\n\n"))
    typed = typed_part("\n\n".join(map(_without_paste, paragraphs)))
    if language_of(typed).work.is_chore(typed) or is_filler(LoggedTurn(USER, None, typed)):
        return ""
    return request_gist(typed, most)


def _without_paste(paragraph: str) -> str:
    """People type a few lines or a list. Of any longer block only a request is their own."""
    lines = paragraph.strip().split("\n")
    if sum(not re.match(_LIST_ITEM, line) for line in lines) <= _MAX_TYPED_LINES:
        return paragraph
    return "\n".join(filter(language_of(paragraph).work.asks, lines))


def _outcome(task: LoggedTask, most: int = MAX_OUTCOME_CHARS) -> str:
    if not task.outcome or is_filler(task.outcome[-1]._replace(text=task.outcome_text)):
        return ""
    focus = dict.fromkeys(topical_terms(_request(task)), 1.0)
    outcome = gist(task.outcome_text, most, focus)
    return outcome if any(map(_tells_something, _parts(outcome))) else ""


def _parts(outcome: str) -> list[str]:
    return [sentence for run in outcome.split(GAP) for sentence in sentences_of(run)]


def _tells_something(sentence: str) -> bool:
    work = language_of(sentence).work
    is_idle = work.announces(sentence) or work.is_courtesy(sentence) or work.is_chore(sentence)
    return not is_idle and not sentence.endswith(("?", ":"))


def _prompts(task: LoggedTask) -> list[LoggedTurn]:
    return [turn for turn in task.turns if turn.role != ASSISTANT]


def _decisions(task: LoggedTask) -> list[str]:
    typed = (typed_part(turn.text) for turn in _prompts(task) if len(turn.text) <= MAX_TYPED_CHARS)
    return [sentence for text in typed for sentence in sentences_of(text) if is_decision(sentence)]


def _begins_topic(report: Report, topic: WorkTopic) -> bool:
    if not topic.reports or len(topic.reports) >= MAX_TASKS:
        return bool(topic.reports)
    if not report.request:
        return False
    branches = {report.task.branch, topic.reports[-1].task.branch} - {""}
    return len(branches) > 1 or cosine(topic.terms, report.terms) < _SAME_SUBJECT


def _summary(topic: WorkTopic, title: str) -> TopicSummary:
    decisions = [sentence for report in topic.reports for sentence in _decisions(report.task)]
    points = [point for report in topic.reports for point in _points(report)]
    words = TopicWords([LoggedTurn(speaker, None, sentence) for speaker, sentence in points])
    branches = dict.fromkeys(filter(None, (report.task.branch for report in topic.reports)))
    return TopicSummary(
        text=as_summary(title or _headline(topic, words)),
        tags=key_phrases(words),
        decisions=list(dict.fromkeys(decisions))[-MAX_DECISIONS:],
        points=[
            *(p for report in topic.reports for p in (*_points(report), *_edits(report.task))),
            *[Utterance("Branch", ", ".join(branches))] * bool(branches),
        ],
        confidence="high" if decisions else "medium",
    )


def _points(report: Report) -> Iterator[Utterance]:
    if report.request:
        yield Utterance(next((t.role for t in _prompts(report.task)), USER), report.request)
    if report.outcome:
        yield Utterance(ASSISTANT, report.outcome)


def _edits(task: LoggedTask) -> list[Utterance]:
    more = len(task.edited) - MAX_EDITED
    files = ", ".join(task.edited[:MAX_EDITED]) + f" and {more} more" * (more > 0)
    return [Utterance("Edited", files)] if files else []


def _headline(topic: WorkTopic, words: TopicWords) -> str:
    """The first request that names the topic's subject, or else the main finding."""
    subject = nlargest(_SUBJECT_WORDS, words.weights, key=words.weights.__getitem__)

    def named(sentence: str) -> int:
        # The weightiest word counts twice.
        return sum(term in topical_terms(sentence) for term in subject + subject[:1])

    first = topic.reports[0]
    asked = [s for s in _whole_sentences(first.task.request) if s[:_OPENING_CHARS] in first.request]
    for sentence in asked:
        work = language_of(sentence).work
        # "Can you add this to the docs?" leaves its subject to the conversation.
        needed = _LEAST_SUBJECT_WORDS * (1 + work.is_about_the_present(sentence))
        if (work.asks(sentence) or is_decision(sentence)) and named(sentence) >= needed:
            return sentence
    worth = {sentence: float(named(sentence)) for sentence in asked}
    for number, report in enumerate(topic.reports):
        # An item of a list is a detail.
        prose = re.sub(rf"(?m)^{_LIST_ITEM}.*", "", report.task.outcome_text[:MAX_READ_CHARS])
        for at, sentence in enumerate(_whole_sentences(prose)):
            if sentence.endswith((".", "!", "。")) and _tells_something(sentence):
                merit = named(sentence) + language_of(sentence).work.concludes(sentence)
                is_told = sentence in report.outcome
                worth[sentence] = merit * (1 + is_told + (at == 0)) / (1 + number / MAX_TASKS)
    return max(worth, key=worth.__getitem__, default=first.request or first.outcome)


def _whole_sentences(text: str) -> list[str]:
    sentences = sentences_of(typed_part(text[:MAX_READ_CHARS]))
    return list(filter(_stands_alone, (" ".join(s.replace("**", "").split()) for s in sentences)))


def _stands_alone(sentence: str) -> bool:
    language = language_of(sentence)
    return (
        len(sentence) <= MAX_SUMMARY_CHARS
        and len(set(terms_in(sentence))) >= _LEAST_TERMS
        and not sentence.endswith(("…", ":"))
        and not any(sentence.count(mark) % 2 for mark in '"`')
        and not language.work.is_chore(sentence)
        and not language.discourse.opens_dependently(language.cues.without_lead_in(sentence))
    )


def _dialogue(task: LoggedTask) -> Iterator[LoggedTurn]:
    speaker = next((turn.role for turn in _prompts(task)), USER)
    yield LoggedTurn(speaker, None, _request(task, MAX_CHARS_FOR_MODEL))
    edits = (f"{label}: {files}" for label, files in _edits(task))
    yield LoggedTurn(ASSISTANT, None, "\n".join((_outcome(task, MAX_CHARS_FOR_MODEL), *edits)))


def _remarks(task: LoggedTask) -> list[LoggedTurn]:
    typed = (turn._replace(text=typed_part(turn.text)) for turn in _prompts(task))
    return [turn for turn in typed if len(turn.text) <= MAX_CHARS_FOR_MODEL]
