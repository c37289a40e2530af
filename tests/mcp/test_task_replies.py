from tests.agent_logs import ROOT_CAUSE, task, write_log
from tests.mcp.test_server import served


def test_recall_and_ask_give_the_outcome(store):
    write_log(store, task("fix the importer deadlock", ROOT_CAUSE, "src/importer.py", "fix/pipes"))
    question = "Why does the importer deadlock?"
    with served(store) as call:
        for text in (call("recall", query=question), call("ask", question=question)):
            assert ROOT_CAUSE in text and "src/importer.py" in text and "fix/pipes" in text
            assert "Let me" not in text
