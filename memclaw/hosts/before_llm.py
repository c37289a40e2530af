"""The hook for any agent: a prompt in, its context out. It only reads."""

from __future__ import annotations

import os

from memclaw.capture.turns import Turn, chat_turns
from memclaw.core.errors import InvalidValueError
from memclaw.hosts.hook import FINISHED_BY, RECALLED_BY, HookCall, Payload, Reply, text_in
from memclaw.hosts.registry import Host
from memclaw.store.projects import working_directory


def _hook(call: HookCall, payload: Payload) -> Reply:
    prompt = text_in(payload, "prompt")
    if prompt is None:
        raise InvalidValueError('Its input has no "prompt". Send {"prompt": "…"}.')
    conversation = payload.get("conversation")
    session = call.open_session(
        None if conversation is None else str(conversation),
        cwd=os.path.expanduser(text_in(payload, "cwd") or working_directory()),
    )
    snapshot = None
    if payload.get("snapshot") is True:
        snapshot = call.run("the snapshot", RECALLED_BY, session.snapshot)
    history = call.run("reading the history", FINISHED_BY, lambda: _history(payload)) or ()
    recalled = call.run(
        "recall", FINISHED_BY, lambda: session.recall(prompt, history, branch=session.branch())
    )
    return {"context": "\n".join(filter(None, (snapshot, recalled)))}


def _history(payload: Payload) -> list[Turn]:
    messages = payload.get("history")
    if messages is not None and not isinstance(messages, list):
        raise InvalidValueError(
            '"history" is not a list. Send [{"role": "user", "content": "…"}], oldest first.'
        )
    return list(chat_turns(messages or ()))


HOST = Host(hook=_hook, empty_reply={"context": ""})
