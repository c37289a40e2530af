"""Takes secrets and <private> spans out of text before it reaches the disk or a provider."""

from __future__ import annotations

import re
from itertools import pairwise

REDACTED = "[redacted]"

# Each pattern runs only when one of its hints is in the text, so most text compiles none.
_TOKENS = (
    (("sk-",), r"sk-(?=[\w-]{0,60}[\dA-Z])(?=[\w-]{0,60}[^\W_]{12})[\w-]{20,}"),
    (("sk_", "rk_"), r"[sr]k_(?:live|test)_\w{16,}"),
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
    # Stopping where the next one could begin keeps this linear.
    (
        ("eyJ",),
        r"eyJ(?:(?<![A-Za-z0-9]eyJ)|(?<=\\[nt]eyJ))"
        r"(?:(?![_-]eyJ)[\w-]){8,}+\.[\w-]{8,}+\.[\w-]{8,}",
    ),
    ((":AA",), r"(?:bot)?\d{8,12}:AA[\w-]{30,}"),
    (("hooks.slack.com",), r"hooks\.slack\.com/services/[\w/]{20,}"),
    (("/api/webhooks/",), r"discord(?:app)?\.com/api/webhooks/\d+/[\w-]{30,}"),
    (("dapi",), r"dapi[0-9a-f]{32}"),
)
_PREFIXES = (
    "AGE-SECRET-KEY-", "ATATT", "PMAK-", "dckr_pat_", "dp.pt.", "dp.st.", "figd_", "glsa_", "hvs.",
    "lsv2_", "ntn_", "nvapi-", "pcsk_", "rubygems_", "sb_secret_", "sbp_", "shpca_", "shpss_",
    "sntrys_", "sntryu_", "sq0atp-", "sq0csp-", "tskey-", "tvly-",
)  # fmt: skip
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
    (("</password>",), r"(<password>)(?![$\[])[^\s<]{4,200}(?=</password>)"),
)
_KEY_HINTS = ("pass", "pwd", "secret", "token", "key", "credential", "auth", "sessionid")
_NAMED_VALUE = (
    r"(?i)(pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?|auth|sessionid)"
    r"((?:[_-](?:id|base|value|data|prod|live|dev|\d)|(?<=api_key)_[a-z\d]{1,16})?"
    r"[\\\"'`*]{0,3}"
    r"(?:[ \t]{0,8}(?::=|=>|[:=])[ \t*]{0,8}(?:\n(?=[\w+/-]{24,200}=*(?!\S)))?"
    r"|(?: for [\w .-]{1,40}?)? (?:is|was|to)(?: now)?:? | )\\?)"
    r"(?:([\"'`])([^\n\"'`]{4,300})\3|([^\s\"'`,;]{4,}))"
)
# After these, "key" is a secret's name and not a database's or a keyboard's.
_SECRET_KINDS = ("api", "secret", "access", "private", "account", "license", "master", "signing")
_NO_PASSWORD = (
    r"(?i)(?:self|this|process|os|env|config|settings)\.|[a-z]:\\"
    r"|argon2|bcrypt|pbkdf2|base64|sha-?\d{3}|oauth2"
)


def redact(text: str) -> str:
    text = without_private(text)
    if "PRIVATE KEY" in text:
        text = re.sub(_PRIVATE_KEY, REDACTED, text)
    for hints, pattern in _TOKENS:
        if any(hint in text for hint in hints):
            text = re.sub(pattern, _unless_in_a_word, text)
    if prefixes := [re.escape(prefix) for prefix in _PREFIXES if prefix in text]:
        text = re.sub(f"(?:{'|'.join(prefixes)}){_AFTER_PREFIX}", _unless_in_a_word, text)
    if "://" in text and "@" in text:
        text = re.sub(_URL_SECRET, rf"\1{REDACTED}", text)
    for hints, pattern in _PLACES:
        if any(hint in text for hint in hints):
            text = re.sub(pattern, rf"\1{REDACTED}", text)
    return _without_named_values(text) if _may_name_a_secret(text.lower()) else text


