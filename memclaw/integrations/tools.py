"""The MCP tools, for frameworks that call them in their own process."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from inspect import signature
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from memclaw.context.fence import defused
from memclaw.core.errors import FileError, MemclawError
from memclaw.core.records import NamedTuple
from memclaw.integrations.failures import log_failure
from memclaw.integrations.users import Owner
from memclaw.mcp.replies import MAX_TOKENS
from memclaw.mcp.tools import define_tools
from memclaw.memory import Memory
from memclaw.text.tokens import cut_to_tokens


class Outcome(NamedTuple):
    text: str
    is_error: bool = False


class MemoryTool(NamedTuple):
    name: str
    description: str
    arguments: type[BaseModel]

    def call(self, owner: Owner, given: str | dict[str, Any]) -> Outcome:
        """`given` is the model's arguments, or their JSON. No argument chooses the user."""
        try:
            model = self.arguments
            read = (
                model.model_validate_json(given or "{}")
                if isinstance(given, str)
                else model.model_validate(given)
            )
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, one['loc'])) or 'arguments'}: {one['msg']}."
                for one in error.errors()
            )
            return _failed(" ".join(problems))
        arguments = dict(read)
        if owner.store_name:  # a user's store is one scope, and the server's folder is no project
            arguments.pop("scope", None)
        functions = {tool.function.__name__: tool.function for tool in define_tools(owner.open)}
        try:
            return Outcome(functions[self.name](**arguments))
        except Exception as error:
            # The other errors refuse a request, which is for the model to mend.
            if isinstance(error, FileError) or not isinstance(error, MemclawError):
                log_failure(self.name, error)
            is_known = isinstance(error, MemclawError)
            return _failed(str(error) if is_known else "Memory is not available.")


@cache
def all_tools() -> tuple[MemoryTool, ...]:
    return tuple(
        MemoryTool(tool.function.__name__, tool.description, _arguments_of(tool.function))
        for tool in define_tools(Memory)  # only read, never called
    )


def _arguments_of(function: Callable[..., str]) -> type[BaseModel]:
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints[name], ... if one.default is one.empty else one.default)
        for name, one in signature(function).parameters.items()
    }
    return create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)


def _failed(message: str) -> Outcome:
    # An error can quote stored text.
    return Outcome(f"Error: {cut_to_tokens(defused(message), MAX_TOKENS - 50)}", is_error=True)
