"""OpenCode: the events that its plugin sends, and the plugin's install.

OpenCode loads whatever lies in its plugins folder, so none of the user's settings are edited.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from memclaw.capture.turns import Turn
from memclaw.core.errors import InvalidValueError, missing_extra
from memclaw.core.model import USER
from memclaw.hosts.hook import FINISHED_BY, RECALLED_BY, HookCall, Payload, Reply, text_in
from memclaw.hosts.opencode_history import is_headless, read, turns_of, wants
from memclaw.hosts.registry import Host, ImportSource
from memclaw.hosts.transcripts import as_record, as_records

if TYPE_CHECKING:
    from memclaw.hosts.conversation import Session
    from memclaw.hosts.install.entries import Installation

_DATA_FOLDER = ".local/share/opencode"
_SHIPPED = Path(__file__).parent / "opencode_plugin/memclaw.js"


def _hook(call: HookCall, payload: Payload) -> Reply:
    event, info = text_in(payload, "event"), as_record(payload.get("session"))
    if not (event and text_in(info, "id")):
        raise InvalidValueError('Its input is not {"event": …, "session": {"id": …}}.')
    if info.get("parentID"):  # a subagent's prompts are not the user's
        return {}
    session = call.open_session(info["id"], cwd=text_in(info, "directory"))
    session.is_scripted = payload.get("isRun") is True or is_headless(info.get("permission"))
    if event == "snapshot":
        return {"snapshot": call.run("the snapshot", RECALLED_BY, session.snapshot)}
    messages = as_records(payload.get("messages"))
    if event == "prompt":
        earlier, said = (
            list(turns_of(some, is_scripted=session.is_scripted))
            for some in (messages[:-1], messages[-1:])
        )
        return _answer_prompt(call, session, earlier, said[0] if said else None)
    turns = list(turns_of(messages, is_scripted=session.is_scripted))
    call.capture(session, turns, close=event == "compacted")
    if event == "compacted":
        call.run("capture", FINISHED_BY, session.forget)
    return {}


def _answer_prompt(
    call: HookCall, session: Session, earlier: list[Turn], prompt: Turn | None
) -> Reply:
    snapshot = call.run("the snapshot", RECALLED_BY, session.snapshot)
    # A late step still counts its text as given, so what arrives during capture is sent.
    context: list[str] = []
    if prompt and prompt.role == USER:
        text, branch = prompt.text, session.branch()
        call.run(
            "recall",
            RECALLED_BY,
            lambda: context.append(session.recall(text, earlier, branch=branch)),
        )
        call.capture(session, [*earlier, prompt._replace(branch=branch, is_live=True)], close=False)
    warning = " ".join(call.switch_warnings)
    return {"snapshot": snapshot, "context": "".join(context), "warning": warning}


def _installation() -> Installation:
    from importlib.util import find_spec

    from memclaw.hosts.install import entries

    folder = entries.path_from_environment("XDG_CONFIG_HOME", "~/.config") / "opencode"
    steps = ["Restart OpenCode.", "Bring in your history: memclaw import opencode"]
    if not find_spec("mcp"):
        steps.append(missing_extra("Letting the agent search by itself", "mcp"))
    command = entries.command_file(folder / "plugins/memclaw.json")
    copies = ((folder / "plugins" / _SHIPPED.name, _SHIPPED),)
    return entries.Installation(
        "OpenCode", folder, (command,), tuple(steps), copies, program="opencode"
    )


def _data_folder() -> Path:
    from memclaw.hosts.install.entries import path_from_environment

    return path_from_environment("XDG_DATA_HOME", "~/.local/share") / "opencode"


def _sample(prompt: str, cwd: str) -> Payload:
    message = {"info": {"role": USER}, "parts": [{"type": "text", "text": prompt}]}
    return {"event": "prompt", "session": {"id": "-", "directory": cwd}, "messages": [message]}


HOST = Host(
    hook=_hook,
    sample=_sample,
    empty_reply={},
    install=_installation,
    history=ImportSource(
        wants,
        read,
        f"~/{_DATA_FOLDER} or an opencode.db",
        _DATA_FOLDER,
        ("opencode*.db",),
        locate=_data_folder,
    ),
)
