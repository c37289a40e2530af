"""Takes secrets and <private> spans out of text before it reaches the disk or a provider."""

from __future__ import annotations

import re
from itertools import pairwise

REDACTED = "[redacted]"

# Each pattern runs only when one of its hints is in the text, so most text compiles none.
_TOKENS = (
    (("sk-", "sk_", "rk_"), r"(?:sk-(?=[\w-]{0,60}[\dA-Z])[\w-]{20,}|[sr]k_(?:live|test)_\w{16,})"),
    (
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        r"(?:gh[pousr]_\w{20,}|github_pat_\w{20,})",
    ),
    (("glpat-", "gldt-", "glrt-"), r"gl(?:pat|dt|rt)-[\w.-]{19,}\w"),
    (("xox", "xapp-"), r"(?:xox[a-z]|xapp)-[\w-]{10,}"),
    (("AKIA", "ASIA"), r"A[KS]IA[0-9A-Z]{16}\b"),
    (("AIza", "ya29.", "GOCSPX-"), r"(?:AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,})"),
    (
        ("hf_", "npm_", "gsk_", "r8_", "whsec_", "shpat_"),
        r"(?:hf|npm|gsk|r8|whsec|shpat)_[A-Za-z0-9]{24,}",
    ),
    (("dop_v1_", "lin_api_", "pplx-", "xai-"), r"(?:dop_v1_|lin_api_|pplx-|xai-)[A-Za-z0-9]{30,}"),
    (("pypi-",), r"pypi-[\w-]{50,}"),
    (("SG.",), r"SG\.[\w-]{16,}\.[\w-]{16,}"),
    (("eyJ",), r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"),
    ((":AA",), r"\d{8,12}:AA[\w-]{30,}"),
    (("hooks.slack.com",), r"hooks\.slack\.com/services/[\w/]{20,}"),
)
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?s:.{0,20000}?-----END [A-Z ]{0,50}-----|[\w+/=\s\\]*)"
)
_URL_PASSWORD = r"(://[^\s:/@]{0,100}:)(?![$<{*]|\[redacted)[^\s/]{1,200}(?=@)"
_AUTHORIZATION = r"\b((?:[Bb]earer|Basic) +)(?=[\w.+/=~-]{0,200}[\d=])[\w.+/~-]{15,}[\w=]=*"
_KEY_HINTS = ("pass", "pwd", "secret", "token", "key", "credential", "auth")
_NAMED_VALUE = (
    r"(?i)(pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?|auth)"
    r"((?:[_-](?:id|base|value|prod|live|dev|\d))?[\\\"'`*]{0,3}"
    r"(?:[ \t]{0,8}(?::=|=>|[:=])[ \t*]{0,8}"
    r"|(?: for [\w .-]{1,40}?)? (?:is|was|to)(?: now)?:? | )\\?)"
    r"(?:([\"'`])([^\n\"'`]{4,300})\3|([^\s\"'`,;]{4,}))"
)


def redact(text: str) -> str:
    text = without_private(text)
    if "PRIVATE KEY" in text:
        text = re.sub(_PRIVATE_KEY, REDACTED, text)
    for hints, pattern in _TOKENS:
        if any(hint in text for hint in hints):
            text = re.sub(rf"(?<![A-Za-z0-9-]){pattern}", REDACTED, text)
    if "://" in text and "@" in text:
        text = re.sub(_URL_PASSWORD, rf"\1{REDACTED}", text)
    if "earer " in text or "Basic " in text:
        text = re.sub(_AUTHORIZATION, rf"\1{REDACTED}", text)
    lowered = text.lower()
    return _without_named_values(text) if any(hint in lowered for hint in _KEY_HINTS) else text


def without_private(text: str) -> str:
    """Spans may nest, and one that is never closed hides the rest of the text."""
    if "<" not in text or "private" not in text.lower():
        return text
    kept, depth = [], 0
    for number, piece in enumerate(re.split(r"(?i)(</?private(?:\s[^<>]{0,100})?>)", text)):
        if number % 2:
            depth = max(0, depth - 1) if piece[1] == "/" else depth + 1
        elif not depth:
            kept.append(piece)
    return "".join(kept)


def _without_named_values(text: str) -> str:
    pattern, pieces, at, start = re.compile(_NAMED_VALUE), [], 0, 0
    while found := pattern.search(text, start):
        group = 4 if found[4] else 5
        value = found[group] if found[4] else found[5].rstrip(".)]}>\\?")
        is_assigned = any(sign in found[2] for sign in ":=")
        is_password = found[1].lower() in ("password", "passwd", "passphrase", "pwd")
        if _looks_secret(value, is_password=is_password, is_assigned=is_assigned):
            pieces += [text[at : found.start(group)], REDACTED]
            at = start = found.start(group) + len(value)
        else:
            # The value may itself be a key's name, as in "secret token: …".
            start = max(found.end(1), found.end() - 60)
    return "".join(pieces) + text[at:]


def _looks_secret(value: str, *, is_password: bool, is_assigned: bool) -> bool:
    """Words, paths, variables and calls are what code and prose put after these names."""
    if value.startswith((*"$<{%/~.", REDACTED[:-1], "http")) or re.match(r"[\w.]+[(\[]", value):
        return False
    has_digit, has_letter = any(map(str.isdigit, value)), any(map(str.isalpha, value))
    if is_password and len(value) >= 6:
        is_word = re.fullmatch(r"[^\W\d]+(?:[ ._/-][^\W\d]+)*[:!]?", value)
        if not is_word and (has_letter or is_assigned):
            return True
    if len(value) < (12 if is_assigned else 20) or " " in value:
        return False
    # Random text keeps changing between digits, capitals and small letters; names seldom do.
    kinds = ["d" if c.isdigit() else "u" if c.isupper() else "l" for c in value if c.isalnum()]
    changes = sum(a != b and (a, b) != ("u", "l") for a, b in pairwise(kinds))
    return changes >= len(kinds) / (6 if has_digit else 4) and changes >= 4
