"""The tools. A method's name, arguments and docstring are what the agent reads."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from memclaw.core.errors import InvalidValueError
from memclaw.mcp import replies
from memclaw.mcp.replies import render_answer
from memclaw.memory import Memory, library_of

_Id = Annotated[str, Field(description="A memory's id, as memory_recall shows it.")]
_Summary = Annotated[str | None, Field(description="One line that says what it is about.")]
_Tags = Annotated[list[str] | None, Field(description="A few topics; a/b is a subtopic of a.")]


class Tools:
    def __init__(self, open_memory: Callable[[], Memory]) -> None:
        self._open = open_memory

    def memory_recall(
        self,
        query: Annotated[
            str | None, Field(description='Keywords or a question; "last week" works too.')
        ] = None,
        clue: Annotated[str | None, Field(description="A topic from the overview.")] = None,
        item: Annotated[str | None, Field(description="A memory's id, to read it all.")] = None,
        limit: Annotated[int | None, Field(ge=1, le=100, description="Most memories.")] = None,
    ) -> str:
        """Recall from long-term memory. Give one of query, clue and item, or none of them for an
        overview of the topics (clues)."""
        # Some models fill every argument, the unused ones with empty text.
        query, clue, item = ((text or "").strip() for text in (query, clue, item))
        if sum(map(bool, (query, clue, item))) > 1:
            raise InvalidValueError("Give only one of query, clue and item.")
        with self._open() as memory:
            if query:
                return replies.retrieval(memory.retrieve(query, limit, thorough=True))
            library = library_of(memory)
            warnings = library.check_files(library.view())
            if clue:
                return replies.clue(memory.clue(clue, limit or 30), warnings)
            if item:
                return replies.excerpt(memory.show(item), warnings)
            return replies.overview(memory.clues(), memory.audit(5), warnings)

    def memory_ask(
        self, question: Annotated[str, Field(description="One question, in plain words.")]
    ) -> str:
        """Answer a question from long-term memory, with exact words, speaker, place and date, and
        whether anything later changes it. Says so when memory does not hold the answer."""
        with self._open() as memory:
            return render_answer(memory.ask(question))

    def memory_expand(
        self,
        id: _Id,
        line: Annotated[int | None, Field(ge=1, description="Show the lines around it.")] = None,
        context: Annotated[int, Field(ge=0, le=1000, description="Lines on either side.")] = 10,
        raw: Annotated[bool, Field(description="Read the dialogue behind the memory.")] = False,
    ) -> str:
        """Read more of a recalled memory: first the lines around a quote, and then, if its exact
        words matter, the raw dialogue that it came from."""
        with self._open() as memory:
            return replies.excerpt(memory.show(id, line=line, context=context, log=raw))

    def memory_write(
        self,
        text: Annotated[str, Field(description="Complete enough to be understood months later.")],
        summary: _Summary = None,
        tags: _Tags = None,
        type: Annotated[
            Literal["project", "user", "feedback", "reference", "episode"],
            Field(description="user: about the user. feedback: how they want work done."),
        ] = "project",
        scope: Annotated[
            str | None,
            Field(description="global or project. Default: global for user and feedback."),
        ] = None,
        supersedes: Annotated[
            list[str] | None, Field(description="Ids of memories that this one makes outdated.")
        ] = None,
    ) -> str:
        """Save a decision, preference or fact for later conversations. Secrets are redacted."""
        with self._open() as memory:
            chosen = library_of(memory).caller.agents_scope(memory.path, scope, type)
            id = memory.remember(
                text,
                summary=summary,
                tags=tags or (),
                type=type,
                scope=chosen,
                supersedes=supersedes or (),
            )
        return f"Saved {id} in the scope {chosen}."

    def memory_update(
        self,
        id: _Id,
        text: Annotated[str | None, Field(description="Replaces the whole body.")] = None,
        summary: _Summary = None,
        tags: _Tags = None,
    ) -> str:
        """Correct a memory. What is not given stays, and the earlier version is archived. When
        something has changed since, use memory_write with supersedes instead."""
        with self._open() as memory:
            # An argument that a model filled with nothing must not erase anything.
            id = memory.update(id, text or None, summary=summary or None, tags=tags or None)
        return f"Updated {id}."

    def memory_forget(self, id: _Id) -> str:
        """Move a memory, with its raw dialogue, to the archive, where it is no longer recalled."""
        with self._open() as memory:
            path = memory.delete(id)
        return (
            f"Moved to {path}. The user can bring it back with `memclaw restore`, "
            "or erase it with `memclaw delete --purge`."
        )

    def memory_snapshot(
        self,
        action: Literal["show", "add", "replace", "remove"] = "show",
        file: Annotated[
            Literal["memory", "user"], Field(description="user holds what is about the user.")
        ] = "memory",
        text: Annotated[str | None, Field(description="The new entry.")] = None,
        old: Annotated[
            str | None, Field(description="A part of the one entry to replace or remove.")
        ] = None,
    ) -> str:
        """Show the notes that every conversation starts with, or edit an entry of MEMORY.md or
        USER.md. Both are small and seen in every project, so keep them for what always matters."""
        if action == "show" and (text or old):
            raise InvalidValueError("Nothing was saved. Give the action add, replace or remove.")
        with self._open() as memory:
            if action == "show":
                return memory.snapshot() or "The snapshot is empty."
            return replies.entries(file, memory.edit_snapshot(file, action, text, old=old))
