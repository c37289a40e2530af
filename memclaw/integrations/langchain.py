"""memclaw for LangChain: agent middleware, a retriever and the tools."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Annotated, Any, NotRequired
from uuid import uuid4

from memclaw.core.errors import missing_extra

try:
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
    from langchain.agents.middleware.types import PrivateStateAttr
    from langchain_core.documents import Document
    from langchain_core.messages import (
        AIMessage,
        BaseMessage,
        ChatMessage,
        HumanMessage,
        SystemMessage,
    )
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.tools import BaseTool, ToolException
    from langgraph.runtime import Runtime, get_runtime
except ImportError as error:
    raise ImportError(missing_extra(__name__, "langchain"), name=error.name) from error

from memclaw.context.fence import harmless
from memclaw.core.model import ASSISTANT, USER
from memclaw.integrations.exchange import Exchange, Messages, last_prompt
from memclaw.integrations.failures import log_warnings
from memclaw.integrations.tools import MemoryTool, all_tools
from memclaw.integrations.users import Owner, UserStores, checked_source, owner_of
from memclaw.memory import Memory
from memclaw.search.results import Result, Retrieval
from memclaw.text.roles import MACHINE, role_of

__all__ = ["MemoryMiddleware", "MemoryRetriever", "memory_tools"]

_HOST = "langchain"
# A run that fails or is never resumed does not say so. Beyond this many, the idlest is dropped,
# and would recall anew if it went on.
_MAX_OPEN_EXCHANGES = 2000


class _State(AgentState[Any]):
    # Only ids, because the state is checkpointed and streamed: one for the run that goes on, and
    # that of the last message before it.
    memclaw_run: NotRequired[Annotated[str | None, PrivateStateAttr]]
    memclaw_after: NotRequired[Annotated[str | None, PrivateStateAttr]]


class MemoryMiddleware(AgentMiddleware[_State, Any, Any]):
    """Adds the snapshot and recall to the model's system message, and captures each turn."""

    state_schema = _State

    def __init__(self, memory: Memory | UserStores) -> None:
        self._source = checked_source(memory)
        self._open: dict[tuple[Owner, str | None], Exchange] = {}
        self._lock = threading.Lock()

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        owner_of(self._source, runtime.context)  # a run without a user ends before it begins
        last = state["messages"][-1].id if state["messages"] else None
        return {"memclaw_run": uuid4().hex, "memclaw_after": last}

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return self.before_agent(state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        exchange = self._exchange(request.state, request.runtime)
        return handler(_with_context(request, exchange.context()))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        exchange = self._exchange(request.state, request.runtime)
        return await handler(_with_context(request, await exchange.context_in_thread()))

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        # There is no run if earlier middleware, such as a guardrail, jumped past `before_agent`.
        if state.get("memclaw_run"):
            self._exchange(state, runtime, is_ending=True).capture(_before_and_since(state)[1])
        return {"memclaw_run": None, "memclaw_after": None}

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def _exchange(
        self, state: Mapping[str, Any], runtime: Runtime[Any], *, is_ending: bool = False
    ) -> Exchange:
        """It keeps the prompt, which a summary may replace in the state before the run ends."""
        owner, run = owner_of(self._source, runtime.context), state.get("memclaw_run")
        with self._lock:
            if (exchange := self._open.pop((owner, run), None)) is None:
                thread = runtime.execution_info and runtime.execution_info.thread_id
                exchange = Exchange(owner, _HOST, thread, _before_and_since(state)[0], run)
            if run and not is_ending:
                self._open[owner, run] = exchange
            if len(self._open) > _MAX_OPEN_EXCHANGES:
                del self._open[next(iter(self._open))]
        return exchange


class MemoryRetriever(BaseRetriever):
    """The facts and memories that a query finds, each with its explanation in `metadata`."""

    memory: Memory | UserStores
    limit: int | None = None

    def __init__(self, memory: Memory | UserStores, *, limit: int | None = None, **fields: Any):
        fields |= {"memory": checked_source(memory), "limit": limit}
        super().__init__(**fields)

    def _get_relevant_documents(self, query: str, **_: Any) -> list[Document]:
        with _running_owner(self.memory).borrow() as memory:
            found = memory.retrieve(query, self.limit)
        log_warnings(found.warnings)
        return [*_fact_documents(found), *(_document(result, found) for result in found.results)]


def memory_tools(memory: Memory | UserStores) -> list[BaseTool]:
    """The tools of the MCP server, on the memory of whichever user the agent runs for."""
    return [
        _Tool(
            name=tool.name,
            description=tool.description,
            args_schema=tool.arguments.model_json_schema(),
            handle_tool_error=True,
            source=checked_source(memory),
            tool=tool,
        )
        for tool in all_tools()
    ]


class _Tool(BaseTool):
    """In an async run, LangChain calls this and the retriever in a thread."""

    source: Any
    tool: Any

    def _run(self, /, **arguments: Any) -> str:
        tool: MemoryTool = self.tool
        outcome = tool.call(_running_owner(self.source), arguments)
        if outcome.is_error:
            raise ToolException(outcome.text)
        return outcome.text


def _running_owner(source: Memory | UserStores) -> Owner:
    try:
        runtime: Runtime[Any] | None = get_runtime()
    except (RuntimeError, KeyError):  # outside a graph
        runtime = None
    return owner_of(source, runtime and runtime.context)


def _with_context(request: ModelRequest[Any], context: str) -> ModelRequest[Any]:
    if not context:
        return request
    system = request.system_message or SystemMessage("")
    content = (
        [*system.content, {"type": "text", "text": context}]
        if isinstance(system.content, list)
        else "\n\n".join(filter(None, (system.content, context)))
    )
    return request.override(system_message=system.model_copy(update={"content": content}))


def _before_and_since(state: Mapping[str, Any]) -> tuple[Messages, Messages]:
    """The messages that the run began with, and those that it has added."""
    messages, after = _chat_messages(state["messages"]), state.get("memclaw_after")
    ends = (end for end, one in enumerate(state["messages"], 1) if after and one.id == after)
    end = next(ends, last_prompt(messages).stop)
    return messages[:end], messages[end:]


def _role_of(message: BaseMessage) -> str:
    # Middleware marks what it writes in the user's role, such as a summary.
    if "lc_source" in message.additional_kwargs:
        return MACHINE
    if isinstance(message, ChatMessage):
        return role_of(message.role)
    if isinstance(message, HumanMessage):
        return USER
    return ASSISTANT if isinstance(message, AIMessage) else MACHINE


def _chat_messages(messages: Iterable[BaseMessage]) -> Messages:
    return [
        {
            "role": _role_of(message),
            "content": str(message.text),
            "tool_calls": [
                {"name": call["name"], "input": call["args"]}
                for call in getattr(message, "tool_calls", ())
            ],
        }
        for message in messages
    ]


def _document(result: Result, found: Retrieval) -> Document:
    quote = result.quote
    answer = result.task.outcome if result.task else result.reply and result.reply.readable
    texts = (quote.readable, answer if answer not in (None, quote.readable) else None)
    return Document(
        harmless("\n".join(filter(None, texts))),
        id=f"{quote.path}:{quote.lines[0]}",
        metadata=result.to_dict() | {"kind": "memory", "source": quote.path} | _verdict(found),
    )


def _fact_documents(found: Retrieval) -> list[Document]:
    """A fact has no score, so what explains it is the verdict."""
    shared = {"kind": "fact", "explanation": found.verdict_explanation.to_dict()} | _verdict(found)
    return [
        Document(
            harmless(f"{fact.entity} {fact.field}".rstrip() + f": {fact.value}")
            + (f" ({harmless(fact.period)})" if fact.period else ""),
            id=f"{fact.path}:{fact.line}",
            metadata=fact._asdict() | {"source": fact.path} | shared,
        )
        for fact in found.facts
    ]


def _verdict(found: Retrieval) -> dict[str, Any]:
    return {"verdict": found.verdict, "verdict_explanation": found.verdict_explanation.to_dict()}
