"""Real agents of both frameworks behind one interface, on a model that a prompt scripts.

The model calls the tools that `Script.steps` lists for the prompt, one in each step, then answers.
"""

import asyncio
import json
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

from agents import Agent, RunConfig, Runner, SQLiteSession
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver

from memclaw.integrations import langchain, openai_agents
from memclaw.store.logs import turns_as_saved

INSTRUCTIONS = "Be brief."


class Request(NamedTuple):
    system: str
    prompt: str
    # What the tools have returned since the prompt.
    results: list[str]


class Script:
    def __init__(self):
        self.steps, self.requests, self.answer = {}, [], lambda request: "Very well."

    def reply(self, request):
        self.requests.append(request)
        steps = self.steps.get(request.prompt, ())[len(request.results) :]
        return steps[0] if steps else self.answer(request)


class ChatModel(BaseChatModel):
    script: Any
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        at = max(at for at, one in enumerate(messages) if one.type == "human")
        system = "".join(one.text for one in messages if one.type == "system")
        results = [one.text for one in messages[at:] if one.type == "tool"]
        reply = self.script.reply(Request(system, messages[at].text, results))
        if isinstance(reply, str):
            message = AIMessage(reply)
        else:
            call = {"name": reply[0], "args": reply[1], "id": uuid4().hex}
            message = AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=message)])


def responses_model(script):
    def respond(call):
        at = max(at for at, one in enumerate(call.input) if one.get("role") == "user")
        results = [one["output"] for one in call.input[at:] if "output" in one]
        reply = script.reply(Request(call.system_instructions, call.input[at]["content"], results))
        if isinstance(reply, str):
            return [assistant_message(reply, item_id=uuid4().hex)]
        return [function_call(reply[0], json.dumps(reply[1]), call_id=uuid4().hex)]

    return ScriptedModel([ModelStep.respond(respond) for _ in range(100)])


class _Driver(Script):
    def say(self, user, prompt, *steps, conversation="c1"):
        """Runs one turn, and returns the model's requests."""
        self.steps[prompt], start = steps, len(self.requests)
        if self.mode.startswith("sync"):
            self.run(user, prompt, conversation)
        else:
            asyncio.run(self.arun(user, prompt, conversation))
        return self.requests[start:]

    def use(self, user, tool, **arguments):
        return self.say(user, "Go on.", (tool, arguments), conversation=uuid4().hex)[-1].results[0]


class LangChain(_Driver):
    def __init__(self, mode, memory, before=(), after=(), **options):
        super().__init__()
        self.mode, self.saver, self.streamed = mode, InMemorySaver(), []
        self.agent = create_agent(
            ChatModel(script=self),
            middleware=[*before, langchain.MemoryMiddleware(memory), *after],
            **{
                "tools": langchain.memory_tools(memory),
                "system_prompt": INSTRUCTIONS,
                "checkpointer": self.saver,
            }
            | options,
        )

    def arguments(self, user, prompt, conversation):
        return {
            "input": {"messages": [{"role": "user", "content": prompt}]},
            "config": {"configurable": {"thread_id": f"{user}/{conversation}"}},
            "context": {"user_id": user},
        }

    def run(self, *turn):
        if self.mode == "sync":
            self.streamed.append(self.agent.invoke(**self.arguments(*turn)))
        else:
            modes = ["values", "updates", "messages"]
            self.streamed += self.agent.stream(**self.arguments(*turn), stream_mode=modes)

    async def arun(self, *turn):
        if self.mode == "async":
            self.streamed.append(await self.agent.ainvoke(**self.arguments(*turn)))
        else:
            modes = ["values", "updates", "messages"]
            async for chunk in self.agent.astream(**self.arguments(*turn), stream_mode=modes):
                self.streamed.append(chunk)

    def history(self):
        return repr([self.streamed, list(self.saver.list(None))])


class OpenAIAgents(_Driver):
    def __init__(self, mode, memory):
        super().__init__()
        self.mode, self.memory, self.sessions, self.results = mode, memory, {}, []
        tools = openai_agents.memory_tools(memory)
        self.agent = Agent(
            "Clerk", instructions=INSTRUCTIONS, tools=tools, model=responses_model(self)
        )

    def arguments(self, user, prompt, conversation):
        turn = openai_agents.MemoryTurn(self.memory, conversation=conversation)
        if (key := f"{user}/{conversation}") not in self.sessions:
            self.sessions[key] = SQLiteSession(key)
        return {
            "starting_agent": self.agent,
            "input": prompt,
            "context": {"user_id": user},
            "session": self.sessions[key],
            "hooks": turn,
            "run_config": RunConfig(call_model_input_filter=turn.input_filter),
        }

    def run(self, *turn):
        self.results.append(Runner.run_sync(**self.arguments(*turn)))

    async def arun(self, *turn):
        if self.mode == "async":
            self.results.append(await Runner.run(**self.arguments(*turn)))
        else:
            self.results.append(result := Runner.run_streamed(**self.arguments(*turn)))
            async for _ in result.stream_events():
                pass

    def history(self):
        kept = [asyncio.run(session.get_items()) for session in self.sessions.values()]
        return repr([kept, [result.to_input_list() for result in self.results]])


DRIVERS = {
    f"langchain-{mode}": partial(LangChain, mode)
    for mode in ("sync", "sync-stream", "async", "async-stream")
} | {f"openai-{mode}": partial(OpenAIAgents, mode) for mode in ("sync", "async", "async-stream")}


def logged(memory):
    """The turns in a memory's logs."""
    paths = sorted(memory.path.glob("logs/*.md"))
    return [turn for path in paths for turn in turns_as_saved(path.read_text(encoding="utf-8"))]


def said(memory):
    return [(turn.role, turn.text) for turn in logged(memory)]
