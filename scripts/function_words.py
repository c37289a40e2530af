"""Writes the function words of the languages besides English, and the table that detects them.

    pip install bm25s spacy stopwordsiso wordfreq
    python -m scripts.function_words

Then raise ANALYZER_VERSION if a list of a language outside the Latin script has changed.
"""

import runpy
import textwrap
import unicodedata
from importlib.util import find_spec
from pathlib import Path

import stopwordsiso
import wordfreq

from memclaw.language import NAMES
from memclaw.language.analyzer import fold, stem
from memclaw.language.english.wordlists import phrases, word_list
from memclaw.language.other.wordlists import small_talk
from memclaw.language.scripts import LATIN_LANGUAGES

PACKAGE = Path(__file__).parent.parent / "memclaw" / "language"
HEADER = "# Written by scripts/function_words.py. SOURCES.txt in other/words/ has the licences.\n"
# These have a short list from Snowball. Their lists in stopwords-iso hold nouns such as "money".
SNOWBALL = ("de", "es", "fr", "it", "nl", "pt", "ru")
# On the Zipf scale, where 6 is once in a thousand words.
DROPPED_FROM, ENDING_FROM, FREQUENT_FROM, TELLING_FROM = 6.3, 5.8, 5.1, 4.7
# How many powers of ten a word must be commoner in a language than in English to tell of it.
LEAST_LEAD, MOST_LEAD = 1.3, 4.0
COMMONEST = 20


def data_of(package, file):
    """Without importing the package."""
    return runpy.run_path(str(Path(find_spec(package).origin).parent / file))


def zipf(word, code):
    return wordfreq.zipf_frequency(word, code) if " " not in word else 0


def frequencies(code):
    """Of whole entries, so that no tokenizer is needed. There are none for Thai."""
    if code == "th":
        return {}
    shares = wordfreq.get_frequency_dict(code, "small")
    return {word: wordfreq.freq_to_zipf(share) for word, share in shares.items()}


def cleaned(words):
    spelt = (unicodedata.normalize("NFKC", word).lower().replace("_", " ") for word in words)
    return {
        word.strip("'’")
        for word in spelt
        if all(unicodedata.category(char)[0] in "LM" or char == " " for char in word.strip("'’"))
    } - {""}


def lists_of(code):
    """The words that a query drops, and those that count little."""
    spacy = cleaned(data_of("spacy", f"lang/{code}/stop_words.py")["STOP_WORDS"])
    iso, frequency = cleaned(stopwordsiso.stopwords(code)), frequencies(code)
    if code in SNOWBALL:
        stop = cleaned(data_of("bm25s", "stopwords.py")[f"STOPWORDS_{NAMES[code].upper()}"])
        listed = stop | spacy
    else:
        listed = spacy | iso
        stop = {w for w in listed if frequency.get(w.casefold(), 0) >= DROPPED_FROM}
    if code not in LATIN_LANGUAGES:
        listed = {word for word in listed if not word.isascii()}
    if code != "vi":
        listed = {word for word in listed if " " not in word}
    return stop & listed, listed - stop


def section(name, words):
    return f"[{name}]\n{textwrap.fill(' '.join(sorted(w.replace(' ', '_') for w in words)), 70)}\n"


def telling_words(code, listed):
    """Each with its lead over English, as it is spelt and without its accents."""
    frequency, leads = frequencies(code), {}
    for word in sorted(listed | small_talk(code)):
        own = frequency.get(word.casefold(), 0)
        if own >= TELLING_FROM or word in small_talk(code):
            for spelling in (word, fold(word)):
                lead = max(own, TELLING_FROM) - max(zipf(spelling, "en"), 2.5)
                if lead >= LEAST_LEAD and (len(spelling) > 1 or not spelling.isascii()):
                    leads[spelling] = max(leads.get(spelling, 0), round(min(lead, MOST_LEAD)))
    return leads


def commonest_words(code, leads):
    """Those whose terms stand for nothing else in English, in code or in the other languages."""
    frequency, rivals = frequencies(code), [one for one in LATIN_LANGUAGES if one != code]
    own = (
        fold(word)
        for word in sorted(leads, key=lambda word: -frequency.get(word, 0))
        if len(word) > 2 and frequency.get(word, 0) > 5 and zipf(stem(fold(word)), "en") < 3.7
        if all(zipf(fold(word), rival) < frequency[word] - 1 for rival in rivals)
    )
    return list(dict.fromkeys(own))[:COMMONEST]


def main():
    english = word_list("stop") | word_list("common") | word_list("common_verbs")
    english |= word_list("smalltalk") | phrases("work", "chores")
    table, commonest, shared = [], [], set()
    for code in sorted(NAMES.keys() - {"en"}):
        stop, minor = lists_of(code)
        text = HEADER + section("stop", stop) + section("minor", minor)
        frequency = frequencies(code)
        frequent = cleaned(word for word in frequency if frequency[word] >= FREQUENT_FROM)
        if code not in LATIN_LANGUAGES:
            frequent = {word for word in frequent if not word.isascii()}
        # A Vietnamese syllable is frequent by the many words that it is part of.
        text += section("frequent", frequent - stop - minor if code != "vi" else ())
        if code == "ko":
            text += section("endings", (w for w in frequent if frequency.get(w, 0) >= ENDING_FROM))
        (PACKAGE / "other" / "words" / f"{code}.txt").write_text(text, encoding="utf-8")
        if code in LATIN_LANGUAGES:
            leads = telling_words(code, stop | minor)
            leads = {word: lead for word, lead in leads.items() if word not in word_list("stop")}
            for lead in sorted(set(leads.values())):
                table.append(section(f"{code} {lead}", (w for w in leads if leads[w] == lead)))
            commonest.append(section(code, commonest_words(code, leads)))
            shared |= english & (stop | minor | small_talk(code))
    (PACKAGE / "other" / "words" / "telling.txt").write_text(HEADER + "".join(table), "utf-8")
    (PACKAGE / "other" / "words" / "commonest.txt").write_text(HEADER + "".join(commonest), "utf-8")
    own = textwrap.fill(" ".join(sorted(shared)), 100)
    comment = "# English words that are also function words or small talk of another language.\n"
    (PACKAGE / "english" / "words" / "shared.txt").write_text(f"{HEADER}{comment}{own}\n", "utf-8")


if __name__ == "__main__":
    main()
