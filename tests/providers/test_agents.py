"""An agent's CLI that is missing, late or broken. The PATH holds only a stand-in for it."""

import json
import os
import sys

import pytest
from filelock import FileLock

from tests.consolidate.test_consolidation import BILLING, REPLY, log

RESULT = {"type": "result", "result": json.dumps(REPLY), "total_cost_usd": 0.01}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "the programs").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder


def install(folder, code):
    (script := folder / "stand_in.py").write_text(f"import json, os, sys\n{code}\n")
    if os.name == "nt":
        (folder / "claude.cmd").write_text(f'@"{sys.executable}" "{script}" %*\n')
    else:
        (folder / "claude").write_text(f'#!/bin/sh\n"{sys.executable}" "{script}" "$@"\n')
        (folder / "claude").chmod(0o755)


def consolidate(store, logs=1, provider="claude-code", **settings):
    store.write("config.yaml", json.dumps({"llm": {"provider": provider, **settings}}))
    for n in range(logs):
        log(store, [*BILLING, ("user", f"Billing batch {n} costs 5 €.")], f"c{n}", close=True)
    return store.open().consolidate()


@pytest.mark.parametrize("provider", ["claude-code", "codex"])
def test_a_missing_program_keeps_the_logs_and_ask_quotes(store, provider, home, monkeypatch):
    install(home, "sys.exit('a program in the working directory')")
    monkeypatch.setenv("PATH", os.curdir)
    report = consolidate(store, 2, provider)
    (failure,) = report["failures"]
    assert "not on the PATH" in failure and "llm.programFolder" in failure
    assert (report["processed"], len(report["waiting"]), report["llm"]["calls"]) == (0, 2, 0)
    answer = store.open().ask("What did we decide for billing?")
    assert "Postgres" in answer.answer and "not on the PATH" in answer.warnings[0]


def test_calls_are_capped_and_each_is_alone_with_its_text(store, folder, tmp_path):
    (elsewhere := tmp_path / "else & where").mkdir()
    seen = "[sys.argv, sys.stdin.buffer.read().decode(), os.listdir(), os.environ['MEMCLAW_OFF']]"
    record = f"json.dump({seen}, open({str(folder / 'seen')!r}, 'w'))"
    install(elsewhere, f"{record}\nprint({json.dumps(RESULT)!r})")
    report = consolidate(store, 3, maxCalls=2, model="a&b", programFolder=str(elsewhere))
    assert (report["processed"], report["llm"]["cost_usd"], report["failures"]) == (2, 0.02, [])
    arguments, stdin, files, off = json.loads((folder / "seen").read_text())
    assert {"--model=a&b", "--tools="} <= set(arguments) and "Billing" not in str(arguments)
    assert "5 €" in stdin and (files, off) == ([], "1")
    assert "about $0.0200" in store.read(report["log"])
    assert "about $0.0100" in store.run("ask", "What did we decide for billing?").stdout


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("sys.exit('error: unknown option --safe-mode')", "version 2.1.358 or later"),
        ("print('<html>')", "works on its own"),
        (f"print({json.dumps(RESULT | {'result': 'Sure!'})!r})", "not the JSON asked for"),
        ("""print('{"type": "result"}')""", "sent no message"),
    ],
)
def test_a_broken_reply_stores_nothing(store, folder, code, message):
    install(folder, code)
    report = consolidate(store)
    assert message in report["failures"][0] and len(report["waiting"]) == 1
    assert not list(store.path.glob("episodes/2*"))


def test_a_late_program_is_killed_with_its_children(store, folder):
    lock = folder / "held"
    hold = f"import filelock, time; lock = filelock.FileLock({str(lock)!r}); lock.acquire()"
    child = f"{hold}; open({str(folder / 'began')!r}, 'w'); time.sleep(100)"
    install(folder, f"import subprocess\nsubprocess.run([sys.executable, '-c', {child!r}])")
    for timeout in (1, 4, 16):
        report = consolidate(store, timeout=timeout)
        if (folder / "began").exists():
            break
    assert "llm.timeout" in report["failures"][0] and (folder / "began").exists()
    with FileLock(lock, timeout=20):
        assert len(report["waiting"]) == 1
