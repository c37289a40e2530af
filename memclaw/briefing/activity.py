"""What happened lately: new memories, and the conversations that are not consolidated yet."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from memclaw.briefing.items import Citation, Item, counted, shortened
from memclaw.briefing.material import Material
from memclaw.core.model import ASSISTANT
from memclaw.store.logs import parse_turns

MAX_OPEN_LOGS = 300
MAX_TOPICS_EACH = 3


def recent_activity(material: Material) -> Iterator[Item]:
    period = material.period
    topics: Counter[str] = Counter()
    for entry in material.current:
        header = entry.header
        if period.is_recent(entry.when) and header.summary:
            conversation = header.source.log_name if header.source else header.id
            topics[conversation] += 1
            # One long conversation must not crowd out the others.
            order = (topics[conversation] > MAX_TOPICS_EACH, -entry.when.timestamp())
            text = f"{period.name_of(entry.when.date())}: {shortened(header.summary)}"
            yield Item(text, (material.summary_citation(entry),), order)
    yield from _open_logs(material)


def _open_logs(material: Material) -> Iterator[Item]:
    """A log is dated by its first turn, so only its turns tell whether it went on lately."""
    period, zone = material.period, material.library.zone
    summarised = {e.header.source.log_name for e in material.memories if e.header.source}
    waiting = [
        entry
        for entry in material.logs
        if not entry.header.id.startswith("logs/processed/") and entry.header.name not in summarised
    ]
    for entry in waiting[:MAX_OPEN_LOGS]:
        turns = parse_turns(material.text(entry))
        timed = [((turn.when or entry.when).astimezone(zone), turn) for turn in turns if turn.text]
        recent = [(when, turn) for when, turn in timed if period.is_recent(when)]
        if not recent:
            continue
        when, opening = next((pair for pair in recent if pair[1].role != ASSISTANT), recent[0])
        yield Item(
            f"{period.name_of(when.date())}: {counted(len(recent), 'turn')}, not yet consolidated, "
            f"from “{shortened(opening.text, 120)}”",
            (Citation(entry.header.id, opening.text_line),),
            (0, -when.timestamp()),
        )
