"""Turns finished logs into episodes and facts, and moves them to logs/processed/."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

from memclaw.consolidate.episodes import ModelSummariser, TopicSummary, episode_file, extract
from memclaw.consolidate.facts import FactRecorder
from memclaw.consolidate.leaks import clear_traces_of, quoting_hidden_text
from memclaw.consolidate.run import Run, reporting_failure
from memclaw.consolidate.segments import Topic, split_topics, without_echoes
from memclaw.consolidate.work import split_work, summarise_work
from memclaw.core.errors import FileError, MemclawError, ProviderError
from memclaw.core.model import ASSISTANT, SUMMARY, USER, Header, Note, checksum
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL, View
from memclaw.facts.extract import Findings, ModelExtractor, PatternExtractor, findings_of
from memclaw.providers.chat import BadReplyError, CallLimitError, TooLongError
from memclaw.rules.filing import file_rules
from memclaw.store.archive import ARCHIVE
from memclaw.store.files import (
    edit_text,
    failing_clearly,
    locked,
    move,
    remove,
    unused_path,
    write_atomically,
)
from memclaw.store.frontmatter import read_frontmatter, with_field
from memclaw.store.logs import LOG_SUFFIX, LoggedTurn, parse_turns
from memclaw.store.notes import parse_note
from memclaw.store.stated_scope import UNREADABLE
from memclaw.store.tasks import work_in
from memclaw.text.encoding import read_text
from memclaw.text.roles import MACHINE, role_of

# After this many useless replies in a row the model is given up for the run.
MAX_BAD_REPLIES = 3


class _Log(NamedTuple):
    note: Note
    turns: list[LoggedTurn]
    is_closed: bool
    is_processed: bool
    modified: datetime
    # What the host calls the conversation.
    title: str
    # Of the file as it was saved.
    checksum: int


class LogProcessor:
    def __init__(self, run: Run) -> None:
        self._run, self._root = run, run.root
        self._facts = FactRecorder(run)
        self._summariser = run.model and ModelSummariser(
            run.model, run.settings.llm.context_tokens, run.root
        )
        self._bad_replies = 0
        self._halt: str | None = None
        # The episodes that quote hidden text, and whether each has been removed.
        self._leaks: dict[str, bool] = {}
        self.processed = 0
        # Each log that is left, and why.
        self.waiting: dict[str, str] = {}

    def process_all(self, *, reprocess: bool, include_open: bool) -> None:
        folders = ("logs", "logs/processed") if reprocess else ("logs",)
        found = (log for folder in folders for log in (self._root / folder).glob(f"*{LOG_SUFFIX}"))
        redone = self._find_leaks()
        paths = sorted({*found, *map(self._root.joinpath, redone)}, key=lambda path: path.name)
        ids = [path.relative_to(self._root).as_posix() for path in paths]
        existing = self._episodes_of([path.name for path in paths])
        for done, id in enumerate(ids, 1):
            try:
                log = self._read(id)
                if why := self._halt or (None if include_open else self._still_open(log)):
                    self.waiting[id] = why
                else:
                    episodes = existing.get(log.note.header.name, [])
                    self._process(log, episodes, reprocess or id in redone)
            except MemclawError as error:
                self._give_up(id, error)
            if progress := self._run.library.index.progress:
                progress(done, len(ids))
        if gone := [id for id, is_removed in self._leaks.items() if is_removed]:
            with reporting_failure(self._run):
                clear_traces_of(self._run, gone)

    def _find_leaks(self) -> list[str]:
        """Returns the processed logs that have an episode which quotes their hidden text."""
        index = self._run.library.index
        ids = index.read(View(), lambda reader: reader.with_hidden_text("logs/processed"))
        by_name = {id.rpartition("/")[2]: id for id in ids}
        leaks = {
            by_name[name]: quoting_hidden_text(self._root, by_name[name], episodes)
            for name, episodes in self._episodes_of(list(by_name)).items()
        }
        self._leaks = {id: False for own in leaks.values() for id in own}
        return [log for log, own in leaks.items() if own]

    def _episodes_of(self, names: list[str]) -> dict[str, list[Header]]:
        episodes: dict[str, list[Header]] = {}
        for chunk in self._run.library.index.read(
            View(), lambda reader: reader.episodes_from(names)
        ):
            # A standing instruction cites a log too, but does not sum it up.
            if (header := chunk.header).source and header.type not in ("feedback", "user"):
                episodes.setdefault(header.source.log_name, []).append(header)
        return episodes

    def _read(self, id: str) -> _Log:
        path = self._root / id
        saved = read_text(path, id).text
        with failing_clearly(path):
            modified = path.stat().st_mtime
        note = parse_note(id, saved, modified=modified)
        fields = read_frontmatter(note.text, id).fields
        turns = spoken_turns(note)
        is_closed, is_processed = (
            str(fields.get(key)).lower() == "true" for key in ("closed", "processed")
        )
        title = note.header.summary if fields.get("title") else ""
        when = datetime.fromtimestamp(modified, UTC)
        return _Log(note, turns, is_closed, is_processed, when, title, checksum(saved))

    def _still_open(self, log: _Log) -> str | None:
        minutes = self._run.settings.consolidation.quiet_minutes
        last = min(log.modified, self._time_of(log, log.turns[-1:]))
        is_quiet = self._run.now - last >= timedelta(minutes=minutes)
        if is_quiet or log.is_closed or log.is_processed or log.note.header.id.count("/") > 1:
            return None
        return f"not yet quiet for {minutes:g} minutes; --all takes it now"

    def _time_of(self, log: _Log, turns: Sequence[LoggedTurn]) -> datetime:
        """A heading names no zone, so it only tells how long after the log's start a turn came."""
        start = log.note.header.moment.in_zone(self._run.library.zone).astimezone(UTC)
        if turns and turns[0].when and log.turns[0].when:
            return start + (turns[0].when - log.turns[0].when)
        return start

    def _process(self, log: _Log, existing: list[Header], reprocess: bool) -> None:
        header, run = log.note.header, self._run
        target = f"logs/processed/{header.name}"
        if header.id != target and (self._root / target).exists():
            raise FileError(header.id, f"{target} exists too", fix="Rename or remove one of them.")
        if header.scope == UNREADABLE:
            raise FileError(header.id, "its scope cannot be read", fix="Correct its `scope:` line.")
        is_done = log.is_processed and not reprocess
        if self._summariser:
            self._summariser.start_log()
        summaries = (
            []
            if is_done
            else self._summaries(log, [h for h in existing if _is_the_users(h, header)])
        )
        files = dict(
            episode_file(header, topic, self._time_of(log, topic), d) for topic, d in summaries
        )
        replies = [reply for _, summary in summaries for reply in summary.replies]
        extractors = (ModelExtractor(replies), PatternExtractor())
        # Lines whose episode was given another scope teach the log's scope nothing.
        apart = [h.source for h in existing if h.source and h.scope not in (header.scope, GLOBAL)]
        turns = [turn for turn in log.turns if not any(s.covers(turn.line) for s in apart)]
        found = Findings() if is_done else findings_of(extractors, turns)
        with locked(self._root):
            if checksum(read_text(self._root / header.id, header.id).text) != log.checksum:
                self.waiting[header.id] = "it grew during this run"
                return
            if not all(map(self._is_as_it_was, existing)):
                self.waiting[header.id] = "one of its episodes was changed during this run"
                return
            if not is_done:
                self._replace_episodes(files, summaries, existing, header.scope)
                self._facts.add(found.claims, header.scope, target)
                for change in file_rules(run.library, found.rules, header):
                    run.note(*change)
            if header.id != target:
                # Only an existing key is set: a new line would shift every citation.
                if "\nprocessed: false\n" in log.note.text[: log.note.body_start]:
                    edit_text(
                        self._root / header.id,
                        lambda text: with_field(text, "processed", True, header.id),
                    )
                move(self._root / header.id, self._root / target)
                run.note("log", target, f"turns: {len(log.turns)}", header.scope)
        if self._summariser:
            self._summariser.finish_log()
        self.processed += 1
        self._bad_replies = 0

    def _is_as_it_was(self, episode: Header) -> bool:
        """A generated episode is about to be replaced, which would undo an edit or a deletion."""
        if not episode.is_generated:
            return True
        path = self._root / episode.id
        text = read_text(path, episode.id).text if path.exists() else ""
        return parse_note(episode.id, text, modified=0).header.is_generated

    def _summaries(self, log: _Log, edited: list[Header]) -> list[tuple[Topic, TopicSummary]]:
        """The lines that a hand-written or edited episode stands on are left to it."""
        runs: list[list[LoggedTurn]] = [[]]
        for turn in log.turns:
            if any(header.source and header.source.covers(turn.line) for header in edited):
                runs.append([])
            else:
                runs[-1].append(turn)
        if work_in(log.note.text):
            work = [topic for turns in runs for topic in split_work(turns)]
            return [
                (topic.turns, self._by_model(topic.dialogue, summary))
                for topic, summary in zip(work, summarise_work(work, log.title), strict=True)
            ]
        spoken = ([turn for turn in turns if turn.role != SUMMARY] for turns in runs)
        topics = (without_echoes(topic) for turns in spoken for topic in split_topics(turns))
        extracted = ((topic, extract(topic)) for topic in topics)
        return [
            (topic, self._by_model(topic.copy, summary)) for topic, summary in extracted if summary
        ]

    def _by_model(self, dialogue: Callable[[], Topic], extracted: TopicSummary) -> TopicSummary:
        return self._summariser.summarise(dialogue(), extracted) if self._summariser else extracted

    def _replace_episodes(
        self,
        files: dict[str, str],
        summaries: list[tuple[Topic, TopicSummary]],
        existing: list[Header],
        scope: str,
    ) -> None:
        unchanged = {h.id: h for h in existing if h.is_generated and h.scope in (scope, GLOBAL)}
        # Not even its name is kept, which is made from its words.
        for id in self._leaks.keys() & unchanged.keys():
            remove(self._root / unchanged.pop(id).id)
            self._leaks[id] = True
        by_source = {header.source: header.id for header in unchanged.values()}
        for (id, markdown), (_, summary) in zip(files.items(), summaries, strict=True):
            new = parse_note(id, markdown, modified=0).header
            # An episode on the same lines keeps its id, its links and its keys from upkeep.
            if kept := by_source.get(new.source):
                del unchanged[kept]
                if not edit_text(self._root / kept, partial(refreshed, id=kept, markdown=markdown)):
                    continue
            elif (self._root / ARCHIVE / id).exists() or (self._root / id).exists():
                continue
            else:
                write_atomically(self._root / id, markdown)
            self._run.note("episode", kept or id, summary.text, scope)
        for id in unchanged:
            move(self._root / id, unused_path(self._root / ARCHIVE / "redone" / id))
            self._run.note("redone", id, "its lines now belong to other episodes", scope)

    def _give_up(self, id: str, error: MemclawError) -> None:
        self.waiting[id] = str(error)
        # A text that is too long says nothing about the next one.
        self._bad_replies += isinstance(error, BadReplyError) - isinstance(error, TooLongError)
        if not isinstance(error, CallLimitError):
            self._run.failures.append(
                str(error) if isinstance(error, FileError) else f"{id}: {error}"
            )
        is_down = isinstance(error, ProviderError) and not isinstance(error, BadReplyError)
        if is_down or self._bad_replies >= MAX_BAD_REPLIES:
            self._halt = str(error)


