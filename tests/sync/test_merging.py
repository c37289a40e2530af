"""What becomes of a file that two devices changed."""

import json
import random
import re
from itertools import pairwise

import pytest

from memclaw.sync.run import sync
from memclaw.sync.texts import merge_file
from tests.support import NOW
from tests.sync.devices import level

FACTS, ALIASES = "semantic/a.md", "semantic/aliases.yaml"
TABLE = "| Name | role |\n|--|--|\n"


@pytest.mark.parametrize(
    ("path", "base", "ours", "theirs", "merged"),
    [
        (FACTS, "- a:\n", "- a:\n  x: 1\n", "- a:\n- b: 2\n", "- a:\n  x: 1\n- b: 2\n"),
        (FACTS, "", "# F\n- a: 1\n", "# F\r\n- b: 2\r\n", "# F\r\n- b: 2\r\n- a: 1\r\n"),
        (FACTS, "", "- a:\n  x: 1\n", "- b:\n  x: 1\n", "- b:\n  x: 1\n- a:\n  x: 1\n"),
        (FACTS, TABLE, f"{TABLE}|a|1|\n", f"{TABLE}|b|2|\n", f"{TABLE}|b|2|\n|a|1|\n"),
        (FACTS, "- a: 1\n- b: 1\n", "- a: 2\n- b: 1\n", "- a: 1\n- b: 2\n", "- a: 2\n- b: 2\n"),
        (FACTS, "- a: 1\n- b: 1\n", "- b: 1\n", "- a: 2\n- b: 1\n", "- a: 2\n- b: 1\n"),
        (FACTS, "- a: 1\n", "- a: 2\n", "- a: 3\n", None),
        (FACTS, "", "---\nscope: client:x\n---\n- a: 1\n", "- b: 2\n", None),
        (ALIASES, "# c\na: [x]\n", "# c\na: [x, v]\n", "# c\na: [x, z]\n", "# c\na: [x, z, v]\n"),
        (ALIASES, "", "a: [x]\n", "a: [z]\n", "a: [z, x]\n"),
        (ALIASES, "", "a: [x\n", "a: [z]\n", None),
        ("USER.md", "- a", "- a\n- b", "- a\n- c", "- a\n- c\n- b\n"),
        ("MEMORY.md", "a\n§\n", "a\n§\nb\n", "a\n§\nc\n", "a\n§\nc\n§\nb\n"),
        ("usage/d.jsonl", "1\n2\n", "1\n2\n1\n", "1\n3\n", "1\n3\n1\n"),
        ("episodes/a.md", "a\n", "b\n", "---\nclues: [x]\n---\na\n", "---\nclues: [x]\n---\nb\n"),
    ],
)
def test_rules(path, base, ours, theirs, merged):
    assert merge_file(path, base.encode(), ours.encode(), theirs.encode()) == (
        merged and merged.encode()
    )


def test_the_later_briefing_wins(laptop):
    laptop.memory.init()
    versions = []
    for kind, now in (
        ("morning", NOW.replace(month=9, day=30)),
        ("morning", NOW),
        ("midnight", NOW.replace(hour=23)),
        ("morning", NOW.replace(day=26)),
    ):
        laptop.memory.briefing(kind, now=now)
        versions.append(laptop.read("briefing.md").encode())
    for older, newer in pairwise(versions):
        assert merge_file("briefing.md", b"", older, newer) == newer
        assert merge_file("briefing.md", b"", newer, older) == newer


def test_both_edits_survive_in_their_scope_until_one_is_deleted(laptop, desktop):
    id = laptop.note("ferry", "The ferry leaves at noon", scope="client:acme")
    laptop.write("USER.md", "- Likes tea\n")
    level(laptop, desktop)
    for device, word in ((laptop, "dawn"), (desktop, "dusk")):
        device.note("ferry", f"The ferry leaves at {word}", scope="client:acme")
        device.write("USER.md", f"- Likes {word}cake\n")
    level(laptop, desktop)
    user, ferry = laptop.memory.status()["conflicts"]
    assert (user["path"], ferry["path"]) == ("USER.md", id)
    assert set(laptop.ids("ferry", all_scopes=True)) == set(ferry.values())
    assert laptop.ids("ferry") == []
    assert laptop.ids("duskcake")[0] == user["copy"]
    assert ferry["copy"] in desktop.run("status").stdout
    laptop.memory.delete(id)
    laptop.memory.delete(user["copy"])
    level(laptop, desktop)
    assert desktop.memory.status()["conflicts"] == []


