"""Every command, and a store in which the examples of --help work."""

import shlex

import click

from memclaw.cli.app import app
from tests.support import NOW
from tests.surface.sample import hook


def every_command(group=app, path=()):
    """Each with its name, such as "facts list"."""
    context = click.Context(group, **app.context_settings)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield " ".join((*path, name)), command
        if isinstance(command, click.Group):
            yield from every_command(command, (*path, name))


COMMANDS = dict(every_command())
PRINTING_JSON = {
    name for name, one in COMMANDS.items() if any("--json" in p.opts for p in one.params)
}


def examples_of(name):
    """The arguments of each, as a shell would pass them."""
    lines = (line.strip() for line in (COMMANDS[name].epilog or "").splitlines())
    return [shlex.split(one.partition(" < ")[0])[1:] for one in lines if one.startswith("memclaw ")]


def furnish(store, home, monkeypatch):
    monkeypatch.setenv("MEMCLAW_NOW", NOW.isoformat())
    store.write("config.yaml", "injection: {deadline: 30}\n")
    body = "Billing moved to Postgres, and the plan costs 9 a month.\n\nStaging uses port 5544."
    store.note("pricing-sync", body, summary="Pricing sync", tags=["billing"])
    store.write("archive/episodes/old-plan.md", "The old plan")
    store.write("semantic/people.md", "- Orla:\n  - phone: 555 0100\n")
    store.write("semantic/aliases.yaml", "boat: [skiff, dory]\n")
    store.write("USER.md", "- Prefers coffee\n")
    store.write("skills/release/SKILL.md", "---\nstatus: draft\n---\n## Steps\n1. Tag it.\n")
    (home / "questions.jsonl").write_text('{"question": "billing", "expected": ["pricing-sync"]}')
    for folder in ("vault", "clients/acme"):
        (home / folder).mkdir(parents=True)
        (home / folder / "comet.md").write_text("The comet returns in spring.")


def inject_and_mark(store):
    assert hook(store, "before-llm", {"prompt": "why did billing move to Postgres?"})["context"]
    store.open().mark("useful")
