"""Reads LoCoMo and BEAM into episodes and questions."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Episode:
    name: str
    when: datetime
    turns: list[tuple[str, str]]

    @property
    def id(self) -> str:
        return f"episodes/{self.name}.md"

    @property
    def text(self) -> str:
        return "\n\n".join(f"{speaker}: {text}" for speaker, text in self.turns)


@dataclass(frozen=True)
class Question:
    text: str
    kind: str
    evidence: frozenset[str]


@dataclass(frozen=True)
class Conversation:
    name: str
    episodes: list[Episode]
    questions: list[Question]

    @property
    def now(self) -> datetime:
        return max(episode.when for episode in self.episodes) + timedelta(days=1)

    def write(self, store: Path) -> None:
        (store / "episodes").mkdir(parents=True, exist_ok=True)
        for episode in self.episodes:
            markdown = f"---\ntimestamp: {episode.when.isoformat()}\n---\n{episode.text}\n"
            (store / episode.id).write_text(markdown, encoding="utf-8")


def load_sets(data: Path) -> dict[str, list[Conversation]]:
    """`data` holds locomo*.json and beam/N/{chat,probing_questions}.json."""
    sets = {
        "LoCoMo": [
            _locomo(sample) for path in sorted(data.glob("locomo*.json")) for sample in _read(path)
        ],
        "BEAM": [_beam(chat.parent) for chat in sorted(data.glob("beam/*/chat.json"))],
    }
    if not all(sets.values()):
        raise SystemExit(f"{data}: expected locomo*.json and beam/N/chat.json in this folder")
    return sets


def _read(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _locomo(sample: dict[str, Any]) -> Conversation:
    sessions = sample["conversation"]
    episodes, episode_of_turn = [], {}
    for key, turns in sessions.items():
        if not re.fullmatch(r"session_\d+", key):
            continue
        when = datetime.strptime(sessions[f"{key}_date_time"], "%I:%M %p on %d %B, %Y")
        spoken = [(turn["speaker"], turn["text"] + _caption(turn)) for turn in turns]
        episodes.append(Episode(key, when.replace(tzinfo=UTC), spoken))
        episode_of_turn.update({turn["dia_id"]: episodes[-1].id for turn in turns})
    questions = []
    for item in sample["qa"]:
        cited = re.findall(r"D\d+:\d+", " ".join(item.get("evidence", [])))
        evidence = frozenset(episode_of_turn[turn] for turn in cited if turn in episode_of_turn)
        if evidence:
            questions.append(Question(item["question"], f"category {item['category']}", evidence))
    return Conversation(sample["sample_id"], episodes, questions)


def _caption(turn: dict[str, Any]) -> str:
    return f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""


def _beam(folder: Path) -> Conversation:
    episodes: list[Episode] = []
    episode_of_message = {}
    for batch in _read(folder / "chat.json"):
        messages = [message for turn in batch["turns"] for message in turn]
        when = datetime.strptime(messages[0]["time_anchor"], "%B-%d-%Y").replace(tzinfo=UTC)
        for message in messages:
            if message["role"] == "user":
                episodes.append(Episode(f"turn_{message['id']:04}", when, []))
            text = re.sub(r"\s*->->.*", "", message["content"])
            episodes[-1].turns.append((message["role"], text))
            episode_of_message[message["id"]] = episodes[-1].id
    questions = []
    for kind, items in _read(folder / "probing_questions.json").items():
        for item in items:
            cited = _flatten(item.get("source_chat_ids", []))
            evidence = frozenset(episode_of_message[n] for n in cited if n in episode_of_message)
            if evidence:
                questions.append(Question(item["question"], kind, evidence))
    return Conversation(f"beam-{folder.name}", episodes, questions)


def _flatten(ids: Any) -> Iterator[int]:
    if isinstance(ids, dict | list):
        for item in ids.values() if isinstance(ids, dict) else ids:
            yield from _flatten(item)
    else:
        yield ids
