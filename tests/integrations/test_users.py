import re
from types import SimpleNamespace
from uuid import UUID

import pytest

from memclaw import InvalidValueError
from memclaw.integrations import UserStores, langchain, openai_agents
from tests.integrations.agents import DRIVERS, said

ALIKE = (
    "ada", "Ada", "ADA", "ada ", " ada", "ada.", "a.da", "a-da", "a_da", "a da", "a  da", "a/da",
    "a\\da", "a:da", "ada\0", "ada\n", "zo\u00eb", "zoe\u0308", "straße", "strasse", "茶", "水",
    "..", ".", "../ada", "/", "CON", "global", "*", "\ud800", "\ud801", "?", "0", "00",
    "x" * 5000, "x" * 5001,
)  # fmt: skip


def test_ids_that_differ_at_all_have_different_stores(users, tmp_path):
    paths = [users.open(id).path for id in ALIKE]
    assert len(set(paths)) == len(ALIKE)
    assert {path.parent for path in paths} == {tmp_path / "memories/users"}
    assert all(re.fullmatch(r"[a-z0-9-]{1,60}", path.name) for path in paths)
    (tmp_path / "memories/users/.DS_Store").touch()
    assert [memory.path for memory in users] == sorted(paths)


def test_a_stores_name_never_changes(users):
    assert users.open("abc").path.name == "abc-ba7816bf8f01cfea414140de5dae2223"
    for id in (0, 42, UUID(int=7)):
        assert users.open(id).path == users.open(str(id)).path


@pytest.mark.parametrize("id", [None, "", " \n", False, True, 1.5, b"ada", ["ada"], object()])
def test_what_is_no_id_is_refused(users, id):
    with pytest.raises(InvalidValueError, match="no user id"):
        users.open(id)
    assert list(users) == []


def test_the_developers_own_memory_stays_out(users, store, monkeypatch, home):
    store.note("own", "The staging port is 5544")
    config = store.write("config.yaml", f"sources: ['{store.path.as_posix()}/episodes']")
    monkeypatch.setenv("MEMCLAW_STORE", str(store.path))
    monkeypatch.setenv("MEMCLAW_CONFIG", str(config))
    with users.open("ada") as memory:
        assert not memory.retrieve("staging port").results


def test_the_folders_config_holds_for_every_user(users, tmp_path):
    (folder := tmp_path / "memories").mkdir()
    (folder / "handbook.md").write_text("Returns are free for thirty days.", encoding="utf-8")
    (folder / "config.yaml").write_text("sources: [handbook.md]", encoding="utf-8")
    agent = DRIVERS["langchain-sync"](users)
    agent.use("ada", "memory_forget", query="returns", confirm=True)
    assert "thirty days" in agent.use("bo", "memory_recall", query="returns")


def test_the_application_says_where_the_id_is(tmp_path):
    users = UserStores(tmp_path, user=lambda context: context["user_id"].email)
    DRIVERS["openai-async"](users).say(SimpleNamespace(email="ada@example.org"), "Good morning")
    assert len(said(users.open("ada@example.org"))) == 2


@pytest.mark.parametrize(
    "build",
    [
        langchain.MemoryMiddleware,
        langchain.MemoryRetriever,
        langchain.memory_tools,
        openai_agents.MemoryTurn,
        openai_agents.memory_tools,
    ],
)
def test_a_path_is_not_taken_for_a_memory(build):
    with pytest.raises(InvalidValueError, match=r"UserStores\(FOLDER\)"):
        build("memories")
