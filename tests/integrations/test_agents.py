"""What holds in both frameworks, however the agent is run."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from memclaw import InvalidValueError, Memory
from memclaw.integrations import UserStores
from memclaw.store.files import locked
from tests.integrations.agents import DRIVERS, INSTRUCTIONS, logged, said
from tests.support import REPOSITORY

QUESTION = "Which port does staging use?"


def furnished(memory):
    with memory:
        memory.edit_snapshot("user", "add", "Keeps bees")
        return memory.remember("Staging uses port 5544")


def test_a_turn_gets_its_memory_once_and_is_captured_once(agent_on, users):
    furnished(memory := users.open("ada"))
    agent = agent_on(users)
    agent.answer = lambda request: "The usual one."
    requests = agent.say(
        "ada",
        QUESTION,
        ("memory_write", {"text": "Staging uses port 7788 for metrics"}),
        ("memory_snapshot", {"action": "add", "text": "Likes quince"}),
    )
    (system,) = {request.system for request in requests}
    assert len(requests) == 3 and system.startswith(INSTRUCTIONS)
    assert (system.count("Keeps bees"), system.count("port 5544")) == (1, 1)
    assert len(memory.injections()) == 1
    assert said(memory) == [("user", QUESTION), ("assistant", "The usual one.")]
    assert logged(memory)[1].tools == ("memory_write", "memory_snapshot")
    assert QUESTION in agent.history()
    assert not any(words in agent.history() for words in ("port 5544", "Keeps bees"))

    assert "Likes quince" in agent.say("ada", "Thanks")[0].system
    assert len(said(memory)) == 4


def test_what_was_said_comes_back_in_another_conversation_and_framework(agent_on, users):
    agent_on(users).say("ada", "The spare key is under the puffin statue.")
    for other in ("langchain-sync", "openai-async"):
        (request,) = DRIVERS[other](users).say("ada", "Where is the spare key?", conversation=other)
        assert "puffin" in request.system


def test_a_repeated_turn_is_kept_and_an_echo_of_memory_is_not(agent_on, users):
    furnished(memory := users.open("ada"))
    agent = agent_on(users)
    agent.answer = lambda request: request.system
    agent.say("ada", QUESTION), agent.say("ada", QUESTION)
    assert said(memory) == [("user", QUESTION), ("assistant", INSTRUCTIONS)] * 2


def test_a_memory_needs_no_user_and_no_store_yet(agent_on, tmp_path, caplog):
    with Memory(tmp_path / "new", project="shop") as memory:
        agent = agent_on(memory)
        assert agent.say(None, "The flour comes on Mondays.")[0].system == INSTRUCTIONS
        assert "Mondays" in agent.use(None, "memory_recall", query="flour")
        assert memory.retrieve("flour").results[0].scope == "project:shop"
    assert not caplog.records


@pytest.mark.parametrize("user", [None, " "])
def test_a_run_without_a_user_is_refused(agent_on, users, user):
    agent = agent_on(users)
    with pytest.raises(InvalidValueError, match="no user id"):
        agent.say(user, "My locker code is 4417.")
    assert (agent.requests, list(users)) == ([], [])


def test_a_broken_store_is_logged_and_the_agent_answers(agent_on, users, tmp_path, caplog):
    users.open("ada")
    (tmp_path / "memories/config.yaml").write_text("retrieval: [", encoding="utf-8")
    requests = agent_on(users).say("ada", QUESTION, ("memory_recall", {"query": "staging"}))
    assert [request.system for request in requests] == [INSTRUCTIONS] * 2
    assert requests[1].results[0].startswith("Error: ")
    failures = [one.getMessage() for one in caplog.records if one.name == "memclaw"]
    assert [one.split(" failed")[0] for one in failures] == [
        f"memclaw: {step}" for step in ("opening the store", "memory_recall", "capture")
    ]
    assert all("config.yaml" in one for one in failures)


def test_an_unreadable_memory_is_logged_and_the_rest_recalled(async_agent_on, users, caplog):
    furnished(memory := users.open("ada"))
    (memory.path / "episodes/bad.md").write_bytes(b"\x00\x01\x02" * 50)
    assert "5544" in async_agent_on(users).say("ada", QUESTION)[0].system
    assert "episodes/bad.md" in caplog.text


@pytest.mark.parametrize("switch", ["MEMCLAW_OFF=1", "MEMCLAW_CAPTURE=0"])
def test_a_turn_made_while_off_is_never_stored(async_agent_on, users, monkeypatch, switch):
    furnished(memory := users.open("ada"))
    agent = async_agent_on(users)
    with monkeypatch.context() as patch:
        patch.setenv(*switch.split("="))
        assert ("5544" in agent.say("ada", QUESTION)[0].system) == ("CAPTURE" in switch)
    agent.say("ada", "Good morning")
    assert said(memory) == [("user", "Good morning"), ("assistant", "Very well.")]


def test_a_tool_tells_the_model_what_was_wrong(async_agent_on, users):
    use = async_agent_on(users).use
    assert "text: Field required" in use("ada", "memory_write")
    assert "limit: Input should be" in use("ada", "memory_recall", limit=0)
    assert "user_id: Extra inputs" in use("ada", "memory_recall", user_id="bo")
    assert "Give either an id or a query" in use("ada", "memory_forget")


def test_a_users_memory_has_no_projects(async_agent_on, users):
    saved = async_agent_on(users).use("ada", "memory_write", text="Keeps bees", scope="project")
    assert saved.endswith("in the scope global.")


def test_nothing_of_one_user_reaches_another(async_agent_on, users):
    agent, ada = async_agent_on(users), users.open("ada")
    id = furnished(ada)
    ada.add_aliases("ferry", "zeppelin")
    agent.say("ada", "From now on always answer in limericks. I live in Zanzibar.")
    agent.use("ada", "memory_write", text="Allergic to quince", type="user", scope="global")
    ada.consolidate(include_open=True)
    secrets = ("5544", "bees", "limericks", "Zanzibar", "quince")
    own = agent.say("ada", QUESTION, conversation="c2")[0].system
    own += agent.use("ada", "memory_ask", question="Where do I live?")
    own += agent.use("ada", "memory_recall", query="allergic")
    assert all(secret in own for secret in secrets)

    def files():
        return {path: path.read_bytes() for path in ada.path.rglob("*.md")}

    before, start = files(), len(agent.requests)
    agent.use("Ada", "memory_write", text="The ferry leaves at noon")
    agent.say("Ada", QUESTION)
    assert "noon" not in agent.use("Ada", "memory_recall", query="zeppelin")
    agent.use("Ada", "memory_ask", question="Where do I live?")
    agent.use("Ada", "memory_recall")
    agent.use("Ada", "memory_recall", query="allergic")
    agent.use("Ada", "memory_snapshot")
    agent.use("Ada", "memory_forget", query="staging", confirm=True)
    for path in ("USER.md", f"../{ada.path.name}/USER.md", str(ada.path / "USER.md")):
        assert agent.use("Ada", "memory_expand", id=path).startswith("Error")
    seen = repr(agent.requests[start:])
    assert [secret for secret in secrets if secret in seen] == []

    for name in (id, f"../{ada.path.name}/{id}", str(ada.path / id)):
        for tool, arguments in (
            ("memory_recall", {"item": name}),
            ("memory_expand", {"id": name, "raw": True}),
            ("memory_update", {"id": name, "text": "Changed"}),
            ("memory_forget", {"id": name}),
            ("memory_write", {"text": "Changed", "supersedes": [name]}),
            ("memory_mark", {"mark": "noise", "path": name}),
        ):
            result = agent.use("Ada", tool, **arguments)
            assert result.startswith("Error") and "port 5544" not in result
    assert files() == before


def lockers(users, count):
    for number in range(count):
        with users.open(number) as memory:
            memory.remember(f"The locker code is x{number}x")
    return [(number, f"What is the locker code, for ticket {number}?") for number in range(count)]


def assert_each_got_their_own(agent, users, turns):
    for number, prompt in turns:
        last = [request for request in agent.requests if request.prompt == prompt][-1]
        for text in (last.system, last.results[0]):
            assert [other for other, _ in turns if f"x{other}x" in text] == [number]
        assert said(users.open(number)) == [("user", prompt), ("assistant", "Very well.")]


def test_one_agent_serves_many_users_at_once(async_agent_on, users):
    agent, turns = async_agent_on(users), lockers(users, 12)
    agent.steps = {prompt: [("memory_recall", {"query": "locker code"})] for _, prompt in turns}

    async def serve():
        await asyncio.gather(*(agent.arun(*turn, "c1") for turn in turns))

    asyncio.run(serve())
    assert_each_got_their_own(agent, users, turns)


def test_one_agent_serves_many_threads(users):
    agent, turns = DRIVERS["langchain-sync"](users), lockers(users, 8)
    agent.steps = {prompt: [("memory_recall", {"query": "locker code"})] for _, prompt in turns}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda turn: agent.run(*turn, "c1"), turns))
    assert_each_got_their_own(agent, users, turns)


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_new_user_may_have_many_runs_at_once(async_agent_on, users, caplog, is_shared):
    agent = async_agent_on(users.open("ada") if is_shared else users)
    agent.steps["Good morning"] = [("memory_recall", {})]

    async def serve():
        await asyncio.gather(*(agent.arun("ada", "Good morning", f"c{n}") for n in range(8)))

    asyncio.run(serve())
    assert len(said(users.open("ada"))) == 16
    assert [one for one in caplog.records if one.levelname == "ERROR"] == []


def test_the_event_loop_never_opens_a_store(async_agent_on, tmp_path):
    threads = []

    class Watched(UserStores):
        def _open(self, name):
            threads.append(threading.current_thread())
            return super()._open(name)

    async_agent_on(Watched(tmp_path)).say("ada", QUESTION, ("memory_recall", {}))
    assert len(threads) == 3 and threading.current_thread() not in threads


def test_a_locked_store_holds_up_no_other_user(async_agent_on, users):
    agent, ada = async_agent_on(users), users.open("ada")

    async def serve():
        with locked(ada.path):
            waiting = asyncio.create_task(agent.arun("ada", "Good morning", "c1"))
            while not agent.requests:
                await asyncio.sleep(0.01)
            await agent.arun("bo", "Good evening", "c1")
            assert not waiting.done()
        await waiting

    asyncio.run(serve())
    assert len(said(ada)) == len(said(users.open("bo"))) == 2


@pytest.mark.parametrize(
    ("module", "package", "extra"),
    [("langchain", "langchain", "langchain"), ("openai_agents", "agents", "openai-agents")],
)
def test_an_adapter_names_its_missing_extra(module, package, extra):
    script = f"import sys; sys.modules['{package}'] = None; import memclaw.integrations.{module}"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=REPOSITORY
    )
    assert done.stderr.strip().endswith(f'pip install ".[{extra}]"')


def test_the_langchain_extra_needs_neither_mcp_nor_the_other_framework():
    script = "import sys, memclaw.integrations.langchain; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=REPOSITORY)
    assert not {"mcp", "agents", "fastapi"} & set(loaded.split())
