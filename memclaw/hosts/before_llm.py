"""The hook for any agent: a prompt in, its context out. It only reads."""

from __future__ import annotations

import os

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
    recalled = call.run("recall", FINISHED_BY, lambda: session.recall(prompt))
    return {"context": "\n".join(filter(None, (snapshot, recalled)))}


HOST = Host(hook=_hook, empty_reply={"context": ""})
