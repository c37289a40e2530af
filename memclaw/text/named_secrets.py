"""Finds the secrets that only a name beside them tells, as in "the password is …"."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from memclaw.core.patterns import fixed
from memclaw.core.records import NamedTuple
from memclaw.text.escapes import matches, search

# A key must look random, but people make up their passwords.
_ENGLISH_PASSWORDS = ("password", "passwd", "passphrase", "passcode")
_PASSWORDS = (
    *_ENGLISH_PASSWORDS, "pwd", "passwort", "kennwort", "wachtwoord", "contraseña", "contrasena",
    "mot de passe", "senha", "hasło", "heslo", "lösenord", "passord", "adgangskode", "salasana",
    "jelszó", "şifre", "kata sandi", "mật khẩu", "пароль", "密码", "密碼", "パスワード", "비밀번호",
    "पासवर्ड", "كلمة المرور",
)  # fmt: skip
# These have other meanings too.
_SHORT_PASSWORDS = ("pass", "pw", "pin")
_KEYS = (
    "secrets", "secret", "token", "key", "credentials", "credential", "authorization", "auth",
    "sessionid", "schlüssel", "sleutel", "clave", "clé", "chave", "chiave", "jeton", "ключ",
    "токен", "секрет", "密钥", "秘钥", "金鑰", "令牌", "キー", "トークン", "토큰", "api 키",
)  # fmt: skip
# After these, "key" is a secret's name and not a database's or a keyboard's.
_SECRET_KINDS = ("api", "secret", "access", "private", "account", "license", "master", "signing")

_NAME_END = (
    r"(?i)(?:[_-](?:id|base|value|data|prod|live|dev|staging|test|\d)"
    r"|(?:(?<=_key)|(?<=_token)|(?<=_secret))_(?!sha|hash|commit|addr|name|arn)[a-z\d]{1,16}"
    r"| (?:de l'|d'|de |da )?API| code)?(?:(?!'s )[\\\"'`*]){0,3}"
)
_WHOSE = (
    r"(?: \([\w .-]{1,30}\)"
    r"| (?:for|to|on|of|at|für|von|voor|de|del|du|do|da|pour|para|от|для)(?: [\w.@'-]{1,30}){1,6}?)"
)
_SIGN = r"[ \t]{0,40}+(?::=|=>|[:=：])[ \t*]{0,40}"
_IS = (
    r"(?:(?: is| was| has been)?(?: now)? (?:set|reset|changed) to"
    r"|(?:['’]s| is| was| (?:will|should) be)(?: (?:now|still|just|actually|currently))?"
    r"| ist| lautet| es| est| é| è| är| er| jest| ?(?:->|[—–→])| -):? "
    r"| ?[是为為は는은][:： ]?"
)
_ON_ITS_OWN_LINE = (
    rf"(?:{_WHOSE}?(?: is)?{_SIGN}(?:[|>]-?)?|{_WHOSE}? is ?)\n"
    r"(?:[ \t]{0,8}(?:```\w{0,9})?\n){0,3}[ \t>]{0,8}(?:- )?(?=\S{1,200}[ \t]{0,8}$)(?![^\n]*:$)"
)
# The ways from a name to its value, the plainest first.
_LINKS = (
    ("assigned", _SIGN),
    ("told", rf"{_WHOSE}?(?:{_IS})"),
    ("listed", rf"{_WHOSE} ?[:=] |{_ON_ITS_OWN_LINE}| {{1,40}}\| (?=\S{{1,40}} +\|$)"),
    ("beside", r" to | (?:от|для) \w{1,30} | |(?<![!-~À-ӿ])"),
)
_VALUE = (
    r"\\?(?:(?:\*\*|[\"'`“„«‘])(?P<quoted>[^\n\"'`“”»’]{4,300}?)(?:\*\*|\\?[\"'`“”»’])"
    r"|(?P<bare>(?:(?![\"'`,;])[!-~À-ӿ]){4,}+))"
)
_BARE = r"\n[ \t>*`\"'-]{0,8}+([A-Za-z\d][\w.+/=-]{18,298}[\w=])(?![^\s`\"'*.,])"
_CALLED_A_KEY = (
    rf"(?i)\b(?:(?:{'|'.join(_SECRET_KINDS)}|the|my|our|your|this|new) key|token|secret|password)\b"
)
_REFERENCE = (
    r"[<{\[(~. ]|http|%(?:\w+%|[(s{])|\$(?![a-z]\w*[!@#%^&*])|[\w.]+[(\[]"
    # One AWS secret in 64 begins like a path.
    r"|/(?![A-Za-z0-9+/]{39}$)"
)
_NO_PASSWORD = (
    r"(?i)(?:self|this|process|os|env|config|settings|req|request|user|args)\.|[a-z]:\\|-"
    r"|argon2|bcrypt|scrypt|pbkdf2|base64|(?:sha|aes)-?\d{3}|oauth2|utf-?8|md5|1password"
    r"|\d{4}-\d\d-\d\d|\d+(?:-\d+|\+|-[a-z]+)$|[\w.+-]+@[a-z-]+\.[a-z.]+$|[a-z.]+/[a-z\d/._-]+$"
    r"|[a-z\d.-]+\.(?:com|org|net|io|internal|local)$"
)
# What stands for a password in code and forms, and what is said about one, in English.
_PLACEHOLDER = (
    r"(?i).*pass.*|(?:your|some|x{3}).*|required|optional|hidden|masked|redacted"
    r"|.*(?:str|string|text|field|value|name|holder|default|example|correct|valid)"
)
_DESCRIPTION = (
    r"(?i).*(?:pw|secret|hash).*|(?:any|non|un|in).*"
    r"|.*(?:ed|ing|ly|[ai]ble|ive|ous|less|ful|al|ory|ary|ic|[ae]nt|ion|ity|where|secure|safe|case)"
    r"|wrong|right|empty|blank|short|long|longer|shorter|strong|stronger|weaker|simple|complex"
    r"|random|stale|fresh|ready|there|below|above|stolen|broken|forgotten|chosen|given"
    r"|known|shown|taken|written|enough|better|worse|other|private|plain|clear|false|today"
    r"|yesterday|tomorrow|before|after|again|later|first|problem|issue|cause|culprit|yours|theirs"
    r"|bytes|number|boolean|object|varchar|unicode|obsolete|garbage|rubbish|common|tricky|overkill"
    r"|reset|rewritten|redone"
)


class _Named(NamedTuple):
    """A value beside a secret's name. `before` precedes the name, `after` follows the value."""

    before: str
    name: str
    kind: str
    link: str
    value: str
    is_quoted: bool
    start: int
    after: str


