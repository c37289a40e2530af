"""The real Claude Code and Codex as providers. See live.py for what is run."""

import pytest

from tests.live.sandbox import run_apart


@pytest.fixture(scope="module", params=["claude-code", "codex"])
def seen(request, tmp_path_factory):
    scratch, name = tmp_path_factory.mktemp(request.param), request.param
    return run_apart(scratch, "tests.providers.live", [name]) | {"name": name}


def tools_in(request):
    """Codex may list them among the input."""
    return [tool for part in (request, *request.get("input", ())) for tool in part.get("tools", ())]


def test_a_plain_run_in_the_same_home_has_tools_hooks_and_project_files(seen):
    plain = seen["plain"]
    assert plain["witnesses"] == ["hook", "server"] and any(map(tools_in, plain["requests"]))
    assert "UNSENT" in str(plain["requests"])


def test_the_model_gets_the_text_and_nothing_to_act_with(seen):
    reading, answering = seen["ours"]["requests"]
    assert "nach Berlin umgezogen" in str(reading) and seen["ours"]["witnesses"] == []
    for request in (reading, answering):
        assert tools_in(request) == []
        assert "<memclaw-memory" not in str(request) and "UNSENT" not in str(request)


def test_nothing_is_captured_or_kept_by_the_host(seen):
    (log,) = (text for name, text in seen["files"].items() if name.startswith("logs/"))
    assert log.count("\n### ") == 1 and seen["kept"] == []


def test_the_fact_and_the_rule_are_learnt(seen):
    files = seen["files"]
    assert "Berlin" in files["semantic/user.md"]
    (rule,) = (text for name, text in files.items() if "/feedback_" in name)
    assert rule.strip().endswith("Antworte mir bitte immer auf Deutsch.")


def test_calls_tokens_and_cost_are_reported_and_ask_is_served(seen):
    for usage in (seen["report"]["llm"], seen["answer"]["usage"]):
        assert (usage["calls"], usage["prompt_tokens"], usage["reply_tokens"]) == (1, 100, 10)
        assert (usage.get("cost_usd", 0) > 0) == (seen["name"] == "claude-code")
    assert seen["answer"]["answer"] == "In Berlin."


def test_a_missing_login_and_a_limit_name_the_fix_and_keep_the_log(seen):
    for report, fix in zip(seen["refused"], ("login`", "limit resets"), strict=True):
        assert fix in report["failures"][0]
        assert (report["processed"], len(report["waiting"])) == (0, 1)
