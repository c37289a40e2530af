"""Tells new turns from those that are logged already.

A turn with a host's id is known by it. One without is known by the turn before it, so a caller
may send the whole history or only the latest turns, and a second "yes" is still kept.
"""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count, pairwise

from memclaw.capture.ledger import Ledger
from memclaw.capture.turns import Turn

# A longer text that comes again on its own is a resend; a shorter one may be said twice.
SHORT_REPLY_CHARS = 24


def digest(*parts: object) -> str:
    data = "\0".join(map(str, parts)).encode("utf-8", "replace")
    return hashlib.blake2b(data, digest_size=7).hexdigest()


class Novelty:
    """The first key of every logged turn is that of its content."""

    def __init__(self, ledger: Ledger, conversation: str, last_content: str | None) -> None:
        self._ledger, self._conversation, self._last = ledger, conversation, last_content
        self._unsaved: set[str] = set()
        self.known = 0

    def new_turns(self, turns: Iterable[Turn]) -> Iterator[tuple[Turn, tuple[str, ...]]]:
        """Each new turn with the keys to store beside it."""
        previous: str | None = None
        pairs: Counter[tuple[str, str]] = Counter()
        for turn, following in pairwise(_closed(turns)):
            assert turn is not None
            content = self._content(turn)
            if turn.id:
                keys = self._keys_by_id(turn.id, content)
                if keys and self._claim(content):
                    # Its text is logged already, but not the tools that came before it.
                    self._ledger.add(keys)
                    turn = turn._replace(text="")
                    keys = keys if turn.tools else ()
            else:
                if previous:
                    pairs[previous, content] += 1
                    is_known = self._has(digest(previous, content, pairs[previous, content]))
                    is_known = is_known or (
                        content == self._last and content != previous and not self._unsaved
                    )
                else:
                    is_known = self._is_known_opening(turn, content, following)
                keys = () if is_known else self._keys_by_place(content, previous)
            previous = content
            if keys:
                self._unsaved.update(keys)
                self._last = content
                yield turn, keys
            else:
                self.known += 1

    def _keys_by_id(self, id: str, content: str) -> tuple[str, ...]:
        key = digest("id", id)
        return () if self._has(key) else (content, key)

    def _claim(self, content: str) -> bool:
        """A hook logs a prompt or reply before the transcript names it. The id claims that turn."""
        number = next(n for n in count(1) if not self._has(digest("claimed", content, n)))
        is_waiting = self._has(digest("unnamed", content, number))
        self._ledger.add([digest("claimed", content, number)] * is_waiting)
        return is_waiting

    def _keys_by_place(self, content: str, previous: str | None) -> tuple[str, ...]:
        before = previous or self._last
        keys = (content, self._first_unused("unnamed", content))
        return (*keys, self._first_unused(before, content)) if before else keys

    def _is_known_opening(self, turn: Turn, content: str, following: Turn | None) -> bool:
        if content == self._last:
            return True
        if following and self._has(digest(content, self._content(following), 1)):
            return True
        return len(turn.text) > SHORT_REPLY_CHARS and self._has(content)

    def _first_unused(self, *parts: str) -> str:
        return next(key for number in count(1) if not self._has(key := digest(*parts, number)))

    def _content(self, turn: Turn) -> str:
        return digest(self._conversation, turn.role.lower(), turn.text or turn.tools)

    def _has(self, key: str) -> bool:
        return key in self._unsaved or self._ledger.has(key)

    def saved(self, keys: Iterable[str]) -> None:
        self._unsaved.difference_update(keys)


def _closed(turns: Iterable[Turn]) -> Iterator[Turn | None]:
    yield from turns
    yield None