def named_secrets(text: str) -> Iterator[tuple[int, int]]:
    """Where each begins and ends. They may overlap."""
    lowered = text.lower()
    if any(map(lowered.__contains__, ("key", "token", "secret", "password"))):
        yield from _bare_secrets(text)
    if not (names := _names_in(lowered)):
        return
    pattern, last_end, at = re.compile("|".join(names), re.IGNORECASE), 0, 0
    while name := search(pattern, text, at):
        at = name.end()
        for named in _values_of(name):
            end = named.start + len(named.value)
            if named.start >= last_end and _is_secret(named):
                yield named.start, end
                last_end, at = end, max(at, end)
                break
            # A value may end in another name. Looking no further back keeps this linear.
            at = max(at, end - 60)


def _bare_secrets(text: str) -> Iterator[tuple[int, int]]:
    """A random string that begins a line, where the words just before or after call it a key."""
    for bare in matches(_BARE, f"\n{text}"):
        value, (start, end) = bare[1], (bare.start(1) - 1, bare.end(1) - 1)
        longest = max(fixed(r"[\W_]").split(value), key=len)
        is_mixed = longest not in (longest.lower(), longest.upper()) and not longest.isalpha()
        if len(longest) >= 16 and is_mixed and _looks_random(longest):
            around = f"{text[max(0, start - 80) : start]} {text[end : end + 60]}"
            if fixed(_CALLED_A_KEY).search(around):
                yield start, end


def _names_in(lowered: str) -> list[str]:
    """Spares prose about keys, authors and passing tests the cost of compiling any pattern."""
    families = _names_by_stem(lowered.isascii())
    return [
        name
        for stem in filter(lowered.__contains__, families)
        for name in families[stem]
        if name in lowered
        if name in _PASSWORDS
        or any(_may_hold_a_value(rest[:120], name) for rest in lowered.split(name)[1:])
    ]


@cache
def _names_by_stem(is_ascii: bool) -> dict[str, list[str]]:
    """One search for "pass" rules out "password" too. A name precedes those that begin it."""
    names = [n for n in (*_PASSWORDS, *_KEYS, *_SHORT_PASSWORDS) if n.isascii() or not is_ascii]
    families: dict[str, list[str]] = {}
    for name in names:
        families.setdefault(min(filter(name.startswith, names), key=len), []).append(name)
    return families


def _may_hold_a_value(rest: str, name: str) -> bool:
    if name in _SHORT_PASSWORDS:
        return not rest[:1].isalpha() and any(c.isdigit() or c == "=" for c in rest[:40])
    is_long = (len(word) >= (20 if word.isalpha() else 12) for word in rest.split())
    return ":" in rest[:30] or "=" in rest[:30] or any(is_long)


