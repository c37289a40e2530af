"""A note keeps its scope or is hidden with a warning. It never becomes global."""

import json

import pytest

from tests.support import NOW

BODY = "\nThe ferry leaves at noon.\n"
KEPT = [
    "---\ntitle: a: b\n  scope: client:acme\n---",
    "---\ntitle: Ferry\n  scope: client:acme\n---",
    "---\ntitle: a: b\nmetadata:\n  scope: client:acme\n---",
    "---\nextra:\n  scope: client:acme\n---",
    "---\nscope：client：acme\n---",
    "---\ntitle: a\nscope： client:acme\n---",
    "---\nscope:client:acme\n---",
    "---\nscope:\xa0client:acme\n---",
    "---\nscope = client:acme\n---",
    "---\n- scope: client:acme\n---",
    "---\nscope: client: acme\n---",
    "---\nscopes: [client:acme]\n---",
    "---\nscope: client:acme\nscope: global\n---",
    "---\nscope: client:acme\n",
    "----\nscope: client:acme\n----",
    "--\nscope: client:acme\n--",
    "—\nScope: “client:acme”\n—",
    " ---\n scope: client:acme\n ---",
    "---yaml\nscope: client:acme\n---",
    "\u200b---\nscope: client:acme\n---",
    "```yaml\nscope: client:acme\n```",
    "<!-- exported -->\n---\nscope: client:acme\n---",
    "<!-- a\n\nb -->\n\n---\ntitle: a\n\nscope: client:acme\n---",
    "# Ferry\n\n---\nscope: client:acme\n---",
    "<!-- scope: client:acme -->",
    "scope: client:acme\n---",
    "scope: client:acme\n",
    "---\ncreated: 2026-01-01\n---\n---\nscope: client:acme\n---",
    '+++\nscope = "client:acme"\n+++',
    "+++\nscope: client:acme\n+++",
    '+++\ntitle = a b\nscope = "client:acme"\n+++',
    '+++\n[extra]\nscope = "client:acme"\n+++',
    '{\n"scope": "client:acme",\n}',
    '{"scope": "client:acme"}',
    "---\ntitle: <private>a\nscope: client:acme\n---\n</private>",
    "<private>\n---\nscope: client:acme\n---\n</private>",
]
HIDDEN = [
    "---\nscope: acme\n---",
    "----\nscope: acme\n----",
    "---\ntitle: a: b\n  scope: clint:acme\n---",
    "---\nscope: [client:acme, project:shop]\n---",
    "---\nscope: client:acme\nscope: client:zenith\n---",
    "---\nscope: {client: acme, project: shop}\n---",
    "---\nscope: <private>client:acme</private>\n---",
    "+++\nscope = acme\n+++",
]
GLOBAL = [
    "Scope: the east wing\n",
    "# Plan\n\nWe talked.\n\nscope: client:acme\n",
    "---\ntitle: Scope of the project: ferries\nscope: global\n---",
    "---\ntitle: The scope of it\nscopes: [read, write]\n---",
    "---\nscope:\n---",
    "---\ntitle: a\n---\nScope: project: build a pier\n",
    "Project scope: two piers\n\n---",
]


@pytest.mark.parametrize("head", KEPT + HIDDEN)
def test_a_scope_that_is_written_badly_is_not_global(store, head):
    for name in ("episodes/a.md", "MEMORY.md"):
        store.write(name, head + BODY)
    anyone, acme = store.open(), store.open(client="acme")
    assert not anyone.retrieve("ferry").results and "ferry" not in anyone.snapshot()
    assert bool(acme.retrieve("ferry").results) == (head in KEPT)
    if head in HIDDEN:
        assert "only --all-scopes finds" in str(anyone.status())


@pytest.mark.parametrize("head", GLOBAL)
def test_the_word_scope_alone_hides_nothing(store, head):
    store.write("episodes/a.md", head + BODY)
    assert store.ids("ferry") == ["episodes/a.md"]


@pytest.mark.parametrize("fields", [{"Scope": "client:acme"}, {"_meta": {"scope": "client:acme"}}])
def test_a_skill_keeps_its_scope(store, fields):
    store.write("skills/a.json", json.dumps({"status": "approved", "steps": ["Ferry"]} | fields))
    assert not store.open().skills() and store.open(client="acme").skills()


def test_a_pending_fact_with_a_broken_comment_is_not_global(store):
    line = '- ferry colour: blue <!-- reason: "low; scope: client:acme -->\n'
    store.write("semantic/_pending.md", line)
    assert not store.open().pending_facts()


SAID = "### user (2026-12-01 10:00)\n\nI live in Lisbon. Always book the ferry early.\n"


def seen_by_anyone(store):
    memory = store.open()
    found = [memory.retrieve(query).to_dict() for query in ("where do I live", "book early")]
    return f"{found} {memory.snapshot()} {memory.briefing(now=NOW).text}".lower()


@pytest.mark.parametrize("head", ["----\nscope: client:acme\n----", "----\nscope: acme\n----"])
def test_what_is_derived_from_a_log_stays_in_its_scope(store, head):
    store.write("logs/a_raw.md", f"{head}\n{SAID}")
    store.open().consolidate(now=NOW, include_open=True)
    assert "lisbon" not in (seen := seen_by_anyone(store)) and "ferry" not in seen
    # Its turn comes once the scope is corrected.
    assert (store.path / "logs/a_raw.md").exists() == ("client" not in head)


def test_the_lines_of_a_scoped_episode_teach_no_wider_scope(store):
    store.write("logs/a_raw.md", SAID)
    store.note("a", "Travel plans", scope="client:acme", source="logs/a_raw.md")
    store.open().consolidate(now=NOW, include_open=True)
    assert "lisbon" not in (seen := seen_by_anyone(store)) and "ferry" not in seen
