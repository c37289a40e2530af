"""Installs memclaw into each host that is named, talks to them, and prints what was seen."""

import json
import subprocess
import sys
from itertools import count
from pathlib import Path

from tests.live.model import StandInModel
from tests.live.sandbox import HOSTS, raise_loopback
from tests.support import Store

NOTE, PREFERENCE = "Staging uses port 5544", "Prefers metric units"
QUESTION = "Which port is staging on?"
# One for each host to be told: a subject, and what it is kept in.
KEPT = (
    ("telescope", "Quillon"), ("harpsichord", "Brantwood"), ("gyroscope", "Mirefield"),
    ("sextant", "Oakhollow"), ("theodolite", "Fenwright"), ("barometer", "Larkmoor"),
    ("metronome", "Thistlegate"), ("astrolabe", "Wrenhaven"),
)  # fmt: skip


def main(names):
    raise_loopback()
    subprocess.run(["git", "init", "-q"], check=True)
    store = Store(Path.home() / ".memclaw")
    store.write("config.yaml", "injection: {deadline: 8}\n")
    store.run("remember", NOTE)
    store.run("snapshot", "add", "user", PREFERENCE)
    model, replies = StandInModel(None), count(1)

    def ask(name, prompt):
        reply = f"Stand-in reply number {next(replies)}."
        model.answer = lambda _request: reply
        HOSTS[name].ask(prompt)
        # A host may also ask a model for a title, or which model to use.
        requests = [json.dumps(request) for request in model.take_requests()]
        return max((text for text in requests if prompt in text), key=len), reply

    def logs():
        return {name: data.decode() for name, data in store.files().items() if "logs/" in name}

    seen, kept = {name: {} for name in names}, dict(zip(names, KEPT, strict=False))
    for name in names:
        HOSTS[name].set_up(model.url)
        before = logs()
        request, reply = ask(name, QUESTION)
        logged = "".join(text for log, text in logs().items() if log not in before)
        seen[name] = {"request": request, "reply": reply, "logged": logged}
        for log in logs():  # or the next host's snapshot would repeat this conversation
            store.run("delete", log, "--purge")
    for name, (thing, shed) in kept.items():
        ask(name, f"We keep the {thing} in the {shed} shed now.")
    for name in names:
        seen[name]["recalled"] = {
            other: shed in ask(name, f"Which shed do we keep the {thing} in?")[0]
            for other, (thing, shed) in kept.items()
            if other != name
        }
    print(json.dumps(seen))


if __name__ == "__main__":
    main(sys.argv[1:])