def _values_of(name: re.Match[str]) -> Iterator[_Named]:
    """Whatever the name could be naming."""
    text = name.string
    before = text[max(0, name.start() - 80) : name.start()]
    name_end = fixed(_NAME_END).match(text, name.end())
    assert name_end is not None
    for kind, way in _LINKS:
        link = fixed(f"(?m){way}").match(text, name_end.end())
        if link and (found := fixed(_VALUE).match(text, link.end())):
            value = found["quoted"] or found["bare"].rstrip(".)]}>\\?*")
            start = found.start("quoted" if found["quoted"] else "bare")
            after = text[start + len(value) : start + len(value) + 8]
            yield _Named(before, name[0], kind, link[0], value, bool(found["quoted"]), start, after)
    # "Use … as the password."
    if before.endswith((" the ", " my ")) and fixed(r"$|[.,\n]| for ").match(
        text[name.end() : name.end() + 5]
    ):
        *earlier, verb, article = before.split(" ")[:-1]
        if (
            earlier
            and verb in ("as", "is")
            and (value := earlier[-1].strip("\"'`").split("\n")[-1])
        ):
            start = name.start() - len(before) + before.rindex(f"{earlier[-1]} {verb} {article}")
            yield _Named("", name[0], "beside", " ", value, False, text.index(value, start), "")


def _is_secret(named: _Named) -> bool:
    if len(named.value) < 4 or fixed(_REFERENCE).match(named.value):
        return False
    name = named.name.lower()
    if name in _SHORT_PASSWORDS:
        if named.before[-1:].isalpha():
            return False
        if name == "pin":
            return named.name == "PIN" and named.kind != "beside" and named.value.isdecimal()
        # "Second pass: utf16le" names no password.
        is_login = fixed(r"(?i)(?:^|\n|_|(?:user|login).{1,40}|\b(?:the|my) )\Z").search(
            named.before
        )
        return (name == "pw" or is_login is not None) and _is_password(named)
    is_variable = named.name == "SECRET" and named.link == "="
    return ((name in _PASSWORDS or is_variable) and _is_password(named)) or _is_key(named)


def _is_password(named: _Named) -> bool:
    value = named.value
    if fixed(_NO_PASSWORD).match(value):
        return False
    if fixed(r"[^\W\d]++(?:[ ./'’-][^\W\d]++)*+[.:!]?").fullmatch(value):
        return _is_password_of_words(named)
    if " " in value and (named.kind == "beside" or fixed(r"(?i)pass|[{%]").search(value)):
        return False
    has_digit, has_letter = any(map(str.isdigit, value)), any(map(str.isalpha, value))
    if not has_letter:
        return value.isdecimal() and named.kind != "beside"
    if named.link == " to " and not fixed(r"(?i)set|chang|updat").search(named.before[-40:]):
        return False
    if named.kind == "assigned":
        return has_digit or len(value) >= 6
    return len(value) >= 6 and (named.kind == "told" or (has_digit and value[0].isalnum()))


def _is_password_of_words(named: _Named) -> bool:
    """Tells "the password is swordfish" from "the password is wrong" and from code."""
    value = named.value.rstrip("!")
    if named.name.isupper() and named.link == "=":
        # In a .env file even a word is the password itself.
        return value.isalpha() and not value.isupper() and len(value) >= 6
    if named.name.lower() not in _ENGLISH_PASSWORDS or named.kind not in ("assigned", "told"):
        return False
    words = fixed("[ -]").split(value)
    is_phrase = len(words) >= 3 and min(map(len, words)) >= 3 and value.islower()
    if len(value) < 6 or value.isupper() or not all(map(str.isalpha, words)):
        return False
    if fixed(_PLACEHOLDER).fullmatch(value) or not (is_phrase or len(words) == 1):
        return False
    if fixed(_DESCRIPTION).fullmatch(words[-1]):
        return named.is_quoted and not is_phrase
    if named.is_quoted:
        return True
    if named.kind == "assigned":
        return named.link.strip() == ":" and fixed(r"$|\n|\.(?!\S)").match(named.after) is not None
    is_verb = any(map(str.isalpha, named.link))
    return is_verb and fixed(r"$|\n|[.,;](?!\S)| and | btw").match(named.after) is not None


def _is_key(named: _Named) -> bool:
    value, before = named.value, named.before
    if len(value) < (12 if named.kind == "assigned" else 20) or " " in value or "|" in named.link:
        return False
    is_vague = named.name in ("key", "Key", "auth")
    if is_vague and not before.lower().rstrip(" _-").endswith(_SECRET_KINDS):
        is_other_word = named.name.islower() and before.endswith(("mon", "hot", "tur", "by", "com"))
        is_hash_or_id = fixed(r"[0-9a-f]{40}|[0-9a-f]{8}-[0-9a-f-]{27}").fullmatch(value)
        is_path = max(map(len, fixed(r"[/_.]").split(value))) <= 8
        if is_other_word or is_path or (is_hash_or_id and named.kind != "assigned"):
            return False
    return _looks_random(value)


def _looks_random(value: str) -> bool:
    """Random text keeps changing between digits, capitals and small letters; names seldom do."""
    kinds = ["d" if c.isdigit() else "u" if c.isupper() else "l" for c in value if c.isalnum()]
    changes = sum(a != b and (a, b) != ("u", "l") for a, b in pairwise(kinds))
    could_be_a_name = "d" not in kinds and kinds.count("u") < len(kinds) / 3
    return changes >= max(4, len(kinds) / (4 if could_be_a_name else 6))
