"""From the lines that go from logs to all that cites them: episodes, rules, facts and skills."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from memclaw.consolidate.promote import promoted_from
from memclaw.core.model import Fact, Header, Source
from memclaw.forget.catalogue import is_archived, kind_of, name_of
from memclaw.forget.echoes import take_echoes
from memclaw.forget.plan import Plan
from memclaw.store.archive import REDONE
from memclaw.store.fact_edits import HIDDEN, facts_in, sources_in, withdrawn_lines
from memclaw.store.fact_keys import mark_of, read_marks
from memclaw.store.layout import is_markdown
from memclaw.store.logs import mark_and_part, turns_as_saved
from memclaw.store.notes import parse_source
from memclaw.store.skills import DRAFT
from memclaw.text.sentences import sentence_spans


def is_quotation(header: Header) -> bool:
    """A rule, or something that the user asked to be remembered, in the words of its source."""
    is_named = header.name.startswith(("feedback_", "revocation_", "user_"))
    return is_named and bool(header.source and header.source.last_line)


def take_quoted(plan: Plan, source: Source, quote: str) -> bool:
    """Takes the sentences that hold these words out of a log. False if they are not there."""
    is_found = False
    for log in filter(plan.reaches, plan.catalogue.copies_of_log(source.log_name)):
        lines = plan.text(log).split("\n")
        text = "\n".join(lines[source.first_line - 1 : source.last_line])
        for found in reversed(list(_occurrences(quote, text))):
            is_found = True
            first = source.first_line + text.count("\n", 0, found.start())
            for number, start, end in _by_line(text, found, first):
                _take_sentences(plan, log, number, start, end)
    return is_found


def _occurrences(quote: str, text: str) -> Iterator[re.Match[str]]:
    words = re.findall(r"\w+", quote)
    pattern = r"(?<!\w)" + r"\W+".join(map(re.escape, words)) + r"(?!\w)"
    return re.finditer(pattern, text, re.IGNORECASE) if words else iter(())


def _by_line(text: str, found: re.Match[str], first: int) -> Iterator[tuple[int, int, int]]:
    start = found.start() - text.rfind("\n", 0, found.start()) - 1
    for number, piece in enumerate(found[0].split("\n"), first):
        yield number, start, start + len(piece)
        start = 0


def _take_sentences(plan: Plan, log: str, number: int, start: int, end: int) -> None:
    line = plan.line(log, number)
    spans = [(a, b) for a, b in sentence_spans(line) if a < end and start < b] or [(start, end)]
    start, end = spans[0][0], spans[-1][1]
    rest = f"{line[:start]}{line[end:].lstrip()}".rstrip()
    if any(map(str.isalnum, rest)) and "<" not in line:
        plan.change_line(log, number, rest, "dialogue", line[start:end])
    else:
        plan.take_lines(log, [number], "dialogue")


def take_sources_of(plan: Plan, fact_files: Iterable[str]) -> None:
    """A fact that goes takes along the sentence that it was learnt from."""
    for path in fact_files:
        lines = plan.text(path).split("\n")
        for fact in facts_in(path, plan.catalogue.text(path)):
            is_taken = path in plan.gone or not lines[fact.line - 1]
            if is_taken and (cited := parse_source(fact.source or "")):
                last_line = cited.first_line + len((fact.quote or "").split())
                take_quoted(plan, cited._replace(last_line=last_line), fact.quote or "")


def follow_sources(plan: Plan) -> None:
    take_echoes(plan)
    citing = {path for name in plan.cut for path in plan.catalogue.citing(name)}
    for path in sorted(filter(plan.reaches, citing)):
        if kind_of(path) == "episodes":
            _follow_episode(plan, path)
        elif kind_of(path) == "skills":
            _follow_skill(plan, path)
    for path in _summing_up_a_branch(plan):
        _sum_up_again(plan, path)
    touched = (path for path in (*citing, *plan.drafts, *plan.gone) if kind_of(path) == "semantic")
    _follow_facts(plan, sorted(set(touched)))
    for record in plan.catalogue.removals if plan.purges else ():
        for edit in plan.removal(record).edits:
            cut = plan.cut.get(name_of(edit.path), ())
            taken = [
                change
                for change in edit.changes
                if (change.line in cut and kind_of(edit.path) == "logs")
                or any(map(plan.overlaps, sources_in(change.before)))
            ]
            plan.take_changes(record, edit.path, taken, "dialogue")


def _follow_episode(plan: Plan, path: str) -> None:
    header = plan.catalogue.header(path)
    if not (source := header.source) or not plan.overlaps(source):
        return
    log = plan.log_text(source.log_name)
    lines = "\n".join(log.split("\n")[source.first_line - 1 : source.last_line])
    if is_quotation(header):
        if not any(_occurrences(plan.body(path), lines)):
            plan.take_file(path, "rule" if header.type == "feedback" else "memory")
    elif not any(turn.text for turn in turns_as_saved(lines)) and (
        turns_as_saved(lines) or not lines.strip()
    ):
        plan.take_file(path, "episode")
    elif header.is_generated:
        _sum_up_again(plan, path)
    else:
        plan.retold.add(path)


def _sum_up_again(plan: Plan, path: str) -> None:
    from memclaw.consolidate.redo import summed_up_again

    header = plan.catalogue.header(path)
    log = plan.log_text(header.source.log_name) if header.source else ""
    is_outdated = path.startswith(REDONE) or not is_markdown(path)
    if not is_outdated and (text := summed_up_again(header, plan.text(path), log)):
        plan.redo(path, text)
    else:
        plan.take_file(path, "episode")


def _summing_up_a_branch(plan: Plan) -> list[str]:
    """A sync splits a log that two devices wrote, and keeps their common turns in one half. An
    episode of the other half may still tell of those."""
    parts = set(filter(None, map(mark_and_part, plan.cut)))
    logs = {name_of(path) for path in plan.in_reach() if kind_of(path) == "logs"} if parts else ()
    halves = [name for name in logs if name not in plan.cut and mark_and_part(name) in parts]
    citing = (path for name in halves for path in plan.catalogue.citing(name))
    return sorted(
        path
        for path in set(filter(plan.reaches, citing))
        if (header := plan.catalogue.header(path)).is_generated
        and header.source
        and header.source.log_name in halves
    )


def _follow_skill(plan: Plan, path: str) -> None:
    lines = enumerate(plan.text(path).split("\n"), 1)
    citing = [number for number, line in lines if any(map(plan.overlaps, sources_in(line)))]
    if citing and plan.fields(path).get("status") == DRAFT and plan.fields(path).get("pattern"):
        plan.take_file(path, "skill")
    else:
        plan.take_lines(path, citing, "skill")


def _follow_facts(plan: Plan, paths: list[str]) -> None:
    catalogue = plan.catalogue

    def is_cut(citation: str | None) -> bool:
        cited = parse_source(citation or "")
        if not cited or not plan.overlaps(cited):
            return False
        lines = plan.log_text(cited.log_name).split("\n")[cited.first_line - 1 : cited.last_line]
        return not "".join(lines).strip()

    def is_gone(fact: Fact) -> bool:
        cited = parse_source(fact.source or "")
        if not cited or cited.log_name not in plan.cut:
            return False
        logs = catalogue.copies_of_log(cited.log_name)
        stood = plan.overlaps(cited) or any(
            any(_occurrences(fact.quote or "", catalogue.text(log))) for log in logs
        )
        stands = any(_occurrences(fact.quote or "", plan.log_text(cited.log_name)))
        return is_cut(fact.source) or (stood and not stands)

    def line_of(fact: Fact) -> str:
        return "" if fact.path in plan.gone else plan.line(fact.path, fact.line)

    live = [path for path in paths if not is_archived(path)]
    facts = [fact for path in live for fact in facts_in(path, catalogue.text(path))]
    asked = [fact for fact in facts if not line_of(fact)]
    gone, learnt = {*asked, *filter(is_gone, facts)}, read_marks(catalogue.root)
    withdrawn, is_asked = list(asked), set(asked).__contains__
    for fact, line in list(withdrawn_lines(facts, line_of, gone, is_cut, learnt)):
        if not is_asked(fact):
            said = f"{fact.entity} {fact.field}: {fact.value}" if line is None else ""
            plan.change_line(fact.path, fact.line, line, "fact", said)
            withdrawn += [fact] if line is None else []
    plan.marks |= learnt.intersection(map(mark_of, withdrawn))
    for path in filter(plan.reaches, paths if plan.purges else ()):
        lines = enumerate(plan.text(path).split("\n"), 1)
        shelved = ((n, line) for n, line in lines if is_archived(path) or HIDDEN in line)
        citing = [n for n, line in shelved if any(map(plan.overlaps, sources_in(line)))]
        plan.take_lines(path, citing, "fact")
    take_entries(plan, withdrawn)


def take_entries(plan: Plan, facts: Iterable[Fact]) -> None:
    """Those that upkeep copied from these facts into the snapshot."""
    entries = promoted_from(plan.catalogue.root, facts)
    for path in ("USER.md", "archive/USER.md.deleted") if entries else ():
        lines = enumerate(plan.text(path).split("\n"), 1)
        promoted = [number for number, line in lines if line.lstrip("-*+ ").rstrip() in entries]
        plan.take_lines(path, promoted, "entry")
