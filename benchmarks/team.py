"""The team server: recall and speed beside a local store, and writes while a server dies."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

from benchmarks.baselines import Searcher
from benchmarks.corpus import NOW, sentences_of, write_corpus
from benchmarks.datasets import Conversation, load_sets
from benchmarks.postgres import postgres_programs, running_postgres, team_server
from benchmarks.processes import MEMCLAW
from benchmarks.recall import memclaw_searcher, print_heading, print_row, recall_cells
from benchmarks.speed import compare, seconds_of
from memclaw import MemclawError, Memory
from memclaw.providers.team import TeamClient

CLIENTS = 20


def memclaw(*arguments: object) -> str:
    return subprocess.check_output([MEMCLAW, *map(str, arguments)], text=True)


def new_member(url: str, name: str) -> TeamClient:
    return TeamClient(url, memclaw("team", "add-user", name).split()[-1])


def publish_store(store: Path, client: TeamClient) -> dict[str, str]:
    """Into the member's private scope. Returns the local id for each of the team's."""
    memclaw("--store", store, "team", "login", client.url, "--token", client.token)
    outcome = memclaw(
        "--store", store, "team", "publish", "--scope", "global", "--to", "private", "--json"
    )
    memclaw("--store", store, "team", "logout")
    return {one["team_id"]: one["id"] for one in json.loads(outcome)["published"]}


def recall(url: str, stores: Path, locomo: list[Conversation]) -> None:
    def through_server(conversation: Conversation) -> Searcher:
        client = new_member(url, conversation.name)
        local_id = publish_store(stores / conversation.name, client)

        def search(question: str) -> list[str]:
            query = urlencode({"q": question, "limit": 10, "now": conversation.now.isoformat()})
            return [local_id[r["id"]] for r in client.call("GET", f"/retrieve?{query}")["results"]]

        return search

    for conversation in locomo:
        conversation.write(stores / conversation.name)
    sets = {"LoCoMo": locomo}
    print_heading("R@1 / R@5 / R@10", sets)
    print_row("local", *recall_cells(sets, partial(memclaw_searcher, stores)))
    print_row("through the server", *recall_cells(sets, through_server))


def speed(url: str, store: Path, count: int, questions: list[str]) -> None:
    client = new_member(url, "many")
    publishing = seconds_of(lambda: publish_store(store, client))
    local = partial(Memory(store).retrieve, now=NOW, record=False)

    def remote(question: str) -> object:
        return client.call("GET", f"/retrieve?{urlencode({'q': question, 'now': NOW.isoformat()})}")

    for question in questions[:20]:
        local(question), remote(question)
    pairs = [(seconds_of(partial(remote, q)), seconds_of(partial(local, q))) for q in questions]
    print_heading("Measure", ("over HTTP", "local", "ratio", "notes"))
    through_server, here = map(median, zip(*pairs, strict=True))
    compare(f"median query, {count:,}", through_server, here, f"published in {publishing:.0f} s")


def failover(dsn: str, seconds: float, questions: list[str]) -> None:
    with team_server(dsn) as (doomed_url, doomed), team_server(dsn) as (url, _):
        members = [new_member(url, f"client{number}") for number in range(CLIENTS)]
        end = time.monotonic() + seconds

        def work(number: int) -> tuple[dict[str, str], int]:
            client = members[number]._replace(url=doomed_url if number % 2 else url)
            acknowledged, failures = {}, 0
            for step in range(100_000):
                if time.monotonic() > end:
                    break
                text = f"Client {number} notes {step}: {questions[step % len(questions)]}"
                try:
                    acknowledged[
                        client.call("POST", "/memories", {"text": text, "scope": "team"})["id"]
                    ] = text
                    client.call("GET", f"/retrieve?{urlencode({'q': text})}")
                except MemclawError:
                    client, failures = members[number], failures + 1
            return acknowledged, failures

        with ThreadPoolExecutor(CLIENTS) as pool:
            running = pool.map(work, range(CLIENTS))
            time.sleep(seconds / 2)
            doomed.kill()
            outcomes = list(running)
        written = {id: text for acknowledged, _ in outcomes for id, text in acknowledged.items()}
        reader, after = members[0], ""
        stored: dict[str, str] = {}
        while page := reader.call("GET", f"/export?{urlencode({'after': after})}")["memories"]:
            stored |= {memory["id"]: memory["markdown"] for memory in page}
            after = page[-1]["id"]
        lost = sum(text.strip() not in stored.get(id, "") for id, text in written.items())
    print_heading("Two servers, one killed", ("acknowledged writes", "failed requests", "lost"))
    failures = sum(failures for _, failures in outcomes)
    print_row(f"{CLIENTS} clients, {seconds:g} s", f"{len(written):,}", str(failures), str(lost))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with locomo*.json and beam/")
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument(
        "--keep", type=Path, help="a folder that keeps the large store between runs"
    )
    arguments = parser.parse_args()
    sets = load_sets(arguments.data)
    questions = [question.text for chat in sets["BEAM"] for question in chat.questions]
    if (programs := postgres_programs()) is None:
        raise SystemExit("Set POSTGRES_BIN to the bin folder of a PostgreSQL with pgvector.")
    with running_postgres(programs) as dsn, tempfile.TemporaryDirectory() as scratch:
        os.environ["MEMCLAW_TEAM_DSN"] = dsn
        with team_server(dsn, "--init") as (url, _):
            recall(url, Path(scratch), sets["LoCoMo"])
            store = (arguments.keep or Path(scratch)) / str(arguments.size)
            if not store.exists():
                write_corpus(store, sentences_of(sets["BEAM"]), arguments.size)
            speed(url, store, arguments.size, questions)
        failover(dsn, arguments.seconds, questions)


if __name__ == "__main__":
    main()