def without_private(text: str) -> str:
    """Spans may nest, and one that is never closed hides the rest of the text."""
    if "<" not in text or "private" not in text.lower():
        return text
    kept, depth = [], 0
    # In backticks, with nothing to close it, the tag is only being talked about.
    mention = "" if "</private" in text.lower() else "(?!(?<=`)<private>`)"
    tag = rf"(?i){mention}(</?private(?:\s[^<>]{{0,100}})?>)"
    for number, piece in enumerate(re.split(tag, text)):
        if number % 2:
            depth = max(0, depth - 1) if piece[1] == "/" else depth + 1
        elif not depth:
            kept.append(piece)
    return "".join(kept)


def _unless_in_a_word(token: re.Match[str]) -> str:
    """A diff's minus or an escaped line end may come before a token. In the pattern, this test
    would run at every character."""
    before = token.string[max(0, token.start() - 2) : token.start()]
    last = before.removesuffix("-")[-1:]
    is_inside = last.isascii() and last.isalnum() and before not in ("\\n", "\\t")
    return token[0] if is_inside else REDACTED


def _may_name_a_secret(lowered: str) -> bool:
    """Spares prose about keys and authors the cost of compiling the pattern."""
    if any(name in lowered for name in ("passw", "passphrase", "pwd", "_pass")):
        return True
    for hint in _KEY_HINTS:
        for rest in lowered.split(hint)[1:]:
            words = rest[:120].split()
            if any(len(word) >= (20 if word.isalpha() else 12) for word in words):
                return True
            if any(sign in rest[:30] for sign in ":="):
                return True
    return False


def _without_named_values(text: str) -> str:
    pattern, pieces, at, start = re.compile(_NAMED_VALUE), [], 0, 0
    while found := pattern.search(text, start):
        group = 4 if found[4] else 5
        value = found[group] if found[4] else found[5].rstrip(".)]}>\\?")
        before = text[max(0, found.start() - 12) : found.start()]
        if _looks_secret(value, before, name=found[1], link=found[2]):
            pieces += [text[at : found.start(group)], REDACTED]
            at = start = found.start(group) + len(value)
        else:
            # The value may itself be a key's name, as in "secret token: …".
            start = max(found.end(1), found.end() - 60)
    return "".join(pieces) + text[at:]


def _looks_secret(value: str, before: str, *, name: str, link: str) -> bool:
    """Words, paths, variables and calls are what code and prose put after these names."""
    if len(value) < 6 or _is_reference(value, link):
        return False
    is_assigned = ":" in link or "=" in link
    has_digit, has_letter = any(map(str.isdigit, value)), any(map(str.isalpha, value))
    is_password = name.lower() in ("password", "passwd", "passphrase", "pwd") or (
        name == "PASS" and before.endswith("_")
    )
    if is_password and not re.match(_NO_PASSWORD, value):
        if re.fullmatch(r"[^\W\d]+(?:[ ._/'’-][^\W\d]+)*[:!]?", value):
            # In a .env file even a word is the password itself.
            if name.isupper() and link == "=" and value.isalpha() and not value.isupper():
                return True
        elif is_assigned or (has_letter and (link != " " or (has_digit and value[0].isalnum()))):
            return True
    is_vague = name in ("key", "Key", "auth", "pass") and not (
        before.lower().rstrip(" _-").endswith(_SECRET_KINDS)
    )
    if is_vague and (
        (name.islower() and before.endswith(("mon", "hot", "tur", "by", "com")))
        or (not is_assigned and re.fullmatch(r"[0-9a-f]{40}", value))
        or max(map(len, re.split(r"[/_.]", value))) <= 8
    ):
        return False
    if len(value) < (12 if is_assigned else 20) or " " in value:
        return False
    # Random text keeps changing between digits, capitals and small letters; names seldom do.
    kinds = ["d" if c.isdigit() else "u" if c.isupper() else "l" for c in value if c.isalnum()]
    changes = sum(a != b and (a, b) != ("u", "l") for a, b in pairwise(kinds))
    return changes >= len(kinds) / (6 if has_digit else 4) and changes >= 4


def _is_reference(value: str, link: str) -> bool:
    if value[0] == "$":
        return not re.fullmatch(r"\$[a-z]\w*[!@#%^&*]\S*", value)
    if value[0] == "/":  # one AWS secret in 64 begins like a path
        return not ("=" in link and re.fullmatch(r"[A-Za-z0-9+/]{40}", value))
    return value.startswith((*"<{%~.", REDACTED[:-1], "http")) or bool(
        re.match(r"[\w.]+[(\[]", value)
    )
