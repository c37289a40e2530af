"""Links a memory that says it gives something up to the earlier ones that chose that thing."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from memclaw.consolidate.catalogue import Listed, by_scope
from memclaw.consolidate.done import Action, Ledger, key_of
from memclaw.consolidate.edits import edit_note, open_note, with_items
from memclaw.consolidate.run import Run
from memclaw.core.model import ASSISTANT
from memclaw.facts.statements import NEGATION, is_doubtful, own_words
from memclaw.index.chunks import stands_for
from memclaw.language.analyzer import terms_in
from memclaw.store.notes import parse_note

STEP = "linked"

# These keep the work for one reversal constant, however large the store is.
MAX_LOOKED_BACK = 100
MAX_COMPARED = 10
# A longer memory is about more than the one thing that was reversed.
MAX_OTHER_STATEMENTS = 4
# Likewise a longer sentence, which may only mention it.
MAX_OTHER_TERMS = 4

_CUES = "instead longer switch move migrate change replace reverse revert stop drop anymore"
_ENDING = r"(?=\s+(?:for|in|on|at|as|to|with|when|and|but|from|after)\b|[,;:()]|[.!]?$)"
_OLD, _NEW = rf"(?P<old>.+?){_ENDING}", rf"(?P<new>.+?){_ENDING}"
_WORDINGS = tuple(
    re.compile(wording, re.IGNORECASE)
    for wording in (
        rf"\b(?:switch|mov|migrat|chang)(?:ed|ing)\b.{{0,60}}?\bfrom {_OLD}(?:.*? to {_NEW})?",
        rf"\b(?:replac(?:ed|ing)|dropp(?:ed|ing)) {_OLD}.*? (?:with|in favou?r of) {_NEW}",
        rf"\binstead of (?:(?:on|in|at|to|with) )?{_OLD}",
        rf"\b(?:no longer|stopped(?= using))(?: \w+ (?:on|in|at|to|with))? {_OLD}",
        rf"\brever[st](?:ed|ing) (?:\w+ ){{0,2}}(?:decision|choice) (?:to|of|on) {_OLD}",
        rf"\b(?:do not|does not|don't|doesn't) {_OLD}.*\banymore\b",
    )
)
_REASON = re.compile(r"(?i)\s(?:because|since|so that|due to|as it|—|-)\s|;")
_UNDECIDED = re.compile(r"(?i)\b(?:discuss\w*|evaluat\w+|rejected|for now|this time|today only)\b")
# Words that any two decisions may share.
_NO_SUBJECT = (
    "use go decide decision choose choice pick agree settle keep stay run now new old back away "
    "going forward will team project service app system today yesterday earlier previous plan "
    "favor favour always please want need get make let ok okay actually final update"
)


class _Statement(NamedTuple):
    text: str
    # What it holds to, without what it gives up.
    terms: frozenset[str]
    dropped: frozenset[str] = frozenset()
    replacement: frozenset[str] = frozenset()
    # With "instead of", one of the terms is the replacement, but which is not known.
    hides_replacement: bool = False


def link_reversals(run: Run, ledger: Ledger, memories: list[Listed]) -> None:
    actions = []
    for scope in by_scope(memories):
        for new, old, sentence in _Finder(run, scope).reversals():
            key = key_of(new.id, old.id)
            if ledger.is_done(STEP, key) or _names(new, old) or _names(old, new):
                continue
            if (file := open_note(run, new.id)) and file.accepts(partial(_with_link, old.id)):
                actions.append(Action(partial(_link, run, new, old, sentence), [key]))
    ledger.carry_out(STEP, actions)


class _Finder:
    """For the memories of one scope."""

    def __init__(self, run: Run, memories: list[Listed]) -> None:
        self._run = run
        self._memories = sorted(memories, key=lambda memory: memory.header.moment.seconds)
        self._times = [memory.header.moment.seconds for memory in self._memories]
        self._statements = cache(self._read_statements)
        self._holders: dict[str, list[int]] = {}
        for at, memory in enumerate(self._memories):
            for term in {*memory.body.split(), *_context(memory)}:
                self._holders.setdefault(term, []).append(at)

    def reversals(self) -> Iterator[tuple[Listed, Listed, str]]:
        for at in sorted({at for cue in terms_in(_CUES) for at in self._holders.get(cue, ())}):
            new = self._memories[at]
            found = {
                earlier: reversal.text
                for reversal in self._statements(at)
                if reversal.dropped
                for earlier in self._suspects(reversal, at)
                if self._is_reversed(earlier, reversal, new)
            }
            yield from ((new, self._memories[old], found[old]) for old in sorted(found))

    def _suspects(self, reversal: _Statement, at: int) -> list[int]:
        """Earlier memories that name the dropped thing, those with most of the subject first."""
        end = bisect_left(self._times, self._times[at])

        def holds(earlier: int, term: str) -> bool:
            holders = self._holders.get(term, [])
            return holders[(place := bisect_left(holders, earlier)) : place + 1] == [earlier]

        recent: set[int] = set()
        for term in reversal.dropped | reversal.terms:
            holders = self._holders.get(term, [])
            stop = bisect_left(holders, end)
            if stop <= MAX_LOOKED_BACK or term in reversal.dropped:
                recent.update(holders[max(0, stop - MAX_LOOKED_BACK) : stop])
        naming = [e for e in recent if all(holds(e, term) for term in reversal.dropped)]
        if len(reversal.terms - reversal.replacement) > reversal.hides_replacement:
            subject = (reversal.terms | _context(self._memories[at])) - reversal.dropped
            naming = [e for e in naming if any(holds(e, term) for term in subject)]
        naming.sort(key=lambda e: (sum(holds(e, term) for term in reversal.terms), e))
        return naming[-MAX_COMPARED:]

    def _is_reversed(self, earlier: int, reversal: _Statement, new: Listed) -> bool:
        old = self._memories[earlier]
        # A passing remark must not silence a standing instruction.
        if old.header.type == "feedback" and new.is_from_log:
            return False
        statements = self._statements(earlier)
        is_broad = len(statements) > MAX_OTHER_STATEMENTS + 1
        if is_broad and not (reversal.dropped | reversal.terms) & _terms(old.header.summary):
            return False
        return any(
            reversal.dropped <= choice.terms
            and (choice.dropped or not NEGATION.search(_REASON.split(choice.text)[0]))
            and not (reversal.replacement and reversal.replacement <= choice.terms)
            and _share_subject(reversal, new, choice, old)
            for choice in statements
        )

    def _read_statements(self, at: int) -> list[_Statement]:
        if not (file := open_note(self._run, self._memories[at].id)):
            return []
        note = file.note
        if "generated" in file.fields:
            decisions = file.fields.get("decisions")
            texts = [str(text) for text in decisions] if isinstance(decisions, list) else []
        else:
            texts = [note.header.summary] * note.header.has_summary
            texts += [note.text[p.start : p.end] for p in note.passages if p.speaker != ASSISTANT]
        # A line that goes on in lower case was only wrapped, and a heading may state a choice.
        prose = re.sub(r"(?<!\n)\n *(?=[a-z])|(?m:^#+ )", " ", "\n\n".join(texts).replace("’", "'"))
        sentences = (sentence for _, sentence in own_words(prose))
        return [_statement(s) for s in sentences if not (is_doubtful(s) or _UNDECIDED.search(s))]


def _statement(sentence: str) -> _Statement:
    claim = _REASON.split(sentence)[0]
    for wording in _WORDINGS:
        if (found := wording.search(claim)) and not NEGATION.search(claim[: found.start()]):
            dropped, new = _terms(found["old"]), _terms(found.groupdict().get("new") or "")
            rest = _terms(f"{claim[: found.start('old')]} {claim[found.end('old') :]}")
            is_instead = found[0].lower().startswith("instead")
            return _Statement(sentence, rest, dropped, new - dropped, is_instead)
    return _Statement(sentence, _terms(claim))


def _share_subject(reversal: _Statement, new: Listed, choice: _Statement, old: Listed) -> bool:
    """One subject must lie within the other: "billing API" is not "search API"."""
    ignored = reversal.dropped | reversal.replacement
    ours, theirs = reversal.terms - ignored, choice.terms - ignored
    our_context, their_context = _context(new) - ignored | ours, _context(old) - ignored | theirs
    only_ours, only_theirs = ours - their_context, theirs - our_context
    if reversal.hides_replacement and not only_ours:
        return False  # The earlier memory has the replacement too, so it agrees or compares.
    is_within = len(only_ours) <= reversal.hides_replacement
    if not our_context & their_context:
        return is_within and not only_theirs
    return not only_theirs or (is_within and len(only_theirs) <= MAX_OTHER_TERMS)


def _context(memory: Listed) -> frozenset[str]:
    header = memory.header
    return _terms(" ".join((*header.tags, header.summary * header.has_summary)))


def _terms(text: str) -> frozenset[str]:
    return frozenset(terms_in(text)) - _empty_terms()


@cache
def _empty_terms() -> frozenset[str]:
    return frozenset(terms_in(f"{_CUES} {_NO_SUBJECT}"))


def _names(memory: Listed, other: Listed) -> bool:
    return any(stands_for(name, other.id) for name in memory.header.supersedes)


def _with_link(old_id: str, text: str) -> str:
    present = parse_note("", text, modified=0).header.supersedes
    return with_items(text, ("supersedes",), present, [old_id])


def _link(run: Run, new: Listed, old: Listed, sentence: str) -> None:
    if edit_note(run, new.id, partial(_with_link, old.id)):
        run.note("linked", new.id, f"supersedes {old.id}: {sentence}", new.header.scope)
