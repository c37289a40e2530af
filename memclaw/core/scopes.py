"""Who a memory is for, and which memories a query may see."""

from __future__ import annotations

from memclaw.core.errors import InvalidValueError
from memclaw.core.records import NamedTuple

GLOBAL = "global"
NAMED_KINDS = ("project", "agent", "client")
SCOPE_FORMS = "global, project:NAME, agent:NAME or client:NAME"
MAX_SCOPE_LENGTH = 200


def normal_scope(text: str) -> str:
    """Scopes ignore case and the spaces around the colon."""
    return ":".join(" ".join(part.split()) for part in text.casefold().split(":", 1))


def is_valid_scope(scope: str) -> bool:
    kind, _, name = scope.partition(":")
    is_named = kind in NAMED_KINDS and bool(name) and name.isprintable()
    return scope == GLOBAL or (is_named and len(scope) <= MAX_SCOPE_LENGTH)


def checked_scope(text: str) -> str:
    scope = normal_scope(text)
    if not is_valid_scope(scope):
        raise InvalidValueError(f"{text[:80]!r} is not a scope. Use {SCOPE_FORMS}.")
    return scope


class View(NamedTuple):
    """The scopes that a query sees; None stands for all of them."""

    scopes: frozenset[str] | None = None

    @classmethod
    def of(cls, **names: str | None) -> View:
        """Global memories plus those of the given project, agent and client."""
        named = (checked_scope(f"{kind}:{name}") for kind, name in names.items() if name)
        return cls(frozenset((GLOBAL, *named)))

    def sees(self, scope: str) -> bool:
        return self.scopes is None or scope in self.scopes
