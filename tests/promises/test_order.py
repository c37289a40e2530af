"""Notes that are saved within one second keep their order."""

import json
import shutil

import pytest

from tests.support import Store


@pytest.mark.parametrize("ports", [("5544", "6655", "4433"), ("6655", "5544")])
def test_the_later_of_notes_in_one_second_holds(store, tmp_path, monkeypatch, ports):
    monkeypatch.setenv("MEMCLAW_NOW", "2026-12-01T10:00:00Z")
    store.write("config.yaml", "injection: {deadline: 30}\n")
    memory = store.open()
    memory.remember(f"Staging uses port {ports[0]}")
    for port in ports[1:]:
        latest = memory.remember(f"Staging now uses port {port}")
    assert memory.remember(f"Staging now uses port {port}") == latest
    # As on another device: the files alone, with new modification times.
    synced = Store(tmp_path / "synced")
    shutil.copytree(store.path / "episodes", synced.path / "episodes", copy_function=shutil.copy)
    question = "Which port does staging use?"
    for one in (store, synced):
        assert ports[-1] in one.json("ask", question)["answer"]
        assert one.ids(question)[0] == latest
    said = store.run("hook", "before-llm", stdin=json.dumps({"prompt": question})).stdout
    assert ports[-1] in said and said.index(ports[-1]) < f"{said}{ports[0]}".index(ports[0])
