"""Short quotes from a prompt or a reply that can be read alone: whole sentences, redacted."""

from __future__ import annotations

import re
from collections.abc import Iterator

from memclaw.context.fence import harmless, harmless_line
from memclaw.language import language_of
from memclaw.text.gist import GAP, gist, request_gist
from memclaw.text.markdown import code_spans
from memclaw.text.sentences import split_sentences

MAX_REQUEST_CHARS, MAX_SENTENCE_CHARS = 160, 320
MIN_SENTENCE_WORDS, MIN_VERDICT_WORDS = 10, 5
# Only so much of a turn is read, and only so many of its sentences are weighed.
MAX_PROMPT_CHARS, MAX_REPLY_CHARS, MAX_WEIGHED = 1500, 3000, 6
# What is open is said in the last sentences of a reply.
MAX_CLOSING_CHARS = 700


def request_quote(prompt: str) -> str:
    quote = harmless_line(request_gist(_start_of(prompt, MAX_PROMPT_CHARS), MAX_REQUEST_CHARS))
    whole = " ".join(split_sentences(quote)[:-1]) if quote.endswith("…") else ""
    return whole if _is_full(whole) else quote


def telling_quote(reply: str, most: int, *, only_full_sentences: bool = False) -> str:
    """Empty if the reply tells nothing. One long sentence may exceed `most`."""
    full: dict[int, str] = {}
    short: dict[int, str] = {}
    for at, sentence in enumerate(_statements(_start_of(reply, MAX_REPLY_CHARS))):
        if _is_full(sentence):
            full[at] = sentence
            if len(full) == MAX_WEIGHED:
                break
        # Some scripts put no spaces between their words.
        elif len(short) < MAX_WEIGHED and (len(sentence.split()) > 2 or not sentence.isascii()):
            short[at] = sentence
    if not (weighed := full if full or only_full_sentences else short):
        return ""
    # The line that stands for what is left out keeps `gist` from joining what was apart.
    lines = "\n".join(f"{GAP}\n" * (at - 1 not in weighed) + weighed[at] for at in weighed)
    quote = gist(lines, most)
    if quote.endswith("…"):
        quote = gist(lines, MAX_SENTENCE_CHARS + 1)
    quote, verdict = quote.strip(GAP), short.get(0, "")
    # A reply often opens with its verdict, in few words.
    is_verdict = len(verdict.split()) >= MIN_VERDICT_WORDS and not _is_routine(verdict)
    if full and is_verdict and len(verdict + GAP + quote) <= most:
        quote = verdict + GAP + quote
    return harmless_line(quote)


def left_open(reply: str) -> str:
    """A closing question to the user, or else what the reply leaves for later."""
    text = _prose(harmless(reply[-2 * MAX_REPLY_CHARS :]))
    if len(text) > MAX_CLOSING_CHARS:
        text = text[-MAX_CLOSING_CHARS:].partition("\n")[2] or text
    work, sentences = language_of(text).work, list(_sentences(text))
    for at in range(len(sentences))[:-3:-1]:
        if sentences[at].endswith(("?", "？")) and len(sentences[at]) <= MAX_SENTENCE_CHARS:
            return harmless_line(sentences[at])
    for at in reversed(range(len(sentences))):
        # A heading such as "Next steps" says nothing without its first item.
        said = " ".join(sentences[at : at + 1 + sentences[at].endswith(":")])
        if work.leaves_open(sentences[at]) and len(said) <= MAX_SENTENCE_CHARS and said[-1] != ":":
            return harmless_line(said)
    return ""


def _start_of(text: str, most: int) -> str:
    """Redacted before it is cut, so that no half of a secret is left."""
    start = harmless(text[: 2 * most])
    if len(start) <= most:
        return start
    return start[:most].rpartition("\n")[0] or start[:most]


def _prose(text: str) -> str:
    """A table's row stands for each block of code, so that what introduces it ends there."""
    for start, end in reversed(list(code_spans(text))):
        text = f"{text[:start]}\n|\n{text[end:]}"
    return text


def _sentences(text: str) -> Iterator[str]:
    """Without emphasis and tables. A heading ends in a colon, and a table is an empty one."""
    for line in text.split("\n"):
        plain = line.replace("**", "").strip()
        if plain.startswith("#") or re.fullmatch(r"(?:\d+\. )?\*\*[^*]*[^*.!?]\*\*", line.strip()):
            yield re.sub(r"^#* *(?:\d+\. )?", "", plain).rstrip(":? ") + ":"
        elif plain.startswith(("|", ">")):
            yield ""
        else:
            yield from split_sentences(plain)


def _statements(text: str) -> Iterator[str]:
    """Each sentence with the words that introduce it. One that tells nothing is empty."""
    work, opening = language_of(text).work, ""
    for sentence in _sentences(_prose(text)):
        is_idle = work.announces(sentence) or work.is_courtesy(sentence)
        is_idle = is_idle or sentence.endswith(("?", "？")) or len(sentence) > MAX_SENTENCE_CHARS
        introduction, opening = opening, ""
        if is_idle or not sentence:
            yield ""
        elif sentence.endswith(":"):
            opening = "" if not _is_full(sentence) and _is_routine(sentence) else sentence
            yield ""
        else:
            whole = f"{introduction} {sentence}".lstrip()
            yield whole if len(whole) <= MAX_SENTENCE_CHARS else sentence


def _is_routine(sentence: str) -> bool:
    """A report on the tests, the build or the files changed names them in its first words."""
    work = language_of(sentence).work
    return work.is_chore(" ".join(sentence.split()[:3])) and not work.concludes(sentence)


def _is_full(sentence: str) -> bool:
    return len(sentence.split()) >= MIN_SENTENCE_WORDS
