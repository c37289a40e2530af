"""What takes the place of English's sentence rules in the other languages."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from memclaw.language.analyzer import Word, fold
from memclaw.language.english import work
from memclaw.language.other.reading import is_small_talk, unlisted_words

if TYPE_CHECKING:
    from memclaw.language.other import OtherLanguage

_MAX_CHORE_CHARS = 200

# The rules that would learn, change or doubt something, with the answer that does none of it.
# German "was" and "will", Portuguese "no" and "do" are not the English words.
_SILENT: dict[str, Callable[[], object]] = {
    "choices.choice_in": lambda: None,
    "choices.preference_in": lambda: None,
    "choices.tells_of_decision": bool,
    "cues.appointment_cancelled": str,
    "cues.appointment_moved": str,
    "cues.given_up": list,
    "cues.is_correction": bool,
    "cues.is_denial": bool,
    "cues.is_return": bool,
    "cues.may_reschedule": bool,
    "cues.states_change": bool,
    "cues.states_end": bool,
    "facts.assertions_in": lambda: iter(()),
    "instructions.signals_in": set,
    "questions.asks_for_history": bool,
    "questions.is_first_person": bool,
    "questions.is_plain_question": bool,
    "questions.is_task": bool,
    "statements.asks_about_events": bool,
    "statements.hints_at_change": bool,
    "statements.speaks_of_self": bool,
    "statements.tells_of_change": bool,
    "statements.tells_of_return": bool,
    "work.announces": bool,
    "work.asks_for_latest": bool,
    "work.is_about_the_present": bool,
}


class Part:
    """A part of English, without the rules that would misread another language."""

    def __init__(self, language: OtherLanguage, name: str, english: ModuleType) -> None:
        self._language, self._name, self._english = language, name, english

    def __getattr__(self, rule: str) -> Any:
        name = f"{self._name}.{rule}"
        if name in _SILENT:
            return lambda *_, **__: _SILENT[name]()
        if name in _OWN:
            return partial(_OWN[name], self._language)
        return getattr(self._english, rule)


def _is_question(language: OtherLanguage, sentence: str) -> bool:
    marks = ("?", "？", "؟", "\u037e", *([";"] if language.code == "el" else ()))
    ending = sentence.rstrip().rstrip("。")
    return ending.endswith((*marks, "ですか", "ますか", "吗", "嗎")) or "¿" in sentence


def _is_chore(language: OtherLanguage, prompt: str) -> bool:
    if len(prompt) > _MAX_CHORE_CHARS:
        return False
    if is_small_talk(prompt, language):
        return True
    others = (word for word in unlisted_words(prompt, language) if word not in language.smalltalk)
    return work.is_chore(" ".join(others))


def _is_remark(_: OtherLanguage, words: Sequence[Word]) -> bool:
    return False


def _may_name_topic(language: OtherLanguage, folded: str, *, is_tag: bool = False) -> bool:
    from memclaw.language.english import discourse

    is_listed = not is_tag and language.listed_as(fold(folded), has_accents=False)
    return not is_listed and discourse.may_name_topic(folded, is_tag=is_tag)


_OWN: dict[str, Callable[..., bool]] = {
    "discourse.may_name_topic": _may_name_topic,
    "questions.is_smalltalk": lambda language, _, text: is_small_talk(text, language),
    "questions.is_remark": _is_remark,
    "questions.only_asks": lambda language, text: _is_question(language, text) and "." not in text,
    "statements.is_question": _is_question,
    "work.asks": _is_question,
    "work.enquires": _is_question,
    "work.is_chore": _is_chore,
}
