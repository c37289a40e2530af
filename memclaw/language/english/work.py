"""How people and their agents talk about work. The words are in words/work.txt."""

from __future__ import annotations

from functools import cache

from memclaw.core.patterns import fixed
from memclaw.language.analyzer import Word, fold, is_everyday, terms_in, words_in
from memclaw.language.english.wordlists import phrases, word_list

_MAX_CHORE_WORDS, _MAX_CHORE_CHARS = 20, 400
_MAX_RESUMPTION_CHARS = 120


def is_chore(prompt: str) -> bool:
    if len(prompt) > _MAX_CHORE_CHARS or len(prompt.split()) > _MAX_CHORE_WORDS:
        return False
    telling = (word for word in words_in(prompt) if len(word.term) > 1 and not word.term.isdigit())
    return all(_is_chore_word(fold(word.text)) or _is_small_talk(word) for word in telling)


def points_back(text: str) -> bool:
    return _holds("back references", text)


def asks_for_latest(prompt: str) -> bool:
    if len(prompt) > _MAX_RESUMPTION_CHARS or not _holds("resumptions", prompt):
        return False
    wording = terms_in(" ".join(phrases("work", "resumptions")))
    return all(
        not word.term or word.term in wording or is_everyday(word) or _is_small_talk(word)
        for word in words_in(prompt)
    )


def enquires(sentence: str) -> bool:
    words = _without_small_talk(sentence)
    if _opens_with("enquiries", words) and not words.startswith(" how about "):
        return True
    return sentence.rstrip().endswith(("?", "？")) and not _opens_with("requests", words)


def asks(sentence: str) -> bool:
    words = _without_small_talk(sentence)
    is_order = words[1:].partition(" ")[0] in phrases("work", "orders")
    return is_order or enquires(sentence) or _opens_with("requests", words)


def is_about_the_present(question: str) -> bool:
    return _holds("things at hand", question)


def announces(sentence: str) -> bool:
    return _opens_with("announcements", _without_small_talk(sentence))


def is_courtesy(sentence: str) -> bool:
    words = _spaced(sentence[:200])
    return _opens_with("courtesies", words) or _opens_with(
        "courtesies", _without_small_talk(sentence)
    )


def concludes(sentence: str) -> bool:
    return _holds("conclusions", sentence)


def leaves_open(sentence: str) -> bool:
    return _holds("open items", sentence)


def _is_small_talk(word: Word) -> bool:
    return fold(word.text) in word_list("smalltalk")


def _spaced(text: str) -> str:
    """Plain string tests on this cost a hook less than compiling a pattern for each list."""
    words = fixed(r"[\w'-]+").findall(text.lower().replace("’", "'"))
    return f" {' '.join(words)} "


def _without_small_talk(sentence: str) -> str:
    words = _spaced(sentence[:200]).split()
    while words[1:] and words[0] in phrases("work", "lead-ins"):
        del words[0]
    return f" {' '.join(words)} "


def _opens_with(section: str, words: str) -> bool:
    return words.startswith(_padded(section))


def _holds(section: str, text: str) -> bool:
    words = _spaced(text)
    return any(phrase in words for phrase in _padded(section))


@cache
def _padded(section: str) -> tuple[str, ...]:
    return tuple(f" {phrase} " for phrase in phrases("work", section))


def _is_chore_word(folded: str) -> bool:
    """By its spelling, since "staging" only shares a stem with "stage"."""
    forms = (folded, *(folded.removesuffix(ending) for ending in ("s", "es", "d", "ed")))
    return not phrases("work", "chores").isdisjoint(forms)
