"""Makes large stores of episodes of about 1.1 KB from BEAM's sentences."""

from __future__ import annotations

import json
import random
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.datasets import Conversation
from memclaw.language.english.wordlists import word_list

NOW = datetime(2026, 12, 1, tzinfo=UTC)
NEIGHBOURS = 40


def sentences_of(conversations: list[Conversation]) -> list[str]:
    texts = (text for c in conversations for episode in c.episodes for _, text in episode.turns)
    pieces = (piece.strip() for text in texts for piece in re.split(r"(?<=[.!?])\s+|\n", text))
    return [piece for piece in pieces if 40 <= len(piece) <= 240]


def write_corpus(store: Path, sentences: list[str], count: int) -> None:
    """The same files on every run."""
    chance = random.Random(count)
    (store / "episodes").mkdir(parents=True)
    for number in range(count):
        start = chance.randrange(len(sentences) - NEIGHBOURS)
        summary, *drawn = chance.sample(sentences[start : start + NEIGHBOURS], 10)
        words = set(re.findall(r"[a-z]{4,}", " ".join(drawn).lower())) - word_list("stop")
        when = NOW - timedelta(minutes=chance.randrange(2 * 365 * 24 * 60))
        body = "\n\n".join(" ".join(drawn[at : at + 2]) for at in range(0, 9, 2))
        (store / "episodes" / f"{number:06}.md").write_text(
            f"---\ntimestamp: {when:%Y-%m-%dT%H:%M:%SZ}\n"
            f"tags: [{', '.join(chance.sample(sorted(words), min(4, len(words))))}]\n"
            f"summary: {json.dumps(summary, ensure_ascii=False)}\n---\n{body}\n",
            encoding="utf-8",
        )
