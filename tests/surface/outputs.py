"""The shapes of what methods return and of what commands and hooks print."""

import os
import subprocess
from collections.abc import Mapping
from functools import partial
from unittest import mock

from tests.support import require_git
from tests.surface.entries import Entries, inside, kind_of
from tests.surface.sample import (
    MISSES,
    NOW,
    PARAPHRASE,
    PRICING,
    QUERIES,
    QUESTIONS,
    SKILL,
    TRIP,
    fill,
    hook,
    models,
    run_json,
)


def returned(store):
    fill(store)
    entries, memory, beside = Entries(), store.open(), store.path.parent

    def call(method, *arguments, **options):
        value = getattr(memory, method)(*arguments, **options)
        _add_value(entries, f"{method}()", value, None)
        return value

    call("init")
    for query in QUERIES:
        call("retrieve", query, now=NOW)
    call("search", "billing owner")
    for query, id in MISSES:
        call("why_not", query, id, now=NOW)
    for question in QUESTIONS:
        call("ask", question, now=NOW)
    messages = [{"role": "user", "content": "who owns billing?"}]
    call("on_before_llm", messages)
    call("mark", "useful")
    call("show", PRICING)
    call("patterns")
    call("compile_skills")
    call("review_skill", SKILL, approve=True)
    call("consolidate", now=NOW, include_open=True)
    call("log", messages)
    call("review", call("pending_facts")[0].id, "accept")
    call("briefing", now=NOW)
    for clue in call("clues")[:5]:
        call("clue", clue.name)
    call("update", call("remember", "The kiln is blue"), "The kiln is red")
    call("restore", call("delete", TRIP))
    call("restore", call("forget", "Lisbon").archived)
    call("delete_fact", "projects", "billing owner")
    call("edit_snapshot", "memory", "add", "The kiln is red")
    call("import_history", "markdown", beside / "notes")
    call("add_aliases", "kiln", "oven")
    call("remove_aliases", "kiln")
    call("evaluate", beside / "questions.json", now=NOW)
    for method in ("injections", "audit", "memories", "facts", "snapshot", "skills", "aliases"):
        call(method)
    call("index")
    call("status")
    call("sync", _remote(beside))
    call("close")
    with models(store):
        memory = store.open()
        call("index")
        call("retrieve", PARAPHRASE)
        call("suggest_aliases")
        call("ask", QUESTIONS[1], now=NOW)
        call("consolidate", now=NOW, include_open=True)
    return entries


def _add_value(entries, name, value, as_json):
    """Of an object, the attributes that its JSON names are public."""
    if hasattr(value, "to_dict") and as_json is None:
        as_json = value.to_dict()
        entries.add_json(f"{name}.to_dict()", as_json)
    if hasattr(value, "_fields") or hasattr(value, "to_dict") or _is_record(value):
        entries.add(name, hasattr(value, "to_dict") and "has to_dict()")
        names = as_json if isinstance(as_json, Mapping) else dict.fromkeys(_field_names(value))
        for key, item in names.items():
            if hasattr(value, key) and not callable(getattr(value, key)):
                _add_value(entries, inside(name, key), getattr(value, key), item)
    elif isinstance(value, list | tuple):
        entries.add(name, "list")
        for at, item in enumerate(value):
            _add_value(entries, f"{name}[]", item, as_json[at] if as_json else None)
    elif kind_of(value) or value is None:
        entries.add_json(name, value)
    else:
        entries.add(name, type(value).__name__)


def _is_record(value):
    return type(value).__module__.startswith("memclaw.") and not kind_of(value)


def _field_names(value):
    return getattr(value, "_fields", None) or [n for n in dir(value) if not n.startswith("_")]


def _remote(folder):
    require_git()
    subprocess.run(["git", "init", "--quiet", "--bare", folder / "remote.git"], check=True)
    return str(folder / "remote.git")


def printed(store):
    fill(store)
    entries, beside, now = Entries(), store.path.parent, ("--now", NOW.isoformat())
    run = partial(run_json, entries, store)
    run("init")
    for query in QUERIES:
        run("retrieve", query, *now)
    run("recall", QUERIES[0], *now)
    run("search", "billing owner")
    run("index-search", "billing owner")
    for query, id in MISSES:
        run("why-not", query, id, *now)
    for question in QUESTIONS:
        run("ask", question, *now)
    hook(store, "before-llm", {"prompt": "who owns billing?"})
    run("mark", "useful")
    run("injections", "--explain")
    run("show", PRICING)
    run("patterns")
    run("compile")
    run("approve-skill", SKILL)
    run("reject-skill", SKILL)
    run("skills approve", SKILL)
    run("skills reject", SKILL)
    run("consolidate", "--all", *now)
    run("facts review")
    run("review", "accept", run("review")["pending"][0]["id"])
    run("briefing", *now)
    for clue in run("clues")["clues"][:5]:
        run("clues", clue["name"])
    run("update", run("remember", "The kiln is blue")["id"], "The kiln is red")
    run("forget", "Lisbon", "--dry-run")
    run("delete", TRIP)
    run("restore", TRIP)
    run("delete-fact", "projects", "billing owner")
    run("facts delete", "pellam", "Pellam works at")
    run("snapshot add", "memory", "The kiln is blue")
    run("snapshot replace", "memory", "kiln is blue", "The kiln is red")
    run("snapshot remove", "memory", "kiln is red")
    run("import", "markdown", beside / "notes")
    run("aliases add", "kiln", "oven")
    run("aliases remove", "kiln")
    run("eval", beside / "questions.json", *now)
    for command in ("injections", "audit", "snapshot", "skills", "aliases list"):
        run(command)
    for command in ("list", "facts", "facts list", "skills list"):
        run(command)
    run("index")
    run("status")
    run("sources add", beside / "notes")
    run("sources list")
    run("sources remove", beside / "notes")
    with mock.patch.dict(os.environ, PATH=""):  # so that it finds no agent or job of this machine
        run("doctor")
    run("schedule", "--kind", "cron")
    for command in ("install", "uninstall"):
        run(command, "claude-code", "--dry-run")
        run(command, "claude-code")
    run("sync", "--remote", _remote(beside))
    run("delete", TRIP, "--purge")
    with models(store):
        run("index")
        run("retrieve", PARAPHRASE)
        run("aliases suggest")
        run("ask", QUESTIONS[1], *now)
        run("consolidate", "--all", *now)
    return entries


def hook_replies(store):
    fill(store)
    entries, prompt = Entries(), "when is the address form due, and who owns it?"

    def send(host, event, payload):
        entries.add_json(f"{host} {event}: $", hook(store, host, payload))

    send("before-llm", "prompt", {"prompt": prompt})
    for host in ("claude-code", "codex"):
        for event in ("SessionStart", "UserPromptSubmit"):
            payload = {"hook_event_name": event, "session_id": host + event, "prompt": prompt}
            send(host, event, payload)
    for event in ("before_prompt_build", "agent_end"):
        context = {"agentId": "main", "sessionKey": "agent:main:main"}
        send("openclaw", event, {"hook": event, "event": {"prompt": prompt}, "ctx": context})
    return entries
