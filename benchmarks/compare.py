"""Compares whole retrievals between another checkout and this one. Exits 1 if they differ."""

from __future__ import annotations

import argparse
import json
import math
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.datasets import load_sets

REPOSITORY = Path(__file__).resolve().parent.parent
NOW = datetime(2026, 12, 23, 9, tzinfo=UTC)
TOLERANCE = 1e-9

# Runs inside a checkout, so it may use nothing but the public API.
_RETRIEVE = """
import json, os, sys
from datetime import date, datetime
import memclaw
if not os.path.samefile(os.path.dirname(memclaw.__file__), "memclaw"):
    sys.exit(f"{os.getcwd()}: Python imports {memclaw.__file__} instead of this checkout")
parsers = {"now": datetime.fromisoformat, "since": date.fromisoformat, "until": date.fromisoformat}
stores, memories = sys.argv[1], {}
for store, query, options in json.load(sys.stdin):
    if store not in memories:
        memories[store] = memclaw.Memory(os.path.join(stores, store), project="harbour")
    options = {name: parsers.get(name, lambda v: v)(value) for name, value in options.items()}
    retrieval = memories[store].retrieve(query, **{"record": False} | options)
    print(json.dumps(retrieval.to_dict()).replace(json.dumps(stores)[1:-1], "STORES"))
"""

PEOPLE = ("Pellam", "Quorra", "Brindle", "Oswick", "Tamsel", "Yarrowby")
PLACES = ("Lisbon", "Berlin", "Oslo", "Kyoto")
TOPICS = """
    kiln glaze thermostat ferry harbour timetable invoice budget spending kubernetes cluster
    database postgres migration painter painting roadtrip orchard cider lantern telescope comet
    sourdough starter bicycle puncture violin rehearsal greenhouse tomato mother sofa deadline
    certificate rollback loadTenantKeys config/app.yaml 3.11.7 café 東京 make work good time
""".split()  # noqa: SIM905
TIMES = ("yesterday", "last week", "in October", "on 8 November 2026", "2 months ago", "2026-12-15")
ODD_QUERIES = (
    *("", "?", "ok thanks", "go on", "hello there", "where do I work?", "when is the meeting?"),
    *("k8s cluster", "road trip", "couch for mom", "thermostatt", "tenant keys", "python 3.11"),
    *("what did I discuss with Mahes last week", "how do I descale a submarine", 'a OR b* "c'),
    *(f"what happened {time}?" for time in TIMES),
)
OPTIONS: tuple[dict[str, Any], ...] = (
    *[{}] * 8,
    *({"limit": limit} for limit in (1, 2, 10, 30)),
    {"since": "2026-11-01"},
    {"since": "2026-10-01", "until": "2026-11-20"},
    {"weights": {"tags": 4, "proximity": 0}},
    {"all_scopes": True},
    {"record": True},
)


class Call(NamedTuple):
    store: str
    query: str
    options: dict[str, Any]


class Difference(NamedTuple):
    kind: str
    key: str
    old: Any
    new: Any