def _is_the_users(episode: Header, log: Header) -> bool:
    """Written or edited by hand, if only by giving it a scope of its own."""
    return not episode.is_generated or episode.scope not in (log.scope, GLOBAL)


def refreshed(text: str, *, id: str, markdown: str) -> str:
    new = read_frontmatter(markdown, id)
    for key in ("summary", "tags", "confidence", "decisions", "generated", "scope"):
        text = with_field(text, key, new.fields.get(key), id)
    return text[: read_frontmatter(text, id).body_start] + markdown[new.body_start :]


def spoken_turns(log: Note) -> list[LoggedTurn]:
    return [_as_spoken(turn) for turn in parse_turns(log.text) or _unheaded_turns(log)]


def _as_spoken(turn: LoggedTurn) -> LoggedTurn:
    role = role_of(turn.role)
    return turn._replace(role=ASSISTANT, text="") if role == MACHINE else turn._replace(role=role)


def _unheaded_turns(note: Note) -> list[LoggedTurn]:
    """A log that was written by hand, as "user: …" paragraphs or plain prose."""
    turns, line, offset = [], 1, 0
    for start, end, speaker, *_ in note.passages:
        line, offset = line + note.text.count("\n", offset, start), start
        text, last = note.text[start:end], line + note.text.count("\n", start, end)
        label, _, said = text.partition(": ")
        text = said if label.lower() == speaker and said else text
        turns.append(LoggedTurn(speaker or USER, None, text, (), (), line, line, last))
    return turns
