"""Lays a topic's digest out as an episode."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from memclaw.consolidate.extracts import Digest
from memclaw.core.model import SEARCH_PHRASES, Header, checksum, iso_utc
from memclaw.core.scopes import GLOBAL
from memclaw.store.frontmatter import compose
from memclaw.store.logs import LoggedTurn
from memclaw.store.memories import slug
from memclaw.store.notes import generated_mark

MAX_TOOLS = 8


def episode_file(
    log: Header, topic: Sequence[LoggedTurn], when: datetime, digest: Digest
) -> tuple[str, str]:
    """Id and markdown. Both follow from the log alone, so writing them again changes nothing."""
    source = f"logs/processed/{log.name}#L{topic[0].line}-L{topic[-1].last_line}"
    body, tags = _body(topic, digest), list(dict.fromkeys(digest.tags))
    fields = {
        "timestamp": iso_utc(when),
        "summary": digest.summary,
        "tags": tags,
        "participants": list(dict.fromkeys(turn.role for turn in topic)),
        "confidence": digest.confidence,
        "scope": None if log.scope == GLOBAL else log.scope,
        "decisions": list(digest.decisions),
        "source": source,
        "generated": generated_mark(digest.summary, tags, body),
    }
    id = f"episodes/{when:%Y-%m-%d}_{slug(digest.summary)}-{checksum(source):08x}.md"
    return id, compose(fields, body)


def _body(topic: Sequence[LoggedTurn], digest: Digest) -> str:
    """The assistant's words keep their label, so they weigh as little as in the log."""
    tools = Counter(tool for turn in topic for tool in turn.tools).most_common(MAX_TOOLS)
    blocks = [f"Decided: {decision}" for decision in digest.decisions]
    blocks += [SEARCH_PHRASES + "; ".join(digest.search_phrases)] * bool(digest.search_phrases)
    blocks += [f"{said.speaker}: {said.sentence}" for said in digest.points]
    if tools:
        blocks.append("Tools: " + ", ".join(f"{tool} ×{n}" if n > 1 else tool for tool, n in tools))
    return "\n\n".join(blocks)
