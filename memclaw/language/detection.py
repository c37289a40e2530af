"""Tells a text's language by its script and its function words."""

from __future__ import annotations

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cache

from memclaw.language.english.wordlists import phrases, word_list
from memclaw.language.scripts import LANGUAGE_OF_SCRIPT, LATIN_LANGUAGES, UNSPACED, script_of

ENGLISH = "en"
# Of a longer text the middle is not read.
_EDGE_CHARS = 300
_PUNCTUATION = ".,;:!?¿¡…()*\"'“”„«»"
# What words count for. The table gives each telling word of another language 1 to 4.
_ENGLISH_STOP_WORD, _ENGLISH_WORD = 4, 2
_OWN_LETTER, _SHARED_LETTER = 4, 2
_FAVOUR, _FEW_WORDS = 1.7, 4
_INTERNATIONAL = ("ok", "okay")
# A language needs this much, and this much for each word, so that one name decides nothing.
_LEAST, _LEAST_PER_WORD = 2, 0.4
_LETTERS = {
    "de": "ßäöü",
    "es": "¿¡ñáíóú",
    "fr": "œèêàùçîû",
    "pt": "ãõçêáíóú",
    "it": "ìòàèù",
    "ro": "șțăşţîâ",
    "tr": "ığİşçöü",
    "vi": "đơưăâêàáãìíòóùúạảấầẩậắặẹẻếềểệỉịọỏốồổộớờởợụủứừửữựỳ",
}


def detect(text: str, among: Collection[str] = (), favoured: str = "") -> str:
    """A language's code, or nothing if the text gives no sign, as a few nouns do not.

    `among` limits the languages of the Latin script. English is always one of them.
    The `favoured` one wins where they are close, and needs only one telling word.
    """
    if len(text) > 2 * _EDGE_CHARS:
        text = f"{text[:_EDGE_CHARS]} {text[-_EDGE_CHARS:]}"
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("’", "'")
    words = [piece.strip(_PUNCTUATION) for piece in text.lower().split()]
    words = [word for word in words if word not in _INTERNATIONAL]
    stop, everyday = _english_words()
    stop_words, others = (sum(map(known.__contains__, words)) for known in (stop, everyday))
    if not text.isascii() and (code := _by_script(text, words, others)):
        return code
    english = _ENGLISH_STOP_WORD * stop_words + _ENGLISH_WORD * others
    if english >= len(words) and (stop_words or 2 * others >= len(words)):
        return ENGLISH
    scores, signs = _scores(text)
    best = max(
        (code for code in LATIN_LANGUAGES if not among or code in among),
        key=lambda code: scores[code] * (_FAVOUR if code == favoured else 1),
        default=ENGLISH,
    )
    if scores[best] > english and scores[best] >= max(_LEAST, _LEAST_PER_WORD * len(words)):
        # Among a few words, one proves nothing: "hat size", "van rental", "Ella school".
        has_signs = len(signs[best]) > 1 or best == favoured or not text.isascii()
        if has_signs or len(words) > _FEW_WORDS or _is_small_talk(words, best):
            return best
    return ENGLISH if stop_words else ""


@cache
def telling_words() -> dict[str, dict[str, int]]:
    """For each word, how surely it tells of each language rather than of English."""
    from memclaw.language.other.wordlists import sections

    table: dict[str, dict[str, int]] = {}
    for heading, words in sections("telling").items():
        code, lead = heading.split()
        for word in words:
            table.setdefault(word, {})[code] = int(lead)
    return table


def commonest_words() -> dict[str, list[str]]:
    """For each language of the Latin script, the words by which a store shows it."""
    from memclaw.language.other.wordlists import sections

    return sections("commonest")


@cache
def _english_words() -> tuple[frozenset[str], frozenset[str]]:
    """The stop words and the everyday words that no other language has as function words."""
    everyday = word_list("common") | word_list("common_verbs") | word_list("smalltalk")
    everyday |= phrases("work", "chores")
    stop, shared = word_list("stop"), word_list("shared")
    return stop - shared, everyday - stop - shared


def _by_script(text: str, words: list[str], everyday: int) -> str:
    """A name or a term in another script does not make an English sentence foreign."""
    letters = Counter(script_of(char) for char in text if char >= "\u0370" and char.isalpha())
    lengths: dict[str, float] = {}
    for script, count in letters.items():
        if code := LANGUAGE_OF_SCRIPT.get(script):
            lengths[code] = lengths.get(code, 0) + count / (2 if script in UNSPACED else 4)
    if "ja" in lengths:
        lengths["ja"] += lengths.pop("zh", 0)
    if not lengths:
        return ""
    code = max(lengths, key=lengths.__getitem__)
    english = sum(map(word_list("stop").__contains__, words)) + everyday / 2
    latin = sum(word.isalpha() and word[0] < "\u0370" for word in words)
    return code if lengths[code] > max(english, latin / 5) else ""


def _is_small_talk(words: list[str], code: str) -> bool:
    from memclaw.language.other.wordlists import small_talk

    small = small_talk(code)
    return not small.isdisjoint(words) and (small | word_list("smalltalk")).issuperset(words)


def _scores(text: str) -> tuple[Counter[str], dict[str, set[str]]]:
    """For each language, also the words that tell of it."""
    scores: Counter[str] = Counter()
    signs: dict[str, set[str]] = defaultdict(set)
    table, opens_sentence = telling_words(), True
    for piece in text.split():
        word = piece.strip(_PUNCTUATION)
        # A capital within a sentence makes a name or an abbreviation: Los Angeles, MIT.
        is_plain = word.islower() or (opens_sentence and word[1:].islower()) or text.isupper()
        if is_plain and piece[0] not in ".*":
            lowered = word.lower()
            leads = table.get(lowered) or table.get(lowered.replace("-", "'").partition("'")[0], {})
            scores.update(leads)
            for code in leads:
                signs[code].add(lowered)
        if not piece.isascii():
            for letter in set(piece):
                codes = [code for code, letters in _LETTERS.items() if letter in letters]
                # Names keep their letters in any language.
                weight = (_OWN_LETTER if len(codes) == 1 else _SHARED_LETTER) if is_plain else 1
                scores.update(dict.fromkeys(codes, weight))
        opens_sentence = piece[-1] in ".!?:-"
    return scores, signs
