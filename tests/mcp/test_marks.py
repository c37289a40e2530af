"""An agent marks what it was given."""

import json

from tests.mcp.test_server import served


def test_an_agent_marks_the_latest_injection_or_an_item_by_its_path(store):
    kiln = store.note("kiln", "The pottery kiln fires at cone six.")
    boat = store.note("boat", "The dinghy is moored at the north jetty.")
    for prompt in ("pottery kiln", "dinghy jetty"):
        store.run("hook", "before-llm", stdin=json.dumps({"prompt": prompt}))
    with served(store) as call:
        assert call("mark", mark="useful", path="") == f"Marked as useful: {boat}."
        assert call("mark", mark="noise", path=f"{kiln}:4") == f"Marked as noise: {kiln}."
        assert "other.md" in call("mark", fails=True, mark="noise", path="other.md")
        call("mark", mark="clear", path=boat)
    assert json.loads(store.read("usage/marks.jsonl"))["item"] == kiln
