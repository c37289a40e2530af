"""Links a memory that says it gives something up to the earlier ones that chose that thing."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cache, partial
from itertools import islice
from sys import intern

from memclaw.consolidate.notes import IndexedNote, edit_note, list_notes, open_note
from memclaw.consolidate.run import Action, Run, UpkeepState, key_of
from memclaw.consolidate.sketches import Sketch, by_scope
from memclaw.core.model import ASSISTANT
from memclaw.core.scopes import View
from memclaw.index.chunks import stands_for
from memclaw.language import LANGUAGES, language_of
from memclaw.language.base import Choice
from memclaw.store.frontmatter import with_items
from memclaw.store.notes import parse_note
from memclaw.text.markdown import without_code
from memclaw.text.voices import own_words, sentences_in

STEP = "linked"

# These keep the work for one reversal constant, however large the store is.
MAX_LOOKED_BACK = 100
MAX_COMPARED = 10
# A longer memory is about more than the one thing that was reversed.
MAX_OTHER_STATEMENTS = 4
# Likewise a longer sentence, which may only mention it.
MAX_OTHER_TERMS = 4


def link_reversals(
    run: Run, state: UpkeepState, memories: list[Sketch], since: Mapping[str, float]
) -> set[str]:
    """A memory can reverse only earlier ones, so in each scope those before `since` are settled.

    Returns the ids of the reversed ones.
    """
    actions, reversed_ids = [], set()
    for scope in by_scope(memories):
        start = since[scope[0].scope]
        for new, old, sentence in _Finder(run, scope).reversals(start):
            key = key_of(new.id, old.id)
            if state.is_done(STEP, key) or _names(new, old) or _names(old, new):
                continue
            if (file := open_note(run, new.id)) and file.accepts(partial(_with_link, old.id)):
                actions.append(Action(partial(_link, run, new, old, sentence), [key]))
                reversed_ids.add(old.id)
    state.carry_out(STEP, actions)
    return reversed_ids


class _Finder:
    """For the memories of one scope. The index's postings say which ones are worth loading."""

    def __init__(self, run: Run, memories: list[Sketch]) -> None:
        self._run, self._view = run, View(frozenset((memories[0].scope,)))
        self._sketches = sorted(memories, key=lambda memory: memory.seconds)
        self._times = [memory.seconds for memory in self._sketches]
        self._places = {memory.id: at for at, memory in enumerate(self._sketches)}
        self._memories: dict[int, IndexedNote] = {}
        self._statements = cache(self._read_statements)
        self._terms_of = cache(self._load_terms)
        self._may_hold = cache(self._look_up)

    def reversals(self, since: float) -> Iterator[tuple[IndexedNote, IndexedNote, str]]:
        cues = [cue for language in LANGUAGES for cue in language.choices.reversal_cues()]
        for at in self._may_hold(*cues):
            if self._times[at] < since or self._terms_of(at).isdisjoint(cues):
                continue
            new = self._memories[at]
            found = {
                earlier: reversal.sentence
                for reversal in self._statements(at)
                if reversal.dropped
                for earlier in self._suspects(reversal, at)
                if self._is_reversed(earlier, reversal, new)
            }
            yield from ((new, self._memories[old], found[old]) for old in sorted(found))

    def _suspects(self, reversal: Choice, at: int) -> list[int]:
        """Earlier memories that name the dropped thing, those with most of the subject first."""
        end = bisect_left(self._times, self._times[at])

        def holds(earlier: int, term: str) -> bool:
            return term in self._terms_of(earlier)

        def latest_holders(term: str) -> list[int]:
            """One more than are looked at, to tell whether the term is rare."""
            places = self._may_hold(term)
            earlier = (places[n] for n in reversed(range(bisect_left(places, end))))
            return list(islice((e for e in earlier if holds(e, term)), MAX_LOOKED_BACK + 1))

        of_dropped = list(map(latest_holders, reversal.dropped))
        recent = {e for holders in of_dropped for e in holders[:MAX_LOOKED_BACK]}
        # Otherwise all that name the dropped thing are among them already.
        if all(len(holders) > MAX_LOOKED_BACK for holders in of_dropped):
            for holders in map(latest_holders, reversal.terms - reversal.dropped):
                recent.update(holders if len(holders) <= MAX_LOOKED_BACK else ())
        naming = [e for e in recent if all(holds(e, term) for term in reversal.dropped)]
        if len(reversal.terms - reversal.replacement) > reversal.hides_replacement:
            subject = (reversal.terms | _context(self._memories[at])) - reversal.dropped
            naming = [e for e in naming if any(holds(e, term) for term in subject)]
        naming.sort(key=lambda e: (sum(holds(e, term) for term in reversal.terms), e))
        return naming[-MAX_COMPARED:]

    def _look_up(self, *terms: str) -> list[int]:
        ids = self._run.library.index.read(self._view, lambda reader: reader.ids_holding(terms))
        return sorted(self._places[id] for id in ids if id in self._places)

    def _load_terms(self, at: int) -> frozenset[str]:
        """Postings hold more than these, such as a memory's file name and its clues."""
        for memory in list_notes(self._run, [self._sketches[at].id]):
            self._memories[at] = memory
            return _context(memory).union(map(intern, memory.body.split()))
        return frozenset()

    def _is_reversed(self, earlier: int, reversal: Choice, new: IndexedNote) -> bool:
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
            and (choice.dropped or not choice.is_negated)
            and not (reversal.replacement and reversal.replacement <= choice.terms)
            and _share_subject(reversal, new, choice, old)
            for choice in statements
        )

    def _read_statements(self, at: int) -> list[Choice]:
        if not (file := open_note(self._run, self._memories[at].id)):
            return []
        note = file.note
        if "generated" in file.fields:
            decisions = file.fields.get("decisions")
            texts = [str(text) for text in decisions] if isinstance(decisions, list) else []
        else:
            texts = [note.header.summary] * note.header.has_summary
            end = 0
            for one in note.passages:
                if one.start >= note.header.properties_end and one.speaker != ASSISTANT:
                    # A heading and the line below it are two passages, and may be one sentence.
                    before = (
                        texts.pop() + "\n" if end and note.text[end : one.start] == "\n" else ""
                    )
                    texts.append(before + note.text[one.start : (end := one.end)])
        # A line that goes on in lower case was only wrapped, and a heading may state a choice.
        prose = without_code("\n\n".join(texts)).replace("’", "'")
        prose = re.sub(r"(?<!\n)\n *(?=[a-z])|(?m:^#+ )", " ", prose)
        sentences = sentences_in(own_words(prose, "\0"))
        choices = (language_of(said).choices.choice_in(said) for _, said in sentences)
        return [choice for choice in choices if choice]


def _share_subject(reversal: Choice, new: IndexedNote, choice: Choice, old: IndexedNote) -> bool:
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


def _context(memory: IndexedNote) -> frozenset[str]:
    header = memory.header
    return _terms(" ".join((*header.tags, header.summary * header.has_summary)))


def _terms(text: str) -> frozenset[str]:
    return language_of(text).choices.subject_terms(text)


def _names(memory: IndexedNote, other: IndexedNote) -> bool:
    return any(stands_for(name, other.id) for name in memory.header.supersedes)


def _with_link(old_id: str, text: str) -> str:
    present = parse_note("", text, modified=0).header.supersedes
    return with_items(text, ("supersedes",), present, [old_id])


def _link(run: Run, new: IndexedNote, old: IndexedNote, sentence: str) -> None:
    if edit_note(run, new.id, partial(_with_link, old.id)):
        run.note("linked", new.id, f"supersedes {old.id}: {sentence}", new.header.scope)
