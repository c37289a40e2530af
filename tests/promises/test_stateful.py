"""The four promises hold after every step of a random history on two synced devices.

STATEFUL="seeds=100-199 steps=80 kills=0.3" sets a longer run. `kills` is the share of commands
that are killed at a random change to a file, and then run again.
"""

import os
import re

import pytest

from tests.promises.devices import SCOPES, view_of
from tests.promises.model import ARCHIVED, LIVE, OPEN, PURGED
from tests.promises.steps import World

SETTINGS = {"seeds": "1-4", "steps": "40", "kills": "0.1"} | dict(
    setting.split("=") for setting in os.environ.get("STATEFUL", "").split()
)
WORDS_A_QUERY = 20
FIRST, _, LAST = SETTINGS["seeds"].partition("-")


@pytest.fixture(autouse=True)
def bytecode(tmp_path_factory, monkeypatch):
    """Without it, a hook spends most of its time on compiling."""
    if os.environ.get("PYTHONDONTWRITEBYTECODE"):
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE")
        monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
def test_the_promises_hold_after_every_step(tmp_path, monkeypatch, record_property, seed):
    monkeypatch.setenv("MEMCLAW_NOW", "")
    world = World(tmp_path, seed, float(SETTINGS["kills"]))
    try:
        for _ in range(int(SETTINGS["steps"])):
            world.step()
            check(world.model, world.device)
        for device in (*world.devices, world.devices[0]) if world.can_sync else ():
            world.step(device, "sync")
            check(world.model, device)
    except Exception as error:
        error.add_note("\n".join((f"Seed {seed}, with {SETTINGS}:", *world.history)))
        raise
    verdicts = world.model.verdicts
    record_property("kills", sum(device.kills for device in world.devices))
    for state, count in verdicts.items():
        record_property(state, count)
    assert verdicts[OPEN] < verdicts.total() - verdicts[OPEN]


def check(model, device):
    states = {m: m.hidden or model.state(device.name, m) for m in model.markers}
    model.verdicts.update(states.values())
    check_files(device, states)
    for scope in SCOPES:
        with device.open(**view_of(scope)) as memory:
            device.outputs.append((scope, memory.snapshot()))
            live = [m.word for m in states if states[m] == LIVE and m.scope == scope]
            together = found(memory, *live)
            for word in (word for word in live if word not in together):
                assert word in found(memory, word), f"{word} is lost"
            unseen = (m.word for m in states if not may_show(m, states[m], scope))
            device.outputs.append((scope, found(memory, *unseen)))
    while device.outputs:
        scope, output = device.outputs.pop()
        text = repr(output).lower()
        for marker, state in states.items():
            # A preview shows what is about to go, and that of a purge what is archived too.
            is_previewed = text.startswith("('preview'") and state in (ARCHIVED, PURGED)
            if marker.word in text and not may_show(marker, LIVE if is_previewed else state, scope):
                raise AssertionError(
                    f"{marker.word} ({state}, {marker.scope}) is shown in {scope}: {text}"
                )


def check_files(device, states):
    for name, data in device.contents().items():
        held = set(re.findall(rb"(?=(z[a-z]{7}qx))", data))
        for marker, state in states.items():
            is_own = re.match(r"archive/|episodes/hand-|episodes/\.\w+\.(undo|tmp)", name)
            is_banned = state in (PURGED, "off", "private") or (marker.hidden and not is_own)
            assert not (is_banned and marker.word.encode() in held), (
                f"{marker.word} ({state}) is in {name}"
            )


def may_show(marker, state, scope):
    return state in (LIVE, OPEN) and (scope == "all" or marker.scope in ("global", scope))


def found(memory, *words):
    texts = []
    for start in range(0, len(words), WORDS_A_QUERY):
        query = " ".join(words[start : start + WORDS_A_QUERY])
        retrieval = memory.search(query, limit=50, literal=True)
        assert not retrieval.warnings
        texts += (f"{one.id} {one.summary} {one.quote.text}" for one in retrieval.results)
        texts += (fact.value for fact in retrieval.facts)
    return " ".join(texts).lower()
