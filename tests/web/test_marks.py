"""The Injections page shows each decision, and takes marks."""

import json

from tests.web.serving import PRICING, field, sample_store, serve, words


def test_an_injection_is_explained_marked_and_unmarked(tmp_path):
    with serve(sample_store(tmp_path)) as site:
        for prompt in ("zeppelin hangar doors", "Mahesh's third tier"):
            site.store.run("hook", "before-llm", stdin=json.dumps({"prompt": prompt}))
        html = site.get("/injections")
        for part in ("Why it spoke", "Why it stayed silent", "logistic of the sum", "Week of"):
            assert part in words(html)
        id = field(html, "id")
        site.post("/injections/mark", id=id, item=PRICING, mark="noise")
        assert json.loads(site.store.read("usage/marks.jsonl"))["item"] == PRICING
        assert "Take back" in site.get("/injections")
        site.post("/injections/mark", id=id, item="", mark="clear")
        assert "Take back" not in site.get("/injections")
        site.post("/injections/mark", 404, id="unknown", mark="noise")
