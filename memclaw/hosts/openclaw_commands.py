"""MemoryClaw's chat commands, as the command lines that OpenClaw's plugin then runs."""

from __future__ import annotations

from memclaw.hosts.hook import Reply

# Named as on the command line, with what follows each in a chat. Brackets mean optional.
_COMMANDS = {
    "audit": ("[NUMBER]", "the newest memories"),
    "search": ("WORDS", "the memories that match"),
    "delete": ("FILE", "move a memory to the archive"),
    "delete-fact": ("FILE KEY", "remove a fact"),
    "restore": ("FILE", "bring a memory back"),
    "skills": ("", "the skills, with their status"),
    "patterns": ("[NUMBER]", "the steps that recur"),
    "consolidate": ("", "turn logs into episodes and facts now"),
}
_HELP = "\n".join(
    " ".join(filter(None, ("/mclaw", name, usage))) + f": {purpose}"
    for name, (usage, purpose) in _COMMANDS.items()
)


def chat_command(text: str, agent: str | None, *, is_room: bool) -> Reply:
    """Either the `arguments` to run memclaw with, or the `text` to answer."""
    if is_room:
        return {"text": "Others can read this chat, so memory commands work only in your own."}
    name, *rest = text.split(maxsplit=1) or ["audit"]
    if name not in _COMMANDS:
        return {"text": _HELP}
    usage = _COMMANDS[name][0]
    wanted = usage.split()
    given = rest[0].strip().split(maxsplit=len(wanted) - 1) if rest and wanted else []
    if len(given) < sum(not word.startswith("[") for word in wanted):
        return {"text": f"Use it like this: /mclaw {name} {usage}"}
    options = ["--all"] if name == "consolidate" else [f"--agent={agent}"] * bool(agent)
    # The advice would tell a chat that other scopes have a match.
    options += ["--no-advice"] * (name == "search")
    # After the two hyphens, nothing typed in a chat is taken for an option.
    return {"arguments": [name, *options, "--", *given]}
