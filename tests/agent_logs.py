"""Writes logs of agent work. Without `edited` and `branch` they have the first release's form."""

ROOT_CAUSE = "Root cause: stderr is never drained."


def task(prompt, outcome, edited="", branch=""):
    notes = f"; edited: {edited}" * bool(edited) + f"; branch: {branch}" * bool(branch)
    return [
        ("user", prompt, ""),
        ("assistant", "Let me look at the code first.", "; tools: Read, Grep"),
        ("assistant", "Now let me check the callers.", f"; tools: Edit{notes}"),
        *[("assistant", outcome, "")] * bool(outcome),
    ]


def write_log(store, turns, day="2026-12-01", title=None):
    head = f"timestamp: {day}T10:00:00Z\nclosed: true\n" + f"title: {title}\n" * bool(title)
    body = "".join(
        f"\n### {role} ({day} 10:{at:02})\n\n{text}\n\n<!-- turn {at:02x}{notes} -->\n"
        for at, (role, text, notes) in enumerate(turns)
    )
    store.write(f"logs/{day}_raw.md", f"---\n{head}---\n{body}")
