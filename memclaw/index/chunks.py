"""Turns a note into chunks, and a chunk into postings and counts."""

from __future__ import annotations

from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, time
from functools import lru_cache
from itertools import accumulate, chain, groupby
from operator import attrgetter

from memclaw.core.model import (
    ASSISTANT,
    FACT_MARK,
    NAME_MARK,
    SUMMARY,
    USER,
    Chunk,
    Fact,
    Header,
    Moment,
    Note,
    Outline,
    Parent,
    Passage,
    Span,
    checksum,
)
from memclaw.core.records import NamedTuple
from memclaw.index.protocol import BY_ASSISTANT, IN_SUMMARY, IN_TAGS, ONCE, REPEATED
from memclaw.language.analyzer import fold, lines_and_names, names_in, terms_in, terms_line
from memclaw.store.logs import LOG_SUFFIX
from memclaw.store.names import (
    composed,
    file_titles,
    has_made_up_name,
    link_target,
    name_terms,
    searched_text,
)
from memclaw.store.tasks import LoggedTask, work_in

# Bounds what scoring one candidate can cost, however long its file is.
MAX_CHUNK_CHARS = 16_000
MAX_CLUE_DEPTH = 8


class Postings(NamedTuple):
    by_tier: dict[int, set[str]]
    # Each term once for every passage that holds it; tags and summary count as one passage.
    vocabulary: list[str]
    terms: int


def chunk_note(note: Note) -> Iterator[Chunk]:
    header, text = note.header, note.text
    people = [name for name in header.participants if name.lower() not in (USER, ASSISTANT)]
    tags = " ".join(dict.fromkeys((*header.tags, *people, *header.clues)))
    summary = header.summary if header.has_summary else ""
    head_names = names_in(f"{' '.join(people).title()} {tags.title()} {summary}")
    tag_terms, summary_terms, is_log = terms_line(tags), terms_line(summary), header.is_log
    line, offset, running, summed_to = 1, 0, 0, 0
    for number, (task, passages) in enumerate(_parts(note)):
        spans, texts = [], []
        for start, end, speaker, _, _ in passages:
            line += text.count("\n", offset, start)
            offset = start
            spans.append(Span(start, end, line))
            said = text[start:end]
            texts.append(_with_speaker(said, speaker) if is_log else searched_text(said))
        if spans:
            running, summed_to = checksum(text[summed_to : spans[-1].end], running), spans[-1].end
        lines, names = lines_and_names(texts)
        body = "\n".join(lines)
        yield Chunk(
            header=_dated(header, passages),
            number=number,
            tags=tag_terms,
            summary=summary_terms,
            file_name=_edited_terms(task)
            if task
            else _file_name_terms(header, f"{tag_terms}{summary_terms}", body),
            body=body,
            speakers=[passage.speaker and fold(passage.speaker) for passage in passages],
            spans=spans,
            checksum=running,
            names=" ".join(sorted(head_names | names)),
            outcome=task and [at for at, span in enumerate(spans) if task.closes_at(span.line)],
            branch=task.branch if task else "",
            outline=_outline(note, passages),
        )


def chunk_facts(header: Header, facts: Sequence[Fact], aliases: Sequence[str]) -> Iterator[Chunk]:
    """A chunk for each entity: its names as tags, one to a line, and a passage for each fact."""
    for number, (entity, group) in enumerate(groupby(facts, key=lambda fact: fact.entity)):
        own = tuple(group)
        body = "\n".join(terms_line(f"{fact.field} {fact.value}") for fact in own)
        spoken = " ".join((entity.title(), *aliases, *(fact.value for fact in own)))
        called = "\n".join(map(terms_line, (entity, *aliases)))
        names = " ".join(sorted(names_in(spoken)))
        yield Chunk(header, number, called, "", "", body, [], [], 0, names, facts=own)


