"""memclaw for the OpenAI Agents SDK: an input filter, capture and the tools."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any

from memclaw.core.errors import InvalidValueError, missing_extra

try:
    from agents import Agent, FunctionTool, ModelResponse, RunContextWrapper, RunHooks, Tool, Usage
    from agents.run import CallModelData, ModelInputData
except ImportError as error:
    raise ImportError(missing_extra(__name__, "openai-agents"), name=error.name) from error

from memclaw.capture.turns import content_text
from memclaw.core.model import ASSISTANT
from memclaw.integrations.exchange import Exchange, Messages, last_prompt
from memclaw.integrations.tools import MemoryTool, all_tools
from memclaw.integrations.users import UserStores, checked_source, owner_of
from memclaw.memory import Memory
from memclaw.text.roles import MACHINE

__all__ = ["MemoryTurn", "memory_tools"]

_HOST = "openai-agents"


class MemoryTurn(RunHooks[Any]):
    """Memory for one run: `input_filter` recalls, and as the run's `hooks` it captures.

    The SDK does not tell a filter which run calls it, so each run needs a MemoryTurn of its own.
    """

    def __init__(self, memory: Memory | UserStores, *, conversation: str | None = None) -> None:
        self._source, self._conversation = checked_source(memory), conversation
        # More than one if the user adds a message while the run goes on. Each has its replies.
        self._exchanges: list[tuple[Exchange, list[Mapping[str, Any]]]] = []
        self._agent: Agent[Any] | None = None
        self._usage: Usage | None = None
        self._has_ended = False

    async def input_filter(self, data: CallModelData[Any]) -> ModelInputData:
        """Adds the snapshot and recall to the instructions, which no session or server-side
        conversation keeps."""
        given = data.model_data
        exchange = self._exchange(data.context, data.agent, given.input, may_be_new=True)
        if not (context := await exchange.context_in_thread()):
            return given
        return ModelInputData(given.input, "\n\n".join(filter(None, (given.instructions, context))))

    async def on_agent_start(self, context: RunContextWrapper[Any], agent: Agent[Any]) -> None:
        exchange = self._exchange(context.context, agent, context.turn_input)
        # A run's agents share one Usage. A run that is resumed or retried has the same prompt.
        if self._usage is not None and self._usage is not context.usage:
            messages = _chat_messages(context.turn_input)
            if messages[last_prompt(messages)] not in ([], exchange.prompt):
                raise _reused()
        self._usage, self._agent = context.usage, agent

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        self._exchange(context.context, agent, context.turn_input)
        self._exchanges[-1][1].extend(_chat_messages(one.model_dump() for one in response.output))

    async def on_agent_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], output: Any
    ) -> None:
        self._exchange(context.context, agent, context.turn_input)
        self._has_ended = True
        for exchange, replies in self._exchanges:
            await asyncio.to_thread(exchange.capture, replies)

    def _exchange(
        self, context: object, agent: Agent[Any], items: Iterable[Any], *, may_be_new: bool = False
    ) -> Exchange:
        owner = owner_of(self._source, context)
        latest = self._exchanges[-1][0] if self._exchanges else None
        if self._has_ended or (latest and latest.owner != owner):
            raise _reused()
        # An agent that is called as a tool gets its prompt from a model, not from the user.
        if latest and not (may_be_new and agent is self._agent):
            return latest
        messages = _chat_messages(items)
        prompt = messages[last_prompt(messages)]
        # Where the server keeps the conversation, later steps hold no prompt.
        if latest and prompt[-1:] in ([], latest.prompt[-1:]):
            return latest
        exchange = Exchange(owner, _HOST, self._conversation, messages)
        if latest and prompt[: len(latest.prompt)] == latest.prompt and not self._exchanges[-1][1]:
            self._exchanges.pop()  # still unanswered, and so a part of the new prompt
        self._agent = agent
        self._exchanges.append((exchange, []))
        return exchange


def memory_tools(memory: Memory | UserStores) -> list[Tool]:
    """The tools of the MCP server, on the memory of whichever user the agent runs for."""
    return [_function_tool(checked_source(memory), tool) for tool in all_tools()]


def _function_tool(source: Memory | UserStores, tool: MemoryTool) -> FunctionTool:
    async def call(context: RunContextWrapper[Any], arguments: str) -> str:
        owner = owner_of(source, context.context)
        return (await asyncio.to_thread(tool.call, owner, arguments)).text

    # A strict schema would make every optional argument required.
    schema = tool.arguments.model_json_schema()
    return FunctionTool(tool.name, tool.description, schema, call, strict_json_schema=False)


def _reused() -> InvalidValueError:
    return InvalidValueError("This MemoryTurn belongs to another run. Make a new one for each run.")


def _chat_messages(items: Iterable[Mapping[str, Any]]) -> Messages:
    return [_chat_message(item) for item in items]


def _chat_message(item: Mapping[str, Any]) -> Mapping[str, Any]:
    if item.get("type") == "function_call":
        return {"role": ASSISTANT, "tool_calls": [item]}
    if isinstance(item.get("role"), str):
        return {"role": item["role"], "content": content_text(item.get("content"))}
    return {"role": MACHINE, "content": item.get("output")}