def write_random_store(store: Path, chance: random.Random) -> None:
    syllables = ("ba", "dor", "fen", "gli", "ku", "lom", "mir", "nax", "pol", "sut")
    rare = ["".join(chance.choices(syllables, k=3)) for _ in range(400)]

    def sentence() -> str:
        words = [*chance.sample(TOPICS, 3), *chance.sample(rare, chance.randint(1, 6)), "the", "of"]
        words += chance.sample(PEOPLE, chance.randrange(2))
        return " ".join(chance.sample(words, len(words))) + chance.choice("...?")

    def write(name: str, fields: dict[str, Any], body: str) -> None:
        header = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
        (store / name).parent.mkdir(parents=True, exist_ok=True)
        (store / name).write_text(f"---\n{header}---\n{body}\n", encoding="utf-8")

    bodies: list[str] = []
    for number in range(300):
        when = NOW - timedelta(hours=chance.randrange(24 * chance.choice((14, 120, 700))))
        optional = {
            "tags": chance.sample(TOPICS, 2),
            "summary": sentence(),
            "type": chance.choice(("user", "feedback", "project", "reference")),
            "confidence": chance.choice(("low", "medium")),
            "scope": chance.choice(("global", "project:harbour", "project:orchard")),
        }
        fields: dict[str, Any] = {"timestamp": when.isoformat()}
        fields |= {key: value for key, value in optional.items() if chance.random() < 0.4}
        body = "\n\n".join(sentence() for _ in range(chance.randint(1, 8)))
        if number % 10 == 3:
            body = chance.choice(bodies)
        elif number % 10 == 5:
            fields["supersedes"] = f"episodes/note-{chance.randrange(number)}.md"
        elif number % 10 == 7:
            speakers = chance.sample(PEOPLE, 2)
            body = "\n\n".join(f"{speakers[at % 2]}: {sentence()}" for at in range(8))
        elif number % 10 == 9:
            roles = ("user", "assistant") * chance.randint(1, 5)
            turns = [f"### {role} ({when:%Y-%m-%d %H:%M})\n\n{sentence()}" for role in roles]
            log = f"chat-{number}_raw.md"
            write(f"logs/processed/{log}", {"timestamp": when.isoformat()}, "\n\n".join(turns))
            if chance.random() < 0.3:
                continue
            fields |= {"source": log, "generated": chance.random() < 0.5}
        bodies.append(body)
        write(f"episodes/note-{number}.md", fields, body)
    for person in PEOPLE:
        before, after = chance.sample(PLACES, 2)
        facts = (
            f"- lives in: {before} (until 2026-03-10) <!-- since: 2026-01-05 -->\n"
            f"- lives in: {after} <!-- since: 2026-03-10; changed: yes -->\n"
            f"- likes: {chance.choice(TOPICS)}\n- email: {person.lower()}@example.com"
        )
        write(f"semantic/{person}.md", {"entity": person}, facts)
    write("semantic/user.md", {"entity": "user"}, "- works at: Quillmoor")
    write("episodes/broken.md", {"timestamp": "03/04/2026"}, sentence())


def queries_about(store: Path, people: Collection[str], chance: random.Random) -> Iterator[str]:
    """Runs of a file's words, as they are and with what makes a query hard."""
    texts = [path.read_text(encoding="utf-8") for path in sorted(store.rglob("*.md"))]
    bodies = [re.findall(r"\w[\w./]*\w", text.rpartition("---\n")[2]) for text in texts]
    bodies = [words for words in bodies if words]
    for _ in range(220):
        words, length = chance.choice(bodies), chance.choice((1, 2, 2, 3, 4, 6, 11, 45))
        start = chance.randrange(max(1, len(words) - length))
        run = words[start : start + length]
        text, longest = " ".join(run), max(run, key=len)
        yield chance.choice(
            (
                text,
                f'"{text}"',
                f"what about {text} {chance.choice(TIMES)}?",
                f"what did {chance.choice(list(people))} say about {text}",
                f"{text} {chance.choice(chance.choice(bodies))} zeppelin",
                text.replace(longest, longest[:-2] + longest[-1]),
                " ".join(chance.sample(words, min(length, len(words)))),
            )
        )
    for person in people:
        yield from (f"where does {person} live", f"where did {person} live in February")
        yield from (f"{person}'s email", f"pack snacks for {person}'s long trip")
    yield from ODD_QUERIES


def prepare(stores: Path, data: Path | None) -> list[Call]:
    """Writes the stores, the same on every run, and returns what to ask them."""
    chance = random.Random(1)
    disposable = shutil.ignore_patterns("index", ".locks")
    shutil.copytree(REPOSITORY / "fixtures/store-v1", stores / "sample", ignore=disposable)
    write_random_store(stores / "random", chance)
    calls = [
        Call(name, query, {"now": NOW.isoformat()} | chance.choice(OPTIONS))
        for name, people in (("sample", ("Mahesh", "Ingrid", "Yuki")), ("random", PEOPLE))
        for query in queries_about(stores / name, people, chance)
    ]
    for conversation, *others in load_sets(data).values() if data else ():
        conversation.write(stores / conversation.name)
        unrelated = [question for other in others for question in other.questions[:5]]
        calls += [
            Call(conversation.name, question.text, {"now": conversation.now.isoformat()})
            for question in conversation.questions + unrelated
        ]
    return calls


