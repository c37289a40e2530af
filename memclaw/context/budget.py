"""Shares a budget of tokens and characters, so that one long section cannot push out the rest."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from memclaw.core.records import NamedTuple
from memclaw.text.tokens import count_tokens, cut_to_tokens

_MORE = "…"
# Cut shorter than this, a piece says nothing.
_LEAST_TOKENS = 12


class Piece(NamedTuple):
    """`short` stands in when `text` does not fit. `id` is the memory that `text` holds in full."""

    text: str
    short: str = ""
    id: str = ""


class Section(NamedTuple):
    heading: str
    items: Sequence[Piece]
    # Its own way to fit its items into so many tokens, where cutting them would not do.
    fit: Callable[[Budget, int], Sequence[Piece]] | None = None
    # The number of shares that it gets when room is short.
    shares: int = 1


class Budget(NamedTuple):
    tokens: int
    chars: int

    def cost(self, text: str) -> int:
        """In tokens, with a line end. Characters count instead where they run out sooner."""
        # Hosts written in JavaScript count UTF-16 units.
        units = len(text.encode("utf-16-le", "replace")) // 2 + 1
        return max(count_tokens(f"{text}\n"), -(-units * self.tokens // self.chars))


def share(sections: Sequence[Section], budget: Budget, spent: int) -> list[Piece]:
    """The lines to show, in order. What a small section leaves goes to the larger ones."""
    needs = {
        at: sum(map(budget.cost, (section.heading, *(item.text for item in section.items))))
        for at, section in enumerate(sections)
        if section.items
    }
    room, shown = budget.tokens - spent, {}
    shares = sum(sections[at].shares for at in needs)
    for at in sorted(needs, key=lambda at: needs[at] / sections[at].shares):
        heading, items, fit, own_shares = sections[at]
        portion, shares = room * own_shares // shares, shares - own_shares
        if needs[at] > portion:
            left = portion - budget.cost(heading)
            items = fit(budget, left) if fit else _shortened(items, budget, left)
        if items:
            shown[at] = [Piece(heading), *items]
            room -= sum(budget.cost(line.text) for line in shown[at])
    return [line for at in sorted(shown) for line in shown[at]]


def _shortened(items: Sequence[Piece], budget: Budget, room: int) -> list[Piece]:
    """As many items as fit in their short form; then, from the top, as many as fit in full."""
    kept: list[Piece] = []
    room -= budget.cost(_MORE)
    for item in items:
        line = Piece(item.short) if item.short else item
        if (cost := budget.cost(line.text)) > room:
            # Half of a rule may say the opposite, so only a first item is cut.
            cut = _MORE if kept else _cut(line.text, budget, room)
            return [*kept, Piece(cut)] if cut else []
        kept.append(line)
        room -= cost
    for at, item in enumerate(items):
        if (extra := budget.cost(item.text) - budget.cost(kept[at].text)) <= room:
            kept[at], room = item, room - extra
    return kept


def _cut(text: str, budget: Budget, room: int) -> str:
    allowed = room
    while allowed >= _LEAST_TOKENS:
        cut = cut_to_tokens(text, allowed)
        whole_lines = cut.rpartition("\n")[0]
        if len(whole_lines) > len(cut) * 0.8:
            cut = f"{whole_lines}\n{_MORE}"
        if (cost := budget.cost(cut)) <= room:
            return cut
        allowed = min(allowed - 1, allowed * room // cost)
    return ""
