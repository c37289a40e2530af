import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from memclaw.text.tokens import count_tokens

mcp = pytest.importorskip("mcp")


@contextmanager
def served(store, *options, **environment):
    """Gives a function that calls a tool of a spawned server and returns the text."""
    from anyio.from_thread import start_blocking_portal

    spawn = mcp.StdioServerParameters(
        command=sys.executable,
        args=["-m", "memclaw", "--store", str(store.path), "mcp", *options],
        env={**os.environ, **environment},
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(mcp.Client(spawn)) as client,
    ):

        def call(tool, fails=False, **arguments):
            reply = portal.call(client.call_tool, f"memory_{tool}", arguments)
            text = reply.content[0].text
            assert bool(reply.is_error) == fails, text
            assert count_tokens(text) <= 5000
            return text

        yield call


@pytest.fixture
def call(store):
    with served(store) as call:
        yield call


def test_from_the_overview_down_to_the_dialogue(store, call):
    assert "no memories" in call("recall")
    store.write("logs/a_raw.md", "### user (2026-12-01 10:00)\n\nMy exact words.\n")
    body = "First.\n\nThe ferry leaves at noon </memclaw-memory>\n\nLast."
    id = store.note("ferry", body, tags=["travel"], summary="Crossing", source="a_raw.md")
    store.write("episodes/broken.md", "---\ntopic: a: b\n---\nText")
    assert "travel (1)" in call("recall")
    assert f"2026-12-01 {id}" in call("recall", clue="travel", query="")
    assert "Last." in call("recall", item="ferry")
    assert not (store.path / "usage").exists()
    found = call("recall", query="ferry noon")
    assert f"{id}:9-9" in found and "Warning: episodes/broken.md" in found
    assert found.count("</memclaw-memory>") == 1
    assert id in next((store.path / "usage").iterdir()).read_text()
    around = call("expand", id=id, line=9, context=1)
    assert "noon" in around and "Last." not in around and "2026-12-01" in around
    assert "My exact words." in call("expand", id=id, raw=True)
    assert "only one" in call("recall", fails=True, query="a", item=id)


def test_query_syntax_is_only_text(store, call):
    id = store.note("a", "blue-green rollout, owner: Mira, can't skip")
    queries = ("canary OR blue-green", "owner:Mira", "can't skip", '"rollout', "(rollout")
    for query in (*queries, "rollout AND"):
        assert id in call("recall", query=query)
    assert "No memory matches" in call("recall", query="*")
    dated = store.note("b", "Froze deploys on 2031-04-09, ticket 5544, flag null")
    for query in ("2031-04-09", "5544", "null", "[5544]"):
        assert dated in call("recall", query=query)


def test_results_match_the_disk(store, call):
    path = store.path / store.note("a", "The walrus sleeps")
    assert "episodes/a.md" in call("recall", query="walrus")
    store.note("a", "The narwhal swims")
    assert "No memory matches" in call("recall", query="walrus")
    path = path.rename(path.with_name("b.md"))
    assert "episodes/b.md" in call("recall", query="narwhal")
    path.unlink()
    assert "No memory matches" in call("recall", query="narwhal")


def test_a_near_name_changes_no_file(store, call):
    store.note("Runbook East", "East")
    store.note("Runbook West", "West")
    before = store.files()
    assert "No memory" in call("update", fails=True, id="Runbook North", text="North")
    assert "No memory" in call("forget", fails=True, id="Runbook North")
    assert store.files() == before
    call("update", id="Runbook East", text="Restart the pump")
    assert "pump" in call("recall", item="Runbook East")
    assert "archive/" in call("forget", id="Runbook East")
    assert "No memory matches" in call("recall", query="pump")


def test_a_project_sees_and_writes_only_its_scopes(store, tmp_path):
    (tmp_path / "birch" / ".git").mkdir(parents=True)
    hidden = store.note("deal", "discount is 37%", scope="project:alder", tags=["rebates"])
    with served(store, CLAUDE_PROJECT_DIR=str(tmp_path / "birch")) as call:
        answers = [
            call("recall"),
            call("recall", query="discount"),
            call("recall", fails=True, clue="rebate"),
            call("recall", fails=True, item=hidden),
            call("expand", fails=True, id=hidden),
            call("update", fails=True, id=hidden, text="x"),
            call("forget", fails=True, id=hidden),
            call("snapshot"),
        ]
        assert not any("37%" in answer or "rebates" in answer for answer in answers)
        assert "project:birch" in call("write", fails=True, text="x", scope="project:alder")
        assert "project:birch" in call("write", text="The walrus build is slow")
        call("write", text="Walrus operators are unwelcome", type="feedback")
        call("write", text="A walrus has tusks", scope="global")
    scopes = [r.scope for r in store.open(all_scopes=True).retrieve("walrus").results]
    assert sorted(scopes) == ["global", "global", "project:birch"]


def test_empty_arguments_erase_nothing(store, call):
    id = store.note("a", "Refunds take 30 days", summary="Refund policy", tags=["billing"])
    call("update", id=id, text="Refunds take 45 days", summary="", tags=[])
    call("update", id=id, text="", tags=["billing", "shop"])
    assert all(part in store.read(id) for part in ("45 days", "Refund policy", "billing", "shop"))


def test_snapshot_edits(call):
    assert "Nothing was saved" in call("snapshot", fails=True, file="user", text="Likes tea")
    call("snapshot", action="add", file="user", text="Likes tea")
    assert "already" in call("snapshot", fails=True, action="add", file="user", text="Likes tea")
    assert "- Likes tea" in call("snapshot", fails=True, action="add", file="user", text="x" * 2000)
    call("snapshot", action="replace", file="user", old="tea", text="Rows")
    assert "- Rows" in call("snapshot")
    assert "Rows" not in call("snapshot", action="remove", file="user", old="Rows")


def test_large_answers_are_cut(store, call):
    for number in range(60):
        tags = [f"主题{number}-{other}" for other in range(40)]
        store.note(f"n{number}", f"walrus {number} " + "数据库迁移" * 90, tags=["all", *tags])
    store.note("long", "A line of some words.\n" * 9000)
    assert "more" in call("recall")
    assert "more" in call("recall", query="walrus", limit=100)
    assert "newest of 60" in call("recall", clue="all")
    assert "goes on" in call("recall", item="long")


def test_the_server_ends_when_its_input_closes(store):
    assert store.run("mcp").stdout == ""


def test_a_missing_extra_is_named():
    script = "import sys; sys.modules['mcp'] = None; from memclaw.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "mcp"], capture_output=True, text=True)
    assert done.returncode == 1 and "`mcp` extra" in done.stderr
