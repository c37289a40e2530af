import asyncio
from types import SimpleNamespace

import pytest
from agents import Agent, RunConfig, RunInputQueue, Runner, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

from memclaw import InvalidValueError
from memclaw.integrations.openai_agents import MemoryTurn, memory_tools
from tests.integrations.agents import said

QUESTION = "Which port does staging use?"
ANSWERED = [("user", QUESTION), ("assistant", "Very well.")]
ANSWER = [assistant_message("Very well.")]


@pytest.fixture
def ada(users):
    with users.open("ada") as memory:
        memory.remember("Staging uses port 5544")
        yield memory


def calls(tool, arguments="{}"):
    return [function_call(tool, arguments, call_id=f"call-{tool}")]


def run(agent, turn, prompt=QUESTION, user="ada", config=(), **options):
    config = RunConfig(call_model_input_filter=turn.input_filter, **dict(config))
    if isinstance(prompt, str | list):
        options["context"] = SimpleNamespace(user_id=user)
    return asyncio.run(Runner.run(agent, prompt, hooks=turn, run_config=config, **options))


def test_a_conversation_on_the_server_keeps_the_recall_and_is_sent_none_to_store(users, ada):
    model = ScriptedModel([calls("memory_snapshot"), ANSWER])
    agent = Agent("Clerk", model=model, tools=memory_tools(users))
    run(agent, MemoryTurn(users), conversation_id="conv_1")
    first, second = model.calls
    assert QUESTION not in repr(second.input) and "port 5544" not in repr(first.input)
    assert "5544" in first.system_instructions == second.system_instructions
    assert said(ada) == ANSWERED


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_handoff_is_the_same_turn(users, ada, is_nested):
    expert = Agent("Expert", model=ScriptedModel([ANSWER]))
    clerk = Agent("Clerk", model=ScriptedModel([calls("transfer_to_expert")]), handoffs=[expert])
    run(clerk, MemoryTurn(users), config={"nest_handoff_history": is_nested})
    assert "5544" in expert.model.calls[0].system_instructions
    assert said(ada) == ANSWERED and len(ada.injections()) == 1


def test_what_a_model_tells_an_inner_agent_is_not_the_users_words(users, ada):
    inner = Agent("Inner", model=ScriptedModel([[assistant_message("Done.")]]))
    model = ScriptedModel([calls("ask", '{"input": "I live in Atlantis."}'), ANSWER])
    run(Agent("Clerk", model=model, tools=[inner.as_tool("ask", "Asks.")]), MemoryTurn(users))
    assert "5544" in model.calls[1].system_instructions
    assert said(ada) == ANSWERED and len(ada.injections()) == 1


def test_an_agent_that_goes_on_from_an_answer_captures_only_its_own(users, ada):
    agent = Agent("Clerk", model=ScriptedModel([ANSWER, [assistant_message("Checked.")]]))
    result = run(agent, MemoryTurn(users, conversation="c1"))
    run(agent, MemoryTurn(users, conversation="c1"), result.to_input_list())
    assert said(ada) == [*ANSWERED, ("assistant", "Checked.")]


def test_a_message_added_during_the_run_is_recalled_for_and_captured(users, ada):
    queue = RunInputQueue()

    @function_tool
    async def wait() -> str:
        queue.add_input(QUESTION)
        return "Waited."

    model = ScriptedModel([calls("wait"), ANSWER])
    agent = Agent("Clerk", model=model, tools=[wait])
    run(agent, MemoryTurn(users, conversation="c1"), "Hold on.", config={"input_queue": queue})
    assert ["5544" in (call.system_instructions or "") for call in model.calls] == [False, True]
    assert [turn for turn in said(ada) if turn[1]] == [("user", "Hold on."), *ANSWERED]


@pytest.mark.parametrize("is_same_turn", [False, True])
def test_a_run_that_waits_for_approval_is_captured_once(users, ada, is_same_turn):
    @function_tool(needs_approval=True)
    def deploy() -> str:
        return "Deployed."

    agent = Agent("Clerk", model=ScriptedModel([calls("deploy"), ANSWER]), tools=[deploy])
    result = run(agent, turn := MemoryTurn(users))
    state = result.to_state()
    state.approve(result.interruptions[0])
    run(agent, turn if is_same_turn else MemoryTurn(users), state)
    assert "5544" in agent.model.calls[1].system_instructions and said(ada) == ANSWERED


def test_a_turn_is_not_used_for_another_run(users, ada):
    agent = Agent("Clerk", model=ScriptedModel([ConnectionError(), ANSWER]))
    with pytest.raises(ConnectionError):
        run(agent, turn := MemoryTurn(users))
    for other in ({"user": "bo"}, {"prompt": "Good morning"}):
        with pytest.raises(InvalidValueError, match="another run"):
            run(agent, turn, **other)
    run(agent, turn)
    with pytest.raises(InvalidValueError, match="another run"):
        run(agent, turn)
    assert said(ada) == ANSWERED and said(users.open("bo")) == []


def test_the_filter_and_the_hooks_each_work_alone(users, ada):
    agent, context = Agent("Clerk", model=ScriptedModel([ANSWER] * 2)), {"user_id": "ada"}
    blocks = [{"role": "user", "content": [{"type": "input_text", "text": QUESTION}]}]
    config = RunConfig(call_model_input_filter=MemoryTurn(users).input_filter)
    asyncio.run(Runner.run(agent, blocks, context=context, run_config=config))
    assert "5544" in agent.model.calls[0].system_instructions and said(ada) == []
    asyncio.run(Runner.run(agent, blocks, context=context, hooks=MemoryTurn(users)))
    assert agent.model.calls[1].system_instructions is None and said(ada) == ANSWERED


def test_arguments_that_are_no_json_go_back_to_the_model(users):
    model = ScriptedModel([calls("memory_recall", '{"query": '), ANSWER])
    run(Agent("Clerk", model=model, tools=memory_tools(users)), MemoryTurn(users))
    assert "Invalid JSON" in model.calls[1].input[-1]["output"]
