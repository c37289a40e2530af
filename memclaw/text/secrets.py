"""Takes secrets and <private> spans out of text before it reaches the disk or a provider."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from memclaw.text.encoding import clean
from memclaw.text.named_secrets import named_secrets
from memclaw.text.private import without_private

REDACTED = "[redacted]"

_AFTER_PREFIX = r"(?=[\w-]{0,60}[\dA-Z])(?=[\w-]{0,60}[^\W_]{12})[\w=-]{20,}"
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?s:(?!-----BEGIN).){0,20000}?-----END [A-Z ]{0,50}-----"
    r"|(?:(?:\s|\\[rn])*+(?:(?:Proc-Type|DEK-Info): \S+|[\w+/=]{12,}))*+)"
)
_URL_SECRET = (
    r"(://(?:[^\s:/@]{0,100}:|(?=[A-Za-z0-9]{32,200}@)))(?![$<{*]|\[redacted|\d{1,5}[/?#])"
    r"(?:[^\s/]{1,200}|[\w+/=]{1,200})(?=@)"
)
# Secrets known by their place. The first group stays.
_PLACES = (
    (
        ("earer ", "Basic "),
        r"\b((?:[Bb]earer|Basic) +)(?![a-z/-]{15})(?=[\w.+/=~-]{0,200}[\d=])[\w.+/~-]{15,}[\w=]=*",
    ),
    (("sig=", "ignature="), r"([?&](?:sig|(?:X-\w{1,9}-)?[Ss]ignature)=)[\w%+/=-]{32,}"),
    (
        ("curl ",),
        r"(curl [^\n]{0,200}?(?<= )(?:-u|--user) ['\"]?[\w.@-]{1,60}:)(?![$<{\[])[^\s'\"]+",
    ),
    (("mysql",), r"(mysql(?:dump)? [^\n|;&]{0,200}?(?<= )-p['\"]?)(?![$<{\[])[^\s'\"]{6,}"),
    (
        ("sshpass ", "docker login ", "redis-cli "),
        r"((?:sshpass -p ?|docker login [^\n|;&]{0,200}?(?<= )-p "
        r"|redis-cli [^\n|;&]{0,200}?(?<= )-a )"
        r"['\"]?)(?![$<{\[])[^\s'\"]{4,}",
    ),
    (
        ("IDENTIFIED BY", "identified by", "PASSWORD '", "with password '"),
        r"((?:IDENTIFIED BY|identified by|PASSWORD|with password) ')(?![$<{%\[])[^\s']{4,200}(?=')",
    ),
    (("</password>",), r"(<password>)(?![$\[])[^\s<]{4,200}(?=</password>)"),
)


def redact(text: str) -> str:
    text = without_private(text)
    if "PRIVATE KEY" in text:
        text = re.sub(_PRIVATE_KEY, REDACTED, text)
    for hints, pattern in _token_patterns():
        if any(hint in text for hint in hints):
            text = re.sub(pattern or re.escape(hints[0]) + _AFTER_PREFIX, _unless_in_a_word, text)
    if "://" in text and "@" in text:
        text = re.sub(_URL_SECRET, rf"\1{REDACTED}", text)
    for hints, pattern in _PLACES:
        if any(hint in text for hint in hints):
            text = re.sub(pattern, rf"\1{REDACTED}", text)
    kept, kept_from = [], 0
    for start, end in named_secrets(text):
        kept.append(text[kept_from:start])
        kept_from = end
    return REDACTED.join((*kept, text[kept_from:]))


def storable(text: str) -> str:
    """Text from outside, as it may be written to a file or a database."""
    return redact(clean(text))


@cache
def _token_patterns() -> list[tuple[list[str], str]]:
    """Each runs only when one of its hints is in the text, so most text compiles none."""
    lines = Path(__file__).with_name("secret_prefixes.txt").read_text("ascii").splitlines()
    rows = (line.partition("  ") for line in lines if line[:1] not in ("", "#"))
    return [(hints.split(","), pattern) for hints, _, pattern in rows]


def _unless_in_a_word(token: re.Match[str]) -> str:
    """A diff's minus or an escaped line end may come before a token. In the pattern, this test
    would run at every character."""
    before = token.string[max(0, token.start() - 2) : token.start()]
    last = before.removesuffix("-")[-1:]
    is_inside = last.isascii() and last.isalnum() and before not in ("\\n", "\\t")
    return token[0] if is_inside else REDACTED
