"""The schedule, the providers and the team, against stand-ins."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.consolidate.test_scheduling import STAND_IN
from tests.doctor.checking import assert_mended, finding, findings, posix_only, run_as_printed
from tests.hosts.installs import write

KEY = "Zq7fN2pLw9Xc4Vb8"
KINDS = ("systemd", "cron", "launchd", "windows")


@pytest.fixture
def schedulers(path):
    for name in ("crontab", "systemctl", "launchctl", "schtasks"):
        write(path / name, f"#!{sys.executable}{STAND_IN}").chmod(0o755)


def old_log(store):
    store.open().log([{"role": "user", "content": "The ferry leaves at noon"}])
    [log] = store.path.glob("logs/*.md")
    os.utime(log, (0, 0))


@posix_only
@pytest.mark.parametrize("kind", KINDS)
def test_a_job_that_is_sound_then_stale(store, home, path, schedulers, kind):
    store.run("schedule", "--install", "--kind", kind)
    assert finding(store, "schedule", "ok")["message"].startswith(f"by {kind};")
    store.write("config.yaml", "consolidation: {interval: 30}")
    assert "every 60 minutes" in finding(store, "schedule", "note")["message"]
    for file in (*path.glob("*.state"), *home.rglob("*.service"), *home.rglob("*.plist")):
        encoding = "utf-16" if file.name == "schtasks.state" else "utf-8"
        file.write_text(file.read_text(encoding).replace(sys.executable, "/gone/python"), encoding)
    found = finding(store, "schedule", "fault")
    assert "/gone/python, which is gone" in found["message"]
    assert_mended(store, found)


@posix_only
def test_a_job_that_is_turned_off(store, path, schedulers):
    store.run("schedule", "--install", "--kind", "cron")
    write(path / "crontab.state", b"# " + (path / "crontab.state").read_bytes())
    found = finding(store, "schedule", "fault")
    assert "turned off" in found["message"]
    assert_mended(store, found)


@posix_only
def test_logs_that_pile_up(store, schedulers):
    old_log(store)
    found = finding(store, "schedule", "note")
    assert "1 log has waited" in found["message"]
    run_as_printed(found["fix"])
    assert finding(store, "schedule", "fault")["fix"].endswith(" consolidate")


@posix_only
def test_a_key_that_the_job_does_not_get(store, schedulers):
    store.write("config.yaml", "llm: {apiKey: $FERRY_KEY}")
    assert finding(store, "schedule", "ok")
    store.run("schedule", "--install", "--kind", "cron")
    assert "a scheduled job does not get" in finding(store, "schedule", "note")["message"]


def configure(store, server, llm="model: small", rest=""):
    config = f"llm: {{provider: openai-compatible, baseUrl: '{server.url}/v1', {llm}}}\n{rest}"
    store.write("config.yaml", f"injection: {{deadline: 9}}\n{config}")


def test_providers_are_asked_and_get_no_memory(store, server, claude):
    configure(store, server, rest="retrieval: {fallback: vector}")
    store.note("pup", "The puppy saw the vet")
    store.run("index")
    store.note("ferry", "The ferry leaves at noon")
    server.requests.clear()
    checks = {one["check"]: one for one in store.json("doctor")["checks"]}
    assert checks["llm"]["message"] == "openai-compatible:small answers."
    assert "1 memory has no vectors" in checks["vectors"]["message"]
    sent = json.dumps(server.requests)
    assert "checklist" in sent and "puppy" not in sent and "ferry" not in sent


def test_a_provider_that_is_not_in_use_is_not_asked(store, server):
    configure(store, server, llm="", rest="embedding: {provider: ollama}")
    notes = {one["check"]: one["message"] for one in store.json("doctor")["checks"]}
    assert "llm.model is empty" in notes["llm"] and "not used" in notes["vectors"]
    assert server.requests == []


@pytest.mark.parametrize(
    ("key", "quoted"), [(KEY, KEY), ("$FERRY_KEY", f"{KEY[:8]}****{KEY[-4:]}"), ("Zq7f", "Zq7f")]
)
def test_a_refused_key_is_never_printed(store, server, claude, monkeypatch, key, quoted):
    monkeypatch.setenv("FERRY_KEY", KEY)
    configure(store, server, f"model: small, apiKey: {key}", "retrieval: {fallback: vector}")
    store.note("pup", "The puppy saw the vet")
    store.run("index")
    server.refuses = lambda _: (401, {"error": f"We do not know {quoted}."}, {})
    done = store.run("doctor", "--json", status=1)
    assert done.stdout.count("Check apiKey") == 3 and "The hook warns" in done.stdout
    assert KEY[:4] not in done.stdout + done.stderr and KEY[-4:] not in done.stdout


def test_a_server_with_an_older_dialect(store, server):
    configure(store, server)
    server.refuses = lambda body: "temperature" in body and (400, {"error": "unsupported"}, {})
    assert finding(store, "llm", "ok")


@pytest.mark.parametrize(
    ("config", "check", "cause"),
    [
        ("llm: {provider: ollama, model: m, baseUrl: 'URL'}", "llm", "did not answer"),
        ("llm: {provider: ollama, model: m, baseUrl: 'URL', apiKey: $GONE}", "llm", "is not set"),
        ("llm: {provider: claude-code}", "llm", "`claude` is not on the PATH"),
        ("retrieval: {fallback: vector}", "vectors", "No embedding model"),
        ("briefing: {telegram: {token: $GONE}}", "briefing", "telegram.token names"),
    ],
)
def test_a_provider_that_cannot_be_reached(store, server, config, check, cause):
    server.stop()
    store.write("config.yaml", config.replace("URL", server.url))
    assert cause in finding(store, check, "fault")["message"]


def test_a_missing_extra(store, tmp_path, monkeypatch):
    write(tmp_path / "site/onnxruntime.py", "raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    store.write("config.yaml", "retrieval: {fallback: vector}\nembedding: {provider: local}")
    assert "needs the `vector` extra" in finding(store, "vectors", "fault")["message"]


@posix_only
def test_vectors_of_another_model(store, server):
    configure(store, server, "embeddingModel: old", "retrieval: {fallback: vector}")
    store.note("pup", "The puppy saw the vet")
    store.run("index")
    configure(store, server, "embeddingModel: new", "retrieval: {fallback: vector}")
    found = finding(store, "vectors", "fault")
    assert "the model is now" in found["message"]
    assert_mended(store, found)


def test_the_team(store):
    class Team(BaseHTTPRequestHandler):
        def do_GET(self):
            is_known = self.headers["Authorization"] == "Bearer good"
            self.send_response(200 if is_known else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"name": "kim", "error": f"{KEY} has expired"}).encode())

    with HTTPServer(("127.0.0.1", 0), Team) as team:
        threading.Thread(target=team.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{team.server_port}"
        assert findings(store, "team") == []
        store.write("team.json", json.dumps({"url": url, "token": "good"}))
        assert finding(store, "team", "ok")["message"] == f"Signed in to {url} as kim."
        store.write("team.json", json.dumps({"url": url, "token": KEY}))
        refused = finding(store, "team", "fault")
        assert refused["fix"].endswith(f"team login {url}") and KEY not in refused["message"]
        team.shutdown()
    assert "did not answer" in finding(store, "team", "fault")["message"]
    store.write("team.json", "{")
    damaged = finding(store, "team", "fault")
    assert "is damaged" in damaged["message"] and damaged["fix"] is None