def retrievals(checkout: Path, stores: Path, copy: Path, calls: list[Call]) -> list[Any]:
    shutil.copytree(stores, copy)
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("MEMCLAW", "MEMORYC"))}
    done = subprocess.run(
        [sys.executable, "-B", "-c", _RETRIEVE, str(copy)],
        input=json.dumps(calls),
        stdout=subprocess.PIPE,
        text=True,
        cwd=checkout,
        env=environment | {"PYTHONPATH": str(checkout), "TZ": "UTC"},
    )
    lines = done.stdout.splitlines()
    if done.returncode:
        raise SystemExit(f"{checkout} failed at {calls[min(len(lines), len(calls) - 1)]}")
    return [json.loads(line) for line in lines]


def differences(old: Any, new: Any, ignored: Collection[str], key: str) -> Iterator[Difference]:
    """A key is a dotted path without list positions, and all depths of a tree share one."""
    if key in ignored or key.rpartition(".")[2] in ignored:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            inner = key if key.endswith(f".{name}") else f"{key}.{name}".lstrip(".")
            if name in old and name in new:
                yield from differences(old[name], new[name], ignored, inner)
            elif inner not in ignored and name not in ignored:
                kind = "added" if name in new else "removed"
                yield Difference(kind, inner, old.get(name), new.get(name))
    elif key == "results":
        # Paired by id, or one swap would show as a change of every key.
        olds, news = ({result["id"]: result for result in side} for side in (old, new))
        if list(olds) != list(news):
            yield Difference("changed", "results (ids or order)", list(olds), list(news))
        for id in filter(news.__contains__, olds):
            yield from differences(olds[id], news[id], ignored, "result")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for one, other in zip(old, new, strict=True):
            yield from differences(one, other, ignored, key)
    elif {type(old), type(new)} <= {int, float}:
        if not math.isclose(old, new, rel_tol=TOLERANCE, abs_tol=TOLERANCE):
            yield Difference("changed", key, old, new)
    elif old != new or type(old) is not type(new):
        yield Difference("changed", key, old, new)


def report(calls: list[Call], olds: list[Any], news: list[Any], ignored: Collection[str]) -> bool:
    """Prints each key that differs, and returns whether all differences are additions."""
    counts: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], tuple[Call, Difference]] = {}
    differing = 0
    for call, old, new in zip(calls, olds, news, strict=True):
        found = {(one.kind, one.key): one for one in differences(old, new, ignored, "")}
        counts.update(found.keys())
        differing += any(kind != "added" for kind, _ in found)
        examples = {label: (call, one) for label, one in found.items()} | examples
    for (kind, key), (call, example) in sorted(examples.items()):
        print(f"{kind} {key}: {counts[kind, key]} queries")
        if kind != "added":
            print(f"    {call.store}: {call.query[:200]!r} {call.options}")
            print(f"    old: {str(example.old)[:300]}\n    new: {str(example.new)[:300]}")
    verdicts = dict(Counter(old["verdict"] for old in olds))
    print(f"{differing} of {len(calls)} retrievals differ. The old verdicts: {verdicts}")
    return not differing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="the checkout to compare with")
    parser.add_argument("--data", type=Path, help="the folder with locomo*.json and beam/")
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="KEY",
        help="a key at any depth (reason), or a path as the report prints it (result.reason)",
    )
    arguments = parser.parse_args()
    if not (arguments.old / "memclaw").is_dir():
        parser.error(f"{arguments.old} is not a checkout: it has no folder memclaw")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        calls = prepare(scratch / "stores", arguments.data)
        olds = retrievals(arguments.old.resolve(), scratch / "stores", scratch / "old", calls)
        news = retrievals(REPOSITORY, scratch / "stores", scratch / "new", calls)
    sys.exit(not report(calls, olds, news, arguments.ignore))


if __name__ == "__main__":
    main()
