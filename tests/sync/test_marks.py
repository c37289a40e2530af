"""Marks travel between devices."""

import json

from tests.sync.devices import level


def test_marks_are_merged_taken_back_and_purged_on_every_device(laptop, desktop):
    def marked():
        level(laptop, desktop)
        return sorted(json.loads(x)["item"] for x in desktop.read("usage/marks.jsonl").splitlines())

    kiln = laptop.note("kiln", "The pottery kiln fires at cone six.")
    boat = laptop.note("boat", "The dinghy is moored at the north jetty.")
    level(laptop, desktop)
    ids = []
    for device, prompt in ((laptop, "pottery kiln"), (desktop, "dinghy jetty")):
        device.memory.on_before_llm([{"role": "user", "content": prompt}])
        ids.append(device.memory.mark("noise")[0]["injection"])
    assert marked() == [boat, kiln]
    laptop.memory.mark("clear", ids[1])
    assert marked() == [kiln]

    desktop.memory.mark("useful", ids[0])
    laptop.memory.delete(kiln, purge=True)
    laptop.sync()
    desktop.sync()  # learns of the purge, and drops the mark that it made meanwhile
    assert marked() == []
