"""What the tests of the hooks share."""

import json

import pytest

DECISION = "We decided to keep invoices in Postgres because of row locks."
QUESTION = "where do we keep invoices?"


@pytest.fixture(autouse=True)
def patient(store):
    """A busy test machine must not trip the deadline; the tests about it set their own."""
    store.write("config.yaml", "injection: {deadline: 30}\n")


@pytest.fixture
def projects(tmp_path):
    for name in ("alder", "birch"):
        (tmp_path / name / ".git").mkdir(parents=True)
        (tmp_path / name / "src/deep").mkdir(parents=True)
    return tmp_path / "alder", tmp_path / "birch"


def hook(store, host, payload, **options):
    output = store.run("hook", host, stdin=json.dumps(payload, default=str), **options).stdout
    return json.loads(output) if output else None


def before_llm(store, prompt, **payload):
    return hook(store, "before-llm", {"prompt": prompt, **payload})["context"]


def event(store, name, session, cwd, host="claude-code", **payload):
    reply = hook(
        store, host, {"hook_event_name": name, "session_id": session, "cwd": cwd} | payload
    )
    if reply is None:
        return ""
    assert list(reply) == ["hookSpecificOutput"]
    assert reply["hookSpecificOutput"]["hookEventName"] == name
    return reply["hookSpecificOutput"]["additionalContext"]


def logs(store):
    return "".join(
        data.decode() for name, data in store.files().items() if name.startswith("logs/")
    )


def record(uuid, role, content):
    message = {"role": role, "content": content, "id": f"m-{uuid}"}
    return json.dumps({"type": role, "uuid": uuid, "sessionId": "s1", "message": message}) + "\n"


def openclaw(store, name, key, event, **ctx):
    ctx = {"agentId": "main", "sessionKey": key, "sessionId": key + ctx.pop("run", "")} | ctx
    return hook(store, "openclaw", {"hook": name, "event": event, "ctx": ctx})


def failure(store):
    return " ".join(entry["cause"] for entry in store.json("status")["hook_failures"])
