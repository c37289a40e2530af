"""Sums an episode's lines up again, after some of them were removed or restored."""

from __future__ import annotations

from datetime import UTC

from memclaw.consolidate.episodes import episode_file, extract
from memclaw.consolidate.logs import refreshed, spoken_turns
from memclaw.consolidate.segments import without_echoes
from memclaw.consolidate.work import WorkTopic, split_work, summarise_work
from memclaw.core.model import SUMMARY, Header
from memclaw.store.frontmatter import read_frontmatter
from memclaw.store.notes import parse_note
from memclaw.store.tasks import work_in


def summed_up_again(episode: Header, text: str, log_text: str) -> str | None:
    """The episode's new text, or None if its lines no longer say anything. No model is asked."""
    assert episode.source
    log = parse_note(f"logs/{episode.source.log_name}", log_text, modified=0)
    turns = [turn for turn in spoken_turns(log) if episode.source.covers(turn.line)]
    if work_in(log_text):
        reports = [report for topic in split_work(turns) for report in topic.reports]
        title = log.header.summary if read_frontmatter(log_text, "").fields.get("title") else ""
        summary = summarise_work([WorkTopic(turns, reports)], title)[0] if reports else None
    else:
        summary = extract(without_echoes([turn for turn in turns if turn.role != SUMMARY]))
    if not summary:
        return None
    _, markdown = episode_file(log.header, turns, episode.moment.in_zone(UTC), summary)
    return refreshed(text, id=episode.id, markdown=markdown)
