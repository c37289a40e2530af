"""Hosts that a plug-in adds, and what the hooks of the built-in ones load."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from memclaw.hosts.registry import BUILT_IN, all_wrappers, load_host
from tests.hosts import hooking
from tests.hosts.hooking import DECISION, QUESTION, before_llm, hook, logs
from tests.hosts.installs import load, write
from tests.support import memclaw

patient = hooking.patient

PLUG_IN = """
from memclaw.capture.turns import Turn, Wrappers
from memclaw.hosts.hook import RECALLED_BY
from memclaw.hosts.registry import Host, ImportSource
from memclaw.hosts.transcripts import Transcript

def hook(call, payload):
    session = call.open_session(payload["chat"])
    recalled = call.run("recall", RECALLED_BY, lambda: session.recall(payload["said"]))
    call.capture(session, [Turn("user", payload["said"])], close=False)
    return {"add": recalled}

def install():
    from memclaw.hosts.install import entries

    def add(settings, setup):
        settings["onPrompt"] = [*setup.command, "hook", "parrot"]
        return []

    folder = entries.path_from_environment("PARROT_HOME", "~/.parrot")
    file = entries.SettingsFile(
        folder / "parrot.json", "JSON", add, lambda settings: entries.discard(settings, "onPrompt")
    )
    return entries.Installation("Parrot", folder, (file,), ("Restart Parrot.",))

def read(file):
    yield Transcript(file.name, (Turn(line["who"], line["said"]) for line in file.records()))