def test_both_versions_of_an_episode_with_a_source_are_found(laptop, desktop):
    laptop.say("We decided to move the invoices to the cellar.")
    laptop.memory.consolidate(include_open=True)
    level(laptop, desktop)
    (id,) = laptop.ids("invoices cellar")[:1]
    laptop.memory.update(id, "The invoices are in the attic.")
    desktop.memory.update(id, "The invoices are in the garage.")
    level(laptop, desktop)
    (conflict,) = laptop.memory.status()["conflicts"]
    assert (laptop.ids("attic"), laptop.ids("garage")) == ([id], [conflict["copy"]])
    laptop.memory.delete(conflict["copy"])
    assert "cellar" in laptop.memory.show(id, log=True).text


def test_an_edit_beats_a_delete_but_upkeep_does_not(laptop, desktop):
    ids = [laptop.note(name, f"The {name} leaves at noon") for name in ("bus", "ferry", "tram")]
    level(laptop, desktop)
    for id in ids:
        laptop.memory.delete(id)
    desktop.note("bus", "The bus leaves at one")
    desktop.note("tram", "The tram leaves at noon", stale=True)
    level(laptop, desktop)
    assert laptop.ids("leaves") == ids[:1]


@pytest.mark.parametrize("renamer_first", [True, False])
def test_an_edit_follows_a_rename(laptop, desktop, renamer_first):
    id, new = laptop.note("ferry", "The ferry leaves at noon"), "episodes/travel/boat.md"
    level(laptop, desktop)
    laptop.write(new, laptop.read(id))
    (laptop.path / id).unlink()
    desktop.note("ferry", "The ferry leaves at dusk")
    level(*((laptop, desktop) if renamer_first else (desktop, laptop)))
    assert laptop.ids("ferry") == laptop.ids("dusk") == [new]


def test_a_purge_elsewhere_is_told_from_a_move(laptop, desktop):
    bus, ferry, tram, cab = (laptop.note(n, f"The {n}") for n in ("bus", "ferry", "tram", "cab"))
    laptop.memory.delete(tram)
    laptop.say("We decided to sell the boat.")
    level(laptop, desktop)
    laptop.memory.consolidate(include_open=True)
    laptop.memory.delete(bus)
    (laptop.path / cab).rename(laptop.path / "episodes/taxi.md")
    for id in (ferry, tram):
        laptop.memory.delete(id, purge=True)
    laptop.sync()
    gone = []
    sync(desktop.path, forget=lambda ids, _: gone.extend(ids))
    assert gone == [ferry, tram]


def test_a_purge_reaches_another_devices_index_and_journal(laptop, desktop):
    id = laptop.note("ferry", "The ferry goes to Zanzibar")
    laptop.note("bus", "The bus goes to town")
    level(laptop, desktop)
    assert len(desktop.memory.on_before_llm([{"role": "user", "content": "Zanzibar ferry?"}])) == 2
    laptop.memory.delete(id, purge=True)
    level(laptop, desktop)
    local = (*desktop.path.glob("index/**/*.*"), *desktop.path.glob("journal/**/*.*"))
    assert local and not [path for path in local if b"zanzibar" in path.read_bytes().lower()]


def test_names_that_differ_in_case_do_not_overwrite_each_other(laptop, desktop):
    laptop.note("Ferry", "The ferry leaves at noon")
    desktop.note("ferry", "The ferry leaves at one")
    level(laptop, desktop)
    assert len({name.lower() for name in laptop.shared()}) == 2


def test_usage_and_projects_are_joined(laptop, desktop, home):
    for device in (laptop, desktop):
        (folder := home / device.path.name).mkdir()
        memory = device.open(cwd=folder)
        memory.remember(f"The {device.path.name} is grey", scope="project")
        memory.retrieve("grey")
    level(laptop, desktop)
    claims = laptop.read("projects.jsonl").splitlines()
    assert [json.loads(line)["name"] for line in claims] == ["laptop", "desktop"]
    assert next(laptop.path.glob("usage/*")).read_text().count("\n") == 2


