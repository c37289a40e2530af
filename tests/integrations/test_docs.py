import re
from datetime import UTC, datetime, timedelta

from agents import OpenAIChatCompletionsModel
from openai import AsyncOpenAI

from tests.integrations.agents import ChatModel, Script, said
from tests.live.model import StandInModel
from tests.support import REPOSITORY


def test_the_examples_run_in_order(capsys, monkeypatch):
    page = (REPOSITORY / "docs/guides/frameworks.md").read_text(encoding="utf-8")
    plain, langchain, runner, upkeep = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {"model": lambda prompt: "It uses 5544."}
    exec(plain, names)
    assert "Staging uses port 5544" in names["prompt"][0]["content"]
    assert ("assistant", "It uses 5544.") in said(names["memory"])

    names = {"model": ChatModel(script=Script())}
    exec(langchain, names)
    printed = capsys.readouterr().out
    assert "green Brompton" in printed and "'parts'" in printed

    with StandInModel(lambda request: "A green one.") as server:
        try:
            client = AsyncOpenAI(base_url=server.url, api_key="none")
            names["model"] = OpenAIChatCompletionsModel("stand-in", client)
            exec(runner, names)
        finally:
            server.shutdown()
    (request,) = server.requests
    assert "green Brompton" in request["messages"][0]["content"]
    assert "memory_recall" in [tool["function"]["name"] for tool in request["tools"]]
    assert ("assistant", "A green one.") in said(ada := names["users"].open("ada"))

    monkeypatch.setenv("MEMCLAW_NOW", (datetime.now(UTC) + timedelta(hours=1)).isoformat())
    exec(upkeep, names)
    assert len(list(ada.path.glob("logs/processed/*.md"))) == 2