def postings_of(chunk: Chunk) -> Postings:
    """Derived from the chunk alone, so that removing it undoes exactly what adding it did."""
    passages = [line.split() for line in chunk.body.split("\n")]
    in_tags = set(chunk.tags.split())
    in_summary = {*chunk.summary.split(), *chunk.file_name.split()}
    vocabulary = [*in_tags | in_summary, *chain.from_iterable(map(set, passages))]
    vocabulary += [NAME_MARK + name for name in chunk.names.split()]
    if chunk.facts:
        in_values = set(chain.from_iterable(passages)) - in_tags
        by_tier = {IN_TAGS: in_tags, ONCE: in_values}
        marked = {tier: {FACT_MARK + term for term in terms} for tier, terms in by_tier.items()}
        return Postings(marked, vocabulary, 0)
    in_full = passages if chunk.spans else []
    if any(chunk.speakers):
        in_full = [terms for at, terms in enumerate(passages) if not chunk.is_aside(at)]
    counts = Counter(chain.from_iterable(in_full))
    repeated = {term for term, count in counts.items() if count > 1}
    by_tier = {
        # Generated tags and summaries weigh about as much as a passing mention.
        IN_TAGS: set() if chunk.header.is_generated else in_tags,
        IN_SUMMARY: set() if chunk.header.is_generated else in_summary,
        REPEATED: repeated,
        ONCE: counts.keys() - repeated,
    }
    if chunk.outline:
        by_tier[ONCE] |= set(" ".join(chunk.outline.terms).split()) - repeated
    if chunk.part == "entry":
        # Else the entries of one journal would take every place for a word of its title.
        by_tier[BY_ASSISTANT] = by_tier.pop(IN_TAGS) | by_tier.pop(IN_SUMMARY)
    if len(in_full) < len(chunk.spans):
        by_tier[BY_ASSISTANT] = set(chain.from_iterable(passages)) - counts.keys()
    if chunk.header.is_generated:
        by_tier[ONCE] |= (in_tags | in_summary) - repeated
    if chunk.header.set_aside:
        # Else a folder of templates would take every place, with the tags that it hands on.
        weakest = set[str]().union(*by_tier.values())
        by_tier = {BY_ASSISTANT: weakest, IN_SUMMARY: set(chunk.file_name.split())}
    if not chunk.number and (called := _whole_names(chunk.header)):
        by_tier[IN_SUMMARY] = by_tier.get(IN_SUMMARY, set()) | called
        vocabulary += called
    return Postings(by_tier, vocabulary, sum(map(len, passages)))


def _whole_names(header: Header) -> set[str]:
    return {term for name in (*header.titles, *header.aliases) for term in name_terms(name)}


def short_name(id: str) -> str:
    """How `supersedes` is looked up: people write an id, a file name or a [[link]]."""
    name = _linked_file(_file_and_line(id)[0]).replace("\\", "/").rpartition("/")[2]
    return composed(name).lower().removesuffix(".md")


def by_short_name(ids: Collection[str]) -> dict[str, list[str]]:
    namesakes: dict[str, list[str]] = {}
    for id in ids:
        namesakes.setdefault(short_name(id), []).append(id)
    return namesakes


def stands_for(name: str, id: str) -> bool:
    """Whether an entry of `supersedes` means this id."""
    files = (name,) if _file_and_line(name)[1] else (name, _linked_file(name))
    endings = (composed(file).lower().replace("\\", "/").removesuffix(".md") for file in files)
    path = composed(f"/{id}").lower().removesuffix(".md")
    return any(path.endswith(f"/{ending.lstrip('./')}") for ending in endings)


def _linked_file(name: str) -> str:
    """A list of `supersedes` holds its links without their outer brackets."""
    if name.lower().endswith(".md"):
        return name
    if "](" in name:
        return link_target(f"[{name}")
    return name if "# " in name else link_target(f"[[{name}]]")


def stands_for_line(name: str, id: str) -> list[int]:
    """The line of this id that an entry of `supersedes` means, if it means one. Logs move when
    they are processed, so their file names decide."""
    file, line = _file_and_line(name)
    is_log = file.endswith(LOG_SUFFIX)
    is_meant = line and (short_name(file) == short_name(id) if is_log else stands_for(file, id))
    return [line] if is_meant else []


def _file_and_line(name: str) -> tuple[str, int]:
    file, mark, line = name.rpartition("#L")
    return (file, int(line)) if mark and line.isdecimal() and len(line) < 10 else (name, 0)


def _with_speaker(said: str, speaker: str) -> str:
    """In a log a person's name stands in the heading, yet it should find their words."""
    is_known = speaker in ("", USER, ASSISTANT, SUMMARY) or said[: len(speaker)].lower() == speaker
    return said if is_known else f"{speaker.title()}: {said}"


