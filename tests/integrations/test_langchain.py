import asyncio
import json
from dataclasses import dataclass

import pytest
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    before_agent,
)
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.tools import create_retriever_tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.types import Command

from memclaw import FileError, InvalidValueError, Memory
from memclaw.integrations.langchain import MemoryRetriever, memory_tools
from tests.integrations.agents import LangChain, said

QUESTION = "Which port does staging use?"
ANSWERED = [("user", QUESTION), ("assistant", "Very well.")]


@pytest.fixture
def ada(users):
    with users.open("ada") as memory:
        memory.remember("Staging uses port 5544")
        yield memory


def test_documents_carry_the_explanation(ada):
    (ada.path / "semantic").mkdir(exist_ok=True)
    (ada.path / "semantic/projects.md").write_text("- staging port: 5544\n", encoding="utf-8")
    retriever = MemoryRetriever(ada, limit=1)
    fact, document = retriever.invoke("staging port")
    assert (fact.metadata["kind"], fact.page_content) == ("fact", "staging port: 5544")
    assert document.page_content == "Staging uses port 5544"
    metadata = json.loads(json.dumps(document.metadata))
    assert metadata["explanation"]["value"] == pytest.approx(metadata["score"], abs=1e-3)
    assert metadata["explanation"]["parts"] and metadata["verdict"] == "found"
    assert (ada.path / metadata["source"]).is_file()
    assert [one.id for one in asyncio.run(retriever.ainvoke("staging port"))] == [
        fact.id,
        document.id,
    ]
    assert retriever.invoke("zeppelin") == []


def test_a_failed_search_does_not_look_empty(tmp_path, users):
    with pytest.raises(FileError, match="no store"):
        MemoryRetriever(Memory(tmp_path / "missing")).invoke("staging")
    with pytest.raises(InvalidValueError, match="no user id"):
        MemoryRetriever(users).invoke("staging")
    with pytest.raises(InvalidValueError, match="no user id"):
        memory_tools(users)[0].invoke({})


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_in_an_agent_the_retriever_follows_the_user(users, ada, mode):
    tool = create_retriever_tool(MemoryRetriever(users), "search", "Searches memory.")
    agent = LangChain(mode, users, tools=[tool])
    assert "5544" in agent.use("ada", "search", query="staging")
    assert "5544" not in agent.use("bo", "search", query="staging")


def test_the_model_is_shown_the_arguments_of_the_mcp_tools(users):
    shown = {tool.name: convert_to_openai_tool(tool)["function"] for tool in memory_tools(users)}
    write = shown["memory_write"]
    assert write["description"].startswith("Save a decision")
    assert write["parameters"]["required"] == ["text"]
    assert "months later" in write["parameters"]["properties"]["text"]["description"]


def test_a_context_class_without_a_thread_or_system_prompt(users, ada):
    @dataclass
    class Context:
        user_id: str

    agent = LangChain("sync", users, system_prompt=None, checkpointer=None, context_schema=Context)
    examples = [("user", "Say hello."), ("assistant", "Hello.")]
    result = agent.agent.invoke({"messages": [*examples, QUESTION]}, context=Context("ada"))
    assert "5544" in agent.requests[0].system
    assert set(result) == {"messages"} and said(ada) == ANSWERED


def test_a_system_message_of_blocks_keeps_them(users, ada):
    system = SystemMessage([{"type": "text", "text": "Be kind."}])
    agent = LangChain("sync", users, system_prompt=system)
    (request,) = agent.say("ada", QUESTION)
    assert request.system.startswith("Be kind.") and "5544" in request.system
    assert len(system.content) == 1


def test_a_summary_neither_hides_the_prompt_nor_counts_as_the_users_words(users, ada):
    summarizer = FakeListChatModel(responses=["I live in Atlantis."])
    summary = SummarizationMiddleware(summarizer, trigger=("messages", 4), keep=("messages", 2))
    agent = LangChain("sync", users, before=[summary])
    requests = agent.say("ada", QUESTION, *[("memory_recall", {})] * 2)
    assert "Atlantis" in requests[-1].prompt and requests[-1].system == requests[0].system
    assert said(ada) == ANSWERED


def test_a_retried_model_call_recalls_once(users, ada):
    agent = LangChain("sync", users, before=[ModelRetryMiddleware(initial_delay=0, jitter=False)])

    def answer(request):
        if len(agent.requests) == 1:
            raise ConnectionError
        return "Very well."

    agent.answer = answer
    assert len(agent.say("ada", QUESTION)) == 2 and len(ada.injections()) == 1


def test_what_other_middleware_redacts_or_blocks_is_not_stored(users, ada):
    @before_agent(can_jump_to=["end"])
    def guard(state, runtime):
        if "forbidden" in state["messages"][-1].text:
            return {"messages": [AIMessage("No.")], "jump_to": "end"}
        return None

    agent = LangChain("sync", users, before=[guard], after=[PIIMiddleware("email")])
    agent.say("ada", "Write to ada@example.org")
    agent.say("ada", "Something forbidden")
    assert said(ada) == [("user", "Write to [REDACTED_EMAIL]"), ANSWERED[1]]


def test_an_interrupted_turn_is_captured_once_by_whoever_resumes_it(users, ada):
    def build(**options):
        approval = HumanInTheLoopMiddleware({"memory_write": True})
        return LangChain("sync", users, before=[approval], **options)

    first = build()
    first.say("ada", QUESTION, ("memory_write", {"text": "Keeps bees"}))
    assert said(ada) == []
    second = build(checkpointer=first.saver)
    resume = {"input": Command(resume={"decisions": [{"type": "approve"}]})}
    second.agent.invoke(**second.arguments("ada", "", "c1") | resume)
    assert "5544" in second.requests[0].system and said(ada) == ANSWERED


def test_a_run_without_a_new_prompt_captures_only_its_reply(users, ada):
    agent = LangChain("sync", users)
    agent.say("ada", QUESTION)
    agent.answer = lambda request: "One more thing."
    agent.agent.invoke(**agent.arguments("ada", "", "c1") | {"input": {"messages": []}})
    assert said(ada) == [*ANSWERED, ("assistant", "One more thing.")]
