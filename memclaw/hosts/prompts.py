"""A hook's work on a prompt, for a host whose transcript tells what was said before it."""

from __future__ import annotations

from memclaw.capture.turns import Turn
from memclaw.core.model import USER
from memclaw.hosts.conversation import Session
from memclaw.hosts.history import TranscriptFormat, latest_turns
from memclaw.hosts.hook import RECALLED_BY, HookCall


def answer_prompt(
    call: HookCall,
    session: Session,
    prompt: str,
    transcript: tuple[str, TranscriptFormat] | None,
    *,
    with_snapshot: bool = False,
) -> str:
    """Recalls for the prompt, and then logs it. Returns the text to inject."""
    # A late step still counts its text as given, so what arrives during capture is sent.
    context: list[str] = []
    branch = ""

    def recall() -> None:
        nonlocal branch
        if with_snapshot and not session.has_snapshot():
            context.append(session.snapshot())
        history = (latest_turns(*transcript) if transcript else None) or session.logged_history()
        branch = session.branch(history)
        context.append(session.recall(prompt, history, branch=branch))

    call.run("recall", RECALLED_BY, recall)
    turn = Turn(USER, prompt, branch=branch, is_live=True)
    call.capture(session, [turn], close=False, transcript=transcript)
    return "\n\n".join(filter(None, context))
