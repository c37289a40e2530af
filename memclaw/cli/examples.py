"""The examples that end each command's --help. A test parses every one, and runs most."""

from __future__ import annotations

import click

START_HERE = (
    ("memclaw install", "Give your agents a memory."),
    ('memclaw remember "Staging uses port 5544"', "Save something yourself."),
    ("memclaw retrieve staging port --explain", "Find it, and see why."),
)

# Each line is a command with its arguments, without the leading "memclaw".
EXAMPLES = {
    "retrieve": (
        "retrieve staging port",
        'retrieve "why did billing move?" --explain',
        'retrieve invoices --since "last month" --all-scopes',
    ),
    "ask": ('ask "which port does staging use?"',),
    "search": ("search billing --limit 50",),
    "index-search": ("index-search billing",),
    "list": (
        "list",
        'list --tag billing --since "last month"',
        "list --type feedback --scope project:shop --json",
    ),
    "audit": ("audit 20",),
    "show": ("show pricing-sync", "show episodes/pricing-sync.md:6 --context 2"),
    "clues": ("clues", "clues billing"),
    "why-not": (
        'why-not "subscription fees" Pricing sync',
        "why-not fees episodes/pricing-sync.md --limit 3",
    ),
    "injections": ("injections", "injections 1 --explain"),
    "mark": ("mark noise", "mark useful --item episodes/pricing-sync.md", "mark clear"),
    "aliases": ("aliases add fees pricing", "aliases list"),
    "aliases list": ("aliases list", "aliases list k8s"),
    "aliases add": ("aliases add boat skiff dory",),
    "aliases remove": ("aliases remove boat dory",),
    "aliases suggest": ("aliases suggest",),
    "eval": ("eval questions.jsonl",),
    "remember": (
        'remember "Staging uses port 5544" --tag staging',
        'remember "We deploy on Tuesdays" --scope project:shop',
        'remember "The plan costs 12 a month" --supersedes pricing-sync',
    ),
    "update": ("update pricing-sync --tags billing,plans", 'update pricing-sync "It costs 12"'),
    "delete": ("delete pricing-sync", "delete pricing-sync --purge"),
    "forget": ("forget Orla phone --dry-run", "forget Orla phone --yes"),
    "restore": ("restore episodes/old-plan.md",),
    "facts": ("facts", "facts list Orla", "facts review"),
    "facts list": ("facts list", "facts list Orla --history"),
    "facts review": ("facts review", "facts review accept 3fa9c1"),
    "facts delete": ('facts delete people "Orla phone"',),
    "snapshot": ("snapshot", 'snapshot add user "Prefers tea"'),
    "snapshot add": ('snapshot add memory "Releases go out on Tuesdays"',),
    "snapshot replace": ('snapshot replace user coffee "Prefers tea"',),
    "snapshot remove": ("snapshot remove user coffee",),
    "install": ("install", "install claude-code --dry-run"),
    "uninstall": ("uninstall codex",),
    "import": ("import claude-code", "import chatgpt ~/Downloads/export.zip"),
    "sources": ("sources add ~/vault", "sources list"),
    "sources add": ("sources add ~/vault", "sources add ~/clients/acme --scope client:acme"),
    "sources list": ("sources list",),
    "sources remove": ("sources remove ~/vault",),
    "hook": ("hook before-llm < prompt.json",),
    "mcp": ("mcp", "mcp --project shop"),
    "consolidate": ("consolidate", "consolidate --all --dry-run"),
    "schedule": ("schedule", "schedule --install"),
    "briefing": ("briefing", "briefing --midnight"),
    "patterns": ("patterns", "patterns 3"),
    "compile": ("compile",),
    "skills": ("skills", "skills approve release"),
    "skills list": ("skills list --all-scopes",),
    "skills approve": ("skills approve release",),
    "skills reject": ("skills reject release",),
    "serve": ("serve", "serve --port 0 --project shop"),
    "sync": ("sync --remote git@git.example:orla/memory.git", "sync"),
    "team": ("team login https://memory.example", "team publish pricing-sync"),
    "team login": ("team login https://memory.example",),
    "team logout": ("team logout",),
    "team publish": ("team publish pricing-sync", "team publish --scope project:shop --dry-run"),
    "team unpublish": ("team unpublish episodes/pricing-sync.md",),
    "team export": ("team export team-backup",),
    "team grant": ("team grant orla project:shop --level read",),
    "team revoke": ("team revoke orla project:shop",),
    "team init": ("team init",),
    "team add-user": ("team add-user orla", "team add-user bramwell --guest --days 7"),
    "team token": ("team token orla --days 30",),
    "team revoke-tokens": ("team revoke-tokens orla",),
    "team users": ("team users",),
    "team serve": ("team serve --init",),
    "init": ("init", "init --vectors"),
    "index": ("index", "index --rebuild"),
    "status": ("status",),
    "doctor": ("doctor", "doctor --json"),
}


def add_examples(command: click.Command, path: str) -> None:
    if path in EXAMPLES and not command.epilog:
        lines = "".join(f"\n  memclaw {example}" for example in EXAMPLES[path])
        # \b keeps click from joining the lines.
        command.epilog = f"\b\nExamples:{lines}"
    for name, inner in command.commands.items() if isinstance(command, click.Group) else ():
        add_examples(inner, f"{path} {name}")
