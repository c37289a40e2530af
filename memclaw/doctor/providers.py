"""Asks each provider that the user has configured one fixed question. No memory is sent."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from memclaw.core.errors import ProviderError
from memclaw.core.scopes import View
from memclaw.core.settings import Llm, Settings
from memclaw.doctor.findings import FAULT, NOTE, OK, CommandLine, Finding, counted
from memclaw.doctor.keys import without_keys
from memclaw.doctor.trials import PROMPT
from memclaw.index.reader import SqliteReader
from memclaw.library.library import Library
from memclaw.library.team import team_client
from memclaw.providers.chat import CallLimitError
from memclaw.providers.embeddings import Embedder
from memclaw.providers.http import resolve_secret
from memclaw.providers.llm import TEXT, ChatModel, object_of
from memclaw.store.layout import LOGIN_FILE

_LLM_SECONDS, _TEAM_SECONDS = 60.0, 10.0
# A server may have to be asked in each of its dialects.
_MOST_CALLS = 5


def check_llm(settings: Settings) -> Iterator[Finding]:
    llm = settings.llm._replace(timeout=min(settings.llm.timeout, _LLM_SECONDS))
    if not (model := ChatModel.of(llm)):
        if llm.provider != "none" and settings.retrieval.fallback != "vector":
            yield Finding(NOTE, f"llm.provider is {llm.provider}, but llm.model is empty. Set it.")
        return
    try:
        _ask(llm)
        yield Finding(OK, f"{model.identity} answers.")
    except ProviderError as error:
        yield Finding(FAULT, str(error))


def _ask(llm: Llm) -> None:
    def ask(calls: int) -> None:
        task = 'This is a test of the connection. Reply with the word "ready".'
        ChatModel(llm._replace(max_calls=calls)).ask(task, "Ready?", object_of(word=TEXT), ())

    try:
        # With one call, a server that is down or busy is not waited for.
        ask(1)
    except CallLimitError:
        ask(_MOST_CALLS)


def check_vectors(library: Library, command: CommandLine) -> Iterator[Finding]:
    settings = library.settings
    if settings.retrieval.fallback != "vector":
        if settings.embedding.provider:
            message = (
                "embedding.provider is set, but is not used until retrieval.fallback is vector."
            )
            yield Finding(NOTE, message, command("init", "--vectors"))
        return
    try:
        embedder = Embedder(settings)
        dimensions = len(embedder.embed_query(PROMPT))
    except ProviderError as error:
        yield Finding(FAULT, str(error))
        return
    state = library.index.read(View(), SqliteReader.vector_state)
    if state.model not in (None, embedder.identity):
        message = f"The vectors are from {state.model}, but the model is now {embedder.identity}."
        yield Finding(FAULT, message, command("index"))
    elif state.dimensions not in (0, dimensions):
        message = f"{embedder.identity} has changed, so the stored vectors no longer fit it."
        yield Finding(FAULT, message, command("index", "--rebuild"))
    elif state.missing:
        lacking = counted(state.missing, "memory has", "memories have")
        yield Finding(NOTE, f"{lacking} no vectors yet.", command("index"))
    else:
        yield Finding(OK, f"{embedder.identity} answers.")


def check_delivery(settings: Settings) -> Iterator[Finding]:
    """Nothing is sent, since a trial would reach a person."""
    briefing = settings.briefing
    secrets = {"smtp.password": briefing.smtp.password, "telegram.token": briefing.telegram.token}
    for name, value in secrets.items():
        try:
            resolve_secret(value, f"briefing.{name}")
        except ProviderError as error:
            yield Finding(FAULT, str(error))


def check_team(root: Path, command: CommandLine) -> Iterator[Finding]:
    if not (root / LOGIN_FILE).exists():
        return
    client = team_client(root)
    try:
        user = client.call("GET", "/me", timeout=_TEAM_SECONDS)
        yield Finding(OK, f"Signed in to {client.url} as {user.get('name')}.")
    except ProviderError as error:
        login = command("team", "login", client.url) if error.status == 401 else None
        yield Finding(FAULT, without_keys(str(error), [client.token]), login)