def _parts(note: Note) -> Iterator[tuple[LoggedTask | None, Sequence[Passage]]]:
    """Agent work is cut at each task, a journal at each day, and any text where it grows long."""
    tasks = work_in(note.text) if note.header.is_log else []
    if not tasks:
        yield from [(None, run) for entry in _entries(note.passages) for run in _runs(entry)]
        return
    offsets = [0, *accumulate(len(line) + 1 for line in note.text.split("\n"))]
    starts = [offsets[task.line - 1] for task in tasks[1:]]
    for at, passages in groupby(note.passages, key=lambda one: bisect(starts, one.start)):
        yield from ((tasks[at], run) for run in _runs(list(passages)))


def _entries(passages: Sequence[Passage]) -> Iterator[Sequence[Passage]]:
    """The first chunk stands for the whole memory, so it is never an entry."""
    if not passages or passages[0].day:
        yield ()
    yield from (list(entry) for _, entry in groupby(passages, key=attrgetter("day")))


def _dated(header: Header, passages: Sequence[Passage]) -> Header:
    day = passages[0].day if passages else None
    return header._replace(moment=Moment.of(datetime.combine(day, time()))) if day else header


def _outline(note: Note, passages: Sequence[Passage]) -> Outline | None:
    numbers: dict[Parent, int] = {}
    above = [[numbers.setdefault(one, len(numbers)) for one in p.above] for p in passages]
    terms = [terms_line(note.text[start:end]) for start, end, _ in numbers]
    outline = Outline(list(numbers), terms, above)
    if passages and passages[0].day:
        return outline._replace(part="entry")
    if len(passages) < len(note.passages):
        body = (p for p in passages if p.start >= note.body_start)
        is_bare = all(p.above and p.above[-1].start == p.start for p in body)
        if is_bare and any(p.day for p in note.passages):
            return outline._replace(part="cover")
    return outline if numbers else None


def _edited_terms(task: LoggedTask) -> str:
    return " ".join(dict.fromkeys(terms_in(" ".join(p.rpartition("/")[2] for p in task.edited))))


def _runs(passages: Sequence[Passage]) -> Iterator[Sequence[Passage]]:
    first = 0
    for at, passage in enumerate(passages):
        if passage.end - passages[first].start > MAX_CHUNK_CHARS and at > first:
            yield passages[first:at]
            first = at
    yield passages[first:]


def _file_name_terms(header: Header, head: str, body: str) -> str:
    """In a vault the file name is the title. A made-up one adds only what stands nowhere else."""
    if header.is_log or header.source:
        return ""
    is_title = bool(header.titles) and not has_made_up_name(header.id)
    stem = file_titles(header.id)[-1] if is_title else header.name.rpartition(".")[0]
    words = stem.replace("_", " ").replace("-", " ").split()
    # A number in a slug only counts files.
    has_numbers = is_title and (" " in stem or len(words) == 1)
    words = [word for word in words if (has_numbers or _is_word(word)) and word != header.type]
    terms = terms_in(" ".join((*words, header.set_aside * (header.set_aside != "empty"))))
    searched = " " + (head if is_title else head + body.replace("\n", " ")) if terms else ""
    return " ".join(term for term in dict.fromkeys(terms) if f" {term} " not in searched)


def _is_word(word: str) -> bool:
    """Many scripts write vowels as marks, which are no letters."""
    return word.isalpha() or not word.isascii()


def is_tagged(labels: Iterable[str], tag: str) -> bool:
    """`tag` is a `normal_clue`. As in a notes app, travel also stands for travel/japan."""
    return any(f"{normal_clue(label)}/".startswith(f"{tag}/") for label in labels)


def normal_clue(name: str) -> str:
    """Clues ignore case, a leading # and the spaces around a slash."""
    levels = (" ".join(level.split()) for level in name.casefold().lstrip("# ").split("/"))
    return "/".join([level for level in levels if level][:MAX_CLUE_DEPTH])


def clues_of(chunk: Chunk) -> Collection[str]:
    """Only for a memory's first chunk, so that a long memory counts once."""
    header = chunk.header
    names = header.clues or header.tags
    if not names or chunk.number or chunk.facts or header.is_log or header.set_aside:
        return ()
    return {clue for name in names for clue in _with_parents(name)}


@lru_cache(maxsize=16_384)
def _with_parents(name: str) -> tuple[str, ...]:
    levels = normal_clue(name.replace("\0", " ")).split("/")
    return tuple("/".join(levels[: depth + 1]) for depth, level in enumerate(levels) if level)
