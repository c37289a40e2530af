"""Model servers as they really answer."""

import json

import pytest

from tests.consolidate.test_consolidation import REPLY, consolidate, episodes, log, use_llm

JSON = json.dumps(REPLY)


def logs(store, count=1):
    for n in range(count):
        log(store, [("user", f"Invoice batch {n} failed in the billing worker.")], f"c{n}")


def choice(ending="stop", **message):
    return 200, {"choices": [{"message": message, "finish_reason": ending}]}, {}


def bodies(server):
    return [body for _, body, _ in server.requests]


def test_anthropic(store, server, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "sesame")
    use_llm(store, server, "anthropic", apiKey="$TEST_KEY")
    content = [{"type": "thinking", "thinking": "{"}, {"type": "text", "text": f"```\n{JSON}\n```"}]
    usage = {"input_tokens": 70, "cache_read_input_tokens": 30, "output_tokens": 10}
    server.script = [
        (401, {"error": {"message": "invalid x-api-key"}}, {}),
        (200, {"content": content, "stop_reason": "max_tokens"}, {}),
        (529, {"error": {"message": "Overloaded"}}, {"Retry-After": "0"}),
        (200, {"content": content, "stop_reason": "end_turn", "usage": usage}, {}),
    ]
    logs(store)
    assert "Check apiKey" in consolidate(store)["failures"][0]
    assert "ran past" in consolidate(store)["failures"][0]
    used = {"model": "anthropic:m", "calls": 2, "prompt_tokens": 100, "reply_tokens": 10}
    assert consolidate(store)["llm"] == used and episodes(store)[0]["summary"] == REPLY["summary"]
    path, body, headers = server.requests[-1]
    assert (path, headers["x-api-key"]) == ("/v1/messages", "sesame")
    assert "anthropic-version" in headers and "Authorization" not in headers
    assert set(body) == {"model", "system", "messages", "max_tokens"}


def test_anthropic_without_a_model_says_so(store, server):
    use_llm(store, server, "anthropic", model="")
    logs(store)
    assert "llm.model" in consolidate(store)["failures"][0] and not server.requests


def test_a_reply_that_is_filed_under_thoughts(store, server):
    use_llm(store, server, "openai-compatible")
    server.script = [choice(content="", reasoning_content=JSON)]
    logs(store)
    assert consolidate(store)["processed"] == 1


@pytest.mark.parametrize(
    "message", [{"content": "<think>Hm"}, {"content": None, "reasoning": "Hm"}]
)
def test_a_model_that_spends_its_tokens_on_thought_gets_more(store, server, message):
    use_llm(store, server, "openai-compatible")
    server.script = [choice("length", **message)]
    logs(store, 2)
    assert consolidate(store)["processed"] == 2
    assert [body["max_tokens"] for body in bodies(server)] == [2000, 8000, 8000]


def test_a_model_that_cannot_stop_thinking(store, server):
    use_llm(store, server)
    server.script = [(200, {"message": {"content": ""}, "done_reason": "stop"}, {})]
    logs(store, 2)
    assert consolidate(store)["processed"] == 2
    assert [body["think"] for body in bodies(server)] == [False, "low", "low"]


@pytest.mark.parametrize("refusal", [(404, "", {}), (200, {"error": "Unexpected endpoint"}, {})])
def test_a_base_url_may_lack_its_version(store, server, refusal):
    use_llm(store, server, "openai-compatible", baseUrl=server.url)
    server.script = [refusal]
    logs(store, 2)
    assert consolidate(store)["processed"] == 2
    assert [path for path, _, _ in server.requests[1:]] == ["/v1/chat/completions"] * 2


def test_a_server_that_needs_no_version_gets_none(store, server):
    use_llm(store, server, "openai-compatible", baseUrl=server.url)
    logs(store)
    assert consolidate(store)["processed"] == 1 and server.requests[0][0] == "/chat/completions"


@pytest.mark.parametrize(
    ("message", "refusals", "failed"),
    [("This model's maximum context length is 4096 tokens", 4, 4), ("Bad request", 4, 1)],
)
def test_a_refused_text_affects_only_its_log(store, server, message, refusals, failed):
    use_llm(store, server, "openai-compatible")
    server.script = [(400, {"error": {"message": message}}, {})] * refusals
    logs(store, 5)
    report = consolidate(store)
    assert (len(report["failures"]), report["processed"]) == (failed, 5 - failed)
    assert bodies(server)[-1]["response_format"]["type"] == "json_schema"
    assert consolidate(store)["processed"] == failed


@pytest.mark.parametrize("status", [400, 500])
def test_a_passage_that_the_embedder_refuses_affects_only_itself(store, server, status):
    embedding = {"provider": "openai-compatible", "baseUrl": f"{server.url}/v1", "model": "e"}
    store.write(
        "config.yaml", json.dumps({"retrieval": {"fallback": "vector"}, "embedding": embedding})
    )
    server.refuses = lambda body: (
        any("hexed" in text or len(text) > 400 for text in body["input"])
        and (status, {"error": {"message": "input is too large to process"}}, {})
    )
    store.note("pup", "This hexed passage is never taken.\n\nTook the puppy to the vet on Friday.")
    store.note("bills", "The invoice went out late " + "and so on " * 50)
    indexed = store.open().index()
    assert indexed["embedded"] == 2 and "refused: 1" in indexed["warnings"][0]
    assert store.ids("canine veterinarian")[0] == "episodes/pup.md"
    assert store.ids("receivable")[0] == "episodes/bills.md"