@pytest.mark.parametrize("appender_first", [True, False])
def test_a_log_grows_here_while_it_is_consolidated_there(laptop, desktop, appender_first):
    turns = ["We decided to move the invoices to the cellar.", "The cellar key hangs by the door."]
    laptop.say(turns[0])
    level(laptop, desktop)
    laptop.say(*turns)
    desktop.memory.consolidate(include_open=True)
    (episode,) = (path.name for path in desktop.path.glob("episodes/*.md"))
    cited = desktop.memory.show(episode, log=True).text
    level(*((laptop, desktop) if appender_first else (desktop, laptop)))
    assert laptop.turns() == sorted(turns)
    assert laptop.memory.show(episode, log=True).text == cited
    assert desktop.say(*turns) == 0
    assert not desktop.memory.consolidate(include_open=True)["failures"]
    assert desktop.memory.status()["counts"]["unprocessed_logs"] == 0


def test_one_conversation_goes_on_on_two_devices(laptop, desktop):
    opening, rules = "Hello there", ["Always water the ferns.", "Never feed the gulls."]
    laptop.say(opening)
    level(laptop, desktop)
    for device, rule in zip((laptop, desktop), rules, strict=True):
        device.say(opening, rule)
    level(laptop, desktop)
    assert laptop.turns() == sorted([opening, *rules])
    assert laptop.memory.status()["conflicts"] == []
    for rule in rules:
        assert rule in laptop.memory.show(laptop.ids(rule)[0], log=True).text
        assert laptop.say(opening, rule) == 0


@pytest.mark.parametrize(("seed", "count"), [(1, 2), (2, 3), (3, 3)])
def test_random_edits_converge_and_lose_no_word(new_device, seed, count):
    chance = random.Random(seed)
    devices = [new_device(f"device{number}") for number in range(count)]
    words, said = set(), []
    for step in range(60):
        device, word = chance.choice(devices), f"word{step}x"
        action = chance.choice(("sync", "say", "say", "edit", "fact", "alias", "user", "digest"))
        if action == "sync":
            device.sync()
            continue
        if action == "digest":
            device.memory.consolidate(include_open=True)
            continue
        words.add(word)
        if action == "say":
            said.append(f"We decided to paint the shed in the colour {word}.")
            device.say(said[-1], conversation=chance.choice("ab"))
        elif action == "alias":
            device.memory.add_aliases(chance.choice(("boat", "shed")), word)
        elif action == "user":
            device.memory.edit_snapshot("user", "add", f"Likes {word}")
        else:
            name = FACTS if action == "fact" else f"episodes/{chance.choice('ab')}.md"
            text = device.read(name) if (device.path / name).exists() else ""
            device.write(name, f"{text}- {word}: yes\n")
    level(*devices)
    last = devices[-1]
    live = b" ".join(data for name, data in last.shared().items() if "archive/" not in name)
    assert set(re.findall(r"word\d+x", live.decode())) == words
    assert last.turns() == sorted(said)
    state = last.memory.status()
    assert state["problems"] == state["warnings"] == []
    assert not {c["path"] for c in state["conflicts"]} & {FACTS, ALIASES, "USER.md"}
    for path in last.path.glob("episodes/2*.md"):
        quoted = re.findall(r"word\d+x", path.read_text(encoding="utf-8").rpartition("---\n")[2])
        cited = last.memory.show(path.name, log=True).text
        assert not quoted or any(word in cited for word in quoted)
    outcome = last.sync()
    assert outcome["sent"] == outcome["received"] == []


def test_what_two_devices_learnt_becomes_one_history():
    def line(value, month, until=None):
        ended = (f" (until 2026-{until}-01)", f"; ended-by: {until}_raw.md#L7")
        ended = ended if until else ("", "")
        notes = f"since: 2026-{month}-01; changed: yes; source: {month}_raw.md#L7{ended[1]}"
        return f"- {value}{ended[0]} <!-- {notes} -->\n"

    page, lisbon = "---\nentity: Sam\n---\n", "lives in: Lisbon"
    ours = (
        page + line(lisbon, "01", "03") + line("lives in: Berlin", "03") + line("likes: tea", "03")
    )
    theirs = (
        page + line(lisbon, "01", "04") + line("lives in: Oslo", "04") + line("likes: tea", "04")
    )
    expected = page + line(lisbon, "01", "03") + line("lives in: Berlin", "03", "04")
    expected += line("lives in: Oslo", "04") + line("likes: tea", "03")
    for sides in ((ours, theirs), (theirs, ours)):
        merged = merge_file(FACTS, b"", *(side.encode() for side in sides)).decode()
        assert sorted(merged.split("\n")) == sorted(expected.split("\n"))
