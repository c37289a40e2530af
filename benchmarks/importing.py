"""Time and peak memory of `memclaw import`, for a history and for ten times as much."""

from __future__ import annotations

import argparse
import json
import random
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.processes import MEMCLAW, measure

TURNS = 20
_START = 1_767_000_000
_WORDS = [f"word{number}" for number in range(5000)]


def _messages(chat: int) -> Iterator[tuple[str, str, int, str]]:
    chance = random.Random(chat)
    for turn in range(TURNS):
        text = " ".join(chance.choices(_WORDS, k=60))
        yield f"{chat}-{turn}", ("user", "assistant")[turn % 2], _START + 600 * chat + turn, text


def _write_transcript(path: Path, chats: range) -> None:
    with path.open("w", encoding="utf-8") as file:
        for chat in chats:
            for id, role, time, text in _messages(chat):
                record = {"type": role, "uuid": id, "timestamp": time, "cwd": "/invented/bakery"}
                print(json.dumps(record | {"message": {"content": text}}), file=file)


def many_transcripts(folder: Path, chats: int) -> None:
    for chat in range(chats):
        _write_transcript(folder / f"{chat}.jsonl", range(chat, chat + 1))


def one_transcript(folder: Path, chats: int) -> None:
    _write_transcript(folder / "long.jsonl", range(chats))


def one_export(folder: Path, chats: int) -> None:
    with (folder / "conversations.json").open("w", encoding="utf-8") as file:
        for chat in range(chats):
            mapping: dict[str, object] = {}
            parent = None
            for id, role, time, text in _messages(chat):
                content = {"content_type": "text", "parts": [text]}
                message = {"author": {"role": role}, "create_time": time, "content": content}
                mapping[id], parent = {"parent": parent, "message": message}, id
            file.write("," if chat else "[")
            json.dump({"id": str(chat), "current_node": parent, "mapping": mapping}, file)
        file.write("]")


def notes(folder: Path, chats: int) -> None:
    for chat in range(chats):
        text = "\n\n".join(text for *_, text in _messages(chat))
        (folder / f"note-{chat}.md").write_text(text, encoding="utf-8")


CASES: tuple[tuple[str, Callable[[Path, int], None]], ...] = (
    ("claude-code", many_transcripts),
    ("claude-code", one_transcript),
    ("chatgpt", one_export),
    ("markdown", notes),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chats", type=int, default=200, help=f"at 1×, of {TURNS} turns each")
    chats = parser.parse_args().chats
    print("| Input | 1× | 10× | Time | Memory |\n|---|---|---|---|---|")
    for kind, write in CASES:
        costs = []
        for size in (chats, 10 * chats):
            with tempfile.TemporaryDirectory() as scratch:
                (history := Path(scratch, "history")).mkdir()
                write(history, size)
                store = Path(scratch, "store")
                costs.append(measure(MEMCLAW, "--store", store, "import", kind, history))
        small, large = costs
        cells = (
            f"{kind}, {write.__name__.replace('_', ' ')}",
            *(f"{cost.seconds:.2f} s, {cost.megabytes:.1f} MB" for cost in costs),
            f"{large.seconds / small.seconds:.1f}×",
            f"{large.megabytes / small.megabytes:.2f}×",
        )
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
