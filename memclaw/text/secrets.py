"""Takes secrets and <private> spans out of text before it reaches the disk or a provider."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from memclaw.text.encoding import clean
from memclaw.text.escapes import COLOUR_CODE, Unescaped, matches, search
from memclaw.text.named_secrets import named_secrets
from memclaw.text.private import private_spans

REDACTED = "[redacted]"
END_CHARS = 4_000

_MARGIN_CHARS = 3_000
_GAP = "[…]"
_WORD_SHAPE = bytes(ord(" " if chr(code).isspace() else "x") for code in range(256))
_SHORTEST_TOKEN = b"x" * 15

_AFTER_PREFIX = r"(?=[\w-]{0,60}[\dA-Z])(?=[\w-]{0,60}[^\W_]{12})[\w=-]{20,}"
_KEY_END = r"-{4,5} ?END [A-Z\d ]{0,30}PRIVATE KEY[A-Z ]{0,10}-{4,5}"
_PRIVATE_KEY = (
    r"-{4,5} ?BEGIN [A-Z\d ]{0,30}PRIVATE KEY[A-Z ]{0,10}-{4,5}"
    r"(?:(?s:(?!---- ?BEGIN).){0,20000}?-{4,5} ?END [A-Z\d ]{0,50}-{4,5}"
    r"|(?:(?:[\s>]|\\[rn])*+"
    r"(?:(?:Proc-Type|DEK-Info): \S+|(?:Version|Comment): .*|[\w+/=]{12,}|[\w+/]+=+"
    r"|(?<=[\w+/]{20}\n)[\w+/]+(?![^\n])))*+)"
)
# The lines above the end of a key whose beginning is missing, read backwards.
_KEY_TAIL = r"(?:[\s>\"']|[rn]\\)*+[\w+/=]*+(?:(?:[\s>\"']|\\r?\\?)++[\w+/=]{20,}+)*+"
_URL_SECRET = (
    r"(://(?:[^\s:/@]{0,100}:|(?=[A-Za-z0-9]{32,200}@)))(?![$<{*]|\[redacted|\d{1,5}[/?#])"
    r"(?:[^\s/]{1,200}|[\w+/=]{1,200})(?=@)"
)
# Secrets known by their place. The first group stays.
_PLACES = (
    (
        ("earer", "Basic "),
        r"\b([Bb]earer[ \t+]++|Basic +)(?![a-z/-]{15})"
        r"(?=[\w.+/=~-]{0,200}[\d=])[\w.+/~-]{15,}[\w=]=*",
    ),
    (("sig=", "ignature="), r"([?&](?:sig|(?:X-\w{1,9}-)?[Ss]ignature)=)[\w%+/=-]{32,}"),
    (("sshpass ",), r"(sshpass -p ?['\"]?)(?![$<{\[])[^\s'\"]{4,}"),
    (
        ("IDENTIFIED BY", "identified by", "PASSWORD '", "with password '"),
        r"((?:IDENTIFIED BY|identified by|PASSWORD|with password) ')(?![$<{%\[])[^\s']{4,200}(?=')",
    ),
    (("</password>",), r"(<password>)(?![$\[])[^\s<]{4,200}(?=</password>)"),
)
# A command, with as much of its line as may hold arguments, and an argument that is a password.
_COMMANDS = (
    (
        ("curl ",),
        r"curl(?=( [^\n]{0,200}))",
        r" (?:-u|--user) ['\"]?[\w.@-]{1,60}:(?![$<{\[])([^\s'\"]+)",
    ),
    (("mysql",), r"mysql(?:dump)?(?=( [^\n|;&]{0,200}))", r" -p['\"]?(?![$<{\[])([^\s'\"]{6,})"),
    (
        ("docker login ",),
        r"docker login(?=( [^\n|;&]{0,200}))",
        r" -p ['\"]?(?![$<{\[])([^\s'\"]{4,})",
    ),
    (("redis-cli ",), r"redis-cli(?=( [^\n|;&]{0,200}))", r" -a ['\"]?(?![$<{\[])([^\s'\"]{4,})"),
)
_HINTS = [hint for row in (*_PLACES, *_COMMANDS) for hint in row[0]]


def redact(text: str, *, keep_lines: bool = False) -> str:
    """Private spans are dropped and secrets replaced. `keep_lines` keeps their line ends."""
    text = _without_private(text, keep_lines)
    spans = list(_secrets(text))
    if (unescaped := Unescaped(text)).text != text:
        spans += (unescaped.original(*span) for span in _secrets(unescaped.text))
    return _replaced(text, spans, REDACTED, keep_lines) if spans else text


def redacted_ends(text: str) -> str:
    """The start and the end of a text, which cost little however long it is."""
    text, size = _without_private(text, keep_lines=False), END_CHARS + _MARGIN_CHARS
    if len(text) <= 2 * size:
        return redact(text)
    # A secret may be cut in two at the inner edge, and then not be recognised.
    start, end = redact(text[:size])[:-_MARGIN_CHARS], redact(text[-size:])[_MARGIN_CHARS:]
    return "\n".join((*start.rsplit(maxsplit=1)[:1], _GAP, *end.split(maxsplit=1)[1:]))


def _without_private(text: str, keep_lines: bool) -> str:
    if not (spans := private_spans(text)):
        return text
    joined = _replaced(text, spans, "", keep_lines)
    # What is left on both sides of a span must not join to another tag.
    return _replaced(text, spans, "…", keep_lines) if private_spans(joined) else joined


def _replaced(text: str, spans: list[tuple[int, int]], mark: str, keep_lines: bool) -> str:
    pieces, at = [], 0
    for start, end in sorted(spans):
        if start >= at:
            pieces += [text[at:start], mark]
        if keep_lines:
            pieces.append("\n" * text.count("\n", max(at, start), end))
        at = max(at, end)
    return "".join(pieces) + text[at:]


def _secrets(text: str) -> Iterator[tuple[int, int]]:
    """They may overlap."""
    known = dict(sorted(_known_secrets(text)))
    yield from known.items()
    # A name's value may run on past a token, whose own end is more exact.
    for span in named_secrets(text):
        if span[0] not in known:
            yield span


def _known_secrets(text: str) -> Iterator[tuple[int, int]]:
    """Those that their form or their place tells."""
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)
    long_words = _long_words(text)
    patterns = _token_patterns() if long_words else {}
    for hint in filter(long_words.__contains__, patterns):
        tokens = matches(patterns[hint] or re.escape(hint) + _AFTER_PREFIX, text)
        yield from (token.span() for token in tokens if not _is_in_a_word(token))
    if "@" in text and "://" in text:
        yield from ((found.end(1), found.end()) for found in matches(_URL_SECRET, text))
    if not (present := set(filter(text.__contains__, _HINTS))):
        return
    for pattern in (pattern for hints, pattern in _PLACES if present.intersection(hints)):
        yield from ((found.end(1), found.end()) for found in matches(pattern, text))
    for hints, command, argument in _COMMANDS:
        is_given = present.intersection(hints) and search(re.compile(argument), text)
        for call in matches(command, text) if is_given else ():
            for given in re.compile(argument).finditer(text, call.end(), call.end(1) + 1000):
                if given.start() >= call.end(1):
                    break
                yield given.span(1)


def _long_words(text: str) -> str:
    """Those that could hold a token. Looking for each prefix in all of a file takes longer."""
    shape, words, end = text.encode("ascii", "replace").translate(_WORD_SHAPE) + b" ", [], 0
    while (start := shape.find(_SHORTEST_TOKEN, end)) >= 0:
        words.append(text[start : (end := shape.find(b" ", start))])
    return " ".join(words)


def _private_keys(text: str) -> Iterator[tuple[int, int]]:
    keys = {key.end(): key.start() for key in matches(_PRIVATE_KEY, text)}
    yield from ((start, end) for end, start in keys.items())
    at = 0
    for end in matches(_KEY_END, text):
        tail = None if end.end() in keys else re.match(_KEY_TAIL, text[at : end.start()][::-1])
        if tail and len(lines := tail[0].rstrip()) >= 20:
            yield end.start() - len(lines), end.end()
        at = end.end()


def storable(text: str) -> str:
    """Text from outside, as it may be written to a file or a database."""
    return redact(clean(text))


@cache
def _token_patterns() -> dict[str, str]:
    """Each runs only when one of its hints is in the text, so most text compiles none."""
    lines = Path(__file__).with_name("secret_prefixes.txt").read_text("ascii").splitlines()
    rows = (line.partition("  ") for line in lines if line[:1] not in ("", "#"))
    return {hint: pattern for hints, _, pattern in rows for hint in hints.split(",")}


def _is_in_a_word(token: re.Match[str]) -> bool:
    """A diff's minus, an escape or a colour code may come before a token. In the pattern, this
    test would run at every character."""
    before = token.string[max(0, token.start() - 50) : token.start()]
    last = before.removesuffix("-")[-1:]
    escape = rf"(?:{COLOUR_CODE}|\\[nrtbf]|\\u\w{{4}}|(?:\\x|%|=)[\dA-Fa-f]{{2}})\Z"
    return last.isascii() and last.isalnum() and not re.search(escape, before)