HOST = Host(
    hook=hook,
    empty_reply={"add": ""},
    install=install,
    history=ImportSource(lambda name: name.endswith(".chat"), read, "~/.parrot"),
    wrappers=Wrappers(tags=("squawk",)),
)
"""
ENTRY_POINTS = """[memclaw.hosts]
parrot = parrot_host:HOST
missing = parrot_gone:HOST
quitter = parrot_quitter:HOST
mistyped = parrot_host:hook
codex = parrot_host:HOST
"""
SLOW = {"click", "yaml", "httpx", "nltk", "rapidfuzz", "chardet", "markdown_it", "frontmatter"}
# Only a hook that logs a turn takes a lock.
FOR_LOGGING = {"dataclasses"}
LATE = {
    "importlib.metadata", "ijson", "json5", "tomlkit", "backports.zstd", "compression.zstd",
    "memclaw.hosts.install", "memclaw.hosts.importer", "memclaw.hosts.input_files",
}  # fmt: skip


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    site = tmp_path / "site"
    write(site / "parrot_host.py", PLUG_IN)
    write(site / "parrot_quitter.py", "raise SystemExit(3)")
    write(site / "parrot-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: parrot\nVersion: 1\n")
    write(site / "parrot-1.dist-info/entry_points.txt", ENTRY_POINTS)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)


def test_a_plug_in_gets_a_hook(store, plug_in):
    store.note("billing", DECISION)
    payload = {"chat": "c1", "said": f"<squawk>battery low</squawk>{QUESTION}"}
    assert DECISION in hook(store, "parrot", payload)["add"]
    assert QUESTION in logs(store) and "battery" not in logs(store)
    assert hook(store, "parrot", {}) == {"add": ""}
    assert hook(store, "parrot", payload, env=os.environ | {"MEMCLAW_OFF": "1"}) == {"add": ""}


def test_a_plug_in_gets_install_and_uninstall(store, home, plug_in):
    settings = write(home / ".parrot/parrot.json", '{"colour": "green"}')
    assert "Restart Parrot." in store.run("install", "parrot").stdout
    assert load(settings)["onPrompt"][-4:] == ["--store", str(store.path), "hook", "parrot"]
    store.run("uninstall", "parrot")
    assert [path.read_bytes() for path in settings.parent.iterdir()] == [b'{"colour": "green"}']


def test_a_plug_in_gets_import(store, tmp_path, plug_in):
    line = {"who": "user", "said": f"{DECISION}<squawk>battery low</squawk>"}
    write(tmp_path / "history/a.chat", json.dumps(line))
    assert store.json("import", "Parrot", tmp_path / "history")["turns"] == 1
    assert DECISION in logs(store) and "battery" not in logs(store)


@pytest.mark.parametrize("command", ["hook", "install", "uninstall", "import"])
def test_the_help_offers_a_plug_in(plug_in, command):
    offered = memclaw(command, "--help").stdout
    assert "parrot" in offered and ("chatgpt" in offered) == (command == "import")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("missing", "parrot_gone"), ("quitter", "SystemExit"), ("mistyped", "it is not a")],
)
def test_a_broken_plug_in_is_named(store, plug_in, name, cause):
    refused = store.run("install", name, status=1).stderr
    assert cause in refused and "uninstall the package parrot" in refused
    done = store.run("hook", name, stdin="{}")
    assert done.stdout == "" and done.stderr.count("cannot be loaded") == 1
    assert cause in hooking.failure(store)


def test_a_plug_in_cannot_replace_a_built_in_host(store, plug_in):
    assert "Codex" in " ".join(store.json("install", "codex", "--dry-run")["next_steps"])


def test_text_of_no_known_host_loses_the_unmistakable_wrappers_of_every_built_in_one():
    every = {load_host(name).wrappers for name in BUILT_IN} - {None}
    assert set(all_wrappers()) == {wrappers._replace(remove_own=None) for wrappers in every}


def installed_command(home, host):
    if host == "openclaw":
        entry = load(home / ".openclaw/openclaw.json")["plugins"]["entries"]["memclaw"]
        return [*entry["config"]["command"], "hook", "openclaw"]
    path = home / (".codex/hooks.json" if host == "codex" else ".claude/settings.json")
    return shlex.split(load(path)["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"])


def loaded_by(command, payload):
    python, *arguments = command
    done = subprocess.run(
        [python, "-v", *arguments], input=json.dumps(payload), capture_output=True, text=True
    )
    assert DECISION in done.stdout
    lines = done.stderr.splitlines()
    loaded = {line.split("'")[1] for line in lines if line.startswith("import '")}
    assert {"sqlite3", "memclaw.hosts.registry"} <= loaded
    return loaded


def test_the_generic_hook_loads_no_slow_library(store):
    store.note("billing", DECISION)
    before_llm(store, QUESTION)
    command = [sys.executable, "-m", "memclaw", "--store", str(store.path), "hook", "before-llm"]
    assert not loaded_by(command, {"prompt": QUESTION}) & {*SLOW, *LATE, *FOR_LOGGING}


@pytest.mark.skipif(os.name == "nt", reason="splits the command line as a POSIX shell does")
@pytest.mark.parametrize("host", ["claude-code", "codex", "openclaw"])
def test_an_installed_hook_loads_no_slow_library(store, home, tmp_path, host):
    store.note("billing", DECISION)
    store.run("install", host)
    command = installed_command(home, host)
    if host == "openclaw":
        event = {"hook": "before_prompt_build", "event": {"prompt": QUESTION}}
        payload, avoided = event | {"ctx": {"sessionId": "s1"}}, FOR_LOGGING
    else:
        transcript = write(tmp_path / "s1.jsonl", hooking.record("u1", "user", "Good morning"))
        event = {"hook_event_name": "UserPromptSubmit", "prompt": QUESTION, "session_id": "s1"}
        payload, avoided = event | {"transcript_path": str(transcript)}, set()
    assert not loaded_by(command, payload) & {*SLOW, *LATE, *avoided}


@pytest.mark.parametrize(
    ("host", "file"),
    [("opencode", ".config/opencode/plugins"), ("hermes", "hermes/plugins/memclaw")],
)
def test_a_copied_plugins_hook_loads_no_slow_library(store, home, monkeypatch, host, file):
    monkeypatch.setenv("HERMES_HOME", str(home / "hermes"))
    store.note("billing", DECISION)
    store.run("install", host)
    asked = {"info": {"role": "user"}, "parts": [{"type": "text", "text": QUESTION}]}
    payload = {"event": "prompt"} | {
        "opencode": {"session": {"id": "s1"}, "messages": [asked]},
        "hermes": {"session_id": "s1", "platform": "cli", "prompt": QUESTION},
    }[host]
    command = [*load(home / file / "memclaw.json")["command"], "hook", host]
    assert not loaded_by(command, payload) & {*SLOW, *LATE}
